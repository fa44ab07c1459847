/* The receivers of webhooks, as remitd's flags and files describe them. */
#ifndef WEBHOOK_RECEIVER_H
#define WEBHOOK_RECEIVER_H

#include "domain/service.h"
#include "program/options.h"
#include "scope/host.h"

enum {
    RECEIVERS_MAX = 8
};

/* Only its own thread changes it. */
struct receiver {
    char *url; /* it may be a secret, so messages show only `label` */
    char label[HOST_SIZE + sizeof "webhook 1 ()"];
    bool is_loopback;
    char *secret_file;
    bool has_url_in_file;
    const char *ca_file;    /* NULL for the system's authorities */
    struct span public_url; /* the service's own, with no final slash; it may be empty */

    struct service *service;
    char id[KEY_ID_LEN + 1];
    int64_t watching_since_ms; /* since when this process has had a store that works */
    bool is_gone;              /* it answered 410 */
};

struct receivers {
    struct receiver items[RECEIVERS_MAX];
    size_t count;
};

extern const struct flag receiver_flags[];

/* It touches no home and no store. `options` must outlive `out`. */
MUST_CHECK remit_status receivers_read(const struct options *options, struct receivers *out,
                                       remit_error *err);
void receivers_clear(struct receivers *receivers);

/* Gives it its id, and the home's secret unless it has one. That is created if it is absent. */
MUST_CHECK remit_status receiver_attach(struct receiver *receiver, struct service *service,
                                        remit_error *err);

/* Reads its secrets anew, for signature_write. */
MUST_CHECK remit_status receiver_load_keys(const struct receiver *receiver, struct buffer *keys,
                                           remit_error *err);

#endif
