#include "sandbox/changes/places.h"

#include "base/file.h"
#include "scope/path.h"

enum {
    PLACE_BITS = 3,
    IS_FOLLOWED = 4,
    IS_KEPT = 8
};

static remit_status set_place(json_t *places, const char *path, int place, remit_error *err)
{
    if (json_object_set_new_nocheck(places, path, json_integer(place)) != 0)
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

static int place_of(const struct view *view, const struct mount *mount)
{
    if (mount->type == MOUNT_PRIVATE || mount->type == MOUNT_DEVICE)
        return PLACE_PRIVATE;
    if (mount->is_copy || mount->access == ACCESS_NONE)
        return PLACE_HIDDEN;
    if (mount->type == MOUNT_FRAME)
        return PLACE_ABSENT;
    return PLACE_HOST | (view_follows(view, mount) ? IS_FOLLOWED : 0);
}

remit_status places_read(const struct view *view, json_t **out, remit_error *err)
{
    json_auto_t *places = json_object();
    TRY(set_place(places, "/dev", PLACE_PRIVATE, err));
    TRY(set_place(places, "/proc", PLACE_PRIVATE, err));
    for (size_t i = 0; i < view->mounts.count; i++) {
        const struct mount *mount = &view->mounts.items[i];
        if (mount->type != MOUNT_DIRECTORY && mount->type != MOUNT_LINK)
            TRY(set_place(places, mount->path, place_of(view, mount), err));
    }
    for (size_t i = 0; i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if (!point->is_kept || places_find(places, point->path) != PLACE_HOST)
            continue;
        const int followed = places_follows(places, point->path) ? IS_FOLLOWED : 0;
        TRY(set_place(places, point->path, PLACE_HOST | IS_KEPT | followed, err));
    }
    *out = json_incref(places);
    return REMIT_OK;
}

remit_status places_hide(json_t *places, const char *path, remit_error *err)
{
    return set_place(places, path, PLACE_HIDDEN, err);
}

enum place places_find(const json_t *places, const char *path)
{
    for (const char *end = path + strlen(path); end != NULL && end > path;
         end = memrchr(path, '/', (size_t)(end - path))) {
        const json_t *place = json_object_getn(places, path, (size_t)(end - path));
        if (place != NULL)
            return (enum place)(json_integer_value(place) & PLACE_BITS);
    }
    return PLACE_ABSENT;
}

bool places_follows(const json_t *places, const char *path)
{
    return (json_integer_value(json_object_get(places, path)) & IS_FOLLOWED) != 0;
}

bool places_keeps(const json_t *places, const char *path)
{
    const json_int_t place = json_integer_value(json_object_get(places, path));
    return place == PLACE_HIDDEN || (place & IS_KEPT) != 0;
}

const char *places_kept_below(json_t *places, const char *directory)
{
    const char *path = NULL;
    json_t *place = NULL;
    json_object_foreach(places, path, place)
        if (path_is_within(path, directory) && places_keeps(places, path) && !file_is_absent(path))
            return path;
    return NULL;
}
