/* Installing the hook in a project's settings. The project is the working directory. */
#ifndef ADAPTERS_HOOK_SETTINGS_H
#define ADAPTERS_HOOK_SETTINGS_H

#include "adapters/hook/hook.h"

struct installation {
    const struct harness *harness;
    const char *remit;      /* this program's path */
    const char *home;       /* absolute */
    const char *token_file; /* absolute; NULL for the one that the environment names */
};

/* What differs between the harnesses' settings. */
struct settings_format {
    const struct harness *harness;
    const char *file;
    const char *matcher;
    int timeout;
    const char *extra_file; /* for lines that deny what hooks cannot see, or NULL */
    const char *notes;      /* what the user must know, in lines */
};

const struct settings_format *settings_format_of(const struct harness *harness);

/*
 * `hidden` has the read denies to repeat for what hooks cannot see. Nothing is written if a file is
 * malformed.
 */
MUST_CHECK remit_status settings_install(const struct installation *installation,
                                         const struct scope *hidden, remit_error *err);

/* Takes out only what installing put in. REMIT_NOT_FOUND if that is nothing. */
MUST_CHECK remit_status settings_uninstall(const struct installation *installation,
                                           remit_error *err);

/* Is this exact hook in the settings and enabled, and does it deny a call that has no token? */
MUST_CHECK remit_status settings_verify(const struct installation *installation, remit_error *err);

/* Adds the shell line that the harness runs. */
MUST_CHECK remit_status settings_command(const struct installation *installation,
                                         struct buffer *out, remit_error *err);

/* Completes an installation by release 0.1, which had no hook for a session's start. */
MUST_CHECK remit_status settings_add_start_hook(const struct installation *installation,
                                                remit_error *err);

/* What was installed, as settings that stand alone, and with what spares needless prompts. */
MUST_CHECK remit_status settings_for_claude_session(const struct installation *installation,
                                                    json_t **out, remit_error *err);

/* Adds the name by which Codex knows the installed hook. */
MUST_CHECK remit_status settings_codex_key(const struct installation *installation,
                                           struct buffer *out, remit_error *err);

/* self_test.c: runs `command` as the harness would. */
MUST_CHECK remit_status hook_self_test(const struct harness *harness, const char *command,
                                       remit_error *err);

#endif
