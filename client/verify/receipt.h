/* The last step of every decision: check that the token is alive, spend a use, write a receipt. */
#ifndef VERIFY_RECEIPT_H
#define VERIFY_RECEIPT_H

#include "verify/context.h"
#include "verify/verifier.h"

/* A receipt's `use`: what became of an action that was allowed. */
#define USE_CHECKED "checked" /* a tool asked, and may go ahead */
#define USE_OPENED "opened"   /* Remit itself went on to open, change, start or connect to it */
#define USE_RAN "ran"         /* a sandboxed command had access to this tree */
#define USE_CHANGED "changed" /* a sandbox's supervisor went on to change it */
#define USE_ASKED "asked"     /* a dry run */
#define USE_HANDED "handed"   /* a hook passed it on to a guard that decides again */

struct audit_event {
    const char *action; /* a kind's name, or "shell", "verify" or "exit" */
    const char *use;
    const char *target;
    const char *const *argv; /* in place of a target */
    json_t *details;         /* further fields, or NULL; borrowed */
    bool is_part;            /* of another event, which spends the one use for both */
};

/* A receipt holds the reason, so an error is needed even if the caller passed none. */
#define ERROR_OR_SPARE(err) ((err) != NULL ? (err) : &(remit_error){REMIT_OK})

/* How often a running command checks that its token is still alive. */
enum {
    TOKEN_POLL_MS = 100
};

/* Is the token neither expired nor revoked, by a list that is fresh? */
MUST_CHECK remit_status decide_alive(const remit_token *token, remit_error *err);

/* The same for a token that a renewal has replaced: only a revocation counts. */
MUST_CHECK remit_status decide_not_revoked(const remit_token *token, remit_error *err);

/*
 * Returns the final result for `verdict`, which a decide_ function gave with its reason in `err`. A
 * permit becomes a denial if the token is dead or out of uses, or if the receipt cannot be written.
 */
MUST_CHECK remit_status enforce_and_record(const struct request_context *context,
                                           const struct audit_event *event, remit_status verdict,
                                           remit_error *err);

/* Only writes the receipt. `refusal` is NULL for what was allowed. */
MUST_CHECK remit_status receipt_write(const struct request_context *context,
                                      const struct audit_event *event, const remit_error *refusal,
                                      remit_error *err);

/*
 * Records, before it happens, that the command of `run` changes `path`. With `is_tree`, all that is
 * below it moves too. `exemption` is NULL, or why a guarded name may change. It usually costs one
 * write(2), and does not check that the token is alive.
 */
MUST_CHECK remit_status receipt_write_change(const struct request_context *context, const char *run,
                                             const char *path, bool is_tree, const char *exemption,
                                             remit_error *err);

/* Adds a command as a receipt's target has it. */
void receipt_describe_command(struct buffer *out, const char *const argv[]);

/* It is told of each refusal that this process records. Only programs set one, before any thread.
 */
typedef void refusal_observer(const char *action, const char *target, const remit_error *reason);
void receipt_observe_refusals(refusal_observer *observe);

/* For text that failed verification. None of it is trusted, so no grant is named. */
void receipt_write_unverified(const remit_verifier *verifier, const remit_error *refusal);

#endif
