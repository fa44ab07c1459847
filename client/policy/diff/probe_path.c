/* The paths on which two policies could differ. */
#include "policy/diff/probe.h"

#include "scope/path.h"

/* A deny for reading also stops the programs that it hides, which need no `read` to run. */
static void probe_hidden(struct comparison *comparison, const char *path)
{
    const struct action read = {KIND_READ, .name = path};
    if ((scope_denier(&comparison->old->deny, &read) == NULL) ==
        (scope_denier(&comparison->new->deny, &read) == NULL))
        return;
    SCOPE_FOREACH(entry, &comparison->all) {
        if (entry->kind != KIND_EXEC || entry->name[0] == '/' || !probe_can_continue(comparison))
            continue;
        const bool is_any = string_equal(entry->name, ENTRY_ANY);
        const char *name = is_any ? comparison->unused_word : entry->name;
        SCOPED(buffer) file = {0};
        buffer_add_string(&file, path[1] != '\0' ? path : "");
        if (!string_equal(path_base(path), name))
            buffer_printf(&file, "/%s", name);
        comparison->failed |= file.failed;
        probe_words(comparison, is_any ? buffer_text(&file) : name, is_any ? NULL : file.data,
                    entry->words);
    }
}

/* Adds "/NAMES", with the unused word for each star. */
static void add_instance(const struct comparison *comparison, struct buffer *path,
                         struct span names)
{
    buffer_add_string(path, names.len > 0 ? "/" : "");
    for (struct span part; names.len > 0;) {
        const bool has_star = span_split(&names, '*', &part);
        buffer_add(path, part.data, part.len);
        buffer_add_string(path, has_star ? comparison->unused_word : "");
    }
}

/* A search for paths below one tree that a policy's denies would cover but for their exceptions. */
struct excepted_search {
    const struct policy *policy;
    enum kind kind;
    size_t tree_len;
    const struct entry *passed; /* the deny that the last step was to get past */
    const struct excepted_search *earlier;
};

static void probe_excepted(struct comparison *comparison, const struct excepted_search *search,
                           const char *path);

/* Puts a match of each tail of `pattern` into the path at `at`, and goes on from there. */
static void probe_with_match(struct comparison *comparison, const struct excepted_search *search,
                             const char *path, size_t at, const char *pattern)
{
    for (struct span rest = span_of(pattern + strlen(PATTERN_PREFIX)), name;
         rest.len > 0 && probe_can_continue(comparison); span_split(&rest, '/', &name)) {
        SCOPED(buffer) longer = {0};
        buffer_add(&longer, path, at);
        add_instance(comparison, &longer, rest);
        buffer_add_string(&longer, path + at);
        comparison->failed |= longer.failed;
        if (longer.failed || longer.len >= PATH_MAX)
            continue;
        probe(comparison, action_on_path(search->kind, longer.data, NULL, NULL));
        if (search->kind == KIND_READ)
            probe_hidden(comparison, longer.data);
        probe_excepted(comparison, search, longer.data);
    }
}

/* A path may need an exception of each of several denies. An absolute one is probed as a tree. */
static void probe_excepted(struct comparison *comparison, const struct excepted_search *search,
                           const char *path)
{
    const struct entry *deny =
        scope_denier(&search->policy->deny, &(struct action){search->kind, .name = path});
    for (const struct excepted_search *step = search; step != NULL; step = step->earlier)
        if (deny == NULL || deny == step->passed)
            return;
    const struct excepted_search next = {search->policy, search->kind, search->tree_len, deny,
                                         search};
    EXCEPTIONS_FOREACH(exception, deny) {
        if (!path_is_pattern(*exception))
            continue;
        probe_with_match(comparison, &next, path, search->tree_len, *exception);
        if (strlen(path) > search->tree_len)
            probe_with_match(comparison, &next, path, strlen(path), *exception);
    }
}

/* Probes TREE/MIDDLE/REST, with the unused word for each * of REST. */
static void probe_path(struct comparison *comparison, struct span tree, const char *middle,
                       struct span rest)
{
    SCOPED(buffer) path = {0};
    buffer_add(&path, tree.data, tree.len > 1 ? tree.len : 0);
    if (middle != NULL)
        buffer_printf(&path, "/%s", middle);
    const size_t tree_len = path.len;
    add_instance(comparison, &path, rest);
    buffer_add_string(&path, path.len == 0 ? "/" : "");
    comparison->failed |= path.failed;
    probe(comparison, action_on_path(KIND_WRITE, buffer_text(&path), NULL, NULL));
    probe(comparison, action_on_path(KIND_READ, buffer_text(&path), NULL, NULL));
    if (!probe_can_continue(comparison))
        return;
    probe_hidden(comparison, path.data);
    const struct policy *policies[] = {comparison->new, comparison->old};
    for (size_t i = 0; i < COUNT(policies) && !string_equal(path.data, "/"); i++) {
        probe_excepted(comparison, &(struct excepted_search){policies[i], KIND_WRITE, tree_len},
                       path.data);
        probe_excepted(comparison, &(struct excepted_search){policies[i], KIND_READ, tree_len},
                       path.data);
    }
}

static bool denies_by(const struct policy *policy, const struct entry *pattern)
{
    SCOPE_FOREACH(entry, &policy->deny)
        if (entry->kind == pattern->kind && string_equal(entry->name, pattern->name) &&
            entry->exceptions == NULL)
            return true;
    return false;
}

/* A match may begin in the tree's own path, so every tail of the pattern is tried below it. */
static void probe_pattern(struct comparison *comparison, const char *tree, const char *pattern)
{
    const struct span whole = span_of(pattern + strlen(PATTERN_PREFIX));
    for (struct span rest = whole, name; rest.len > 0; span_split(&rest, '/', &name))
        probe_path(comparison, span_of(tree), NULL, rest);
    probe_path(comparison, span_of(tree), comparison->unused_word, whole);
}

static bool is_tree(const struct entry *entry)
{
    return kind_is_path(entry->kind) && !path_is_pattern(entry->name);
}

void probe_paths(struct comparison *comparison)
{
    const struct span none = {""};
    SCOPE_FOREACH(entry, &comparison->all)
        if (is_tree(entry))
            probe_path(comparison, span_of(entry->name), NULL, none);
    SCOPE_FOREACH(pattern, &comparison->all) {
        if (!kind_is_path(pattern->kind) || is_tree(pattern) ||
            (denies_by(comparison->old, pattern) && denies_by(comparison->new, pattern)))
            continue;
        SCOPE_FOREACH(entry, &comparison->all)
            if (is_tree(entry) && probe_can_continue(comparison))
                probe_pattern(comparison, entry->name, pattern->name);
        probe_pattern(comparison, "/", pattern->name);
    }
    /*
     * An approve also applies to the directories above its path, but not to their other contents.
     */
    probe_path(comparison, span_of("/"), comparison->unused_word, none);
    SCOPE_FOREACH(entry, &comparison->all) {
        if (!is_tree(entry))
            continue;
        probe_path(comparison, span_of(entry->name), comparison->unused_word, none);
        for (size_t len = strlen(entry->name); len-- > 0 && probe_can_continue(comparison);)
            if (entry->name[len] == '/')
                probe_path(comparison, (struct span){entry->name, len}, NULL, none);
    }
}
