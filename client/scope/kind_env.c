/* `env` entries. */
#include "scope/kind.h"

#include "base/text.h"

static const char *const sandbox_names[] = {"PATH",     "HOME",     "TMPDIR",
                                            "PWD",      "USER",     "LOGNAME",
                                            "no_proxy", "NO_PROXY", "NODE_USE_ENV_PROXY",
                                            NULL};
const char *const env_proxy_names[] = {"http_proxy",  "https_proxy", "all_proxy", "HTTP_PROXY",
                                       "HTTPS_PROXY", "ALL_PROXY",   NULL};

bool env_is_set_by_sandbox(const char *name)
{
    return string_among(name, sandbox_names) || string_among(name, env_proxy_names);
}

bool action_is_harmless(const struct action *action)
{
    static const char *const harmless[] = {"LANG",     "LANGUAGE", "TERM",  "COLORTERM", "TZ",
                                           "NO_COLOR", "COLUMNS",  "LINES", NULL};
    return action->kind == KIND_ENV &&
           (string_among(action->name, harmless) || string_starts(action->name, "LC_"));
}

remit_status env_check_name(const char *name, remit_error *err)
{
    if (!text_is_made_of(name, TEXT_ALNUM "_") || strchr(TEXT_DIGITS, name[0]) != NULL)
        return FAIL_INPUT(err, "expected one variable's name, without a value or a wildcard");
    return REMIT_OK;
}

static remit_status parse(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err)
{
    const char *name = NULL;
    TRY(kind_expect_string(value, &name, err));
    TRY(env_check_name(name, err));
    if (effect == EFFECT_ALLOW && env_is_reserved(name))
        return FAIL_INPUT(err, "REMIT_* variables never reach a command");
    return string_copy(name, &out->name, err);
}

const struct kind_ops env_ops = {parse, kind_encode_name, kind_describe_name, kind_allows_name,
                                 kind_matches_name};
