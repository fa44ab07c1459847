#include "cli/task/agent_notice.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    KEPT_MAX = 16 * 1024
};

void notices_open(struct notices *notices)
{
    notices->output = STDERR_FILENO;
    notices->kept = isatty(STDERR_FILENO) ? memfd_create("notices", MFD_CLOEXEC) : -1;
    if (notices->kept >= 0)
        fcntl(notices->kept, F_SETFL, O_APPEND);
}

/* One write, so that the lines of two processes do not mix. */
static bool write_between(int fd, const char *before, const char *message, const char *after)
{
    SCOPED(buffer) line = {0};
    buffer_printf(&line, "%sremit: %s%s", before, message, after);
    return file_write_fd(fd, buffer_span(&line));
}

static bool is_full(int kept)
{
    struct stat info;
    return fstat(kept, &info) == 0 && info.st_size >= KEPT_MAX;
}

void notices_add(const char *message, void *context)
{
    const struct notices *notices = context;
    if (notices->kept < 0)
        write_between(notices->output, "", message, "\n");
    else if (!is_full(notices->kept))
        write_between(notices->kept, "", message, "\n");
}

void notices_alert(struct notices *notices, const char *format, ...)
{
    remit_error line;
    va_list arguments;
    va_start(arguments, format);
    error_format(&line, format, arguments);
    va_end(arguments);
    notices_add(line.message, notices);
    /* OSC 9, and then a bell for the terminals that ignore it. */
    if (notices->kept >= 0)
        write_between(notices->output, "\033]9;", line.message, "\033\\\a");
}

void notices_clear(struct notices *notices)
{
    SCOPED(buffer) text = {0};
    if (notices->kept >= 0 && lseek(notices->kept, 0, SEEK_SET) == 0 &&
        file_read_fd(notices->kept, 2 * (size_t)KEPT_MAX, &text, NULL) == REMIT_OK &&
        file_write_fd(notices->output, buffer_span(&text)) && is_full(notices->kept))
        write_between(notices->output, "", "there were more notices than are shown", "\n");
    fd_clear(&notices->kept);
}
