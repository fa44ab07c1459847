/* A request's headers, as libcurl takes them. A failure sticks. */
#ifndef ADAPTERS_MCP_HTTP_HEADERS_H
#define ADAPTERS_MCP_HTTP_HEADERS_H

#include "base/document.h"

#include <curl/curl.h>

struct headers {
    struct curl_slist *list;
    bool failed;
};

void headers_clear(struct headers *headers);

/* A value with a line break is a failure. */
void headers_add(struct headers *headers, const char *name, const char *value);

/* Adds a string, number or boolean of a message, encoded as MCP says. Others add nothing. */
void headers_add_json(struct headers *headers, const char *name, const json_t *value);

#endif
