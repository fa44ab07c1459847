/* remit freeze and remit thaw. */
#include "base/clock.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/local_sandboxes.h"
#include "cli/request/remote.h"

#include <unistd.h>

/* A host in reach hears within milliseconds, so the wait for the others is short. */
enum {
    POLLS = 10,
    POLL_MICROSECONDS = 200000
};

static const struct flag target_flags[] = {
    {"user", "NAME", .help = "this user"},
    {"all", .help = "everyone"},
    {0},
};
static const struct flag reason_flags[] = {
    {"reason", "TEXT", .help = "why, for the log"},
    {0},
};

static remit_status check_target(const struct options *options, remit_error *err)
{
    if (options_has(options, "user") == options_has(options, "all"))
        return FAIL_INPUT(err, "give either --user NAME or --all");
    if (options_has(options, "user") && options_value(options, "user")[0] == '\0')
        return FAIL_INPUT(err, "--user: the name is empty");
    return REMIT_OK;
}

static const char *target_name(const json_t *freeze)
{
    return document_field(freeze, "user") != NULL ? document_text(freeze, "user") : "everyone";
}

static remit_status print_unheard(const json_t *freeze, remit_error *err)
{
    const json_t *hosts = json_object_get(freeze, "unheard");
    int64_t frozen_at = 0;
    TRY(time_parse(document_text(freeze, "frozen_at"), &frozen_at, err));
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        const int64_t stale = frozen_at + json_integer_value(json_object_get(host, "stale_after"));
        const bool is_stale = stale < clock_now();
        TRY(output_line(err, "host %s (audience %s) has not heard: it %s %s (%s)",
                        document_text(host, "name"), document_text(host, "audience"),
                        is_stale ? "has denied every token since" : "may accept tokens until",
                        time_format(stale).text, time_relative(stale, clock_now()).text));
    }
    return json_array_size(hosts) > 0 ? REMIT_OK : output_line(err, "every host has heard");
}

static remit_status print_freezes(const struct options *options, remit_service *service,
                                  remit_error *err)
{
    json_auto_t *answer = NULL;
    TRY(service_get(service, "/v1/freezes", NULL, &answer, err));
    const json_t *freezes = json_object_get(answer, "freezes");
    if (options_has(options, "json"))
        return output_list(freezes, NULL, true, err);
    for (size_t i = 0; i < json_array_size(freezes); i++) {
        const json_t *freeze = json_array_get(freezes, i);
        TRY(output_line(err, "%s is frozen since %s, by %s%s%s", target_name(freeze),
                        document_text(freeze, "frozen_at"), document_text(freeze, "frozen_by"),
                        document_field(freeze, "reason") != NULL ? ": " : "",
                        document_text(freeze, "reason")));
        TRY(print_unheard(freeze, err));
    }
    return json_array_size(freezes) > 0 ? REMIT_OK : output_line(err, "nobody is frozen");
}

static bool awaits_live_host(const json_t *freeze)
{
    const json_t *hosts = json_object_get(freeze, "unheard");
    for (size_t i = 0; i < json_array_size(hosts); i++)
        if (!json_is_true(json_object_get(json_array_get(hosts, i), "is_stale")))
            return true;
    return false;
}

/* The freeze holds whatever happens here, so a failure only leaves the list as long as it was. */
static void await_hosts(remit_service *service, json_t *freeze)
{
    for (int poll = 0; poll < POLLS && awaits_live_host(freeze); poll++) {
        json_auto_t *answer = NULL;
        usleep(POLL_MICROSECONDS);
        if (service_get(service, "/v1/freezes", NULL, &answer, NULL) != REMIT_OK)
            return;
        const json_t *freezes = json_object_get(answer, "freezes");
        for (size_t i = 0; i < json_array_size(freezes); i++) {
            const json_t *now = json_array_get(freezes, i);
            if (json_equal(json_object_get(now, "user"), json_object_get(freeze, "user")))
                json_object_set(freeze, "unheard", json_object_get(now, "unheard"));
        }
    }
}

static remit_status send_freeze(const struct options *options, json_t *request,
                                struct remote *remote, json_t **answer, remit_error *err)
{
    TRY(remote_open(options, HOME_ADMIN_KEY, remote, err));
    return service_post(remote->service, "/v1/freezes", json_incref(request), answer, err);
}

static remit_status begin_freeze(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *answer = NULL;
    json_auto_t *request = json_object();
    TRY(check_target(options, err));
    TRY(request_set_text(request, "user", options_value(options, "user"), err));
    TRY(request_set_text(request, "reason", options_value(options, "reason"), err));
    if (options_has(options, "all"))
        TRY(document_set(request, "all", json_true(), err));

    const remit_status status = send_freeze(options, request, &remote, &answer, err);
    if (status == REMIT_DENIED || status == REMIT_INVALID_INPUT)
        return status;
    json_auto_t *selectors = json_pack("[O]", request);
    json_auto_t *sandboxes = json_array();
    /* Another key may be another service's. */
    if (home_setting("REMIT_KEY_FILE") == NULL)
        local_sandboxes_end(options_value(options, "home"), selectors, sandboxes);
    const size_t ended = json_array_size(sandboxes);
    if (status != REMIT_OK && ended > 0)
        output_note("ended %zu sandbox%s on this host", ended, ended == 1 ? "" : "es");
    TRY_AT(status, err, "the freeze may not be recorded, so run this again");
    await_hosts(remote.service, answer);
    remote_warn(answer);
    if (options_has(options, "json"))
        return output_json(answer, err);
    TRY(output_line(err, "%s is frozen until remit thaw", target_name(answer)));
    TRY(remote_print_revoked(answer, err));
    return print_unheard(answer, err);
}

static remit_status freeze_main(const struct options *options, remit_error *err)
{
    if (options_has(options, "user") || options_has(options, "all") ||
        options_has(options, "reason"))
        return begin_freeze(options, err);
    SCOPED(remote) remote = {0};
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    return print_freezes(options, remote.service, err);
}

/* Thawing one freeze leaves the others, and "thawed" alone would read as an all-clear. */
static void warn_about_remaining(remit_service *service, const json_t *thawed)
{
    json_auto_t *answer = NULL;
    if (service_get(service, "/v1/freezes", NULL, &answer, NULL) != REMIT_OK)
        return;
    const json_t *freezes = json_object_get(answer, "freezes");
    for (size_t i = 0; i < json_array_size(freezes); i++) {
        const json_t *freeze = json_array_get(freezes, i);
        if (document_field(thawed, "user") == NULL || document_field(freeze, "user") == NULL)
            output_warning("%s is still frozen", target_name(freeze));
    }
}

/* Without a flag, the freeze that is meant must be the only one. *user is NULL for everyone. */
static remit_status find_only_freeze(remit_service *service, char **user, remit_error *err)
{
    json_auto_t *answer = NULL;
    TRY(service_get(service, "/v1/freezes", NULL, &answer, err));
    const json_t *freezes = json_object_get(answer, "freezes");
    if (json_array_size(freezes) == 0)
        return FAIL(err, REMIT_NOT_FOUND, "nobody is frozen");
    if (json_array_size(freezes) > 1)
        return FAIL_INPUT(err, "there are several freezes, so give either --user NAME or --all");
    const json_t *name = document_field(json_array_get(freezes, 0), "user");
    return name != NULL ? string_copy(json_string_value(name), user, err) : REMIT_OK;
}

static remit_status thaw_main(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    SCOPED(buffer) target = {0};
    SCOPED_STRING only = NULL;
    json_auto_t *answer = NULL;
    const bool is_named = options_has(options, "user") || options_has(options, "all");
    if (is_named)
        TRY(check_target(options, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    if (!is_named)
        TRY(find_only_freeze(remote.service, &only, err));
    const char *user = is_named ? options_value(options, "user") : only;
    buffer_printf(&target, "/v1/freezes?%s", user == NULL ? "all=true" : "user=");
    service_escape(&target, user != NULL ? user : "");
    TRY(buffer_check(&target, err));
    TRY(service_call(remote.service, "DELETE", target.data, NULL, &answer, err));
    warn_about_remaining(remote.service, answer);
    if (options_has(options, "json"))
        return output_json(answer, err);
    return output_line(err, "thawed %s; what was revoked stays revoked", target_name(answer));
}

const struct command freeze_command = {
    .name = "freeze",
    .usage = "[--user NAME | --all] [--reason TEXT]",
    .about =
        "Revokes every grant of a user or of everyone, cancels the requests that wait, and\n"
        "refuses mints and renewals until remit thaw. It names the hosts that have not heard.\n"
        "Without a flag it changes nothing, and lists the freezes.",
    .example = "remit freeze --user alice --reason 'laptop stolen'",
    .flags = {target_flags, reason_flags},
    .run = freeze_main,
};

const struct command thaw_command = {
    .name = "thaw",
    .usage = "[--user NAME | --all]",
    .about =
        "Ends one freeze, so that tokens can be minted again. What it revoked stays revoked.\n"
        "--all ends the freeze of everyone, and leaves those of single users. If there is just\n"
        "one freeze, no flag is needed.",
    .example = "remit thaw --user alice",
    .flags = {target_flags},
    .run = thaw_main,
};
