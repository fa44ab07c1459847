#include "api/exchange.h"

#include "api/journal.h"
#include "domain/approvals.h"
#include "policy/policy.h"
#include "service/problem.h"

#include <stdarg.h>
#include <stdio.h>

static void reply_clear(struct reply *reply)
{
    buffer_clear(&reply->body);
    buffer_clear(&reply->header_value);
    *reply = (struct reply){0};
}

void exchange_clear(struct exchange *exchange)
{
    client_clear(&exchange->client);
    auth_clear(&exchange->auth);
    string_clear(&exchange->body_token);
    json_decref(exchange->query);
    json_decref(exchange->request);
    json_decref(exchange->warnings);
    free(exchange->subject);
    free(exchange->key_hash);
    buffer_clear(&exchange->body);
    reply_clear(&exchange->reply);
    mint_clear(&exchange->mint);
    new_client_clear(&exchange->new_client);
}

static void set_body(struct reply *reply, unsigned status, json_t *body)
{
    reply_clear(reply);
    reply->status = status;
    document_write(&reply->body, body);
    buffer_add_byte(&reply->body, '\n');
    json_decref(body);
}

remit_status reply_json(struct reply *reply, unsigned status, json_t *body, remit_error *err)
{
    set_body(reply, status, body);
    return buffer_check(&reply->body, err);
}

void reply_problem(struct reply *reply, unsigned status, const char *format, ...)
{
    remit_error safe;
    va_list arguments;
    va_start(arguments, format);
    error_format(&safe, format, arguments);
    va_end(arguments);
    set_body(reply, status,
             json_pack("{s:s,s:s,s:i,s:s}", "type", "about:blank", "title",
                       MHD_get_reason_phrase_for(status), "status", (int)status, "detail",
                       safe.message));
}

static void set_type(struct reply *reply, const remit_error *error)
{
    static const struct {
        int cause;
        const char *type;
    } types[] = {{CAUSE_MAX_TTL, PROBLEM_MAX_TTL},
                 {CAUSE_DECLINED, PROBLEM_REFUSED},
                 {CAUSE_REVOKED, PROBLEM_REVOKED}};
    for (size_t i = 0; error->status == REMIT_DENIED && i < COUNT(types); i++) {
        if (types[i].cause == error->os_error) {
            json_auto_t *type = json_string(types[i].type);
            reply_extend(reply, "type", type);
        }
    }
}

void reply_error(struct reply *reply, const remit_error *error)
{
    static const struct {
        remit_status cause;
        unsigned status;
    } statuses[] = {{REMIT_INVALID_INPUT, MHD_HTTP_BAD_REQUEST},
                    {REMIT_DENIED, MHD_HTTP_FORBIDDEN},
                    {REMIT_NOT_FOUND, MHD_HTTP_NOT_FOUND},
                    {REMIT_CONFLICT, MHD_HTTP_CONFLICT}};
    for (size_t i = 0; i < COUNT(statuses); i++) {
        if (statuses[i].cause == error->status) {
            reply_problem(reply, statuses[i].status, "%s", error->message);
            set_type(reply, error);
            return;
        }
    }
    const bool is_store = error->status == REMIT_UNAVAILABLE;
    reply_failure(reply, is_store ? "the store failed" : "the service failed", error);
}

void reply_failure(struct reply *reply, const char *what, const remit_error *error)
{
    const char *cause = cause_describe(error->os_error);
    /* The message is for the operator: it may name a path, a host or a user of the database. */
    journal_printf("error", "%s", error->message);
    if (cause != NULL)
        reply_problem(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s: %s; try again", what, cause);
    else if (error->status == REMIT_UNAVAILABLE)
        reply_problem(reply, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "%s: the service's log says why; try again", what);
    else
        reply_problem(reply, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s; its log says why", what);
}

void reply_stopping(struct reply *reply)
{
    reply_problem(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "the service is stopping");
}

void reply_extend(struct reply *reply, const char *name, json_t *value)
{
    json_auto_t *body = NULL;
    if (document_parse_object(buffer_span(&reply->body), &body, NULL) == REMIT_OK &&
        json_object_set(body, name, value) == 0)
        set_body(reply, reply->status, json_incref(body));
}

void reply_header(struct reply *reply, const char *name, const char *format, ...)
{
    char value[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    reply->header_name = name;
    buffer_add_string(&reply->header_value, value);
}
