/* An HTTP request, as it is judged. */
#ifndef SCOPE_HTTP_H
#define SCOPE_HTTP_H

#include "scope/entry.h"
#include "scope/host.h"

enum {
    METHOD_SIZE = 32
};

struct http_target {
    char method[METHOD_SIZE];
    struct endpoint endpoint; /* its path points into the URL, and has the query */
    struct buffer path;
    struct http_rule rule;
};

/* It refuses what a server might read in another way. The caller always clears `out`. */
MUST_CHECK remit_status http_target_parse(const char *method, const char *url,
                                          struct http_target *out, remit_error *err);
void http_target_clear(struct http_target *target);

/* It borrows from `target`. */
struct action http_target_action(const struct http_target *target);

/* Adds "METHOD URL" without the query, or for a rule its text. */
void http_action_write(struct buffer *out, const struct action *action);

/* Are the two the same header's name to some server? CGI cannot tell '_' from '-'. */
bool http_names_match(struct span a, struct span b);

/* Refuses a header by which a server might take another method, host or path than the request's. */
MUST_CHECK remit_status http_refuse_override(struct span name, remit_error *err);

/*
 * The requests that the `http` entry and `other` both allow, as url_paths_intersect() has it. `out`
 * stays zeroed if there are none. The caller always clears it.
 */
MUST_CHECK remit_status http_entry_intersect(const struct entry *entry, const struct entry *other,
                                             struct entry *out, remit_error *err);

#endif
