/* `http` and `credential` entries: their spelling, the requests that they match, and what remains.
 */
#include "fixture.h"

#include "scope/rules.h"
#include "verify/decision.h"
#include "verify/state/credentials.h"

#include <stdio.h>

#define A "https://a.test"

static const struct {
    enum effect effect;
    const char *given;
    const char *result; /* a spelling if it has a URL, and else a part of the refusal */
} entries[] = {
    {EFFECT_ALLOW, " get, Post,GET  HTTPS://A.test.:443/v1/ ", "GET,POST " A "/v1"},
    {EFFECT_ALLOW, "* http://a.test:443", "* http://a.test:443/"},
    {EFFECT_ALLOW, "GET " A "/%61/*/%2a/@s%2fn/é", "GET " A "/a/*/%2A/@s%2Fn/%C3%A9"},
    {EFFECT_DENY, "PUT " A ":443/", "PUT " A ":443/"},
    {EFFECT_DENY, "PUT https://*.a.test", "PUT https://*.a.test/"},
    {EFFECT_ALLOW, A, "expected METHODS URL"},
    {EFFECT_ALLOW, "GET,* " A, "with commas"},
    {EFFECT_ALLOW, "CONNECT " A, "only net grants"},
    {EFFECT_ALLOW, "GET ssh://a.test", "starts with"},
    {EFFECT_ALLOW, "GET https://u:p@a.test", "no user or password"},
    {EFFECT_ALLOW, "GET " A "/?a=b", "a query"},
    {EFFECT_ALLOW, "GET " A "/v*", "one whole segment"},
    {EFFECT_DENY, "GET " A "/a/../b", "dot segment"},
};

START_TEST(rules_have_one_spelling_or_are_refused)
{
    SCOPED(scope) scope = {0};
    const char *result = entries[_i].result;
    const remit_status status = scope_add(&scope, KIND_HTTP, entries[_i].effect,
                                          parse(format("'%s'", entries[_i].given)), &error);
    if (!host_is_url(result)) {
        EXPECT(status, REMIT_INVALID_INPUT, result);
        return;
    }
    OK(status);
    json_auto_t *encoded = entry_encode(scope.entries);
    ck_assert_str_eq(json_string_value(encoded), result);
}
END_TEST

#define FORGE                                                                                      \
    "'allow':{'http':['GET,POST " A "/repos/*/app','GET " A "/@s','GET http://localhost:8']},"     \
    "'deny':{'http':['POST " A "/repos/*/app/keys']}"
#define HOST "'allow':{'net':['a.test','b.test','*']},'deny':{'http':['* " A "/*/admin']}"

static const struct {
    const char *terms;
    const char *action;
    remit_status status;
    const char *part;
} checks[] = {
    {FORGE, "http GET " A "/repos/me/app", REMIT_OK},
    {FORGE, "http POST https://A.test:443/repos/me/%61pp/pulls/?q=/../x#y", REMIT_OK},
    {FORGE, "http GET " A "/@s%2fname", REMIT_OK},
    {FORGE, "http GET " A "/repos/me/app/keys", REMIT_OK},
    {FORGE, "http GET http://localhost:8", REMIT_OK},
    {FORGE, "http PUT " A "/repos/me/app", REMIT_DENIED, "--http `PUT " A "/repos/me/app`"},
    {FORGE, "http GET " A "/repos/me/apple", REMIT_DENIED},
    {FORGE, "http GET " A "/repos/me", REMIT_DENIED},
    {FORGE, "http GET " A "/repos/me/App", REMIT_DENIED},
    {FORGE, "http GET " A ":444/repos/me/app", REMIT_DENIED},
    {FORGE, "http GET http://a.test:443/repos/me/app", REMIT_DENIED},
    {FORGE, "http GET " A "/repos/me%2Fother/app", REMIT_DENIED, "both readings"},
    {FORGE, "http GET " A "/repos/me%3F/app", REMIT_DENIED, "both readings"},
    {FORGE, "http POST " A "/repos/me/app/KEYS./1", REMIT_DENIED, "has a deny"},
    {FORGE, "http POST " A "/repos/me/app/keys%2F1", REMIT_DENIED, "has a deny"},
    {FORGE, "net a.test", REMIT_DENIED},
    {FORGE, "net localhost:8", REMIT_DENIED, "no tunnel"},
    {FORGE, "http POST " A "/repos/%20/app/keys", REMIT_INVALID_INPUT, "blank one"},
    {FORGE, "http GET " A "/repos/me/app/%2e%2e/x", REMIT_INVALID_INPUT, "dot segment"},
    {FORGE, "http GET " A "/repos/me/app/x%2F..%2Fy", REMIT_INVALID_INPUT, "dot segment"},
    {FORGE, "http GET " A "/repos/me/app/%252e", REMIT_INVALID_INPUT, "double escape"},
    {FORGE, "http GET " A "/repos/me/app//x", REMIT_INVALID_INPUT, "doubled slash"},
    {FORGE, "http GET " A "/repos/me/app/x;y", REMIT_INVALID_INPUT, "parameter"},
    {FORGE, "http GET " A "/repos/me/app/x%5Cy", REMIT_INVALID_INPUT, "backslash"},
    {FORGE, "http GET " A "/repos/me/app/%00", REMIT_INVALID_INPUT, "control"},
    {FORGE, "http GET " A "/repos/me/app/%c0%ae", REMIT_INVALID_INPUT, "UTF-8"},
    {FORGE, "http GET " A "/repos/me/app?a&%5Fmethod=PUT", REMIT_INVALID_INPUT, "override"},
    {FORGE, "http get " A "/repos/me/app", REMIT_INVALID_INPUT, "capitals"},
    {HOST, "http DELETE " A "/x", REMIT_OK},
    {HOST, "net b.test", REMIT_OK},
    {HOST, "net a.test", REMIT_DENIED, "has a deny for http"},
    {HOST, "http GET http://a.test:81/x/admin", REMIT_DENIED, "has a deny"},
    {HOST, "http GET " A "/x%2Fy/admin", REMIT_DENIED, "has a deny"},
    {HOST, "http GET http://localhost/", REMIT_DENIED, "guarded"},
    {"'allow':{'http':['* " A "']},'deny':{'net':['a.test']}", "http GET " A, REMIT_DENIED},
    {"'allow':{'credential':['forge']}", "credential forge", REMIT_OK},
    {"'allow':{'credential':['forge'],'net':['*']}", "credential other", REMIT_DENIED},
};

START_TEST(requests_are_judged)
{
    EXPECT(ask(token_of(mint(checks[_i].terms)), checks[_i].action), checks[_i].status,
           checks[_i].part);
}
END_TEST

START_TEST(a_receipt_has_no_query_or_password)
{
    const remit_token *token = token_of(mint(FORGE));
    OK(remit_check_http(token, "GET", "https://u:hunter@a.test/@s?key=hunter", NULL));
    ck_assert_int_eq(remit_check_http(token, "GET", A "//?key=hunter", NULL), REMIT_INVALID_INPUT);
    EXPECT(remit_check_http(token, NULL, A, &error), REMIT_INVALID_INPUT, NULL);
    const json_t *receipts = empty_spool();
    ck_assert_uint_eq(json_array_size(receipts), 2);
    ck_assert_str_eq(document_text(json_array_get(receipts, 0), "target"), "GET " A "/@s");
    ck_assert_ptr_null(strstr(keep(json_dumps(receipts, 0)), "hunter"));
}
END_TEST

static void register_credential(const char *content)
{
    TREE("home/credentials/");
    SCOPED(buffer) path = {0};
    OK(credential_path(expand("$W/home"), "forge", &path, &error));
    FILE *file = fopen(path.data, "w");
    ck_assert(file != NULL && fputs(expand(content), file) >= 0 && fclose(file) == 0);
}

START_TEST(dropping_a_credential_opens_no_tunnel)
{
    const char *text = mint("'allow':{'net':['a.test','b.test'],'credential':['forge']}");
    const remit_token *child = token_of(narrow(text, "'allow':{'net':['a.test','b.test']}"));
    OK(ask(child, "net a.test"));
    register_credential("{'version':1,'hosts':['a.test'],'header':'X','value':'{}'}\nsecret");
    EXPECT(ask(child, "net a.test"), REMIT_DENIED, "no tunnel");
    EXPECT(ask(child, "credential forge"), REMIT_DENIED, NULL);
    OK(ask(child, "net b.test"));
    OK(ask(child, "http GET " A));
    register_credential("damaged");
    EXPECT(ask(child, "net b.test"), REMIT_DENIED, "are unknown");
}
END_TEST

static const char *const remainders[][3] = {
    {"'http':['GET,POST " A "/r/*/app']", "'http':['PUT,POST " A "/r/me']",
     "'POST " A "/r/me/app'"},
    {"'http':['GET https://*.test/x']", "'net':['a.test','a.test:1']", "'GET " A "/x'"},
    {"'net':['*']", "'http':['* " A "/x','GET https://localhost']", "'* " A "/x'"},
    {"'http':['POST,GET,PUT " A "/*/b']", "'http':['GET,POST " A "/a']", "'GET,POST " A "/a/b'"},
    {"'http':['GET,PUT " A "/@s%2Fn']", "'http':['GET,POST " A "/@s']", "'GET " A "/@s%2Fn'"},
    {"'http':['GET " A "/a','GET http://a.test:443/b']", "'http':['GET " A "/b','PUT " A "']", ""},
};

static bool collect(const struct entry *entry, void *scope)
{
    json_auto_t *value = entry_encode(entry);
    OK(scope_add(scope, entry->kind, EFFECT_ALLOW, value, &error));
    return true;
}

START_TEST(what_two_allows_share_remains)
{
    SCOPED(rules) rules = {0};
    SCOPED(scope) left = {0};
    for (size_t i = 0; i < 2; i++)
        OK(rules_add(&rules, EFFECT_ALLOW, parse(format("{%s}", remainders[_i][i])),
                     (struct origin){0}, &error));
    rules_remaining(&rules, collect, &left);
    json_auto_t *encoded = scope_encode(&left);
    const char *wanted = remainders[_i][2];
    ck_assert_str_eq(keep(json_dumps(encoded, JSON_COMPACT)),
                     wanted[0] == '\0' ? "{}" : expand(format("{'http':[%s]}", wanted)));
}
END_TEST

/* The exact answer has 2^40 entries. */
START_TEST(a_remainder_too_large_to_list_is_overstated)
{
    SCOPED(rules) rules = {0};
    SCOPED(scope) left = {0};
    for (size_t i = 0; i < 40; i++) {
        const char *rule = format("GET " A "%s", repeat("/*", i));
        OK(rules_add(&rules, EFFECT_ALLOW, parse(format("{'http':['%s/a','%s/b']}", rule, rule)),
                     (struct origin){0}, &error));
    }
    rules_remaining(&rules, collect, &left);
    SCOPED(http_target) target = {0};
    OK(http_target_parse("GET", format(A "%s", repeat("/b", 40)), &target, &error));
    const struct action request = http_target_action(&target);
    OK(rules_permit(&rules, &request, &error));
    ck_assert(scope_allows(&left, &request, NULL));
}
END_TEST

bool add_tests(TCase *tests)
{
    ADD_ROWS(tests, rules_have_one_spelling_or_are_refused, entries);
    ADD_ROWS(tests, requests_are_judged, checks);
    tcase_add_test(tests, a_receipt_has_no_query_or_password);
    tcase_add_test(tests, dropping_a_credential_opens_no_tunnel);
    ADD_ROWS(tests, what_two_allows_share_remains, remainders);
    tcase_add_test(tests, a_remainder_too_large_to_list_is_overstated);
    return true;
}
