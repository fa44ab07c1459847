/* What the files of a profile share. */
#ifndef ADAPTERS_PROFILE_PARTS_H
#define ADAPTERS_PROFILE_PARTS_H

#include "adapters/profile/profile.h"
#include "adapters/profile/row.h"

enum {
    SETTINGS_FILE_MAX = 32 * 1024 * 1024
};

/* For a key that no request is given. */
#define STAND_IN_UNUSED "remit-stand-in"

/*
 * expand.c: the first of `choices` whose references all have a value, or NULL. It is a string,
 * unless the choice is one reference to an object. The caller owns it.
 */
json_t *profile_expand(struct profile *profile, json_t *choices);

/* The same, but only a string. False if there is none. */
bool profile_expand_text(struct profile *profile, json_t *choices, struct buffer *out);

/* Has the object's field, such as "unless", a choice with a value? */
bool profile_holds(struct profile *profile, const json_t *object, const char *field);

/* Reports `failed`. */
MUST_CHECK remit_status profile_check(const struct profile *profile, remit_error *err);

/* profile.c: adds the path at which the user has what is `name` in the private home. */
MUST_CHECK remit_status profile_locate(struct profile *profile, const char *name,
                                       struct buffer *out, remit_error *err);

/* Appends a regular file of the user's, if there is one. It refuses a planted link. */
MUST_CHECK remit_status profile_read(const struct profile *profile, const char *path,
                                     struct buffer *out, remit_error *err);

/* Applies `replacements`. */
void profile_replace(const struct profile *profile, struct buffer *text);

PRINTF(2, 3) void profile_warn(const struct profile *profile, const char *format, ...);

/* model.c */
MUST_CHECK remit_status profile_find_models(struct profile *profile, remit_error *err);

#endif
