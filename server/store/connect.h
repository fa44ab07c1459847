/* From a URL to a connection whose schema is up to date. No error quotes the URL. */
#ifndef STORE_CONNECT_H
#define STORE_CONNECT_H

#include "store/sql.h"

struct store_address {
    const struct sql_driver *driver;
    const char *location; /* points into the URL: for SQLite, at its path */
};

/* `url` is postgresql://..., postgres://..., sqlite:PATH, or a plain path. */
MUST_CHECK remit_status store_locate(const char *url, struct store_address *out, remit_error *err);

/* A store of a newer version is refused, and left as it was. */
MUST_CHECK remit_status store_connect(struct store_address address, struct sql **out,
                                      remit_error *err);

#endif
