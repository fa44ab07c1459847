/* The inside of a remit_service, which connect.c fills and call.c uses. */
#ifndef SERVICE_HANDLE_H
#define SERVICE_HANDLE_H

#include "base/document.h"

#include <curl/curl.h>
#include <signal.h>

enum {
    POLLED_ROUTE_COUNT = 3
};

/* A response with Retry-After, which is returned again until that time. */
struct backoff {
    int64_t until_ms;
    remit_error answer;
};

struct remit_service {
    CURL *curl;
    char *url;               /* without a final slash */
    char *key;               /* or a JWT; NULL sends none */
    char *key_path;          /* of a JWT's file, which is read again for each call */
    char *login_home;        /* if the key comes from that home's login */
    char *client;            /* which a JWT acts as, if it was named */
    json_t *clients;         /* those that it matches, once the service has asked for a choice */
    const char *roles[2];    /* the one role that the handle is for, if there is one, and NULL */
    int64_t next_refresh_ms; /* until then, a refusal does not refresh the login again */
    char *subject_token;
    json_t *requesters;   /* by the id of a pending request, the subject token that it came with */
    json_t *problem_type; /* of the last call, if the service refused it */
    const volatile sig_atomic_t *interrupt;
    bool is_local;
    bool is_cleartext;             /* plain HTTP beyond loopback */
    struct buffer ca_certificates; /* empty: the system's */
    char *own_home;                /* of the running remitd that gave the URL, else NULL */
    struct backoff backoffs[POLLED_ROUTE_COUNT];
};

/* Adds the trimmed content of a one-line file in the home. */
MUST_CHECK remit_status service_read_setting(const char *home, const char *name, struct buffer *out,
                                             remit_error *err);

MUST_CHECK remit_status bearer_read_file(remit_service *service, const char *file,
                                         remit_error *err);

/* Brings the key up to date before a call, or after one that refused it. */
MUST_CHECK remit_status bearer_update(remit_service *service, bool was_refused, bool *is_new,
                                      remit_error *err);

/* The named client, else a login's only one with the role that `target` is for, else NULL. */
const char *bearer_choose_client(const remit_service *service, const char *target);

/* The error that lists the matching clients. */
MUST_CHECK remit_status bearer_ask_for_client(const remit_service *service, remit_error *err);

#endif
