#include "store/closure_table.h"

#include "store/query.h"

static const struct row_column closure_columns[] = {
    COLUMN(closure, seq, 0),       COLUMN(closure, client_id, 0),
    COLUMN(closure, user_name, 0), COLUMN(closure, task, 0),
    COLUMN(closure, line, 0),      COLUMN(closure, last_grant, 0),
    COLUMN(closure, closed_at, 0), {0},
};

remit_status closure_row_insert(struct sql *sql, struct closure *closure, remit_error *err)
{
    TRY(sql_number(sql, "SELECT max(seq) + 1 FROM log", json_array(), &closure->seq, err));
    TRY(sql_number(sql, "SELECT max(seq) FROM grants", json_array(), &closure->last_grant, err));
    return query_insert(sql, "closures", row_encode(closure_columns, closure), err);
}

remit_status closure_row_by_seq(struct sql *sql, int64_t seq, struct closure *out, remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM closures WHERE seq = $1", json_pack("[I]", (json_int_t)seq),
                 &out->storage, err));
    return ROW_DECODE(closure_columns, out, err);
}
