#include "adapters/mcp/proxy.h"
#include "adapters/mcp/remote.h"
#include "adapters/mcp/review.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/token_io.h"
#include "sandbox/inner/session.h"
#include "scope/kind.h"
#include "scope/request.h"
#include "verify/decision.h"
#include "verify/state/home.h"
#include "verify/state/registry.h"
#include "verify/typed.h"

#define USAGE "expected --name SERVER -- ARGV..., or --name SERVER --url URL; see remit mcp --help"

static const struct flag flags[] = {
    {"name", "SERVER", .help = "the server's name in the token's SERVER/NAME (required)"},
    {"server-read", "PATH", "let the server read its own code here, beside the token's paths",
     .repeatable = true},
    {"no-sandbox", .help = "run it unconfined, for a server with credentials of its own"},
    {"url", "URL", .help = "guard this Streamable HTTP server, and start none"},
    {"credential", "NAME", .help = "with --url: send this credential, which the token must grant"},
    {0},
};

struct paths {
    char **items; /* NULL-terminated */
};

static void paths_clear(struct paths *paths)
{
    for (char **path = paths->items; path != NULL && *path != NULL; path++)
        free(*path);
    free((void *)paths->items);
}

static remit_status refuse_sandbox_flags(const struct options *options, const char *with,
                                         remit_error *err)
{
    if (options_has(options, "server-read"))
        return FAIL_INPUT(err, "--server-read means nothing with %s", with);
    for (const struct flag *flag = run_flags; flag->name != NULL; flag++)
        if (options_has(options, flag->name))
            return FAIL_INPUT(err, "--%s means nothing with %s", flag->name, with);
    return REMIT_OK;
}

/* Inside, a server reads what the token does, so such a path is accepted only if it adds nothing.
 */
static remit_status refuse_wider_paths(const struct options *options, remit_error *err)
{
    SCOPED(loaded_token) loaded = {0};
    TRY(token_load(options, &loaded, err));
    const struct request_context context = inner_context(loaded.token);
    for (size_t i = 0; i < options->given_count; i++) {
        const struct given_flag *given = &options->given[i];
        SCOPED(resolved_path) path = {0};
        if (!string_equal(given->flag->name, "server-read"))
            continue;
        TRY_AT(path_resolve_for(&context, given->value, 0, &path, err), err, "--server-read");
        if (!path_is_shared(&context, path.path))
            TRY_AT(decide_path(&context, KIND_READ, &path, err), err,
                   "a wider --server-read is refused inside a sandbox");
    }
    return REMIT_OK;
}

/* `out` stays NULL for a server that runs in no sandbox. */
static remit_status read_paths(const struct options *options, struct paths *out, remit_error *err)
{
    if (options_has(options, "url"))
        TRY(refuse_sandbox_flags(options, "--url", err));
    if (options_has(options, "no-sandbox"))
        return refuse_sandbox_flags(options, "--no-sandbox", err);
    if (options_has(options, "url") && !inner_is_active())
        return REMIT_OK;
    char **next = out->items = (char **)calloc(options->given_count + 1, sizeof *out->items);
    if (next == NULL)
        return FAIL_MEMORY(err);
    if (inner_is_active())
        return refuse_wider_paths(options, err);
    for (size_t i = 0; i < options->given_count; i++) {
        const struct given_flag *given = &options->given[i];
        if (!string_equal(given->flag->name, "server-read"))
            continue;
        TRY_AT(typed_resolve_path(given->value, next, err), err, "--server-read");
        if (access(*next++, F_OK) != 0)
            return FAIL_ERRNO(err, REMIT_SETUP, "--server-read %.512s", given->value);
    }
    return REMIT_OK;
}

static remit_status check_remote_flags(const struct options *options, remit_error *err)
{
    const char *url = options_value(options, "url");
    const char *credential = options_value(options, "credential");
    if (url == NULL)
        return credential == NULL ? REMIT_OK : FAIL_INPUT(err, "--credential goes with --url");
    if (options_has(options, "no-sandbox"))
        return FAIL_INPUT(err, "--no-sandbox means nothing with --url");
    SCOPED(remote_address) address = {0};
    TRY_AT(remote_parse_url(url, &address, err), err, "--url");
    if (credential != NULL)
        TRY_AT(name_validate(credential, err), err, "--credential");
    return REMIT_OK;
}

static remit_status add_pin(json_t *pins, const char *server, const char *tool, const char *hash,
                            remit_error *err)
{
    json_auto_t *pin = json_pack("{s:s++,s:s}", "tool", server, "/", tool, "sha256", hash);
    return json_array_append(pins, pin) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

/* Prints exactly the definition that is pinned, since a second listing could differ. */
static remit_status pin_tool(json_t *pins, const char *server, const json_t *tool, remit_error *err)
{
    SCOPED(buffer) name = {0};
    SCOPED(buffer) text = {0};
    char hash[HASH_HEX_SIZE];
    buffer_printf(&name, "%s/%s", server, document_text(tool, "name"));
    TRY(buffer_check(&name, err));
    if (tool_check_name(name.data, NULL) != REMIT_OK) {
        output_warning("no token can name the tool \"%.200s\", so it is left out", name.data);
        return REMIT_OK;
    }
    TRY(pin_hash_tool(tool, hash, err));
    SCOPED_STRING definition = NULL;
    TRY(document_to_string(tool, &definition, err));
    buffer_printf(&text, "pinned %s: ", name.data);
    text_escape(&text, definition);
    output_notice(buffer_text(&text), NULL);
    return add_pin(pins, server, document_text(tool, "name"), hash, err);
}

static remit_status pin_server(const struct options *options, struct server_command command,
                               remit_error *err)
{
    SCOPED(loaded_token) loaded = {0};
    if (command.paths != NULL && token_source_path(options_value(options, "token-file")) == NULL &&
        home_setting("REMIT_TOKEN") == NULL) {
        output_warning("there is no token, so the server is started outside any sandbox");
        command.paths = NULL;
    }
    if (command.paths != NULL || command.credential != NULL || command.is_registered)
        TRY(token_load(options, &loaded, err));
    json_auto_t *tools = NULL;
    json_auto_t *pins = json_array();
    TRY(review_fetch_tools(&command, loaded.token, &tools, err));
    for (size_t i = 0; i < json_array_size(tools); i++)
        TRY(pin_tool(pins, command.name, json_array_get(tools, i), err));
    TRY(add_pin(pins, command.name, ENTRY_ANY, PIN_OF_NOTHING, err));
    json_auto_t *scope = json_pack("{s:O}", "pin", pins);
    return output_json(scope, err);
}

/* With no command it means the registered one. So does its bare name, inside a sandbox. */
static remit_status find_registered(const struct options *options, const char *const argv[],
                                    json_t **out, remit_error *err)
{
    const char *name = options_value(options, "name");
    SCOPED_STRING home = NULL;
    if (options_has(options, "url") ||
        (argv[0] != NULL && !(inner_is_active() && string_equal(argv[0], name))))
        return REMIT_OK;
    TRY(home_find(options_value(options, "home"), &home, err));
    if (!registry_has(home, name))
        return argv[0] != NULL
                   ? REMIT_OK
                   : FAIL_INPUT(err,
                                "no server %.100s is registered with remit tool add, so " USAGE,
                                name);
    if (argv[0] != NULL && argv[1] != NULL)
        return FAIL(err, REMIT_DENIED, "the registered server %s takes no arguments", name);
    TRY(refuse_sandbox_flags(options, "a registered server", err));
    return registry_load(home, name, out, err);
}

/* It checks each call itself, so a second proxy would only spend each use twice. */
static remit_status exec_registered_proxy(const struct options *options, const char *token_file,
                                          remit_error *err)
{
    const char *name = options_value(options, "name");
    SCOPED(loaded_token) loaded = {0};
    SCOPED(registered_tool) tool = {.pinned = -1};
    TRY(token_load(options, &loaded, err));
    TRY(server_load_registered(loaded.token, name, &tool, err));
    if (!registered_tool_is_proxy(tool.record))
        return FAIL(err, REMIT_CONFLICT, "%s was registered anew just now; try again", name);
    registered_tool_exec(&tool,
                         &(struct tool_launch){"/", NULL, loaded.token,
                                               buffer_text(&loaded.source.text), token_file});
    return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot run %s", name);
}

static remit_status mcp_main(const struct options *options, remit_error *err)
{
    const bool pins = options->operand_count > 0 && string_equal(options->operands[0], "pin");
    const char *const *argv = options->operands + pins;
    const char *name = options_value(options, "name");
    const char *token_file = token_source_path(options_value(options, "token-file"));
    if (name == NULL || (argv[0] != NULL && options_has(options, "url")))
        return FAIL_INPUT(err, USAGE);
    if (strpbrk(name, "/* ") != NULL || !text_is_printable(name))
        return FAIL_INPUT(err, "--name: a server's name has no slash, star or blank");
    if (!pins && token_file != NULL && string_equal(token_file, "-"))
        return FAIL_INPUT(err, "the standard input is the client's, so it cannot hold the token");
    SCOPED(paths) paths = {0};
    SCOPED_STRING followed = NULL;
    json_auto_t *registered = NULL;
    unsigned chosen = 0;
    TRY(check_remote_flags(options, err));
    TRY(find_registered(options, argv, &registered, err));
    TRY(token_find_followed(token_file, &followed, err));
    if (registered == NULL)
        TRY(read_paths(options, &paths, err));
    else if (!pins && registered_tool_is_proxy(registered))
        return exec_registered_proxy(options, followed, err);
    TRY(run_flags_read(options, &chosen, err));
    const struct server_command command = {name,
                                           argv,
                                           (const char *const *)paths.items,
                                           output_notice,
                                           chosen,
                                           options_value(options, "url"),
                                           options_value(options, "credential"),
                                           registered != NULL,
                                           followed};
    if (pins)
        return pin_server(options, command, err);
    return proxy_run(&command, options_value(options, "home"), token_file, err);
}

const struct command mcp_command = {
    .name = "mcp",
    .usage = "[pin] --name SERVER [OPTIONS] [-- ARGV... | --url URL]",
    .about =
        "Guards an MCP server, which runs in the token's sandbox or is reached at a URL. The "
        "client\n"
        "sees and calls only the tools that the token allows. With pin, it shows the server's\n"
        "tools and prints a file for --scope that binds a token to them as they are now.\n"
        "With no command or URL, the server is the registered tool SERVER, which runs outside.",
    .example = "remit mcp --name fs --server-read ~/mcp -- node ~/mcp/server.js \"$PWD\"",
    .flags = {flags, run_flags, token_input_flags},
    .operands_max = SIZE_MAX,
    .run = mcp_main,
};
