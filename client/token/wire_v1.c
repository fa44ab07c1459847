/* V1: packets of four hex digits of length, a key, a space, a value and a newline. */
#include "token/wire.h"

#include "base/text.h"

enum {
    LENGTH_DIGITS = 4
};

struct packets {
    struct span rest;
    size_t total;
    size_t offset;   /* of the current packet */
    struct span key; /* empty at the end */
    struct span value;
};

static bool take_length(struct span *rest, size_t *out)
{
    struct span digits;
    char text[LENGTH_DIGITS + 1] = {0};
    if (!span_take(rest, LENGTH_DIGITS, &digits))
        return false;
    memcpy(text, digits.data, LENGTH_DIGITS);
    *out = strtoul(text, NULL, 16);
    return strspn(text, TEXT_HEX "ABCDEF") == LENGTH_DIGITS;
}

static remit_status advance(struct packets *in, remit_error *err)
{
    in->offset = in->total - in->rest.len;
    in->key = (struct span){0};
    if (in->rest.len == 0)
        return REMIT_OK;
    size_t len = 0;
    if (!take_length(&in->rest, &len) || len <= LENGTH_DIGITS)
        return FAIL_TOKEN(err, "V1 form, byte %zu: the packet's length is damaged", in->offset);
    if (!span_take(&in->rest, len - LENGTH_DIGITS, &in->value))
        return FAIL_TOKEN(err, "V1 form, byte %zu: the packet is cut short", in->offset);
    if (in->value.data[--in->value.len] != '\n' || !span_split(&in->value, ' ', &in->key) ||
        in->key.len == 0)
        return FAIL_TOKEN(err, "V1 form, byte %zu: the packet is damaged", in->offset);
    return REMIT_OK;
}

static bool is_at(const struct packets *in, const char *key)
{
    return span_equal(in->key, span_of(key));
}

static remit_status take(struct packets *in, const char *key, struct span *out, remit_error *err)
{
    if (!is_at(in, key))
        return FAIL_TOKEN(err, "V1 form, byte %zu: expected the %s packet", in->offset, key);
    *out = in->value;
    return advance(in, err);
}

remit_status wire_v1_read(struct span bytes, struct macaroon *out, remit_error *err)
{
    struct packets in = {.rest = bytes, .total = bytes.len};
    struct fields header = {0};
    TRY(advance(&in, err));
    TRY(take(&in, "location", &header.location, err));
    TRY(take(&in, "identifier", &header.id, err));
    TRY(macaroon_set_header(out, header, err));

    while (is_at(&in, "cid")) {
        struct fields caveat = {0};
        TRY(take(&in, "cid", &caveat.id, err));
        if (is_at(&in, "vid"))
            TRY(take(&in, "vid", &caveat.vid, err));
        if (is_at(&in, "cl"))
            TRY(take(&in, "cl", &caveat.location, err));
        TRY(macaroon_append(out, caveat, err));
    }

    struct span signature = {0};
    TRY(take(&in, "signature", &signature, err));
    if (in.key.len > 0)
        return FAIL_TOKEN(err, "V1 form, byte %zu: something follows the signature", in.offset);
    return macaroon_set_signature(out, signature, err);
}

static void put(struct buffer *out, const char *key, struct span value)
{
    const size_t len = LENGTH_DIGITS + strlen(key) + value.len + 2;
    for (unsigned digit = LENGTH_DIGITS; digit-- > 0;)
        buffer_add(out, &TEXT_HEX[len >> 4 * digit & 0xf], 1);
    buffer_add_string(out, key);
    buffer_add_byte(out, ' ');
    buffer_add(out, value.data, value.len);
    buffer_add_byte(out, '\n');
}

void wire_v1_write(const struct macaroon *macaroon, struct buffer *out)
{
    put(out, "location", span_of("-"));
    put(out, "identifier", buffer_span(&macaroon->identifier));
    for (size_t i = 0; i < macaroon->count; i++) {
        const struct caveat *caveat = &macaroon->caveats[i];
        put(out, "cid", buffer_span(&caveat->id));
        if (caveat_is_third_party(caveat)) {
            put(out, "vid", buffer_span(&caveat->vid));
            put(out, "cl", span_of("-"));
        }
    }
    put(out, "signature", (struct span){(const char *)macaroon->signature, SIGNATURE_SIZE});
}
