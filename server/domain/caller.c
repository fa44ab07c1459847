#include "domain/caller.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "oidc/claims.h"
#include "oidc/jwt.h"
#include "scope/request.h"

void auth_clear(struct auth *auth)
{
    buffer_clear(&auth->token);
    proof_clear(&auth->proof);
    json_decref(auth->matches);
    free(auth->awaited_issuer);
    *auth = (struct auth){0};
}

remit_status caller_set_user(struct client *client, const char *user, remit_error *err)
{
    if (strlen(user) > LABEL_MAX || text_find_invisible(span_of(user), " ") != 0 ||
        secret_appears_in(user))
        return FAIL(err, REMIT_DENIED,
                    "the user's name is over %d bytes, or holds an invisible character or a secret",
                    LABEL_MAX);
    json_auto_t *actor = actor_name(user, client->name);
    if (actor == NULL)
        return FAIL_MEMORY(err);
    TRY(ROW_SET_TEXT(client, user, user, err));
    return ROW_SET_TEXT(client, actor, json_string_value(actor), err);
}

struct key_lookup {
    const char *hash;
    struct client *client;
};

/* Only a hash is compared, so the lookup's timing reveals nothing about any key. */
static remit_status find_by_key(struct sql *sql, void *context, remit_error *err)
{
    const struct key_lookup *lookup = context;
    return client_row_by_key(sql, lookup->hash, clock_now(), lookup->client, err);
}

static remit_status fail_unknown_key(remit_error *err)
{
    return FAIL(err, REMIT_DENIED, "the API key is unknown or replaced, or its client was removed");
}

static remit_status read_identities(struct sql *sql, void *rows, remit_error *err)
{
    return client_rows_with_identity(sql, rows, err);
}

/* The search for the clients that a JWT proves. */
struct search {
    const struct service *service;
    const struct jwt *jwt;
    struct auth *auth;
    struct client *first_match;
    struct client *near_miss; /* it trusts the issuer and audience, but requires other claims */
    remit_error refusal;      /* by the last client that was tried */
};

/* `meets` says whether the claims, if they are genuine, are those that the client requires. */
static remit_status try_client(struct search *search, struct client *client,
                               const struct identity *identity, bool meets, remit_error *err)
{
    struct auth *auth = search->auth;
    SCOPED(proof) proof = {0};
    remit_status status =
        proof_verify(search->service->issuers, identity, search->jwt->text, &proof, err);
    if (status == REMIT_OK)
        status = caller_set_user(client, proof.user, err);
    if (status == REMIT_DENIED)
        search->refusal = *err;
    if (proof.is_postponed)
        return string_copy(identity->issuer, &auth->awaited_issuer, err);
    if (status != REMIT_OK || !meets)
        return status == REMIT_DENIED ? REMIT_OK : status;

    TRY(document_append(auth->matches,
                        json_pack("{s:s,s:s}", "name", client->name, "role", client->role), err));
    if (search->first_match != NULL)
        return REMIT_OK;
    search->first_match = client;
    auth->proof = proof;
    proof = (struct proof){0};
    return document_set(auth->proof.facts, "is_bearer", json_true(), err);
}

/* The token only selects among stored identities, so it cannot choose what is fetched. */
static remit_status visit_client(struct search *search, struct client *client, remit_error *err)
{
    const json_t *claims = search->jwt->claims;
    json_auto_t *document = column_object(client->identity);
    struct identity identity;
    /* One damaged row must not lock out the other clients. */
    if (document == NULL || !claims_name_issuer(claims, document_text(document, "issuer")) ||
        identity_parse_client(document, &identity, NULL) != REMIT_OK ||
        !claims_name_audience(claims, identity.audience))
        return REMIT_OK;
    const bool meets = claims_meet(claims, identity.require);
    if (meets || client == search->near_miss)
        return try_client(search, client, &identity, meets, err);
    search->near_miss = client;
    return REMIT_OK;
}

static remit_status find_matches(struct search *search, struct client_list *rows, const char *name,
                                 remit_error *err)
{
    const struct auth *auth = search->auth;
    for (size_t i = 0; i < rows->count && auth->awaited_issuer == NULL; i++)
        if (name == NULL || string_equal(rows->items[i].name, name))
            TRY(visit_client(search, &rows->items[i], err));
    /* A forged token gets one answer whatever it claims, and an expired one is called that. */
    if (search->first_match == NULL && auth->awaited_issuer == NULL &&
        search->refusal.status == REMIT_OK && search->near_miss != NULL)
        return visit_client(search, search->near_miss, err);
    return REMIT_OK;
}

static remit_status authenticate_token(const struct service *service, const char *name,
                                       struct client *client, struct auth *auth, remit_error *err)
{
    SCOPED(jwt) jwt = {0};
    SCOPED(client_list) rows = {0};
    struct search search = {service, &jwt, auth};
    auth->matches = json_array();
    TRY_AT(jwt_parse(auth->token.data, &jwt, err), err, "the bearer token");
    TRY(store_read(service->store, read_identities, &rows, err));
    const remit_status status = find_matches(&search, &rows, name, err);
    auth->lacks_keys = status == REMIT_UNAVAILABLE;
    if (status != REMIT_OK || auth->awaited_issuer != NULL)
        return status;
    if (json_array_size(auth->matches) > 1)
        return FAIL(err, REMIT_CONFLICT, "the bearer token matches several clients");
    if (search.first_match != NULL) {
        *client = client_retain(search.first_match);
        return REMIT_OK;
    }
    if (search.refusal.status != REMIT_OK)
        return FAIL(err, REMIT_DENIED, "the bearer token: %s", search.refusal.message);
    return FAIL(err, REMIT_DENIED, "no client%s %s", name != NULL ? " of the name given" : "",
                search.near_miss != NULL ? "accepts the claims of this bearer token"
                                         : "trusts the issuer and audience of this bearer token");
}

remit_status caller_authenticate(const struct service *service, struct span bearer,
                                 const char *name, struct client *client, struct auth *auth,
                                 remit_error *err)
{
    if (memchr(bearer.data, '.', bearer.len) != NULL) {
        buffer_add(&auth->token, bearer.data, bearer.len);
        TRY(buffer_check(&auth->token, err));
        return authenticate_token(service, name, client, auth, err);
    }
    hash_hex(bearer, auth->key_hash);
    TRY(store_read(service->store, find_by_key, &(struct key_lookup){auth->key_hash, client}, err));
    return ROW_FOUND(client) ? REMIT_OK : fail_unknown_key(err);
}

remit_status caller_recheck(struct sql *sql, const struct client *client, const struct auth *auth,
                            struct client *current, remit_error *err)
{
    if (auth->token.len == 0) {
        TRY(find_by_key(sql, &(struct key_lookup){auth->key_hash, current}, err));
        if (!ROW_FOUND(current))
            return fail_unknown_key(err);
    } else {
        TRY(client_row_by_name(sql, client->name, current, err));
        if (!ROW_FOUND(current) || !string_equal(current->id, client->id) ||
            !string_equal(text_or_empty(current->identity), client->identity))
            return FAIL(err, REMIT_DENIED,
                        "this client was removed, or its issuer's keys replaced");
    }
    if (client->user == NULL)
        return REMIT_OK;
    if (auth->proof.expires_at <= clock_now())
        return FAIL(err, REMIT_DENIED, "the user's token expired at %s; sign in again",
                    time_format(auth->proof.expires_at).text);
    return caller_set_user(current, client->user, err);
}

remit_status caller_prove_user(const struct service *service, const json_t *identity,
                               const char *token, struct proof *out, remit_error *err)
{
    struct identity wanted;
    TRY(error_recast(identity_parse(identity, &wanted, err), REMIT_SYSTEM, err));
    if (token == NULL)
        return FAIL(err, REMIT_DENIED,
                    "the harness's policy requires proof of the user: send a token from %.300s as "
                    "the subject token (--subject-token-file)",
                    wanted.issuer);
    TRY_AT(proof_verify(service->issuers, &wanted, token, out, err), err, "subject_token");
    return REMIT_OK;
}
