/* Remit's home: the one directory that holds all local state. */
#ifndef VERIFY_STATE_HOME_H
#define VERIFY_STATE_HOME_H

#include "base/document.h"

#define HOME_MASTER "service/master.key"
#define HOME_DATABASE "service/remit.db"
#define HOME_URL "service/url"
#define HOME_TLS_PIN "service/tls.pin"
#define HOME_LOG "service/remitd.log"
#define HOME_ADMIN_KEY "keys/admin.key"
#define HOME_HARNESS_KEY "keys/harness.key"
#define HOME_LOGIN "login"
#define HOME_LOGIN_FILE "login/login.json"
#define HOME_VERIFIER "verifier"
#define HOME_KEY_SET "verifier/keys"
#define HOME_REVOCATIONS "verifier/revocations"
#define HOME_RECEIPTS "verifier/receipts"
#define HOME_USES "verifier/uses"
#define HOME_SYNC_KEY "verifier/sync.key" /* or a link to a file with a JWT */
#define HOME_SYNC_CLIENT "verifier/sync.client"
#define HOME_SYNC_URL "verifier/sync.url"
#define HOME_SYNC_CA "verifier/sync.ca"
#define HOME_SYNC_PLAIN "verifier/sync.plain"
#define HOME_TOOLS "tools"
#define HOME_CREDENTIALS "credentials"
#define HOME_HOOKS "hooks"
#define HOME_HARNESSES "harnesses"
#define HOME_PROJECTS "tokens/.projects" /* and "-UID" */
#define HOME_TASKS "tokens/.tasks"
#define TASK_RECORD "task.json" /* beside the token, in a directory of HOME_TASKS */
#define HOME_PUBLISHED "tokens/.published"
#define HOME_SCRATCH "tokens/.scratch"
#define HOME_UNRECORDED "tokens/.unrecorded"
#define HOME_UNDO "tokens/.undo" /* and "-UID" */
#define HOME_JOURNALS "tokens/.placeholders"

/* `given`, else REMIT_HOME, else $XDG_STATE_HOME/remit, else ~/.local/state/remit. */
MUST_CHECK remit_status home_find(const char *given, char **out, remit_error *err);

MUST_CHECK remit_status home_path(const char *home, const char *name, char **out, remit_error *err);

/* An array of the names in its directory `name` that end in `extension`, less that, sorted. */
MUST_CHECK remit_status home_list(const char *home, const char *name, const char *extension,
                                  json_t **out, remit_error *err);

/* Replaces the private file `name` with one line. */
MUST_CHECK remit_status home_save_line(const char *home, const char *name, const char *line,
                                       remit_error *err);

/* Replaces `path`, a registered tool's or credential's private file in the directory `name`. */
MUST_CHECK remit_status home_save_registered(const char *home, const char *name, const char *path,
                                             const struct buffer *text, remit_error *err);

/* Removes such a file. REMIT_NOT_FOUND says that no `kind` called `name` is registered. */
MUST_CHECK remit_status home_remove_registered(const char *path, const char *kind, const char *name,
                                               remit_error *err);

/*
 * Removes the entries of the directory `name` whose names start with a Unix time no later than
 * `time`. It continues after a failure.
 */
MUST_CHECK remit_status home_sweep(const char *home, const char *name, int64_t time,
                                   remit_error *err);

/* An environment variable, or NULL if it is unset or empty, or the process is privileged. */
const char *home_setting(const char *name);

/* Adds `path` with a leading ~ or ~USER replaced, as a shell would have done. */
MUST_CHECK remit_status home_expand_tilde(const char *path, struct buffer *out, remit_error *err);

/* Adds the path of an input file that a user typed: ~ is expanded, and "-" is standard input. */
MUST_CHECK remit_status home_input_path(const char *typed, struct buffer *out, remit_error *err);

/* Appends the content of such a file. REMIT_INVALID_INPUT if it has more than `limit` bytes. */
MUST_CHECK remit_status home_read_input(const char *typed, size_t limit, struct buffer *out,
                                        remit_error *err);

/* Reads such a file as a JSON object. */
MUST_CHECK remit_status home_read_document(const char *typed, json_t **out, remit_error *err);

/* Is `path` a file in which Remit keeps the token of a running task or sandbox? */
bool home_holds_running_token(const char *home, const char *path);

#endif
