/* Threads that nobody joins. */
#ifndef PROGRAM_THREAD_H
#define PROGRAM_THREAD_H

#include "base/common.h"

/* False, with errno set, if it cannot be started. */
MUST_CHECK bool thread_start(void *(*work)(void *), void *context);

/* The same with a copy of `context`, which the thread frees. */
MUST_CHECK bool thread_start_with(void *(*work)(void *), const void *context, size_t size);

#endif
