#include "api/routes.h"

#include "api/access.h"
#include "api/handlers.h"
#include "api/login_routes.h"
#include "api/metrics.h"
#include "base/text.h"
#include "domain/freezes.h"
#include "domain/local_host.h"
#include "store/service_table.h"

static remit_status check_health(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(service_row) row = {0};
    TRY(service_row_find(sql, &row, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_pack("{s:s}", "status", "ok"), err);
}

static remit_status check_readiness(struct exchange *exchange, remit_error *err)
{
    if (exchange->arrived_during_drain) {
        reply_stopping(&exchange->reply);
        return REMIT_OK;
    }
    TRY(store_check_writes(exchange->service->store, err));
    TRY(store_read(exchange->service->store, check_health, exchange, err));
    /* This route needs no key, so the paths and grants involved are left to the log. */
    if (local_host_is_stuck())
        reply_problem(&exchange->reply, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "the spool of receipts is stuck; remitd's standard error has the cause");
    return REMIT_OK;
}

static remit_status show_metrics(struct exchange *exchange, remit_error *err)
{
    exchange->reply.status = MHD_HTTP_OK;
    exchange->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_write(&exchange->reply.body);
    return buffer_check(&exchange->reply.body, err);
}

static remit_status parse_body(struct exchange *exchange, remit_error *err)
{
    return document_parse_object(buffer_span(&exchange->body), &exchange->request, err);
}

/*
 * Collects local receipts so that recent actions show. On failure, the host's complete_until shows
 * the gap.
 */
static remit_status collect(struct exchange *exchange, remit_error *err)
{
    remit_status status = local_host_collect(exchange->service, true, err);
    return status == REMIT_NO_MEMORY ? status : REMIT_OK;
}

static remit_status parse_optional_body(struct exchange *exchange, remit_error *err)
{
    if (exchange->body.len == 0)
        buffer_add_string(&exchange->body, "{}");
    return parse_body(exchange, err);
}

static remit_status parse_and_collect(struct exchange *exchange, remit_error *err)
{
    TRY(parse_body(exchange, err));
    /* A hop is known by its id alone only from its receipts. */
    if (document_field(exchange->request, "hop") != NULL &&
        document_field(exchange->request, "grant") == NULL)
        return collect(exchange, err);
    return REMIT_OK;
}

enum {
    AUDITORS = ROLE_AUDITOR | ROLE_ADMIN,
    GRANT_READERS = ROLE_HARNESS | AUDITORS,
    APPROVAL_READERS = GRANT_READERS | ROLE_APPROVER,
    ANY_ROLE = APPROVAL_READERS | ROLE_VERIFIER
};

static const char *const no_query[] = {NULL};
static const char *const grant_query[] = {"user",   "task",  "status", "q",     "could",
                                          "target", "since", "until",  "limit", "cursor",
                                          "line",   "fold",  NULL};
static const char *const audit_query[] = {"type",  "user",   "task",   "agent",   "grant", "hop",
                                          "host",  "action", "path",   "verdict", "since", "until",
                                          "order", "limit",  "cursor", "line",    "after", NULL};
static const char *const activity_query[] = {"grant",   "since", "until", "bucket", "type",
                                             "user",    "task",  "agent", "host",   "action",
                                             "verdict", "path",  "line",  NULL};
static const char *const cursor_query[] = {"cursor", NULL};
static const char *const feed_query[] = {"after", "wait", NULL};
static const char *const approval_query[] = {"status", "user", "task", "limit", "cursor", NULL};
static const char *const wait_query[] = {"wait", NULL};
static const char *const thaw_query[] = {"user", "all", NULL};
static const char *const removal_query[] = {"revoke", NULL};

const struct route routes[] = {
    {"GET", "/", 0, NULL, show_console},
    {"GET", "/console/{file}", 0, no_query, show_console},
    {"GET", "/healthz", 0, no_query, .read = check_health},
    {"GET", "/readyz", 0, no_query, check_readiness},
    {"GET", "/metrics", 0, no_query, show_metrics},
    {"GET", "/v1/login", 0, no_query, .read = show_login},
    {"GET", "/v1/whoami", ANY_ROLE, no_query, show_caller},
    {"POST", "/v1/grants", ROLE_HARNESS, no_query, prepare_mint, .change = record_mint},
    {"GET", "/v1/grants", GRANT_READERS, grant_query, .read = list_grants},
    {"GET", "/v1/grants/{id}", GRANT_READERS, no_query, collect, show_grant},
    {"GET", "/v1/approvals", APPROVAL_READERS, approval_query, .read = list_approvals},
    {"GET", "/v1/approvals/{id}", APPROVAL_READERS, wait_query, .read = show_approval},
    {"POST", "/v1/approvals/{id}", ROLE_APPROVER | ROLE_ADMIN, no_query, parse_body, NULL,
     decide_approval, true},
    {"POST", "/v1/approvals/{id}/token", ROLE_HARNESS, no_query, hash_idempotency_key,
     .change = collect_token},
    {"POST", "/v1/revocations", ROLE_HARNESS | ROLE_ADMIN, no_query, parse_and_collect, NULL,
     add_revocation, true},
    {"POST", "/v1/freezes", ROLE_ADMIN, no_query, parse_body, NULL, add_freeze, true},
    {"GET", "/v1/freezes", AUDITORS, no_query, .read = list_freezes},
    {"DELETE", "/v1/freezes", ROLE_ADMIN, thaw_query, .change = remove_freeze},
    {"POST", "/v1/clients", ROLE_ADMIN, no_query, prepare_client, .change = add_client},
    {"GET", "/v1/clients", AUDITORS, no_query, .read = list_clients},
    {"DELETE", "/v1/clients/{name}", ROLE_ADMIN, removal_query, NULL, NULL, remove_client, true},
    {"PUT", "/v1/clients/{name}/policy", ROLE_ADMIN, no_query, prepare_policy, NULL, replace_policy,
     true},
    {"POST", "/v1/clients/{name}/key", ROLE_ADMIN, no_query, parse_optional_body, NULL,
     rotate_client, true},
    {"GET", "/v1/keys", AUDITORS, no_query, .read = list_keys},
    {"POST", "/v1/keys", ROLE_ADMIN, no_query, parse_body, NULL, rotate_key, true},
    {"GET", "/v1/feed", ROLE_VERIFIER, feed_query, .read = show_feed},
    {"POST", "/v1/receipts", ROLE_VERIFIER, no_query, parse_body, .change = receive_receipts},
    {"GET", "/v1/hosts", AUDITORS, no_query, collect, list_hosts},
    {"GET", "/v1/audit", AUDITORS, audit_query, collect, list_records},
    {"GET", "/v1/audit/activity", AUDITORS, activity_query, collect, show_activity},
    {"GET", "/v1/audit/verify", AUDITORS, cursor_query, .read = verify_records},
    {"GET", "/v1/audit/checkpoint", AUDITORS, no_query, collect, show_checkpoint},
    {0},
};
_Static_assert(COUNT(routes) <= METRICS_ROUTES_MAX, "the metrics need a row for each route");

size_t route_index(const struct route *route)
{
    return route != NULL ? (size_t)(route - routes) : COUNT(routes) - 1;
}

bool route_is_urgent(const struct route *route)
{
    return route->moves_feed || route->read == show_feed;
}

/* `subject` gets what stands for the route's parameter, which is nothing if it has none. */
static bool match_path(const struct route *route, const char *path, struct span *subject)
{
    size_t fixed = strcspn(route->path, "{");
    if (strncmp(path, route->path, fixed) != 0)
        return false;
    const char *end = strchr(route->path, '}');
    *subject = (struct span){path + fixed, strcspn(path + fixed, "/")};
    return (end != NULL) == (subject->len > 0) &&
           string_equal(subject->data + subject->len, end != NULL ? end + 1 : "");
}

static bool find_route(struct exchange *exchange, const char *method, const char *path)
{
    SCOPED(buffer) allowed = {0};
    for (const struct route *route = routes; route->method != NULL; route++) {
        struct span subject;
        if (!match_path(route, path, &subject))
            continue;
        if (string_equal(route->method, string_equal(method, "HEAD") ? "GET" : method)) {
            exchange->route = route;
            exchange->subject = strndup(subject.data, subject.len);
            if (exchange->subject == NULL)
                reply_problem(&exchange->reply, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
            return exchange->subject != NULL;
        }
        buffer_printf(&allowed, "%s%s", allowed.len > 0 ? ", " : "", route->method);
    }
    if (allowed.len == 0) {
        reply_problem(&exchange->reply, MHD_HTTP_NOT_FOUND, "there is no route %.200s", path);
        return false;
    }
    reply_problem(&exchange->reply, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s",
                  allowed.data);
    reply_header(&exchange->reply, "Allow", "%s", allowed.data);
    return false;
}

void route_request(struct exchange *exchange, const char *method, const char *path)
{
    if ((exchange->route == NULL && !find_route(exchange, method, path)) ||
        (exchange->route->roles != 0 && !access_authorize(exchange)))
        return;
    /* A misspelt filter that was ignored would show more than was asked for. */
    remit_error error;
    if (exchange->route->query != NULL &&
        document_check_fields(exchange->query, exchange->route->query, &error) != REMIT_OK) {
        error_locate(&error, "the query");
        reply_error(&exchange->reply, &error);
    }
}

/* The caller is checked again last, so that nothing that came after its removal reaches it. */
static remit_status read_for_caller(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    TRY(exchange->route->read(sql, context, err));
    if (!ROW_FOUND(&exchange->client))
        return REMIT_OK;
    const remit_status status = access_recheck(sql, exchange, err);
    if (status != REMIT_DENIED)
        return status;
    if (exchange->client.identity == NULL && exchange->client.user == NULL)
        return FAIL(err, REMIT_DENIED, "this client was removed, or its key replaced");
    access_reply_unauthorized(&exchange->reply, err->message);
    return REMIT_OK;
}

remit_status route_prepare_and_read(struct exchange *exchange, remit_error *err)
{
    exchange->is_postponed = false;
    TRY(access_prove_user(exchange, err));
    if (exchange->is_postponed || exchange->reply.status != 0)
        return REMIT_OK;
    if (exchange->route->prepare != NULL)
        TRY(exchange->route->prepare(exchange, err));
    if (exchange->route->read != NULL)
        TRY(store_read(exchange->service->store, read_for_caller, exchange, err));
    return REMIT_OK;
}

remit_status route_change(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    const remit_status status = access_recheck(sql, exchange, err);
    if (status == REMIT_DENIED) {
        access_reply_unauthorized(&exchange->reply, err->message);
        return REMIT_OK;
    }
    TRY(status);
    if (client_role(&exchange->client) == ROLE_ADMIN)
        TRY(freeze_check_admin(sql, &exchange->auth.proof, err));
    return exchange->route->change(sql, exchange, err);
}
