/* The commands that init has started, until they end. */
#ifndef SANDBOX_RUNTIME_COMMANDS_H
#define SANDBOX_RUNTIME_COMMANDS_H

#include "sandbox/runtime/steps.h"

#include <poll.h>

enum {
    COMMANDS_MAX = 128
};

/* A caller that shares its terminal stops with the command, and answers with SIGCONT. */
struct running_command {
    int number; /* 0 if there is none */
    pid_t pid;  /* 0 until a kept command has said what it is */
    int job;    /* these two as in struct command_spec; `job` is -1 once the caller has gone */
    int reports;
    bool is_kept;
    char directory_file[sizeof VIEW_FINAL_DIRECTORY + ID_SIZE];
    int stop_signal; /* 0 while it runs */
    bool stop_is_reported;
    bool awaits_answer;
    int to_standby; /* on which its process says that it has the request, unless it is kept */
};

struct commands {
    const struct runtime *runtime;
    struct running_command items[COMMANDS_MAX];
    int started;
    pid_t spawner; /* 0 if there is none */
    int to_spawner;
    pid_t standby; /* the process that waits to become a command that is not kept, or 0 */
    int to_standby;
};

/* Starts the standby, so that it confines itself while the supervisor records its command. */
MUST_CHECK remit_status commands_prepare(struct commands *commands, remit_error *err);

/* A command that cannot start is told so on its own channel. */
MUST_CHECK remit_status commands_start(struct commands *commands, struct incoming *request,
                                       remit_error *err);

/* Takes what waitpid(2) has said of a child. */
void commands_note_status(struct commands *commands, pid_t child, int wait_status);

/* The first fills `events`, and the second serves them after poll(2). */
enum {
    COMMAND_EVENTS = COMMANDS_MAX + 1
};
void commands_list_events(const struct commands *commands, struct pollfd events[COMMAND_EVENTS]);
void commands_serve(struct commands *commands, const struct pollfd events[COMMAND_EVENTS]);

/* Is nothing left of any command? */
bool commands_are_idle(const struct commands *commands);

#endif
