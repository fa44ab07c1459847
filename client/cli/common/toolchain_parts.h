/* What the toolchains share. */
#ifndef CLI_COMMON_TOOLCHAIN_PARTS_H
#define CLI_COMMON_TOOLCHAIN_PARTS_H

#include "scope/scope.h"
#include "verify/resolve.h"

struct toolchain_output {
    struct scope *allow;
    remit_error *err;
};

/* False unless `name` exists in `directory`, which may start with ~. */
bool toolchain_resolve_in(const char *directory, const char *name, struct resolved_path *out);

MUST_CHECK remit_status toolchain_add_text(const struct toolchain_output *to, enum kind kind,
                                           const char *text);
MUST_CHECK remit_status toolchain_add_path(const struct toolchain_output *to, enum kind kind,
                                           const char *directory, const char *name);
MUST_CHECK remit_status toolchain_add_paths(const struct toolchain_output *to, enum kind kind,
                                            const char *directory, const char *const names[]);

/* toolchain_git.c */
MUST_CHECK remit_status toolchain_add_git(const struct toolchain_output *to);

#endif
