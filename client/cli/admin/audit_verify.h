/* The verbs of `remit audit` for the log's integrity: verify, export, checkpoint and key. */
#ifndef CLI_ADMIN_AUDIT_VERIFY_H
#define CLI_ADMIN_AUDIT_VERIFY_H

#include "program/options.h"

MUST_CHECK remit_status audit_verify(const struct options *options, remit_error *err);
MUST_CHECK remit_status audit_export(const struct options *options, remit_error *err);
MUST_CHECK remit_status audit_checkpoint(const struct options *options, remit_error *err);
MUST_CHECK remit_status audit_public_key(const struct options *options, remit_error *err);

#endif
