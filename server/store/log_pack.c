#include "store/log_pack.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/secret.h"
#include "store/fields.h"

#include <sodium.h>

#define CLAIMED "agent_is_claimed"

enum {
    KEY_LEN = 8,
    ID_BASE64_LEN = 22,
    HASH_BYTES = HASH_HEX_SIZE / 2,
    TAG_BYTES = LOG_PACKED_TAG_LEN / 2
};

static const struct {
    const char *field;
    const char *column;
    const char *whole_column;
} shared[] = {{"grant", "source_grant", "grant_id"}, {"user", "source_user", "user_name"},
              {"task", "source_task", "task"},       {"agent", "source_agent", "agent"},
              {"host", "source_host", "host"},       {"hop", "source_hop", "hop"}};

/* The first of LOG_PACKED_COLUMNS hold these. */
static const char *const own[] = {"time", "type", "action", "target", "use", "verdict", "run"};

static json_t *take_string(const struct buffer *text)
{
    return text->failed ? NULL : json_stringn_nocheck(buffer_text(text), text->len);
}

static json_t *field_or_null(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return value != NULL ? json_incref(value) : json_null();
}

static bool ends_a_run(const json_t *record)
{
    return document_field(record, "run") != NULL &&
           string_equal(document_text(record, "action"), "exit");
}

static bool has_short_once(const json_t *record)
{
    return string_equal(document_text(record, "type"), "receipt") && !ends_a_run(record);
}

static json_t *join(const json_t *record, const char *kind, const char *first, const char *second)
{
    const char *const parts[] = {document_text(record, "grant"), kind, first, second};
    SCOPED(buffer) key = {0};
    for (size_t i = 0; i < COUNT(parts); i++)
        buffer_add_string(&key, parts[i]);
    return take_string(&key);
}

json_t *log_once(const json_t *record)
{
    const char *type = document_text(record, "type");
    const char *id = document_text(record, "id");
    if (string_equal(type, "revocation"))
        return join(record, ":revoked:", document_text(record, "hop_id"), "");
    if (string_equal(type, "hop"))
        return join(record, ":hop:", id, "");
    if (!string_equal(type, "receipt"))
        return json_null();
    if (document_field(record, "run") == NULL)
        return join(record, ":receipt:", id, "");
    /* The key of a run's end follows from its other receipts, so a search can find it. */
    return join(record, ":run:", document_text(record, "run"), ends_a_run(record) ? "" : id);
}

static void add_as_base64(struct buffer *out, const char *hex, size_t len)
{
    unsigned char bytes[HASH_BYTES] = {0};
    (void)sodium_hex2bin(bytes, len, hex, strnlen(hex, 2 * len), NULL, NULL, NULL);
    base64_encode(out, bytes, len);
}

static json_t *to_base64(const char *hex, size_t len)
{
    SCOPED(buffer) text = {0};
    add_as_base64(&text, hex, len);
    return take_string(&text);
}

static json_t *to_hex(struct span base64, size_t len)
{
    unsigned char bytes[HASH_BYTES];
    char hex[HASH_HEX_SIZE];
    if (!base64_decode_exact(base64, bytes, len))
        return json_string(DAMAGED_TEXT);
    return json_string(sodium_bin2hex(hex, sizeof hex, bytes, len));
}

/* The id comes first: ids start with their time, so new keys share pages of the index. */
json_t *log_packed_once(const json_t *record)
{
    if (!has_short_once(record))
        return log_once(record);
    const char *grant = document_text(record, "grant");
    SCOPED(buffer) key = {0};
    add_as_base64(&key, document_text(record, "id"), ID_BYTES);
    buffer_add(&key, grant, strnlen(grant, KEY_LEN));
    return take_string(&key);
}

/* Searches check the whole name too, so tasks that share a key cost only time. */
json_t *log_task_key(const char *task)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES] = {0};
    unsigned char hash[crypto_shorthash_BYTES];
    SCOPED(buffer) text = {0};
    if (task == NULL)
        return json_null();
    crypto_shorthash(hash, (const unsigned char *)task, strlen(task), key);
    base64_encode(&text, hash, KEY_LEN * 3 / 4);
    return take_string(&text);
}

static json_t *grant_key(const char *id)
{
    return id == NULL ? json_null() : json_stringn_nocheck(id, strnlen(id, KEY_LEN));
}

bool log_can_pack(const json_t *record)
{
    return string_equal(document_text(record, "type"), "receipt") &&
           !string_equal(document_text(record, "use"), "changed");
}

json_t *log_pack_source(const json_t *record)
{
    json_auto_t *values = json_array();
    for (size_t i = 0; i < COUNT(shared); i++)
        if (json_array_append_new(values, field_or_null(record, shared[i].field)) != 0)
            return NULL;
    json_t *claimed = json_integer(json_is_true(json_object_get(record, CLAIMED)));
    return json_array_append_new(values, claimed) == 0 ? json_incref(values) : NULL;
}

/* Each field is held against each name, and most differ at once. */
static bool is_named(const char *field, const char *name)
{
    return field[0] == name[0] && string_equal(field, name);
}

static bool has_column(const json_t *record, const char *field)
{
    for (size_t i = 0; i < COUNT(own); i++)
        if (is_named(field, own[i]))
            return true;
    for (size_t i = 0; i < COUNT(shared); i++)
        if (is_named(field, shared[i].field))
            return true;
    return is_named(field, "seq") || is_named(field, "received_at") || is_named(field, CLAIMED) ||
           (is_named(field, "id") && has_short_once(record));
}

static json_t *write_canonical(const json_t *object)
{
    SCOPED(buffer) text = {0};
    document_write_as(&text, object, JSON_SORT_KEYS);
    return take_string(&text);
}

/* The fields that have no column, as JSON, or "" if there are none. */
static json_t *write_rest(const json_t *record)
{
    json_auto_t *rest = NULL;
    const char *field = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)record, field, value) {
        if (has_column(record, field))
            continue;
        if (rest == NULL)
            rest = json_object();
        if (json_object_set_nocheck(rest, field, value) != 0)
            return NULL;
    }
    return rest == NULL ? json_string("") : write_canonical(rest);
}

remit_status log_pack(const json_t *record, int64_t source, const char *hash, const char *tag,
                      json_t *values, remit_error *err)
{
    int64_t received_at = 0;
    TRY(time_parse(document_text(record, "received_at"), &received_at, err));
    for (size_t i = 0; i < COUNT(own); i++)
        TRY(document_append(values, field_or_null(record, own[i]), err));
    TRY(document_append(values, field_or_null(record, "seq"), err));
    TRY(document_append(values, json_integer(source), err));
    TRY(document_append(values, to_base64(hash, HASH_BYTES), err));
    TRY(document_append(values, to_base64(tag, TAG_BYTES), err));
    TRY(document_append(values, log_packed_once(record), err));
    TRY(document_append(values, write_rest(record), err));
    TRY(document_append(values, json_integer(received_at), err));
    TRY(document_append(values, grant_key(field_text(record, "grant")), err));
    return document_append(values, log_task_key(field_text(record, "task")), err);
}

/* Takes the next of a list of columns, and gives its value in `row`. */
static json_t *next_value(const json_t *row, struct span *columns)
{
    struct span name;
    char text[sizeof LOG_PACKED_COLUMNS] = "";
    span_skip(columns, " ");
    span_split(columns, ',', &name);
    memcpy(text, name.data, name.len);
    return json_object_get(row, text);
}

static bool has_values(const json_t *row, struct span columns, const json_t *values)
{
    for (size_t i = 0; columns.len > 0; i++)
        if (!json_equal(next_value(row, &columns), json_array_get(values, i)))
            return false;
    return true;
}

bool log_source_is(const json_t *row, const json_t *values)
{
    return has_values(row, span_of(LOG_SOURCE_COLUMNS), values);
}

static remit_status set_unless_null(json_t *record, const char *field, json_t *value,
                                    remit_error *err)
{
    return json_is_null(value) ? REMIT_OK : document_set(record, field, json_incref(value), err);
}

/* A rest that does not parse is left out, and then the record's hash is wrong. */
static remit_status rebuild(const json_t *row, json_t **record, remit_error *err)
{
    const char *rest = document_text(row, "record");
    if (rest[0] != '\0' && document_parse_object(span_of(rest), record, NULL) == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (*record == NULL)
        *record = json_object();
    struct span columns = span_of(LOG_PACKED_COLUMNS);
    for (size_t i = 0; i < COUNT(own); i++)
        TRY(set_unless_null(*record, own[i], next_value(row, &columns), err));
    for (size_t i = 0; i < COUNT(shared); i++)
        TRY(set_unless_null(*record, shared[i].field, json_object_get(row, shared[i].column), err));
    if (field_number(row, "source_claimed") != 0)
        TRY(document_set(*record, CLAIMED, json_true(), err));
    const char *once = document_text(row, "once");
    if (has_short_once(*record))
        TRY(document_set(*record, "id",
                         to_hex((struct span){once, strnlen(once, ID_BASE64_LEN)}, ID_BYTES), err));
    TRY(document_set(*record, "seq", field_or_null(row, "seq"), err));
    return document_set_text(*record, "received_at",
                             time_format(field_number(row, "received_at")).text, err);
}

/* Searches read the columns, so they must be exactly what packing the record gives. */
static remit_status check_columns(const json_t *row, const json_t *record, const json_t *position,
                                  bool *agree, remit_error *err)
{
    json_auto_t *values = json_array();
    json_auto_t *source = log_pack_source(record);
    if (source == NULL)
        return FAIL_MEMORY(err);
    TRY(log_pack(record, field_number(row, "source"), document_text(position, "hash"),
                 document_text(position, "tag"), values, err));
    *agree = log_can_pack(record) && log_source_is(row, source) &&
             has_values(row, span_of(LOG_PACKED_COLUMNS), values);
    static const char *const unused[] = {"user_name", "agent", "host", "hop"};
    for (size_t i = 0; i < COUNT(unused); i++)
        *agree &= document_field(row, unused[i]) == NULL;
    return REMIT_OK;
}

static remit_status unpack_position(const json_t *row, json_t *out, remit_error *err)
{
    TRY(document_set(out, "hash", to_hex(span_of(document_text(row, "hash")), HASH_BYTES), err));
    return document_set(out, "tag", to_hex(span_of(document_text(row, "tag")), TAG_BYTES), err);
}

remit_status log_unpack_position(json_t *row, remit_error *err)
{
    return document_field(row, "source") == NULL ? REMIT_OK : unpack_position(row, row, err);
}

/* Columns that were edited show as a damaged `once`, which verification reports. */
remit_status log_unpack(json_t *row, remit_error *err)
{
    if (document_field(row, "source") == NULL)
        return document_field(row, "run") == NULL
                   ? REMIT_OK
                   : document_set_text(row, "once", DAMAGED_TEXT, err);
    json_auto_t *record = NULL;
    json_auto_t *position = json_object();
    bool agree = false;
    TRY(rebuild(row, &record, err));
    TRY(unpack_position(row, position, err));
    TRY(check_columns(row, record, position, &agree, err));
    if (json_object_update(row, position) != 0)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < COUNT(shared); i++)
        TRY(document_set(row, shared[i].whole_column, field_or_null(row, shared[i].column), err));
    TRY(document_set(row, "once", agree ? log_once(record) : json_string(DAMAGED_TEXT), err));
    return document_set(row, "record", write_canonical(record), err);
}
