/* The conditions of includeIf. */
#ifndef GIT_CONDITION_H
#define GIT_CONDITION_H

#include "git/settings.h"

#define CONDITION_REMOTE_URL "hasconfig:remote.*.url:"

/* Git's wildmatch for paths: `*` stays within a name, and a whole name of `**` spans names. */
bool git_glob_matches(const char *glob, const char *text, bool ignores_case);

/* For gitdir, gitdir/i and onbranch in the settings `file`. Any other condition is false. */
MUST_CHECK remit_status git_condition_test(const struct git_settings_reader *reader,
                                           const char *condition, const char *file, bool *holds,
                                           remit_error *err);

#endif
