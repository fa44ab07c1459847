#include "fixture.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/secret.h"
#include "issue/token.h"
#include "scope/host.h"
#include "scope/kind.h"
#include "token/chain.h"
#include "token/wire.h"
#include "verify/decision.h"
#include "verify/state/home.h"
#include "verify/state/key_set.h"
#include "verify/state/revocations.h"
#include "verify/state/spool.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    EXIT_SKIPPED = 77
};

remit_error error;

static char root[PATH_MAX];
static char scratch[PATH_MAX];
static remit_verifier *opened;

static struct owned {
    void *thing;
    void (*release)(void *thing);
} * owned;
static size_t owned_count;

/* Unlike ck_assert this records nothing when it holds, so it suits helpers that run often. */
static void require(bool holds, const char *what)
{
    if (!holds)
        ck_abort_msg("%.500s: %s", what, strerror(errno));
}

static void *own(void *thing, void (*release)(void *thing))
{
    owned = array_grow(owned, owned_count, sizeof *owned);
    require(owned != NULL && thing != NULL, "allocation");
    owned[owned_count++] = (struct owned){thing, release};
    return thing;
}

char *keep(char *string)
{
    return own(string, free);
}

static const char *keep_buffer(struct buffer *buffer)
{
    char *text = NULL;
    return keep(buffer_take(buffer, &text, NULL) == REMIT_OK ? text : NULL);
}

void expect_at(const char *file, int line, remit_status got, remit_status wanted, const char *part)
{
    bool explained = part == NULL || (error.status == got && strstr(error.message, expand(part)));
    if (got != wanted || !explained)
        ck_abort_msg("%s:%d: wanted %s (%s), got %s (%s)", file, line, remit_status_name(wanted),
                     part == NULL ? "" : part, remit_status_name(got),
                     got == REMIT_OK ? "" : error.message);
}

const char *expand(const char *text)
{
    struct buffer out = {0};
    for (struct span rest = span_of(text), byte; rest.len > 0;) {
        if (span_skip(&rest, "$W"))
            buffer_add_string(&out, scratch);
        else if (span_skip(&rest, "'"))
            buffer_add_byte(&out, '"');
        else if (span_skip(&rest, "`"))
            buffer_add_byte(&out, '\'');
        else if (span_take(&rest, 1, &byte))
            buffer_add(&out, byte.data, 1);
    }
    return keep_buffer(&out);
}

const char *format(const char *pattern, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    int len = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return keep(len < 0 ? NULL : text);
}

const char *repeat(const char *text, size_t times)
{
    struct buffer out = {0};
    while (times-- > 0)
        buffer_add_string(&out, text);
    return keep_buffer(&out);
}

static void release_json(void *json)
{
    json_decref(json);
}

json_t *parse(const char *json)
{
    json_t *value = NULL;
    OK(document_parse(span_of(expand(json)), 0, &value, &error));
    return own(value, release_json);
}

static void make_entry(const char *entry)
{
    char *path = keep(strdup(entry));
    char *arrow = strstr(path, " -> ");
    if (arrow != NULL)
        *arrow = '\0';
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        require(mkdir(path, 0700) == 0 || errno == EEXIST, path);
    }
    if (arrow != NULL) {
        require(symlink(arrow + strlen(" -> "), path) == 0, path);
    } else if (!string_ends(path, "/")) {
        bool is_script = string_ends(path, "*");
        path[strlen(path) - is_script] = '\0';
        SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, is_script ? 0700 : 0600);
        require(file_write_fd(fd, span_of(is_script ? "#!/bin/sh\n" : path)), path);
    }
}

void make_tree(const char *const entries[])
{
    for (; *entries != NULL; entries++)
        make_entry(expand(*entries));
}

const char *content_of(const char *path)
{
    struct buffer text = {0};
    OK(file_read(expand(path), DOCUMENT_MAX, &text, &error));
    return keep_buffer(&text);
}

const struct mint_keys *service_keys(void)
{
    static const unsigned char master[KEY_SIZE] = "the master secret of the tests";
    static struct mint_keys keys;
    if (keys.seal.id[0] == '\0')
        mint_keys_derive(master, "local", 1, 1, &keys);
    return &keys;
}

remit_verifier *verifier(void)
{
    if (opened == NULL) {
        const struct key_set set = {
            "local", {{service_keys()->audience}, 1}, {{service_keys()->seal}, 1}};
        TREE("home/verifier/");
        OK(key_set_save(expand("$W/home"), &set, &error));
        OK(revocation_list_update(expand("$W/home"), &(struct revocation_list){.fd = -1},
                                  (struct feed_state){0, clock_now(), DAY}, NULL, &error));
        OK(remit_verifier_open(expand("$W/home"), &opened, &error));
    }
    return opened;
}

const char *mint(const char *terms)
{
    SCOPED(request) request = {0};
    char *text = NULL;
    OK(request_parse_grant(parse(format("{'user':'alice','task':'t','ttl':3600,%s}", terms)),
                           &request, &error));
    OK(issue_grant(&request, GRANT_ID, clock_now(), service_keys(), &text, &error));
    return keep(text);
}

const char *narrow(const char *text, const char *terms)
{
    char *child = NULL;
    OK(remit_attenuate(text, strlen(text), expand(format("{%s}", terms)), &child, &error));
    return keep(child);
}

static void release_bundle(void *bundle)
{
    bundle_clear(bundle);
    free(bundle);
}

struct bundle *bundle_of(const char *text)
{
    struct bundle *bundle = own(calloc(1, sizeof *bundle), release_bundle);
    OK(bundle_read(span_of(text), bundle, &error));
    return bundle;
}

const char *text_of(const struct bundle *bundle)
{
    char *text = NULL;
    OK(bundle_write(bundle, &text, &error));
    return keep(text);
}

const char *append(const char *text, const char *caveat)
{
    struct bundle *bundle = bundle_of(text);
    OK(chain_add(&bundle->macaroons[0], span_of(expand(caveat)), &error));
    return text_of(bundle);
}

remit_status verify(const char *text)
{
    remit_token *token = NULL;
    remit_status status = remit_verify(verifier(), text, strlen(text), &token, &error);
    require((token != NULL) == (status == REMIT_OK), "a token comes with success only");
    remit_token_free(token);
    return status;
}

static void release_token(void *token)
{
    remit_token_free(token);
}

remit_token *token_of(const char *text)
{
    remit_token *token = NULL;
    OK(remit_verify(verifier(), text, strlen(text), &token, &error));
    return own(token, release_token);
}

static remit_status ask_exec(const remit_token *token, const char *command)
{
    json_auto_t *words = NULL;
    const char *argv[8] = {0};
    OK(exec_split(command, &words, &error));
    for (size_t i = 0; i + 1 < COUNT(argv); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    return remit_check_exec(token, argv, &error);
}

static remit_status ask_net(const remit_token *token, const char *target)
{
    if (host_is_url(target))
        return remit_check_url(token, target, &error);
    struct endpoint endpoint;
    TRY(endpoint_parse(target, false, &endpoint, &error));
    return remit_check_net(token, endpoint.host, endpoint_port(&endpoint), &error);
}

remit_status ask(const remit_token *token, const char *action)
{
    char *target = (char *)expand(action);
    enum kind kind = KIND_COUNT;
    OK(kind_parse(strsep(&target, " "), &kind, &error));
    switch (kind) {
    case KIND_READ:
        return remit_check_read(token, target, &error);
    case KIND_WRITE:
        return remit_check_write(token, target, &error);
    case KIND_EXEC:
        return ask_exec(token, target);
    case KIND_NET:
        return ask_net(token, target);
    case KIND_TOOL: {
        const char *name = strsep(&target, " ");
        return remit_check_tool(token, name, target, &error);
    }
    case KIND_HTTP: {
        const char *method = strsep(&target, " ");
        return remit_check_http(token, method, target, &error);
    }
    case KIND_CREDENTIAL:
        return check_target(&(struct request_context){token}, kind, target, false, &error);
    default:
        return remit_check_env(token, target, &error);
    }
}

static remit_status collect(json_t *receipts, void *all, remit_error *err)
{
    return json_array_extend(all, receipts) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

json_t *empty_spool(void)
{
    json_t *all = own(json_array(), release_json);
    bool complete = false;
    OK(spool_ship(expand("$W/home"), collect, all, &complete, &error));
    require(complete, "the whole spool is taken");
    return all;
}

static void set_up(void)
{
    char name[] = "XXXXXX";
    require(chdir(root) == 0 && mkdtemp(name) != NULL && chdir(name) == 0 &&
                getcwd(scratch, sizeof scratch) != NULL,
            "the scratch directory");
    setenv("PATH", expand("$W/bin"), 1);
    setenv("HOME", scratch, 1);
    unsetenv("REMIT_TOKEN");
    unsetenv("REMIT_TOKEN_FILE");
    unsetenv("REMIT_KEY_FILE");
    OK(secret_init(&error));
}

static void tear_down(void)
{
    remit_verifier_free(opened);
    opened = NULL;
    for (; owned_count > 0; owned_count--)
        owned[owned_count - 1].release(owned[owned_count - 1].thing);
    free(owned);
    owned = NULL;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info;
    (void)type;
    (void)walk;
    return remove(path);
}

static int run(SRunner *runner)
{
    const char *base = getenv("TMPDIR");
    (void)snprintf(root, sizeof root, "%s/remit-unit-XXXXXX", base && *base == '/' ? base : "/tmp");
    if (mkdtemp(root) == NULL) {
        perror(root);
        return EXIT_FAILURE;
    }
    srunner_run_all(runner, CK_ENV);
    bool removed = nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0;
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    return removed && passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(void)
{
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("all");
    suite_add_tcase(suite, tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    /* Load must not fail a test; ctest ends one that hangs. */
    tcase_set_timeout(tests, 0);
    SRunner *runner = srunner_create(suite);
    /* In CI, a suite that could not run must not look like one that passed. */
    const int skipped = home_setting("CI") != NULL ? EXIT_FAILURE : EXIT_SKIPPED;
    int status = add_tests(tests) ? run(runner) : skipped;
    srunner_free(runner);
    return status;
}
