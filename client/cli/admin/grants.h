/* Rows of a two-column table that describe a grant, or a request for one. */
#ifndef CLI_ADMIN_GRANTS_H
#define CLI_ADMIN_GRANTS_H

#include "cli/common/output.h"

/* Each of the NULL-terminated `fields` that it has. */
void grant_add_fields(struct table *table, const json_t *grant, const char *const fields[]);

/* The user and its proof, the task, the agent, the audience and the client. */
void grant_add_identity(struct table *table, const json_t *grant);

/* All that its token may and may not do. */
void grant_add_scope(struct table *table, const json_t *grant);

#endif
