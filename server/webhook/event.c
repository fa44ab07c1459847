#include "webhook/event.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "store/fields.h"

#define BASE64URL TEXT_ALNUM "-_"

enum {
    BODY_MAX = 20000, /* the specification's advice */
    STRING_MAX = 4096,
    QUOTE_MAX = 100
};

/* Only what is listed leaves the service, whatever a record comes to hold. */
static const char *const request_fields[] = {"seq",      "client", "user",     "task",
                                             "agent",    "reason", "deadline", "held",
                                             "warnings", "renews", NULL};
static const char *const scope_fields[] = {"audience", "ttl", "uses", "allow", "deny", NULL};
static const char *const closing_fields[] = {"seq",   "client", "user",   "task",
                                             "agent", "by",     "reason", NULL};
static const char *const freeze_fields[] = {"seq", "user", "by", "reason", NULL};
static const char *const host_fields[] = {"name", "audience", "seen_at", "stale_after", NULL};

static const struct event_kind {
    const char *record_type;
    const char *action;
    const char *type;
    const char *const *fields;
    const char *text; /* {FIELD} quotes a field of the data */
} record_kinds[] = {
    {"approval", "ask", "approval.requested", request_fields,
     "Request {id} of {user} for the task {task} needs approval."},
    {"approval", "approve", "approval.approved", closing_fields,
     "Request {id} of {user} was approved by {by}."},
    {"approval", "refuse", "approval.refused", closing_fields,
     "Request {id} of {user} was refused by {by}."},
    {"approval", "cancel", "approval.cancelled", closing_fields,
     "Request {id} of {user} was cancelled by {by}."},
    {"approval", "expire", "approval.expired", closing_fields,
     "Request {id} of {user} timed out with no answer."},
    {"freeze", "freeze", "freeze.started", freeze_fields, "{by} froze {user}."},
    {"freeze", "thaw", "freeze.thawed", freeze_fields, "{by} thawed {user}."},
};
static const struct event_kind host_stale = {
    .type = "host.stale", .text = "The host {name} of {audience} has stopped reporting."};
static const struct event_kind host_recovered = {
    .type = "host.recovered", .text = "The host {name} of {audience} reports again."};

/* ASCII's, and letters of common scripts that run from left to right. */
static bool is_plain(int32_t point)
{
    static const int32_t ranges[][2] = {{' ', ' '},       {'-', '-'},      {'0', '9'},
                                        {'A', 'Z'},       {'a', 'z'},      {0xc0, 0x24f},
                                        {0x391, 0x3c9},   {0x400, 0x481},  {0x3041, 0x30ff},
                                        {0x4e00, 0x9fff}, {0xac00, 0xd7a3}};
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

/* Chat services agree on no escape, and some act on mentions and bare domains even in code. */
static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add_byte(out, '`');
    const size_t start = out->len;
    bool was_plain = true;
    for (struct span rest = span_of(text[0] != '\0' ? text : "?"); rest.len > 0;) {
        const char *character = rest.data;
        const bool plain = is_plain(text_next(&rest));
        if (plain)
            buffer_add(out, character, (size_t)(rest.data - character));
        else if (was_plain)
            buffer_add_string(out, "·");
        was_plain = plain;
    }
    text_clip(out, start, QUOTE_MAX);
    buffer_add_byte(out, '`');
}

static json_t *make_text(const char *pattern, const json_t *data)
{
    SCOPED(buffer) text = {0};
    for (struct span rest = span_of(pattern), words, name; rest.len > 0;) {
        span_split(&rest, '{', &words);
        buffer_add(&text, words.data, words.len);
        if (!span_split(&rest, '}', &name))
            break;
        const char *value = json_string_value(json_object_getn(data, name.data, name.len));
        if (value == NULL && json_is_true(json_object_get(data, "all")))
            buffer_add_string(&text, "all users");
        else
            add_quoted(&text, text_or_empty(value));
    }
    if (field_text(data, "url") != NULL)
        buffer_printf(&text, " %s", field_text(data, "url"));
    return text.failed ? NULL : json_string(text.data);
}

/* The log is free of Remit's own secrets, but an agent may have put a JWT in its text. */
static json_t *redact(json_t *scalar, void *unused)
{
    (void)unused;
    const char *rest = json_string_value(scalar);
    if (rest == NULL)
        return json_incref(scalar);
    SCOPED(buffer) text = {0};
    for (const char *found; (found = strstr(rest, "eyJ")) != NULL;) {
        const size_t header = strspn(found, BASE64URL);
        const bool is_jwt = string_starts(found + header, ".eyJ");
        buffer_add(&text, rest, (size_t)(found - rest) + (is_jwt ? 0 : header));
        buffer_add_string(&text, is_jwt ? SECRET_REDACTED : "");
        rest = found + (is_jwt ? strspn(found, BASE64URL ".") : header);
    }
    buffer_add_string(&text, rest);
    return text.failed ? NULL : document_safe_string(buffer_text(&text), STRING_MAX);
}

/* A type always has the same fields, so what is absent is null. */
static remit_status copy_fields(json_t *data, const json_t *from, const char *const names[],
                                remit_error *err)
{
    for (; *names != NULL; names++) {
        json_t *value = json_object_get(from, *names);
        TRY(document_set(data, *names,
                         value != NULL ? document_map(value, redact, NULL) : json_null(), err));
    }
    return REMIT_OK;
}

/* Control and direction characters are written as escapes, for those who show the raw body. */
static remit_status write_body(const struct event_kind *kind, int64_t time, json_t *data,
                               struct buffer *out, remit_error *err)
{
    SCOPED_STRING text = NULL;
    json_auto_t *payload =
        json_pack("{s:s,s:s,s:o,s:O}", "type", kind->type, "timestamp", time_format(time).text,
                  "text", make_text(kind->text, data), "data", data);
    TRY(document_to_string(payload, &text, err));
    buffer_truncate(out, 0);
    text_escape(out, text);
    return buffer_check(out, err);
}

static remit_status add_event(json_t *events, const struct event_kind *kind, const char *id,
                              int64_t time, json_t *data, remit_error *err)
{
    static const char *const lists[] = {"allow", "deny", "held", "warnings", NULL};
    SCOPED(buffer) body = {0};
    TRY(write_body(kind, time, data, &body, err));
    if (body.len > BODY_MAX && kind->fields == request_fields) {
        TRY(copy_fields(data, NULL, lists, err));
        TRY(document_set(data, "truncated", json_true(), err));
        TRY(write_body(kind, time, data, &body, err));
    }
    return document_append(events,
                           json_pack("{s:s%,s:I,s:s}", "id", id, (size_t)ID_SIZE - 1, "created_at",
                                     (json_int_t)time, "body", body.data),
                           err);
}

static remit_status describe_approval(json_t *data, const json_t *record, struct span public_url,
                                      remit_error *err)
{
    const char *id = document_text(record, "grant");
    TRY(document_set(data, "id", json_string(id), err));
    if (string_equal(document_text(record, "action"), "ask")) {
        TRY(copy_fields(data, json_object_get(record, "request"), scope_fields, err));
        TRY(document_set(data, "truncated", json_false(), err));
    }
    if (public_url.len == 0 || !secret_is_id(id))
        return document_set(data, "url", json_null(), err);
    return document_set(
        data, "url", json_sprintf("%.*s/#/approvals/%s", (int)public_url.len, public_url.data, id),
        err);
}

static const struct event_kind *find_kind(const json_t *record)
{
    for (size_t i = 0; i < COUNT(record_kinds); i++)
        if (string_equal(record_kinds[i].record_type, document_text(record, "type")) &&
            string_equal(record_kinds[i].action, document_text(record, "action")))
            return &record_kinds[i];
    return NULL;
}

remit_status event_add_record(json_t *events, const struct log_row *row, struct span public_url,
                              remit_error *err)
{
    json_auto_t *record = NULL;
    if (column_parse(row->record, "record", &record, NULL) == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    const struct event_kind *kind = find_kind(record);
    int64_t time = 0;
    if (kind == NULL || strspn(row->hash, TEXT_HEX) < ID_SIZE ||
        time_parse(document_text(record, "time"), &time, NULL) != REMIT_OK)
        return REMIT_OK;

    json_auto_t *data = json_object();
    TRY(copy_fields(data, record, kind->fields, err));
    if (kind->fields == freeze_fields)
        TRY(document_set(data, "all", json_boolean(field_text(record, "user") == NULL), err));
    else
        TRY(describe_approval(data, record, public_url, err));
    /* The hash is the id, since a restored store uses a seq again. */
    return add_event(events, kind, row->hash, time, data, err);
}

remit_status event_add_host(json_t *events, const json_t *host, bool is_stale, remit_error *err)
{
    json_auto_t *data = json_object();
    char id[ID_SIZE];
    secret_random_id(id);
    TRY(copy_fields(data, host, host_fields, err));
    return add_event(events, is_stale ? &host_stale : &host_recovered, id, clock_now(), data, err);
}
