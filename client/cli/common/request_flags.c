#include "cli/common/request_flags.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "cli/common/toolchain.h"
#include "policy/lint/lint.h"
#include "scope/host.h"
#include "scope/path.h"
#include "scope/request.h"
#include "scope/review.h"
#include "verify/pin.h"
#include "verify/resolve.h"
#include "verify/state/home.h"
#include "verify/typed.h"

const struct flag scope_flags[] = {
    {"read", "PATH", "read this file or tree", .repeatable = true},
    {"write", "PATH", "write and read this file or tree", .repeatable = true},
    {"exec", "COMMAND", "run commands that start with these words, or '*'", .repeatable = true},
    {"net", "HOST[:PORT]", "connect to this host, '*.DOMAIN' or '*' (default port 443)",
     .repeatable = true},
    {"http", "RULE", "send these requests, such as 'GET,POST https://HOST/PATH'",
     .repeatable = true},
    {"credential", "NAME", "have this registered credential added to requests", .repeatable = true},
    {"tool", "SERVER/NAME", "call this tool, 'SERVER/*', or JSON with constraints",
     .repeatable = true},
    {"env", "NAME", "pass this variable to commands", .repeatable = true},
    {"deny-read", "PATH", "hide this path, or '**/NAME' at any depth", .repeatable = true},
    {"deny-write", "PATH", "keep this path, or '**/NAME', from being written", .repeatable = true},
    {"except", "PATH", "leave this path, or '**/NAME', out of the deny just before it",
     .repeatable = true},
    {"deny-exec", "COMMAND", "refuse commands that start with these words", .repeatable = true},
    {"deny-net", "HOST[:PORT]", "refuse this host (default every port)", .repeatable = true},
    {"deny-http", "RULE", "refuse these requests (default every port)", .repeatable = true},
    {"deny-credential", "NAME", "withhold this credential", .repeatable = true},
    {"deny-tool", "SERVER/NAME", "refuse this tool", .repeatable = true},
    {"deny-env", "NAME", "withhold this variable", .repeatable = true},
    {"scope", "FILE", "add the entries of {\"allow\":...,\"deny\":...}", .repeatable = true},
    {"toolchain", "NAME", "add what git, ssh, node, python, rust, go, java or auto needs",
     .repeatable = true},
    {"pin", "FILE", "bind to this file's content, which can then not be written",
     .repeatable = true},
    {"uses", "N", .help = "allow at most N checks, runs or tool calls on each host"},
    {0},
};

/* A request under construction, and the pins that it owns. */
struct request_builder {
    struct request request;
    json_t *pins;
};

static void request_builder_clear(struct request_builder *builder)
{
    request_clear(&builder->request);
    json_decref(builder->pins);
}

remit_status request_set_text(json_t *object, const char *key, const char *text, remit_error *err)
{
    if (text == NULL)
        return REMIT_OK;
    if (!text_is_utf8(span_of(text)))
        return FAIL_INPUT(err, "%s: it is not UTF-8 text", key);
    return document_set(object, key, json_string(text), err);
}

/* Warns if an entry grants something other than what it seems to. */
static void warn_if_surprising(const struct entry *entry, const char *typed)
{
    struct endpoint url;
    if (entry->kind == KIND_NET && endpoint_parse(typed, true, &url, NULL) == REMIT_OK &&
        strlen(url.path) > 1)
        output_warning(
            "a URL's path cannot be enforced by --net, so all of %s is meant; see --http",
            entry->name);

    /* An earlier task could have planted a link in the working directory. */
    char here[PATH_MAX];
    SCOPED(resolved_path) resolved = {0};
    if (kind_is_path(entry->kind) && getcwd(here, sizeof here) != NULL &&
        !string_equal(here, "/") && path_resolve(typed, 0, &resolved, NULL) == REMIT_OK &&
        resolved.aliases[0] != NULL && path_is_within(resolved.aliases[0], here) &&
        !path_is_within(resolved.path, here))
        output_warning("a link leads from %.512s out of this directory, to %.512s", typed,
                       resolved.path);
}

/* Such names are legal, so only one that is not there is taken for a pattern or a variable. */
static void warn_if_unexpanded(const struct entry *entry)
{
    if (!kind_is_path(entry->kind) || path_is_pattern(entry->name))
        return;
    const char *mark = entry->name + strcspn(entry->name, "[$");
    for (; *mark != '\0'; mark += 1 + strcspn(mark + 1, "[$")) {
        SCOPED_STRING path = strndup(entry->name, (size_t)(strchrnul(mark, '/') - entry->name));
        if (path != NULL && file_is_absent(path)) {
            output_warning("%c is not expanded, and there is no %.512s", *mark, path);
            return;
        }
    }
}

remit_status request_flags_add_entry(struct scope *scope, enum kind kind, enum effect effect,
                                     const char *text, remit_error *err)
{
    if (!text_is_utf8(span_of(text)))
        return FAIL_INPUT(err, "it is not UTF-8 text");
    const char *start = text + strspn(text, TEXT_SPACE);
    bool is_json =
        (kind == KIND_TOOL && start[0] == '{') ||
        (kind == KIND_EXEC && start[0] == '[' && start[1 + strspn(start + 1, TEXT_SPACE)] == '"');
    json_auto_t *value = is_json ? NULL : json_string(text);
    if (is_json)
        TRY(document_parse(span_of(text), 0, &value, err));
    TRY(typed_add(scope, kind, effect, value, err));
    if (effect == EFFECT_ALLOW)
        warn_if_surprising(&scope->entries[scope->count - 1], text);
    return REMIT_OK;
}

static remit_status add_scope_document(struct request_builder *builder, const json_t *document,
                                       remit_error *err)
{
    struct request *request = &builder->request;
    TRY(document_check_fields(document, scope_file_fields, err));
    struct mistake mistake;
    size_t at = 0;
    for (const char *field; (field = review_next_null(document, &at, &mistake)) != NULL;)
        output_warning("in a scope file, %s %s; fix: %s", field, mistake.text, mistake.fix);
    if (document_field(document, "allow") != NULL) {
        request->has_allow = true;
        TRY(typed_parse(document_field(document, "allow"), EFFECT_ALLOW, &request->allow, err));
    }
    if (document_field(document, "deny") != NULL)
        TRY(typed_parse(document_field(document, "deny"), EFFECT_DENY, &request->deny, err));

    json_t *pins = document_field(document, "pin");
    if (pins != NULL && json_array_extend(builder->pins, pins) != 0)
        return FAIL_INPUT(err, "pin: expected an array");
    for (size_t i = 0; i < json_array_size(pins); i++)
        TRY_AT(pin_validate(json_array_get(pins, i), err), err, "pin[%zu]", i);
    int64_t uses = 0;
    TRY(document_count(document, "uses", USES_MAX, &uses, err));
    if (uses > 0 && (request->uses == 0 || uses < request->uses))
        request->uses = uses;
    return REMIT_OK;
}

static remit_status add_scope_file(struct request_builder *builder, const char *path,
                                   remit_error *err)
{
    json_auto_t *document = NULL;
    TRY(home_read_document(path, &document, err));
    TRY_AT(add_scope_document(builder, document, err), err, "%.512s", path);
    return REMIT_OK;
}

static remit_status add_pin(struct request_builder *builder, const char *typed, remit_error *err)
{
    SCOPED_STRING path = NULL;
    json_t *pin = NULL;
    TRY(typed_resolve_path(typed, &path, err));
    TRY(pin_make(path, &pin, err));
    return document_append(builder->pins, pin, err);
}

static remit_status add_flag(struct request_builder *builder, const char *name, const char *value,
                             remit_error *err)
{
    struct request *request = &builder->request;
    if (string_equal(name, "ttl"))
        return duration_parse(value, &request->ttl, err);
    if (string_equal(name, "pin"))
        return add_pin(builder, value, err);
    if (string_equal(name, "uses")) {
        int64_t uses = 0;
        if (!text_to_number(span_of(value), USES_MAX, &uses) || uses == 0)
            return FAIL_INPUT(err, "expected a whole number from 1 to %d", USES_MAX);
        request->uses = request->uses > 0 && request->uses < uses ? request->uses : uses;
        return REMIT_OK;
    }

    bool denies = string_starts(name, "deny-");
    enum kind kind = KIND_COUNT;
    if (kind_parse(denies ? name + strlen("deny-") : name, &kind, NULL) != REMIT_OK)
        return REMIT_OK;
    request->has_allow |= !denies;
    if (denies)
        return request_flags_add_entry(&request->deny, kind, EFFECT_DENY, value, err);
    return request_flags_add_entry(&request->allow, kind, EFFECT_ALLOW, value, err);
}

static bool is_flag(const struct options *options, size_t index, const char *name)
{
    return index < options->given_count && string_equal(options->given[index].flag->name, name);
}

/* Adds the deny at *index with the --except flags that follow it, and moves to the last of them. */
static remit_status add_excepting(struct scope *denies, const struct options *options,
                                  size_t *index, remit_error *err)
{
    const enum kind kind = is_flag(options, *index, "deny-read") ? KIND_READ : KIND_WRITE;
    json_auto_t *entry = json_pack("{s:[]}", "except");
    TRY(request_set_text(entry, "path", options->given[*index].value, err));
    while (is_flag(options, *index + 1, "except")) {
        const char *text = options->given[++*index].value;
        if (!text_is_utf8(span_of(text)))
            return FAIL_INPUT(err, "--except: it is not UTF-8 text");
        TRY(document_append(json_object_get(entry, "except"), json_string(text), err));
    }
    return typed_add(denies, kind, EFFECT_DENY, entry, err);
}

static void warn_about_mistakes(const struct scope *scope, enum effect effect, bool is_for_service)
{
    SCOPE_FOREACH(entry, scope) {
        warn_if_unexpanded(entry);
        struct mistake mistake;
        /* The service gives these warnings itself, less those that its policy waives. */
        if (!is_for_service && review_find_mistake(entry, effect, &mistake))
            output_warning("%s %s %.200s %s; fix: %s", effect_name(effect), kind_name(entry->kind),
                           entry->name, mistake.text, mistake.fix);
    }
}

static remit_status read_request(const struct options *options, bool is_for_service, json_t **out,
                                 remit_error *err)
{
    SCOPED(request_builder) builder = {.pins = json_array()};
    builder.request.pins = builder.pins;
    for (size_t i = 0; i < options->given_count; i++) {
        const char *name = options->given[i].flag->name;
        const char *value = options->given[i].value;
        if (string_equal(name, "scope"))
            TRY(add_scope_file(&builder, value, err));
        else if (string_equal(name, "except"))
            return FAIL_INPUT(err,
                              "--except %.200s: it must come right after the --deny-read or "
                              "--deny-write that it narrows",
                              value);
        else if ((is_flag(options, i, "deny-read") || is_flag(options, i, "deny-write")) &&
                 is_flag(options, i + 1, "except"))
            TRY_AT(add_excepting(&builder.request.deny, options, &i, err), err, "--%s %.200s", name,
                   value);
        else
            TRY_AT(add_flag(&builder, name, value, err), err, "--%s %.200s", name,
                   scope_may_hold_secret(name, value) ? "..." : value);
    }

    for (size_t i = 0; i < options->given_count; i++) {
        const struct given_flag *given = &options->given[i];
        if (!string_equal(given->flag->name, "toolchain"))
            continue;
        builder.request.has_allow = true;
        TRY_AT(toolchain_add(given->value, &builder.request.allow, err), err, "--toolchain %.100s",
               given->value);
    }

    warn_about_mistakes(&builder.request.allow, EFFECT_ALLOW, is_for_service);
    warn_about_mistakes(&builder.request.deny, EFFECT_DENY, is_for_service);
    json_auto_t *request = request_encode(&builder.request);
    if (request == NULL)
        return FAIL_MEMORY(err);
    static const char *const labels[] = {"user", "task", "agent", "audience"};
    for (size_t i = 0; i < COUNT(labels); i++)
        TRY(request_set_text(request, labels[i], options_value(options, labels[i]), err));
    *out = json_incref(request);
    return REMIT_OK;
}

remit_status request_flags_read(const struct options *options, json_t **out, remit_error *err)
{
    return read_request(options, false, out, err);
}

remit_status request_flags_read_renewal(const struct options *options, json_t **out,
                                        remit_error *err)
{
    return read_request(options, true, out, err);
}

remit_status request_flags_read_grant(const struct options *options, json_t **out, remit_error *err)
{
    TRY(read_request(options, true, out, err));
    if (document_field(*out, "allow") == NULL)
        return FAIL_INPUT(err,
                          "nothing would be allowed: give --read, --write, --exec, --net, --tool, "
                          "--env or --scope");
    return REMIT_OK;
}
