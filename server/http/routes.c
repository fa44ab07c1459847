#include "http/routes.h"

#include "base/text.h"
#include "store/tables.h"

#include <strings.h>

static remit_status check_health(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_auto_t *row = NULL;
    TRY(service_row_find(sql, &row, err));
    return reply_json(&exchange->reply, HTTP_OK, json_pack("{s:s}", "status", "ok"), err);
}

enum {
    GRANT_READERS = ROLE_HARNESS | ROLE_AUDITOR | ROLE_ADMIN
};

static const char *const no_query[] = {NULL};
static const char *const grant_query[] = {"user",  "task",  "status", "since",
                                          "until", "limit", "cursor", NULL};

const struct route routes[] = {
    {"GET", "/healthz", 0, no_query, .read = check_health},
    {"POST", "/v1/grants", ROLE_HARNESS, no_query, prepare_mint, .change = record_mint},
    {"GET", "/v1/grants", GRANT_READERS, grant_query, .read = list_grants},
    {"GET", "/v1/grants/{id}", GRANT_READERS, no_query, .read = show_grant},
    {"POST", "/v1/clients", ROLE_ADMIN, no_query, prepare_client, .change = add_client},
    {"GET", "/v1/clients", ROLE_AUDITOR | ROLE_ADMIN, no_query, .read = list_clients},
    {"DELETE", "/v1/clients/{name}", ROLE_ADMIN, no_query, .change = remove_client},
    {0},
};

/* What stands for the route's parameter, "" if it has none, or NULL if the path is another. */
static const char *match_path(const struct route *route, const char *path)
{
    size_t fixed = strcspn(route->path, "{");
    if (strncmp(path, route->path, fixed) != 0)
        return NULL;
    const char *rest = path + fixed;
    bool wants_rest = route->path[fixed] != '\0';
    return wants_rest == (rest[0] != '\0') && strchr(rest, '/') == NULL ? rest : NULL;
}

static bool find_route(struct exchange *exchange, const char *method, const char *path)
{
    SCOPED(buffer) allowed = {0};
    for (const struct route *route = routes; route->method != NULL; route++) {
        exchange->subject = match_path(route, path);
        if (exchange->subject == NULL)
            continue;
        if (string_equal(route->method, string_equal(method, "HEAD") ? "GET" : method)) {
            exchange->route = route;
            return true;
        }
        buffer_printf(&allowed, "%s%s", allowed.len > 0 ? ", " : "", route->method);
    }
    if (allowed.len == 0) {
        reply_problem(&exchange->reply, HTTP_NOT_FOUND, "there is no route %.200s", path);
        return false;
    }
    reply_problem(&exchange->reply, HTTP_METHOD_NOT_ALLOWED, "this route takes %s", allowed.data);
    reply_header(&exchange->reply, "Allow", "%s", allowed.data);
    return false;
}

static bool admit(struct exchange *exchange, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    remit_error error;
    if (authorization != NULL && strncasecmp(authorization, scheme, strlen(scheme)) == 0) {
        const struct span key = text_trim(span_of(authorization + strlen(scheme)));
        if (client_authenticate(exchange->service->store, key, &exchange->client, &error) !=
            REMIT_OK) {
            reply_error(&exchange->reply, &error);
            return false;
        }
    }
    if (exchange->client == NULL) {
        reply_problem(&exchange->reply, HTTP_UNAUTHORIZED, "%s",
                      authorization == NULL ? "send an API key as Authorization: Bearer KEY"
                                            : "the API key is unknown, or its client was removed");
        reply_header(&exchange->reply, "WWW-Authenticate", "Bearer");
        return false;
    }
    if ((client_role(exchange->client) & exchange->route->roles) != 0)
        return true;
    reply_problem(&exchange->reply, HTTP_FORBIDDEN, "the role %s may not %s %s",
                  document_text(exchange->client, "role"), exchange->route->method,
                  exchange->route->path);
    return false;
}

void route_request(struct exchange *exchange, const char *method, const char *path,
                   const char *authorization)
{
    if (!find_route(exchange, method, path) ||
        (exchange->route->roles != 0 && !admit(exchange, authorization)))
        return;
    /* A misspelt filter that was ignored would show more than was asked for. */
    remit_error error;
    if (document_check_fields(exchange->query, exchange->route->query, &error) != REMIT_OK) {
        error_locate(&error, "the query");
        reply_error(&exchange->reply, &error);
    }
}
