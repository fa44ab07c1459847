/* Their places follow from the event's session_id and transcript_path, which no model chooses. */
#include "adapters/hook/own_files.h"

#include "base/file.h"
#include "base/text.h"
#include "scope/path.h"
#include "shell/scratch.h"
#include "verify/state/home.h"

static const char *session_of(const struct hook_call *call)
{
    const char *session = document_text(call->event, "session_id");
    return text_is_made_of(session, TEXT_ALNUM "-_") ? session : NULL;
}

/* Adds the directory `levels` above the transcript. */
static bool add_above_transcript(const struct hook_call *call, int levels, struct buffer *out)
{
    const char *transcript = document_text(call->event, "transcript_path");
    size_t len = strlen(transcript);
    for (; levels > 0 && len > 0; levels -= transcript[len] == '/')
        len--;
    buffer_add(out, transcript, len);
    return transcript[0] == '/' && len > 0 && session_of(call) != NULL && !out->failed;
}

/* Only TMPDIR itself may have links: it might be a tree that a command can write. */
static bool add_claude_temporary(const struct hook_call *call, const char *name, struct buffer *out)
{
    SCOPED(buffer) project = {0};
    SCOPED(resolved_path) real = {0};
    const char *top = context_setting(&call->context, "CLAUDE_CODE_TMPDIR");
    if (top == NULL)
        top = context_setting(&call->context, "TMPDIR");
    if (call->harness != &claude_harness || !add_above_transcript(call, 1, &project) ||
        path_resolve(top != NULL ? top : "/tmp", 0, &real, NULL) != REMIT_OK)
        return false;
    buffer_printf(out, "%s/claude-%u/%s/%s/%s", real.path, getuid(), path_base(project.data),
                  session_of(call), name);
    return !out->failed;
}

bool own_scratchpad(const struct hook_call *call, struct buffer *out)
{
    return add_claude_temporary(call, "scratchpad", out);
}

/*
 * Is the real `path` in `base` + `rest`? Only `base` may have links: the rest might lie where a
 * command can write.
 */
static bool is_below(const char *path, const struct buffer *base, const char *prefix,
                     const char *name, const char *suffix)
{
    SCOPED(resolved_path) real = {0};
    SCOPED(buffer) tree = {0};
    if (path_resolve(buffer_text(base), 0, &real, NULL) != REMIT_OK)
        return false;
    buffer_printf(&tree, "%s/%s%s%s", real.path, prefix, name, suffix);
    return !tree.failed && path_is_within(path, tree.data);
}

/* All projects share one directory of plans, so a plan belongs to the session that made it. */
static bool claims_plan(const struct hook_call *call, enum kind kind,
                        const struct resolved_path *plan)
{
    SCOPED(buffer) text = {0};
    SCOPED_STRING claims = NULL;
    char hash[HASH_HEX_SIZE];
    buffer_printf(&text, "%s %s", session_of(call), plan->path);
    hash_hex(buffer_span(&text), hash);
    if (text.failed ||
        home_path(token_home(call->context.token), HOME_HOOKS "/plans", &claims, NULL) != REMIT_OK)
        return false;
    buffer_truncate(&text, 0);
    buffer_printf(&text, "%s/%s", claims, hash);
    if (access(buffer_text(&text), F_OK) == 0 || (plan->type == 0 && kind == KIND_READ))
        return true;
    return plan->type == 0 && file_make_directories(claims, NULL) == REMIT_OK &&
           file_replace(buffer_text(&text), span_of(""), NULL) == REMIT_OK;
}

static bool is_claudes(const struct hook_call *call, enum kind kind,
                       const struct resolved_path *file)
{
    SCOPED(buffer) project = {0};
    SCOPED(buffer) settings = {0};
    SCOPED(buffer) scratchpad = {0};
    SCOPED(buffer) outputs = {0};
    if (!add_above_transcript(call, 1, &project) || !add_above_transcript(call, 3, &settings) ||
        !own_scratchpad(call, &scratchpad) || !add_claude_temporary(call, "tasks", &outputs))
        return false;
    if (is_below(file->path, &settings, "plans/", path_base(file->path), ""))
        return string_ends(file->path, ".md") && claims_plan(call, kind, file);
    return path_is_within(file->path, scratchpad.data) ||
           (kind == KIND_READ && (path_is_within(file->path, outputs.data) ||
                                  is_below(file->path, &project, "", session_of(call), "")));
}

static bool is_geminis(const struct hook_call *call, enum kind kind, const char *path)
{
    SCOPED(buffer) project = {0};
    return add_above_transcript(call, 2, &project) &&
           (is_below(path, &project, "", session_of(call), "/plans") ||
            (kind == KIND_READ &&
             is_below(path, &project, "tool-outputs/session-", session_of(call), "")));
}

bool own_file_permits(const struct hook_call *call, enum kind kind, const char *path)
{
    SCOPED(resolved_path) file = {0};
    if (session_of(call) == NULL || document_field(call->event, "transcript_path") == NULL ||
        path_resolve_for(&call->context, path, 0, &file, NULL) != REMIT_OK || file.is_per_process ||
        path_is_denied_by_name(call->context.token, kind, file.path))
        return false;
    if (call->harness == &claude_harness)
        return is_claudes(call, kind, &file);
    return call->harness == &gemini_harness && is_geminis(call, kind, file.path);
}
