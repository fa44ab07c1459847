/* Comparing two policies: who may ask, for how long, and, for each user that matters, for what. */
#include "policy/diff/probe.h"

#include "base/clock.h"
#include "base/text.h"
#include "policy/identity.h"
#include "scope/path.h"

enum {
    UNUSED_WORD_MAX = 60 /* it must fit in one label of a host */
};

struct diff {
    const json_t *documents[2]; /* the old and the new */
    struct buffer text;         /* all the names and entries of both */
    struct buffer unused_word;
    struct policy generic[2]; /* for a user whom neither names */
    struct comparison comparison;
};

static void diff_clear(struct diff *diff)
{
    buffer_clear(&diff->text);
    buffer_clear(&diff->unused_word);
    policy_clear(&diff->generic[0]);
    policy_clear(&diff->generic[1]);
    json_decref(diff->comparison.causes);
}

/* `value` is a list of path entries, or any part of one. */
static void add_glob_letters(struct buffer *out, const json_t *value)
{
    const char *path = json_string_value(value);
    if (path != NULL && path_is_pattern(path) && strchr(path + strlen(PATTERN_PREFIX), '*') != NULL)
        buffer_add_string(out, path);
    for (size_t i = 0; i < json_array_size(value); i++)
        add_glob_letters(out, json_array_get(value, i));
    if (json_is_object(value)) {
        add_glob_letters(out, json_object_get(value, "path"));
        add_glob_letters(out, json_object_get(value, "except"));
    }
}

/* A word that shares no letter with a glob can be matched by nothing in it but a star. */
static remit_status choose_unused_word(struct diff *diff, remit_error *err)
{
    static const char *const fields[] = {"users", "audiences", "allow", "approve", "deny"};
    SCOPED(buffer) letters = {0};
    for (size_t side = 0; side < 2; side++) {
        const json_t *deny = json_object_get(diff->documents[side], "deny");
        add_glob_letters(&letters, json_object_get(deny, "read"));
        add_glob_letters(&letters, json_object_get(deny, "write"));
        for (size_t i = 0; i < COUNT(fields); i++)
            if (json_object_get(diff->documents[side], fields[i]) != NULL)
                document_write(&diff->text, json_object_get(diff->documents[side], fields[i]));
    }
    TRY(buffer_check(&letters, err));
    TRY(buffer_check(&diff->text, err));
    for (struct span rest = span_of("other xyz qq jj zz ww ff gg hh uu vv __"), word;
         rest.len > 0;) {
        span_split(&rest, ' ', &word);
        buffer_truncate(&diff->unused_word, 0);
        do
            buffer_add(&diff->unused_word, word.data, word.len);
        while (!diff->unused_word.failed && diff->unused_word.len <= UNUSED_WORD_MAX &&
               strcasestr(diff->text.data, diff->unused_word.data) != NULL);
        TRY(buffer_check(&diff->unused_word, err));
        if (diff->unused_word.len <= UNUSED_WORD_MAX &&
            strpbrk(diff->unused_word.data, buffer_text(&letters)) == NULL)
            return REMIT_OK;
    }
    return FAIL_INPUT(err, "the policies have too many different patterns to compare");
}

/* It consumes `message` and `example`. */
static remit_status add_change(struct diff *diff, bool widens, const char *field, json_t *message,
                               json_t *example, remit_error *err)
{
    const char *was = verdict_name(widens ? VERDICT_DENY : VERDICT_ALLOW);
    const char *now = verdict_name(widens ? VERDICT_ALLOW : VERDICT_DENY);
    return document_append(
        diff->comparison.changes,
        json_pack("{s:s,s:s,s:o,s:o*,s:s*,s:s*}", "direction", widens ? DIFF_WIDENS : DIFF_NARROWS,
                  "field", field, "message", message, "example", example, "was",
                  example != NULL ? was : NULL, "now", example != NULL ? now : NULL),
        err);
}

/* Adds each name of a list as a key, with the unused word for "*". */
static remit_status add_names(const struct diff *diff, const json_t *list, json_t *names,
                              remit_error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        TRY(document_set(names, string_equal(name, ENTRY_ANY) ? diff->unused_word.data : name,
                         json_true(), err));
    }
    return REMIT_OK;
}

static remit_status compare_name(struct diff *diff, const char *field, const char *noun,
                                 const char *name, bool was, bool now, remit_error *err)
{
    if (was == now)
        return REMIT_OK;
    return add_change(
        diff, now, field,
        json_sprintf("a token for %s %s%s is now %s, and was %s", noun, name,
                     string_equal(name, diff->unused_word.data) ? " (or any unlisted one)" : "",
                     now ? "allowed" : "refused", now ? "refused" : "allowed"),
        json_pack("{s:s}", noun, name), err);
}

static remit_status compare_audiences(struct diff *diff, remit_error *err)
{
    const json_t *old = diff->generic[0].audiences;
    const json_t *new = diff->generic[1].audiences;
    json_auto_t *names = json_pack("{s:b}", AUDIENCE_DEFAULT, true);
    TRY(add_names(diff, old, names, err));
    TRY(add_names(diff, new, names, err));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(names, name, value)
        TRY(compare_name(diff, "audiences", "audience", name, policy_lists(old, name),
                         policy_lists(new, name), err));
    return names != NULL ? REMIT_OK : FAIL_MEMORY(err);
}

static remit_status compare_lifetimes(struct diff *diff, remit_error *err)
{
    const int64_t old = diff->generic[0].max_ttl;
    const int64_t new = diff->generic[1].max_ttl;
    if (old == new)
        return REMIT_OK;
    return add_change(diff, new > old, "max_ttl",
                      json_sprintf("a token may now last %s, and could last %s",
                                   duration_format(new).text, duration_format(old).text),
                      json_pack("{s:I}", "ttl", (json_int_t)(new > old ? new : old)), err);
}

static remit_status compare_isolation(struct diff *diff, const json_t *old, const json_t *new,
                                      remit_error *err)
{
    const bool was_on = json_is_true(document_field(old, "isolate_users"));
    if (was_on == json_is_true(document_field(new, "isolate_users")))
        return REMIT_OK;
    return add_change(
        diff, was_on, "identity",
        json_sprintf("listing and revoking another user's grants is now %s",
                     was_on ? "allowed, and was refused" : "refused, and was allowed"),
        NULL, err);
}

/* Two providers cannot be ranked, so any other one may vouch for someone new. */
static remit_status compare_identities(struct diff *diff, remit_error *err)
{
    const json_t *old = document_field(diff->documents[0], "identity");
    const json_t *new = document_field(diff->documents[1], "identity");
    TRY(compare_isolation(diff, old, new, err));
    bool is_same = (old == NULL) == (new == NULL);
    for (const char *const *field = identity_fields; *field != NULL; field++) {
        const json_t *was = document_field(old, *field);
        const json_t *now = document_field(new, *field);
        is_same &= was == now || json_equal(was, now) || string_equal(*field, "isolate_users");
    }
    if (is_same)
        return REMIT_OK;
    const char *message = "a mint now takes other proof of the user, which was refused";
    if (old == NULL || new == NULL)
        message = old == NULL ? "a mint without proof of the user is now refused, and was allowed"
                              : "a mint without proof of the user is now allowed, and was refused";
    return add_change(diff, old != NULL, "identity", json_string(message), NULL, err);
}

static remit_status borrow_entry(struct scope *all, struct entry entry, remit_error *err)
{
    struct entry *entries = array_grow(all->entries, all->count, sizeof *entries);
    if (entries == NULL) {
        free(all->entries);
        *all = (struct scope){0};
        return FAIL_MEMORY(err);
    }
    all->entries = entries;
    entries[all->count++] = entry;
    return REMIT_OK;
}

/*
 * The caller frees `all->entries` alone. An exception counts as an entry. It comes before the
 * denies, and the new policy before the old, as their examples read best.
 */
static remit_status collect_entries(const struct policy policies[2], struct scope *all,
                                    remit_error *err)
{
    const struct scope *scopes[] = {&policies[1].allow,   &policies[1].approve, &policies[0].allow,
                                    &policies[0].approve, &policies[0].deny,    &policies[1].deny};
    *all = (struct scope){0};
    for (size_t i = 0; i < COUNT(scopes); i++) {
        for (size_t side = 0; side < 2 && scopes[i] == &policies[0].deny; side++)
            SCOPE_FOREACH(entry, &policies[side].deny)
                EXCEPTIONS_FOREACH(exception, entry)
                    TRY(borrow_entry(all, (struct entry){entry->kind, .name = *exception}, err));
        SCOPE_FOREACH(entry, scopes[i])
            TRY(borrow_entry(all, *entry, err));
    }
    return REMIT_OK;
}

/* Only files depend on the user, so the other kinds are probed for the first one alone. */
static remit_status compare_actions(struct diff *diff, const struct policy policies[2],
                                    const char *user, remit_error *err)
{
    struct comparison *comparison = &diff->comparison;
    const bool is_first = comparison->work == 0;
    const bool depends_on_user = strstr(diff->text.data, USER_VARIABLE) != NULL;
    if (!is_first && !depends_on_user)
        return REMIT_OK;
    comparison->old = &policies[0];
    comparison->new = &policies[1];
    comparison->user = depends_on_user ? user : NULL;
    TRY(collect_entries(policies, &comparison->all, err));
    probe_paths(comparison);
    probe_commands(comparison);
    if (is_first) {
        probe_hosts(comparison);
        probe_tools(comparison);
        probe_variables(comparison);
        probe_credentials(comparison);
    }
    free(comparison->all.entries);
    if (comparison->failed)
        return FAIL_MEMORY(err);
    return probe_can_continue(comparison)
               ? REMIT_OK
               : FAIL_INPUT(err, "the policies are too large to compare");
}

struct policy_pair {
    struct policy sides[2];
};

static void policy_pair_clear(struct policy_pair *pair)
{
    policy_clear(&pair->sides[0]);
    policy_clear(&pair->sides[1]);
}

static remit_status compare_user(struct diff *diff, const char *user, bool is_listed,
                                 remit_error *err)
{
    SCOPED(policy_pair) pair = {0};
    bool admits[2] = {false};
    for (size_t side = 0; side < 2; side++) {
        /* The documents are valid, so this fails only for a name that cannot stand in a path. */
        remit_status status = policy_parse(diff->documents[side], user, &pair.sides[side], err);
        if (status == REMIT_NO_MEMORY)
            return status;
        admits[side] = status == REMIT_OK && policy_lists(pair.sides[side].users, user);
    }
    if (is_listed)
        TRY(compare_name(diff, "users", "user", user, admits[0], admits[1], err));
    return admits[0] && admits[1] ? compare_actions(diff, pair.sides, user, err) : REMIT_OK;
}

/* The depths at which ${user} occurs in a path, as bits. In a pattern it may be at any depth. */
static uint64_t find_user_depths(const struct diff *diff, const struct scope *all)
{
    uint64_t depths = 0;
    SCOPE_FOREACH(entry, all) {
        size_t depth = 0;
        for (struct span rest = span_of(entry->name), name; path_next(&rest, &name); depth++)
            if (span_equal(name, buffer_span(&diff->unused_word)))
                depths |= path_is_pattern(entry->name) ? UINT64_MAX : UINT64_C(1) << depth % 64;
    }
    return depths;
}

/* /home/bob beside /home/${user} makes bob a special case. */
static remit_status add_special_users(const struct diff *diff, json_t *users, remit_error *err)
{
    struct scope all;
    TRY(collect_entries(diff->generic, &all, err));
    const uint64_t depths = find_user_depths(diff, &all);
    bool failed = false;
    SCOPE_FOREACH(entry, &all) {
        size_t depth = 0;
        for (struct span rest = span_of(entry->name), name;
             (kind_is_path(entry->kind) || entry->name[0] == '/') && path_next(&rest, &name);
             depth++)
            if ((depths >> depth % 64 & 1U) != 0 &&
                json_object_getn(users, name.data, name.len) == NULL)
                failed |= json_object_setn_new(users, name.data, name.len, json_false()) != 0;
    }
    free(all.entries);
    return failed ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status policy_diff(const json_t *old, const json_t *new, json_t *changes, remit_error *err)
{
    SCOPED(diff) diff = {{old, new}, .comparison = {.changes = changes, .causes = json_object()}};
    json_auto_t *users = json_object();
    TRY(policy_validate(old, err));
    TRY(policy_validate(new, err));
    TRY(choose_unused_word(&diff, err));
    diff.comparison.unused_word = diff.unused_word.data;
    for (size_t side = 0; side < 2; side++) {
        TRY(policy_parse(diff.documents[side], diff.unused_word.data, &diff.generic[side], err));
        TRY(add_names(&diff, diff.generic[side].users, users, err));
    }
    TRY(add_special_users(&diff, users, err));

    const char *user = NULL;
    json_t *is_listed = NULL;
    json_object_foreach(users, user, is_listed)
        TRY(compare_user(&diff, user, json_is_true(is_listed), err));
    TRY(compare_audiences(&diff, err));
    TRY(compare_lifetimes(&diff, err));
    return compare_identities(&diff, err);
}
