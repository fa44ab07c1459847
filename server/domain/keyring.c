#include "domain/keyring.h"

#include "base/clock.h"
#include "domain/log.h"
#include "domain/staleness.h"
#include "store/feed_table.h"

#include <sodium.h>
#include <stdio.h>

/* One slot is reserved for the replacement of a revoked key. */
enum {
    ROTATED_MAX = KEYS_MAX - 1
};

static bool is_seal(const char *ring)
{
    return string_equal(ring, SEAL_RING);
}

static void derive(const struct service *service, const char *ring, int64_t generation,
                   struct key *out)
{
    SCOPED(mint_keys) keys = {0};
    mint_keys_derive(service->master, ring, generation, generation, &keys);
    *out = is_seal(ring) ? keys.seal : keys.audience;
}

/* Gives a key with only its id. */
static struct key derive_id(const struct service *service, const char *ring, int64_t generation)
{
    struct key key;
    derive(service, ring, generation, &key);
    sodium_memzero(key.bytes, sizeof key.bytes);
    return key;
}

static const char *key_status(const struct ring_key *key)
{
    if (key->generation == key->current)
        return "current";
    return key->generation > key->current ? "pending" : "retiring";
}

static remit_status derive_ring(struct sql *sql, const struct service *service, const char *ring,
                                struct key_list *list, remit_error *err)
{
    SCOPED(ring_key_list) rows = {0};
    TRY(key_rows(sql, ring, clock_now(), &rows, err));
    for (; list->count < rows.count && list->count < KEYS_MAX; list->count++)
        derive(service, ring, rows.items[list->count].generation, &list->keys[list->count]);
    return REMIT_OK;
}

remit_status keyring_make_set(struct sql *sql, const struct service *service, const char *audience,
                              struct key_set *out, remit_error *err)
{
    unsigned char secret[SEAL_SECRET_SIZE];
    service_key_derive(service->master, &out->service_keys.keys[out->service_keys.count++], secret);
    sodium_memzero(secret, sizeof secret);
    (void)snprintf(out->audience, sizeof out->audience, "%s", audience);
    TRY(derive_ring(sql, service, audience, &out->audience_keys, err));
    return derive_ring(sql, service, SEAL_RING, &out->seal_keys, err);
}

remit_status keyring_describe(struct sql *sql, const struct service *service, json_t **out,
                              remit_error *err)
{
    SCOPED(ring_key_list) rows = {0};
    json_auto_t *keys = json_array();
    TRY(key_rows(sql, NULL, clock_now(), &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const struct ring_key *row = &rows.items[i];
        const char *ring = row->ring;

        const struct time_text retires = time_format(row->needed_until);
        TRY(document_append(
            keys,
            json_pack("{s:s,s:s,s:s*,s:I,s:s,s:s*}", "id",
                      derive_id(service, ring, row->generation).id, "kind",
                      is_seal(ring) ? "seal" : "audience", "audience", is_seal(ring) ? NULL : ring,
                      "generation", (json_int_t)row->generation, "status", key_status(row),
                      "retires_at", row->generation < row->current ? retires.text : NULL),
            err));
    }
    *out = json_incref(keys);
    return REMIT_OK;
}

remit_status keyring_all_keys(struct sql *sql, const struct service *service,
                              struct stored_key_list *out, remit_error *err)
{
    TRY(key_rows_all(sql, clock_now(), out, err));
    for (size_t i = 0; i < out->count; i++) {
        struct stored_key *key = &out->items[i];
        TRY(ROW_SET_TEXT(key, id, derive_id(service, key->ring, key->generation).id, err));
    }
    return REMIT_OK;
}

/*
 * The empty entry advances the feed, so every host wakes and acknowledges the change. `replaced` is
 * NULL unless a key is revoked.
 */
static remit_status log_key_change(struct sql *sql, const struct service *service,
                                   const char *action, const char *target, const char *by,
                                   json_t *replaced, remit_error *err)
{

    TRY(feed_row_insert(sql, &(struct feed_entry){0}, err));
    return log_append(sql, service,
                      json_pack("{s:s,s:s,s:s,s:s,s:O*}", "type", "key", "action", action, "target",
                                target, "by", by, "replaced", replaced),
                      err);
}

remit_status keyring_rotate(struct sql *sql, const struct service *service, const char *ring,
                            const char *by, remit_error *err)
{
    SCOPED(ring_key_list) rows = {0};
    TRY(key_rows(sql, ring, clock_now(), &rows, err));
    if (rows.count == 0)
        return FAIL(err, REMIT_NOT_FOUND, "there is no audience \"%.100s\"", ring);
    if (rows.count >= ROTATED_MAX)
        return FAIL(err, REMIT_CONFLICT, "%d keys are still needed; wait until some have retired",
                    ROTATED_MAX);
    TRY(log_key_change(sql, service, is_seal(ring) ? "rotate seal" : "rotate audience", ring, by,
                       NULL, err));
    TRY(key_row_add(sql, ring, false, clock_now(), err));
    return keyring_activate(sql, service, err);
}

remit_status keyring_activate(struct sql *sql, const struct service *service, remit_error *err)
{
    SCOPED(pending_ring_list) rings = {0};
    TRY(pending_rings(sql, &rings, err));
    for (size_t i = 0; i < rings.count; i++) {
        const char *ring = rings.items[i].ring;
        const int64_t limit =
            is_seal(ring) ? staleness_longest(service) : staleness_limit(service, ring);
        TRY(key_rows_activate(sql, ring, clock_now() - limit, err));
    }
    return REMIT_OK;
}

remit_status keyring_revoke(struct sql *sql, const struct service *service, const char *key_id,
                            const char *by, struct ring_key *key, remit_error *err)
{
    SCOPED(ring_key_list) rows = {0};
    TRY(key_rows(sql, NULL, clock_now(), &rows, err));
    const struct ring_key *found = NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const struct ring_key *row = &rows.items[i];
        if (string_equal(derive_id(service, row->ring, row->generation).id, key_id))
            found = row;
    }
    if (found == NULL)
        return FAIL(err, REMIT_NOT_FOUND, "there is no key %.100s in use", key_id);

    const char *ring = found->ring;
    const int64_t generation = found->generation;
    const bool is_current = generation == found->current;
    TRY(log_key_change(sql, service, "revoke", key_id, by, json_boolean(is_current), err));
    /* Nothing more may be signed with it, so its replacement cannot wait for the hosts. */
    if (is_current)
        TRY(key_row_add(sql, ring, true, clock_now(), err));
    TRY(key_row_revoke(sql, ring, generation, err));
    *key = ring_key_retain(found);
    return REMIT_OK;
}
