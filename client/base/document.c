#include "base/document.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/secret.h"
#include "base/text.h"

#include <inttypes.h>
#include <malloc.h>

remit_status document_parse_object(struct span text, json_t **out, remit_error *err)
{
    json_auto_t *value = NULL;
    TRY(document_parse(text, 0, &value, err));
    if (!json_is_object(value))
        return FAIL_INPUT(err, "expected a JSON object");
    *out = json_incref(value);
    return REMIT_OK;
}

remit_status document_read(const char *path, json_t **out, remit_error *err)
{
    SCOPED(buffer) text = {0};
    TRY(file_read(path, DOCUMENT_MAX, &text, err));
    TRY_AT(document_parse_object(buffer_span(&text), out, err), err, "%.512s", path);
    return REMIT_OK;
}

remit_status document_check_fields(const json_t *object, const char *const known[],
                                   remit_error *err)
{
    if (!json_is_object(object))
        return FAIL_INPUT(err, "expected a JSON object");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, key, value) {
        if (string_among(key, known))
            continue;
        SCOPED(buffer) list = {0};
        for (size_t i = 0; known[i] != NULL; i++)
            buffer_printf(&list, "%s%s", i == 0 ? "" : ", ", known[i]);
        return FAIL_INPUT(err, "unknown field \"%.100s\"; the known ones are %s", key,
                          buffer_text(&list));
    }
    return REMIT_OK;
}

json_t *document_field(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

remit_status document_string(const json_t *object, const char *key, const char **out,
                             remit_error *err)
{
    const json_t *value = document_field(object, key);
    if (value == NULL)
        return REMIT_OK;
    if (!json_is_string(value))
        return FAIL_INPUT(err, "%s: expected a string", key);
    *out = json_string_value(value);
    return REMIT_OK;
}

remit_status document_count(const json_t *object, const char *key, int64_t max, int64_t *out,
                            remit_error *err)
{
    const json_t *value = document_field(object, key);
    if (value == NULL)
        return REMIT_OK;
    if (!json_is_integer(value) || json_integer_value(value) < 1 || json_integer_value(value) > max)
        return FAIL_INPUT(err, "%s: expected a whole number from 1 to %" PRId64, key, max);
    *out = json_integer_value(value);
    return REMIT_OK;
}

const char *document_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text == NULL ? "" : text;
}

remit_status document_set(json_t *object, const char *key, json_t *value, remit_error *err)
{
    return json_object_set_new(object, key, value) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

remit_status document_set_text(json_t *object, const char *key, const char *text, remit_error *err)
{
    return text == NULL ? REMIT_OK : document_set(object, key, json_string(text), err);
}

remit_status document_append(json_t *array, json_t *value, remit_error *err)
{
    return json_array_append_new(array, value) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

/* No string that was read, or that jansson checked, starts with a byte that UTF-8 lacks. */
#define VERBATIM_MARK "\xff"

json_t *document_verbatim(struct span text)
{
    SCOPED(buffer) marked = {0};
    buffer_add_string(&marked, VERBATIM_MARK);
    buffer_add(&marked, text.data, text.len);
    return marked.failed ? NULL : json_stringn_nocheck(marked.data, marked.len);
}

const char *document_verbatim_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text != NULL && text[0] == VERBATIM_MARK[0] ? text + 1 : NULL;
}

json_t *document_map(json_t *value, json_t *(*convert)(json_t *scalar, void *context),
                     void *context)
{
    if (!json_is_array(value) && !json_is_object(value))
        return convert(value, context);
    json_auto_t *copy = json_is_array(value) ? json_array() : json_object();
    size_t index = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach(value, index, item)
        if (json_array_append_new(copy, document_map(item, convert, context)) != 0)
            return NULL;
    json_object_foreach(value, key, item)
        if (json_object_set_new(copy, key, document_map(item, convert, context)) != 0)
            return NULL;
    return json_incref(copy);
}

static size_t character_start(const char *text, size_t at)
{
    while (at > 0 && ((unsigned char)text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

/* The end is kept too, since padding before a command is the easy way to hide it. */
static void add_clipped(struct buffer *out, struct span text, size_t limit)
{
    const size_t head = character_start(text.data, limit);
    const size_t tail = character_start(text.data, text.len - limit / 4);
    buffer_add(out, text.data, head);
    buffer_add_string(out, "[...]");
    buffer_add_string(out, text.data + (tail > head ? tail : head));
}

/*
 * The hash is of the original text, so it also covers words disguised as a secret. A real secret
 * has too much entropy to be recovered from it.
 */
static void add_truncation_note(struct buffer *out, const char *text)
{
    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(text), hash);
    buffer_printf(out, " [cut from %zu bytes, sha256 %s]", strlen(text), hash);
}

static bool make_safe(const char *text, size_t limit, struct buffer *safe)
{
    SCOPED(buffer) redacted = {0};
    SCOPED(buffer) escaped = {0};
    buffer_add_string(&redacted, text);
    if (redacted.failed)
        return false;
    secret_redact(redacted.data);
    struct span shown = span_of(redacted.data);
    /* The hash of a bare API key is what the service stores for it, so that stays out. */
    const bool lost_secret = shown.len < redacted.len && !string_equal(shown.data, SECRET_REDACTED);
    if (!text_is_utf8(shown)) {
        text_escape(&escaped, shown.data);
        shown = buffer_span(&escaped);
    }
    if (shown.len > limit)
        add_clipped(safe, shown, limit);
    else
        buffer_add(safe, shown.data, shown.len);
    if (shown.len > limit || lost_secret)
        add_truncation_note(safe, text);
    return !safe->failed && !escaped.failed;
}

json_t *document_safe_string(const char *text, size_t limit)
{
    SCOPED(buffer) safe = {0};
    return text != NULL && make_safe(text, limit, &safe) ? json_string(safe.data) : NULL;
}

void document_write_safe_string(struct buffer *out, const char *text, size_t limit)
{
    SCOPED(buffer) safe = {0};
    out->failed |= !make_safe(text, limit, &safe);
    document_write_string(out, buffer_span(&safe));
}

void document_wipe_string(json_t *value)
{
    if (json_is_string(value))
        explicit_bzero((char *)json_string_value(value), json_string_length(value));
}

static void wipe_and_free(void *memory)
{
    if (memory != NULL)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

void document_wipe_on_free(void)
{
    json_set_alloc_funcs(malloc, wipe_and_free);
}

bool document_has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));
        if (item != NULL && string_equal(item, text))
            return true;
    }
    return false;
}
