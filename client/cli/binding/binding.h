/*
 * remit-binding does for the Python and Node packages whatever waits or starts a process:
 *
 *   remit-binding CHANNEL OPERATION [FLAGS] [-- OPERANDS]
 *
 * CHANNEL is the number of a socket, or 0 for standard input and output. An operation that needs a
 * token reads a message from it. Results are lines of JSON on standard output, and the last line on
 * the channel is {"outcome": {"status", "cause", "reason"}}. Warnings go to standard error.
 */
#ifndef CLI_BINDING_BINDING_H
#define CLI_BINDING_BINDING_H

#include "cli/common/command.h"
#include "verify/verifier.h"

/*
 * Strings that each end in a NUL, and then an empty one: a token, the file that it came from or
 * "-", and whatever else the operation takes. So no secret is in an argument list.
 */
struct binding_message {
    struct buffer bytes;
    char **fields; /* NULL-terminated */
    remit_token *token;
};

enum {
    FIELD_TOKEN,
    FIELD_SOURCE,
    FIELD_REST
};

/* The token is authentic, and may be expired or revoked. */
MUST_CHECK remit_status binding_message_read(const struct options *options,
                                             struct binding_message *out, remit_error *err);
void binding_message_clear(struct binding_message *message);

void binding_set_channel(int channel);
MUST_CHECK remit_status binding_report(remit_status status, remit_error *err);

/* The file in which `share` puts the newest token of a grant's line. It may not exist. */
MUST_CHECK remit_status renewed_file_find(const char *home, const char *grant_id, char **out,
                                          remit_error *err);

/* The same, and makes it empty if it is absent, since a sandbox follows only a file that exists. */
MUST_CHECK remit_status renewed_file_make(const remit_token *token, char **out, remit_error *err);

extern const struct command binding_run_command;
extern const struct command binding_stop_command;
extern const struct command binding_share_command;
extern const struct command binding_carry_command;
extern const struct command binding_keep_command;

#endif
