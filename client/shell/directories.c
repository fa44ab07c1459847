/* Following `cd`, so that a relative path is checked where it will be opened. */
#include "shell/walk.h"

#include "base/text.h"
#include "scope/path.h"
#include "verify/resolve.h"

#include <sys/stat.h>

static remit_status add_directory(struct walk *walk, const char *path, cwd_set *into)
{
    size_t index = 0;
    while (index < walk->directory_count && !string_equal(walk->directories[index], path))
        index++;
    if (index == walk->directory_count && index < DIRECTORIES_MAX)
        TRY(string_copy(path, &walk->directories[walk->directory_count++], walk->err));
    *into |= (cwd_set)1 << index;
    return REMIT_OK;
}

static bool same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_ino == second.st_ino &&
           first.st_dev == second.st_dev;
}

remit_status walk_start(struct walk *walk, cwd_set *cwd)
{
    char directory[PATH_MAX];
    TRY(context_directory(walk->context, directory, walk->err));
    TRY(add_directory(walk, directory, cwd));
    /* Bash keeps an inherited name that leads here by a link, and `cd ..` starts from it. */
    const char *named = context_variable(walk->context, "PWD");
    if (named != NULL && named[0] == '/' && same_file(named, directory))
        return add_directory(walk, named, cwd);
    return REMIT_OK;
}

remit_status walk_refuse_per_process(struct walk *walk, const struct word *word)
{
    return FAIL_UNCHECKABLE(walk->err,
                            "what %.*s leads to depends on the process that opens it, and is not "
                            "known until the line runs",
                            WORD_SHOWN(word));
}

/* Such a path would be resolved for the process that checks, and not for the shell. */
static remit_status refuse_per_process(struct walk *walk, const struct word *word,
                                       const struct located_path *path)
{
    SCOPED(resolved_path) resolved = {0};
    if (path_resolve_for(walk->context, path->host.data, 0, &resolved, NULL) == REMIT_NO_MEMORY)
        return FAIL_MEMORY(walk->err);
    return resolved.is_per_process ? walk_refuse_per_process(walk, word) : REMIT_OK;
}

static remit_status expand_path(struct walk *walk, const struct word *word, struct buffer *out)
{
    const char *text = buffer_text(&word->text);
    if (word->tilde) {
        TRY(walk_variable(walk, span_of("HOME"), TRAIT_IN_PATH));
        if (walk->scratch == NULL || walk->scratch->real_home[0] == '\0' ||
            (text[1] != '\0' && text[1] != '/'))
            return error_recast(context_expand_tilde(walk->context, text, out, walk->err),
                                REMIT_DENIED, walk->err);
        buffer_add_string(out, VIEW_HOME);
    }
    buffer_add_string(out, text + word->tilde);
    return buffer_check(out, walk->err);
}

/* The sandbox always sets it, so a default is never used. */
static bool skip_tmpdir(struct span *rest)
{
    if (span_skip(rest, "${TMPDIR}") || span_skip(rest, "${TMPDIR:-/tmp}") ||
        span_skip(rest, "${TMPDIR-/tmp}"))
        return true;
    return span_skip(rest, "$TMPDIR") &&
           (rest->len == 0 || rest->data[0] == '/' || rest->data[0] == '"');
}

remit_status walk_expand_tmpdir(struct walk *walk, const struct word **word, struct word *known)
{
    struct span rest = (*word)->source;
    const bool is_quoted = span_skip(&rest, "\"");
    if (walk->scratch == NULL || walk->may_run_anything || (*word)->is_reread ||
        !skip_tmpdir(&rest))
        return REMIT_OK;
    buffer_add_string(&known->text, walk->scratch->tmp);
    for (size_t i = 0; i < rest.len; i++) {
        if ((unsigned char)rest.data[i] < 0x80 &&
            strchr(TEXT_ALNUM "\"/._-+,:=@% ", rest.data[i]) == NULL)
            return REMIT_OK;
        if (rest.data[i] != '"')
            buffer_add(&known->text, &rest.data[i], 1);
    }
    TRY(buffer_check(&known->text, walk->err));
    known->source = (*word)->source;
    *word = known;
    if (!is_quoted)
        TRY(walk_variable(walk, span_of("IFS"), TRAIT_IN_PATH));
    return walk_variable(walk, span_of("TMPDIR"), TRAIT_IN_PATH);
}

bool walk_knows_directory(const struct walk *walk, cwd_set cwd)
{
    return (cwd & CWD_OTHER) == 0 && !walk->cwd_unknown;
}

remit_status walk_path(struct walk *walk, const struct word *word, cwd_set cwd, struct step step,
                       const char **slot_in_argv)
{
    SCOPED(buffer) typed = {0};
    TRY(expand_path(walk, word, &typed));
    bool is_absolute = typed.data[0] == '/';
    if (!is_absolute && !walk_knows_directory(walk, cwd))
        return FAIL_UNCHECKABLE(
            walk->err,
            "%.*s is relative, and the directory is not known by then; give an absolute path",
            WORD_SHOWN(word));
    for (size_t i = 0; i < (is_absolute ? 1 : walk->directory_count); i++) {
        if (!is_absolute && (cwd >> i & 1) == 0)
            continue;
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%s%s%s", is_absolute ? "" : walk->directories[i],
                      is_absolute ? "" : "/", typed.data);
        TRY(buffer_check(&path, walk->err));
        SCOPED(located_path) located = {0};
        TRY(shell_locate(walk->scratch, path.data, &located, walk->err));
        if (kind_is_path(step.kind) && shell_scratch_permits(walk->scratch, step.kind, &located))
            continue;
        TRY(refuse_per_process(walk, word, &located));
        *(slot_in_argv != NULL ? slot_in_argv : &step.target) = located.host.data;
        TRY(walk->visit(&step, walk->data, walk->err));
    }
    return REMIT_OK;
}

static bool can_enter(const struct located_path *path)
{
    struct stat info;
    if (path->is_scratch)
        return path->is_root;
    return stat(path->host.data, &info) == 0 && S_ISDIR(info.st_mode) &&
           access(path->host.data, X_OK) == 0;
}

static bool leads_elsewhere(const struct located_path *real, const struct located_path *logical)
{
    if (real->is_scratch || logical->is_scratch)
        return real->is_scratch != logical->is_scratch ||
               !string_equal(real->host.data, logical->host.data);
    return access(real->host.data, F_OK) == 0 && !same_file(real->host.data, logical->host.data);
}

static remit_status locate_directory(struct walk *walk, const struct invocation *call,
                                     const char *path, struct located_path *out)
{
    TRY(shell_locate(walk->scratch, path, out, walk->err));
    return out->is_scratch ? REMIT_OK
                           : refuse_per_process(walk, &call->words[call->count - 1], out);
}

/* Bash takes ".." off the path as written, and falls back on the real one: both are kept. */
static remit_status add_cd_outcomes(struct walk *walk, const char *from, const char *to,
                                    const struct invocation *call)
{
    SCOPED(buffer) written = {0};
    SCOPED(buffer) normalized = {0};
    SCOPED(located_path) real = {0};
    SCOPED(located_path) logical = {0};
    buffer_printf(&written, "%s/%s", to[0] == '/' ? "" : from, to);
    TRY(buffer_check(&written, walk->err));
    path_normalize(written.data, &normalized);
    TRY(buffer_check(&normalized, walk->err));
    TRY(locate_directory(walk, call, written.data, &real));
    TRY(locate_directory(walk, call, normalized.data, &logical));
    TRY(add_directory(walk, normalized.data, &call->outcome->succeeded));

    if (leads_elsewhere(&real, &logical))
        TRY(add_directory(walk, written.data, &call->outcome->succeeded));
    if (walk->fs_may_differ || call->may_be_skipped || !can_enter(&real) || !can_enter(&logical))
        call->outcome->failed = call->cwd;
    return REMIT_OK;
}

remit_status walk_cd(struct walk *walk, const struct invocation *call)
{
    size_t at = call->count > 1 && word_is(&call->words[1], "--") ? 2 : 1;
    const struct word *target = &call->words[at];
    SCOPED(buffer) to = {0};
    SCOPED(word) known = {0};
    if (at + 1 == call->count)
        TRY(walk_expand_tmpdir(walk, &target, &known));
    if (at + 1 == call->count && !target->computed)
        TRY(expand_path(walk, target, &to));
    bool is_known =
        to.len > 0 && strchr("-+", to.data[0]) == NULL && !word_is(&call->words[0], "popd");
    if (!is_known || (to.data[0] != '/' && ((call->cwd & CWD_OTHER) != 0 ||
                                            context_setting(walk->context, "CDPATH") != NULL))) {
        *call->outcome = (struct cwd_outcome){CWD_OTHER, call->cwd};
        return REMIT_OK;
    }
    if (to.data[0] != '/')
        TRY(walk_variable(walk, span_of("CDPATH"), TRAIT_IN_PATH));
    *call->outcome = (struct cwd_outcome){0};
    for (size_t i = 0, count = walk->directory_count; i < count; i++)
        if ((call->cwd >> i & 1) != 0 || (i == 0 && to.data[0] == '/'))
            TRY(add_cd_outcomes(walk, walk->directories[i], to.data, call));
    return REMIT_OK;
}
