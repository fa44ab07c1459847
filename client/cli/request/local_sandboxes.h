/* No feed reaches a sandbox whose token has expired, or any sandbox while the service is down. */
#ifndef CLI_REQUEST_LOCAL_SANDBOXES_H
#define CLI_REQUEST_LOCAL_SANDBOXES_H

#include "base/document.h"

/* As holders_revoke, but a failure is a warning. A NULL `home` is the default one. */
void local_sandboxes_end(const char *home, const json_t *selectors, json_t *ended);

#endif
