/* Server-sent events: however a stream is cut into pieces, it gives the same messages. */
#include "fuzz.h"

#include "adapters/mcp/http/events.h"

static void read_in_pieces(struct span input, size_t size, struct buffer *out)
{
    SCOPED(events) events = {0};
    for (struct span piece;
         span_take(&input, input.len < size ? input.len : size, &piece) && piece.len > 0;)
        for (struct span data; events_next(&events, &piece, &data);) {
            REQUIRE(data.len > 0);
            buffer_add_framed(out, data);
        }
    REQUIRE(strpbrk(buffer_text(&events.last_id), "\r\n") == NULL);
    buffer_printf(out, "%lld %s", (long long)events.retry_ms, buffer_text(&events.last_id));
}

void fuzz_one(struct span input)
{
    SCOPED(buffer) whole = {0};
    read_in_pieces(input, SIZE_MAX, &whole);
    for (size_t size = 1; size <= 3; size++) {
        SCOPED(buffer) cut = {0};
        read_in_pieces(input, size, &cut);
        REQUIRE(span_equal(buffer_span(&whole), buffer_span(&cut)));
    }
}
