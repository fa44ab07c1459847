/*
 * The data that lasts from one task of a project to the next. `data` is
 * {"directory","harness","keep":[PATTERN],"caches":[NAME]}. What "keep" matches is copied, and of
 * two tasks' copies the newer file stays. A cache is moved, so only one task at a time has it.
 * All of it is an agent's work: no link is followed, and its size is bounded.
 */
#ifndef ADAPTERS_PROFILE_LASTING_DATA_H
#define ADAPTERS_PROFILE_LASTING_DATA_H

#include "base/document.h"

/* Puts it into a task's new `home`, and notes in `data` what lasting_data_save() must know. */
MUST_CHECK remit_status lasting_data_restore(json_t *data, const char *home, remit_error *err);

/* Once nothing runs in `home`. After a failure it has still saved all that it could. */
MUST_CHECK remit_status lasting_data_save(const json_t *data, const char *home, remit_error *err);

#endif
