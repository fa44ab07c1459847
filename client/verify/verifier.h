/* Verifiers and verified tokens. Only what they remember changes, under latches, so threads may
 * share them. */
#ifndef VERIFY_VERIFIER_H
#define VERIFY_VERIFIER_H

#include "base/hash.h"
#include "state/revocations.h"
#include "state/spool.h"
#include "token/claims.h"
#include "verify/cache.h"

/* `remit task` repeats REMIT_TOKEN_FILE in it, for harnesses that withhold any *TOKEN* variable. */
#define TASK_FILE_VARIABLE "REMIT_TASK_FILE"
#define PASS_VARIABLE "REMIT_PASS"

struct remit_verifier {
    atomic_size_t references; /* its owner's, and one for each token */
    char *home;               /* its real path */
    struct scope reserved; /* denies for Remit's home, and the files that the environment names */
    char *keys_path;
    char *revocations_path;
    struct cache cache;
    struct spool_writer writer;
};

/* The last revocation list in which a token was not found. */
struct clearance {
    struct stamp stamp;
    struct feed_mark mark;
    int64_t written_at;
};

struct remit_token {
    atomic_size_t references; /* one for each time that it was given out, and one for the cache */
    struct latch latch;
    struct clearance clearance;
    remit_verifier *verifier;
    struct held held;
    char prefix[ID_SIZE];  /* the id of all of it */
    struct scope reserved; /* denies for the file that it came from */
    /* The use that receipts get where nothing is done and so nothing is spent, or NULL. */
    const char *only_asks;
    /* With `uses`: the proof that a run gives to the tools that it starts, and whether it was
     * shown. */
    char pass[HASH_HEX_SIZE];
    bool is_paid;
};

/*
 * Proves that a token is authentic, and no more: it may be dead, and no receipt is left. `path` is
 * the file that it came from, or NULL.
 */
MUST_CHECK remit_status token_authenticate(remit_verifier *verifier, struct span text,
                                           const char *path, remit_token **out, remit_error *err);

/* Where a token's text came from. */
struct token_source {
    struct buffer text;
    const char *path; /* borrowed; NULL if it came from REMIT_TOKEN */
};

/* The file `path`, or the one that the environment names, or NULL. */
const char *token_source_path(const char *path);

/* The file `path`, else REMIT_TOKEN_FILE, REMIT_TOKEN or REMIT_TASK_FILE. "-" is standard input. */
MUST_CHECK remit_status token_source_read(const char *path, struct token_source *out,
                                          remit_error *err);
void token_source_clear(struct token_source *source);

/* remit_token_load, but a dead token is left for the next decision to refuse, with its action. */
MUST_CHECK remit_status token_load_for_action(remit_verifier *verifier, const char *path,
                                              struct token_source *source, remit_token **out,
                                              remit_error *err);

#endif
