#include "fixture.h"

#include "base/file.h"
#include "credential/cache.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    WAITERS = 8
};

struct asker {
    const struct credential *credential;
    pthread_t thread;
    _Atomic pid_t id;
    remit_status status;
};

static struct credential command_of(const char *line)
{
    struct credential credential = {.search_path = "/usr/bin:/bin"};
    buffer_add_string(&credential.source, expand(line));
    return credential;
}

static void *ask_for_slow(void *context)
{
    struct asker *asker = context;
    SCOPED(buffer) secret = {0};
    remit_error own;
    asker->id = gettid();
    asker->status = credential_cache_get("slow", asker->credential, NULL, &secret, &own);
    return NULL;
}

static bool is_asleep(pid_t thread)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) facts = {0};
    buffer_printf(&path, "/proc/self/task/%d/stat", thread);
    return thread != 0 && file_read(path.data, 4096, &facts, NULL) == REMIT_OK &&
           strstr(facts.data, ") S ") != NULL;
}

static void start(struct asker *asker, const struct credential *credential)
{
    asker->credential = credential;
    ck_assert_int_eq(pthread_create(&asker->thread, NULL, ask_for_slow, asker), 0);
}

/* Returns once the first run of the command waits for the descriptor to be closed. */
static int start_slow(struct asker *asker, const struct credential *credential)
{
    ck_assert_int_eq(mkfifo(expand("$W/gate"), 0600), 0);
    start(asker, credential);
    const int gate = open(expand("$W/gate"), O_WRONLY | O_CLOEXEC);
    ck_assert_int_ge(gate, 0);
    ck_assert_int_eq(unlink(expand("$W/gate")), 0);
    return gate;
}

START_TEST(a_slow_command_holds_up_no_other_credential)
{
    SCOPED(credential) slow = command_of("cat $W/gate; echo one");
    SCOPED(credential) quick = command_of("echo two");
    SCOPED(buffer) secret = {0};
    struct asker asker = {0};
    const int gate = start_slow(&asker, &slow);
    OK(credential_cache_get("quick", &quick, NULL, &secret, &error));
    ck_assert_str_eq(secret.data, "two");
    credential_cache_forget(span_of("quick,slow"));
    close(gate);
    pthread_join(asker.thread, NULL);
    ck_assert_int_eq(asker.status, REMIT_OK);
}
END_TEST

START_TEST(those_who_wait_share_a_failure_and_the_next_tries_again)
{
    SCOPED(credential) slow = command_of("printf x >>$W/runs; cat $W/gate; cat $W/secret");
    SCOPED(buffer) secret = {0};
    struct asker askers[1 + WAITERS] = {0};
    const int gate = start_slow(&askers[0], &slow);
    for (size_t i = 1; i < COUNT(askers); i++)
        for (start(&askers[i], &slow); !is_asleep(askers[i].id);)
            sched_yield();
    close(gate);
    for (size_t i = 0; i < COUNT(askers); i++) {
        pthread_join(askers[i].thread, NULL);
        ck_assert_int_eq(askers[i].status, REMIT_UNAVAILABLE);
    }
    /* A thread may have slept on something else, and come late. */
    ck_assert_uint_lt(strlen(content_of("$W/runs")), WAITERS);
    TREE("secret");
    OK(credential_cache_get("slow", &slow, NULL, &secret, &error));
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, a_slow_command_holds_up_no_other_credential);
    tcase_add_test(tests, those_who_wait_share_a_failure_and_the_next_tries_again);
    return true;
}
