#include "cli/task/agent_key.h"

#include "base/file.h"
#include "base/tree.h"
#include "cli/common/output.h"
#include "cli/common/toolchain_parts.h"
#include "credential/fetch.h"
#include "scope/host.h"
#include "scope/path.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <strings.h>

enum {
    NAMES_MAX = 1000
};

/* The PATH of a key's command. What an agent wrote must not run outside. */
static remit_status set_search_path(struct scope *allow, json_t *settings, remit_error *err)
{
    const struct toolchain_output writable = {allow, err};
    SCOPED(buffer) kept = {0};
    for (struct span rest = span_of(program_search_path()), entry; rest.len > 0;) {
        span_split(&rest, ':', &entry);
        SCOPED_STRING directory = strndup(entry.data, entry.len);
        SCOPED(resolved_path) real = {0};
        if (directory != NULL && directory[0] == '/' &&
            toolchain_resolve_in(directory, ".", &real) &&
            !toolchain_is_in_project(&writable, real.path))
            buffer_printf(&kept, "%s%s", kept.len > 0 ? ":" : "", real.path);
    }
    TRY(buffer_check(&kept, err));
    return document_set_text(settings, "search_path",
                             kept.len > 0 ? kept.data : DEFAULT_SEARCH_PATH, err);
}

static remit_status save_key(const json_t *key, const char *task_directory, const char *name,
                             struct scope *allow, remit_error *err)
{
    SCOPED(buffer) source = {0};
    json_auto_t *settings =
        json_pack("{s:[s],s:s,s:s,s:s}", "hosts", document_text(key, "host"), "header",
                  document_text(key, "header"), "value", document_text(key, "value"), "variable",
                  document_text(key, "variable"));
    buffer_add_string(&source, document_text(key, "command"));
    if (source.len > 0)
        TRY(set_search_path(allow, settings, err));
    else
        TRY_AT(credential_clean_secret(span_of(document_text(key, "secret")), &source, err), err,
               "the key for %s", document_text(key, "host"));
    return credential_save(task_directory, name, settings, buffer_span(&source), err);
}

/* A policy must name a credential, so the names are few and always the same. */
static remit_status claim_name(const struct profile *profile, const char *file, struct buffer *name,
                               remit_error *err)
{
    SCOPED_STRING directory = NULL;
    TRY(home_path(profile->host.home, HOME_CREDENTIALS, &directory, err));
    TRY(file_make_directories(directory, err));
    for (int number = 1; number <= NAMES_MAX; number++) {
        SCOPED(buffer) link = {0};
        buffer_truncate(name, 0);
        buffer_printf(name, "agent-%s", profile->name);
        if (number > 1)
            buffer_printf(name, "-%d", number);
        TRY(credential_path(profile->host.home, buffer_text(name), &link, err));
        if (symlink(file, link.data) == 0)
            return REMIT_OK;
        if (errno != EEXIST)
            break;
    }
    return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot register the model's key in %.512s", directory);
}

/* One that the user registered and granted for the same host and header comes first. */
static const char *find_granted(const char *home, const struct scope *allow, const json_t *key,
                                const struct endpoint *server)
{
    SCOPE_FOREACH(entry, allow) {
        SCOPED(credential) credential = {0};
        if (entry->kind == KIND_CREDENTIAL &&
            credential_load(home, entry->name, &credential, NULL) == REMIT_OK &&
            credential_is_for(&credential, server->host, server->port) &&
            strcasecmp(credential.header, document_text(key, "header")) == 0)
            return entry->name;
    }
    return NULL;
}

static remit_status hold_key(struct profile *profile, const json_t *key, const char *task_directory,
                             struct scope *allow, struct buffer *name, remit_error *err)
{
    struct endpoint server;
    TRY(endpoint_parse(document_text(key, "host"), false, &server, err));
    const struct action request = {KIND_NET, server.port, .is_inspected = true,
                                   .name = server.host};
    const char *granted = find_granted(profile->host.home, allow, key, &server);
    if (granted != NULL || !scope_allows(allow, &request, NULL)) {
        buffer_add_string(name, granted != NULL ? granted : "unused");
        return REMIT_OK;
    }
    SCOPED(buffer) own = {0};
    SCOPED(buffer) file = {0};
    buffer_printf(&own, "key-%zu", allow->count);
    TRY(credential_path(task_directory, buffer_text(&own), &file, err));
    TRY(save_key(key, task_directory, own.data, allow, err));
    TRY(claim_name(profile, file.data, name, err));
    json_auto_t *entry = json_string(name->data);
    return scope_add(allow, KIND_CREDENTIAL, EFFECT_ALLOW, entry, err);
}

remit_status agent_keys_hold(struct profile *profile, const char *task_directory,
                             struct scope *allow, remit_error *err)
{
    size_t index = 0;
    json_t *key = NULL;
    json_array_foreach(profile->keys, index, key) {
        SCOPED(buffer) name = {0};
        SCOPED(buffer) stand_in = {0};
        TRY(hold_key(profile, key, task_directory, allow, &name, err));
        buffer_printf(&stand_in, CREDENTIAL_STAND_IN "%s", buffer_text(&name));
        TRY(buffer_check(&stand_in, err));
        TRY(profile_hide_key(profile, key, stand_in.data, err));
    }
    return REMIT_OK;
}

void agent_keys_release(const char *home, const char *task_directory)
{
    SCOPED_FD task = open(task_directory, O_PATH | O_CLOEXEC);
    SCOPED_FD top = open(home, O_PATH | O_CLOEXEC);
    SCOPED(listing) listing = {0};
    if (faccessat(task, HOME_CREDENTIALS, F_OK, 0) != 0)
        return;
    const bool is_open = listing_open(&listing, top, HOME_CREDENTIALS);
    for (const struct dirent *entry; is_open && (entry = listing_next(&listing)) != NULL;) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(listing.stream), entry->d_name, target, sizeof target - 1) > 0 &&
            path_is_within(target, task_directory))
            unlinkat(dirfd(listing.stream), entry->d_name, 0);
    }
    if (!tree_remove(task, HOME_CREDENTIALS))
        output_warning("cannot remove the model's key from %.512s: %s", task_directory,
                       strerror(errno));
}
