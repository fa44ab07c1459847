/* Taking calls from a sandbox, each in a process of its own. All that arrives is untrusted. */
#include "sandbox/supervisor/broker.h"

#include "program/process.h"
#include "verify/transfer.h"

#include <poll.h>
#include <sodium.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    CALLS_MAX = 32,
    PAUSE_MS = 10,
    GRACE_MS = 5000
};

remit_status broker_plan(struct broker *broker, remit_error *err)
{
    if (broker->token_text == NULL)
        return REMIT_OK;
    json_auto_t *names = NULL;
    TRY(broker_list_names(broker->context.token, &names, err));
    broker->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (broker->listener < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a socket for the calls from inside");
    broker->names = json_incref(names);
    return REMIT_OK;
}

struct served_call {
    struct broker_call call;
    int sandbox;
    int shim;
    remit_token *renewed; /* these two are the call's token, once its file has another */
    struct token_source source;
};

static remit_status load_renewal(const struct broker *broker, struct token_source *source,
                                 remit_token **out)
{
    TRY(token_source_read(broker->token_file, source, NULL));
    if (source->text.len == strlen(broker->token_text) &&
        sodium_memcmp(buffer_text(&source->text), broker->token_text, source->text.len) == 0)
        return REMIT_CONFLICT;
    return token_derive(broker->context.token, buffer_span(&source->text), out, NULL);
}

/* If the file holds no renewal, the last token stays until its own end. */
static void follow_renewals(struct served_call *served)
{
    struct broker *broker = &served->call.broker;
    SCOPED(token_source) source = {0};
    remit_token *token = NULL;
    if (broker->token_file == NULL || load_renewal(broker, &source, &token) != REMIT_OK)
        return;
    remit_token_free(served->renewed);
    token_source_clear(&served->source);
    broker->context.token = served->renewed = token;
    served->source = source;
    source = (struct token_source){0};
    broker->token_text = buffer_text(&served->source.text);
}

static remit_status read_call(struct served_call *served, remit_error *err)
{
    /* The shim may have passed on its own end, so the sandbox's end must be watched too. */
    struct pollfd events[] = {{served->shim, POLLIN}, {served->sandbox, POLLIN}};
    struct received_fds *fds = &served->call.fds;
    struct message message;
    if (poll(events, COUNT(events), -1) <= 0 || events[1].revents != 0 ||
        !channel_receive_fds(served->shim, &message, fds) || message.type != MESSAGE_CALL ||
        fds->count != CALL_FD_COUNT)
        return FAIL_INPUT(err, "the call is malformed");
    for (int i = 0; i <= STDERR_FILENO; i++) {
        struct stat info;
        if (fstat(fds->items[i], &info) == 0 && S_ISDIR(info.st_mode))
            return FAIL_INPUT(err, "descriptor %d is a directory", i);
    }
    return inner_call_read(fds->items[CALL_FD_PACKET], &served->call.asked, err);
}

static remit_status start_call(struct served_call *served, remit_error *err)
{
    TRY(read_call(served, err));
    follow_renewals(served);
    if (string_equal(served->call.asked.argv[0], BROKER_OWN_NAME))
        return broker_start_remit(&served->call, err);
    return tool_start(&served->call, err);
}

/* A tool runs outside, and so is not frozen with the sandbox. */
static void pause_if_stale(struct served_call *served, bool *is_paused)
{
    remit_error error;
    follow_renewals(served);
    const bool is_dead = decide_alive(served->call.broker.context.token, &error) != REMIT_OK;
    if (is_dead != *is_paused)
        kill(-served->call.process, is_dead ? SIGSTOP : SIGCONT);
    *is_paused = is_dead;
}

/* False once the shim has gone. A `remit` passes signals on itself. */
static bool pass_signal(const struct served_call *served)
{
    const struct broker_call *call = &served->call;
    struct message message;
    sigset_t passed;
    if (!channel_receive(served->shim, &message, NULL))
        return false;
    inner_call_signals(call->asked.argv[0], &passed);
    if (sigismember(&passed, message.number) == 1)
        kill(call->control >= 0 ? call->process : -call->process, message.number);
    return true;
}

/* Once it has exited by itself, the sandbox that it started is gone too. */
static void ask_remit_to_end(const struct broker_call *call, int process)
{
    send(call->control, &(unsigned char){SIGKILL}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    kill(call->process, SIGTERM);
    poll(&(struct pollfd){process, POLLIN}, 1, GRACE_MS);
}

/* The process, and what it started, end with the shim or the sandbox. */
static int wait_for_call(struct served_call *served)
{
    const struct broker_call *call = &served->call;
    SCOPED_FD process = pidfd_open(call->process, 0);
    struct pollfd events[] = {{served->shim, POLLIN}, {served->sandbox, POLLIN}, {process, POLLIN}};
    const bool is_tool = call->control < 0;
    bool is_paused = false;
    while (process >= 0 && poll(events, COUNT(events), is_tool ? TOKEN_POLL_MS : -1) >= 0 &&
           events[1].revents == 0 && events[2].revents == 0 &&
           (events[0].revents == 0 || pass_signal(served)))
        if (is_tool)
            pause_if_stale(served, &is_paused);
    if (!is_tool && events[2].revents == 0)
        ask_remit_to_end(call, process);
    /* The process itself comes first, since it may not have made its group yet. */
    kill(call->process, SIGKILL);
    kill(-call->process, SIGKILL);
    int wait_status = SIGKILL;
    waitpid(call->process, &wait_status, 0);
    return wait_status;
}

static _Noreturn void serve_call(const struct broker *broker, int sandbox, int shim)
{
    struct served_call served = {{*broker, .control = -1}, sandbox, shim};
    remit_error error;
    if (start_call(&served, &error) != REMIT_OK) {
        channel_send_error(shim, MESSAGE_FAILED, &error);
        _exit(0);
    }
    received_fds_clear(&served.call.fds);
    channel_send(shim, MESSAGE_EXITED, wait_for_call(&served), -1);
    _exit(0);
}

void broker_main(const struct broker *broker, int sandbox)
{
    /* The standard descriptors are /dev/null here, so no descriptor that arrives is one of them. */
    const int kept[] = {0, 1, 2, broker->listener, broker->refusals, sandbox};
    descriptors_keep_only(kept, COUNT(kept));
    struct pollfd events[] = {{sandbox, POLLIN}, {broker->listener, POLLIN}};
    for (size_t calls = 0; events[0].revents == 0;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            calls--;
        /* Past the limit, calls wait in the listener's backlog. */
        const bool has_room = calls < CALLS_MAX;
        poll(events, has_room ? 2 : 1, has_room ? -1 : PAUSE_MS);
        SCOPED_FD shim = has_room ? accept4(broker->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        pid_t child = shim >= 0 ? fork() : -1;
        if (child == 0)
            serve_call(broker, sandbox, shim);
        calls += child > 0;
    }
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}
