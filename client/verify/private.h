/*
 * The layout of verifiers and tokens, for the files that build them or use their caches. Other code
 * uses the accessors in verifier.h.
 */
#ifndef VERIFY_PRIVATE_H
#define VERIFY_PRIVATE_H

#include "verify/cache.h"
#include "verify/state/revocations.h"
#include "verify/state/spool.h"
#include "verify/verifier.h"

struct remit_verifier {
    atomic_size_t references; /* its owner's, and one for each token */
    char *home;               /* its real path */
    struct scope reserved; /* denies for Remit's home, and the files that the environment names */
    char *keys_path;
    char *revocations_path;
    struct cache cache;
    struct spool_writer writer;
    struct change_writer changes;
};

/* A version of the revocation list that does not revoke the token. */
struct checked_list {
    struct file_version version;
    struct feed_state mark;
    int64_t written_at;
};

/* Once it is verified, only `references` and the cached `checked_list` change. */
struct remit_token {
    atomic_size_t references; /* one for each time that it was returned, and one for the cache */
    struct trylock lock;      /* guards `checked_list` */
    struct checked_list checked_list;
    remit_verifier *verifier;
    struct parsed_token parsed;
    char prefix[ID_SIZE];     /* the prefix id of the whole token */
    struct scope reserved;    /* denies for the file that it came from */
    char pass[HASH_HEX_SIZE]; /* see token_pass() */
    bool use_counted;         /* the pass was in the environment, so its run has spent the use */
};

/* Drops one reference. */
void verifier_release(remit_verifier *verifier);

/* Adds denies for each link on the way to `path`, and last for its real path. NULL adds none. */
MUST_CHECK remit_status reserved_add(struct scope *reserved, const char *path, remit_error *err);

#endif
