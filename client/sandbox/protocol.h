/*
 * What a caller asks of remit-supervisor, over the channel that it starts it with. Requests are
 * served in order, and MESSAGE_NOTICE may come at any time.
 *
 *   MESSAGE_CREATE   a sandbox_spec, first and once. The answer is MESSAGE_READY or MESSAGE_FAILED
 *   MESSAGE_RUN      a command_spec. The answer is MESSAGE_EXITED, perhaps after MESSAGE_DIRECTORY,
 *                    or MESSAGE_FAILED, which also ends the sandbox
 *   MESSAGE_DESTROY  ends the sandbox, as closing the channel does. The supervisor then exits
 *
 * The supervisor takes its parent's word that the token is authentic and permits the command.
 */
#ifndef SANDBOX_PROTOCOL_H
#define SANDBOX_PROTOCOL_H

#include "program/channel.h"
#include "program/packet.h"

#include <signal.h>

#define SUPERVISOR_PROGRAM "remit-supervisor"

/* Every list ends with NULL. */
struct sandbox_spec {
    struct span token;               /* from token_export */
    const char *const *settings;     /* the supervisor's environment: HOME, proxies and so on */
    const char *directory;           /* made to exist, if no grant shows it */
    const char *terminal;            /* the path of the caller's, or NULL */
    const char *const *programs;     /* to make visible: each real path, and then its link or "" */
    const char *const *words;        /* of the command, in which paths may go through links */
    const char *const *server_paths; /* these three as in struct run */
    const char *shim;
    const char *token_text;
    unsigned flags;       /* REMIT_RUN_ */
    bool shares_terminal; /* commands stay in the caller's session and process group */
};

struct command_spec {
    const char *const *argv;
    const char *const *environment;
    const char *search_path;
    const char *directory;
    const char *program;        /* its real path; NULL for a registered tool */
    const char *const *aliases; /* the links by which it was found */
    const char *line;           /* the bash line that `argv` runs, or NULL */
    int stdio[3];               /* -1 for one that is closed */
    int job; /* a channel to the caller, for MESSAGE_SIGNAL and MESSAGE_STOPPED */
    sigset_t signal_mask;
    bool reports_directory;

    /* The supervisor adds these for init: what `program` must be when it is run. */
    const char *stand_in; /* a file of the sandbox's own, or else */
    dev_t device;
    ino_t inode;
};

/* A request that has arrived. What is decoded from it points into it. */
struct incoming {
    struct message message;
    struct received_fds fds;
    struct packet packet;
};

void incoming_clear(struct incoming *incoming);

MUST_CHECK remit_status sandbox_spec_send(int channel, const struct sandbox_spec *spec,
                                          remit_error *err);
MUST_CHECK remit_status sandbox_spec_decode(struct incoming *incoming, struct sandbox_spec *out,
                                            remit_error *err);

MUST_CHECK remit_status command_spec_send(int channel, const struct command_spec *spec,
                                          remit_error *err);
MUST_CHECK remit_status command_spec_decode(struct incoming *incoming, struct command_spec *out,
                                            remit_error *err);

#endif
