/* Between JavaScript's values and C's. */
#include "addon.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void arguments_refuse(struct arguments *arguments, remit_status status, const char *message)
{
    if (arguments->error.status != REMIT_OK)
        return;
    arguments->error.status = status;
    (void)snprintf(arguments->error.message, sizeof arguments->error.message, "%s", message);
}

void arguments_read(struct arguments *out, napi_env env, napi_callback_info info)
{
    size_t count = ARGUMENTS_MAX;
    *out = (struct arguments){env};
    if (napi_get_cb_info(env, info, &count, out->values, NULL, NULL) != napi_ok)
        arguments_refuse(out, REMIT_INVALID_INPUT, "the arguments cannot be read");
}

void *argument_handle(struct arguments *arguments, size_t index)
{
    void *handle = NULL;
    if (napi_unwrap(arguments->env, arguments->values[index], &handle) != napi_ok)
        arguments_refuse(arguments, REMIT_INVALID_INPUT, "expected a token or a verifier");
    return handle;
}

int argument_number(struct arguments *arguments, size_t index)
{
    int32_t number = 0;
    if (napi_get_value_int32(arguments->env, arguments->values[index], &number) != napi_ok)
        arguments_refuse(arguments, REMIT_INVALID_INPUT, "expected a number");
    return number;
}

static char *copy_word(struct arguments *arguments, napi_value array, uint32_t index)
{
    napi_env env = arguments->env;
    napi_value value = NULL;
    size_t len = 0;
    if (napi_get_element(env, array, index, &value) != napi_ok ||
        napi_get_value_string_utf8(env, value, NULL, 0, &len) != napi_ok) {
        arguments_refuse(arguments, REMIT_INVALID_INPUT, "expected a string");
        return NULL;
    }
    char *word = malloc(len + 1);
    if (word == NULL || napi_get_value_string_utf8(env, value, word, len + 1, &len) != napi_ok) {
        free(word);
        arguments_refuse(arguments, REMIT_NO_MEMORY, "out of memory");
        return NULL;
    }
    /* C would check only what comes before it. */
    if (strlen(word) != len)
        arguments_refuse(arguments, REMIT_INVALID_INPUT, "a string holds a NUL");
    return word;
}

char **argument_words(struct arguments *arguments, size_t index, size_t least)
{
    uint32_t count = 0;
    napi_value array = arguments->values[index];
    if (napi_get_array_length(arguments->env, array, &count) != napi_ok || count < least)
        arguments_refuse(arguments, REMIT_INVALID_INPUT, "expected an array of strings");
    /* Two more, so that a missing first or second word reads as NULL. */
    char **words = (char **)calloc((size_t)count + 2, sizeof *words);
    if (words == NULL)
        arguments_refuse(arguments, REMIT_NO_MEMORY, "out of memory");
    for (uint32_t i = 0; words != NULL && i < count && arguments->error.status == REMIT_OK; i++)
        words[i] = copy_word(arguments, array, i);
    return words;
}

void words_free(char **words)
{
    for (size_t i = 0; words != NULL && words[i] != NULL; i++) {
        explicit_bzero(words[i], strlen(words[i]));
        free(words[i]);
    }
    free((void *)words);
}

napi_value value_of_text(napi_env env, const char *text)
{
    napi_value value = NULL;
    if (text != NULL)
        napi_create_string_utf8(env, text, NAPI_AUTO_LENGTH, &value);
    return value;
}

napi_value value_of_number(napi_env env, double number)
{
    napi_value value = NULL;
    napi_create_double(env, number, &value);
    return value;
}

void value_set(napi_env env, napi_value object, const char *name, napi_value value)
{
    if (value != NULL)
        napi_set_named_property(env, object, name, value);
}

napi_value value_of_error(napi_env env, const remit_error *error)
{
    napi_value value = NULL;
    napi_create_object(env, &value);
    value_set(env, value, "status", value_of_text(env, remit_status_name(error->status)));
    value_set(env, value, "cause", value_of_text(env, remit_error_cause(error)));
    value_set(env, value, "reason", value_of_text(env, error->message));
    value_set(env, value, "errno", value_of_number(env, error->os_error));
    return value;
}

napi_value arguments_finish(const struct arguments *arguments, napi_value result)
{
    if (arguments->error.status == REMIT_OK)
        return result;
    /* A refusal that threw nothing would pass for a permit. */
    if (napi_throw(arguments->env, value_of_error(arguments->env, &arguments->error)) != napi_ok)
        napi_throw_error(arguments->env, NULL, arguments->error.message);
    return NULL;
}
