/* The process of an MCP server, in a token's sandbox or outside, or of the bridge to a remote one.
 */
#ifndef ADAPTERS_MCP_SERVER_H
#define ADAPTERS_MCP_SERVER_H

#include "adapters/mcp/link.h"
#include "sandbox/inner/tool.h"

struct server_command {
    const char *name; /* the SERVER of SERVER/NAME */
    const char *const *argv;
    const char *const *paths; /* as `server_paths` in struct run; NULL for no sandbox */
    void (*notify)(const char *message, void *context);
    unsigned run_flags; /* REMIT_RUN_ */
    /* For a server over HTTP, in place of `argv`. The credential may be NULL. */
    const char *url;
    const char *credential;
    bool is_registered;  /* it is the registered tool `name`, in place of `argv` and `paths` */
    const char *follows; /* NULL, or the token's file, as in struct run */
};

struct mcp_server {
    pid_t pid;   /* 0 if it does not run; then the rest means nothing */
    int process; /* readable once it has ended */
    int input;
    int output;
    struct link link;
    /* Why Remit ended its sandbox. It is shared with the child, and never unmapped. */
    remit_error *stop_reason;
};

/* Refuses, with a receipt, a token that does not grant what the server needs to start. */
MUST_CHECK remit_status server_check_token(const struct server_command *command,
                                           const remit_token *token, remit_error *err);

/* Checks and records the start of the registered server `name`. The caller always clears `out`. */
MUST_CHECK remit_status server_load_registered(const remit_token *token, const char *name,
                                               struct registered_tool *out, remit_error *err);

/* `token` may be NULL if there is no sandbox and no credential. */
MUST_CHECK remit_status server_start(const struct server_command *command, const remit_token *token,
                                     struct mcp_server *out, remit_error *err);

/* Closes its standard input. */
void server_close_input(struct mcp_server *server);

/*
 * Waits up to `timeout_ms` for `events` or the server, and does the I/O of its link. False once it
 * has ended.
 */
bool server_poll(struct mcp_server *server, bool reads, struct pollfd events[], size_t count,
                 int timeout_ms);

/* Ends it, and returns its wait status. */
int server_stop(struct mcp_server *server);

#endif
