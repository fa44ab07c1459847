#include "sandbox/inner/session.h"

#include "base/text.h"
#include "base/tree.h"
#include "program/channel.h"
#include "sandbox/inner/refusals.h"
#include "scope/path.h"
#include "verify/decision.h"
#include "verify/state/home.h"
#include "verify/transfer.h"
#include "verify/typed.h"

#include <fcntl.h>
#include <stdio.h>

/* Only supervisors and these processes have it, so no command can set it back. */
#define DEPTH_VARIABLE "REMIT_DEPTH"

#define INHERITED_OPTIONS (REMIT_RUN_FIXED_VIEW | REMIT_RUN_NO_UNDO | REMIT_RUN_BLANK_ENV)
#define INHERITED_FLAGS (RUN_WATCHES_PROGRAMS | RUN_LEAVES_TERMINAL)

enum {
    DEPTH_MAX = 8
};

enum {
    SETUP_FD_PACKET,
    SETUP_FD_CALL,
    SETUP_FD_ROOT,
    SETUP_FD_REFUSALS,
    SETUP_FD_COUNT
};

static struct {
    bool is_active;
    int channel;
    int64_t depth; /* of the calling sandbox, from 0 */
    struct packet packet;
    struct inner_setup setup;
    struct inner_call call;
    struct request_context caller;
    struct resolved_path start; /* of the command that it runs */
} session;

remit_status inner_setup_send(int channel, const struct inner_setup *setup, int call, int root,
                              int refusals, remit_error *err)
{
    SCOPED(buffer) token = {0};
    SCOPED(buffer) fields = {0};
    SCOPED_FD packet = -1;
    token_export(setup->token, &token);
    TRY(buffer_check(&token, err));
    packet_add(&fields, "token", token.data, token.len);
    packet_add(&fields, "flags", &setup->flags, sizeof setup->flags);
    packet_add_string(&fields, "token_text", setup->token_text);
    packet_add_string(&fields, "token_file", setup->token_file);
    packet_add_string(&fields, "directory", setup->directory);
    TRY(packet_to_file(&fields, &packet, err));
    const int fds[SETUP_FD_COUNT] = {packet, call, root, refusals};
    if (!channel_send_message(channel, &(struct message){MESSAGE_CALL}, fds, COUNT(fds)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot pass the call on");
    return REMIT_OK;
}

static remit_status read_setup(int fd, remit_error *err)
{
    struct inner_setup *setup = &session.setup;
    TRY(packet_read(fd, &session.packet, err));
    setup->token_text = packet_get(&session.packet, "token_text").data;
    setup->token_file = packet_get(&session.packet, "token_file").data;
    setup->directory = packet_get(&session.packet, "directory").data;
    if (setup->token_text == NULL || setup->directory == NULL ||
        !packet_copy(&session.packet, "flags", &setup->flags, sizeof setup->flags))
        return FAIL_INPUT(err, "the broker's request is malformed");
    remit_token *token = NULL;
    TRY(token_import(packet_get(&session.packet, "token"), &token, err));
    setup->token = token;
    return REMIT_OK;
}

/* NULL removes it. */
static bool replace_variable(const char *name, const char *value)
{
    return (value != NULL ? setenv(name, value, 1) : unsetenv(name)) == 0;
}

/* The files that the old values named are reserved in the sandbox's token already. */
static remit_status set_own_environment(remit_error *err)
{
    const struct inner_setup *setup = &session.setup;
    const char *depth = home_setting(DEPTH_VARIABLE);
    if (depth != NULL && !text_to_number(span_of(depth), DEPTH_MAX, &session.depth))
        session.depth = DEPTH_MAX;
    char deeper[sizeof "-2147483648"];
    (void)snprintf(deeper, sizeof deeper, "%d", (int)session.depth + 1);
    if (!replace_variable("REMIT_HOME", token_home(setup->token)) ||
        !replace_variable("REMIT_TOKEN_FILE", setup->token_file) ||
        !replace_variable("REMIT_TOKEN", setup->token_file == NULL ? setup->token_text : NULL) ||
        !replace_variable("REMIT_KEY_FILE", NULL) || !replace_variable(DEPTH_VARIABLE, deeper))
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

/* This process's NAME=VALUE for the name of `variable`, or NULL. */
static char *find_own_variable(const char *variable)
{
    const size_t len = strcspn(variable, "=") + 1;
    char **own = environ;
    while (*own != NULL && strncmp(*own, variable, len) != 0)
        own++;
    return *own;
}

/* Two of the variables name paths that a supervisor resolves on the host, so they are its own. */
static void take_caller_environment(void)
{
    char **kept = (char **)session.call.environment;
    session.caller.environment = kept;
    for (const char *const *variable = session.call.environment; *variable != NULL; variable++) {
        char *chosen = (char *)*variable;
        if (string_starts(chosen, "HOME=") || string_starts(chosen, "SSH_AUTH_SOCK="))
            chosen = find_own_variable(chosen);
        if (chosen != NULL)
            *kept++ = chosen;
    }
    *kept = NULL;
}

remit_status inner_begin(const char *channel, char ***argv, remit_error *err)
{
    SCOPED(received_fds) fds = {0};
    struct message message;
    int64_t number = -1;
    session.is_active = true;
    document_wipe_on_free();
    if (!text_to_number(span_of(channel), INT_MAX, &number) ||
        fcntl((int)number, F_SETFD, FD_CLOEXEC) != 0 ||
        !channel_receive_fds((int)number, &message, &fds) || fds.count != SETUP_FD_COUNT)
        return FAIL(err, REMIT_SETUP, INNER_PROGRAM_NAME " is started only by a sandbox's broker");
    session.channel = (int)number;
    TRY(secret_init(err));
    TRY(read_setup(fds.items[SETUP_FD_PACKET], err));
    TRY(inner_call_read(fds.items[SETUP_FD_CALL], &session.call, err));
    TRY(refusals_join(fds.items[SETUP_FD_REFUSALS], err));
    TRY(set_own_environment(err));
    take_caller_environment();
    session.caller.directory = session.call.directory;
    session.caller.root = fd_take(&fds.items[SETUP_FD_ROOT]);
    if (session.caller.root <= STDERR_FILENO)
        return FAIL(err, REMIT_SETUP, "a standard stream is closed");
    typed_set_context(&session.caller);
    *argv = (char **)session.call.argv;
    return REMIT_OK;
}

bool inner_is_active(void)
{
    return session.is_active;
}

struct request_context inner_context(const remit_token *token)
{
    struct request_context context = session.caller;
    context.token = token;
    return context;
}

remit_status inner_adopt_token(remit_token *token, remit_error *err)
{
    return session.is_active ? token_inherit(token, session.setup.token, err) : REMIT_OK;
}

/* The caller's directory, unless only its own sandbox has that. */
static remit_status choose_directory(remit_run_options *options, remit_error *err)
{
    static const struct resolved_path tmp = {"/tmp", S_IFDIR};
    struct resolved_path *start = &session.start;
    TRY(path_resolve_for(&session.caller, ".", 0, start, err));
    options->directory = start->path;
    if (path_is_within(session.setup.directory, start->path) ||
        path_is_shared(&session.caller, start->path))
        return REMIT_OK;
    if (decide_path(&(struct request_context){session.setup.token}, KIND_READ, &tmp, NULL) ==
        REMIT_OK)
        return FAIL(err, REMIT_DENIED,
                    "the working directory %.512s is this sandbox's own; run it from a granted one",
                    start->path);
    options->directory = tmp.path;
    if (!string_equal(start->path, tmp.path) && options->notify != NULL) {
        remit_error notice;
        error_set(&notice, REMIT_DENIED, 0,
                  "the working directory %.512s is this sandbox's own, so the command starts in "
                  "/tmp",
                  start->path);
        options->notify(notice.message, options->context);
    }
    return REMIT_OK;
}

remit_status inner_prepare_run(struct run *run, remit_run_options *options, remit_error *err)
{
    if (!session.is_active)
        return REMIT_OK;
    if (session.depth >= DEPTH_MAX)
        return FAIL(err, REMIT_DENIED, "sub-agents nest at most %d deep", DEPTH_MAX);
    options->flags |= REMIT_RUN_CONTEXT | (session.setup.flags & INHERITED_OPTIONS);
    options->environment = session.caller.environment;
    options->signals = session.channel;
    run->flags |= RUN_IS_INNER | (session.setup.flags & INHERITED_FLAGS);
    run->root = session.caller.root;
    return choose_directory(options, err);
}

/* A terminal that was made inside a sandbox has no name here. */
bool inner_leaves_stderr(void)
{
    char name[PATH_MAX];
    return (session.setup.flags & RUN_LEAVES_TERMINAL) != 0 &&
           ttyname_r(STDERR_FILENO, name, sizeof name) == 0;
}
