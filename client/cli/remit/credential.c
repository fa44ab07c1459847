#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "credential/fetch.h"
#include "scope/http.h"
#include "scope/kind.h"
#include "scope/path.h"
#include "scope/request.h"
#include "verify/resolve.h"
#include "verify/state/home.h"

#include <strings.h>

enum {
    TERMINAL_LINE_MAX = 4095 /* Linux drops the rest of a longer line */
};

static const struct flag flags[] = {
    {"host", "HOST[:PORT]", "add: send it to this host or '*.DOMAIN' (default port 443)",
     .repeatable = true},
    {"header", "'NAME: VALUE'", .help = "add: send it in this header, in place of {}"},
    {"basic", "USER", .help = "add: send it as this user's password, by Basic authentication"},
    {"env", "VAR", .help = "add: in a sandbox, set this variable to a stand-in"},
    {"from-env", "VAR", .help = "add: store this variable's value; the default is standard input"},
    {"from-command", "LINE", .help = "add: store no secret, and run this line when one is needed"},
    {0},
};

static remit_status add_host(json_t *hosts, const char *typed, remit_error *err)
{
    struct endpoint host;
    SCOPED(buffer) text = {0};
    TRY(endpoint_parse(typed, true, &host, err));
    if (string_equal(host.host, ENTRY_ANY))
        return FAIL_INPUT(err, "a credential goes only to hosts that it names");
    if (strlen(host.path) > 1 || strchr(typed, '@') != NULL)
        return FAIL_INPUT(err, "give the host alone; a token's --http rules limit the paths");
    if (endpoint_port(&host) == 80 && !host_is_loopback(host.host))
        output_warning("a credential is never sent to %s without TLS", host.host);
    endpoint_write(&text, host.host, endpoint_port(&host));
    TRY(buffer_check(&text, err));
    return document_append(hosts, json_string(text.data), err);
}

static remit_status set_hosts(json_t *settings, const struct options *options, remit_error *err)
{
    json_auto_t *hosts = json_array();
    for (size_t i = 0; i < options->given_count; i++)
        if (options->given[i].flag == &flags[0])
            TRY_AT(add_host(hosts, options->given[i].value, err), err, "--host");
    if (json_array_size(hosts) == 0)
        return FAIL_INPUT(err, "give each host that it may go to with --host");
    return document_set(settings, "hosts", json_incref(hosts), err);
}

static bool is_proxys_header(const char *name)
{
    static const char *const own[] = {"Host",       "Content-Length", "Transfer-Encoding",
                                      "TE",         "Upgrade",        "Accept-Encoding",
                                      "Connection", "Keep-Alive"};
    for (size_t i = 0; i < COUNT(own); i++)
        if (http_names_match(span_of(name), span_of(own[i])))
            return true;
    return strncasecmp(name, "Proxy-", strlen("Proxy-")) == 0;
}

/* It may hold the secret by mistake, so no error quotes it. */
static remit_status set_header(json_t *settings, const char *typed, remit_error *err)
{
    struct span rest = span_of(typed);
    struct span start;
    span_split(&rest, ':', &start);
    start = text_trim(start);
    rest = text_trim(rest);
    SCOPED_STRING name = strndup(start.data, start.len);
    SCOPED_STRING value = strndup(rest.data, rest.len);
    if (name == NULL || value == NULL)
        return FAIL_MEMORY(err);
    const char *place = strstr(value, CREDENTIAL_PLACEHOLDER);
    if (!text_is_made_of(name, TEXT_ALNUM "-_") || place == NULL ||
        strstr(place + 1, CREDENTIAL_PLACEHOLDER) != NULL)
        return FAIL_INPUT(err, "expected a name, a colon and a value with one {} for the secret, "
                               "such as 'Authorization: Bearer {}'");
    if (!text_is_printable(value) || text_find_invisible(rest, "") != 0)
        return FAIL_INPUT(err, "the value holds a control or invisible character");
    if (is_proxys_header(name))
        return FAIL_INPUT(err, "Remit writes %.100s itself", name);
    TRY(http_refuse_override(start, err));
    TRY(request_set_text(settings, "header", name, err));
    return request_set_text(settings, "value", value, err);
}

static remit_status set_form(json_t *settings, const struct options *options, remit_error *err)
{
    const char *user = options_value(options, "basic");
    if ((user != NULL) == options_has(options, "header"))
        return FAIL_INPUT(err, "give either --header 'Authorization: Bearer {}' or --basic USER");
    if (user == NULL) {
        TRY_AT(set_header(settings, options_value(options, "header"), err), err, "--header");
        return REMIT_OK;
    }
    if (strchr(user, ':') != NULL || !text_is_printable(user))
        return FAIL_INPUT(err, "--basic: give the user's name alone; the secret is its password");
    TRY(request_set_text(settings, "header", "Authorization", err));
    return request_set_text(settings, "basic_user", user, err);
}

static remit_status set_variable(json_t *settings, const char *name, remit_error *err)
{
    if (name == NULL)
        return REMIT_OK;
    TRY_AT(env_check_name(name, err), err, "--env");
    if (env_is_reserved(name) || env_is_set_by_sandbox(name))
        return FAIL_INPUT(err, "--env %s: Remit sets that variable itself", name);
    return request_set_text(settings, "variable", name, err);
}

/* A project's own programs, as in an active virtual environment, are an agent's to write. */
static remit_status set_search_path(json_t *settings, remit_error *err)
{
    char here[PATH_MAX];
    SCOPED(buffer) kept = {0};
    const char *home = home_setting("HOME");
    const bool is_project = getcwd(here, sizeof here) != NULL && !string_equal(here, "/") &&
                            (home == NULL || !path_is_within(home, here));
    for (struct span rest = span_of(program_search_path()), entry; rest.len > 0;) {
        span_split(&rest, ':', &entry);
        SCOPED_STRING directory = strndup(entry.data, entry.len);
        if (directory == NULL)
            return FAIL_MEMORY(err);
        if (directory[0] == '/' && !(is_project && path_is_within(directory, here)))
            buffer_printf(&kept, "%s%s", kept.len > 0 ? ":" : "", directory);
    }
    TRY(buffer_check(&kept, err));
    return request_set_text(settings, "search_path", kept.len > 0 ? kept.data : DEFAULT_SEARCH_PATH,
                            err);
}

static remit_status read_secret(const char *variable, struct buffer *out, remit_error *err)
{
    SCOPED(buffer) typed = {0};
    if (variable != NULL) {
        TRY_AT(env_check_name(variable, err), err, "--from-env");
        if (home_setting(variable) == NULL)
            return FAIL_INPUT(err, "--from-env: no such variable is set; give its name, without $");
        buffer_add_string(&typed, home_setting(variable));
    } else if (isatty(STDIN_FILENO)) {
        char *line = getpass("Secret: ");
        if (line == NULL)
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot read the secret");
        buffer_add_string(&typed, line);
        explicit_bzero(line, strlen(line));
        if (typed.len >= TERMINAL_LINE_MAX)
            return FAIL_INPUT(err, "a terminal cuts a secret this long short; pipe it in");
    } else {
        TRY_AT(file_read("/dev/stdin", DOCUMENT_MAX, &typed, err), err, "the secret");
    }
    TRY(buffer_check(&typed, err));
    return credential_clean_secret(buffer_span(&typed), out, err);
}

/* Any of these may be a real secret, so none is refused or changed. */
static void warn_of_slips(struct span secret, const char *value)
{
    const char *place = strstr(value, CREDENTIAL_PLACEHOLDER);
    if (secret.len < CREDENTIAL_SHORTEST_HIDDEN)
        output_warning("a secret of under %d bytes is not removed from responses",
                       CREDENTIAL_SHORTEST_HIDDEN);
    if (strchr("\"'", secret.data[0]) != NULL && secret.data[secret.len - 1] == secret.data[0])
        output_warning("the secret is in quotes, which are sent with it");
    if (place != NULL && place > value &&
        strncasecmp(secret.data, value, (size_t)(place - value)) == 0)
        output_warning("the secret starts with what --header already has before {}");
}

static remit_status add_credential(const char *home, const struct options *options,
                                   remit_error *err)
{
    const char *name = options->operands[1];
    const char *line = options_value(options, "from-command");
    json_auto_t *settings = json_object();
    SCOPED(buffer) source = {0};
    TRY_AT(name_validate(name, err), err, "the credential's name");
    TRY(set_hosts(settings, options, err));
    TRY(set_form(settings, options, err));
    TRY(set_variable(settings, options_value(options, "env"), err));
    if (line == NULL) {
        TRY(read_secret(options_value(options, "from-env"), &source, err));
        warn_of_slips(buffer_span(&source), document_text(settings, "value"));
        return credential_save(home, name, settings, buffer_span(&source), err);
    }
    if (options_has(options, "from-env") || text_trim(span_of(line)).len == 0)
        return FAIL_INPUT(err, "give either --from-env VAR, or --from-command and a line");
    TRY(set_search_path(settings, err));
    return credential_save(home, name, settings, span_of(line), err);
}

/* A command or a header's value may hold a secret too, so neither is shown. */
static json_t *describe_credential(const char *name, const struct credential *credential,
                                   bool as_json)
{
    SCOPED(buffer) hosts = {0};
    for (size_t i = 0; i < json_array_size(credential->hosts); i++)
        buffer_printf(&hosts, "%s%s", i > 0 ? " " : "",
                      json_string_value(json_array_get(credential->hosts, i)));
    return json_pack("{s:s,s:o,s:s,s:s*,s:s}", "name", name, "hosts",
                     as_json ? json_deep_copy(credential->hosts) : json_string(hosts.data),
                     "header", credential->header, "env",
                     credential->variable[0] != '\0' ? credential->variable : NULL, "source",
                     credential_has_command(credential) ? "command" : "stored");
}

static remit_status list_credentials(const char *home, bool as_json, remit_error *err)
{
    static const struct column columns[] = {{"NAME", "name"},     {"HOSTS", "hosts"},
                                            {"HEADER", "header"}, {"VARIABLE", "env"},
                                            {"SOURCE", "source"}, {0}};
    json_auto_t *names = NULL;
    json_auto_t *rows = json_array();
    TRY(home_list(home, HOME_CREDENTIALS, CREDENTIAL_EXTENSION, &names, err));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        SCOPED(credential) credential = {0};
        TRY(credential_load(home, name, &credential, err));
        TRY(document_append(rows, describe_credential(name, &credential, as_json), err));
    }
    return output_list(rows, columns, as_json, err);
}

static remit_status credential_main(const struct options *options, remit_error *err)
{
    const char *verb = options->operand_count > 0 ? options->operands[0] : "list";
    bool is_bare = true;
    for (const struct flag *flag = flags; flag->name != NULL; flag++)
        is_bare = is_bare && !options_has(options, flag->name);
    SCOPED_STRING home = NULL;
    TRY(home_find(options_value(options, "home"), &home, err));
    if (string_equal(verb, "add") && options->operand_count == 2)
        return add_credential(home, options, err);
    if (string_equal(verb, "remove") && options->operand_count == 2 && is_bare)
        return credential_remove(home, options->operands[1], err);
    if (string_equal(verb, "list") && options->operand_count <= 1 && is_bare)
        return list_credentials(home, options_has(options, "json"), err);
    return FAIL_INPUT(err, "expected add NAME, list, or remove NAME, and never the secret itself; "
                           "see remit credential --help");
}

const struct command credential_command = {
    .name = "credential",
    .usage = "add NAME --host HOST[:PORT]... (--header HEADER | --basic USER) [OPTIONS] | list | "
             "remove NAME",
    .about =
        "Registers a secret that Remit adds to HTTP requests. Under remit run and remit mcp, a\n"
        "token that names it with --credential NAME has it added to each permitted request to its\n"
        "hosts. The secret never enters the sandbox. Adding a name again replaces it.",
    .example = "remit credential add forge --host api.example.com --env FORGE_TOKEN \\\n"
               "    --header 'Authorization: Bearer {}' --from-env FORGE_TOKEN",
    .flags = {flags},
    .operands_max = SIZE_MAX,
    .run = credential_main,
};
