/* A harness's pre-tool hook: it turns a tool call into actions, and the decision into a reply. */
#ifndef ADAPTERS_HOOK_HOOK_H
#define ADAPTERS_HOOK_HOOK_H

#include "verify/decision.h"

struct hook_call;

/* What one of a harness's own tools does. A table of these ends with a NULL name. */
struct harness_tool {
    const char *name;
    remit_status (*handle)(struct hook_call *call, remit_error *err);
    const char *field;     /* of its input: the path, command or text to check */
    const char *directory; /* of its input, if any: where it works */
};

struct harness {
    const char *name;
    const char *event;
    const struct harness_tool *builtins;
    const char *const *harmless; /* planning tools; NULL-terminated */
    bool has_users_shell;        /* with its aliases, and keeping its directory between calls */
    bool expands_tilde;
    bool decodes_percent;
    json_t *(*deny)(const char *reason);
    json_t *(*rewrite)(json_t *input, const char *note); /* for the model; may be NULL */
};

extern const struct harness claude_harness, codex_harness, gemini_harness;

/* NULL if there is none of that name. */
const struct harness *harness_find(const char *name);

/* One with a NULL name if it has none of that name. */
const struct harness_tool *harness_find_tool(const struct harness *harness, const char *name);

struct hook_call {
    const struct harness *harness;
    struct request_context context; /* the caller sets the token; the hook adds the rest */
    const char *remit;              /* this program's path */
    const char *token_file;         /* absolute, or NULL */
    const json_t *event;
    const char *run_flags; /* for `remit run`, each after a blank; may be NULL */
    /* NULL, or reads a file in the sandbox's /tmp. It gives REMIT_NOT_FOUND if there is none. */
    remit_status (*read_scratch)(const struct hook_call *call, const char *path, struct buffer *out,
                                 remit_error *err);

    /* The rest is for the parts of the hook. */
    char directory[PATH_MAX]; /* what `context` points to */
    const struct harness_tool *builtin;
    struct buffer tool; /* HARNESS/NAME */
    json_t *input;      /* a copy, which a handler may rewrite */
    json_t *parts;
    struct audit_event audit; /* the call as a whole, or else the action that was refused */
    struct buffer named;      /* storage for `audit.target` */
    json_t *staged;           /* by the copy that the tool will write, the file in the sandbox */
    struct buffer note;       /* for the model */
};

/*
 * Checks the event's call in the event's directory, and writes its receipts. *answer stays NULL for
 * a plain allow. A failure is a denial, which the caller formats. `err` is not NULL.
 */
MUST_CHECK remit_status hook_handle(struct hook_call *call, json_t **answer, remit_error *err);
void hook_call_clear(struct hook_call *call);

/* A string of the call's input. One that is absent is "", or an error if it is `required`. */
MUST_CHECK remit_status call_text(const struct hook_call *call, const char *field, bool required,
                                  const char **out, remit_error *err);

/* Makes `directory` the call's working directory, if a process could enter it. */
MUST_CHECK remit_status call_set_directory(struct hook_call *call, const char *directory,
                                           remit_error *err);

/* Decides on one action of the call. */
MUST_CHECK remit_status call_check(struct hook_call *call, enum kind kind, const char *target,
                                   remit_error *err);

/* web.c: the same for a value that must be a URL. */
MUST_CHECK remit_status call_check_url(struct hook_call *call, const json_t *url, remit_error *err);

/* paths.c: an array of the absolute paths that the harness might take `text` for. */
MUST_CHECK remit_status path_candidates(const struct hook_call *call, const char *text,
                                        json_t **out, remit_error *err);

/* call_check() for each of those. */
MUST_CHECK remit_status call_check_path(struct hook_call *call, enum kind kind, const char *text,
                                        remit_error *err);

/* staging.c: is this clean, absolute path in the sandbox's own /tmp, and not denied? */
bool call_is_in_scratch(const struct hook_call *call, enum kind kind, const char *path);

/* If `text` names such a file, `copy` gets the path that the tool may use in its place. */
MUST_CHECK remit_status call_stage(struct hook_call *call, enum kind kind, const char *text,
                                   struct buffer *copy, remit_error *err);

/* shell.c: adds the path of `name` in a directory of the token's, which goes when it expires. */
MUST_CHECK remit_status call_private_path(const struct hook_call *call, const char *name,
                                          struct buffer *out, remit_error *err);

/* Adds a shell function, named as the program `remit`, that follows a line's change of directory.
 */
void shell_add_function(const char *remit, struct buffer *out);

/* The handlers, in paths.c, patch.c, shell.c, web.c, tools.c and search.c. */
typedef remit_status tool_handler(struct hook_call *call, remit_error *err);
tool_handler handle_read, handle_write, handle_replace, handle_patch, handle_shell, handle_monitor,
    handle_powershell, handle_shell_or_patch;
tool_handler handle_url, handle_prompt, handle_own_tool, handle_mcp_tool, handle_agent;
tool_handler handle_glob, handle_grep_by_globs, handle_grep_by_pattern, handle_read_many;

bool call_is_mcp(const struct hook_call *call);

#endif
