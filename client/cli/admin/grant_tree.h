/* A grant's delegations as a tree, with what each holder was granted beside what it used. */
#ifndef CLI_ADMIN_GRANT_TREE_H
#define CLI_ADMIN_GRANT_TREE_H

#include "base/document.h"

/* `grant` is the answer of GET /v1/grants/ID. */
MUST_CHECK remit_status grant_tree_print(const json_t *grant, remit_error *err);

/* What became of a receipt's action, in words that claim no more than is known. */
const char *receipt_outcome(const json_t *receipt);

#endif
