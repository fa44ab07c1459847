/*
 * Which call fails. Threads and processes interleave differently each time, so calls are counted
 * for each site: a place in the code, at one depth of the stack.
 */
#include "injector.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

enum {
    SITES_MAX = 16384,
    TEXT_SIZE = 4096,
    BURST = 24,
    PAGE = 4096,
    PROGRAM_SIZE_MAX = 1 << 26
};

/* Which threads are meant. Those that wake by the clock would disturb the others' sweeps. */
enum {
    ON_DEMAND = 1,
    TIMED = 2
};

/* As in faults_support.py. */
static struct shared {
    atomic_uint armed;
    atomic_uint trial;
    atomic_uint has_struck;
    unsigned repeats;    /* so many calls from each site are failed */
    unsigned strides[2]; /* one fault in so many is injected: of system calls, and of allocations */
    char fault[TEXT_SIZE];
    char crash[TEXT_SIZE];
    struct site {
        atomic_uint key;
        unsigned trial;
        unsigned calls; /* in that trial */
        unsigned faults_done;
    } sites[SITES_MAX];
} * shared;

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    pid_t timed; /* a thread's id, since a child is not timed as its parent is */
    unsigned trial;
    int cause;
    int burst;
} own;

static char *variables[3];

extern void *__libc_stack_end;

static void note_crash(const char *text)
{
    if (shared != NULL && shared->crash[0] == '\0')
        (void)snprintf(shared->crash, TEXT_SIZE, "%s", text);
}

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("FAULTS_FILE");
    const int fd = path == NULL ? -1 : open(path, O_RDWR | O_CLOEXEC);
    void *map = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    /* The lock lasts as long as the map, in forked children too. */
    if (map == MAP_FAILED || flock(fd, LOCK_SH) != 0)
        abort();
    close(fd);
    shared = map;
    /* What is used after it was freed is then garbage. */
    mallopt(M_PERTURB, 0xa5);
    size_t count = 0;
    for (char **each = environ; *each != NULL && count + 1 < sizeof variables / sizeof *each;
         each++)
        if (strstr(*each, "LD_PRELOAD=") == *each || strstr(*each, "FAULTS_FILE=") == *each)
            variables[count++] = *each;
}

static unsigned mix(unsigned hash, uintptr_t value)
{
    return (unsigned)(((hash ^ value) + 1) * 0x9e3779b97f4a7c15 >> 32);
}

static unsigned mix_text(unsigned hash, const char *text)
{
    while (*text != '\0')
        hash = mix(hash, (unsigned char)*text++);
    return hash;
}

/* Neither an offset in a page nor the depth of the stack depends on where a program is loaded. */
static struct site *find_site(const char *name, const void *caller)
{
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t top = pthread_self() > here ? pthread_self() : (uintptr_t)__libc_stack_end;
    const unsigned names = mix_text(mix_text(0, program_invocation_short_name), name);
    const unsigned key = mix(mix(names, (uintptr_t)caller % PAGE), top - here) | 1U << 31;
    for (unsigned i = 0; i < SITES_MAX; i++) {
        struct site *site = &shared->sites[(key + i) % SITES_MAX];
        unsigned found = 0;
        if (atomic_compare_exchange_strong(&site->key, &found, key) || found == key)
            return site;
    }
    note_crash("there are too many sites");
    abort();
}

static uintptr_t offset_in_program(uintptr_t address)
{
    return address - getauxval(AT_PHDR) / PAGE * PAGE;
}

/* GnuTLS 3.7 crashes when some of its own allocations fail, so its functions fail instead. */
static bool is_inside_gnutls(const void *caller)
{
    return offset_in_program((uintptr_t)caller) >= PROGRAM_SIZE_MAX &&
           strcmp(program_invocation_short_name, "remit-egress") == 0;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *text)
{
    const uintptr_t offset = offset_in_program(_Unwind_GetIP(frame));
    const size_t len = strlen(text);
    if (offset < PROGRAM_SIZE_MAX)
        (void)snprintf((char *)text + len, TEXT_SIZE - len, " %#zx", offset - 1);
    return _URC_NO_REASON;
}

static bool strike(const char *name, int cause, int burst)
{
    own.trial = shared->trial;
    own.cause = cause;
    own.burst = burst;
    (void)snprintf(shared->fault, TEXT_SIZE, "%s %s %d %d", program_invocation_short_name, name,
                   cause, 1 + burst);
    _Unwind_Backtrace(add_frame, shared->fault);
    errno = cause;
    return true;
}

/* A shortage lasts: the thread's next calls that can have the same cause fail too. */
static bool burst_strikes(const int causes[])
{
    while (*causes != 0 && *causes != own.cause)
        causes++;
    if (*causes == 0 || own.trial != shared->trial || own.burst == 0)
        return false;
    own.burst--;
    errno = own.cause;
    return true;
}

/* A sample leaves out none of the steps that make a process the command. */
static unsigned choose_stride(const char *name)
{
    static const char *const steps[] = {"landlock", "seccomp",    "prctl",         "capset",
                                        "umount2",  "pivot_root", "mount_setattr", "fcntl"};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strcmp(name, steps[i]) == 0)
            return 1;
    return shared->strides[strstr(name, "alloc") != NULL];
}

/* A call has a fault for each cause, and then one in which the first cause lasts. */
bool fault_strikes(const char *name, const int causes[], const void *caller)
{
    if (shared == NULL || shared->armed == 0 || is_inside_gnutls(caller))
        return false;
    if (shared->has_struck)
        return burst_strikes(causes);
    if ((shared->armed & (own.timed != 0 && own.timed == gettid() ? TIMED : ON_DEMAND)) == 0)
        return false;
    struct site *site = find_site(name, caller);
    site->calls = site->trial == shared->trial ? site->calls + 1 : 1;
    site->trial = shared->trial;
    unsigned count = 1;
    while (causes[count - 1] != 0)
        count++;
    const unsigned stride = choose_stride(name);
    for (; site->calls <= shared->repeats && site->faults_done < site->calls * count;
         site->faults_done++) {
        if (mix(site->key, site->faults_done) % stride != 0)
            continue;
        if (atomic_exchange(&shared->has_struck, 1) != 0)
            return false;
        const int cause = causes[site->faults_done++ % count];
        return cause != 0 ? strike(name, cause, 0) : strike(name, causes[0], BURST);
    }
    return false;
}

REPLACES int usleep(useconds_t useconds)
{
    /* A pause after a fault is not its habit. */
    if (own.trial == 0)
        own.timed = gettid();
    return ((__typeof__(usleep) *)NEXT(usleep))(useconds);
}

REPLACES int timerfd_create(clockid_t clock_id, int flags)
{
    if (STRIKES("timerfd_create", CAUSES(EMFILE)))
        return -1;
    own.timed = gettid();
    return ((__typeof__(timerfd_create) *)NEXT(timerfd_create))(clock_id, flags);
}

/* Each trial is two seconds later, so that no cache from the last one hides a call. */
REPLACES int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const int result = ((__typeof__(clock_gettime) *)NEXT(clock_gettime))(clock_id, tp);
    if (shared != NULL && clock_id == CLOCK_MONOTONIC)
        tp->tv_sec += 2 * (time_t)shared->trial;
    return result;
}

/* Some helpers get no environment, and so would not load this library. */
REPLACES int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    if (STRIKES("posix_spawn", CAUSES(EAGAIN)))
        return errno;
    return ((__typeof__(posix_spawn) *)NEXT(posix_spawn))(pid, path, file_actions, attrp, argv,
                                                          envp[0] != NULL ? envp : variables);
}

/* A helper has no standard error, and a crash of one could pass for a refusal. */
REPLACES pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    int status = 0;
    const pid_t child = ((__typeof__(waitpid) *)NEXT(waitpid))(pid, &status, options);
    const int signal = child > 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL)
        note_crash(sigdescr_np(signal));
    if (child > 0 && stat_loc != NULL)
        *stat_loc = status;
    return child;
}
