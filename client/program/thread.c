#include "program/thread.h"

#include <pthread.h>

bool thread_start(void *(*work)(void *), void *context)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, work, context);
    return errno == 0 && pthread_detach(thread) == 0;
}

bool thread_start_with(void *(*work)(void *), const void *context, size_t size)
{
    void *copy = malloc(size);
    if (copy != NULL && thread_start(work, memcpy(copy, context, size)))
        return true;
    free(copy);
    return false;
}
