/*
 * ID tokens. An input is tried as one, and as lines: a header and claims to go with a genuine
 * signature, and then another key for the issuer's list.
 */
#include "fuzz.h"

#include "base/base64.h"
#include "oidc/claims.h"
#include "oidc/jwt.h"

#include <cjose/cjose.h>

#define CLAIMS "{\"sub\":\"alice\"}"

static char *genuine;
static json_t *public_key;

static void sign_genuine(void)
{
    cjose_jwk_t *key = cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_256, NULL);
    cjose_header_t *header = cjose_header_new(NULL);
    REQUIRE(key != NULL && cjose_header_set(header, "alg", "ES256", NULL));
    cjose_jws_t *jws = cjose_jws_sign(key, header, (const uint8_t *)CLAIMS, strlen(CLAIMS), NULL);
    const char *text = NULL;
    REQUIRE(cjose_jws_export(jws, &text, NULL));
    OK(string_copy(text, &genuine, &error));
    SCOPED_STRING exported = cjose_jwk_to_json(key, false, NULL);
    OK(document_parse_object(span_of(exported), &public_key, &error));
    cjose_jws_release(jws);
    cjose_header_release(header);
    cjose_jwk_release(key);
}

static void try_text(const char *text, const json_t *keys)
{
    static const struct identity defaults = {0};
    SCOPED(jwt) jwt = {0};
    if (!passes(jwt_parse(text, &jwt, &error))) {
        REQUIRE(!string_equal(text, genuine));
        return;
    }
    /* The header stands in for a client's identity. */
    struct identity client;
    json_auto_t *document = json_pack("{s:s,s:s,s:O}", "issuer", "https://a.test", "audience", "a",
                                      "require", jwt.header);
    if (passes(identity_parse_client(document, &client, &error)) &&
        claims_meet(jwt.claims, client.require))
        REQUIRE(json_object_size(jwt.claims) > 0);
    const struct algorithm *algorithm =
        identity_algorithm(&defaults, document_text(jwt.header, "alg"));
    const json_t *signer = algorithm != NULL ? jwt_find_signer(&jwt, algorithm, keys) : NULL;
    REQUIRE(signer == (string_equal(text, genuine) ? public_key : NULL));
}

void fuzz_one(struct span input)
{
    if (genuine == NULL)
        sign_genuine();
    SCOPED_STRING whole = expand(input);
    SCOPED(buffer) text = {0};
    for (int part = 0; part < 2; part++) {
        struct span line;
        span_split(&input, '\n', &line);
        base64_encode(&text, line.data, line.len);
        buffer_add_byte(&text, '.');
    }
    buffer_add_string(&text, strrchr(genuine, '.') + 1);
    json_auto_t *keys = json_pack("[o*O]", parse(input, 0), public_key);
    try_text(whole, keys);
    try_text(text.data, keys);
    try_text(genuine, keys);
}
