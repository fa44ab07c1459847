#include "scope/review.h"

#include "base/text.h"
#include "scope/kind.h"
#include "scope/path.h"

static const char *character_name(int32_t point)
{
    static const struct {
        int32_t point;
        const char *name;
    } names[] = {{'\t', "tab"},
                 {'\n', "line break"},
                 {'\r', "carriage return"},
                 {0xa0, "no-break space"},
                 {0xad, "soft hyphen"},
                 {0x200b, "zero-width space"},
                 {0x202f, "narrow no-break space"},
                 {0xfeff, "byte-order mark"}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (names[i].point == point)
            return names[i].name;
    if (point < 0xa0)
        return "control character";
    return text_is_space(point) ? "special space" : "format character";
}

static remit_status review_text(struct span text, const char *allowed, remit_error *err)
{
    const int32_t point = text_find_invisible(text, allowed);
    if (point == 0)
        return REMIT_OK;
    return FAIL_INPUT(err,
                      "it holds the invisible character U+%04X (%s), so it would not match what "
                      "it seems to",
                      (unsigned)point, character_name(point));
}

static remit_status review_value(const json_t *value, const char *allowed, remit_error *err)
{
    if (json_is_string(value))
        return review_text(span_of(json_string_value(value)), allowed, err);
    for (size_t i = 0; i < json_array_size(value); i++)
        TRY(review_value(json_array_get(value, i), allowed, err));
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach((json_t *)value, key, inner) {
        TRY(review_text(span_of(key), "", err));
        TRY(review_value(inner, allowed, err));
    }
    return REMIT_OK;
}

remit_status review_characters(const json_t *value, remit_error *err)
{
    return review_value(value, "", err);
}

/* An argument may be text of several lines, such as a commit message. */
#define IN_ARGUMENTS "\t\n"

remit_status review_entry(enum kind kind, const json_t *value, remit_error *err)
{
    if (kind_is_network(kind) && json_is_string(value))
        return review_text(text_trim(span_of(json_string_value(value))), "", err);
    if (kind != KIND_EXEC && kind != KIND_TOOL)
        return review_characters(value, err);
    json_auto_t *words = NULL;
    if (kind == KIND_EXEC && json_is_string(value))
        TRY(exec_split(json_string_value(value), &words, err));
    if (words != NULL)
        value = words;
    TRY(review_characters(json_array_get(value, 0), err));
    return review_value(value, IN_ARGUMENTS, err);
}

/* Unicode's space separators, other than U+0020. */
static bool is_special_space(int32_t point)
{
    return point >= 0xa0 && text_is_space(point) && point != 0x2028 && point != 0x2029 &&
           point != 0xfeff;
}

remit_status review_requested_entry(enum kind kind, const json_t *value, remit_error *err)
{
    if (kind_is_path(kind) && json_is_object(value)) {
        const json_t *exceptions = json_object_get(value, "except");
        for (size_t i = 0; i < json_array_size(exceptions); i++)
            TRY(review_requested_entry(kind, json_array_get(exceptions, i), err));
        return review_requested_entry(kind, json_object_get(value, "path"), err);
    }
    const char *path = json_string_value(value);
    if (!kind_is_path(kind) || path == NULL || path_is_pattern(path))
        return review_entry(kind, value, err);
    const char *start = path;
    for (struct span rest = span_of(path); rest.len > 0;) {
        const struct span before = {start, (size_t)(rest.data - start)};
        if (!is_special_space(text_next(&rest)))
            continue;
        TRY(review_text(before, "", err));
        start = rest.data;
    }
    return review_text(span_of(start), "", err);
}

bool mistake_set(struct mistake *out, const char *fix, const char *format, ...)
{
    remit_error safe;
    va_list arguments;
    va_start(arguments, format);
    error_format(&safe, format, arguments);
    va_end(arguments);
    text_escape_into(out->text, sizeof out->text, safe.message);
    out->fix = fix;
    return true;
}

const char *review_next_null(const json_t *document, size_t *at, struct mistake *out)
{
    static const char *const fields[][2] = {{"allow", "it allows and limits nothing"},
                                            {"deny", "nothing is denied"},
                                            {"approve", "nothing needs approval"},
                                            {"identity", "no proof of the user is asked for"},
                                            {"pin", "nothing is pinned"},
                                            {"uses", "it sets no limit"},
                                            {"ttl", "it sets no lifetime"},
                                            {"max_ttl", "the default holds"},
                                            {"audiences", "the default holds"}};
    while (*at < COUNT(fields)) {
        const char *const *field = fields[(*at)++];
        if (json_is_null(json_object_get(document, field[0]))) {
            mistake_set(out, "give it a value, or leave it out", "is null, so %s", field[1]);
            return field[0];
        }
    }
    return NULL;
}
