/* From SQLite to PostgreSQL. */
#include "remitdb/remitdb.h"

#include "base/text.h"
#include "domain/hosts.h"
#include "domain/replica.h"
#include "store/fields.h"
#include "store/query.h"
#include "store/service_table.h"
#include "store/sqlite.h"

enum {
    PAGE = 1000,
    COLUMNS_MAX = 63
};

/* Names come from the file, and become SQL. */
static remit_status check_name(const char *name, remit_error *err)
{
    return text_is_made_of(name, TEXT_LOWER TEXT_DIGITS "_")
               ? REMIT_OK
               : FAIL(err, REMIT_SETUP, "the store holds \"%.100s\", which is not Remit's", name);
}

static remit_status copy_row(struct sql *to, const char *table, json_t *row, remit_error *err)
{

    const char *name = NULL;
    json_t *value = NULL;
    if (json_object_size(row) > COLUMNS_MAX)
        return FAIL(err, REMIT_SETUP, "it has more columns than any of Remit's");
    json_object_foreach(row, name, value)
        TRY(check_name(name, err));
    return query_insert(to, table, json_incref(row), err);
}

static remit_status copy_table(struct sql *from, struct sql *to, const char *table, size_t *copied,
                               remit_error *err)
{
    SCOPED(buffer) select = {0};
    TRY(check_name(table, err));
    buffer_printf(&select, "SELECT rowid AS row_id, * FROM %s WHERE rowid > $1 ORDER BY 1 LIMIT %d",
                  table, PAGE);
    TRY(buffer_check(&select, err));
    json_int_t row_id = INT64_MIN;
    for (size_t count = PAGE; count == PAGE; *copied += count) {
        json_auto_t *rows = NULL;
        TRY(sql_query(from, select.data, json_pack("[I]", row_id), &rows, err));
        count = json_array_size(rows);
        for (size_t i = 0; i < count; i++) {
            json_t *row = json_array_get(rows, i);
            row_id = field_number(row, "row_id");
            json_object_del(row, "row_id");
            TRY(copy_row(to, table, row, err));
        }
    }
    return REMIT_OK;
}

/* The file says which tables there are, so none that a later migration adds can be forgotten. */
static remit_status copy_tables(struct sql *from, struct sql *to, size_t *copied, remit_error *err)
{
    json_auto_t *tables = NULL;
    TRY(sql_query(from,
                  "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'migrations'"
                  " AND name NOT LIKE 'sqlite%' ORDER BY name <> 'clients'",
                  json_array(), &tables, err));
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const char *table = document_text(json_array_get(tables, i), "name");
        TRY_AT(copy_table(from, to, table, copied, err), err, "the table %.100s", table);
    }
    return sql_exec(to, "ANALYZE grants, approvals, feed, log, log_sources", err);
}

static remit_status copy_store(struct job *job, struct sql *from, struct sql *to, remit_error *err)
{
    SCOPED(service_row) service = {0};
    char id[ID_SIZE];
    size_t copied = 0;
    TRY(sql_begin(to, err));
    TRY(service_row_find(to, &service, err));
    if (ROW_FOUND(&service))
        return FAIL(err, REMIT_CONFLICT, "that database holds a store already: name an empty one");
    TRY(copy_tables(from, to, &copied, err));
    TRY(replica_load_id(job->service.home, id, err));
    TRY(host_row_rename_local(to, id, err));
    TRY(host_mark(to, &job->service, id, err));
    TRY(job_verify(job, to, err));
    TRY(job_record(job, to, "move", json_pack("{s:s}", "target", "moved from SQLite to PostgreSQL"),
                   err));
    buffer_printf(&job->output, "moved %zu rows; from now on, give remitd that URL as --db\n",
                  copied);
    return sql_exec(to, "COMMIT", err);
}

remit_status run_move(struct job *job, remit_error *err)
{
    SCOPED_SQL from = NULL;
    SCOPED_SQL to = NULL;
    struct store_address target;
    if (store_locate(job->operand, &target, NULL) != REMIT_OK || !target.driver->is_shared)
        return FAIL_INPUT(err, "expected the URL to move to, as postgresql://...");
    TRY(job_require_sqlite(job, err));
    TRY(job_claim_home(job, err));
    TRY(job_connect(job, job->address, &from, err));
    TRY(store_connect(target, &to, err));
    TRY(sql_begin(from, err));
    TRY(sqlite_set_state(from, SQLITE_MOVED, err));
    TRY(copy_store(job, from, to, err));
    TRY_AT(sql_exec(from, "COMMIT", err), err,
           "the store has moved, but the old file is not marked, so delete it");
    return REMIT_OK;
}
