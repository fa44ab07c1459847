/*
 * remit-egress: the one process that reads what a sandbox sends to the network, and what comes
 * back. It holds no token, and first gives up files, connections and capabilities.
 */
#include "egress/authority.h"
#include "egress/dns.h"
#include "egress/proxy.h"
#include "egress/supervisor.h"
#include "egress/tls.h"
#include "program/channel.h"
#include "program/confine.h"
#include "program/egress_protocol.h"
#include "program/helper.h"
#include "program/thread.h"

#include <stdio.h>
#include <sys/mman.h>

extern const struct sock_fprog egress_filter[1];

enum {
    CHANNEL,
    SOCKET
};

struct job {
    struct message message;
    struct received_fds fds;
};

static void *serve_job(void *context)
{
    struct job *job = context;
    const int socket = job->fds.items[SOCKET];
    SCOPED(supervisor_end) supervisor = {job->fds.items[CHANNEL]};
    const struct proxy_host host = supervisor_as_host(&supervisor);
    struct endpoint target = {.port = (uint16_t)job->message.number, .path = ""};
    memcpy(target.host, job->message.error.message, sizeof target.host - 1);
    if (job->message.type == MESSAGE_PROXY)
        proxy_serve(&host, socket);
    if (job->message.type == MESSAGE_RELAY)
        proxy_serve_direct(&host, socket, &target);
    if (job->message.type == MESSAGE_NAME)
        dns_serve(socket, supervisor_look_up, &supervisor);
    received_fds_clear(&job->fds);
    free(job);
    return NULL;
}

/* A connection that finds no room is closed. */
static void start_job(const struct message *message, struct received_fds *fds)
{
    const struct job job = {*message, *fds};
    if (fds->count == SOCKET + 1 && thread_start_with(serve_job, &job, sizeof job))
        fds->count = 0;
}

static remit_status start_authority(int supervisor, const struct message *message,
                                    const struct received_fds *fds, remit_error *err)
{
    const size_t len = (size_t)message->number;
    const char *trusted = mmap(NULL, len, PROT_READ, MAP_PRIVATE, fds->items[0], 0);
    if (trusted == MAP_FAILED)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot read the host's authorities");
    tls_set_trusted((struct span){trusted, len});
    SCOPED(buffer) certificate = {0};
    TRY(authority_create(strtoll(message->error.message, NULL, 10), &certificate, err));
    if (!channel_send_data(supervisor, &(struct message){MESSAGE_READY}, buffer_span(&certificate),
                           -1))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot pass on the sandbox's authority");
    return REMIT_OK;
}

/* False once the supervisor has gone. */
static bool serve_supervisor(int supervisor)
{
    struct message message;
    SCOPED(received_fds) fds = {0};
    remit_error error;
    if (!channel_receive_fds(supervisor, &message, &fds))
        return false;
    if (message.type != MESSAGE_AUTHORITY)
        start_job(&message, &fds);
    else if (start_authority(supervisor, &message, &fds, &error) != REMIT_OK)
        channel_send_error(supervisor, MESSAGE_FAILED, &error);
    return true;
}

static remit_status confine(remit_error *err)
{
    int version = 0;
    SCOPED(ruleset) nothing = {.fd = -1};
    TRY(capabilities_drop(err));
    TRY(landlock_find_version(&version, err));
    TRY(ruleset_create(version, true, &nothing, err));
    TRY(ruleset_enforce(&nothing, err));
    return seccomp_enforce(egress_filter, err);
}

int main(void)
{
    if (!helper_begin(EGRESS_PROGRAM, 1)) {
        (void)fputs(EGRESS_PROGRAM ": this is a part of remit; run that instead\n", stderr);
        return 2;
    }
    /* Signals from the terminal are for the command. */
    setsid();
    remit_error error;
    if (confine(&error) != REMIT_OK) {
        channel_send_error(HELPER_FIRST_FD, MESSAGE_FAILED, &error);
        _exit(EXIT_FAILURE);
    }
    channel_send(HELPER_FIRST_FD, MESSAGE_READY, 0, -1);
    while (serve_supervisor(HELPER_FIRST_FD))
        continue;
    _exit(EXIT_SUCCESS);
}
