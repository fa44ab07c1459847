/* No supervisor sees what a harness's own tools write, so the hook keeps it for undo. */
#ifndef CLI_REMIT_HOOK_UNDO_H
#define CLI_REMIT_HOOK_UNDO_H

#include "adapters/hook/hook.h"

/* For a call that is permitted. */
MUST_CHECK remit_status hook_keep_for_undo(const struct hook_call *call, bool keeps_content,
                                           remit_error *err);

/* Adds what a writing tool will leave in the file at the real `path`, if that can be told. */
bool hook_predict_content(const struct hook_call *call, const char *path, struct buffer *out);

#endif
