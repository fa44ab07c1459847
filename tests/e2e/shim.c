/*
 * Preloaded into remit, to stand in for the host. The sandbox's command does not inherit it.
 *
 *   SHIM_HOSTS      "a.test=127.0.0.1,192.0.2.1 b.test=::1": the only names that resolve
 *   SHIM_LOG        a file that gets "resolve NAME" and "connect ADDRESS PORT" lines
 *   SHIM_LANDLOCK   the highest Landlock version that the kernel admits to; 0 is none
 *   SHIM_NO_USERNS  if set, the kernel refuses new namespaces
 *   SHIM_CLOCK      a file with the seconds to add to the real and to the monotonic clock
 *   SHIM_NO_TRACE   if set, the first attempt to trace a process fails
 *
 * A connection to anything but loopback fails before it reaches the kernel.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REPLACES __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static void note(const char *verb, const char *subject, const char *port)
{
    const char *path = getenv("SHIM_LOG");
    int fd = path == NULL ? -1 : open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return;
    dprintf(fd, "%s %s%s%s\n", verb, subject, port[0] != '\0' ? " " : "", port);
    close(fd);
}

REPLACES int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                         struct addrinfo **pai)
{
    struct addrinfo numeric = req != NULL ? *req : (struct addrinfo){0};
    numeric.ai_flags |= AI_NUMERICHOST;
    if (NEXT(getaddrinfo)(name, service, &numeric, pai) == 0)
        return 0;

    note("resolve", name, "");
    char table[4096];
    const char *hosts = getenv("SHIM_HOSTS");
    (void)snprintf(table, sizeof table, "%s", hosts != NULL ? hosts : "");
    struct addrinfo **end = pai;
    *pai = NULL;
    for (char *rest = table, *row; (row = strsep(&rest, " ")) != NULL;) {
        if (strcmp(strsep(&row, "="), name) != 0)
            continue;
        while (row != NULL && NEXT(getaddrinfo)(strsep(&row, ","), service, &numeric, end) == 0)
            while (*end != NULL)
                end = &(*end)->ai_next;
    }
    return *pai != NULL ? 0 : EAI_NONAME;
}

REPLACES int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    const struct sockaddr *address = addr.__sockaddr__;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    if (address->sa_family == AF_UNIX)
        return NEXT(connect)(fd, addr, len);
    getnameinfo(address, len, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    note("connect", host, port);
    if (strncmp(host, "127.", strlen("127.")) == 0 || strcmp(host, "::1") == 0)
        return NEXT(connect)(fd, addr, len);
    errno = ENETUNREACH;
    return -1;
}

REPLACES int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    char text[64] = "";
    const char *path = getenv("SHIM_CLOCK");
    const int fd = path == NULL ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, text, sizeof text - 1) < 0)
        text[0] = '\0';
    if (fd >= 0)
        close(fd);
    char *rest = NULL;
    const long real = strtol(text, &rest, 10);
    const int result = NEXT(clock_gettime)(clock_id, tp);
    if (clock_id == CLOCK_REALTIME || clock_id == CLOCK_MONOTONIC)
        tp->tv_sec += clock_id == CLOCK_REALTIME ? real : strtol(rest, NULL, 10);
    return result;
}

REPLACES long ptrace(enum __ptrace_request request, ...)
{
    static int attempts;
    va_list list;
    va_start(list, request);
    const pid_t pid = va_arg(list, pid_t);
    void *address = va_arg(list, void *);
    void *data = va_arg(list, void *);
    va_end(list);
    if (request == PTRACE_SEIZE && getenv("SHIM_NO_TRACE") != NULL && attempts++ == 0) {
        errno = EPERM;
        return -1;
    }
    return NEXT(ptrace)(request, pid, address, data);
}

/* Reading arguments that were not passed is harmless here, and is what the real one does. */
REPLACES long syscall(long sysno, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, sysno);
    for (size_t i = 0; i < sizeof arguments / sizeof *arguments; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);

    const char *landlock = getenv("SHIM_LANDLOCK");
    long highest = landlock != NULL ? strtol(landlock, NULL, 10) : -1;
    if ((sysno == SYS_clone && getenv("SHIM_NO_USERNS") != NULL) ||
        (sysno == SYS_landlock_create_ruleset && highest == 0)) {
        errno = sysno == SYS_clone ? EPERM : ENOSYS;
        return -1;
    }
    long result = NEXT(syscall)(sysno, arguments[0], arguments[1], arguments[2], arguments[3],
                                arguments[4], arguments[5]);
    int asks_version = sysno == SYS_landlock_create_ruleset && arguments[0] == 0;
    return asks_version && highest > 0 && result > highest ? highest : result;
}
