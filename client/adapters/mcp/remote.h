/* A server over HTTP: what the proxy shares with remit-mcp-http, which speaks to it. */
#ifndef ADAPTERS_MCP_REMOTE_H
#define ADAPTERS_MCP_REMOTE_H

#include "scope/host.h"
#include "verify/state/credentials.h"

#define REMOTE_PROGRAM REMIT_HELPER_DIRECTORY "/remit-mcp-http"

/* The exit status by which it asks to be started again. */
enum {
    REMOTE_EXIT_SESSION_ENDED = 75
};

struct remote_address {
    struct endpoint endpoint;
    bool is_plain;
    struct buffer url; /* written from `endpoint`, so that libcurl finds the same host in it */
};

/* No error quotes the URL, whose query may be a secret. The caller always clears `out`. */
MUST_CHECK remit_status remote_parse_url(const char *url, struct remote_address *out,
                                         remit_error *err);
void remote_address_clear(struct remote_address *address);

/* credential_load(), for one that may go to that address. */
MUST_CHECK remit_status remote_load_credential(const struct remote_address *address,
                                               const char *home, const char *name,
                                               struct credential *out, remit_error *err);

#endif
