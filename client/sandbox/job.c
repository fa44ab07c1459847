#include "sandbox/job.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* The last ones stop a process. They stop only the caller of a kept command. */
enum {
    STOP_SIGNALS = 3,
    LAST_OUTPUT_MS = 1000
};
static const int relayed_signals[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                      SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};

void job_open_terminal(struct job *job)
{
    if (job->stands_in && job->streams == NULL)
        job->terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

/* A kept command inherits no ignored signal, so under nohup it is not sent a hangup. */
static bool is_relayed(const struct job *job, size_t index)
{
    struct sigaction action;
    if (job->streams == NULL)
        return true;
    if (relayed_signals[index] == SIGHUP)
        return sigaction(SIGHUP, NULL, &action) != 0 || action.sa_handler != SIG_IGN;
    return index < COUNT(relayed_signals) - STOP_SIGNALS;
}

remit_status job_start(struct job *job, const struct supervisor *supervisor,
                       struct command_spec *command, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    job->channel = ends[0];
    SCOPED_FD far_end = ends[1];
    command->job = far_end;

    sigset_t relayed;
    sigemptyset(&relayed);
    for (size_t i = 0; job->stands_in && i < COUNT(relayed_signals); i++)
        if (is_relayed(job, i))
            sigaddset(&relayed, relayed_signals[i]);
    job->signals = signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK);
    if (job->signals < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot take over the signals");
    pthread_sigmask(SIG_BLOCK, &relayed, &job->old_mask);
    command->signal_mask = job->old_mask;
    return supervisor_run_command(supervisor, command, err);
}

static void send_signal(struct job *job, int number)
{
    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM ||
        number == SIGKILL)
        job->ending_signal = number;
    channel_send(job->channel, MESSAGE_SIGNAL, number, -1);
}

static void relay_signal(struct job *job)
{
    struct signalfd_siginfo info;
    if (read(job->signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGWINCH && job->streams != NULL)
        streams_copy_size(job->streams);
    /* What a terminal sends to the whole group has reached the command already. */
    const bool had_it = job->terminal >= 0 && info.ssi_code == SI_KERNEL &&
                        info.ssi_signo != SIGHUP && info.ssi_signo != SIGALRM;
    if (!had_it)
        send_signal(job, (int)info.ssi_signo);
}

/* False once there are no more. */
static bool relay_asked_signal(struct job *job)
{
    unsigned char number = 0;
    if (read(job->asked_signals, &number, 1) != 1)
        return false;
    send_signal(job, number);
    return true;
}

/* The shell knows only this process, so it stops and continues with the command. */
static void stop_too(int signal, int channel)
{
    /*
     * SIGTSTP stays blocked. Otherwise a Ctrl-Z just after `fg` would stop this process before the
     * command, which could then read what is typed at the shell's prompt.
     */
    signal = signal == SIGTSTP ? SIGSTOP : signal;
    sigset_t one;
    sigset_t before;
    sigemptyset(&one);
    sigaddset(&one, signal);
    /* Raised while it is blocked, it joins one from the terminal that may still be pending. */
    kill(getpid(), signal);
    pthread_sigmask(SIG_UNBLOCK, &one, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    channel_send(channel, MESSAGE_SIGNAL, SIGCONT, -1);
}

static remit_status await_exit(struct job *job, struct supervisor *supervisor, int *wait_status,
                               char *directory, remit_error *err)
{
    enum {
        ANSWERS,
        STOPS,
        SIGNALS,
        ASKED
    };
    struct pollfd events[] = {[ANSWERS] = {supervisor->channel, POLLIN},
                              [STOPS] = {job->channel, POLLIN},
                              [SIGNALS] = {job->signals, POLLIN},
                              [ASKED] = {job->asked_signals, POLLIN}};
    for (struct message message;;) {
        if (poll(events, COUNT(events), -1) < 0)
            continue;
        if (events[SIGNALS].revents != 0)
            relay_signal(job);
        if (events[ASKED].revents != 0 && !relay_asked_signal(job))
            events[ASKED].fd = -1;
        if (events[STOPS].revents != 0) {
            if (channel_receive(job->channel, &message, NULL))
                stop_too(message.number, job->channel);
            else
                events[STOPS].fd = -1;
        }
        if (events[ANSWERS].revents == 0)
            continue;
        TRY(supervisor_read_answer(supervisor, &message, err));
        if (message.type == MESSAGE_DIRECTORY && directory != NULL)
            memcpy(directory, message.error.message, strlen(message.error.message) + 1);
        if (message.type == MESSAGE_EXITED) {
            *wait_status = message.number;
            return REMIT_OK;
        }
    }
}

/* False if the output is given up, as a signal would have ended a command that waited to write. */
static bool await_output(struct job *job, bool is_cut_short)
{
    enum {
        DONE,
        SIGNALS,
        ASKED
    };
    struct pollfd events[] = {[DONE] = {job->streams->done, POLLIN},
                              [SIGNALS] = {job->signals, POLLIN},
                              [ASKED] = {job->asked_signals, POLLIN}};
    for (job->ending_signal = 0; !streams_wind_down(job->streams);) {
        const bool is_hurried = is_cut_short || job->ending_signal != 0;
        if (poll(events, COUNT(events), is_hurried ? LAST_OUTPUT_MS : -1) == 0)
            return false;
        if (events[SIGNALS].revents != 0)
            relay_signal(job);
        if (events[ASKED].revents != 0 && !relay_asked_signal(job))
            events[ASKED].fd = -1;
    }
    return true;
}

remit_status job_wait(struct job *job, struct supervisor *supervisor, int *wait_status,
                      char *directory, remit_error *err)
{
    const remit_status status = await_exit(job, supervisor, wait_status, directory, err);
    if (job->streams == NULL)
        return status;
    /* A command may take SIGINT and go on. */
    const int sent = status == REMIT_OK && job->ending_signal == SIGINT && WIFEXITED(*wait_status)
                         ? 0
                         : job->ending_signal;
    if (!await_output(job, status != REMIT_OK || sent != 0))
        *wait_status = W_EXITCODE(0, job->ending_signal != 0 ? job->ending_signal : sent);
    const remit_status written =
        streams_finish(job->streams, supervisor, status == REMIT_OK ? err : NULL);
    return status == REMIT_OK ? written : status;
}

/* A shell in the sandbox cannot name the caller's group, so it cannot give the terminal back. */
static void reclaim_terminal(int terminal)
{
    pid_t owner = tcgetpgrp(terminal);
    if (owner > 0 && owner != getpgrp() && kill(-owner, 0) != 0 && errno == ESRCH)
        tcsetpgrp(terminal, getpgrp());
}

void job_clear(struct job *job)
{
    if (job->signals >= 0) {
        /* A signal that was meant for the command must not replace its status now. */
        for (struct signalfd_siginfo late; read(job->signals, &late, sizeof late) > 0;)
            continue;
        if (job->terminal >= 0)
            reclaim_terminal(job->terminal);
        pthread_sigmask(SIG_SETMASK, &job->old_mask, NULL);
    }
    fd_clear(&job->signals);
    fd_clear(&job->channel);
    fd_clear(&job->terminal);
}
