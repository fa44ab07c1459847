#include "adapters/mcp/http/events.h"

#include "base/text.h"

enum {
    ID_MAX = 4096
};

void events_clear(struct events *events)
{
    buffer_clear(&events->last_id);
    buffer_clear(&events->line);
    buffer_clear(&events->id);
    buffer_clear(&events->data);
}

static void replace_text(struct buffer *buffer, struct span text)
{
    buffer_clear(buffer);
    buffer_add(buffer, text.data, text.len);
}

static void start_event(struct events *events)
{
    buffer_clear(&events->data);
    events->is_other = false;
    events->has_ended = false;
}

void events_restart(struct events *events)
{
    start_event(events);
    buffer_clear(&events->line);
    replace_text(&events->id, buffer_span(&events->last_id));
    events->follows_return = false;
}

static void read_field(struct events *events, struct span value)
{
    struct span name;
    int64_t number = 0;
    span_skip(&value, TEXT_BYTE_ORDER_MARK);
    span_split(&value, ':', &name);
    span_skip(&value, " ");
    if (span_equal(name, span_of("data"))) {
        buffer_add(&events->data, value.data, value.len);
        buffer_add_byte(&events->data, '\n');
    } else if (span_equal(name, span_of("event"))) {
        events->is_other = value.len > 0 && !span_equal(value, span_of("message"));
    } else if (span_equal(name, span_of("id")) && value.len <= ID_MAX && text_is_utf8(value)) {
        replace_text(&events->id, value);
    } else if (span_equal(name, span_of("retry")) && text_to_number(value, INT32_MAX, &number)) {
        events->retry_ms = number;
    }
}

/* A line ends with CR, LF or both, which may come in two pieces. */
static bool take_line(struct events *events, struct span *input)
{
    if (events->follows_return && input->len > 0) {
        events->follows_return = false;
        span_skip(input, "\n");
    }
    size_t len = 0;
    while (len < input->len && input->data[len] != '\n' && input->data[len] != '\r')
        len++;
    buffer_add(&events->line, input->data, len);
    *input = (struct span){input->data + len, input->len - len};
    if (input->len == 0)
        return false;
    events->follows_return = span_skip(input, "\r");
    return events->follows_return || span_skip(input, "\n");
}

bool events_next(struct events *events, struct span *input, struct span *data)
{
    if (events->has_ended)
        start_event(events);
    while (take_line(events, input) && !events->line.failed) {
        if (events->line.len > 0) {
            read_field(events, buffer_span(&events->line));
            buffer_clear(&events->line);
            continue;
        }
        replace_text(&events->last_id, buffer_span(&events->id));
        *data = text_trim(buffer_span(&events->data));
        events->has_ended = !events->is_other && data->len > 0;
        if (events->has_ended)
            return true;
        start_event(events);
    }
    return false;
}

bool events_overflow(const struct events *events, size_t limit)
{
    return events->line.failed || events->data.failed ||
           events->line.len + events->data.len > limit;
}
