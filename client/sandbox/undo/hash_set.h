/* A few flags for each of many paths, in eight bytes a path. Only a keyed hash is held. */
#ifndef SANDBOX_UNDO_HASH_SET_H
#define SANDBOX_UNDO_HASH_SET_H

#include "base/common.h"

#include <stdint.h>

#define HASH_SET_FLAGS 0x3fU

struct hash_set {
    uint64_t *slots;
    size_t capacity;
    size_t count;
};

/* 0 if it has none. */
unsigned hash_set_get(const struct hash_set *set, uint64_t hash);

/* Adds to its flags. False if memory ran out, or the set has two million members. */
bool hash_set_add(struct hash_set *set, uint64_t hash, unsigned flags);

/* Takes some of its flags away. */
void hash_set_drop(struct hash_set *set, uint64_t hash, unsigned flags);

void hash_set_clear(struct hash_set *set);

#endif
