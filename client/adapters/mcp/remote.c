#include "adapters/mcp/remote.h"

#include "base/text.h"
#include "credential/fetch.h"
#include "scope/http.h"

remit_status remote_parse_url(const char *url, struct remote_address *out, remit_error *err)
{
    SCOPED(http_target) target = {0};
    TRY(http_target_parse("POST", url, &target, err));
    const char *path = target.endpoint.path;
    if (memchr(url, '@', (size_t)(path - url)) != NULL)
        return FAIL_INPUT(err, "a user and password go in a credential; see remit credential add");
    if (!text_is_printable(path) || strchr(path, ' ') != NULL)
        return FAIL_INPUT(err, "it holds a blank or a control character");
    *out = (struct remote_address){target.endpoint, target.rule.is_plain};
    buffer_add_string(&out->url, out->is_plain ? "http://" : "https://");
    endpoint_write(&out->url, out->endpoint.host, out->endpoint.port);
    buffer_add_string(&out->url, path);
    return buffer_check(&out->url, err);
}

void remote_address_clear(struct remote_address *address)
{
    buffer_clear(&address->url);
}

remit_status remote_load_credential(const struct remote_address *address, const char *home,
                                    const char *name, struct credential *out, remit_error *err)
{
    const char *host = address->endpoint.host;
    const uint16_t port = endpoint_port(&address->endpoint);
    TRY(credential_load(home, name, out, err));
    if (credential_may_go_to(out, host, port, address->is_plain))
        return REMIT_OK;
    if (credential_is_for(out, host, port))
        return FAIL(err, REMIT_DENIED, "the credential %s is never sent to %s without TLS", name,
                    host);
    return FAIL(err, REMIT_DENIED,
                "the credential %s is not registered for port %u of %s; see remit credential list",
                name, port, host);
}
