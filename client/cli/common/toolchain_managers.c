/*
 * Version managers. One that works by shims chooses a version at each call, so it needs all of its
 * installations, and each file and variable that takes part in the choice: without one of those it
 * would run another version in silence. One that only sets PATH, as nvm and fnm do, needs nothing.
 */
#include "cli/common/toolchain_parts.h"

#include "scope/path.h"
#include "verify/state/home.h"

#include <stdio.h>

#define LIKE_PYENV(hooks) NAMES("bin", "libexec", "plugins", hooks, "shims", "version", "versions")

static const struct manager {
    const char *program;
    const char *toolchain; /* "*" for each, or NULL for none */
    const char *root_variable;
    const char *root;
    const char *const *parts;
    const char *const *version_files; /* in the working directory or above it */
    const char *const *variables;
} managers[] = {
    {"pyenv", "python", "PYENV_ROOT", "~/.pyenv", LIKE_PYENV("pyenv.d"), NAMES(".python-version"),
     NAMES("PYENV_VERSION")},
    {"uv", "python", "UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", NAMES("."),
     NAMES(".python-version"), NAMES("UV_PYTHON")},
    {"nodenv", "node", "NODENV_ROOT", "~/.nodenv", LIKE_PYENV("nodenv.d"), NAMES(".node-version"),
     NAMES("NODENV_VERSION")},
    {"volta", "node", "VOLTA_HOME", "~/.volta", NAMES("bin", "tools", "layout.v3", "layout.v4"),
     NAMES("package.json"), NAMES("VOLTA_FEATURE_PNPM")},
    {"rustup", "rust", "RUSTUP_HOME", "~/.rustup", NAMES("."),
     NAMES("rust-toolchain", "rust-toolchain.toml"), NAMES("RUSTUP_TOOLCHAIN")},
    {"goenv", "go", "GOENV_ROOT", "~/.goenv", LIKE_PYENV("goenv.d"), NAMES(".go-version"),
     NAMES("GOENV_VERSION")},
    {"jenv", "java", "JENV_ROOT", "~/.jenv", LIKE_PYENV("available-plugins"),
     NAMES(".java-version"), NAMES("JENV_VERSION")},
    {"sdk", "java", "SDKMAN_DIR", "~/.sdkman", NAMES("candidates/java"), NAMES(".sdkmanrc"),
     NAMES("SDKMAN_CANDIDATES_DIR")},
    {"rbenv", NULL, "RBENV_ROOT", "~/.rbenv", LIKE_PYENV("rbenv.d"), NAMES(".ruby-version"),
     NAMES("RBENV_VERSION")},
    {"asdf", "*", "ASDF_DATA_DIR", "~/.asdf",
     NAMES("bin", "installs", "lib", "libexec", "plugins", "shims", "version.txt"),
     NAMES(".tool-versions", ".asdfrc", ".nvmrc", ".node-version", ".python-version"),
     NAMES("ASDF_DIR")},
    {"mise", "*", "MISE_DATA_DIR", "~/.local/share/mise", NAMES("installs", "plugins", "shims"),
     NAMES(".tool-versions", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml",
           ".config/mise.toml", ".config/mise/config.toml", ".nvmrc", ".node-version",
           ".python-version"),
     NAMES("MISE_ENV", "MISE_CONFIG_DIR", "MISE_GLOBAL_CONFIG_FILE", "MISE_TRUSTED_CONFIG_PATHS")},
};

static bool is_readable(const struct toolchain_output *to, const char *path)
{
    SCOPE_FOREACH(entry, to->allow)
        if (kind_is_path(entry->kind) && path_is_within(path, entry->name))
            return true;
    return false;
}

/* Above one project may lie another, in which a task could have made the file a link. */
static remit_status add_version_files_above(const struct toolchain_output *to, const char *start,
                                            const char *const names[])
{
    char directory[PATH_MAX];
    (void)snprintf(directory, sizeof directory, "%s", start);
    for (char *end = strchr(directory, '\0'); end != NULL; end = strrchr(directory, '/')) {
        *end = '\0';
        for (const char *const *name = names; *name != NULL; name++) {
            SCOPED(resolved_path) file = {0};
            if (toolchain_resolve_in(directory, *name, &file) && file.aliases[0] == NULL &&
                !is_readable(to, file.path))
                TRY(toolchain_add_settings(to, directory, *name, true));
        }
    }
    return REMIT_OK;
}

static remit_status add_version_files(const struct toolchain_output *to, const char *const names[])
{
    SCOPED(resolved_path) directory = {0};
    for (const char *const *name = names; *name != NULL; name++)
        TRY(toolchain_add_settings(to, "~", *name, true));
    if (path_resolve(".", 0, &directory, NULL) == REMIT_OK)
        TRY(add_version_files_above(to, directory.path, names));
    /* By index, because the entries move as they grow. */
    for (size_t i = 0, count = to->allow->count; i < count; i++)
        if (to->allow->entries[i].kind == KIND_WRITE)
            TRY(add_version_files_above(to, to->allow->entries[i].name, names));
    return REMIT_OK;
}

/* Such as ASDF_NODEJS_VERSION. */
static remit_status add_version_variables(const struct toolchain_output *to, const char *prefix)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        SCOPED(buffer) name = {0};
        buffer_add(&name, *variable, strcspn(*variable, "="));
        TRY(buffer_check(&name, to->err));
        if (string_starts(buffer_text(&name), prefix) && string_ends(name.data, "_VERSION"))
            TRY(toolchain_add_variables(to, NAMES(name.data)));
    }
    return REMIT_OK;
}

static remit_status add_more_of_asdf(const struct toolchain_output *to)
{
    if (home_setting("ASDF_DIR") != NULL)
        TRY(toolchain_add_paths(to, KIND_READ, home_setting("ASDF_DIR"),
                                NAMES("bin", "lib", "libexec", "version.txt")));
    return add_version_variables(to, "ASDF_");
}

static remit_status add_more_of_mise(const struct toolchain_output *to)
{
    if (home_setting("MISE_CONFIG_DIR") != NULL)
        TRY(toolchain_add_settings(to, home_setting("MISE_CONFIG_DIR"), "config.toml", true));
    if (home_setting("MISE_GLOBAL_CONFIG_FILE") != NULL)
        TRY(toolchain_add_settings(to, "", home_setting("MISE_GLOBAL_CONFIG_FILE"), true));
    TRY(toolchain_add_path(to, KIND_READ, "~", ".local/state/mise/trusted-configs"));
    return add_version_variables(to, "MISE_");
}

/* Gives the variable that the manager needs in order to find the same root in the sandbox. */
static const char *find_root(const struct manager *manager, struct buffer *out)
{
    const char *own = home_setting(manager->root_variable);
    const char *data = home_setting("XDG_DATA_HOME");
    struct span rest = span_of(manager->root);
    if (own == NULL && data != NULL && !string_ends(data, "/.local/share") &&
        span_skip(&rest, "~/.local/share")) {
        buffer_printf(out, "%s%s", data, rest.data);
        return "XDG_DATA_HOME";
    }
    buffer_add_string(out, own != NULL ? own : manager->root);
    return manager->root_variable;
}

static remit_status add_manager(const struct toolchain_output *to, const struct manager *manager)
{
    SCOPED(buffer) spelled = {0};
    SCOPED(resolved_path) found = {0};
    const char *variable = find_root(manager, &spelled);
    TRY(buffer_check(&spelled, to->err));
    const char *root = spelled.data;
    if (!toolchain_resolve_in(root, ".", &found))
        return REMIT_OK;
    TRY(toolchain_add_paths(to, KIND_READ, root, manager->parts));
    /* The shims run it, and it may be installed apart from its data. */
    if (toolchain_find_program(to, manager->program, &found) && !is_readable(to, found.path))
        TRY(toolchain_add_path(to, KIND_READ, "", found.path));
    TRY(add_version_files(to, manager->version_files));
    TRY(toolchain_add_variables(to, NAMES(variable)));
    TRY(toolchain_add_variables(to, manager->variables));
    if (string_equal(manager->program, "asdf"))
        return add_more_of_asdf(to);
    return string_equal(manager->program, "mise") ? add_more_of_mise(to) : REMIT_OK;
}

static bool serves(const struct manager *manager, const char *toolchain)
{
    if (manager->toolchain == NULL)
        return toolchain == NULL;
    return string_equal(manager->toolchain, "*") ||
           (toolchain != NULL && string_equal(manager->toolchain, toolchain));
}

remit_status toolchain_add_managers(const struct toolchain_output *to, const char *toolchain)
{
    for (size_t i = 0; i < COUNT(managers); i++)
        if (serves(&managers[i], toolchain))
            TRY(add_manager(to, &managers[i]));
    return REMIT_OK;
}
