#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/admin/issuer_keys.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/remote.h"
#include "policy/policy.h"
#include "verify/state/api_key.h"

static const struct flag flags[] = {
    {"role", "ROLE", .help = "add: harness, verifier, auditor, approver or admin"},
    {"policy", "FILE", .help = "add: the ceiling on what a harness may mint (a harness needs one)"},
    {"audience", "NAME", .help = "add: a verifier's audience, which this creates (default local)"},
    {"issuer", "URL", .help = "add: prove it by this OpenID Connect issuer's tokens, with no key"},
    {"oidc-audience", "AUD", .help = "add: the audience that those tokens must be for"},
    {"require", "CLAIM=PATTERN", .help = "add: what they must claim; * is any text; all must hold",
     .repeatable = true},
    {"user-claim", "CLAIM", .help = "add: the claim that names the person (default sub)"},
    {"issuer-keys", "FILE", .help = "add, rotate: the issuer's public keys (JWKS), never fetched"},
    {"overlap", "DURATION",
     .help = "rotate: how long the old key still works (default not at all)"},
    {"revoke", .help = "remove: also revoke every live grant that it minted"},
    {0},
};

static remit_status call_clients_route(const struct options *options, const char *method,
                                       const char *name, const char *body, json_t **answer,
                                       remit_error *err)
{
    SCOPED(remote) remote = {0};
    SCOPED(buffer) target = {0};
    buffer_printf(&target, "/v1/clients%s%s", name[0] != '\0' ? "/" : "", name);
    TRY(buffer_check(&target, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    return service_call(remote.service, method, target.data, body, answer, err);
}

/* A claim that is repeated gets an array of patterns. */
static remit_status add_requirement(json_t *require, const char *typed, remit_error *err)
{
    struct span pattern = span_of(typed);
    struct span name;
    SCOPED(buffer) claim = {0};
    if (!text_is_printable(typed) || !span_split(&pattern, '=', &name))
        return FAIL_INPUT(err, "--require %.200s: expected CLAIM=PATTERN, such as groups=platform",
                          typed);
    buffer_add(&claim, name.data, name.len);
    TRY(buffer_check(&claim, err));
    json_t *earlier = json_object_get(require, buffer_text(&claim));
    if (earlier == NULL)
        return document_set_text(require, buffer_text(&claim), pattern.data, err);
    if (json_is_array(earlier))
        return document_append(earlier, json_string(pattern.data), err);
    return document_set(require, buffer_text(&claim), json_pack("[O,s]", earlier, pattern.data),
                        err);
}

static remit_status add_identity(const struct options *options, json_t *body, remit_error *err)
{
    static const char *const needed[] = {"issuer", "oidc-audience", "require"};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(needed); i++)
        count += options_has(options, needed[i]);
    if (count == 0 && !options_has(options, "user-claim"))
        return REMIT_OK;
    if (count < COUNT(needed))
        return FAIL_INPUT(err, "an identity needs --issuer, --oidc-audience and --require, which "
                               "says who may be this client; 'sub=*' admits everyone whom the "
                               "issuer signs in");
    TRY(document_set(body, "identity", json_pack("{s:{}}", "require"), err));
    json_t *identity = json_object_get(body, "identity");
    TRY(request_set_text(identity, "issuer", options_value(options, "issuer"), err));
    TRY(request_set_text(identity, "audience", options_value(options, "oidc-audience"), err));
    TRY(request_set_text(identity, "user_claim", options_value(options, "user-claim"), err));
    for (size_t i = 0; i < options->given_count; i++)
        if (string_equal(options->given[i].flag->name, "require"))
            TRY(add_requirement(json_object_get(identity, "require"), options->given[i].value,
                                err));
    return REMIT_OK;
}

static remit_status make_body(const struct options *options, const char *name, char **out,
                              remit_error *err)
{
    if (!options_has(options, "role"))
        return FAIL_INPUT(err, "--role is required; see remit client --help");
    json_auto_t *body = json_object();
    TRY(request_set_text(body, "name", name, err));
    TRY(request_set_text(body, "role", options_value(options, "role"), err));
    TRY(request_set_text(body, "audience", options_value(options, "audience"), err));
    const char *path = options_value(options, "policy");
    if (path != NULL) {
        json_auto_t *policy = NULL;
        TRY(home_read_document(path, &policy, err));
        json_auto_t *warnings = json_array(); /* the service repeats them */
        TRY_AT(policy_accept(policy, warnings, err), err, "%.512s", path);
        TRY(document_set(body, "policy", json_incref(policy), err));
    }
    TRY(add_identity(options, body, err));
    const json_t *holder = options_has(options, "issuer") ? body : document_field(body, "policy");
    TRY(issuer_keys_add(options, document_field(holder, "identity"), "keys", err));
    return document_to_string(body, out, err);
}

static remit_status add_client(const struct options *options, const char *name, remit_error *err)
{
    SCOPED_STRING body = NULL;
    json_auto_t *client = NULL;
    TRY(make_body(options, name, &body, err));
    TRY(call_clients_route(options, "POST", "", body, &client, err));
    remote_warn(client);
    if (options_has(options, "json"))
        return output_json(client, err);
    if (document_field(client, "key") == NULL)
        return output_line(err, "added %s, which has no key: its callers sign in", name);
    return output_line(err, "%s", document_text(client, "key"));
}

/* Otherwise rotating the key of the home's own admin or harness would lock out its commands. */
static remit_status update_home_keys(const struct options *options, const json_t *client,
                                     remit_error *err)
{
    static const char *const names[] = {HOME_ADMIN_KEY, HOME_HARNESS_KEY};
    const char *replaces = document_text(client, "replaces");
    SCOPED_STRING home = NULL;
    if (replaces[0] == '\0' || home_find(options_value(options, "home"), &home, NULL) != REMIT_OK)
        return REMIT_OK;
    for (size_t i = 0; i < COUNT(names); i++) {
        SCOPED_STRING path = NULL;
        SCOPED_STRING key = NULL;
        char hash[HASH_HEX_SIZE];
        TRY(home_path(home, names[i], &path, err));
        if (api_key_load(path, &key, NULL) != REMIT_OK)
            continue;
        hash_hex(span_of(key), hash);
        if (!string_starts(hash, replaces))
            continue;
        TRY(home_save_line(home, names[i], document_text(client, "key"), err));
        output_note("%s now holds the new key", path);
    }
    return REMIT_OK;
}

static remit_status rotate_client(const struct options *options, const char *name, remit_error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *client = NULL;
    SCOPED_STRING body = NULL;
    SCOPED(buffer) subject = {0};
    int64_t overlap = 0;
    if (options_has(options, "overlap")) {
        TRY_AT(duration_parse(options_value(options, "overlap"), &overlap, err), err, "--overlap");
        TRY(document_set(request, "overlap", json_integer(overlap), err));
    }
    TRY(issuer_keys_add(options, request, "issuer_keys", err));
    TRY(document_to_string(request, &body, err));
    buffer_printf(&subject, "%s/key", name);
    TRY(buffer_check(&subject, err));
    TRY(call_clients_route(options, "POST", subject.data, body, &client, err));

    /* The key is printed whatever happens, since it cannot be had again. */
    remit_error error;
    if (update_home_keys(options, client, &error) != REMIT_OK)
        output_warning("the home still has the old key: %s", error.message);
    if (document_field(client, "old_key_until") != NULL)
        output_note("the old key works until %s", document_text(client, "old_key_until"));
    if (options_has(options, "json"))
        return output_json(client, err);
    if (document_field(client, "key") == NULL)
        return output_line(err, "replaced the keys of %s's issuer", name);
    return output_line(err, "%s", document_text(client, "key"));
}

/* Sets each identity's `proof` to a line for the table. */
static remit_status describe_proofs(const json_t *clients, remit_error *err)
{
    for (size_t i = 0; i < json_array_size(clients); i++) {
        json_t *client = json_array_get(clients, i);
        const json_t *identity = document_field(client, "identity");
        SCOPED(buffer) text = {0};
        buffer_add_string(&text, identity != NULL ? document_text(identity, "issuer") : "key");
        if (document_field(identity, "require") != NULL) {
            buffer_add_byte(&text, ' ');
            document_write(&text, document_field(identity, "require"));
        }
        if (document_field(client, "old_key_until") != NULL)
            buffer_printf(&text, ", and the old one until %s",
                          document_text(client, "old_key_until"));
        TRY(buffer_check(&text, err));
        TRY(document_set_text(client, "proof", buffer_text(&text), err));
    }
    return REMIT_OK;
}

static remit_status list_clients(const struct options *options, remit_error *err)
{
    static const struct column columns[] = {
        {"NAME", "name"},         {"ROLE", "role"},
        {"AUDIENCE", "audience"}, {"CREATED", "created_at", true},
        {"PROOF", "proof"},       {0}};
    json_auto_t *answer = NULL;
    TRY(call_clients_route(options, "GET", "", NULL, &answer, err));
    if (!options_has(options, "json"))
        TRY(describe_proofs(json_object_get(answer, "clients"), err));
    return output_list(json_object_get(answer, "clients"), columns, options_has(options, "json"),
                       err);
}

static remit_status remove_client(const struct options *options, const char *name, remit_error *err)
{
    SCOPED(buffer) subject = {0};
    json_auto_t *answer = NULL;
    buffer_printf(&subject, "%s%s", name, options_has(options, "revoke") ? "?revoke=true" : "");
    TRY(buffer_check(&subject, err));
    TRY(call_clients_route(options, "DELETE", subject.data, NULL, &answer, err));
    json_auto_t *result = json_pack("{s:s,s:b,s:O*}", "name", name, "removed", true, "revoked",
                                    json_object_get(answer, "revoked"));
    if (options_has(options, "json"))
        return output_json(result, err);
    TRY(output_line(err, "removed %s", name));
    return answer == NULL ? REMIT_OK : remote_print_revoked(answer, err);
}

static const struct verb {
    const char *name;
    remit_status (*run)(const struct options *options, const char *name, remit_error *err);
    const char *const *flags;
} verbs[] = {
    {"add", add_client,
     (const char *const[]){"role", "policy", "audience", "issuer", "oidc-audience", "require",
                           "user-claim", "issuer-keys", NULL}},
    {"rotate", rotate_client, (const char *const[]){"issuer-keys", "overlap", NULL}},
    {"remove", remove_client, (const char *const[]){"revoke", NULL}},
};

static remit_status check_flag(const char *flag, const char *verb, remit_error *err)
{
    SCOPED(buffer) takers = {0};
    for (size_t i = 0; i < COUNT(verbs); i++) {
        if (!string_among(flag, verbs[i].flags))
            continue;
        if (string_equal(verbs[i].name, verb))
            return REMIT_OK;
        buffer_printf(&takers, "%s%s", takers.len > 0 ? ", " : "", verbs[i].name);
    }
    return FAIL_INPUT(err, "only remit client %s takes --%s", buffer_text(&takers), flag);
}

static remit_status client_main(const struct options *options, remit_error *err)
{
    const char *verb = options->operand_count > 0 ? options->operands[0] : "";
    for (const struct flag *flag = flags; flag->name != NULL; flag++)
        if (options_has(options, flag->name))
            TRY(check_flag(flag->name, verb, err));
    if (string_equal(verb, "list") && options->operand_count == 1)
        return list_clients(options, err);
    for (size_t i = 0; i < COUNT(verbs) && options->operand_count == 2; i++) {
        const char *name = options->operands[1];
        if (!string_equal(verb, verbs[i].name))
            continue;
        TRY_AT(name_validate(name, err), err, "client \"%.100s\"", name);
        return verbs[i].run(options, name, err);
    }
    return FAIL_INPUT(
        err, "expected add NAME, list, rotate NAME or remove NAME; see remit client --help");
}

const struct command client_command = {
    .name = "client",
    .usage = "add NAME --role ROLE [OPTIONS] | list | rotate NAME | remove NAME",
    .about =
        "Manages who may call the service: by an API key, or with --issuer by signing in.\n"
        "add and rotate print the new key, which is never shown again. rotate keeps the grants.\n"
        "remove ends a client at once; its tokens live on, unless --revoke is given.",
    .example = "(umask 077; remit client add ci --role harness --policy policy.json > ci.key)",
    .flags = {flags},
    .operands_max = 2,
    .run = client_main,
};
