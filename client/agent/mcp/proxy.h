/* The MCP proxy: between a client on the standard streams, and a server that it starts. */
#ifndef MCP_PROXY_H
#define MCP_PROXY_H

#include "agent/mcp/methods.h"
#include "agent/mcp/server.h"

/*
 * Serves until the client or the server has gone. `home` and `token_file` may be NULL. Without a
 * usable token it refuses each request, and goes on.
 */
MUST_CHECK remit_status proxy_run(const struct server_command *command, const char *home,
                                  const char *token_file, remit_error *err);

/* The rest is shared by the parts of the proxy. */

struct proxy {
    const struct server_command *command;
    const char *home;
    const char *token_file;
    remit_token *token; /* NULL if there is none that verifies */
    struct token_source source;
    int presence;
    remit_error outage; /* why no server runs */
    bool server_died;

    struct link client;
    struct server server;
    json_t *handshake; /* the client's `initialize`, for a server that is started again */
    json_t *pending;   /* by id, the client's requests that have no answer yet */
    json_t *lookups;   /* by id, the proxy's own requests */
    json_t *asked;     /* the ids of the server's requests that have no answer yet */
};

/* relay.c */
void relay_from_client(struct proxy *proxy, struct span line);
void relay_from_server(struct proxy *proxy, struct span line);

/* Answers each pending request with a refusal. Subscriptions are kept unless it is `for_good`. */
void relay_refuse_pending(struct proxy *proxy, const char *reason, bool for_good);

/* Brings a new server to where the client has got with the last. */
void relay_resume(struct proxy *proxy);

/* Tells the client that its tools may have changed. */
void relay_announce_tools(struct proxy *proxy);

#endif
