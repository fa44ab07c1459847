#include "cli/common/command.h"

#include "base/document.h"
#include "cli/common/inside.h"
#include "cli/common/output.h"
#include "sandbox/inner/session.h"
#include "verify/state/home.h"
#include "verify/typed.h"

#include <remit/remit.h>

#include <stdio.h>

enum {
    EXIT_REFUSED = 1,
    EXIT_SETUP = 2
};

static const struct flag common_flags[] = {
    {"home", "DIR", .help = "Remit's state (default REMIT_HOME, else $XDG_STATE_HOME/remit)"},
    {"json", .help = "print JSON"},
    {"help", .help = "show this help", .letter = 'h'},
    {0},
};

const struct flag run_flags[] = {
    {"fixed-view", .help = "fix the sandbox's rules at launch; changes are not recorded or kept"},
    {"no-undo", .help = "record changes, but keep nothing for remit undo"},
    {"blank-env", .help = "let a hidden dotenv file read as one comment"},
    {0},
};
static const unsigned run_flag_bits[] = {REMIT_RUN_FIXED_VIEW, REMIT_RUN_NO_UNDO,
                                         REMIT_RUN_BLANK_ENV};

static unsigned run_flag_named(struct span word)
{
    if (!span_skip(&word, "--"))
        return 0;
    for (size_t i = 0; i < COUNT(run_flag_bits); i++)
        if (span_equal(word, span_of(run_flags[i].name)))
            return run_flag_bits[i];
    return 0;
}

remit_status run_flags_read(const struct options *options, unsigned *out, remit_error *err)
{
    const char *inherited = home_setting(RUN_FLAGS_VARIABLE);
    *out = 0;
    for (struct span rest = span_of(inherited != NULL ? inherited : ""), word; rest.len > 0;) {
        span_split(&rest, ' ', &word);
        if (word.len > 0 && run_flag_named(word) == 0)
            return FAIL_INPUT(err, RUN_FLAGS_VARIABLE
                              ": expected any of --fixed-view, --no-undo and --blank-env");
        *out |= run_flag_named(word);
    }
    for (size_t i = 0; i < COUNT(run_flag_bits); i++)
        if (options_has(options, run_flags[i].name))
            *out |= run_flag_bits[i];
    return REMIT_OK;
}

void run_flags_write(unsigned flags, struct buffer *out)
{
    for (size_t i = 0; i < COUNT(run_flag_bits); i++)
        if ((flags & run_flag_bits[i]) != 0)
            buffer_printf(out, " --%s", run_flags[i].name);
}

int command_report(const remit_error *error)
{
    (void)fprintf(stderr, "remit: %s\n", error->message);
    remit_status status = error->status;
    bool refused = status == REMIT_DENIED || status == REMIT_INVALID_TOKEN ||
                   status == REMIT_EXPIRED || status == REMIT_NOT_FOUND || status == REMIT_CONFLICT;
    return refused ? EXIT_REFUSED : EXIT_SETUP;
}

char **command_find_name(char *argv[])
{
    for (char **word = argv + 1; *word != NULL; word++) {
        if (string_equal(*word, "--home") && word[1] != NULL)
            word++;
        else if (!string_starts(*word, "--home=") && !string_equal(*word, "--json"))
            return word;
    }
    return NULL;
}

remit_status command_find_home(const struct options *options, char **out, remit_error *err)
{
    SCOPED_STRING typed = NULL;
    TRY(home_find(options_value(options, "home"), &typed, err));
    return typed_resolve_path(typed, out, err);
}

struct flag_tables {
    const struct flag *items[FLAG_TABLES_MAX + 2];
};

static struct flag_tables tables_of(const struct command *command)
{
    struct flag_tables tables = {0};
    size_t count = 0;
    for (; count < FLAG_TABLES_MAX && command->flags[count] != NULL; count++)
        tables.items[count] = command->flags[count];
    tables.items[count] = common_flags;
    return tables;
}

static remit_status show_help(const struct command *command, remit_error *err)
{
    SCOPED(buffer) text = {0};
    const struct flag_tables tables = tables_of(command);
    buffer_printf(&text, "Usage: remit %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
                  command->about);
    options_describe(&text, tables.items);
    buffer_printf(&text, "\nExample:\n  %s\n", command->example);
    return output_text(&text, err);
}

remit_status command_parse(const struct command *command, char *const arguments[], bool is_inside,
                           struct options *out, remit_error *err)
{
    const struct flag_tables tables = tables_of(command);
    remit_status status = options_parse(arguments, tables.items, out, err);
    if (status == REMIT_OK && !options_has(out, "help") &&
        out->operand_count > command->operands_max)
        status =
            FAIL_INPUT(err, "unexpected argument \"%.100s\"", out->operands[command->operands_max]);
    if (status == REMIT_OK)
        return is_inside ? inside_check_options(command->name, out, err) : REMIT_OK;
    const remit_error cause = *err;
    return FAIL(err, status, "%s; see remit %s --help", cause.message, command->name);
}

static remit_status parse_and_run(const struct command *command, char *const arguments[],
                                  remit_error *err)
{
    SCOPED(options) options = {0};
    TRY(command_parse(command, arguments, inner_is_active(), &options, err));
    if (options_has(&options, "help"))
        return show_help(command, err);
    return command->run(&options, err);
}

bool command_run(const struct command *const commands[], char *argv[], int *exit_status)
{
    char **name = command_find_name(argv);
    while (name != NULL && *commands != NULL && !string_equal((*commands)->name, *name))
        commands++;
    if (name == NULL || *commands == NULL)
        return false;

    /* With the name taken out, what stood before it joins the other options. */
    memmove((void *)(argv + 1), (void *)argv, (size_t)(name - argv) * sizeof *argv);
    document_wipe_on_free();
    remit_error error;
    remit_status status = parse_and_run(*commands, argv + 2, &error);
    *exit_status = status == REMIT_OK ? EXIT_SUCCESS : command_report(&error);
    if (status != REMIT_OK && (*commands)->exit_status != NULL)
        *exit_status = (*commands)->exit_status(status);
    return true;
}
