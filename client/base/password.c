#include "base/password.h"

#include "base/text.h"

#include <strings.h>

enum {
    NAME_REST_MAX = 64, /* these keep the time linear */
    AUTHORITY_MAX = 4096
};

static bool skip_word(struct span *text, const char *word)
{
    const size_t len = strlen(word);
    struct span skipped;
    return text->len >= len && (text->data[0] | ' ') == (word[0] | ' ') &&
           strncasecmp(text->data, word, len) == 0 && span_take(text, len, &skipped);
}

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

/* A user's name alone may be a token, but for ssh's usual "git". */
static bool starts_with_login(struct span authority)
{
    if (span_skip(&authority, "git@"))
        return false;
    for (size_t i = 0; i < authority.len && i < AUTHORITY_MAX; i++)
        if (is_one_of(authority.data[i], "@/" TEXT_SPACE))
            return authority.data[i] == '@';
    return authority.len > AUTHORITY_MAX;
}

/* As in `_FILE = x`, `": "x"` and `>x`. */
static bool gives_value(struct span rest)
{
    size_t at = 0;
    while (at < rest.len && at < NAME_REST_MAX && is_one_of(rest.data[at], TEXT_ALNUM "_-."))
        at++;
    while (at < rest.len && at < NAME_REST_MAX && is_one_of(rest.data[at], " \t\"'"))
        at++;
    return at < rest.len && is_one_of(rest.data[at], "=:>");
}

static bool starts_with_password(struct span text)
{
    static const char *const names[] = {
        "password", "passwd", "passphrase", "_pass",         "secret",      "token", "_auth",
        "apikey",   "_key",   "api-key",    "authorization", "extraheader", "cookie"};
    /* These take their value after a blank. */
    static const char *const words[] = {"bindpw",     "password \"", "private key-", "bearer ",
                                        "proxy-user", "--user ",     "--password",   "<server>"};
    if (span_skip(&text, "://"))
        return starts_with_login(text);
    for (size_t i = 0; i < COUNT(words); i++)
        if (skip_word(&text, words[i]))
            return true;
    for (size_t i = 0; i < COUNT(names); i++)
        if (skip_word(&text, names[i]))
            return gives_value(text);
    return false;
}

bool password_may_be_in(struct span text)
{
    for (struct span skipped; text.len > 0 && !starts_with_password(text);)
        if (!span_take(&text, 1, &skipped))
            break;
    return text.len > 0;
}

void password_cut_parts(struct buffer *text, const char *open, const char *close)
{
    size_t kept = 0;
    for (size_t at = 0; at < text->len;) {
        const char *start = memmem(text->data + at, text->len - at, open, strlen(open));
        const size_t part = start != NULL ? (size_t)(start - text->data) : text->len;
        const char *end = memmem(text->data + part, text->len - part, close, strlen(close));
        memmove(text->data + kept, text->data + at, part - at);
        kept += part - at;
        at = end != NULL ? (size_t)(end - text->data) + strlen(close) : text->len;
    }
    buffer_truncate(text, kept);
}
