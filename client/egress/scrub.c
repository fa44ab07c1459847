#include "egress/scrub.h"

#include "base/secret.h"

void scrub_clear(struct scrub *scrub)
{
    buffer_clear(&scrub->text);
}

bool scrub_add_secret(struct scrub *scrub, struct span secret)
{
    if (secret.len == 0)
        return true;
    if (scrub->count == SCRUB_SECRETS_MAX)
        return false;
    scrub->secrets[scrub->count++] = secret;
    return true;
}

void scrub_whole(const struct scrub *scrub, struct buffer *text)
{
    for (size_t i = 0; i < scrub->count; i++)
        secret_overwrite(text, scrub->secrets[i]);
}

/* The length of the longest end of `text` that a secret starts with. */
static size_t possible_start(const struct scrub *scrub, struct span text)
{
    size_t longest = 0;
    for (const struct span *secret = scrub->secrets; secret < scrub->secrets + scrub->count;
         secret++)
        for (size_t len = secret->len - 1 < text.len ? secret->len - 1 : text.len; len > longest;
             len--)
            if (memcmp(text.data + text.len - len, secret->data, len) == 0)
                longest = len;
    return longest;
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
