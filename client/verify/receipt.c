#include "verify/receipt.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "token/inspect.h"
#include "verify/private.h"
#include "verify/state/home.h"
#include "verify/state/uses.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    TARGET_MAX = PATH_MAX,
    USUAL_LINE_SIZE = 400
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
        "grant", token->parsed.claims.grant_id, "id", json_object_get(hop, "prefix"), "target",
        json_object_get(hop, "id"), "parent", json_object_get(parent, "prefix"), "caveats", caveats,
        "hop", json_object_get(hop, "prefix"));
    TRY(set_agent(line, token->parsed.claims.hops[index].agent));
    spool_add_line(out, line);
    return REMIT_OK;
}

static void write_chain(const void *data, struct buffer *out)
{
    const remit_token *token = data;
    json_auto_t *hops = inspect_hops(&token->parsed);
    out->failed |= hops == NULL;
    for (size_t i = 1; i < json_array_size(hops); i++)
        out->failed |= write_hop(token, hops, i, out) != REMIT_OK;
}

/* A receipt is written as text, since making JSON values would take most of a check's time. */
static void add_key(struct buffer *line, const char *key)
{
    buffer_add_string(line, ",\"");
    buffer_add_string(line, key);
    buffer_add_string(line, "\":");
}

/* For Remit's own words, ids and times, which need no escape. NULL adds nothing, here and below. */
static void add_word(struct buffer *line, const char *key, const char *word)
{
    if (word == NULL)
        return;
    add_key(line, key);
    buffer_add_byte(line, '"');
    buffer_add_string(line, word);
    buffer_add_byte(line, '"');
}

static void add_text(struct buffer *line, const char *key, const char *text)
{
    if (text == NULL)
        return;
    add_key(line, key);
    document_write_safe_string(line, text, TARGET_MAX);
}

void receipt_describe_command(struct buffer *out, const char *const argv[])
{
    for (size_t i = 0; argv != NULL && argv[i] != NULL; i++) {
        buffer_add_string(out, i > 0 ? " " : "");
        text_quote(out, argv[i]);
    }
}

static refusal_observer *observer;

void receipt_observe_refusals(refusal_observer *observe)
{
    observer = observe;
}

static void add_target(struct buffer *line, const struct audit_event *event,
                       const remit_error *refusal)
{
    SCOPED(buffer) command = {0};
    receipt_describe_command(&command, event->argv);
    line->failed |= command.failed;
    const char *target = event->target != NULL ? event->target : buffer_text(&command);
    add_text(line, "target", target);
    if (refusal != NULL && observer != NULL)
        observer(event->action, target, refusal);
}

/* Writes the line as spool_add_line() would, without the closing brace. */
static void start_line(struct buffer *line, const struct audit_event *event,
                       const remit_error *refusal)
{
    char id[ID_SIZE];
    spool_make_id(id);
    buffer_extend(line, USUAL_LINE_SIZE);
    buffer_truncate(line, 0);
    buffer_add_string(line, "\n{\"type\":\"receipt\"");
    add_word(line, "id", id);
    add_word(line, "time", time_format(clock_now()).text);
    add_word(line, "action", event->action);
    add_target(line, event, refusal);
    add_word(line, "verdict", refusal == NULL ? "allowed" : "denied");
    add_word(line, "use", refusal == NULL ? event->use : NULL);
    add_text(line, "reason", refusal == NULL ? NULL : refusal->message);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(event->details, key, value) {
        add_key(line, key);
        document_write(line, value);
    }
}

/* Setting a file's time takes no space. `remit task` makes the file, and looks at it at its end. */
static void note_unrecorded(const char *home)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", home, HOME_UNRECORDED) < (int)sizeof path)
        utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

static const char *hop_of(const remit_token *token)
{
    return token->parsed.claims.hop_count > 1 ? token->prefix : NULL;
}

/* Adds who holds the token, and the closing brace. */
static void end_object(struct buffer *line, const remit_token *token)
{
    const struct claims *claims = &token->parsed.claims;
    size_t named = 0;
    for (size_t i = 0; i < claims->hop_count; i++)
        named = claims->hops[i].agent != NULL ? i : named;
    add_word(line, "grant", claims->grant_id);
    add_word(line, "hop", hop_of(token));
    add_text(line, "agent", claims->hops[named].agent);
    buffer_add_string(line, named > 0 ? ",\"agent_is_claimed\":true}" : "}");
}

static struct spool_entry entry_of(const remit_token *token, struct span lines)
{
    return (struct spool_entry){
        token->parsed.claims.grant_id, lines, hop_of(token), write_chain, token,
        &token->verifier->writer};
}

remit_status receipt_write(const struct request_context *context, const struct audit_event *event,
                           const remit_error *refusal, remit_error *err)
{
    const remit_token *token = context->token;
    SCOPED(buffer) line = {0};
    start_line(&line, event, refusal);
    end_object(&line, token);
    buffer_add_byte(&line, '\n');
    TRY(buffer_check(&line, err));
    const struct spool_entry entry = entry_of(token, buffer_span(&line));
    const remit_status status = spool_append(token->verifier->home, &entry, err);
    if (status != REMIT_OK)
        note_unrecorded(token->verifier->home);
    return status;
}

static void write_change_fields(const struct spool_change *change, struct buffer *out)
{
    buffer_add_string(out, "{\"type\":\"receipt\"");
    add_word(out, "action", "write");
    add_word(out, "verdict", "allowed");
    add_word(out, "use", USE_CHANGED);
    add_word(out, "run", change->run);
    add_text(out, "exemption", change->exemption[0] != '\0' ? change->exemption : NULL);
    end_object(out, change->entry.context);
}

remit_status receipt_write_change(const struct request_context *context, const char *run,
                                  const char *path, bool is_tree, const char *exemption,
                                  remit_error *err)
{
    remit_verifier *verifier = context->token->verifier;
    /* The shipper or the service would drop it, and the change would be on no record. */
    if (path[0] != '/' || strlen(path) > PATH_MAX || strlen(run) != ID_SIZE - 1)
        return FAIL_INPUT(err, "a change needs a run, and an absolute path of at most %d bytes",
                          PATH_MAX);
    const struct spool_change change = {entry_of(context->token, span_of("")),
                                        run,
                                        exemption != NULL ? exemption : "",
                                        write_change_fields,
                                        path,
                                        is_tree};
    const remit_status status =
        spool_append_change(verifier->home, &verifier->changes, &change, err);
    if (status != REMIT_OK)
        note_unrecorded(verifier->home);
    return status;
}

void receipt_write_unverified(const remit_verifier *verifier, const remit_error *refusal)
{
    SCOPED(buffer) line = {0};
    start_line(&line, &(struct audit_event){"verify", .target = ""}, refusal);
    buffer_add_string(&line, "}\n");
    /* The token is refused whether or not this is written. */
    if (line.failed ||
        spool_append(verifier->home, &(struct spool_entry){SPOOL_UNVERIFIED, buffer_span(&line)},
                     NULL) != REMIT_OK)
        return;
}

static remit_status spend_use(const struct request_context *context,
                              const struct audit_event *event, enum spending spending,
                              remit_error *err)
{
    const remit_token *token = context->token;
    if (event->is_part || token->use_counted)
        return REMIT_OK;
    return uses_spend(token->verifier->home, &token->parsed.claims,
                      context->dry_run != NULL ? SPEND_NONE : spending, err);
}

remit_status enforce_and_record(const struct request_context *context,
                                const struct audit_event *event, remit_status verdict,
                                remit_error *err)
{
    remit_status alive = decide_alive(context->token, err);
    verdict = alive != REMIT_OK ? alive : verdict;
    if (verdict == REMIT_OK)
        verdict = spend_use(context, event, SPEND_ONE, err);
    if (verdict != REMIT_OK) {
        remit_status ignored = receipt_write(context, event, err, NULL);
        (void)ignored;
        return verdict;
    }

    struct audit_event done = *event;
    done.use = context->dry_run != NULL ? context->dry_run : event->use;
    verdict = error_recast(receipt_write(context, &done, NULL, err), REMIT_DENIED, err);
    if (verdict != REMIT_OK) {
        error_locate(err, "the %s is denied, because its receipt cannot be written", event->action);
        remit_status ignored = spend_use(context, event, SPEND_REFUND, NULL);
        (void)ignored;
    }
    return verdict;
}
