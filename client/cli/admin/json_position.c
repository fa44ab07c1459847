#include "cli/admin/json_position.h"

#include "base/text.h"

enum {
    DEPTH_MAX = 6,      /* no finding is deeper */
    JSON_PATH_MAX = 512 /* or has a longer path */
};

struct json_scanner {
    struct span rest;
    int line;
    int column;
    struct buffer path;
    json_t *positions; /* [line, column] by JSON path */
    bool failed;
};

static void json_scanner_clear(struct json_scanner *scanner)
{
    buffer_clear(&scanner->path);
    json_decref(scanner->positions);
}

static void advance(struct json_scanner *scanner, size_t len)
{
    struct span taken = {0};
    scanner->failed |= !span_take(&scanner->rest, len, &taken);
    while (taken.len > 0) {
        const bool ends_line = text_next(&taken) == '\n';
        scanner->line += ends_line;
        scanner->column = ends_line ? 1 : scanner->column + 1;
    }
}

/* The text is valid JSON, so commas and colons can be skipped. Returns the next byte. */
static char skip_separators(struct json_scanner *scanner)
{
    while (scanner->rest.len > 0 && strchr(TEXT_SPACE ",:", scanner->rest.data[0]) != NULL)
        advance(scanner, 1);
    scanner->failed |= scanner->rest.len == 0;
    return *(scanner->failed ? "" : scanner->rest.data);
}

/* Takes the text of one value or key, with all that is nested in it. */
static struct span take_value(struct json_scanner *scanner)
{
    struct span value = {scanner->rest.data, 0};
    bool in_string = false;
    for (int depth = 0; value.len < scanner->rest.len; value.len++) {
        const char byte = value.data[value.len];
        if (!in_string && depth == 0 && strchr(TEXT_SPACE ",:]}", byte) != NULL)
            break;
        if (byte == '"')
            in_string = !in_string;
        else if (byte == '\\')
            value.len++;
        else if (!in_string)
            depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
    }
    advance(scanner, value.len);
    return value;
}

static void scan_value(struct json_scanner *scanner, int depth)
{
    const char opening = skip_separators(scanner);
    if (depth == DEPTH_MAX || scanner->path.len > JSON_PATH_MAX ||
        (opening != '{' && opening != '[')) {
        take_value(scanner);
        return;
    }
    const size_t parent = scanner->path.len;
    advance(scanner, 1);
    for (size_t index = 0; strchr("]}", skip_separators(scanner)) == NULL; index++) {
        json_t *position = json_pack("[i,i]", scanner->line, scanner->column);
        json_auto_t *key = NULL;
        if (opening == '{')
            scanner->failed |= document_parse(take_value(scanner), 0, &key, NULL) != REMIT_OK;
        if (key != NULL)
            buffer_printf(&scanner->path, "%s%s", depth > 0 ? "." : "", json_string_value(key));
        else
            buffer_printf(&scanner->path, "[%zu]", index);
        scanner->failed |=
            json_object_set_new(scanner->positions, scanner->path.data, position) != 0;
        scan_value(scanner, depth + 1);
        buffer_truncate(&scanner->path, parent);
    }
    advance(scanner, 1);
}

/* A path that is not in the file gets the position of its nearest parent. */
static const json_t *find_position(const json_t *positions, const char *path)
{
    for (size_t len = strlen(path); len > 0; len--)
        if (strchr(".[", path[len]) != NULL && json_object_getn(positions, path, len) != NULL)
            return json_object_getn(positions, path, len);
    return NULL;
}

remit_status json_position_add(struct span text, json_t *findings, remit_error *err)
{
    SCOPED(json_scanner) scanner = {text, 1, 1, .positions = json_object()};
    span_skip(&scanner.rest, TEXT_BYTE_ORDER_MARK);
    scan_value(&scanner, 0);
    if (scanner.failed || scanner.path.failed)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        const json_t *position = find_position(scanner.positions, document_text(finding, "place"));
        const json_int_t line =
            position != NULL ? json_integer_value(json_array_get(position, 0)) : 1;
        const json_int_t column =
            position != NULL ? json_integer_value(json_array_get(position, 1)) : 1;
        TRY(document_set(finding, "line", json_integer(line), err));
        TRY(document_set(finding, "column", json_integer(column), err));
    }
    return REMIT_OK;
}
