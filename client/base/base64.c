#include "base/base64.h"

#include <sodium.h>

static void encode_as(struct buffer *out, const void *data, size_t len, int variant)
{
    size_t size = sodium_base64_encoded_len(len, variant);
    char *room = buffer_extend(out, size - 1);
    if (room != NULL)
        sodium_bin2base64(room, size, data, len, variant);
}

void base64_encode(struct buffer *out, const void *data, size_t len)
{
    encode_as(out, data, len, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

void base64_encode_standard(struct buffer *out, const void *data, size_t len)
{
    encode_as(out, data, len, sodium_base64_VARIANT_ORIGINAL);
}

static bool contains(struct span text, char wanted)
{
    return memchr(text.data, wanted, text.len) != NULL;
}

/* The offset of the first NUL or non-ASCII byte, some of which libsodium 1.0.18 accepts. */
static size_t first_invalid(struct span text)
{
    size_t at = 0;
    while (at < text.len && (signed char)text.data[at] > 0)
        at++;
    return at;
}

remit_status base64_decode(struct span text, struct buffer *out, remit_error *err)
{
    for (int pads = 0; pads < 2 && text.len > 0 && text.data[text.len - 1] == '='; pads++)
        text.len--;
    int variant = contains(text, '+') || contains(text, '/')
                      ? sodium_base64_VARIANT_ORIGINAL_NO_PADDING
                      : sodium_base64_VARIANT_URLSAFE_NO_PADDING;
    size_t start = out->len;
    unsigned char *room = (unsigned char *)buffer_extend(out, text.len);
    if (room == NULL)
        return FAIL_MEMORY(err);

    size_t len = 0;
    const char *end = text.data;
    int result = sodium_base642bin(room, text.len, text.data, first_invalid(text), "\r\n", &len,
                                   &end, variant);
    buffer_truncate(out, start + len);
    if (end != text.data + text.len)
        return FAIL_INPUT(err, "not base64 at character %td", end - text.data + 1);
    if (result != 0)
        return FAIL_INPUT(err, "the base64 is cut short or damaged at its end");
    return REMIT_OK;
}

bool base64_decode_exact(struct span text, unsigned char *out, size_t len)
{
    size_t decoded = 0;
    return first_invalid(text) == text.len &&
           sodium_base642bin(out, len, text.data, text.len, NULL, &decoded, NULL,
                             sodium_base64_VARIANT_URLSAFE_NO_PADDING) == 0 &&
           decoded == len;
}
