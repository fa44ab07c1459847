/* A file of webhook secrets. Each one signs once, and no error quotes one. */
#include "fuzz.h"

#include "webhook/signature.h"

enum {
    SIGNATURE_LEN = 47
};

void fuzz_one(struct span input)
{
    SCOPED(buffer) keys = {0};
    SCOPED(buffer) header = {0};
    if (!passes(signature_parse_secrets(input, &keys, &error))) {
        const char *prefix = strstr(error.message, WEBHOOK_SECRET_PREFIX);
        REQUIRE(prefix == NULL || strchr(":", prefix[strlen(WEBHOOK_SECRET_PREFIX)]) != NULL);
        return;
    }
    size_t count = 0;
    for (struct span rest = buffer_span(&keys), key; span_take_framed(&rest, &key); count++)
        REQUIRE(key.len >= 24 && key.len <= 64);
    signature_write(&header, buffer_span(&keys), "msg_1", NOW, input);
    REQUIRE(header.len + (count > 0) == count * (SIGNATURE_LEN + 1));
}
