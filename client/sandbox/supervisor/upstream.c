/* The proxy that the caller's own environment names. Its password never enters the sandbox. */
#include "sandbox/supervisor/network.h"

#include "base/base64.h"
#include "base/text.h"
#include "verify/state/home.h"

#include <strings.h>

/* The first of `names` that is set, or else the last. */
static const char *first_set(const char *const names[])
{
    while (names[1] != NULL && home_setting(names[0]) == NULL)
        names++;
    return names[0];
}

static remit_status encode_credentials(struct span escaped, struct buffer *out, remit_error *err)
{
    SCOPED(buffer) plain = {0};
    text_decode_percent_lenient(escaped, &plain);
    if (memchr(escaped.data, ':', escaped.len) == NULL)
        buffer_add_byte(&plain, ':');
    TRY(buffer_check(&plain, err));
    buffer_add_string(out, "Proxy-Authorization: Basic ");
    base64_encode_standard(out, buffer_text(&plain), plain.len);
    buffer_add_string(out, "\r\n");
    return buffer_check(out, err);
}

static remit_status read_upstream(const char *name, struct upstream *out, remit_error *err)
{
    const char *setting = home_setting(name);
    if (setting == NULL)
        return REMIT_OK;
    SCOPED(buffer) url = {0};
    buffer_printf(&url, "%s%s", host_is_url(setting) ? "" : "http://", setting);
    TRY(buffer_check(&url, err));
    if (strncasecmp(url.data, "http://", strlen("http://")) != 0)
        return FAIL(err, REMIT_SETUP,
                    "the upstream proxy in %s is not an http:// one, and no other can be used",
                    name);
    TRY_AT(error_recast(endpoint_parse(url.data, false, &out->endpoint, err), REMIT_SETUP, err),
           err, "the upstream proxy in %s", name);
    out->endpoint.path = "";
    const char *authority = url.data + strlen("http://");
    size_t len = strcspn(authority, "@/?#");
    return authority[len] == '@'
               ? encode_credentials((struct span){authority, len}, &out->authorization, err)
               : REMIT_OK;
}

remit_status upstream_configure(struct network *network, remit_error *err)
{
    static const char *const tunnels[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                          NULL};
    static const char *const plain[] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL};
    static const char *const bypass[] = {"no_proxy", "NO_PROXY", NULL};
    network->bypass = home_setting(first_set(bypass));
    TRY(read_upstream(first_set(tunnels), &network->for_tunnels, err));
    return read_upstream(first_set(plain), &network->for_plain_http, err);
}

static bool is_bypassed(const char *list, const char *host)
{
    const size_t len = strlen(host);
    for (struct span rest = span_of(list), item; rest.len > 0;) {
        span_split(&rest, ',', &item);
        item = text_trim(item);
        if (span_equal(item, span_of("*")))
            return true;
        span_skip(&item, "*");
        span_skip(&item, ".");
        if (item.len > 0 && item.len <= len &&
            strncasecmp(host + len - item.len, item.data, item.len) == 0 &&
            (item.len == len || host[len - item.len - 1] == '.'))
            return true;
    }
    return false;
}

const struct upstream *upstream_for(const struct network *network, const char *host, bool is_tunnel)
{
    const struct upstream *upstream = is_tunnel ? &network->for_tunnels : &network->for_plain_http;
    bool is_direct = upstream->endpoint.host[0] == '\0' ||
                     (network->bypass != NULL && is_bypassed(network->bypass, host));
    return is_direct ? NULL : upstream;
}
