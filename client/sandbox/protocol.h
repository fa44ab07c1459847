/*
 * What a caller asks of remit-supervisor: over the channel that it starts it with, or over a
 * connection to a lasting sandbox. Each caller's requests are served in order, and MESSAGE_NOTICE
 * may come at any time.
 *
 *   MESSAGE_CREATE   a sandbox_spec, first and once. A sandbox that is there already takes the
 *                    token, and shows what the command needs. The answer is MESSAGE_READY, with a
 *                    terminal of the sandbox's if a kept command needs one, or MESSAGE_FAILED.
 *                    REMIT_CONFLICT means that a lasting sandbox is starting or ending: try again
 *   MESSAGE_RUN      a command_spec. The answer is MESSAGE_EXITED, perhaps after MESSAGE_DIRECTORY,
 *                    or MESSAGE_FAILED
 *   MESSAGE_STREAM   a kept command's output, which its children still write to. It is discarded
 *   MESSAGE_DESTROY  ends the sandbox. Unless that is kept, so does its creator's failure or end
 *
 * The supervisor takes its caller's word that the token is authentic and permits the command.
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
    unsigned flags;       /* REMIT_RUN_ and RUN_ */
    bool shares_terminal; /* commands stay in the caller's session and process group */
    const char *follows;  /* these four as in struct run */
    const char *home_directory;
    const char *const *variables;
    struct span ports; /* without the 0 */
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
    const char *directory_file; /* NULL, or where `line` writes the directory in which it ends */
    bool is_kept;               /* it gets a process group of its own, and `umask` */
    mode_t umask;

    /* The supervisor adds these for init: what `program` must be when it is run. */
    const char *stand_in; /* a file of the sandbox's own, or else */
    dev_t device;
    ino_t inode;
    int reports; /* a channel for what becomes of it; 0 for none */
    int number;  /* init adds this for its spawner */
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
