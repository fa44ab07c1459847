#include "store/summary_table.h"

static const struct row_column summary_columns[] = {
    COLUMN(summary_row, grant_id, 0),
    COLUMN(summary_row, seq, 0),
    COLUMN(summary_row, tag, 0),
    COLUMN(summary_row, summary, 0),
    {0},
};

remit_status summary_row_find(struct sql *sql, const char *grant_id, struct summary_row *out,
                              remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM log_summaries WHERE grant_id = $1", json_pack("[s]", grant_id),
                 &out->storage, err));
    return ROW_DECODE(summary_columns, out, err);
}

remit_status summary_row_seq(struct sql *sql, const char *grant_id, int64_t *seq, remit_error *err)
{
    return sql_number(sql, "SELECT seq FROM log_summaries WHERE grant_id = $1",
                      json_pack("[s]", grant_id), seq, err);
}

remit_status summary_rows(struct sql *sql, int64_t first, int64_t last,
                          struct summary_row_list *out, remit_error *err)
{
    TRY(sql_query(sql, "SELECT * FROM log_summaries WHERE seq BETWEEN $1 AND $2",
                  json_pack("[I,I]", (json_int_t)first, (json_int_t)last), &out->rows, err));
    return ROWS_DECODE(summary_columns, out, err);
}

remit_status summary_row_save(struct sql *sql, const struct summary_row *row, remit_error *err)
{
    return sql_query(
        sql,
        "INSERT INTO log_summaries VALUES ($1, $2, $3, $4)"
        " ON CONFLICT (grant_id) DO UPDATE SET seq = $2, tag = $3, summary = $4",
        json_pack("[s,I,s,s]", row->grant_id, (json_int_t)row->seq, row->tag, row->summary), NULL,
        err);
}
