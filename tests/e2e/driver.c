/*
 * Makes the library calls that no other program does, for the tests. The token is REMIT_TOKEN.
 *
 *   driver mint REQUEST             driver list FILTER LAST_TASK
 *   driver read PATH                driver third-party ID KEY
 *   driver discharge ID KEY REQUEST driver bind DISCHARGE
 *   driver run LINE OUTPUT_FILE     driver request REQUEST
 *   driver collect ID SECONDS       driver renew ID SECONDS
 *   driver sandbox update|stop      driver wait REQUEST
 */
#define _POSIX_C_SOURCE 200809L /* test_install.py builds this as strict C99 */

#include <remit/service.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int print_grant(const char *grant, void *last)
{
    puts(grant);
    return strstr(grant, last) != NULL;
}

static remit_status request_and_wait(remit_service *service, const char *request, char **out,
                                     char **id, remit_error *err)
{
    remit_status status = remit_service_request(service, request, out, id, NULL, err);
    while (status == REMIT_OK && *out == NULL)
        status = remit_service_collect(service, *id, 10, out, err);
    return status;
}

static remit_status call_service(char *const words[], char **out, remit_error *err)
{
    remit_service *service = NULL;
    char *id = NULL;
    remit_status status = remit_service_open(NULL, NULL, NULL, &service, err);
    if (status == REMIT_OK && strcmp(words[0], "list") == 0)
        status = remit_service_list(service, words[1], print_grant, words[2], err);
    else if (status == REMIT_OK && strcmp(words[0], "request") == 0)
        status = remit_service_request(service, words[1], out, NULL, &id, err);
    else if (status == REMIT_OK && strcmp(words[0], "wait") == 0)
        status = request_and_wait(service, words[1], out, &id, err);
    else if (status == REMIT_OK && strcmp(words[0], "collect") == 0)
        status = remit_service_collect(service, words[1], (unsigned)strtoul(words[2], NULL, 10),
                                       out, err);
    else if (status == REMIT_OK && strcmp(words[0], "renew") == 0)
        status = remit_service_renew(service, words[1], (unsigned)strtoul(words[2], NULL, 10), out,
                                     &id, err);
    else if (status == REMIT_OK)
        status = remit_service_mint(service, words[1], out, &id, err);
    if (id != NULL)
        puts(id);
    remit_string_free(id);
    remit_service_free(service);
    return status;
}

static remit_status verify(const char *text, remit_token **token, remit_error *err)
{
    remit_verifier *verifier = NULL;
    remit_status status = remit_verifier_open(NULL, &verifier, err);
    if (status == REMIT_OK)
        status = remit_verify(verifier, text, strlen(text), token, err);
    remit_verifier_free(verifier);
    return status;
}

static remit_status check_read(const char *text, const char *path, remit_error *err)
{
    remit_token *token = NULL;
    remit_status status = verify(text, &token, err);
    if (status == REMIT_OK)
        status = remit_check_read(token, path, err);
    if (status == REMIT_OK)
        puts(remit_token_user(token));
    remit_token_free(token);
    return status;
}

static void print_notice(const char *message, void *label)
{
    (void)printf("%s: %s\n", (const char *)label, message);
}

/* Twice, because a run must leave the token and the caller as they were. */
static remit_status run_line(const char *text, const char *line, const char *output,
                             remit_error *err)
{
    int fd = open(output, O_WRONLY | O_CREAT | O_APPEND, 0600);
    const remit_run_options options = {
        .stdio = (int[]){-1, fd, fd}, .notify = print_notice, .context = "notice"};
    remit_token *token = NULL;
    remit_status status = verify(text, &token, err);
    for (int i = 0, wait_status = 0; i < 2 && status == REMIT_OK; i++) {
        status = i == 0 ? remit_run_shell(token, line, &options, &wait_status, err)
                        : remit_run(token, (const char *[]){"bash", "-c", line, NULL}, &options,
                                    &wait_status, err);
        if (status == REMIT_OK)
            (void)printf("exit %d\n", WEXITSTATUS(wait_status));
    }
    remit_token_free(token);
    close(fd);
    return status;
}

static remit_status tell_sandbox(const char *text, const char *verb, remit_error *err)
{
    remit_token *token = NULL;
    remit_status status = verify(text, &token, err);
    if (status == REMIT_OK)
        status = strcmp(verb, "stop") == 0 ? remit_sandbox_stop(token, err)
                                           : remit_sandbox_update(token, err);
    remit_token_free(token);
    return status;
}

static remit_status run(const char *token, char *const words[], char **out, remit_error *err)
{
    const unsigned char *key = (const unsigned char *)words[2];
    if (strcmp(words[0], "read") == 0)
        return check_read(token, words[1], err);
    if (strcmp(words[0], "run") == 0)
        return run_line(token, words[1], words[2], err);
    if (strcmp(words[0], "sandbox") == 0)
        return tell_sandbox(token, words[1], err);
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
    const char *preload = getenv("DRIVER_SETS_LD_PRELOAD");
    if (preload != NULL && setenv("LD_PRELOAD", preload, 1) != 0)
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
