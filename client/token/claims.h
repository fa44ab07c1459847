/* What a token's caveats say. Reading them proves nothing: see chain.h and seal.h. */
#ifndef TOKEN_CLAIMS_H
#define TOKEN_CLAIMS_H

#include "base/secret.h"
#include "scope/rules.h"
#include "token/seal.h"

/* The caveats that one holder added. Hop 0 is the sealed grant. */
struct hop {
    size_t first; /* index of its first caveat */
    const char *agent;
    bool has_nonce;
    bool has_allow;
};

struct pin {
    bool is_file;
    char *name; /* a clean path, or a tool */
    char sha256[2 * 32 + 1];
    struct origin origin;
};

/* A `uses` caveat. */
struct limit {
    int64_t uses;
    char id[ID_SIZE]; /* of the prefix that it ends, which all that derives from it shares */
    struct origin origin;
};

/* The strings belong to the bundle that was read. */
struct claims {
    char key_id[KEY_ID_LEN + 1];
    char grant_id[ID_SIZE];
    const char *user;
    const char *task;
    const char *audience;
    struct seal seal;
    int64_t expiry;
    struct origin expiry_origin;
    int64_t sealed_expiry; /* the grant's own */
    struct rules rules;
    struct pin *pins;
    size_t pin_count;
    struct limit *limits;
    size_t limit_count;
    struct hop *hops;
    size_t hop_count;
};

/* Both fill `out`, which parsed_token_clear clears even after a failure. The first reads only the
 * ids. */
MUST_CHECK remit_status claims_read_identifier(const struct macaroon *token, struct claims *out,
                                               remit_error *err);
MUST_CHECK remit_status claims_read(const struct bundle *bundle, struct claims *out,
                                    remit_error *err);

/* A renewal's grant id ends in the same digits as that of the grant that it renews. */
enum {
    LINE_DIGITS = 16
};

static inline const char *grant_line(const char grant_id[ID_SIZE])
{
    return grant_id + (ID_SIZE - 1 - LINE_DIGITS);
}

MUST_CHECK remit_status claims_check_expiry(const struct claims *claims, int64_t now,
                                            remit_error *err);

/* A token that is parsed but not verified. */
struct parsed_token {
    struct bundle bundle;
    struct claims claims;
};

MUST_CHECK remit_status parsed_token_read(struct span text, struct parsed_token *out,
                                          remit_error *err);
void parsed_token_clear(struct parsed_token *parsed);

#endif
