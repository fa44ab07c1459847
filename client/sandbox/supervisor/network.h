/*
 * The sandbox has no route out. The supervisor listens on its private loopback, and makes each
 * permitted connection from outside. There is one HTTP proxy, and a forward for each granted
 * address and port. The bytes themselves go only through remit-egress.
 */
#ifndef SANDBOX_SUPERVISOR_NETWORK_H
#define SANDBOX_SUPERVISOR_NETWORK_H

#include "program/channel.h"
#include "program/egress_protocol.h"
#include "sandbox/plan/view.h"
#include "scope/host.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define JAVA_OPTIONS_VARIABLE "JAVA_TOOL_OPTIONS"

enum {
    FORWARDS_MAX = 64, /* to loopback and to addresses, which are made at launch */
    LISTENERS_MAX = 512
};

/* A proxy that this host itself must use. */
struct upstream {
    struct endpoint endpoint; /* its host is empty if there is none */
    struct buffer authorization;
};

struct network {
    _Atomic(const struct request_context *) context; /* each stays valid when it is replaced */
    bool may_renew;
    bool may_widen;            /* so it has from the start all that any token needs */
    struct buffer authorities; /* what clients trust; empty if no request can be inspected */
    const char *system_bundle;
    uint16_t proxy_port; /* 0 if the token grants no host */
    bool has_hosts;
    bool has_names; /* it grants a host that a client would look up */
    struct endpoint forwards[FORWARDS_MAX];
    size_t forward_count;
    size_t forwards_started;
    struct upstream for_tunnels;
    struct upstream for_plain_http;
    const char *bypass; /* the hosts that need no upstream, as in NO_PROXY */

    pid_t egress_pid;
    int egress; /* the channel to remit-egress; start it at -1 */
    int init;   /* for its requests, under `lock` */
    pthread_mutex_t lock;
    struct pollfd listeners[LISTENERS_MAX + 2 * FORWARDS_MAX]; /* added to under `lock` */
    atomic_size_t listener_count;
    atomic_int connections;
    atomic_int receipts_owed;
    atomic_int notices; /* in the minute `notice_minute` */
    _Atomic int64_t notice_minute;
    int64_t started_at_ms;
};

/* Start with the first three fields set. It starts remit-egress from the descriptor `program`. */
MUST_CHECK remit_status network_plan(struct network *network, int program, remit_error *err);

/* Adds what clients need to a view, after its baseline. */
MUST_CHECK remit_status network_show(const struct network *network, struct view *view,
                                     remit_error *err);

/* From now on that context decides. One thread at a time may call it. */
void network_renew(struct network *network, const struct request_context *context);

/* The threads run until the process ends. */
MUST_CHECK remit_status network_start(struct network *network, int init, remit_error *err);

/* Waits a moment for what the command sent just before it ended. */
void network_drain(struct network *network);

/* Ends remit-egress, and so every connection, and waits for their receipts. */
void network_stop(struct network *network);

/* The rest is shared by the parts of the network. */

/* A socket of the sandbox's network namespace, or -1. */
MUST_CHECK int network_inner_socket(struct network *network, int family, int type);

/* An IPv4 or IPv6 address; any name stands for 127.0.0.1. */
socklen_t network_address(const char *host, uint16_t port, struct sockaddr_storage *out);

/* Connections to `address` inside lead to `forward`, or with NULL to the proxy. */
bool network_listen(struct network *network, const char *address, uint16_t port,
                    const struct endpoint *forward);

bool network_has_listener(const struct network *network, const void *address, socklen_t len);

/* Gives remit-egress a channel of its own with `socket`, which it closes. -1 if that fails. */
MUST_CHECK int network_hand_over(struct network *network, const struct message *message,
                                 int socket);

/* Shows the user a line, unless there have been too many. */
void network_report(struct network *network, const char *text);

/* connection.c: hands `client` over to remit-egress, and returns when that is done with it. */
void connection_serve(struct network *network, const struct endpoint *forward, int client);

/* upstream.c */
MUST_CHECK remit_status upstream_configure(struct network *network, remit_error *err);

/* NULL if the host is reached directly. */
const struct upstream *upstream_for(const struct network *network, const char *host,
                                    bool is_tunnel);

struct dialled {
    const struct upstream *via; /* the one to use; afterwards NULL if `fd` leads to the host */
    int fd;
    bool is_inspected; /* no tunnel is permitted, but some requests may be; there is no `fd` */
    bool is_inside;    /* it leads to the sandbox's own server on a port that is not granted */
};

/* dial.c: decides, records and makes a connection. */
MUST_CHECK remit_status dial(struct network *network, const struct endpoint *target,
                             struct dialled *out, remit_error *err);

/* A connection to a server on the sandbox's own loopback, or -1. */
MUST_CHECK int dial_inside(struct network *network, struct endpoint target);

/* A connection for a request that has been permitted. It never leads into the sandbox. */
MUST_CHECK remit_status dial_for_request(struct network *network, const struct endpoint *target,
                                         struct dialled *out, remit_error *err);

/* trust.c: the sandbox's authority, if the token needs one, and its credentials' stand-ins. */
MUST_CHECK remit_status trust_start(struct network *network, remit_error *err);
MUST_CHECK remit_status trust_plan(const struct network *network, struct view *view,
                                   remit_error *err);

/* names.c: the resolver's files, the name server, and granted addresses on the private loopback. */
MUST_CHECK remit_status names_plan(const struct network *network, struct view *view,
                                   remit_error *err);
MUST_CHECK remit_status names_start(struct network *network, remit_error *err);
bool names_add_address(struct network *network, const char *address, size_t index);

#endif
