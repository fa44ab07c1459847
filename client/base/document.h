/*
 * JSON documents, read strictly: no duplicate keys, no unknown fields, no wrong types. Errors name
 * the field, or the line and column.
 */
#ifndef BASE_DOCUMENT_H
#define BASE_DOCUMENT_H

#include "base/buffer.h"

#include <jansson.h>

enum {
    DOCUMENT_MAX = 1024 * 1024,
    /* Whatever walks a value recurses, jansson included, and a caller may have a 128 KiB stack. */
    DOCUMENT_DEPTH_MAX = 256,
    DOCUMENT_DEEP_DEPTH_MAX = 2048
};

/* Flags, which leave room for jansson's. */
enum {
    DOCUMENT_ALLOW_DUPLICATES = 1 << 17, /* then the last one counts */
    DOCUMENT_KEEP_NUMBERS = 1 << 18,     /* all but 64-bit integers are read as verbatim values */
    DOCUMENT_DEEP = 1 << 19,             /* only for a program's main thread */
    DOCUMENT_17_DIGITS = 1 << 20         /* write reals as release 0.1 did with jansson 2.14 */
};

/* A byte-order mark is skipped. `flags` may also hold JSON_ALLOW_NUL. */
MUST_CHECK remit_status document_parse(struct span text, size_t flags, json_t **out,
                                       remit_error *err);
MUST_CHECK remit_status document_parse_object(struct span text, json_t **out, remit_error *err);

/* Reads a file of at most DOCUMENT_MAX bytes that holds an object. */
MUST_CHECK remit_status document_read(const char *path, json_t **out, remit_error *err);

/* Refuses anything but an object whose keys are all in the NULL-terminated `known`. */
MUST_CHECK remit_status document_check_fields(const json_t *object, const char *const known[],
                                              remit_error *err);

/* A field, or NULL if it is absent or null. */
json_t *document_field(const json_t *object, const char *key);

/* These leave *out alone if the field is absent. The string belongs to `object`. */
MUST_CHECK remit_status document_string(const json_t *object, const char *key, const char **out,
                                        remit_error *err);
MUST_CHECK remit_status document_count(const json_t *object, const char *key, int64_t max,
                                       int64_t *out, remit_error *err);

/* The text of a string field, or "" if there is none. For documents that Remit itself wrote. */
const char *document_text(const json_t *object, const char *key);

/* Is `text` one of the array's strings? */
bool document_has_text(const json_t *array, const char *text);

/* These consume `value`, and take NULL for a failed allocation. */
MUST_CHECK remit_status document_set(json_t *object, const char *key, json_t *value,
                                     remit_error *err);
MUST_CHECK remit_status document_append(json_t *array, json_t *value, remit_error *err);

/* NULL sets nothing. json_pack's "s*" does the same, but also when an allocation fails. */
MUST_CHECK remit_status document_set_text(json_t *object, const char *key, const char *text,
                                          remit_error *err);

/* Adds compact JSON. A NULL `value` fails the buffer. */
void document_write(struct buffer *out, const json_t *value);

/* `flags` may hold JSON_SORT_KEYS, JSON_INDENT(n) and DOCUMENT_17_DIGITS. */
void document_write_as(struct buffer *out, const json_t *value, size_t flags);

/* Adds a JSON string. Text that is not UTF-8 fails the buffer. */
void document_write_string(struct buffer *out, struct span text);

/* The flags that write `value` as the stored, compact `text` from which it was read. */
MUST_CHECK remit_status document_flags_of(const json_t *value, const char *text, size_t *flags,
                                          remit_error *err);

/* Compact JSON, as a string for the caller to free. */
MUST_CHECK remit_status document_to_string(const json_t *value, char **out, remit_error *err);

/* Is it a string with a NUL inside, of which C would see only the start? */
static inline bool document_has_nul(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) != json_string_length(value);
}

/*
 * A value that is written as the JSON `text`. To jansson it is a string, so code that may meet one
 * asks document_verbatim_text first, which gives NULL for any other value.
 */
json_t *document_verbatim(struct span text);
const char *document_verbatim_text(const json_t *value);

/* A deep copy with each scalar replaced by the new reference that `convert` gives, or NULL. */
json_t *document_map(json_t *value, json_t *(*convert)(json_t *scalar, void *context),
                     void *context);

/*
 * Untrusted text as a value that is safe to store: valid UTF-8, with secrets redacted. Text over
 * `limit` bytes keeps that many from the start and a quarter as many from the end, followed by its
 * original length and hash. NULL for NULL.
 */
json_t *document_safe_string(const char *text, size_t limit);

/* The same as JSON text, without making a value. */
void document_write_safe_string(struct buffer *out, const char *text, size_t limit);

/* Wipes a string value that held a secret. Any other value is ignored. */
void document_wipe_string(json_t *value);

/* Makes jansson wipe all that it frees. It is process-wide, so only programs may call it. */
void document_wipe_on_free(void);

#endif
