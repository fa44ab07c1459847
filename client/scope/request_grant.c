/* Requests for a new grant, which only the service and the command line handle. */
#include "scope/request.h"

#include "base/text.h"
#include "scope/request_fields.h"

static remit_status parse_grant(const json_t *object, struct request *out, remit_error *err)
{
    TRY(request_parse_label(object, "user", true, &out->user, err));
    /* Tools act on this name, so it must look like what it is. */
    if (!text_is_printable(out->user))
        return FAIL_INPUT(err, "user: it holds a control or invisible character");
    TRY(request_parse_label(object, "task", true, &out->task, err));
    TRY(document_string(object, "audience", &out->audience, err));
    TRY_AT(name_validate(out->audience, err), err, "audience");
    TRY(request_parse_common(object, out, err));
    return out->has_allow ? REMIT_OK : FAIL_INPUT(err, "allow: it is required");
}

#define GRANT_FIELDS "user", "task", "agent", "audience", "ttl", "allow", "deny", "pin", "uses"

remit_status request_parse_grant(const json_t *object, struct request *out, remit_error *err)
{
    static const char *const fields[] = {GRANT_FIELDS, NULL};
    *out = (struct request){.audience = AUDIENCE_DEFAULT, .document = object};
    TRY(document_check_fields(object, fields, err));
    TRY(request_review(object, err));
    return parse_grant(object, out, err);
}

remit_status request_parse_stored(const json_t *object, struct request *out, remit_error *err)
{
    static const char *const fields[] = {GRANT_FIELDS, REQUEST_IMPOSED, NULL};
    *out = (struct request){.audience = AUDIENCE_DEFAULT};
    TRY(document_check_fields(object, fields, err));
    const json_t *imposed = json_object_get(object, REQUEST_IMPOSED);
    TRY(request_parse_scope(imposed, EFFECT_ALLOW, &out->policy_exec, err));
    TRY(request_parse_scope(imposed, EFFECT_DENY, &out->policy_deny, err));
    return parse_grant(object, out, err);
}

remit_status request_parse_asked_denies(const json_t *stored, struct scope *out, remit_error *err)
{
    const json_t *imposed = json_object_get(stored, REQUEST_IMPOSED);
    SCOPED(scope) all = {0};
    SCOPED(scope) policy = {0};
    TRY(request_parse_scope(stored, EFFECT_DENY, &all, err));
    TRY(request_parse_scope(imposed, EFFECT_DENY, &policy, err));
    json_auto_t *asked = scope_encode_except(&all, &policy);
    if (asked == NULL)
        return FAIL_MEMORY(err);
    TRY(scope_parse(asked, EFFECT_DENY, out, err));
    return request_parse_scope(json_object_get(imposed, "asked"), EFFECT_DENY, out, err);
}

/* A deny that the request shares with the policy must outlast the policy's, in a renewal. */
static bool encode_shared_denies(const struct request *request, json_t *imposed)
{
    if (request->deny.count <= request->policy_deny.count)
        return true;
    struct scope asked = request->deny;
    asked.count -= request->policy_deny.count;
    json_auto_t *all = scope_encode(&asked);
    json_auto_t *unshared = scope_encode_except(&asked, &request->policy_deny);
    return json_equal(all, unshared) ||
           json_object_set_new(imposed, "asked", json_pack("{s:O}", "deny", all)) == 0;
}

static bool encode_imposed(const struct request *request, json_t *object)
{
    if (request->policy_deny.count + request->policy_exec.count == 0)
        return true;
    json_t *imposed = json_object();
    return json_object_set_new(object, REQUEST_IMPOSED, imposed) == 0 &&
           json_object_set_new(imposed, "allow", scope_encode(&request->policy_exec)) == 0 &&
           json_object_set_new(imposed, "deny", scope_encode(&request->policy_deny)) == 0 &&
           encode_shared_denies(request, imposed);
}

json_t *request_encode(const struct request *request)
{
    json_auto_t *object = json_object();
    bool failed =
        document_set_text(object, "user", request->user, NULL) != REMIT_OK ||
        document_set_text(object, "task", request->task, NULL) != REMIT_OK ||
        document_set_text(object, "agent", request->agent, NULL) != REMIT_OK ||
        document_set_text(object, "audience", request->audience, NULL) != REMIT_OK ||
        (request->ttl > 0 && json_object_set_new(object, "ttl", json_integer(request->ttl)) != 0) ||
        (request->has_allow &&
         json_object_set_new(object, "allow", scope_encode(&request->allow)) != 0) ||
        json_object_set_new(object, "deny", scope_encode(&request->deny)) != 0 ||
        (json_array_size(request->pins) > 0 &&
         json_object_set(object, "pin", (json_t *)request->pins) != 0) ||
        (request->uses > 0 &&
         json_object_set_new(object, "uses", json_integer(request->uses)) != 0) ||
        !encode_imposed(request, object);
    return failed ? NULL : json_incref(object);
}
