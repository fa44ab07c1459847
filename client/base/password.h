/* Spotting other programs' passwords in their settings. It is a guess that errs towards finding
 * one. */
#ifndef BASE_PASSWORD_H
#define BASE_PASSWORD_H

#include "base/buffer.h"

/* A URL with a log-in, a private key, or a setting with a name such as `password` or `token`. */
bool password_may_be_in(struct span text);

/* Removes from `text` each part from `open` to `close`. An unclosed one goes with all the rest. */
void password_cut_parts(struct buffer *text, const char *open, const char *close);

#endif
