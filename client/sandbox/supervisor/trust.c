/* What a sandbox's clients trust, where requests are inspected: the host's authorities and its own.
 */
#include "sandbox/supervisor/network.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/plan/baseline.h"
#include "verify/state/credentials.h"
#include "verify/state/home.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/mman.h>

#define BUNDLE VIEW_PARTS "/authorities.pem"
#define KEY_STORE VIEW_PARTS "/authorities.jks"
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum {
    BUNDLE_MAX = 16 * 1024 * 1024,
    RENEWED_SECONDS = 90 * DAY
};

static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", NULL};

static bool may_inspect(const remit_token *token)
{
    const struct rules *rules = token_rules(token);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        SCOPE_FOREACH(entry, &rule->scope)
            if (entry->kind == KIND_HTTP ||
                (entry->kind == KIND_CREDENTIAL && rule->effect == EFFECT_ALLOW))
                return true;
    return false;
}

static bool next_certificate(const char **rest, struct span *base64)
{
    const char *start = strstr(*rest, BEGIN);
    if (start == NULL)
        return false;
    start += strlen(BEGIN);
    *base64 = (struct span){start, strcspn(start, "-")};
    *rest = start + base64->len;
    return true;
}

/* Only its certificates: the file may hold a key too, and the sandbox gets a copy. */
static remit_status read_hosts_bundle(const char **path, struct buffer *out, remit_error *err)
{
    const char *const *system = system_bundles;
    while (system[1] != NULL && file_is_absent(*system))
        system++;
    *path = *system;
    const char *chosen = home_setting("SSL_CERT_FILE");
    SCOPED(buffer) text = {0};
    if (chosen != NULL || !file_is_absent(*path))
        TRY_AT(error_recast(file_read(chosen != NULL ? chosen : *path, BUNDLE_MAX, &text, err),
                            REMIT_SETUP, err),
               err, "%s", chosen != NULL ? "SSL_CERT_FILE" : "the host's authorities");
    const char *rest = buffer_text(&text);
    for (struct span base64; next_certificate(&rest, &base64);)
        buffer_printf(out, BEGIN "%.*s" END "\n", (int)base64.len, base64.data);
    if (chosen != NULL && out->len == 0)
        return FAIL(err, REMIT_SETUP, "SSL_CERT_FILE: %.512s holds no certificate in PEM", chosen);
    buffer_add_byte(out, '\n');
    return buffer_check(out, err);
}

static remit_status start_authority(const struct network *network, struct buffer *bundle,
                                    remit_error *err)
{
    SCOPED_FD file = memfd_create("authorities", MFD_CLOEXEC);
    if (file < 0 || !file_write_fd(file, buffer_span(bundle)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot pass on the host's authorities");
    struct message message = {MESSAGE_AUTHORITY, (int)bundle->len};
    /* Clients read it once, so it must outlast the renewals. Its key ends with the sandbox. */
    error_set(&message.error, REMIT_OK, 0, "%" PRId64,
              remit_token_expiry(network->context->token) +
                  (network->may_renew ? RENEWED_SECONDS : HOUR));
    if (!channel_send_message(network->egress, &message, &file, 1) ||
        !channel_receive_data(network->egress, &message, bundle, NULL))
        return FAIL(err, REMIT_SYSTEM, EGRESS_PROGRAM " made no certificate authority");
    return message.type == MESSAGE_READY ? REMIT_OK : message_failure(&message, err);
}

static void add_number(struct buffer *out, uint32_t number)
{
    buffer_add(out, &(uint32_t){htonl(number)}, sizeof number);
}

static void add_java_string(struct buffer *out, const char *text)
{
    buffer_add(out, &(uint16_t){htons((uint16_t)strlen(text))}, sizeof(uint16_t));
    buffer_add_string(out, text);
}

/* The JVM reads no PEM. Without a password it does not look for the JKS file's final digest. */
static remit_status write_key_store(const char *bundle, struct buffer *out, remit_error *err)
{
    static const uint32_t magic = 0xfeedfeed;
    static const uint32_t version = 2;
    static const uint32_t trusted_certificate = 2;
    SCOPED(buffer) entries = {0};
    uint32_t count = 0;
    for (struct span base64; next_certificate(&bundle, &base64);) {
        SCOPED(buffer) der = {0};
        SCOPED(buffer) alias = {0};
        if (base64_decode(text_trim(base64), &der, NULL) != REMIT_OK)
            continue;
        buffer_printf(&alias, "%" PRIu32, count++);
        add_number(&entries, trusted_certificate);
        add_java_string(&entries, buffer_text(&alias));
        buffer_add(&entries, &(uint64_t){0}, sizeof(uint64_t)); /* its date */
        add_java_string(&entries, "X.509");
        buffer_add_framed(&entries, buffer_span(&der));
    }
    TRY(buffer_check(&entries, err));
    add_number(out, magic);
    add_number(out, version);
    add_number(out, count);
    buffer_add(out, entries.data, entries.len);
    return buffer_check(out, err);
}

static remit_status set_variable(struct view *view, const char *name, const char *value,
                                 remit_error *err)
{
    return document_set(view->variables, name, json_string(value), err);
}

static remit_status show_bundle(struct view *view, const char *system, const struct buffer *bundle,
                                remit_error *err)
{
    static const char *const variables[] = {
        "SSL_CERT_FILE", "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE",  "GIT_SSL_CAINFO", "PIP_CERT",
        "DENO_CERT",     "CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"};
    SCOPED(buffer) store = {0};
    SCOPED(resolved_path) file = {0};
    TRY(write_key_store(bundle->data, &store, err));
    TRY(view_add_file(view, BUNDLE, buffer_span(bundle), err));
    TRY(view_add_file(view, KEY_STORE, buffer_span(&store), err));
    if (baseline_may_replace(view, system, &file))
        TRY(view_add_file(view, file.path, buffer_span(bundle), err));
    for (size_t i = 0; i < COUNT(variables); i++)
        TRY(set_variable(view, variables[i], BUNDLE, err));
    /* The JVM announces this variable at every start. */
    if (!may_inspect(view->context.token))
        return REMIT_OK;
    return set_variable(
        view, JAVA_OPTIONS_VARIABLE,
        "-Djavax.net.ssl.trustStore=" KEY_STORE " -Djavax.net.ssl.trustStoreType=JKS", err);
}

/* Also where a caveat has dropped the credential, which must not let the real variable in. */
static remit_status add_stand_in(struct view *view, const char *name, remit_error *err)
{
    SCOPED(credential) credential = {0};
    const remit_status status =
        credential_load(token_home(view->context.token), name, &credential, err);
    if (status == REMIT_NOT_FOUND && decide_credential(&view->context, name, NULL) == REMIT_OK)
        view_notify(view,
                    "requests go without the credential %s, which this host does not have; "
                    "see remit credential add",
                    name);
    if (status != REMIT_OK || credential.variable[0] == '\0')
        return status == REMIT_NOT_FOUND ? REMIT_OK : status;
    SCOPED(buffer) value = {0};
    buffer_printf(&value, CREDENTIAL_STAND_IN "%s", name);
    TRY(buffer_check(&value, err));
    return set_variable(view, credential.variable, value.data, err);
}

remit_status trust_start(struct network *network, remit_error *err)
{
    if (!network->may_widen && !may_inspect(network->context->token))
        return REMIT_OK;
    TRY(read_hosts_bundle(&network->system_bundle, &network->authorities, err));
    return start_authority(network, &network->authorities, err);
}

remit_status trust_plan(const struct network *network, struct view *view, remit_error *err)
{
    SCOPE_FOREACH(entry, token_sealed_allow(view->context.token))
        if (entry->kind == KIND_CREDENTIAL)
            TRY(add_stand_in(view, entry->name, err));
    if (network->authorities.len == 0)
        return REMIT_OK;
    return show_bundle(view, network->system_bundle, &network->authorities, err);
}
