/* Prints the median microseconds of the check that guarded.py and guarded.mjs make. */
#include <remit/remit.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    CALLS = 40, /* few, so that most turns are not interrupted */
    TURNS = 401
};

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    remit_verifier *verifier = NULL;
    remit_token *token = NULL;
    remit_error error;
    double times[TURNS];
    remit_status status = remit_verifier_open(NULL, &verifier, &error);
    if (status == REMIT_OK)
        status = remit_token_load(verifier, NULL, &token, &error);
    for (int turn = 0; turn < TURNS; turn++) {
        const double start = microseconds();
        for (int call = 0; call < CALLS && status == REMIT_OK; call++)
            status = remit_check_tool(token, "deploy/release",
                                      "{\"replicas\":2,\"environment\":\"staging\"}", &error);
        times[turn] = (microseconds() - start) / CALLS;
    }
    remit_token_free(token);
    remit_verifier_free(verifier);
    qsort(times, TURNS, sizeof *times, compare);
    return status != REMIT_OK || printf("%f\n", times[TURNS / 2]) < 0;
}
