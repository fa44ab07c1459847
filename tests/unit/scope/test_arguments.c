/* Patterns, JSON Pointers and closed entries, and the arguments that a receipt holds. */
#include "fixture.h"

#include "verify/decision.h"

#define ENTRY(rest) "{'name':'a/b'," rest "}"
#define ALLOW(rest) "'allow':{'tool':[" ENTRY(rest) "]}"
#define DENY(rest) "'allow':{'tool':['a/b']},'deny':{'tool':[" ENTRY(rest) "]}"
#define MAIL "'args':{'to':{'pattern':'*@a.test'}}"
#define NESTED "'args':{'/o/a~1b':{'max':3},'/l/1':{'one_of':['s']}}"
#define CLOSED "'closed':true,'args':{'/o/n':{'max':3},'/o/free':{},'note':{},'/l/0':{}}"

static const struct {
    const char *terms;
    const char *args;
    bool is_permitted;
} calls[] = {
    {ALLOW(MAIL), "{'to':'x@a.test'}", true},
    {ALLOW(MAIL), "{'to':['x@a.test','@a.test']}", true},
    {ALLOW(MAIL), "{'to':['x@a.test','x@b.test']}", false},
    {ALLOW(MAIL), "{'to':'x@a.test.b.test'}", false},
    {ALLOW(MAIL), "{'to':'x@aXtest'}", false},
    {ALLOW(MAIL), "{}", false},
    {ALLOW("'args':{'to':{'pattern':'*'}}"), "{'to':1}", false},
    {DENY(MAIL), "{'to':'x@b.test'}", true},
    {DENY(MAIL), "{'to':['x@b.test','x@a.test']}", false},
    {DENY(MAIL), "{'to':1}", false},
    {DENY(MAIL), "{'to':{'at':'x@b.test'}}", false},
    {ALLOW(NESTED), "{'o':{'a/b':3,'z':9},'l':[0,'s']}", true},
    {ALLOW(NESTED), "{'o':{'a/b':4},'l':[0,'s']}", false},
    {ALLOW(NESTED), "{'o':{'a/b':3},'l':['s']}", false},
    {ALLOW(NESTED), "{'o':{'a/b':3,'A/b':9},'l':[0,'s']}", false},
    {ALLOW(NESTED), "{'o':{'a/b':3},'O':{'a/b':9},'l':[0,'s']}", false},
    {ALLOW(NESTED), "{'/o/a~1b':3,'/l/1':'s'}", false},
    {ALLOW("'args':{'/x':{'max':3}}"), "{'x':3}", true},
    {ALLOW("'args':{'/~1x':{'max':3}}"), "{'/x':3}", true},
    {DENY("'args':{'/o/n':{'min':4}}"), "{'o':{'n':3}}", true},
    {DENY("'args':{'/o/n':{'min':4}}"), "{'o':{'n':3},'O':{'n':5}}", false},
    {DENY("'args':{'/o/n':{'min':4}}"), "{'o':[{'n':5}]}", false},
    {ALLOW(CLOSED), "{'o':{'n':1}}", true},
    {ALLOW(CLOSED), "{'o':{'n':1,'free':{'any':[]}},'note':null,'l':[{}]}", true},
    {ALLOW(CLOSED), "{'o':{'n':1},'cc':null}", false},
    {ALLOW(CLOSED), "{'o':{'n':1,'m':1}}", false},
    {ALLOW(CLOSED), "{'o':{'n':1},'Note':1}", false},
    {ALLOW(CLOSED), "{'o':{'n':1},'l':[1,2]}", false},
    {ALLOW(CLOSED), "{'o':{'n':1},'l':'[1,2]'}", false},
    {ALLOW("'closed':true"), "{}", true},
    {ALLOW("'closed':true"), "{'x':1}", false},
    {ALLOW("'closed':false"), "{'x':1}", true},
};

START_TEST(calls_are_judged)
{
    EXPECT(ask(token_of(mint(calls[_i].terms)), format("tool a/b %s", calls[_i].args)),
           calls[_i].is_permitted ? REMIT_OK : REMIT_DENIED, NULL);
}
END_TEST

static const char *const refusals[][2] = {
    {ALLOW("'args':{'x':{'pattern':''}}"), "1 to 256 bytes"},
    {ALLOW("'args':{'x':{'pattern':'a*','min':1}}"), "not several"},
    {ALLOW("'args':{'x':{'pattern':'a*','one_of':['b']}}"), "can never satisfy"},
    {ALLOW("'args':{'/a/~2':{'min':1}}"), "write ~ as ~0"},
    {ALLOW("'args':{'/////////////////':{'min':1}}"), "at most 16 keys"},
    {ALLOW("'args':{'x':{'min':1},'/x':{'min':2}}"), "named twice"},
    {ALLOW("'closed':1"), "true or false"},
    {ALLOW("'closed':true,'args':{'x':[]}"), "args.x"},
    {DENY("'closed':true"), "only an allow"},
};

START_TEST(what_cannot_be_enforced_is_refused)
{
    SCOPED_STRING out = NULL;
    EXPECT(remit_scope_resolve(expand(format("{%s}", refusals[_i][0])), &out, &error),
           REMIT_INVALID_INPUT, refusals[_i][1]);
}
END_TEST

START_TEST(a_receipt_holds_only_constrained_arguments)
{
    const remit_token *token = token_of(
        mint("'allow':{'net':['a.test'],'tool':[" ENTRY("'closed':true,'args':{'/o/n':{'max':3},"
                                                        "'to':{'pattern':'x*'},'u':{'url':true},"
                                                        "'body':{}}") "]}"));
    const char *rest = "'u':'https://a.test/?hunter','body':'hunter'";
    OK(ask(token, format("tool a/b {'o':{'n':2.5},'to':['x1'],%s}", rest)));
    EXPECT(ask(token, format("tool a/b {'o':{'n':4},'to':'remit_key_" GRANT_ID GRANT_ID " %s',%s}",
                             repeat("y", 9000), rest)),
           REMIT_DENIED, NULL);
    const json_t *receipts = empty_spool();
    ck_assert_str_eq(document_text(json_array_get(receipts, 0), "arguments"),
                     expand("{'/o/n':2.5,'to':['x1']}"));
    ck_assert_str_eq(document_text(json_array_get(receipts, 1), "target"), "a.test:443");
    const char *denied = document_text(json_array_get(receipts, 2), "arguments");
    ck_assert(string_starts(denied, expand("{'/o/n':4,")) && strlen(denied) < 500);
    ck_assert_ptr_null(strstr(denied, GRANT_ID));
    ck_assert_ptr_null(strstr(keep(json_dumps(receipts, 0)), "hunter"));
}
END_TEST

/* The MCP proxy keeps such numbers as text, which jansson takes for a string. */
START_TEST(a_verbatim_number_is_no_string)
{
    const char *terms[] = {ALLOW("'args':{'/o/n':{'pattern':'*'}}"),
                           DENY("'args':{'/o/n':{'one_of':['1.5']}}")};
    json_auto_t *args = json_pack("{s:{s:o}}", "o", "n", document_verbatim(span_of("1.5")));
    for (size_t i = 0; i < COUNT(terms); i++) {
        const remit_token *token = token_of(mint(terms[i]));
        json_auto_t *parts = json_object();
        EXPECT(decide_tool(&(struct request_context){token}, "a/b", args, parts, &error),
               REMIT_DENIED, NULL);
        const struct entry *entry = token_rules(token)->items[i].scope.entries;
        ck_assert(entry_constrains(entry, "o") && !entry_constrains(entry, "n"));
    }
}
END_TEST

bool add_tests(TCase *tests)
{
    ADD_ROWS(tests, calls_are_judged, calls);
    ADD_ROWS(tests, what_cannot_be_enforced_is_refused, refusals);
    tcase_add_test(tests, a_receipt_holds_only_constrained_arguments);
    tcase_add_test(tests, a_verbatim_number_is_no_string);
    return true;
}
