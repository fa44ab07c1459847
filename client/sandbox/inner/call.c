#include "sandbox/inner/call.h"

#include "sandbox/paths.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

remit_status inner_call_write(const struct inner_call *call, int *fd, remit_error *err)
{
    SCOPED(buffer) fields = {0};
    packet_add_string(&fields, "directory", call->directory);
    packet_add_list(&fields, "argv", call->argv);
    packet_add_list(&fields, "environment", call->environment);
    return packet_to_file(&fields, fd, err);
}

remit_status inner_call_read(int fd, struct inner_call *out, remit_error *err)
{
    /* Only a file in memory has seals, and only such a file can never block its reader. */
    struct stat info;
    if (fstat(fd, &info) != 0 || fcntl(fd, F_GET_SEALS) < 0 || lseek(fd, 0, SEEK_SET) != 0)
        return FAIL_INPUT(err, "the call is malformed");
    if (info.st_size > CALL_BYTES_MAX)
        return FAIL_INPUT(err, "a call's arguments and variables have at most %d bytes",
                          CALL_BYTES_MAX);
    TRY(packet_read(fd, &out->packet, err));
    out->directory = packet_get(&out->packet, "directory").data;
    out->argv = packet_take_list(&out->packet, "argv");
    out->environment = packet_take_list(&out->packet, "environment");
    if (out->argv[0] == NULL || out->directory == NULL || out->directory[0] != '/' ||
        strlen(out->directory) >= PATH_MAX)
        return FAIL_INPUT(err, "the call is malformed");
    return REMIT_OK;
}

void inner_call_clear(struct inner_call *call)
{
    packet_clear(&call->packet);
}

void inner_call_signals(const char *name, sigset_t *out)
{
    static const int for_all[] = {SIGINT, SIGTERM, SIGHUP};
    static const int for_remit[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};
    sigemptyset(out);
    for (size_t i = 0; i < COUNT(for_all); i++)
        sigaddset(out, for_all[i]);
    for (size_t i = 0; i < COUNT(for_remit) && string_equal(name, BROKER_OWN_NAME); i++)
        sigaddset(out, for_remit[i]);
}
