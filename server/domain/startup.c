#include "domain/startup.h"

#include "base/file.h"
#include "base/secret.h"
#include "domain/change_counts.h"
#include "domain/clients.h"
#include "domain/local_host.h"
#include "domain/replica.h"
#include "issue/key_cache.h"
#include "issue/master.h"
#include "oidc/issuers.h"
#include "policy/policy.h"
#include "store/key_table.h"
#include "store/service_table.h"
#include "verify/state/address.h"
#include "verify/state/home.h"

#include <sodium.h>

static remit_status make_directories(const char *home, remit_error *err)
{
    static const char *const names[] = {"service", "keys", "verifier", "tokens"};
    for (size_t i = 0; i < COUNT(names); i++) {
        SCOPED_STRING path = NULL;
        TRY(home_path(home, names[i], &path, err));
        TRY(file_make_directories(path, err));
    }
    return REMIT_OK;
}

/* The key is saved before its row is committed, so a crash in between is a first start again. */
static remit_status add_local_client(struct sql *sql, const struct service *service,
                                     const char *key_file, const char *definition, remit_error *err)
{
    json_auto_t *request = NULL;
    SCOPED(new_client) client = {0};
    TRY(document_parse_object(span_of(definition), &request, err));
    TRY(client_prepare(request, &client, err));
    /* Whatever fails from here on must undo the transaction, as the database's failures do. */
    TRY(error_recast(client_insert(sql, service, &client.client, "remitd", err), REMIT_UNAVAILABLE,
                     err));
    return error_recast(home_save_line(service->home, key_file, client.key, err), REMIT_UNAVAILABLE,
                        err);
}

/* An identity named admin is how people sign in, so the key then goes beside it. */
static remit_status add_admin(struct sql *sql, void *context, remit_error *err)
{
    const struct service *service = context;
    SCOPED(client) old = {0};
    TRY(client_row_by_name(sql, "admin", &old, err));
    const char *name = old.identity != NULL ? "admin-key" : "admin";
    client_clear(&old);
    TRY(client_row_by_name(sql, name, &old, err));
    if (ROW_FOUND(&old))
        TRY(client_mark_removed(sql, service, &old, "remitd", err));
    SCOPED(buffer) definition = {0};
    buffer_printf(&definition, "{\"name\":\"%s\",\"role\":\"admin\"}", name);
    TRY(buffer_check(&definition, err));
    return add_local_client(sql, service, HOME_ADMIN_KEY, definition.data, err);
}

/*
 * The verifier's keys are written once a first start has committed. Another first start, after a
 * forgotten or mistyped --db, would replace the only copies of the API keys.
 */
static remit_status refuse_second_database(const char *home, remit_error *err)
{
    SCOPED_STRING keys = NULL;
    TRY(home_path(home, HOME_KEY_SET, &keys, err));
    if (!file_is_absent(keys))
        return FAIL(err, REMIT_SETUP,
                    "the database is empty, but %.512s was set up with another: give the same --db "
                    "as before, or delete %s to start again with new API keys and no record",
                    home, HOME_KEY_SET);
    return REMIT_OK;
}

remit_status service_check_master(struct sql *sql, struct service *service, remit_error *err)
{
    SCOPED(service_row) row = {0};
    char fingerprint[KEY_ID_LEN + 1];
    TRY(service_row_find(sql, &row, err));
    if (!ROW_FOUND(&row))
        return FAIL(err, REMIT_SETUP, "no remitd has ever run on this database");
    TRY_AT(master_load(service->home, false, service->master, err), err,
           "the database needs the %s that it was made with", HOME_MASTER);
    master_fingerprint(service->master, fingerprint);
    if (!string_equal(row.master_fingerprint, fingerprint))
        return FAIL(err, REMIT_SETUP,
                    "%s is not the master secret that this database was made with", HOME_MASTER);
    return REMIT_OK;
}

/* Of replicas that start at once, the first to write does this, and its home gets the API keys. */
static remit_status initialize(struct sql *sql, void *context, remit_error *err)
{
    struct service *service = context;
    SCOPED(service_row) row = {0};
    TRY(service_row_find(sql, &row, err));
    if (ROW_FOUND(&row))
        return service_check_master(sql, service, err);

    char fingerprint[KEY_ID_LEN + 1];
    TRY(master_load(service->home, true, service->master, err));
    master_fingerprint(service->master, fingerprint);
    TRY(refuse_second_database(service->home, err));
    TRY(service_row_insert(sql, fingerprint, err));
    TRY(ring_ensure(sql, SEAL_RING, err));
    TRY(ring_ensure(sql, AUDIENCE_DEFAULT, err));
    TRY(add_admin(sql, service, err));
    return add_local_client(
        sql, service, HOME_HARNESS_KEY,
        "{\"name\":\"harness\",\"role\":\"harness\",\"policy\":" POLICY_UNRESTRICTED "}", err);
}

/* The home of a tool host has another service's keys, which a first start would overwrite. */
static remit_status refuse_tool_host(const char *home, remit_error *err)
{
    SCOPED_STRING master = NULL;
    SCOPED_STRING keys = NULL;
    TRY(home_path(home, HOME_MASTER, &master, err));
    TRY(home_path(home, HOME_KEY_SET, &keys, err));
    if (file_is_absent(master) && !file_is_absent(keys))
        return FAIL(
            err, REMIT_SETUP,
            "%.512s has verifier keys but no master secret: restore %s, or use another home", home,
            HOME_MASTER);
    return REMIT_OK;
}

remit_status service_database_url(const char *home, const char *given, char **out, remit_error *err)
{
    SCOPED(buffer) embedded = {0};
    if (given != NULL)
        return string_copy(given, out, err);
    buffer_printf(&embedded, "sqlite:%s%s/%s", home[0] == '/' ? "//" : "./", home, HOME_DATABASE);
    return buffer_take(&embedded, out, err);
}

remit_status service_open(const char *home, const char *database_url, struct service *out,
                          remit_error *err)
{
    SCOPED_STRING url = NULL;
    out->reported_seq = -1;
    pthread_mutex_init(&out->publishing, NULL);
    TRY(secret_init(err));
    TRY(key_cache_open(out->master, &out->key_cache, err));
    TRY(change_counts_open(&out->change_counts, err));
    TRY(issuers_open(&out->issuers, err));
    TRY(home_find(home, &out->home, err));
    TRY(refuse_tool_host(out->home, err));
    TRY(make_directories(out->home, err));
    TRY(address_claim(out->home, &out->address_fd, err));
    TRY(service_database_url(out->home, database_url, &url, err));
    TRY(store_open(url, &out->store, err));
    TRY(store_write(out->store, initialize, out, err));
    if (!store_is_shared(out->store))
        return local_host_publish(out, err);
    TRY(replica_load_id(out->home, out->host_id, err));
    TRY(local_host_publish(out, err));
    return replica_start(out, err);
}

remit_status service_reset_admin(struct service *service, remit_error *err)
{
    /* The file is written before the commit, so it cannot show whether that was made. */
    TRY_AT(store_write(service->store, add_admin, service, err), err,
           "the old key may still work, and the one in %s may not; run this again", HOME_ADMIN_KEY);
    return REMIT_OK;
}

void service_clear(struct service *service)
{
    replica_stop(service);
    issuers_close(service->issuers);
    store_close(service->store);
    change_counts_close(service->change_counts);
    key_cache_close(service->key_cache);
    fd_clear(&service->address_fd);
    json_decref(service->stale_after);
    free(service->home);
    sodium_memzero(service->master, sizeof service->master);
}
