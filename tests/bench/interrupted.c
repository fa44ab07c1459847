/*
 * interrupted SIGNALS interrupt|restart: makes and removes a directory under a timer of 1 kHz, and
 * prints how many calls failed with EINTR, and how many signals came.
 */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

int main(int argc, char *argv[])
{
    if (argc != 3)
        return 2;
    const long wanted = strtol(argv[1], NULL, 10);
    struct sigaction action = {.sa_handler = count_signal};
    if (strcmp(argv[2], "restart") == 0)
        action.sa_flags = SA_RESTART;
    const struct itimerval timer = {{.tv_usec = 1000}, {.tv_usec = 1000}};
    if (sigaction(SIGALRM, &action, NULL) != 0 || setitimer(ITIMER_REAL, &timer, NULL) != 0)
        return 1;

    long failures = 0;
    bool exists = false;
    while (signals < wanted || exists) {
        if ((exists ? rmdir("interrupted") : mkdir("interrupted", 0700)) == 0) {
            exists = !exists;
        } else if (errno == EINTR) {
            failures++;
        } else {
            /* Such as EEXIST, if a call that was interrupted had its effect all the same. */
            perror("interrupted");
            return 1;
        }
    }
    printf("%ld %ld\n", failures, (long)signals);
    return 0;
}
