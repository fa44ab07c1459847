#include "domain/roster.h"

#include "base/clock.h"
#include "domain/keyring.h"
#include "domain/log.h"
#include "domain/log_check.h"
#include "scope/request.h"
#include "store/fields.h"
#include "token/record.h"

enum {
    MICROSECONDS = 1000000
};

void roster_clear(struct roster *roster)
{
    json_decref(roster->state);
    stored_key_list_clear(&roster->keys);
}

static json_t *last_of(const json_t *array)
{
    return json_array_get(array, json_array_size(array) - 1);
}

static json_t *list_in(const struct roster *roster, const char *table, const char *name)
{
    return json_object_get(json_object_get(roster->state, table), name);
}

/* It consumes `item`. */
static remit_status append_to(struct roster *roster, const char *table, const char *name,
                              json_t *item, remit_error *err)
{
    if (list_in(roster, table, name) != NULL)
        return document_append(list_in(roster, table, name), item, err);
    return document_set(json_object_get(roster->state, table), name, json_pack("[o]", item), err);
}

static remit_status add_to(json_t *object, const char *key, int64_t amount, remit_error *err)
{
    return document_set(object, key, json_integer(field_number(object, key) + amount), err);
}

static remit_status start_range(struct roster *roster, const char *ring, remit_error *err)
{
    const json_int_t fresh = field_number(roster->state, "fresh");
    const json_int_t first = fresh != 0 ? fresh : 1;
    return append_to(roster, "rings", ring,
                     json_pack("{s:I,s:I,s:i}", "first", first, "last", first, "live", 1), err);
}

remit_status roster_client_summary(const json_t *client, json_t **out, remit_error *err)
{
    json_auto_t *summary = json_pack("{s:s,s:s}", "role", document_text(client, "role"),
                                     "created_at", document_text(client, "created_at"));
    if (summary == NULL)
        return FAIL_MEMORY(err);
    TRY(document_set_text(summary, "audience", field_text(client, "audience"), err));
    TRY(document_set_text(summary, "issuer",
                          field_text(document_field(client, "identity"), "issuer"), err));
    if (json_is_object(json_object_get(client, "policy"))) {
        SCOPED_STRING text = NULL;
        char hash[HASH_HEX_SIZE];
        const int64_t version = field_number(client, "policy_version");
        TRY(record_canonical(json_object_get(client, "policy"), &text, err));
        hash_hex(span_of(text), hash);
        TRY(document_set_text(summary, "policy", hash, err));
        /* The first schema had no versions, and its migration gave each policy the first. */
        TRY(document_set(summary, "policy_version", json_integer(version != 0 ? version : 1), err));
    }
    *out = json_incref(summary);
    return REMIT_OK;
}

bool roster_may_lack(const struct roster *roster, const json_t *summary)
{
    const char *until = field_text(roster->state, "unknown_until");
    return until != NULL && strcmp(document_text(summary, "created_at"), until) <= 0;
}

static remit_status add_client(struct roster *roster, const json_t *record, json_t *summary,
                               remit_error *err)
{
    const char *audience = field_text(summary, "audience");
    const char *digest = field_text(record, "key_digest");
    TRY(document_set_text(summary, "key", digest, err));
    /* Digests and hosts' marks came together, so a record without one shows an older writer. */
    if (digest == NULL)
        json_object_del(roster->state, "marks_hosts");
    else if (field_number(record, "seq") == 1)
        TRY(document_set(roster->state, "marks_hosts", json_true(), err));
    if (audience != NULL && list_in(roster, "rings", audience) == NULL)
        TRY(start_range(roster, audience, err));
    return append_to(roster, "clients", document_text(record, "target"), json_incref(summary), err);
}

/* A row that had been edited goes on disagreeing: the edit may live on in its id or its old key. */
static remit_status rotate_client(json_t *client, const json_t *record, remit_error *err)
{
    const char *logged = field_text(client, "key");
    if (logged != NULL && !string_equal(logged, document_text(record, "old_key_digest")))
        return REMIT_OK;
    return document_set_text(client, "key", document_text(record, "key_digest"), err);
}

/* A later record copies the row as it was then, so only what it changes can be trusted. */
static remit_status apply_client(struct roster *roster, const json_t *record, remit_error *err)
{
    const char *action = document_text(record, "action");
    json_auto_t *summary = NULL;
    TRY(roster_client_summary(json_object_get(record, "client"), &summary, err));
    if (string_equal(action, "add"))
        return add_client(roster, record, summary, err);

    const char *name = document_text(record, "target");
    if (list_in(roster, "clients", name) == NULL && roster_may_lack(roster, summary))
        TRY(append_to(roster, "clients", name, json_incref(summary), err));
    json_t *client = last_of(list_in(roster, "clients", name));
    if (client == NULL || document_field(client, "removed") != NULL)
        return REMIT_OK;
    if (string_equal(action, "remove"))
        return document_set(client, "removed", json_true(), err);
    if (string_equal(action, "rotate"))
        return rotate_client(client, record, err);
    TRY(document_set_text(client, "policy", field_text(summary, "policy"), err));
    return document_set(client, "policy_version",
                        json_integer(field_number(summary, "policy_version")), err);
}

static remit_status add_generation(json_t *range, remit_error *err)
{
    TRY(add_to(range, "last", 1, err));
    return add_to(range, "live", 1, err);
}

static json_t *range_of_key(const struct roster *roster, const char *id)
{
    for (size_t i = 0; i < roster->keys.count; i++) {
        const struct stored_key *key = &roster->keys.items[i];
        if (string_equal(key->id, id))
            return last_of(list_in(roster, "rings", key->ring));
    }
    return NULL;
}

/* Only the current key is replaced. An older record does not say if it was that, unless alone. */
static remit_status revoke_key(struct roster *roster, const json_t *record, remit_error *err)
{
    const char *id = document_text(record, "target");
    const json_t *replaced = document_field(record, "replaced");
    json_t *range = range_of_key(roster, id);
    TRY(document_set(json_object_get(roster->state, "revoked_keys"), id, json_true(), err));
    if (range == NULL)
        return REMIT_OK;
    const bool was_alone = field_number(range, "live") == 1 && field_number(range, "spare") == 0;
    TRY(add_to(range, "live", -1, err));
    if (json_is_true(replaced) || was_alone)
        return add_generation(range, err);
    return replaced == NULL ? add_to(range, "spare", 1, err) : REMIT_OK;
}

static remit_status apply_key(struct roster *roster, const json_t *record, remit_error *err)
{
    if (string_equal(document_text(record, "action"), "revoke"))
        return revoke_key(roster, record, err);
    json_t *range = last_of(list_in(roster, "rings", document_text(record, "target")));
    return range != NULL ? add_generation(range, err) : REMIT_OK;
}

/* For a record without the number: it is a time in microseconds, just after the record's own. */
static int64_t guess_fresh(const struct roster *roster, const json_t *record)
{
    const json_t *range = last_of(list_in(roster, "rings", SEAL_RING));
    const int64_t used = field_number(range, "last") + field_number(range, "spare");
    int64_t time = 0;
    if (time_parse(document_text(record, "time"), &time, NULL) != REMIT_OK)
        return 0;
    for (size_t i = 0; i < roster->keys.count; i++) {
        const struct stored_key *key = &roster->keys.items[i];
        const int64_t generation = key->generation;
        if (string_equal(key->ring, SEAL_RING) && generation > used &&
            generation >= time * MICROSECONDS)
            return generation;
    }
    return time * MICROSECONDS;
}

static remit_status apply_restore(struct roster *roster, const json_t *record, remit_error *err)
{
    const bool is_guess = document_field(record, "generation") == NULL;
    const int64_t fresh =
        is_guess ? guess_fresh(roster, record) : field_number(record, "generation");
    /* Only a forged record has such a number, and counting on from it would overflow. */
    if (fresh < 0 || fresh > INT64_MAX / 2)
        return REMIT_OK;
    TRY(document_set(roster->state, "fresh", json_integer(fresh), err));
    TRY(document_set(roster->state, "fresh_is_guess", json_boolean(is_guess), err));
    const char *ring = NULL;
    json_t *ranges = NULL;
    json_object_foreach(json_object_get(roster->state, "rings"), ring, ranges)
        TRY(start_range(roster, ring, err));
    return REMIT_OK;
}

static remit_status apply_freeze(struct roster *roster, const json_t *record, remit_error *err)
{
    if (json_object_get(roster->state, "frozen") == NULL)
        TRY(document_set(roster->state, "frozen", json_object(), err));
    json_t *frozen = json_object_get(roster->state, "frozen");
    if (string_equal(document_text(record, "action"), "freeze"))
        return document_set(frozen, document_text(record, "user"), json_true(), err);
    json_object_del(frozen, document_text(record, "user"));
    return REMIT_OK;
}

remit_status roster_apply(struct roster *roster, const json_t *record, remit_error *err)
{
    const char *type = document_text(record, "type");
    const char *target = document_text(record, "target");
    TRY(document_set(roster->state, "through", json_integer(field_number(record, "seq")), err));
    if (string_equal(type, "client"))
        return apply_client(roster, record, err);
    if (string_equal(type, "key"))
        return apply_key(roster, record, err);
    if (string_equal(type, "freeze"))
        return apply_freeze(roster, record, err);
    if (!string_equal(type, "store"))
        return REMIT_OK;
    if (string_equal(document_text(record, "action"), "restore"))
        return apply_restore(roster, record, err);
    if (string_starts(target, ROSTER_RETIRED))
        return document_set(json_object_get(roster->state, "retired"),
                            target + strlen(ROSTER_RETIRED), json_true(), err);
    return REMIT_OK;
}

remit_status roster_replay_log(struct sql *sql, struct roster *roster, remit_error *err)
{
    SCOPED(admin_record_list) records = {0};
    TRY(admin_record_list(sql, field_number(roster->state, "through"), &records, err));
    for (size_t i = 0; i < records.count; i++) {
        SCOPED(log_row) row = {0};
        TRY(admin_record_row(sql, records.items[i].seq, &row, err));
        json_auto_t *record = log_describe(&row);
        if (record == NULL)
            return FAIL_MEMORY(err);
        TRY(roster_apply(roster, record, err));
    }
    return REMIT_OK;
}

/* *record stays NULL unless the service wrote it. */
static remit_status read_verified_record(struct sql *sql, const struct service *service,
                                         int64_t seq, json_t **record, remit_error *err)
{
    SCOPED(log_row) row = {0};
    TRY(admin_record_row(sql, seq, &row, err));
    return log_read_verified(sql, service, &row, record, err);
}

/* Finds the record of an archive that covers `start`, preferring the newest that has a roster. */
static remit_status find_archive(struct sql *sql, const struct service *service, int64_t start,
                                 json_t **record, remit_error *err)
{
    SCOPED(admin_record_list) records = {0};
    TRY(admin_record_list(sql, start, &records, err));
    for (size_t i = records.count; i-- > 0 && document_field(*record, "roster") == NULL;) {
        const struct admin_record *entry = &records.items[i];
        json_auto_t *found = NULL;
        if (string_equal(entry->action, "archive"))
            TRY(read_verified_record(sql, service, entry->seq, &found, err));
        /* "archived records FIRST to LAST" */
        const char *last = strrchr(document_text(found, "target"), ' ');
        if (last == NULL || strtoll(last, NULL, 10) < start)
            continue;
        json_decref(*record);
        *record = json_incref(found);
    }
    return REMIT_OK;
}

remit_status roster_open(struct sql *sql, const struct service *service, int64_t start,
                         struct roster *out, remit_error *err)
{
    json_auto_t *archive = NULL;
    TRY(keyring_all_keys(sql, service, &out->keys, err));
    if (start > 0)
        TRY(find_archive(sql, service, start, &archive, err));
    out->state = json_incref(document_field(archive, "roster"));
    if (out->state != NULL)
        return REMIT_OK;

    out->state = json_pack("{s:I,s:{},s:{},s:{},s:{}}", "through", (json_int_t)start, "clients",
                           "rings", "revoked_keys", "retired");
    if (out->state == NULL)
        return FAIL_MEMORY(err);
    if (start > 0)
        return document_set_text(out->state, "unknown_until", document_text(archive, "time"), err);
    TRY(start_range(out, SEAL_RING, err));
    return start_range(out, AUDIENCE_DEFAULT, err);
}

bool roster_is_lost(const struct roster *roster)
{
    const char *until = field_text(roster->state, "unknown_until");
    return until != NULL && until[0] == '\0';
}
