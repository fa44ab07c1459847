/* From MCP 2026-07-28, headers repeat parts of each message, for gateways to route by. */
#ifndef ADAPTERS_MCP_HTTP_MIRROR_H
#define ADAPTERS_MCP_HTTP_MIRROR_H

#include "adapters/mcp/http/headers.h"

/* The version that a message of that generation names, or NULL. */
const json_t *mirror_version(const json_t *message);

/*
 * Notes in the object `mirrored` which arguments each of the listed `tools` wants in headers. A
 * tool that asks for an invalid header is taken out of the list, and reported.
 */
void mirror_note_tools(json_t *mirrored, json_t *tools, void (*notify)(const char *message));

void mirror_add_headers(struct headers *headers, const json_t *mirrored, const json_t *message);

#endif
