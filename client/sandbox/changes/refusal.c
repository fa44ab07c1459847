/* Making a refusal seen: a receipt, and a line on the standard error of whoever was refused. */
#include "sandbox/changes/state.h"

#include "base/clock.h"
#include "base/file.h"
#include "sandbox/run.h"

#include <fcntl.h>
#include <poll.h>
#include <time.h>

enum {
    EXPLANATIONS_MAX = 50, /* for each command, and in each minute */
    WRITE_WAIT_NS = 100 * 1000 * 1000
};

struct explanation {
    int stream;
    struct buffer line;
};

static void *write_explanation(void *context)
{
    struct explanation *explanation = context;
    const bool ignored = file_write_fd(explanation->stream, buffer_span(&explanation->line));
    (void)ignored;
    fd_clear(&explanation->stream);
    buffer_clear(&explanation->line);
    free(explanation);
    return NULL;
}

static bool takes_text(int stream)
{
    struct stat info;
    struct pollfd room = {stream, POLLOUT};
    return fstat(stream, &info) == 0 && (info.st_mode & S_IFMT) != 0 && poll(&room, 1, 0) == 1 &&
           room.revents == POLLOUT;
}

/* The stream's flags are the command's own, so a thread writes, and is left behind if it blocks. */
static bool explain_on(int stream, const char *message)
{
    struct explanation *explanation = takes_text(stream) ? calloc(1, sizeof *explanation) : NULL;
    if (explanation == NULL)
        return false;
    explanation->stream = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    buffer_printf(&explanation->line, "remit: %s\n", message);
    pthread_t writer;
    if (pthread_create(&writer, NULL, write_explanation, explanation) != 0) {
        buffer_clear(&explanation->line);
        write_explanation(explanation);
        return false;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += WRITE_WAIT_NS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    if (pthread_timedjoin_np(writer, NULL, &deadline) != 0)
        pthread_detach(writer);
    return true;
}

/* Every terminal but those that were made inside is taken for the caller's. */
static bool is_harness_screen(const struct changes *changes, int stream)
{
    struct stat terminal;
    struct stat own;
    return (changes->setup.flags & RUN_LEAVES_TERMINAL) != 0 && isatty(stream) &&
           (fstat(stream, &terminal) != 0 ||
            fstatat(changes->setup.root, "dev/pts", &own, 0) != 0 || terminal.st_dev != own.st_dev);
}

static void explain(struct changes *changes, int stream, const char *message)
{
    const int64_t now = clock_awake_ms();
    if (changes->explanations == 0 || now - changes->explained_since_ms >= (int64_t)MINUTE * 1000) {
        changes->explanations = 0;
        changes->explained_since_ms = now;
    }
    if (changes->explanations > EXPLANATIONS_MAX)
        return;
    if (changes->explanations++ == EXPLANATIONS_MAX)
        message = "more is refused; only the receipts will tell of it. See remit audit, or remit "
                  "why inside";
    if (is_harness_screen(changes, stream) || !explain_on(stream, message))
        changes->setup.view->notify(message);
}

static bool is_repeat(struct changes *changes, const struct refusal *refusal)
{
    if (refusal->process <= 0)
        return false;
    const uint64_t hash = path_hash(changes, refusal->path, (uint64_t)refusal->process);
    const unsigned flag = 1U << refusal->kind;
    const bool is_known = (hash_set_get(&changes->on_record, hash) & flag) != 0;
    hash_set_add(&changes->on_record, hash, flag);
    return is_known;
}

void refusal_report(struct changes *changes, const struct refusal *refusal)
{
    if (is_repeat(changes, refusal))
        return;
    json_auto_t *details = json_pack("{s:s}", "run", changes->run);
    const struct audit_event event = {kind_name(refusal->kind), .target = refusal->path,
                                      .details = details};
    const bool is_raised = privileges_raise(changes);
    /* A receipt that is lost leaves a mark for the task's summary. */
    const remit_status ignored = receipt_write(&changes->context, &event, refusal->reason, NULL);
    (void)ignored;
    privileges_lower(is_raised);
    explain(changes, refusal->error_stream, refusal->reason->message);
}

void refusal_report_to(struct changes *changes, struct thread *thread, enum kind kind,
                       const char *path, const remit_error *reason)
{
    SCOPED_FD stream = thread_take_fd(thread, STDERR_FILENO);
    const pid_t process = (pid_t)thread_status(thread, "Tgid", 10);
    refusal_report(changes, &(struct refusal){kind, path, reason, process, stream});
}
