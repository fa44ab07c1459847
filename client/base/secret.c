#include "base/secret.h"

#include "base/text.h"

#include <sodium.h>

#define REDACTED "[secret]"

static const struct {
    const char *mark;
    const char *alphabet; /* of the whole secret around the mark; NULL: all from the first { on */
} signs[] = {
    {SECRET_API_KEY_PREFIX, TEXT_ALNUM "-_"},
    /* The identifier's prefix in base64, at each of its three alignments. */
    {"cmVtaXQxO", TEXT_ALNUM "-_+/="},
    {"JlbWl0MT", TEXT_ALNUM "-_+/="},
    {"yZW1pdDE6", TEXT_ALNUM "-_+/="},
    /* The JSON form, as it is and inside a JSON string. */
    {"\"" SECRET_TOKEN_PREFIX, NULL},
    {"\"s64", NULL},
};

/* An API key's prefix alone is only a word. */
enum {
    SHORTEST_SECRET = 32
};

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

static bool find_sign(const char *text, size_t sign, size_t *offset, size_t *len)
{
    const char *alphabet = signs[sign].alphabet;
    for (const char *at = text; (at = strstr(at, signs[sign].mark)) != NULL; at++) {
        /* JSON's fields come in any order. Before a slash there may be a path, which is worth
         * keeping. */
        const char *brace = alphabet == NULL ? memchr(text, '{', (size_t)(at - text)) : NULL;
        const char *start = brace != NULL ? brace : at;
        while (alphabet != NULL && start > text && start[-1] != '/' &&
               strchr(alphabet, start[-1]) != NULL)
            start--;
        size_t tail = alphabet == NULL ? strlen(at) : strspn(at, alphabet);
        *offset = (size_t)(start - text);
        *len = (size_t)(at - start) + tail;
        if (tail >= SHORTEST_SECRET)
            return true;
    }
    return false;
}

static bool find_secret(const char *text, size_t *offset, size_t *len)
{
    for (size_t sign = 0; sign < COUNT(signs); sign++)
        if (find_sign(text, sign, offset, len))
            return true;
    return false;
}

bool secret_appears_in(const char *text)
{
    size_t offset = 0;
    size_t len = 0;
    return find_secret(text, &offset, &len);
}

void secret_redact(char *text)
{
    const size_t kept = sizeof REDACTED - 1;
    size_t offset = 0;
    size_t len = 0;
    while (find_secret(text, &offset, &len)) {
        char *secret = text + offset;
        size_t after = strlen(secret + len) + 1;
        memcpy(secret, REDACTED, kept);
        memmove(secret + kept, secret + len, after);
        explicit_bzero(secret + kept + after, len - kept);
    }
}
