/* What some of git's settings mean. */
#ifndef GIT_KEYS_H
#define GIT_KEYS_H

#include "git/config.h"

/* include.path, or includeIf with the condition as its subsection. */
bool git_key_is_include(const struct git_setting *setting);

/* Does it name a file or a directory that everyday commands read, such as the ignore list? */
bool git_key_names_input(const struct git_setting *setting);

/* Does it look like a password, a token, a header or a URL with a login? */
bool git_key_may_be_secret(const struct git_setting *setting);

#endif
