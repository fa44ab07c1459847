/*
 * Git directories. In one that was there before, undo only puts back what is missing, so it never
 * loses a commit. One that the task made goes whole, or else stays whole.
 */
#include "sandbox/undo/history_parts.h"

#include "base/tree.h"
#include "git/repository.h"
#include "scope/path.h"

#include <fcntl.h>

enum directory_kind {
    DIRECTORY_PLAIN,
    DIRECTORY_GIT,
    DIRECTORY_NEW_GIT
};

static bool has_entry(const struct history *history, struct span directory, const char *name,
                      bool is_before)
{
    SCOPED(buffer) path = {0};
    SCOPED(cursor) cursor = {.fd = -1};
    buffer_printf(&path, "%.*s/%s", (int)directory.len, directory.data, name);
    const struct item *item = history_find(history, buffer_span(&path));
    if (item != NULL)
        return (is_before && item->is_active ? item->before : item->now).mode != 0;
    struct file_state state;
    return cursor_read_state(&cursor, buffer_text(&path), &state) && state.mode != 0;
}

/* By what was there, so that no command can shield a directory by making it look like one. */
static bool is_git_directory(const struct history *history, struct span directory, bool is_before)
{
    return has_entry(history, directory, "HEAD", is_before) &&
           (has_entry(history, directory, "commondir", is_before) ||
            (has_entry(history, directory, "objects", is_before) &&
             has_entry(history, directory, "refs", is_before)));
}

static enum directory_kind find_kind(const struct history *history, struct span directory)
{
    const struct item *item = history_find(history, directory);
    const bool is_new = item != NULL && item->is_active && item->after.mode != 0 &&
                        !file_state_same_inode(&item->before, &item->after);
    const bool is_one_now = is_git_directory(history, directory, false);
    if (!(is_new && is_one_now) && is_git_directory(history, directory, true))
        return DIRECTORY_GIT;
    return is_one_now ? DIRECTORY_NEW_GIT : DIRECTORY_PLAIN;
}

static remit_status find_git_directories(const struct history *history, json_t *kinds,
                                         struct item *item, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(string_copy(item->path, &path, err));
    for (char *slash = path; item->git_len == 0 && (slash = strchr(slash + 1, '/')) != NULL;) {
        size_t kind = DIRECTORY_PLAIN;
        *slash = '\0';
        if (!table_get(kinds, path, &kind)) {
            kind = find_kind(history, span_of(path));
            TRY(table_set(kinds, path, kind, err));
        }
        *slash = '/';
        if (kind == DIRECTORY_GIT)
            item->git_len = (size_t)(slash - path);
        if (kind == DIRECTORY_NEW_GIT && item->new_git_len == 0)
            item->new_git_len = (size_t)(slash - path);
    }
    return REMIT_OK;
}

static bool holds_unknown(const struct history *history, struct span directory)
{
    SCOPED(buffer) path = {0};
    SCOPED(listing) listing = {0};
    buffer_add(&path, directory.data, directory.len);
    if (!listing_open(&listing, AT_FDCWD, buffer_text(&path)))
        return false;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        buffer_truncate(&path, directory.len);
        buffer_printf(&path, "/%s", entry->d_name);
        if (history_find(history, buffer_span(&path)) == NULL &&
            !string_starts(entry->d_name, UNDO_TEMPORARY))
            return true;
    }
    return false;
}

/* Even `git status` rewrites the index. What the user staged would show as a new object. */
static bool is_index(const struct item *item, struct span repository)
{
    return string_equal(item->path + repository.len, "/index") && item->obstacle == OBSTACLE_EDITED;
}

static bool was_used_from_outside(const struct history *history, struct span repository)
{
    const struct item *top = history_find(history, repository);
    if (top != NULL && top->is_active && holds_unknown(history, repository))
        return true;
    for (size_t i = history_first_below(history, repository);
         history_is_below(history, i, repository); i++) {
        const struct item *item = &history->items[i];
        if ((item->obstacle != OBSTACLE_NONE && !is_index(item, repository)) ||
            (item->change == NET_ADDED && S_ISDIR(item->now.mode) &&
             holds_unknown(history, span_of(item->path))))
            return true;
    }
    return false;
}

static void examine_new_repository(struct history *history, struct span repository)
{
    /* A directory that was there, and only looks like a repository now, is no unit. */
    struct item *top = history_find(history, repository);
    if (top == NULL || !top->is_active || file_state_same_inode(&top->before, &top->after))
        return;
    const bool stays = was_used_from_outside(history, repository);
    if (stays && top->needs_undo)
        top->obstacle = OBSTACLE_REPOSITORY;
    for (size_t i = history_first_below(history, repository);
         history_is_below(history, i, repository); i++) {
        struct item *item = &history->items[i];
        if (stays && item->needs_undo && item->now.mode != 0)
            item->obstacle = OBSTACLE_REPOSITORY;
        else if (!stays && is_index(item, repository))
            item->obstacle = OBSTACLE_NONE;
    }
}

static bool is_added(const struct item *item)
{
    return item != NULL && item->change == NET_ADDED;
}

static void keep_whole(struct history *history, struct item *top)
{
    const struct span directory = span_of(top->path);
    if (top->needs_undo)
        top->obstacle = OBSTACLE_REPOSITORY;
    for (size_t i = history_first_below(history, directory);
         history_is_below(history, i, directory); i++) {
        struct item *item = &history->items[i];
        if (!item->needs_undo || item->now.mode == 0)
            continue;
        item->obstacle = OBSTACLE_REPOSITORY;
        if (item->new_git_len == 0)
            item->new_git_len = directory.len;
    }
}

/* A linked work tree or a submodule: a .git file, and a git directory that lies elsewhere. */
static void examine_git_file(struct history *history, struct item *file)
{
    char directory[PATH_MAX];
    char git_directory[PATH_MAX];
    const size_t len = strlen(file->path) - strlen("/.git");
    if (len >= sizeof directory)
        return;
    memcpy(directory, file->path, len);
    directory[len] = '\0';
    if (!git_pointer_follow(directory, ".git", "gitdir: ", git_directory))
        return;
    struct item *repository = history_find(history, span_of(git_directory));
    struct item *work_tree = history_find(history, span_of(directory));
    if (!is_added(repository) ||
        !(was_used_from_outside(history, span_of(git_directory)) ||
          (is_added(work_tree) && was_used_from_outside(history, span_of(directory)))))
        return;
    keep_whole(history, repository);
    keep_whole(history, is_added(work_tree) ? work_tree : file);
}

static bool is_missing(const struct item *item)
{
    if (item->is_undoing && S_ISDIR(item->before.mode))
        return true;
    return item->before.mode != 0 && item->now.mode == 0 && item->obstacle != OBSTACLE_EDITED &&
           !ref_is_packed(item);
}

/* Commits, refs and the index, as opposed to what git would run or obey. */
static bool is_data(const struct item *item)
{
    static const char *const names[] = {"objects",     "refs",  "logs", "reftable",
                                        "packed-refs", "index", "HEAD"};
    struct span rest = span_of(item->path + item->git_len);
    struct span name;
    path_next(&rest, &name);
    for (size_t i = 0; i < COUNT(names); i++)
        if (span_equal(name, span_of(names[i])))
            return true;
    return false;
}

/* Does it lack what makes it a repository, or did it until an undo that was killed? */
static bool was_left_broken(const struct history *history, struct span repository)
{
    static const char *const names[] = {"HEAD", "objects", "refs", "commondir"};
    for (size_t i = 0; i < COUNT(names); i++) {
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%.*s/%s", (int)repository.len, repository.data, names[i]);
        const struct item *item = history_find(history, buffer_span(&path));
        if (item != NULL && item->before.mode != 0 && (item->now.mode == 0 || item->is_undoing))
            return true;
    }
    return false;
}

/*
 * While a directory is no repository, its settings and hooks may not be guarded. So undo makes it
 * one again only with those as they were.
 */
static void examine_old_repository(struct history *history, struct span repository)
{
    const bool is_broken = was_left_broken(history, repository);
    const size_t first = history_first_below(history, repository);
    bool has_stuck_settings = false;
    for (size_t i = first; history_is_below(history, i, repository); i++) {
        struct item *item = &history->items[i];
        if (!item->needs_undo)
            continue;
        if (!is_broken || is_data(item) || item->now.mode == 0)
            item->needs_undo = is_missing(item);
        else if (!item->is_kept || item->obstacle != OBSTACLE_NONE)
            has_stuck_settings = true;
    }
    for (size_t i = first; has_stuck_settings && history_is_below(history, i, repository); i++)
        if (history->items[i].needs_undo && history->items[i].now.mode == 0)
            history->items[i].obstacle = OBSTACLE_REVIVES;
}

remit_status repositories_examine(struct history *history, remit_error *err)
{
    json_auto_t *kinds = json_object();
    for (size_t i = 0; i < history->count; i++)
        if (history->items[i].needs_undo)
            TRY(find_git_directories(history, kinds, &history->items[i], err));
    for (size_t i = 0, next = 0; i < history->count; i++) {
        const struct item *item = &history->items[i];
        if (i < next || item->git_len == 0)
            continue;
        const struct span repository = {item->path, item->git_len};
        examine_old_repository(history, repository);
        for (next = i; history_is_below(history, next, repository);)
            next++;
    }
    for (struct item *item = history->items; item < history->items + history->count; item++)
        if (is_added(item) && S_ISREG(item->now.mode) && string_ends(item->path, "/.git"))
            examine_git_file(history, item);
    for (size_t i = 0; i < history->count; i++) {
        const struct item *item = &history->items[i];
        if (item->git_len > 0 || item->new_git_len == 0)
            continue;
        const struct span repository = {item->path, item->new_git_len};
        examine_new_repository(history, repository);
        while (history_is_below(history, i + 1, repository))
            i++;
    }
    return REMIT_OK;
}
