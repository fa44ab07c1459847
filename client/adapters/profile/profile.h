/*
 * A harness's row, applied to one start: where its model is, its key, and what its private home,
 * environment and arguments hold. Only the user's own settings, environment and arguments are read,
 * and never a project's. A program without a row has an empty profile.
 */
#ifndef ADAPTERS_PROFILE_PROFILE_H
#define ADAPTERS_PROFILE_PROFILE_H

#include "scope/scope.h"
#include "verify/resolve.h"

struct profile_host {
    const char *home; /* Remit's */
    const char *project;
    const char *directory; /* the working one */
    const struct scope *allow;
    const struct scope *deny;
    /* Is `path` reached through a link that a task could have made, out of what it could write? */
    bool (*has_planted_link)(const char *home, const struct resolved_path *path);
    void (*warn)(const char *message, void *context);
};

struct profile {
    struct profile_host host;
    const char *const *argv;
    const char *name; /* of its row, or NULL */
    json_t *row;
    json_t *common; /* the row of what every program gets */

    /* From profile_open(): */
    json_t *rules;     /* the `http` entries of its model service */
    json_t *keys;      /* [{"host","header","value","secret" or "command",…}] */
    json_t *key_files; /* the user's own files that hold a key */
    bool uses_login;

    json_t *bound;        /* what a reference can name, beside the row's values */
    json_t *texts;        /* of each source, by its path */
    json_t *used;         /* as keys, the variables and {file:…} that the last expansion read */
    json_t *variables;    /* that go inside */
    json_t *replacements; /* of text in all that goes inside */
    size_t steps;
    bool failed; /* an expansion ran out of memory or of steps */
};

/* The names of all rows, perhaps with repeats. */
MUST_CHECK remit_status profile_list_names(const char *home, json_t **out, remit_error *err);

/* Loads the row that is named as the program is. The caller sets `host` and `argv`, and clears. */
MUST_CHECK remit_status profile_load(struct profile *profile, const char *name, remit_error *err);
void profile_clear(struct profile *profile);

/* After that: appends the paths of the user's own files that each start reads. */
MUST_CHECK remit_status profile_list_settings(struct profile *profile, json_t *out,
                                              remit_error *err);

/* After profile_load(): reads the user's settings, and finds the model services and their keys. */
MUST_CHECK remit_status profile_open(struct profile *profile, remit_error *err);

/* Appends each string of the row's list `field` whose references all have a value. */
MUST_CHECK remit_status profile_list(struct profile *profile, const char *field, json_t *out,
                                     remit_error *err);

/* From here on, `stand_in` takes the place of this one of `keys` in all that goes inside. */
MUST_CHECK remit_status profile_hide_key(struct profile *profile, const json_t *key,
                                         const char *stand_in, remit_error *err);

/* Each appends strings: the harness's arguments, without argv[0]; and NAME=VALUE. */
MUST_CHECK remit_status profile_arguments(struct profile *profile, json_t *out, remit_error *err);
MUST_CHECK remit_status profile_variables(struct profile *profile, json_t *out, remit_error *err);

/* What lasting_data.h takes, with the project's own directory for it. */
MUST_CHECK remit_status profile_describe_data(struct profile *profile, const char *directory,
                                              json_t **out, remit_error *err);

/* Copies the user's settings, and a log-in that is newer than the one there, into `directory`. */
MUST_CHECK remit_status profile_fill_home(struct profile *profile, const char *directory,
                                          remit_error *err);

/* Is it a relative path without empty names, "." or ".."? */
bool profile_is_home_name(const char *name);

#endif
