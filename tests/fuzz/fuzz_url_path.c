/* A request's path: what is judged is what is sent, and libcurl finds nothing to resolve in it. */
#include "fuzz.h"

#include "scope/url_path.h"

#include <curl/curl.h>

static void require_curl_keeps(const char *sent)
{
    SCOPED(buffer) text = {0};
    SCOPED(buffer) again = {0};
    SCOPED(buffer) judged = {0};
    CURLU *url = curl_url();
    char *path = NULL;
    buffer_printf(&text, "https://a.test%s", sent);
    REQUIRE(curl_url_set(url, CURLUPART_URL, text.data, 0) == CURLUE_OK);
    REQUIRE(curl_url_get(url, CURLUPART_PATH, &path, 0) == CURLUE_OK);
    OK(url_path_normalize(span_of(path), false, &again, &error));
    OK(url_path_normalize(span_of(sent), false, &judged, &error));
    REQUIRE(string_equal(again.data, judged.data));
    curl_free(path);
    curl_url_cleanup(url);
}

static void require_same_form(const struct buffer *text, bool in_rule, const struct buffer *judged)
{
    SCOPED(buffer) again = {0};
    OK(url_path_normalize(span_of(buffer_text(text)), in_rule, &again, &error));
    REQUIRE(string_equal(buffer_text(&again), buffer_text(judged)));
}

void fuzz_one(struct span input)
{
    SCOPED_STRING text = expand(input);
    const struct span typed = {text, strcspn(text, "?#")};
    SCOPED(buffer) judged = {0};
    SCOPED(buffer) rule = {0};
    SCOPED(buffer) sent = {0};
    /* Escaping may triple the length. */
    if (text[0] != '/' || typed.len > URL_PATH_MAX / 3 ||
        !passes(url_path_normalize(typed, false, &judged, &error)))
        return;
    url_path_write(typed, &sent);
    require_same_form(&judged, false, &judged);
    require_same_form(&sent, false, &judged);
    require_curl_keeps(sent.data);
    REQUIRE(strstr(sent.data, "//") == NULL && strstr(sent.data, "/../") == NULL &&
            strpbrk(sent.data, " \t\r\n\\;?#") == NULL);

    /* The rule that a denial advises permits the request, and as a deny refuses it. */
    OK(url_path_normalize(buffer_span(&judged), true, &rule, &error));
    require_same_form(&rule, true, &rule);
    REQUIRE(url_path_is_within(judged.data, buffer_text(&rule)));
    REQUIRE(url_path_may_be_within(judged.data, buffer_text(&rule), false));
}
