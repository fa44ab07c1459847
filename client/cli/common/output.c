#include "cli/common/output.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/inner/session.h"
#include "scope/scope.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

enum {
    COLUMNS_MAX = 10,
    COLUMN_GAP = 2
};

remit_status output_text(const struct buffer *text, remit_error *err)
{
    TRY(buffer_check(text, err));
    if (!file_write_fd(STDOUT_FILENO, buffer_span(text)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write to standard output");
    return REMIT_OK;
}

PRINTF(2, 0) static void add_escaped(struct buffer *out, const char *format, va_list arguments)
{
    char *raw = NULL;
    if (vasprintf(&raw, format, arguments) < 0) {
        out->failed = true;
        return;
    }
    text_escape(out, raw);
    string_clear(&raw);
}

remit_status output_line(remit_error *err, const char *format, ...)
{
    SCOPED(buffer) line = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&line, format, arguments);
    va_end(arguments);
    buffer_add_byte(&line, '\n');
    return output_text(&line, err);
}

remit_status output_json(const json_t *value, remit_error *err)
{
    SCOPED_STRING json = NULL;
    TRY(document_to_string(value, &json, err));
    SCOPED(buffer) line = {0};
    text_escape(&line, json);
    buffer_add_byte(&line, '\n');
    return output_text(&line, err);
}

remit_status output_add_status(json_t *result, remit_status status, remit_error *err)
{
    TRY(document_set_text(result, "status", remit_status_name(status), err));
    if (status == REMIT_OK)
        return REMIT_OK;
    if (status == REMIT_DENIED && err->os_error != 0)
        TRY(document_set_text(result, "cause", remit_error_cause(err), err));
    return document_set_text(result, "reason", err->message, err);
}

remit_status output_field(const char *key, const char *text, bool as_json, remit_error *err)
{
    json_auto_t *result = json_pack("{s:s}", key, text);
    if (as_json)
        return output_json(result, err);
    return output_line(err, "%s", text);
}

PRINTF(2, 0) static void print_to_stderr(const char *prefix, const char *format, va_list arguments)
{
    remit_error escaped;
    error_format(&escaped, format, arguments);
    (void)fprintf(stderr, "remit: %s%s\n", prefix, escaped.message);
}

void output_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_to_stderr("warning: ", format, arguments);
    va_end(arguments);
}

void output_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_to_stderr("", format, arguments);
    va_end(arguments);
}

void output_notice(const char *message, void *context)
{
    (void)context;
    if (!inner_leaves_stderr())
        (void)fprintf(stderr, "remit: %s\n", message);
}

void table_add(struct table *table, const char *format, ...)
{
    SCOPED(buffer) cell = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&cell, format, arguments);
    va_end(arguments);
    if (table->cells == NULL)
        table->cells = json_array();
    table->failed |=
        cell.failed || json_array_append_new(table->cells, json_string(buffer_text(&cell))) != 0;
}

static void add_entries(struct table *table, const json_t *holder, enum effect effect)
{
    const json_t *object = json_object_get(holder, effect_name(effect));
    SCOPED(scope) scope = {0};
    table->failed |= object != NULL && scope_parse(object, effect, &scope, NULL) != REMIT_OK;
    if (effect == EFFECT_ALLOW && scope.count == 0) {
        table_add(table, "allow");
        table_add(table, "nothing");
    }
    SCOPE_FOREACH(entry, &scope) {
        SCOPED(buffer) text = {0};
        entry_describe(&text, entry);
        table_add(table, "%s %s", effect_name(effect), kind_name(entry->kind));
        table_add(table, "%s", buffer_text(&text));
    }
}

void table_add_scope(struct table *table, const json_t *holder)
{
    add_entries(table, holder, EFFECT_ALLOW);
    add_entries(table, holder, EFFECT_DENY);
}

void table_add_time(struct table *table, const char *time, bool exact)
{
    int64_t when = 0;
    if (time_parse(time, &when, NULL) != REMIT_OK)
        table_add(table, "-");
    else if (exact)
        table_add(table, "%s (%s)", time, time_relative(when, clock_now()).text);
    else
        table_add(table, "%s", time_relative(when, clock_now()).text);
}

static size_t shown_width(const json_t *cell)
{
    size_t width = 0;
    for (struct span rest = span_of(json_string_value(cell)); rest.len > 0;) {
        int columns = wcwidth((wchar_t)text_next(&rest));
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

remit_status table_print(const struct table *table, remit_error *err)
{
    if (table->columns == 0 || table->columns > COLUMNS_MAX)
        return FAIL_INPUT(err, "a table has 1 to %d columns", COLUMNS_MAX);
    /* Only wcwidth depends on it, and the cells are UTF-8 whatever the user's locale is. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    size_t widths[COLUMNS_MAX] = {0};
    for (size_t i = 0; i < json_array_size(table->cells); i++) {
        size_t width = shown_width(json_array_get(table->cells, i));
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }

    SCOPED(buffer) text = {.failed = table->failed};
    for (size_t i = 0; i < json_array_size(table->cells); i++) {
        const json_t *cell = json_array_get(table->cells, i);
        size_t column = i % table->columns;
        buffer_add_string(&text, json_string_value(cell));
        if (column + 1 < table->columns) {
            buffer_printf(&text, "%*s", (int)(widths[column] - shown_width(cell) + COLUMN_GAP), "");
            continue;
        }
        while (text.len > 0 && text.data[text.len - 1] == ' ')
            buffer_truncate(&text, text.len - 1);
        buffer_add_byte(&text, '\n');
    }
    return output_text(&text, err);
}

void table_clear(struct table *table)
{
    json_decref(table->cells);
}

remit_status output_list(const json_t *items, const struct column columns[], bool as_json,
                         remit_error *err)
{
    for (size_t i = 0; as_json && i < json_array_size(items); i++)
        TRY(output_json(json_array_get(items, i), err));
    if (as_json)
        return REMIT_OK;

    SCOPED(table) table = {0};
    for (; columns[table.columns].heading != NULL; table.columns++)
        table_add(&table, "%s", columns[table.columns].heading);
    for (size_t i = 0; i < json_array_size(items); i++) {
        for (const struct column *column = columns; column->heading != NULL; column++) {
            const char *text = field_or_dash(json_array_get(items, i), column->field);
            if (column->is_time)
                table_add_time(&table, text, false);
            else
                table_add(&table, "%s", text);
        }
    }
    return table_print(&table, err);
}

const char *field_or_dash(const json_t *object, const char *key)
{
    return document_text(object, key)[0] != '\0' ? document_text(object, key) : "-";
}
