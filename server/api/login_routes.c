#include "api/login_routes.h"

#include "base/text.h"
#include "store/client_table.h"

/* How the claims start that CI systems and clusters give to jobs, and providers to no person. */
static const char *const job_claims[] = {
    "repository",    "workflow",   "job_",       "runner_",           "ref",
    "event_name",    "ci_config_", "pipeline",   "organization_slug", "project_path",
    "project_id",    "namespace_", "terraform_", "kubernetes.io",     "oidc.circleci.com",
    "workspaceUuid", NULL};
static const char *const job_subjects[] = {
    "repo:", "repository", "project_path:", "organization:", "org/", "system:", "spiffe:", NULL};

static bool starts_with_any(const char *text, const char *const starts[])
{
    for (; text != NULL && *starts != NULL; starts++)
        if (string_starts(text, *starts))
            return true;
    return false;
}

static bool is_for_jobs(json_t *require)
{
    const char *claim = NULL;
    json_t *patterns = NULL;
    json_object_foreach(require, claim, patterns) {
        const json_t *first = json_is_array(patterns) ? json_array_get(patterns, 0) : patterns;
        if (starts_with_any(claim + (claim[0] == '/'), job_claims) ||
            (string_equal(claim, "sub") && starts_with_any(json_string_value(first), job_subjects)))
            return true;
    }
    return false;
}

/* A claim such as `groups` often comes only with the scope of its name. */
static remit_status add_scope(json_t *scopes, const char *claim, remit_error *err)
{
    if (!text_is_made_of(claim, TEXT_ALNUM "_-:") || string_equal(claim, "sub") ||
        document_has_text(scopes, claim))
        return REMIT_OK;
    return document_append(scopes, json_string(claim), err);
}

static remit_status add_provider(json_t *providers, const json_t *identity, remit_error *err)
{
    const char *issuer = document_text(identity, "issuer");
    const char *client_id = document_text(identity, "audience");
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(providers, index, item)
        if (string_equal(document_text(item, "issuer"), issuer) &&
            string_equal(document_text(item, "client_id"), client_id))
            break;
    if (index == json_array_size(providers))
        TRY(document_append(
            providers,
            json_pack("{s:s,s:s,s:[]}", "issuer", issuer, "client_id", client_id, "scopes"), err));
    json_t *scopes = json_object_get(json_array_get(providers, index), "scopes");
    const char *claim = NULL;
    json_object_foreach(json_object_get(identity, "require"), claim, item)
        TRY(add_scope(scopes, claim, err));
    return add_scope(scopes, document_text(identity, "user_claim"), err);
}

remit_status login_find_providers(struct sql *sql, void *providers, remit_error *err)
{
    SCOPED(client_list) clients = {0};
    json_array_clear(providers);
    TRY(client_rows_with_identity(sql, &clients, err));
    for (const struct client *client = clients.items; client < clients.items + clients.count;
         client++) {
        json_auto_t *identity = NULL;
        TRY(document_parse_object(span_of(client->identity), &identity, err));
        if (client_role(client) != ROLE_VERIFIER &&
            !is_for_jobs(json_object_get(identity, "require")))
            TRY(add_provider(providers, identity, err));
    }
    return REMIT_OK;
}

remit_status show_login(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_auto_t *providers = json_array();
    TRY(login_find_providers(sql, providers, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_pack("{s:O}", "providers", providers),
                      err);
}
