#include "adapters/mcp/http/headers.h"

#include "base/base64.h"

#define ENCODED_START "=?base64?"
#define ENCODED_END "?="

void headers_clear(struct headers *headers)
{
    for (const struct curl_slist *header = headers->list; header != NULL; header = header->next)
        explicit_bzero(header->data, strlen(header->data));
    curl_slist_free_all(headers->list);
    *headers = (struct headers){0};
}

void headers_add(struct headers *headers, const char *name, const char *value)
{
    SCOPED(buffer) line = {0};
    /* To libcurl, "NAME:" removes a header, and "NAME;" is an empty one. */
    buffer_printf(&line, "%s%s%s", name, value[0] != '\0' ? ": " : ";", value);
    struct curl_slist *list = NULL;
    if (!line.failed && strpbrk(line.data, "\r\n") == NULL)
        list = curl_slist_append(headers->list, line.data);
    if (list != NULL)
        headers->list = list;
    else
        headers->failed = true;
}

static bool is_plain(struct span text)
{
    for (size_t i = 0; i < text.len; i++) {
        const unsigned char byte = (unsigned char)text.data[i];
        if (byte < ' ' || byte > '~' || (byte == ' ' && (i == 0 || i + 1 == text.len)))
            return false;
    }
    return !string_starts(text.data, ENCODED_START) || !string_ends(text.data, ENCODED_END);
}

void headers_add_json(struct headers *headers, const char *name, const json_t *value)
{
    SCOPED(buffer) text = {0};
    const struct span string = {json_string_value(value), json_string_length(value)};
    if (json_is_number(value) || json_is_boolean(value) || document_verbatim_text(value) != NULL) {
        document_write(&text, value);
    } else if (string.data == NULL) {
        return;
    } else if (is_plain(string)) {
        buffer_add(&text, string.data, string.len);
    } else {
        buffer_add_string(&text, ENCODED_START);
        base64_encode_standard(&text, string.data, string.len);
        buffer_add_string(&text, ENCODED_END);
    }
    headers->failed |= text.failed;
    headers_add(headers, name, buffer_text(&text));
}
