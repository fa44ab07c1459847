/* Every check and action, with each allocation and each call on a file failing in turn. */
#include "faults.h"

#include "adapters/hook/hook.h"
#include "adapters/mcp/methods.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>

#define WRONG_HASH "1111111111111111111111111111111111111111111111111111111111111111"

static remit_token *token;
static const char *first;
static const char *second;
static const json_t *message;
static int fd = -1;
static json_t *answer;

static remit_status ask_read(void)
{
    return remit_check_read(token, first, &error);
}

static remit_status ask_write(void)
{
    return remit_check_write(token, first, &error);
}

static remit_status ask_exec(void)
{
    return remit_check_exec(token, (const char *const[]){first, second, NULL}, &error);
}

static remit_status ask_net(void)
{
    return remit_check_net(token, first, 443, &error);
}

static remit_status ask_url(void)
{
    return remit_check_url(token, first, &error);
}

static remit_status ask_tool(void)
{
    return remit_check_tool(token, first, second, &error);
}

static remit_status ask_env(void)
{
    return remit_check_env(token, first, &error);
}

static remit_status ask_shell(void)
{
    return remit_check_shell(token, first, &error);
}

static remit_status open_to_read(void)
{
    return remit_open(token, first, O_RDONLY, 0, &fd, &error);
}

static remit_status create(void)
{
    return remit_open(token, first, O_RDWR | O_CREAT, 0600, &fd, &error);
}

static remit_status open_exec(void)
{
    return remit_open_exec(token, (const char *const[]){first, second, NULL}, &fd, &error);
}

static remit_status make_directory(void)
{
    return remit_mkdir(token, first, 0700, &error);
}

static remit_status remove_file(void)
{
    return remit_unlink(token, first, 0, &error);
}

static remit_status move(void)
{
    return remit_rename(token, first, second, &error);
}

static remit_status hook(void)
{
    SCOPED(hook_call) call = {harness_find(first), {token}, "/remit", NULL, message};
    return hook_handle(&call, &answer, &error);
}

static remit_status mcp(void)
{
    return method_check((struct guarded_server){{token}, first}, message, NULL, &error);
}

#define EVENT(tool, input) "{'cwd':'$W/app','tool_name':'" tool "','tool_input':{" input "}}"

static const struct row {
    remit_status (*call)(void);
    remit_status right;
    const char *first;
    const char *second;
} rows[] = {
    {ask_read, REMIT_OK, "$W/app/in/a.c"},
    {ask_read, REMIT_DENIED, "$W/app/src/out/f"},
    {ask_read, REMIT_DENIED, "$W/app/src/.env"},
    {ask_read, REMIT_DENIED, "$W/app/src/vault/key"},
    {ask_read, REMIT_DENIED, "$W/app/changed"},
    {ask_write, REMIT_OK, "$W/app/src/new"},
    {ask_write, REMIT_DENIED, "$W/app/src/pinned"},
    {ask_write, REMIT_DENIED, "$W/app/src/.git"},
    {ask_write, REMIT_DENIED, "$W/w/h/pre-commit"},
    {ask_write, REMIT_DENIED, "$W/w/linked"},
    {ask_exec, REMIT_OK, "git", "status"},
    {ask_exec, REMIT_DENIED, "$W/bin/tool-1", "destroy"},
    {ask_net, REMIT_OK, "A.test"},
    {ask_net, REMIT_DENIED, "b.test"},
    {ask_url, REMIT_OK, "https://a.test/x"},
    {ask_tool, REMIT_OK, "db/load", "{'file':'$W/app/in/a.c','table':'a','rows':1}"},
    {ask_tool, REMIT_DENIED, "db/load", "{'file':'$W/app/src/a.c','table':'the_private_table'}"},
    {ask_tool, REMIT_DENIED, "db/load", "{'file':'$W/app/src/a.c','rows':10000000000000000}"},
    {ask_tool, REMIT_DENIED, "db/pinned"},
    {ask_env, REMIT_OK, "CC"},
    {ask_env, REMIT_DENIED, "LD_PRELOAD"},
    {ask_shell, REMIT_OK,
     "n=1; cd $W/app/src && for i in 1 2; do CC=x git status $((n + i)) >log; done <<E\n$n\nE"},
    {ask_shell, REMIT_DENIED, "git status '${x:-$(tool destroy)}'"},
    {ask_shell, REMIT_DENIED, "x=$(git status); echo $((x))"},
    {ask_shell, REMIT_DENIED, "git status >/proc/self/cwd/app/src/log"},
    {open_to_read, REMIT_OK, "$W/app/in/a.c"},
    {open_to_read, REMIT_OK, "$W/app/src/pinned"},
    {create, REMIT_OK, "$W/app/src/new"},
    {open_exec, REMIT_OK, "git", "status"},
    {open_exec, REMIT_DENIED, "git", "push"},
    {make_directory, REMIT_OK, "$W/app/src/new"},
    {remove_file, REMIT_OK, "$W/app/src/a.c"},
    {remove_file, REMIT_DENIED, "$W/app/src/step"},
    {move, REMIT_OK, "$W/app/src/old", "$W/app/src/new"},
    {move, REMIT_DENIED, "$W/app/src/conf", "$W/app/src/new"},
    {hook, REMIT_OK, "claude", EVENT("Grep", "'pattern':'x','path':'src'")},
    {hook, REMIT_OK, "claude", EVENT("Grep", "'pattern':'x','path':'web'")},
    {hook, REMIT_DENIED, "claude", EVENT("Read", "'file_path':'web/conf/env'")},
    {hook, REMIT_DENIED, "gemini", EVENT("read_file", "'file_path':'src/%2eenv'")},
    {hook, REMIT_DENIED, "gemini", EVENT("read_many_files", "'include':['src/.ENV']")},
    {hook, REMIT_DENIED, "gemini", EVENT("glob", "'pattern':'*','dir_path':'$W/outside'")},
    {mcp, REMIT_OK, "db",
     "{'method':'tools/call','params':{'name':'load','arguments':{'file':'$W/app/src/a.c',"
     "'table':'a','rows':1}}}"},
    {mcp, REMIT_DENIED, "db", "{'method':'resources/read','params':{'uri':'file://$W/outside/f'}}"},
};

/* The denies and pins are written through links, which must be followed for them to apply. */
static const char *make_token(void)
{
    TREE("app/src/a.c", "app/src/.env", "app/src/conf/.env", "app/src/old/f", "app/src/vault/key",
         "app/src/pinned", "app/changed", "outside/f", "app/in -> src",
         "app/src/out -> ../../outside", "app/src/step -> vault", "hidden -> app/src/step",
         "bin/git*", "bin/tool-1*", "bin/tool -> tool-1", "link -> app");
    TREE("app/web/conf/env", "app/web/.env -> conf/env");
    /* A linked work tree, whose hooks are known only after three files have been read. */
    TREE("git/worktrees/w/", "w/h/pre-push -> ../linked");
    OK(file_replace(expand("$W/w/.git"), span_of(expand("gitdir: $W/git/worktrees/w")), &error));
    OK(file_replace(expand("$W/git/worktrees/w/commondir"), span_of("../.."), &error));
    OK(file_replace(expand("$W/git/config"), span_of("[core]\nhooksPath = h\n"), &error));
    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(content_of("$W/app/src/pinned")), hash);
    return mint(
        format("'agent':'coder','allow':{'read':['$W/app'],'write':['$W/app/src','$W/w'],"
               " 'exec':['git status','$W/bin/tool-1'],'net':['a.test'],'env':['CC'],"
               " 'tool':['db/pinned','db/resources/read',"
               "  {'name':'db/load','args':{'file':{'path':'read'}}}]},"
               "'deny':{'read':['**/.env','$W/hidden'],'exec':['tool destroy'],"
               " 'tool':[{'name':'db/load','args':{'table':{'one_of':['the_private_table']},"
               "  'rows':{'min':10000000000000000}}}]},"
               "'pin':[{'file':'$W/link/src/pinned','sha256':'%s'},"
               " {'file':'$W/link/changed','sha256':'" WRONG_HASH "'},"
               " {'tool':'db/pinned','sha256':'" WRONG_HASH "'}]",
               hash));
}

static void undo_changes(struct buffer *out)
{
    if (file_is_absent(expand("$W/app/src/old")) &&
        rename(expand("$W/app/src/new"), expand("$W/app/src/old")) == 0)
        buffer_add_string(out, "moved ");
    if (remove(expand("$W/app/src/new")) == 0)
        buffer_add_string(out, "made ");
    if (file_is_absent(expand("$W/app/src/a.c"))) {
        buffer_add_string(out, "removed ");
        TREE("app/src/a.c");
    }
}

/* A permit counts only with all its receipts, each of them whole. */
static const char *outcome(remit_status status)
{
    SCOPED(buffer) text = {0};
    undo_changes(&text);
    buffer_add_string(&text, fd >= 0 ? "opened " : "");
    fd_clear(&fd);
    if (answer != NULL)
        document_write(&text, answer);
    json_decref(answer);
    answer = NULL;
    const json_t *receipts = empty_spool();
    for (size_t i = 0; status == REMIT_OK && i < json_array_size(receipts); i++) {
        json_t *receipt = json_array_get(receipts, i);
        json_object_del(receipt, "id");
        json_object_del(receipt, "time");
        document_write(&text, receipt);
    }
    ck_assert(status != REMIT_OK || json_array_size(receipts) > 0);
    return format("%s", buffer_text(&text));
}

static void sweep_row(const struct row *row, const char *text)
{
    token = token_of(text);
    first = expand(row->first);
    second = row->second != NULL ? expand(row->second) : NULL;
    message = row->call == hook || row->call == mcp ? parse(second) : NULL;
    for (size_t i = 0; i < FAULTS; i++)
        sweep(faults[i], (struct trial){row->call, outcome}, row->right, "");
}

START_TEST(a_fault_gives_the_right_verdict_or_a_clear_error)
{
    sweep_row(&rows[_i], make_token());
}
END_TEST

START_TEST(a_permit_of_a_narrowed_token_has_its_hops_on_record)
{
    sweep_row(&(struct row){ask_env, REMIT_OK, "CC"},
              narrow(narrow(make_token(), "'agent':'reviewer','uses':100000"), "'ttl':600"));
}
END_TEST

bool add_tests(TCase *tests)
{
    ADD_ROWS(tests, a_fault_gives_the_right_verdict_or_a_clear_error, rows);
    tcase_add_test(tests, a_permit_of_a_narrowed_token_has_its_hops_on_record);
    return true;
}
