/* Codex's apply_patch: the files that a patch names. */
#include "adapters/hook/hook.h"

#include "base/text.h"

#define MARK "*** "

/* The patch with other names for its files in the sandbox's /tmp. */
struct patch_copy {
    struct buffer text;
    const char *rest; /* of the patch, not yet added */
};

static void patch_copy_clear(struct patch_copy *copy)
{
    buffer_clear(&copy->text);
}

static remit_status check_removal(struct hook_call *call, const char *text, remit_error *err)
{
    json_auto_t *candidates = NULL;
    TRY(path_candidates(call, text, &candidates, err));
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        SCOPED(resolved_path) end = {0};
        TRY(path_resolve_for(&call->context, json_string_value(json_array_get(candidates, i)),
                             RESOLVE_KEEP_LAST, &end, err));
        TRY(decide_removal(&call->context, &end, err));
    }
    return REMIT_OK;
}

/* The patch's reader trims a line before it looks for the mark. */
static bool skip_mark(struct span *line)
{
    for (struct span rest = *line; rest.len > 0 && text_is_space(text_next(&rest));)
        *line = rest;
    return span_skip(line, MARK);
}

/* Adds the patch up to `name`, and then `replacement` in its place. */
static void replace_name(struct patch_copy *copy, struct span name, const char *replacement)
{
    buffer_add(&copy->text, copy->rest, (size_t)(name.data - copy->rest));
    buffer_add_string(&copy->text, replacement);
    copy->rest = name.data + name.len;
}

/* `file` is the last file that was named, which a move removes. */
static remit_status handle_directive(struct hook_call *call, struct span line, bool may_be_text,
                                     struct buffer *file, struct patch_copy *copy, remit_error *err)
{
    static const char *const plain[] = {"Begin Patch", "End Patch", "End of File"};
    for (size_t i = 0; i < COUNT(plain); i++)
        if (span_equal(text_trim(line), span_of(plain[i])))
            return REMIT_OK;
    const bool deletes = span_skip(&line, "Delete File: ");
    if (!deletes && span_skip(&line, "Move to: "))
        TRY(check_removal(call, buffer_text(file), err));
    else if (!deletes && !span_skip(&line, "Add File: ") && !span_skip(&line, "Update File: "))
        return may_be_text ? REMIT_OK
                           : FAIL(err, REMIT_DENIED,
                                  "the patch has a line that cannot be judged: " MARK "%.*s",
                                  line.len < 100 ? (int)line.len : 100, line.data);

    buffer_truncate(file, 0);
    buffer_add(file, line.data, line.len - (line.len > 0 && line.data[line.len - 1] == '\r'));
    TRY(buffer_check(file, err));
    SCOPED(buffer) staged = {0};
    if (!deletes && !may_be_text)
        TRY(call_stage(call, KIND_WRITE, buffer_text(file), &staged, err));
    if (staged.len > 0) {
        replace_name(copy, (struct span){line.data, file->len}, staged.data);
        return REMIT_OK;
    }
    TRY(call_check_path(call, KIND_WRITE, buffer_text(file), err));
    return deletes ? check_removal(call, file->data, err) : REMIT_OK;
}

remit_status handle_patch(struct hook_call *call, remit_error *err)
{
    const char *patch = NULL;
    TRY(call_text(call, call->builtin->field, true, &patch, err));
    SCOPED(buffer) file = {0};
    SCOPED(patch_copy) copy = {.rest = patch};
    for (struct span rest = span_of(patch), line; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        /* After a file's name, an indented line is most likely a part of its content. */
        const bool may_be_text = file.len > 0 && line.len > 0 && line.data[0] == ' ';
        if (skip_mark(&line))
            TRY(handle_directive(call, line, may_be_text, &file, &copy, err));
    }
    if (file.len == 0)
        return FAIL(err, REMIT_DENIED, "the patch names no file");
    if (copy.rest == patch)
        return REMIT_OK;
    buffer_add_string(&copy.text, copy.rest);
    TRY(buffer_check(&copy.text, err));
    return document_set(call->input, call->builtin->field, json_string(copy.text.data), err);
}
