#include "cli/admin/grant_tree.h"

#include "base/text.h"
#include "cli/common/output.h"
#include "cli/request/remote.h"
#include "scope/scope.h"
#include "token/macaroon.h"
#include "verify/receipt.h"

enum {
    CELL_MAX = 70
};

const char *receipt_outcome(const json_t *receipt)
{
    const char *use = document_text(receipt, "use");
    bool is_exit = string_equal(document_text(receipt, "action"), "exit");
    if (string_equal(document_text(receipt, "verdict"), "denied"))
        return is_exit ? "ended by Remit" : "denied";
    if (string_equal(document_text(receipt, "action"), "close"))
        return "closed";
    if (string_equal(use, USE_CHANGED))
        return "changed";
    if (string_equal(use, USE_RAN) && json_is_true(json_object_get(receipt, "observed")))
        return "ran with access, reads not observed";
    if (string_equal(use, USE_RAN))
        return "ran with access, not observed";
    if (string_equal(use, USE_CHECKED))
        return "only checked";
    if (string_equal(use, USE_ASKED))
        return "dry run";
    if (string_equal(use, USE_HANDED))
        return "handed on";
    return is_exit ? "finished" : "opened";
}

static void add_line(json_t *lines, struct buffer *text)
{
    text_clip(text, 0, CELL_MAX);
    json_array_append_new(lines, json_string(buffer_text(text)));
    buffer_clear(text);
}

static void add_entries(json_t *lines, const json_t *object, enum effect effect)
{
    SCOPED(scope) scope = {0};
    SCOPED(buffer) text = {0};
    if (scope_parse(object, effect, &scope, NULL) != REMIT_OK ||
        (effect == EFFECT_ALLOW && scope.count == 0)) {
        buffer_add_string(&text, json_object_size(object) == 0 ? "nothing" : "(see --json)");
        add_line(lines, &text);
    }
    SCOPE_FOREACH(entry, &scope) {
        buffer_printf(&text, "%s%s ", effect == EFFECT_DENY ? "not " : "", kind_name(entry->kind));
        entry_describe(&text, entry);
        add_line(lines, &text);
    }
}

static void add_caveats(json_t *lines, const json_t *caveats)
{
    for (size_t i = 0; i < json_array_size(caveats); i++) {
        const char *caveat = json_string_value(json_array_get(caveats, i));
        json_auto_t *scope = NULL;
        SCOPED(buffer) text = {0};
        if (caveat == NULL || string_starts(caveat, "hop ") || string_starts(caveat, "agent "))
            continue;
        buffer_add_string(&text, caveat);
        if ((string_starts(caveat, "allow ") || string_starts(caveat, "deny ")) &&
            document_parse_object(span_of(strchr(caveat, ' ')), &scope, NULL) == REMIT_OK)
            add_entries(lines, scope, caveat[0] == 'a' ? EFFECT_ALLOW : EFFECT_DENY);
        else
            add_line(lines, &text);
    }
}

static bool is_listed(const json_t *grant, const char *prefix)
{
    const json_t *hops = json_object_get(grant, "hops");
    for (size_t i = 0; i < json_array_size(hops); i++)
        if (string_equal(document_text(json_array_get(hops, i), "prefix"), prefix))
            return true;
    return false;
}

/* What belongs to a hop that is not listed is shown under the grant, and not dropped. */
static bool belongs_to(const json_t *grant, const char *own, const char *prefix)
{
    return string_equal(own, prefix) || (prefix[0] == '\0' && !is_listed(grant, own));
}

static const char *explain_no_uses(const json_t *grant)
{
    if (!json_is_true(json_object_get(grant, "used_is_complete")))
        return "not shown";
    if (json_array_size(json_object_get(grant, "awaited_hosts")) > 0)
        return "none received so far";
    return "no receipts";
}

static json_t *list_uses(const json_t *grant, const char *prefix)
{
    json_t *lines = json_array();
    size_t index = 0;
    const json_t *use = NULL;
    json_array_foreach(json_object_get(grant, "used"), index, use) {
        SCOPED(buffer) target = {0};
        if (!belongs_to(grant, document_text(use, "hop"), prefix) ||
            string_among(document_text(use, "action"),
                         (const char *const[]){"exit", "close", NULL}))
            continue;
        buffer_add_string(&target, document_text(use, "target"));
        text_clip(&target, 0, CELL_MAX);
        json_array_append_new(lines,
                              json_sprintf("%s %s: %s (%" JSON_INTEGER_FORMAT ")",
                                           document_text(use, "action"), buffer_text(&target),
                                           receipt_outcome(use),
                                           json_integer_value(json_object_get(use, "count"))));
    }
    if (json_array_size(lines) == 0)
        json_array_append_new(lines, json_string(explain_no_uses(grant)));
    return lines;
}

static size_t count_children(const json_t *grant, const char *prefix)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(json_object_get(grant, "hops")); i++)
        count += belongs_to(
            grant, document_text(json_array_get(json_object_get(grant, "hops"), i), "parent"),
            prefix);
    return count;
}

/* `hop` is NULL for the grant itself. `indent` is the margin of its rows after the first. */
static void add_node(struct table *table, const json_t *grant, const json_t *hop,
                     const char *branch, const char *indent, size_t depth)
{
    const json_t *holder = hop != NULL ? hop : grant;
    const char *prefix = document_text(hop, "prefix");
    size_t children = depth < CAVEATS_MAX ? count_children(grant, prefix) : 0;
    json_auto_t *granted = json_array();
    json_auto_t *used = list_uses(grant, prefix);
    if (hop == NULL) {
        add_entries(granted, json_object_get(grant, "allow"), EFFECT_ALLOW);
        add_entries(granted, json_object_get(grant, "deny"), EFFECT_DENY);
    }
    add_caveats(granted, json_object_get(hop, "caveats"));

    for (size_t row = 0; row < 2 || row < json_array_size(granted) || row < json_array_size(used);
         row++) {
        if (row == 0)
            table_add(table, "%s%s%s%s", branch,
                      document_text(holder, "agent")[0] != '\0' ? document_text(holder, "agent")
                                                                : "(no name)",
                      hop != NULL ? " (claimed)" : "",
                      document_field(holder, "revoked_at") != NULL ? ", revoked" : "");
        else
            table_add(table, "%s%s%s", indent, children > 0 ? "│ " : "  ",
                      row == 1 ? document_text(holder, "id") : "");
        table_add(table, "%s", remote_text_at(granted, row));
        table_add(table, "%s", remote_text_at(used, row));
    }

    size_t index = 0;
    const json_t *child = NULL;
    json_array_foreach(json_object_get(grant, "hops"), index, child) {
        if (children == 0 || !belongs_to(grant, document_text(child, "parent"), prefix))
            continue;
        SCOPED(buffer) first = {0};
        SCOPED(buffer) rest = {0};
        buffer_printf(&first, "%s%s", indent, --children > 0 ? "├─ " : "└─ ");
        buffer_printf(&rest, "%s%s", indent, children > 0 ? "│  " : "   ");
        add_node(table, grant, child, buffer_text(&first), buffer_text(&rest), depth + 1);
    }
}

remit_status grant_tree_print(const json_t *grant, remit_error *err)
{
    static const char *const headings[] = {"", "", "", "HOLDER", "GRANTED", "USED"};
    SCOPED(table) table = {.columns = 3};
    for (size_t i = 0; i < COUNT(headings); i++)
        table_add(&table, "%s", headings[i]);
    add_node(&table, grant, NULL, "", "", 0);
    TRY(table_print(&table, err));
    const json_t *totals = json_object_get(grant, "totals");
    if (!json_is_true(json_object_get(grant, "used_is_complete")))
        output_warning("there is more than can be shown here; remit audit --grant %s has all of it",
                       document_text(grant, "id"));
    if (!json_is_true(json_object_get(grant, "used_is_complete")) && totals != NULL)
        TRY(output_line(err,
                        "The list is cut short. In all, %" JSON_INTEGER_FORMAT
                        " allowed and %" JSON_INTEGER_FORMAT " denied.",
                        json_integer_value(json_object_get(totals, "allowed")),
                        json_integer_value(json_object_get(totals, "denied"))));
    return remote_print_hosts(json_object_get(grant, "hosts"), true, err);
}
