/*
 * The decision over a token's `allow` and `deny` caveats: an action is permitted when every allow
 * lists it and no deny does.
 */
#ifndef SCOPE_RULES_H
#define SCOPE_RULES_H

#include "scope/scope.h"

/* The position of a caveat in its token, for denial messages. */
struct origin {
    size_t caveat;     /* from 1, within its macaroon */
    size_t hop;        /* 0 is the sealed grant */
    size_t discharge;  /* from 1; 0 is the token itself */
    const char *agent; /* borrowed; may be NULL */
    bool is_policy;    /* the harness's policy put it into the grant */
};

struct rule {
    enum effect effect;
    struct scope scope;
    struct origin origin;
};

struct rules {
    struct rule *items;
    size_t count;
    const char *running_task; /* borrowed: its id, if this is the token of a `remit task` */
};

MUST_CHECK remit_status rules_add(struct rules *rules, enum effect effect, const json_t *scope,
                                  struct origin origin, remit_error *err);
void rules_clear(struct rules *rules);

/* REMIT_OK, or REMIT_DENIED with the reason and advice. Without an allow, nothing is permitted. */
MUST_CHECK remit_status rules_permit(const struct rules *rules, const struct action *action,
                                     remit_error *err);

/* The same for what is granted only by name: no wildcard counts. */
MUST_CHECK remit_status rules_permit_by_name(const struct rules *rules, const struct action *action,
                                             remit_error *err);

/* Might the command or tool `name` be permitted, with some arguments? */
bool rules_may_permit(const struct rules *rules, enum kind kind, const char *name, bool by_name);

/* rules_permit, by the denies alone. */
MUST_CHECK remit_status rules_refuse_denied(const struct rules *rules, const struct action *action,
                                            remit_error *err);

/* Does a pattern deny reads of `path` for its last name, and not only for a directory above it? */
bool rules_hide_name(const struct rules *rules, const char *path);

/* rules_permit for every entry of `scope`: is it within each allow, and not wholly denied? */
MUST_CHECK remit_status rules_contain(const struct rules *rules, const struct scope *scope,
                                      remit_error *err);

/* Receives an entry that is still granted. Returns false to stop. */
typedef bool remaining_visitor(const struct entry *entry, void *context);

/*
 * Visits the entries that survive every rule, perhaps with repeats, and of an `http` entry the
 * parts that do. Denies may lie inside them. An entry is valid only during its visit.
 */
void rules_remaining(const struct rules *rules, remaining_visitor *visit, void *context);

#endif
