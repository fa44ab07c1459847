#include "domain/roster_check.h"

#include "base/clock.h"
#include "domain/clients.h"
#include "domain/hosts.h"
#include "scope/request.h"
#include "store/fields.h"
#include "store/freeze_table.h"

#include <inttypes.h>

enum {
    NAMES_MAX = 20
};

struct check {
    struct sql *sql;
    const struct service *service;
    const struct roster *roster;
    const json_t *state;
    bool is_partial; /* an archive kept no roster */
    json_t *problems;
    json_t *unchecked;
    struct client_list clients; /* removed ones too */

    /* Names, by why they cannot be checked. */
    json_t *archived_clients;
    json_t *clients_without_digest;
    json_t *unmarked_hosts;
};

static void check_clear(struct check *check)
{
    client_list_clear(&check->clients);
    json_decref(check->archived_clients);
    json_decref(check->clients_without_digest);
    json_decref(check->unmarked_hosts);
}

/* Whoever edited the database chose the text that is quoted, so it is escaped and cut. */
PRINTF(3, 4)
static remit_status add_message(json_t *list, remit_error *err, const char *format, ...)
{
    remit_error line;
    va_list arguments;
    va_start(arguments, format);
    error_format(&line, format, arguments);
    va_end(arguments);
    return document_append(list, json_string(line.message), err);
}

static remit_status report_unchecked(const struct check *check, const char *what,
                                     const json_t *names, remit_error *err)
{
    SCOPED(buffer) list = {0};
    const size_t count = json_array_size(names);
    for (size_t i = 0; i < count && i < NAMES_MAX; i++)
        buffer_printf(&list, "%s%.80s", i == 0 ? "" : ", ",
                      json_string_value(json_array_get(names, i)));
    if (count > NAMES_MAX)
        buffer_printf(&list, " and %zu more", count - NAMES_MAX);
    TRY(buffer_check(&list, err));
    return count == 0 ? REMIT_OK : add_message(check->unchecked, err, "%s: %s", what, list.data);
}

static remit_status summarize_row(const struct client *client, json_t **out, remit_error *err)
{
    json_auto_t *summary = NULL;
    char digest[HASH_HEX_SIZE];
    /* A policy that does not parse counts as an empty one, which differs from any that was logged.
     */
    json_t *policy = column_object(client->policy);
    json_auto_t *description = json_pack(
        "{s:s,s:o?,s:s?,s:o,s:I,s:s}", "role", client->role, "identity",
        column_object(client->identity), "audience", client->audience, "policy",
        policy != NULL ? policy : json_object(), "policy_version",
        (json_int_t)client->policy_version, "created_at", time_format(client->created_at).text);
    if (description == NULL)
        return FAIL_MEMORY(err);
    TRY(roster_client_summary(description, &summary, err));
    TRY(client_key_digest(client, digest, err));
    TRY(document_set_text(summary, "key", digest, err));
    if (client->removed_at != 0)
        TRY(document_set(summary, "removed", json_true(), err));
    *out = json_incref(summary);
    return REMIT_OK;
}

/* How a row's summary differs from the logged one, or NULL. */
static const char *difference(const json_t *logged, const json_t *found)
{
    static const struct {
        const char *fact;
        const char *text;
    } summary[] = {{"role", "its role was changed"},
                   {"audience", "its audience was changed"},
                   {"issuer", "its identity was changed"},
                   {"policy", "its policy was changed"},
                   {"policy_version", "its policy's version was changed"},
                   {"created_at", "its time of creation was changed"}};
    if (document_field(logged, "removed") != NULL && document_field(found, "removed") == NULL)
        return "it was removed, and has been put back";
    if (document_field(logged, "removed") == NULL && document_field(found, "removed") != NULL)
        return "it is marked as removed";
    for (size_t i = 0; i < COUNT(summary); i++) {
        const json_t *wanted = document_field(logged, summary[i].fact);
        const json_t *actual = document_field(found, summary[i].fact);
        if (wanted != actual && !json_equal(wanted, actual))
            return summary[i].text;
    }
    if (field_text(logged, "key") != NULL &&
        !string_equal(document_text(logged, "key"), document_text(found, "key")))
        return field_text(logged, "issuer") != NULL ? "its identity or id was changed"
                                                    : "its key or id was changed";
    return NULL;
}

/* Takes the pairs that agree out of both arrays. */
static remit_status drop_matches(const struct check *check, const char *name, json_t *logged,
                                 json_t *found, remit_error *err)
{
    for (size_t i = json_array_size(logged); i-- > 0;) {
        const json_t *client = json_array_get(logged, i);
        size_t at = json_array_size(found);
        while (at > 0 && difference(client, json_array_get(found, at - 1)) != NULL)
            at--;
        if (at == 0)
            continue;
        if (field_text(client, "key") == NULL && document_field(client, "removed") == NULL)
            TRY(document_append(check->clients_without_digest, json_string(name), err));
        json_array_remove(found, at - 1);
        json_array_remove(logged, i);
    }
    return REMIT_OK;
}

/* Older records have no id, so the rows of one name are matched to records by content. */
static remit_status check_clients_named(const struct check *check, const char *name, json_t *found,
                                        remit_error *err)
{
    const json_t *all = json_object_get(json_object_get(check->state, "clients"), name);
    json_auto_t *logged = all != NULL ? json_copy((json_t *)all) : json_array();
    if (logged == NULL)
        return FAIL_MEMORY(err);
    TRY(drop_matches(check, name, logged, found, err));
    for (size_t i = 0; i < json_array_size(logged) || i < json_array_size(found); i++) {
        const json_t *client = json_array_get(logged, i);
        const json_t *summary = json_array_get(found, i);
        if (summary == NULL)
            TRY(add_message(check->problems, err, "the row of the client \"%.100s\" is missing",
                            name));
        else if (client != NULL)
            TRY(add_message(check->problems, err,
                            "the client \"%.100s\" disagrees with the log: %s", name,
                            difference(client, summary)));
        else if (!roster_may_lack(check->roster, summary))
            TRY(add_message(check->problems, err,
                            "the client \"%.100s\", with the role %.100s, is not in the log", name,
                            document_text(summary, "role")));
        else if (document_field(summary, "removed") == NULL)
            TRY(document_append(check->archived_clients, json_string(name), err));
    }
    return REMIT_OK;
}

static remit_status check_clients(struct check *check, remit_error *err)
{
    json_auto_t *by_name = json_object();
    const char *name = NULL;
    json_t *list = NULL;
    json_object_foreach(json_object_get(check->state, "clients"), name, list)
        TRY(document_set(by_name, name, json_array(), err));
    TRY(client_rows_all(check->sql, &check->clients, err));
    for (size_t i = 0; i < check->clients.count; i++) {
        const struct client *row = &check->clients.items[i];
        json_t *summary = NULL;
        name = row->name;

        if (json_object_get(by_name, name) == NULL)
            TRY(document_set(by_name, name, json_array(), err));
        TRY(summarize_row(row, &summary, err));
        TRY(document_append(json_object_get(by_name, name), summary, err));
    }
    json_object_foreach(by_name, name, list)
        TRY(check_clients_named(check, name, list, err));
    TRY(report_unchecked(check, "clients that an older remitdb archived the records of",
                         check->archived_clients, err));
    return report_unchecked(check,
                            "the keys of clients that an older remitd added without a digest",
                            check->clients_without_digest, err);
}

static bool is_in_range(const json_t *range, const struct stored_key *row, int64_t spare)
{
    const int64_t generation = row->generation;
    return generation >= field_number(range, "first") &&
           generation - spare <= field_number(range, "last");
}

static bool is_logged_key(const struct check *check, const struct stored_key *row)
{
    const json_t *ranges = json_object_get(json_object_get(check->state, "rings"), row->ring);
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *range = json_array_get(ranges, i);
        if (row->generation > 0 && is_in_range(range, row, field_number(range, "spare")))
            return true;
    }
    return false;
}

/* What is wrong with a key's row, or NULL. */
static const char *key_fault(const struct check *check, const struct stored_key *row)
{
    const bool is_revoked = row->is_live == 0;
    const bool was_revoked =
        row->generation < field_number(check->state, "fresh") ||
        document_field(json_object_get(check->state, "revoked_keys"), row->id) != NULL;
    if (!check->is_partial && !is_logged_key(check, row))
        return "is not in the log";
    if (was_revoked && !is_revoked)
        return "was revoked, and has been put back";
    if (!check->is_partial && is_revoked && !was_revoked)
        return "is marked as revoked, which is not in the log";
    if (row->is_overkept != 0)
        return "is kept for longer than any of its grants needs it";
    return NULL;
}

static remit_status check_ring(const struct check *check, const char *ring, const json_t *ranges,
                               remit_error *err)
{
    const char *title = string_equal(ring, SEAL_RING) ? "the seal" : "the audience ";
    const json_t *range = NULL;
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        range = json_array_get(ranges, i);
        int64_t found = 0;
        for (size_t k = 0; k < check->roster->keys.count; k++) {
            const struct stored_key *row = &check->roster->keys.items[k];
            found += string_equal(row->ring, ring) && is_in_range(range, row, 0);
        }
        if (field_number(range, "first") + found <= field_number(range, "last"))
            TRY(add_message(check->problems, err, "the row of a key of %s%.100s is missing", title,
                            ring));
    }
    if (field_number(range, "spare") == 0)
        return REMIT_OK;
    return add_message(
        check->unchecked, err,
        "the number of keys of %s%.100s: an older remitd revoked one, and did not log "
        "whether it made another",
        title, ring);
}

static remit_status check_keys(const struct check *check, remit_error *err)
{
    for (size_t i = 0; i < check->roster->keys.count; i++) {
        const struct stored_key *row = &check->roster->keys.items[i];
        const char *ring = row->ring;
        const char *fault = key_fault(check, row);
        if (fault != NULL)
            TRY(add_message(
                check->problems, err, "the key %s, generation %" PRId64 " of %s%.100s, %s", row->id,
                row->generation, string_equal(ring, SEAL_RING) ? "the seal" : "the audience ", ring,
                fault));
    }
    if (check->is_partial)
        return add_message(
            check->unchecked, err,
            "which keys there are: an older remitdb archived their records, so only later "
            "revocations are checked");
    const char *ring = NULL;
    json_t *ranges = NULL;
    json_object_foreach(json_object_get(check->state, "rings"), ring, ranges)
        TRY(check_ring(check, ring, ranges, err));
    if (json_is_true(json_object_get(check->state, "fresh_is_guess")))
        return add_message(
            check->unchecked, err,
            "the generation that keys start from: an older remitdb restored the store, and "
            "did not log it");
    return REMIT_OK;
}

/* A service's home has no id when alone. A replica's has one, and ends its name with the start. */
static bool matches_local_host(const struct check *check, const struct host *row)
{
    const char *id = row->id;
    const char *suffix = strrchr(row->name, '/');
    if (id == NULL || !string_equal(row->audience, AUDIENCE_DEFAULT))
        return false;
    if (!check->sql->driver->is_shared)
        return id[0] == '\0';
    /* One that was moved here keeps its plain name until it reports. */
    return secret_is_id(id) && (suffix == NULL || string_starts(id, suffix + 1));
}

static bool matches_client(const struct host *row, const struct client *client)
{
    char id[HOST_ID_SIZE];
    host_make_id(client, row->name, id);
    return client_role(client) == ROLE_VERIFIER && string_equal(row->id, id) &&
           string_equal(row->audience, text_or_empty(client->audience)) &&
           (client->identity != NULL ||
            (row->retired_at == 0 && string_equal(row->name, client->name)));
}

static const struct client *find_client(const struct check *check, const char *id)
{
    for (size_t i = check->clients.count; i-- > 0;)
        if (strncmp(check->clients.items[i].id, id, ID_SIZE - 1) == 0)
            return &check->clients.items[i];
    return NULL;
}

static remit_status check_host(const struct check *check, const struct host *row, remit_error *err)
{
    const char *id = text_or_empty(row->id);
    const char *name = row->name;
    const struct client *client = find_client(check, id);
    bool is_marked = false;
    TRY(host_is_marked(check->sql, check->service, id, &is_marked, err));
    if (client != NULL && !matches_client(row, client))
        return add_message(check->problems, err, "the host \"%.100s\" disagrees with its client",
                           name);
    if ((client == NULL && !matches_local_host(check, row)) ||
        (!is_marked && document_field(check->state, "marks_hosts") != NULL))
        return add_message(check->problems, err, "the host \"%.100s\" was not added by the service",
                           name);
    if (row->retired_at != 0 && !check->is_partial &&
        document_field(json_object_get(check->state, "retired"), name) == NULL)
        return add_message(check->problems, err,
                           "the host \"%.100s\" is marked as retired, which is not in the log",
                           name);
    if (client == NULL && !is_marked)
        return document_append(check->unmarked_hosts, json_string(name), err);
    return REMIT_OK;
}

static remit_status check_hosts(const struct check *check, remit_error *err)
{
    SCOPED(host_list) rows = {0};
    SCOPED(missing_host_list) missing = {0};
    TRY(host_rows_stored(check->sql, &rows, err));
    for (size_t i = 0; i < rows.count; i++)
        TRY(check_host(check, &rows.items[i], err));
    TRY(host_rows_missing(check->sql, &missing, err));
    for (size_t i = 0; i < missing.count; i++)
        TRY(add_message(check->problems, err, "the row of the host \"%.100s\" is missing",
                        missing.items[i].name));
    return report_unchecked(check, "replicas that only an older remitd has reported for",
                            check->unmarked_hosts, err);
}

static remit_status report_freeze(const struct check *check, const char *user, const char *fault,
                                  remit_error *err)
{
    if (string_equal(user, FREEZE_ALL))
        return add_message(check->problems, err, "the freeze of everyone %s", fault);
    return add_message(check->problems, err, "the freeze of the user \"%.256s\" %s", user, fault);
}

static remit_status check_freezes(const struct check *check, remit_error *err)
{
    json_t *logged = json_object_get(check->state, "frozen");
    json_auto_t *missing = logged != NULL ? json_copy(logged) : json_object();
    SCOPED(freeze_list) rows = {0};
    if (missing == NULL)
        return FAIL_MEMORY(err);
    TRY(freeze_rows(check->sql, &rows, err));
    for (size_t i = 0; i < rows.count; i++)
        if (json_object_del(missing, rows.items[i].user_name) != 0)
            TRY(report_freeze(check, rows.items[i].user_name, "is not in the log", err));
    const char *user = NULL;
    json_t *value = NULL;
    json_object_foreach(missing, user, value)
        TRY(report_freeze(check, user, "has gone, with no thaw in the log", err));
    return REMIT_OK;
}

remit_status roster_check(struct sql *sql, const struct service *service,
                          const struct roster *roster, json_t *problems, json_t *unchecked,
                          remit_error *err)
{
    SCOPED(check)
    check = {.sql = sql,
             .service = service,
             .roster = roster,
             .state = roster->state,
             .is_partial = document_field(roster->state, "unknown_until") != NULL,
             .problems = problems,
             .unchecked = unchecked,

             .archived_clients = json_array(),
             .clients_without_digest = json_array(),
             .unmarked_hosts = json_array()};
    TRY(check_clients(&check, err));
    TRY(check_keys(&check, err));
    TRY(check_freezes(&check, err));
    return check_hosts(&check, err);
}
