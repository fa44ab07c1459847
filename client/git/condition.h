/* The conditions of includeIf. */
#ifndef GIT_CONDITION_H
#define GIT_CONDITION_H

#include "git/settings.h"

#define CONDITION_REMOTE_URL "hasconfig:remote.*.url:"

/* Git's wildmatch for paths: `*` stays within a name, and a whole name of `**` spans names. */
bool git_glob_matches(const char *glob, const char *text, bool ignores_case);

/* Adds `text` so that a glob matches it as it stands. */
void git_glob_add_literal(struct buffer *glob, const char *text);

/* The length of the directories that start a glob and have no wildcard, without the last slash. */
size_t git_glob_fixed_length(const char *glob);

/* What follows "gitdir:" or "gitdir/i:", or NULL for another condition. */
const char *git_condition_pattern(const char *condition);

/* Adds the absolute glob that "gitdir:" and `pattern` stand for in `file`. False if there is none.
 */
MUST_CHECK bool git_condition_glob(const struct git_settings_reader *reader, const char *pattern,
                                   const char *file, struct buffer *out);

/* For gitdir, gitdir/i and onbranch in the settings `file`. Any other condition is false. */
MUST_CHECK remit_status git_condition_test(const struct git_settings_reader *reader,
                                           const char *condition, const char *file, bool *holds,
                                           remit_error *err);

#endif
