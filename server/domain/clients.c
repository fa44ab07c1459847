#include "domain/clients.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/secret.h"
#include "base/text.h"
#include "domain/approvals.h"
#include "domain/log.h"
#include "policy/identity.h"
#include "policy/policy.h"
#include "store/key_table.h"
#include "verify/state/api_key.h"

#include <inttypes.h>

enum {
    OVERLAP_MAX = 30 * DAY
};

unsigned role_parse(const char *name)
{
    static const struct {
        const char *name;
        enum role role;
    } roles[] = {{"harness", ROLE_HARNESS},
                 {"verifier", ROLE_VERIFIER},
                 {"auditor", ROLE_AUDITOR},
                 {"approver", ROLE_APPROVER},
                 {"admin", ROLE_ADMIN}};
    for (size_t i = 0; i < COUNT(roles); i++)
        if (string_equal(name, roles[i].name))
            return roles[i].role;
    return 0;
}

unsigned client_role(const struct client *client)
{
    return role_parse(client->role);
}

const char *client_actor(const struct client *caller)
{
    return caller->actor != NULL ? caller->actor : caller->name;
}

/* A client's name has no space, so no person can pass for a client, or for another's. */
json_t *actor_name(const char *user, const char *client)
{
    return json_sprintf("%s via %s", user, client);
}

bool client_restrict(const struct client *caller, const char **client_id, const char **user)
{
    if (caller == NULL || client_role(caller) != ROLE_HARNESS)
        return true;
    *client_id = caller->id;
    if (caller->user == NULL)
        return true;
    const bool names_another = *user != NULL && !string_equal(*user, caller->user);
    *user = caller->user;
    return !names_another;
}

static remit_status check_identity(const json_t *document, json_t *warnings, remit_error *err)
{
    struct identity identity;
    SCOPED_STRING text = NULL;
    TRY(identity_parse_client(document, &identity, err));
    TRY(document_to_string(document, &text, err));
    if (secret_appears_in(text))
        return FAIL_INPUT(err, "it holds a token or an API key");
    bool admits_all = true;
    const char *claim = NULL;
    json_t *pattern = NULL;
    json_object_foreach((json_t *)identity.require, claim, pattern)
        admits_all &= text_is_made_of(document_text(identity.require, claim), "*") ||
                      string_among(claim, (const char *[]){"iss", "aud", "email_verified", NULL});
    if (!admits_all)
        return REMIT_OK;
    return document_append(warnings,
                           json_string("everyone whom the issuer signs in can be this client; at a "
                                       "public issuer, that is anyone"),
                           err);
}

static remit_status check_request(const json_t *request, json_t *warnings, remit_error *err)
{
    static const char *const fields[] = {"name", "role", "policy", "audience", "identity", NULL};
    TRY(document_check_fields(request, fields, err));
    TRY_AT(name_validate(document_text(request, "name"), err), err, "name");
    unsigned role = role_parse(document_text(request, "role"));
    if (role == 0)
        return FAIL_INPUT(err, "role: expected harness, verifier, auditor, approver or admin");

    const json_t *policy = document_field(request, "policy");
    if (policy == NULL && role == ROLE_HARNESS)
        return FAIL_INPUT(err, "policy: a harness needs one, as the ceiling on what it may mint");
    if (policy != NULL && role != ROLE_HARNESS)
        return FAIL_INPUT(err, "policy: only a harness has one");
    if (policy != NULL)
        TRY_AT(policy_accept(policy, warnings, err), err, "policy");
    const json_t *identity = document_field(request, "identity");
    if (identity != NULL)
        TRY_AT(check_identity(identity, warnings, err), err, "identity");

    if (document_field(request, "audience") == NULL)
        return REMIT_OK;
    if (role != ROLE_VERIFIER)
        return FAIL_INPUT(err, "audience: only a verifier has one; a harness's are in its policy");
    TRY_AT(name_validate(document_text(request, "audience"), err), err, "audience");
    return REMIT_OK;
}

static remit_status make_key(struct new_client *out, remit_error *err)
{
    char hash[HASH_HEX_SIZE];
    TRY(api_key_create(&out->key, err));
    hash_hex(span_of(out->key), hash);
    return ROW_SET_TEXT(&out->client, key_hash, hash, err);
}

static remit_status set_identity(struct client *client, const json_t *identity, remit_error *err)
{
    SCOPED_STRING text = NULL;
    TRY(document_to_string(identity, &text, err));
    /* The column must be unique, and an id is too short to be a hash. */
    TRY(ROW_SET_TEXT(client, key_hash, client->id, err));
    return ROW_SET_TEXT(client, identity, text, err);
}

remit_status client_prepare(const json_t *request, struct new_client *out, remit_error *err)
{
    out->warnings = json_array();
    if (out->warnings == NULL)
        return FAIL_MEMORY(err);
    TRY(check_request(request, out->warnings, err));
    const unsigned role = role_parse(document_text(request, "role"));
    SCOPED_STRING policy = NULL;
    if (role == ROLE_HARNESS)
        TRY(document_to_string(document_field(request, "policy"), &policy, err));
    const char *audience = role == ROLE_VERIFIER ? AUDIENCE_DEFAULT : NULL;
    TRY(document_string(request, "audience", &audience, err));

    char id[ID_SIZE];
    secret_random_id(id);
    struct client *client = &out->client;
    client->policy_version = policy != NULL ? 1 : 0;
    client->created_at = clock_now();
    TRY(ROW_SET_TEXT(client, id, id, err));
    TRY(ROW_SET_TEXT(client, name, document_text(request, "name"), err));
    TRY(ROW_SET_TEXT(client, role, document_text(request, "role"), err));
    TRY(ROW_SET_TEXT(client, audience, audience, err));
    TRY(ROW_SET_TEXT(client, policy, policy, err));
    if (document_field(request, "identity") != NULL)
        return set_identity(client, document_field(request, "identity"), err);
    return make_key(out, err);
}

void new_client_clear(struct new_client *pending)
{
    client_clear(&pending->client);
    json_decref(pending->warnings);
    string_clear(&pending->key);
}

remit_status client_key_digest(const struct client *client, char out[HASH_HEX_SIZE],
                               remit_error *err)
{
    SCOPED(buffer) text = {0};
    const char *id = client->id;
    buffer_printf(&text, "remit client v1 %zu %s %s", strlen(id), id, client->key_hash);
    if (client->old_key_hash != NULL)
        buffer_printf(&text, "\nold key %s %" PRId64, client->old_key_hash, client->old_key_until);
    if (client->identity != NULL)
        buffer_printf(&text, "\nidentity %s", client->identity);
    TRY(buffer_check(&text, err));
    hash_hex(buffer_span(&text), out);
    return REMIT_OK;
}

/* `old_digest` is NULL except for a rotation. */
static remit_status log_change(struct sql *sql, const struct service *service, const char *action,
                               const struct client *client, const char *old_digest, const char *by,
                               remit_error *err)
{
    json_t *description = NULL;
    TRY(client_describe(client, &description, err));
    json_auto_t *record = json_pack("{s:s,s:s,s:s,s:s,s:o}", "type", "client", "action", action,
                                    "target", client->name, "by", by, "client", description);
    TRY(document_set_text(record, "old_key_digest", old_digest, err));
    if (string_equal(action, "add") || old_digest != NULL) {
        char digest[HASH_HEX_SIZE];
        TRY(client_key_digest(client, digest, err));
        TRY(document_set_text(record, "key_digest", digest, err));
    }
    return log_append(sql, service, json_incref(record), err);
}

remit_status client_insert(struct sql *sql, const struct service *service,
                           const struct client *client, const char *by, remit_error *err)
{
    SCOPED(client) existing = {0};
    TRY(client_row_by_name(sql, client->name, &existing, err));
    if (ROW_FOUND(&existing))
        return FAIL(err, REMIT_CONFLICT, "there is already a client named \"%s\"", client->name);
    if (client->audience != NULL)
        TRY(ring_ensure(sql, client->audience, err));
    TRY(client_row_insert(sql, client, err));
    return log_change(sql, service, "add", client, NULL, by, err);
}

static remit_status cancel_pending(const struct approval_actor *actor, const struct client *client,
                                   remit_error *err)
{
    return approvals_cancel(actor, (struct approval_filter){.client_id = client->id}, NULL, err);
}

remit_status client_mark_removed(struct sql *sql, const struct service *service,
                                 const struct client *client, const char *by, remit_error *err)
{
    TRY(log_change(sql, service, "remove", client, NULL, by, err));
    TRY(cancel_pending(&(struct approval_actor){sql, service, by, "its harness was removed"},
                       client, err));
    return client_row_remove(sql, client->id, clock_now(), err);
}

remit_status client_remove(struct sql *sql, const struct service *service, const char *name,
                           const struct client *caller, struct client *removed, remit_error *err)
{
    SCOPED(client_list) rows = {0};
    TRY(client_rows(sql, &rows, err));
    const struct client *found = NULL;
    size_t admins = 0;
    bool has_working_admin = false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct client *client = &rows.items[i];
        if (string_equal(client->name, name)) {
            found = client;
        } else if (client_role(client) == ROLE_ADMIN) {
            admins++;
            has_working_admin |= client->identity == NULL || string_equal(client->id, caller->id);
        }
    }
    if (found == NULL)
        return FAIL(err, REMIT_NOT_FOUND, "there is no client named \"%.100s\"", name);
    if (client_role(found) == ROLE_ADMIN && admins == 0)
        return FAIL(err, REMIT_CONFLICT, "\"%s\" is the last admin; add another first", name);
    if (client_role(found) == ROLE_ADMIN && !has_working_admin)
        return FAIL(err, REMIT_CONFLICT,
                    "every other admin is an identity, which may match nobody; sign in as one of "
                    "them to remove \"%s\"",
                    name);
    *removed = client_retain(found);
    return client_mark_removed(sql, service, found, client_actor(caller), err);
}

static remit_status find_named(struct sql *sql, const char *name, struct client *client,
                               remit_error *err)
{
    if (name_validate(name, NULL) == REMIT_OK)
        TRY(client_row_by_name(sql, name, client, err));
    if (!ROW_FOUND(client))
        return FAIL(err, REMIT_NOT_FOUND, "there is no client named \"%.100s\"", name);
    return REMIT_OK;
}

static remit_status replace_api_key(const json_t *request, struct new_client *out, remit_error *err)
{
    struct client *client = &out->client;
    int64_t overlap = 0;
    if (document_field(request, "issuer_keys") != NULL)
        return FAIL(err, REMIT_CONFLICT,
                    "\"%s\" has an API key; an issuer's keys for a policy go in that policy",
                    client->name);
    const json_t *given = document_field(request, "overlap");
    if (!json_is_integer(given) || json_integer_value(given) != 0)
        TRY(document_count(request, "overlap", OVERLAP_MAX, &overlap, err));
    client->old_key_until = overlap > 0 ? clock_now() + overlap : 0;
    TRY(ROW_SET_TEXT(client, old_key_hash, overlap > 0 ? client->key_hash : NULL, err));
    return make_key(out, err);
}

static remit_status replace_issuer_keys(const json_t *request, struct client *client,
                                        remit_error *err)
{
    json_auto_t *identity = NULL;
    json_auto_t *warnings = json_array();
    json_t *keys = document_field(request, "issuer_keys");
    if (keys == NULL || document_field(request, "overlap") != NULL)
        return FAIL(err, REMIT_CONFLICT,
                    "\"%s\" is an identity and has no API key; only its issuer's keys can be "
                    "replaced, with no overlap",
                    client->name);
    TRY(column_parse(client->identity, "identity", &identity, err));
    TRY(document_set(identity, "keys", json_incref(keys), err));
    TRY(check_identity(identity, warnings, err));
    return set_identity(client, identity, err);
}

remit_status client_rotate(struct sql *sql, const struct service *service, const char *name,
                           const json_t *request, const char *by, struct new_client *out,
                           remit_error *err)
{
    static const char *const fields[] = {"overlap", "issuer_keys", NULL};
    char old_digest[HASH_HEX_SIZE];
    TRY(document_check_fields(request, fields, err));
    TRY(find_named(sql, name, &out->client, err));
    TRY(client_key_digest(&out->client, old_digest, err));
    if (out->client.identity != NULL) {
        TRY(replace_issuer_keys(request, &out->client, err));
    } else {
        memcpy(out->replaces, out->client.key_hash,
               strnlen(out->client.key_hash, sizeof out->replaces - 1));
        TRY(replace_api_key(request, out, err));
    }
    TRY(client_row_set_keys(sql, &out->client, err));
    return log_change(sql, service, "rotate", &out->client, old_digest, by, err);
}

remit_status client_replace_policy(struct sql *sql, const struct service *service, const char *name,
                                   const json_t *policy, const char *by, struct client *client,
                                   remit_error *err)
{
    TRY(find_named(sql, name, client, err));
    if (client_role(client) != ROLE_HARNESS)
        return FAIL(err, REMIT_CONFLICT, "\"%s\" has the role %s, and only a harness has a policy",
                    name, client->role);
    json_auto_t *old = column_object(client->policy);
    if (json_equal(old, policy))
        return REMIT_OK;

    SCOPED_STRING text = NULL;
    TRY(document_to_string(policy, &text, err));
    TRY(ROW_SET_TEXT(client, policy, text, err));
    client->policy_version++;
    TRY(client_row_set_policy(sql, client, err));
    TRY(log_change(sql, service, "policy", client, NULL, by, err));
    /* Pending requests were evaluated under the old policy, and would be sealed with its denies. */
    return cancel_pending(
        &(struct approval_actor){sql, service, by, "the harness's policy was replaced; ask again"},
        client, err);
}

remit_status client_describe(const struct client *client, json_t **out, remit_error *err)
{
    json_auto_t *policy = NULL;
    if (client->policy != NULL)
        TRY(column_parse(client->policy, "policy", &policy, err));
    json_auto_t *fields =
        json_pack("{s:s,s:s,s:s*,s:O*,s:o*,s:s}", "name", client->name, "role", client->role,
                  "audience", client->audience, "policy", policy, "policy_version",
                  client->policy_version != 0 ? json_integer(client->policy_version) : NULL,
                  "created_at", time_format(client->created_at).text);
    if (fields == NULL)
        return FAIL_MEMORY(err);
    /* A client whose identity is damaged must still be listed, and be removable. */
    json_t *identity = client->identity != NULL ? column_object(client->identity) : NULL;
    if (client->identity != NULL)
        TRY(document_set(fields, "identity", identity != NULL ? identity : json_object(), err));
    if (client->old_key_until > clock_now())
        TRY(document_set(fields, "old_key_until", time_or_null(client->old_key_until), err));
    *out = json_incref(fields);
    return REMIT_OK;
}
