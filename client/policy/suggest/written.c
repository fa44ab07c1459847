#include "policy/suggest/written.h"

#include "scope/path.h"
#include "scope/review.h"
#include "scope/scope.h"

#include <sys/stat.h>

/* With more entries than this below it, a directory takes their place. */
enum {
    ENTRIES_BELOW_MAX = 8,
    ENTRIES_BELOW_ROOT_MAX = 64
};

/* In `chosen`, a path that was chosen is true, and one above such paths has their number. */
static json_int_t count_below(const json_t *chosen, const char *path, size_t len)
{
    return json_integer_value(json_object_getn(chosen, path, len));
}

static size_t parent_len(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash == NULL || slash == path ? strlen("/") : (size_t)(slash - path);
}

static bool is_covered(const json_t *chosen, const char *path, size_t root_len)
{
    for (size_t len = strlen(path);; len = parent_len(path, len)) {
        if (json_is_true(json_object_getn(chosen, path, len)))
            return true;
        if (len <= root_len)
            return false;
    }
}

/* A receipt's text is redacted, and escaped if it is not UTF-8. Some names fit in no token. */
static bool can_be_entry(const char *path)
{
    json_auto_t *value = json_string(path);
    SCOPED(scope) parsed = {0};
    return strstr(path, "[secret]") == NULL && strstr(path, "\\x") == NULL &&
           scope_add(&parsed, KIND_WRITE, EFFECT_ALLOW, value, NULL) == REMIT_OK &&
           review_entry(KIND_WRITE, value, NULL) == REMIT_OK &&
           string_equal(parsed.entries->name, path);
}

/*
 * The directory that holds the path, since the next temporary file there has another name. What
 * still exists was not temporary, so a directory stands for itself, and so does a file whose
 * directory is the whole tree. Git chooses its names anew each time, anywhere in its directory.
 */
static size_t choose_len(const char *path, size_t root_len)
{
    const size_t len = strlen(path);
    const char *git = len > root_len ? strstr(path + root_len - 1, "/.git/") : NULL;
    if (git != NULL)
        return (size_t)(git - path) + strlen("/.git");
    const size_t parent = parent_len(path, len);
    struct stat info;
    if (len <= root_len ||
        (lstat(path, &info) == 0 &&
         (S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && parent == root_len))))
        return len;
    return parent;
}

/* Cuts `path` back to a directory above it that has no room for one more entry. */
static void widen_if_crowded(const json_t *chosen, char *path, size_t root_len)
{
    for (size_t len = strlen(path); len > root_len;) {
        json_int_t replaced = count_below(chosen, path, strlen(path));
        len = parent_len(path, len);
        if (count_below(chosen, path, len) - replaced >=
            (len > root_len ? ENTRIES_BELOW_MAX : ENTRIES_BELOW_ROOT_MAX))
            path[len] = '\0';
    }
}

static remit_status mark_chosen(json_t *chosen, const char *path, size_t root_len, remit_error *err)
{
    const json_int_t added = 1 - count_below(chosen, path, strlen(path));
    for (size_t len = strlen(path); len > root_len;) {
        len = parent_len(path, len);
        if (json_object_setn_new(chosen, path, len,
                                 json_integer(count_below(chosen, path, len) + added)) != 0)
            return FAIL_MEMORY(err);
    }
    return document_set(chosen, path, json_true(), err);
}

remit_status written_add(json_t *chosen, const char *root, const char *path, char **out,
                         remit_error *err)
{
    const size_t root_len = strlen(root);
    if (json_object_get(chosen, root) == NULL)
        TRY(document_set(chosen, root, json_object(), err));
    /* A tree inside another may be guarded, so that the outer one does not cover it. */
    json_t *own = json_object_get(chosen, root);
    if (is_covered(own, path, root_len))
        return REMIT_OK;
    SCOPED_STRING entry = strndup(path, choose_len(path, root_len));
    if (entry == NULL)
        return FAIL_MEMORY(err);
    while (strlen(entry) > root_len && !can_be_entry(entry))
        entry[parent_len(entry, strlen(entry))] = '\0';
    widen_if_crowded(own, entry, root_len);
    TRY(mark_chosen(own, entry, root_len, err));
    return string_copy(entry, out, err);
}
