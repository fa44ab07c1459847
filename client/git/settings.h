/* The settings that git would read: the system's, the user's and a repository's, with includes. */
#ifndef GIT_SETTINGS_H
#define GIT_SETTINGS_H

#include "git/config.h"
#include "git/repository.h"

struct git_settings_reader {
    const struct git_repository *repository; /* NULL for only the system's and the user's */
    char *const *environment;                /* NULL for this process's */
    bool takes_every_include;                /* whether or not its condition holds now */
    /* Gets each file that git would read, as named, even an absent one. May be NULL. */
    remit_status (*visit_file)(const char *path, void *context, remit_error *err);
    git_setting_visitor *visit;
    void *context;
};

/* Visits in git's order, so the last value wins. A file that cannot be parsed is a failure. */
MUST_CHECK remit_status git_settings_read(const struct git_settings_reader *reader,
                                          remit_error *err);

/* Only the last of them: those of GIT_CONFIG_COUNT. */
MUST_CHECK remit_status git_settings_read_variables(const struct git_settings_reader *reader,
                                                    remit_error *err);

/* Adds the absolute path that a value names: ~ is expanded, and a relative one is below `base`. */
MUST_CHECK remit_status git_settings_path(const struct git_settings_reader *reader,
                                          const char *value, const char *base, struct buffer *out,
                                          remit_error *err);

/* A variable of the reader's environment, or NULL. */
const char *git_settings_variable(const struct git_settings_reader *reader, const char *name);

/* Adds the path of "config", "ignore" or "attributes" in the user's XDG directory, if there is one.
 */
MUST_CHECK bool git_settings_xdg_path(const struct git_settings_reader *reader, const char *name,
                                      struct buffer *out);

#endif
