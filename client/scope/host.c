#include "scope/host.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <strings.h>

enum {
    NAME_LEN_MAX = 253,
    LABEL_LEN_MAX = 63
};

static const struct {
    const char *name;
    uint16_t port;
} schemes[] = {{"https", 443}, {"http", 80},  {"wss", 443}, {"ws", 80},
               {"ssh", 22},    {"git", 9418}, {"ftp", 21}};

static remit_status normalize_ipv6(char host[HOST_SIZE], remit_error *err)
{
    struct in6_addr address;
    if (inet_pton(AF_INET6, host, &address) != 1)
        return FAIL_INPUT(err, "not a host name or an IPv6 address");
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, &address.s6_addr[12], host, HOST_SIZE);
    else
        inet_ntop(AF_INET6, &address, host, HOST_SIZE);
    return REMIT_OK;
}

static remit_status check_name(const char *host, remit_error *err)
{
    for (const char *at = host; *at != '\0'; at++)
        if ((unsigned char)*at >= 0x80)
            return FAIL_INPUT(err, "write an international name in its ASCII form (xn--...)");
    if (!text_is_made_of(host, TEXT_LOWER TEXT_DIGITS "-_."))
        return FAIL_INPUT(err, "a host name holds only letters, digits, '-', '_' and '.'");

    struct span label = {0};
    bool more = true;
    for (struct span rest = span_of(host); more;) {
        more = span_split(&rest, '.', &label);
        if (label.len == 0 || label.len > LABEL_LEN_MAX)
            return FAIL_INPUT(err, "each label of a host name has 1 to %d bytes", LABEL_LEN_MAX);
    }

    /* Resolvers read 0x7f.1, 0177.0.0.1 and 2130706433 as addresses, and not all alike. */
    struct in_addr address;
    bool numeric =
        text_is_made_of(label.data, TEXT_DIGITS) ||
        (string_starts(label.data, "0x") && strspn(label.data + 2, TEXT_HEX) == label.len - 2);
    if (numeric && inet_pton(AF_INET, host, &address) != 1)
        return FAIL_INPUT(err, "write an IPv4 address as four decimal numbers");
    return REMIT_OK;
}

remit_status host_normalize(struct span text, char out[HOST_SIZE], remit_error *err)
{
    bool bracketed = text.len >= 2 && text.data[text.len - 1] == ']' && span_skip(&text, "[");
    if (bracketed || (text.len > 0 && text.data[text.len - 1] == '.'))
        text.len--;
    if (text.len == 0 || text.len > NAME_LEN_MAX)
        return FAIL_INPUT(err, "a host has 1 to %d bytes", NAME_LEN_MAX);
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        out[i] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    out[text.len] = '\0';
    if (bracketed || strchr(out, ':') != NULL)
        return normalize_ipv6(out, err);
    return check_name(out, err);
}

static remit_status parse_host(struct span text, bool in_rule, char out[HOST_SIZE],
                               remit_error *err)
{
    if (!in_rule || memchr(text.data, '*', text.len) == NULL)
        return host_normalize(text, out, err);
    memcpy(out, "*", sizeof "*");
    if (text.len == 1)
        return REMIT_OK;
    if (!span_skip(&text, "*.") || memchr(text.data, '*', text.len) != NULL)
        return FAIL_INPUT(err, "a wildcard is * alone, or *.DOMAIN");

    char domain[HOST_SIZE];
    TRY(host_normalize(text, domain, err));
    if (strchr(domain, ':') != NULL || text_is_made_of(domain, TEXT_DIGITS "."))
        return FAIL_INPUT(err, "a wildcard cannot stand before an address");
    out[1] = '.';
    memcpy(out + 2, domain, strlen(domain) + 1);
    return REMIT_OK;
}

static remit_status parse_authority(struct span text, bool in_rule, struct endpoint *out,
                                    remit_error *err)
{
    const char *colon = memrchr(text.data, ':', text.len);
    /* Of several colons, the last starts a port only after a bracketed address. */
    if (colon != NULL && (colon == memchr(text.data, ':', text.len) || colon[-1] == ']')) {
        size_t host_len = (size_t)(colon - text.data);
        int64_t port = 0;
        if (!text_to_number((struct span){colon + 1, text.len - host_len - 1}, UINT16_MAX, &port) ||
            port == 0)
            return FAIL_INPUT(err, "a port is a number from 1 to 65535");
        out->port = (uint16_t)port;
        text.len = host_len;
    }
    return parse_host(text, in_rule, out->host, err);
}

/* URL parsers disagree over backslashes, blanks and a second '@', so those are refused. */
static remit_status parse_url(const char *url, bool in_rule, struct endpoint *out, remit_error *err)
{
    size_t scheme_len = (size_t)(strstr(url, "://") - url);
    out->usual_port = 0;
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (strlen(schemes[i].name) == scheme_len &&
            strncasecmp(url, schemes[i].name, scheme_len) == 0)
            out->usual_port = schemes[i].port;
    if (out->usual_port == 0)
        return FAIL_INPUT(err, "a URL starts with https, http, wss, ws, ssh, git or ftp; "
                               "for anything else write HOST:PORT");

    const char *start = url + scheme_len + strlen("://");
    struct span authority = {start, strcspn(start, "/?#")};
    out->path = start + authority.len;
    struct span user = {0};
    if (memchr(authority.data, '@', authority.len) != NULL)
        span_split(&authority, '@', &user);
    if (strspn(start, TEXT_ALNUM "-._~%!$&'()*+,;=:") < user.len)
        return FAIL_INPUT(err, "the URL's user name holds a character that must be escaped");
    if (authority.data[0] != '[' &&
        memchr(authority.data, ':', authority.len) != memrchr(authority.data, ':', authority.len))
        return FAIL_INPUT(err, "an IPv6 address in a URL needs brackets");
    return parse_authority(authority, in_rule, out, err);
}

remit_status endpoint_parse(const char *text, bool in_rule, struct endpoint *out, remit_error *err)
{
    *out = (struct endpoint){.usual_port = PORT_DEFAULT, .path = ""};
    if (host_is_url(text))
        return parse_url(text, in_rule, out, err);
    if (strchr(text, '/') != NULL)
        return FAIL_INPUT(err,
                          "expected HOST[:PORT] or a URL; paths and address blocks are not hosts");
    return parse_authority(span_of(text), in_rule, out, err);
}

bool host_is_loopback(const char *host)
{
    return string_equal(host, "localhost") || string_ends(host, ".localhost") ||
           string_equal(host, "::1") ||
           (string_starts(host, "127.") && text_is_made_of(host, TEXT_DIGITS "."));
}

void endpoint_write(struct buffer *out, const char *host, uint16_t port)
{
    if (strchr(host, ':') != NULL)
        buffer_printf(out, "[%s]", host);
    else
        buffer_add_string(out, host);
    if (port != 0)
        buffer_printf(out, ":%u", port);
}
