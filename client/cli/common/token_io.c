#include "cli/common/token_io.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/common/output.h"
#include "sandbox/inner/session.h"
#include "scope/path.h"
#include "token/claims.h"
#include "verify/resolve.h"
#include "verify/state/home.h"
#include "verify/state/registry.h"

#include <fcntl.h>
#include <libgen.h>

const struct flag token_input_flags[] = {
    {"token-file", "FILE", .help = "the token (default REMIT_TOKEN_FILE, else REMIT_TOKEN)"},
    {0},
};

const struct flag token_output_flags[] = {
    {"output", "FILE", .help = "write the token to this file, with mode 0600", .letter = 'o'},
    {0},
};

remit_status token_load(const struct options *options, struct loaded_token *out, remit_error *err)
{
    remit_verifier *verifier = NULL;
    TRY(remit_verifier_open(options_value(options, "home"), &verifier, err));
    remit_status status = token_load_for_action(verifier, options_value(options, "token-file"),
                                                &out->source, &out->token, err);
    remit_verifier_free(verifier);
    TRY(status);
    return inner_adopt_token(out->token, err);
}

void loaded_token_clear(struct loaded_token *loaded)
{
    remit_token_free(loaded->token);
    token_source_clear(&loaded->source);
}

/* Links are kept, since one may be repointed. A pipe or a descriptor can be read only here. */
remit_status token_find_followed(const char *typed, char **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(resolved_path) file = {0};
    if (typed == NULL)
        return REMIT_OK;
    TRY(home_input_path(typed, &path, err));
    if (path_resolve(path.data, 0, &file, NULL) != REMIT_OK || file.type != S_IFREG ||
        file.is_per_process)
        return REMIT_OK;
    return string_copy(file.aliases[0] != NULL ? file.aliases[0] : file.path, out, err);
}

/* `path` stays empty for standard output. */
static remit_status find_destination(const struct options *options, struct buffer *path,
                                     remit_error *err)
{
    const char *typed = options_value(options, "output");
    if (typed == NULL || string_equal(typed, "-") || string_equal(typed, "/dev/stdout"))
        return REMIT_OK;
    return home_expand_tilde(typed, path, err);
}

/* A pipe, device or descriptor is written to. Anything else, a link included, is replaced. */
static bool is_stream(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 &&
           (S_ISFIFO(info.st_mode) || S_ISCHR(info.st_mode) || string_equal(path, "/dev/stderr") ||
            string_starts(path, "/dev/fd/"));
}

remit_status token_check_destination(const struct options *options, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(find_destination(options, &path, err));
    if (path.len == 0 || is_stream(path.data))
        return REMIT_OK;
    struct stat info;
    if (string_ends(path.data, "/") || (stat(path.data, &info) == 0 && S_ISDIR(info.st_mode)))
        return FAIL_INPUT(err, "-o %.512s: it is a directory", path.data);
    SCOPED_STRING copy = NULL;
    TRY(string_copy(path.data, &copy, err));
    if (access(dirname(copy), W_OK | X_OK) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", path.data);
    return REMIT_OK;
}

static remit_status save(const char *path, const struct buffer *line, remit_error *err)
{
    TRY(buffer_check(line, err));
    if (!is_stream(path))
        return file_replace(path, buffer_span(line), err);
    SCOPED_FD fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || !file_write_fd(fd, buffer_span(line)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", path);
    return REMIT_OK;
}

static bool is_in_home(const struct options *options, const char *path)
{
    SCOPED_STRING home = NULL;
    SCOPED(resolved_path) resolved = {0};
    return home_find(options_value(options, "home"), &home, NULL) == REMIT_OK &&
           path_resolve(home, 0, &resolved, NULL) == REMIT_OK &&
           path_is_within(path, resolved.path);
}

static void warn_if_readable(const struct options *options, const struct claims *claims,
                             const char *path)
{
    SCOPED(resolved_path) file = {0};
    if (path_resolve(path, 0, &file, NULL) != REMIT_OK || is_in_home(options, file.path))
        return;
    struct action read = action_on_path(KIND_READ, file.path, NULL, NULL);
    if (rules_permit(&claims->rules, &read, NULL) == REMIT_OK)
        output_warning(
            "the token can read its own file, %.512s, and so can any token with the same "
            "paths; keep tokens outside the granted paths",
            file.path);
}

static void warn_if_tool_is_not_granted(const struct options *options, const struct rules *rules,
                                        const struct entry *entry)
{
    SCOPED_STRING home = NULL;
    const struct action all = action_of_entry(entry);
    if (entry->kind == KIND_EXEC &&
        home_find(options_value(options, "home"), &home, NULL) == REMIT_OK &&
        registry_has(home, entry->name) && rules_permit(rules, &all, NULL) == REMIT_OK &&
        rules_permit_by_name(rules, &all, NULL) != REMIT_OK)
        output_warning(
            "exec %.200s does not reach the registered tool, which is granted only by name: "
            "the harness's policy or an earlier allow has just a wildcard for it. At most "
            "it runs a program of that name on PATH",
            entry->name);
}

static void warn_about_ineffective_entries(const struct options *options,
                                           const struct claims *claims)
{
    const struct rules *rules = &claims->rules;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (rule->effect != EFFECT_ALLOW || rule->origin.is_policy ||
            rule->origin.hop + 1 < claims->hop_count)
            continue;
        SCOPE_FOREACH(entry, &rule->scope) {
            warn_if_tool_is_not_granted(options, rules, entry);
            const struct action all = action_of_entry(entry);
            bool is_denied = rules_refuse_denied(rules, &all, NULL) != REMIT_OK;
            if (is_denied || (kind_is_path(entry->kind) && is_in_home(options, entry->name)))
                output_warning("%s %.512s grants nothing, because %s", kind_name(entry->kind),
                               entry->name,
                               is_denied ? "a deny covers all of it" : "it lies in Remit's home");
        }
    }
}

static void warn_if_ttl_is_capped(const struct options *options, const struct claims *claims)
{
    const char *typed = options_value(options, "ttl");
    int64_t ttl = 0;
    if (typed != NULL && duration_parse(typed, &ttl, NULL) == REMIT_OK &&
        claims->expiry_origin.hop + 1 < claims->hop_count &&
        claims->expiry + MINUTE < clock_now() + ttl)
        output_warning("the parent expires %s, so this token does too, whatever --ttl says",
                       time_relative(claims->expiry, clock_now()).text);
}

remit_status token_deliver(const struct options *options, const char *token, remit_error *err)
{
    SCOPED(parsed_token) parsed = {0};
    SCOPED(buffer) path = {0};
    SCOPED(buffer) line = {0};
    TRY(parsed_token_read(span_of(token), &parsed, err));
    TRY(find_destination(options, &path, err));
    buffer_printf(&line, "%s\n", token);
    if (path.len > 0) {
        TRY(save(path.data, &line, err));
        warn_if_readable(options, &parsed.claims, path.data);
    }
    warn_about_ineffective_entries(options, &parsed.claims);
    warn_if_ttl_is_capped(options, &parsed.claims);

    if (!options_has(options, "json"))
        return path.len > 0 ? REMIT_OK : output_text(&line, err);
    json_auto_t *result = json_pack("{s:s,s:s*,s:s}", "id", parsed.claims.grant_id, "token",
                                    path.len > 0 ? NULL : token, "expires_at",
                                    time_format(parsed.claims.expiry).text);
    return output_json(result, err);
}
