/* Base64 through libsodium, whose codec runs in constant time. */
#ifndef BASE_BASE64_H
#define BASE_BASE64_H

#include "base/buffer.h"

/* Adds unpadded base64url. */
void base64_encode(struct buffer *out, const void *data, size_t len);

/* Adds padded base64, as HTTP and PEM have it. */
void base64_encode_standard(struct buffer *out, const void *data, size_t len);

/* Adds the bytes of base64 in either alphabet, padded or not, and perhaps wrapped into lines. */
MUST_CHECK remit_status base64_decode(struct span text, struct buffer *out, remit_error *err);

/* Accepts only the one spelling that base64_encode gives for exactly `len` bytes. */
MUST_CHECK bool base64_decode_exact(struct span text, unsigned char *out, size_t len);

#endif
