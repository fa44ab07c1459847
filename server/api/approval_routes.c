/* /v1/approvals */
#include "api/handlers.h"

#include "api/paging.h"
#include "base/clock.h"
#include "domain/approvals.h"
#include "domain/freezes.h"
#include "domain/grants.h"
#include "store/fields.h"

static remit_status read_status(const json_t *query, enum approval_status *out, remit_error *err)
{
    static const char *const names[] = {
        [APPROVALS_PENDING] = "pending", [APPROVALS_CLOSED] = "closed", [APPROVALS_ALL] = "all"};
    const char *text = field_text(query, "status");
    for (*out = 0; *out < COUNT(names); ++*out)
        if (text == NULL || string_equal(text, names[*out]))
            return REMIT_OK;
    return FAIL_INPUT(err, "status: expected pending, closed or all");
}

/* An approver cannot read grants, so a request says what became of its own. */
static remit_status describe(struct sql *sql, const struct approval *approval, json_t **out,
                             remit_error *err)
{
    SCOPED(grant) grant = {0};
    *out = approval_describe(approval);
    if (approval->decided_at != 0)
        TRY(grant_row_by_id(sql, approval->id, &grant, err));
    if (!ROW_FOUND(&grant))
        return REMIT_OK;
    return document_set_text(*out, "grant_status", grant_status_at(&grant, clock_now()), err);
}

remit_status list_approvals(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct paging paging;
    TRY(paging_read(exchange->query, &paging, err));
    struct approval_filter filter = {.user = field_text(exchange->query, "user"),
                                     .task = field_text(exchange->query, "task"),
                                     .now = clock_now(),
                                     .before_seq = paging.cursor,
                                     .limit = paging.limit + 1};
    TRY(read_status(exchange->query, &filter.status, err));

    SCOPED(approval_list) rows = {0};
    json_auto_t *approvals = json_array();
    if (client_restrict(&exchange->client, &filter.client_id, &filter.user))
        TRY(approval_rows(sql, &filter, &rows, err));
    for (size_t i = 0; i < (size_t)paging.limit && i < rows.count; i++) {
        json_auto_t *approval = NULL;
        TRY(describe(sql, &rows.items[i], &approval, err));
        TRY(document_append(approvals, json_incref(approval), err));
    }
    return reply_json(
        &exchange->reply, MHD_HTTP_OK,
        json_pack("{s:O,s:o}", "approvals", approvals, "next", PAGING_NEXT(&paging, &rows)), err);
}

remit_status show_approval(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(approval) approval = {0};
    TRY(paging_read_wait(exchange, err));
    TRY(approval_find(sql, &exchange->client, exchange->subject, &approval, err));
    if (exchange->wait_until > approval.deadline)
        exchange->wait_until = approval.deadline;
    if (approval_is_pending(&approval) && clock_now() < exchange->wait_until)
        return REMIT_OK;
    json_auto_t *description = NULL;
    TRY(describe(sql, &approval, &description, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(description), err);
}

static remit_status check_approver(struct sql *sql, const struct proof *approver,
                                   const struct approval *approval, remit_error *err)
{
    json_auto_t *facts = NULL;
    if (approval->proof != NULL)
        TRY(column_parse(approval->proof, "proof", &facts, err));
    if (proof_is_of(approver, approval->user_name, facts))
        return FAIL(err, REMIT_DENIED, "request %s is your own, so someone else must approve it",
                    approval->id);
    if (approver->user != NULL && approval_is_pending(approval))
        TRY_AT(freeze_check(sql, approver->user, err), err, "the approver");
    return REMIT_OK;
}

remit_status decide_approval(struct sql *sql, void *context, remit_error *err)
{
    static const char *const fields[] = {"decision", "reason", NULL};
    struct exchange *exchange = context;
    struct approval_actor actor = {sql, exchange->service, client_actor(&exchange->client)};
    const char *decision = document_text(exchange->request, "decision");
    TRY(document_check_fields(exchange->request, fields, err));
    TRY(document_string(exchange->request, "reason", &actor.reason, err));
    if (!string_equal(decision, "approve") && !string_equal(decision, "refuse"))
        return FAIL_INPUT(err, "decision: expected approve or refuse");

    SCOPED(approval) approval = {0};
    TRY(approval_find(sql, &exchange->client, exchange->subject, &approval, err));
    if (string_equal(decision, "approve"))
        TRY(check_approver(sql, &exchange->auth.proof, &approval, err));
    TRY(approval_decide(&actor, &approval, string_equal(decision, "approve"), err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, approval_describe(&approval), err);
}
