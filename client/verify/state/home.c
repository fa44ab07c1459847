#include "verify/state/home.h"

#include "base/file.h"
#include "base/tree.h"

#include <fcntl.h>
#include <pwd.h>

enum {
    PASSWD_RECORD_SIZE = 4096
};

const char *home_setting(const char *name)
{
    const char *value = secure_getenv(name);
    return value == NULL || value[0] == '\0' ? NULL : value;
}

/* An empty `user` is the current one. */
static remit_status add_user_home(const char *user, struct buffer *out, remit_error *err)
{
    const char *directory = user[0] == '\0' ? home_setting("HOME") : NULL;
    char record[PASSWD_RECORD_SIZE];
    struct passwd entry;
    struct passwd *found = NULL;
    if (directory == NULL) {
        int failed = 0;
        if (user[0] == '\0')
            failed = getpwuid_r(geteuid(), &entry, record, sizeof record, &found);
        else
            failed = getpwnam_r(user, &entry, record, sizeof record, &found);
        if (failed != 0 || found == NULL)
            return FAIL_INPUT(err, "cannot find the home directory ~%.100s", user);
        directory = found->pw_dir;
    }
    buffer_add_string(out, directory);
    return REMIT_OK;
}

remit_status home_expand_tilde(const char *path, struct buffer *out, remit_error *err)
{
    if (path[0] == '~') {
        SCOPED(buffer) user = {0};
        buffer_add(&user, path + 1, strcspn(path + 1, "/"));
        TRY(buffer_check(&user, err));
        TRY(add_user_home(user.data, out, err));
        path += 1 + user.len;
    }
    buffer_add_string(out, path);
    return buffer_check(out, err);
}

remit_status home_input_path(const char *typed, struct buffer *out, remit_error *err)
{
    return home_expand_tilde(string_equal(typed, "-") ? "/dev/stdin" : typed, out, err);
}

remit_status home_read_input(const char *typed, size_t limit, struct buffer *out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(home_input_path(typed, &path, err));
    return file_read(path.data, limit, out, err);
}

remit_status home_read_document(const char *typed, json_t **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(home_input_path(typed, &path, err));
    return document_read(path.data, out, err);
}

remit_status home_find(const char *given, char **out, remit_error *err)
{
    const char *named = given != NULL ? given : home_setting("REMIT_HOME");
    const char *state = home_setting("XDG_STATE_HOME");
    SCOPED(buffer) path = {0};
    if (named != NULL && named[0] == '\0')
        return FAIL(err, REMIT_SETUP, "the home's path is empty");
    if (named == NULL && state != NULL && state[0] == '/')
        buffer_printf(&path, "%s/remit", state);
    else
        TRY(error_recast(
            home_expand_tilde(named != NULL ? named : "~/.local/state/remit", &path, err),
            REMIT_SETUP, err));
    return buffer_take(&path, out, err);
}

remit_status home_path(const char *home, const char *name, char **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s%s%s", home, string_ends(home, "/") ? "" : "/", name);
    return buffer_take(&path, out, err);
}

/* Takes `name`. */
static remit_status insert_sorted(json_t *names, json_t *name, remit_error *err)
{
    size_t at = json_array_size(names);
    while (name != NULL && at > 0 &&
           strcmp(json_string_value(json_array_get(names, at - 1)), json_string_value(name)) > 0)
        at--;
    return json_array_insert_new(names, at, name) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

remit_status home_list(const char *home, const char *name, const char *extension, json_t **out,
                       remit_error *err)
{
    SCOPED_STRING directory = NULL;
    SCOPED(listing) listing = {0};
    json_auto_t *names = json_array();
    TRY(home_path(home, name, &directory, err));
    SCOPED_FD fd = open(directory, O_PATH | O_CLOEXEC);
    if (fd >= 0 && listing_open(&listing, fd, "."))
        for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
            if (string_ends(entry->d_name, extension))
                TRY(insert_sorted(
                    names, json_stringn(entry->d_name, strlen(entry->d_name) - strlen(extension)),
                    err));
    *out = json_incref(names);
    return names == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

bool home_holds_running_token(const char *home, const char *path)
{
    struct span rest = span_of(path);
    return span_skip(&rest, home) &&
           (span_skip(&rest, "/" HOME_TASKS "/") || span_skip(&rest, "/" HOME_SCRATCH "/"));
}
