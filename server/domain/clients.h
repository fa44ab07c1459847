/* Clients: each has one role, and an API key or an identity that people prove. */
#ifndef DOMAIN_CLIENTS_H
#define DOMAIN_CLIENTS_H

#include "base/hash.h"
#include "domain/service.h"
#include "store/client_table.h"

/* Bits, so that a route can name several. */
enum role {
    ROLE_HARNESS = 1 << 0,
    ROLE_VERIFIER = 1 << 1,
    ROLE_AUDITOR = 1 << 2,
    ROLE_APPROVER = 1 << 3,
    ROLE_ADMIN = 1 << 4
};

/* 0 for a role that this version does not know. */
unsigned role_parse(const char *name);
unsigned client_role(const struct client *client);

/* What the log calls a request's caller: "USER via CLIENT", or the client's name alone. */
const char *client_actor(const struct client *caller);

/* The same for a person's name and a client's. NULL if memory ran out. */
json_t *actor_name(const char *user, const char *client);

/*
 * Narrows a filter's fields to what the caller may see: a harness its own grants and requests, and
 * a person on a harness theirs alone. False if *user names someone else. A NULL caller sees all.
 */
bool client_restrict(const struct client *caller, const char **client_id, const char **user);

struct new_client {
    struct client client;
    json_t *warnings;  /* about its policy and identity */
    char *key;         /* shown once; the row has only its hash. NULL with an identity */
    char replaces[17]; /* after a rotation: the start of the hash of the old key */
};

/* Checks the body of POST /v1/clients, and makes the key. The caller always clears `out`. */
MUST_CHECK remit_status client_prepare(const json_t *request, struct new_client *out,
                                       remit_error *err);
void new_client_clear(struct new_client *pending);

/* `by` names who makes the change, for the log. */
MUST_CHECK remit_status client_insert(struct sql *sql, const struct service *service,
                                      const struct client *client, const char *by,
                                      remit_error *err);

/* It keeps an admin that is known to work: one with a key, or the caller. */
MUST_CHECK remit_status client_remove(struct sql *sql, const struct service *service,
                                      const char *name, const struct client *caller,
                                      struct client *removed, remit_error *err);

/* Removes the client, even if it is the last admin. */
MUST_CHECK remit_status client_mark_removed(struct sql *sql, const struct service *service,
                                            const struct client *client, const char *by,
                                            remit_error *err);

/* Gives the updated client. An identical policy does not create a new version. */
MUST_CHECK remit_status client_replace_policy(struct sql *sql, const struct service *service,
                                              const char *name, const json_t *policy,
                                              const char *by, struct client *client,
                                              remit_error *err);

/*
 * Carries out the body of POST /v1/clients/{name}/key: replaces the API key, or the keys stored for
 * the issuer. `out` gets the updated client, and the caller always clears it.
 */
MUST_CHECK remit_status client_rotate(struct sql *sql, const struct service *service,
                                      const char *name, const json_t *request, const char *by,
                                      struct new_client *out, remit_error *err);

/* A digest of the id and all that lets a caller in. It is logged, so that an edit is detected. */
MUST_CHECK remit_status client_key_digest(const struct client *client, char out[HASH_HEX_SIZE],
                                          remit_error *err);

/* A row as the API shows it. */
MUST_CHECK remit_status client_describe(const struct client *client, json_t **out,
                                        remit_error *err);

#endif
