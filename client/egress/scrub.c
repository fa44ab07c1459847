#include "egress/scrub.h"

#include "base/text.h"

#include <gnutls/gnutls.h>

/* RFC 9110's token68, of which nearly all keys are made. */
#define TOKEN68 TEXT_ALNUM "-._~+/="

void scrub_clear(struct scrub *scrub)
{
    buffer_clear(&scrub->text);
}

static bool is_in_alphabet(const struct scrub *scrub, char byte)
{
    return scrub->alphabet[(unsigned char)byte];
}

bool scrub_add_secret(struct scrub *scrub, struct span secret)
{
    if (secret.len == 0)
        return true;
    if (scrub->count == SCRUB_SECRETS_MAX || secret.len < sizeof(uint64_t))
        return false;
    scrub->secrets[scrub->count++] = secret;
    if (secret.len > scrub->longest)
        scrub->longest = secret.len;
    for (const char *byte = TOKEN68; *byte != '\0'; byte++)
        scrub->alphabet[(unsigned char)*byte] = true;
    bool fits = true;
    for (size_t i = 0; i < secret.len; i++)
        fits &= is_in_alphabet(scrub, secret.data[i]);
    for (size_t byte = 0; !fits && byte < COUNT(scrub->alphabet); byte++)
        scrub->alphabet[byte] = byte != '\r' && byte != '\n';
    return true;
}

static uint64_t word_at(const char *bytes)
{
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The time that memmem() takes would show which bytes the secret has. */
static void overwrite(const struct scrub *scrub, struct span secret, char *text, size_t len)
{
    const size_t tail = secret.len - sizeof(uint64_t);
    const uint64_t first = word_at(secret.data);
    const uint64_t last = word_at(secret.data + tail);
    for (size_t at = 0; at + secret.len <= len; at++) {
        char *start = text + at;
        if (!is_in_alphabet(scrub, start[secret.len - 1]))
            at += secret.len - 1;
        else if (((word_at(start) ^ first) | (word_at(start + tail) ^ last)) == 0 &&
                 gnutls_memcmp(start, secret.data, secret.len) == 0)
            memset(start, '*', secret.len);
    }
}

void scrub_whole(const struct scrub *scrub, struct buffer *text)
{
    for (size_t i = 0; i < scrub->count; i++)
        overwrite(scrub, scrub->secrets[i], text->data, text->len);
}

/* Holding back only what a secret does start with would confirm a guess, byte by byte. */
static size_t possible_start(const struct scrub *scrub, struct span text)
{
    size_t len = 0;
    while (len < text.len && len + 1 < scrub->longest &&
           is_in_alphabet(scrub, text.data[text.len - len - 1]))
        len++;
    return len;
}

bool scrub_part(struct scrub *scrub, struct span *data, bool is_last)
{
    if (scrub->count == 0)
        return true;
    struct buffer *text = &scrub->text;
    if (scrub->given > 0) {
        text->len -= scrub->given;
        memmove(text->data, text->data + scrub->given, text->len + 1);
    }
    buffer_add(text, data->data, data->len);
    scrub_whole(scrub, text);
    scrub->given = text->len - (is_last ? 0 : possible_start(scrub, buffer_span(text)));
    *data = (struct span){buffer_text(text), scrub->given};
    return !text->failed;
}
