#include "cli/binding/binding.h"

#include "base/text.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/task/harness_calls.h"
#include "sandbox/run.h"

#include <limits.h>

static const struct flag common_flags[] = {{"home", "DIR"}, {"json"}, {0}};
static const struct flag narrowing_flags[] = {{"agent", "NAME"}, {"ttl", "DURATION"}, {0}};

/* Prints the request for remit_attenuate(). */
static remit_status print_narrowing(const struct options *options, remit_error *err)
{
    json_auto_t *request = NULL;
    TRY(request_flags_read(options, &request, err));
    return output_json(request, err);
}

static remit_status revoke_operand(const struct options *options, remit_error *err)
{
    SCOPED_STRING home = NULL;
    SCOPED_STRING renewed = NULL;
    if (options->operand_count == 0)
        return FAIL_NULL(err);
    TRY(command_find_home(options, &home, err));
    TRY(renewed_file_find(home, options->operands[0], &renewed, err));
    unlink(renewed);
    TRY(harness_start_service(options, err));
    return harness_revoke(options, options->operands[0], err);
}

static const struct command narrowing_command = {
    .name = "narrowing", .flags = {narrowing_flags, scope_flags}, .run = print_narrowing};
static const struct command end_command = {.name = "end", .operands_max = 1, .run = revoke_operand};

static const struct command *const operations[] = {
    &mint_command,         &end_command,           &narrowing_command,    &binding_run_command,
    &binding_stop_command, &binding_carry_command, &changes_command,      &undo_command,
    &binding_keep_command, &binding_share_command, &binding_watch_command};

static remit_status perform(const struct command *operation, char *const arguments[],
                            remit_error *err)
{
    const struct flag *tables[FLAG_TABLES_MAX + 2] = {common_flags};
    memcpy((void *)(tables + 1), (const void *)operation->flags, sizeof operation->flags);
    SCOPED(options) options = {0};
    TRY(options_parse(arguments, tables, &options, err));
    if (options.operand_count > operation->operands_max)
        return FAIL_INPUT(err, "%s got too many operands", operation->name);
    if (operation == &mint_command)
        TRY(harness_start_service(&options, err));
    return operation->run(&options, err);
}

static remit_status find_and_perform(char *const words[], remit_error *err)
{
    for (size_t i = 0; i < COUNT(operations); i++)
        if (string_equal(words[0], operations[i]->name))
            return perform(operations[i], words + 1, err);
    return FAIL(err, REMIT_SETUP, "the installed Remit is older than this package: it has no %.50s",
                words[0]);
}

int main(int argc, char *argv[])
{
    int64_t channel = 0;
    if (argc < 3 || !text_to_number(span_of(argv[1]), INT_MAX, &channel))
        return command_report(&(remit_error){REMIT_INVALID_INPUT, 0,
                                             "this is a part of the Python and Node packages"});
    installation_set_program(REMIT_HELPER_DIRECTORY "/remit-binding");
    document_wipe_on_free();
    binding_set_channel((int)channel);
    remit_error error;
    const remit_status status = find_and_perform(argv + 2, &error);
    if (binding_report(status, &error) != REMIT_OK)
        return command_report(&error);
    return status == REMIT_OK ? EXIT_SUCCESS : run_failure_status(status);
}
