#include "domain/revocations.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "domain/approvals.h"
#include "domain/clients.h"
#include "domain/keyring.h"
#include "domain/log.h"
#include "domain/renewal.h"
#include "store/fields.h"
#include "token/claims.h"

enum {
    PAGE = 1000,
    CLOSED_WITHIN = 2 * RENEWAL_GRACE /* with room for replicas whose clocks differ */
};

json_t *revocation_record_fields(const struct feed_entry *entry)
{
    const char *hop = text_or_empty(entry->hop_id);
    return json_pack("{s:s,s:s,s:s?,s:s?,s:s?,s:s}", "type", "revocation", "time",
                     time_format(entry->revoked_at).text, "grant", entry->grant_id, "hop_id",
                     hop[0] != '\0' ? hop : NULL, "audience", entry->audience, "expires_at",
                     time_format(entry->expires_at).text);
}

static const char *text_or_null(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

json_t *closure_record_fields(const struct closure *closure)
{
    return json_pack("{s:s,s:s,s:s?,s:s?,s:s?,s:s?,s:I}", "type", "closure", "time",
                     time_format(closure->closed_at).text, "client_id",
                     text_or_null(closure->client_id), "user", text_or_null(closure->user_name),
                     "task", text_or_null(closure->task), "line", text_or_null(closure->line),
                     "last_grant", (json_int_t)closure->last_grant);
}

/* An entry names its grant too, so that nobody can revoke a hop of another's through their own. */
static remit_status revoke_one(const struct revoke_context *context, const struct grant *grant,
                               const char *hop, int64_t expires_at, remit_error *err)
{
    const char *id = grant->id;
    SCOPED(feed_entry) earlier = {0};
    TRY(document_append(context->revoked,
                        json_pack("{s:s,s:s*}", "grant", id, "hop", hop[0] != '\0' ? hop : NULL),
                        err));
    TRY(feed_row_find(context->sql, id, hop, &earlier, err));
    if (ROW_FOUND(&earlier))
        return REMIT_OK;

    const struct feed_entry entry = {.audience = grant->audience,
                                     .grant_id = id,
                                     .hop_id = hop,
                                     .revoked_at = clock_now(),
                                     .expires_at = expires_at};
    json_auto_t *record = revocation_record_fields(&entry);
    json_t *details = json_pack("{s:s,s:s,s:s,s:o*}", "user", grant->user_name, "task", grant->task,
                                "by", client_actor(context->client), "reason",
                                document_safe_string(context->reason, REASON_MAX));
    if (json_object_update_new(record, details) != 0 || entry.audience == NULL)
        return FAIL_MEMORY(err);
    TRY(feed_row_insert(context->sql, &entry, err));
    return log_append(context->sql, context->service, json_incref(record), err);
}

remit_status revoke_matching(const struct revoke_context *context, struct grant_filter filter,
                             remit_error *err)
{
    filter.status = GRANTS_ACTIVE;
    filter.now = clock_now();
    filter.limit = PAGE;
    for (size_t count = PAGE; count == PAGE;) {
        SCOPED(grant_list) rows = {0};
        TRY(grant_rows(context->sql, &filter, &rows, err));
        count = rows.count;
        for (size_t i = 0; i < count; i++)
            TRY(revoke_one(context, &rows.items[i], "", rows.items[i].expires_at, err));
        if (count > 0)
            filter.before_seq = rows.items[count - 1].seq;
    }
    return REMIT_OK;
}

/* No host accepts an expired grant, so it needs no place in the feed. But it could be renewed. Call
 * this once the live ones are revoked. */
static remit_status close_expired(struct revoke_context *context, struct grant_filter filter,
                                  const char *named, remit_error *err)
{
    const int64_t now = clock_now();
    struct closure closure = {.client_id = text_or_empty(filter.client_id),
                              .user_name = text_or_empty(filter.user),
                              .task = text_or_empty(filter.task),
                              .line = text_or_empty(filter.line),
                              .closed_at = now};
    struct open_lines open;
    filter.alive_since = now - CLOSED_WITHIN;
    filter.limit = PAGE;
    TRY(lines_count_open(context->sql, &filter, &open, err));
    context->closed = open.count;
    if (open.count == 0 && open.examined < PAGE)
        return REMIT_OK;

    TRY(closure_row_insert(context->sql, &closure, err));
    json_auto_t *record = closure_record_fields(&closure);
    json_t *details = json_pack("{s:s*,s:I,s:s,s:o*}", "grant", named, "lines",
                                (json_int_t)open.count, "by", client_actor(context->client),
                                "reason", document_safe_string(context->reason, REASON_MAX));
    if (json_object_update_new(record, details) != 0)
        return FAIL_MEMORY(err);
    return log_append(context->sql, context->service, json_incref(record), err);
}

static remit_status revoke_line(struct revoke_context *context, const struct grant *grant,
                                remit_error *err)
{
    const struct grant_filter line = {.client_id = grant->client_id,
                                      .user = grant->user_name,
                                      .task = grant->task,
                                      .line = grant_line(grant->id)};
    /* As for any repeated revocation, the answer names it again. */
    if (grant->revoked_at != 0 && grant->expires_at > clock_now())
        TRY(revoke_one(context, grant, "", grant->expires_at, err));
    TRY(revoke_matching(context, line, err));
    return close_expired(context, line, grant->id, err);
}

/* A supervisor carries a hop to each renewal, so its entry lasts as long as the line does. */
static remit_status revoke_hop_of(const struct revoke_context *context, const struct grant *grant,
                                  const char *hop, remit_error *err)
{
    int64_t line_expiry = 0;
    TRY(line_read_expiry(context->sql, grant_line(grant->id), &line_expiry, err));
    if (line_expiry + CLOSED_WITHIN <= clock_now())
        return REMIT_OK;
    return revoke_one(context, grant, hop, line_expiry, err);
}

static remit_status find_grant(const struct revoke_context *context, const char *id,
                               struct grant *grant, remit_error *err)
{
    SCOPED(grant_list) rows = {0};
    struct grant_filter filter = {id, .limit = 1};
    client_restrict(context->client, &filter.client_id, &filter.user);
    TRY(grant_rows(context->sql, &filter, &rows, err));
    if (rows.count > 0)
        *grant = grant_retain(&rows.items[0]);
    return REMIT_OK;
}

/* The tree shows a hop's id, and its receipts show its prefix. Either names it. */
static remit_status find_hop(const struct revoke_context *context, const char *hop,
                             struct log_row_list *rows, remit_error *err)
{
    static const char *const fields[] = {"target", "hop"};
    for (size_t i = 0; i < COUNT(fields) && rows->count == 0; i++) {
        json_auto_t *wanted = json_pack("{s:s,s:s}", "type", "hop", fields[i], hop);
        if (wanted == NULL)
            return FAIL_MEMORY(err);
        log_row_list_clear(rows);
        TRY(log_rows(context->sql, &(struct log_filter){wanted, .limit = PAGE}, rows, err));
    }
    return REMIT_OK;
}

/* A hop is known only from its receipts. A host may claim any hop, so every claimed grant counts.
 */
static remit_status revoke_hop(const struct revoke_context *context, const char *hop,
                               remit_error *err)
{
    SCOPED(log_row_list) records = {0};
    json_auto_t *done = json_object();
    TRY(find_hop(context, hop, &records, err));
    for (size_t i = 0; i < records.count; i++) {
        const char *id = text_or_empty(records.items[i].grant_id);
        SCOPED(grant) grant = {0};
        TRY(find_grant(context, id, &grant, err));
        if (!ROW_FOUND(&grant) || json_object_get(done, id) != NULL)
            continue;
        TRY(document_set(done, id, json_true(), err));
        TRY(revoke_hop_of(context, &grant, hop, err));
    }
    if (json_object_size(done) == 0)
        return FAIL(err, REMIT_NOT_FOUND, "no grant, and no hop that has been used, has the id %s",
                    hop);
    return REMIT_OK;
}

static remit_status revoke_by_id(struct revoke_context *context, const char *id, const char *hop,
                                 remit_error *err)
{
    if (hop != NULL && !secret_is_id(hop))
        return FAIL_INPUT(err, "hop: expected %d lower-case hex digits", ID_SIZE - 1);
    /* In a host's list zeros stand for the whole grant, which the log would not show. */
    if (hop != NULL && text_is_made_of(hop, "0"))
        return FAIL(err, REMIT_NOT_FOUND, "no grant or hop has the id %s", hop);
    if (id == NULL)
        return revoke_hop(context, hop, err);
    SCOPED(grant) grant = {0};
    TRY(find_grant(context, id, &grant, err));
    if (!ROW_FOUND(&grant))
        return FAIL(err, REMIT_NOT_FOUND, "there is no grant %.100s", id);
    if (hop != NULL)
        return revoke_hop_of(context, &grant, hop, err);
    return revoke_line(context, &grant, err);
}

static remit_status revoke_key(const struct revoke_context *context, const char *id,
                               remit_error *err)
{
    SCOPED(ring_key) key = {0};
    TRY(keyring_revoke(context->sql, context->service, id, client_actor(context->client), &key,
                       err));
    struct grant_filter filter = {.audience = key.ring, .audience_generation = key.generation};
    if (string_equal(key.ring, SEAL_RING))
        filter = (struct grant_filter){.seal_generation = key.generation};
    return revoke_matching(context, filter, err);
}

static bool is_pattern(const char *label)
{
    return label != NULL && strpbrk(label, "*?") != NULL;
}

/*
 * A name may contain a *. If no grant has that name the caller meant a pattern, and must not think
 * that it worked.
 */
static remit_status refuse_pattern(const struct revoke_context *context, struct grant_filter filter,
                                   remit_error *err)
{
    if (json_array_size(context->cancelled) > 0 ||
        !(is_pattern(filter.user) || is_pattern(filter.task)))
        return REMIT_OK;
    SCOPED(grant_list) rows = {0};
    filter.status = GRANTS_ALL;
    filter.limit = 1;
    TRY(grant_rows(context->sql, &filter, &rows, err));
    if (rows.count > 0)
        return REMIT_OK;
    return FAIL_INPUT(
        err,
        "nothing was revoked: the %s \"%.100s\" is taken as a name, not as a pattern, "
        "and no grant has it. Name each one, or revoke the seal key to end every grant",
        is_pattern(filter.user) ? "user" : "task",
        is_pattern(filter.user) ? filter.user : filter.task);
}

static remit_status revoke_by_label(struct revoke_context *context, struct grant_filter filter,
                                    remit_error *err)
{
    TRY(refuse_pattern(context, filter, err));
    TRY(revoke_matching(context, filter, err));
    return close_expired(context, filter, NULL, err);
}

remit_status revoke_all(struct revoke_context *context, const char *user, remit_error *err)
{
    const struct approval_actor actor = {context->sql, context->service,
                                         client_actor(context->client), context->reason};
    const struct grant_filter filter = {.user = user};
    TRY(approvals_cancel(&actor, (struct approval_filter){.user = user}, context->cancelled, err));
    TRY(revoke_matching(context, filter, err));
    return close_expired(context, filter, NULL, err);
}

remit_status revoke_requested(struct revoke_context *context, const json_t *request,
                              remit_error *err)
{
    static const char *const fields[] = {"grant", "hop", "user", "task", "key", "reason", NULL};
    const char *given[COUNT(fields)] = {0};
    TRY(document_check_fields(request, fields, err));
    for (size_t i = 0; fields[i] != NULL; i++)
        TRY(document_string(request, fields[i], &given[i], err));
    const char *grant = field_text(request, "grant");
    const char *hop = field_text(request, "hop");
    const char *key = field_text(request, "key");
    struct grant_filter filter = {.user = field_text(request, "user"),
                                  .task = field_text(request, "task")};
    context->reason = field_text(request, "reason");

    bool by_id = grant != NULL || hop != NULL;
    bool by_label = filter.user != NULL || filter.task != NULL;
    if (by_id + by_label + (key != NULL) != 1)
        return FAIL_INPUT(err, "name a grant or a hop, or a user or a task, or a key");
    if (key != NULL && client_role(context->client) != ROLE_ADMIN)
        return FAIL(err, REMIT_DENIED, "only an admin may revoke a key");
    if (!client_restrict(context->client, &filter.client_id, &filter.user))
        return FAIL(err, REMIT_DENIED, "\"%s\" may revoke only their own grants", filter.user);

    /* Cancel pending requests too, or a later approval would restore the access. */
    const struct approval_actor actor = {context->sql, context->service,
                                         client_actor(context->client),
                                         context->reason != NULL ? context->reason : "revoked"};
    if (hop == NULL && key == NULL)
        TRY(approvals_cancel(
            &actor, (struct approval_filter){grant, filter.client_id, filter.user, filter.task},
            context->cancelled, err));
    if (key != NULL)
        TRY(revoke_key(context, key, err));
    else if (by_label)
        TRY(revoke_by_label(context, filter, err));
    else if (json_array_size(context->cancelled) == 0)
        TRY(revoke_by_id(context, grant, hop, err));
    return approvals_cancel_renewals(&actor, context->client, context->cancelled, err);
}
