/*
 * Settings may be written in a directory that the task made, since the user has not opened it yet.
 * That no longer holds once a link leads to it from where one of the user's directories was.
 */
#include "sandbox/guard/judge.h"

#include "scope/path.h"

/* `either_way` also counts a path that lies on the way to where such a link leads. */
static bool is_reached(struct guard *guard, const char *path, bool either_way)
{
    SCOPED(buffer) links = {0};
    journal_replacing_links(guard->journal, &links);
    for (struct span rest = buffer_span(&links), link; span_split(&rest, '\0', &link);) {
        SCOPED(resolved_path) target = {0};
        const remit_status status = path_resolve(link.data, 0, &target, NULL);
        if (status == REMIT_NO_MEMORY)
            return true;
        if (target.aliases[0] == NULL)
            continue;
        if (either_way && path_is_within(target.path, path))
            return true;
        for (char **alias = target.aliases; either_way && *alias != NULL; alias++)
            if (path_is_within(*alias, path))
                return true;
        if (path_is_within(path, target.path) &&
            (target.type == 0 || journal_task_made(guard->journal, target.path)))
            return true;
    }
    return links.failed;
}

bool is_behind_replacing_link(struct guard *guard, const char *path)
{
    return is_reached(guard, path, false);
}

static remit_status refuse_new_settings(struct judgement *judgement, const char *path, mode_t type,
                                        remit_error *err)
{
    struct arrival file = {path, type};
    TRY(role_find(&judgement->guard->roles, NULL, path, type, &file.role, err));
    if (!is_in_made_directory(judgement->guard, &file) ||
        !journal_task_made(judgement->guard->journal, path))
        return REMIT_OK;
    return refuse_unless_named(judgement->guard, &file,
                               "a link would put it in a directory that was there before", err);
}

remit_status judge_link(struct judgement *judgement, const char *path, const char *text,
                        remit_error *err)
{
    struct guard *guard = judgement->guard;
    if (!journal_task_found_directory(guard->journal, path) && !is_reached(guard, path, true))
        return REMIT_OK;
    guard->unsettles_roles = true;
    char directory[PATH_MAX];
    SCOPED(resolved_path) target = {0};
    arrival_directory(&(struct arrival){path}, directory);
    TRY_AT(resolve_pointer(judgement, directory, text, &target, err), err,
           "write %.300s is denied: a link in place of a directory must be judged", path);
    if (target.type == S_IFDIR && journal_task_made(guard->journal, target.path))
        TRY(judge_each_below(judgement, target.path, refuse_new_settings, err));
    return journal_note_replacing_link(guard->journal, path, err);
}

remit_status judge_moved_link(struct judgement *judgement, const char *source, const char *path,
                              remit_error *err)
{
    char text[PATH_MAX] = "";
    if (readlink(source, text, sizeof text - 1) < 0)
        return FAIL_ERRNO(err, REMIT_DENIED, "cannot read the link %.512s", source);
    return judge_link(judgement, path, text, err);
}
