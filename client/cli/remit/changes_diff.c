/* `remit changes --diff`. The system's diff sees only copies in memory, and no name. */
#include "cli/remit/task_history.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "program/process.h"
#include "scope/path.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    TEXT_MAX = 16 * 1024 * 1024
};

/* Both give NULL, or why the text cannot be shown. */
static const char *read_text(int fd, struct buffer *out)
{
    if (fd < 0)
        return "it cannot be read";
    if (file_read_fd(fd, TEXT_MAX, out, NULL) != REMIT_OK)
        return "it is too large";
    return memchr(buffer_text(out), '\0', out->len) != NULL ? "it is binary" : NULL;
}

static void add_link(const struct buffer *text, struct buffer *out)
{
    buffer_printf(out, "symbolic link to %s\n", buffer_text(text));
}

static const char *read_now(const struct item *item, struct buffer *out)
{
    SCOPED(cursor) cursor = {.fd = -1};
    SCOPED(buffer) link = {0};
    struct file_state now = item->now;
    if (S_ISLNK(now.mode)) {
        file_state_read_extra(item->path, &now, &link);
        add_link(&link, out);
    }
    if (!S_ISREG(now.mode))
        return item->obstacle == OBSTACLE_FAILED ? "it cannot be read" : NULL;
    SCOPED_FD file =
        file_open_same(cursor_parent(&cursor, item->path), path_base(item->path), &now, O_RDONLY);
    return read_text(file, out);
}

static const char *read_before(const struct history *history, const struct item *item,
                               struct buffer *out)
{
    if (S_ISLNK(item->before.mode))
        add_link(&item->extra, out);
    if (!S_ISREG(item->before.mode))
        return NULL;
    if (content_exists(&history->store, &item->content, NULL)) {
        SCOPED_FD kept = content_open(&history->store, &item->content);
        return read_text(kept, out);
    }
    return item->is_kept && item->moved_to != NULL ? read_now(item->moved_to, out)
                                                   : "what was there was not kept";
}

static int memory_file(struct span content)
{
    SCOPED_FD file = memfd_create("diff", MFD_CLOEXEC);
    return file >= 0 && file_write_fd(file, content) && lseek(file, 0, SEEK_SET) == 0
               ? fd_take(&file)
               : -1;
}

/* Not from PATH, which may have a directory that the task wrote. */
static remit_status run_diff(struct span before, struct span now, struct buffer *out,
                             remit_error *err)
{
    static char *const environment[] = {"LC_ALL=C", NULL};
    SCOPED_FD old = memory_file(before);
    SCOPED_FD new = memory_file(now);
    SCOPED_FD result = memory_file(span_of(""));
    if (old < 0 || new < 0 || result < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a file in memory");
    const struct fd_link link = anchor_link(old);
    const char *old_path = link.path;
    struct process process;
    TRY(process_fork((const int[]){new, result, STDERR_FILENO}, &process, err));
    if (process.pid == 0) {
        fcntl(old, F_SETFD, 0);
        execle("/usr/bin/diff", "diff", "-u", old_path, "-", NULL, environment);
        execle("/bin/diff", "diff", "-u", old_path, "-", NULL, environment);
        process_fail(&process);
    }
    TRY(process_await_start(&process, "/usr/bin/diff", err));
    int status = 0;
    if (waitpid(process.pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) > 1 ||
        lseek(result, 0, SEEK_SET) != 0)
        return FAIL(err, REMIT_SYSTEM, "diff failed");
    return file_read_fd(result, (size_t)8 * TEXT_MAX, out, err);
}

/* A line of a file keeps its tabs, and nothing else that a terminal would obey. */
static void add_line(struct span line, struct buffer *out)
{
    for (bool has_tab = true; has_tab;) {
        struct span part;
        has_tab = span_split(&line, '\t', &part);
        SCOPED_STRING text = strndup(part.data, part.len);
        out->failed |= text == NULL;
        text_escape(out, text != NULL ? text : "");
        buffer_add_byte(out, has_tab ? '\t' : '\n');
    }
}

/* The hunk for a file that came or went needs no process. */
static void add_whole(struct span text, bool is_added, struct buffer *out)
{
    size_t count = 0;
    for (struct span rest = text, line; rest.len > 0; count++)
        span_split(&rest, '\n', &line);
    buffer_printf(out, is_added ? "@@ -0,0 +1,%zu @@\n" : "@@ -1,%zu +0,0 @@\n", count);
    for (struct span line; text.len > 0;) {
        const bool is_ended = span_split(&text, '\n', &line);
        buffer_add_byte(out, is_added ? '+' : '-');
        add_line(line, out);
        if (!is_ended)
            buffer_add_string(out, "\\ No newline at end of file\n");
    }
}

static remit_status add_hunks(struct span before, struct span now, struct buffer *out,
                              remit_error *err)
{
    if (before.len == 0 || now.len == 0) {
        add_whole(before.len == 0 ? now : before, before.len == 0, out);
        return REMIT_OK;
    }
    SCOPED(buffer) result = {0};
    TRY(run_diff(before, now, &result, err));
    size_t number = 0;
    for (struct span rest = buffer_span(&result), line; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        if (++number > 2)
            add_line(line, out);
    }
    return REMIT_OK;
}

static void add_label(const char *mark, const struct item *item, mode_t mode, struct buffer *out)
{
    buffer_printf(out, "%s ", mark);
    text_escape(out, mode == 0 ? "/dev/null" : item->path);
    buffer_add_byte(out, '\n');
}

remit_status item_print_diff(const struct history *history, const struct item *item,
                             remit_error *err)
{
    SCOPED(buffer) before = {0};
    SCOPED(buffer) now = {0};
    SCOPED(buffer) text = {0};
    if (item->before.mode != 0 && item->now.mode != 0 && item->before.mode != item->now.mode)
        buffer_printf(&text, "old mode %06o\nnew mode %06o\n", item->before.mode, item->now.mode);
    const char *failure = NULL;
    if (!item->has_same_content && (failure = read_before(history, item, &before)) == NULL)
        failure = read_now(item, &now);
    if (failure != NULL) {
        buffer_printf(&text, "no diff: %s\n", failure);
    } else if (!span_equal(buffer_span(&before), buffer_span(&now))) {
        add_label("---", item, item->before.mode, &text);
        add_label("+++", item, item->now.mode, &text);
        TRY(add_hunks(buffer_span(&before), buffer_span(&now), &text, err));
    }
    return output_text(&text, err);
}
