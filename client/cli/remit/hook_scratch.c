/* A program in the token's sandbox opens the file, so a link there leads nowhere new. */
#include "cli/remit/hook_scratch.h"

#include "base/file.h"
#include "cli/remit/hook_undo.h"
#include "sandbox/run.h"

#include <fcntl.h>
#include <sys/mman.h>

/* A link may lead to a granted file, whose use would be neither recorded nor kept for undo. */
#define IF_NO_LINK "test \"$(realpath -m \"$1\")\" = \"$1\" && "

enum {
    CONTENT_MAX = 32 * 1024 * 1024
};

/* Runs `script` with the path as $1, and with `file` as its standard input or output. */
static remit_status run_script(const struct hook_call *call, const char *script, const char *path,
                               int input, int output, bool *succeeded, remit_error *err)
{
    static const char *const no_paths[] = {NULL};
    static char *const environment[] = {"PATH=/usr/bin:/bin", NULL};
    const char *const argv[] = {"/bin/sh", "-c", script, "sh", path, NULL};
    SCOPED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int stdio[] = {input >= 0 ? input : null, output >= 0 ? output : null, null};
    const remit_run_options how = {REMIT_RUN_CONTEXT | REMIT_RUN_NO_UNDO, stdio,
                                   .directory = call->directory, .environment = environment,
                                   .signals = -1};
    const struct run run = {call->context.token, argv, .options = &how, .server_paths = no_paths};
    int wait_status = -1;
    TRY(run_start(&run, &wait_status, err));
    *succeeded = wait_status == 0;
    return REMIT_OK;
}

remit_status hook_read_scratch(const struct hook_call *call, const char *path, struct buffer *out,
                               remit_error *err)
{
    SCOPED_FD file = memfd_create("content", MFD_CLOEXEC);
    bool is_read = false;
    if (file < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy %.512s", path);
    TRY(run_script(call, IF_NO_LINK "test -f \"$1\" && exec head -c 33M \"$1\"", path, -1, file,
                   &is_read, err));
    if (!is_read || lseek(file, 0, SEEK_SET) != 0)
        return FAIL(err, REMIT_NOT_FOUND, "the sandbox has no file %.512s", path);
    return file_read_fd(file, CONTENT_MAX, out, err);
}

static remit_status write_file(const struct hook_call *call, const char *copy, const char *path,
                               remit_error *err)
{
    SCOPED(buffer) content = {0};
    SCOPED_FD file = memfd_create("content", MFD_CLOEXEC);
    bool is_written = false;
    if (hook_predict_content(call, copy, &content) && file_write_fd(file, buffer_span(&content)) &&
        lseek(file, 0, SEEK_SET) == 0)
        TRY(run_script(call, IF_NO_LINK "mkdir -p \"${1%/*}\" && exec cat >\"$1\"", path, file, -1,
                       &is_written, err));
    if (is_written)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED,
                "%.512s is in the sandbox's /tmp, where this change cannot be made: use the shell",
                path);
}

remit_status hook_write_scratch(const struct hook_call *call, remit_error *err)
{
    const char *copy = NULL;
    json_t *path = NULL;
    json_object_foreach(call->staged, copy, path)
        TRY(write_file(call, copy, json_string_value(path), err));
    return REMIT_OK;
}
