/* Pinned files in a view: the command sees a copy of the bytes that were hashed, or nothing. */
#include "sandbox/plan/view.h"

#include "base/file.h"
#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

/* The most that the host's mounts give at `path`, or with `above` in the directories above it. */
static enum access mounted_access(const struct view *view, const char *path, bool above)
{
    enum access most = ACCESS_NONE;
    for (size_t i = 0; i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if (point->type == MOUNT_HOST && path_is_within(path, point->path) &&
            string_equal(path, point->path) != above && point->access > most)
            most = point->access;
    }
    return most;
}

static remit_status show_entries(struct view *view, const char *directory, remit_error *err)
{
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, AT_FDCWD, directory))
        return REMIT_OK;
    const size_t first = view->points.count;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%s/%s", directory, entry->d_name);
        TRY(buffer_check(&path, err));
        TRY(view_show(view, path.data, err));
    }
    for (size_t i = first; i < view->points.count; i++)
        view->points.items[i].may_vanish = true;
    return REMIT_OK;
}

/*
 * A rename on the host knocks off a mount on one of the host's names. So the read-only directories
 * above it become the sandbox's own, with each thing in them mounted by itself.
 */
static remit_status rebuild_parents(struct view *view, const char *path, remit_error *err)
{
    if (baseline_holds(path) || mounted_access(view, path, true) != ACCESS_READ)
        return REMIT_OK;
    for (size_t i = 0; i < view->points.count; i++) {
        struct mount *point = &view->points.items[i];
        if (point->type != MOUNT_HOST || !path_is_within(path, point->path) ||
            string_equal(path, point->path))
            continue;
        point->type = MOUNT_DIRECTORY;
        TRY(show_entries(view, point->path, err));
    }
    return REMIT_OK;
}

/* Turns what shows the host's file at `path` into a limit. */
static void replace_with_limit(struct view *view, const char *path, enum access access)
{
    for (size_t i = 0; i < view->points.count; i++) {
        struct mount *point = &view->points.items[i];
        if (point->type == MOUNT_HOST && string_equal(point->path, path))
            *point = (struct mount){point->path, point->source, MOUNT_SELF, access, true};
    }
}

/* After the file's path, so that each view of a lasting sandbox gives it the same name. */
static void name_copy(const struct view *view, const char *path, struct copy *copy)
{
    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(path), hash);
    const int len = snprintf(copy->path, sizeof copy->path, VIEW_PARTS "/pinned-%.16s-", hash);
    size_t earlier = 0;
    for (const struct copy *other = view->copies; other < copy; other++)
        earlier += string_starts(other->path, copy->path);
    (void)snprintf(copy->path + len, sizeof copy->path - (size_t)len, "%zu", earlier);
}

/* It is mapped, because the sandbox's processes inherit memory and no descriptors. */
static remit_status add_copy(struct view *view, const char *path, int fd, remit_error *err)
{
    struct copy *copies = array_grow(view->copies, view->copy_count, sizeof *copies);
    if (copies == NULL)
        return FAIL_MEMORY(err);
    view->copies = copies;
    struct stat info;
    void *bytes = NULL;
    if (fstat(fd, &info) != 0 ||
        (info.st_size > 0 &&
         (bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy the pinned file %.512s", path);
    struct copy *copy = &copies[view->copy_count++];
    *copy = (struct copy){{bytes, (size_t)info.st_size}, info.st_mode & 0777};
    name_copy(view, path, copy);
    struct mount shown = {(char *)path, copy->path, MOUNT_HOST, ACCESS_READ, .is_copy = true};
    for (size_t i = 0; i < view->points.count; i++)
        shown.is_program |=
            view->points.items[i].is_program && string_equal(view->points.items[i].path, path);
    replace_with_limit(view, path, ACCESS_READ);
    return mounts_add(&view->points, shown, err);
}

remit_status view_add_file(struct view *view, const char *path, struct span bytes, remit_error *err)
{
    SCOPED_FD fd = memfd_create("file", MFD_CLOEXEC);
    if (fd < 0 || !file_write_fd(fd, bytes) || fchmod(fd, 0644) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make %.512s for the sandbox", path);
    return add_copy(view, path, fd, err);
}

/* What the view does not show is not looked at, so that a pin reveals nothing. */
static bool is_shown(const struct view *view, const struct resolved_path *file)
{
    return mounted_access(view, file->path, false) != ACCESS_NONE ||
           (mounted_access(view, file->path, true) != ACCESS_NONE &&
            view_access(view, file->path, file->type) != ACCESS_NONE);
}

static remit_status add_pin(struct view *view, const char *path, remit_error *err)
{
    SCOPED(resolved_path) file = {0};
    TRY(view_hold(view, path, err));
    const remit_status found = path_resolve(path, RESOLVE_FOR_RULE, &file, NULL);
    if (found == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (found != REMIT_OK || !is_shown(view, &file) || view_copy_of(view, file.path) != NULL)
        return REMIT_OK;
    TRY(rebuild_parents(view, file.path, err));

    SCOPED_FD sealed = -1;
    remit_error refusal;
    const remit_status verdict = pin_check_file(&view->context, &file, &sealed, &refusal);
    if (verdict == REMIT_OK && sealed >= 0)
        return add_copy(view, file.path, sealed, err);
    if (verdict == REMIT_OK)
        return FAIL(err, REMIT_DENIED, "%.512s changed while it was checked", path);
    if (enforce_and_record(&view->context, &(struct audit_event){"read", .target = file.path},
                           verdict, &refusal) != REMIT_OK)
        view_notify(view, "%s", refusal.message);
    replace_with_limit(view, file.path, ACCESS_NONE);
    return view_limit(view, file.path, ACCESS_NONE, true, err);
}

remit_status view_add_pins(struct view *view, remit_error *err)
{
    const struct claims *claims = token_claims(view->context.token);
    for (size_t i = 0; i < claims->pin_count; i++)
        if (claims->pins[i].is_file)
            TRY(add_pin(view, claims->pins[i].name, err));
    return REMIT_OK;
}

const char *view_copy_of(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->points.count; i++)
        if (view->points.items[i].is_copy && string_equal(view->points.items[i].path, path))
            return view->points.items[i].source;
    return NULL;
}
