/* The console's files. They hold no data, so they need no key. */
#include "api/handlers.h"

#include "api/login_routes.h"
#include "console/assets.h"
#include "scope/host.h"

#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; "   \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "             \
    "connect-src 'self'"

static const char *content_type(const char *name)
{
    if (string_ends(name, ".html"))
        return "text/html; charset=utf-8";
    if (string_ends(name, ".css"))
        return "text/css; charset=utf-8";
    return string_ends(name, ".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

/* Signing in fetches from the issuer. Without the store the page still loads, and says so. */
static void add_provider_origins(const struct service *service, struct buffer *policy)
{
    json_auto_t *providers = json_array();
    remit_error ignored;
    if (store_read(service->store, login_find_providers, providers, &ignored) != REMIT_OK)
        return;
    for (size_t i = 0; i < json_array_size(providers); i++) {
        const char *issuer = document_text(json_array_get(providers, i), "issuer");
        struct endpoint endpoint;
        if (endpoint_parse(issuer, false, &endpoint, NULL) != REMIT_OK)
            continue;
        buffer_add_string(policy, string_starts(issuer, "http://") ? " http://" : " https://");
        endpoint_write(policy, endpoint.host, endpoint.port);
    }
}

remit_status show_console(struct exchange *exchange, remit_error *err)
{
    const char *name = exchange->subject[0] != '\0' ? exchange->subject : "index.html";
    for (const struct asset *asset = console_assets; asset->name != NULL; asset++) {
        if (!string_equal(asset->name, name))
            continue;
        exchange->reply = (struct reply){MHD_HTTP_OK, .content_type = content_type(name),
                                         .header_name = "Content-Security-Policy"};
        buffer_add_string(&exchange->reply.header_value, CONTENT_POLICY);
        buffer_add(&exchange->reply.body, asset->bytes, asset->len);
        if (string_ends(name, ".html"))
            add_provider_origins(exchange->service, &exchange->reply.header_value);
        TRY(buffer_check(&exchange->reply.header_value, err));
        return buffer_check(&exchange->reply.body, err);
    }
    return FAIL(err, REMIT_NOT_FOUND, "the console has no file %.100s", name);
}
