#include "verify/receipt.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "state/spool.h"
#include "state/uses.h"
#include "token/inspect.h"

enum {
    TARGET_MAX = PATH_MAX
};

static void write_chain(const void *context, struct buffer *out)
{
    const remit_token *token = context;
    json_auto_t *hops = inspect_hops(&token->held);
    out->failed |= hops == NULL;
    for (size_t i = 1; i < json_array_size(hops); i++) {
        const json_t *hop = json_array_get(hops, i);
        const json_t *parent =
            i > 1 ? json_object_get(json_array_get(hops, i - 1), "prefix") : NULL;
        json_auto_t *caveats = json_array();
        for (size_t at = 0; at < json_array_size(json_object_get(hop, "caveats")); at++) {
            const char *caveat =
                json_string_value(json_array_get(json_object_get(hop, "caveats"), at));
            out->failed |=
                json_array_append_new(caveats, document_safe_string(caveat, CAVEAT_LEN_MAX)) != 0;
        }
        json_auto_t *line = json_pack(
            "{s:s,s:s,s:s,s:O,s:O,s:O*,s:o*,s:O}", "type", "hop", "time",
            time_format(clock_now()).text, "grant", token->held.claims.grant_id, "id",
            json_object_get(hop, "prefix"), "target", json_object_get(hop, "id"), "parent", parent,
            "agent", document_safe_string(token->held.claims.hops[i].agent, TARGET_MAX), "caveats",
            caveats);
        out->failed |= json_object_set(line, "hop", json_object_get(hop, "prefix")) != 0;
        spool_add_line(out, line);
    }
}

static json_t *describe_target(const struct deed *deed)
{
    SCOPED(buffer) command = {0};
    for (size_t i = 0;
         deed->argv != NULL && deed->argv[i] != NULL && command.len < (size_t)2 * TARGET_MAX; i++) {
        buffer_add_string(&command, i > 0 ? " " : "");
        text_quote(&command, deed->argv[i]);
    }
    return command.failed
               ? NULL
               : document_safe_string(deed->target != NULL ? deed->target : buffer_text(&command),
                                      TARGET_MAX);
}

static json_t *describe(const struct deed *deed, const remit_error *refusal)
{
    char id[ID_SIZE];
    secret_random_id(id);
    json_auto_t *receipt = json_pack(
        "{s:s,s:s,s:s,s:s,s:o,s:s,s:s*,s:s*}", "type", "receipt", "id", id, "time",
        time_format(clock_now()).text, "action", deed->action, "target", describe_target(deed),
        "verdict", refusal == NULL ? "allowed" : "denied", "use",
        refusal == NULL ? deed->use : NULL, "reason", refusal == NULL ? NULL : refusal->message);
    return deed->details == NULL || json_object_update(receipt, deed->details) == 0
               ? json_incref(receipt)
               : NULL;
}

remit_status receipt_write(const remit_token *token, const struct deed *deed,
                           const remit_error *refusal, remit_error *err)
{
    const struct claims *claims = &token->held.claims;
    size_t named = 0;
    for (size_t i = 0; i < claims->hop_count; i++)
        named = claims->hops[i].agent != NULL ? i : named;
    const char *hop = claims->hop_count > 1 ? token->prefix : NULL;

    json_auto_t *receipt = describe(deed, refusal);
    if (json_object_update_new(
            receipt, json_pack("{s:s,s:s*,s:o*,s:o*}", "grant", claims->grant_id, "hop", hop,
                               "agent", document_safe_string(claims->hops[named].agent, TARGET_MAX),
                               "agent_is_claimed", named > 0 ? json_true() : NULL)) != 0)
        return FAIL_MEMORY(err);
    SCOPED(buffer) line = {0};
    spool_add_line(&line, receipt);
    TRY(buffer_check(&line, err));
    return spool_append(
        token->verifier->home,
        &(struct spool_entry){claims->grant_id, buffer_span(&line), hop, write_chain, token}, err);
}

void receipt_write_unverified(const remit_verifier *verifier, const remit_error *refusal)
{
    json_auto_t *receipt = describe(&(struct deed){"verify", .target = ""}, refusal);
    SCOPED(buffer) line = {0};
    spool_add_line(&line, receipt);
    /* The token is refused whether or not this is written. */
    if (line.failed ||
        spool_append(verifier->home, &(struct spool_entry){SPOOL_UNVERIFIED, buffer_span(&line)},
                     NULL) != REMIT_OK)
        return;
}

static remit_status spend(const remit_token *token, const struct deed *deed, enum spending spending,
                          remit_error *err)
{
    if (deed->is_part || token->is_paid)
        return REMIT_OK;
    return uses_spend(token->verifier->home, &token->held.claims,
                      token->only_asks != NULL ? SPEND_NONE : spending, err);
}

remit_status conclude(const remit_token *token, const struct deed *deed, remit_status verdict,
                      remit_error *err)
{
    remit_status alive = decide_alive(token, err);
    verdict = alive != REMIT_OK ? alive : verdict;
    if (verdict == REMIT_OK)
        verdict = spend(token, deed, SPEND_ONE, err);
    if (verdict != REMIT_OK) {
        remit_status ignored = receipt_write(token, deed, err, NULL);
        (void)ignored;
        return verdict;
    }

    struct deed done = *deed;
    done.use = token->only_asks != NULL ? token->only_asks : deed->use;
    verdict = error_recast(receipt_write(token, &done, NULL, err), REMIT_DENIED, err);
    if (verdict != REMIT_OK) {
        error_locate(err, "the %s is denied, because its receipt cannot be written", deed->action);
        remit_status ignored = spend(token, deed, SPEND_BACK, NULL);
        (void)ignored;
    }
    return verdict;
}
