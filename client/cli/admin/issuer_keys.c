#include "cli/admin/issuer_keys.h"

#include "policy/identity.h"
#include "verify/state/home.h"

remit_status issuer_keys_add(const struct options *options, json_t *identity, const char *field,
                             remit_error *err)
{
    const char *path = options_value(options, "issuer-keys");
    json_auto_t *set = NULL;
    if (path == NULL)
        return REMIT_OK;
    if (identity == NULL)
        return FAIL_INPUT(err, "--issuer-keys needs --issuer, or a policy with an identity");
    TRY_AT(home_read_document(path, &set, err), err, "--issuer-keys takes a JWKS");
    json_auto_t *keys = document_field(set, "kty") != NULL
                            ? json_pack("[O]", set)
                            : json_incref(document_field(set, "keys"));
    TRY_AT(identity_check_keys(keys, err), err, "%.512s: keys", path);
    return document_set(identity, field, json_incref(keys), err);
}
