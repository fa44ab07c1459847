#include "webhook/signature.h"

#include "base/base64.h"
#include "base/text.h"

#include <inttypes.h>
#include <sodium.h>

enum {
    SECRET_MIN = 24,
    SECRET_MAX = 64
};

static remit_status parse_secret(struct span line, struct buffer *keys, remit_error *err)
{
    SCOPED(buffer) key = {0};
    if (!span_skip(&line, WEBHOOK_SECRET_PREFIX))
        return FAIL_INPUT(err, "expected a secret that starts with " WEBHOOK_SECRET_PREFIX);
    TRY_AT(base64_decode(line, &key, err), err, "after " WEBHOOK_SECRET_PREFIX);
    if (key.len < SECRET_MIN || key.len > SECRET_MAX)
        return FAIL_INPUT(err, "the secret has %zu bytes; expected %d to %d", key.len, SECRET_MIN,
                          SECRET_MAX);
    buffer_add_framed(keys, buffer_span(&key));
    return buffer_check(keys, err);
}

remit_status signature_parse_secrets(struct span text, struct buffer *keys, remit_error *err)
{
    for (int number = 1; text.len > 0; number++) {
        struct span line;
        span_split(&text, '\n', &line);
        line = text_trim(line);
        if (line.len > 0)
            TRY_AT(parse_secret(line, keys, err), err, "line %d", number);
    }
    return REMIT_OK;
}

void signature_write(struct buffer *out, struct span keys, const char *id, int64_t time,
                     struct span body)
{
    SCOPED(buffer) content = {0};
    buffer_printf(&content, "%s.%" PRId64 ".", id, time);
    buffer_add(&content, body.data, body.len);
    out->failed |= content.failed;
    for (struct span key; span_take_framed(&keys, &key);) {
        unsigned char tag[crypto_auth_hmacsha256_BYTES];
        crypto_auth_hmacsha256_state state;
        crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.len);
        crypto_auth_hmacsha256_update(&state, (const unsigned char *)content.data, content.len);
        crypto_auth_hmacsha256_final(&state, tag);
        sodium_memzero(&state, sizeof state);
        buffer_add_string(out, "v1,");
        base64_encode_standard(out, tag, sizeof tag);
        buffer_add_string(out, keys.len > 0 ? " " : "");
    }
}
