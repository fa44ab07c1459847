/* The exchange with a tool host: it fetches the feed, and reports receipts. */
#ifndef DOMAIN_HOSTS_H
#define DOMAIN_HOSTS_H

#include "domain/service.h"
#include "store/client_table.h"
#include "store/host_table.h"

/* The signed page of an audience's feed that follows `after`. *seq gets how far it reaches. */
MUST_CHECK remit_status host_make_feed(struct sql *sql, const struct service *service,
                                       const char *audience, int64_t after, json_t **out,
                                       int64_t *seq, remit_error *err);

enum {
    HOST_ID_SIZE = ID_SIZE + 17
};

/*
 * The id of the host that is called `name` and reports as `client`. Each person whom an identity
 * admits is a host of their own, or one could hide another's silence.
 */
void host_make_id(const struct client *client, const char *name, char out[HOST_ID_SIZE]);

/*
 * Takes the body of POST /v1/receipts from `host`, of which it uses the id, name and audience.
 * `counts` may be NULL. A receipt that is malformed or another audience's is counted and left out,
 * so that it cannot hold up the rest. The receipts in `report` become the records, so they change.
 */
MUST_CHECK remit_status host_record_report(struct sql *sql, const struct service *service,
                                           const struct host *host, json_t *report, json_t **counts,
                                           remit_error *err);

/*
 * A host gets a mark at its first report, which only the master secret can make. A lone service's
 * home, whose id is empty, counts as marked.
 */
MUST_CHECK remit_status host_mark(struct sql *sql, const struct service *service, const char *id,
                                  remit_error *err);
MUST_CHECK remit_status host_is_marked(struct sql *sql, const struct service *service,
                                       const char *id, bool *is_marked, remit_error *err);

/* A host as the API shows it. NULL if memory ran out. */
json_t *host_describe(const struct service *service, const struct host_status *host);

/* `audience` may be NULL for all. */
MUST_CHECK remit_status hosts_describe(struct sql *sql, const struct service *service,
                                       const char *audience, json_t **out, remit_error *err);

#endif
