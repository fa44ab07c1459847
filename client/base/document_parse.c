/*
 * Reading JSON into jansson's values. Its own reader ignores a failed allocation: it then drops a
 * byte from a string, which can take a path out of a deny, or it writes past a buffer.
 */
#include "base/document.h"

#include "base/number.h"
#include "base/text.h"

#include <math.h>

struct json_reader {
    const char *start;
    struct span rest;
    size_t flags;
    size_t depth;
    struct buffer text; /* of the latest string or number */
    remit_error *err;
};

static void json_reader_clear(struct json_reader *in)
{
    buffer_clear(&in->text);
}

/* No message quotes the input, which may be a secret. */
static remit_status fail(const struct json_reader *in, const char *problem)
{
    size_t line = 1;
    size_t column = 1;
    for (struct span read = {in->start, (size_t)(in->rest.data - in->start)}; read.len > 0;) {
        const bool ends_line = text_next(&read) == '\n';
        line += ends_line;
        column = ends_line ? 1 : column + 1;
    }
    return FAIL_INPUT(in->err, "invalid JSON at line %zu, column %zu: %s", line, column, problem);
}

static bool next_is(const struct json_reader *in, const char *set)
{
    return in->rest.len > 0 && in->rest.data[0] != '\0' && strchr(set, in->rest.data[0]) != NULL;
}

/* Takes one byte, if it is in `set`. */
static bool take(struct json_reader *in, const char *set)
{
    struct span byte;
    return next_is(in, set) && span_take(&in->rest, 1, &byte);
}

static bool take_all(struct json_reader *in, const char *set)
{
    const size_t before = in->rest.len;
    while (take(in, set))
        continue;
    return in->rest.len < before;
}

static void skip_whitespace(struct json_reader *in)
{
    take_all(in, " \t\r\n");
}

static bool take_punctuation(struct json_reader *in, const char *mark)
{
    skip_whitespace(in);
    return take(in, mark);
}

static remit_status fail_unexpected(const struct json_reader *in, const char *problem)
{
    if (in->rest.len == 0)
        return fail(in, "it is cut short");
    return fail(in, next_is(in, "{}[]:,\"-" TEXT_DIGITS)
                        ? problem
                        : "unexpected text; JSON has no comments, and its strings are in double "
                          "quotes");
}

/* The UTF-16 unit of a \uXXXX, or -1. */
static int32_t take_utf16_unit(struct json_reader *in)
{
    char digits[sizeof "XXXX"] = {0};
    struct span taken;
    if (!span_skip(&in->rest, "\\u") || !span_take(&in->rest, sizeof digits - 1, &taken))
        return -1;
    memcpy(digits, taken.data, taken.len);
    return strspn(digits, TEXT_HEX "ABCDEF") == taken.len ? (int32_t)strtol(digits, NULL, 16) : -1;
}

static remit_status read_escape(struct json_reader *in, bool allows_nul, struct buffer *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter =
        in->rest.len > 1 ? memchr(letters, in->rest.data[1], sizeof letters - 1) : NULL;
    struct span escape;
    if (letter != NULL && span_take(&in->rest, 2, &escape)) {
        buffer_add(out, &meanings[letter - letters], 1);
        return REMIT_OK;
    }
    int32_t point = take_utf16_unit(in);
    if (point >= 0xd800 && point <= 0xdfff) {
        const int32_t low = point < 0xdc00 ? take_utf16_unit(in) : -1;
        if (low < 0xdc00 || low > 0xdfff)
            return fail(in, "a string holds half of a surrogate pair");
        point = 0x10000 + ((point - 0xd800) << 10 | (low - 0xdc00));
    }
    if (point < 0 || (point == 0 && !allows_nul))
        return fail(in, point < 0 ? "invalid escape" : "a string holds a NUL character");
    text_add_point(out, point);
    return REMIT_OK;
}

/* Takes the characters of a string that need no unescaping. */
static struct span take_plain(struct span *rest)
{
    const char *start = rest->data;
    /* Most text is ASCII, which needs no decoding. */
    size_t ascii = 0;
    while (ascii < rest->len && (signed char)start[ascii] >= ' ' && start[ascii] != '"' &&
           start[ascii] != '\\')
        ascii++;
    *rest = (struct span){start + ascii, rest->len - ascii};
    for (struct span next = *rest; next.len > 0; *rest = next) {
        const int32_t point = text_next(&next);
        if (point < ' ' || point == '"' || point == '\\')
            break;
    }
    return (struct span){start, (size_t)(rest->data - start)};
}

/* The opening quote has been taken. */
static remit_status read_string(struct json_reader *in, bool allows_nul, struct buffer *out)
{
    buffer_truncate(out, 0);
    for (;;) {
        const struct span plain = take_plain(&in->rest);
        buffer_add(out, plain.data, plain.len);
        if (take(in, "\""))
            return buffer_check(out, in->err);
        if (!next_is(in, "\\"))
            return fail(in, in->rest.len == 0
                                ? "it is cut short"
                                : "a string holds a control character, or is not UTF-8");
        TRY(read_escape(in, allows_nul, out));
    }
}

static remit_status make_number(const struct json_reader *in, bool is_integer, json_t **out)
{
    const bool keeps = (in->flags & DOCUMENT_KEEP_NUMBERS) != 0;
    errno = 0;
    const long long integer = is_integer ? strtoll(in->text.data, NULL, 10) : 0;
    const bool fits = is_integer && errno != ERANGE;
    if (keeps && (!fits || string_equal(in->text.data, "-0"))) {
        *out = document_verbatim(buffer_span(&in->text));
        return REMIT_OK;
    }
    if (is_integer) {
        *out = json_integer(integer);
        return fits ? REMIT_OK : fail(in, "the integer is too big");
    }
    double real = 0;
    if (!number_read(in->text.data, &real))
        return FAIL_MEMORY(in->err);
    *out = json_real(real);
    return isinf(real) ? fail(in, "the number is too big") : REMIT_OK;
}

static remit_status read_number(struct json_reader *in, json_t **out)
{
    const char *start = in->rest.data;
    take(in, "-");
    bool is_valid = false;
    if (take(in, "0"))
        is_valid = !next_is(in, TEXT_DIGITS);
    else
        is_valid = take_all(in, TEXT_DIGITS);
    const char *whole_end = in->rest.data;
    if (take(in, "."))
        is_valid &= take_all(in, TEXT_DIGITS);
    if (take(in, "eE")) {
        take(in, "+-");
        is_valid &= take_all(in, TEXT_DIGITS);
    }
    if (!is_valid)
        return fail(in, "the number is malformed");

    buffer_truncate(&in->text, 0);
    buffer_add(&in->text, start, (size_t)(in->rest.data - start));
    TRY(buffer_check(&in->text, in->err));
    return make_number(in, in->rest.data == whole_end, out);
}

static remit_status read_value(struct json_reader *in, json_t **out);

static remit_status read_array(struct json_reader *in, json_t *array)
{
    if (take_punctuation(in, "]"))
        return REMIT_OK;
    do {
        json_t *value = NULL;
        TRY(read_value(in, &value));
        TRY(document_append(array, value, in->err));
    } while (take_punctuation(in, ","));
    return take(in, "]") ? REMIT_OK : fail_unexpected(in, "expected a comma or ]");
}

static remit_status read_object(struct json_reader *in, json_t *object)
{
    SCOPED(buffer) key = {0};
    if (take_punctuation(in, "}"))
        return REMIT_OK;
    do {
        json_t *value = NULL;
        if (!take_punctuation(in, "\""))
            return fail_unexpected(in, "expected a key");
        TRY(read_string(in, false, &key));
        if ((in->flags & DOCUMENT_ALLOW_DUPLICATES) == 0 &&
            json_object_get(object, key.data) != NULL) {
            in->rest.data--; /* to the key's closing quote */
            return fail(in, "duplicate object key");
        }
        if (!take_punctuation(in, ":"))
            return fail_unexpected(in, "expected a colon");
        TRY(read_value(in, &value));
        TRY(document_set(object, key.data, value, in->err));
    } while (take_punctuation(in, ","));
    return take(in, "}") ? REMIT_OK : fail_unexpected(in, "expected a comma or }");
}

/* *out is the caller's even after a failure, and NULL if memory ran out. */
static remit_status make_value(struct json_reader *in, json_t **out)
{
    if (take_punctuation(in, "{"))
        return read_object(in, *out = json_object());
    if (take(in, "["))
        return read_array(in, *out = json_array());
    if (next_is(in, "-" TEXT_DIGITS))
        return read_number(in, out);
    if (take(in, "\"")) {
        TRY(read_string(in, (in->flags & JSON_ALLOW_NUL) != 0, &in->text));
        *out = json_stringn_nocheck(in->text.data, in->text.len);
    } else if (span_skip(&in->rest, "true")) {
        *out = json_true();
    } else if (span_skip(&in->rest, "false")) {
        *out = json_false();
    } else if (span_skip(&in->rest, "null")) {
        *out = json_null();
    } else {
        return fail_unexpected(in, "expected a value");
    }
    return REMIT_OK;
}

static remit_status read_value(struct json_reader *in, json_t **out)
{
    json_auto_t *value = NULL;
    const bool is_deep = (in->flags & DOCUMENT_DEEP) != 0;
    if (++in->depth > (is_deep ? DOCUMENT_DEEP_DEPTH_MAX : DOCUMENT_DEPTH_MAX))
        return fail(in, "it nests beyond the greatest depth");
    TRY(make_value(in, &value));
    in->depth--;
    *out = json_incref(value);
    return value == NULL ? FAIL_MEMORY(in->err) : REMIT_OK;
}

remit_status document_parse(struct span text, size_t flags, json_t **out, remit_error *err)
{
    *out = NULL;
    TRY(text_refuse_utf16(text, err));
    span_skip(&text, TEXT_BYTE_ORDER_MARK);
    SCOPED(json_reader) in = {text.data, text, flags, .err = err};
    json_auto_t *value = NULL;
    TRY(read_value(&in, &value));
    skip_whitespace(&in);
    if (in.rest.len > 0)
        return fail_unexpected(&in, "something follows the end");
    *out = json_incref(value);
    return REMIT_OK;
}
