#include "webhook/receiver.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "transport/certificate.h"
#include "verify/state/home.h"
#include "webhook/signature.h"

#include <curl/curl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#define HOME_WEBHOOK_SECRET "keys/webhook.secret"

enum {
    FILE_MAX = 4096,
    URL_MAX = 2048
};

const struct flag receiver_flags[] = {
    {"webhook", "URL", .repeatable = true,
     .help = "post approvals, freezes and stale hosts; see " HOME_WEBHOOK_SECRET},
    {"webhook-file", "FILE", .repeatable = true,
     .help = "the same, for a URL in a file; further lines may hold secrets of its own"},
    {"webhook-ca-file", "FILE", .help = "trust only these authorities for webhooks"},
    {"public-url", "URL", .help = "where people reach this service, for links in webhooks"},
    {0},
};

/* libcurl parses it, so the host that is checked is the one that is called. */
static remit_status find_host(const char *url, char host[HOST_SIZE], bool *is_plain,
                              remit_error *err)
{
    *is_plain = strncasecmp(url, "http://", strlen("http://")) == 0;
    if (!*is_plain && strncasecmp(url, "https://", strlen("https://")) != 0)
        return FAIL_INPUT(err, "expected a URL that starts with https://");
    if (strlen(url) > URL_MAX || !text_is_printable(url))
        return FAIL_INPUT(err, "expected a URL of at most %d printable bytes", URL_MAX);
    CURLU *parsed = curl_url();
    char *name = NULL;
    if (parsed == NULL)
        return FAIL_MEMORY(err);
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    if (code == CURLUE_OK)
        code = curl_url_get(parsed, CURLUPART_HOST, &name, 0);
    const remit_status status =
        code == CURLUE_OK ? host_normalize(span_of(name), host, err)
                          : FAIL_INPUT(err, "the URL is malformed: %s", curl_url_strerror(code));
    curl_free(name);
    curl_url_cleanup(parsed);
    return status;
}

static remit_status check_url(struct receiver *receiver, size_t number, remit_error *err)
{
    char host[HOST_SIZE];
    bool is_plain = false;
    TRY(find_host(receiver->url, host, &is_plain, err));
    receiver->is_loopback = host_is_loopback(host);
    if (is_plain && !receiver->is_loopback)
        return FAIL_INPUT(err, "http:// is for loopback only, as anyone on the way could read the "
                               "events; use https://");
    (void)snprintf(receiver->label, sizeof receiver->label, "webhook %c (%s)", (char)('0' + number),
                   host);
    return REMIT_OK;
}

/* `url` is NULL unless the file starts with one. */
static remit_status read_file(const char *path, struct buffer *url, struct buffer *keys,
                              remit_error *err)
{
    SCOPED(buffer) text = {0};
    struct stat status;
    /* It is read again for each attempt, which a pipe would block. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return FAIL_INPUT(err, "%.512s: expected a regular file", path);
    TRY(file_read(path, FILE_MAX, &text, err));
    TRY_AT(text_refuse_utf16(buffer_span(&text), err), err, "%.512s", path);
    if (memchr(buffer_text(&text), '\0', text.len) != NULL)
        return FAIL_INPUT(err, "%.512s: it holds a NUL byte; save it as UTF-8", path);
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == '\r' && text.data[i + 1] != '\n')
            text.data[i] = '\n';
    struct span rest = text_trim(buffer_span(&text));
    if (rest.len == 0)
        return FAIL_INPUT(err, "%.512s: it is empty", path);
    if (url != NULL) {
        struct span line;
        span_split(&rest, '\n', &line);
        line = text_trim(line);
        buffer_add(url, line.data, line.len);
        /* Blanked, so that the other lines keep their numbers. */
        memset(text.data + (line.data - text.data), ' ', line.len);
    }
    TRY_AT(signature_parse_secrets(buffer_span(&text), keys, err), err, "%.512s", path);
    return REMIT_OK;
}

static remit_status read_receiver_file(const char *path, struct receiver *out, remit_error *err)
{
    SCOPED(buffer) url = {0};
    SCOPED(buffer) keys = {0};
    if (host_is_url(path))
        return FAIL_INPUT(err, "expected a file; --webhook takes a URL");
    TRY(read_file(path, &url, &keys, err));
    out->has_url_in_file = keys.len > 0;
    if (keys.len > 0)
        TRY(string_copy(path, &out->secret_file, err));
    return buffer_take(&url, &out->url, err);
}

static remit_status add_receiver(struct receivers *receivers, const struct receiver *defaults,
                                 const struct given_flag *given, remit_error *err)
{
    if (receivers->count == RECEIVERS_MAX)
        return FAIL_INPUT(err, "there can be at most %d receivers", RECEIVERS_MAX);
    struct receiver *receiver = &receivers->items[receivers->count++];
    *receiver = *defaults;
    if (string_equal(given->flag->name, "webhook"))
        TRY(string_copy(given->value, &receiver->url, err));
    else
        TRY(read_receiver_file(given->value, receiver, err));
    for (const struct receiver *earlier = receivers->items; earlier < receiver; earlier++)
        if (string_equal(earlier->url, receiver->url))
            return FAIL_INPUT(err, "the same URL is given twice");
    return check_url(receiver, receivers->count, err);
}

static remit_status read_public_url(const char *url, struct span *out, remit_error *err)
{
    char host[HOST_SIZE];
    bool is_plain = false;
    TRY(find_host(url, host, &is_plain, err));
    if (!text_is_made_of(url, TEXT_ALNUM "-._~%:/[]"))
        return FAIL_INPUT(err, "expected no user name, query or fragment");
    *out = span_of(url);
    while (out->data[out->len - 1] == '/')
        out->len--;
    return REMIT_OK;
}

remit_status receivers_read(const struct options *options, struct receivers *out, remit_error *err)
{
    static const char *const names[] = {"webhook", "webhook-file", NULL};
    struct receiver defaults = {.ca_file = options_value(options, "webhook-ca-file")};
    const char *public_url = options_value(options, "public-url");
    if (defaults.ca_file != NULL)
        TRY_AT(certificate_check_authorities(defaults.ca_file, err), err, "--webhook-ca-file");
    if (public_url != NULL)
        TRY_AT(read_public_url(public_url, &defaults.public_url, err), err, "--public-url");
    for (size_t i = 0; i < options->given_count; i++) {
        const struct given_flag *given = &options->given[i];
        if (string_among(given->flag->name, names))
            TRY_AT(add_receiver(out, &defaults, given, err), err, "--%s", given->flag->name);
    }
    return REMIT_OK;
}

void receivers_clear(struct receivers *receivers)
{
    for (size_t i = 0; i < receivers->count; i++) {
        string_clear(&receivers->items[i].url);
        string_clear(&receivers->items[i].secret_file);
    }
    receivers->count = 0;
}

/* It is derived, so each replica writes the same one. */
static remit_status save_default_secret(const struct service *service, remit_error *err)
{
    SCOPED(buffer) text = {0};
    unsigned char key[KEY_SIZE];
    webhook_key_derive(service->master, key);
    buffer_add_string(&text, WEBHOOK_SECRET_PREFIX);
    base64_encode_standard(&text, key, sizeof key);
    sodium_memzero(key, sizeof key);
    TRY(buffer_check(&text, err));
    return home_save_line(service->home, HOME_WEBHOOK_SECRET, text.data, err);
}

remit_status receiver_attach(struct receiver *receiver, struct service *service, remit_error *err)
{
    SCOPED(buffer) keys = {0};
    receiver->service = service;
    receiver->watching_since_ms = clock_uptime_ms();
    webhook_id_derive(service->master, receiver->url, receiver->id);
    if (receiver->secret_file != NULL)
        return REMIT_OK;
    TRY(home_path(service->home, HOME_WEBHOOK_SECRET, &receiver->secret_file, err));
    if (file_is_absent(receiver->secret_file))
        TRY(save_default_secret(service, err));
    return receiver_load_keys(receiver, &keys, err);
}

remit_status receiver_load_keys(const struct receiver *receiver, struct buffer *keys,
                                remit_error *err)
{
    SCOPED(buffer) url = {0};
    TRY(read_file(receiver->secret_file, receiver->has_url_in_file ? &url : NULL, keys, err));
    if (keys->len == 0)
        return FAIL_INPUT(err, "%.512s: it holds no secret", receiver->secret_file);
    return REMIT_OK;
}
