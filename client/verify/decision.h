/* The one decision: may this token do this action now? Every front end ends up here. */
#ifndef VERIFY_DECISION_H
#define VERIFY_DECISION_H

#include "verify/place.h"
#include "verify/verifier.h"

/* Has the token still any authority at all? */
MUST_CHECK remit_status decide_alive(const remit_token *token, remit_error *err);

MUST_CHECK remit_status decide_path(const remit_token *token, enum kind kind,
                                    const struct place *place, remit_error *err);

/* On success `program` is the file that was judged. The caller clears it even after a failure. */
MUST_CHECK remit_status decide_exec(const remit_token *token, const char *const argv[],
                                    struct place *program, remit_error *err);

/* The same in a shell line, where words that are not known yet may follow `argv`. */
MUST_CHECK remit_status decide_command(const remit_token *token, const char *const argv[],
                                       bool open_ended, struct place *program, remit_error *err);

/* A shell's builtin goes by its name. A harmless one needs no grant, but a deny refuses it. */
MUST_CHECK remit_status decide_builtin(const remit_token *token, const char *const argv[],
                                       bool open_ended, bool is_harmless, remit_error *err);

/* For what needs no `read`, such as a program: is it free of any deny? */
MUST_CHECK remit_status decide_not_hidden(const remit_token *token, const struct place *place,
                                          remit_error *err);

/* May a permitted `host` be reached at the address that it resolved to? Both are normalised. */
MUST_CHECK remit_status decide_address(const remit_token *token, const char *host,
                                       const char *address, uint16_t port, remit_error *err);

/* For taking a name away: a write, with nothing unwritable named below it. */
MUST_CHECK remit_status decide_removal(const remit_token *token, const struct place *end,
                                       remit_error *err);

/* Both ends, and everything that would move with a directory. */
MUST_CHECK remit_status decide_rename(const remit_token *token, const struct place *from,
                                      struct place *to, remit_error *err);

#endif
