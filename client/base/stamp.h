/* Telling that a file has not changed, without reading it again. */
#ifndef BASE_STAMP_H
#define BASE_STAMP_H

#include "base/common.h"

#include <sys/stat.h>

struct stamp {
    bool is_settled; /* the file is old enough that any change to it would get another time */
    dev_t device;
    ino_t inode;
    struct timespec changed;
};

/* Take it before reading the file. One that cannot be taken equals no other. */
struct stamp stamp_take(const char *path);

bool stamp_equal(const struct stamp *a, const struct stamp *b);

#endif
