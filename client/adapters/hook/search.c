/*
 * Search tools. The tree must be readable, and the call is rewritten to leave out what the token
 * hides inside it.
 */
#include "adapters/hook/hook.h"

#include "adapters/hook/globs.h"
#include "adapters/hook/hidden.h"
#include "base/text.h"
#include "base/tree.h"
#include "scope/exception.h"
#include "scope/path.h"

#include <fcntl.h>
#include <strings.h>

enum {
    EXCLUSIONS_MAX = 1000
};

/*
 * A deny of one name at any depth needs only one pattern, however many files it hides. With
 * exceptions that pattern would hide too much, so it needs one for each name that it always denies.
 */
static const char *shortest_name(const remit_token *token, const char *path)
{
    const struct rules *rules = token_rules(token);
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope) {
            if (entry->kind != KIND_READ || !path_is_pattern(entry->name) ||
                path_depth(entry->name) != 2 ||
                !pattern_name_matches(span_of(path_base(entry->name)), span_of(path_base(path))))
                continue;
            if (entry->exceptions == NULL)
                return path_base(entry->name);
            if (!exceptions_may_lie_below(entry, "/") && !exceptions_cover(entry, path_base(path)))
                return path_base(path);
        }
    return path;
}

/* The value of each pattern is the name that it is for, if that is in the top directory. */
static remit_status add_exclusion(const struct hidden_search *search, const char *path,
                                  remit_error *err)
{
    SCOPED(buffer) glob = {0};
    buffer_add_string(&glob, PATTERN_PREFIX);
    glob_escape(shortest_name(search->context->token, path), &glob);
    TRY(buffer_check(&glob, err));
    if (json_object_size(search->data) >= EXCLUSIONS_MAX)
        return FAIL(err, REMIT_DENIED,
                    "the tree holds too many denied files to leave out: search a part of it");
    const bool is_top =
        strchr(path, '/') == NULL && shortest_name(search->context->token, path) == path;
    json_t *name =
        is_top && json_object_get(search->data, glob.data) == NULL ? json_string(path) : NULL;
    return document_set(search->data, glob.data, name != NULL ? name : json_null(), err);
}

/* The searcher sees a path either from the tree, or with the tree's name in it. */
static remit_status add_anchored(json_t *globs, const char *tree, const char *glob,
                                 remit_error *err)
{
    SCOPED(buffer) named = {0};
    buffer_add_string(&named, PATTERN_PREFIX);
    glob_escape(path_base(tree), &named);
    buffer_add_string(&named, glob);
    TRY(buffer_check(&named, err));
    TRY(document_set(globs, named.data, json_null(), err));
    return document_set(globs, glob, json_null(), err);
}

/* A denied "config" must not take "src/config" with it, nor an ignored "build" "src/build". */
static remit_status anchor_exclusions(const struct hidden_search *search, const char *tree,
                                      remit_error *err)
{
    json_auto_t *before = json_copy(search->data);
    const char *glob = NULL;
    json_t *name = NULL;
    json_object_foreach(before, glob, name) {
        if (json_object_get(search->readable_names, json_string_value(name)) == NULL)
            continue;
        TRY(add_anchored(search->data, tree, strchr(glob, '/'), err));
        json_object_del(search->data, glob);
    }
    for (size_t i = 0; i < json_array_size(search->skipped); i++) {
        SCOPED(buffer) path = {0};
        buffer_add_byte(&path, '/');
        glob_escape(json_string_value(json_array_get(search->skipped, i)), &path);
        TRY(buffer_check(&path, err));
        TRY(add_anchored(search->data, tree, path.data, err));
    }
    return REMIT_OK;
}

static remit_status search_tree(struct hook_call *call, const char *text,
                                struct hidden_search search, remit_error *err)
{
    json_auto_t *candidates = NULL;
    json_auto_t *readable_names = json_object();
    json_auto_t *skipped = json_array();
    search.readable_names = readable_names;
    search.skipped = skipped;
    TRY(call_check_path(call, KIND_READ, text, err));
    TRY(path_candidates(call, text, &candidates, err));
    const char *tree = json_string_value(json_array_get(candidates, 0));
    const bool anchors = json_array_size(candidates) == 1 && !search.follows_links &&
                         search.visit == add_exclusion && path_base(tree)[0] != '\0';
    if (search.skips == SKIP_IGNORED && !anchors)
        search.skips = SKIP_NOTHING;
    for (size_t i = 0; i < json_array_size(candidates); i++)
        TRY(hidden_find(&search, json_string_value(json_array_get(candidates, i)), err));
    return anchors ? anchor_exclusions(&search, tree, err) : REMIT_OK;
}

static remit_status read_search(const struct hook_call *call, const char **pattern,
                                const char **directory, remit_error *err)
{
    TRY(call_text(call, call->builtin->field, false, pattern, err));
    TRY(call_text(call, call->builtin->directory, false, directory, err));
    *directory = **directory != '\0' ? *directory : ".";
    return REMIT_OK;
}

/* It shows only names, as a directory's listing does in the sandbox. */
remit_status handle_glob(struct hook_call *call, remit_error *err)
{
    const char *pattern = NULL;
    const char *directory = NULL;
    json_auto_t *patterns = json_array();
    TRY(read_search(call, &pattern, &directory, err));
    TRY(glob_expand(pattern, patterns, err));
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *one = json_string_value(json_array_get(patterns, i));
        SCOPED(buffer) base = {0};
        if (one[0] != '/' && one[0] != '~')
            buffer_printf(&base, "%s/", directory);
        TRY(glob_base(one, &base, err));
        TRY(call_check_path(call, KIND_READ, base.data, err));
    }
    return REMIT_OK;
}

/* As the lines of an ignore list. The harness splits them at blanks and commas. */
static remit_status list_globs(const json_t *globs, struct buffer *out, remit_error *err)
{
    for (size_t i = 0; i < json_array_size(globs); i++)
        buffer_printf(out, "%s\n", json_string_value(json_array_get(globs, i)));
    for (size_t i = 0; i < out->len; i++)
        if (out->data[i] == ' ' || out->data[i] == ',')
            out->data[i] = '\n';
    return buffer_check(out, err);
}

/* The field is a list of ripgrep's globs, of which the last that matches counts. */
remit_status handle_grep_by_globs(struct hook_call *call, remit_error *err)
{
    const char *given = NULL;
    const char *directory = NULL;
    json_auto_t *globs = json_object();
    TRY(read_search(call, &given, &directory, err));
    /* An open brace could swallow what follows it, so nothing may be added to such a glob. */
    json_auto_t *expanded = json_array();
    SCOPED(buffer) wanted = {0};
    const bool is_plain = glob_expand(given, expanded, NULL) == REMIT_OK;
    TRY(list_globs(expanded, &wanted, err));
    const struct hidden_search search = {&call->context, .visit = add_exclusion, .data = globs,
                                         .skips = is_plain ? SKIP_IGNORED : SKIP_NOTHING,
                                         .wanted = wanted.data};
    TRY(search_tree(call, directory, search, err));
    if (json_object_size(globs) == 0)
        return REMIT_OK;
    json_array_clear(expanded);
    TRY(glob_expand(given, expanded, err));
    SCOPED(buffer) text = {0};
    buffer_add_string(&text, given);
    const char *glob = NULL;
    json_t *value = NULL;
    json_object_foreach(globs, glob, value)
        buffer_printf(&text, "%s!%s", text.len > 0 ? " " : "", glob);
    return document_set(call->input, call->builtin->field,
                        json_string(text.failed ? NULL : text.data), err);
}

/* A searcher trims a pattern, and takes one that is empty or starts with # for none. */
static bool has_blank(const char *text)
{
    for (struct span rest = span_of(text); rest.len > 0;)
        if (text_is_space(text_next(&rest)))
            return true;
    return false;
}

/* It may report a false match: only what follows the last wildcard or slash is compared. */
static remit_status refuse_if_matched(const struct hidden_search *search, const char *path,
                                      remit_error *err)
{
    size_t index = 0;
    const json_t *value = NULL;
    SCOPED(buffer) names = {0};
    buffer_printf(&names, "%s/", path);
    json_array_foreach((json_t *)search->data, index, value) {
        const char *pattern = json_string_value(value);
        const char *ending = pattern + strlen(pattern);
        while (ending > pattern && strchr(GLOB_SPECIAL "/", ending[-1]) == NULL)
            ending--;
        SCOPED(buffer) end = {0};
        buffer_printf(&end, "%s/", ending);
        if (strchr("!:#", pattern[0]) != NULL || string_ends(pattern, ".") || has_blank(ending) ||
            strcasestr(buffer_text(&names), buffer_text(&end)) != NULL || names.failed)
            return FAIL(
                err, REMIT_DENIED,
                "the pattern \"%.200s\" may reach %.300s, which the token hides. Search without "
                "a file pattern, with a narrower one, or in another directory",
                pattern, path);
    }
    return REMIT_OK;
}

/* Without ripgrep it searches with git, which does not understand an exclusion. */
static enum skipping choose_skipping(const struct hook_call *call, bool selects)
{
    if (json_is_true(json_object_get(call->input, "no_ignore")))
        return SKIP_NOTHING;
    return selects || access("/usr/bin/rg", X_OK) != 0 ? SKIP_USUAL : SKIP_IGNORED;
}

/* The field is one glob, so it can exclude files only if it does not select any. */
remit_status handle_grep_by_pattern(struct hook_call *call, remit_error *err)
{
    const char *given = NULL;
    const char *directory = NULL;
    TRY(read_search(call, &given, &directory, err));
    const bool selects = !string_among(given, (const char *const[]){"", "*", "**", "**/*", NULL});
    json_auto_t *globs = selects ? json_array() : json_object();
    if (selects)
        TRY(glob_expand(given, globs, err));
    for (size_t i = 0; i < json_array_size(globs); i++) {
        const char *pattern = json_string_value(json_array_get(globs, i));
        SCOPED(buffer) base = {0};
        TRY(glob_base(pattern, &base, err));
        if (pattern[0] == '/' || strstr(base.data, "..") != NULL)
            return FAIL(err, REMIT_DENIED,
                        "the file pattern must stay inside the directory that is searched");
    }
    const struct hidden_search search = {
        &call->context, false,
        selects,        selects ? refuse_if_matched : add_exclusion,
        globs,          .skips = choose_skipping(call, selects),
        .wanted = given};
    TRY(search_tree(call, directory, search, err));
    if (json_object_size(globs) == 0)
        return REMIT_OK;

    const bool is_list = json_object_size(globs) > 1;
    SCOPED(buffer) text = {0};
    const char *glob = NULL;
    json_t *value = NULL;
    const char *opener = is_list ? "!{" : "!";
    json_object_foreach(globs, glob, value)
        buffer_printf(&text, "%s%s", text.len > 0 ? "," : opener, glob + (glob[0] == '/'));
    buffer_add_string(&text, is_list ? "}" : "");
    return document_set(call->input, call->builtin->field,
                        json_string(text.failed ? NULL : text.data), err);
}

/* The harness ignores case here, so ".ENV" would find ".env" as well. */
static remit_status refuse_case_variants(const struct hook_call *call, const char *path,
                                         remit_error *err)
{
    SCOPED_FD directory = open(path[0] == '/' ? "/" : call->directory, O_PATH | O_CLOEXEC);
    for (struct span rest = span_of(path), name; directory >= 0 && path_next(&rest, &name);) {
        SCOPED(buffer) own = {0};
        SCOPED(listing) listing = {0};
        SCOPED_FD parent = fd_take(&directory);
        buffer_add(&own, name.data, name.len);
        TRY(buffer_check(&own, err));
        const bool is_listed = listing_open(&listing, parent, ".");
        if (!is_listed && errno != EACCES)
            return FAIL_ERRNO(err, REMIT_DENIED, "cannot list the way to %.300s", path);
        if (is_listed)
            for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
                if (strcasecmp(entry->d_name, own.data) == 0 &&
                    !string_equal(entry->d_name, own.data))
                    return FAIL(err, REMIT_DENIED,
                                "%.300s would also match %.255s: read one file at a time", path,
                                entry->d_name);
        directory = openat(parent, own.data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return directory >= 0 || errno == ENOENT || errno == ENOTDIR
               ? REMIT_OK
               : FAIL_ERRNO(err, REMIT_DENIED, "cannot follow %.300s", path);
}

static remit_status search_pattern(struct hook_call *call, const char *pattern, json_t *globs,
                                   remit_error *err)
{
    SCOPED(buffer) base = {0};
    json_auto_t *found = json_object();
    TRY(glob_base(pattern, &base, err));
    TRY(refuse_case_variants(call, base.data, err));
    TRY(search_tree(call, base.data,
                    (struct hidden_search){&call->context, true, false, add_exclusion, found},
                    err));
    /* A pattern that leaves files out matches only below the project. */
    const char *project = document_text(call->event, "cwd");
    if (json_object_size(found) > 0 &&
        (strstr(base.data, "..") != NULL ||
         (base.data[0] == '/' && !path_is_within(base.data, project))))
        return FAIL(err, REMIT_DENIED,
                    "%.300s holds files that the token hides: read one file at a time", base.data);
    return json_object_update(globs, found) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

remit_status handle_read_many(struct hook_call *call, remit_error *err)
{
    const json_t *given = json_object_get(call->input, call->builtin->field);
    json_auto_t *patterns = json_array();
    json_auto_t *globs = json_object();
    size_t index = 0;
    json_t *value = NULL;
    json_array_foreach(given, index, value) {
        if (!json_is_string(value) || document_has_nul(value))
            return FAIL_INPUT(err, "include: expected text, without a NUL");
        TRY(glob_expand(json_string_value(value), patterns, err));
    }
    if (json_array_size(patterns) == 0)
        return FAIL_INPUT(err, "include: expected an array of paths or patterns");
    json_array_foreach(patterns, index, value)
        TRY(search_pattern(call, json_string_value(value), globs, err));
    if (json_object_size(globs) == 0)
        return REMIT_OK;

    const json_t *own = document_field(call->input, "exclude");
    json_auto_t *excluded = own != NULL ? json_deep_copy(own) : json_array();
    const char *glob = NULL;
    json_object_foreach(globs, glob, value) {
        TRY(document_append(excluded, json_string(glob), err));
        TRY(document_append(excluded, json_pack("s+", glob, "/**"), err));
    }
    return document_set(call->input, "exclude", json_incref(excluded), err);
}
