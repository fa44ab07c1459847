/* `credential` entries: a registered name, with no wildcard. */
#include "scope/kind.h"
#include "scope/request.h"

static remit_status parse(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err)
{
    (void)effect;
    const char *name = NULL;
    TRY(kind_expect_string(value, &name, err));
    if (strchr(name, '*') != NULL)
        return FAIL_INPUT(err, "a credential is granted only by its name, with no wildcard");
    TRY(name_validate(name, err));
    return string_copy(name, &out->name, err);
}

const struct kind_ops credential_ops = {parse, kind_encode_name, kind_describe_name,
                                        kind_allows_name, kind_matches_name};
