/*
 * One HTTP call through libcurl, for the clients of remitd and for remitd's own calls. No redirect
 * is followed, so the URL that was checked is the one that answers.
 */
#ifndef SERVICE_HTTP_CALL_H
#define SERVICE_HTTP_CALL_H

#include "base/buffer.h"

#include <curl/curl.h>

struct http_call {
    const char *url;
    const char *body;       /* NULL for a GET */
    const char *user_agent; /* or NULL */
    const char *ca_file;    /* NULL: the system's authorities */
    bool skips_proxy;
    long timeout; /* in seconds */
    size_t answer_max;
    bool (*should_stop)(void *context); /* asked about once a second, unless it is NULL */
    void *context;

    struct buffer answer; /* `failed` is set if it is too long */
    long status;
    int64_t retry_after; /* in seconds, which libcurl also makes of a date */
};

/* Options that the caller has set on `curl` apply too. It may be repeated. */
CURLcode http_call_perform(struct http_call *call, CURL *curl);

void http_call_clear(struct http_call *call);

#endif
