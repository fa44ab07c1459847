/*
 * Links into the view. A token holds real paths, but people and programs spell them through links
 * that lie outside it. Those links are repeated in the sandbox, and nothing that is beside them.
 */
#include "sandbox/plan/baseline_parts.h"

#include "base/text.h"
#include "base/tree.h"
#include "scope/path.h"
#include "verify/state/home.h"

#include <fcntl.h>

#define BETWEEN_PATHS TEXT_SPACE ":;,='\"`()<>|&"

/* These bound the time that a launch spends on guesses. */
enum {
    TRIES_MAX = 1024,
    LISTINGS_MAX = 32,
    LISTED_MAX = 512
};

struct link_search {
    struct view *view;
    const char *home;
    json_t *tried;
    json_t *listed;
    remit_error *err;
};

static void link_search_clear(struct link_search *search)
{
    json_decref(search->tried);
    json_decref(search->listed);
}

bool is_in_view(const struct view *view, const struct resolved_path *path)
{
    if (view_access(view, path->path, path->type) != ACCESS_NONE)
        return true;
    for (size_t i = 0; i < view->points.count; i++)
        if (view->points.items[i].is_program &&
            string_equal(view->points.items[i].path, path->path))
            return true;
    return false;
}

/* The sandbox has each directory above what it shows. */
static bool leads_into_view(const struct view *view, const struct resolved_path *path)
{
    for (size_t i = 0; path->type == S_IFDIR && i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if ((point->type == MOUNT_HOST || point->type == MOUNT_DIRECTORY) &&
            path_is_within(point->path, path->path))
            return true;
    }
    return is_in_view(view, path);
}

/* Cuts an alias short after its first link, and reads that. */
static bool read_first_link(char *alias, char target[PATH_MAX])
{
    for (char *end = alias; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        const char next = *end;
        *end = '\0';
        if (readlink(alias, target, PATH_MAX - 1) > 0)
            return true;
        *end = next;
    }
    return false;
}

static remit_status add_link(struct view *view, const char *alias, remit_error *err)
{
    SCOPED_STRING link = NULL;
    SCOPED(resolved_path) real = {0};
    char target[PATH_MAX] = {0};
    TRY(string_copy(alias, &link, err));
    if (!read_first_link(link, target) || path_is_within(link, "/dev") ||
        view_access(view, link, S_IFLNK) != ACCESS_NONE)
        return REMIT_OK;
    /* The sandbox may lack a directory that the target only passes through. */
    const bool has_detour = strstr(target + strspn(target, "./"), "/..") != NULL &&
                            path_resolve(link, 0, &real, NULL) == REMIT_OK;
    return mounts_add(&view->points,
                      (struct mount){link, has_detour ? real.path : target, MOUNT_LINK}, err);
}

remit_status links_add_to(struct view *view, const struct resolved_path *path, remit_error *err)
{
    if (path->aliases[0] == NULL || path->is_per_process ||
        decide_not_hidden(&view->context, path, NULL) != REMIT_OK)
        return REMIT_OK;
    for (char *const *alias = path->aliases; *alias != NULL; alias++)
        TRY(add_link(view, *alias, err));
    return REMIT_OK;
}

/* False if `path` is there already, or there is no room. */
static bool note_new(json_t *set, const char *path, size_t most)
{
    return json_object_size(set) < most && json_object_get(set, path) == NULL &&
           json_object_set_new_nocheck(set, path, json_true()) == 0;
}

/* With "..", a path could pass through any link on its way into the view. */
static remit_status try_path(struct link_search *search, struct span text)
{
    SCOPED(buffer) spelled = {0};
    SCOPED(resolved_path) real = {0};
    if (text.len == 0 || text.data[0] != '/' || text.len >= PATH_MAX)
        return REMIT_OK;
    buffer_add(&spelled, text.data, text.len);
    TRY(buffer_check(&spelled, search->err));
    if (strstr(spelled.data, "/..") != NULL || !note_new(search->tried, spelled.data, TRIES_MAX) ||
        path_resolve(spelled.data, 0, &real, NULL) != REMIT_OK || real.aliases[0] == NULL ||
        !leads_into_view(search->view, &real))
        return REMIT_OK;
    TRY(links_add_to(search->view, &real, search->err));
    const size_t len = strlen(search->home);
    if (len == 0 || !string_starts(spelled.data, search->home) || spelled.data[len] != '/' ||
        strchr(spelled.data + len + 1, '/') != NULL)
        return REMIT_OK;
    return home_add_behind_link(search->view, search->home, spelled.data + len + 1, real.path,
                                search->err);
}

static remit_status try_paths_in(struct link_search *search, const char *text)
{
    TRY(try_path(search, span_of(text)));
    while (*text != '\0') {
        const size_t len = strcspn(text, BETWEEN_PATHS);
        TRY(try_path(search, (struct span){text, len}));
        text += len + (text[len] != '\0');
    }
    return REMIT_OK;
}

static remit_status try_variable(struct link_search *search, const char *variable)
{
    static const char *const always[] = {"HOME", "PWD", "PATH", NULL};
    SCOPED(buffer) name = {0};
    buffer_add(&name, variable, strcspn(variable, "="));
    TRY(buffer_check(&name, search->err));
    if (strchr(variable + name.len, '/') == NULL ||
        (!string_among(buffer_text(&name), always) &&
         decide_env(&search->view->context, buffer_text(&name), NULL) != REMIT_OK))
        return REMIT_OK;
    return try_paths_in(search, variable + name.len + 1);
}

/* `directory` ends with a slash. */
static remit_status try_links_in(struct link_search *search, struct buffer *directory)
{
    SCOPED(listing) listing = {0};
    const size_t len = directory->len;
    if (!note_new(search->listed, directory->data, LISTINGS_MAX) ||
        !listing_open(&listing, AT_FDCWD, directory->data))
        return REMIT_OK;
    const struct dirent *entry = NULL;
    for (size_t i = 0; i < LISTED_MAX && (entry = listing_next(&listing)) != NULL; i++) {
        if (listing_type(&listing, entry) != S_IFLNK)
            continue;
        buffer_add_string(directory, entry->d_name);
        TRY(buffer_check(directory, search->err));
        TRY(try_path(search, buffer_span(directory)));
        buffer_truncate(directory, len);
    }
    return REMIT_OK;
}

/* A link such as /home or ~/.nvm/current mostly lies in a directory above its target. */
static remit_status try_links_above(struct link_search *search, const char *path)
{
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        SCOPED(buffer) directory = {0};
        buffer_add(&directory, path, (size_t)(slash + 1 - path));
        TRY(buffer_check(&directory, search->err));
        TRY(try_links_in(search, &directory));
    }
    return REMIT_OK;
}

/* Shells and build tools print $PWD, and trust it if it leads to the working directory. */
static void keep_spelling_of_directory(struct view *view)
{
    const char *spelled = home_setting("PWD");
    SCOPED(resolved_path) real = {0};
    if (spelled != NULL && spelled[0] == '/' && strstr(spelled, "/..") == NULL &&
        path_resolve(spelled, 0, &real, NULL) == REMIT_OK && real.aliases[0] != NULL &&
        !real.is_per_process && string_equal(real.path, view->context.directory) &&
        decide_not_hidden(&view->context, &real, NULL) == REMIT_OK)
        json_object_set_new(view->variables, "PWD", json_string(spelled));
}

remit_status links_add(struct view *view, const char *home, const char *const *words,
                       remit_error *err)
{
    SCOPED(link_search) search = {view, home, json_object(), json_object(), err};
    SCOPED(buffer) in_home = {0};
    buffer_printf(&in_home, "%s/", home);
    if (search.tried == NULL || search.listed == NULL || in_home.failed)
        return FAIL_MEMORY(err);
    /* A program's own link may lie behind others. */
    for (size_t i = 0, count = view->points.count; i < count; i++)
        if (view->points.items[i].type == MOUNT_LINK)
            TRY(try_path(&search, span_of(view->points.items[i].path)));
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++)
        TRY(try_variable(&search, *variable));
    keep_spelling_of_directory(view);
    for (; words != NULL && *words != NULL; words++)
        TRY(try_paths_in(&search, *words));

    TRY(try_links_above(&search, in_home.data));
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access)
        if (!baseline_holds(root))
            TRY(try_links_above(&search, root));
    return REMIT_OK;
}
