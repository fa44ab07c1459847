/* Opening and freeing a verifier. */
#include "verify/private.h"

#include "base/secret.h"
#include "verify/resolve.h"
#include "verify/state/api_key.h"
#include "verify/state/home.h"

#include <libgen.h>
#include <limits.h>

remit_status reserved_add(struct scope *reserved, const char *path, remit_error *err)
{
    if (path == NULL || string_equal(path, "-"))
        return REMIT_OK;
    SCOPED(buffer) expanded = {0};
    SCOPED(resolved_path) resolved = {0};
    TRY(error_recast(home_expand_tilde(path, &expanded, err), REMIT_SETUP, err));
    TRY(error_recast(path_resolve(expanded.data, RESOLVE_FOR_RULE, &resolved, err), REMIT_SETUP,
                     err));
    for (char **alias = resolved.aliases; *alias != NULL; alias++)
        TRY(scope_add_path(reserved, *alias, err));
    return scope_add_path(reserved, resolved.path, err);
}

/* Kubernetes puts each new JWT in a new directory of its volume, and turns the link ..data. */
static remit_status reserve_key_file(struct scope *reserved, const char *path, remit_error *err)
{
    char target[sizeof "..data/"] = "";
    SCOPED_STRING key = NULL;
    SCOPED_STRING copy = NULL;
    TRY(reserved_add(reserved, path, err));
    if (path == NULL || readlink(path, target, sizeof target - 1) < 0 ||
        !string_equal(target, "..data/") ||
        (api_key_load(path, &key, NULL) == REMIT_OK && !api_key_is_jwt(key)))
        return REMIT_OK;
    TRY(string_copy(path, &copy, err));
    return reserved_add(reserved, dirname(copy), err);
}

/* A host that was enrolled with a JWT has a link to its file, which not every user can follow. */
static remit_status reserve_host_jwt(remit_verifier *verifier, remit_error *err)
{
    SCOPED_STRING link = NULL;
    char target[PATH_MAX];
    TRY(home_path(verifier->home, HOME_SYNC_KEY, &link, err));
    const ssize_t len = readlink(link, target, sizeof target - 1);
    if (len <= 0 || target[0] != '/' || (access(link, F_OK) != 0 && errno == EACCES))
        return REMIT_OK;
    target[len] = '\0';
    return reserve_key_file(&verifier->reserved, target, err);
}

static remit_status load_verifier(remit_verifier *verifier, const char *given, remit_error *err)
{
    SCOPED_STRING home = NULL;
    SCOPED_STRING named_keys = NULL;
    TRY(home_find(given, &home, err));
    SCOPED(key_set) present = {0};
    TRY(home_path(home, HOME_KEY_SET, &named_keys, err));
    const struct file_version version = file_version_read(named_keys);
    TRY(cache_load_keys(&verifier->cache, &version, home, &present, err));
    TRY(reserved_add(&verifier->reserved, home, err));
    TRY(string_copy(verifier->reserved.entries[verifier->reserved.count - 1].name, &verifier->home,
                    err));
    TRY(home_path(verifier->home, HOME_KEY_SET, &verifier->keys_path, err));
    TRY(home_path(verifier->home, HOME_REVOCATIONS, &verifier->revocations_path, err));
    /* The keys may be a link to somewhere outside the home. */
    TRY(reserved_add(&verifier->reserved, named_keys, err));
    TRY(reserve_host_jwt(verifier, err));
    TRY(reserved_add(&verifier->reserved, home_setting("REMIT_TOKEN_FILE"), err));
    return reserve_key_file(&verifier->reserved, home_setting("REMIT_KEY_FILE"), err);
}

remit_status remit_verifier_open(const char *home, remit_verifier **out, remit_error *err)
{
    if (out == NULL)
        return FAIL_NULL(err);
    *out = NULL;
    TRY(secret_init(err));
    remit_verifier *verifier = calloc(1, sizeof *verifier);
    if (verifier == NULL)
        return FAIL_MEMORY(err);
    atomic_init(&verifier->references, 1);
    remit_status status = load_verifier(verifier, home, err);
    if (status == REMIT_OK)
        *out = verifier;
    else
        remit_verifier_free(verifier);
    return status;
}

void verifier_release(remit_verifier *verifier)
{
    if (atomic_fetch_sub(&verifier->references, 1) != 1)
        return;
    scope_clear(&verifier->reserved);
    spool_writer_clear(&verifier->writer);
    change_writer_clear(&verifier->changes);
    free(verifier->keys_path);
    free(verifier->revocations_path);
    free(verifier->home);
    free(verifier);
}

void remit_verifier_free(remit_verifier *verifier)
{
    if (verifier == NULL)
        return;
    cache_clear(&verifier->cache);
    verifier_release(verifier);
}

const char *verifier_home(const remit_verifier *verifier)
{
    return verifier->home;
}
