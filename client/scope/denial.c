#include "scope/denial.h"

#include "base/text.h"

/* Each part is clipped, so that a long one cannot push the others out of the message. */
enum {
    TARGET_MAX = 300,
    REASON_MAX = 700,
    LIST_MAX = 400,
    LISTED_ENTRY_MAX = 200
};

static void add_target(struct buffer *out, const struct action *action)
{
    size_t start = out->len;
    action_describe(out, action);
    text_clip(out, start, TARGET_MAX);
}

void denial_name_action(struct buffer *out, const struct action *action)
{
    buffer_printf(out, "%s ", kind_name(action->kind));
    add_target(out, action);
    if (action->aliases != NULL && action->aliases[0] != NULL)
        buffer_printf(out, " (reached through %.200s)", action->aliases[0]);
}

void denial_name_origin(struct buffer *out, const struct origin *origin)
{
    buffer_printf(out, "caveat %zu (", origin->caveat);
    if (origin->discharge > 0)
        buffer_printf(out, "discharge %zu", origin->discharge);
    else
        buffer_printf(out, "hop %zu%s", origin->hop, origin->hop == 0 ? ", the sealed grant" : "");
    if (origin->agent != NULL)
        buffer_printf(out, ", %sagent %.64s", origin->hop + origin->discharge > 0 ? "claimed " : "",
                      origin->agent);
    buffer_add_byte(out, ')');
}

struct listing {
    enum kind kind;
    struct buffer text; /* each entry stands between ", " and "," */
};

static bool list_entry(const struct entry *entry, void *context)
{
    struct listing *listing = context;
    if (!kind_implies(entry->kind, listing->kind))
        return true;
    SCOPED(buffer) item = {0};
    buffer_add_byte(&item, ' ');
    entry_describe(&item, entry);
    text_clip(&item, 0, LISTED_ENTRY_MAX);
    buffer_add_byte(&item, ',');
    if (strstr(buffer_text(&listing->text), buffer_text(&item)) != NULL)
        return true;
    bool fits = listing->text.len + item.len <= LIST_MAX;
    buffer_add_string(&listing->text, fits ? buffer_text(&item) : " and more,");
    return fits;
}

static void add_allowed(struct buffer *out, const struct rules *rules, enum kind kind)
{
    struct listing listing = {.kind = kind};
    rules_remaining(rules, list_entry, &listing);
    if (listing.text.len == 0)
        buffer_add_string(&listing.text, " nothing,");
    buffer_printf(out, ". Allowed for %s:%.*s. ", kind_name(kind), (int)listing.text.len - 1,
                  buffer_text(&listing.text));
    buffer_clear(&listing.text);
}

static void add_opening(struct buffer *out, const struct rule *rule, const struct action *action)
{
    denial_name_action(out, action);
    buffer_add_string(out, " is denied: ");
    denial_name_origin(out, &rule->origin);
}

remit_status denial_by_allow(const struct rules *rules, const struct rule *rule,
                             const struct action *action, remit_error *err)
{
    if (err == NULL)
        return REMIT_DENIED;
    SCOPED(buffer) why = {0};
    scope_allows(&rule->scope, action, &why);
    text_clip(&why, 0, REASON_MAX);
    if (string_ends(buffer_text(&why), "."))
        buffer_truncate(&why, why.len - 1);

    SCOPED(buffer) text = {0};
    add_opening(&text, rule, action);
    buffer_printf(&text, " does not allow it%s%s", why.len > 0 ? ": " : "", buffer_text(&why));
    add_allowed(&text, rules, action->kind);
    /* The denial of an argument has its own advice, which keeps the constraint. */
    if (strstr(buffer_text(&why), "It needs a token") == NULL) {
        buffer_printf(&text, "It needs a token made with --%s ", kind_name(action->kind));
        add_target(&text, action);
    }
    buffer_truncate(&text, text_trim(buffer_span(&text)).len);
    TRY(buffer_check(&text, err));
    return FAIL(err, REMIT_DENIED, "%s", text.data);
}

remit_status denial_by_deny(const struct rules *rules, const struct rule *rule,
                            const struct entry *denier, const struct action *action,
                            remit_error *err)
{
    if (err == NULL)
        return REMIT_DENIED;
    SCOPED(buffer) entry = {0};
    entry_describe(&entry, denier);
    text_clip(&entry, 0, TARGET_MAX);

    SCOPED(buffer) text = {0};
    add_opening(&text, rule, action);
    buffer_printf(&text, " has a deny for %s %s", kind_name(denier->kind), buffer_text(&entry));
    add_allowed(&text, rules, action->kind);
    buffer_printf(&text, "It needs a token made without --deny-%s %s", kind_name(denier->kind),
                  buffer_text(&entry));
    TRY(buffer_check(&text, err));
    return FAIL(err, REMIT_DENIED, "%s", text.data);
}
