/* Random grants and caveats from a fixed seed, each held against every action below. */
#include "fixture.h"

#include "scope/http.h"
#include "verify/verifier.h"

#define EXCEPT(path, exceptions) "{'path':" path ",'except':[" exceptions "]}"
#define TOOL(constraint) "{'name':'a/b','args':{'x':" constraint "}}"

enum {
    ROUNDS = 60,
    HOPS = 3,
    ENOUGH = 20
};

static const char *const paths[] = {"'/'",
                                    "'$W'",
                                    "'$W/a'",
                                    "'$W/a/b'",
                                    "'$W/ab'",
                                    "'$W/in'",
                                    "'$W/a/out'",
                                    "'$W/a/.ssh'",
                                    "'$W/a/.git/config'",
                                    "'**/b'",
                                    "'**/*.pem'",
                                    EXCEPT("'$W/a'", "'$W/a/b','$W/a/keys'"),
                                    EXCEPT("'$W/in'", "'**/f'"),
                                    EXCEPT("'**/*.pem'", "'**/k.pem'"),
                                    EXCEPT("'**/f'", "'$W/a'"),
                                    NULL};
static const char *const commands[] = {"'*'",    "'git'",        "'git push'", "'git push -f'",
                                       "'make'", "'$W/bin/git'", "'$W/a/git'", NULL};
static const char *const hosts[] = {"'*'",         "'*:80'",        "'*.test'",
                                    "'*.a.test'",  "'a.test'",      "'x.a.test:80'",
                                    "'localhost'", "'*.localhost'", NULL};
static const char *const tools[] = {"'a/*'",
                                    "'a/b'",
                                    "'c/d'",
                                    TOOL("{'min':1,'max':5}"),
                                    TOOL("{'min':3}"),
                                    TOOL("{'one_of':[2,'s']}"),
                                    TOOL("{'one_of':[4]}"),
                                    TOOL("{'path':'read'}"),
                                    TOOL("{'path':'write'}"),
                                    TOOL("{'url':true}"),
                                    TOOL("{'pattern':'s*'}"),
                                    TOOL("{'pattern':'s*t'}"),
                                    "{'name':'a/b','args':{'/o/n':{'max':3}}}",
                                    "{'name':'a/b','args':{'/o/n':{'max':3}},'closed':true}",
                                    "{'name':'a/b','args':{'o':{},'x':{}},'closed':true}",
                                    NULL};
static const char *const variables[] = {"'A'", "'B'", "'TZ'", NULL};
static const char *const rules[] = {
    "'* https://a.test'",     "'GET https://*.test'",     "'GET,PUT https://a.test/r'",
    "'* https://a.test/*/x'", "'PUT https://a.test/r/x'", "'GET https://a.test/@s'",
    "'* http://x.a.test'",    "'* https://localhost/r'",  NULL};
static const char *const credentials[] = {"'A'", "'B'", "'C'", "'TZ'", NULL};
static const char *const *const entries[KIND_COUNT] = {paths, paths,     commands, hosts,
                                                       tools, variables, rules,    credentials};

static const char *const files[] = {
    "/remit-absent", "f",       "a/f",      "a/b/f",     "a/k.pem",   "ab/f",          "in/f",
    "in/b/f",        "a/out/f", "a/b/../f", "a/.ssh/id", "a/keys/id", "a/.git/config", NULL};
static const char *const runs[] = {"git",        "git push", "git push -f", "bin/git log",
                                   "a/git push", "make",     "other",       NULL};
static const char *const dials[] = {
    "z.example:1", "z.example:80", "a.test",      "b.test",      "x.a.test",
    "x.a.test:80", "localhost",    "x.localhost", "10.0.0.1:80", NULL};
static const char *const calls[] = {"a/z",
                                    "c/d",
                                    "a/b",
                                    "a/b {'x':1}",
                                    "a/b {'x':2}",
                                    "a/b {'x':[4,4]}",
                                    "a/b {'x':[2,4],'z':0}",
                                    "a/b {'x':9}",
                                    "a/b {'x':'s'}",
                                    "a/b {'x':'sat','z':0}",
                                    "a/b {'x':'sa'}",
                                    "a/b {'x':4,'z':0}",
                                    "a/b {'x':'s','z':0}",
                                    "a/b {'o':{'n':1}}",
                                    "a/b {'o':{'n':1,'m':1}}",
                                    "a/b {'o':{'n':1},'z':0}",
                                    "a/b {'o':{'n':9}}",
                                    "a/b {'x':'$W/a/f','z':0}",
                                    "a/b {'x':'$W/ab/f'}",
                                    "a/b {'x':'https://a.test/','z':0}",
                                    NULL};
static const char *const names[] = {"A", "B", "C", "TZ", NULL};
static const char *const requests[] = {"GET https://a.test/",      "POST https://a.test/",
                                       "GET https://b.test/r",     "GET https://a.test/r",
                                       "PUT https://a.test/r/y",   "PUT https://a.test/r/x",
                                       "PUT https://a.test/R/X.",  "POST https://a.test/q/x/z",
                                       "PUT https://a.test/r%2Fx", "GET https://a.test/@s%2Fx",
                                       "GET https://a.test/@s",    "GET http://x.a.test/",
                                       "GET https://localhost/r",  NULL};
static const char *const *const targets[KIND_COUNT] = {files, files, runs,     dials,
                                                       calls, names, requests, names};

static unsigned short state[3] = {1, 2, 3};

static bool one_in(long odds)
{
    return nrand48(state) / 256 % odds == 0;
}

static void plant_tree(void)
{
    TREE("a/b/f", "a/.ssh/id", "ab/f", "in -> a", "a/out -> ../ab", "a/keys -> .ssh", "bin/git*",
         "bin/make*", "bin/other*", "a/git*");
}

static bool is_valid(enum kind kind, enum effect effect, const char *entry)
{
    SCOPED(scope) scope = {0};
    return scope_add(&scope, kind, effect, parse(entry), NULL) == REMIT_OK;
}

static const char *random_scope(enum effect effect)
{
    SCOPED(buffer) text = {0};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        buffer_printf(&text, "%s'%s':[", kind == 0 ? "" : "],", kind_name(kind));
        for (const char *const *entry = entries[kind]; *entry != NULL; entry++)
            if (one_in(effect == EFFECT_ALLOW ? 3 : 14) && is_valid(kind, effect, *entry))
                buffer_printf(&text, "%s%s", string_ends(text.data, "[") ? "" : ",", *entry);
    }
    return format("{%s]}", text.data);
}

/* Bit i is set if the token permits the i-th target of that kind. */
static unsigned permitted(const remit_token *token, enum kind kind)
{
    unsigned bits = 0;
    for (unsigned i = 0; targets[kind][i] != NULL; i++) {
        remit_status status = ask(token, format("%s %s", kind_name(kind), targets[kind][i]));
        EXPECT(status, status == REMIT_OK ? REMIT_OK : REMIT_DENIED, NULL);
        bits |= (unsigned)(status == REMIT_OK) << i;
    }
    return bits;
}

struct tally {
    int kept;    /* permitted before and after */
    int lost;    /* permitted before only */
    int tempted; /* denied before, though the new caveat alone would permit it */
};

static void run_round(struct tally tallies[KIND_COUNT], int round)
{
    const char *text =
        mint(format("'allow':%s,'deny':%s", random_scope(EFFECT_ALLOW), random_scope(EFFECT_DENY)));
    unsigned before[KIND_COUNT];
    const remit_token *token = token_of(text);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        before[kind] = permitted(token, kind);

    for (int hop = 0; hop < HOPS; hop++) {
        enum effect effect = one_in(3) ? EFFECT_DENY : EFFECT_ALLOW;
        const char *scope = random_scope(effect);
        if (one_in(2))
            text = append(text, one_in(2) ? "hop 1" : "agent other");
        text = append(text, format("%s %s", effect_name(effect), scope));
        token = token_of(text);
        const remit_token *alone =
            token_of(mint(format("'allow':%s", effect == EFFECT_ALLOW ? scope : "{}")));
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            unsigned after = permitted(token, kind);
            ck_assert_msg((after & ~before[kind]) == 0, "round %d: %s %s widened %s", round,
                          effect_name(effect), scope, kind_name(kind));
            tallies[kind].kept += __builtin_popcount(after);
            tallies[kind].lost += __builtin_popcount(before[kind] & ~after);
            tallies[kind].tempted += __builtin_popcount(permitted(alone, kind) & ~before[kind]);
            before[kind] = after;
        }
    }
}

START_TEST(no_caveat_widens)
{
    plant_tree();
    struct tally tallies[KIND_COUNT] = {0};
    for (int round = 0; round < ROUNDS; round++)
        run_round(tallies, round);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct tally *tally = &tallies[kind];
        ck_assert_msg(tally->kept >= ENOUGH && tally->lost >= ENOUGH && tally->tempted >= ENOUGH,
                      "too few cases of %s: %d kept, %d lost, %d tempted", kind_name(kind),
                      tally->kept, tally->lost, tally->tempted);
    }
}
END_TEST

/* A tool's path and URL arguments need something to be granted. */
static const char *grant_of(enum kind kind, const char *entry)
{
    const char *rest = kind == KIND_TOOL ? ",'read':['$W'],'write':['$W/a'],'net':['a.test']" : "";
    return format("'allow':{'%s':[%s]%s}", kind_name(kind), entry, rest);
}

/* Containment is judged by names alone, so it cannot see what only the file system knows. */
static bool depends_on_files(enum kind kind, const char *outer, const char *inner)
{
    bool is_link = string_equal(inner, "'$W/in'") || string_equal(inner, "'$W/a/out'");
    return is_link || (kind == KIND_EXEC && string_equal(inner, "'$W/bin/git'")) ||
           (kind == KIND_EXEC && string_equal(outer, "'$W/bin/git'"));
}

START_TEST(containment_agrees_with_matching)
{
    plant_tree();
    const enum kind kind = (enum kind)_i;
    int verdicts[2] = {0};
    for (const char *const *outer = entries[kind]; *outer != NULL; outer++) {
        for (const char *const *inner = entries[kind]; *inner != NULL; inner++) {
            if (!is_valid(kind, EFFECT_ALLOW, *outer) || !is_valid(kind, EFFECT_ALLOW, *inner))
                continue;
            const remit_token *wide = token_of(mint(grant_of(kind, *outer)));
            const remit_token *part = token_of(mint(grant_of(kind, *inner)));
            bool contained = rules_contain(token_rules(wide), &token_rules(part)->items[0].scope,
                                           NULL) == REMIT_OK;
            bool subset = (permitted(part, kind) & ~permitted(wide, kind)) == 0;
            ck_assert_msg(!contained || subset, "%s permits more than %s", *inner, *outer);
            ck_assert_msg(contained || !subset || depends_on_files(kind, *outer, *inner),
                          "%s permits no more than %s, yet is not within it", *inner, *outer);
            verdicts[contained]++;
        }
    }
    ck_assert(verdicts[false] >= 4 && verdicts[true] >= 4);
}
END_TEST

static bool collect(const struct entry *entry, void *scope)
{
    json_auto_t *value = entry_encode(entry);
    OK(scope_add(scope, entry->kind, EFFECT_ALLOW, value, &error));
    return true;
}

START_TEST(what_remains_is_what_is_permitted)
{
    int verdicts[2] = {0};
    for (int round = 0; round < 10 * ROUNDS; round++) {
        SCOPED(rules) all = {0};
        SCOPED(scope) left = {0};
        for (int hop = 0; hop < HOPS; hop++)
            OK(rules_add(&all, EFFECT_ALLOW, parse(random_scope(EFFECT_ALLOW)), (struct origin){0},
                         &error));
        rules_remaining(&all, collect, &left);
        for (const char *const *request = requests; *request != NULL; request++) {
            SCOPED(http_target) target = {0};
            const char *url = strchr(*request, ' ');
            OK(http_target_parse(format("%.*s", (int)(url - *request), *request), url + 1, &target,
                                 &error));
            const struct action action = http_target_action(&target);
            const bool is_permitted = rules_permit(&all, &action, NULL) == REMIT_OK;
            ck_assert_msg(is_permitted == scope_allows(&left, &action, NULL), "round %d: %s", round,
                          *request);
            verdicts[is_permitted]++;
        }
    }
    ck_assert(verdicts[false] >= ENOUGH && verdicts[true] >= ENOUGH);
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, no_caveat_widens);
    tcase_add_test(tests, what_remains_is_what_is_permitted);
    tcase_add_loop_test(tests, containment_agrees_with_matching, 0, KIND_COUNT);
    return true;
}
