/*
 * Changing a view while its commands run. The supervisor asks, one request at a time, and init
 * answers with MESSAGE_READY or MESSAGE_FAILED.
 */
#ifndef SANDBOX_RUNTIME_UPDATE_H
#define SANDBOX_RUNTIME_UPDATE_H

#include "base/error.h"

/* Hides `path` from now on. */
MUST_CHECK remit_status update_mask(int channel, const char *path, remit_error *err);

/* Shows at `path`, which is a mount of its own, what the host has there now, or nothing. */
MUST_CHECK remit_status update_attach(int channel, const char *path, remit_error *err);

/* A mount of the host's `path` that is not yet attached, with these MOUNT_ATTR_ flags. */
MUST_CHECK remit_status update_copy_from_host(const char *path, uint64_t attributes, int *tree,
                                              remit_error *err);

#endif
