#include "store/webhook_table.h"

#include "store/query.h"

static const struct row_column webhook_columns[] = {
    COLUMN(webhook, id, 0),
    COLUMN(webhook, version, 0),
    COLUMN(webhook, log_seq, 0),
    COLUMN(webhook, stale_hosts, 0),
    COLUMN(webhook, busy_until, 0),
    COLUMN(webhook, sender, COLUMN_NULLABLE),
    {0},
};

static const struct row_column webhook_event_columns[] = {
    COLUMN(webhook_event, seq, COLUMN_COMPUTED),
    COLUMN(webhook_event, webhook, 0),
    COLUMN(webhook_event, id, 0),
    COLUMN(webhook_event, created_at, 0),
    COLUMN(webhook_event, attempts, 0),
    COLUMN(webhook_event, due_at, 0),
    COLUMN(webhook_event, body, 0),
    {0},
};

remit_status webhook_row_find(struct sql *sql, const char *id, struct webhook *out,
                              remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM webhooks WHERE id = $1", json_pack("[s]", id), &out->storage,
                 err));
    return ROW_DECODE(webhook_columns, out, err);
}

remit_status webhook_row_touch(struct sql *sql, const char *id, int64_t log_seq, int64_t now,
                               remit_error *err)
{
    return sql_query(sql,
                     "INSERT INTO webhooks (id, version, log_seq, stale_hosts, used_at, busy_until)"
                     " VALUES ($1, 0, $2, '{}', $3, 0) ON CONFLICT (id) DO UPDATE SET used_at = $3",
                     json_pack("[s,I,I]", id, (json_int_t)log_seq, (json_int_t)now), NULL, err);
}

remit_status webhook_row_advance(struct sql *sql, const struct webhook *webhook, bool *is_saved,
                                 remit_error *err)
{
    json_auto_t *row = NULL;
    TRY(sql_find(sql,
                 "UPDATE webhooks SET version = version + 1, log_seq = $3, stale_hosts = $4"
                 " WHERE id = $1 AND version = $2 RETURNING id",
                 json_pack("[s,I,I,s]", webhook->id, (json_int_t)webhook->version,
                           (json_int_t)webhook->log_seq, webhook->stale_hosts),
                 &row, err));
    *is_saved = row != NULL;
    return REMIT_OK;
}

remit_status webhook_row_set_busy(struct sql *sql, const char *id, const char *sender,
                                  int64_t until, remit_error *err)
{
    return sql_query(sql, "UPDATE webhooks SET sender = $2, busy_until = $3 WHERE id = $1",
                     json_pack("[s,s?,I]", id, sender, (json_int_t)until), NULL, err);
}

remit_status webhook_rows_remove_unused(struct sql *sql, int64_t time, remit_error *err)
{
    TRY(sql_query(sql,
                  "DELETE FROM webhook_events WHERE webhook IN"
                  " (SELECT id FROM webhooks WHERE used_at < $1)",
                  json_pack("[I]", (json_int_t)time), NULL, err));
    return sql_query(sql, "DELETE FROM webhooks WHERE used_at < $1",
                     json_pack("[I]", (json_int_t)time), NULL, err);
}

remit_status webhook_event_insert(struct sql *sql, const struct webhook_event *event,
                                  remit_error *err)
{
    return query_append(sql, "webhook_events", row_encode(webhook_event_columns, event), err);
}

remit_status webhook_event_next(struct sql *sql, const char *webhook, int64_t now,
                                struct webhook_event *out, remit_error *err)
{
    TRY(sql_find(sql,
                 "SELECT * FROM webhook_events WHERE seq = (SELECT seq FROM webhook_events"
                 " WHERE webhook = $1 AND due_at <= $2 ORDER BY attempts, seq LIMIT 1)",
                 json_pack("[s,I]", webhook, (json_int_t)now), &out->storage, err));
    return ROW_DECODE(webhook_event_columns, out, err);
}

remit_status webhook_event_update(struct sql *sql, const struct webhook_event *event,
                                  remit_error *err)
{
    return sql_query(
        sql, "UPDATE webhook_events SET attempts = $3, due_at = $4 WHERE seq = $1 AND id = $2",
        json_pack("[I,s,I,I]", (json_int_t)event->seq, event->id, (json_int_t)event->attempts,
                  (json_int_t)event->due_at),
        NULL, err);
}

remit_status webhook_event_remove(struct sql *sql, const struct webhook_event *event,
                                  remit_error *err)
{
    return sql_query(sql, "DELETE FROM webhook_events WHERE seq = $1 AND id = $2",
                     json_pack("[I,s]", (json_int_t)event->seq, event->id), NULL, err);
}

remit_status webhook_events_count(struct sql *sql, const char *webhook, int64_t *count,
                                  remit_error *err)
{
    return sql_number(sql, "SELECT count(*) FROM webhook_events WHERE webhook = $1",
                      json_pack("[s]", webhook), count, err);
}

remit_status webhook_events_trim(struct sql *sql, const char *webhook, int64_t time, int64_t limit,
                                 int64_t *removed, remit_error *err)
{
    json_auto_t *rows = NULL;
    TRY(sql_query(sql,
                  "DELETE FROM webhook_events WHERE webhook = $1 AND (created_at < $2 OR seq <="
                  " (SELECT seq FROM webhook_events WHERE webhook = $1"
                  " ORDER BY seq DESC LIMIT 1 OFFSET $3)) RETURNING seq",
                  json_pack("[s,I,I]", webhook, (json_int_t)time, (json_int_t)limit), &rows, err));
    *removed = (int64_t)json_array_size(rows);
    return REMIT_OK;
}

remit_status webhook_rows_end_waits(struct sql *sql, int64_t time, remit_error *err)
{
    TRY(sql_query(sql, "UPDATE webhooks SET busy_until = 0 WHERE busy_until > $1",
                  json_pack("[I]", (json_int_t)time), NULL, err));
    return sql_query(sql, "UPDATE webhook_events SET due_at = 0 WHERE due_at > $1",
                     json_pack("[I]", (json_int_t)time), NULL, err);
}
