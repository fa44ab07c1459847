/* The syntax of git's settings files, read as git reads it. */
#ifndef GIT_CONFIG_H
#define GIT_CONFIG_H

#include "base/buffer.h"

enum {
    GIT_CONFIG_SIZE_MAX = 1024 * 1024
};

/* The strings last until the visitor returns. */
struct git_setting {
    const char *section;    /* in lower case */
    const char *subsection; /* or NULL */
    const char *name;       /* in lower case */
    const char *value;      /* NULL if there is no "=", which means true */
};

typedef remit_status git_setting_visitor(const struct git_setting *setting, void *context,
                                         remit_error *err);

/* Visits each setting in order, and follows no include. REMIT_INVALID_INPUT where git would fail.
 */
MUST_CHECK remit_status git_config_parse(struct span text, git_setting_visitor *visit,
                                         void *context, remit_error *err);

#endif
