/* One HTTP request to a remote MCP server. Only this file handles the credential. */
#ifndef ADAPTERS_MCP_HTTP_TRANSFER_H
#define ADAPTERS_MCP_HTTP_TRANSFER_H

#include "adapters/mcp/http/headers.h"

/* It borrows its strings. */
struct remote_server {
    const char *url;
    const char *home;
    const char *credential; /* its name, or NULL */
};

/* Makes the next request run the credential's command again. */
void remote_server_forget_secret(const struct remote_server *server);

struct transfer {
    CURL *curl; /* NULL if none is open */
    struct headers headers;
    struct buffer body;      /* makes it a POST */
    struct buffer hidden[2]; /* the secret and its Basic form, as JSON spells them */
    bool is_sent;
};

void transfer_clear(struct transfer *transfer);

/* Makes `curl`, with the `headers` and `body` so far, and with the credential. */
MUST_CHECK remit_status transfer_open(struct transfer *transfer, struct remote_server *server,
                                      remit_error *err);

/* Overwrites each echo of its credential in JSON that document_write() made. */
void transfer_hide_secret(const struct transfer *transfer, struct buffer *json);

/* 0 if no answer has begun. */
long transfer_status(const struct transfer *transfer);
bool transfer_has_events(const struct transfer *transfer);

/* The value of one of the answer's headers, or NULL. */
const char *transfer_header(const struct transfer *transfer, const char *name);

/* Says why it brought no answer. The text has nothing that the server wrote. */
void transfer_explain(const struct transfer *transfer, CURLcode result, remit_error *out);

#endif
