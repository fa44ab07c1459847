#include "base/text.h"

#include <stdio.h>

enum {
    ESCAPE_SIZE = sizeof "\\u0000"
};

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

int32_t text_next(struct span *text)
{
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    int32_t point = (unsigned char)*text->data;
    text->data++;
    text->len--;
    if (point < 0x80)
        return point;

    size_t more = (size_t)(point >= 0xc0) + (point >= 0xe0) + (point >= 0xf0);
    if (more == 0 || point >= 0xf8 || more > text->len)
        return -1;
    point &= 0x3f >> more;
    for (size_t i = 0; i < more; i++) {
        if (!is_continuation(text->data[i]))
            return -1;
        point = point << 6 | (text->data[i] & 0x3f);
    }
    if (point < least[more] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return -1;
    text->data += more;
    text->len -= more;
    return point;
}

static bool is_printable(int32_t point)
{
    static const int32_t hidden[][2] = {
        {-1, 0x1f},       {0x7f, 0x9f},     {0x61c, 0x61c},   {0x200b, 0x200b},
        {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x2069}, {0xfeff, 0xfeff},
    };
    for (size_t i = 0; i < COUNT(hidden) && point >= hidden[i][0]; i++)
        if (point <= hidden[i][1])
            return false;
    return true;
}

void text_add_point(struct buffer *out, int32_t point)
{
    static const int32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_add_byte(out, (unsigned char)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        buffer_add_byte(out, (unsigned char)(0x80 | (point >> 6 * more & 0x3f)));
}

bool text_is_utf8(struct span text)
{
    for (; text.len > 0 && (signed char)text.data[0] > 0; text.len--)
        text.data++;
    while (text.len > 0)
        if (text_next(&text) <= 0)
            return false;
    return true;
}

bool text_is_printable(const char *text)
{
    for (struct span rest = span_of(text); rest.len > 0;)
        if (!is_printable(text_next(&rest)))
            return false;
    return true;
}

static bool is_within(int32_t point, const int32_t ranges[][2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

/* Controls, spaces, Unicode's default-ignorable code points, and the blank braille cell. */
static bool is_invisible(int32_t point)
{
    static const int32_t ranges[][2] = {
        {0x01, 0x1f},       {0x7f, 0xa0},      {0xad, 0xad},     {0x34f, 0x34f},
        {0x61c, 0x61c},     {0x115f, 0x1160},  {0x1680, 0x1680}, {0x17b4, 0x17b5},
        {0x180b, 0x180f},   {0x2000, 0x200f},  {0x2028, 0x202f}, {0x205f, 0x206f},
        {0x2800, 0x2800},   {0x3000, 0x3000},  {0x3164, 0x3164}, {0xfe00, 0xfe0f},
        {0xfeff, 0xfeff},   {0xffa0, 0xffa0},  {0xfff0, 0xfffc}, {0x1bca0, 0x1bca3},
        {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff}};
    return (point < ' ' || point > '~') && is_within(point, ranges, COUNT(ranges));
}

/* From Arabic on, scripts and emoji use a selector after a character, and a joiner between two. */
static bool is_script_modifier(int32_t before, int32_t point, struct span rest)
{
    static const int32_t selectors[][2] = {{0x180b, 0x180d}, {0xfe00, 0xfe0f}, {0xe0100, 0xe01ef}};
    static const int32_t joiners[][2] = {{0x200c, 0x200d}, {0x3000, 0x3000}};
    const int32_t arabic = 0x600;
    if (before < arabic)
        return false;
    return is_within(point, selectors, COUNT(selectors)) ||
           (is_within(point, joiners, COUNT(joiners)) && rest.len > 0 &&
            text_next(&rest) >= arabic);
}

int32_t text_find_invisible(struct span text, const char *allowed)
{
    for (int32_t before = 0; text.len > 0;) {
        const int32_t point = text_next(&text);
        const bool is_allowed =
            before != 0 && text.len > 0 && point < ' ' && strchr(allowed, point) != NULL;
        if (is_invisible(point) && !is_allowed && !is_script_modifier(before, point, text))
            return point;
        before = point;
    }
    return 0;
}

bool text_is_made_of(const char *text, const char *alphabet)
{
    return text[0] != '\0' && text[strspn(text, alphabet)] == '\0';
}

remit_status text_refuse_utf16(struct span text, remit_error *err)
{
    if (span_skip(&text, "\xff\xfe") || span_skip(&text, "\xfe\xff"))
        return FAIL_INPUT(err, "the text is UTF-16; save it as UTF-8");
    return REMIT_OK;
}

/* How many bytes of blank `text` starts with, or ends with. */
static size_t blank_len(struct span text, bool at_end)
{
    const size_t mark = sizeof TEXT_BYTE_ORDER_MARK - 1;
    if (text.len >= mark &&
        memcmp(text.data + (at_end ? text.len - mark : 0), TEXT_BYTE_ORDER_MARK, mark) == 0)
        return mark;
    return text.len > 0 &&
           memchr(TEXT_SPACE, text.data[at_end ? text.len - 1 : 0], sizeof TEXT_SPACE - 1) != NULL;
}

struct span text_trim(struct span text)
{
    for (size_t len; (len = blank_len(text, false)) > 0;)
        text = (struct span){text.data + len, text.len - len};
    for (size_t len; (len = blank_len(text, true)) > 0;)
        text.len -= len;
    return text;
}

bool text_to_number(struct span text, int64_t max, int64_t *out)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || digit > max || number > (max - digit) / 10)
            return false;
        number = number * 10 + digit;
    }
    *out = number;
    return text.len > 0;
}

/* Takes one character off `text` and returns how to show it, which may lie in `escape`. */
static struct span next_shown(struct span *text, char escape[ESCAPE_SIZE])
{
    const char *start = text->data;
    int32_t point = text_next(text);
    if (is_printable(point))
        return (struct span){start, (size_t)(text->data - start)};
    if (point < 0)
        (void)snprintf(escape, ESCAPE_SIZE, "\\x%02x", (unsigned char)*start);
    else
        (void)snprintf(escape, ESCAPE_SIZE, "\\u%04x", (uint16_t)point);
    return span_of(escape);
}

void text_escape(struct buffer *out, const char *text)
{
    char escape[ESCAPE_SIZE];
    for (struct span rest = span_of(text); rest.len > 0;) {
        struct span shown = next_shown(&rest, escape);
        buffer_add(out, shown.data, shown.len);
    }
}

void text_escape_into(char *out, size_t size, const char *text)
{
    char escape[ESCAPE_SIZE];
    size_t used = 0;
    for (struct span rest = span_of(text); rest.len > 0;) {
        struct span shown = next_shown(&rest, escape);
        if (used + shown.len >= size)
            break;
        memcpy(out + used, shown.data, shown.len);
        used += shown.len;
    }
    out[used] = '\0';
}

void text_quote(struct buffer *out, const char *word)
{
    bool plain = word[0] != '\0';
    for (const char *at = word; *at != '\0' && plain; at++)
        plain = (unsigned char)*at >= 0x80 || strchr(TEXT_ALNUM "_-+=.,:/@%", *at) != NULL;
    if (plain) {
        buffer_add_string(out, word);
        return;
    }
    buffer_add_byte(out, '\'');
    for (; *word != '\0'; word++) {
        if (*word == '\'')
            buffer_add_string(out, "'\\''");
        else
            buffer_add(out, word, 1);
    }
    buffer_add_byte(out, '\'');
}

void text_clip(struct buffer *text, size_t start, size_t limit)
{
    size_t end = start + limit;
    if (text->len <= end)
        return;
    while (end > start && is_continuation(text->data[end]))
        end--;
    buffer_truncate(text, end);
    buffer_add_string(text, "...");
}

bool text_is_space(int32_t point)
{
    static const int32_t others[] = {' ',    0x85,   0xa0,   0x1680, 0x2028,
                                     0x2029, 0x202f, 0x205f, 0x3000, 0xfeff};
    for (size_t i = 0; i < COUNT(others); i++)
        if (point == others[i])
            return true;
    return (point >= '\t' && point <= '\r') || (point >= 0x2000 && point <= 0x200a);
}

static bool is_hex_digit(char byte)
{
    return byte != '\0' && strchr(TEXT_HEX "ABCDEF", byte) != NULL;
}

bool text_decode_percent_lenient(struct span text, struct buffer *out)
{
    bool is_valid = true;
    buffer_add_string(out, "");
    for (size_t i = 0; i < text.len; i++) {
        const char *at = text.data + i;
        unsigned char byte = (unsigned char)*at;
        if (byte == '%' && i + 2 < text.len && is_hex_digit(at[1]) && is_hex_digit(at[2])) {
            byte = (unsigned char)strtoul((const char[]){at[1], at[2], '\0'}, NULL, 16);
            i += 2;
        } else if (byte == '%') {
            is_valid = false;
        }
        is_valid &= byte != '\0';
        buffer_add_byte(out, byte);
    }
    return is_valid;
}

bool text_decode_percent(const char *text, struct buffer *out)
{
    return text_decode_percent_lenient(span_of(text), out) && !out->failed;
}
