/* A provider's answer to a request for tokens, from which a login takes its bearer token. */
#include "fuzz.h"

#include "base/text.h"
#include "service/login.h"

void fuzz_one(struct span input)
{
    json_auto_t *answer = parse(input, 0);
    SCOPED(login) login = {json_pack("{s:s}", "client_id", "people")};
    if (!passes(login_accept(&login, answer, &error))) {
        REQUIRE(login_text(&login, "token")[0] == '\0');
        return;
    }
    /* It goes into an HTTP header. */
    REQUIRE(text_is_made_of(login_text(&login, "token"), TEXT_ALNUM "-_."));
    const json_int_t due = json_integer_value(json_object_get(login.record, "refresh_at"));
    REQUIRE(due > NOW && due <= json_integer_value(json_object_get(login.record, "expires_at")));
}
