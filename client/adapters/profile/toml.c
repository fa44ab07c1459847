/* As much of TOML as finding a string by its key takes. The harness itself judges the rest. */
#include "adapters/profile/formats.h"

#include "base/text.h"

enum {
    DEPTH_MAX = 32
};

/* `at` is in NUL-terminated UTF-8. */
struct toml {
    const char *at;
    bool is_out_of_memory;
};

static bool take(struct toml *in, const char *text)
{
    const bool is_there = string_starts(in->at, text);
    in->at += is_there ? strlen(text) : 0;
    return is_there;
}

static void skip_spaces(struct toml *in)
{
    in->at += strspn(in->at, " \t");
}

static void skip_blank_lines(struct toml *in)
{
    for (in->at += strspn(in->at, TEXT_SPACE); *in->at == '#';) {
        in->at += strcspn(in->at, "\n");
        in->at += strspn(in->at, TEXT_SPACE);
    }
}

/* An escape that no address or key would hold stays as it is written. */
static void read_escape(struct toml *in, struct buffer *out)
{
    const char *blank = in->at + strspn(in->at, " \t\r");
    if (*blank == '\n')
        in->at = blank + strspn(blank, TEXT_SPACE);
    else if (*in->at == '"' || *in->at == '\\')
        buffer_add(out, in->at++, 1);
    else
        buffer_add_byte(out, '\\');
}

static bool read_string(struct toml *in, struct buffer *out)
{
    const char quote[] = {*in->at, *in->at, *in->at, '\0'};
    const bool is_long = take(in, quote);
    const char *end = is_long ? quote : quote + 2;
    if (!is_long)
        in->at++;
    else if (!take(in, "\r\n"))
        take(in, "\n");
    /* A long string may end in quotes of its own. */
    while (!string_starts(in->at, end) || (is_long && in->at[3] == quote[0])) {
        if (*in->at == '\0' || (*in->at == '\n' && !is_long))
            return false;
        if (quote[0] == '"' && take(in, "\\"))
            read_escape(in, out);
        else
            buffer_add(out, in->at++, 1);
    }
    in->is_out_of_memory |= out->failed;
    return take(in, end);
}

static json_t *enter(struct toml *in, json_t *table, const char *name)
{
    if (!json_is_object(json_object_get(table, name)))
        in->is_out_of_memory |= json_object_set_new(table, name, json_object()) != 0;
    return json_object_get(table, name);
}

/* Reads a.b.c: moves `table` to a.b, and leaves c in `name`. */
static bool read_key(struct toml *in, json_t **table, struct buffer *name)
{
    for (int depth = 0; depth < DEPTH_MAX; depth++) {
        skip_spaces(in);
        buffer_truncate(name, 0);
        const size_t len = strspn(in->at, TEXT_ALNUM "_-");
        buffer_add(name, in->at, len);
        in->at += len;
        if (len == 0 && ((*in->at != '"' && *in->at != '\'') || !read_string(in, name)))
            return false;
        in->is_out_of_memory |= name->failed;
        skip_spaces(in);
        if (!take(in, "."))
            return true;
        *table = enter(in, *table, buffer_text(name));
    }
    return false;
}

static bool read_pair(struct toml *in, json_t *table, int depth);
static bool read_value(struct toml *in, json_t *table, const char *name, int depth);

/* The items of an array, or the pairs of an inline table. */
static bool read_items(struct toml *in, json_t *table, const char *end, int depth)
{
    for (skip_blank_lines(in); !take(in, end); skip_blank_lines(in)) {
        if (end[0] == '}' ? !read_pair(in, table, depth) : !read_value(in, table, "", depth))
            return false;
        skip_blank_lines(in);
        if (!take(in, ","))
            return take(in, end);
    }
    return true;
}

static bool read_value(struct toml *in, json_t *table, const char *name, int depth)
{
    if (depth == DEPTH_MAX)
        return false;
    if (take(in, "{"))
        return read_items(in, enter(in, table, name), "}", depth + 1);
    if (take(in, "[")) {
        json_auto_t *ignored = json_object();
        return read_items(in, ignored, "]", depth + 1);
    }
    SCOPED(buffer) text = {0};
    if (*in->at != '"' && *in->at != '\'') {
        const struct span bare = text_trim((struct span){in->at, strcspn(in->at, ",]}#\n")});
        if (bare.len == 0)
            return false;
        buffer_add(&text, bare.data, bare.len);
        in->at = bare.data + bare.len;
    } else if (!read_string(in, &text)) {
        return false;
    }
    in->is_out_of_memory |=
        text.failed || json_object_set_new(table, name, json_string(buffer_text(&text))) != 0;
    return true;
}

static bool read_pair(struct toml *in, json_t *table, int depth)
{
    SCOPED(buffer) name = {0};
    if (!read_key(in, &table, &name) || !take(in, "="))
        return false;
    skip_spaces(in);
    return read_value(in, table, buffer_text(&name), depth);
}

/* After its bracket. The tables of an array are read as one. */
static bool read_header(struct toml *in, json_t **table)
{
    SCOPED(buffer) name = {0};
    const char *end = take(in, "[") ? "]]" : "]";
    if (!read_key(in, table, &name) || !take(in, end))
        return false;
    *table = enter(in, *table, buffer_text(&name));
    return true;
}

static remit_status fail_at(const char *start, const char *at, remit_error *err)
{
    size_t line = 1;
    for (; start < at; start++)
        line += *start == '\n';
    return FAIL_INPUT(err, "line %zu: it is not valid TOML", line);
}

remit_status format_parse_toml(struct span text, json_t *into, remit_error *err)
{
    SCOPED(buffer) copy = {0};
    if (!text_is_utf8(text))
        return FAIL_INPUT(err, "it is not UTF-8 text");
    span_skip(&text, TEXT_BYTE_ORDER_MARK);
    buffer_add(&copy, text.data, text.len);
    TRY(buffer_check(&copy, err));
    struct toml in = {buffer_text(&copy)};
    json_t *table = into;
    for (skip_blank_lines(&in); *in.at != '\0'; skip_blank_lines(&in)) {
        const bool is_header = take(&in, "[");
        table = is_header ? into : table;
        const bool is_read = is_header ? read_header(&in, &table) : read_pair(&in, table, 0);
        skip_spaces(&in);
        if (in.is_out_of_memory)
            return FAIL_MEMORY(err);
        if (!is_read || strchr("#\r\n", *in.at) == NULL)
            return fail_at(buffer_text(&copy), in.at, err);
    }
    return REMIT_OK;
}
