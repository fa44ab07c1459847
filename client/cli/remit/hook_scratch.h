/* Files in the sandbox's /tmp, for a harness's own tools. */
#ifndef CLI_REMIT_HOOK_SCRATCH_H
#define CLI_REMIT_HOOK_SCRATCH_H

#include "adapters/hook/hook.h"

/* For `read_scratch` in struct hook_call. */
MUST_CHECK remit_status hook_read_scratch(const struct hook_call *call, const char *path,
                                          struct buffer *out, remit_error *err);

/* After a permit: writes into the sandbox what the tool is about to write to each copy. */
MUST_CHECK remit_status hook_write_scratch(const struct hook_call *call, remit_error *err);

#endif
