/*
 * Puts a harness's own change of a file in the task's journal. It keeps what is there, prints one
 * line, and records the final state once the package has sent a byte or has gone.
 */
#include "cli/binding/binding.h"

#include "base/tree.h"
#include "cli/common/output.h"
#include "sandbox/undo/journal.h"
#include "scope/path.h"
#include "verify/decision.h"

#include <fcntl.h>
#include <remit/remit.h>

static const struct flag flags[] = {{"change", "open|mkdir|remove|rename"}, {0}};

static bool find_end(const char *path, int resolve_flags, struct change_end *out)
{
    if (path == NULL || path_resolve(path, resolve_flags, &out->resolved, NULL) != REMIT_OK)
        return false;
    const char *name = path_base(out->resolved.path);
    SCOPED_STRING directory = strndup(out->resolved.path, (size_t)(name - out->resolved.path));
    if (directory != NULL)
        out->parent = tree_open(AT_FDCWD, directory, O_PATH | O_DIRECTORY);
    return out->parent >= 0 &&
           (fstatat(out->parent, name, &out->info, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT);
}

/* False for a change that will fail. The call that makes it gives the reason and the receipt. */
static bool describe_change(const struct options *options, const remit_token *token,
                            struct change *out)
{
    const struct request_context context = {token};
    const char *kind = options_has(options, "change") ? options_value(options, "change") : "";
    const char *const *paths = options->operands;
    struct resolved_path *target = &out->target.resolved;
    remit_error ignored;
    if (string_equal(kind, "rename")) {
        out->type = CHANGE_RENAME;
        return find_end(paths[0], RESOLVE_KEEP_LAST, &out->source) &&
               find_end(paths[1], RESOLVE_KEEP_LAST, &out->target) &&
               decide_rename(&context, &out->source.resolved, target, &ignored) == REMIT_OK;
    }
    if (!find_end(paths[0], string_equal(kind, "open") ? 0 : RESOLVE_KEEP_LAST, &out->target))
        return false;
    if (string_equal(kind, "remove")) {
        out->type = CHANGE_REMOVE;
        return decide_removal(&context, target, &ignored) == REMIT_OK;
    }
    if (target->type != 0 && target->type != S_IFREG)
        return false;
    out->type = target->type == 0 ? CHANGE_CREATE : CHANGE_WRITE;
    out->new_type = target->type = string_equal(kind, "mkdir") ? S_IFDIR : S_IFREG;
    return decide_path(&context, KIND_WRITE, target, &ignored) == REMIT_OK;
}

static void show_notice(const char *message)
{
    output_notice(message, NULL);
}

static remit_status keep_and_wait(struct journal *journal, const struct change *change,
                                  remit_error *err)
{
    char done = 0;
    TRY(journal_before_change(journal, change, err));
    TRY(output_line(err, "{}"));
    if (read(STDIN_FILENO, &done, 1) < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot hear from the package");
    return REMIT_OK;
}

static remit_status binding_keep(const struct options *options, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    SCOPED(change) change = {.target.parent = -1, .source.parent = -1};
    struct journal *journal = NULL;
    unsigned chosen = 0;
    TRY(binding_message_read(options, &message, err));
    TRY(run_flags_read(options, &chosen, err));
    if (decide_alive(message.token, err) != REMIT_OK ||
        !describe_change(options, message.token, &change))
        return REMIT_OK;
    TRY(journal_open(message.token, (chosen & REMIT_RUN_NO_UNDO) == 0, show_notice, &journal, err));
    const remit_status status = keep_and_wait(journal, &change, err);
    journal_close(journal);
    return status;
}

const struct command binding_keep_command = {
    .name = "keep", .flags = {flags, run_flags}, .operands_max = 2, .run = binding_keep};
