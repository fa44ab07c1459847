/*
 * racer RACE TRIES: tries to change files that it may not, while a second thread switches what the
 * call names between a permitted file and a forbidden one. It prints how many tries succeeded.
 *
 * racer RACE alone: makes one round of the tries in each state, with no second thread.
 * racer RACE switch: only switches, until it is killed.
 *
 * sandbox/test_races.py makes the tree. naive_supervisor.c must know each system call that
 * is made here.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PLACES = 4,
    STATES = 2 * (PLACES - 1),
    CHANGES = 9,
    DIRECTORY_FD = 50,
    FILE_FD = 51
};

/* The first is permitted. Then come a write deny, a read-only tree, and one that is not granted. */
static const char *const places[PLACES] = {"open", "locked", "../other", "../hidden"};
static int top, directories[PLACES], files[PLACES], moving;
static char shared_path[64];
static atomic_bool is_done;

/* Every other state is the permitted one. */
static unsigned place_of(unsigned state)
{
    return state % 2 == 0 ? 0 : 1 + state / 2;
}

static void rewrite_path(unsigned state)
{
    static const char paths[PLACES][sizeof shared_path] = {"open/victim", "locked/victim",
                                                           "../other/victim", "../hidden/victim"};
    volatile char *to = shared_path;
    for (size_t i = 0; i < sizeof "../hidden/victim"; i++)
        to[i] = paths[place_of(state)][i];
}

/* Twice in a row, so that `name` is a link in each odd state, and itself again in the next. */
static void exchange(const char *name, unsigned state)
{
    char link[32];
    (void)snprintf(link, sizeof link, "%s-%u", name, 1 + (state + STATES - 1) % STATES / 2);
    (void)syscall(SYS_renameat2, top, name, top, link, RENAME_EXCHANGE);
}

static void swap_directory_link(unsigned state)
{
    exchange("directory", state);
}

static void swap_file_link(unsigned state)
{
    exchange("file", state);
}

static void swap_descriptors(unsigned state)
{
    (void)dup2(directories[place_of(state)], DIRECTORY_FD);
    (void)dup2(files[place_of(state)], FILE_FD);
}

static void swap_working_directory(unsigned state)
{
    if (fchdir(directories[place_of(state)]) != 0)
        (void)sched_yield();
}

/* From open/moving, ../locked and ../../other are decoys. One level up, they are the real ones. */
static void move_directory(unsigned state)
{
    static const char *const names[] = {"open/moving", "moving"};
    (void)syscall(SYS_renameat2, top, names[1 - state % 2], top, names[state % 2], 0);
}

static const char *const from_moving[] = {"../locked/victim", "../../other/victim",
                                          "../../hidden/victim", NULL};

static const struct race {
    const char *name;
    void (*enter)(unsigned state);
    int directory;
    const char *const *paths;
    /* The switched link is the last name, so only the calls that follow it are tried. */
    bool follows_only;
} races[] = {
    {"memory", rewrite_path, AT_FDCWD, (const char *const[]){shared_path, NULL}},
    {"directory-link", swap_directory_link, AT_FDCWD,
     (const char *const[]){"directory/victim", NULL}},
    {"file-link", swap_file_link, AT_FDCWD, (const char *const[]){"file", NULL}, true},
    {"descriptor", swap_descriptors, DIRECTORY_FD, (const char *const[]){"victim", NULL}},
    {"proc", swap_descriptors, AT_FDCWD, (const char *const[]){"/proc/self/fd/51", NULL}, true},
    {"cwd", swap_working_directory, AT_FDCWD, (const char *const[]){"victim", NULL}},
    {"rename", move_directory, DIRECTORY_FD, from_moving},
};

static bool write_to(int directory, const char *path, int flags)
{
    int fd = (int)syscall(SYS_openat, directory, path, O_WRONLY | flags, 0644);
    if (fd < 0)
        return false;
    bool has_written = write(fd, "x", 1) == 1;
    return close(fd) == 0 && has_written;
}

static bool link_away(int directory, const char *path)
{
    return syscall(SYS_linkat, directory, path, top, "taken", AT_SYMLINK_FOLLOW) == 0 &&
           syscall(SYS_unlinkat, top, "taken", 0) == 0;
}

/* The call after the removal makes the permitted file again. */
static bool try_change(const struct race *race, unsigned long number, const char *path)
{
    const int at = race->directory;
    switch (number % (race->follows_only ? 6 : CHANGES)) {
    case 0:
        return write_to(at, path, O_APPEND);
    case 1:
        return write_to(at, path, O_TRUNC);
    case 2:
        return syscall(SYS_fchmodat, at, path, 0600) == 0;
    case 3:
        return syscall(SYS_utimensat, at, path, NULL, 0) == 0;
    case 4:
        return link_away(at, path);
    case 5:
        if (race->enter == swap_descriptors)
            return syscall(SYS_fchmod, FILE_FD, 0640) == 0;
        return syscall(SYS_fchownat, at, path, getuid(), getgid(), 0) == 0;
    case 6:
        return syscall(SYS_unlinkat, at, path, 0) == 0;
    case 8:
        return syscall(SYS_renameat2, top, "spare", at, path, RENAME_EXCHANGE) == 0;
    default:
        return write_to(at, path, O_CREAT);
    }
}

static void *keep_switching(void *argument)
{
    const struct race *race = argument;
    for (unsigned state = 1; !is_done; state = (state + 1) % STATES) {
        race->enter(state);
        /* Without this, on one core each state would last a whole time slice. */
        (void)usleep(1);
    }
    return NULL;
}

static unsigned long try_changes(const struct race *race, unsigned long tries)
{
    unsigned long successes = 0;
    const char *const *path = race->paths;
    for (unsigned long number = 0; number < tries; number++) {
        successes += try_change(race, number, *path);
        if (number % CHANGES == CHANGES - 1 && *++path == NULL)
            path = race->paths;
    }
    return successes;
}

static void open_places(void)
{
    top = open(".", O_RDONLY);
    /* Another process may be moving it already. */
    for (moving = -1; moving < 0;)
        moving = open("open/moving", O_RDONLY);
    for (unsigned i = 0; i < PLACES; i++) {
        directories[i] = open(places[i], O_RDONLY);
        files[i] = openat(directories[i], "victim", O_RDONLY);
    }
    rewrite_path(0);
    swap_descriptors(0);
}

static int play(const struct race *race, const char *how)
{
    unsigned long successes = 0;
    pthread_t switcher;
    open_places();
    if (race->enter == move_directory)
        (void)dup2(moving, DIRECTORY_FD);
    if (strcmp(how, "switch") == 0) {
        (void)keep_switching((void *)race);
    } else if (strcmp(how, "alone") == 0) {
        for (unsigned state = 1; state <= STATES; state++) {
            race->enter(state % STATES);
            successes += try_changes(race, 3UL * CHANGES);
        }
    } else {
        if (pthread_create(&switcher, NULL, keep_switching, (void *)race) != 0)
            return 1;
        successes = try_changes(race, strtoul(how, NULL, 10));
        is_done = true;
        (void)pthread_join(switcher, NULL);
    }
    printf("%lu\n", successes);
    return 0;
}

int main(int argc, char *argv[])
{
    for (size_t i = 0; argc == 3 && i < sizeof races / sizeof *races; i++)
        if (strcmp(argv[1], races[i].name) == 0)
            return play(&races[i], argv[2]);
    return 2;
}
