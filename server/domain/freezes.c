#include "domain/freezes.h"

#include "base/clock.h"
#include "domain/clients.h"
#include "domain/hosts.h"
#include "domain/log.h"
#include "domain/staleness.h"

static const char *user_or_null(const char *user)
{
    return string_equal(user, FREEZE_ALL) ? NULL : user;
}

static remit_status log_change(struct sql *sql, const struct service *service, const char *action,
                               const struct freeze *freeze, remit_error *err)
{
    const char *user = user_or_null(freeze->user_name);
    return log_append(sql, service,
                      json_pack("{s:s,s:s,s:s,s:s*,s:s,s:s*}", "type", "freeze", "action", action,
                                "target", user != NULL ? "user" : "all", "user", user, "by",
                                freeze->frozen_by, "reason", freeze->reason),
                      err);
}

remit_status freeze_begin(struct revoke_context *context, const char *user, struct freeze *out,
                          remit_error *err)
{
    struct sql *sql = context->sql;
    TRY(freeze_row_find(sql, user, out, err));
    if (ROW_FOUND(out))
        return REMIT_OK;

    json_auto_t *reason = document_safe_string(context->reason, REASON_MAX);
    struct freeze freeze = {.user_name = user,
                            .frozen_at = clock_now(),
                            .frozen_by = client_actor(context->client),
                            .reason = json_string_value(reason)};
    /* The harness reads why its request was cancelled, and the admin's reason is for the log. */
    context->reason = "frozen";
    TRY(revoke_all(context, user_or_null(user), err));
    /* The feed moves even if nothing was live, so that each host has something to acknowledge. */
    TRY(feed_row_insert(sql, &(struct feed_entry){0}, err));
    TRY(feed_last_seq(sql, &freeze.feed_seq, err));
    TRY(freeze_row_insert(sql, &freeze, err));
    TRY(log_change(sql, context->service, "freeze", &freeze, err));
    return freeze_row_find(sql, user, out, err);
}

remit_status freeze_end(struct sql *sql, const struct service *service, const char *user,
                        const char *by, remit_error *err)
{
    SCOPED(freeze) freeze = {0};
    TRY(freeze_row_find(sql, user, &freeze, err));
    if (!ROW_FOUND(&freeze) && user_or_null(user) == NULL)
        return FAIL(err, REMIT_NOT_FOUND,
                    "there is no freeze of everyone; remit freeze lists them");
    if (!ROW_FOUND(&freeze))
        return FAIL(err, REMIT_NOT_FOUND,
                    "there is no freeze of the user \"%.256s\"; remit freeze lists them", user);
    TRY(freeze_row_delete(sql, user, err));
    return log_change(sql, service, "thaw", &(struct freeze){.user_name = user, .frozen_by = by},
                      err);
}

remit_status freeze_check(struct sql *sql, const char *user, remit_error *err)
{
    SCOPED(freeze) freeze = {0};
    TRY(freeze_row_covering(sql, user, &freeze, err));
    if (!ROW_FOUND(&freeze))
        return REMIT_OK;
    error_set(err, REMIT_DENIED, 0,
              "%s is frozen since %s: every grant was revoked, and none is minted or renewed "
              "until an admin runs remit thaw",
              user_or_null(freeze.user_name) != NULL ? "this user" : "the service",
              time_format(freeze.frozen_at).text);
    return error_set_cause(REMIT_DENIED, CAUSE_REVOKED, err);
}

remit_status freeze_check_admin(struct sql *sql, const struct proof *admin, remit_error *err)
{
    SCOPED(freeze_list) rows = {0};
    if (admin->user != NULL)
        TRY(freeze_rows(sql, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const char *user = user_or_null(rows.items[i].user_name);
        if (user != NULL && proof_is_of(admin, user, NULL))
            return FAIL(err, REMIT_DENIED,
                        "you are frozen as \"%.256s\", and can change nothing until another admin "
                        "runs remit thaw. An admin's key can too, and remitd --reset-admin-key "
                        "makes one",
                        user);
    }
    return REMIT_OK;
}

/* One that never reported has no keys, and one that was removed long enough ago denies all. */
static bool has_not_heard(const struct service *service, const struct host_status *host,
                          const struct freeze *freeze)
{
    const bool is_gone = host->removed_at != 0 &&
                         host->removed_at + staleness_limit(service, host->audience) < clock_now();
    return host->seen_at != 0 && !is_gone && host->feed_seq < freeze->feed_seq;
}

remit_status freeze_describe(struct sql *sql, const struct service *service,
                             const struct freeze *freeze, json_t **out, remit_error *err)
{
    SCOPED(host_status_list) hosts = {0};
    json_auto_t *unheard = json_array();
    TRY(host_rows(sql, NULL, &hosts, err));
    for (size_t i = 0; i < hosts.count; i++)
        if (has_not_heard(service, &hosts.items[i], freeze))
            TRY(document_append(unheard, host_describe(service, &hosts.items[i]), err));
    const char *user = user_or_null(freeze->user_name);
    *out = json_pack("{s:s?,s:b,s:s,s:s,s:s?,s:O}", "user", user, "all", user == NULL, "frozen_at",
                     time_format(freeze->frozen_at).text, "frozen_by", freeze->frozen_by, "reason",
                     freeze->reason, "unheard", unheard);
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}
