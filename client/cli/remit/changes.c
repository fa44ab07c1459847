#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/remit/task_history.h"

static const struct flag flags[] = {
    {"diff", .help = "also show how each file differs from what was there"},
    {0},
};

static bool was_edited(const struct item *item)
{
    return item->obstacle == OBSTACLE_EDITED || item->obstacle == OBSTACLE_EDITED_BETWEEN;
}

static remit_status print_json(const struct item *item, remit_error *err)
{
    json_auto_t *row = item_to_json(item);
    if (row == NULL)
        return FAIL_MEMORY(err);
    if (item_runs_later(item))
        TRY(document_set(row, "runs_later", json_true(), err));
    if (was_edited(item))
        TRY(document_set(row, "changed_outside", json_true(), err));
    return output_json(row, err);
}

/* The marks come before the name, where no name can forge or hide them. */
static remit_status print_row(const struct item *item, remit_error *err)
{
    SCOPED(buffer) line = {0};
    const mode_t mode = item->change == NET_REMOVED ? item->before.mode : item->now.mode;
    buffer_printf(&line, "%-9s %s%s%s", item_change_name(item),
                  item_runs_later(item) ? "[runs later] " : "", item->is_kept ? "" : "[not kept] ",
                  was_edited(item) ? "[changed from outside] " : "");
    text_escape(&line, item->path);
    buffer_add_string(&line, S_ISDIR(mode) ? "/\n" : "\n");
    return output_text(&line, err);
}

static size_t repository_len(const struct item *item)
{
    return item->git_len > 0 ? item->git_len : item->new_git_len;
}

/* One commit changes dozens of git's files, which would drown the others. */
static bool is_folded(const struct item *item)
{
    const char *name = item->path + repository_len(item);
    static const char *const starts[] = {"/objects/", "/refs/", "/logs/"};
    for (size_t i = 0; repository_len(item) > 0 && i < COUNT(starts); i++)
        if (string_starts(name, starts[i]))
            return item->is_kept && !item_runs_later(item);
    return false;
}

static remit_status print_text(const struct history *history, bool diffs, remit_error *err)
{
    size_t shown = 0;
    size_t folded = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct item *item = &history->items[i];
        if (item->change == NET_NONE)
            continue;
        if (is_folded(item)) {
            folded++;
            continue;
        }
        shown++;
        TRY(print_row(item, err));
        if (diffs && (repository_len(item) == 0 || item_runs_later(item)))
            TRY(item_print_diff(history, item, err));
    }
    if (folded > 0)
        return output_line(err, "and %zu of git's objects, refs and logs, which --json lists",
                           folded);
    if (shown == 0)
        output_note("no changes are on record");
    return REMIT_OK;
}

static bool has_unfinished(const struct history *history)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->items[i].open_sessions > 0 && !history->items[i].is_by_tool)
            return true;
    return false;
}

static remit_status changes_main(const struct options *options, remit_error *err)
{
    const bool as_json = options_has(options, "json");
    if (as_json && options_has(options, "diff"))
        return FAIL_INPUT(err, "--diff and --json do not go together");
    SCOPED(history) history = {STORE_CLOSED};
    TRY(task_history_find(options, &history, err));
    const bool is_running = store_is_in_use(&history.store);
    TRY(history_load(&history, err));
    TRY(history_examine(&history, err));
    for (size_t i = 0; as_json && i < history.count; i++)
        if (history.items[i].change != NET_NONE)
            TRY(print_json(&history.items[i], err));
    if (!as_json)
        TRY(print_text(&history, options_has(options, "diff"), err));
    TRY(task_history_note_refs(&history, !as_json, err));
    task_history_warn_of_gaps(&history);
    if (is_running)
        output_warning("this may be incomplete: a sandbox of the task is still running");
    else if (has_unfinished(&history))
        output_warning("a sandbox of the task was killed before it recorded its final state, so "
                       "this may include later changes from outside");
    return REMIT_OK;
}

const struct command changes_command = {
    .name = "changes",
    .usage = "--task ID [OPTIONS]",
    .about =
        "Lists what a task's sandboxes have added, modified and removed on this host. It marks\n"
        "files that run later, such as makefiles and CI jobs, and those that were not kept.",
    .example = "remit changes --task fix-1234 --diff",
    .flags = {task_history_flags, flags},
    .run = changes_main,
};
