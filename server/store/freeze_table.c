#include "store/freeze_table.h"

#include "store/query.h"

static const struct row_column freeze_columns[] = {
    COLUMN(freeze, user_name, 0), COLUMN(freeze, frozen_at, 0),
    COLUMN(freeze, frozen_by, 0), COLUMN(freeze, reason, COLUMN_NULLABLE),
    COLUMN(freeze, feed_seq, 0),  {0},
};

remit_status freeze_row_insert(struct sql *sql, const struct freeze *freeze, remit_error *err)
{
    return query_insert(sql, "freezes", row_encode(freeze_columns, freeze), err);
}

remit_status freeze_row_delete(struct sql *sql, const char *user_name, remit_error *err)
{
    return sql_query(sql, "DELETE FROM freezes WHERE user_name = $1", json_pack("[s]", user_name),
                     NULL, err);
}

remit_status freeze_row_find(struct sql *sql, const char *user_name, struct freeze *out,
                             remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM freezes WHERE user_name = $1", json_pack("[s]", user_name),
                 &out->storage, err));
    return ROW_DECODE(freeze_columns, out, err);
}

remit_status freeze_row_covering(struct sql *sql, const char *user_name, struct freeze *out,
                                 remit_error *err)
{
    TRY(sql_find(sql,
                 "SELECT * FROM freezes WHERE user_name IN ('', $1) ORDER BY user_name LIMIT 1",
                 json_pack("[s]", user_name), &out->storage, err));
    return ROW_DECODE(freeze_columns, out, err);
}

remit_status freeze_rows(struct sql *sql, struct freeze_list *out, remit_error *err)
{
    TRY(sql_query(sql, "SELECT * FROM freezes ORDER BY user_name", json_array(), &out->rows, err));
    return ROWS_DECODE(freeze_columns, out, err);
}
