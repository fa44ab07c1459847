/* writer read|tool FIRST COUNT: makes checks as fast as it can. Each read has another path. */
#include <remit/remit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static remit_status check(const remit_token *token, const char *kind, long number, remit_error *err)
{
    if (strcmp(kind, "tool") == 0)
        return remit_check_tool(token, "deploy/release", "{\"replicas\":2}", err);
    char path[128];
    (void)snprintf(path, sizeof path,
                   "/srv/storefront/packages/web/node_modules/package-%ld/lib/module-%ld.js",
                   number / 20, number % 20);
    return remit_check_read(token, path, err);
}

int main(int argc, char **argv)
{
    remit_verifier *verifier = NULL;
    remit_token *token = NULL;
    remit_error error;
    if (argc != 4)
        return 2;
    const long first = strtol(argv[2], NULL, 10);
    const long end = first + strtol(argv[3], NULL, 10);
    remit_status status = remit_verifier_open(NULL, &verifier, &error);
    if (status == REMIT_OK)
        status = remit_token_load(verifier, NULL, &token, &error);
    for (long number = first; number < end && status == REMIT_OK; number++)
        status = check(token, argv[1], number, &error);
    remit_token_free(token);
    remit_verifier_free(verifier);
    if (status != REMIT_OK)
        (void)fprintf(stderr, "%s\n", error.message);
    return status != REMIT_OK;
}
