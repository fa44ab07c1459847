#include "cli/common/toolchain.h"
#include "cli/common/toolchain_parts.h"

#include "scope/path.h"
#include "verify/resolve.h"
#include "verify/state/home.h"
#include "verify/typed.h"

bool toolchain_resolve_in(const char *directory, const char *name, struct resolved_path *out)
{
    SCOPED(buffer) path = {0};
    if (home_expand_tilde(directory, &path, NULL) != REMIT_OK)
        return false;
    buffer_printf(&path, "/%s", name);
    return !path.failed && path_resolve(path.data, 0, out, NULL) == REMIT_OK && out->type != 0;
}

remit_status toolchain_add_text(const struct toolchain_output *to, enum kind kind, const char *text)
{
    json_auto_t *value = json_string(text);
    return typed_add(to->allow, kind, EFFECT_ALLOW, value, to->err);
}

/* What does not exist, or is in every sandbox anyway, is left out. */
remit_status toolchain_add_path(const struct toolchain_output *to, enum kind kind,
                                const char *directory, const char *name)
{
    SCOPED(resolved_path) resolved = {0};
    if (!toolchain_resolve_in(directory, name, &resolved) ||
        (kind == KIND_READ && path_is_within(resolved.path, "/usr")))
        return REMIT_OK;
    return toolchain_add_text(to, kind,
                              resolved.aliases[0] != NULL && strstr(name, "..") == NULL
                                  ? resolved.aliases[0]
                                  : resolved.path);
}

remit_status toolchain_add_paths(const struct toolchain_output *to, enum kind kind,
                                 const char *directory, const char *const names[])
{
    for (; *names != NULL; names++)
        TRY(toolchain_add_path(to, kind, directory, *names));
    return REMIT_OK;
}

static remit_status add_variables(const struct toolchain_output *to, const char *const names[])
{
    for (; *names != NULL; names++)
        if (home_setting(*names) != NULL)
            TRY(toolchain_add_text(to, KIND_ENV, *names));
    return REMIT_OK;
}

static const char *setting_or(const char *name, const char *otherwise)
{
    return home_setting(name) != NULL ? home_setting(name) : otherwise;
}

/* Adds `parts` of the installation that has `program`, if its prefix contains `marker`. */
static remit_status add_installation(const struct toolchain_output *to, const char *program,
                                     const char *marker, const char *const parts[])
{
    SCOPED(resolved_path) file = {0};
    SCOPED(resolved_path) marked = {0};
    TRY(error_recast(program_find(program, &file, to->err), REMIT_SETUP, to->err));
    for (int level = 0; level < 2; level++)
        file.path[path_base(file.path) - file.path - (file.path[0] != '\0')] = '\0';
    if (file.path[0] == '\0' || !toolchain_resolve_in(file.path, marker, &marked))
        return REMIT_OK;
    return toolchain_add_paths(to, KIND_READ, file.path, parts);
}

/* The agent signs for the command, so the keys themselves stay out of reach. */
static remit_status add_ssh(const struct toolchain_output *to)
{
    if (home_setting("SSH_AUTH_SOCK") == NULL)
        return FAIL(to->err, REMIT_SETUP,
                    "there is no agent: start ssh-agent, so that SSH_AUTH_SOCK is set");
    TRY(toolchain_add_text(to, KIND_WRITE, home_setting("SSH_AUTH_SOCK")));
    TRY(toolchain_add_text(to, KIND_ENV, "SSH_AUTH_SOCK"));
    TRY(toolchain_add_path(to, KIND_READ, "/etc/ssh", "ssh_known_hosts"));
    return toolchain_add_path(to, KIND_READ, "~", ".ssh/known_hosts");
}

static remit_status add_node(const struct toolchain_output *to)
{
    static const char *const parts[] = {"bin", "lib", "include/node", NULL};
    return add_installation(to, "node", "lib/node_modules", parts);
}

static remit_status add_python(const struct toolchain_output *to)
{
    static const char *const parts[] = {"bin", "lib", "include", NULL};
    static const char *const of_pyenv[] = {"bin",   "libexec", "plugins",  "pyenv.d",
                                           "shims", "version", "versions", NULL};
    static const char *const of_venv[] = {"bin", "lib", "lib64", "pyvenv.cfg", NULL};
    TRY(add_installation(to, "python3", "lib/pkgconfig/python3.pc", parts));
    TRY(toolchain_add_paths(to, KIND_READ, setting_or("PYENV_ROOT", "~/.pyenv"), of_pyenv));
    if (home_setting("VIRTUAL_ENV") != NULL)
        TRY(toolchain_add_paths(to, KIND_READ, home_setting("VIRTUAL_ENV"), of_venv));
    return add_variables(to, (const char *const[]){"PYENV_VERSION", "VIRTUAL_ENV", NULL});
}

/* CARGO_HOME stays the sandbox's own, because the real one holds credentials beside its cache. */
static remit_status add_rust(const struct toolchain_output *to)
{
    TRY(add_installation(to, "cargo", "lib/rustlib", (const char *const[]){"bin", "lib", NULL}));
    TRY(toolchain_add_path(to, KIND_READ, setting_or("CARGO_HOME", "~/.cargo"), "bin"));
    TRY(toolchain_add_path(to, KIND_READ, setting_or("RUSTUP_HOME", "~/.rustup"), "."));
    return add_variables(to, (const char *const[]){"RUSTUP_HOME", "RUSTUP_TOOLCHAIN", NULL});
}

static remit_status add_go(const struct toolchain_output *to)
{
    TRY(add_installation(
        to, "go", "pkg/tool",
        (const char *const[]){"bin", "pkg", "src", "lib", "go.env", "VERSION", NULL}));
    return add_variables(to, (const char *const[]){"GOROOT", "GOFLAGS", "GOTOOLCHAIN", NULL});
}

remit_status toolchain_add(const char *name, struct scope *allow, remit_error *err)
{
    static const struct {
        const char *name;
        remit_status (*add)(const struct toolchain_output *to);
    } toolchains[] = {{"git", toolchain_add_git}, {"ssh", add_ssh},   {"node", add_node},
                      {"python", add_python},     {"rust", add_rust}, {"go", add_go}};
    for (size_t i = 0; i < COUNT(toolchains); i++)
        if (string_equal(name, toolchains[i].name))
            return toolchains[i].add(&(struct toolchain_output){allow, err});
    return FAIL_INPUT(err, "expected git, ssh, node, python, rust or go");
}
