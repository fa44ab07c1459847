/* checker KIND WORDS...: makes one check through the C library, and prints its cause or "ok". */
#include <remit/remit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static remit_status check(const remit_token *token, const char *kind, char *const words[],
                          remit_error *err)
{
    static const struct {
        const char *kind;
        remit_status (*check)(const remit_token *, const char *, remit_error *);
    } plain[] = {{"read", remit_check_read},   {"write", remit_check_write},
                 {"shell", remit_check_shell}, {"url", remit_check_url},
                 {"env", remit_check_env},     {"credential", remit_check_credential}};
    for (size_t i = 0; i < sizeof plain / sizeof plain[0]; i++)
        if (strcmp(kind, plain[i].kind) == 0)
            return plain[i].check(token, words[0], err);
    if (strcmp(kind, "exec") == 0)
        return remit_check_exec(token, (const char *const *)words, err);
    if (strcmp(kind, "net") == 0)
        return remit_check_net(token, words[0], (uint16_t)strtoul(words[1], NULL, 10), err);
    if (strcmp(kind, "http") == 0)
        return remit_check_http(token, words[0], words[1], err);
    return remit_check_tool(token, words[0], words[1], err);
}

int main(int argc, char *argv[])
{
    remit_verifier *verifier = NULL;
    remit_token *token = NULL;
    remit_error err;
    if (argc < 3)
        return 2;
    remit_status status = remit_verifier_open(NULL, &verifier, &err);
    if (status == REMIT_OK)
        status = remit_token_load(verifier, NULL, &token, &err);
    if (status == REMIT_OK)
        status = check(token, argv[1], argv + 2, &err);
    remit_token_free(token);
    remit_verifier_free(verifier);
    return puts(status == REMIT_OK ? "ok" : remit_error_cause(&err)) < 0;
}
