/*
 * Random changes of policy from a fixed seed. The judge is not the comparison's own model: it mints
 * all that each policy grants, and asks the verifier what those tokens permit.
 */
#include "fixture.h"

#include "base/clock.h"
#include "issue/token.h"
#include "policy/diff/diff.h"
#include "policy/evaluate.h"
#include "scope/host.h"
#include "scope/path.h"
#include "verify/decision.h"

#define X(constraint) "{'x':" constraint "}"
#define EXCEPT(path, exceptions) "{'path':" path ",'except':[" exceptions "]}"
#define TOOL(args) "{'name':'a/b','args':" args "}"

enum {
    SEEDS = 3,
    ROUNDS = 60,
    POOL_MAX = 24
};

static const char *const paths[] = {"'$W'",
                                    "'$W/u'",
                                    "'$W/u/${user}'",
                                    "'$W/u/bob'",
                                    "'$W/u/bob/s'",
                                    "'$W/u/${user}/s'",
                                    "'$W/a'",
                                    "'$W/a/b'",
                                    "'$W/a/.ssh'",
                                    "'**/b'",
                                    "'**/*.pem'",
                                    "'**/a/c'",
                                    "'**/o*her'",
                                    "'**/.ssh'",
                                    "'$W/a/.git/hooks'",
                                    "'$W/bin'",
                                    EXCEPT("'$W/a'", "'$W/a/b'"),
                                    EXCEPT("'$W/a'", "'**/c'"),
                                    EXCEPT("'$W/u'", "'$W/u/${user}/s'"),
                                    EXCEPT("'**/*.pem'", "'**/k.pem'"),
                                    EXCEPT("'**/*.pem'", "'$W/u/eve'"),
                                    EXCEPT("'**/s'", "'**/*.pem','**/bob'"),
                                    NULL};
static const char *const commands[] = {
    "'*'",    "'git'",        "'git push'",   "'git push -f'",
    "'make'", "'$W/bin/git'", "'$W/opt/git'", "'$W/bin/git push'",
    NULL};
static const char *const hosts[] = {
    "'*'",           "'*:80'",     "'*.test'",    "'*.a.test'",    "'a.test'",
    "'x.a.test:80'", "'x.a.test'", "'localhost'", "'*.localhost'", NULL};
static const char *const tools[] = {"'a/*'",
                                    "'a/b'",
                                    "'c/d'",
                                    TOOL(X("{'min':1,'max':5}")),
                                    TOOL(X("{'min':3}")),
                                    TOOL(X("{'one_of':[2,'s']}")),
                                    TOOL(X("{'one_of':['s']}")),
                                    TOOL(X("{'one_of':[4]}")),
                                    TOOL(X("{'path':'write'}")),
                                    TOOL(X("{'url':true}")),
                                    TOOL(X("{'pattern':'s*'}")),
                                    TOOL(X("{'pattern':'*t'}")),
                                    TOOL("{'/o/n':{'max':3}}"),
                                    TOOL("{'x':{},'/o/n':{}},'closed':true"),
                                    TOOL("{'x':{'min':3}},'closed':true"),
                                    TOOL("{'x':{'max':3},'y':{'one_of':['p']}}"),
                                    "{'name':'a/*','args':{'y':{'one_of':['q']}}}",
                                    NULL};
static const char *const variables[] = {"'A'", "'B'", "'TZ'", NULL};
static const char *const rules[] = {
    "'* https://a.test'",       "'GET https://*.test'",      "'GET,PUT https://a.test/r'",
    "'* https://a.test/*/x'",   "'PUT https://a.test/r/x'",  "'PUT https://a.test/r/x/y'",
    "'* https://a.test/R'",     "'GET https://a.test/@s/n'", "'* http://x.a.test'",
    "'* https://a.test:1/r/*'", "'* https://localhost/r'",   NULL};
static const char *const credentials[] = {"'A'", "'B'", "'C'", NULL};
static const char *const *const pools[KIND_COUNT] = {paths, paths,     commands, hosts,
                                                     tools, variables, rules,    credentials};

#define FILES                                                                                      \
    "['/absent','$W','$W/f','$W/u','$W/u/f','$W/u/bob','$W/u/bob/f','$W/u/bob/s/f','$W/u/eve',"    \
    "'$W/u/eve/s','$W/u/eve/s/k.pem','$W/a','$W/a/f','$W/a/b/f','$W/a/c','$W/a/.ssh/k.pem',"       \
    "'$W/a/.ssh/id','$W/a/.git/hooks/h','$W/f/a/c','$W/f/b','$W/a/oher','$W/f/.ssh']"
#define ACTIONS                                                                                    \
    "{'read':" FILES ",'write':" FILES ",'env':['A','B','C','TZ'],"                                \
    "'credential':['A','B','C','D'],'http':['GET https://a.test','POST https://a.test',"           \
    "'GET https://b.test/r','GET https://a.test/r','PUT https://a.test/r','PUT "                   \
    "https://a.test/r/y',"                                                                         \
    "'PUT https://a.test/r/x','PUT https://a.test/r/x/z','PUT https://a.test/r/x/y','PUT "         \
    "https://a.test/R/X.',"                                                                        \
    "'POST https://a.test/q/x/z','PUT https://a.test/r%2Fx','GET https://a.test/@s%2Fn/x',"        \
    "'GET http://x.a.test','GET https://a.test:1/r/x','GET https://localhost/r'],"                 \
    "'exec':['git','git log','git push','git push x','git push -f','make','z','$W/bin/git log',"   \
    "'$W/bin/git push','$W/opt/git push','$W/opt/git'],"                                           \
    "'net':['z.example:1','z.example:80','a.test','a.test:1','b.test','y.a.test','x.a.test',"      \
    "'x.a.test:80','localhost','x.localhost','10.0.0.1:80'],'tool':['a/b','a/z','c/d','e/f']}"
#define ARGUMENTS                                                                                  \
    "[{},{'x':0},{'x':1},{'x':2},{'x':2.5},{'x':4},{'x':9},{'x':[2,4]},{'x':[1,9]},{'x':'s'},"     \
    "{'x':[2,'s']},{'x':'$W/a/f'},{'x':'https://a.test/'},{'x':2,'y':'p'},{'x':0,'y':'p'},"        \
    "{'x':4,'y':'q'},{'x':'s','y':'p'},{'y':'q'},{'y':'r'},{'x':'sat'},{'x':'t'},"                 \
    "{'o':{'n':1}},{'o':{'n':9}},{'o':{'n':1,'m':1}},{'x':4,'o':{'n':9}}]"

static const char *const user_lists[] = {"['*']", "['*']", "['bob']", "['bob','eve']"};
static const char *const audience_lists[] = {"null", "['local','ci']", "['*']"};

struct draft {
    bool has[VERDICT_COUNT][KIND_COUNT][POOL_MAX];
    bool unrestricted;
    size_t users;
    size_t audiences;
    size_t hours;
};

static unsigned short state[3];

static size_t below(size_t limit)
{
    return (size_t)nrand48(state) / 256 % limit;
}

static size_t pool_size(enum kind kind)
{
    size_t count = 1;
    while (pools[kind][count] != NULL)
        count++;
    return count;
}

static bool may_stand(enum verdict list, const char *entry)
{
    if (string_starts(entry, "'**") || strstr(entry, "'except'") != NULL)
        return list == VERDICT_DENY;
    return list == VERDICT_ALLOW ||
           (strstr(entry, "'closed'") == NULL && strstr(entry, "'path'") == NULL &&
            strstr(entry, "'url'") == NULL);
}

static void toggle(struct draft *draft, enum verdict list, enum kind kind)
{
    size_t index = below(pool_size(kind));
    draft->has[list][kind][index] ^= may_stand(list, pools[kind][index]);
}

static struct draft random_draft(void)
{
    struct draft draft = {.unrestricted = below(10) == 0,
                          .users = below(COUNT(user_lists)),
                          .audiences = below(COUNT(audience_lists)),
                          .hours = 1};
    for (enum verdict list = 0; list < VERDICT_COUNT; list++)
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            for (size_t left = below(list == VERDICT_ALLOW ? 5 : 3); left > 0; left--)
                toggle(&draft, list, kind);
    return draft;
}

/* Most changes stay in one kind, or a widening in another would excuse a missed one. */
static void change(struct draft *draft, enum kind kind)
{
    const enum verdict list = (enum verdict)below(VERDICT_COUNT);
    const size_t how = below(24);
    if (how == 0)
        draft->users = below(COUNT(user_lists));
    else if (how == 1)
        draft->audiences = below(COUNT(audience_lists));
    else if (how == 2)
        draft->hours = 2;
    else if (how == 3)
        draft->unrestricted = !draft->unrestricted;
    else if (how < 12)
        memset(draft->has[list][kind], 0, sizeof draft->has[list][kind]);
    else
        toggle(draft, list, kind);
}

static json_t *document_of(const struct draft *draft)
{
    json_t *policy = parse(format("{'users':%s,'audiences':%s,'max_ttl':%zu,'allow':{},"
                                  "'approve':{},'deny':{}}",
                                  user_lists[draft->users], audience_lists[draft->audiences],
                                  draft->hours * 3600));
    for (enum verdict list = 0; list < VERDICT_COUNT; list++)
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            for (size_t i = 0; i < POOL_MAX; i++)
                if (draft->has[list][kind][i])
                    OK(scope_append_json(json_object_get(policy, verdict_name(list)), kind,
                                         json_incref(parse(pools[kind][i])), &error));
    if (draft->unrestricted)
        json_object_set_new(policy, "allow", json_string("*"));
    return policy;
}

static enum verdict apply(const json_t *policy, struct request *request)
{
    json_auto_t *held = json_array();
    if (policy_apply(policy, request, held, NULL) != REMIT_OK)
        return VERDICT_DENY;
    return json_array_size(held) > 0 ? VERDICT_APPROVE : VERDICT_ALLOW;
}

/* All that a policy lets one user have: with approval, and without. */
struct powers {
    const json_t *policy;
    const char *user;
    struct scope granted[VERDICT_COUNT];
    const remit_token *tokens[VERDICT_COUNT];
};

static void powers_clear(struct powers *powers)
{
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        scope_clear(&powers->granted[i]);
}

static void ask_for(struct powers *powers, enum kind kind, const json_t *entry)
{
    SCOPED(request) request = {.user = powers->user, .audience = AUDIENCE_DEFAULT};
    if (scope_add(&request.allow, kind, EFFECT_ALLOW, entry, NULL) != REMIT_OK)
        return;
    for (enum verdict level = apply(powers->policy, &request); level > VERDICT_DENY; level--)
        OK(scope_add(&powers->granted[level], kind, EFFECT_ALLOW, entry, &error));
}

/* The narrowest request for a call has the constraints of some entry. */
static void ask_for_action(struct powers *powers, enum kind kind, const json_t *target)
{
    ask_for(powers, kind, target);
    for (size_t i = 0; kind == KIND_TOOL && tools[i] != NULL; i++) {
        json_auto_t *entry = json_pack("{s:O,s:O*,s:O*}", "name", target, "args",
                                       json_object_get(parse(tools[i]), "args"), "closed",
                                       json_object_get(parse(tools[i]), "closed"));
        ask_for(powers, kind, entry);
    }
}

static void mint_powers(struct powers *powers)
{
    SCOPED(request) empty = {.user = powers->user, .audience = AUDIENCE_DEFAULT};
    if (apply(powers->policy, &empty) == VERDICT_DENY)
        return;
    for (enum verdict level = VERDICT_APPROVE; level < VERDICT_COUNT; level++) {
        json_auto_t *allow = scope_encode(&powers->granted[level]);
        json_auto_t *deny = scope_encode(&empty.deny);
        powers->tokens[level] = token_of(mint(
            format("'allow':%s,'deny':%s", keep(json_dumps(allow, 0)), keep(json_dumps(deny, 0)))));
    }
}

static bool permits(const remit_token *token, enum kind kind, const json_t *target,
                    const json_t *args)
{
    SCOPED(scope) parsed = {0};
    SCOPED(resolved_path) resolved = {0};
    OK(scope_add(&parsed, kind, EFFECT_ALLOW, target, &error));
    const struct entry *entry = parsed.entries;
    if (kind_is_path(kind)) {
        OK(path_resolve(entry->name, 0, &resolved, &error));
        resolved.type = S_IFDIR;
        return decide_path(&(struct request_context){token}, kind, &resolved, NULL) == REMIT_OK;
    }
    if (kind == KIND_NET)
        return decide_net(&(struct request_context){token}, entry->name, entry->port, NULL) ==
               REMIT_OK;
    if (kind == KIND_HTTP) {
        SCOPED(http_target) request = {0};
        SCOPED(buffer) named = {0};
        return decide_http(&(struct request_context){token}, entry->http->methods,
                           strchr(json_string_value(target), ' ') + 1, &request, &named,
                           NULL) == REMIT_OK;
    }
    if (kind == KIND_CREDENTIAL)
        return decide_credential(&(struct request_context){token}, entry->name, NULL) == REMIT_OK;
    if (kind == KIND_ENV)
        return decide_env(&(struct request_context){token}, entry->name, NULL) == REMIT_OK;
    if (kind == KIND_TOOL) {
        json_auto_t *reached = json_object();
        return decide_tool(&(struct request_context){token}, entry->name, args, reached, NULL) ==
               REMIT_OK;
    }
    const char *argv[8] = {entry->name};
    for (size_t i = 0; entry->words[i] != NULL; i++)
        argv[i + 1] = entry->words[i];
    remit_status status = decide_exec(&(struct request_context){token}, argv, &resolved, NULL);
    if (status != REMIT_NOT_FOUND)
        return status == REMIT_OK;

    /* An example may name a program that is not here, and that must not be hidden if it were. */
    SCOPED(resolved_path) absent = {0};
    const char *file = argv[0][0] == '/' ? argv[0] : format("%s/%s", getenv("PATH"), argv[0]);
    return file[0] != '/' ||
           (path_resolve(file, 0, &absent, NULL) == REMIT_OK &&
            decide_not_hidden(&(struct request_context){token}, &absent, NULL) == REMIT_OK);
}

static enum verdict judge(const struct powers *powers, enum kind kind, const json_t *target,
                          const json_t *args)
{
    enum verdict level = VERDICT_ALLOW;
    while (level > VERDICT_DENY &&
           (powers->tokens[level] == NULL || !permits(powers->tokens[level], kind, target, args)))
        level--;
    return level;
}

/* The best verdict of a request whose token may call `command` as a registered tool. */
static enum verdict judge_registered(const json_t *policy, const char *user, const json_t *command)
{
    SCOPED(request) request = {.user = user, .task = "t", .audience = AUDIENCE_DEFAULT};
    request.has_allow = true;
    OK(scope_add(&request.allow, KIND_EXEC, EFFECT_ALLOW, command, &error));
    const enum verdict verdict = apply(policy, &request);
    if (verdict == VERDICT_DENY)
        return verdict;
    SCOPED_STRING text = NULL;
    OK(issue_grant(&request, GRANT_ID, clock_now(), service_keys(), &text, &error));
    const char *argv[8] = {request.allow.entries->name};
    for (size_t i = 0; request.allow.entries->words[i] != NULL; i++)
        argv[i + 1] = request.allow.entries->words[i];
    return decide_registered(&(struct request_context){token_of(text)}, argv, NULL) == REMIT_OK
               ? verdict
               : VERDICT_DENY;
}

static bool reaches_more_tools(const json_t *old, const json_t *new)
{
    const json_t *calls = parse("['git','git log','git push','git push x','git push -f']");
    for (size_t i = 0; i < json_array_size(calls); i++)
        if (judge_registered(new, "bob", json_array_get(calls, i)) >
            judge_registered(old, "bob", json_array_get(calls, i)))
            return true;
    return false;
}

static void search_in(const char *directory)
{
    ck_assert_int_eq(setenv("PATH", expand(directory), 1), 0);
}

static bool widens_for(const json_t *old, const json_t *new, const char *user, enum kind kind)
{
    static const char *const directories[] = {"nowhere", "$W/bin", "$W/opt"};
    const json_t *targets = json_object_get(parse(ACTIONS), kind_name(kind));
    const json_t *calls = parse(kind == KIND_TOOL ? ARGUMENTS : "[{}]");
    SCOPED(powers) before = {old, user};
    SCOPED(powers) after = {new, user};
    for (struct powers **side = (struct powers *[]){&before, &after, NULL}; *side != NULL; side++) {
        for (size_t i = 0; i < json_array_size(targets); i++)
            ask_for_action(*side, kind, json_array_get(targets, i));
        ask_for(*side, KIND_WRITE, parse("'$W/a/f'"));
        ask_for(*side, KIND_NET, parse("'a.test'"));
        mint_powers(*side);
    }
    for (size_t path = 0; path < (kind == KIND_EXEC ? COUNT(directories) : 1); path++) {
        search_in(directories[path]);
        for (size_t i = 0; i < json_array_size(targets) * json_array_size(calls); i++) {
            const json_t *target = json_array_get(targets, i / json_array_size(calls));
            const json_t *args = json_array_get(calls, i % json_array_size(calls));
            if (judge(&after, kind, target, args) > judge(&before, kind, target, args))
                return true;
        }
    }
    return false;
}

static bool mints_more(const json_t *old, const json_t *new)
{
    for (size_t i = 0; i < 12; i++) {
        const struct request asked = {.user = (const char *[]){"bob", "eve", "zed"}[i % 3],
                                      .audience = i / 3 % 2 == 0 ? "ci" : "prod",
                                      .ttl = i < 6 ? 3600 : 7200};
        for (int is_local = 0; is_local < 2; is_local++) {
            SCOPED(request) before = asked;
            before.audience = is_local ? AUDIENCE_DEFAULT : asked.audience;
            SCOPED(request) after = before;
            if (apply(new, &after) > apply(old, &before))
                return true;
        }
    }
    return false;
}

static enum verdict verdict_on(const json_t *policy, const json_t *example, const char *user)
{
    if (json_is_true(json_object_get(example, "registered")))
        return judge_registered(policy, user, json_object_get(example, "exec"));
    const json_t *args = json_object_get(example, "args");
    const char *program = document_text(example, "program");
    search_in(program[0] != '\0' ? format("%.*s", (int)(path_base(program) - program), program)
                                 : "nowhere");
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *target = json_object_get(example, kind_name(kind));
        SCOPED(powers) powers = {policy, user};
        if (target == NULL)
            continue;
        ask_for_action(&powers, kind, target);
        for (size_t i = 0; kind == KIND_EXEC && commands[i] != NULL; i++)
            ask_for(&powers, kind, parse(commands[i]));
        if (program[0] != '\0') {
            json_auto_t *by_path = json_deep_copy(json_is_array(target) ? target : parse("[0]"));
            json_array_set_new(by_path, 0, json_string(program));
            ask_for(&powers, kind, by_path);
        }
        ask_for(&powers, KIND_WRITE, json_object_get(args, "x"));
        ask_for(&powers, KIND_NET, json_object_get(args, "x"));
        mint_powers(&powers);
        return judge(&powers, kind, target, args);
    }
    SCOPED(request) request = {.user = user, .audience = AUDIENCE_DEFAULT};
    OK(document_string(example, "audience", &request.audience, &error));
    request.ttl = json_integer_value(json_object_get(example, "ttl"));
    return apply(policy, &request);
}

/* Gives how many changes widen, and counts those that have no example. */
static size_t check_examples(const json_t *old, const json_t *new, const json_t *changes,
                             const char *context, size_t *unproved)
{
    size_t widenings = 0;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        const json_t *example = json_object_get(change, "example");
        const char *user = "bob";
        widenings += string_equal(document_text(change, "direction"), DIFF_WIDENS);
        *unproved += example == NULL;
        if (example == NULL)
            continue;
        OK(document_string(example, "user", &user, &error));
        const enum verdict was = verdict_on(old, example, user);
        const enum verdict now = verdict_on(new, example, user);
        ck_assert_msg(string_equal(verdict_name(was), document_text(change, "was")) &&
                          string_equal(verdict_name(now), document_text(change, "now")) &&
                          string_equal(now > was ? DIFF_WIDENS : DIFF_NARROWS,
                                       document_text(change, "direction")),
                      "%s, but it went from %s to %s in %s", document_text(change, "message"),
                      verdict_name(was), verdict_name(now), context);
    }
    return widenings;
}

START_TEST(diff_misses_no_widening_and_invents_no_example)
{
    TREE("bin/git*", "opt/git*");
    const enum kind kind = (enum kind)(_i % KIND_COUNT);
    size_t wider = 0;
    size_t narrower = 0;
    size_t unproved = 0;
    memcpy(state, (unsigned short[]){(unsigned short)_i, 2, 3}, sizeof state);
    for (int round = 0; round < ROUNDS; round++) {
        struct draft draft = random_draft();
        const json_t *first = document_of(&draft);
        for (size_t left = 1 + below(2); left > 0; left--)
            change(&draft, kind);
        const json_t *second = document_of(&draft);
        const json_t *old = round % 2 == 0 ? first : second;
        const json_t *new = round % 2 == 0 ? second : first;
        const char *context = format("%s -> %s", keep(json_dumps(old, JSON_COMPACT)),
                                     keep(json_dumps(new, JSON_COMPACT)));

        json_auto_t *changes = json_array();
        OK(policy_diff(old, new, changes, &error));
        if (check_examples(old, new, changes, context, &unproved) > 0) {
            wider++;
            continue;
        }
        narrower += json_array_size(changes) > 0;
        ck_assert_msg(!mints_more(old, new) && !reaches_more_tools(old, new) &&
                          !widens_for(old, new, "bob", kind) &&
                          !(kind == KIND_NET && widens_for(old, new, "bob", KIND_HTTP)) &&
                          !(kind == KIND_HTTP && widens_for(old, new, "bob", KIND_NET)) &&
                          !(kind_is_path(kind) && widens_for(old, new, "eve", kind)),
                      "a widening was called safe: %s", context);
    }
    ck_assert_msg(wider >= ROUNDS / 10 && narrower >= ROUNDS / 10 && unproved <= ROUNDS / 10,
                  "%zu wider, %zu narrower, %zu unproved", wider, narrower, unproved);
}
END_TEST

START_TEST(dropping_a_deny_widens_an_entry_that_leads_up_to_it)
{
    const char *allow = _i == 0 ? "git -C ." : "timeout 5";
    const char *start = format("{'users':['*'],'allow':{'exec':['%s']}", allow);
    json_auto_t *changes = json_array();
    const json_t *old = parse(format("%s,'deny':{'exec':['git push']}}", start));
    const json_t *new = parse(format("%s}", start));
    OK(policy_diff(old, new, changes, &error));
    ck_assert_uint_eq(json_array_size(changes), 1);
    ck_assert_str_eq(document_text(json_array_get(changes, 0), "direction"), DIFF_WIDENS);
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, dropping_a_deny_widens_an_entry_that_leads_up_to_it, 0, 2);
    tcase_add_loop_test(tests, diff_misses_no_widening_and_invents_no_example, 0,
                        SEEDS * KIND_COUNT);
    return true;
}
