#include "base/secret.h"

#include "base/text.h"

#include <sodium.h>

remit_status secret_init(remit_error *err)
{
    return sodium_init() < 0 ? FAIL(err, REMIT_SYSTEM, "cannot start libsodium") : REMIT_OK;
}

void secret_random_id(char id[ID_SIZE])
{
    unsigned char bytes[ID_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(id, ID_SIZE, bytes, sizeof bytes);
}

bool secret_is_id(const char *text)
{
    return strlen(text) == ID_SIZE - 1 && text_is_made_of(text, TEXT_HEX);
}

bool secret_appears_in(const char *text)
{
    struct span secret;
    return secret_find(text, &secret);
}

void secret_redact(char *text)
{
    char *kept = text;
    const char *rest = text;
    for (struct span secret; secret_find(rest, &secret); rest = secret.data + secret.len) {
        const size_t before = (size_t)(secret.data - rest);
        memmove(kept, rest, before);
        kept = mempcpy(kept + before, SECRET_REDACTED, sizeof SECRET_REDACTED - 1);
    }
    const size_t after = strlen(rest) + 1;
    memmove(kept, rest, after);
    explicit_bzero(kept + after, (size_t)(rest - kept));
}

void secret_overwrite(struct buffer *text, struct span secret)
{
    if (secret.len == 0 || text->len == 0)
        return;
    const char *end = text->data + text->len;
    for (char *at = text->data;
         (at = memmem(at, (size_t)(end - at), secret.data, secret.len)) != NULL; at += secret.len)
        memset(at, '*', secret.len);
}
