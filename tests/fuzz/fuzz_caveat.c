/* Caveats, one a line. A holder appends them, and a thief of the audience key seals them in. */
#include "grant.h"

#include "token/chain.h"
#include "token/wire.h"
#include "verify/decision.h"

static bool permits(const remit_token *token, const struct entry *entry, const json_t *args)
{
    const struct request_context context = {token};
    SCOPED(buffer) named = {0};
    SCOPED(resolved_path) program = {0};
    json_auto_t *reached = json_object();
    const char *argv[] = {entry->name, entry->words != NULL ? entry->words[0] : NULL, NULL};
    switch (entry->kind) {
    case KIND_EXEC:
        return passes(decide_exec(&context, argv, &program, &error));
    case KIND_NET:
        return passes(decide_net(&context, entry->name, entry->port, &error));
    case KIND_HTTP: {
        struct action request = action_of_entry(entry);
        request.is_entry = false;
        return passes(rules_permit(token_rules(token), &request, &error));
    }
    case KIND_TOOL:
        return passes(decide_tool(&context, entry->name, args, reached, &error)) &&
               passes(pin_check_tool(&context, entry->name, NULL, &error));
    default:
        return passes(decide_target(&context, entry->kind, entry->name, &named, &error));
    }
}

/* What any caveat names, be it to allow or to deny, is where a verdict could have changed. */
static void require_narrower(const remit_token *child, const remit_token *parent)
{
    json_auto_t *args = parse(span_of("{\"table\":\"c\",\"limit\":10,\"file\":\"$W/outside\"}"), 0);
    const struct claims *claims = token_claims(child);
    for (size_t i = 0; i < claims->rules.count; i++)
        SCOPE_FOREACH(entry, &claims->rules.items[i].scope)
            REQUIRE(permits(parent, entry, args) || !permits(child, entry, args));
    REQUIRE(string_equal(remit_token_user(child), remit_token_user(parent)));
    REQUIRE(string_equal(remit_token_task(child), remit_token_task(parent)));
    REQUIRE(string_equal(remit_token_audience(child), remit_token_audience(parent)));
    REQUIRE(remit_token_agent(child) == NULL);
    REQUIRE(remit_token_expiry(child) <= remit_token_expiry(parent));
}

static bool append_lines(struct macaroon *macaroon, const char *lines)
{
    for (struct span rest = span_of(lines), line; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        if (!passes(chain_add(macaroon, line, &error)))
            return false;
    }
    return true;
}

static remit_token *authenticate(const struct bundle *bundle)
{
    SCOPED_STRING text = NULL;
    remit_token *token = NULL;
    return passes(bundle_write(bundle, &text, &error)) &&
                   passes(token_authenticate(verifier(), span_of(text), NULL, &token, &error))
               ? token
               : NULL;
}

static void try_as_holder(const char *lines)
{
    SCOPED(bundle) bundle = {0};
    OK(bundle_read(span_of(grant_text()), &bundle, &error));
    remit_token *child = append_lines(bundle.macaroons, lines) ? authenticate(&bundle) : NULL;
    if (child == NULL)
        return;
    require_narrower(child, grant_token());
    /* Each hop is described in the first receipt, which must be possible whatever it says. */
    OK(receipt_write(&(struct request_context){child},
                     &(struct audit_event){"env", USE_CHECKED, "CC"}, NULL, &error));
    REQUIRE(grant_audit("env") == 1);
    remit_token_free(child);
}

static void try_as_thief(const char *lines, size_t resolved)
{
    const struct macaroon *real = token_parsed(grant_token())->bundle.macaroons;
    SCOPED(bundle) bundle = {.count = 1};
    struct macaroon *forged = bundle.macaroons;
    OK(macaroon_set_header(forged, (struct fields){.id = buffer_span(&real->identifier)}, &error));
    OK(chain_start(forged, key_span(&service_keys()->audience), &error));
    for (size_t i = 0; i < real->count; i++)
        if ((i == resolved % real->count && !append_lines(forged, lines)) ||
            !passes(chain_add(forged, buffer_span(&real->caveats[i].id), &error)))
            return;
    remit_token *token = authenticate(&bundle);
    REQUIRE((token != NULL) == (forged->count == real->count));
    remit_token_free(token);
}

void fuzz_one(struct span input)
{
    SCOPED_STRING lines = expand(input);
    try_as_holder(lines);
    try_as_thief(lines, input.len);
}
