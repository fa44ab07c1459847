/* What proves the caller: an API key, a JWT in a file, or a login. */
#include "service/call.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/handle.h"
#include "service/login.h"
#include "verify/state/api_key.h"
#include "verify/state/home.h"

#include <limits.h>
#include <sys/stat.h>

remit_status service_name_client(remit_service *service, const char *name, remit_error *err)
{
    string_clear(&service->client);
    if (name == NULL || name[0] == '\0')
        return REMIT_OK;
    /* It goes into an HTTP header. */
    if (!text_is_printable(name))
        return FAIL(err, REMIT_SETUP, "\"%.100s\" is not the name of a client", name);
    return string_copy(name, &service->client, err);
}

remit_status service_use_token(remit_service *service, const char *token, remit_error *err)
{
    string_clear(&service->key);
    return string_copy(token, &service->key, err);
}

bool service_proves_user(const remit_service *service)
{
    return service->login_home != NULL || (service->key != NULL && api_key_is_jwt(service->key));
}

const json_t *service_matching_clients(const remit_service *service)
{
    return service->clients;
}

remit_status bearer_read_file(remit_service *service, const char *file, remit_error *err)
{
    SCOPED(buffer) path = {0};
    /* An error would quote it. */
    if (string_starts(file, "eyJ") && api_key_is_jwt(file) && access(file, F_OK) != 0)
        return FAIL(err, REMIT_SETUP, "give the name of a file, not the token itself");
    TRY(home_expand_tilde(file, &path, err));
    TRY(api_key_load(path.data, &service->key, err));
    struct stat info;
    if (!api_key_is_jwt(service->key) || stat(path.data, &info) != 0 || !S_ISREG(info.st_mode) ||
        string_equal(path.data, "/dev/stdin") || string_starts(path.data, "/dev/fd/"))
        return REMIT_OK;
    /* Links stay unresolved, since a cluster replaces a token by turning one. */
    char directory[PATH_MAX];
    if (path.data[0] == '/')
        return buffer_take(&path, &service->key_path, err);
    if (getcwd(directory, sizeof directory) == NULL)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot find the current directory");
    return home_path(directory, path.data, &service->key_path, err);
}

remit_status bearer_update(remit_service *service, bool was_refused, bool *is_new, remit_error *err)
{
    SCOPED_STRING key = NULL;
    *is_new = false;
    /* A person whom the service no longer knows is refused with every new token too. */
    was_refused = was_refused && clock_uptime_ms() >= service->next_refresh_ms;
    if (was_refused)
        service->next_refresh_ms = clock_uptime_ms() + 1000 * (int64_t)MINUTE;
    if (service->login_home != NULL)
        TRY(login_get_token(service->login_home, service->url, was_refused ? service->key : NULL,
                            &key, err));
    /* A file that is being rewritten may be missing or empty for a moment. */
    else if (service->key_path == NULL || api_key_load(service->key_path, &key, NULL) != REMIT_OK)
        return REMIT_OK;
    *is_new = service->key == NULL || !string_equal(service->key, key);
    return service_use_token(service, key, err);
}

/* The roles that a call is meant for, the best first. */
static const char *const *roles_for(const remit_service *service, const char *target)
{
    static const char *const approvals[] = {"approver", "admin", "auditor", "harness", NULL};
    static const char *const revocations[] = {"admin", "harness", NULL};
    static const char *const others[] = {"admin", "auditor", "harness", NULL};
    if (service->roles[0] != NULL)
        return service->roles;
    if (string_starts(target, "/v1/revocations"))
        return revocations;
    return string_starts(target, "/v1/approvals") ? approvals : others;
}

const char *bearer_choose_client(const remit_service *service, const char *target)
{
    if (!service_proves_user(service))
        return NULL;
    if (service->client != NULL || service->login_home == NULL)
        return service->client;
    for (const char *const *role = roles_for(service, target); *role != NULL; role++) {
        const char *name = NULL;
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(service->clients); i++) {
            const json_t *client = json_array_get(service->clients, i);
            if (string_equal(document_text(client, "role"), *role) && ++count == 1)
                name = document_text(client, "name");
        }
        if (count > 0)
            return count == 1 && text_is_printable(name) ? name : NULL;
    }
    return NULL;
}

remit_status bearer_ask_for_client(const remit_service *service, remit_error *err)
{
    SCOPED(buffer) list = {0};
    for (size_t i = 0; i < json_array_size(service->clients); i++) {
        const json_t *client = json_array_get(service->clients, i);
        buffer_printf(&list, "%s%s (%s)", i > 0 ? ", " : "", document_text(client, "name"),
                      document_text(client, "role"));
    }
    return FAIL(err, REMIT_DENIED,
                "the service refused (403): name one of your clients with REMIT_CLIENT=NAME%s: %s",
                service->login_home != NULL ? ", or remit login --client NAME" : "",
                buffer_text(&list));
}
