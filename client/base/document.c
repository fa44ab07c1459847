#include "base/document.h"

#include "base/file.h"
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

static int add_chunk(const char *chunk, size_t len, void *out)
{
    buffer_add(out, chunk, len);
    return 0;
}

void document_write_as(struct buffer *out, const json_t *value, size_t flags)
{
    if (value == NULL || json_dump_callback(value, add_chunk, out, flags) != 0)
        out->failed = true;
}

void document_write(struct buffer *out, const json_t *value)
{
    document_write_as(out, value, JSON_COMPACT | JSON_ENCODE_ANY);
}

remit_status document_to_string(const json_t *value, char **out, remit_error *err)
{
    SCOPED(buffer) text = {0};
    document_write(&text, value);
    return buffer_take(&text, out, err);
}

static bool make_safe(const char *text, size_t limit, struct buffer *safe)
{
    if (text_is_utf8(span_of(text)))
        buffer_add_string(safe, text);
    else
        text_escape(safe, text);
    if (safe->failed)
        return false;
    secret_redact(safe->data);
    buffer_truncate(safe, strlen(safe->data));
    text_clip(safe, 0, limit);
    return !safe->failed;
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
    buffer_add_byte(out, '"');
    for (const char *at = buffer_text(&safe); *at != '\0';) {
        size_t plain = 0;
        while ((unsigned char)at[plain] >= ' ' && at[plain] != '"' && at[plain] != '\\')
            plain++;
        if (plain > 0)
            buffer_add(out, at, plain);
        else
            buffer_printf(out, "\\u%04x", (unsigned)*at);
        at += plain > 0 ? plain : 1;
    }
    buffer_add_byte(out, '"');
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

static bool is_whole(const json_t *value)
{
    const double real = json_real_value(value);
    return json_is_real(value) && real >= -0x1p53 && real <= 0x1p53 &&
           real == (double)(json_int_t)real;
}

remit_status document_make_integers(json_t *container, remit_error *err)
{
    size_t index = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_array_foreach(container, index, value) {
        TRY(document_make_integers(value, err));
        if (is_whole(value) &&
            json_array_set_new(container, index,
                               json_integer((json_int_t)json_real_value(value))) != 0)
            return FAIL_MEMORY(err);
    }
    json_object_foreach(container, key, value) {
        TRY(document_make_integers(value, err));
        if (is_whole(value))
            TRY(document_set(container, key, json_integer((json_int_t)json_real_value(value)),
                             err));
    }
    return REMIT_OK;
}
