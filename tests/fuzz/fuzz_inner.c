/*
 * A call from inside a sandbox: its packet, the options in it, and the list of what is served. The
 * input is tried as the packet itself, and then as the call's words, one a line.
 */
#include "fuzz.h"

#include "cli/common/command.h"
#include "cli/common/inside.h"
#include "sandbox/inner/call.h"

#include <limits.h>

static const struct command *const commands[] = {
    COMMAND_TABLE(COMMAND_SKIP, COMMAND_ADDRESS, COMMAND_SKIP) NULL};

static void check_accepted(const char *name, const struct options *options)
{
    static const char *const served[] = {"check", "inspect", "why", "run", "mcp", NULL};
    static const char *const beyond[] = {"home",    "token-file", "no-sandbox", "fixed-view",
                                         "no-undo", "keep",       "cwd-fd",     "scope",
                                         "pin",     "toolchain",  "output",     NULL};
    REQUIRE(string_among(name, served));
    for (size_t i = 0; i < options->given_count; i++) {
        const struct flag *flag = options->given[i].flag;
        REQUIRE(!string_among(flag->name, beyond));
        REQUIRE(flag->operand == NULL || strstr(flag->operand, "FILE") == NULL);
    }
    REQUIRE(!string_equal(name, "mcp") || options->operands[0] == NULL ||
            !string_equal(options->operands[0], "pin"));
}

/* As command_run() does, the name is taken out from among the options. */
static void parse_words(char *argv[])
{
    char **name = command_find_name(argv);
    const struct command *const *command = commands;
    while (name != NULL && *command != NULL && !string_equal((*command)->name, *name))
        command++;
    if (name == NULL || *command == NULL) {
        REQUIRE(name == NULL || !passes(inside_check_command(*name, &error)));
        return;
    }
    memmove((void *)(argv + 1), (void *)argv, (size_t)(name - argv) * sizeof *argv);
    SCOPED(options) inside = {0};
    SCOPED(options) outside = {0};
    if (!passes(command_parse(*command, argv + 2, true, &inside, &error)))
        return;
    check_accepted((*command)->name, &inside);
    OK(command_parse(*command, argv + 2, false, &outside, &error));
    REQUIRE(outside.given_count == inside.given_count &&
            outside.operand_count == inside.operand_count);
}

static void try_as_packet(struct span input)
{
    SCOPED(buffer) bytes = {0};
    SCOPED(inner_call) call = {0};
    SCOPED_FD fd = -1;
    buffer_add(&bytes, input.data, input.len);
    OK(packet_to_file(&bytes, &fd, &error));
    if (!passes(inner_call_read(fd, &call, &error)))
        return;
    REQUIRE(call.argv[0] != NULL && call.directory[0] == '/' && strlen(call.directory) < PATH_MAX);
    for (const char *const *variable = call.environment; *variable != NULL; variable++)
        REQUIRE(strlen(*variable) < input.len);
    parse_words((char **)call.argv);
}

static void try_as_words(struct span input)
{
    SCOPED_STRING text = expand(input);
    const char **words = (const char **)calloc(strlen(text) + 3, sizeof *words);
    REQUIRE(words != NULL);
    size_t count = 0;
    words[count++] = "remit";
    for (char *rest = text; rest != NULL && *rest != '\0';)
        words[count++] = strsep(&rest, "\n");

    SCOPED(inner_call) call = {0};
    SCOPED_FD fd = -1;
    OK(inner_call_write(&(struct inner_call){"/", words, words + count / 2}, &fd, &error));
    OK(inner_call_read(fd, &call, &error));
    for (size_t i = 0; i < count; i++)
        REQUIRE(string_equal(call.argv[i], words[i]));
    REQUIRE(call.argv[count] == NULL && call.environment[count - count / 2] == NULL);
    free((void *)words);
    parse_words((char **)call.argv);
}

void fuzz_one(struct span input)
{
    try_as_packet(input);
    try_as_words(input);
}
