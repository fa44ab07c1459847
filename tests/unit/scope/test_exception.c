/* What is said of whole entries must hold for each path: all of them, up to a small depth. */
#include "fixture.h"

#include "scope/scope.h"

#define EXCEPT(path, exceptions) "{'path':'" path "','except':[" exceptions "]}"

enum {
    NAMES = 4,
    PATHS = NAMES * NAMES * NAMES * NAMES
};

static const char *const names[NAMES] = {"/a", "/ab", "/c", ""};
static const char *const denies[] = {"'/'",
                                     "'/a'",
                                     "'/a/c'",
                                     "'/ab/a'",
                                     "'**/a'",
                                     "'**/a*'",
                                     "'**/ab'",
                                     "'**/a/c'",
                                     EXCEPT("/", "'/a'"),
                                     EXCEPT("/a", "'/a/c'"),
                                     EXCEPT("/a", "'/a/c/c','/c'"),
                                     EXCEPT("/a", "'**/c'"),
                                     EXCEPT("/a/c", "'**/c/ab'"),
                                     EXCEPT("**/a*", "'**/ab'"),
                                     EXCEPT("**/a*", "'**/ab','**/c'"),
                                     EXCEPT("**/a*", "'**/c/ab'"),
                                     EXCEPT("**/a*", "'/c'"),
                                     EXCEPT("**/a", "'**/ab'"),
                                     EXCEPT("**/*", "'**/ab'"),
                                     EXCEPT("**/*", "'**/a*'"),
                                     EXCEPT("**/a*/c", "'**/ab/c'")};

static bool denies_path(const struct entry *deny, size_t number)
{
    SCOPED(buffer) path = {0};
    for (size_t left = PATHS; left > 1; left /= NAMES, number /= NAMES)
        buffer_add_string(&path, names[number % NAMES]);
    return entry_denies(deny, &(struct action){KIND_READ, .name = path.len > 0 ? path.data : "/"});
}

START_TEST(a_deny_covers_an_entry_only_if_it_covers_each_path)
{
    SCOPED(scope) scope = {0};
    for (size_t i = 0; i < COUNT(denies); i++)
        OK(scope_add(&scope, KIND_READ, EFFECT_DENY, parse(denies[i]), &error));
    size_t covered = 0;
    SCOPE_FOREACH(outer, &scope)
        SCOPE_FOREACH(inner, &scope) {
            const struct action all = action_of_entry(inner);
            const bool covers = entry_denies(outer, &all);
            ck_assert(covers || outer != inner);
            covered += covers && outer != inner && outer->exceptions != NULL;
            for (size_t path = 0; covers && path < PATHS; path++)
                ck_assert_msg(denies_path(outer, path) || !denies_path(inner, path),
                              "%s does not cover %s", denies[outer - scope.entries],
                              denies[inner - scope.entries]);
        }
    ck_assert_uint_ge(covered, 10);
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, a_deny_covers_an_entry_only_if_it_covers_each_path);
    return true;
}
