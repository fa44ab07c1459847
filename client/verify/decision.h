/*
 * The one decision: does this token's scope permit this action? Every front end ends up here. The
 * decide_ functions have no effect and leave no record. Call enforce_and_record() before acting.
 */
#ifndef VERIFY_DECISION_H
#define VERIFY_DECISION_H

#include "scope/http.h"
#include "verify/pin.h"
#include "verify/receipt.h"
#include "verify/resolve.h"
#include "verify/runs_later.h"

/* Checks a path's location. To check its content too, call pin_check_file() or decide_target(). */
MUST_CHECK remit_status decide_path(const struct request_context *context, enum kind kind,
                                    const struct resolved_path *resolved, remit_error *err);

/*
 * Is a path that has this role granted by name? The denial says what would run it, and `reason`,
 * which may be NULL.
 */
MUST_CHECK remit_status decide_guarded(const struct request_context *context,
                                       const struct resolved_path *resolved,
                                       const struct role *role, const char *reason,
                                       remit_error *err);

/* decide_path() for a read, under `rules` in place of the token's own. */
MUST_CHECK remit_status decide_read_under(const struct request_context *context,
                                          const struct rules *rules,
                                          const struct resolved_path *resolved, remit_error *err);

/* On success `program` is the file that was checked. The caller always clears it. */
MUST_CHECK remit_status decide_exec(const struct request_context *context, const char *const argv[],
                                    struct resolved_path *program, remit_error *err);

/* decide_exec in a shell line, where words that are not known yet may follow `argv`. */
MUST_CHECK remit_status decide_command(const struct request_context *context,
                                       const char *const argv[], bool open_ended,
                                       struct resolved_path *program, remit_error *err);

/* A shell builtin is matched by name. A harmless one needs no grant, but a deny refuses it. */
MUST_CHECK remit_status decide_builtin(const struct request_context *context,
                                       const char *const argv[], bool open_ended, bool is_harmless,
                                       remit_error *err);

/* What a sandbox's command starts needs no grant, but a deny refuses it. `program` is real. */
MUST_CHECK remit_status decide_started_program(const struct request_context *context,
                                               const char *const argv[], const char *program,
                                               remit_error *err);

/* A registered tool has credentials, so it is granted only by its name, `argv[0]`. */
MUST_CHECK remit_status decide_registered(const struct request_context *context,
                                          const char *const argv[], remit_error *err);

/* For a file that needs no `read` grant, such as a program: refuses only if a deny covers it. */
MUST_CHECK remit_status decide_not_hidden(const struct request_context *context,
                                          const struct resolved_path *resolved, remit_error *err);

/* decision_net.c: may a tunnel, whose bytes nobody checks, lead there? `host` is normalised. */
MUST_CHECK remit_status decide_net(const struct request_context *context, const char *host,
                                   uint16_t port, remit_error *err);

/* Might some HTTP request to it be permitted? */
MUST_CHECK remit_status decide_inspected(const struct request_context *context, const char *host,
                                         uint16_t port, remit_error *err);

/* `named` gets the target for the receipt, even after a denial. The caller always clears `target`.
 */
MUST_CHECK remit_status decide_http(const struct request_context *context, const char *method,
                                    const char *url, struct http_target *target,
                                    struct buffer *named, remit_error *err);

/* May it be added to requests? That does not say whether this host has it. */
MUST_CHECK remit_status decide_credential(const struct request_context *context, const char *name,
                                          remit_error *err);

/* What the grant itself allows, before any holder narrowed it. */
const struct scope *token_sealed_allow(const remit_token *token);

MUST_CHECK remit_status decide_env(const struct request_context *context, const char *name,
                                   remit_error *err);

/*
 * A read or write of a path, a connection to HOST[:PORT] or a URL, a variable or a credential.
 * `named` gets the target for the receipt, even after a denial.
 */
MUST_CHECK remit_status decide_target(const struct request_context *context, enum kind kind,
                                      const char *target, struct buffer *named, remit_error *err);

/*
 * Checks a tool's name and arguments; see also pin_check_tool(). Each path and URL argument that
 * was permitted is added to `parts`, and so are the constrained arguments.
 */
MUST_CHECK remit_status decide_tool(const struct request_context *context, const char *name,
                                    const json_t *args, json_t *parts, remit_error *err);

/* The same for a tool that must be granted by name, and not by a wildcard. */
MUST_CHECK remit_status decide_tool_by_name(const struct request_context *context, const char *name,
                                            const json_t *args, json_t *parts, remit_error *err);

/* decide_target(), and then parts_add(). */
MUST_CHECK remit_status decide_part(const struct request_context *context, enum kind kind,
                                    const char *target, json_t *parts, remit_error *err);

/* The key in `parts` of further fields for the receipt of the call itself. */
#define PARTS_DETAILS "details"

/* Adds an action to `parts`, the JSON object that collects the actions of one tool call. */
MUST_CHECK remit_status parts_add(json_t *parts, enum kind kind, const char *named,
                                  remit_error *err);

/*
 * check.c: enforce_and_record() for a call, and then for each of its parts. If `call` is NULL, the
 * first part spends the use.
 */
MUST_CHECK remit_status enforce_and_record_call(const struct request_context *context,
                                                const struct audit_event *call,
                                                remit_status verdict, json_t *parts,
                                                remit_error *err);

/* decide_target() and enforce_and_record(). Here and in the next three, `err` is not NULL. */
MUST_CHECK remit_status check_target(const struct request_context *context, enum kind kind,
                                     const char *target, bool is_part, remit_error *err);

/* remit_check_http(), remit_check_exec() and remit_check_tool() with a context. */
MUST_CHECK remit_status check_http(const struct request_context *context, const char *method,
                                   const char *url, remit_error *err);
MUST_CHECK remit_status check_exec(const struct request_context *context, const char *const argv[],
                                   remit_error *err);
MUST_CHECK remit_status check_tool(const struct request_context *context, const char *name,
                                   const char *args_json, remit_error *err);

/* enforce_and_record(), for a connection that a run makes. `details` may be NULL. */
MUST_CHECK remit_status enforce_and_record_connection(const struct request_context *context,
                                                      const char *host, uint16_t port,
                                                      json_t *details, remit_status verdict,
                                                      remit_error *err);

/* May a permitted `host` be reached at the address that it resolved to? Both are normalised. */
MUST_CHECK remit_status decide_address(const struct request_context *context, const char *host,
                                       const char *address, uint16_t port, remit_error *err);

/* Unlinking: a write, which is refused if it changes where a denied or guarded path leads. */
MUST_CHECK remit_status decide_removal(const struct request_context *context,
                                       const struct resolved_path *end, remit_error *err);

/* Both ends, and everything that would move with a directory. */
MUST_CHECK remit_status decide_rename(const struct request_context *context,
                                      const struct resolved_path *from, struct resolved_path *to,
                                      remit_error *err);

#endif
