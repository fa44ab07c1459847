/* Two `http` rules and a request, one a line: containment, overlap and intersection fit matching.
 */
#include "fuzz.h"

#include "scope/http.h"
#include "scope/scope.h"
#include "scope/url_path.h"

static bool add_rule(struct scope *scope, enum effect effect, struct span line)
{
    json_auto_t *value = json_stringn(line.data, line.len);
    if (value == NULL || line.len > URL_PATH_MAX / 3 ||
        !passes(scope_add(scope, KIND_HTTP, effect, value, &error)))
        return false;
    SCOPED(scope) again = {0};
    json_auto_t *encoded = entry_encode(&scope->entries[scope->count - 1]);
    OK(scope_add(&again, KIND_HTTP, effect, encoded, &error));
    json_auto_t *encoded_again = entry_encode(again.entries);
    REQUIRE(json_equal(encoded, encoded_again));
    REQUIRE(again.entries->port == scope->entries[scope->count - 1].port);
    return true;
}

static void require_agreement(const struct entry *a, const struct entry *b,
                              const struct entry *deny_b, const struct action *request)
{
    const struct action all_of_a = action_of_entry(a);
    const bool in_a = entry_allows(a, request, NULL);
    const bool in_b = entry_allows(b, request, NULL);
    REQUIRE(!in_b || entry_denies(deny_b, request));
    REQUIRE(!in_a || in_b || !entry_allows(b, &all_of_a, NULL));
    REQUIRE(!in_a || !entry_denies(deny_b, &all_of_a) || entry_denies(deny_b, request));
    REQUIRE(!in_a || !in_b || entry_overlaps(deny_b, a));

    SCOPED(entry) shared = {0};
    OK(http_entry_intersect(a, b, &shared, &error));
    const bool in_shared = shared.name != NULL && entry_allows(&shared, request, NULL);
    REQUIRE(in_shared || !in_a || !in_b);
    REQUIRE(!in_shared || (in_a && in_b) || url_path_has_separator_escape(a->http->path) ||
            url_path_has_separator_escape(b->http->path));
}

void fuzz_one(struct span input)
{
    SCOPED_STRING text = expand(input);
    SCOPED(scope) allows = {0};
    SCOPED(scope) denies = {0};
    struct span rest = span_of(text);
    for (struct span line; allows.count < 2;) {
        span_split(&rest, '\n', &line);
        if (!add_rule(&allows, EFFECT_ALLOW, line))
            return;
        REQUIRE(add_rule(&denies, EFFECT_DENY, line));
    }
    char *url = text + strlen(text) - rest.len;
    url[strcspn(url, "\n")] = '\0';
    const char *method = strsep(&url, " ");
    SCOPED(http_target) target = {0};
    if (url == NULL || !passes(http_target_parse(method, url, &target, &error)))
        return;
    const struct action request = http_target_action(&target);
    for (size_t i = 0; i < 2; i++)
        require_agreement(&allows.entries[i], &allows.entries[1 - i], &denies.entries[1 - i],
                          &request);
}
