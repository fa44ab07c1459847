#include "oidc/proof.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/secret.h"
#include "oidc/claims.h"
#include "oidc/jwt.h"
#include "scope/request.h"

#include <strings.h>

#define LAST_TIME 253402300799.0 /* the end of the year 9999 */

enum {
    CLOCK_SKEW = MINUTE, /* by which an issuer may be ahead */
    SIGNATURE_MIN = 32
};

static bool has_type(const struct jwt *jwt, const char *name)
{
    struct span type = span_of(document_text(jwt->header, "typ"));
    span_skip(&type, "application/");
    return strcasecmp(type.data, name) == 0;
}

/* An issuer signs other things with the same keys, such as notices that a user has left. */
static bool is_login_token(const struct jwt *jwt)
{
    return (has_type(jwt, "") || has_type(jwt, "JWT") || has_type(jwt, "at+jwt")) &&
           json_object_get(jwt->claims, "events") == NULL;
}

static remit_status check_signature(struct issuers *issuers, const struct identity *identity,
                                    const struct jwt *jwt, struct proof *proof, remit_error *err)
{
    const struct algorithm *algorithm =
        identity_algorithm(identity, document_text(jwt->header, "alg"));
    if (algorithm == NULL)
        return FAIL(err, REMIT_DENIED, "its algorithm, \"%.10s\", is not among those accepted",
                    document_text(jwt->header, "alg"));
    json_auto_t *keys = NULL;
    json_auto_t *newer = NULL;
    if (identity->keys == NULL)
        TRY(issuers_get_keys(issuers, identity, NULL, &keys, err));
    const json_t *signer = jwt_find_signer(jwt, algorithm, keys != NULL ? keys : identity->keys);
    if (signer != NULL)
        return document_set(proof->facts, "key_id",
                            document_safe_string(document_text(signer, "kid"), LABEL_MAX), err);
    if (identity->keys != NULL)
        return FAIL(err, REMIT_DENIED,
                    "its signature is by none of the keys stored for its issuer");
    if (keys != NULL)
        TRY(issuers_get_keys(issuers, identity, keys, &newer, err));
    if (json_equal(newer, keys))
        return FAIL(err, REMIT_DENIED, "its signature is by none of the issuer's keys");
    proof->is_postponed = true;
    return FAIL(err, REMIT_UNAVAILABLE, "the issuer's keys are being fetched");
}

/* Few issuers mark one by its type, but only an access token has scopes. Entra's are in "scp". */
static bool is_access_token(const struct jwt *jwt)
{
    if (has_type(jwt, "at+jwt"))
        return true;
    /* Only an ID token has the hash of an access token or of a code. */
    if (document_field(jwt->claims, "at_hash") != NULL ||
        document_field(jwt->claims, "c_hash") != NULL)
        return false;
    return document_field(jwt->claims, "scope") != NULL ||
           document_field(jwt->claims, "scp") != NULL;
}

/*
 * Of an ID token's several audiences, "azp" says which one the user signed in to. An access token's
 * is the program that calls, which is not among them. Beside a sole audience it may be any: Google
 * names there the app that got the token for its server.
 */
static remit_status check_audience(const struct jwt *jwt, const char *audience, remit_error *err)
{
    const json_t *named = json_object_get(jwt->claims, "aud");
    const char *party = document_text(jwt->claims, "azp");
    if (!claims_name_audience(jwt->claims, audience))
        return FAIL(err, REMIT_DENIED, "it is not for the policy's audience, \"%s\"", audience);
    if (json_array_size(named) <= 1 || string_equal(party, audience) ||
        (is_access_token(jwt) && !claims_name_audience(jwt->claims, party)))
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED,
                "it has several audiences, and its \"azp\" does not say that it was issued to "
                "\"%s\"",
                audience);
}

/* Leaves *out alone if the claim is absent. */
static remit_status read_time(const json_t *claims, const char *name, int64_t *out,
                              remit_error *err)
{
    const json_t *value = json_object_get(claims, name);
    if (value == NULL)
        return REMIT_OK;
    if (!json_is_number(value) || json_number_value(value) < 0 ||
        json_number_value(value) > LAST_TIME)
        return FAIL(err, REMIT_DENIED, "its \"%s\" is not a time in seconds", name);
    *out = (int64_t)json_number_value(value);
    return REMIT_OK;
}

static remit_status check_times(const json_t *claims, struct proof *proof, remit_error *err)
{
    static const char *const starts[] = {"nbf", "iat"};
    int64_t expiry = -1;
    TRY(read_time(claims, "exp", &expiry, err));
    if (expiry < 0)
        return FAIL(err, REMIT_DENIED, "it has no expiry");
    if (expiry <= clock_now())
        return FAIL(err, REMIT_DENIED, "it expired at %s; sign in again", time_format(expiry).text);
    for (size_t i = 0; i < COUNT(starts); i++) {
        int64_t start = 0;
        TRY(read_time(claims, starts[i], &start, err));
        if (start > clock_now() + CLOCK_SKEW)
            return FAIL(err, REMIT_DENIED, "it is not valid before %s", time_format(start).text);
    }
    proof->expires_at = expiry;
    return document_set(proof->facts, "expires_at", json_string(time_format(expiry).text), err);
}

static remit_status read_user(const json_t *claims, const char *claim, struct proof *proof,
                              remit_error *err)
{
    const char *const needed[] = {"sub", claim};
    for (size_t i = 0; i < COUNT(needed); i++)
        if (document_text(claims, needed[i])[0] == '\0')
            return FAIL(err, REMIT_DENIED, "it has no \"%s\" to name the user", needed[i]);
    /* Many issuers let a user type in any address. */
    if (string_equal(claim, "email") && !claims_verify_email(claims))
        return FAIL(err, REMIT_DENIED,
                    "the issuer has not verified its email address, by \"email_verified\" or "
                    "Entra's optional \"xms_edov\"");
    TRY(document_set(proof->facts, "subject",
                     document_safe_string(document_text(claims, "sub"), LABEL_MAX), err));
    return string_copy(document_text(claims, claim), &proof->user, err);
}

/* An issuer may give each audience its own "sub" for one person. These stay the same. */
static const char *const alias_claims[] = {"email", "preferred_username", "upn", "oid"};

static remit_status read_aliases(const json_t *claims, struct proof *proof, remit_error *err)
{
    json_auto_t *aliases = json_array();
    for (size_t i = 0; i < COUNT(alias_claims); i++) {
        const char *alias = document_text(claims, alias_claims[i]);
        if (alias[0] != '\0')
            TRY(document_append(aliases, document_safe_string(alias, LABEL_MAX), err));
    }
    return document_set(proof->facts, "aliases", json_incref(aliases), err);
}

remit_status proof_verify(struct issuers *issuers, const struct identity *identity,
                          const char *token, struct proof *out, remit_error *err)
{
    SCOPED(jwt) jwt = {0};
    TRY(jwt_parse(token, &jwt, err));
    if (!claims_name_issuer(jwt.claims, identity->issuer))
        return FAIL(err, REMIT_DENIED, "it is not from the policy's issuer, %.300s",
                    identity->issuer);

    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(token), hash);
    out->facts = json_pack("{s:s,s:s,s:s,s:s,s:s}", "issuer", identity->issuer, "audience",
                           identity->audience, "user_claim", identity->user_claim, "algorithm",
                           document_text(jwt.header, "alg"), "sha256", hash);
    TRY(check_signature(issuers, identity, &jwt, out, err));
    if (!is_login_token(&jwt))
        return FAIL(err, REMIT_DENIED, "it is neither an ID token nor an access token");
    TRY(check_audience(&jwt, identity->audience, err));
    TRY(check_times(jwt.claims, out, err));
    out->claims = json_incref(jwt.claims);
    TRY(read_aliases(jwt.claims, out, err));
    return read_user(jwt.claims, identity->user_claim, out, err);
}

void proof_clear(struct proof *proof)
{
    free(proof->user);
    json_decref(proof->facts);
    json_decref(proof->claims);
    *proof = (struct proof){0};
}

static bool has_name(const struct proof *proof, const char *name)
{
    bool has = strcasecmp(proof->user, name) == 0 ||
               strcasecmp(document_text(proof->claims, "sub"), name) == 0;
    for (size_t i = 0; i < COUNT(alias_claims); i++)
        has |= strcasecmp(document_text(proof->claims, alias_claims[i]), name) == 0;
    return has;
}

bool proof_is_of(const struct proof *proof, const char *user, const json_t *facts)
{
    const json_t *aliases = document_field(facts, "aliases");
    if (proof->user == NULL)
        return false;
    for (size_t i = 0; i < json_array_size(aliases); i++) {
        const char *alias = json_string_value(json_array_get(aliases, i));
        if (alias != NULL && has_name(proof, alias))
            return true;
    }
    return has_name(proof, user) ||
           strcasecmp(document_text(proof->claims, document_text(facts, "user_claim")), user) ==
               0 ||
           (json_equal(document_field(facts, "issuer"), document_field(proof->facts, "issuer")) &&
            json_equal(document_field(facts, "subject"), document_field(proof->facts, "subject")));
}

/* NULL if it is so short that other text could hold it by chance. */
static const char *find_signature(const char *token)
{
    const char *dot = token != NULL ? strrchr(token, '.') : NULL;
    const char *signature = dot != NULL ? dot + 1 : token;
    return signature != NULL && strlen(signature) >= SIGNATURE_MIN ? signature : NULL;
}

bool proof_appears_in(const char *text, const char *token)
{
    const char *signature = find_signature(token);
    return signature != NULL && strstr(text, signature) != NULL;
}

void proof_overwrite(struct buffer *text, const char *token)
{
    const char *signature = find_signature(token);
    if (signature == NULL || text->len == 0)
        return;
    secret_overwrite(text, span_of(token));
    secret_overwrite(text, span_of(signature));
}
