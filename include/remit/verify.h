/*
 * libremit-verify: verify a Remit token, and act only within it.
 *
 * A call that can fail returns REMIT_OK or the class of its failure, and explains the failure in
 * `err`, which may be NULL. On anything but REMIT_OK, the action must not go ahead.
 *
 * Each check and action tests the token's expiry and revocation, and writes a receipt in the home
 * directory. If it is permitted, it spends one of the token's `uses`. Verifiers and tokens may be
 * shared between threads. No function prints or exits, and no check uses the network.
 */
#ifndef REMIT_VERIFY_H
#define REMIT_VERIFY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define REMIT_API __attribute__((visibility("default")))
#define REMIT_MUST_CHECK __attribute__((warn_unused_result))

/* Later versions may add values; treat one that you do not know as a refusal. */
typedef enum remit_status {
    REMIT_OK = 0,
    REMIT_DENIED = 1,        /* the token, or the service, does not permit this */
    REMIT_INVALID_TOKEN = 2, /* malformed, forged, or not meant for this verifier */
    REMIT_EXPIRED = 3,       /* the token has expired */
    REMIT_INVALID_INPUT = 4, /* an argument, request or file is malformed */
    REMIT_NOT_FOUND = 5,     /* permitted, but there is no such thing */
    REMIT_CONFLICT = 6,      /* the request conflicts with the service's state */
    REMIT_SETUP = 7,         /* the home, a key or a token is missing or unusable */
    REMIT_SYSTEM = 8,        /* a system call failed: see os_error */
    REMIT_NO_MEMORY = 9,
    REMIT_UNAVAILABLE = 10 /* the service or its store did not respond; try again */
} remit_status;

#define REMIT_MESSAGE_SIZE 2048

/* Filled on failure only. The message is one line of UTF-8, safe to show or to log. */
typedef struct remit_error {
    remit_status status;
    int os_error; /* the errno behind the failure, or 0 */
    char message[REMIT_MESSAGE_SIZE];
} remit_error;

/* Opaque: the keys and state of one home directory. */
typedef struct remit_verifier remit_verifier;

/* Opaque: a token that has been verified. */
typedef struct remit_token remit_token;

/* ---- Versions, errors and strings ---- */

/*
 * Gets the library's version.
 *
 * Returns a static string such as "0.1.0".
 */
REMIT_API const char *remit_version(void);

/*
 * Gets the name of a status.
 *
 * Returns a static, stable, lower-case name such as "denied", or "unknown".
 */
REMIT_API const char *remit_status_name(remit_status status);

/*
 * Gets the cause of a failure, for a program to act on.
 *
 * Returns a static, stable name. It is that of remit_status_name(), unless the token would have
 * been denied any action: then it is "revoked", "used_up", "stale" (this host has no fresh
 * revocation list) or "system". A NULL `err` gives "unknown".
 */
REMIT_API const char *remit_error_cause(const remit_error *err);

/* Wipes and frees a string from an output argument. NULL is ignored. */
REMIT_API void remit_string_free(char *string);

/* ---- Verifying ---- */

/*
 * Creates a verifier. It uses the keys that the directory `home` has at the time of each call, so a
 * key rotation needs no restart. Free *out with remit_verifier_free().
 *
 * A NULL `home` means REMIT_HOME, else $XDG_STATE_HOME/remit, else ~/.local/state/remit. A tool
 * whose caller controls its environment must pass a fixed home.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_verifier_open(const char *home, remit_verifier **out,
                                                            remit_error *err);

/* Frees a verifier. Tokens that it verified stay usable until they are freed. NULL is ignored. */
REMIT_API void remit_verifier_free(remit_verifier *verifier);

/*
 * Verifies a token. `text` is `len` bytes: a token in any wire form, with its discharges. The
 * signatures are checked here, once. Expiry and revocation are checked here, and again by every
 * check and action. Free *out with remit_token_free().
 *
 * Returns REMIT_INVALID_TOKEN if the token is malformed, forged or meant for another verifier,
 * REMIT_EXPIRED if it has expired, and REMIT_DENIED if it is revoked.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_verify(remit_verifier *verifier, const char *text,
                                                     size_t len, remit_token **out,
                                                     remit_error *err);

/*
 * Reads a token from a file and verifies it. The checks and results are those of remit_verify(). A
 * NULL `path` means the file that REMIT_TOKEN_FILE names, else the text of REMIT_TOKEN, else the
 * file that REMIT_TASK_FILE names. A `path` of "-" means standard input. The token never permits
 * access to the file that it came from. Free *out with remit_token_free().
 *
 * Returns REMIT_SETUP if there is no token to read.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_token_load(remit_verifier *verifier, const char *path,
                                                         remit_token **out, remit_error *err);

/* Frees a token. NULL is ignored. */
REMIT_API void remit_token_free(remit_token *token);

/*
 * Gets the user that the service sealed in a token.
 *
 * Returns a string that lasts as long as the token.
 */
REMIT_API const char *remit_token_user(const remit_token *token);

/*
 * Gets the task that the service sealed in a token.
 *
 * Returns a string that lasts as long as the token.
 */
REMIT_API const char *remit_token_task(const remit_token *token);

/*
 * Gets the audience that the service sealed in a token.
 *
 * Returns a string that lasts as long as the token.
 */
REMIT_API const char *remit_token_audience(const remit_token *token);

/*
 * Gets the id of the grant that a token derives from.
 *
 * Returns a string that lasts as long as the token.
 */
REMIT_API const char *remit_token_grant_id(const remit_token *token);

/*
 * Gets the agent that the service sealed in a token. An agent name that a holder added later is
 * ignored.
 *
 * Returns a string that lasts as long as the token, or NULL if no agent was sealed.
 */
REMIT_API const char *remit_token_agent(const remit_token *token);

/*
 * Gets the time at which a token expires.
 *
 * Returns its earliest `time-before` caveat, in seconds since the epoch.
 */
REMIT_API int64_t remit_token_expiry(const remit_token *token);

/* ---- Acting: the check and the use are one step ---- */

/*
 * Opens a file if the token permits it. `flags` and `mode` are those of open(2), but O_PATH,
 * O_TMPFILE and mode bits outside 0777 are refused. The token needs `write` if `flags` can create
 * or change the file, and `read` otherwise. Pass O_NONBLOCK if the path may be a FIFO.
 *
 * *fd is a close-on-exec descriptor for the file that was checked, or for a sealed copy if the
 * token pins the file. On failure *fd is -1, and nothing was created or truncated.
 *
 * Returns REMIT_NOT_FOUND if the open is permitted but the path does not exist.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_open(const remit_token *token, const char *path,
                                                   int flags, mode_t mode, int *fd,
                                                   remit_error *err);

/*
 * Opens a program if the token permits the command. `argv` ends with NULL. *fd is the program that
 * was checked, for fexecve(3), or a sealed copy if the token pins it. The descriptor is
 * close-on-exec unless the program is a script, whose interpreter must read it. On failure *fd is
 * -1.
 *
 * The program is not confined: use remit_run() for that. Filter its environment with
 * remit_check_env().
 *
 * Returns REMIT_NOT_FOUND if the command is permitted but the program does not exist.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_open_exec(const remit_token *token,
                                                        const char *const argv[], int *fd,
                                                        remit_error *err);

/*
 * Creates a directory if the token permits it. This is mkdir(2), and needs `write`. Mode bits
 * outside 0777 are refused.
 *
 * Returns REMIT_NOT_FOUND if it is permitted but the parent does not exist.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_mkdir(const remit_token *token, const char *path,
                                                    mode_t mode, remit_error *err);

/*
 * Removes a file or an empty directory if the token permits it. `flags` is 0 or AT_REMOVEDIR, as
 * for unlinkat(2). It is denied if `path` is, or lies above, something that the token may not
 * write.
 *
 * Returns REMIT_NOT_FOUND if it is permitted but the path does not exist.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_unlink(const remit_token *token, const char *path,
                                                     int flags, remit_error *err);

/*
 * Renames a file or a directory if the token permits it. This is rename(2). It is denied if `from`
 * or `to` is, or lies above, something that the token may not write.
 *
 * Returns REMIT_NOT_FOUND if it is permitted but `from`, or the parent of `to`, does not exist.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_rename(const remit_token *token, const char *from,
                                                     const char *to, remit_error *err);

/* ---- Checking without acting ---- */

/*
 * Checks that a token may read a path. The path can change after the check, so use remit_open() to
 * read the file.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_read(const remit_token *token, const char *path,
                                                         remit_error *err);

/*
 * Checks that a token may write a path. The path can change after the check, so use remit_open(),
 * remit_mkdir(), remit_unlink() or remit_rename() to make the change.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_write(const remit_token *token,
                                                          const char *path, remit_error *err);

/*
 * Checks that a token may run a command. `argv` ends with NULL. The program can change after the
 * check, so use remit_open_exec() or remit_run() to start it.
 *
 * Returns REMIT_NOT_FOUND if the command is permitted but the program does not exist.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_exec(const remit_token *token,
                                                         const char *const argv[],
                                                         remit_error *err);

/*
 * Checks that a token may connect to a host and port. `host` is a name or an address, without a
 * port. A name is not resolved. Check again for each redirect.
 *
 * The answer is for a connection that may carry anything. So it is a denial where the token has
 * only `http` entries for the host, an `http` deny, or a credential; use remit_check_http() there.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_net(const remit_token *token, const char *host,
                                                        uint16_t port, remit_error *err);

/*
 * Checks that a token may connect to the host and port of a URL. This is remit_check_net() for a
 * `url` that starts with SCHEME://HOST. Its path is not checked. Check again for each redirect.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_url(const remit_token *token, const char *url,
                                                        remit_error *err);

/*
 * Checks that a token may send an HTTP request. `method` is in capitals, and `url` starts with
 * https:// or http://. Its query is not checked, and stays out of the receipt. A name is not
 * resolved, and no credential is added. Check again for each redirect.
 *
 * Returns REMIT_INVALID_INPUT for a URL that a server might read in another way, such as one with
 * a dot segment or a doubled slash.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_http(const remit_token *token,
                                                         const char *method, const char *url,
                                                         remit_error *err);

/*
 * Checks that a token grants a credential. `name` is its registered name. The answer is the same
 * whether or not this host has that credential.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_credential(const remit_token *token,
                                                               const char *name, remit_error *err);

/*
 * Checks that a token may call a tool with the given arguments. `name` is "SERVER/NAME".
 * `args_json` is a JSON object, or NULL for no arguments. A pinned tool is denied, since this call
 * cannot see its definition.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_tool(const remit_token *token, const char *name,
                                                         const char *args_json, remit_error *err);

/*
 * Checks that a token lets an environment variable reach a command. `name` is the variable's name.
 * The caller must leave out those that are denied.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_env(const remit_token *token, const char *name,
                                                        remit_error *err);

/* ---- Narrowing and inspecting: no verifier or keys needed ---- */

/*
 * Converts a scope as a person writes it to the form that tokens hold. `request_json` is an object
 * whose "allow" and "deny" may use `~`, relative paths, symbolic links and URLs. Other fields pass
 * through, so it may be a whole request for remit_attenuate() or remit_service_mint(). Free *out
 * with remit_string_free().
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_scope_resolve(const char *request_json, char **out,
                                                            remit_error *err);

/*
 * Makes a narrower token. `text` is the parent token, of `len` bytes. `request_json` holds any of
 * "agent", "ttl" (seconds), "allow", "deny", "pin" and "uses", with paths as remit_scope_resolve()
 * gives them. Free *out with remit_string_free().
 *
 * Returns REMIT_DENIED if the parent lacks an "allow" entry, which the message names, or has bound
 * discharges. An expired parent gives REMIT_EXPIRED.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_attenuate(const char *text, size_t len,
                                                        const char *request_json, char **out,
                                                        remit_error *err);

/*
 * Describes a token as JSON. `text` is the token, of `len` bytes. The description leaves out the
 * seal and the signature. Nothing is verified, so base no decision on it. Free *out with
 * remit_string_free().
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_inspect(const char *text, size_t len, char **out,
                                                      remit_error *err);

/* ---- Third-party caveats ---- */

/* The size in bytes of the secret that is shared with the third party. */
#define REMIT_THIRD_PARTY_KEY_SIZE 32

/*
 * Makes a token that needs a third party's discharge. `text` is the parent token, of `len` bytes.
 * The new token verifies only with a discharge for `caveat_id` that remit_discharge_create() made
 * with the same secret `key`. `location` tells the holder where to ask for it. Free *out with
 * remit_string_free().
 *
 * Returns REMIT_DENIED if the parent has bound discharges, and REMIT_EXPIRED if it has expired.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_add_third_party_caveat(
    const char *text, size_t len, const char *location, const char *caveat_id,
    const unsigned char key[REMIT_THIRD_PARTY_KEY_SIZE], char **out, remit_error *err);

/*
 * Makes the discharge for a third-party caveat. `caveat_id` and `key` are those given to
 * remit_add_third_party_caveat(). `request_json`, if not NULL, narrows the token as in
 * remit_attenuate(). Free *out with remit_string_free().
 */
REMIT_API REMIT_MUST_CHECK remit_status
remit_discharge_create(const char *caveat_id, const unsigned char key[REMIT_THIRD_PARTY_KEY_SIZE],
                       const char *request_json, char **out, remit_error *err);

/*
 * Binds a discharge to a token. `text` is the token, of `len` bytes, and `discharge` has
 * `discharge_len` bytes. *out is the two joined, ready for remit_verify(), and cannot be narrowed.
 * Free it with remit_string_free().
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_discharge_bind(const char *text, size_t len,
                                                             const char *discharge,
                                                             size_t discharge_len, char **out,
                                                             remit_error *err);

#ifdef __cplusplus
}
#endif

#endif
