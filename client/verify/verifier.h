/* Verifiers and verified tokens. Neither changes once it is made, so threads may share them. */
#ifndef VERIFY_VERIFIER_H
#define VERIFY_VERIFIER_H

#include "state/key_set.h"
#include "token/claims.h"

#include <stdatomic.h>

struct remit_verifier {
    atomic_size_t references; /* its owner's, and one for each token */
    char *home;               /* its real path */
    struct scope reserved; /* denies for Remit's home, and the files that the environment names */
};

struct remit_token {
    remit_verifier *verifier;
    struct held held;
    char prefix[ID_SIZE];  /* the id of all of it */
    struct scope reserved; /* denies for the file that it came from */
};

/*
 * Proves that a token is authentic, and no more: it may be dead, and no receipt is left. `path` is
 * the file that it came from, or NULL.
 */
MUST_CHECK remit_status token_authenticate(remit_verifier *verifier, struct span text,
                                           const char *path, remit_token **out, remit_error *err);

/* remit_token_load, but a dead token is left for the next decision to refuse, with its action. */
MUST_CHECK remit_status token_load_for_action(remit_verifier *verifier, const char *path,
                                              remit_token **out, remit_error *err);

/* Where a token's text came from. */
struct token_source {
    struct buffer text;
    const char *path; /* borrowed; NULL if it came from REMIT_TOKEN */
};

/* The file `path`, else REMIT_TOKEN_FILE, else REMIT_TOKEN. The file "-" is standard input. */
MUST_CHECK remit_status token_source_read(const char *path, struct token_source *out,
                                          remit_error *err);
void token_source_clear(struct token_source *source);

#endif
