/* Searching the granted trees for what must be masked. */
#include "sandbox/plan/view.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/tree.h"
#include "sandbox/plan/walk.h"
#include "scope/guarded.h"

#include <fcntl.h>

enum {
    GUARDED_LEVELS = 2, /* below a root, besides the root itself */
    DEPTH_MAX = 256,
    WARNINGS_MAX = 10,
    CLOCK_SLACK = 3, /* seconds, for file systems whose times are coarse */
    SOCKET_TABLE_MAX = 64 * 1024 * 1024
};

/* Which guarded names are looked for. A build's deep checkouts must stay removable. */
enum watch {
    WATCH_NONE,
    WATCH_CREDENTIALS,
    WATCH_ALL
};

struct tree_search {
    struct view *view;
    const char **last_names; /* of the token's patterns */
    size_t pattern_count;
    bool is_after_run; /* the command has ended, and nothing is masked any more */
    bool is_repeat;    /* a command is running, and may have made what is found */
    bool is_shallow;
    size_t threads;
    struct walk walk;
    pthread_mutex_t lock; /* guards `warnings`, and what is added to the view */
    size_t warnings;
};

/* How one directory is searched. */
struct search_state {
    size_t level;
    enum watch watch;    /* not WATCH_NONE if it is on the way to a guarded name */
    bool is_out_of_view; /* only the links here matter, since they hide what they lead to */
    bool may_be_moved;   /* after the run: it, or one above it, has changed */
};

struct pending_directory {
    struct walk_item item;
    struct search_state state;
    char path[];
};

struct visit {
    struct tree_search *search;
    struct search_state state;
    struct buffer path; /* of the directory, or of its entry that is looked at */
    remit_error *err;
};

static void tree_search_clear(struct tree_search *search)
{
    walk_clear(&search->walk);
    free((void *)search->last_names);
}

static void visit_clear(struct visit *visit)
{
    buffer_clear(&visit->path);
}

static bool may_match_pattern(const struct tree_search *search, const char *name)
{
    for (size_t i = 0; i < search->pattern_count; i++)
        if (pattern_name_matches(span_of(search->last_names[i]), span_of(name)))
            return true;
    return false;
}

/* Out of view nothing may be read, so the token's verdict does not tell. */
static bool has_hidden_name(const struct visit *visit)
{
    const struct match guard = guarded_path_match(visit->path.data, false);
    return (guard.found && guard.tail == 0) ||
           rules_hide_name(token_rules(visit->search->view->context.token), visit->path.data);
}

/* Before the run it notes the path. After it, it warns of one that was not noted. */
static remit_status note_guarded(struct visit *visit, const char *what)
{
    struct view *view = visit->search->view;
    const char *path = visit->path.data;
    if (view->is_supervised)
        return REMIT_OK;
    if (visit->search->is_after_run && json_object_get(view->guarded, path) == NULL &&
        !placeholder_is_empty(path) && ++visit->search->warnings <= WARNINGS_MAX)
        view_notify(
            view,
            "WARNING: %.512s %s during this run. Programs outside the sandbox may trust what "
            "the token does not grant there: review it first",
            path, what);
    return json_object_set_new_nocheck(view->guarded, path, json_true()) == 0
               ? REMIT_OK
               : FAIL_MEMORY(visit->err);
}

/* A link with a hidden name hides what it leads to. */
static remit_status hide_link_target(struct visit *visit)
{
    SCOPED(resolved_path) target = {0};
    TRY(path_resolve_if_any(visit->path.data, &target, visit->err));
    if (target.type == 0 || target.is_per_process)
        return REMIT_OK;
    /* A path that is granted by name stays, as for --read ~/.ssh/known_hosts through a link. */
    if (json_object_get(visit->search->view->roots, target.path) != NULL &&
        guarded_path_match(visit->path.data, false).found)
        return REMIT_OK;
    TRY(view_keep_way(visit->search->view, &target, visit->err));
    return view_limit(visit->search->view, target.path, ACCESS_NONE, true, visit->err);
}

static remit_status decide_entry(struct visit *visit, mode_t type, struct match guard,
                                 enum access *access)
{
    *access = view_access(visit->search->view, visit->path.data, type);
    /* A link on the way to a guarded name lets any file stand for it. */
    bool is_link_to_guarded = guard.partial && type == S_IFLNK;
    if (is_link_to_guarded || ((guard.found || guard.partial) && *access != ACCESS_WRITE))
        TRY(note_guarded(visit, "is guarded, and appeared"));
    else if (*access != ACCESS_WRITE && type != S_IFSOCK && type != S_IFIFO)
        TRY(note_guarded(visit, "is denied, and appeared"));
    if (visit->search->is_after_run || (*access == ACCESS_WRITE && type != S_IFLNK))
        return REMIT_OK;
    if (type == S_IFLNK && *access == ACCESS_NONE)
        TRY(hide_link_target(visit));
    return view_limit(visit->search->view, visit->path.data, *access, true, visit->err);
}

static remit_status add_directory(struct tree_search *search, const char *path,
                                  struct search_state state, remit_error *err)
{
    const size_t size = strlen(path) + 1;
    struct pending_directory *directory = malloc(sizeof *directory + size);
    if (directory == NULL)
        return FAIL_MEMORY(err);
    directory->state = state;
    memcpy(directory->path, path, size);
    walk_add(&search->walk, &directory->item);
    return REMIT_OK;
}

/* A directory that is old, where it was, and by its two links holds no other, has nothing new. */
static remit_status add_if_changed(struct tree_search *search, const char *path,
                                   struct search_state state, remit_error *err)
{
    struct stat info;
    const bool is_old = !state.may_be_moved && lstat(path, &info) == 0 &&
                        info.st_ctime < search->view->searched_at - CLOCK_SLACK;
    if (is_old && info.st_nlink == 2)
        return REMIT_OK;
    state.may_be_moved = !is_old;
    return add_directory(search, path, state, err);
}

/* A holder's caveat must not reveal a file by dropping the link that hid it. */
static remit_status add_out_of_view(struct tree_search *search, const char *path,
                                    struct search_state state, remit_error *err)
{
    const struct rules *rules = token_rules(search->view->context.token);
    const struct origin *last = &rules->items[rules->count - 1].origin;
    if (search->is_after_run || search->is_repeat || (last->hop == 0 && last->discharge == 0))
        return REMIT_OK;
    state.is_out_of_view = true;
    return add_directory(search, path, state, err);
}

static remit_status search_entry(struct visit *visit, const char *name, mode_t type)
{
    struct tree_search *search = visit->search;
    struct search_state state = visit->state;
    if (state.watch != WATCH_ALL && guarded_may_start_at(name))
        state.watch = state.level <= GUARDED_LEVELS ? WATCH_ALL : WATCH_CREDENTIALS;
    bool is_suspect = type == S_IFSOCK || type == S_IFIFO || may_match_pattern(search, name);
    bool descends = type == S_IFDIR && (state.level < GUARDED_LEVELS ||
                                        (search->pattern_count > 0 && !search->is_shallow));
    if (state.watch == WATCH_NONE && !is_suspect && !descends)
        return REMIT_OK;

    buffer_add_byte(&visit->path, '/');
    buffer_add_string(&visit->path, name);
    TRY(buffer_check(&visit->path, visit->err));
    const char *path = visit->path.data;
    struct match guard = state.watch != WATCH_NONE
                             ? guarded_path_match(path, state.watch == WATCH_ALL)
                             : (struct match){0};
    bool is_guarded = (guard.found && guard.tail == 0) ||
                      (guard.partial && state.watch == WATCH_ALL && type != S_IFDIR &&
                       (type == S_IFLNK || string_equal(name, ".git")));
    enum access access = ACCESS_WRITE;
    if ((is_guarded || is_suspect) &&
        (!state.is_out_of_view || (type == S_IFLNK && has_hidden_name(visit)))) {
        pthread_mutex_lock(&search->lock);
        const remit_status status =
            decide_entry(visit, type, is_guarded ? guard : (struct match){0}, &access);
        pthread_mutex_unlock(&search->lock);
        TRY(status);
    }
    if (type != S_IFDIR || !(descends || guard.partial) ||
        json_object_get(search->view->roots, path) != NULL)
        return REMIT_OK;
    state.level++;
    state.watch = guard.partial ? state.watch : WATCH_NONE;
    if (access == ACCESS_NONE)
        return add_out_of_view(search, path, state, visit->err);
    if (search->is_after_run)
        return add_if_changed(search, path, state, visit->err);
    return add_directory(search, path, state, visit->err);
}

/* What cannot be searched is hidden: its owner could open it up again during the run. */
static remit_status hide_unsearchable(struct visit *visit, int cause)
{
    const struct tree_search *search = visit->search;
    const char *path = visit->path.data;
    struct stat info;
    if (search->is_repeat)
        return REMIT_OK;
    errno = cause;
    if (os_error_is_fault(cause) || visit->state.is_out_of_view || lstat(path, &info) != 0 ||
        !S_ISDIR(info.st_mode) ||
        (info.st_uid != geteuid() && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) != 0))
        return os_error_is_fault(errno)
                   ? FAIL_ERRNO(visit->err, REMIT_SYSTEM, "cannot search %.512s", path)
                   : REMIT_OK;
    TRY(note_guarded(visit, "may hold guarded names, and was made unsearchable"));
    if (search->is_after_run)
        return REMIT_OK;
    view_notify(search->view, "%.512s cannot be searched for denied names, so it is hidden", path);
    return view_limit(search->view, path, ACCESS_NONE, true, visit->err);
}

/* Sets `cause` to the errno that kept it from searching them all, or 0. */
static remit_status search_entries(struct visit *visit, int *cause)
{
    const size_t len = visit->path.len;
    SCOPED(listing) listing = {0};
    /* The dot needs the right to search. Names that cannot be reached cannot be mounted on. */
    buffer_add_string(&visit->path, "/.");
    TRY(buffer_check(&visit->path, visit->err));
    errno = ENAMETOOLONG;
    const bool is_open = visit->state.level <= DEPTH_MAX && len + NAME_MAX + 2 < PATH_MAX &&
                         listing_open(&listing, AT_FDCWD, visit->path.data);
    *cause = errno;
    buffer_truncate(&visit->path, len);
    if (!is_open)
        return REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        TRY(search_entry(visit, entry->d_name, listing_type(&listing, entry)));
        buffer_truncate(&visit->path, len);
    }
    *cause = errno;
    return REMIT_OK;
}

static remit_status search_directory(void *context, const struct walk_item *item, remit_error *err)
{
    const struct pending_directory *directory = (const struct pending_directory *)item;
    SCOPED(visit) visit = {context, directory->state, .err = err};
    buffer_add_string(&visit.path, directory->path);
    int cause = 0;
    TRY(search_entries(&visit, &cause));
    if (cause == 0)
        return REMIT_OK;
    pthread_mutex_lock(&visit.search->lock);
    const remit_status status = hide_unsearchable(&visit, cause);
    pthread_mutex_unlock(&visit.search->lock);
    return status;
}

/* The kernel lists the sockets that are bound now, however deep they lie. */
static remit_status mask_bound_sockets(struct view *view, remit_error *err)
{
    SCOPED(buffer) table = {0};
    TRY(file_read("/proc/net/unix", SOCKET_TABLE_MAX, &table, err));
    json_auto_t *seen = json_object();
    char *rest = table.data;
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        /* Each connection repeats its listener's path. */
        const char *path = strstr(line, " /");
        if (path == NULL || json_object_get(seen, path) != NULL)
            continue;
        if (json_object_set_new_nocheck(seen, path, json_true()) != 0)
            return FAIL_MEMORY(err);
        SCOPED(resolved_path) socket = {0};
        TRY(path_resolve_if_any(path + 1, &socket, err));
        if (socket.type == S_IFSOCK && view_access(view, socket.path, S_IFSOCK) == ACCESS_NONE)
            TRY(view_limit(view, socket.path, ACCESS_NONE, true, err));
    }
    return REMIT_OK;
}

static remit_status collect_patterns(struct tree_search *search, const struct scope *denies,
                                     remit_error *err)
{
    SCOPE_FOREACH(entry, denies) {
        if (!kind_is_path(entry->kind) || !path_is_pattern(entry->name))
            continue;
        const char **names = (const char **)array_grow((void *)search->last_names,
                                                       search->pattern_count, sizeof *names);
        if (names == NULL)
            return FAIL_MEMORY(err);
        search->last_names = names;
        names[search->pattern_count++] = path_base(entry->name);
    }
    return REMIT_OK;
}

static struct search_state state_of_root(const char *root)
{
    return (struct search_state){0,
                                 guarded_path_match(root, true).partial ? WATCH_ALL : WATCH_NONE};
}

/* Otherwise no earlier holder saw it, and a caveat that names / would have all of it searched. */
static bool is_in_sealed_grant(const remit_token *token, const char *root)
{
    const struct action read = action_on_path(KIND_READ, root, NULL, NULL);
    return scope_allows(token_sealed_allow(token), &read, NULL);
}

static remit_status search_roots(struct tree_search *search, enum access least, remit_error *err)
{
    search->walk = (struct walk){search_directory, search, WALK_START};
    pthread_mutex_init(&search->lock, NULL);
    const struct rules *rules = token_rules(search->view->context.token);
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_DENY)
            TRY(collect_patterns(search, &rules->items[i].scope, err));
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(search->view->roots, root, access)
        if (json_integer_value(access) >= least)
            TRY(add_directory(search, root, state_of_root(root), err));
    json_object_foreach(search->view->dropped_roots, root, access)
        if (is_in_sealed_grant(search->view->context.token, root))
            TRY(add_out_of_view(search, root, state_of_root(root), err));
    return walk_run(&search->walk, &search->threads, err);
}

remit_status view_search(struct view *view, remit_error *err)
{
    SCOPED(tree_search) search = {view, .threads = WALK_THREADS_MAX};
    view->searched_at = clock_now();
    const int64_t start = clock_awake_ms();
    TRY(search_roots(&search, ACCESS_READ, err));
    view->search_ms = (clock_awake_ms() - start) * (int64_t)search.threads;
    return mask_bound_sockets(view, err);
}

remit_status view_search_again(const struct view *view, bool is_deep, struct mounts *out,
                               remit_error *err)
{
    struct view copy = {.context = view->context,
                        .server_paths = view->server_paths,
                        .is_supervised = true,
                        .deny_targets = view->deny_targets,
                        .roots = view->roots};
    SCOPED(tree_search) search = {&copy, .is_repeat = true, .is_shallow = !is_deep};
    const remit_status status = search_roots(&search, ACCESS_READ, err);
    *out = copy.points;
    return status;
}

void view_report_new_guarded(struct view *view)
{
    remit_error error;
    SCOPED(tree_search) search = {view, .is_after_run = true, .is_shallow = true};
    if (search_roots(&search, ACCESS_WRITE, &error) != REMIT_OK)
        view_notify(view, "cannot look for new guarded paths: %s", error.message);
    if (search.warnings > WARNINGS_MAX)
        view_notify(view, "WARNING: so did %zu more", search.warnings - WARNINGS_MAX);
}
