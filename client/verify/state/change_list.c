#include "verify/state/change_list.h"

#include "base/secret.h"
#include "base/text.h"

enum {
    /* Names stay whole, for those who read an export, unless this much of one is shared. */
    SHARED_NAME_MIN = 32,
    /* Two in five digits of base64 are capitals, so a token or its signature has many more. */
    SECRET_CAPITALS_MIN = 8
};

void change_path_escape(struct buffer *out, const char *path)
{
    for (struct span rest = span_of(path); rest.len > 0;) {
        const char *start = rest.data;
        if (text_next(&rest) < 0)
            buffer_printf(out, "\\x%02x", (unsigned char)*start);
        else
            buffer_add(out, start, (size_t)(rest.data - start));
    }
}

/* A quick test that most paths pass. The search for secrets costs more than writing the receipt. */
static bool is_plainly_safe(const char *path)
{
    size_t capitals = 0;
    for (const unsigned char *at = (const unsigned char *)path; *at != '\0'; at++) {
        if (*at <= ' ' || *at > '~' || *at == '%' || *at == '\\' || *at == ':')
            return false;
        capitals += *at >= 'A' && *at <= 'Z';
    }
    return capitals < SECRET_CAPITALS_MIN && strstr(path, SECRET_API_KEY_PREFIX) == NULL;
}

const char *change_path_safe(const char *path, struct buffer *storage)
{
    if (is_plainly_safe(path) || (text_is_utf8(span_of(path)) && !secret_appears_in(path)))
        return path;
    buffer_truncate(storage, 0);
    change_path_escape(storage, path);
    json_auto_t *safe = document_safe_string(buffer_text(storage), CHANGE_PATH_MAX);
    buffer_truncate(storage, 0);
    storage->failed |= safe == NULL;
    if (safe != NULL)
        buffer_add_string(storage, json_string_value(safe));
    return buffer_text(storage);
}

void change_list_clear(struct change_list *list)
{
    json_decref(list->entries);
    buffer_clear(&list->last);
    buffer_clear(&list->entry);
    *list = (struct change_list){0};
}

static bool ends_name(char byte)
{
    return byte == '/' || byte == '\0';
}

/* The length of the whole names among the first `same` bytes, which the two paths share. */
static size_t shared_names_len(const char *a, const char *b, size_t same)
{
    while (same > 0 && !(ends_name(a[same]) && ends_name(b[same])))
        same--;
    return same;
}

static void add_number(struct buffer *out, size_t number)
{
    char text[sizeof "18446744073709551615"];
    size_t start = sizeof text - 1;
    text[start] = ' ';
    do
        text[--start] = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    buffer_add(out, text + start, sizeof text - start);
}

remit_status change_list_add(struct change_list *list, const struct changed_path *change,
                             remit_error *err)
{
    const char *path = change->path;
    const char *last = buffer_text(&list->last);
    size_t shared = 0;
    while (path[shared] != '\0' && path[shared] == last[shared])
        shared++;
    const size_t names_len = shared_names_len(path, last, shared);
    if (list->entries == NULL) {
        list->entries = json_array();
        list->common_len = strlen(path);
    } else if (names_len < list->common_len) {
        list->common_len = names_len;
    }
    if (shared - names_len < SHARED_NAME_MIN)
        shared = names_len;
    while (shared > 0 && ((unsigned char)path[shared] & 0xc0) == 0x80)
        shared--;

    buffer_truncate(&list->entry, 0);
    add_number(&list->entry, (size_t)change->seconds);
    add_number(&list->entry, shared);
    buffer_add_string(&list->entry, path + shared);
    buffer_add_string(&list->entry, change->is_tree ? "/" : "");
    buffer_truncate(&list->last, shared);
    buffer_add_string(&list->last, path + shared);
    TRY(buffer_check(&list->entry, err));
    TRY(buffer_check(&list->last, err));
    list->bytes += list->entry.len;
    return document_append(list->entries, json_stringn(list->entry.data, list->entry.len), err);
}

remit_status change_list_store(const struct change_list *list, json_t *receipt, remit_error *err)
{
    const size_t len = list->common_len > 0 ? list->common_len : strlen("/");
    TRY(document_set(receipt, "target", json_stringn(list->last.data, len), err));
    return document_set(receipt, "changes", json_incref(list->entries), err);
}

void change_reader_clear(struct change_reader *reader)
{
    buffer_clear(&reader->path);
}

static bool take_number(struct span *text, int64_t max, int64_t *out)
{
    struct span digits;
    return span_split(text, ' ', &digits) && text_to_number(digits, max, out);
}

bool change_reader_next(struct change_reader *reader)
{
    const char *entry = json_string_value(json_array_get(reader->entries, reader->count));
    struct span rest = span_of(entry != NULL ? entry : "");
    struct buffer *path = &reader->path;
    int64_t shared = 0;
    if (reader->count == CHANGE_LIST_MAX ||
        !take_number(&rest, CHANGE_SECONDS_MAX, &reader->current.seconds) ||
        !take_number(&rest, CHANGE_PATH_MAX, &shared) || (size_t)shared > path->len ||
        ((unsigned char)buffer_text(path)[shared] & 0xc0) == 0x80)
        return false;
    buffer_truncate(path, (size_t)shared);
    buffer_add(path, rest.data, rest.len);
    if (path->failed || path->data[0] != '/' || path->len > CHANGE_PATH_MAX)
        return false;
    reader->current.is_tree = path->len > 1 && path->data[path->len - 1] == '/';
    buffer_truncate(path, path->len - reader->current.is_tree);
    reader->current.path = path->data;
    reader->count++;
    return true;
}

remit_status change_reader_check(const struct change_reader *reader, remit_error *err)
{
    TRY(buffer_check(&reader->path, err));
    if (reader->count == 0 || reader->count != json_array_size(reader->entries))
        return FAIL_INPUT(err, "changes[%zu] is malformed", reader->count);
    return REMIT_OK;
}
