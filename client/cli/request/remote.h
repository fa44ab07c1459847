/* What the subcommands that call the service share. */
#ifndef CLI_REQUEST_REMOTE_H
#define CLI_REQUEST_REMOTE_H

#include "program/options.h"
#include "service/pages.h"
#include "verify/state/home.h"

struct remote {
    remit_service *service;
};

/* `home_key` is the key to use unless REMIT_KEY_FILE names another, or there is a login. */
MUST_CHECK remit_status remote_open(const struct options *options, const char *home_key,
                                    struct remote *out, remit_error *err);
void remote_clear(struct remote *remote);

/* A grant, with its hops and what was done with it. */
MUST_CHECK remit_status remote_get_grant(remit_service *service, const char *id, json_t **out,
                                         remit_error *err);

/* `start` is the service's signed statement of the last record that was archived. */
typedef remit_status archive_visitor(json_t *start, void *context, remit_error *err);

/*
 * As service_each, and prints the pages' warnings. If some items may be in archives, it first calls
 * `on_archived`.
 */
MUST_CHECK remit_status remote_read_list(remit_service *service, const char *path, const char *list,
                                         json_t *filter, archive_visitor *on_archived,
                                         item_visitor *visit, void *context, remit_error *err);

/* The same, of the log's matching records. */
MUST_CHECK remit_status remote_read_log(remit_service *service, json_t *filter,
                                        archive_visitor *on_archived, item_visitor *visit,
                                        void *context, remit_error *err);

/* Puts --since and --until into a query. */
MUST_CHECK remit_status remote_set_period(json_t *filter, const struct options *options,
                                          remit_error *err);

/* For a search that found nothing: warns of each name in `filter` that looks like a pattern. */
void remote_warn_about_wildcards(const json_t *filter);

/* An element of an array of strings, or "". */
const char *remote_text_at(const json_t *array, size_t index);

/* Prints an answer's `warnings`. */
void remote_warn(const json_t *answer);

MUST_CHECK remit_status remote_print_revoked(const json_t *answer, remit_error *err);

/* Says how far each host's receipts can be relied on, so that silence is not taken for an
 * all-clear. */
MUST_CHECK remit_status remote_print_hosts(const json_t *hosts, bool is_footer, remit_error *err);

/* For the same reason, says that a search cannot see the archived records. */
archive_visitor remote_on_archived;

/* The same for a list that does not report archives. Silent if the key may not read the log. */
void remote_check_for_archives(remit_service *service);

#endif
