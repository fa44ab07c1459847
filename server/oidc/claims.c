#include "oidc/claims.h"

#include "scope/argument.h"

#include <stdio.h>

#define GOOGLE "accounts.google.com"

/* Google documents both spellings, and publishes its keys under the first. */
bool claims_name_issuer(const json_t *claims, const char *issuer)
{
    const char *named = document_text(claims, "iss");
    return string_equal(named, issuer) ||
           (string_equal(issuer, "https://" GOOGLE) && string_equal(named, GOOGLE));
}

bool claims_name_audience(const json_t *claims, const char *audience)
{
    const json_t *named = json_object_get(claims, "aud");
    if (json_is_string(named))
        return string_equal(json_string_value(named), audience);
    return document_has_text(named, audience);
}

/* Entra has "xms_edov" in place of the standard claim. Neither overrides the other's false. */
bool claims_verify_email(const json_t *claims)
{
    const json_t *standard = document_field(claims, "email_verified");
    const json_t *entra = document_field(claims, "xms_edov");
    if (standard == NULL)
        return json_is_true(entra);
    return json_is_true(standard) && !json_is_false(entra);
}

/* Only * is special. Each part between two takes its first place, so nothing is tried twice. */
static bool text_matches(const char *text, const char *pattern)
{
    struct span rest = span_of(pattern);
    struct span part;
    if (!span_split(&rest, '*', &part))
        return string_equal(text, pattern);
    if (strncmp(text, part.data, part.len) != 0)
        return false;
    for (text += part.len; span_split(&rest, '*', &part); text += part.len) {
        text = memmem(text, strlen(text), part.data, part.len);
        if (text == NULL)
            return false;
    }
    return string_ends(text, part.data);
}

static bool value_matches(const json_t *value, const char *pattern)
{
    char digits[sizeof "-9223372036854775808"];
    if (json_is_string(value))
        return text_matches(json_string_value(value), pattern);
    if (json_is_boolean(value))
        return string_equal(json_is_true(value) ? "true" : "false", pattern);
    (void)snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_is_integer(value) && text_matches(digits, pattern);
}

static bool claim_matches(const json_t *claim, const json_t *pattern)
{
    for (size_t i = 0; i < json_array_size(claim); i++)
        if (value_matches(json_array_get(claim, i), json_string_value(pattern)))
            return true;
    return value_matches(claim, json_string_value(pattern));
}

bool claims_meet(const json_t *claims, const json_t *require)
{
    const char *name = NULL;
    json_t *patterns = NULL;
    json_object_foreach((json_t *)require, name, patterns) {
        bool is_ambiguous = false;
        const json_t *claim = argument_find(claims, name, &is_ambiguous);
        /* Many issuers let a user type in any address. */
        if (claim == json_object_get(claims, "email") && !claims_verify_email(claims))
            return false;
        if (json_is_string(patterns) && !claim_matches(claim, patterns))
            return false;
        for (size_t i = 0; i < json_array_size(patterns); i++)
            if (!claim_matches(claim, json_array_get(patterns, i)))
                return false;
    }
    return true;
}
