/* What comes before and after each change: the decision, the receipt and the journal. */
#include "sandbox/changes/state.h"

#include "base/clock.h"
#include "sandbox/runtime/update.h"
#include "verify/deny_targets.h"

enum {
    DENY_TARGETS_MS = 1000 /* no command can move a deny's links, but the host may */
};

/* How a path is on record. */
enum {
    AS_PATH = 1,
    AS_TREE = 2,
    AS_EXEMPT = 4
};

static remit_status refresh_deny_targets(struct changes *changes, remit_error *err)
{
    const int64_t now = clock_awake_ms();
    if (changes->deny_targets != NULL && now - changes->deny_targets_read_at_ms < DENY_TARGETS_MS)
        return REMIT_OK;
    json_t *fresh = NULL;
    TRY(deny_targets_read(changes->context.token, &fresh, err));
    json_decref(changes->deny_targets);
    changes->context.deny_targets = changes->deny_targets = fresh;
    changes->deny_targets_read_at_ms = now;
    return REMIT_OK;
}

remit_status path_refusal(const struct changes *changes, enum kind kind,
                          const struct resolved_path *resolved, remit_error *err)
{
    TRY(decide_path(&changes->context, kind, resolved, err));
    const bool is_hidden = places_find(changes->places, resolved->path) == PLACE_HIDDEN;
    return FAIL(err, REMIT_DENIED, "%s %.512s is denied: %s", kind_name(kind), resolved->path,
                is_hidden ? "it is hidden, because a link with a denied name leads to it, it could "
                            "not be searched, or its pin does not hold"
                          : "it lies outside the trees that the sandbox was started with");
}

static bool is_move(const struct change *change)
{
    return change->type == CHANGE_RENAME || change->type == CHANGE_EXCHANGE;
}

/* The next launch would look for the hidden path in vain. */
static remit_status refuse_losing_masks(const struct changes *changes, const struct change *change,
                                        const struct change_end *end, remit_error *err)
{
    const char *path = end->resolved.path;
    const char *kept = end->resolved.type != 0 && places_keeps(changes->places, path) ? path : NULL;
    if (end->resolved.type == S_IFDIR && change->type != CHANGE_REMOVE)
        kept = places_kept_below(changes->places, path);
    if (kept == NULL)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED, "%.512s cannot be %s: %.256s is hidden, or leads to what is",
                path, change->may_block_search ? "made unsearchable" : "moved, replaced or removed",
                kept);
}

remit_status change_decide(struct changes *changes, const struct change *change,
                           const struct span *content, struct verdict *verdict, remit_error *err)
{
    TRY(refresh_deny_targets(changes, err));
    if (content != NULL)
        return guard_decide_content(changes->guard, change, *content, verdict, err);
    TRY(guard_decide(changes->guard, change, verdict, err));
    if (is_move(change))
        TRY(refuse_losing_masks(changes, change, &change->source, err));
    if (is_move(change) || change->type == CHANGE_REMOVE || change->may_block_search)
        TRY(refuse_losing_masks(changes, change, &change->target, err));
    return REMIT_OK;
}

static remit_status record_path(struct changes *changes, const char *path, bool is_tree,
                                const char *exemption, remit_error *err)
{
    const uint64_t hash = path_hash(changes, path, 0);
    const unsigned flags =
        AS_PATH | (is_tree ? AS_TREE : 0U) | (exemption != NULL ? AS_EXEMPT : 0U);
    if ((hash_set_get(&changes->on_record, hash) & flags) == flags)
        return REMIT_OK;
    TRY_AT(receipt_write_change(&changes->context, changes->run, path, is_tree, exemption, err),
           err, "write %.512s is denied, because its receipt cannot be written", path);
    /* If the set is full, the path is recorded again. */
    hash_set_add(&changes->on_record, hash, flags);
    return REMIT_OK;
}

static remit_status record_change(struct changes *changes, const struct change *change,
                                  const char *exemption, remit_error *err)
{
    const bool is_tree = is_move(change) && (change->source.resolved.type == S_IFDIR ||
                                             change->target.resolved.type == S_IFDIR);
    /* The source of a link can be written through it from now on. */
    if (change->source.parent >= 0 && !change->source_is_unnamed)
        TRY(record_path(changes, change->source.resolved.path, is_tree, NULL, err));
    TRY(record_path(changes, change->target.resolved.path, is_tree, exemption, err));
    TRY_AT(journal_before_change(changes->journal, change, err), err,
           "write %.512s is denied, because it cannot be noted for undo",
           change->target.resolved.path);
    return REMIT_OK;
}

/* Root can change its own files whatever their modes, so it must be able to keep them too. */
static bool may_be_shut_to_root(const struct change *change, const struct change_end *end)
{
    const mode_t mode = end->info.st_mode;
    return end->parent >= 0 && mode != 0 &&
           ((mode & S_IRUSR) == 0 || (S_ISDIR(mode) && is_move(change))) && geteuid() == 0 &&
           change_end_is_roots(end);
}

static remit_status record_with_privileges(struct changes *changes, const struct change *change,
                                           const char *exemption, remit_error *err)
{
    const bool is_raised =
        privileges_raise(changes) || ((may_be_shut_to_root(change, &change->target) ||
                                       may_be_shut_to_root(change, &change->source)) &&
                                      privileges_override_modes());
    const remit_status status = record_change(changes, change, exemption, err);
    privileges_lower(is_raised);
    return status;
}

/* A descriptor or a hard link from before must not reach the bytes that were judged. */
static remit_status reinstall(struct changes *changes, const struct judged_file *file,
                              remit_error *err)
{
    SCOPED(change) change;
    change_init(&change, CHANGE_WRITE);
    memcpy(change.target.resolved.path, file->path, strnlen(file->path, PATH_MAX - 1) + 1);
    change.target.resolved.path[PATH_MAX - 1] = '\0';
    if (change_end_open(&change.target) != 0 || change.target.resolved.type != S_IFREG)
        return FAIL(err, REMIT_DENIED, "%.512s changed while it was checked", file->path);
    TRY(record_with_privileges(changes, &change, NULL, err));
    return change_end_install(&change.target, buffer_span(&file->content), &change.target.info,
                              err);
}

bool change_end_is_granted(const struct changes *changes, const struct change_end *end)
{
    struct request_context context = changes->context;
    context.judges_content = true;
    return decide_path(&context, KIND_WRITE, &end->resolved, NULL) == REMIT_OK;
}

bool change_end_is_roots(const struct change_end *end)
{
    struct stat parent;
    return end->parent < 0 ||
           (end->info.st_uid == 0 && fstat(end->parent, &parent) == 0 && parent.st_uid == 0);
}

remit_status change_prepare(struct changes *changes, const struct change *change,
                            const struct verdict *verdict, remit_error *err)
{
    TRY(record_with_privileges(changes, change, verdict->exemption, err));
    for (size_t i = 0; i < verdict->file_count; i++)
        TRY(reinstall(changes, &verdict->files[i], err));
    /* Root's tar fills a read-only directory. Its owner could change the mode anyway. */
    if (changes->overrides_modes && change_end_is_roots(&change->target) &&
        change_end_is_roots(&change->source) && !privileges_override_modes())
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot take up root's right to pass over modes");
    return REMIT_OK;
}

static void follow_root(const struct changes *changes, const char *path)
{
    remit_error error;
    if (places_follows(changes->places, path) &&
        update_attach(changes->setup.updates, path, &error) != REMIT_OK)
        view_notify(changes->setup.view, "%.512s has changed, but the command cannot see that: %s",
                    path, error.message);
}

void change_complete(struct changes *changes, const struct change *change)
{
    guard_after_change(changes->guard, change);
    if (change->type != CHANGE_WRITE && change->type != CHANGE_METADATA)
        follow_root(changes, change->target.resolved.path);
    if (is_move(change))
        follow_root(changes, change->source.resolved.path);
}
