#include "domain/follow.h"

enum {
    PAGE = 200
};

remit_status follow_head(struct sql *sql, int64_t *seq, remit_error *err)
{
    SCOPED(log_position) last = {0};
    TRY(log_row_last(sql, INT64_MAX, &last, err));
    *seq = last.seq;
    return REMIT_OK;
}

remit_status follow_rows(struct sql *sql, const char *field, const char *value,
                         struct log_range *range, struct log_row_list *out, remit_error *err)
{
    if (range->through <= range->after)
        return REMIT_OK;
    json_auto_t *equal = json_pack("{s:s}", field, value);
    if (equal == NULL)
        return FAIL_MEMORY(err);
    TRY(log_rows(sql, &(struct log_filter){.equal = equal, .cursor = range->after, .limit = PAGE},
                 out, err));
    while (out->count > 0 && out->items[out->count - 1].seq > range->through)
        out->count--;
    if (out->count == PAGE)
        range->through = out->items[PAGE - 1].seq;
    return REMIT_OK;
}
