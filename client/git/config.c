#include "git/config.h"

#include "base/text.h"

#include <strings.h>

struct parser {
    struct span rest;
    bool ended;
    struct buffer header; /* the section, then a NUL and the subsection if there is one */
    struct buffer name;
    struct buffer value;
    struct git_setting setting;
};

static void parser_clear(struct parser *parser)
{
    buffer_clear(&parser->header);
    buffer_clear(&parser->name);
    buffer_clear(&parser->value);
}

/* CRLF is one newline, and the end of the text reads as newlines. */
static unsigned char next(struct parser *parser)
{
    struct span byte;
    if (span_skip(&parser->rest, "\r\n"))
        return '\n';
    if (span_take(&parser->rest, 1, &byte))
        return (unsigned char)byte.data[0];
    parser->ended = true;
    return '\n';
}

static void skip_line(struct parser *parser)
{
    while (next(parser) != '\n')
        continue;
}

/* To git, a form feed and a vertical tab are not white space. */
static bool is_blank(unsigned char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static unsigned char lower(unsigned char c)
{
    return c >= 'A' && c <= 'Z' ? (unsigned char)(c - 'A' + 'a') : c;
}

static bool is_letter(unsigned char c)
{
    return lower(c) >= 'a' && lower(c) <= 'z';
}

static bool is_name_character(unsigned char c)
{
    return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
}

/* After the opening quote. A backslash stands for the character that follows it. */
static bool parse_subsection(struct parser *parser)
{
    buffer_add_byte(&parser->header, '.');
    for (unsigned char c; (c = next(parser)) != '"';) {
        if (c == '\\')
            c = next(parser);
        if (c == '\n')
            return false;
        buffer_add_byte(&parser->header, c);
    }
    return next(parser) == ']';
}

/* Git joins the parts with dots and splits at the first, so [a.b "c"] has the subsection b.c. */
static bool parse_header(struct parser *parser)
{
    buffer_truncate(&parser->header, 0);
    unsigned char c = next(parser);
    for (; is_name_character(c) || c == '.'; c = next(parser))
        buffer_add_byte(&parser->header, lower(c));
    if (c != ']') {
        if (!is_blank(c))
            return false;
        while (is_blank(c))
            c = next(parser);
        if (c != '"' || !parse_subsection(parser))
            return false;
    }
    if (parser->header.len == 0)
        return false;
    char *dot = strchr(parser->header.data, '.');
    if (dot != NULL)
        *dot++ = '\0';
    parser->setting.section = parser->header.data;
    parser->setting.subsection = dot;
    return true;
}

static bool parse_escape(struct parser *parser)
{
    static const char written[] = "tbn\\\"";
    static const char meant[] = "\t\b\n\\\"";
    unsigned char c = next(parser);
    const char *found = memchr(written, c, sizeof(written) - 1);
    if (found != NULL)
        buffer_add(&parser->value, &meant[found - written], 1);
    return found != NULL || c == '\n';
}

/* The blanks from `start` on turn out to be inside the value. */
static bool keep_blanks(struct parser *parser, size_t start)
{
    const char *blanks = buffer_text(&parser->value) + start;
    if (strchr(blanks, '\t') != NULL)
        parser->setting.has_bare_tab = true;
    return strchr(blanks, '\r') == NULL;
}

static bool parse_value(struct parser *parser)
{
    struct buffer *value = &parser->value;
    bool quoted = false;
    size_t kept = 0; /* the length without trailing blanks */
    buffer_truncate(value, 0);
    for (unsigned char c; (c = next(parser)) != '\n';) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(parser);
            break;
        }
        if (!quoted && is_blank(c)) {
            if (value->len > 0)
                buffer_add_byte(value, c);
            continue;
        }
        if (!keep_blanks(parser, kept))
            return false;
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            buffer_add_byte(value, c);
        else if (!parse_escape(parser))
            return false;
        kept = value->len;
    }
    buffer_truncate(value, kept);
    parser->setting.value = buffer_text(value);
    return !quoted;
}

static bool parse_setting(struct parser *parser, unsigned char c)
{
    if (!is_letter(c))
        return false;
    buffer_truncate(&parser->name, 0);
    for (; is_name_character(c); c = next(parser))
        buffer_add_byte(&parser->name, lower(c));
    while (c == ' ' || c == '\t')
        c = next(parser);
    parser->setting.name = buffer_text(&parser->name);
    parser->setting.value = NULL;
    parser->setting.has_bare_tab = false;
    return c == '\n' || (c == '=' && parse_value(parser));
}

/* The line of the last character before `end`. */
static size_t line_number(struct span text, const char *end)
{
    size_t line = 1;
    for (const char *at = text.data; at + 1 < end; at++)
        line += *at == '\n';
    return line;
}

remit_status git_config_parse(struct span text, git_setting_visitor *visit, void *context,
                              remit_error *err)
{
    if (text.len > GIT_CONFIG_SIZE_MAX)
        return FAIL_INPUT(err, "larger than the limit of %d bytes", GIT_CONFIG_SIZE_MAX);
    /* Git cuts a key short at a NUL, so that a subsection could spell any other key. */
    if (text.len > 0 && memchr(text.data, '\0', text.len) != NULL)
        return FAIL_INPUT(err, "git's settings hold a NUL byte");
    SCOPED(parser) parser = {.rest = text, .setting.section = ""};
    span_skip(&parser.rest, TEXT_BYTE_ORDER_MARK);
    while (!parser.ended) {
        unsigned char c = next(&parser);
        if (c == '\n' || is_blank(c))
            continue;
        if (c == '#' || c == ';') {
            skip_line(&parser);
            continue;
        }
        bool valid = c == '[' ? parse_header(&parser) : parse_setting(&parser, c);
        if (parser.header.failed || parser.name.failed || parser.value.failed)
            return FAIL_MEMORY(err);
        if (!valid)
            return FAIL_INPUT(err, "line %zu is not valid in git's settings",
                              line_number(text, parser.rest.data));
        if (c != '[')
            TRY(visit(&parser.setting, context, err));
    }
    return REMIT_OK;
}

bool git_setting_is(const struct git_setting *setting, const char *section, const char *name)
{
    return setting->subsection == NULL && string_equal(setting->section, section) &&
           string_equal(setting->name, name);
}

bool git_value_is_true(const char *value)
{
    if (value == NULL || strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
        strcasecmp(value, "on") == 0)
        return true;
    char *unit = NULL;
    return strtoll(value, &unit, 0) != 0 && strlen(unit) <= 1 &&
           strspn(unit, "kKmMgG") == strlen(unit);
}

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add_byte(out, '"');
    for (; *text != '\0'; text++) {
        if (strchr("\"\\\n", *text) != NULL)
            buffer_add_byte(out, '\\');
        buffer_add(out, *text == '\n' ? "n" : text, 1);
    }
    buffer_add_byte(out, '"');
}

void git_config_add(struct buffer *out, const struct git_setting *setting)
{
    if (setting->subsection != NULL) {
        buffer_printf(out, "[%s ", setting->section);
        add_quoted(out, setting->subsection);
        buffer_add_string(out, "]\n");
    } else if (setting->section[0] != '\0') {
        buffer_printf(out, "[%s]\n", setting->section);
    }
    buffer_printf(out, "\t%s", setting->name);
    if (setting->value != NULL) {
        buffer_add_string(out, " = ");
        add_quoted(out, setting->value);
    }
    buffer_add_byte(out, '\n');
}
