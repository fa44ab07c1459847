/*
 * Preloaded into remit and all its helpers, to fail one allocation or system call at a time.
 * faults_support.py drives it through the file that FAULTS_FILE names.
 */
#ifndef E2E_INJECTOR_H
#define E2E_INJECTOR_H

#include <dlfcn.h>
#include <stdbool.h>

#define REPLACES __attribute__((visibility("default")))

/* The function that this library hides. */
#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *next;                                                                         \
        if (next == NULL)                                                                          \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        next;                                                                                      \
    })

/* The errnos that a call can give, the likeliest first. */
#define CAUSES(...) ((const int[]){__VA_ARGS__, 0})

/* Must the replaced function that asks fail now? If so, errno is one of `causes`. */
#define STRIKES(name, causes) fault_strikes(name, causes, __builtin_return_address(0))
bool fault_strikes(const char *name, const int causes[], const void *caller);

#endif
