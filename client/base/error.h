/*
 * The one error convention: return a remit_status, and explain a failure in `err`, which may be
 * NULL. Messages may quote untrusted text, because every message is escaped and redacted here.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/common.h"

#include <stdarg.h>

/* Returns from the calling function unless `call` succeeds. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        remit_status tried_ = (call);                                                              \
        if (tried_ != REMIT_OK)                                                                    \
            return tried_;                                                                         \
    } while (0)

/* TRY, with a prefix such as a file or field name put before the message. */
#define TRY_AT(call, err, ...)                                                                     \
    do {                                                                                           \
        remit_status tried_ = (call);                                                              \
        if (tried_ != REMIT_OK) {                                                                  \
            error_locate(err, __VA_ARGS__);                                                        \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

/* These are macros so that the compiler and analysers can see which status comes back. */
#define FAIL(err, status, ...) (error_set(err, status, 0, __VA_ARGS__), (remit_status)(status))
#define FAIL_ERRNO(err, status, ...)                                                               \
    (error_set(err, status, errno, __VA_ARGS__), (remit_status)(status))
#define FAIL_INPUT(err, ...) FAIL(err, REMIT_INVALID_INPUT, __VA_ARGS__)
#define FAIL_NULL(err) FAIL_INPUT(err, "a required argument is NULL")
#define FAIL_MEMORY(err) FAIL(err, REMIT_NO_MEMORY, "out of memory")

/* In `os_error`, beside REMIT_DENIED: why the token itself is refused. See remit_error_cause. */
enum {
    CAUSE_REVOKED = EKEYREVOKED,
    CAUSE_STALE = EKEYREJECTED, /* the host has no fresh revocation list */
    CAUSE_USED_UP = EKEYEXPIRED
};

/* Such a failure says nothing of the file or the kernel feature that was asked for. */
static inline bool os_error_is_fault(int os_error)
{
    return os_error == ENOMEM || os_error == EMFILE || os_error == ENFILE || os_error == ENOBUFS ||
           os_error == EAGAIN || os_error == EIO;
}

/* A non-zero `os_error` adds its description to the message. */
PRINTF(4, 5)
void error_set(remit_error *err, remit_status status, int os_error, const char *format, ...);

/* Formats an escaped and redacted line that is not an error, such as a warning. */
PRINTF(2, 0) void error_format(remit_error *out, const char *format, va_list arguments);

/* Puts a prefix and ": " before the message. */
PRINTF(2, 3) void error_locate(remit_error *err, const char *format, ...);

/*
 * Changes a failure's status to `as`: bad input inside a token, say, is an invalid token. Success
 * and REMIT_NO_MEMORY are left alone.
 */
static inline remit_status error_recast(remit_status status, remit_status as, remit_error *err)
{
    if (status == REMIT_OK || status == REMIT_NO_MEMORY)
        return status;
    if (err != NULL)
        err->status = as;
    return as;
}

/* Sets one of the CAUSE_ values, if `status` is a denial. */
static inline remit_status error_set_cause(remit_status status, int cause, remit_error *err)
{
    if (status == REMIT_DENIED && err != NULL)
        err->os_error = cause;
    return status;
}

static inline bool error_is_stale(remit_status status, const remit_error *err)
{
    return status == REMIT_DENIED && err->os_error == CAUSE_STALE;
}

#endif
