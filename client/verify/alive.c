/* Expiry and revocation, which are checked again for every action. */
#include "verify/receipt.h"

#include "base/clock.h"
#include "token/prefix.h"
#include "verify/private.h"

/* Every prefix is looked up, because another library may have ended a hop anywhere. */
static remit_status refuse_revoked(const struct parsed_token *parsed,
                                   const struct revocation_list *list, remit_error *err)
{
    const char *grant = parsed->claims.grant_id;
    const struct macaroon *token = &parsed->bundle.macaroons[0];
    bool found = false;
    TRY(revocation_list_has(list, grant, NULL, &found, err));
    if (!found)
        return REMIT_OK;
    TRY(revocation_list_has(list, grant, "", &found, err));
    if (found)
        return error_set_cause(
            FAIL(err, REMIT_DENIED,
                 "the token is denied: its grant %s was revoked. It needs a new token", grant),
            CAUSE_REVOKED, err);

    struct prefix prefix;
    prefix_start(token, &prefix);
    for (size_t i = 0; i < token->count; i++) {
        prefix_extend(&prefix, &token->caveats[i]);
        TRY(revocation_list_has(list, grant, prefix.id, &found, err));
        if (found)
            return error_set_cause(FAIL(err, REMIT_DENIED,
                                        "the token is denied: its hop %s was revoked. It needs a "
                                        "new token. See caveat %zu",
                                        prefix.id, i + 1),
                                   CAUSE_REVOKED, err);
    }
    return REMIT_OK;
}

static bool recall_checked_list(remit_token *token, struct checked_list *out)
{
    if (!trylock_acquire(&token->lock))
        return false;
    const bool is_current = file_version_equal(&token->checked_list.version, &out->version);
    if (is_current)
        *out = token->checked_list;
    trylock_release(&token->lock);
    return is_current;
}

/* A clock that is set back must not revive a token whose revocation has left the list. */
static remit_status refuse_expired(const remit_token *token, const struct feed_state *mark,
                                   remit_error *err)
{
    const int64_t clock = clock_now();
    return claims_check_expiry(&token->parsed.claims, mark->time > clock ? mark->time : clock, err);
}

/* The list is searched again only when it has changed. */
static remit_status check_revocations(remit_token *token, bool may_be_expired,
                                      struct checked_list *out, remit_error *err)
{
    out->version = file_version_read(token->verifier->revocations_path);
    if (recall_checked_list(token, out))
        return may_be_expired ? REMIT_OK : refuse_expired(token, &out->mark, err);

    SCOPED(revocation_list) list = {.fd = -1};
    const remit_status opened =
        error_recast(revocation_list_open(token->verifier->home, &list, err), REMIT_DENIED, err);
    TRY_AT(error_set_cause(opened, CAUSE_STALE, err), err,
           "the token is denied, because this host cannot tell whether it was revoked");
    if (!may_be_expired)
        TRY(refuse_expired(token, &list.mark, err));
    TRY(error_recast(refuse_revoked(&token->parsed, &list, err), REMIT_DENIED, err));
    out->mark = list.mark;
    out->written_at = list.written_at;
    if (trylock_acquire(&token->lock)) {
        token->checked_list = *out;
        trylock_release(&token->lock);
    }
    return REMIT_OK;
}

remit_status decide_not_revoked(const remit_token *token, remit_error *err)
{
    return check_revocations((remit_token *)token, true, &(struct checked_list){0}, err);
}

remit_status decide_alive(const remit_token *token, remit_error *err)
{
    struct checked_list list;
    TRY(check_revocations((remit_token *)token, false, &list, err));
    /* By its signed time alone, a list from a clock that is ahead would stay fresh for too long. */
    const int64_t dated = list.written_at < list.mark.time ? list.written_at : list.mark.time;
    if (clock_now() - dated > list.mark.stale_after)
        return error_set_cause(
            FAIL(err, REMIT_DENIED,
                 "the token is denied: this host's revocation list is stale. It dates from %s, "
                 "and the limit is %s; remitd, or remit sync on a tool host, must be running",
                 time_format(dated).text, duration_format(list.mark.stale_after).text),
            CAUSE_STALE, err);
    return REMIT_OK;
}
