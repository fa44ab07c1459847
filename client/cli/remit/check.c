#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/token_io.h"
#include "sandbox/inner/session.h"
#include "shell/line.h"
#include "shell/scratch.h"

enum {
    INPUT_MAX = 16 * 1024 * 1024
};

static const struct flag flags[] = {
    {"dry-run", .help = "only ask: spend none of the token's uses"},
    {0},
};

static remit_status check_words(const struct request_context *context, enum kind kind,
                                const char *const words[], remit_error *err)
{
    if (kind == KIND_EXEC)
        return check_exec(context, words, err);
    if (kind == KIND_HTTP)
        return check_http(context, words[0], words[1], err);
    SCOPED(buffer) path = {0};
    if (kind_is_path(kind))
        TRY(context_expand_tilde(context, words[0], &path, err));
    return check_target(context, kind, kind_is_path(kind) ? path.data : words[0], false, err);
}

static bool is_shell(const struct options *options)
{
    return string_equal(options->operands[0], "shell");
}

static remit_status read_kind(const struct options *options, enum kind *kind, remit_error *err)
{
    if (options->operand_count < 2)
        return FAIL_INPUT(err, "expected a kind and what to check; see remit check --help");
    if (!is_shell(options))
        TRY(kind_parse(options->operands[0], kind, err));
    if (*kind == KIND_HTTP && options->operand_count != 3)
        return FAIL_INPUT(err, "expected http METHOD URL, as two words");
    if (*kind != KIND_EXEC &&
        options->operand_count > (*kind == KIND_TOOL || *kind == KIND_HTTP ? 3U : 2U))
        return FAIL_INPUT(err, "one call checks one %s; see remit check --help",
                          is_shell(options) ? "line, so quote it" : kind_name(*kind));
    return REMIT_OK;
}

/*
 * An argument holds at most 128 KiB, so "-" stands for standard input. A NULL `word` sets nothing.
 */
static remit_status read_text(const struct options *options, const char *word, char **text,
                              remit_error *err)
{
    if (word == NULL)
        return REMIT_OK;
    if (!string_equal(word, "-"))
        return string_copy(word, text, err);
    const char *token_path = token_source_path(options_value(options, "token-file"));
    if (token_path != NULL && string_among(token_path, (const char *[]){"-", "/dev/stdin", NULL}))
        return FAIL(err, REMIT_SETUP, "standard input cannot hold both the token and the action");
    SCOPED(buffer) input = {0};
    TRY_AT(file_read("/dev/stdin", INPUT_MAX, &input, err), err, "the action");
    TRY(text_refuse_utf16(buffer_span(&input), err));
    if (input.len == 0 || strlen(input.data) != input.len)
        return FAIL_INPUT(err, "standard input %s", input.len == 0 ? "is empty" : "holds a NUL");
    return buffer_take(&input, text, err);
}

/* The token speaks only of the host's files, so its answer would mislead about such a path. */
static void note_if_private(const struct request_context *context, enum kind kind, const char *path)
{
    struct shell_scratch scratch;
    SCOPED(resolved_path) resolved = {0};
    SCOPED(located_path) located = {0};
    if (path_resolve_for(context, path, 0, &resolved, NULL) == REMIT_OK &&
        shell_scratch_find(context, &scratch, NULL) == REMIT_OK &&
        shell_locate(&scratch, resolved.path, &located, NULL) == REMIT_OK &&
        shell_scratch_permits(&scratch, kind, &located))
        output_note("this sandbox has a %.512s of its own, which needs no grant. The answer is "
                    "about the host's",
                    resolved.path);
}

static remit_status check_action(const struct options *options, enum kind kind, remit_error *err)
{
    SCOPED(loaded_token) loaded = {0};
    SCOPED_STRING text = NULL;
    const char *const *words = options->operands + 1;
    if (is_shell(options) || kind == KIND_TOOL)
        TRY(read_text(options, words[kind == KIND_TOOL], &text, err));
    TRY(token_load(options, &loaded, err));
    struct request_context context = inner_context(loaded.token);
    context.dry_run = options_has(options, "dry-run") ? USE_ASKED : NULL;
    remit_status status = REMIT_OK;
    if (is_shell(options))
        status = check_shell(&context, text, err);
    else if (kind == KIND_TOOL)
        status = check_tool(&context, words[0], text, err);
    else
        status = check_words(&context, kind, words, err);
    if (status == REMIT_DENIED && kind_is_path(kind) && inner_is_active())
        note_if_private(&context, kind, words[0]);
    /* The target comes from the agent, so a malformed one is a denial and not a usage error. */
    bool is_malformed = status == REMIT_INVALID_INPUT || status == REMIT_SYSTEM;
    return is_malformed ? error_recast(status, REMIT_DENIED, err) : status;
}

static remit_status check_main(const struct options *options, remit_error *err)
{
    enum kind kind = KIND_COUNT;
    TRY(read_kind(options, &kind, err));
    remit_status status = check_action(options, kind, err);
    bool allowed = status == REMIT_OK;
    if (options_has(options, "json")) {
        json_auto_t *result = json_pack("{s:b}", "allowed", allowed);
        TRY(output_add_status(result, status, err));
        TRY(output_json(result, err));
    } else if (allowed) {
        TRY(output_line(err, "allowed"));
    }
    return status;
}

const struct command check_command = {
    .name = "check",
    .usage = "[OPTIONS] ACTION",
    .about = "Verifies the token on this host, and says whether it permits the action: exit status "
             "0 if\n"
             "so, and 1 with the reason if not. ACTION is one of\n"
             "  read PATH    write PATH    net HOST[:PORT]|URL    http METHOD URL\n"
             "  credential NAME    env NAME\n"
             "  exec -- ARGV...    shell LINE    tool SERVER/NAME [JSON]\n"
             "A LINE or JSON of - is read from standard input.",
    .example = "remit check --token-file ~/task.token exec -- git status --short",
    .flags = {flags, token_input_flags},
    .operands_max = SIZE_MAX,
    .run = check_main,
};
