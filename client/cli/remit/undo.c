#include "sandbox/undo/undo.h"

#include "base/text.h"
#include "base/tree.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/remit/task_history.h"
#include "scope/path.h"
#include "verify/resolve.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    WAIT_MS = 1000 /* for a sandbox that is just ending */
};

static const struct flag flags[] = {
    {"force", .help = "also undo what was changed from outside since; a copy of that is saved"},
    {0},
};

static const char *const reasons[OBSTACLE_FAILED + 1] = {
    [OBSTACLE_NONE] = "",
    [OBSTACLE_EDITED] = "it was changed from outside since",
    [OBSTACLE_EDITED_BETWEEN] = "it was changed from outside between two of the task's commands",
    [OBSTACLE_UNFINISHED] = "its sandbox was killed, and recorded no final state to compare with",
    [OBSTACLE_TOOL] = "a harness's own tool was to change it, but this may not be its result",
    [OBSTACLE_ONLY_COPY] = "it was moved here, and is all that is left of a file that was not kept",
    [OBSTACLE_REPOSITORY] = "the task made this repository, but it was used from outside since",
    [OBSTACLE_REVIVES] =
        "it would make a repository again, whose settings or hooks cannot be put back",
    [OBSTACLE_ARMS] = "with it, git or an editor would run a file that stays as the task left it",
    [OBSTACLE_NOT_KEPT] = "what was there was not kept",
    [OBSTACLE_NOT_EMPTY] = "it holds files that stay",
};

/* As it is spelled, since the task may have put a link on the way, or else where it leads. */
static remit_status select_path(struct history *history, const char *typed, remit_error *err)
{
    SCOPED(buffer) absolute = {0};
    SCOPED(buffer) clean = {0};
    SCOPED(resolved_path) resolved = {0};
    SCOPED(resolved_path) followed = {0};
    char directory[PATH_MAX] = "";
    if (typed[0] != '/')
        TRY(context_directory(&(struct request_context){0}, directory, err));
    buffer_printf(&absolute, "%s/%s", directory, typed);
    path_normalize(buffer_text(&absolute), &clean);
    if (typed[0] != '\0' && !absolute.failed && !clean.failed &&
        (undo_select(history, clean.data) ||
         (path_resolve(typed, RESOLVE_KEEP_LAST, &resolved, NULL) == REMIT_OK &&
          undo_select(history, resolved.path)) ||
         (path_resolve(typed, 0, &followed, NULL) == REMIT_OK &&
          undo_select(history, followed.path))))
        return REMIT_OK;
    return FAIL(err, REMIT_NOT_FOUND, "the task changed nothing at %.512s, so nothing was undone",
                typed);
}

struct tally {
    size_t undone;
    size_t left;
    size_t forceable;
    size_t in_git;
};

static const char *reason_of(const struct item *item)
{
    if (item->is_done)
        return item->is_unsaved ? "it was changed from outside, and no copy could be saved" : NULL;
    if (!item->needs_undo)
        return "in a git directory, only what is missing is put back";
    return item->obstacle == OBSTACLE_FAILED ? strerror(item->os_error) : reasons[item->obstacle];
}

static remit_status print_json(const struct item *item, remit_error *err)
{
    json_auto_t *row = item_to_json(item);
    TRY(document_set(row, "undone", json_boolean(item->is_done), err));
    if (reason_of(item) != NULL)
        TRY(document_set_text(row, "reason", reason_of(item), err));
    return output_json(row, err);
}

static void add_example(const char *directory, struct buffer *line)
{
    SCOPED(listing) listing = {0};
    const struct dirent *entry =
        listing_open(&listing, AT_FDCWD, directory) ? listing_next(&listing) : NULL;
    if (entry == NULL)
        return;
    buffer_add_string(line, ", such as ");
    text_escape(line, directory);
    buffer_add_byte(line, '/');
    text_escape(line, entry->d_name);
}

static remit_status print_text(const struct item *item, remit_error *err)
{
    const char *reason =
        item->is_done && !item->is_unsaved ? reasons[item->obstacle] : reason_of(item);
    const bool is_forced = item->is_done && item->obstacle != OBSTACLE_NONE;
    /* A repository that stays is named once. */
    if (!item->needs_undo || (item->is_done && !is_forced) ||
        (item->obstacle == OBSTACLE_REPOSITORY && item->new_git_len > 0))
        return REMIT_OK;
    SCOPED(buffer) line = {0};
    buffer_add_string(&line, is_forced ? "remit: undone by force: " : "remit: left alone: ");
    text_escape(&line, item->path);
    buffer_printf(&line, ": %s", reason);
    if (item->obstacle == OBSTACLE_NOT_EMPTY)
        add_example(item->path, &line);
    buffer_add_byte(&line, '\n');
    TRY(buffer_check(&line, err));
    (void)fputs(line.data, stderr);
    return REMIT_OK;
}

static remit_status report_items(const struct history *history, bool as_json, struct tally *tally,
                                 remit_error *err)
{
    for (size_t i = 0; i < history->count; i++) {
        const struct item *item = &history->items[i];
        if (!item->is_selected || item->change == NET_NONE)
            continue;
        const bool is_left = item->needs_undo && !item->is_done;
        tally->undone += item->is_done;
        tally->left += is_left;
        tally->forceable += is_left && item->is_kept && item->obstacle < OBSTACLE_NOT_KEPT;
        tally->in_git += !item->needs_undo;
        if (as_json)
            TRY(print_json(item, err));
        TRY(print_text(item, err));
    }
    return REMIT_OK;
}

static remit_status report(const struct history *history, bool as_json, const struct buffer *saved,
                           remit_error *err)
{
    struct tally tally = {0};
    TRY(report_items(history, as_json, &tally, err));
    if (!as_json)
        TRY(output_line(err, "Undid %zu change%s.", tally.undone, tally.undone == 1 ? "" : "s"));
    if (saved->len > 0)
        output_note("the files that this replaced or removed are saved for %d days in %s",
                    STORE_LIFETIME / DAY, saved->data);
    if (tally.in_git > 0) {
        output_note("in a git directory only what is missing is put back: commits, branches, "
                    "stashes, settings and the index stay as the task left them");
        TRY(task_history_note_refs(history, !as_json, err));
    }
    const bool has_gaps = task_history_warn_of_gaps(history);
    if (tally.left > 0)
        return FAIL(err, REMIT_CONFLICT, "%zu change%s not undone%s", tally.left,
                    tally.left == 1 ? " was" : "s were",
                    tally.forceable > 0
                        ? "; --force undoes what may be your own work, and saves a copy"
                        : "");
    if (has_gaps)
        return FAIL(err, REMIT_CONFLICT, "changes that are not on record were not undone");
    return REMIT_OK;
}

static remit_status undo_main(const struct options *options, remit_error *err)
{
    SCOPED(history) history = {STORE_CLOSED};
    SCOPED(buffer) saved = {0};
    TRY(task_history_find(options, &history, err));
    if (!store_lock(&history.store, WAIT_MS))
        return FAIL(err, REMIT_CONFLICT,
                    "a sandbox of the task, or another undo, is still running; wait for it, or end "
                    "it with remit revoke --task");
    /* The journal may have been made while this waited. */
    if (history.store.header == NULL)
        TRY(store_open_journal(&history.store, options_value(options, "user"), err));
    TRY(history_load(&history, err));
    if (options->operand_count == 0)
        undo_select(&history, "/");
    for (size_t i = 0; i < options->operand_count; i++)
        TRY(select_path(&history, options->operands[i], err));
    TRY(undo_run(&history, options_has(options, "force"), &saved, err));
    return report(&history, options_has(options, "json"), &saved, err);
}

const struct command undo_command = {
    .name = "undo",
    .usage = "--task ID [OPTIONS] [PATH...]",
    .about =
        "Puts back what a task changed, everywhere or at and below each PATH. It leaves alone,\n"
        "and names, what was changed from outside since, and then exits with status 1. In a\n"
        "git directory it only puts back what is missing.",
    .example = "remit undo --task fix-1234 src/",
    .flags = {task_history_flags, flags},
    .operands_max = SIZE_MAX,
    .run = undo_main,
};
