/* The console's files, which cmake/embed.cmake builds into the program. */
#ifndef CONSOLE_ASSETS_H
#define CONSOLE_ASSETS_H

#include <stddef.h>

/* It ends with a NULL name. */
extern const struct asset {
    const char *name;
    const unsigned char *bytes;
    size_t len;
} console_assets[];

#endif
