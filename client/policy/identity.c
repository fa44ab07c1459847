#include "policy/identity.h"

#include "base/clock.h"
#include "base/text.h"
#include "scope/argument.h"
#include "scope/host.h"

enum {
    URL_MAX = 1024,
    TEXT_MAX = 256,
    REQUIRED_MAX = 32,
    KEYS_MAX_AGE_DEFAULT = 10 * MINUTE
};

#define SHARED_FIELDS "issuer", "audience", "user_claim", "algorithms", "keys_max_age", "keys"

const char *const identity_fields[] = {SHARED_FIELDS, "isolate_users", NULL};
static const char *const client_fields[] = {SHARED_FIELDS, "require", NULL};

static const struct algorithm algorithms[] = {
    {"RS256", NULL, true},
    {"RS384"},
    {"RS512"},
    {"PS256"},
    {"PS384"},
    {"PS512"},
    {"ES256", "P-256", true},
    {"ES384", "P-384"},
    {"ES512", "P-521"},
};

static const struct algorithm *find_algorithm(const char *name)
{
    for (size_t i = 0; name != NULL && i < COUNT(algorithms); i++)
        if (string_equal(algorithms[i].name, name))
            return &algorithms[i];
    return NULL;
}

const struct algorithm *identity_algorithm(const struct identity *identity, const char *name)
{
    const struct algorithm *algorithm = find_algorithm(name);
    if (algorithm != NULL && identity->algorithms == NULL && algorithm->is_default)
        return algorithm;
    for (size_t i = 0; i < json_array_size(identity->algorithms); i++)
        if (find_algorithm(json_string_value(json_array_get(identity->algorithms, i))) == algorithm)
            return algorithm;
    return NULL;
}

remit_status identity_check_url(const char *url, bool *is_loopback, remit_error *err)
{
    const bool is_plain = string_starts(url, "http://");
    if ((!is_plain && !string_starts(url, "https://")) || strlen(url) > URL_MAX ||
        !text_is_made_of(url, TEXT_ALNUM "-._~%!$&'()*+,;=:/?[]"))
        return FAIL_INPUT(err, "expected an https:// URL, with no user name and no fragment");
    struct endpoint endpoint;
    TRY(endpoint_parse(url, false, &endpoint, err));
    *is_loopback = host_is_loopback(endpoint.host);
    if (is_plain && !*is_loopback)
        return FAIL_INPUT(err, "http:// is for loopback only, as anyone on the way could put in "
                               "keys of their own; use https://");
    return REMIT_OK;
}

static remit_status parse_issuer(const json_t *document, const char **out, remit_error *err)
{
    bool is_loopback = false;
    *out = document_text(document, "issuer");
    TRY(identity_check_url(*out, &is_loopback, err));
    if (strchr(*out, '?') != NULL || strstr(*out, "/.well-known/") != NULL)
        return FAIL_INPUT(err,
                          "expected the issuer as its tokens name it in \"iss\", with no query "
                          "and no /.well-known/ part");
    return REMIT_OK;
}

static bool is_short_text(const char *text)
{
    return text != NULL && text[0] != '\0' && strlen(text) <= TEXT_MAX && text_is_printable(text);
}

static remit_status parse_text(const json_t *document, const char *key, const char **out,
                               remit_error *err)
{
    TRY(document_string(document, key, out, err));
    if (*out == NULL)
        return FAIL_INPUT(err, "%s: it is required", key);
    if (!is_short_text(*out))
        return FAIL_INPUT(err, "%s: expected 1 to %d bytes of printable text", key, TEXT_MAX);
    return REMIT_OK;
}

static remit_status check_algorithms(const json_t *names, remit_error *err)
{
    bool are_known = json_array_size(names) > 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        are_known &= find_algorithm(json_string_value(json_array_get(names, i))) != NULL;
    if (are_known)
        return REMIT_OK;
    SCOPED(buffer) list = {0};
    for (size_t i = 0; i < COUNT(algorithms); i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : ", ", algorithms[i].name);
    return FAIL_INPUT(err, "algorithms: expected an array of some of %s", buffer_text(&list));
}

remit_status identity_check_keys(const json_t *keys, remit_error *err)
{
    bool has_usable = false;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        /* They are stored, logged and shown to auditors. */
        if (document_field(key, "d") != NULL || document_field(key, "k") != NULL)
            return FAIL_INPUT(err, "key %zu is private; give only the public keys", i + 1);
        has_usable |= string_among(document_text(key, "kty"), (const char *[]){"RSA", "EC", NULL});
    }
    if (!has_usable || json_array_size(keys) > ISSUER_KEYS_MAX)
        return FAIL_INPUT(err, "expected an array of at most %d JWKs, with an RSA or EC key in it",
                          ISSUER_KEYS_MAX);
    return REMIT_OK;
}

static remit_status parse_shared(const json_t *document, struct identity *out, remit_error *err)
{
    *out = (struct identity){.user_claim = "sub", .keys_max_age = KEYS_MAX_AGE_DEFAULT};
    TRY_AT(parse_issuer(document, &out->issuer, err), err, "issuer");
    TRY(parse_text(document, "audience", &out->audience, err));
    TRY(parse_text(document, "user_claim", &out->user_claim, err));
    TRY(document_count(document, "keys_max_age", DAY, &out->keys_max_age, err));
    out->keys = document_field(document, "keys");
    if (out->keys != NULL)
        TRY_AT(identity_check_keys(out->keys, err), err, "keys");
    out->algorithms = document_field(document, "algorithms");
    return out->algorithms == NULL ? REMIT_OK : check_algorithms(out->algorithms, err);
}

remit_status identity_parse(const json_t *document, struct identity *out, remit_error *err)
{
    TRY(document_check_fields(document, identity_fields, err));
    TRY(parse_shared(document, out, err));
    const json_t *isolates = document_field(document, "isolate_users");
    if (isolates != NULL && !json_is_boolean(isolates))
        return FAIL_INPUT(err, "isolate_users: expected true or false");
    return REMIT_OK;
}

static remit_status check_requirement(const char *claim, const json_t *patterns, remit_error *err)
{
    SCOPED(buffer) normal = {0};
    const size_t count = json_array_size(patterns);
    bool are_texts = count > 0 || is_short_text(json_string_value(patterns));
    for (size_t i = 0; i < count; i++)
        are_texts &= is_short_text(json_string_value(json_array_get(patterns, i)));
    if (!is_short_text(claim) || !are_texts || count > REQUIRED_MAX)
        return FAIL_INPUT(err,
                          "expected a claim and up to %d patterns, each a string of 1 to %d bytes "
                          "of printable text",
                          REQUIRED_MAX, TEXT_MAX);
    return argument_is_pointer(claim) ? argument_normalize(claim, &normal, err) : REMIT_OK;
}

remit_status identity_parse_client(const json_t *document, struct identity *out, remit_error *err)
{
    TRY(document_check_fields(document, client_fields, err));
    TRY(parse_shared(document, out, err));
    json_t *require = document_field(document, "require");
    /* At a public issuer, anyone at all can get a token for any audience. */
    if (json_object_size(require) == 0 || json_object_size(require) > REQUIRED_MAX)
        return FAIL_INPUT(err,
                          "require: expected 1 to %d claims that say who may be this client, such "
                          "as groups=platform; sub=* admits everyone whom the issuer signs in",
                          REQUIRED_MAX);
    const char *claim = NULL;
    json_t *patterns = NULL;
    json_object_foreach(require, claim, patterns)
        TRY_AT(check_requirement(claim, patterns, err), err, "require \"%.100s\"", claim);
    out->require = require;
    return REMIT_OK;
}

remit_status identity_validate(const json_t *identity, remit_error *err)
{
    struct identity parsed;
    return identity_parse(identity, &parsed, err);
}
