#include "base/password.h"

#include "base/text.h"

#include <strings.h>

enum {
    NAME_REST_MAX = 64, /* these keep the time linear */
    AUTHORITY_MAX = 4096
};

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

/* What must follow each, if anything must. */
static const struct {
    const char *text;
    bool (*follows)(struct span rest);
} signs[] = {{"://", starts_with_login},
             {"password", gives_value},
             {"passwd", gives_value},
             {"passphrase", gives_value},
             {"_pass", gives_value},
             {"secret", gives_value},
             {"token", gives_value},
             {"_auth", gives_value},
             {"apikey", gives_value},
             {"api-key", gives_value},
             {"_key", gives_value},
             {"authorization", gives_value},
             {"extraheader", gives_value},
             {"cookie", gives_value},
             {"bindpw"},
             {"password \""},
             {"private key-"},
             {"bearer "},
             {"proxy-user"},
             {"--user "},
             {"--password"},
             {"<server>"}};

static bool starts_with_sign(struct span text, size_t index)
{
    struct span front;
    return span_take(&text, strlen(signs[index].text), &front) &&
           strncasecmp(front.data, signs[index].text, front.len) == 0 &&
           (signs[index].follows == NULL || signs[index].follows(text));
}

/* Each launch does this, so the low bits of three bytes rule out most signs first. */
bool password_may_be_in(struct span text)
{
    _Static_assert(COUNT(signs) <= 32, "each has a bit");
    uint32_t having[3][32] = {{0}};
    for (size_t i = 0; i < COUNT(signs); i++)
        for (size_t place = 0; place < COUNT(having); place++)
            having[place][signs[i].text[place] & 31] |= 1U << i;
    for (; text.len >= COUNT(having); text.data++, text.len--) {
        const uint32_t possible = having[0][text.data[0] & 31] & having[1][text.data[1] & 31] &
                                  having[2][text.data[2] & 31];
        for (size_t i = 0; possible != 0 && i < COUNT(signs); i++)
            if ((possible >> i & 1) != 0 && starts_with_sign(text, i))
                return true;
    }
    return false;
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
