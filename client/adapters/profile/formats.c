#include "adapters/profile/formats.h"

#include "base/text.h"

static char *skip_string(char *at)
{
    for (at++; *at != '\0' && *at != '"'; at++)
        at += at[0] == '\\' && at[1] != '\0';
    return at + (*at == '"');
}

/* Gives NULL unless a whole comment starts here. */
static char *comment_end(char *at)
{
    if (string_starts(at, "//"))
        return at + strcspn(at, "\n");
    char *end = string_starts(at, "/*") ? strstr(at + 2, "*/") : NULL;
    return end == NULL ? NULL : end + 2;
}

/* Spaces take their place, so that an error still names the right line and column. */
static void blank_extensions(char *at)
{
    for (char *comma = NULL; *at != '\0';) {
        const char *end = comment_end(at);
        if (end != NULL) {
            for (; at < end; at++)
                *at = *at == '\n' ? '\n' : ' ';
            continue;
        }
        if (string_starts(at, "/*"))
            return;
        if (comma != NULL && (*at == '}' || *at == ']'))
            *comma = ' ';
        if (strchr(TEXT_SPACE, *at) == NULL)
            comma = *at == ',' ? at : NULL;
        at = *at == '"' ? skip_string(at) : at + 1;
    }
}

remit_status format_parse_json(struct span text, bool allows_duplicates, json_t **out,
                               remit_error *err)
{
    SCOPED(buffer) plain = {0};
    TRY(text_refuse_utf16(text, err));
    buffer_add(&plain, text.data, text.len);
    buffer_add_byte(&plain, '\n');
    TRY(buffer_check(&plain, err));
    blank_extensions(plain.data);
    const bool is_blank = text_trim(buffer_span(&plain)).len == 0;
    TRY(document_parse(is_blank ? span_of("{}") : buffer_span(&plain),
                       allows_duplicates ? DOCUMENT_ALLOW_DUPLICATES | JSON_ALLOW_NUL : 0, out,
                       err));
    return json_is_object(*out) ? REMIT_OK : FAIL_INPUT(err, "expected a JSON object");
}

static struct span dotenv_value(struct span rest)
{
    struct span value;
    if (span_skip(&rest, "\"") || span_skip(&rest, "'")) {
        span_split(&rest, rest.data[-1], &value);
        return value;
    }
    span_split(&rest, '#', &value);
    return text_trim(value);
}

static remit_status format_parse_dotenv(struct span text, json_t *into, remit_error *err)
{
    for (struct span line, name; text.len > 0;) {
        span_split(&text, '\n', &line);
        line = text_trim(line);
        span_skip(&line, "export ");
        if (!text_is_utf8(line) || span_skip(&line, "#") || !span_split(&line, '=', &name))
            continue;
        name = text_trim(name);
        const struct span value = dotenv_value(text_trim(line));
        if (json_object_setn_new(into, name.data, name.len, json_stringn(value.data, value.len)) !=
            0)
            return FAIL_MEMORY(err);
    }
    return REMIT_OK;
}

remit_status format_parse(const char *name, struct span text, json_t **out, remit_error *err)
{
    const bool is_toml = string_ends(name, ".toml");
    if (!is_toml && !string_ends(name, ".env"))
        return format_parse_json(text, true, out, err);
    TRY(text_refuse_utf16(text, err));
    *out = json_object();
    if (*out == NULL)
        return FAIL_MEMORY(err);
    return is_toml ? format_parse_toml(text, *out, err) : format_parse_dotenv(text, *out, err);
}
