/* One verifier and its tokens, shared by threads. ThreadSanitizer watches these best. */
#include "fixture.h"

#include "base/clock.h"
#include "base/file_version.h"
#include "sandbox/plan/view.h"
#include "verify/state/home.h"
#include "verify/state/key_set.h"
#include "verify/state/revocations.h"
#include "verify/state/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#define TERMS                                                                                      \
    "'allow':{'read':['$W/app'],'exec':['git status'],'net':['a.test'],'env':['CC'],"              \
    " 'tool':[{'name':'db/q','args':{'table':{'one_of':['a']},'file':{'path':'read'},"             \
    "  'rows':{'max':5}}}]},"                                                                      \
    "'deny':{'read':['**/.env'],'tool':[{'name':'db/q','args':{'table':{'one_of':['b']}}}]}"

enum {
    THREADS = 8,
    ROUNDS = 20,
    USES = 37
};

/* Threads may use none of the fixture's helpers, so all that they need is made beforehand. */
static struct shared {
    remit_verifier *verifier;
    const char *home;
    const char *text;
    const remit_token *token;
    const char *file;
    const char *hidden;
    const char *good_call;
    const char *bad_call;
    const char *greedy_call;
    pthread_barrier_t start;
    atomic_int mistakes;
    atomic_int permits;
    json_t *allowed; /* the ids of such receipts, which may arrive twice; one thread at a time */
    atomic_bool is_revoked;
} shared;

/* Counting orders the threads, which would hide a race, so only mistakes are counted. */
static void want(remit_status got, remit_status wanted)
{
    if (got != wanted)
        shared.mistakes++;
}

static void prepare(const char *text)
{
    TREE("app/f", "app/.env", "bin/git*");
    shared.verifier = verifier();
    shared.home = expand("$W/home");
    shared.allowed = parse("{}");
    shared.token = token_of(text);
    /* From then on the threads race to fill what the verifier and the token remember. */
    while (!file_version_read(expand("$W/home/" HOME_REVOCATIONS)).is_stable)
        usleep(10000);
    shared.text = text;
    shared.file = expand("$W/app/f");
    shared.hidden = expand("$W/app/.env");
    shared.good_call = expand("{'table':'a','file':'$W/app/f','rows':1}");
    shared.bad_call = expand("{'table':'c','file':'$W/app/f','rows':1}");
    shared.greedy_call = expand("{'table':'a','file':'$W/app/f','rows':9}");
}

static void *start(void *work)
{
    pthread_barrier_wait(&shared.start);
    (*(void (**)(void))work)();
    return NULL;
}

/* Runs `work` in each thread, and `meanwhile` in one more. */
static void run_together(void (*work)(void), void (*meanwhile)(void))
{
    pthread_t threads[THREADS + 1];
    ck_assert_int_eq(pthread_barrier_init(&shared.start, NULL, COUNT(threads)), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, start, i < THREADS ? &work : &meanwhile),
                         0);
    for (size_t i = 0; i < COUNT(threads); i++)
        ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
    pthread_barrier_destroy(&shared.start);
    ck_assert_int_eq(shared.mistakes, 0);
}

/* With those of earlier calls. */
static intmax_t count_allowed(const json_t *receipts)
{
    for (size_t i = 0; i < json_array_size(receipts); i++) {
        const json_t *receipt = json_array_get(receipts, i);
        if (string_equal(document_text(receipt, "verdict"), "allowed"))
            json_object_set_new(shared.allowed, document_text(receipt, "id"), json_true());
    }
    return (intmax_t)json_object_size(shared.allowed);
}

/* It leaves 7 receipts of what was allowed: the tool's file has one of its own. */
static void try_everything(const remit_token *token)
{
    remit_error reason;
    SCOPED_FD fd = -1;
    want(remit_open(token, shared.file, O_RDONLY, 0, &fd, &reason), REMIT_OK);
    want(remit_check_exec(token, (const char *const[]){"git", "status", NULL}, NULL), REMIT_OK);
    want(remit_check_shell(token, "git status | git status", &reason), REMIT_OK);
    want(remit_check_url(token, "https://a.test/", &reason), REMIT_OK);
    want(remit_check_env(token, "CC", &reason), REMIT_OK);
    want(remit_check_tool(token, "db/q", shared.good_call, &reason), REMIT_OK);
    want(remit_check_read(token, shared.hidden, &reason), REMIT_DENIED);
    want(remit_check_read(token, "bin/git", &reason), REMIT_DENIED);
    /* Wording these reads the constraints, which are jansson's values and shared. */
    want(remit_check_tool(token, "db/q", shared.bad_call, &reason), REMIT_DENIED);
    want(remit_check_tool(token, "db/q", shared.greedy_call, &reason), REMIT_DENIED);
    want(remit_check_tool(token, "db/q", "{\"table\":\"b\"}", &reason), REMIT_DENIED);
}

static void use_shared_token(void)
{
    try_everything(shared.token);
}

static void use_shared_and_own(void)
{
    for (int round = 0; round < ROUNDS / 2; round++) {
        remit_token *own = NULL;
        SCOPED_STRING child = NULL;
        want(remit_attenuate(shared.text, strlen(shared.text), "{\"ttl\":3000}", &child, NULL),
             REMIT_OK);
        const char *text = round % 2 == 0 ? shared.text : child;
        want(remit_verify(shared.verifier, text, strlen(text), &own, NULL), REMIT_OK);
        try_everything(own);
        try_everything(shared.token);
        remit_token_free(own);
    }
}

static remit_status count_shipped(json_t *receipts, void *context, remit_error *err)
{
    (void)context;
    (void)err;
    count_allowed(receipts);
    return REMIT_OK;
}

/* What remit sync does to a home that is in use. */
static void sync_home(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED(key_set) keys = {0};
        bool complete = false;
        want(key_set_load(shared.home, &keys, NULL), REMIT_OK);
        want(key_set_save(shared.home, &keys, NULL), REMIT_OK);
        want(spool_ship(shared.home, count_shipped, NULL, &complete, NULL), REMIT_OK);
    }
}

START_TEST(every_thread_gets_the_right_verdict_and_its_receipt)
{
    prepare(narrow(mint(TERMS), "'agent':'a'"));
    run_together(use_shared_and_own, _i == 0 ? sync_home : use_shared_token);
    ck_assert_int_eq(count_allowed(empty_spool()), ((intmax_t)THREADS * ROUNDS + _i) * 7);
}
END_TEST

static void spend_with(const remit_token *token)
{
    for (int round = 0; round < ROUNDS; round++) {
        remit_error reason;
        const remit_status status = remit_check_env(token, "CC", &reason);
        shared.permits += status == REMIT_OK;
        shared.mistakes += status != REMIT_OK && strstr(reason.message, "none is left") == NULL;
    }
}

static void spend_shared(void)
{
    spend_with(shared.token);
}

static void spend_as_child(void)
{
    SCOPED_STRING child = NULL;
    remit_token *own = NULL;
    want(remit_attenuate(shared.text, strlen(shared.text), "{\"uses\":99}", &child, NULL),
         REMIT_OK);
    want(remit_verify(shared.verifier, child, strlen(child), &own, NULL), REMIT_OK);
    spend_with(own);
    remit_token_free(own);
}

START_TEST(n_uses_give_exactly_n_permits)
{
    prepare(mint(format(TERMS ",'uses':%d", USES)));
    run_together(spend_shared, spend_as_child);
    ck_assert_int_eq(shared.permits, USES);
    ck_assert_int_eq(count_allowed(empty_spool()), USES);
}
END_TEST

static void revoke_grant(void)
{
    const int64_t now = clock_now();
    json_auto_t *added = json_pack("[[s,s,I]]", GRANT_ID, "", (json_int_t)now + DAY);
    want(revocation_list_update(shared.home, &(struct revocation_list){.fd = -1},
                                (struct feed_state){1, now, DAY}, added, NULL),
         REMIT_OK);
    shared.is_revoked = true;
}

static void check_until_revoked(void)
{
    for (bool was_revoked = false; !was_revoked;) {
        was_revoked = shared.is_revoked;
        const remit_status status = remit_check_env(shared.token, "CC", NULL);
        if (was_revoked)
            want(status, REMIT_DENIED);
    }
}

START_TEST(a_revocation_reaches_every_thread)
{
    prepare(mint(TERMS));
    OK(ask(shared.token, "env CC"));
    run_together(check_until_revoked, revoke_grant);
}
END_TEST

static remit_token *tokens[THREADS];
static atomic_size_t taken;

static void use_and_free(void)
{
    remit_token *own = tokens[taken++];
    want(remit_check_env(own, "CC", NULL), REMIT_OK);
    remit_token_free(own);
}

static void free_verifier(void)
{
    remit_verifier_free(shared.verifier);
}

START_TEST(whichever_thread_is_last_frees_the_verifier)
{
    prepare(mint(TERMS));
    OK(remit_verifier_open(shared.home, &shared.verifier, &error));
    for (size_t i = 0; i < THREADS; i++)
        OK(remit_verify(shared.verifier, shared.text, strlen(shared.text), &tokens[i], &error));
    run_together(use_and_free, free_verifier);
}
END_TEST

START_TEST(a_search_by_several_threads_finds_every_denied_name)
{
    enum {
        SIDE = 20
    };
    TREE("wide/");
    for (int i = 0; i < SIDE * SIDE; i++) {
        const char *directory = format("wide/%d/%d/", i / SIDE, i % SIDE);
        if (i % SIDE == 0)
            TREE(format("wide/%d/", i / SIDE));
        TREE(directory, format("%s.env", directory), format("%splain", directory));
    }
    const char *terms = "'allow':{'write':['$W/wide']},'deny':{'read':['**/.env']}";
    SCOPED(view) view = {{token_of(mint(terms)), expand("$W/wide")}, .is_supervised = true};
    OK(view_gather(&view, &error));
    int hidden = 0;
    for (size_t i = 0; i < view.points.count; i++)
        hidden += view.points.items[i].access == ACCESS_NONE &&
                  string_ends(view.points.items[i].path, "/.env");
    ck_assert_int_eq(hidden, (intmax_t)SIDE * SIDE);
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_thread_gets_the_right_verdict_and_its_receipt, 0, 2);
    tcase_add_test(tests, n_uses_give_exactly_n_permits);
    tcase_add_test(tests, a_revocation_reaches_every_thread);
    tcase_add_test(tests, whichever_thread_is_last_frees_the_verifier);
    tcase_add_test(tests, a_search_by_several_threads_finds_every_denied_name);
    return true;
}
