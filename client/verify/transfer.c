#include "verify/transfer.h"

#include "token/prefix.h"
#include "token/wire.h"
#include "verify/private.h"
#include "verify/state/home.h"

#define FAIL_MALFORMED(err) FAIL_INPUT(err, "the token that was handed over is malformed")

/* Everything is framed, and an empty field ends a list. */
static void add_paths(struct buffer *out, const struct scope *reserved)
{
    SCOPE_FOREACH(entry, reserved)
        buffer_add_framed(out, span_of(entry->name));
    buffer_add_framed(out, span_of(""));
}

void token_export(const remit_token *token, struct buffer *out)
{
    const bool flags[] = {token->use_counted, token_rules(token)->running_task != NULL};
    buffer_add_framed(out, span_of(token_home(token)));
    buffer_add_framed(out, (struct span){token->pass, sizeof token->pass});
    buffer_add_framed(out, (struct span){(const char *)flags, sizeof flags});
    add_paths(out, &token->verifier->reserved);
    add_paths(out, &token->reserved);
    const struct bundle *bundle = &token->parsed.bundle;
    for (size_t i = 0; i < bundle->count; i++) {
        SCOPED(buffer) macaroon = {0};
        wire_v2_write(&bundle->macaroons[i], &macaroon);
        buffer_add_framed(out, buffer_span(&macaroon));
        out->failed |= macaroon.failed;
    }
}

static remit_status take_string(struct span *rest, char **out, remit_error *err)
{
    struct span field;
    if (!span_take_framed(rest, &field))
        return FAIL_MALFORMED(err);
    *out = strndup(field.data, field.len);
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

static remit_status take_bytes(struct span *rest, void *out, size_t size, remit_error *err)
{
    struct span field;
    if (!span_take_framed(rest, &field) || field.len != size)
        return FAIL_MALFORMED(err);
    memcpy(out, field.data, size);
    return REMIT_OK;
}

static remit_status take_paths(struct span *rest, struct scope *reserved, remit_error *err)
{
    for (;;) {
        SCOPED_STRING path = NULL;
        TRY(take_string(rest, &path, err));
        if (path[0] == '\0')
            return REMIT_OK;
        TRY(scope_add_path(reserved, path, err));
    }
}

static remit_status take_caveats(struct span rest, struct parsed_token *out, remit_error *err)
{
    struct bundle *bundle = &out->bundle;
    for (struct span field; rest.len > 0 || bundle->count == 0;) {
        if (bundle->count == COUNT(bundle->macaroons) || !span_take_framed(&rest, &field))
            return FAIL_MALFORMED(err);
        TRY(wire_v2_read(field, &bundle->macaroons[bundle->count++], err));
    }
    return claims_read(bundle, &out->claims, err);
}

static remit_status fill_token(struct span rest, remit_token *token, remit_error *err)
{
    remit_verifier *verifier = token->verifier;
    bool flags[2];
    TRY(take_string(&rest, &verifier->home, err));
    TRY(home_path(verifier->home, HOME_REVOCATIONS, &verifier->revocations_path, err));
    TRY(take_bytes(&rest, token->pass, sizeof token->pass, err));
    TRY(take_bytes(&rest, flags, sizeof flags, err));
    TRY(take_paths(&rest, &verifier->reserved, err));
    TRY(take_paths(&rest, &token->reserved, err));
    TRY(take_caveats(rest, &token->parsed, err));

    const struct macaroon *macaroon = &token->parsed.bundle.macaroons[0];
    prefix_id(macaroon, macaroon->count, token->prefix);
    token->use_counted = flags[0];
    token->parsed.claims.rules.running_task = flags[1] ? token->parsed.claims.task : NULL;
    return REMIT_OK;
}

remit_status token_import(struct span exported, remit_token **out, remit_error *err)
{
    remit_token *token = calloc(1, sizeof *token);
    remit_verifier *verifier = calloc(1, sizeof *verifier);
    if (token == NULL || verifier == NULL) {
        free(token);
        free(verifier);
        return FAIL_MEMORY(err);
    }
    atomic_init(&token->references, 1);
    atomic_init(&verifier->references, 1);
    token->verifier = verifier;
    const remit_status status = fill_token(exported, token, err);
    if (status == REMIT_OK)
        *out = token;
    else
        remit_token_free(token);
    return status;
}

static bool is_reserved(const remit_token *token, const char *path)
{
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        SCOPE_FOREACH(entry, token_reserved(token, i))
            if (string_equal(entry->name, path))
                return true;
    return false;
}

bool token_reserves_more(const remit_token *token, const remit_token *other)
{
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        SCOPE_FOREACH(entry, token_reserved(token, i))
            if (!is_reserved(other, entry->name))
                return true;
    return false;
}

remit_status token_inherit(remit_token *token, const remit_token *origin, remit_error *err)
{
    struct claims *claims = &token->parsed.claims;
    const struct claims *before = token_claims(origin);
    if (!string_equal(claims->user, before->user) || !string_equal(claims->task, before->task) ||
        claims->hop_count < before->hop_count)
        return FAIL(err, REMIT_DENIED, "the token's file holds no renewal of the sandbox's token");
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        SCOPE_FOREACH(entry, token_reserved(origin, i))
            if (!is_reserved(token, entry->name))
                TRY(scope_add_path(&token->reserved, entry->name, err));
    const bool can_gain = before->rules.running_task != NULL && claims->hop_count == 1;
    claims->rules.running_task = can_gain ? claims->task : NULL;
    return REMIT_OK;
}

remit_status token_derive(const remit_token *origin, struct span text, remit_token **out,
                          remit_error *err)
{
    remit_verifier *verifier = NULL;
    remit_token *token = NULL;
    TRY(remit_verifier_open(token_home(origin), &verifier, err));
    remit_status status = token_authenticate(verifier, text, NULL, &token, err);
    remit_verifier_free(verifier);
    if (status == REMIT_OK)
        status = token_inherit(token, origin, err);
    if (status == REMIT_OK)
        *out = token;
    else
        remit_token_free(token);
    return status;
}
