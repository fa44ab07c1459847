#include "verify/state/credentials.h"

#include "base/file.h"
#include "scope/host.h"
#include "scope/request.h"
#include "verify/state/home.h"

remit_status credential_path(const char *home, const char *name, struct buffer *out,
                             remit_error *err)
{
    TRY_AT(name_validate(name, err), err, "the credential's name");
    buffer_printf(out, "%s/" HOME_CREDENTIALS "/%s" CREDENTIAL_EXTENSION, home, name);
    return buffer_check(out, err);
}

static bool has_valid_hosts(const json_t *hosts)
{
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        struct endpoint own;
        const char *text = json_string_value(json_array_get(hosts, i));
        if (text == NULL || endpoint_parse(text, true, &own, NULL) != REMIT_OK ||
            string_equal(own.host, ENTRY_ANY))
            return false;
    }
    return json_array_size(hosts) > 0;
}

static bool read_settings(struct credential *out)
{
    static const char *const fields[] = {"version",    "hosts",    "header",      "value",
                                         "basic_user", "variable", "search_path", NULL};
    const json_t *settings = out->settings;
    out->hosts = json_object_get(settings, "hosts");
    out->header = document_text(settings, "header");
    out->value = document_text(settings, "value");
    out->basic_user = document_text(settings, "basic_user");
    out->variable = document_text(settings, "variable");
    out->search_path = document_text(settings, "search_path");
    return document_check_fields(settings, fields, NULL) == REMIT_OK &&
           json_integer_value(json_object_get(settings, "version")) == CREDENTIAL_VERSION &&
           has_valid_hosts(out->hosts) && out->header[0] != '\0' &&
           (out->value[0] == '\0' || strstr(out->value, CREDENTIAL_PLACEHOLDER) != NULL);
}

remit_status credential_load(const char *home, const char *name, struct credential *out,
                             remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    *out = (struct credential){0};
    TRY(credential_path(home, name, &path, err));
    const remit_status status = file_read(path.data, DOCUMENT_MAX, &text, err);
    if (status != REMIT_OK && file_is_absent(path.data))
        return FAIL(err, REMIT_NOT_FOUND,
                    "no credential %s is registered on this host; see remit credential add", name);
    TRY(status);
    struct span rest = buffer_span(&text);
    struct span line;
    span_split(&rest, '\n', &line);
    /* The parser's own message might quote the secret. */
    const remit_status parsed = document_parse_object(line, &out->settings, NULL);
    if (parsed == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (parsed != REMIT_OK || !read_settings(out) || rest.len == 0)
        return FAIL(err, REMIT_SETUP, "%.512s is damaged, or from a newer version", path.data);
    buffer_add(&out->source, rest.data, rest.len);
    return buffer_check(&out->source, err);
}

void credential_clear(struct credential *credential)
{
    json_decref(credential->settings);
    buffer_clear(&credential->source);
    *credential = (struct credential){0};
}

bool credential_is_for(const struct credential *credential, const char *host, uint16_t port)
{
    const struct action connection = {KIND_NET, port, .name = host};
    for (size_t i = 0; i < json_array_size(credential->hosts); i++) {
        struct endpoint own;
        if (endpoint_parse(json_string_value(json_array_get(credential->hosts, i)), true, &own,
                           NULL) == REMIT_OK &&
            entry_allows(&(struct entry){KIND_NET, endpoint_port(&own), own.host}, &connection,
                         NULL))
            return true;
    }
    return false;
}
