#include "scope/identity.h"

const char *const identity_fields[] = {"issuer", "audience", NULL};

remit_status identity_validate(const json_t *identity, remit_error *err)
{
    TRY(document_check_fields(identity, identity_fields, err));
    return FAIL_INPUT(err, "this version cannot verify a user");
}
