/*
 * The part of Node-API, version 1, that the addon calls. Node's own header is used if it was
 * included first, as a test does to compare the two.
 */
#ifndef NODE_ADDON_NODE_ABI_H
#define NODE_ADDON_NODE_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifndef NAPI_VERSION
typedef struct napi_env__ *napi_env;
typedef struct napi_value__ *napi_value;
typedef struct napi_ref__ *napi_ref;
typedef struct napi_deferred__ *napi_deferred;
typedef struct napi_async_work__ *napi_async_work;
typedef struct napi_callback_info__ *napi_callback_info;

typedef enum {
    napi_ok
} napi_status;

#define NAPI_AUTO_LENGTH SIZE_MAX

typedef napi_value (*napi_callback)(napi_env env, napi_callback_info info);
typedef void (*napi_finalize)(napi_env env, void *data, void *hint);
typedef void (*napi_async_execute_callback)(napi_env env, void *data);
typedef void (*napi_async_complete_callback)(napi_env env, napi_status status, void *data);
#endif

napi_status napi_get_cb_info(napi_env, napi_callback_info, size_t *count, napi_value *arguments,
                             napi_value *receiver, void **data);
napi_status napi_get_value_int32(napi_env, napi_value, int32_t *out);
napi_status napi_get_value_string_utf8(napi_env, napi_value, char *out, size_t size, size_t *len);
napi_status napi_unwrap(napi_env, napi_value, void **out);
napi_status napi_get_array_length(napi_env, napi_value, uint32_t *out);
napi_status napi_get_element(napi_env, napi_value, uint32_t index, napi_value *out);

napi_status napi_create_object(napi_env, napi_value *out);
napi_status napi_create_double(napi_env, double, napi_value *out);
napi_status napi_create_string_utf8(napi_env, const char *, size_t len, napi_value *out);
napi_status napi_wrap(napi_env, napi_value, void *, napi_finalize, void *hint, napi_ref *out);
napi_status napi_create_function(napi_env, const char *name, size_t len, napi_callback, void *data,
                                 napi_value *out);
napi_status napi_set_named_property(napi_env, napi_value, const char *name, napi_value value);
napi_status napi_throw(napi_env, napi_value);
napi_status napi_throw_error(napi_env, const char *code, const char *message);

napi_status napi_create_reference(napi_env, napi_value, uint32_t count, napi_ref *out);
napi_status napi_delete_reference(napi_env, napi_ref);
napi_status napi_create_promise(napi_env, napi_deferred *deferred, napi_value *out);
napi_status napi_resolve_deferred(napi_env, napi_deferred, napi_value);
napi_status napi_reject_deferred(napi_env, napi_deferred, napi_value);
napi_status napi_create_async_work(napi_env, napi_value resource, napi_value name,
                                   napi_async_execute_callback, napi_async_complete_callback,
                                   void *data, napi_async_work *out);
napi_status napi_queue_async_work(napi_env, napi_async_work);
napi_status napi_delete_async_work(napi_env, napi_async_work);

#endif
