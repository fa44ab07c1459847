/* The calls that return at once: verifying, checking, narrowing and inspecting. */
#include "addon.h"

#include <string.h>

/* As in lib/native.js. */
enum check {
    CHECK_READ,
    CHECK_WRITE,
    CHECK_EXEC,
    CHECK_SHELL,
    CHECK_NET,
    CHECK_URL,
    CHECK_HTTP,
    CHECK_CREDENTIAL,
    CHECK_TOOL,
    CHECK_ENV
};

static void free_verifier(napi_env env, void *verifier, void *hint)
{
    (void)env, (void)hint;
    remit_verifier_free(verifier);
}

static void free_token(napi_env env, void *token, void *hint)
{
    (void)env, (void)hint;
    remit_token_free(token);
}

/* The garbage collector frees the handle. */
static napi_value wrap_handle(struct arguments *call, void *handle, napi_finalize free_handle)
{
    napi_value value = NULL;
    if (handle != NULL &&
        (napi_create_object(call->env, &value) != napi_ok ||
         napi_wrap(call->env, value, handle, free_handle, NULL, NULL) != napi_ok)) {
        free_handle(call->env, handle, NULL);
        arguments_refuse(call, REMIT_NO_MEMORY, "out of memory");
    }
    return value;
}

/* ([home]) or ([]) */
static napi_value open_verifier(napi_env env, napi_callback_info info)
{
    struct arguments call;
    remit_verifier *verifier = NULL;
    arguments_read(&call, env, info);
    char **words = argument_words(&call, 0, 0);
    if (call.error.status == REMIT_OK)
        call.error.status = remit_verifier_open(words[0], &verifier, &call.error);
    words_free(words);
    return arguments_finish(&call, wrap_handle(&call, verifier, free_verifier));
}

static napi_value describe_token(struct arguments *call, remit_token *token)
{
    napi_env env = call->env;
    napi_value fields = NULL;
    napi_create_object(env, &fields);
    value_set(env, fields, "user", value_of_text(env, remit_token_user(token)));
    value_set(env, fields, "task", value_of_text(env, remit_token_task(token)));
    value_set(env, fields, "audience", value_of_text(env, remit_token_audience(token)));
    value_set(env, fields, "agent", value_of_text(env, remit_token_agent(token)));
    value_set(env, fields, "grantId", value_of_text(env, remit_token_grant_id(token)));
    value_set(env, fields, "expiry", value_of_number(env, (double)remit_token_expiry(token)));
    value_set(env, fields, "handle", wrap_handle(call, token, free_token));
    return fields;
}

/* (verifier, [text]), or (verifier, [text, path]) to load it from that file */
static napi_value verify_token(napi_env env, napi_callback_info info)
{
    struct arguments call;
    remit_token *token = NULL;
    arguments_read(&call, env, info);
    remit_verifier *verifier = argument_handle(&call, 0);
    char **words = argument_words(&call, 1, 1);
    if (call.error.status == REMIT_OK && words[1] != NULL)
        call.error.status = remit_token_load(verifier, words[1], &token, &call.error);
    else if (call.error.status == REMIT_OK)
        call.error.status = remit_verify(verifier, words[0], strlen(words[0]), &token, &call.error);
    words_free(words);
    return arguments_finish(&call, token != NULL ? describe_token(&call, token) : NULL);
}

static remit_status check_words(struct arguments *call, const remit_token *token, enum check check,
                                char **words)
{
    remit_error *err = &call->error;
    switch (check) {
    case CHECK_READ:
        return remit_check_read(token, words[0], err);
    case CHECK_WRITE:
        return remit_check_write(token, words[0], err);
    case CHECK_EXEC:
        return remit_check_exec(token, (const char *const *)words, err);
    case CHECK_SHELL:
        return remit_check_shell(token, words[0], err);
    case CHECK_NET:
        return remit_check_net(token, words[0], (uint16_t)argument_number(call, 3), err);
    case CHECK_URL:
        return remit_check_url(token, words[0], err);
    case CHECK_HTTP:
        return remit_check_http(token, words[0], words[1], err);
    case CHECK_CREDENTIAL:
        return remit_check_credential(token, words[0], err);
    case CHECK_TOOL:
        return remit_check_tool(token, words[0], words[1], err);
    case CHECK_ENV:
        return remit_check_env(token, words[0], err);
    }
    arguments_refuse(call, REMIT_SETUP, "the installed Remit is older than this package");
    return REMIT_SETUP;
}

/* (token, check, words, port) */
static napi_value check_action(napi_env env, napi_callback_info info)
{
    struct arguments call;
    arguments_read(&call, env, info);
    const remit_token *token = argument_handle(&call, 0);
    const enum check check = (enum check)argument_number(&call, 1);
    char **words = argument_words(&call, 2, 1);
    if (call.error.status == REMIT_OK)
        call.error.status = check_words(&call, token, check, words);
    words_free(words);
    return arguments_finish(&call, NULL);
}

typedef remit_status text_function(char **words, char **out, remit_error *err);

static remit_status resolve_words(char **words, char **out, remit_error *err)
{
    return remit_scope_resolve(words[0], out, err);
}

static remit_status attenuate_words(char **words, char **out, remit_error *err)
{
    return remit_attenuate(words[0], strlen(words[0]), words[1], out, err);
}

static remit_status inspect_words(char **words, char **out, remit_error *err)
{
    return remit_inspect(words[0], strlen(words[0]), out, err);
}

static napi_value call_for_text(napi_env env, napi_callback_info info, text_function *function)
{
    struct arguments call;
    char *text = NULL;
    arguments_read(&call, env, info);
    char **words = argument_words(&call, 0, 1);
    if (call.error.status == REMIT_OK)
        call.error.status = function(words, &text, &call.error);
    napi_value result = value_of_text(env, text);
    remit_string_free(text);
    words_free(words);
    return arguments_finish(&call, result);
}

/* ([request]) */
static napi_value resolve_scope(napi_env env, napi_callback_info info)
{
    return call_for_text(env, info, resolve_words);
}

/* ([text, request]) */
static napi_value attenuate_token(napi_env env, napi_callback_info info)
{
    return call_for_text(env, info, attenuate_words);
}

/* ([text]) */
static napi_value inspect_token(napi_env env, napi_callback_info info)
{
    return call_for_text(env, info, inspect_words);
}

REMIT_API napi_value napi_register_module_v1(napi_env env, napi_value exports);

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
    static const struct {
        const char *name;
        napi_callback callback;
    } functions[] = {{"open", open_verifier},
                     {"verify", verify_token},
                     {"check", check_action},
                     {"resolve", resolve_scope},
                     {"attenuate", attenuate_token},
                     {"inspect", inspect_token},
                     {"act", addon_act},
                     {"moveDescriptor", addon_move_descriptor}};
    for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++) {
        napi_value function = NULL;
        napi_create_function(env, functions[i].name, NAPI_AUTO_LENGTH, functions[i].callback, NULL,
                             &function);
        value_set(env, exports, functions[i].name, function);
    }
    return exports;
}
