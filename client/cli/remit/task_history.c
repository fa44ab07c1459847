#include "cli/remit/task_history.h"

#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"

const struct flag task_history_flags[] = {
    {"task", "ID", .help = "the task (required)"},
    {"user", "NAME", .help = "whose it is, if several users have a task of that id"},
    {0},
};

remit_status task_history_find(const struct options *options, struct history *out, remit_error *err)
{
    SCOPED_STRING home = NULL;
    const char *task = options_value(options, "task");
    if (task == NULL)
        return FAIL_INPUT(err, "--task ID is required");
    TRY(command_find_home(options, &home, err));
    return store_find(&out->store, home, task, options_value(options, "user"), err);
}

bool task_history_warn_of_gaps(const struct history *history)
{
    const uint32_t gaps = history->store.header != NULL ? history->store.header->gaps : 0;
    if ((gaps & GAP_UNOBSERVED) != 0)
        output_warning("this may be incomplete: a sandbox of the task ran with a fixed view, whose "
                       "changes are neither recorded nor kept");
    if ((gaps & GAP_UNLOGGED) != 0)
        output_warning("this is incomplete: some of the task's changes could not be noted, as a "
                       "notice said at the time");
    return gaps != 0;
}

remit_status task_history_note_refs(const struct history *history, bool is_result, remit_error *err)
{
    json_auto_t *refs = json_array();
    TRY(history_moved_refs(history, refs, err));
    for (size_t i = 0; i < json_array_size(refs); i++) {
        const json_t *ref = json_array_get(refs, i);
        const char *name = document_text(ref, "ref");
        const char *now = document_text(ref, "now");
        const bool is_branch = string_starts(name, "refs/heads/");
        SCOPED(buffer) line = {0};
        buffer_printf(&line, "%s%s was at %s, and is now %s%s, in %s", is_branch ? "branch " : "",
                      is_branch ? name + strlen("refs/heads/") : name, document_text(ref, "was"),
                      now[0] == '\0' ? "gone" : "at ", now, document_text(ref, "git_directory"));
        TRY(buffer_check(&line, err));
        if (is_result)
            TRY(output_line(err, "%s", line.data));
        else
            output_note("%s", line.data);
    }
    return REMIT_OK;
}

const char *item_change_name(const struct item *item)
{
    static const char *const names[] = {[NET_NONE] = "unchanged",
                                        [NET_ADDED] = "added",
                                        [NET_MODIFIED] = "modified",
                                        [NET_REMOVED] = "removed"};
    return names[item->change];
}

json_t *item_to_json(const struct item *item)
{
    SCOPED(buffer) path = {0};
    if (text_is_utf8(span_of(item->path)))
        buffer_add_string(&path, item->path);
    else
        text_escape(&path, item->path);
    return json_pack("{s:s,s:s,s:b}", "path", path.failed ? NULL : path.data, "change",
                     item_change_name(item), "kept", item->is_kept);
}
