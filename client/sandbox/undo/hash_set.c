#include "sandbox/undo/hash_set.h"

enum {
    FLAG_BITS = 6,
    CAPACITY_MIN = 256,
    COUNT_MAX = 2000000
};

/* The top bit marks a slot as used, so that it stays so without any flag. */
static uint64_t key_of(uint64_t hash)
{
    return (hash | UINT64_C(1) << 63) & ~(uint64_t)HASH_SET_FLAGS;
}

static uint64_t *find_slot(const struct hash_set *set, uint64_t hash)
{
    size_t at = (size_t)(hash >> FLAG_BITS) & (set->capacity - 1);
    while (set->slots[at] != 0 && key_of(set->slots[at]) != key_of(hash))
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

unsigned hash_set_get(const struct hash_set *set, uint64_t hash)
{
    return set->capacity == 0 ? 0 : (unsigned)(*find_slot(set, hash) & HASH_SET_FLAGS);
}

static bool grow(struct hash_set *set)
{
    const size_t capacity = set->capacity == 0 ? CAPACITY_MIN : 2 * set->capacity;
    const struct hash_set grown = {calloc(capacity, sizeof *grown.slots), capacity, set->count};
    if (grown.slots == NULL)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i] != 0)
            *find_slot(&grown, set->slots[i]) = set->slots[i];
    free(set->slots);
    *set = grown;
    return true;
}

bool hash_set_add(struct hash_set *set, uint64_t hash, unsigned flags)
{
    if (4 * set->count >= 3 * set->capacity && !grow(set))
        return false;
    uint64_t *slot = find_slot(set, hash);
    if (*slot == 0 && set->count >= COUNT_MAX)
        return false;
    set->count += *slot == 0;
    *slot |= key_of(hash) | flags;
    return true;
}

void hash_set_drop(struct hash_set *set, uint64_t hash, unsigned flags)
{
    if (set->capacity > 0)
        *find_slot(set, hash) &= ~(uint64_t)flags;
}

void hash_set_clear(struct hash_set *set)
{
    free(set->slots);
    *set = (struct hash_set){0};
}
