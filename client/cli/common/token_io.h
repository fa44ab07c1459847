/* Where a subcommand's token comes from, and where a new one goes. */
#ifndef CLI_COMMON_TOKEN_IO_H
#define CLI_COMMON_TOKEN_IO_H

#include "program/options.h"
#include "verify/verifier.h"

extern const struct flag token_input_flags[];
extern const struct flag token_output_flags[];

/* An authenticated token, which may be expired or revoked, and where it came from. */
struct loaded_token {
    remit_token *token;
    struct token_source source;
};

/* Authenticates the token that the options or the environment name, for a decision to follow. */
MUST_CHECK remit_status token_load(const struct options *options, struct loaded_token *out,
                                   remit_error *err);
void loaded_token_clear(struct loaded_token *loaded);

/* The absolute path of a token's file. It stays NULL unless `typed` is one that can be renewed. */
MUST_CHECK remit_status token_find_followed(const char *typed, char **out, remit_error *err);

/* Refuses an -o that cannot be written, so that no token is minted only to be lost. */
MUST_CHECK remit_status token_check_destination(const struct options *options, remit_error *err);

/* Writes the token to -o or to standard output, and warns about likely mistakes in its scope. */
MUST_CHECK remit_status token_deliver(const struct options *options, const char *token,
                                      remit_error *err);

#endif
