#include "adapters/hook/session.h"

#include "adapters/hook/hook.h"
#include "base/file.h"
#include "verify/state/home.h"
#include "verify/verifier.h"

#include <fcntl.h>
#include <sys/stat.h>

bool session_set_variables(const char *home, const char *token_file)
{
    return setenv("REMIT_HOME", home, 1) == 0 && setenv("REMIT_TOKEN_FILE", token_file, 1) == 0 &&
           setenv(TASK_FILE_VARIABLE, token_file, 1) == 0 && unsetenv("REMIT_TOKEN") == 0;
}

/* A failure only makes the task trust the harness less. */
void handshake_make(void)
{
    SCOPED(buffer) path = {0};
    const char *token_file = token_source_path(NULL);
    if (token_file == NULL)
        return;
    buffer_printf(&path, "%s" HANDSHAKE_SUFFIX, token_file);
    SCOPED_FD file = open(buffer_text(&path), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat info;
    if (file >= 0 && fstat(file, &info) == 0 && info.st_size == 0)
        (void)!ftruncate(file, 1);
}

bool handshake_is_made(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && info.st_size > 0;
}

/* Claude Code reads this file before each shell call. */
remit_status session_define_function(const char *remit, remit_error *err)
{
    SCOPED(buffer) text = {0};
    const char *path = home_setting("CLAUDE_ENV_FILE");
    if (path == NULL || home_setting(SHELL_FUNCTION_VARIABLE) == NULL)
        return REMIT_OK;
    shell_add_function(remit, &text);
    TRY(buffer_check(&text, err));
    SCOPED_FD file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0 || !file_write_fd(file, buffer_span(&text)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", path);
    return REMIT_OK;
}
