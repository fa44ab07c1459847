#include "domain/reach.h"

#include "domain/log.h"
#include "scope/exception.h"
#include "scope/guarded.h"
#include "store/fields.h"
#include "store/grant_table.h"
#include "token/macaroon.h"

enum {
    /* A sandbox is sure to cover a guarded name only if it starts within so many names of a tree.
     */
    GUARDED_NAMES_MAX = 3
};

void reach_clear(struct reach *reach)
{
    json_decref(reach->token);
    reach->token = NULL;
    rules_clear(&reach->rules);
}

bool reach_is_wholly_denied(const struct scope *deny, const struct action *action)
{
    SCOPE_FOREACH(entry, deny)
        if (entry_denies(entry, action) && !exceptions_may_lie_below(entry, action->name))
            return true;
    return false;
}

remit_status reach_deny_pinned(const json_t *pins, struct scope *deny, remit_error *err)
{
    for (size_t i = 0; i < json_array_size(pins); i++) {
        const json_t *file = json_object_get(json_array_get(pins, i), "file");
        if (file != NULL && scope_add(deny, KIND_WRITE, EFFECT_DENY, file, NULL) == REMIT_NO_MEMORY)
            return FAIL_MEMORY(err);
    }
    return REMIT_OK;
}

remit_status reach_describe_exceptions(json_t *grant, const struct entry *wanted, remit_error *err)
{
    SCOPED(scope) allow = {0};
    SCOPED(scope) deny = {0};
    json_auto_t *except = json_array();
    const struct action action = action_of_entry(wanted);
    if (!kind_is_path(wanted->kind))
        return REMIT_OK;
    TRY(scope_parse(json_object_get(grant, "allow"), EFFECT_ALLOW, &allow, err));
    TRY(scope_parse(json_object_get(grant, "deny"), EFFECT_DENY, &deny, err));
    TRY(reach_deny_pinned(json_object_get(grant, "pin"), &deny, err));
    if (!scope_allows(&allow, &action, NULL) || scope_denier(&deny, &action) != NULL)
        return REMIT_OK;
    SCOPE_FOREACH(entry, &deny)
        if (entry_overlaps(entry, wanted) ||
            (path_is_pattern(entry->name) && kind_implies(wanted->kind, entry->kind)))
            TRY(document_append(except, json_string(entry->name), err));
    if (json_array_size(except) == 0)
        return REMIT_OK;
    return document_set(grant, "except", json_incref(except), err);
}

/* A deny that does not parse, as when the log truncated it, excludes nothing. */
static remit_status add_denies(struct rules *rules, const json_t *scope, const json_t *pins,
                               remit_error *err)
{
    json_auto_t *none = json_object();
    if (none == NULL)
        return FAIL_MEMORY(err);
    TRY(rules_add(rules, EFFECT_DENY, none, (struct origin){0}, err));
    struct scope *deny = &rules->items[rules->count - 1].scope;
    const remit_status status = scope_parse(scope != NULL ? scope : none, EFFECT_DENY, deny, NULL);
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (status != REMIT_OK)
        scope_clear(deny);
    return reach_deny_pinned(pins, deny, err);
}

/* An allow that does not parse excludes nothing. */
static remit_status add_allows(struct rules *rules, const json_t *scope, remit_error *err)
{
    SCOPED(scope) trial = {0};
    const remit_status status = scope_parse(scope, EFFECT_ALLOW, &trial, NULL);
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (status != REMIT_OK)
        return REMIT_OK;
    return rules_add(rules, EFFECT_ALLOW, scope, (struct origin){0}, err);
}

static remit_status add_caveat(struct rules *rules, const char *caveat, remit_error *err)
{
    struct span value = span_of(caveat != NULL ? caveat : "");
    struct span name;
    json_auto_t *object = NULL;
    span_split(&value, ' ', &name);
    if (document_parse_object(value, &object, NULL) == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (object != NULL && span_equal(name, span_of("allow")))
        return add_allows(rules, object, err);
    if (object != NULL && span_equal(name, span_of("deny")))
        return add_denies(rules, object, NULL, err);
    json_auto_t *pins = json_pack("[O*]", span_equal(name, span_of("pin")) ? object : NULL);
    return add_denies(rules, NULL, pins, err);
}

static remit_status add_caveats(struct rules *rules, const json_t *record, remit_error *err)
{
    const json_t *caveats = json_object_get(record, "caveats");
    for (size_t i = 0; i < json_array_size(caveats); i++)
        TRY(add_caveat(rules, json_string_value(json_array_get(caveats, i)), err));
    return REMIT_OK;
}

static remit_status add_hops(struct reach *reach, const json_t *receipt, remit_error *err)
{
    json_auto_t *hop = NULL;
    const char *prefix = field_text(receipt, "hop");
    for (size_t depth = 0; prefix != NULL && depth < CAVEATS_MAX; depth++) {
        SCOPED(log_row_list) rows = {0};
        json_auto_t *wanted = json_pack("{s:s,s:s,s:s}", "type", "hop", "grant",
                                        document_text(receipt, "grant"), "hop", prefix);
        if (wanted == NULL)
            return FAIL_MEMORY(err);
        TRY(log_rows(reach->sql, &(struct log_filter){wanted, .limit = 1}, &rows, err));
        if (rows.count == 0)
            break;
        json_decref(hop);
        hop = log_describe(&rows.items[0]);
        TRY(add_caveats(&reach->rules, hop, err));
        prefix = field_text(hop, "parent");
    }
    return REMIT_OK;
}

static remit_status load_rules(struct reach *reach, const json_t *receipt, remit_error *err)
{
    json_auto_t *token =
        json_pack("[s,s,O?]", document_text(receipt, "grant"), document_text(receipt, "hop"),
                  json_object_get(receipt, "caveats"));
    if (token == NULL)
        return FAIL_MEMORY(err);
    if (json_equal(token, reach->token))
        return REMIT_OK;
    reach_clear(reach);
    reach->token = json_incref(token);

    SCOPED(grant) row = {0};
    json_auto_t *request = NULL;
    TRY(grant_row_by_id(reach->sql, document_text(receipt, "grant"), &row, err));
    if (!ROW_FOUND(&row) || column_parse(row.request, "request", &request, NULL) != REMIT_OK)
        return REMIT_OK;
    TRY(add_allows(&reach->rules, json_object_get(request, "allow"), err));
    TRY(add_denies(&reach->rules, json_object_get(request, "deny"), json_object_get(request, "pin"),
                   err));
    TRY(add_hops(reach, receipt, err));
    return add_caveats(&reach->rules, receipt, err);
}

/* Is the path guarded by a name inside the tree, and near enough to its top? */
static bool is_guarded_inside(const struct action *action, const char *tree)
{
    const size_t depth = path_depth(tree);
    if (path_depth(action->name) - depth <= action->guarded_tail)
        return false;
    struct span rest = span_of(action->name);
    struct span name;
    for (size_t i = 0; i < depth + GUARDED_NAMES_MAX; i++)
        path_next(&rest, &name);
    SCOPED_STRING top = strndup(action->name, strlen(action->name) - rest.len);
    if (top == NULL)
        return false;
    const struct match match = guarded_path_match(top, action->kind == KIND_WRITE);
    return match.partial || (match.found && match.tail < GUARDED_NAMES_MAX);
}

remit_status reach_excludes(struct reach *reach, const json_t *record, enum kind kind,
                            bool *is_excluded, remit_error *err)
{
    const char *tree = document_text(record, "target");
    *is_excluded = false;
    if (reach->path == NULL || !string_equal(document_text(record, "use"), "ran") ||
        tree[0] != '/' || path_is_within(tree, reach->path))
        return REMIT_OK;
    TRY(load_rules(reach, record, err));
    const struct action action = action_on_path(kind, reach->path, NULL, NULL);
    for (size_t i = 0; i < reach->rules.count; i++)
        *is_excluded |= reach->rules.items[i].effect == EFFECT_DENY &&
                        reach_is_wholly_denied(&reach->rules.items[i].scope, &action);
    /* Allows decide only about guarded names: an MCP server's own trees are in none of them. */
    *is_excluded = *is_excluded || (reach->rules.count > 0 && is_guarded_inside(&action, tree) &&
                                    rules_permit(&reach->rules, &action, NULL) == REMIT_DENIED);
    return REMIT_OK;
}
