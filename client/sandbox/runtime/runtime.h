/*
 * The inside of a sandbox. Init is its PID 1: it builds the root from a view, and then starts the
 * commands that the supervisor sends. When init ends, the kernel ends all the rest.
 *
 *   on `requests`   MESSAGE_RUN, MESSAGE_FREEZE, MESSAGE_THAW, MESSAGE_IDLE; and MESSAGE_SOCKET,
 *                   which init answers with a socket of the family `number` in the sandbox's
 * network on `updates`    see update.h on `reports`    MESSAGE_READY once, which carries the root,
 * and in a supervised view a writable mount of VIEW_PARTS; MESSAGE_IDLE with the `number` that
 * asked, if no process is left; MESSAGE_NOTICE; and MESSAGE_FAILED before it ends on a command's
 * own `reports` MESSAGE_LISTENER in a supervised view; then MESSAGE_EXITED, perhaps after
 *                   MESSAGE_DIRECTORY, or MESSAGE_FAILED
 */
#ifndef SANDBOX_RUNTIME_RUNTIME_H
#define SANDBOX_RUNTIME_RUNTIME_H

#include "sandbox/plan/view.h"

enum {
    SOCKET_TYPE_SHIFT = 8 /* the `number` of MESSAGE_SOCKET has the family, and above it the type */
};

struct runtime {
    struct view *view; /* init adds to the mounts of its own copy */
    int landlock_version;
    int64_t shared_memory_size;
    const char *terminal; /* these two as in struct sandbox_spec */
    bool shares_terminal;
    bool is_lasting;     /* its view may be widened */
    uint16_t proxy_port; /* 0 if there is no network */

    json_t *tool_names; /* of the registered tools that can be called, or NULL */
    const char *shim;
    int broker_listener; /* init binds it */

    int requests; /* init's ends of its channels */
    int reports;
    int updates;
};

/* The file of the view's `index`th mount, if that is a watched mask. It starts unreadable. */
struct watched_mask {
    char path[sizeof VIEW_PARTS "/hidden-18446744073709551615"];
};
struct watched_mask watched_mask(size_t index);

/* Forks init into new namespaces. Gives -1 on failure. */
MUST_CHECK pid_t init_start(const struct runtime *runtime, remit_error *err);

#endif
