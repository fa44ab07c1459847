/* Whether a verified token still has any authority. It is asked anew for every action. */
#include "verify/receipt.h"

#include "base/clock.h"
#include "state/revocations.h"
#include "token/prefix.h"

/* Every prefix is looked up, because another library may have ended a hop anywhere. */
static remit_status refuse_revoked(const struct held *held, const struct revocation_list *list,
                                   remit_error *err)
{
    const char *grant = held->claims.grant_id;
    const struct macaroon *token = &held->bundle.macaroons[0];
    bool found = false;
    TRY(revocation_list_has(list, grant, NULL, &found, err));
    if (!found)
        return REMIT_OK;
    TRY(revocation_list_has(list, grant, "", &found, err));
    if (found)
        return FAIL(err, REMIT_DENIED,
                    "the token is denied: its grant %s was revoked. It needs a new token", grant);

    struct prefix prefix;
    prefix_start(token, &prefix);
    for (size_t i = 0; i < token->count; i++) {
        prefix_extend(&prefix, &token->caveats[i]);
        TRY(revocation_list_has(list, grant, prefix.id, &found, err));
        if (found)
            return FAIL(
                err, REMIT_DENIED,
                "the token is denied: its hop %s, at caveat %zu, was revoked. It needs a new token",
                prefix.id, i + 1);
    }
    return REMIT_OK;
}

remit_status decide_alive(const remit_token *token, remit_error *err)
{
    const struct claims *claims = &token->held.claims;
    SCOPED(revocation_list) list = {.fd = -1};
    TRY_AT(error_recast(revocation_list_open(token->verifier->home, &list, err), REMIT_DENIED, err),
           err, "the token is denied, because this host cannot tell whether it was revoked");

    /* A clock that is set back must not revive a token whose revocation has left the list. */
    const int64_t clock = clock_now();
    const int64_t now = list.mark.time > clock ? list.mark.time : clock;
    TRY(claims_check_expiry(claims, now, err));
    TRY(error_recast(refuse_revoked(&token->held, &list, err), REMIT_DENIED, err));
    /* By its signed time alone, a list from a clock that is ahead would stay fresh for too long. */
    const int64_t dated = list.written_at < list.mark.time ? list.written_at : list.mark.time;
    if (clock - dated > list.mark.stale_after)
        return FAIL(err, REMIT_DENIED,
                    "the token is denied: this host's revocation list is stale. It dates from %s, "
                    "and the limit is %s; remitd, or remit sync on a tool host, must be running",
                    time_format(dated).text, duration_format(list.mark.stale_after).text);
    return REMIT_OK;
}
