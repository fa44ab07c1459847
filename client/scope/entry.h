/* One entry of a scope, and the action that is matched against it. */
#ifndef SCOPE_ENTRY_H
#define SCOPE_ENTRY_H

#include "base/document.h"

#include <limits.h>

enum kind {
    KIND_READ,
    KIND_WRITE,
    KIND_EXEC,
    KIND_NET,
    KIND_TOOL,
    KIND_ENV,
    KIND_HTTP,
    KIND_CREDENTIAL,
    KIND_COUNT
};

enum effect {
    EFFECT_ALLOW,
    EFFECT_DENY
};

#define ENTRY_ANY "*"

/* What an `http` entry, or a request, has besides its host and port. */
struct http_rule {
    char *methods; /* in capitals, with commas between them; or ENTRY_ANY */
    char *path;    /* as url_path_normalize() gives it */
    bool is_plain; /* http://, and not https:// */
    bool shows_port;
};

struct entry {
    enum kind kind;
    uint16_t port;       /* net, http: 0 is every port */
    char *name;          /* the path or pattern, program, host, tool, variable or credential */
    char **words;        /* exec: the arguments that must follow, NULL-terminated */
    json_t *constraints; /* tool: by argument name, or NULL */
    char **exceptions;   /* read or write deny: what it leaves out, NULL-terminated; or NULL */
    struct http_rule *http;
    bool is_closed; /* tool: it refuses arguments that `constraints` does not list */
};

#define EXCEPTIONS_FOREACH(item, entry)                                                            \
    for (char *const *(item) = (entry)->exceptions; (item) != NULL && *(item) != NULL; (item)++)

/* What matching needs to know about the host. It is passed in, so this folder does no I/O. */
struct host_ops {
    /* The real path of `path`. False if it cannot be resolved. */
    bool (*resolve)(const char *path, char real[PATH_MAX]);
    /* The real file that running `name` would run. False if there is none. */
    bool (*find_program)(const char *name, char real[PATH_MAX]);
    /* Checks a tool's argument as a separate read, write or connection. */
    remit_status (*check)(void *context, enum kind kind, const char *target, remit_error *err);
    void *context;
};

/* It borrows everything that it points to. */
struct action {
    enum kind kind;
    uint16_t port;
    bool is_entry;              /* it stands for all that an entry allows; `args` are constraints */
    bool is_inspected;          /* net: no tunnel, but a connection whose requests are checked */
    bool is_closed;             /* tool: that of the entry that it stands for */
    bool by_name;               /* exec, tool: no wildcard grants it */
    const char *name;           /* the real path, the program as asked, host, tool or variable */
    const char *const *aliases; /* read, write: the linked paths that led here, or NULL */
    size_t guarded_tail;        /* read, write: how far above the path an allow may lie */
    const char *program;        /* exec: the real file, or NULL if there is none */
    const char *const *words;   /* exec: the arguments */
    bool open_ended;            /* exec: unknown arguments follow them */
    const json_t *args;         /* tool */
    const struct host_ops *ops; /* NULL: compare names only */
    char *const *exceptions;    /* those of the deny that it stands for, or NULL */
    const struct http_rule *http;
};

/* The effect with which to parse a search term: as in a deny, no port means any port. */
enum effect query_effect(enum kind kind, const char *text);

const char *kind_name(enum kind kind);
MUST_CHECK remit_status kind_parse(const char *name, enum kind *out, remit_error *err);

static inline bool kind_is_path(enum kind kind)
{
    return kind == KIND_READ || kind == KIND_WRITE;
}

static inline bool kind_is_network(enum kind kind)
{
    return kind == KIND_NET || kind == KIND_HTTP;
}

/* `write` implies `read`, and `net` implies `http`. */
static inline bool kind_implies(enum kind granted, enum kind wanted)
{
    return granted == wanted || (granted == KIND_WRITE && wanted == KIND_READ) ||
           (granted == KIND_NET && wanted == KIND_HTTP);
}

MUST_CHECK remit_status entry_parse(enum kind kind, enum effect effect, const json_t *value,
                                    struct entry *out, remit_error *err);
void entry_clear(struct entry *entry);

/* The canonical JSON of an entry. NULL if memory ran out. */
json_t *entry_encode(const struct entry *entry);

/* Adds an entry as a person would type it after its flag. */
void entry_describe(struct buffer *out, const struct entry *entry);

/* Where the entry is a near miss, `why` gets the reason. It may be NULL. */
bool entry_allows(const struct entry *entry, const struct action *action, struct buffer *why);
bool entry_denies(const struct entry *entry, const struct action *action);

/* Is it a `tool` entry for the tool `name`, whatever the arguments? */
bool entry_names_tool(const struct entry *entry, const char *name);

/* Does a constraint look at the top-level argument `key`, or inside it? */
bool entry_constrains(const struct entry *entry, const char *key);

/* Could some action match both? When in doubt, true. */
bool entry_overlaps(const struct entry *existing, const struct entry *asked);

/* An allow contains `entry` if it allows this action, and a deny covers all of it if it denies it.
 */
struct action action_of_entry(const struct entry *entry);

/* The entry for just that target, without arguments or exceptions. It borrows from `action`. */
struct entry entry_of_action(const struct action *action);

struct action action_on_path(enum kind kind, const char *real, const char *const *aliases,
                             const struct host_ops *ops);

/* Adds what the action is done to, as the flag that grants it would take it. */
void action_describe(struct buffer *out, const struct action *action);

/* Is it permitted without a grant? Only a few harmless variables are. */
bool action_is_harmless(const struct action *action);

#endif
