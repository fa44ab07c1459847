#include "scope/url_path.h"

#include "base/text.h"

#include <strings.h>

#define UNRESERVED TEXT_ALNUM "-._~"
#define SLASH "%2F"
#define AMBIGUOUS ", which servers read in different ways"

static bool is_one_of(int byte, const char *set)
{
    return byte > 0 && strchr(set, byte) != NULL;
}

/* The byte of the escape that `text` starts with, or -1. */
static int escaped_byte(struct span text)
{
    if (text.len < 3 || text.data[0] != '%' || !is_one_of(text.data[1], TEXT_HEX "ABCDEF") ||
        !is_one_of(text.data[2], TEXT_HEX "ABCDEF"))
        return -1;
    return (int)strtol((const char[]){text.data[1], text.data[2], '\0'}, NULL, 16);
}

static bool is_control(int byte)
{
    return byte < ' ' || byte == 0x7f;
}

static remit_status check_decoded(struct span segment, remit_error *err)
{
    for (size_t i = 0; i < segment.len; i++) {
        const int byte = (unsigned char)segment.data[i];
        const int twice = escaped_byte((struct span){segment.data + i, segment.len - i});
        if (is_control(byte))
            return FAIL_INPUT(err, "the path holds a control character");
        if (byte == '\\')
            return FAIL_INPUT(err, "the path holds a backslash" AMBIGUOUS);
        if (byte == ';')
            return FAIL_INPUT(err, "the path holds a parameter (;)" AMBIGUOUS);
        if (twice >= 0 && (is_control(twice) || is_one_of(twice, UNRESERVED "/\\;%?#")))
            return FAIL_INPUT(err, "the path holds a double escape (%%25%02X)" AMBIGUOUS, twice);
        /* Some servers drop blanks and further dots, and some end the path at an escaped mark. */
        if ((byte == '.' || byte == ' ') && (i == 0 || segment.data[i - 1] == '/') &&
            strchr("/?#", segment.data[i + strspn(segment.data + i, ". ")]) != NULL)
            return FAIL_INPUT(err, "the path holds a dot segment or a blank one" AMBIGUOUS);
    }
    return text_is_utf8(segment) ? REMIT_OK : FAIL_INPUT(err, "the path is not UTF-8" AMBIGUOUS);
}

static remit_status add_segment(struct span typed, struct buffer *out, remit_error *err)
{
    SCOPED(buffer) plain = {0};
    if (memchr(typed.data, ' ', typed.len) != NULL)
        return FAIL_INPUT(err, "the path holds a blank; write it as %%20");
    const bool is_well_formed = text_decode_percent_lenient(typed, &plain);
    TRY(buffer_check(&plain, err));
    TRY(check_decoded(buffer_span(&plain), err));
    if (!is_well_formed)
        return FAIL_INPUT(err, "the path holds a %% that starts no escape; write it as %%25");
    for (size_t i = 0; i < plain.len; i++) {
        const unsigned char byte = (unsigned char)plain.data[i];
        if (byte >= 0x80 || is_one_of(byte, "/%?#* "))
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_add_byte(out, byte);
    }
    return REMIT_OK;
}

remit_status url_path_normalize(struct span typed, bool in_rule, struct buffer *out,
                                remit_error *err)
{
    if (typed.len > URL_PATH_MAX)
        return FAIL_INPUT(err, "the path has more than %d bytes", URL_PATH_MAX);
    span_skip(&typed, "/");
    for (bool more = true; more;) {
        struct span segment;
        more = span_split(&typed, '/', &segment);
        if (segment.len == 0 && more)
            return FAIL_INPUT(err, "the path holds a doubled slash" AMBIGUOUS);
        buffer_add_string(out, segment.len > 0 || !in_rule ? "/" : "");
        if (!in_rule || memchr(segment.data, '*', segment.len) == NULL)
            TRY(add_segment(segment, out, err));
        else if (segment.len == 1)
            buffer_add_byte(out, '*');
        else
            return FAIL_INPUT(err,
                              "* stands for one whole segment, and a path covers all below it");
    }
    return buffer_check(out, err);
}

void url_path_write(struct span typed, struct buffer *out)
{
    buffer_add_string(out, typed.len == 0 ? "/" : "");
    for (struct span taken; typed.len > 0;) {
        const int escaped = escaped_byte(typed);
        const unsigned char byte = (unsigned char)typed.data[0];
        const bool is_needless = is_one_of(escaped, UNRESERVED);
        if (!span_take(&typed, is_needless ? 3 : 1, &taken))
            return;
        if (byte >= 0x80)
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_add_byte(out, is_needless ? (unsigned char)escaped : byte);
    }
}

/* How a server takes the escapes of a slash, a question mark and a hash. */
enum reading {
    AS_NAMES,      /* they are parts of a name. Only a deny needs this reading */
    AS_NPM_SCOPES, /* so they are, but for the slash in "@scope%2Fname" */
    AS_SLASHES,    /* an escaped slash separates */
    AS_DECODED,    /* and the others end the path, as when a gateway decodes it and passes it on */
    READING_COUNT
};

/* Takes a separator and the segment after it. False at the end. */
static bool next_segment(const char **path, enum reading reading, struct span *out)
{
    const size_t separator = **path == '/' ? 1 : string_starts(*path, SLASH) * strlen(SLASH);
    const char *start = *path + separator;
    const bool splits = reading >= AS_SLASHES || (reading == AS_NPM_SCOPES && start[0] == '@');
    const char *end = start;
    while (*end != '\0' && *end != '/' && !(splits && string_starts(end, SLASH)) &&
           !(reading == AS_DECODED && (string_starts(end, "%3F") || string_starts(end, "%23"))))
        end++;
    *out = (struct span){start, (size_t)(end - start)};
    *path = end;
    return separator > 0;
}

static bool is_wildcard(struct span segment)
{
    return span_equal(segment, span_of("*"));
}

bool url_path_is_within(const char *path, const char *rule)
{
    for (enum reading reading = AS_NPM_SCOPES; reading < READING_COUNT; reading++) {
        const char *rest = path;
        const char *wanted = rule;
        for (struct span expected, found; next_segment(&wanted, reading, &expected);)
            if (!next_segment(&rest, reading, &found) ||
                !(is_wildcard(expected) ? found.len > 0 : span_equal(found, expected)))
                return false;
    }
    return true;
}

/* Servers may merge slashes, and on Windows a name's final dots and blanks mean nothing. */
static bool next_loose_segment(const char **path, enum reading reading, struct span *out)
{
    while (next_segment(path, reading, out)) {
        for (size_t len = 0; len != out->len;) {
            len = out->len;
            if (len >= 3 && string_starts(out->data + len - 3, "%20"))
                out->len -= 3;
            else if (out->data[len - 1] == '.')
                out->len--;
        }
        if (out->len > 0)
            return true;
    }
    return false;
}

/* Many services, code forges among them, ignore case. */
static bool may_be_same(struct span a, struct span b)
{
    return a.len == b.len && strncasecmp(a.data, b.data, a.len) == 0;
}

static bool is_loosely_within(const char *path, const char *rule, enum reading reading)
{
    for (struct span expected, found; next_loose_segment(&rule, reading, &expected);)
        if (!next_loose_segment(&path, reading, &found) ||
            !(is_wildcard(expected) || may_be_same(found, expected)))
            return false;
    return true;
}

bool url_path_may_be_within(const char *path, const char *rule, bool is_rule)
{
    for (enum reading reading = is_rule ? AS_NPM_SCOPES : AS_NAMES; reading < READING_COUNT;
         reading++)
        if (is_loosely_within(path, rule, reading))
            return true;
    return false;
}

bool url_path_has_separator_escape(const char *path)
{
    return strstr(path, SLASH) != NULL || strstr(path, "%3F") != NULL ||
           strstr(path, "%23") != NULL;
}

static struct span take_rule_segment(struct span *rule)
{
    struct span segment = span_of("*");
    if (span_skip(rule, "/") && !span_take(rule, strcspn(rule->data, "/"), &segment))
        *rule = span_of("");
    return segment;
}

struct span url_path_merge_next(struct span *first, struct span *second)
{
    const struct span one = take_rule_segment(first);
    const struct span other = take_rule_segment(second);
    return is_wildcard(one) ? other : one;
}

bool url_paths_intersect(const char *a, const char *b, struct buffer *out)
{
    if (url_path_is_within(a, b) || url_path_is_within(b, a)) {
        buffer_add_string(out, url_path_is_within(a, b) ? a : b);
        return true;
    }
    if (url_path_has_separator_escape(a) || url_path_has_separator_escape(b)) {
        buffer_add_string(out, a);
        return url_paths_overlap(a, b);
    }
    for (struct span one = span_of(a), other = span_of(b); one.len + other.len > 0;) {
        const struct span segment = url_path_merge_next(&one, &other);
        buffer_add_byte(out, '/');
        buffer_add(out, segment.data, segment.len);
    }
    return out->failed || url_path_is_within(buffer_text(out), b);
}

static bool overlap(const char *a, const char *b, enum reading reading)
{
    for (struct span one, other;
         next_loose_segment(&a, reading, &one) && next_loose_segment(&b, reading, &other);)
        if (!is_wildcard(one) && !is_wildcard(other) && !may_be_same(one, other))
            return false;
    return true;
}

bool url_paths_overlap(const char *a, const char *b)
{
    for (enum reading reading = AS_NAMES; reading < READING_COUNT; reading++)
        if (overlap(a, b, reading))
            return true;
    return false;
}
