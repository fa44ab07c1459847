/*
 * The shell's /tmp is the sandbox's, which the harness's own tools cannot open. A call that names a
 * file there is led to a copy on the host. The caller puts what it would write into the sandbox.
 */
#include "adapters/hook/hook.h"

#include "adapters/hook/own_files.h"
#include "base/file.h"
#include "scope/path.h"
#include "shell/scratch.h"

bool call_is_in_scratch(const struct hook_call *call, enum kind kind, const char *path)
{
    struct shell_scratch scratch;
    SCOPED(located_path) located = {0};
    return path_is_within(path, "/tmp") &&
           shell_scratch_find(&call->context, &scratch, NULL) == REMIT_OK &&
           shell_locate(&scratch, path, &located, NULL) == REMIT_OK &&
           string_equal(buffer_text(&located.host), path) &&
           shell_scratch_permits(&scratch, kind, &located);
}

static bool has_no_link(const char *path)
{
    SCOPED(resolved_path) real = {0};
    return path_resolve(path, 0, &real, NULL) == REMIT_OK && string_equal(real.path, path);
}

/* Claude Code may not read Remit's home. Its model is told the copy's path, and may name that. */
static remit_status find_copy(const struct hook_call *call, enum kind kind, const char **path,
                              struct buffer *copy, remit_error *err)
{
    SCOPED(buffer) top = {0};
    const bool has_scratchpad = own_scratchpad(call, &top);
    const bool is_in_scratchpad = has_scratchpad && path_is_within(*path, top.data);
    buffer_add_string(&top, "/sandbox");
    TRY(buffer_check(&top, err));
    if (is_in_scratchpad && path_is_within(*path, top.data))
        *path = path_below(*path, top.data);
    else if (is_in_scratchpad)
        buffer_truncate(&top, 0);
    else if (own_file_permits(call, kind, *path))
        return REMIT_OK;
    if (!call_is_in_scratch(call, kind, *path) ||
        (!has_scratchpad && call->harness != &codex_harness))
        return REMIT_OK;
    if (has_scratchpad)
        buffer_add_string(copy, buffer_text(&top));
    else
        TRY(call_private_path(call, "copies", copy, err));
    buffer_add_string(copy, *path);
    TRY(buffer_check(copy, err));
    if (has_scratchpad && !has_no_link(copy->data))
        buffer_truncate(copy, 0);
    return REMIT_OK;
}

/* An unchanged copy keeps its time, by which Claude Code tells that the model has read it. */
static remit_status refresh_copy(const char *copy, const struct buffer *content, bool exists,
                                 remit_error *err)
{
    SCOPED(buffer) present = {0};
    SCOPED_STRING directory = strndup(copy, (size_t)(path_base(copy) - copy) - 1);
    if (directory == NULL)
        return FAIL_MEMORY(err);
    TRY(file_make_directories(directory, err));
    if (!exists) {
        unlink(copy);
        return REMIT_OK;
    }
    if (file_read(copy, content->len, &present, NULL) == REMIT_OK &&
        span_equal(buffer_span(&present), buffer_span(content)))
        return REMIT_OK;
    return file_replace(copy, buffer_span(content), err);
}

remit_status call_stage(struct hook_call *call, enum kind kind, const char *text,
                        struct buffer *copy, remit_error *err)
{
    SCOPED(buffer) clean = {0};
    SCOPED(buffer) content = {0};
    if (call->read_scratch == NULL || text[0] != '/' || strstr(text, "/..") != NULL)
        return REMIT_OK;
    path_normalize(text, &clean);
    TRY(buffer_check(&clean, err));
    const char *path = clean.data;
    TRY(find_copy(call, kind, &path, copy, err));
    if (copy->len == 0)
        return REMIT_OK;
    /* Claude Code overwrites only a file that it has read under the same name. */
    const bool replaces = json_object_get(call->input, "content") != NULL;
    const remit_status found =
        replaces ? REMIT_NOT_FOUND : call->read_scratch(call, path, &content, err);
    if (found == REMIT_NOT_FOUND && kind == KIND_READ) {
        buffer_truncate(copy, 0);
        return REMIT_OK;
    }
    if (found != REMIT_NOT_FOUND)
        TRY(found);
    if (!replaces || !string_equal(copy->data, clean.data))
        TRY(refresh_copy(copy->data, &content, found == REMIT_OK, err));
    if (kind == KIND_WRITE)
        TRY(document_set(call->staged, copy->data, json_string(path), err));
    if (!string_equal(copy->data, path))
        buffer_printf(&call->note,
                      "Remit: %s is in the sandbox's /tmp, so this call uses a copy. Keep using "
                      "that name in the shell; to edit the file, name the copy, %s.",
                      path, copy->data);
    return buffer_check(&call->note, err);
}
