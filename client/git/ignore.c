#include "git/ignore.h"

#include "base/text.h"
#include "git/condition.h"
#include "git/read.h"
#include "scope/path.h"

#include <sys/stat.h>

enum {
    LIST_SIZE_MAX = 256 * 1024,
    DEPTH_MAX = 16 /* the work grows with the square of the depth */
};

/* It changes `line`. `name` is relative to the list's directory. */
static bool line_matches(char *line, const char *name, bool is_directory)
{
    size_t len = strlen(line);
    len -= len > 0 && line[len - 1] == '\r';
    while (len > 0 && line[len - 1] == ' ' && (len == 1 || line[len - 2] != '\\'))
        len--;
    const bool wants_directory = len > 0 && line[len - 1] == '/';
    line[len - wants_directory] = '\0';
    if (line[0] == '\0' || (wants_directory && !is_directory))
        return false;
    if (strchr(line, '/') == NULL)
        return git_glob_matches(line, path_base(name), false);
    return git_glob_matches(line + (line[0] == '/'), name, false);
}

bool git_ignore_read(const char *directory, const char *file, struct buffer *out)
{
    char path[PATH_MAX];
    struct stat info;
    return git_path_join(directory, file, path) && lstat(path, &info) == 0 &&
           S_ISREG(info.st_mode) && git_file_read(path, LIST_SIZE_MAX, out, NULL) == REMIT_OK &&
           out->len > 0;
}

enum git_ignored git_ignore_match(const char *list, const char *name, bool is_directory)
{
    enum git_ignored verdict = GIT_NOT_LISTED;
    SCOPED_STRING copy = strdup(list);
    char *rest = copy;
    if (rest != NULL && string_starts(rest, TEXT_BYTE_ORDER_MARK))
        rest += strlen(TEXT_BYTE_ORDER_MARK);
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        const bool negates = line[0] == '!';
        if (line[0] != '#' && line_matches(line + negates, name, is_directory))
            verdict = negates ? GIT_UNIGNORED : GIT_IGNORED;
    }
    return verdict;
}

static void apply_list(const char *directory, const char *file, const char *name, bool is_directory,
                       enum git_ignored *verdict)
{
    SCOPED(buffer) text = {0};
    if (!git_ignore_read(directory, file, &text))
        return;
    const enum git_ignored found = git_ignore_match(text.data, name, is_directory);
    if (found != GIT_NOT_LISTED)
        *verdict = found;
}

/* `path` is absolute, and its relative part starts at `start`. The nearest list ranks highest. */
static enum git_ignored test_path(const struct git_repository *repository, char *path, size_t start,
                                  bool is_directory)
{
    enum git_ignored verdict = GIT_NOT_LISTED;
    apply_list(repository->common_directory, "info/exclude", path + start, is_directory, &verdict);
    for (char *slash = path + start - 1; slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        apply_list(path, ".gitignore", slash + 1, is_directory, &verdict);
        *slash = '/';
    }
    return verdict;
}

enum git_ignored git_ignore_test(const struct git_repository *repository, const char *name,
                                 bool is_directory)
{
    char path[PATH_MAX];
    if (path_depth(name) > DEPTH_MAX || !git_path_join(repository->work_tree, name, path))
        return GIT_NOT_LISTED;
    const size_t start = strlen(path) - strlen(name);
    /* Git does not enter a directory that is ignored. */
    for (char *slash = path + start; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
        *slash = '\0';
        if (test_path(repository, path, start, true) == GIT_IGNORED)
            return GIT_IGNORED;
    }
    return test_path(repository, path, start, is_directory);
}

void git_pattern_add(struct buffer *out, const char *name)
{
    buffer_add_byte(out, '/');
    for (; *name != '\0'; name++) {
        if (strchr(" \t\r\n", *name) != NULL)
            buffer_add_string(out, "[[:space:]]");
        else
            git_glob_add_literal(out, (const char[]){*name, '\0'});
    }
}
