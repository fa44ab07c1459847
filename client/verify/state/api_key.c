#include "verify/state/api_key.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"

#include <sodium.h>

enum {
    RANDOM_SIZE = 32,
    FILE_MAX = 20 * 1024
};

remit_status api_key_create(char **out, remit_error *err)
{
    unsigned char random[RANDOM_SIZE];
    randombytes_buf(random, sizeof random);
    SCOPED(buffer) key = {0};
    buffer_add_string(&key, SECRET_API_KEY_PREFIX);
    base64_encode(&key, random, sizeof random);
    sodium_memzero(random, sizeof random);
    return buffer_take(&key, out, err);
}

bool api_key_is_jwt(const char *text)
{
    for (int part = 1; part <= 3; part++) {
        const size_t len = strspn(text, TEXT_ALNUM "-_");
        if (len == 0 || text[len] != (part < 3 ? '.' : '\0') || (part == 1 && text[0] != 'e'))
            return false;
        text += len + 1;
    }
    return true;
}

remit_status api_key_load(const char *path, char **out, remit_error *err)
{
    SCOPED(buffer) text = {0};
    TRY(error_recast(file_read(path, FILE_MAX, &text, err), REMIT_SETUP, err));
    TRY_AT(error_recast(text_refuse_utf16(buffer_span(&text), err), REMIT_SETUP, err), err,
           "%.512s", path);
    struct span trimmed = text_trim(buffer_span(&text));
    SCOPED(buffer) key = {0};
    buffer_add(&key, trimmed.data, trimmed.len);
    TRY(buffer_check(&key, err));
    /* It goes into an HTTP header, so no other character is allowed. */
    const bool is_key = string_starts(key.data, SECRET_API_KEY_PREFIX) &&
                        text_is_made_of(key.data, TEXT_ALNUM "-_");
    if (strlen(key.data) != key.len || (!is_key && !api_key_is_jwt(key.data)))
        return FAIL(
            err, REMIT_SETUP,
            "%.512s: expected one API key, which starts with %s, or one JWT, alone and on one line",
            path, SECRET_API_KEY_PREFIX);
    return buffer_take(&key, out, err);
}
