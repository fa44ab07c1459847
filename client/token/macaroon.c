#include "token/macaroon.h"

static remit_status copy_field(struct buffer *out, struct span field, remit_error *err)
{
    if (field.len > CAVEAT_LEN_MAX)
        return FAIL_TOKEN(err, "%zu bytes is over the limit of %d bytes a caveat or field",
                          field.len, CAVEAT_LEN_MAX);
    if (field.len > 0)
        buffer_add(out, field.data, field.len);
    return buffer_check(out, err);
}

remit_status macaroon_set_header(struct macaroon *macaroon, struct fields fields, remit_error *err)
{
    if (fields.id.len == 0 || fields.vid.data != NULL)
        return FAIL_TOKEN(err,
                          "the header must hold an identifier, and at most a location beside it");
    TRY_AT(copy_field(&macaroon->location, fields.location, err), err, "the location");
    TRY_AT(copy_field(&macaroon->identifier, fields.id, err), err, "the identifier");
    return REMIT_OK;
}

static remit_status copy_caveat(struct caveat *caveat, struct fields fields, remit_error *err)
{
    if (fields.id.len == 0)
        return FAIL_TOKEN(err, "it is empty");
    if (fields.vid.data != NULL && fields.vid.len != VID_SIZE)
        return FAIL_TOKEN(err, "its verification id has %zu bytes, not %d", fields.vid.len,
                          VID_SIZE);
    if (fields.vid.data == NULL && fields.location.len > 0)
        return FAIL_TOKEN(err, "a first-party caveat has no location");
    TRY(copy_field(&caveat->id, fields.id, err));
    TRY(copy_field(&caveat->vid, fields.vid, err));
    return copy_field(&caveat->location, fields.location, err);
}

remit_status macaroon_append(struct macaroon *macaroon, struct fields fields, remit_error *err)
{
    if (macaroon->count == CAVEATS_MAX)
        return FAIL_TOKEN(err, "over the limit of %d caveats", CAVEATS_MAX);
    struct caveat *caveats = array_grow(macaroon->caveats, macaroon->count, sizeof *caveats);
    if (caveats == NULL)
        return FAIL_MEMORY(err);
    macaroon->caveats = caveats;
    struct caveat *caveat = &caveats[macaroon->count++];
    *caveat = (struct caveat){0};
    TRY_AT(copy_caveat(caveat, fields, err), err, "caveat %zu", macaroon->count);
    return REMIT_OK;
}

remit_status macaroon_set_signature(struct macaroon *macaroon, struct span signature,
                                    remit_error *err)
{
    if (signature.len != SIGNATURE_SIZE)
        return FAIL_TOKEN(err, "the signature has %zu bytes, not %d", signature.len,
                          SIGNATURE_SIZE);
    memcpy(macaroon->signature, signature.data, SIGNATURE_SIZE);
    return REMIT_OK;
}

static void macaroon_clear(struct macaroon *macaroon)
{
    for (size_t i = 0; i < macaroon->count; i++) {
        buffer_clear(&macaroon->caveats[i].id);
        buffer_clear(&macaroon->caveats[i].vid);
        buffer_clear(&macaroon->caveats[i].location);
    }
    free(macaroon->caveats);
    buffer_clear(&macaroon->location);
    buffer_clear(&macaroon->identifier);
    explicit_bzero(macaroon, sizeof *macaroon);
}

void bundle_clear(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->count; i++)
        macaroon_clear(&bundle->macaroons[i]);
    bundle->count = 0;
}
