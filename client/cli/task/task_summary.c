#include "cli/task/task_summary.h"

#include "base/text.h"
#include "cli/common/output.h"
#include "cli/request/mint.h"
#include "cli/request/remote.h"
#include "service/sync.h"
#include "verify/receipt.h"
#include "verify/state/key_set.h"
#include "verify/state/spool.h"

enum {
    ALLOWED_SHOWN_MAX = 20,
    TARGET_MAX = 120,
    PAUSE_MICROSECONDS = 20000,
    PAUSES_MAX = 250
};

/* What the task's grants were used for, and why that may not be all. */
struct summary {
    json_t *counts;     /* by verdict, and then by action */
    json_t *totals;     /* by verdict; they include what the service left out of its lists */
    json_t *gaps;       /* its keys are the reasons why receipts may be missing */
    json_t *host;       /* this host, as the service names it, if that is known */
    json_t *guarded;    /* the exemption of each guarded path that changed */
    json_int_t changed; /* paths, summed over the grants */
    size_t changing_grants;
    bool is_truncated;
    bool has_run;
    bool has_observed_run;
    bool has_unobserved_run;
};

static void summary_clear(struct summary *summary)
{
    json_decref(summary->counts);
    json_decref(summary->totals);
    json_decref(summary->gaps);
    json_decref(summary->host);
    json_decref(summary->guarded);
}

/* It consumes `reason`. */
static remit_status add_gap(struct summary *summary, json_t *reason, remit_error *err)
{
    json_auto_t *owned = reason;
    if (owned == NULL)
        return FAIL_MEMORY(err);
    return document_set(summary->gaps, json_string_value(owned), json_true(), err);
}

static bool is_spooled(const char *home, const json_t *ids)
{
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (spool_has_unsent(home, remote_text_at(ids, i)))
            return true;
    return false;
}

/* Does what `remit sync` would. It fails for a user who may not read the host's key. */
static remit_status ship_as_host(const char *home, json_t **host, remit_error *err)
{
    SCOPED(remote) remote = {0};
    struct ship_result shipped;
    TRY(service_connect_enrolled(home, &remote.service, err));
    TRY(service_get(remote.service, "/v1/whoami", NULL, host, err));
    const remit_status status = sync_receipts(remote.service, home, true, &shipped, err);
    if (shipped.rejected > 0)
        output_warning("the service rejected some of this host's receipts");
    return status;
}

/* Ships the last receipts first, so that the summary includes them. */
static remit_status flush_receipts(const char *home, const json_t *ids, remit_service *service,
                                   struct summary *summary, remit_error *err)
{
    json_auto_t *ignored = NULL;
    remit_error error;
    /* The service collects its own home's before it shows a grant. */
    if (!mint_home_is_enrolled(home) && is_spooled(home, ids))
        TRY(remote_get_grant(service, remote_text_at(ids, 0), &ignored, err));
    const bool has_failed =
        mint_home_is_enrolled(home) && ship_as_host(home, &summary->host, &error) != REMIT_OK;
    for (int left = PAUSES_MAX; left > 0 && is_spooled(home, ids); left--)
        usleep(PAUSE_MICROSECONDS);
    if (!is_spooled(home, ids))
        return REMIT_OK;
    return add_gap(summary,
                   json_sprintf("some receipts have not left this host yet%s%s",
                                has_failed ? ": " : "", has_failed ? error.message : ""),
                   err);
}

static remit_status add_to_count(json_t *counts, const char *key, const json_t *number,
                                 remit_error *err)
{
    const json_int_t sum =
        json_integer_value(json_object_get(counts, key)) + json_integer_value(number);
    return document_set(counts, key, json_integer(sum), err);
}

static remit_status add_uses(struct summary *summary, const json_t *grant, remit_error *err)
{
    size_t index = 0;
    const json_t *use = NULL;
    json_array_foreach(json_object_get(grant, "used"), index, use) {
        const char *made = document_text(use, "use");
        const char *kind = document_text(use, "action");
        summary->has_observed_run |= json_is_true(json_object_get(use, "observed"));
        summary->has_unobserved_run |= json_is_false(json_object_get(use, "observed"));
        summary->has_run |= string_equal(made, USE_RAN);
        /* A run's trees, changes and exit, a tunnel's end and a hook's hand-off, are not separate
         * actions. */
        if (string_equal(kind, "exit") || string_equal(kind, "close") ||
            string_among(made, (const char *const[]){USE_RAN, USE_CHANGED, USE_HANDED, NULL}))
            continue;
        SCOPED(buffer) action = {0};
        buffer_printf(&action, "%s %s", kind, document_text(use, "target"));
        /* Cut short, the refusals of two long paths would read as one. */
        if (!string_equal(document_text(use, "verdict"), "denied") ||
            document_text(use, "target")[0] != '/')
            text_clip(&action, 0, TARGET_MAX);
        TRY(add_to_count(json_object_get(summary->counts, document_text(use, "verdict")),
                         buffer_text(&action), json_object_get(use, "count"), err));
    }
    const char *verdict = NULL;
    json_t *total = NULL;
    json_object_foreach(json_object_get(grant, "totals"), verdict, total)
        TRY(add_to_count(summary->totals, verdict, total, err));
    summary->is_truncated |= !json_is_true(json_object_get(grant, "used_is_complete"));
    return REMIT_OK;
}

static remit_status add_changes(struct summary *summary, const json_t *grant, remit_error *err)
{
    const json_t *changed = json_object_get(grant, "changed");
    const json_int_t paths = json_integer_value(json_object_get(changed, "paths"));
    summary->changed += paths;
    summary->changing_grants += paths > 0;
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach(json_object_get(changed, "guarded"), index, file)
        TRY(document_set_text(summary->guarded, document_text(file, "path"),
                              document_text(file, "exemption"), err));
    if (!json_is_false(json_object_get(changed, "is_complete")))
        return REMIT_OK;
    return add_gap(summary, json_string("more paths or guarded files changed than can be shown"),
                   err);
}

/* The token may have been used on any host of its audience. flush_receipts covers this one. */
static remit_status add_other_hosts(struct summary *summary, const json_t *grant, remit_error *err)
{
    const json_t *awaited = json_object_get(grant, "awaited_hosts");
    if (awaited == NULL || (summary->is_truncated && json_object_get(grant, "totals") == NULL))
        return add_gap(summary, json_string("the service is too old to say what it lacks"), err);
    if (json_array_size(json_object_get(grant, "hosts")) == 1)
        return REMIT_OK;
    for (size_t i = 0; i < json_array_size(awaited); i++)
        if (!string_equal(remote_text_at(awaited, i), document_text(summary->host, "name")))
            TRY(add_gap(summary,
                        json_sprintf("the host %s accepts the token, and has not reported since",
                                     remote_text_at(awaited, i)),
                        err));
    return REMIT_OK;
}

/* A token that fails verification is denied everything, under no grant's name. */
static remit_status add_unverified(struct summary *summary, const char *home,
                                   const struct task *task, remit_error *err)
{
    SCOPED(key_set) keys = {0};
    const char *key_id = document_text(task->record, "key");
    if (key_set_load(home, &keys, NULL) == REMIT_OK &&
        key_list_find(&keys.audience_keys, key_id) != NULL)
        return REMIT_OK;
    return add_gap(summary,
                   json_string("this host does not have the token's key, and what it denies for "
                               "that reason is on record under no task"),
                   err);
}

static void show_counts(const struct summary *summary, const char *verdict, size_t lines_max)
{
    const json_int_t total = json_integer_value(json_object_get(summary->totals, verdict));
    const char *action = NULL;
    json_t *count = NULL;
    size_t lines = 0;
    json_int_t shown = 0;
    json_object_foreach(json_object_get(summary->counts, verdict), action, count) {
        if (lines++ == lines_max)
            break;
        output_note("  %-7s %4" JSON_INTEGER_FORMAT "  %s", verdict, json_integer_value(count),
                    action);
        shown += json_integer_value(count);
    }
    if (total > shown)
        output_note("  %-7s more than is shown here: %" JSON_INTEGER_FORMAT " in all", verdict,
                    total);
    else if (lines > lines_max)
        output_note("  %-7s more than is shown here", verdict);
    else if (lines == 0)
        output_note("  %-7s %s", verdict,
                    json_object_size(summary->gaps) == 0 ? "nothing" : "none received so far");
}

static void show_changes(const struct summary *summary)
{
    if (summary->changed > 0)
        output_note("  changed %4" JSON_INTEGER_FORMAT "  %s%s", summary->changed,
                    summary->changed == 1 ? "path" : "paths",
                    summary->changing_grants > 1 ? ", counted for each of the task's tokens" : "");
    else if (summary->has_observed_run && !summary->has_unobserved_run && !summary->is_truncated)
        output_note("  changed %s", json_object_size(summary->gaps) == 0 ? "nothing in a sandbox"
                                                                         : "none received so far");
    const char *path = NULL;
    json_t *exemption = NULL;
    json_object_foreach(summary->guarded, path, exemption)
        output_note("  guarded       %s changed: %s", path, json_string_value(exemption));
}

remit_status task_print_summary(const char *home, const struct task *task, remit_service *service,
                                remit_error *err)
{
    SCOPED(summary)
    summary = {json_pack("{s:{},s:{}}", "allowed", "denied"), json_object(), json_object(),
               .guarded = json_object()};
    const json_t *ids = json_object_get(task->record, "grants");
    TRY(flush_receipts(home, ids, service, &summary, err));
    TRY(add_unverified(&summary, home, task, err));
    if (document_field(task->record, "unheld") != NULL)
        TRY(add_gap(&summary, json_incref(document_field(task->record, "unheld")), err));
    if (task_may_have_lost_receipts(home, task))
        TRY(add_gap(&summary,
                    json_string("this host failed to write some receipts meanwhile, as when its "
                                "disk is full; those actions were denied, and are not on record"),
                    err));
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_auto_t *grant = NULL;
        TRY(remote_get_grant(service, remote_text_at(ids, i), &grant, err));
        TRY(add_uses(&summary, grant, err));
        TRY(add_changes(&summary, grant, err));
        TRY(add_other_hosts(&summary, grant, err));
    }
    SCOPED(buffer) name = {0};
    text_quote(&name, document_text(json_object_get(task->record, "request"), "task"));
    output_note("task %s has ended, and its token is revoked", buffer_text(&name));
    /* An agent's actions are every program that it started. */
    if (task_is_agent(task))
        output_note("  allowed %4" JSON_INTEGER_FORMAT "  programs, requests and checks",
                    json_integer_value(json_object_get(summary.totals, "allowed")));
    else
        show_counts(&summary, "allowed", ALLOWED_SHOWN_MAX);
    show_counts(&summary, "denied", SIZE_MAX);
    show_changes(&summary);
    const char *reason = NULL;
    json_t *value = NULL;
    json_object_foreach(summary.gaps, reason, value)
        output_note("this summary may be incomplete: %s", reason);
    if (summary.has_unobserved_run)
        output_note("a command had a fixed view: what it changed, and what it was refused, is not "
                    "observed");
    else if (summary.is_truncated || (summary.has_run && !summary.has_observed_run))
        output_note("if a command had a fixed view, its own file access is not observed");
    output_note("remit audit --task %s shows all that is on record", buffer_text(&name));
    return REMIT_OK;
}
