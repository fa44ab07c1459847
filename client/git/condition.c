#include "git/condition.h"

#include "git/read.h"

#include <fnmatch.h>
#include <stdio.h>

#define GLOB_SPECIAL "*?[\\"

/* The name after the first one, or NULL. Unlike path_next, this keeps empty names. */
static const char *after_name(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash == NULL ? NULL : slash + 1;
}

static bool spans_names(const char *glob)
{
    size_t stars = strspn(glob, "*");
    return stars >= 2 && stars == strcspn(glob, "/");
}

static bool first_name_matches(const char *glob, const char *text, bool ignores_case)
{
    char pattern[PATH_MAX];
    char name[PATH_MAX];
    size_t pattern_len = strcspn(glob, "/");
    size_t name_len = strcspn(text, "/");
    if (pattern_len >= PATH_MAX || name_len >= PATH_MAX)
        return false;
    (void)snprintf(pattern, sizeof(pattern), "%.*s", (int)pattern_len, glob);
    (void)snprintf(name, sizeof(name), "%.*s", (int)name_len, text);
    return fnmatch(pattern, name, ignores_case ? FNM_CASEFOLD : 0) == 0;
}

/* Only the latest `**` ever needs to take more, so there is no recursion. */
bool git_glob_matches(const char *glob, const char *text, bool ignores_case)
{
    const char *retry_glob = NULL;
    const char *retry_text = NULL;
    while (text != NULL) {
        if (glob != NULL && spans_names(glob)) {
            glob = retry_glob = after_name(glob);
            retry_text = text;
            if (glob == NULL)
                return true;
        } else if (glob != NULL && first_name_matches(glob, text, ignores_case)) {
            glob = after_name(glob);
            text = after_name(text);
        } else if (retry_glob != NULL) {
            glob = retry_glob;
            text = retry_text = after_name(retry_text);
        } else {
            return false;
        }
    }
    return glob == NULL;
}

void git_glob_add_literal(struct buffer *glob, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr(GLOB_SPECIAL, *text) != NULL)
            buffer_add_byte(glob, '\\');
        buffer_add(glob, text, 1);
    }
}

size_t git_glob_fixed_length(const char *glob)
{
    const char *slash = memrchr(glob, '/', strcspn(glob, GLOB_SPECIAL));
    return slash == NULL ? 0 : (size_t)(slash - glob);
}

const char *git_condition_pattern(const char *condition)
{
    struct span rest = span_of(condition);
    return span_skip(&rest, "gitdir:") || span_skip(&rest, "gitdir/i:") ? rest.data : NULL;
}

/* Adds the real directory of `file`, which is to be matched as it stands. */
static bool add_literal_directory(const char *file, struct buffer *glob)
{
    char real[PATH_MAX];
    if (file == NULL || realpath(file, real) == NULL)
        return false;
    *strrchr(real, '/') = '\0';
    git_glob_add_literal(glob, real);
    return true;
}

static bool add_real_home(const struct git_settings_reader *reader, struct buffer *glob)
{
    char real[PATH_MAX];
    const char *home = git_settings_variable(reader, "HOME");
    if (home == NULL || realpath(home, real) == NULL)
        return false;
    buffer_add_string(glob, real);
    return true;
}

bool git_condition_glob(const struct git_settings_reader *reader, const char *pattern,
                        const char *file, struct buffer *out)
{
    if (string_starts(pattern, "./") || string_starts(pattern, "~/")) {
        if (pattern[0] == '.' ? !add_literal_directory(file, out) : !add_real_home(reader, out))
            return false;
        buffer_add_string(out, pattern + 1);
    } else if (pattern[0] != '~' ||
               git_settings_path(reader, pattern, "/", out, NULL) != REMIT_OK) {
        buffer_printf(out, "%s%s", pattern[0] == '/' ? "" : "**/", pattern);
    }
    if (string_ends(buffer_text(out), "/"))
        buffer_add_string(out, "**");
    return true;
}

static remit_status test_branch(const struct git_repository *repository, const char *pattern,
                                bool *holds, remit_error *err)
{
    char path[PATH_MAX];
    SCOPED(buffer) head = {0};
    SCOPED(buffer) glob = {0};
    if (!git_path_join(repository->git_directory, "HEAD", path))
        return REMIT_OK;
    TRY(git_file_read(path, PATH_MAX, &head, err));
    buffer_truncate(&head, strcspn(buffer_text(&head), "\r\n"));
    buffer_printf(&glob, "%s%s", pattern, string_ends(pattern, "/") ? "**" : "");
    struct span branch = buffer_span(&head);
    *holds = span_skip(&branch, "ref: refs/heads/") &&
             git_glob_matches(buffer_text(&glob), branch.data, false);
    return buffer_check(&glob, err);
}

remit_status git_condition_test(const struct git_settings_reader *reader, const char *condition,
                                const char *file, bool *holds, remit_error *err)
{
    struct span pattern = span_of(condition);
    *holds = false;
    if (reader->repository == NULL)
        return REMIT_OK;
    if (span_skip(&pattern, "onbranch:"))
        return test_branch(reader->repository, pattern.data, holds, err);
    bool ignores_case = span_skip(&pattern, "gitdir/i:");
    if (!ignores_case && !span_skip(&pattern, "gitdir:"))
        return REMIT_OK;
    SCOPED(buffer) glob = {0};
    *holds = git_condition_glob(reader, pattern.data, file, &glob) &&
             git_glob_matches(buffer_text(&glob), reader->repository->git_directory, ignores_case);
    return buffer_check(&glob, err);
}
