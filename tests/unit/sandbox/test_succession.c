/* When a renewed token may take a sandbox over, and how a narrowed one is carried forward. */
#include "fixture.h"

#include "sandbox/state/succession.h"
#include "verify/verifier.h"

#define SRC "'allow':{'write':['$W/app/src']}"
#define APP "'allow':{'write':['$W/app']}"

static const struct {
    const char *earlier;
    const char *later;
    bool covers;
} renewals[] = {
    {SRC, SRC, true},
    {SRC, APP, true},
    {APP, SRC, false},
    {"'allow':{'read':['$W/app']}", APP, true},
    {APP, "'allow':{'read':['$W/app']}", false},
    {"'allow':{'net':['a.test'],'exec':['make']}", "'allow':{'net':['a.test']}", false},
    {APP ",'deny':{'read':['**/.env']}", APP, true},
    {APP, APP ",'deny':{'read':['**/.env']}", false},
    {APP, APP ",'deny':{'write':['$W/app/src']}", false},
    {APP, APP ",'deny':{'net':['a.test']}", false},
    {SRC ",'deny':{'read':['**/.env']}", APP ",'deny':{'read':['**/.env','$W/app/key']}", true},
    {APP ",'deny':{'read':[{'path':'**/.env.*','except':['**/.env.example']}]}",
     APP ",'deny':{'read':['**/.env.*']}", false},
    {APP, APP ",'uses':5", false},
};

START_TEST(a_renewal_covers_only_what_it_provably_permits)
{
    const struct parsed_token *earlier = token_parsed(token_of(mint(renewals[_i].earlier)));
    const struct parsed_token *later = token_parsed(token_of(mint(renewals[_i].later)));
    ck_assert_int_eq(token_covers(later, earlier), renewals[_i].covers);
}
END_TEST

static const char *carry(const char *original, const char *renewed, bool is_narrowed)
{
    char *text = NULL;
    bool was_narrowed = !is_narrowed;
    OK(token_carry_forward(token_parsed(token_of(original)), span_of(renewed), &text, &was_narrowed,
                           &error));
    ck_assert_int_eq(was_narrowed, is_narrowed);
    return keep(text);
}

START_TEST(a_narrowed_token_keeps_its_caveats_and_its_first_limits)
{
    const char *first = mint(SRC ",'deny':{'read':['**/.env']}");
    const char *child = narrow(first, "'deny':{'write':['$W/app/src/a']}");
    const char *grandchild = narrow(child, "'deny':{'write':['$W/app/src/b']}");
    const char *wider = mint(APP);
    const remit_token *token = token_of(carry(grandchild, carry(child, wider, true), true));
    ck_assert_str_eq(remit_token_grant_id(token), remit_token_grant_id(token_of(wider)));
    ck_assert_int_eq(ask(token, "write $W/app/src/c"), REMIT_OK);
    static const char *const denied[] = {"write $W/app/src/a", "write $W/app/src/b",
                                         "read $W/app/src/.env", "read $W/app/README"};
    for (size_t i = 0; i < COUNT(denied); i++) {
        ck_assert_int_eq(ask(token_of(wider), denied[i]), REMIT_OK);
        ck_assert_int_eq(ask(token, denied[i]), REMIT_DENIED);
    }
}
END_TEST

START_TEST(a_whole_token_takes_its_renewal_as_it_is_and_no_narrowed_one)
{
    const char *first = mint(SRC);
    const char *wider = mint(APP);
    ck_assert_str_eq(carry(first, wider, false), wider);
    char *text = NULL;
    EXPECT(token_carry_forward(token_parsed(token_of(first)), span_of(narrow(wider, SRC)), &text,
                               &(bool){false}, &error),
           REMIT_CONFLICT, "narrowed");
}
END_TEST

bool add_tests(TCase *tests)
{
    ADD_ROWS(tests, a_renewal_covers_only_what_it_provably_permits, renewals);
    tcase_add_test(tests, a_narrowed_token_keeps_its_caveats_and_its_first_limits);
    tcase_add_test(tests, a_whole_token_takes_its_renewal_as_it_is_and_no_narrowed_one);
    return true;
}
