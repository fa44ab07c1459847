#include "adapters/hook/hidden_links.h"

#include "base/tree.h"
#include "scope/path.h"
#include "verify/verifier.h"

#include <fcntl.h>

static bool has_read_pattern(const struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (entry->kind == KIND_READ && path_is_pattern(entry->name))
                return true;
    return false;
}

static remit_status decide_link(const struct request_context *context, const char *link,
                                remit_error *err)
{
    struct resolved_path own = {.type = S_IFLNK};
    if (strlen(link) >= sizeof own.path)
        return FAIL(err, REMIT_DENIED, "its path is too long");
    memcpy(own.path, link, strlen(link) + 1);
    return decide_not_hidden(context, &own, err);
}

remit_status hidden_links_add(const struct request_context *context, const char *link,
                              json_t *targets, remit_error *err)
{
    if (!rules_hide_name(token_rules(context->token), link))
        return REMIT_OK;
    SCOPED(resolved_path) target = {0};
    TRY(path_resolve_if_any(link, &target, err));
    if (target.type == 0 || target.is_per_process)
        return REMIT_OK;
    return json_object_set_new_nocheck(targets, target.path, json_string_nocheck(link)) == 0
               ? REMIT_OK
               : FAIL_MEMORY(err);
}

static remit_status add_links_in(const struct request_context *context, const char *directory,
                                 json_t *targets, remit_error *err)
{
    /* The sealed grant, so that no holder reveals a file by dropping the link that hid it. */
    const struct action read = action_on_path(KIND_READ, directory, NULL, NULL);
    if (!scope_allows(token_sealed_allow(context->token), &read, NULL))
        return REMIT_OK;
    SCOPED(listing) listing = {0};
    if (listing_open(&listing, AT_FDCWD, directory))
        for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
            if (listing_type(&listing, entry) != S_IFLNK)
                continue;
            SCOPED(buffer) link = {0};
            buffer_printf(&link, "%s/%s", string_equal(directory, "/") ? "" : directory,
                          entry->d_name);
            TRY(buffer_check(&link, err));
            TRY(hidden_links_add(context, link.data, targets, err));
        }
    /* The agent could have closed a directory of the user's, but no other. */
    struct stat info;
    if (errno == EACCES && lstat(directory, &info) == 0 && info.st_uid == geteuid())
        return FAIL(err, REMIT_DENIED,
                    "%.512s cannot be searched for hidden links: make it readable", directory);
    return os_error_is_fault(errno) ? FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list %.512s", directory)
                                    : REMIT_OK;
}

remit_status hidden_links_find(const struct request_context *context, const char *path,
                               json_t *targets, remit_error *err)
{
    if (!has_read_pattern(token_rules(context->token)))
        return REMIT_OK;
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        SCOPED_STRING directory = strndup(path, slash == path ? 1 : (size_t)(slash - path));
        TRY(directory != NULL ? add_links_in(context, directory, targets, err) : FAIL_MEMORY(err));
    }
    if (path_is_within(path, context->directory))
        return REMIT_OK;
    return add_links_in(context, context->directory, targets, err);
}

remit_status hidden_links_refuse(const struct request_context *context, enum kind kind,
                                 const char *path, remit_error *err)
{
    json_auto_t *targets = json_object();
    TRY(hidden_links_find(context, path, targets, err));
    const char *target = NULL;
    json_t *link = NULL;
    json_object_foreach(targets, target, link)
        if (path_is_within(path, target))
            TRY_AT(decide_link(context, json_string_value(link), err), err,
                   "%s %.300s is denied, since a hidden link leads there", kind_name(kind), path);
    return REMIT_OK;
}
