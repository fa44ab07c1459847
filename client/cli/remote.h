/* What the subcommands that call the service share. */
#ifndef CLI_REMOTE_H
#define CLI_REMOTE_H

#include "base/options.h"
#include "service/call.h"
#include "state/home.h"

struct remote {
    remit_service *service;
};

/* `home_key` is the key to use unless REMIT_KEY_FILE names another. */
MUST_CHECK remit_status remote_open(const struct options *options, const char *home_key,
                                    struct remote *out, remit_error *err);
void remote_clear(struct remote *remote);

/* A grant, with its hops and what was done with it. */
MUST_CHECK remit_status remote_get_grant(remit_service *service, const char *id, json_t **out,
                                         remit_error *err);

/* Puts --since and --until into a query. */
MUST_CHECK remit_status remote_set_period(json_t *filter, const struct options *options,
                                          remit_error *err);

/* An element of an array of strings, or "". */
const char *remote_text_at(const json_t *array, size_t index);

/* Prints an answer's `warnings`. */
void remote_warn(const json_t *answer);

MUST_CHECK remit_status remote_print_revoked(const json_t *answer, remit_error *err);

/* Says how far each host's receipts can be relied on, so that silence is not taken for an
 * all-clear. */
MUST_CHECK remit_status remote_print_hosts(const json_t *hosts, remit_error *err);

/* For the same reason, says so if a search cannot see the oldest records. It is silent for a key
 * that may not read the log. */
void remote_warn_of_archives(remit_service *service);

#endif
