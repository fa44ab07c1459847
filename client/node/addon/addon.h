/*
 * libremit's functions as JavaScript ones. Only lib/native.js calls them. A failure is thrown as
 * {status, cause, reason, errno}. There is no global state, so each worker may load the addon.
 */
#ifndef NODE_ADDON_ADDON_H
#define NODE_ADDON_ADDON_H

#include "node_abi.h"

#include <remit/remit.h>
#include <stdbool.h>

enum {
    ARGUMENTS_MAX = 5
};

/* The arguments of one call. After the first that is unusable, `error` is set. */
struct arguments {
    napi_env env;
    napi_value values[ARGUMENTS_MAX];
    remit_error error;
};

void arguments_read(struct arguments *out, napi_env env, napi_callback_info info);
void arguments_refuse(struct arguments *arguments, remit_status status, const char *message);
void *argument_handle(struct arguments *arguments, size_t index);
int argument_number(struct arguments *arguments, size_t index);

/* An array of strings, and then NULL. Free it with words_free(), whatever `error` says. */
char **argument_words(struct arguments *arguments, size_t index, size_t least);
void words_free(char **words);

/* Each gives NULL if it fails. A NULL `text` or `value` sets nothing. */
napi_value value_of_text(napi_env env, const char *text);
napi_value value_of_number(napi_env env, double number);
napi_value value_of_error(napi_env env, const remit_error *error);
void value_set(napi_env env, napi_value object, const char *name, napi_value value);

/* `result`, unless the call has failed: then it throws. */
napi_value arguments_finish(const struct arguments *arguments, napi_value result);

napi_value addon_act(napi_env env, napi_callback_info info);
napi_value addon_move_descriptor(napi_env env, napi_callback_info info);

#endif
