/* Hosts and URLs, against the readers that a tool would hand them to: libc's and libcurl's. */
#include "fuzz.h"

#include "base/text.h"
#include "scope/guarded.h"
#include "scope/host.h"

#include <arpa/inet.h>
#include <curl/curl.h>

static void require_round_trip(const struct endpoint *endpoint, bool in_rule)
{
    SCOPED(buffer) text = {0};
    struct endpoint again;
    endpoint_write(&text, endpoint->host, endpoint->port);
    OK(endpoint_parse(text.data, in_rule, &again, &error));
    REQUIRE(string_equal(again.host, endpoint->host) && again.port == endpoint->port);
}

/* Whatever a resolver takes for an address has one spelling, so that no deny is slipped. */
static void require_one_spelling(const char *host)
{
    struct in_addr address;
    REQUIRE(text_is_made_of(host, TEXT_LOWER TEXT_DIGITS "-_.:"));
    if (inet_aton(host, &address) == 0)
        return;
    REQUIRE(string_equal(inet_ntoa(address), host));
    const uint32_t network = ntohl(address.s_addr) >> 24;
    REQUIRE(host_is_loopback(host) == (network == 127));
    REQUIRE(guarded_host(host) || (network != 127 && network != 10 && network != 0));
}

static void require_curl_agrees(const char *text, const struct endpoint *endpoint)
{
    CURLU *url = curl_url();
    char *host = NULL;
    char *port = NULL;
    char normal[HOST_SIZE];
    if (curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
        REQUIRE(curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK);
        OK(host_normalize(span_of(host), normal, &error));
        REQUIRE(string_equal(normal, endpoint->host));
        const bool has_port = curl_url_get(url, CURLUPART_PORT, &port, 0) == CURLUE_OK;
        REQUIRE(endpoint->port == (has_port ? strtoul(port, NULL, 10) : 0));
    }
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(url);
}

void fuzz_one(struct span input)
{
    SCOPED_STRING text = expand(input);
    struct endpoint rule;
    struct endpoint asked;
    const bool is_rule = passes(endpoint_parse(text, true, &rule, &error));
    if (is_rule)
        require_round_trip(&rule, true);
    if (!passes(endpoint_parse(text, false, &asked, &error)))
        return;
    REQUIRE(is_rule && string_equal(rule.host, asked.host) && rule.port == asked.port);
    require_round_trip(&asked, false);
    require_one_spelling(asked.host);
    if (host_is_url(text))
        require_curl_agrees(text, &asked);
}
