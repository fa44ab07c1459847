/*
 * Revokes the tasks that a harness leaves behind when it is killed. The package sends a line "+ID"
 * as each starts, and "-ID" once it has revoked it.
 */
#include "cli/binding/binding.h"

#include "cli/common/output.h"
#include "cli/task/harness_calls.h"

#include <stdio.h>

/* It starts no service, since the home may be removed along with the harness. */
static remit_status binding_watch(const struct options *options, remit_error *err)
{
    json_auto_t *live = json_object();
    char line[2 * ID_SIZE];
    while (fgets(line, sizeof line, stdin) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (line[0] == '-')
            json_object_del(live, line + 1);
        else if (line[0] == '+' && json_object_set_new(live, line + 1, json_true()) != 0)
            return FAIL_MEMORY(err);
    }
    remit_error failure = {REMIT_OK};
    for (void *at = json_object_iter(live); at != NULL; at = json_object_iter_next(live, at)) {
        const remit_status status = harness_revoke(options, json_object_iter_key(at), err);
        if (status != REMIT_OK && status != REMIT_NOT_FOUND)
            failure = *err;
    }
    if (failure.status != REMIT_OK)
        output_warning("a task of a harness that has ended is not revoked: %s", failure.message);
    return REMIT_OK;
}

const struct command binding_watch_command = {.name = "watch", .run = binding_watch};
