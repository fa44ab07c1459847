/*
 * The standard streams of a kept command. What it leaves running must hold neither the caller's
 * terminal nor its output, so those are relayed while the command runs.
 */
#ifndef SANDBOX_STREAMS_H
#define SANDBOX_STREAMS_H

#include "sandbox/client.h"

#include <pthread.h>
#include <termios.h>

struct stream_relay {
    int from;
    int to;
    int stop; /* these three are those of struct streams */
    int abandon;
    int done;
    int os_error; /* of a write, unless only its reader had gone */
    int inner;    /* the command's end, until it has been passed on; or -1 */
    bool is_input;
    bool owns_source; /* `from` is a pipe's end */
    bool has_ended;
    bool has_thread;
    pthread_t thread;
};

/* Start it zeroed. */
struct streams {
    struct stream_relay relays[3];
    size_t count;
    bool has_started;
    int stop;    /* readable once the command has ended */
    int abandon; /* readable once the rest of its output is given up */
    int done;    /* readable when a relay has ended */
    size_t running;
    int terminal; /* the caller's, or -1 */
    int master;   /* of the command's terminal; borrowed */
    bool is_raw;
    struct termios modes;
};

/* Replaces each of `stdio` that needs it. */
MUST_CHECK remit_status streams_prepare(struct streams *streams,
                                        const struct supervisor *supervisor, int stdio[3],
                                        remit_error *err);

/* Starts to copy, once the command has been sent. */
MUST_CHECK remit_status streams_relay(struct streams *streams, remit_error *err);

/* Gives the command's terminal the size of the caller's. */
void streams_copy_size(const struct streams *streams);

/* Once the command has ended. False while its output is still being passed on. */
bool streams_wind_down(struct streams *streams);

/* Gives up what is left of that, and leaves its children's output to the supervisor. */
MUST_CHECK remit_status streams_finish(struct streams *streams, const struct supervisor *supervisor,
                                       remit_error *err);
void streams_clear(struct streams *streams);

#endif
