/*
 * Two policies divide all actions into finitely many classes, each with one verdict from either.
 * They are compared by probing one action of every class.
 */
#ifndef POLICY_DIFF_PROBE_H
#define POLICY_DIFF_PROBE_H

#include "policy/diff/diff.h"
#include "policy/evaluate.h"

struct comparison {
    const struct policy *old;
    const struct policy *new;
    struct scope all;        /* borrows every entry and exception of both */
    const char *user;        /* NULL if the verdicts do not depend on one */
    const char *unused_word; /* a word that no entry names, and that only a * can match */
    json_t *changes;
    json_t *causes;   /* those that have their example, as keys */
    size_t widenings; /* probes that found one, repeats included */
    size_t work;      /* entries consulted so far */
    bool failed;
};

/* False once the comparison has failed, or has cost too much. */
bool probe_can_continue(const struct comparison *comparison);

/* Records a change if the verdicts differ. `action` is one concrete action, without host_ops. */
void probe(struct comparison *comparison, struct action action);

/* Does any token that the policy gives with at least this verdict allow the tool's argument? */
struct argument_check {
    const struct policy *policy;
    enum verdict least;
};
MUST_CHECK remit_status probe_check_argument(void *check, enum kind kind, const char *target,
                                             remit_error *err);

/* Probes the command `name` with each prefix of `words`. `program` is its file, or NULL. */
void probe_words(struct comparison *comparison, const char *name, const char *program,
                 char *const *words);

/* Records a widening that has no example, but could not be ruled out. It consumes `message`. */
void probe_report_unproved(struct comparison *comparison, json_t *message);

/* Adds a host that only the rule `host`, and wider ones, match. */
void probe_name_host(struct comparison *comparison, const char *host, struct buffer *out);

/* For probe_hosts(). `ports` ends with 0. */
void probe_requests(struct comparison *comparison, const uint16_t *ports);

/* Each probes one action from every class of its kind. */
void probe_paths(struct comparison *comparison);
void probe_commands(struct comparison *comparison);
void probe_hosts(struct comparison *comparison);
void probe_variables(struct comparison *comparison);
void probe_credentials(struct comparison *comparison);
void probe_tools(struct comparison *comparison);

#endif
