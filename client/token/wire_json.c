/* V2 JSON. Each field is either text, as "i", or base64, as "i64". */
#include "token/wire.h"

#include "base/base64.h"

/* Holds the bytes that a struct fields points into. */
struct decoded {
    struct buffer location;
    struct buffer id;
    struct buffer vid;
};

static void decoded_clear(struct decoded *decoded)
{
    buffer_clear(&decoded->location);
    buffer_clear(&decoded->id);
    buffer_clear(&decoded->vid);
}

static remit_status take(const json_t *object, char name, struct buffer *store, struct span *out,
                         remit_error *err)
{
    const json_t *plain = document_field(object, (char[]){name, '\0'});
    const json_t *encoded = document_field(object, (char[]){name, '6', '4', '\0'});
    const json_t *value = plain != NULL ? plain : encoded;
    *out = (struct span){0};
    if (value == NULL)
        return REMIT_OK;
    if (!json_is_string(value) || (plain != NULL && encoded != NULL))
        return FAIL_TOKEN(err, "expected one string, as \"%c\" or as \"%c64\"", name, name);
    *out = (struct span){json_string_value(value), json_string_length(value)};
    if (encoded != NULL) {
        TRY_AT(base64_decode(*out, store, err), err, "%c64", name);
        *out = buffer_span(store);
    }
    return REMIT_OK;
}

static remit_status take_caveat(const json_t *object, struct decoded *store, struct fields *out,
                                remit_error *err)
{
    static const char *const known[] = {"i", "i64", "l", "l64", "v", "v64", NULL};
    TRY(document_check_fields(object, known, err));
    TRY(take(object, 'l', &store->location, &out->location, err));
    TRY(take(object, 'i', &store->id, &out->id, err));
    return take(object, 'v', &store->vid, &out->vid, err);
}

/* Libraries write the version as a number, as a string, or not at all. */
static remit_status check_version(const json_t *object, remit_error *err)
{
    const json_t *version = json_object_get(object, "v");
    bool is_two = json_integer_value(version) == 2 ||
                  (json_string_length(version) == 1 && json_string_value(version)[0] == '2');
    if (json_object_get(object, "identifier") != NULL || (version != NULL && !is_two))
        return FAIL_TOKEN(err, "of the JSON forms, only V2 is read");
    return REMIT_OK;
}

remit_status wire_json_read(const json_t *object, struct macaroon *out, remit_error *err)
{
    static const char *const known[] = {"v", "i", "i64", "l", "l64", "c", "s", "s64", NULL};
    TRY(check_version(object, err));
    TRY(document_check_fields(object, known, err));
    SCOPED(decoded) store = {0};
    struct fields header = {0};
    TRY(take(object, 'l', &store.location, &header.location, err));
    TRY(take(object, 'i', &store.id, &header.id, err));
    TRY(macaroon_set_header(out, header, err));

    const json_t *caveats = document_field(object, "c");
    if (caveats != NULL && !json_is_array(caveats))
        return FAIL_TOKEN(err, "c: expected an array");
    for (size_t i = 0; i < json_array_size(caveats); i++) {
        struct fields caveat = {0};
        decoded_clear(&store);
        TRY_AT(take_caveat(json_array_get(caveats, i), &store, &caveat, err), err, "caveat %zu",
               i + 1);
        TRY(macaroon_append(out, caveat, err));
    }

    SCOPED(buffer) bytes = {0};
    struct span signature = {0};
    TRY(take(object, 's', &bytes, &signature, err));
    return macaroon_set_signature(out, signature, err);
}
