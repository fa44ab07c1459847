#include "store/log_table.h"

#include "base/clock.h"
#include "store/fields.h"
#include "store/grant_table.h"
#include "store/query.h"

/* Excludes the receipts that are not actions: a run's trees, changes and exit, and a hand-over. */
#define IS_ACTION                                                                                  \
    "(action NOT IN ('exit', 'close') AND coalesce(use_made, '') NOT IN ('ran', 'changed', "       \
    "'handed'))"

/* No text can imitate these fields, because a quote in a JSON string has a backslash before it. */
#define HAS_RUN "record LIKE '%\"run\":\"%'"
#define IS_OBSERVED "record LIKE '%\"observed\":true%'"

#define COLUMNS_WITHOUT_LISTS                                                                      \
    "seq, hash, tag, CASE WHEN use_made = 'changed' THEN '' ELSE record END AS record, once, "     \
    "time,"                                                                                        \
    " type, grant_id, user_name, task, agent, host, hop, action, target, use_made, verdict"

#define SEARCH_COLUMN(name) #name, offsetof(struct log_row, name)

const struct log_column log_columns[] = {
    {"time", SEARCH_COLUMN(time)},
    {"type", SEARCH_COLUMN(type)},
    {"grant", SEARCH_COLUMN(grant_id)},
    {"user", SEARCH_COLUMN(user_name)},
    {"task", SEARCH_COLUMN(task)},
    {"agent", SEARCH_COLUMN(agent)},
    {"host", SEARCH_COLUMN(host)},
    {"hop", SEARCH_COLUMN(hop)},
    {"action", SEARCH_COLUMN(action)},
    {"target", SEARCH_COLUMN(target)},
    {"use", SEARCH_COLUMN(use_made)},
    {"verdict", SEARCH_COLUMN(verdict)},
    {0},
};

static const struct row_column log_row_columns[] = {
    COLUMN(log_row, seq, 0),
    COLUMN(log_row, hash, 0),
    COLUMN(log_row, tag, 0),
    COLUMN(log_row, record, 0),
    COLUMN(log_row, once, COLUMN_NULLABLE),
    COLUMN(log_row, time, COLUMN_NULLABLE),
    COLUMN(log_row, type, COLUMN_NULLABLE),
    COLUMN(log_row, grant_id, COLUMN_NULLABLE),
    COLUMN(log_row, user_name, COLUMN_NULLABLE),
    COLUMN(log_row, task, COLUMN_NULLABLE),
    COLUMN(log_row, agent, COLUMN_NULLABLE),
    COLUMN(log_row, host, COLUMN_NULLABLE),
    COLUMN(log_row, hop, COLUMN_NULLABLE),
    COLUMN(log_row, action, COLUMN_NULLABLE),
    COLUMN(log_row, target, COLUMN_NULLABLE),
    COLUMN(log_row, use_made, COLUMN_NULLABLE),
    COLUMN(log_row, verdict, COLUMN_NULLABLE),
    {0},
};

static const struct row_column log_position_columns[] = {
    COLUMN(log_position, seq, 0),
    COLUMN(log_position, hash, 0),
    COLUMN(log_position, tag, 0),
    {0},
};

static const struct row_column unrecorded_row_columns[] = {
    COLUMN(unrecorded_row, id, 0),
    COLUMN(unrecorded_row, kind, 0),
    {0},
};

static const struct row_column admin_record_columns[] = {
    COLUMN(admin_record, seq, 0),
    COLUMN(admin_record, action, 0),
    {0},
};

remit_status log_row_insert(struct sql *sql, const struct log_row *row, remit_error *err)
{
    return query_insert(sql, "log", row_encode(log_row_columns, row), err);
}

remit_status log_row_last(struct sql *sql, int64_t at_most, struct log_position *out,
                          remit_error *err)
{
    TRY(sql_find(sql, "SELECT seq, hash, tag FROM log WHERE seq <= $1 ORDER BY seq DESC LIMIT 1",
                 json_pack("[I]", (json_int_t)at_most), &out->storage, err));
    return ROW_DECODE(log_position_columns, out, err);
}

remit_status log_row_by_once(struct sql *sql, const char *once, bool *found, remit_error *err)
{
    json_auto_t *row = NULL;
    TRY(sql_find(sql, "SELECT seq FROM log WHERE once = $1", json_pack("[s]", once), &row, err));
    *found = row != NULL;
    return REMIT_OK;
}

remit_status log_run_ended_before(struct sql *sql, const char *grant_id, const char *run,
                                  const char *time, bool *has_ended, remit_error *err)
{
    json_auto_t *row = NULL;
    TRY(sql_find(sql, "SELECT seq FROM log WHERE once = $1 AND time < $2",
                 json_pack("[o,s]", json_sprintf("%s:run:%s", grant_id, run), time), &row, err));
    *has_ended = row != NULL;
    return REMIT_OK;
}

/* Below the path; or above it, for a list of changes and a tree that was renamed or reachable. */
static void add_path(struct query *query, const char *path)
{
    query_add_text(query,
                   " AND action IN ('read', 'write')"
                   " AND (target = ? OR substr(target, 1, length(?) + 1) = ? || '/'"
                   " OR ((target = '/' OR substr(?, 1, length(target) + 1) = target || '/')"
                   " AND (use_made IN ('ran', 'checked', 'changed')"
                   " OR record LIKE '%\"operation\":\"rename %')))",
                   string_equal(path, "/") ? "" : path);
}

/* A command that started earlier kept its access until its end, or else until its line's. */
static void add_or_running(struct query *query, const char *since, int64_t seconds)
{
    query_add_text(query,
                   " OR (use_made IN ('ran', 'changed') AND NOT EXISTS (SELECT 1 FROM log e"
                   " WHERE e.once = substr(log.once, 1, length(log.once) - 32) AND e.time < ?)",
                   since);
    query_add(query,
              " AND (SELECT max(expires_at) FROM grants WHERE " LINE_OF_ID
              " = substr(log.grant_id, 17)) >= ?)",
              json_integer(seconds));
}

/* A list of changes bears the time of its first. */
static void add_since(struct query *query, const struct log_filter *filter)
{
    int64_t since = 0;
    if (filter->since == NULL || time_parse(filter->since, &since, NULL) != REMIT_OK) {
        query_add_text(query, " AND time >= ?", filter->since);
        return;
    }
    query_add_text(query, " AND (time >= ?", time_format(since - filter->list_seconds).text);
    query_add_text(query, " AND (time >= ? OR use_made = 'changed')", filter->since);
    if (filter->path != NULL)
        add_or_running(query, filter->since, since);
    buffer_add_byte(&query->text, ')');
}

static void add_equal(struct query *query, const char *column, const char *value)
{
    /* A holder must not drop out of a search for its sealed name by claiming another. */
    if (string_equal(column, "agent")) {
        query_add_text(query,
                       " AND (agent = ? OR grant_id IN"
                       " (SELECT grant_id FROM log WHERE type = 'grant' AND agent = ?))",
                       value);
    } else if (string_equal(column, "action") && string_equal(value, "read")) {
        /* A command can read the trees that it can write. */
        query_add_text(query, " AND (action = ? OR use_made = 'ran')", value);
    } else {
        buffer_printf(&query->text, " AND %s", column);
        query_add_text(query, " = ?", value);
    }
}

static void add_filter(struct query *query, const struct log_filter *filter)
{
    for (const struct log_column *column = log_columns; column->field != NULL; column++)
        if (field_text(filter->equal, column->field) != NULL)
            add_equal(query, column->column, field_text(filter->equal, column->field));
    query_add_text(query, " AND grant_id IN (SELECT id FROM grants WHERE " LINE_OF_ID " = ?)",
                   filter->line);
    if (filter->path != NULL)
        add_path(query, filter->path);
    /* What an observed command wrote has receipts of its own. */
    if (filter->path != NULL && string_equal(document_text(filter->equal, "action"), "write"))
        buffer_add_string(&query->text,
                          " AND (coalesce(use_made, '') <> 'ran' OR NOT " IS_OBSERVED ")");
    add_since(query, filter);
    query_add_text(query, " AND time <= ?", filter->until);
}

remit_status log_rows(struct sql *sql, const struct log_filter *filter, struct log_row_list *out,
                      remit_error *err)
{
    SCOPED(query)
    query = query_start(filter->omits_lists ? "SELECT " COLUMNS_WITHOUT_LISTS " FROM log WHERE TRUE"
                                            : "SELECT * FROM log WHERE TRUE");
    add_filter(&query, filter);
    query_add_number(&query, filter->newest_first ? " AND seq < ?" : " AND seq > ?",
                     filter->cursor);
    query_add(&query, filter->newest_first ? " ORDER BY seq DESC LIMIT ?" : " ORDER BY seq LIMIT ?",
              json_integer(filter->limit));
    TRY(query_run(sql, &query, &out->rows, err));
    return ROWS_DECODE(log_row_columns, out, err);
}

static void drop_nulls(json_t *row)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(row, next, name, value)
    {
        if (json_is_null(value))
            json_object_del(row, name);
    }
}

/* Denials are the last to be cut, and what is no action is the first. */
remit_status log_usage(struct sql *sql, const char *grant_id, int64_t limit, json_t **rows,
                       remit_error *err)
{
    TRY(sql_query(
        sql,
        "SELECT hop, action, target, use_made AS use, verdict, receipts AS count, latest AS last,"
        " observed FROM (SELECT hop, action, target, use_made, verdict, count(*) AS receipts,"
        " min(CASE WHEN " IS_OBSERVED " THEN 1 WHEN " HAS_RUN " THEN 0 END) AS observed,"
        " max(time) AS latest, min(seq) AS first_seq FROM log"
        " WHERE grant_id = $1 AND type = 'receipt' AND coalesce(use_made, '') <> 'changed'"
        " GROUP BY hop, action, target, use_made, verdict"
        " ORDER BY CASE WHEN verdict = 'denied' THEN 0 WHEN " IS_ACTION " THEN 1 ELSE 2 END,"
        " min(seq) LIMIT $2) AS kept ORDER BY first_seq",
        json_pack("[s,I]", grant_id, (json_int_t)limit), rows, err));
    for (size_t i = 0; i < json_array_size(*rows); i++) {
        json_t *row = json_array_get(*rows, i);
        const bool is_start = string_equal(document_text(row, "use"), "opened");
        const bool is_observed = field_number(row, "observed") == 1;
        if (is_observed || (is_start && document_field(row, "observed") != NULL))
            TRY(document_set(row, "observed", json_boolean(is_observed), err));
        else
            json_object_del(row, "observed");
        drop_nulls(row);
    }
    return REMIT_OK;
}

remit_status log_totals(struct sql *sql, const char *grant_id, json_t **row, remit_error *err)
{
    return sql_find(sql,
                    "SELECT count(CASE WHEN verdict = 'allowed' THEN 1 END) AS allowed,"
                    " count(CASE WHEN verdict = 'denied' THEN 1 END) AS denied FROM log"
                    " WHERE grant_id = $1 AND type = 'receipt' AND " IS_ACTION,
                    json_pack("[s]", grant_id), row, err);
}

remit_status log_counts(struct sql *sql, const char *grant_id, json_t **row, remit_error *err)
{
    int64_t hops = 0;
    TRY(log_totals(sql, grant_id, row, err));
    TRY(sql_number(sql, "SELECT count(*) FROM log WHERE grant_id = $1 AND type = 'hop'",
                   json_pack("[s]", grant_id), &hops, err));
    return document_set(*row, "hops", json_integer(hops), err);
}

remit_status log_activity(struct sql *sql, const struct log_filter *filter, int64_t time_len,
                          json_t **rows, remit_error *err)
{
    SCOPED(query) query = query_start("");
    query_add(
        &query,
        "SELECT substr(time, 1, CAST(? AS INTEGER)) AS time,"
        " count(CASE WHEN verdict = 'allowed' THEN 1 END) AS allowed,"
        " count(CASE WHEN verdict = 'denied' THEN 1 END) AS denied FROM log WHERE type = 'receipt'"
        " AND action NOT IN ('exit', 'close') AND coalesce(use_made, '') NOT IN ('ran', 'changed')",
        json_integer(time_len));
    add_filter(&query, filter);
    query_add(&query, " GROUP BY 1 ORDER BY 1 LIMIT ?", json_integer(filter->limit));
    return query_run(sql, &query, rows, err);
}

remit_status log_mark_find(struct sql *sql, const char *name, struct log_position *out,
                           remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM log_marks WHERE name = $1", json_pack("[s]", name),
                 &out->storage, err));
    return ROW_DECODE(log_position_columns, out, err);
}

remit_status log_mark_save(struct sql *sql, const char *name, const struct log_position *mark,
                           remit_error *err)
{
    return sql_query(sql,
                     "INSERT INTO log_marks VALUES ($1, $2, $3, $4)"
                     " ON CONFLICT (name) DO UPDATE SET seq = $2, hash = $3, tag = $4",
                     json_pack("[s,I,s,s]", name, (json_int_t)mark->seq, mark->hash, mark->tag),
                     NULL, err);
}

remit_status log_rows_remove(struct sql *sql, int64_t through, remit_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM grants WHERE id IN"
        " (SELECT grant_id FROM log WHERE seq <= $1 AND type IN ('grant', 'refusal'))",
        "DELETE FROM approvals WHERE id IN"
        " (SELECT grant_id FROM log WHERE seq <= $1 AND type = 'approval' AND action = 'ask')",
        "DELETE FROM feed WHERE grant_id IN (SELECT grant_id FROM log WHERE seq <= $1)"
        " AND grant_id || ':revoked:' || hop_id IN (SELECT once FROM log WHERE seq <= $1)",
        "DELETE FROM closures WHERE seq <= $1", "DELETE FROM log WHERE seq <= $1"};
    for (size_t i = 0; i < COUNT(statements); i++)
        TRY(sql_query(sql, statements[i], json_pack("[I]", (json_int_t)through), NULL, err));
    return REMIT_OK;
}

remit_status log_unrecorded(struct sql *sql, int64_t limit, struct unrecorded_row_list *out,
                            remit_error *err)
{
    TRY(sql_query(
        sql,
        "SELECT id, 'row' AS kind FROM grants g WHERE NOT EXISTS"
        " (SELECT 1 FROM log WHERE grant_id = g.id AND type IN ('grant', 'refusal'))"
        " UNION ALL SELECT id, 'request' FROM approvals a WHERE NOT EXISTS"
        " (SELECT 1 FROM log WHERE grant_id = a.id AND type = 'approval' AND action = 'ask')"
        " UNION ALL SELECT grant_id, 'revocation' FROM feed f WHERE grant_id IS NOT NULL"
        " AND NOT EXISTS"
        " (SELECT 1 FROM log WHERE once = f.grant_id || ':revoked:' || f.hop_id) LIMIT $1",
        json_pack("[I]", (json_int_t)limit), &out->rows, err));
    return ROWS_DECODE(unrecorded_row_columns, out, err);
}

/* The "+ 0" keeps the planner on log_by_grant, where it would else walk the whole log in order. */
remit_status admin_record_list(struct sql *sql, int64_t after, struct admin_record_list *out,
                               remit_error *err)
{
    TRY(sql_query(sql,
                  "SELECT seq, action FROM log WHERE grant_id IS NULL"
                  " AND type IN ('client', 'key', 'store', 'freeze')"
                  " AND seq + 0 > $1 ORDER BY seq + 0",
                  json_pack("[I]", (json_int_t)after), &out->rows, err));
    return ROWS_DECODE(admin_record_columns, out, err);
}

remit_status admin_record_row(struct sql *sql, int64_t seq, struct log_row *out, remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM log WHERE seq = $1", json_pack("[I]", (json_int_t)seq),
                 &out->storage, err));
    return ROW_DECODE(log_row_columns, out, err);
}
