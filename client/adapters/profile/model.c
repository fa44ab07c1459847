/* The model services that the user's own settings name, and their keys. */
#include "adapters/profile/parts.h"

#include "base/text.h"
#include "scope/host.h"
#include "scope/kind.h"
#include "verify/state/credentials.h"

enum {
    SHORTEST_HIDDEN = 8, /* replacing a shorter key would change ordinary words too */
    STAND_IN_TAIL = 20
};

static bool may_go_inside(const char *variable)
{
    return env_check_name(variable, NULL) == REMIT_OK && !env_is_reserved(variable) &&
           !env_is_set_by_sandbox(variable);
}

static remit_status hide_text(struct profile *profile, const char *text, const char *stand_in,
                              remit_error *err)
{
    if (strlen(text) < SHORTEST_HIDDEN)
        return REMIT_OK;
    return document_set_text(profile->replacements, text, stand_in, err);
}

/* Also for the keys that the harness would pass over. */
static remit_status hide_all(struct profile *profile, json_t *choices, remit_error *err)
{
    json_t *choice = NULL;
    ROW_FOREACH(choice, choices)
    {
        SCOPED(buffer) secret = {0};
        if (!profile_expand_text(profile, choice, &secret))
            continue;
        const struct span trimmed = text_trim(buffer_span(&secret));
        buffer_truncate(&secret, (size_t)(trimmed.data - secret.data) + trimmed.len);
        TRY(hide_text(profile, trimmed.data, STAND_IN_UNUSED, err));
    }
    return REMIT_OK;
}

static remit_status set_header(struct profile *profile, json_t *choices, json_t *key,
                               remit_error *err)
{
    SCOPED(buffer) text = {0};
    struct span name;
    profile_expand_text(profile, choices, &text);
    struct span value = buffer_span(&text);
    span_split(&value, ':', &name);
    name = text_trim(name);
    value = text_trim(value);
    TRY(document_set(key, "header", json_stringn(name.data, name.len), err));
    TRY(document_set(key, "value", json_stringn(value.data, value.len), err));
    if (!text_is_made_of(document_text(key, "header"), TEXT_ALNUM "-_") ||
        !text_is_printable(document_text(key, "value")) ||
        strstr(document_text(key, "value"), CREDENTIAL_PLACEHOLDER) == NULL)
        return FAIL_INPUT(err,
                          "a key's header in the row of %s: expected one such as "
                          "\"Authorization: Bearer {}\"",
                          profile->name);
    return REMIT_OK;
}

static bool applies(struct profile *profile, const json_t *object)
{
    return (document_field(object, "if") == NULL || profile_holds(profile, object, "if")) &&
           !profile_holds(profile, object, "unless");
}

/* Leaves `out` NULL if the user has no key in this form. */
static remit_status find_key(struct profile *profile, const json_t *form, json_t **out,
                             remit_error *err)
{
    const bool is_command = document_field(form, "command") != NULL;
    SCOPED(buffer) found = {0};
    SCOPED(buffer) variable = {0};
    if (!applies(profile, form) ||
        !profile_expand_text(profile, json_object_get(form, is_command ? "command" : "value"),
                             &found))
        return REMIT_OK;
    const struct span source = text_trim(buffer_span(&found));
    *out = json_pack("{s:s%,s:o}", is_command ? "command" : "secret", source.data, source.len,
                     "read", json_copy(profile->used));
    if (*out == NULL)
        return FAIL_MEMORY(err);
    if (profile_expand_text(profile, json_object_get(form, "variable"), &variable) &&
        may_go_inside(variable.data))
        TRY(document_set_text(*out, "variable", variable.data, err));
    return set_header(profile, json_object_get(form, "header"), *out, err);
}

/* "POST /v1/messages" below `base`. */
static remit_status add_rule(struct profile *profile, const char *base, const char *path,
                             remit_error *err)
{
    const char *slash = strstr(path, " /");
    if (slash == NULL)
        return FAIL_INPUT(err, "a path in the row of %s: expected one such as \"POST /v1/chat\"",
                          profile->name);
    return document_append(
        profile->rules, json_sprintf("%.*s %s%s", (int)(slash - path), path, base, slash + 1), err);
}

/* Cuts `url` to what paths are added to, and adds its HOST:PORT to `host`. */
static remit_status read_url(const struct profile *profile, struct buffer *url, struct buffer *host,
                             remit_error *err)
{
    struct endpoint server;
    buffer_truncate(url, strcspn(url->data, "?#" TEXT_SPACE));
    while (string_ends(url->data, "/"))
        buffer_truncate(url, url->len - 1);
    if (!string_starts(url->data, "http://") && !string_starts(url->data, "https://"))
        return FAIL_INPUT(err,
                          "the address of %s's model service must start with https:// or http://",
                          profile->name);
    TRY_AT(endpoint_parse(url->data, false, &server, err), err, "the address of %s's model service",
           profile->name);
    endpoint_write(host, server.host, endpoint_port(&server));
    return buffer_check(host, err);
}

/* The harness must find the same address inside. */
static remit_status pass_used_variables(struct profile *profile, remit_error *err)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(profile->used, name, value)
        if (may_go_inside(name))
            TRY(document_set_text(profile->variables, name,
                                  document_text(json_object_get(profile->bound, "env"), name),
                                  err));
    return REMIT_OK;
}

static remit_status add_key(struct profile *profile, json_t *key, const char *url, const char *host,
                            remit_error *err)
{
    struct endpoint server;
    TRY(endpoint_parse(url, false, &server, err));
    if (string_starts(url, "http://") && !host_is_loopback(server.host))
        profile_warn(profile, "%s gets no key, because Remit sends one only over HTTPS or loopback",
                     host);
    TRY(document_set_text(key, "host", host, err));
    return document_append(profile->keys, json_incref(key), err);
}

static remit_status add_service(struct profile *profile, const json_t *model, remit_error *err)
{
    json_auto_t *key = NULL;
    json_t *item = NULL;
    ROW_FOREACH(item, json_object_get(model, "keys"))
    {
        TRY(hide_all(profile, json_object_get(item, "value"), err));
        if (key == NULL)
            TRY(find_key(profile, item, &key, err));
    }
    SCOPED(buffer) url = {0};
    SCOPED(buffer) host = {0};
    if ((key == NULL && !applies(profile, model)) ||
        !profile_expand_text(profile, json_object_get(model, "url"), &url))
        return REMIT_OK;
    TRY(pass_used_variables(profile, err));
    TRY(read_url(profile, &url, &host, err));
    ROW_FOREACH(item, json_object_get(model, "paths"))
    {
        SCOPED(buffer) path = {0};
        if (profile_expand_text(profile, item, &path))
            TRY(add_rule(profile, url.data, path.data, err));
    }
    return key == NULL ? REMIT_OK : add_key(profile, key, url.data, host.data, err);
}

/* With "each", a model stands for one service for each key of the objects that it names. */
static remit_status add_model(struct profile *profile, const json_t *model, remit_error *err)
{
    if (document_field(model, "each") == NULL)
        return add_service(profile, model, err);
    json_auto_t *names = json_object();
    const char *name = NULL;
    json_t *item = NULL;
    ROW_FOREACH(item, json_object_get(model, "each"))
    {
        json_auto_t *object = profile_expand(profile, item);
        if (json_is_object(object) && json_object_update(names, object) != 0)
            return FAIL_MEMORY(err);
    }
    json_object_foreach(names, name, item) {
        TRY(document_set_text(profile->bound, "each", name, err));
        TRY(add_service(profile, model, err));
    }
    return REMIT_OK;
}

static remit_status add_login(struct profile *profile, remit_error *err)
{
    const json_t *login = document_field(profile->row, "login");
    profile->uses_login =
        login != NULL && json_array_size(profile->keys) == 0 && applies(profile, login);
    json_t *item = NULL;
    ROW_FOREACH(item, json_object_get(login, "http"))
    {
        SCOPED(buffer) rule = {0};
        if (profile->uses_login && profile_expand_text(profile, item, &rule))
            TRY(document_append(profile->rules, json_string(rule.data), err));
    }
    return REMIT_OK;
}

static remit_status find_key_files(struct profile *profile, remit_error *err)
{
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach(profile->texts, path, text) {
        SCOPED(buffer) hidden = {0};
        const struct span plain = {json_string_value(text), json_string_length(text)};
        buffer_add(&hidden, plain.data, plain.len);
        profile_replace(profile, &hidden);
        if (!span_equal(plain, buffer_span(&hidden)))
            TRY(document_append(profile->key_files, json_string(path), err));
    }
    return REMIT_OK;
}

remit_status profile_find_models(struct profile *profile, remit_error *err)
{
    json_t *model = NULL;
    ROW_FOREACH(model, json_object_get(profile->row, "models"))
    TRY(add_model(profile, model, err));
    TRY(add_login(profile, err));
    return find_key_files(profile, err);
}

remit_status profile_hide_key(struct profile *profile, const json_t *key, const char *stand_in,
                              remit_error *err)
{
    const char *secret = document_text(key, "secret");
    const size_t len = strlen(stand_in);
    TRY(hide_text(profile, secret, stand_in, err));
    if (document_field(key, "variable") != NULL)
        TRY(document_set_text(profile->variables, document_text(key, "variable"), stand_in, err));
    const char *read = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(key, "read"), read, value) {
        if (read[0] == '{')
            TRY(hide_text(profile, read, stand_in, err));
        else if (may_go_inside(read))
            TRY(document_set_text(profile->variables, read, stand_in, err));
    }
    TRY(document_set_text(profile->bound, "stand_in", stand_in, err));
    return document_set_text(profile->bound, "stand_in_tail",
                             stand_in + (len > STAND_IN_TAIL ? len - STAND_IN_TAIL : 0), err);
}
