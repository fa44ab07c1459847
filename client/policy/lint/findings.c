/* The linter's rules, their findings, and the waivers that suppress findings. */
#include "policy/lint/linter.h"

#include "base/text.h"
#include "policy/lint/spelling.h"

#include <stdio.h>

enum {
    QUOTE_MAX = 200,
    FINDINGS_MAX = 1000,
    WAIVERS_MAX = 1000
};

static const struct {
    const char *name;
    bool is_error;      /* the service refuses the policy */
    bool is_unwaivable; /* it cannot be waived */
    bool is_serious;    /* a mint warns of it */
} rules[LINT_RULE_COUNT] = {
    [LINT_MALFORMED] = {"malformed", .is_error = true, .is_unwaivable = true},
    [LINT_UNKNOWN_KEY] = {"unknown-key", .is_error = true, .is_unwaivable = true},
    [LINT_FAILED_EXAMPLE] = {"failed-example", .is_error = true, .is_unwaivable = true},
    [LINT_BAD_WAIVER] = {"bad-waiver", .is_error = true, .is_unwaivable = true},
    [LINT_UNUSED_WAIVER] = {"unused-waiver", .is_unwaivable = true},
    [LINT_NEVER_MATCHES] = {"never-matches", .is_error = true},
    [LINT_NO_EFFECT] = {"no-effect"},
    [LINT_SHADOWED] = {"shadowed"},
    [LINT_UNRESTRICTED] = {"unrestricted"},
    [LINT_ARBITRARY_CODE] = {"arbitrary-code"},
    [LINT_DENY_BYPASS] = {"deny-bypass"},
    [LINT_RUNS_LATER] = {"runs-later", .is_serious = true},
    [LINT_CREDENTIALS] = {"credentials", .is_serious = true},
    [LINT_EXFILTRATION] = {"exfiltration", .is_serious = true},
    [LINT_WIDE_DOMAIN] = {"wide-domain", .is_serious = true},
    [LINT_LONG_LIFETIME] = {"long-lifetime", .is_serious = true},
};

static PRINTF(1, 0) struct lint_text lint_text_from_list(const char *format, va_list arguments)
{
    remit_error safe;
    error_format(&safe, format, arguments);
    SCOPED(buffer) text = {0};
    const char *rest = safe.message;
    for (const char *user; (user = strstr(rest, LINT_USER)) != NULL;
         rest = user + strlen(LINT_USER))
        buffer_printf(&text, "%.*s" USER_VARIABLE, (int)(user - rest), rest);
    buffer_add_string(&text, rest);

    struct lint_text out;
    text_clip(&text, 0, sizeof out.text - sizeof "....");
    (void)snprintf(out.text, sizeof out.text, "%s", buffer_text(&text));
    return out;
}

struct lint_text lint_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const struct lint_text out = lint_text_from_list(format, arguments);
    va_end(arguments);
    return out;
}

struct lint_text lint_name(const struct lint_item *item)
{
    const char *kind = kind_name(item->entry.kind);
    SCOPED(buffer) text = {0};
    if (item->written != NULL)
        document_write(&text, item->written);
    else
        entry_describe(&text, &item->entry);
    /* Once it has parsed, a rule has no password or query, and a credential is only a name. */
    const bool is_safe = item->entry.name != NULL &&
                         (item->entry.kind == KIND_HTTP || item->entry.kind == KIND_CREDENTIAL);
    text_clip(&text, 0,
              !is_safe && scope_may_hold_secret(kind, buffer_text(&text)) ? 0 : QUOTE_MAX);
    return lint_text("%s%s%s %s", item->list == VERDICT_ALLOW ? "" : verdict_name(item->list),
                     item->list == VERDICT_ALLOW ? "" : " ", kind, buffer_text(&text));
}

static bool has_reason(const json_t *waiver)
{
    return text_trim(span_of(document_text(waiver, "reason"))).len > 0;
}

/* In a file a waiver names an entry as it is written. At a mint it covers what lies within that. */
static bool names_item(const struct linter *linter, const json_t *named,
                       const struct lint_item *item)
{
    if (item == NULL || item->written != NULL)
        return item != NULL && json_equal(named, item->written);
    SCOPED(scope) scope = {0};
    const struct action all = action_of_entry(&item->entry);
    return policy_add_entry(&scope, item->entry.kind, EFFECT_ALLOW, named, linter->user, NULL) ==
               REMIT_OK &&
           scope_allows(&scope, &all, NULL);
}

/* Gives the reason why a finding is waived, or NULL, and notes each waiver that applies. */
static const char *waive(struct linter *linter, enum lint_rule rule, const struct lint_item *item)
{
    const json_t *waivers = json_object_get(linter->document, "waive");
    const char *reason = NULL;
    for (size_t i = 0;
         !rules[rule].is_unwaivable && i < json_array_size(waivers) && i < WAIVERS_MAX; i++) {
        const json_t *waiver = json_array_get(waivers, i);
        const json_t *named = json_object_get(waiver, "entry");
        if (!string_equal(document_text(waiver, "rule"), rules[rule].name) || !has_reason(waiver) ||
            (named != NULL && !names_item(linter, named, item)))
            continue;
        reason = document_text(waiver, "reason");
        linter->failed |= json_object_set_new(linter->used_waivers, lint_text("waive[%zu]", i).text,
                                              json_true()) != 0;
    }
    return reason;
}

static void add_finding(struct linter *linter, enum lint_rule rule, const struct lint_item *item,
                        const char *json_path, const char *message, const char *fix)
{
    const char *reason = waive(linter, rule, item);
    const bool refuses = rules[rule].is_error && reason == NULL;
    const size_t count = json_array_size(linter->findings);
    /*
     * An approver sees the risk of an entry that needs approval. Its waiver still applies at a
     * mint.
     */
    if (rules[rule].is_serious && item != NULL && lint_needs_approval(linter, item))
        return;
    /* When there are too many findings, keep room for those that decide the outcome. */
    if (count >= (size_t)FINDINGS_MAX * (1U + (reason == NULL) + refuses))
        return;
    linter->is_malformed |= rule == LINT_MALFORMED || rule == LINT_UNKNOWN_KEY;
    json_t *finding = json_pack("{s:s,s:s,s:s,s:s,s:s,s:o*}", "rule", rules[rule].name, "severity",
                                rules[rule].is_error ? "error" : "warning", "place", json_path,
                                "message", message, "fix", lint_text("%s", fix).text, "waived",
                                reason != NULL ? json_string(lint_text("%s", reason).text) : NULL);
    linter->failed |= json_array_append_new(linter->findings, finding) != 0;
}

void lint_report(struct linter *linter, enum lint_rule rule, const char *json_path, const char *fix,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_finding(linter, rule, NULL, json_path, lint_text_from_list(format, arguments).text, fix);
    va_end(arguments);
}

void lint_report_item(struct linter *linter, enum lint_rule rule, const struct lint_item *item,
                      const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const struct lint_text rest = lint_text_from_list(format, arguments);
    va_end(arguments);
    add_finding(
        linter, rule, item,
        lint_text("%s.%s[%zu]", verdict_name(item->list), kind_name(item->entry.kind), item->index)
            .text,
        lint_text("%s%s%s", lint_name(item).text, rest.text[0] == ':' ? "" : " ", rest.text).text,
        fix);
}

static enum lint_rule find_rule(const char *name)
{
    enum lint_rule rule = 0;
    while (rule < LINT_RULE_COUNT && !string_equal(rules[rule].name, name))
        rule++;
    return rule;
}

static void report_unknown_rule(struct linter *linter, const char *json_path, const char *name)
{
    const char *names[LINT_RULE_COUNT + 1] = {0};
    for (size_t i = 0; i < LINT_RULE_COUNT; i++)
        names[i] = rules[i].name;
    const char *guess = spelling_guess(name, names);
    lint_report(linter, LINT_BAD_WAIVER, json_path,
                guess != NULL ? lint_text("did you mean \"%s\"?", guess).text
                              : "set \"rule\" to the name in brackets after the finding",
                "there is no rule \"%.100s\" to waive", name);
}

static void check_waiver(struct linter *linter, const json_t *waiver, const char *json_path)
{
    static const char *const fields[] = {"rule", "entry", "reason", NULL};
    const char *name = document_text(waiver, "rule");
    const enum lint_rule rule = find_rule(name);
    if (!lint_keys(linter, waiver, json_path, fields))
        return;
    if (!json_is_object(waiver))
        lint_report(linter, LINT_BAD_WAIVER, json_path, "write {\"rule\":...,\"reason\":...}",
                    "a waiver is an object, with a rule and a reason");
    else if (rule == LINT_RULE_COUNT)
        report_unknown_rule(linter, json_path, name);
    else if (rules[rule].is_unwaivable)
        lint_report(linter, LINT_BAD_WAIVER, json_path, "remove the waiver, and fix the finding",
                    "%s cannot be waived", name);
    else if (!has_reason(waiver))
        lint_report(linter, LINT_BAD_WAIVER, json_path,
                    "add \"reason\", and say why the risk is taken",
                    "the waiver of %s gives no reason", name);
    /* An unrestricted policy has no entries, so its waivers come into play only at a mint. */
    else if (json_object_get(linter->used_waivers, json_path) == NULL && !linter->is_malformed &&
             !(linter->policy.unrestricted && rules[rule].is_serious))
        lint_report(linter, LINT_UNUSED_WAIVER, json_path,
                    "remove it, or give \"entry\" exactly as the entry is written",
                    "the waiver of %s matches no finding", name);
}

void lint_waivers(struct linter *linter)
{
    const json_t *waivers = document_field(linter->document, "waive");
    if (waivers != NULL && (!json_is_array(waivers) || json_array_size(waivers) > WAIVERS_MAX))
        lint_report(linter, LINT_BAD_WAIVER, "waive", "write [{\"rule\":...,\"reason\":...}]",
                    "expected an array of at most %d waivers", WAIVERS_MAX);
    for (size_t i = 0; i < json_array_size(waivers) && i < WAIVERS_MAX; i++)
        check_waiver(linter, json_array_get(waivers, i), lint_text("waive[%zu]", i).text);
}
