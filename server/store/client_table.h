/* The clients table. A removed client keeps its row for its grants, but lookups skip it. */
#ifndef STORE_CLIENT_TABLE_H
#define STORE_CLIENT_TABLE_H

#include "store/row.h"

/* The holder of an API key, or all whose tokens meet an identity. */
struct client {
    json_t *storage;
    const char *id;
    const char *name;
    const char *role;
    const char *key_hash;     /* with an identity, a text that is the hash of no key */
    const char *old_key_hash; /* of the key that it replaced, which works until `old_key_until` */
    int64_t old_key_until;
    const char *audience; /* NULL except for a verifier */
    const char *policy;   /* JSON. NULL except for a harness */
    const char *identity; /* JSON, with `issuer` and `audience`. NULL if it has an API key */
    int64_t policy_version;
    int64_t created_at;
    int64_t removed_at;

    /* Not stored. Of a request's caller: the person who was proven, and what the log calls them. */
    const char *user;
    const char *actor;
};
ROW_TYPE(client);

MUST_CHECK remit_status client_row_insert(struct sql *sql, const struct client *client,
                                          remit_error *err);

MUST_CHECK remit_status client_row_by_key(struct sql *sql, const char *key_hash, int64_t now,
                                          struct client *out, remit_error *err);

MUST_CHECK remit_status client_row_by_name(struct sql *sql, const char *name, struct client *out,
                                           remit_error *err);

MUST_CHECK remit_status client_rows(struct sql *sql, struct client_list *out, remit_error *err);

MUST_CHECK remit_status client_rows_with_identity(struct sql *sql, struct client_list *out,
                                                  remit_error *err);

/* Saves its key hashes and its identity. */
MUST_CHECK remit_status client_row_set_keys(struct sql *sql, const struct client *client,
                                            remit_error *err);

MUST_CHECK remit_status client_row_remove(struct sql *sql, const char *id, int64_t now,
                                          remit_error *err);

MUST_CHECK remit_status client_row_set_policy(struct sql *sql, const struct client *client,
                                              remit_error *err);

/* Removed ones too, oldest first. */
MUST_CHECK remit_status client_rows_all(struct sql *sql, struct client_list *out, remit_error *err);

MUST_CHECK remit_status client_row_is_removed(struct sql *sql, const char *id, bool *out,
                                              remit_error *err);

/* Has `sql` this client with another API key, or other keys for its issuer? */
MUST_CHECK remit_status client_row_is_rotated(struct sql *sql, const struct client *client,
                                              bool *out, remit_error *err);

#endif
