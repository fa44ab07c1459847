/* A harness's settings, as JSON with comments, TOML and dotenv. */
#include "fuzz.h"

#include "adapters/profile/formats.h"

void fuzz_one(struct span input)
{
    static const char *const names[] = {"a.toml", ".env", "a.json"};
    json_auto_t *strict = NULL;
    const bool is_json = passes(document_parse_object(input, &strict, &error));
    for (size_t i = 0; i < COUNT(names); i++) {
        json_auto_t *settings = NULL;
        SCOPED(buffer) text = {0};
        const bool is_read = passes(format_parse(names[i], input, &settings, &error));
        if (is_json && string_ends(names[i], ".json"))
            REQUIRE(is_read && json_equal(settings, strict));
        if (!is_read)
            continue;
        document_write(&text, settings);
        REQUIRE(json_is_object(settings) && !text.failed);
    }
}
