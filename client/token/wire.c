#include "token/wire.h"

#include "base/base64.h"
#include "base/secret.h"
#include "base/text.h"

enum {
    V2_MARK = 2
};

static remit_status next_macaroon(struct bundle *bundle, struct macaroon **out, remit_error *err)
{
    if (bundle->count == COUNT(bundle->macaroons))
        return FAIL_TOKEN(err, "over the limit of %d discharges", DISCHARGES_MAX);
    *out = &bundle->macaroons[bundle->count++];
    **out = (struct macaroon){0};
    return REMIT_OK;
}

static bool is_json(struct span text)
{
    return text.len > 0 && (text.data[0] == '{' || text.data[0] == '[');
}

static remit_status read_binary(struct span bytes, struct bundle *out, remit_error *err)
{
    struct macaroon *macaroon = NULL;
    TRY(next_macaroon(out, &macaroon, err));
    if (bytes.len > 0 && bytes.data[0] == V2_MARK)
        return wire_v2_read(bytes, macaroon, err);
    if (bytes.len > 0 && text_is_made_of((char[]){bytes.data[0], '\0'}, TEXT_HEX))
        return wire_v1_read(bytes, macaroon, err);
    return FAIL_TOKEN(err, "it is not a macaroon in V1, V2 or V2 JSON form");
}

static remit_status read_json_item(const json_t *item, struct bundle *out, remit_error *err)
{
    if (json_is_string(item)) {
        SCOPED(buffer) bytes = {0};
        TRY(base64_decode((struct span){json_string_value(item), json_string_length(item)}, &bytes,
                          err));
        return read_binary(buffer_span(&bytes), out, err);
    }
    struct macaroon *macaroon = NULL;
    TRY(next_macaroon(out, &macaroon, err));
    return wire_json_read(item, macaroon, err);
}

static remit_status read_json(struct span text, struct bundle *out, remit_error *err)
{
    json_auto_t *value = NULL;
    TRY(document_parse(text, JSON_ALLOW_NUL, &value, err));
    bool is_list = json_is_array(value);
    if (is_list && json_array_size(value) == 0)
        return FAIL_TOKEN(err, "the JSON array is empty");

    remit_status status = REMIT_OK;
    for (size_t i = 0; i < (is_list ? json_array_size(value) : 1); i++) {
        json_t *item = is_list ? json_array_get(value, i) : value;
        if (status == REMIT_OK)
            status = read_json_item(item, out, err);
        document_wipe_string(item);
        document_wipe_string(json_object_get(item, "s"));
        document_wipe_string(json_object_get(item, "s64"));
    }
    return status;
}

static remit_status read_base64(struct span text, struct bundle *out, remit_error *err)
{
    if (text.len == 0)
        return FAIL_TOKEN(err, "it is empty");
    SCOPED(buffer) bytes = {0};
    TRY(base64_decode(text, &bytes, err));
    if (is_json(buffer_span(&bytes)))
        return read_json(buffer_span(&bytes), out, err);
    return read_binary(buffer_span(&bytes), out, err);
}

static remit_status check_caveat_total(const struct bundle *bundle, remit_error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < bundle->count; i++)
        total += bundle->macaroons[i].count;
    if (total > CAVEATS_MAX)
        return FAIL_TOKEN(err, "over the limit of %d caveats, with its discharges", CAVEATS_MAX);
    return REMIT_OK;
}

remit_status wire_check_text_len(size_t len, remit_error *err)
{
    if (len > TOKEN_TEXT_MAX)
        return FAIL_TOKEN(err, "over the limit of 64 KiB (%d bytes) of text", TOKEN_TEXT_MAX);
    return REMIT_OK;
}

static remit_status read_text(struct span text, struct bundle *out, remit_error *err)
{
    TRY(text_refuse_utf16(text, err));
    text = text_trim(text);
    TRY(wire_check_text_len(text.len, err));
    if (span_skip(&text, SECRET_API_KEY_PREFIX))
        return FAIL_TOKEN(err, "it is an API key");
    if (is_json(text))
        return read_json(text, out, err);

    struct span part;
    bool more = span_split(&text, ',', &part);
    TRY(read_base64(text_trim(part), out, err));
    for (size_t number = 1; more; number++) {
        more = span_split(&text, ',', &part);
        TRY_AT(read_base64(text_trim(part), out, err), err, "discharge %zu", number);
    }
    return REMIT_OK;
}

remit_status bundle_read(struct span text, struct bundle *out, remit_error *err)
{
    TRY(error_recast(read_text(text, out, err), REMIT_INVALID_TOKEN, err));
    return check_caveat_total(out, err);
}

remit_status bundle_write(const struct bundle *bundle, char **out, remit_error *err)
{
    TRY(check_caveat_total(bundle, err));
    SCOPED(buffer) text = {0};
    for (size_t i = 0; i < bundle->count; i++) {
        SCOPED(buffer) bytes = {0};
        wire_v2_write(&bundle->macaroons[i], &bytes);
        TRY(buffer_check(&bytes, err));
        buffer_add_string(&text, i > 0 ? "," : "");
        base64_encode(&text, bytes.data, bytes.len);
    }
    TRY(wire_check_text_len(text.len, err));
    return buffer_take(&text, out, err);
}
