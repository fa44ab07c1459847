/* The parts of `remit policy` that have files of their own. */
#ifndef CLI_ADMIN_POLICY_LINT_H
#define CLI_ADMIN_POLICY_LINT_H

#include "program/options.h"

MUST_CHECK remit_status policy_lint_files(const struct options *options, remit_error *err);

#endif
