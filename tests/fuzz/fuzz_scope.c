/* Requests with their scopes, as tokens hold them and as people type them. */
#include "grant.h"

#include "scope/request.h"
#include "scope/rules.h"

static void require_round_trip(const struct request *request)
{
    json_auto_t *encoded = request_encode(request);
    SCOPED(request) again = {0};
    OK(request_parse_narrowing(encoded, &again, &error));
    json_auto_t *encoded_again = request_encode(&again);
    REQUIRE(json_equal(encoded, encoded_again));
}

static bool contains(const struct entry *outer, const struct entry *inner)
{
    const struct action all = action_of_entry(inner);
    return entry_allows(outer, &all, NULL);
}

/* Policies and narrowing lean on this: what lies within an entry's part lies within the entry. */
static void require_order(const struct scope *scope)
{
    SCOPE_FOREACH(a, scope) {
        REQUIRE(contains(a, a));
        SCOPE_FOREACH(b, scope) {
            if (!contains(a, b))
                continue;
            REQUIRE(entry_overlaps(b, a));
            SCOPE_FOREACH(c, scope)
                REQUIRE(contains(a, c) || !contains(b, c));
        }
    }
}

static void require_denies_win(const struct request *request)
{
    json_auto_t *allow = scope_encode(&request->allow);
    json_auto_t *deny = scope_encode(&request->deny);
    SCOPED(rules) rules = {0};
    OK(rules_add(&rules, EFFECT_ALLOW, allow, (struct origin){1}, &error));
    OK(rules_contain(&rules, &request->allow, &error));
    OK(rules_add(&rules, EFFECT_DENY, deny, (struct origin){2}, &error));
    SCOPE_FOREACH(entry, &request->deny) {
        const struct action all = action_of_entry(entry);
        REQUIRE(!passes(rules_permit(&rules, &all, &error)));
    }
}

static void try_as_typed(const char *text)
{
    SCOPED_STRING resolved = NULL;
    json_auto_t *document = NULL;
    if (!passes(remit_scope_resolve(text, &resolved, &error)))
        return;
    OK(document_parse_object(span_of(resolved), &document, &error));
    for (enum effect effect = EFFECT_ALLOW; effect <= EFFECT_DENY; effect++) {
        SCOPED(scope) scope = {0};
        if (document_field(document, effect_name(effect)) != NULL)
            OK(scope_parse(document_field(document, effect_name(effect)), effect, &scope, &error));
    }
}

void fuzz_one(struct span input)
{
    const char *parent = grant_text();
    SCOPED_STRING text = expand(input);
    try_as_typed(text);
    json_auto_t *document = parse(input, 0);
    SCOPED(request) request = {0};
    if (document == NULL || !passes(request_parse_narrowing(document, &request, &error)))
        return;
    require_round_trip(&request);
    require_order(&request.allow);
    require_denies_win(&request);

    SCOPED_STRING child = NULL;
    remit_token *token = NULL;
    if (passes(remit_attenuate(parent, strlen(parent), text, &child, &error)))
        OK(remit_verify(verifier(), child, strlen(child), &token, &error));
    remit_token_free(token);
}
