#include "base/clock.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/token_io.h"
#include "sandbox/inner/refusals.h"
#include "sandbox/inner/session.h"
#include "scope/denial.h"

#include <inttypes.h>

/* Sets each refusal's "allow" to the command that would lift it, or to null. */
static remit_status add_commands(const json_t *refusals, remit_error *err)
{
    size_t index = 0;
    json_t *refusal = NULL;
    json_array_foreach(refusals, index, refusal) {
        const struct span command = denial_find_command(document_text(refusal, "reason"));
        TRY(document_set(refusal, "allow",
                         command.len > 0 ? json_stringn(command.data, command.len) : json_null(),
                         err));
    }
    return REMIT_OK;
}

static remit_status print_refusal(const json_t *refusal, remit_error *err)
{
    int64_t time = 0;
    TRY(time_parse(document_text(refusal, "time"), &time, err));
    const int64_t count = json_integer_value(json_object_get(refusal, "count"));
    const char *reason = document_text(refusal, "reason");
    const struct time_text when = time_relative(time, clock_now());
    if (count > 1)
        return output_line(err, "%s, %" PRId64 " times: %s", when.text, count, reason);
    return output_line(err, "%s: %s", when.text, reason);
}

static remit_status print_report(const json_t *report, const remit_token *token, remit_error *err)
{
    const json_t *refusals = json_object_get(report, "refusals");
    const int64_t dropped = json_integer_value(json_object_get(report, "dropped"));
    if (dropped > 0)
        TRY(output_line(err, "%" PRId64 " earlier refusals are not listed.", dropped));
    if (json_array_size(refusals) == 0)
        TRY(output_line(err, "Nothing has been refused in this sandbox."));
    for (size_t i = 0; i < json_array_size(refusals); i++)
        TRY(print_refusal(json_array_get(refusals, i), err));
    if (token_rules(token)->running_task != NULL && json_array_size(refusals) > 0)
        TRY(output_line(err, "Only the user can allow more, from outside the sandbox."));
    TRY(output_line(err, "A file outside the grant seems absent, and is not listed here; remit "
                         "check read PATH says why."));
    const int64_t expiry = remit_token_expiry(token);
    return output_line(err, "The token expires %s (%s)%s.", time_relative(expiry, clock_now()).text,
                       time_format(expiry).text,
                       token_source_path(NULL) != NULL ? ", unless it is renewed" : "");
}

static remit_status why_main(const struct options *options, remit_error *err)
{
    if (!inner_is_active())
        return FAIL(
            err, REMIT_SETUP,
            "remit why lists the refusals of the sandbox in which it is run, such as that "
            "of remit agent or remit run --keep. From outside, use remit audit --verdict denied");
    SCOPED(loaded_token) loaded = {0};
    json_auto_t *report = NULL;
    TRY(token_load(options, &loaded, err));
    TRY(refusals_read(&report, err));
    if (!options_has(options, "json"))
        return print_report(report, loaded.token, err);
    TRY(add_commands(json_object_get(report, "refusals"), err));
    TRY(document_set_text(report, "expires_at", time_format(remit_token_expiry(loaded.token)).text,
                          err));
    return output_json(report, err);
}

const struct command why_command = {
    .name = "why",
    .usage = "[OPTIONS]",
    .about = "Inside a sandbox: lists what it has refused lately, the newest last, with the\n"
             "command that would allow each, and says when the token expires.",
    .example = "remit run --token-file ~/task.token -c 'make; remit why'",
    .run = why_main,
};
