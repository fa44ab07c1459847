/* The syntax of git's settings files, read as git reads it. */
#ifndef GIT_CONFIG_H
#define GIT_CONFIG_H

#include "base/buffer.h"

enum {
    GIT_CONFIG_SIZE_MAX = 1024 * 1024
};

/* The strings last until the visitor returns. */
struct git_setting {
    const char *section;    /* in lower case; "" before the first header */
    const char *subsection; /* or NULL */
    const char *name;       /* in lower case */
    const char *value;      /* NULL if there is no "=", which means true */
    bool has_bare_tab;      /* outside quotes, where git before 2.45 reads a space */
    const char *file;       /* from git_settings_read; NULL for a variable, or from the parser */
};

typedef remit_status git_setting_visitor(const struct git_setting *setting, void *context,
                                         remit_error *err);

/*
 * Visits each setting in order, and follows no include. REMIT_INVALID_INPUT where git would fail,
 * and for two things that it misreads: a NUL, and an unquoted carriage return inside a value.
 */
MUST_CHECK remit_status git_config_parse(struct span text, git_setting_visitor *visit,
                                         void *context, remit_error *err);

/* Is it this key, with no subsection? Give both in lower case. */
bool git_setting_is(const struct git_setting *setting, const char *section, const char *name);

/* A value as a boolean. One that git would refuse is false. */
bool git_value_is_true(const char *value);

/* Adds one setting under a header of its own, so that it is parsed as it is given. */
void git_config_add(struct buffer *out, const struct git_setting *setting);

#endif
