#include "store/schema.h"

#include "base/clock.h"

#include <inttypes.h>

#define SERIAL_KEY "SERIAL_KEY"

/* A released step never changes: add steps of a new version. Times are seconds since the epoch. */
static const struct {
    int64_t version;
    const char *statement;
} steps[] = {
    {1, "CREATE TABLE service (master_fingerprint TEXT NOT NULL)"},
    /* Keys are derived, so a row says only which generations exist. */
    {1, "CREATE TABLE ring_keys ("
        " ring TEXT NOT NULL, generation BIGINT NOT NULL, is_active BIGINT NOT NULL,"
        " is_revoked BIGINT NOT NULL DEFAULT 0, needed_until BIGINT NOT NULL DEFAULT 0,"
        " created_at BIGINT, feed_seq BIGINT, PRIMARY KEY (ring, generation))"},
    {1, "CREATE TABLE clients ("
        " id TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,"
        " key_hash TEXT NOT NULL UNIQUE, audience TEXT, policy TEXT,"
        " created_at BIGINT NOT NULL, removed_at BIGINT)"},
    {1, "CREATE UNIQUE INDEX clients_by_name ON clients (name) WHERE removed_at IS NULL"},
    /* A refused request is a row with a refusal, and with no audience, expiry or generations. */
    {1, "CREATE TABLE grants ("
        " seq " SERIAL_KEY ", id TEXT NOT NULL UNIQUE, client_id TEXT NOT NULL REFERENCES clients,"
        " user_name TEXT, task TEXT, audience TEXT, request TEXT NOT NULL, refusal TEXT,"
        " created_at BIGINT NOT NULL, expires_at BIGINT,"
        " audience_generation BIGINT, seal_generation BIGINT,"
        " idempotency_hash TEXT, body_hash TEXT)"},
    {1, "CREATE INDEX grants_by_user ON grants (user_name, seq)"},
    {1, "CREATE INDEX grants_by_task ON grants (task, seq)"},
    {1, "CREATE INDEX grants_by_client ON grants (client_id, seq)"},
    {1, "CREATE UNIQUE INDEX grants_by_idempotency ON grants (client_id, idempotency_hash)"
        " WHERE idempotency_hash IS NOT NULL"},
    {1, "CREATE TABLE feed ("
        " seq " SERIAL_KEY ", audience TEXT, grant_id TEXT, hop_id TEXT,"
        " revoked_at BIGINT, expires_at BIGINT, UNIQUE (grant_id, hop_id))"},
    /* The id is a verifier's, or empty for the service's own home. */
    {1, "CREATE TABLE hosts ("
        " id TEXT PRIMARY KEY, name TEXT NOT NULL, audience TEXT NOT NULL,"
        " feed_seq BIGINT NOT NULL, seen_at BIGINT NOT NULL, complete_until BIGINT NOT NULL)"},
    /* Only the record is hashed; the columns after the tag repeat its fields, for searches. */
    {1, "CREATE TABLE log ("
        " seq " SERIAL_KEY ", record TEXT NOT NULL, hash TEXT NOT NULL, tag TEXT NOT NULL,"
        " once TEXT UNIQUE, time TEXT NOT NULL, type TEXT NOT NULL, grant_id TEXT,"
        " user_name TEXT, task TEXT, agent TEXT, host TEXT, hop TEXT, action TEXT,"
        " target TEXT, use_made TEXT, verdict TEXT)"},
    {1, "CREATE INDEX log_by_grant ON log (grant_id, type, seq)"},
    {1, "CREATE INDEX log_by_task ON log (task, seq)"},
    {1, "CREATE INDEX log_by_time ON log (time)"},
    {1, "CREATE INDEX log_by_hop_id ON log (target) WHERE type = 'hop'"},
    {1, "CREATE INDEX log_by_hop_prefix ON log (hop) WHERE type = 'hop'"},

    {2, "ALTER TABLE clients ADD COLUMN policy_version BIGINT"},
    {2, "UPDATE clients SET policy_version = 1 WHERE policy IS NOT NULL"},
    /* Older grants keep NULL in these, since their records in the log cannot change. */
    {2, "ALTER TABLE grants ADD COLUMN policy_version BIGINT"},
    {2, "ALTER TABLE grants ADD COLUMN request_reason TEXT"},
    {2, "ALTER TABLE grants ADD COLUMN proof TEXT"},
    {2, "ALTER TABLE grants ADD COLUMN approved_by TEXT"},
    /* Its grounds are the policy's entries that require approval, and the warnings. */
    {2, "CREATE TABLE approvals ("
        " seq " SERIAL_KEY ", id TEXT NOT NULL UNIQUE, client_id TEXT NOT NULL REFERENCES clients,"
        " user_name TEXT NOT NULL, task TEXT NOT NULL, request TEXT NOT NULL, request_reason TEXT,"
        " grounds TEXT NOT NULL, proof TEXT, policy_version BIGINT NOT NULL,"
        " created_at BIGINT NOT NULL, deadline BIGINT NOT NULL, state TEXT NOT NULL,"
        " decided_at BIGINT, decided_by TEXT, decision_reason TEXT,"
        " collected_at BIGINT, collection_hash TEXT, idempotency_hash TEXT, body_hash TEXT)"},
    {2, "CREATE INDEX approvals_pending ON approvals (seq) WHERE state = 'pending'"},
    {2, "CREATE UNIQUE INDEX approvals_by_idempotency ON approvals (client_id, idempotency_hash)"
        " WHERE idempotency_hash IS NOT NULL"},

    /* Set by a restore: a generation, and a number in the feed, beyond any that were lost. */
    {3, "ALTER TABLE service ADD COLUMN fresh_number BIGINT"},
    /* A replica's home is a host under an id of its own, and has no client to remove. */
    {3, "ALTER TABLE hosts ADD COLUMN retired_at BIGINT"},
    /* How far the log is in archives, and how far it has left this database. */
    {3, "CREATE TABLE log_marks ("
        " name TEXT PRIMARY KEY, seq BIGINT NOT NULL, hash TEXT NOT NULL, tag TEXT NOT NULL)"},

    {4, "CREATE INDEX grants_by_expiry ON grants (expires_at)"},
    {4, "CREATE INDEX grants_by_creation ON grants (created_at)"},
    {4, "CREATE INDEX grants_refused ON grants (seq) WHERE refusal IS NOT NULL"},

    {5, "ALTER TABLE grants ADD COLUMN renews TEXT"},
    {5, "ALTER TABLE approvals ADD COLUMN renews TEXT"},
    {5, "CREATE INDEX grants_by_line ON grants (substr(id, 17), seq)"},
    {5, "CREATE TABLE closures ("
        " seq BIGINT PRIMARY KEY, client_id TEXT NOT NULL, user_name TEXT NOT NULL,"
        " task TEXT NOT NULL, line TEXT NOT NULL, last_grant BIGINT NOT NULL,"
        " closed_at BIGINT NOT NULL)"},
    {5, "CREATE INDEX closures_by_task ON closures (task, user_name, line)"},

    /* A client with an identity has no API key. A replaced key works on for a while. */
    {6, "ALTER TABLE clients ADD COLUMN identity TEXT"},
    {6, "ALTER TABLE clients ADD COLUMN old_key_hash TEXT"},
    {6, "ALTER TABLE clients ADD COLUMN old_key_until BIGINT"},
    /* A row for each receiver, and one for each event that waits to be sent to it. */
    {6, "CREATE TABLE webhooks ("
        " id TEXT PRIMARY KEY, version BIGINT NOT NULL, log_seq BIGINT NOT NULL,"
        " stale_hosts TEXT NOT NULL, used_at BIGINT NOT NULL, busy_until BIGINT NOT NULL,"
        " sender TEXT)"},
    {6, "CREATE TABLE webhook_events ("
        " seq BIGINT PRIMARY KEY, webhook TEXT NOT NULL, id TEXT NOT NULL,"
        " created_at BIGINT NOT NULL, attempts BIGINT NOT NULL, due_at BIGINT NOT NULL,"
        " body TEXT NOT NULL)"},
    {6, "CREATE INDEX webhook_events_by_due ON webhook_events (webhook, due_at, attempts, seq)"},
    /* The empty name stands for everyone. */
    {6, "CREATE TABLE freezes ("
        " user_name TEXT PRIMARY KEY, frozen_at BIGINT NOT NULL, frozen_by TEXT NOT NULL,"
        " reason TEXT, feed_seq BIGINT NOT NULL)"},
    /* Packed receipts: see log_pack.h. No step reads or rewrites the rows that are there. */
    {6, "ALTER TABLE log ADD COLUMN source BIGINT"},
    {6, "ALTER TABLE log ADD COLUMN run TEXT"},
    {6, "ALTER TABLE log ADD COLUMN received_at BIGINT"},
    /* An older replica's searches would miss packed rows. Without this name they fail instead. */
    {6, "ALTER TABLE log RENAME COLUMN use_made TO use_kind"},
    {6, "CREATE TABLE log_sources ("
        " source_id " SERIAL_KEY ", source_grant TEXT, source_user TEXT, source_task TEXT,"
        " source_agent TEXT, source_host TEXT, source_hop TEXT, source_claimed BIGINT NOT NULL)"},
    {6, "CREATE INDEX log_sources_by_grant ON log_sources (substr(source_grant, 1, 8))"},
    {6, "CREATE TABLE log_summaries ("
        " grant_id TEXT PRIMARY KEY, seq BIGINT NOT NULL, tag TEXT NOT NULL,"
        " summary TEXT NOT NULL)"},
    {6, "CREATE INDEX log_summaries_by_seq ON log_summaries (seq)"},
};

static int64_t newest_version(void)
{
    return steps[COUNT(steps) - 1].version;
}

static remit_status apply(struct sql *sql, const char *statement, remit_error *err)
{
    SCOPED(buffer) text = {0};
    for (struct span rest = span_of(statement), byte;;) {
        if (span_skip(&rest, SERIAL_KEY))
            buffer_add_string(&text, sql->driver->serial_key);
        else if (span_skip(&rest, "TEXT"))
            buffer_add_string(&text, sql->driver->text_type);
        else if (span_take(&rest, 1, &byte))
            buffer_add(&text, byte.data, 1);
        else
            break;
    }
    TRY(buffer_check(&text, err));
    return sql_exec(sql, text.data, err);
}

static remit_status read_version(struct sql *sql, int64_t *stored, remit_error *err)
{
    TRY(sql_number(sql, "SELECT max(version) FROM migrations", json_array(), stored, err));
    if (*stored <= newest_version())
        return REMIT_OK;
    return error_recast(FAIL_STORE(err, CAUSE_NEWER,
                                   "the database has version %" PRId64
                                   ", and this remitd knows only up to %" PRId64 ": upgrade remitd",
                                   *stored, newest_version()),
                        REMIT_SETUP, err);
}

remit_status schema_check(struct sql *sql, remit_error *err)
{
    int64_t stored = 0;
    return read_version(sql, &stored, err);
}

remit_status schema_migrate(struct sql *sql, remit_error *err)
{
    int64_t stored = 0;
    TRY(sql_exec(sql,
                 "CREATE TABLE IF NOT EXISTS migrations"
                 " (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)",
                 err));
    TRY(read_version(sql, &stored, err));
    for (size_t i = 0; i < COUNT(steps); i++)
        if (steps[i].version > stored)
            TRY_AT(apply(sql, steps[i].statement, err), err, "migration %" PRId64,
                   steps[i].version);
    for (int64_t version = stored + 1; version <= newest_version(); version++)
        TRY(sql_query(sql, "INSERT INTO migrations VALUES ($1, $2)",
                      json_pack("[I,I]", (json_int_t)version, (json_int_t)clock_now()), NULL, err));
    return REMIT_OK;
}
