/*
 * The client's side of Streamable HTTP. To the proxy it is a stdio server, whose every message it
 * passes to a remote one. It decides nothing: the proxy has checked what it is sent.
 */
#ifndef ADAPTERS_MCP_HTTP_BRIDGE_H
#define ADAPTERS_MCP_HTTP_BRIDGE_H

#include "adapters/mcp/http/transfer.h"

/*
 * Serves the standard streams until the input has ended and all is answered, or `signals` is
 * readable. REMIT_EXPIRED if the server has no session for it, so that it should be started again.
 */
MUST_CHECK remit_status bridge_run(struct remote_server *server, int signals,
                                   void (*notify)(const char *message), remit_error *err);

#endif
