#include "cli/request/local_sandboxes.h"

#include "cli/common/output.h"
#include "sandbox/state/holders.h"
#include "verify/state/home.h"

void local_sandboxes_end(const char *home, const json_t *selectors, json_t *ended)
{
    SCOPED_STRING found = NULL;
    remit_error error;
    if (home_find(home, &found, &error) != REMIT_OK ||
        holders_revoke(found, selectors, ended, &error) != REMIT_OK)
        output_warning("a sandbox on this host may still run: %s", error.message);
}
