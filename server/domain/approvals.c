#include "domain/approvals.h"

#include "base/clock.h"
#include "base/secret.h"
#include "domain/clients.h"
#include "domain/freezes.h"
#include "domain/grants.h"
#include "domain/log.h"
#include "domain/renewal.h"
#include "scope/request.h"
#include "store/fields.h"

enum {
    EXPIRY_BATCH = 1000
};

static const char *status_at(const struct approval *approval, int64_t now)
{
    const char *state = approval->state;
    return string_equal(state, "pending") && now >= approval->deadline ? "expired" : state;
}

bool approval_is_pending(const struct approval *approval)
{
    return string_equal(status_at(approval, clock_now()), "pending");
}

/* The fields of a request that both the API and the log show. */
static json_t *make_request_fields(const struct approval *approval)
{
    json_auto_t *fields = NULL;
    if (column_parse(approval->grounds, "grounds", &fields, NULL) != REMIT_OK)
        return NULL;
    json_t *rest = json_pack("{s:s,s:s?,s:o,s:I,s:o,s:s?}", "client", approval->client, "reason",
                             approval->request_reason, "proof", column_object(approval->proof),
                             "policy_version", (json_int_t)approval->policy_version, "deadline",
                             time_or_null(approval->deadline), "renews", approval->renews);
    return json_object_update_new(fields, rest) == 0 ? json_incref(fields) : NULL;
}

json_t *approval_describe(const struct approval *approval)
{
    json_auto_t *fields = json_pack(
        "{s:s,s:s,s:o,s:o,s:s?,s:s?,s:o,s:n}", "id", approval->id, "status",
        status_at(approval, clock_now()), "created_at", time_or_null(approval->created_at),
        "decided_at", time_or_null(approval->decided_at), "decided_by", approval->decided_by,
        "decision_reason", approval->decision_reason, "collected_at",
        time_or_null(approval->collected_at), "agent");
    bool failed = json_object_update_new(fields, column_object(approval->request)) != 0 ||
                  json_object_update_new(fields, make_request_fields(approval)) != 0;
    json_object_del(fields, REQUEST_IMPOSED);
    return failed ? NULL : json_incref(fields);
}

static json_t *make_event(const struct approval *approval, const char *action, const char *by,
                          const char *reason)
{
    json_auto_t *request = column_object(approval->request);
    return json_pack("{s:s,s:s,s:s,s:s,s:s,s:s,s:s?,s:s,s:s?}", "type", "approval", "action",
                     action, "grant", approval->id, "client", approval->client, "user",
                     approval->user_name, "task", approval->task, "agent",
                     field_text(request, "agent"), "by", by, "reason", reason);
}

json_t *approval_make_record(const struct approval *approval)
{
    json_auto_t *proof = column_object(approval->proof);
    json_auto_t *by = json_is_true(document_field(proof, "is_bearer")) && approval->client != NULL
                          ? actor_name(approval->user_name, approval->client)
                          : json_string(approval->client);
    json_auto_t *record = make_event(approval, "ask", json_string_value(by), NULL);
    bool failed = json_object_update_new(record, make_request_fields(approval)) != 0 ||
                  json_object_set_new(record, "request", column_object(approval->request)) != 0 ||
                  json_object_set_new(record, "time", time_or_null(approval->created_at)) != 0;
    return failed ? NULL : json_incref(record);
}

remit_status approval_enqueue(struct sql *sql, const struct service *service,
                              struct approval *approval, remit_error *err)
{
    struct pending_counts pending;
    TRY(approval_row_count(sql, approval->client_id, approval->user_name, clock_now(), &pending,
                           err));
    const bool user_is_full = pending.of_user >= PENDING_PER_USER;
    if (user_is_full || pending.of_client >= PENDING_PER_HARNESS)
        return FAIL(err, REMIT_DENIED,
                    "it needs approval, and %d requests of this %s wait already; ask again once "
                    "some are answered or revoked",
                    user_is_full ? PENDING_PER_USER : PENDING_PER_HARNESS,
                    user_is_full ? "user" : "harness");
    approval->state = "pending";
    approval->deadline = approval->created_at + service->approval_timeout;
    TRY(approval_row_insert(sql, approval, err));
    return log_append(sql, service, approval_make_record(approval), err);
}

remit_status approval_find(struct sql *sql, const struct client *caller, const char *id,
                           struct approval *out, remit_error *err)
{
    const char *owner = NULL;
    const char *user = NULL;
    client_restrict(caller, &owner, &user);
    if (secret_is_id(id))
        TRY(approval_row_by_id(sql, id, out, err));
    if (user != NULL && !(ROW_FOUND(out) && string_equal(user, out->user_name) &&
                          string_equal(owner, out->client_id)))
        return FAIL(err, REMIT_NOT_FOUND, "there is no request %.100s of this user", id);
    if (!ROW_FOUND(out) || (owner != NULL && !string_equal(owner, out->client_id)))
        return FAIL(err, REMIT_NOT_FOUND, "there is no request %.100s%s", id,
                    owner != NULL ? " of this harness" : "");
    return REMIT_OK;
}

static remit_status close_request(const struct approval_actor *actor, struct approval *approval,
                                  const char *action, const char *state, remit_error *err)
{
    json_auto_t *reason = document_safe_string(actor->reason, REASON_MAX);
    approval->state = state;
    approval->decided_at = clock_now();
    TRY(ROW_SET_TEXT(approval, decided_by, actor->by, err));
    TRY(ROW_SET_TEXT(approval, decision_reason, json_string_value(reason), err));
    TRY(approval_row_update(actor->sql, approval, err));
    return log_append(actor->sql, actor->service,
                      make_event(approval, action, actor->by, approval->decision_reason), err);
}

/* Fails with a message that says how the request was closed. */
static remit_status fail_with_outcome(const struct approval *approval, remit_status status,
                                      remit_error *err)
{
    const char *id = approval->id;
    const char *state = status_at(approval, clock_now());
    const char *reason = text_or_empty(approval->decision_reason);
    if (string_equal(state, "expired"))
        return FAIL(err, status, "request %s timed out: nobody answered it by %s", id,
                    time_format(approval->deadline).text);
    error_set(err, status, 0, "request %s was %s by %s%s%s", id,
              string_equal(state, "collected") ? "approved" : state,
              text_or_empty(approval->decided_by), reason[0] != '\0' ? ": " : "", reason);
    return error_set_cause(status, string_equal(state, "refused") ? CAUSE_DECLINED : 0, err);
}

static bool was_approved(const struct approval *approval)
{
    return string_among(approval->state, (const char *const[]){"approved", "collected", NULL});
}

static remit_status approve(const struct approval_actor *actor, struct approval *approval,
                            remit_error *err)
{
    json_auto_t *request = NULL;
    TRY(column_parse(approval->request, "request", &request, err));
    const int64_t now = clock_now();
    struct grant grant = {.id = approval->id,
                          .client_id = approval->client_id,
                          .client = approval->client,
                          .user_name = approval->user_name,
                          .task = approval->task,
                          .audience = field_text(request, "audience"),
                          .request = approval->request,
                          .request_reason = approval->request_reason,
                          .proof = approval->proof,
                          .approved_by = actor->by,
                          .renews = approval->renews,
                          .policy_version = approval->policy_version,
                          .created_at = now,
                          .expires_at = now + field_number(request, "ttl"),
                          .idempotency_hash = approval->idempotency_hash,
                          .body_hash = approval->body_hash};
    if (grant.audience == NULL)
        return FAIL(err, REMIT_SYSTEM, "the stored request is damaged: it has no audience");
    /* A freeze cancels nothing that its replica's clock shows as expired, and ours may differ. */
    remit_status status = freeze_check(actor->sql, grant.user_name, err);
    if (status == REMIT_OK && grant.renews != NULL)
        status = renewal_check_line(actor->sql, grant.renews, err);
    TRY(status == REMIT_DENIED ? error_recast(status, REMIT_CONFLICT, err) : status);
    TRY(close_request(actor, approval, "approve", "approved", err));
    return grant_issue(actor->sql, actor->service, &grant, NULL, err);
}

remit_status approval_decide(const struct approval_actor *actor, struct approval *approval,
                             bool approves, remit_error *err)
{
    if (approval_is_pending(approval)) {
        if (approves)
            return approve(actor, approval, err);
        return close_request(actor, approval, "refuse", "refused", err);
    }
    const bool is_same =
        approves ? was_approved(approval) : string_equal(approval->state, "refused");
    if (is_same && string_equal(text_or_empty(approval->decided_by), actor->by))
        return REMIT_OK;
    return fail_with_outcome(approval, REMIT_CONFLICT, err);
}

static remit_status cancel(const struct approval_actor *actor, struct approval *approval,
                           json_t *ids, remit_error *err)
{
    TRY(close_request(actor, approval, "cancel", "cancelled", err));
    return ids != NULL ? document_append(ids, json_string(approval->id), err) : REMIT_OK;
}

remit_status approvals_cancel(const struct approval_actor *actor, struct approval_filter filter,
                              json_t *ids, remit_error *err)
{
    SCOPED(approval_list) rows = {0};
    filter.status = APPROVALS_PENDING;
    filter.now = clock_now();
    TRY(approval_rows(actor->sql, &filter, &rows, err));
    for (size_t i = 0; i < rows.count; i++)
        TRY(cancel(actor, &rows.items[i], ids, err));
    return REMIT_OK;
}

remit_status approvals_cancel_renewals(const struct approval_actor *actor,
                                       const struct client *caller, json_t *ids, remit_error *err)
{
    struct approval_filter renewals = {
        .status = APPROVALS_PENDING, .now = clock_now(), .only_renewals = true};
    client_restrict(caller, &renewals.client_id, &renewals.user);
    SCOPED(approval_list) rows = {0};
    TRY(approval_rows(actor->sql, &renewals, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const remit_status status = renewal_check_line(actor->sql, rows.items[i].renews, err);
        TRY(status == REMIT_DENIED ? cancel(actor, &rows.items[i], ids, err) : status);
    }
    return REMIT_OK;
}

static remit_status find_overdue(struct sql *sql, void *rows, remit_error *err)
{
    const struct approval_filter overdue = {
        .status = APPROVALS_OVERDUE, .now = clock_now(), .limit = EXPIRY_BATCH};
    return approval_rows(sql, &overdue, rows, err);
}

static remit_status close_overdue(struct sql *sql, void *service, remit_error *err)
{
    SCOPED(approval_list) rows = {0};
    TRY(find_overdue(sql, &rows, err));
    for (size_t i = 0; i < rows.count; i++)
        TRY(close_request(&(struct approval_actor){sql, service, "remitd"}, &rows.items[i],
                          "expire", "expired", err));
    return REMIT_OK;
}

/* It reads first, so that an idle service does not write. */
remit_status approvals_expire(struct service *service, remit_error *err)
{
    SCOPED(approval_list) rows = {0};
    TRY(store_read(service->store, find_overdue, &rows, err));
    if (rows.count == 0)
        return REMIT_OK;
    return store_write(service->store, close_overdue, service, err);
}

static bool is_repeat(const struct approval *approval, const char *key_hash)
{
    char of_user[HASH_HEX_SIZE];
    const char *asked = text_or_empty(approval->idempotency_hash);
    if (key_hash == NULL)
        return false;
    grant_hash_user_key(approval->user_name, key_hash, of_user);
    return string_equal(key_hash, text_or_empty(approval->collection_hash)) ||
           string_equal(key_hash, asked) || string_equal(of_user, asked);
}

static remit_status check_collectable(const struct approval *approval, const struct grant *grant,
                                      const char *key_hash, remit_error *err)
{
    const char *id = approval->id;
    const bool is_revoked = grant->revoked_at != 0;
    if (is_revoked || grant->expires_at <= clock_now()) {
        error_set(err, REMIT_DENIED, 0, "request %s was approved, but its grant %s at %s", id,
                  is_revoked ? "was revoked" : "expired",
                  time_format(is_revoked ? grant->revoked_at : grant->expires_at).text);
        return error_set_cause(REMIT_DENIED, is_revoked ? CAUSE_REVOKED : 0, err);
    }
    /* Otherwise the harness's API key alone could fetch every token ever approved. */
    if (approval->collected_at != 0 && !is_repeat(approval, key_hash))
        return FAIL(err, REMIT_CONFLICT,
                    "the token of request %s was collected at %s, and is given only once; if that "
                    "was not you, revoke it",
                    id, time_format(approval->collected_at).text);
    return REMIT_OK;
}

remit_status approval_collect(const struct approval_actor *actor, struct approval *approval,
                              const char *key_hash, struct grant *grant, char **token,
                              remit_error *err)
{
    if (!was_approved(approval))
        return fail_with_outcome(approval, REMIT_DENIED, err);
    TRY(grant_row_by_id(actor->sql, approval->id, grant, err));
    if (!ROW_FOUND(grant))
        return FAIL(err, REMIT_SYSTEM, "the grant of request %s is missing", approval->id);
    TRY(check_collectable(approval, grant, key_hash, err));
    TRY(grant_seal(actor->service, grant, token, err));
    if (approval->collected_at != 0)
        return REMIT_OK;

    approval->state = "collected";
    approval->collected_at = clock_now();
    TRY(ROW_SET_TEXT(approval, collection_hash, key_hash, err));
    TRY(approval_row_update(actor->sql, approval, err));
    return log_append(actor->sql, actor->service, make_event(approval, "collect", actor->by, NULL),
                      err);
}
