/*
 * Makes the library calls that no other program does, for the tests. The token is REMIT_TOKEN.
 *
 *   driver mint REQUEST             driver list FILTER LAST_TASK
 *   driver read PATH                driver third-party ID KEY
 *   driver discharge ID KEY REQUEST driver bind DISCHARGE
 */
#include <remit/service.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_grant(const char *grant, void *last)
{
    puts(grant);
    return strstr(grant, last) != NULL;
}

static remit_status call_service(char *const words[], char **out, remit_error *err)
{
    remit_service *service = NULL;
    char *id = NULL;
    remit_status status = remit_service_open(NULL, NULL, NULL, &service, err);
    if (status == REMIT_OK && strcmp(words[0], "list") == 0)
        status = remit_service_list(service, words[1], print_grant, words[2], err);
    else if (status == REMIT_OK)
        status = remit_service_mint(service, words[1], out, &id, err);
    if (id != NULL)
        puts(id);
    remit_string_free(id);
    remit_service_free(service);
    return status;
}

static remit_status check_read(const char *text, const char *path, remit_error *err)
{
    remit_verifier *verifier = NULL;
    remit_token *token = NULL;
    remit_status status = remit_verifier_open(NULL, &verifier, err);
    if (status == REMIT_OK)
        status = remit_verify(verifier, text, strlen(text), &token, err);
    if (status == REMIT_OK)
        status = remit_check_read(token, path, err);
    if (status == REMIT_OK)
        puts(remit_token_user(token));
    remit_token_free(token);
    remit_verifier_free(verifier);
    return status;
}

static remit_status run(const char *token, char *const words[], char **out, remit_error *err)
{
    const unsigned char *key = (const unsigned char *)words[2];
    if (strcmp(words[0], "read") == 0)
        return check_read(token, words[1], err);
    if (strcmp(words[0], "third-party") == 0)
        return remit_add_third_party_caveat(token, strlen(token), "party.test", words[1], key, out,
                                            err);
    if (strcmp(words[0], "discharge") == 0)
        return remit_discharge_create(words[1], key, words[3], out, err);
    if (strcmp(words[0], "bind") == 0)
        return remit_discharge_bind(token, strlen(token), words[1], strlen(words[1]), out, err);
    return call_service(words, out, err);
}

int main(int argc, char *argv[])
{
    if (argc < 3)
        return 2;
    const char *token = getenv("REMIT_TOKEN");
    char *out = NULL;
    remit_error err;
    remit_status status = run(token != NULL ? token : "", argv + 1, &out, &err);
    if (status != REMIT_OK)
        (void)fprintf(stderr, "%s: %s\n", remit_status_name(status), err.message);
    else if (out != NULL)
        puts(out);
    remit_string_free(out);
    return status != REMIT_OK;
}
