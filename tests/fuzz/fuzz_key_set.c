/* A host's file of keys. What is read must be written, and read again, unchanged. */
#include "fuzz.h"

static bool is_same(const struct key_list *a, const struct key_list *b)
{
    return a->count == b->count && memcmp(a->keys, b->keys, a->count * sizeof a->keys[0]) == 0;
}

void fuzz_one(struct span input)
{
    SCOPED(key_set) set = {0};
    SCOPED(key_set) again = {0};
    SCOPED(buffer) text = {0};
    if (!passes(key_set_parse(input, &set, &error)))
        return;
    key_set_write(&set, &text);
    OK(key_set_parse(buffer_span(&text), &again, &error));
    REQUIRE(string_equal(set.audience, again.audience) && set.audience_keys.count > 0);
    REQUIRE(is_same(&set.audience_keys, &again.audience_keys) &&
            is_same(&set.seal_keys, &again.seal_keys) &&
            is_same(&set.service_keys, &again.service_keys));
}
