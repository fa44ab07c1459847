/* What the toolchains share. */
#ifndef CLI_COMMON_TOOLCHAIN_PARTS_H
#define CLI_COMMON_TOOLCHAIN_PARTS_H

#include "scope/scope.h"
#include "verify/resolve.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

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

/* Reading a settings file, unless it may hold a password. Then it warns, if `warns`. */
MUST_CHECK remit_status toolchain_add_settings(const struct toolchain_output *to,
                                               const char *directory, const char *name, bool warns);

/* Those of the variables that are set. */
MUST_CHECK remit_status toolchain_add_variables(const struct toolchain_output *to,
                                                const char *const names[]);

/*
 * Could a task have written `path`? That is so in a writable entry, and in the working directory,
 * up to the repository or the parent of the virtual environment that holds it.
 */
bool toolchain_is_in_project(const struct toolchain_output *to, const char *path);

/* The first `name` on PATH that no task could have put there. */
bool toolchain_find_program(const struct toolchain_output *to, const char *name,
                            struct resolved_path *out);

/* toolchain_managers.c: the version managers of one toolchain, or with NULL those of no toolchain.
 */
MUST_CHECK remit_status toolchain_add_managers(const struct toolchain_output *to,
                                               const char *toolchain);

/* toolchain_git.c */
MUST_CHECK remit_status toolchain_add_git(const struct toolchain_output *to);

#endif
