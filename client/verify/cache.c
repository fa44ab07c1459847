#include "verify/cache.h"

#include "verify/verifier.h"

#include <sodium.h>

void cache_clear(struct cache *cache)
{
    if (!cache->stamp.is_settled)
        return;
    for (size_t i = 0; i < CACHE_SLOTS; i++) {
        remit_token_free(cache->slots[i].token);
        cache->slots[i].token = NULL;
    }
    key_set_clear(&cache->keys);
    cache->stamp = (struct stamp){0};
}

/* On success the latch is held. */
static bool enter(struct cache *cache, const struct stamp *stamp)
{
    if (!latch_take(&cache->latch))
        return false;
    if (stamp_equal(&cache->stamp, stamp))
        return true;
    latch_release(&cache->latch);
    return false;
}

remit_status cache_load_keys(struct cache *cache, const struct stamp *stamp, const char *home,
                             struct key_set *out, remit_error *err)
{
    if (enter(cache, stamp)) {
        *out = cache->keys;
        latch_release(&cache->latch);
        return REMIT_OK;
    }
    TRY(key_set_load(home, out, err));
    if (stamp->is_settled && latch_take(&cache->latch)) {
        if (!stamp_equal(&cache->stamp, stamp))
            cache_clear(cache);
        cache->stamp = *stamp;
        cache->keys = *out;
        latch_release(&cache->latch);
    }
    return REMIT_OK;
}

struct fingerprint cache_fingerprint(struct span text)
{
    struct fingerprint out;
    crypto_generichash(out.bytes, sizeof out.bytes, (const unsigned char *)text.data, text.len,
                       NULL, 0);
    return out;
}

remit_token *cache_find(struct cache *cache, const struct stamp *stamp,
                        const struct fingerprint *fingerprint)
{
    if (!enter(cache, stamp))
        return NULL;
    const size_t at = fingerprint->bytes[0] % CACHE_SLOTS;
    remit_token *token = cache->slots[at].token;
    if (token != NULL &&
        sodium_memcmp(&cache->slots[at].fingerprint, fingerprint, sizeof *fingerprint) == 0)
        atomic_fetch_add(&token->references, 1);
    else
        token = NULL;
    latch_release(&cache->latch);
    return token;
}

void cache_add(struct cache *cache, const struct stamp *stamp,
               const struct fingerprint *fingerprint, remit_token *token)
{
    if (!enter(cache, stamp))
        return;
    const size_t at = fingerprint->bytes[0] % CACHE_SLOTS;
    remit_token *replaced = cache->slots[at].token;
    atomic_fetch_add(&token->references, 1);
    cache->slots[at].fingerprint = *fingerprint;
    cache->slots[at].token = token;
    latch_release(&cache->latch);
    remit_token_free(replaced);
}
