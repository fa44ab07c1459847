/* Entries that parse, but do not match what their author meant. */
#include "scope/review.h"

#include "base/text.h"
#include "scope/path.h"

/* A word processor turns "--" into a dash, and straight quotes into curly ones. */
static bool starts_with_typographic_mark(const char *word)
{
    struct span rest = span_of(word);
    const int32_t point = rest.len > 0 ? text_next(&rest) : 0;
    return rest.len > 0 && ((point >= 0x2010 && point <= 0x2015) ||
                            (point >= 0x2018 && point <= 0x201f) || point == 0x2212);
}

/* Only in a deny: an allow with a stray blank permits too little, which is soon noticed. */
static bool find_blank(const char *text, enum effect effect, struct mistake *out)
{
    return effect == EFFECT_DENY && (string_starts(text, " ") || string_ends(text, " ")) &&
           mistake_set(out, "remove the blank", "matches nothing but \"%.100s\" with its blank",
                       text);
}

static bool find_in_words(const struct entry *entry, enum effect effect, struct mistake *out)
{
    static const char *const syntax[] = {"*", "**", "&&", "||", "|", ">", ">>", NULL};
    for (char **word = entry->words; *word != NULL; word++) {
        if (string_among(*word, syntax) || string_ends(*word, ":*") ||
            (effect == EFFECT_DENY && strchr(*word, '*') != NULL))
            return mistake_set(out,
                               "end the entry before that word; it covers any words that follow",
                               "matches nothing but a literal \"%.100s\"", *word);
        if (starts_with_typographic_mark(*word))
            return mistake_set(out, "type it again, with - and straight quotes",
                               "matches nothing but \"%.100s\" with its typographic dash or quote",
                               *word);
        if (find_blank(*word, effect, out))
            return true;
    }
    return find_blank(entry->name, effect, out);
}

/* A star between words is more likely a part of a query. */
static bool looks_like_pattern(const char *text)
{
    return string_starts(text, "*") || string_ends(text, "*") ||
           (strchr(text, '*') != NULL && strchr(text, ' ') == NULL) ||
           (string_starts(text, "^") && string_ends(text, "$"));
}

/* A question mark in a sentence or a URL's query is meant literally. */
static bool find_in_choice(const char *choice, enum effect effect, struct mistake *out)
{
    if (looks_like_pattern(choice) ||
        (effect == EFFECT_DENY && strchr(choice, '?') != NULL && strpbrk(choice, " =") == NULL))
        return mistake_set(out, "list each value in full, or use pattern",
                           "matches nothing but a literal \"%.100s\": one_of has no wildcard",
                           choice);
    return find_blank(choice, effect, out);
}

static bool find_in_pattern(const char *pattern, enum effect effect, struct mistake *out)
{
    if (string_starts(pattern, "^") || string_ends(pattern, "$") || string_starts(pattern, ".*") ||
        strstr(pattern, "\\.") != NULL || strstr(pattern, "]+") != NULL ||
        strstr(pattern, "]*") != NULL)
        return mistake_set(
            out, "write * for any text, and all else as it is",
            "takes \"%.100s\" literally but for *: a pattern is no regular expression", pattern);
    return find_blank(pattern, effect, out);
}

/* An API's manual writes {owner} or :id where a rule needs a star. */
static bool find_in_rule(const struct http_rule *rule, struct mistake *out)
{
    for (const char *at = rule->path; (at = strchr(at, '/')) != NULL; at++)
        if (at[1] != '\0' && (strchr("{<:", at[1]) != NULL || string_starts(at, "/${")))
            return mistake_set(out, "write * for any one segment",
                               "matches nothing but a literal \"%.*s\"", (int)strcspn(at + 1, "/"),
                               at + 1);
    return false;
}

static bool find_in_constraints(const struct entry *entry, enum effect effect, struct mistake *out)
{
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(entry->constraints, argument, constraint) {
        if (looks_like_pattern(argument))
            return mistake_set(out, "name each argument in full",
                               "constrains only an argument named \"%.100s\": args has no wildcard",
                               argument);
        if (find_blank(argument, effect, out))
            return true;
        if (find_in_pattern(document_text(constraint, "pattern"), effect, out))
            return true;
        const json_t *choices = json_object_get(constraint, "one_of");
        for (size_t i = 0; i < json_array_size(choices); i++) {
            const char *choice = json_string_value(json_array_get(choices, i));
            if (choice != NULL && find_in_choice(choice, effect, out))
                return true;
        }
    }
    return false;
}

/* Finding them all needs the host's file system, but these are the same everywhere. */
static bool is_per_process(const char *path)
{
    static const char *const paths[] = {
        "/proc/self",   "/proc/thread-self", "/proc/net",  "/proc/mounts", "/proc/*/cwd",
        "/proc/*/root", "/proc/*/exe",       "/proc/*/fd", "/dev/fd",      "/proc/*/map_files",
        "/dev/stdin",   "/dev/stdout",       "/dev/stderr"};
    if (!string_starts(path, "/proc/") && !string_starts(path, "/dev/"))
        return false;
    for (size_t i = 0; i < COUNT(paths); i++)
        if (pattern_match(paths[i], path).found)
            return true;
    return false;
}

static bool find_in_exceptions(const struct entry *entry, struct mistake *out)
{
    EXCEPTIONS_FOREACH(exception, entry) {
        if (path_covers(*exception, entry->name))
            return mistake_set(out, "except only a part of it",
                               "denies nothing: its exception %.200s covers all of it", *exception);
        if (!path_is_pattern(entry->name) && !path_is_pattern(*exception) &&
            !path_is_within(*exception, entry->name))
            return mistake_set(out, "except a path below the denied one",
                               "has an exception that can never match: %.200s lies outside it",
                               *exception);
    }
    return false;
}

bool review_find_mistake(const struct entry *entry, enum effect effect, struct mistake *out)
{
    if (is_per_process(entry->name))
        return mistake_set(out, "give the file's own path",
                           "matches nothing: where it leads depends on the process that opens it");
    if (entry->kind == KIND_EXEC)
        return find_in_words(entry, effect, out);
    if (entry->kind == KIND_HTTP)
        return find_in_rule(entry->http, out);
    if (kind_is_path(entry->kind))
        return find_in_exceptions(entry, out);
    return find_in_constraints(entry, effect, out);
}
