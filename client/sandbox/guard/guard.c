/* Each change goes to the token's decision first, and then, if a path has a role, to its judge. */
#include "sandbox/guard/judge.h"

#include "base/clock.h"
#include "scope/path.h"

enum {
    ROLES_LIFETIME_MS = 1000 /* the host may change git's settings too */
};

remit_status guard_open(const struct request_context *context, struct journal *journal,
                        struct guard **out, remit_error *err)
{
    struct guard *guard = calloc(1, sizeof *guard);
    if (guard == NULL)
        return FAIL_MEMORY(err);
    *guard = (struct guard){context, .journal = journal, .roles.context = &guard->context,
                            .removed = json_object(), .added_remotes = json_object()};
    if (guard->removed == NULL || guard->added_remotes == NULL) {
        guard_close(guard);
        return FAIL_MEMORY(err);
    }
    *out = guard;
    return REMIT_OK;
}

void guard_close(struct guard *guard)
{
    if (guard == NULL)
        return;
    role_cache_clear(&guard->roles);
    json_decref(guard->removed);
    json_decref(guard->added_remotes);
    free(guard);
}

void verdict_clear(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->file_count; i++) {
        free(verdict->files[i].path);
        buffer_clear(&verdict->files[i].content);
    }
    free(verdict->files);
    *verdict = (struct verdict){0};
}

/* Copies only what is in use of the large structure. */
static void resolved_path_set(struct resolved_path *out, const char *path, mode_t type)
{
    memcpy(out->path, path, strlen(path) + 1);
    out->type = type;
    out->is_per_process = false;
    out->aliases[0] = NULL;
    out->detours = NULL;
}

/* It borrows the aliases. */
static void resolved_path_retype(struct resolved_path *out, const struct resolved_path *from,
                                 mode_t type)
{
    resolved_path_set(out, from->path, type);
    for (size_t i = 0; from->aliases[i] != NULL; i++)
        out->aliases[i + 1] = NULL, out->aliases[i] = from->aliases[i];
}

remit_status judge_role(struct judgement *judgement, const char *path, mode_t type,
                        struct role *out, remit_error *err)
{
    const struct role_outlook *outlook = &judgement->outlook;
    const bool is_as_now = outlook->to == NULL && outlook->git_directory == NULL;
    TRY(role_find(&judgement->guard->roles, is_as_now ? NULL : outlook, path, type, out, err));
    if (out->type == ROLE_SAMPLE)
        out->type = ROLE_NONE;
    judgement->guard->unsettles_roles |=
        out->type > ROLE_SETTINGS || (out->type != ROLE_NONE && type == S_IFLNK);
    return REMIT_OK;
}

remit_status refuse_unless_named(struct guard *guard, const struct arrival *file,
                                 const char *reason, remit_error *err)
{
    SCOPED(buffer) kept = {0};
    if (reason != NULL)
        buffer_add_string(&kept, reason);
    TRY(buffer_check(&kept, err));
    struct resolved_path resolved;
    resolved_path_set(&resolved, file->path, file->type);
    return decide_guarded(&guard->context, &resolved, &file->role, kept.data, err);
}

static bool is_free(struct judgement *judgement, const struct arrival *file)
{
    if (file->role.type == ROLE_NONE ||
        refuse_unless_named(judgement->guard, file, NULL, NULL) == REMIT_OK)
        return true;
    if (!is_in_new_directory(judgement->guard, file))
        return false;
    judgement->verdict->exemption = EXEMPT_IN_NEW_DIRECTORY;
    return true;
}

static remit_status judge_content(struct judgement *judgement, const struct arrival *file,
                                  struct span content, remit_error *err)
{
    struct guard *guard = judgement->guard;
    const char *exemption = match_known_copy(guard, file, content);
    if (exemption != NULL) {
        judgement->verdict->exemption = exemption;
        return REMIT_OK;
    }
    if (!role_can_be_inert(file->role.type))
        return refuse_unless_named(guard, file, NULL, err);
    SCOPED(buffer) before = {0};
    struct stat info;
    if (!file->is_adopted && lstat(file->path, &info) == 0 &&
        !read_plain_file(file->path, &before, NULL))
        return refuse_unless_named(guard, file, "what is there now cannot be compared", err);
    remit_error why;
    if (judge_inert(judgement, file, buffer_span(&before), content, &why) != REMIT_OK)
        return refuse_unless_named(guard, file, why.message, err);
    judgement->verdict->exemption = "git runs nothing for the new content";
    if (file->role.type == ROLE_GIT_FILE && before.len > 0)
        TRY(note_named_files(guard, file, err));
    return REMIT_OK;
}

/* The command may still hold the file open, or have another link to it. */
static remit_status keep_judged(struct verdict *verdict, const char *path, struct buffer *content,
                                remit_error *err)
{
    struct judged_file *files = array_grow(verdict->files, verdict->file_count, sizeof *files);
    if (files == NULL)
        return FAIL_MEMORY(err);
    verdict->files = files;
    TRY(string_copy(path, &files[verdict->file_count].path, err));
    files[verdict->file_count++].content = *content;
    *content = (struct buffer){0};
    return REMIT_OK;
}

remit_status judge_existing(struct judgement *judgement, const struct arrival *file,
                            remit_error *err)
{
    /* What a directory holds is judged file by file. In a file's place it would make git fail. */
    if (is_free(judgement, file) || (file->type == S_IFDIR && !role_can_be_inert(file->role.type)))
        return REMIT_OK;
    SCOPED(buffer) content = {0};
    if (file->type != S_IFREG || !read_plain_file(file->source, &content, NULL))
        return refuse_unless_named(judgement->guard, file, NULL, err);
    TRY(judge_content(judgement, file, buffer_span(&content), err));
    return keep_judged(judgement->verdict, file->source, &content, err);
}

/* Sets the outlook, and judges what is there, if a new `path` would complete a git directory. */
static remit_status judge_completion(struct judgement *judgement, const char *path,
                                     remit_error *err)
{
    const char *name = path_base(path);
    if (!git_name_is_marker(name))
        return REMIT_OK;
    arrival_directory(&(struct arrival){path}, judgement->completed);
    if (!git_directory_lacks_only(judgement->completed, name))
        return REMIT_OK;
    judgement->guard->unsettles_roles = true;
    judgement->outlook.git_directory = judgement->completed;
    TRY_AT(judge_adoption(judgement, err), err,
           "write %.300s is denied: it would make its directory a repository", path);
    return REMIT_OK;
}

/* `git init` makes this link, and removes it, to learn whether the file system has links. */
static bool is_link_probe(const struct change *change, const struct arrival *file)
{
    const char *name = path_base(file->path);
    return file->role.type == ROLE_WAY_TO_GIT && !file->role.is_named && name[0] == 't' &&
           strlen(name) == strlen("tXXXXXX") && change->link_text != NULL &&
           string_equal(change->link_text, "testing");
}

/* `git init` makes hooks/ and branches/. */
static bool is_made_by_init(const struct arrival *file)
{
    return (file->role.type == ROLE_HOOK || file->role.type == ROLE_REMOTE) &&
           file->role.tail == 0 && !file->role.is_named;
}

static remit_status judge_new(struct judgement *judgement, const struct change *change,
                              const struct arrival *file, remit_error *err)
{
    struct guard *guard = judgement->guard;
    if (is_free(judgement, file) || is_link_probe(change, file) ||
        (file->type == S_IFDIR && (is_made_by_init(file) || has_known_copy(guard, file))))
        return REMIT_OK;
    if (file->type != S_IFREG || change->type == CHANGE_LINK)
        return refuse_unless_named(guard, file, NULL, err);
    if (change->type == CHANGE_WRITE && !change->truncates)
        return refuse_unless_named(guard, file, "only a whole new content can be judged", err);
    /* A shell does not see a failure at close, so what cannot succeed fails now. */
    if (change->type == CHANGE_CREATE && !role_can_be_inert(file->role.type) &&
        !has_known_copy(guard, file))
        return refuse_unless_named(guard, file, NULL, err);
    judgement->verdict->needs_content = true;
    return REMIT_OK;
}

/* The token's decision on a file that is created or written, and its role. */
static remit_status decide_arrival(struct judgement *judgement, const struct change *change,
                                   mode_t type, struct arrival *file, remit_error *err)
{
    const struct request_context *context = &judgement->guard->context;
    struct resolved_path target;
    resolved_path_retype(&target, &change->target.resolved, type);
    if (type == S_IFLNK)
        TRY(decide_removal(context, &target, err));
    else
        TRY(decide_path(context, KIND_WRITE, &target, err));
    *file = (struct arrival){change->target.resolved.path, type};
    if (change->type != CHANGE_WRITE)
        TRY(judge_completion(judgement, file->path, err));
    if (type == S_IFLNK && change->type == CHANGE_CREATE)
        TRY(judge_link(judgement, file->path, change->link_text, err));
    if (type == S_IFLNK && change->type == CHANGE_LINK)
        TRY(judge_moved_link(judgement, change->source.resolved.path, file->path, err));
    if (type == S_IFDIR && string_ends(file->path, "/.git"))
        TRY(judge_new_work_tree(judgement, file->path, err));
    return judge_role(judgement, file->path, type, &file->role, err);
}

static remit_status decide_present(struct judgement *judgement, const struct resolved_path *end,
                                   struct arrival *file, remit_error *err)
{
    *file = (struct arrival){end->path, end->type};
    return judge_role(judgement, end->path, end->type, &file->role, err);
}

/* A second name would be a way to write the file that no guard sees. */
static remit_status decide_link(struct judgement *judgement, const struct change *change,
                                remit_error *err)
{
    const struct resolved_path *source = &change->source.resolved;
    struct arrival file;
    if (!change->source_is_unnamed) {
        TRY(decide_path(&judgement->guard->context, KIND_WRITE, source, err));
        TRY(decide_present(judgement, source, &file, err));
        if (!is_free(judgement, &file))
            return refuse_unless_named(judgement->guard, &file,
                                       "a hard link would be a second way to write it", err);
    }
    TRY(decide_arrival(judgement, change, change->source_is_unnamed ? S_IFREG : source->type, &file,
                       err));
    return judge_new(judgement, change, &file, err);
}

static remit_status decide_move(struct judgement *judgement, const struct resolved_path *source,
                                const struct resolved_path *target, remit_error *err)
{
    struct guard *guard = judgement->guard;
    struct resolved_path arrived;
    resolved_path_retype(&arrived, target, source->type);
    TRY(decide_rename(&guard->context, source, &arrived, err));
    judgement->outlook = (struct role_outlook){0};
    /* A link that is replaced no longer leads where it did. */
    if (target->type == S_IFLNK) {
        struct arrival replaced;
        TRY(decide_removal(&guard->context, target, err));
        TRY(decide_present(judgement, target, &replaced, err));
        TRY(judge_removal(judgement, &replaced, err));
    }
    if (target->type == 0)
        TRY(judge_completion(judgement, target->path, err));
    judgement->outlook.from = source->path;
    judgement->outlook.to = target->path;
    return judge_move(judgement, source->type, err);
}

/* A command must be able to give back the mode that keeps git's settings from being read. */
static remit_status decide_metadata(struct judgement *judgement, const struct change_end *target,
                                    remit_error *err)
{
    struct arrival file;
    TRY(decide_path(&judgement->guard->context, KIND_WRITE, &target->resolved, err));
    const remit_status found = decide_present(judgement, &target->resolved, &file, err);
    if (found == REMIT_DENIED && (file.type == S_IFDIR || (target->info.st_mode & S_IRUSR) == 0))
        return REMIT_OK;
    TRY(found);
    return is_free(judgement, &file) ? REMIT_OK
                                     : judge_metadata(judgement, &file, target->info.st_mode, err);
}

static void begin(struct judgement *judgement, struct guard *guard, struct verdict *verdict)
{
    judgement->guard = guard;
    judgement->verdict = verdict;
    judgement->outlook = (struct role_outlook){0};
    guard->unsettles_roles = false;
    guard->context = *guard->given;
    guard->context.judges_content = true;
    const int64_t now = clock_awake_ms();
    if (now >= guard->roles_expire_at) {
        role_cache_clear(&guard->roles);
        guard->roles_expire_at = now + ROLES_LIFETIME_MS;
    }
}

remit_status guard_decide(struct guard *guard, const struct change *change, struct verdict *out,
                          remit_error *err)
{
    const struct resolved_path *target = &change->target.resolved;
    const struct resolved_path *source = &change->source.resolved;
    struct judgement judgement;
    struct arrival file;
    begin(&judgement, guard, out);
    switch (change->type) {
    case CHANGE_CREATE:
    case CHANGE_WRITE:
        TRY(decide_arrival(&judgement, change,
                           change->type == CHANGE_CREATE ? change->new_type : target->type, &file,
                           err));
        return judge_new(&judgement, change, &file, err);
    case CHANGE_METADATA:
        return decide_metadata(&judgement, &change->target, err);
    case CHANGE_REMOVE:
        TRY(decide_removal(&guard->context, target, err));
        TRY(decide_present(&judgement, target, &file, err));
        return judge_removal(&judgement, &file, err);
    case CHANGE_EXCHANGE:
        TRY(decide_move(&judgement, target, source, err));
        return decide_move(&judgement, source, target, err);
    case CHANGE_RENAME:
        return decide_move(&judgement, source, target, err);
    case CHANGE_LINK:
        return decide_link(&judgement, change, err);
    }
    return FAIL(err, REMIT_DENIED, "the kind of change is unknown");
}

remit_status guard_decide_content(struct guard *guard, const struct change *change,
                                  struct span content, struct verdict *out, remit_error *err)
{
    struct judgement judgement;
    struct arrival file;
    begin(&judgement, guard, out);
    TRY(decide_arrival(&judgement, change, S_IFREG, &file, err));
    return is_free(&judgement, &file) ? REMIT_OK : judge_content(&judgement, &file, content, err);
}

static bool moves_directory(const struct change *change)
{
    return (change->type == CHANGE_RENAME && change->source.resolved.type == S_IFDIR) ||
           change->type == CHANGE_EXCHANGE;
}

/* Two sandboxes could each add a marker, and neither see that it completes a git directory. */
bool guard_concerns_others(const struct guard *guard, const struct change *change,
                           const struct verdict *verdict)
{
    const struct resolved_path *target = &change->target.resolved;
    return guard->unsettles_roles || verdict->file_count > 0 || moves_directory(change) ||
           (target->type == 0 && git_name_is_marker(path_base(target->path)));
}

void guard_forget_tree(struct guard *guard)
{
    role_cache_clear(&guard->roles);
}

/*
 * A directory that has lost a marker may stay a git directory in the cache, which only guards more.
 * But the next change that completes it must be seen, and that does not ask the cache.
 */
void guard_after_change(struct guard *guard, const struct change *change)
{
    if (guard->unsettles_roles)
        role_cache_clear(&guard->roles);
    else if (moves_directory(change))
        role_cache_forget_directories(&guard->roles);
    else if (change->type == CHANGE_CREATE && change->new_type == S_IFDIR)
        role_cache_add_empty(&guard->roles, change->target.resolved.path);
}
