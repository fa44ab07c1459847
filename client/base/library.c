/* The public calls that belong to no module. */
#include "base/common.h"

const char *remit_version(void)
{
    return REMIT_VERSION;
}

const char *remit_status_name(remit_status status)
{
    static const char *const names[] = {
        [REMIT_OK] = "ok",
        [REMIT_DENIED] = "denied",
        [REMIT_INVALID_TOKEN] = "invalid_token",
        [REMIT_EXPIRED] = "expired",
        [REMIT_INVALID_INPUT] = "invalid_input",
        [REMIT_NOT_FOUND] = "not_found",
        [REMIT_CONFLICT] = "conflict",
        [REMIT_SETUP] = "setup",
        [REMIT_SYSTEM] = "system",
        [REMIT_NO_MEMORY] = "no_memory",
        [REMIT_UNAVAILABLE] = "unavailable",
    };
    return (size_t)status < COUNT(names) ? names[status] : "unknown";
}

void remit_string_free(char *string)
{
    string_clear(&string);
}
