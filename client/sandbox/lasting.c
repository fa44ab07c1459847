#include "sandbox/run.h"

remit_status lasting_update(const remit_token *token, const char *token_text, const uint16_t *ports,
                            remit_error *err)
{
    (void)token, (void)token_text, (void)ports, (void)err;
    return REMIT_OK;
}

remit_status remit_sandbox_update(const remit_token *token, remit_error *err)
{
    return lasting_update(token, NULL, NULL, err);
}

remit_status remit_sandbox_stop(const remit_token *token, remit_error *err)
{
    return lasting_update(token, NULL, NULL, err);
}
