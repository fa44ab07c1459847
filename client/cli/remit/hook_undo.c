/*
 * Each tool's result is worked out in its plain case only. A guess that is wrong or missing does no
 * harm: undo then takes the file for one that may have been changed from outside.
 */
#include "cli/remit/hook_undo.h"

#include "base/file.h"
#include "base/tree.h"
#include "cli/common/output.h"
#include "sandbox/undo/journal.h"

#include <fcntl.h>

enum {
    TEXT_MAX = 8 * 1024 * 1024
};

static bool read_text(const char *path, struct buffer *out)
{
    struct stat info;
    SCOPED_FD file = tree_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return errno == ENOENT;
    return fstat(file, &info) == 0 && S_ISREG(info.st_mode) &&
           file_read_fd(file, TEXT_MAX, out, NULL) == REMIT_OK;
}

static struct span field_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_string(value)
               ? (struct span){json_string_value(value), json_string_length(value)}
               : span_of("");
}

/* Takes what comes before `sought`, and then that too. */
static bool take_until(struct span *text, struct span sought, struct span *before)
{
    const char *found = memmem(text->data, text->len, sought.data, sought.len);
    struct span skipped;
    return found != NULL && span_take(text, (size_t)(found - text->data), before) &&
           span_take(text, sought.len, &skipped);
}

static bool apply_edit(const json_t *edit, struct buffer *text)
{
    const struct span old = field_of(edit, "old_string");
    const struct span new = field_of(edit, "new_string");
    SCOPED(buffer) source = *text;
    *text = (struct buffer){0};
    struct span rest = buffer_span(&source);
    for (struct span before; text->len <= TEXT_MAX && take_until(&rest, old, &before);) {
        buffer_add(text, before.data, before.len);
        buffer_add(text, new.data, new.len);
        if (old.len == 0)
            break;
    }
    buffer_add(text, rest.data, rest.len);
    return !text->failed;
}

static bool predict_edit(const json_t *input, const char *path, struct buffer *out)
{
    if (json_is_string(json_object_get(input, "content"))) {
        buffer_add(out, field_of(input, "content").data, field_of(input, "content").len);
        return true;
    }
    const json_t *edits = json_object_get(input, "edits");
    if (!read_text(path, out))
        return false;
    for (size_t i = 0; i < json_array_size(edits); i++)
        if (!apply_edit(json_array_get(edits, i), out))
            return false;
    return edits != NULL || apply_edit(input, out);
}

/* Copies the source's lines up to where `lines` stand, and skips those. */
static bool skip_to_lines(struct span *source, struct span lines, struct buffer *out)
{
    for (struct span front, line;;) {
        struct span rest = *source;
        if (span_take(&rest, lines.len, &front) && span_equal(front, lines)) {
            *source = rest;
            return true;
        }
        if (!span_split(source, '\n', &line))
            return false;
        buffer_add(out, line.data, line.len + 1);
    }
}

/* One hunk of a patch, whose lines start with a blank, a plus or a minus. */
static bool apply_hunk(struct span *patch, struct span *source, struct buffer *out)
{
    SCOPED(buffer) old = {0};
    SCOPED(buffer) new = {0};
    struct span line;
    if (span_skip(patch, "@@") && span_split(patch, '\n', &line) && span_skip(&line, " ") &&
        line.len > 0) {
        line.len++;
        if (!skip_to_lines(source, line, out))
            return false;
        buffer_add(out, line.data, line.len);
    }
    while (patch->len > 0 && patch->data[0] != '@' && patch->data[0] != '*') {
        span_split(patch, '\n', &line);
        const bool is_added = span_skip(&line, "+");
        const bool is_removed = !is_added && span_skip(&line, "-");
        if (!is_added && !is_removed)
            span_skip(&line, " ");
        if (!is_added)
            buffer_printf(&old, "%.*s\n", (int)line.len, line.data);
        if (!is_removed)
            buffer_printf(&new, "%.*s\n", (int)line.len, line.data);
    }
    if (!skip_to_lines(source, buffer_span(&old), out))
        return false;
    buffer_add(out, buffer_text(&new), new.len);
    return true;
}

static bool take_name(const struct hook_call *call, struct span *patch, const char *mark,
                      struct resolved_path *out)
{
    struct span line;
    if (!span_skip(patch, mark))
        return false;
    span_split(patch, '\n', &line);
    SCOPED_STRING name = strndup(line.data, line.len);
    return name != NULL && path_resolve_for(&call->context, name, 0, out, NULL) == REMIT_OK;
}

static bool predict_patch(const struct hook_call *call, const char *path, struct buffer *out)
{
    for (struct span patch = field_of(call->input, call->builtin->field), skipped;
         take_until(&patch, span_of("\n*** "), &skipped);) {
        SCOPED(resolved_path) file = {0};
        SCOPED(resolved_path) moved = {0};
        SCOPED(buffer) text = {0};
        struct span rest = patch;
        const bool adds = take_name(call, &rest, "Add File: ", &file);
        if (!adds && !take_name(call, &rest, "Update File: ", &file))
            continue;
        if (!string_equal(take_name(call, &rest, "*** Move to: ", &moved) ? moved.path : file.path,
                          path))
            continue;
        if (!adds && !read_text(file.path, &text))
            return false;
        if (text.len > 0 && text.data[text.len - 1] != '\n')
            buffer_add_byte(&text, '\n');
        struct span source = buffer_span(&text);
        for (size_t left = SIZE_MAX; rest.len > 0 && rest.len < left && rest.data[0] != '*';) {
            left = rest.len;
            if (!apply_hunk(&rest, &source, out))
                return false;
        }
        buffer_add(out, source.data, source.len);
        return true;
    }
    return false;
}

bool hook_predict_content(const struct hook_call *call, const char *path, struct buffer *out)
{
    if (call->builtin->handle == handle_patch)
        return predict_patch(call, path, out) && !out->failed;
    return predict_edit(call->input, path, out) && !out->failed;
}

static void note_line(const char *message)
{
    output_notice(message, NULL);
}

static remit_status keep_paths(const struct hook_call *call, struct journal *journal,
                               remit_error *err)
{
    const char *action = NULL;
    json_t *kind = NULL;
    json_object_foreach(call->parts, action, kind) {
        if (json_integer_value(kind) != KIND_WRITE)
            continue;
        SCOPED(buffer) result = {0};
        const char *path = strchr(action, ' ') + 1;
        const bool is_known = hook_predict_content(call, path, &result);
        TRY(journal_before_tool(journal, path, is_known ? &result : NULL, err));
    }
    return REMIT_OK;
}

remit_status hook_keep_for_undo(const struct hook_call *call, bool keeps_content, remit_error *err)
{
    tool_handler *handler = call->builtin != NULL ? call->builtin->handle : NULL;
    if (handler != handle_write && handler != handle_replace && handler != handle_patch)
        return REMIT_OK;
    struct journal *journal = NULL;
    TRY(journal_open(call->context.token, keeps_content, note_line, &journal, err));
    const remit_status status = keep_paths(call, journal, err);
    journal_close(journal);
    return status;
}
