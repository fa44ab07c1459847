/* Authenticating a token's text, and the accessors of the verified token. */
#include "verify/private.h"

#include "token/chain.h"
#include "token/prefix.h"
#include "token/wire.h"
#include "verify/state/home.h"

#include <sodium.h>

/* The chain is checked before any caveat is parsed, so that forgeries reach the least code. */
static remit_status authenticate(const struct key_set *keys, struct span text,
                                 struct parsed_token *out, remit_error *err)
{
    const struct macaroon *token = &out->bundle.macaroons[0];
    const struct claims *claims = &out->claims;
    TRY(bundle_read(text, &out->bundle, err));
    TRY(claims_read_identifier(token, &out->claims, err));
    const struct key *key = key_list_find(&keys->audience_keys, claims->key_id);
    if (key == NULL)
        return FAIL_TOKEN(err,
                          "its key %s is unknown here: it was retired, or is from another service, "
                          "or for another audience than \"%s\"",
                          claims->key_id, keys->audience);
    TRY(chain_verify(&out->bundle, key_span(key), err));
    TRY(claims_read(&out->bundle, &out->claims, err));

    key = key_list_find(&keys->seal_keys, claims->seal.key_id);
    if (key == NULL)
        return FAIL_TOKEN(err, "its seal key %s is unknown here", claims->seal.key_id);
    TRY(seal_verify(token, &claims->seal, key, err));
    if (!string_equal(claims->audience, keys->audience))
        return FAIL_TOKEN(err, "it is for the audience \"%.100s\", not \"%s\"", claims->audience,
                          keys->audience);
    return REMIT_OK;
}

/*
 * The pass is keyed with the audience key, so an agent that sets a tool's environment cannot forge
 * it.
 */
static void derive_and_check_pass(remit_token *token, const struct key *key)
{
    static const char domain[] = "remit pass v1";
    const struct claims *claims = &token->parsed.claims;
    unsigned char tag[crypto_generichash_BYTES];
    crypto_generichash_state state;
    crypto_generichash_init(&state, key->bytes, sizeof key->bytes, sizeof tag);
    crypto_generichash_update(&state, (const unsigned char *)domain, sizeof domain);
    for (size_t i = 0; i < claims->limit_count; i++)
        crypto_generichash_update(&state, (const unsigned char *)claims->limits[i].id, ID_SIZE);
    crypto_generichash_update(&state, (const unsigned char *)token->prefix, ID_SIZE);
    crypto_generichash_final(&state, tag, sizeof tag);
    sodium_bin2hex(token->pass, sizeof token->pass, tag, sizeof tag);
    sodium_memzero(tag, sizeof tag);
    const char *shown = home_setting(PASS_VARIABLE);
    token->use_counted = shown != NULL && strlen(shown) == sizeof token->pass - 1 &&
                         sodium_memcmp(shown, token->pass, sizeof token->pass) == 0;
}

/* `remit task allow` replaces that file, so only a token that came from it can gain anything, and
 * no sub-agent's. */
static bool is_from_running_task(const remit_token *token)
{
    if (token->reserved.count == 0 || token->parsed.claims.hop_count > 1)
        return false;
    struct span file = span_of(token->reserved.entries[token->reserved.count - 1].name);
    return span_skip(&file, token->verifier->home) && span_skip(&file, "/" HOME_TASKS "/");
}

static remit_status load_token(remit_token *token, const struct file_version *version,
                               struct span text, const char *path, remit_error *err)
{
    struct parsed_token *parsed = &token->parsed;
    SCOPED(key_set) keys = {0};
    TRY(cache_load_keys(&token->verifier->cache, version, token->verifier->home, &keys, err));
    TRY_AT(authenticate(&keys, text, parsed, err), err, "invalid token");
    /* Checks need no signature, and without one this memory cannot be made into a token. */
    for (size_t i = 0; i < parsed->bundle.count; i++)
        explicit_bzero(parsed->bundle.macaroons[i].signature, SIGNATURE_SIZE);
    prefix_id(&parsed->bundle.macaroons[0], parsed->bundle.macaroons[0].count, token->prefix);
    if (parsed->claims.limit_count > 0)
        derive_and_check_pass(token, key_list_find(&keys.audience_keys, parsed->claims.key_id));
    TRY(reserved_add(&token->reserved, path, err));
    if (is_from_running_task(token))
        parsed->claims.rules.running_task = parsed->claims.task;
    return REMIT_OK;
}

remit_status token_authenticate(remit_verifier *verifier, struct span text, const char *path,
                                remit_token **out, remit_error *err)
{
    /* The keys' file is checked for each token, so that a rotation needs no restart. */
    const struct file_version version = file_version_read(verifier->keys_path);
    const bool may_cache = path == NULL && text.len <= CACHE_TEXT_MAX;
    const struct fingerprint fingerprint =
        may_cache ? cache_fingerprint(text) : (struct fingerprint){0};
    remit_token *token = may_cache ? cache_find(&verifier->cache, &version, &fingerprint) : NULL;
    if (token != NULL) {
        *out = token;
        return REMIT_OK;
    }

    token = calloc(1, sizeof *token);
    if (token == NULL)
        return FAIL_MEMORY(err);
    atomic_init(&token->references, 1);
    atomic_fetch_add(&verifier->references, 1);
    token->verifier = verifier;
    const remit_status status = load_token(token, &version, text, path, err);
    if (status != REMIT_OK) {
        remit_token_free(token);
        return status;
    }
    /* A token with `uses` is not cached: `use_counted` depends on the current environment. */
    if (may_cache && token->parsed.claims.limit_count == 0)
        cache_add(&verifier->cache, &version, &fingerprint, token);
    *out = token;
    return REMIT_OK;
}

remit_token *token_retain(remit_token *token)
{
    atomic_fetch_add(&token->references, 1);
    return token;
}

void remit_token_free(remit_token *token)
{
    if (token == NULL || atomic_fetch_sub(&token->references, 1) != 1)
        return;
    parsed_token_clear(&token->parsed);
    scope_clear(&token->reserved);
    verifier_release(token->verifier);
    sodium_memzero(token->pass, sizeof token->pass);
    free(token);
}

const char *remit_token_user(const remit_token *token)
{
    return token == NULL ? NULL : token->parsed.claims.user;
}

const char *remit_token_task(const remit_token *token)
{
    return token == NULL ? NULL : token->parsed.claims.task;
}

const char *remit_token_audience(const remit_token *token)
{
    return token == NULL ? NULL : token->parsed.claims.audience;
}

const char *remit_token_grant_id(const remit_token *token)
{
    return token == NULL ? NULL : token->parsed.claims.grant_id;
}

const char *remit_token_agent(const remit_token *token)
{
    return token == NULL ? NULL : token->parsed.claims.hops[0].agent;
}

int64_t remit_token_expiry(const remit_token *token)
{
    return token == NULL ? 0 : token->parsed.claims.expiry;
}

const struct parsed_token *token_parsed(const remit_token *token)
{
    return &token->parsed;
}

const struct claims *token_claims(const remit_token *token)
{
    return &token->parsed.claims;
}

const struct rules *token_rules(const remit_token *token)
{
    return &token->parsed.claims.rules;
}

const char *token_home(const remit_token *token)
{
    return token->verifier->home;
}

const struct scope *token_reserved(const remit_token *token, size_t index)
{
    return index == 0 ? &token->verifier->reserved : &token->reserved;
}

const char *token_pass(const remit_token *token)
{
    return token->pass;
}
