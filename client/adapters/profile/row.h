/* A harness's row: the user's own file in the home, or else a built-in one. See docs/agent.md. */
#ifndef ADAPTERS_PROFILE_ROW_H
#define ADAPTERS_PROFILE_ROW_H

#include "base/document.h"

/* The row whose caches every program gets. */
#define ROW_COMMON "common"

struct row_file {
    const char *name;
    const unsigned char *data;
    size_t size;
};

/* The files of rows/, and then a NULL name. */
extern const struct row_file built_in_rows[];

/* Gives an empty object if there is no such row. */
MUST_CHECK remit_status row_load(const char *home, const char *name, json_t **out,
                                 remit_error *err);

/* Where a row has a list, one item may stand alone. */
static inline json_t *row_item(json_t *list, size_t index)
{
    if (json_is_array(list))
        return json_array_get(list, index);
    return index == 0 && !json_is_null(list) ? list : NULL;
}

#define ROW_FOREACH(item, list)                                                                    \
    for (size_t item##_index = 0; ((item) = row_item(list, item##_index)) != NULL; item##_index++)

#endif
