#include "cli/task/task_approval.h"

#include "cli/common/output.h"
#include "cli/request/mint.h"

#include <signal.h>

static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static volatile sig_atomic_t caught;

static void note_signal(int number)
{
    caught = number;
}

/* A signal that is ignored stays so. */
static void replace_handlers(sighandler_t from, sighandler_t to)
{
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == from)
            sigaction(signals[i], &(struct sigaction){.sa_handler = to, .sa_flags = SA_RESTART},
                      NULL);
    }
}

static remit_status withdraw(remit_service *service, const char *id, struct task_mint *mint,
                             remit_error *err)
{
    /* A renewal that was approved meanwhile is left, since its line would go with it. */
    if (mint->renews != NULL && mint->token == NULL)
        TRY(remit_service_collect(service, id, 0, &mint->token, err));
    if (mint->renews != NULL && mint->token != NULL)
        return FAIL(err, REMIT_CONFLICT, "it was approved, and its token is dropped");
    return remit_service_revoke(service, id, err);
}

remit_status task_await_approval(const struct options *options, remit_service *service,
                                 const char *id, struct task_mint *mint, remit_error *err)
{
    replace_handlers(SIG_DFL, note_signal);
    const remit_status status = mint_wait(options, service, id, &caught, &mint->token, err);
    replace_handlers(note_signal, SIG_DFL);
    if (caught == 0)
        return status;
    if (withdraw(service, id, mint, err) == REMIT_OK)
        output_note("request %s is withdrawn", id);
    else
        output_warning("request %s is not withdrawn: %s", id, err->message);
    (void)raise(caught);
    return FAIL(err, REMIT_DENIED, "the wait for request %s was interrupted", id);
}
