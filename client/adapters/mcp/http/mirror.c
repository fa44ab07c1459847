#include "adapters/mcp/http/mirror.h"

#include "adapters/mcp/link.h"
#include "adapters/mcp/methods.h"
#include "base/text.h"

#include <strings.h>

#define ANNOTATION "x-mcp-header"

enum {
    TOOLS_MAX = 4096,
    HEADERS_MAX = 256
};

const json_t *mirror_version(const json_t *message)
{
    return json_object_get(message_param(message, "_meta"), META_VERSION);
}

static size_t count_annotations(json_t *value)
{
    size_t count = json_is_string(json_object_get(value, ANNOTATION));
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
        count += count_annotations(member);
    for (size_t i = 0; i < json_array_size(value); i++)
        count += count_annotations(json_array_get(value, i));
    return count;
}

static bool is_valid(const json_t *property, json_t *paths)
{
    static const char *const types[] = {"string", "integer", "boolean", NULL};
    const char *name = document_text(property, ANNOTATION);
    const char *other = NULL;
    const json_t *path = NULL;
    json_object_foreach(paths, other, path)
        if (strcasecmp(name, other) == 0)
            return false;
    return text_is_made_of(name, TEXT_ALNUM "!#$%&'*+-.^_`|~") &&
           !document_has_nul(json_object_get(property, ANNOTATION)) &&
           string_among(document_text(property, "type"), types);
}

/* Gives `paths`, by header, the keys that lead to each valid annotation through `properties`. */
static void find_paths(const json_t *schema, json_t *path, json_t *paths)
{
    const char *key = NULL;
    json_t *property = NULL;
    json_object_foreach(json_object_get(schema, "properties"), key, property) {
        if (json_object_size(paths) >= HEADERS_MAX ||
            json_array_append_new(path, json_string(key)) != 0)
            return;
        if (is_valid(property, paths))
            json_object_set_new(paths, document_text(property, ANNOTATION), json_copy(path));
        find_paths(property, path, paths);
        json_array_remove(path, json_array_size(path) - 1);
    }
}

static bool note_tool(json_t *mirrored, const json_t *tool)
{
    json_t *schema = json_object_get(tool, "inputSchema");
    json_auto_t *path = json_array();
    json_auto_t *paths = json_object();
    find_paths(schema, path, paths);
    json_object_del(mirrored, document_text(tool, "name"));
    if (json_object_size(paths) != count_annotations(schema))
        return false;
    return json_object_size(paths) == 0 ||
           (json_object_size(mirrored) < TOOLS_MAX &&
            json_object_set(mirrored, document_text(tool, "name"), paths) == 0);
}

void mirror_note_tools(json_t *mirrored, json_t *tools, void (*notify)(const char *message))
{
    for (size_t i = json_array_size(tools); i-- > 0;) {
        const json_t *tool = json_array_get(tools, i);
        if (note_tool(mirrored, tool))
            continue;
        remit_error notice;
        error_set(&notice, REMIT_INVALID_INPUT, 0,
                  "the tool \"%.200s\" is left out, because of an invalid " ANNOTATION,
                  document_text(tool, "name"));
        notify(notice.message);
        json_array_remove(tools, i);
    }
}

static void add_arguments(struct headers *headers, json_t *paths, const json_t *arguments)
{
    const char *header = NULL;
    const json_t *path = NULL;
    json_object_foreach(paths, header, path) {
        const json_t *value = arguments;
        for (size_t i = 0; i < json_array_size(path); i++)
            value = json_object_get(value, json_string_value(json_array_get(path, i)));
        SCOPED(buffer) name = {0};
        buffer_printf(&name, "Mcp-Param-%s", header);
        headers->failed |= name.failed;
        headers_add_json(headers, buffer_text(&name), value);
    }
}

void mirror_add_headers(struct headers *headers, const json_t *mirrored, const json_t *message)
{
    static const char *const named_by[][2] = {
        {"tools/call", "name"},  {"prompts/get", "name"},    {"resources/read", "uri"},
        {"tasks/get", "taskId"}, {"tasks/update", "taskId"}, {"tasks/cancel", "taskId"}};
    headers_add_json(headers, "MCP-Protocol-Version", mirror_version(message));
    headers_add_json(headers, "Mcp-Method", json_object_get(message, "method"));
    for (size_t i = 0; i < COUNT(named_by); i++)
        if (message_is(message, named_by[i][0]))
            headers_add_json(headers, "Mcp-Name", message_param(message, named_by[i][1]));
    if (message_is(message, "tools/call")) {
        const char *tool = document_text(json_object_get(message, "params"), "name");
        add_arguments(headers, json_object_get(mirrored, tool),
                      message_param(message, "arguments"));
    }
}
