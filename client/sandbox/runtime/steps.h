/* The steps that init and a command's process take. */
#ifndef SANDBOX_RUNTIME_STEPS_H
#define SANDBOX_RUNTIME_STEPS_H

#include "program/confine.h"
#include "sandbox/protocol.h"
#include "sandbox/runtime/runtime.h"

/* root.c: makes the view the root. `parts` gets a writable mount of VIEW_PARTS, and starts at -1.
 */
MUST_CHECK remit_status root_build(const struct runtime *runtime, int *parts, remit_error *err);

/* masks.c: makes the files that masks are mounted from, after VIEW_PARTS. */
MUST_CHECK bool masks_make(int root, const struct view *view);

/* Mounts a MOUNT_MASK or a MOUNT_SELF, which is the view's `index`th. */
MUST_CHECK bool masks_mount(int root, const struct mount *mount, size_t index);

/* Puts back the masks that the host has removed, by replacing the files under them. */
MUST_CHECK remit_status masks_repair(const struct runtime *runtime, remit_error *err);

/* landlock.c: the rules for the view, and those for this process's standard streams. */
MUST_CHECK remit_status landlock_prepare(const struct runtime *runtime, struct ruleset *out,
                                         remit_error *err);
void landlock_allow_stdio(const struct ruleset *ruleset);

/* filter.c. `guards_group`: the process group has outsiders that nothing else protects. */
MUST_CHECK remit_status filter_confine(bool is_supervised, bool guards_group, remit_error *err);

/* From here on, each call that would change a file waits for `listener`, which starts at -1. */
MUST_CHECK remit_status filter_trap_changes(int *listener, remit_error *err);

/* update.c: serves one request of the supervisor's. */
MUST_CHECK remit_status update_serve(const struct runtime *runtime, remit_error *err);

/* The supervisor's requests for a graft, and for more links in the home. */
MUST_CHECK remit_status update_graft(int channel, const struct buffer *fields, int tree,
                                     remit_error *err);
MUST_CHECK remit_status update_home_links(int channel, json_t *links, remit_error *err);

/* graft_mount.c: describes a mount of a graft. */
void update_add_mount(struct buffer *fields, const struct mount *mount);

/*
 * The directory of `path`, made if need be, through a writable copy of its mount. Only for the
 * sandbox's own directories.
 */
MUST_CHECK int update_open_parent(int root, const char *path);
MUST_CHECK remit_status graft_mount(struct view *view, int root, struct packet *packet, int tree,
                                    remit_error *err);

/* command.c: makes the private home's links into the real one. */
void command_link_home(json_t *links);

/* Confines this process, which has a session of its own. */
MUST_CHECK remit_status command_confine(const struct runtime *runtime, remit_error *err);

/* After that: runs the command in this process, or reports why it cannot. */
_Noreturn void command_become(const struct runtime *runtime, const struct command_spec *command);

/* In place of those two: confines this process, and becomes the command that `channel` brings. */
_Noreturn void command_await(const struct runtime *runtime, int channel);

/* spawner.c: `channel` takes a MESSAGE_RUN for each command. It does not block. */
MUST_CHECK remit_status spawner_start(const struct runtime *runtime, pid_t *pid, int *channel,
                                      remit_error *err);

/* What a command says before it starts. False if none has. */
struct spawned {
    int number;
    pid_t pid;
};
MUST_CHECK bool spawner_read(int channel, struct spawned *out);

/*
 * freezer.c, in a child of init: stops every other process in the sandbox, for as long as this one
 * lives. It returns only a failure.
 */
MUST_CHECK remit_status freezer_run(remit_error *err);

#endif
