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

/* NULL sets nothing. */
static remit_status set_agent(json_t *line, const char *agent)
{
    return agent == NULL
               ? REMIT_OK
               : document_set(line, "agent", document_safe_string(agent, TARGET_MAX), NULL);
}

static remit_status write_hop(const remit_token *token, const json_t *hops, size_t index,
                              struct buffer *out)
{
    const json_t *hop = json_array_get(hops, index);
    const json_t *given = json_object_get(hop, "caveats");
    json_auto_t *caveats = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *caveat = json_string_value(json_array_get(given, i));
        TRY(document_append(caveats, document_safe_string(caveat, CAVEAT_LEN_MAX), NULL));
    }
    const json_t *parent = index > 1 ? json_array_get(hops, index - 1) : NULL;
    json_auto_t *line = json_pack(
        "{s:s,s:s,s:s,s:O,s:O,s:O*,s:O,s:O}", "type", "hop", "time", time_format(clock_now()).text,
        "grant", token->held.claims.grant_id, "id", json_object_get(hop, "prefix"), "target",
        json_object_get(hop, "id"), "parent", json_object_get(parent, "prefix"), "caveats", caveats,
        "hop", json_object_get(hop, "prefix"));
    TRY(set_agent(line, token->held.claims.hops[index].agent));
    spool_add_line(out, line);
    return REMIT_OK;
}

static void write_chain(const void *context, struct buffer *out)
{
    const remit_token *token = context;
    json_auto_t *hops = inspect_hops(&token->held);
    out->failed |= hops == NULL;
    for (size_t i = 1; i < json_array_size(hops); i++)
        out->failed |= write_hop(token, hops, i, out) != REMIT_OK;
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
    json_auto_t *receipt =
        json_pack("{s:s,s:s,s:s,s:s,s:o,s:s}", "type", "receipt", "id", id, "time",
                  time_format(clock_now()).text, "action", deed->action, "target",
                  describe_target(deed), "verdict", refusal == NULL ? "allowed" : "denied");
    const remit_status status = refusal == NULL
                                    ? document_set_text(receipt, "use", deed->use, NULL)
                                    : document_set_text(receipt, "reason", refusal->message, NULL);
    return status == REMIT_OK &&
                   (deed->details == NULL || json_object_update(receipt, deed->details) == 0)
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
    TRY(document_set_text(receipt, "grant", claims->grant_id, err));
    TRY(document_set_text(receipt, "hop", hop, err));
    if (set_agent(receipt, claims->hops[named].agent) != REMIT_OK ||
        (named > 0 && json_object_set_new(receipt, "agent_is_claimed", json_true()) != 0))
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
