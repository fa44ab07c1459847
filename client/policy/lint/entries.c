/* Lint: entries and names that are shadowed, or that match nothing. */
#include "policy/lint/linter.h"

#include "base/text.h"
#include "policy/lint/spelling.h"
#include "scope/constraint.h"
#include "scope/host.h"
#include "scope/path.h"
#include "scope/review.h"

static bool covers(const struct lint_item *outer, const struct lint_item *inner,
                   const struct action *all)
{
    if (outer == inner || outer->list != inner->list)
        return false;
    /* To list one path under both read and write is a way of being clear. */
    if (kind_is_path(all->kind) && outer->entry.kind != inner->entry.kind &&
        string_equal(outer->entry.name, all->name))
        return false;
    /* An approve for a write holds no read that an allow covers, nor the other way round. */
    if (inner->list == VERDICT_APPROVE && outer->entry.kind != inner->entry.kind)
        return false;
    if (inner->list == VERDICT_APPROVE && all->port != 0)
        return policy_covers(&outer->entry, all, NULL);
    if (inner->list == VERDICT_DENY)
        return entry_denies(&outer->entry, all);
    return entry_allows(&outer->entry, all, NULL);
}

/* /bin lies in /usr only on some hosts, so a file that names both has its reasons. */
static bool was_moved_by_link(const struct linter *linter, const struct lint_item *item)
{
    const char *written = json_is_string(item->written) ? json_string_value(item->written)
                                                        : document_text(item->written, "path");
    return linter->host != NULL && kind_is_path(item->entry.kind) && written[0] == '/' &&
           !string_starts(written, item->entry.name);
}

static void check_shadowed(struct linter *linter, const struct lint_item *item)
{
    struct action all = action_of_entry(&item->entry);
    /* Any bare name may be there to reach a registered tool, which "*" does not. */
    const struct entry *entry = &item->entry;
    all.by_name =
        lint_may_be_registered(entry) || (entry->kind == KIND_EXEC && entry->words[0] == NULL &&
                                          name_validate(entry->name, NULL) == REMIT_OK);
    ITEM_FOREACH(other, linter) {
        if (!covers(other, item, &all) || was_moved_by_link(linter, item))
            continue;
        const struct action all_of_other = action_of_entry(&other->entry);
        const bool is_same = covers(item, other, &all_of_other);
        if (is_same && other > item)
            continue;
        lint_report_item(linter, LINT_SHADOWED, item,
                         is_same ? "remove one of them"
                                 : "remove the wider entry if this one is the limit, or else this",
                         "is shadowed by %s, which %s", lint_name(other).text,
                         is_same ? "is a duplicate" : "already covers all of it");
        return;
    }
}

static bool check_denied(struct linter *linter, const struct lint_item *item)
{
    const struct action all = action_of_entry(&item->entry);
    ITEM_FOREACH(deny, linter) {
        if (item->list == VERDICT_DENY || deny->list != VERDICT_DENY ||
            !entry_denies(&deny->entry, &all))
            continue;
        if (lint_grants(linter, item, KIND_READ))
            lint_report_item(linter, LINT_SHADOWED, item, "list it under read, or narrow the deny",
                             "is shadowed by %s, so it can only be read", lint_name(deny).text);
        else
            lint_report_item(linter, LINT_NEVER_MATCHES, item,
                             "a deny always wins: remove this entry, or narrow the deny",
                             "can never match: it is shadowed by %s", lint_name(deny).text);
        return true;
    }
    return false;
}

/* What some other language would expand, and what is here only a strange name. */
static bool is_placeholder(struct span name)
{
    static const char *const marks[] = {"{user*}", "{{*}}", "<user*>", "%*%", "%u",
                                        "%h",      "$user", "$home",   "$(*)"};
    if (name.len > 1 && name.data[0] == '$' && name.data[1] >= 'A' && name.data[1] <= 'Z')
        return true;
    for (size_t i = 0; i < COUNT(marks); i++)
        if (pattern_name_matches(span_of(marks[i]), name))
            return true;
    return span_equal(name, span_of("~"));
}

/* `subject` starts each message, and says which of the item's paths is meant. */
static void check_spelling(struct linter *linter, const struct lint_item *item, const char *path,
                           const char *subject)
{
    for (struct span rest = span_of(path), name; path_next(&rest, &name);) {
        if (!is_placeholder(name))
            continue;
        lint_report_item(linter, LINT_NEVER_MATCHES, item,
                         linter->host != NULL ? "start with ~, or give a relative path"
                                              : "write " USER_VARIABLE ", or the real name",
                         "%scan never match: \"%.*s\" is not expanded", subject, (int)name.len,
                         name.data);
        return;
    }
    if (string_ends(path, " "))
        lint_report_item(linter, LINT_NEVER_MATCHES, item, "remove that character",
                         "%scan never match: it has a blank at its end", subject);
    else if (strstr(path, ",/") != NULL || strstr(path, ", /") != NULL ||
             strstr(path, ":/") != NULL)
        lint_report_item(linter, LINT_NEVER_MATCHES, item, "give one entry for each path",
                         "%scan never match: it is read as one path", subject);
    else if (item->list == VERDICT_DENY && string_starts(path, "/.") && path_depth(path) == 1)
        lint_report_item(linter, LINT_NO_EFFECT, item, lint_text("write \"**%s\"", path).text,
                         "%smatches nothing but that name in the root directory", subject);
}

static void check_exception_denied(struct linter *linter, const struct lint_item *item,
                                   char *exception)
{
    const struct action all = action_of_entry(&(struct entry){item->entry.kind, .name = exception});
    ITEM_FOREACH(other, linter) {
        if (other == item || other->list != VERDICT_DENY || !entry_denies(&other->entry, &all))
            continue;
        lint_report_item(linter, LINT_NO_EFFECT, item,
                         "an exception narrows only its own entry: add it to the other too",
                         "has an exception without effect: %s denies %.200s anyway",
                         lint_name(other).text, exception);
        return;
    }
}

static void check_path(struct linter *linter, const struct lint_item *item)
{
    check_spelling(linter, item, item->entry.name, "");
    EXCEPTIONS_FOREACH(exception, &item->entry) {
        check_spelling(linter, item, *exception, "has an exception that ");
        check_exception_denied(linter, item, *exception);
    }
}

static void check_characters(struct linter *linter, const struct lint_item *item,
                             enum lint_rule rule)
{
    json_auto_t *value = entry_encode(&item->entry);
    remit_error error;
    /* The host has already refused a special space in a name that does not exist. */
    remit_status status = REMIT_OK;
    if (linter->host != NULL)
        status = review_requested_entry(item->entry.kind, value, &error);
    else
        status = review_entry(item->entry.kind, value, &error);
    linter->failed |= value == NULL || status == REMIT_NO_MEMORY;
    if (status == REMIT_INVALID_INPUT)
        lint_report_item(linter, rule, item, "type it again, without that character", ": %s",
                         error.message);
}

static void check_literals(struct linter *linter, const struct lint_item *item)
{
    struct mistake mistake;
    if (review_find_mistake(&item->entry, item->list == VERDICT_ALLOW ? EFFECT_ALLOW : EFFECT_DENY,
                            &mistake))
        lint_report_item(linter, LINT_NO_EFFECT, item, mistake.fix, "%s", mistake.text);
}

static void check_nulls(struct linter *linter, const json_t *document)
{
    struct mistake mistake;
    size_t at = 0;
    for (const char *field; (field = review_next_null(document, &at, &mistake)) != NULL;)
        lint_report(linter, LINT_NO_EFFECT, field, mistake.fix, "%s %s", field, mistake.text);
}

/* The service cannot see whether a file really has such a name. */
static void check_denied_path(struct linter *linter, const struct lint_item *item)
{
    static const char fix[] = "type it again, unless the file is really named so";
    const int32_t point = text_find_invisible(span_of(item->entry.name), "");
    if (point != 0)
        lint_report_item(linter, LINT_NO_EFFECT, item, fix,
                         "matches only a name with the invisible character U+%04X",
                         (unsigned)point);
    else if (string_ends(item->entry.name, " "))
        lint_report_item(linter, LINT_NO_EFFECT, item, fix,
                         "matches only a name that ends with a blank");
}

/* A stored policy's deny may hold a character that would be refused today. */
void lint_request(struct linter *linter)
{
    const struct request *request = linter->request;
    check_nulls(linter, request->document);
    SCOPE_FOREACH(entry, &request->allow)
        check_literals(linter, &(struct lint_item){VERDICT_ALLOW, .entry = *entry});
    SCOPE_FOREACH(entry, &request->deny) {
        const struct lint_item item = {VERDICT_DENY, .entry = *entry};
        check_literals(linter, &item);
        if (kind_is_path(entry->kind))
            check_denied_path(linter, &item);
        else
            check_characters(linter, &item, LINT_NO_EFFECT);
    }
}

/* A scope file may leave the path or the host to a flag, but a policy is all there is. */
static bool can_offer(const struct linter *linter, enum kind kind)
{
    ITEM_FOREACH(item, linter)
        if (item->list != VERDICT_DENY && kind_implies(item->entry.kind, kind))
            return true;
    return linter->host != NULL || linter->is_malformed;
}

static void check_constraints(struct linter *linter, const struct lint_item *item)
{
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(item->entry.constraints, argument, constraint) {
        const enum kind nested = constraint_nested_kind(constraint);
        if (nested != KIND_COUNT && !can_offer(linter, nested))
            lint_report_item(linter, LINT_NO_EFFECT, item,
                             lint_text("allow the %s that it needs", kind_name(nested)).text,
                             "can never match: \"%.100s\" is checked as a %s, and none is allowed",
                             argument, kind_name(nested));
    }
}

static void check_url(struct linter *linter, const struct lint_item *item)
{
    struct endpoint url;
    if (endpoint_parse(json_string_value(item->written), true, &url, NULL) == REMIT_OK &&
        strlen(url.path) > 1)
        lint_report_item(linter, LINT_NO_EFFECT, item, "give the host alone, or list it under http",
                         "covers the whole host: a URL's path cannot be enforced");
}

/* Any word is a method, so a slip would match nothing. */
static void check_methods(struct linter *linter, const struct lint_item *item)
{
    static const char *const usual[] = {"GET",    "HEAD",  "POST",    "PUT",
                                        "DELETE", "PATCH", "OPTIONS", NULL};
    for (struct span rest = span_of(item->entry.http->methods), method; rest.len > 0;) {
        span_split(&rest, ',', &method);
        const struct lint_text typed = lint_text("%.*s", (int)method.len, method.data);
        const char *meant =
            lint_word_in(method, "ALL ANY") ? ENTRY_ANY : spelling_guess(typed.text, usual);
        if (meant != NULL && !string_equal(meant, typed.text))
            lint_report_item(linter, LINT_NO_EFFECT, item,
                             lint_text("did you mean %s?", meant).text,
                             "matches only a method that is spelled %s", typed.text);
    }
}

static void check_credential(struct linter *linter, const struct lint_item *item)
{
    if (item->list != VERDICT_DENY && !can_offer(linter, KIND_HTTP))
        lint_report_item(linter, LINT_NO_EFFECT, item, "allow the http requests that need it",
                         "can never be used: no request is allowed");
}

/* Short names and numbered ones often differ by a letter on purpose. */
static bool is_typo(struct span a, struct span b, size_t least)
{
    return a.len >= least && spelling_distance(a, b) <= 1 &&
           strcspn(a.data, TEXT_DIGITS) >= a.len && strcspn(b.data, TEXT_DIGITS) >= b.len;
}

/* Would `path` be below `tree`, but for one typo in one name? */
static bool nearly_within(const char *path, const char *tree)
{
    size_t typos = 0;
    struct span rest = span_of(path);
    for (struct span wanted = span_of(tree), name, other; path_next(&wanted, &name);) {
        if (!path_next(&rest, &other) || (!span_equal(name, other) && !is_typo(name, other, 3)))
            return false;
        typos += !span_equal(name, other);
    }
    return typos == 1 && rest.len > 0;
}

/* A tool's server, or the label of a host that comes before its top-level domain. */
static struct span owner_of(const struct entry *entry)
{
    struct span owner = {entry->name, strcspn(entry->name, "/")};
    struct span label;
    for (struct span rest = owner; kind_is_network(entry->kind) && span_split(&rest, '.', &label);)
        owner = label;
    return owner;
}

static bool deny_hits(const struct entry *denied, const struct entry *allowed)
{
    if (kind_is_path(denied->kind))
        return path_is_within(denied->name, allowed->name);
    return string_equal(allowed->name, ENTRY_ANY) ||
           span_equal(owner_of(allowed), owner_of(denied));
}

static bool deny_nearly_hits(const struct entry *denied, const struct entry *allowed)
{
    if (kind_is_path(denied->kind))
        return nearly_within(denied->name, allowed->name);
    return is_typo(owner_of(allowed), owner_of(denied), 5);
}

/* A deny outside every allow is a fair precaution, unless it looks aimed at one and misses. */
static void check_misspelt_deny(struct linter *linter, const struct lint_item *deny)
{
    const struct entry *denied = &deny->entry;
    const struct lint_item *near = NULL;
    ITEM_FOREACH(item, linter) {
        const struct entry *entry = &item->entry;
        const bool is_comparable = entry->kind == denied->kind ||
                                   (kind_is_path(entry->kind) && kind_is_path(denied->kind)) ||
                                   (kind_is_network(entry->kind) && kind_is_network(denied->kind));
        if (item->list == VERDICT_DENY || !is_comparable)
            continue;
        if (deny_hits(denied, entry))
            return;
        if (deny_nearly_hits(denied, entry))
            near = item;
    }
    if (near != NULL)
        lint_report_item(linter, LINT_NO_EFFECT, deny, "check its spelling",
                         "matches nothing that is allowed, and just misses %s",
                         lint_name(near).text);
}

static void check_names(struct linter *linter, const char *key)
{
    const json_t *names = json_object_get(linter->document, key);
    json_auto_t *seen = json_object();
    bool has_any = false;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        has_any |= name != NULL && string_equal(name, ENTRY_ANY);
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const struct lint_text json_path = lint_text("%s[%zu]", key, i);
        if (name == NULL)
            continue;
        if (json_object_get(seen, name) != NULL)
            lint_report(linter, LINT_SHADOWED, json_path.text, "remove one of them",
                        "\"%.100s\" is shadowed by a duplicate", name);
        else if (has_any && !string_equal(name, ENTRY_ANY))
            lint_report(linter, LINT_SHADOWED, json_path.text,
                        "remove \"*\" if the names are the limit",
                        "\"%.100s\" is shadowed by \"*\", which admits all", name);
        else if (text_trim(span_of(name)).len != strlen(name) ||
                 text_find_invisible(span_of(name), "") != 0 ||
                 (strchr(name, ',') != NULL && strchr(name, '=') == NULL))
            lint_report(linter, LINT_NO_EFFECT, json_path.text,
                        "give one exact name in each string",
                        "\"%.100s\" matches nothing but that very text", name);
        linter->failed |= json_object_set_new(seen, name, json_true()) != 0;
    }
}

void lint_entries(struct linter *linter)
{
    static void (*const by_kind[KIND_COUNT])(struct linter *, const struct lint_item *) = {
        [KIND_READ] = check_path,
        [KIND_WRITE] = check_path,
        [KIND_NET] = check_url,
        [KIND_HTTP] = check_methods,
        [KIND_CREDENTIAL] = check_credential,
        [KIND_TOOL] = check_constraints};
    const struct policy *policy = &linter->policy;
    check_names(linter, "users");
    check_names(linter, "audiences");
    if (!linter->is_malformed)
        check_nulls(linter, linter->document);
    ITEM_FOREACH(item, linter) {
        check_characters(linter, item, LINT_NEVER_MATCHES);
        check_literals(linter, item);
        if (!check_denied(linter, item))
            check_shadowed(linter, item);
        if (by_kind[item->entry.kind] != NULL)
            by_kind[item->entry.kind](linter, item);
        if (item->list == VERDICT_DENY && item->entry.kind != KIND_EXEC &&
            item->entry.kind != KIND_ENV)
            check_misspelt_deny(linter, item);
    }
    if (policy->unrestricted)
        lint_report(linter, LINT_UNRESTRICTED, "allow", "list what this harness's tasks need",
                    "\"*\" lets the harness mint anything, credential stores included");
    else if (!linter->is_malformed && policy->allow.count + policy->approve.count == 0 &&
             (linter->host == NULL || json_object_size(linter->document) == 0))
        lint_report(linter, LINT_NO_EFFECT, "allow", "list what the tasks need",
                    "nothing is allowed");
}
