#include "store/log_table.h"

#include "base/clock.h"
#include "store/fields.h"
#include "store/grant_table.h"
#include "store/log_pack.h"
#include "store/query.h"

/* Excludes the receipts that are not actions: a run's trees, changes and exit, and a hand-over. */
#define IS_ACTION                                                                                  \
    "(action NOT IN ('exit', 'close') AND coalesce(use_kind, '') NOT IN ('ran', 'changed', "       \
    "'handed'))"

/* No text can imitate these fields, because a quote in a JSON string has a backslash before it. */
#define HAS_RUN "record LIKE '%\"run\":\"%'"
#define IS_OBSERVED "record LIKE '%\"observed\":true%'"

#define FROM_LOG " FROM log LEFT JOIN log_sources ON source = source_id"
#define SOURCE_KEY LOG_GRANT_KEY("source_grant")
#define ROW_KEY LOG_GRANT_KEY("grant_id")
#define LINE_KEYS "SELECT DISTINCT " LOG_GRANT_KEY("id") " FROM grants WHERE " LINE_OF_ID " = ?"
#define GRANT_OF_ROW "coalesce(source_grant, log.grant_id)"

/* The receipts of the grant $1, packed or whole. The first may match another grant's. */
#define NEAR_RECEIPTS "grant_id IN ($1, " LOG_GRANT_KEY("$1") ") AND type = 'receipt'"
#define GRANT_RECEIPTS NEAR_RECEIPTS " AND " GRANT_OF_ROW " = $1"

#define OTHER_COLUMNS                                                                              \
    ", seq, hash, tag, once, time, type, grant_id, user_name, task, agent, host, hop, action,"     \
    " target, use_kind, verdict, source, run, received_at, " LOG_SOURCE_COLUMNS
#define RECORD_UNLESS_LIST "CASE WHEN use_kind = 'changed' THEN '' ELSE record END AS record"

#define SEARCH_COLUMN(name) #name, offsetof(struct log_row, name)

const struct log_column log_columns[] = {
    {"time", SEARCH_COLUMN(time)},
    {"type", SEARCH_COLUMN(type)},
    {"grant", SEARCH_COLUMN(grant_id), "source_grant"},
    {"user", SEARCH_COLUMN(user_name), "source_user"},
    {"task", SEARCH_COLUMN(task), "source_task"},
    {"agent", SEARCH_COLUMN(agent), "source_agent"},
    {"host", SEARCH_COLUMN(host), "source_host"},
    {"hop", SEARCH_COLUMN(hop), "source_hop"},
    {"action", SEARCH_COLUMN(action)},
    {"target", SEARCH_COLUMN(target)},
    {"use", "use_kind", offsetof(struct log_row, use_made)},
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
    {"use_kind", offsetof(struct log_row, use_made), true, COLUMN_NULLABLE},
    COLUMN(log_row, verdict, COLUMN_NULLABLE),
    {0},
};

static const struct row_column log_position_columns[] = {
    COLUMN(log_position, seq, 0),
    COLUMN(log_position, hash, 0),
    COLUMN(log_position, tag, 0),
    {0},
};

static const struct row_column log_use_columns[] = {
    COLUMN(log_use, seq, 0),
    COLUMN(log_use, time, 0),
    COLUMN(log_use, hop, COLUMN_NULLABLE),
    COLUMN(log_use, action, COLUMN_NULLABLE),
    COLUMN(log_use, target, COLUMN_NULLABLE),
    COLUMN(log_use, use_kind, COLUMN_NULLABLE),
    COLUMN(log_use, verdict, COLUMN_NULLABLE),
    COLUMN(log_use, run_kind, 0),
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
    TRY(sql_find(sql,
                 "SELECT seq, hash, tag, source FROM log WHERE seq <= $1 ORDER BY seq DESC LIMIT 1",
                 json_pack("[I]", (json_int_t)at_most), &out->storage, err));
    TRY(log_unpack_position(out->storage, err));
    return ROW_DECODE(log_position_columns, out, err);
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
                   " AND (use_kind IN ('ran', 'checked', 'changed')"
                   " OR record LIKE '%\"operation\":\"rename %')))",
                   string_equal(path, "/") ? "" : path);
}

/* A command that started earlier kept its access until its end, or else until its line's. */
static void add_or_running(struct query *query, const char *since, int64_t seconds)
{
    query_add_text(query,
                   " OR (use_kind IN ('ran', 'changed') AND NOT EXISTS (SELECT 1 FROM log e"
                   " WHERE e.once = CASE WHEN log.source IS NULL"
                   " THEN substr(log.once, 1, length(log.once) - 32)"
                   " ELSE source_grant || ':run:' || log.run END AND e.time < ?)",
                   since);
    query_add(query,
              " AND (SELECT max(expires_at) FROM grants WHERE " LINE_OF_ID " = substr(" GRANT_OF_ROW
              ", 17)) >= ?)",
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
    query_add_text(query, " AND (time >= ? OR use_kind = 'changed')", filter->since);
    if (filter->path != NULL)
        add_or_running(query, filter->since, since);
    buffer_add_byte(&query->text, ')');
}

static void add_equal(struct query *query, const struct log_column *column, const char *value,
                      bool is_whole)
{
    /* A holder must not drop out of a search for its sealed name by claiming another. */
    if (string_equal(column->field, "agent")) {
        query_add_text(query,
                       " AND (coalesce(source_agent, agent) = ? OR " GRANT_OF_ROW " IN"
                       " (SELECT grant_id FROM log WHERE type = 'grant' AND agent = ?))",
                       value);
        return;
    }
    /* A command can read the trees that it can write. */
    if (string_equal(column->field, "action") && string_equal(value, "read")) {
        query_add_text(query, " AND (action = ? OR use_kind = 'ran')", value);
        return;
    }
    if (!is_whole && column->source_column != NULL)
        buffer_printf(&query->text, " AND coalesce(%s, %s)", column->source_column, column->column);
    else
        buffer_printf(&query->text, " AND %s", column->column);
    query_add_text(query, " = ?", value);
}

static void add_filter(struct query *query, const struct log_filter *filter, bool is_whole)
{
    for (const struct log_column *column = log_columns; column->field != NULL; column++)
        if (field_text(filter->equal, column->field) != NULL)
            add_equal(query, column, field_text(filter->equal, column->field), is_whole);
    if (filter->line != NULL)
        buffer_add_string(&query->text, is_whole ? " AND grant_id" : " AND " GRANT_OF_ROW);
    query_add_text(query, " IN (SELECT id FROM grants WHERE " LINE_OF_ID " = ?)", filter->line);
    if (filter->path != NULL)
        add_path(query, filter->path);
    /* What an observed command wrote has receipts of its own. */
    if (filter->path != NULL && string_equal(document_text(filter->equal, "action"), "write"))
        buffer_add_string(&query->text,
                          " AND (coalesce(use_kind, '') <> 'ran' OR NOT " IS_OBSERVED ")");
    add_since(query, filter);
    query_add_text(query, " AND time <= ?", filter->until);
}

static void add_range(struct query *query, const struct log_filter *filter)
{
    query_add_number(query, filter->newest_first ? " AND seq < ?" : " AND seq > ?", filter->cursor);
    query_add_number(query, " AND seq < ?", filter->before);
}

static void add_page(struct query *query, const struct log_filter *filter)
{
    add_range(query, filter);
    query_add(query, filter->newest_first ? " ORDER BY seq DESC LIMIT ?" : " ORDER BY seq LIMIT ?",
              json_integer(filter->limit));
}

/* Without `is_whole`, rows of either form. `ids` is NULL, or lists the grants of their line. */
static void add_select(struct query *query, const char *columns, const struct log_filter *filter,
                       bool is_whole, const char *ids)
{
    buffer_printf(&query->text, "SELECT %s" FROM_LOG " WHERE %s", columns,
                  is_whole ? "source IS NULL" : "TRUE");
    query_add_text(query, " AND grant_id = ANY (string_to_array(?, ','))", ids);
    add_filter(query, filter, is_whole);
    add_page(query, filter);
}

static bool is_by_grants(const struct log_filter *filter)
{
    return field_text(filter->equal, "grant") != NULL || filter->line != NULL;
}

/* An index finds packed rows by these short keys, and the filter checks the full value. */
static void add_keys(struct query *query, const struct log_filter *filter)
{
    const char *grant = field_text(filter->equal, "grant");
    if (grant != NULL)
        query_add_text(query, "(SELECT " LOG_GRANT_KEY("?") ")", grant);
    else if (filter->line != NULL)
        query_add_text(query, "(" LINE_KEYS ")", filter->line);
    else
        query_add(query, "(SELECT ?)", log_task_key(field_text(filter->equal, "task")));
}

static void add_packed_filter(struct query *query, const struct log_filter *filter)
{
    buffer_printf(&query->text, "%s AND EXISTS (SELECT 1 FROM log_sources WHERE source = source_id",
                  is_by_grants(filter) ? " AND type = 'receipt'" : "");
    add_filter(query, filter, false);
    buffer_add_byte(&query->text, ')');
}

/* It has no join, since only then does SQLite read just one page for each key. */
static void add_seqs(struct query *query, const char *key, const struct log_filter *filter)
{
    const bool has_many = field_text(filter->equal, "grant") == NULL && filter->line != NULL;
    buffer_printf(&query->text, "SELECT seq FROM log WHERE %s %s ", key, has_many ? "IN" : "=");
    add_keys(query, filter);
    add_packed_filter(query, filter);
}

/*
 * PostgreSQL must be led to that. With ANY, only the key's index gives the order, and a limit that
 * the planner cannot see makes it prefer that index to a sort.
 */
static void add_lateral_seqs(struct query *query, const char *key, const struct log_filter *filter)
{
    const char *order = filter->newest_first ? " DESC" : "";
    buffer_add_string(&query->text, "SELECT seq FROM ");
    add_keys(query, filter);
    buffer_printf(&query->text,
                  " AS keys (key), LATERAL (SELECT seq FROM log WHERE %s = ANY (ARRAY[key])", key);
    add_packed_filter(query, filter);
    add_range(query, filter);
    buffer_printf(&query->text, " ORDER BY %s%s, seq%s", key, order, order);
    query_add(query, " LIMIT (SELECT ?)) AS pages WHERE TRUE", json_integer(filter->limit));
}

/*
 * PostgreSQL takes the index only for ids that it can see; else one busy grant makes it scan the
 * log. The page then ends where the log does now, since a later row may be a newer grant's.
 */
static remit_status find_line(struct sql *sql, struct log_filter *filter, json_t **row,
                              remit_error *err)
{
    TRY(sql_find(sql,
                 "SELECT coalesce(string_agg(id, ','), '') AS ids,"
                 " (SELECT coalesce(max(seq), 0) + 1 FROM log) AS next_seq"
                 " FROM grants WHERE " LINE_OF_ID " = $1",
                 json_pack("[s]", filter->line), row, err));
    const int64_t next = field_number(*row, "next_seq");
    if (filter->before == 0 || filter->before > next)
        filter->before = next;
    return REMIT_OK;
}

/* A search by grant, line or task takes a page of each form from its index, and merges them. */
static remit_status select_page(struct sql *sql, const char *columns,
                                const struct log_filter *wanted, json_t **rows, remit_error *err)
{
    struct log_filter bounded = *wanted;
    const struct log_filter *filter = &bounded;
    json_auto_t *line = NULL;
    if (filter->line != NULL && sql->driver->is_shared)
        TRY(find_line(sql, &bounded, &line, err));
    const char *type = field_text(filter->equal, "type");
    const bool is_whole = (type != NULL && !string_equal(type, "receipt")) ||
                          string_equal(document_text(filter->equal, "use"), "changed");
    SCOPED(query) query = query_start(SQL_REPLAN);
    const char *key = is_by_grants(filter) ? "grant_id" : "task";
    if (is_whole || (!is_by_grants(filter) && field_text(filter->equal, "task") == NULL)) {
        add_select(&query, columns, filter, is_whole, field_text(line, "ids"));
        return query_run(sql, &query, rows, err);
    }
    buffer_add_string(&query.text, "SELECT * FROM (SELECT * FROM (");
    add_select(&query, columns, filter, true, field_text(line, "ids"));
    buffer_add_string(&query.text, ") AS whole UNION ALL ");
    buffer_printf(&query.text, "SELECT %s" FROM_LOG " WHERE seq IN (", columns);
    if (sql->driver->is_shared)
        add_lateral_seqs(&query, key, filter);
    else
        add_seqs(&query, key, filter);
    add_page(&query, filter);
    buffer_add_string(&query.text, ")) AS merged WHERE TRUE");
    add_page(&query, filter);
    return query_run(sql, &query, rows, err);
}

remit_status log_rows(struct sql *sql, const struct log_filter *filter, struct log_row_list *out,
                      remit_error *err)
{
    TRY(select_page(sql,
                    filter->omits_lists ? RECORD_UNLESS_LIST OTHER_COLUMNS : "record" OTHER_COLUMNS,
                    filter, &out->rows, err));
    for (size_t i = 0; i < json_array_size(out->rows); i++)
        TRY(log_unpack(json_array_get(out->rows, i), err));
    return ROWS_DECODE(log_row_columns, out, err);
}

remit_status log_uses(struct sql *sql, const char *grant_id, int64_t after, int64_t limit,
                      struct log_use_list *out, remit_error *err)
{
    _Static_assert(LOG_NO_RUN == 0 && LOG_OBSERVED_RUN == 1 && LOG_UNOBSERVED_RUN == 2, "as below");
    json_auto_t *wanted = json_pack("{s:s,s:s}", "type", "receipt", "grant", grant_id);
    if (wanted == NULL)
        return FAIL_MEMORY(err);
    TRY(select_page(
        sql,
        "seq, time, coalesce(source_hop, hop) AS hop, action, target, use_kind, verdict,"
        " CASE WHEN use_kind = 'changed' THEN 0 WHEN " IS_OBSERVED
        " THEN 1 WHEN run IS NOT NULL OR " HAS_RUN " THEN 2 ELSE 0 END AS run_kind",
        &(struct log_filter){wanted, .cursor = after, .limit = limit}, &out->rows, err));
    return ROWS_DECODE(log_use_columns, out, err);
}

remit_status log_has_receipts(struct sql *sql, const char *grant_id, int64_t after, int64_t count,
                              bool *has, remit_error *err)
{
    int64_t found = 0;
    TRY(sql_number(sql,
                   SQL_REPLAN "SELECT count(*) FROM (SELECT 1 FROM log WHERE " NEAR_RECEIPTS
                              " AND seq > $2 LIMIT $3) AS first",
                   json_pack("[s,I,I]", grant_id, (json_int_t)after, (json_int_t)count), &found,
                   err));
    *has = found == count;
    return REMIT_OK;
}

remit_status log_count_receipts(struct sql *sql, const char *grant_id, int64_t through,
                                int64_t *count, remit_error *err)
{
    return sql_number(
        sql, SQL_REPLAN "SELECT count(*)" FROM_LOG " WHERE " GRANT_RECEIPTS " AND seq <= $2",
        json_pack("[s,I]", grant_id, (json_int_t)through), count, err);
}

remit_status log_totals(struct sql *sql, const char *grant_id, json_t **row, remit_error *err)
{
    return sql_find(sql,
                    SQL_REPLAN "SELECT count(CASE WHEN verdict = 'allowed' THEN 1 END) AS allowed,"
                               " count(CASE WHEN verdict = 'denied' THEN 1 END) AS denied" FROM_LOG
                               " WHERE " GRANT_RECEIPTS " AND " IS_ACTION,
                    json_pack("[s]", grant_id), row, err);
}

remit_status log_count_hops(struct sql *sql, const char *grant_id, int64_t *count, remit_error *err)
{
    return sql_number(sql, "SELECT count(*) FROM log WHERE grant_id = $1 AND type = 'hop'",
                      json_pack("[s]", grant_id), count, err);
}

/* What lets an index find rows of either form, in no order. */
static void add_index_keys(struct query *query, const struct log_filter *filter)
{
    const char *task = field_text(filter->equal, "task");
    query_add_text(query, " AND grant_id IN (?, " LOG_GRANT_KEY("?") ")",
                   field_text(filter->equal, "grant"));
    query_add_text(query,
                   " AND grant_id IN (" LINE_KEYS
                   " UNION ALL SELECT id FROM grants WHERE " LINE_OF_ID " = ?)",
                   filter->line);
    if (task == NULL)
        return;
    query_add_text(query, " AND task IN (?", task);
    query_add(query, ", ?)", log_task_key(task));
}

remit_status log_activity(struct sql *sql, const struct log_filter *filter, int64_t time_len,
                          json_t **rows, remit_error *err)
{
    SCOPED(query) query = query_start(SQL_REPLAN);
    query_add(&query,
              "SELECT substr(time, 1, CAST(? AS INTEGER)) AS time,"
              " count(CASE WHEN verdict = 'allowed' THEN 1 END) AS allowed,"
              " count(CASE WHEN verdict = 'denied' THEN 1 END) AS denied" FROM_LOG
              " WHERE type = 'receipt' AND action NOT IN ('exit', 'close')"
              " AND coalesce(use_kind, '') NOT IN ('ran', 'changed')",
              json_integer(time_len));
    add_index_keys(&query, filter);
    add_filter(&query, filter, false);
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
        "DELETE FROM log_summaries WHERE " ROW_KEY " IN"
        " (SELECT " ROW_KEY " FROM log WHERE seq <= $1)",
        "DELETE FROM log_sources WHERE " SOURCE_KEY " IN (SELECT grant_id FROM log WHERE seq <= $1)"
        " AND NOT EXISTS (SELECT 1 FROM log WHERE grant_id = " SOURCE_KEY
        " AND type = 'receipt' AND seq > $1)",
        "DELETE FROM closures WHERE seq <= $1",
        "DELETE FROM log WHERE seq <= $1"};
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
    TRY(sql_find(sql, "SELECT record" OTHER_COLUMNS FROM_LOG " WHERE seq = $1",
                 json_pack("[I]", (json_int_t)seq), &out->storage, err));
    TRY(log_unpack(out->storage, err));
    return ROW_DECODE(log_row_columns, out, err);
}
