/* A macaroon in memory, apart from any wire form, and the limits that every token keeps to. */
#ifndef TOKEN_MACAROON_H
#define TOKEN_MACAROON_H

#include "base/buffer.h"

enum {
    TOKEN_TEXT_MAX = 64 * 1024,
    CAVEATS_MAX = 256,
    CAVEAT_LEN_MAX = 30000,
    DISCHARGES_MAX = 8,
    SIGNATURE_SIZE = 32,
    VID_SIZE = 72
};

#define FAIL_TOKEN(err, ...) FAIL(err, REMIT_INVALID_TOKEN, __VA_ARGS__)

struct caveat {
    struct buffer id;       /* a first-party caveat's text */
    struct buffer vid;      /* empty for a first-party caveat */
    struct buffer location; /* of the third party; not authenticated */
};

struct macaroon {
    struct buffer location;
    struct buffer identifier;
    struct caveat *caveats;
    size_t count;
    unsigned char signature[SIGNATURE_SIZE];
};

/* A token, then its discharges. */
struct bundle {
    struct macaroon macaroons[1 + DISCHARGES_MAX];
    size_t count;
};

/* The fields of a header or a caveat as a wire form has them. An absent one has NULL data. */
struct fields {
    struct span location;
    struct span id;
    struct span vid;
};

static inline bool caveat_is_third_party(const struct caveat *caveat)
{
    return caveat->vid.len > 0;
}

/* These enforce the limits, and leave the signature alone. */
MUST_CHECK remit_status macaroon_set_header(struct macaroon *macaroon, struct fields fields,
                                            remit_error *err);
MUST_CHECK remit_status macaroon_append(struct macaroon *macaroon, struct fields fields,
                                        remit_error *err);
MUST_CHECK remit_status macaroon_set_signature(struct macaroon *macaroon, struct span signature,
                                               remit_error *err);

void bundle_clear(struct bundle *bundle);

#endif
