/* The connection to the service that a subcommand makes. */
#ifndef CLI_REMOTE_H
#define CLI_REMOTE_H

#include "base/options.h"
#include "service/call.h"
#include "state/home.h"

struct remote {
    remit_service *service;
};

/* `home_key` is the key to use unless REMIT_KEY_FILE names another. */
static inline MUST_CHECK remit_status remote_open(const struct options *options,
                                                  const char *home_key, struct remote *out,
                                                  remit_error *err)
{
    return service_connect(options_value(options, "home"), NULL, NULL, home_key, &out->service,
                           err);
}

static inline void remote_clear(struct remote *remote)
{
    remit_service_free(remote->service);
}

#endif
