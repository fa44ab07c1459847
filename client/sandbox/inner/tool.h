/* Starting a registered tool or server outside the sandbox, with nothing of the caller's. */
#ifndef SANDBOX_INNER_TOOL_H
#define SANDBOX_INNER_TOOL_H

#include "base/document.h"
#include "verify/verifier.h"

/* As decide_registered_call() fills it. Start `pinned` at -1. */
struct registered_tool {
    json_t *record;
    int pinned;
};

void registered_tool_clear(struct registered_tool *tool);

/* Is it a whole `remit mcp` line, which checks each call itself? */
bool registered_tool_is_proxy(const json_t *record);

/* Does the token grant any tool of the MCP server `name`? The denial says what would. */
MUST_CHECK remit_status decide_server_granted(const remit_token *token, const char *name,
                                              remit_error *err);

struct tool_launch {
    const char *directory;        /* a real path */
    const char *const *arguments; /* NULL, or those after the tool's own */
    const remit_token *token;     /* NULL if the tool gets none */
    const char *token_text;
    const char *token_file; /* NULL, or where it is renewed */
};

/* Replaces this process with the tool. It returns only after a failure, with errno set. */
void registered_tool_exec(const struct registered_tool *tool, const struct tool_launch *launch);

#endif
