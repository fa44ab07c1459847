#include "scope/path.h"

#include "base/text.h"

/* One bit for each name of a pattern, and one for a complete match. */
enum {
    PATTERN_NAMES_MAX = 31
};

bool path_next(struct span *rest, struct span *name)
{
    while (span_skip(rest, "/"))
        continue;
    span_split(rest, '/', name);
    return name->len > 0;
}

size_t path_depth(const char *path)
{
    size_t depth = 0;
    for (struct span rest = span_of(path), name; path_next(&rest, &name);)
        depth++;
    return depth;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

bool path_is_within(const char *path, const char *tree)
{
    size_t len = strlen(tree);
    return strncmp(path, tree, len) == 0 && (len == 1 || path[len] == '\0' || path[len] == '/');
}

const char *path_below(const char *path, const char *tree)
{
    return string_equal(tree, "/") && !string_equal(path, "/") ? path : path + strlen(tree);
}

struct span path_drop_tree_suffix(struct span text)
{
    while (text.len > 1 && text.data[text.len - 1] == '/')
        text.len--;
    if (text.len >= 3 && memcmp(text.data + text.len - 3, "/**", 3) == 0)
        text.len -= 2;
    return text;
}

static bool span_contains(struct span text, const char *part)
{
    return memmem(text.data, text.len, part, strlen(part)) != NULL;
}

/* As in {a,b}. */
static bool has_choices(struct span name)
{
    struct span before;
    return span_split(&name, '{', &before) && span_split(&name, ',', &before) &&
           span_split(&name, '}', &before);
}

/* Whoever writes shell or glob syntax expects it to work, so it is not taken as a literal name. */
static remit_status check_name(struct span name, bool in_pattern, remit_error *err)
{
    if (span_equal(name, span_of("..")))
        return FAIL_INPUT(err, "\"..\" cannot be judged without the file system; spell it out");
    if (span_contains(name, "${"))
        return FAIL_INPUT(err,
                          "variables are not expanded; a policy may use ${user} as a whole name");
    if (has_choices(name))
        return FAIL_INPUT(err, "braces are not expanded; give one entry for each path");
    if (!in_pattern && (span_contains(name, "*") || span_contains(name, "?")))
        return FAIL_INPUT(err, "a path holds no wildcard; only a deny of the form **/NAME does");
    if (in_pattern &&
        (span_contains(name, "**") || span_contains(name, "?") || span_contains(name, "[")))
        return FAIL_INPUT(err, "after the leading **/ the only wildcard is * inside a name");
    return REMIT_OK;
}

remit_status path_clean(const char *text, struct buffer *out, remit_error *err)
{
    struct span rest = span_of(text);
    bool is_pattern = span_skip(&rest, PATTERN_PREFIX);
    if (text[0] == '~')
        return FAIL_INPUT(err, "~ is not expanded here; give an absolute path, or use remit scope");
    if (!is_pattern && text[0] != '/')
        return FAIL_INPUT(err, "expected an absolute path");
    if (strpbrk(text, "\r\n") != NULL)
        return FAIL_INPUT(err, "a path cannot hold a line break");

    buffer_add_string(out, is_pattern ? "**" : "");
    size_t depth = 0;
    rest = path_drop_tree_suffix(rest);
    for (struct span name; path_next(&rest, &name);) {
        if (span_equal(name, span_of(".")))
            continue;
        TRY(check_name(name, is_pattern, err));
        buffer_add_byte(out, '/');
        buffer_add(out, name.data, name.len);
        depth++;
    }
    if (is_pattern && (depth == 0 || depth >= PATTERN_NAMES_MAX))
        return FAIL_INPUT(err, "a pattern has 1 to %d names after **/", PATTERN_NAMES_MAX - 1);
    buffer_add_string(out, depth == 0 ? "/" : "");
    return buffer_check(out, err);
}

/* Only the latest star is ever retried, so the work is at most the product of the lengths. */
bool pattern_name_matches(struct span glob, struct span name)
{
    size_t at = 0;
    size_t after_star = 0;
    size_t retry = 0;
    for (size_t i = 0; i < name.len;) {
        if (at < glob.len && glob.data[at] == '*') {
            after_star = ++at;
            retry = i;
        } else if (at < glob.len && glob.data[at] == name.data[i]) {
            at++;
            i++;
        } else if (after_star > 0) {
            at = after_star;
            i = ++retry;
        } else {
            return false;
        }
    }
    while (at < glob.len && glob.data[at] == '*')
        at++;
    return at == glob.len;
}

struct match pattern_match(const char *pattern, const char *path)
{
    struct span globs[PATTERN_NAMES_MAX];
    size_t count = 0;
    uint32_t any_depth = 0;
    for (struct span rest = span_of(pattern);
         count < PATTERN_NAMES_MAX && path_next(&rest, &globs[count]); count++)
        any_depth |= (uint32_t)span_equal(globs[count], span_of("**")) << count;

    /* Bit i says that the pattern's first i names match some end of the path so far. */
    const uint32_t complete = 1U << count;
    const uint32_t start = 1U | (any_depth & 1U) << 1;
    uint32_t live = start;
    struct match match = {0};
    for (struct span rest = span_of(path), name; path_next(&rest, &name);) {
        uint32_t next = live & any_depth;
        for (size_t i = 0; i < count; i++)
            if (((live & ~any_depth) >> i & 1U) != 0 && pattern_name_matches(globs[i], name))
                next |= 2U << i;
        live = next | (next & any_depth) << 1;
        match.found |= (live & complete) != 0;
        match.head += !match.found;
        match.tail = (live & complete) != 0 ? 0 : match.tail + 1;
    }
    match.partial = (live & ~complete & ~(path_is_pattern(pattern) ? start : 0)) != 0;
    return match;
}

bool path_covers(const char *tree_or_pattern, const char *path)
{
    if (path_is_pattern(tree_or_pattern))
        return pattern_match(tree_or_pattern, path).found;
    return path_is_within(path, tree_or_pattern);
}

void path_normalize(const char *path, struct buffer *out)
{
    for (struct span rest = span_of(path), name; path_next(&rest, &name) && !out->failed;) {
        if (span_equal(name, span_of("..")))
            buffer_truncate(out, out->len > 0 ? (size_t)(strrchr(out->data, '/') - out->data) : 0);
        else if (!span_equal(name, span_of(".")))
            buffer_printf(out, "/%.*s", (int)name.len, name.data);
    }
    buffer_add_string(out, out->len == 0 ? "/" : "");
}
