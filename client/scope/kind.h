/* What each kind of entry implements. Only entry.c calls the tables, for matching kinds. */
#ifndef SCOPE_KIND_H
#define SCOPE_KIND_H

#include "scope/entry.h"
#include "scope/host.h"

struct kind_ops {
    remit_status (*parse)(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err);
    json_t *(*encode)(const struct entry *entry);
    void (*describe)(struct buffer *out, const struct action *action);
    bool (*allows)(const struct entry *entry, const struct action *action, struct buffer *why);
    bool (*denies)(const struct entry *entry, const struct action *action);
};

extern const struct kind_ops path_ops, exec_ops, net_ops, tool_ops, env_ops, http_ops,
    credential_ops;

/* The keys of a tool entry that is an object. NULL-terminated. */
extern const char *const tool_fields[];

/* For kinds whose entry is only a name. */
MUST_CHECK remit_status kind_expect_string(const json_t *value, const char **out, remit_error *err);
json_t *kind_encode_name(const struct entry *entry);
void kind_describe_name(struct buffer *out, const struct action *action);
bool kind_matches_name(const struct entry *entry, const struct action *action);
bool kind_allows_name(const struct entry *entry, const struct action *action, struct buffer *why);

/* Sets the reason for a near miss, unless `why` is NULL or already has one. Always false. */
PRINTF(2, 3) bool kind_near_miss(struct buffer *why, const char *format, ...);

/* These validate what a request names. */
MUST_CHECK remit_status tool_check_name(const char *name, remit_error *err);
MUST_CHECK remit_status tool_check_pattern(const char *name, remit_error *err);
MUST_CHECK remit_status env_check_name(const char *name, remit_error *err);
MUST_CHECK remit_status http_check_method(struct span method, remit_error *err);

/* endpoint_parse() for an https:// or http:// URL. */
MUST_CHECK remit_status http_parse_origin(const char *url, bool in_rule, struct endpoint *out,
                                          bool *is_plain, remit_error *err);

/* entry_overlaps() without the ports, where one is an `http` entry and the other may be `net`. */
bool http_entries_overlap(const struct entry *a, const struct entry *b);

/* Remit's own variables hold credentials, and never reach a command. */
static inline bool env_is_reserved(const char *name)
{
    return string_starts(name, "REMIT_");
}

/* The variables that name a proxy. NULL-terminated. */
extern const char *const env_proxy_names[];

/* Is it one that the sandbox gives a value, whatever the caller's is? */
bool env_is_set_by_sandbox(const char *name);

/* Is `path` directly in a directory that only the system's administrator can change? */
bool exec_is_system_path(const char *path);

/* Splits a command as a shell would, but refuses what a shell would act on. Gives a JSON array. */
MUST_CHECK remit_status exec_split(const char *command, json_t **out, remit_error *err);

#endif
