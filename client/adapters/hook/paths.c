/*
 * Tools that take a path. A harness normalises it before the kernel sees it, so each path that it
 * may end up with is checked, and an ambiguous spelling is refused.
 */
#include "adapters/hook/hook.h"

#include "base/text.h"
#include "scope/path.h"

#include <fcntl.h>

/* Combining accents, and the letters that Unicode's normal form turns into ASCII. */
static bool may_be_normalised(int32_t point)
{
    return (point >= 0x300 && point <= 0x36f) || point == 0x37e || point == 0x1fef ||
           point == 0x212a;
}

static bool is_plain(const struct harness *harness, const char *text)
{
    struct span rest = span_of(text);
    int32_t point = text_next(&rest);
    bool plain = !text_is_space(point) && point != '@' && !string_starts(text, "file:") &&
                 (point != '~' || (harness->expands_tilde && (text[1] == '/' || text[1] == '\0')));
    while (!may_be_normalised(point) && rest.len > 0)
        point = text_next(&rest);
    return plain && !may_be_normalised(point) && !text_is_space(point);
}

static remit_status add_candidate(json_t *candidates, const struct buffer *path, remit_error *err)
{
    TRY(buffer_check(path, err));
    return document_append(candidates, json_string_nocheck(path->data), err);
}

remit_status path_candidates(const struct hook_call *call, const char *text, json_t **out,
                             remit_error *err)
{
    if (text[0] == '\0' || !is_plain(call->harness, text))
        return FAIL(err, REMIT_DENIED,
                    "the path \"%.300s\" could be read in more than one way: give an absolute one, "
                    "with no blank at either end and no combining accent",
                    text);
    SCOPED(buffer) written = {0};
    if (text[0] != '/' && text[0] != '~')
        buffer_printf(&written, "%s/", call->directory);
    TRY(context_expand_tilde(&call->context, text, &written, err));

    json_auto_t *candidates = json_array();
    SCOPED(buffer) tidied = {0};
    SCOPED(buffer) decoded = {0};
    path_normalize(written.data, &tidied);
    TRY(add_candidate(candidates, &tidied, err));
    if (strstr(written.data, "/..") != NULL)
        TRY(add_candidate(candidates, &written, err));
    if (call->harness->decodes_percent && strchr(written.data, '%') != NULL &&
        text_decode_percent(written.data, &decoded)) {
        if (strstr(decoded.data, "/..") != NULL)
            return FAIL(err, REMIT_DENIED, "the path \"%.300s\" has both .. and %% escapes", text);
        TRY(add_candidate(candidates, &decoded, err));
    }
    TRY(buffer_check(&decoded, err));
    *out = json_incref(candidates);
    return REMIT_OK;
}

remit_status call_check_path(struct hook_call *call, enum kind kind, const char *text,
                             remit_error *err)
{
    json_auto_t *candidates = NULL;
    TRY(path_candidates(call, text, &candidates, err));
    TRY(call_check(call, kind, json_string_value(json_array_get(candidates, 0)), err));
    for (size_t i = 1; i < json_array_size(candidates); i++)
        TRY_AT(call_check(call, kind, json_string_value(json_array_get(candidates, i)), err), err,
               "with .. or a %% escape in it, the path may also mean another");
    return REMIT_OK;
}

static remit_status handle_file(struct hook_call *call, enum kind kind, remit_error *err)
{
    const char *path = NULL;
    SCOPED(buffer) copy = {0};
    TRY(call_text(call, call->builtin->field, true, &path, err));
    TRY(call_stage(call, kind, path, &copy, err));
    if (copy.len == 0)
        return call_check_path(call, kind, path, err);
    return document_set(call->input, call->builtin->field, json_string(copy.data), err);
}

remit_status handle_read(struct hook_call *call, remit_error *err)
{
    return handle_file(call, KIND_READ, err);
}

remit_status handle_write(struct hook_call *call, remit_error *err)
{
    return handle_file(call, KIND_WRITE, err);
}

/* For a relative path that is not there, the harness may look for a file of that name elsewhere. */
remit_status handle_replace(struct hook_call *call, remit_error *err)
{
    TRY(handle_write(call, err));
    const char *path = document_text(call->input, call->builtin->field);
    if (path[0] == '/')
        return REMIT_OK;
    SCOPED_FD directory = open(call->directory, O_PATH | O_CLOEXEC);
    struct stat info;
    if (directory < 0 ||
        (fstatat(directory, path, &info, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT))
        return FAIL(err, REMIT_DENIED, "there is no %.300s here: give the file's absolute path",
                    path);
    return REMIT_OK;
}
