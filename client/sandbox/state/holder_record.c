/* The record of a holder: the tokens that it serves. */
#include "sandbox/state/holders.h"

#include "base/file.h"
#include "base/lock.h"
#include "sandbox/state/succession.h"
#include "token/prefix.h"

#include <fcntl.h>
#include <stdio.h>

#define NEW_RECORD HOLDER_RECORD ".new"

remit_status holder_read_record(int directory, json_t **out, remit_error *err)
{
    SCOPED(buffer) text = {0};
    SCOPED_FD fd = openat(directory, HOLDER_RECORD, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read %s", HOLDER_RECORD);
    TRY(file_read_fd(fd, DOCUMENT_MAX, &text, err));
    return document_parse_object(buffer_span(&text), out, err);
}

bool holder_record_has(const json_t *record, const char *grant)
{
    return document_has_text(json_object_get(record, "grants"), grant);
}

static remit_status add_once(json_t *record, const char *key, const char *text, remit_error *err)
{
    json_t *array = json_object_get(record, key);
    return document_has_text(array, text) ? REMIT_OK
                                          : document_append(array, json_string(text), err);
}

/* Of an earlier token only the hops are kept, so that a long line's record stays small. */
static remit_status add_prefixes(const struct parsed_token *parsed, json_t *record,
                                 remit_error *err)
{
    const struct macaroon *token = &parsed->bundle.macaroons[0];
    TRY(document_set(record, "prefixes", json_array(), err));
    struct prefix prefix;
    prefix_start(token, &prefix);
    for (size_t i = 0; i < token->count; i++) {
        prefix_extend(&prefix, &token->caveats[i]);
        TRY(add_once(record, "prefixes", prefix.id, err));
        if (i > parsed->claims.seal.index)
            TRY(add_once(record, "hops", prefix.id, err));
    }
    return REMIT_OK;
}

static remit_status add_token(json_t *record, const struct parsed_token *token, remit_error *err)
{
    const struct claims *claims = &token->claims;
    if (claims->expiry > json_integer_value(json_object_get(record, "expiry")))
        TRY(document_set(record, "expiry", json_integer(claims->expiry), err));
    TRY(document_set(record, "grant", json_string(claims->grant_id), err));
    TRY(document_set(record, "user", json_string(claims->user), err));
    TRY(document_set(record, "task", json_string(claims->task), err));
    TRY(document_set(record, "rules", sealed_rules(token), err));
    TRY(add_once(record, "grants", claims->grant_id, err));
    TRY(add_once(record, "keys", claims->key_id, err));
    TRY(add_once(record, "keys", claims->seal.key_id, err));
    return add_prefixes(token, record, err);
}

/* It need not outlast a crash, so it is spared the sync. */
remit_status holder_write_record(int directory, json_t *record, const struct parsed_token *token,
                                 remit_error *err)
{
    SCOPED(buffer) text = {0};
    TRY(add_token(record, token, err));
    document_write(&text, record);
    TRY(buffer_check(&text, err));
    SCOPED_FD fd =
        openat(directory, NEW_RECORD, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || !file_write_fd(fd, buffer_span(&text)) ||
        renameat(directory, NEW_RECORD, directory, HOLDER_RECORD) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %s", HOLDER_RECORD);
    return REMIT_OK;
}

remit_status holder_add_token(int directory, const remit_token *token, bool *is_earlier,
                              remit_error *err)
{
    SCOPED_FD lock = openat(directory, ".", O_RDONLY | O_CLOEXEC);
    json_auto_t *record = NULL;
    json_auto_t *rules = sealed_rules(token_parsed(token));
    if (rules == NULL)
        return FAIL_MEMORY(err);
    if (!lock_exclusive(lock))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock the token's directory");
    TRY(holder_read_record(directory, &record, err));
    const json_t *before = json_object_get(record, "rules");
    *is_earlier = holder_record_has(record, token_claims(token)->grant_id);
    if (*is_earlier && json_equal(rules, before))
        return REMIT_OK;
    if (!sealed_rules_cover(rules, before))
        return FAIL(err, REMIT_CONFLICT, HOLDER_REPLACED);
    return holder_write_record(directory, record, token_parsed(token), err);
}
