/*
 * Credentials that Remit adds to HTTP requests. Each is a private file in the home: one line of
 * JSON, and after it the secret, or the shell line that prints the secret.
 */
#ifndef VERIFY_STATE_CREDENTIALS_H
#define VERIFY_STATE_CREDENTIALS_H

#include "base/document.h"

/* Before its name: what a sandbox has in place of a credential. */
#define CREDENTIAL_STAND_IN "remit-stand-in-"

enum {
    CREDENTIAL_VERSION = 1,
    CREDENTIAL_SECRET_MAX = 16 * 1024
};

#define CREDENTIAL_EXTENSION ".credential"
#define CREDENTIAL_PLACEHOLDER "{}"

/* What is not set is "". The strings belong to `settings`. */
struct credential {
    json_t *settings;
    const json_t *hosts; /* HOST:PORT, as in an allow's `net`, but never "*" */
    const char *header;  /* the name alone */
    const char *value;   /* with CREDENTIAL_PLACEHOLDER once; or "" for Basic */
    const char *basic_user;
    const char *variable;    /* holds a stand-in inside a sandbox */
    const char *search_path; /* the PATH of its command, if it has one */
    struct buffer source;    /* the secret or the command */
};

/* REMIT_NOT_FOUND if none has that name. The caller always clears `out`. */
MUST_CHECK remit_status credential_load(const char *home, const char *name, struct credential *out,
                                        remit_error *err);
void credential_clear(struct credential *credential);

static inline bool credential_has_command(const struct credential *credential)
{
    return credential->search_path[0] != '\0';
}

/* Is the normalised `host` one of its own? */
bool credential_is_for(const struct credential *credential, const char *host, uint16_t port);

/* Adds the path of a credential's file. It refuses a name that is not valid. */
MUST_CHECK remit_status credential_path(const char *home, const char *name, struct buffer *out,
                                        remit_error *err);

/* credentials_write.c. `settings` has the fields of struct credential, by the same names. */
MUST_CHECK remit_status credential_save(const char *home, const char *name, json_t *settings,
                                        struct span source, remit_error *err);
MUST_CHECK remit_status credential_remove(const char *home, const char *name, remit_error *err);

#endif
