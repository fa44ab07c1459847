/* What this host offers of what the sandbox needs. Each probe tries the real thing in a child. */
#ifndef SANDBOX_RUNTIME_PROBE_H
#define SANDBOX_RUNTIME_PROBE_H

#include "base/error.h"

MUST_CHECK remit_status probe_namespaces(remit_error *err);
MUST_CHECK remit_status probe_mounts(remit_error *err);
MUST_CHECK remit_status probe_filter(remit_error *err);

/* Can a supervisor receive a command's calls, and read their arguments? */
MUST_CHECK remit_status probe_supervision(remit_error *err);

#endif
