/*
 * A lock on something that only saves work. Whoever finds it taken does the work instead, so
 * nothing ever waits, not even a child that was forked while another thread held it.
 */
#ifndef BASE_LATCH_H
#define BASE_LATCH_H

#include "base/common.h"

#include <stdatomic.h>

/* Zero is free. */
struct latch {
    atomic_bool is_taken;
};

static inline MUST_CHECK bool latch_take(struct latch *latch)
{
    return !atomic_exchange_explicit(&latch->is_taken, true, memory_order_acquire);
}

static inline void latch_release(struct latch *latch)
{
    atomic_store_explicit(&latch->is_taken, false, memory_order_release);
}

#endif
