/* The system-call filter as the kernel takes it. The build makes it from filter_rules.c. */
#ifndef SANDBOX_RUNTIME_FILTER_H
#define SANDBOX_RUNTIME_FILTER_H

#include <linux/filter.h>

/* What a variant refuses besides. The bits make its index. */
enum {
    FILTER_SET_GROUP_ID = 1,
    FILTER_GROUP_SIGNALS = 2,
    FILTER_OF_CHANGES = 4, /* no variant: the second filter, which sends calls to the supervisor */
    FILTER_VARIANTS = 5
};

extern const struct sock_fprog sandbox_filters[FILTER_VARIANTS];

#endif
