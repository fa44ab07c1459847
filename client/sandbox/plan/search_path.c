/*
 * PATH inside the sandbox. Where it would miss a program that the view lacks and find another of
 * the same name, a stand-in takes the first one's place and says what would grant it.
 */
#include "sandbox/plan/baseline_parts.h"

#include "base/text.h"
#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>

#define STAND_IN VIEW_PARTS "/not-granted"

enum {
    DIRECTORIES_MAX = 128,
    STAND_INS_MAX = 2048
};

struct path_directory {
    char *spelled;
    char *real;
    int fd;
    bool is_visible;
};

struct path_search {
    struct view *view;
    struct path_directory directories[DIRECTORIES_MAX];
    size_t count;
    struct buffer cases; /* of the stand-in's script */
    size_t stand_ins;
    remit_error *err;
};

static void path_search_clear(struct path_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        free(search->directories[i].spelled);
        free(search->directories[i].real);
        fd_clear(&search->directories[i].fd);
    }
    buffer_clear(&search->cases);
}

static remit_status add_directory(struct path_search *search, struct span entry)
{
    SCOPED(buffer) spelled = {0};
    SCOPED(resolved_path) real = {0};
    buffer_add(&spelled, entry.data, entry.len);
    TRY(buffer_check(&spelled, search->err));
    if (buffer_text(&spelled)[0] != '/' || path_resolve(spelled.data, 0, &real, NULL) != REMIT_OK ||
        real.type != S_IFDIR || real.is_per_process)
        return REMIT_OK;
    for (size_t i = 0; i < search->count; i++)
        if (string_equal(search->directories[i].real, real.path))
            return REMIT_OK;
    struct path_directory *directory = &search->directories[search->count++];
    directory->fd = tree_open(AT_FDCWD, real.path, O_PATH);
    directory->is_visible = is_in_view(search->view, &real);
    TRY(buffer_take(&spelled, &directory->spelled, search->err));
    return string_copy(real.path, &directory->real, search->err);
}

static bool has_program(const struct path_directory *directory, const char *name)
{
    struct stat info;
    return fstatat(directory->fd, name, &info, 0) == 0 && S_ISREG(info.st_mode) &&
           (info.st_mode & 0111) != 0;
}

static bool has_later_namesake(const struct path_search *search, size_t index, const char *name)
{
    for (size_t i = index + 1; i < search->count; i++)
        if (search->directories[i].is_visible && has_program(&search->directories[i], name))
            return true;
    return false;
}

static remit_status add_stand_in(struct path_search *search, const char *name, const char *path)
{
    SCOPED(buffer) directory = {0};
    buffer_add(&directory, path, (size_t)(path_base(path) - path) - 1);
    TRY(buffer_check(&directory, search->err));
    text_quote(&search->cases, name);
    buffer_add_string(&search->cases, ") directory=");
    text_quote(&search->cases, buffer_text(&directory));
    buffer_add_string(&search->cases, ";;\n");
    search->stand_ins++;
    return mounts_add(&search->view->points, (struct mount){(char *)path, STAND_IN, MOUNT_LINK},
                      search->err);
}

/* Such a Python is a link to another, and differs from that only by this file. */
static bool is_virtual_environment(const struct path_directory *directory)
{
    return faccessat(directory->fd, "../pyvenv.cfg", F_OK, 0) == 0;
}

/* Such a link leads to a version manager, which without its files runs the system's program. */
static bool has_shims(const struct path_directory *directory)
{
    return string_ends(directory->real, "/shims") || string_ends(directory->real, "volta/bin");
}

/* A program that the command names has its link already. */
static bool is_linked(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->points.count; i++)
        if (view->points.items[i].type == MOUNT_LINK &&
            string_equal(view->points.items[i].path, path))
            return true;
    return false;
}

static remit_status keep_program(struct path_search *search, const struct path_directory *directory,
                                 const char *name, bool is_link)
{
    SCOPED(buffer) path = {0};
    SCOPED(resolved_path) real = {0};
    buffer_printf(&path, "%s/%s", directory->real, name);
    TRY(buffer_check(&path, search->err));
    /* A program that is shown has its mount, which comes before a link. */
    if (!is_link)
        return add_stand_in(search, name, path.data);
    if (!directory->is_visible && (has_shims(directory) || is_virtual_environment(directory))) {
        if (!is_linked(search->view, path.data))
            return add_stand_in(search, name, path.data);
        view_notify(search->view,
                    "%.512s runs without the files beside it, so it may be another version than "
                    "outside; grant them with --toolchain auto",
                    path.data);
        return REMIT_OK;
    }
    if (path_resolve(path.data, 0, &real, NULL) != REMIT_OK)
        return REMIT_OK;
    if (!is_in_view(search->view, &real)) {
        if (!directory->is_visible)
            return add_stand_in(search, name, path.data);
        TRY(add_stand_in(search, name, real.path));
    }
    return links_add_to(search->view, &real, search->err);
}

static remit_status keep_programs(struct path_search *search, size_t index)
{
    static const char *const of_the_system[] = {"/usr/bin", "/usr/sbin", "/bin", "/sbin", NULL};
    const struct path_directory *directory = &search->directories[index];
    const size_t before = search->view->points.count;
    SCOPED(listing) listing = {0};
    if (string_among(directory->real, of_the_system) || !listing_open(&listing, directory->fd, "."))
        return REMIT_OK;
    for (const struct dirent *entry;
         search->stand_ins < STAND_INS_MAX && (entry = listing_next(&listing)) != NULL;) {
        const bool is_link = listing_type(&listing, entry) == S_IFLNK;
        if ((is_link || !directory->is_visible) &&
            has_later_namesake(search, index, entry->d_name) &&
            has_program(directory, entry->d_name))
            TRY(keep_program(search, directory, entry->d_name, is_link));
    }
    SCOPED(resolved_path) real = {0};
    if (search->view->points.count == before ||
        path_resolve(directory->spelled, 0, &real, NULL) != REMIT_OK)
        return REMIT_OK;
    return links_add_to(search->view, &real, search->err);
}

static remit_status add_script(const struct path_search *search)
{
    struct view *view = search->view;
    SCOPED(buffer) script = {0};
    TRY(buffer_check(&search->cases, search->err));
    buffer_printf(
        &script,
        "#!/bin/sh\n"
        "directory=${0%%/*}\n"
        "case ${0##*/} in\n%sesac\n"
        "printf 'remit: %%s is not granted, and no other %%s is run in its place; grant "
        "it with --toolchain auto or --read %%s\\n' \"$0\" \"${0##*/}\" \"$directory\" >&2\n"
        "exit 126\n",
        buffer_text(&search->cases));
    TRY(buffer_check(&script, search->err));
    TRY(view_add_file(view, STAND_IN, buffer_span(&script), search->err));
    view->copies[view->copy_count - 1].mode = 0555;
    return REMIT_OK;
}

remit_status search_path_add(struct view *view, remit_error *err)
{
    SCOPED(path_search) search = {view, .err = err};
    for (struct span rest = span_of(program_search_path()), entry;
         rest.len > 0 && search.count < DIRECTORIES_MAX;) {
        span_split(&rest, ':', &entry);
        TRY(add_directory(&search, entry));
    }
    for (size_t i = 0; i + 1 < search.count; i++)
        TRY(keep_programs(&search, i));
    return search.stand_ins > 0 ? add_script(&search) : REMIT_OK;
}
