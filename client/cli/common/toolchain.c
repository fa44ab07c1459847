#include "cli/common/toolchain.h"
#include "cli/common/toolchain_parts.h"

#include "scope/path.h"
#include "verify/state/home.h"

/* A directory is taken for an installation only if it has `marker`, so that ~ never is. */
struct installation {
    const char *program; /* in its bin */
    const char *marker;
    const char *const *parts;
    const char *variable; /* may name another of the kind */
    const char *settings; /* a file in it that may hold a password */
};

static const char *setting_or(const char *name, const char *otherwise)
{
    return home_setting(name) != NULL ? home_setting(name) : otherwise;
}

static remit_status add_parts(const struct toolchain_output *to, const struct installation *kind,
                              const char *prefix)
{
    SCOPED(resolved_path) marked = {0};
    if (prefix[0] != '/' || !toolchain_resolve_in(prefix, kind->marker, &marked) ||
        path_is_within(marked.path, "/usr") || toolchain_is_in_project(to, marked.path))
        return REMIT_OK;
    TRY(toolchain_add_paths(to, KIND_READ, prefix, kind->parts));
    return kind->settings != NULL ? toolchain_add_settings(to, prefix, kind->settings, false)
                                  : REMIT_OK;
}

static remit_status add_installation(const struct toolchain_output *to, struct installation kind)
{
    if (kind.variable != NULL) {
        TRY(add_parts(to, &kind, setting_or(kind.variable, "")));
        TRY(toolchain_add_variables(to, NAMES(kind.variable)));
    }
    SCOPED(resolved_path) file = {0};
    if (!toolchain_find_program(to, kind.program, &file))
        return REMIT_OK;
    for (int level = 0; level < 2; level++)
        file.path[path_base(file.path) - file.path - (file.path[0] != '\0')] = '\0';
    return add_parts(to, &kind, file.path);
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
    return add_installation(
        to, (struct installation){"node", "lib/node_modules", NAMES("bin", "lib", "include/node")});
}

static remit_status add_python(const struct toolchain_output *to)
{
    TRY(add_installation(to, (struct installation){"python3", "lib/pkgconfig/python3.pc",
                                                   NAMES("bin", "lib", "include")}));
    if (home_setting("VIRTUAL_ENV") != NULL)
        TRY(toolchain_add_paths(to, KIND_READ, home_setting("VIRTUAL_ENV"),
                                NAMES("bin", "lib", "lib64", "pyvenv.cfg")));
    return toolchain_add_variables(to, NAMES("VIRTUAL_ENV", "CONDA_PREFIX"));
}

/* CARGO_HOME stays the sandbox's own, because the real one holds credentials beside its cache. */
static remit_status add_rust(const struct toolchain_output *to)
{
    const char *cargo = setting_or("CARGO_HOME", "~/.cargo");
    TRY(add_installation(to, (struct installation){"cargo", "lib/rustlib", NAMES("bin", "lib")}));
    TRY(toolchain_add_path(to, KIND_READ, cargo, "bin"));
    return toolchain_add_settings(to, cargo, "config.toml", true);
}

static remit_status add_go(const struct toolchain_output *to)
{
    TRY(add_installation(
        to,
        (struct installation){"go", "pkg/tool",
                              NAMES("bin", "pkg", "src", "lib", "go.env", "VERSION"), "GOROOT"}));
    return toolchain_add_variables(to, NAMES("GOFLAGS", "GOTOOLCHAIN"));
}

/* The caches in ~/.m2 and ~/.gradle stay the sandbox's own. */
static remit_status add_java(const struct toolchain_output *to)
{
    TRY(add_installation(
        to, (struct installation){"java", "release",
                                  NAMES("bin", "conf", "include", "jmods", "jre", "lib", "release"),
                                  "JAVA_HOME"}));
    TRY(add_installation(to, (struct installation){
                                 "mvn", "bin/m2.conf",
                                 NAMES("bin", "boot", "lib", "conf/logging", "conf/toolchains.xml"),
                                 "MAVEN_HOME", "conf/settings.xml"}));
    TRY(add_installation(
        to, (struct installation){"gradle", "lib/plugins", NAMES("bin", "lib"), "GRADLE_HOME"}));
    TRY(toolchain_add_settings(to, "~", ".m2/settings.xml", true));
    TRY(toolchain_add_settings(to, "~", ".m2/toolchains.xml", true));
    return toolchain_add_settings(to, "~", ".gradle/gradle.properties", true);
}

static const struct toolchain {
    const char *name;
    const char *program; /* without which this host does not have it */
    remit_status (*add)(const struct toolchain_output *to);
} toolchains[] = {{"node", "node", add_node},
                  {"python", "python3", add_python},
                  {"rust", "cargo", add_rust},
                  {"go", "go", add_go},
                  {"java", "java", add_java}};

static bool has_java_home(const struct toolchain *toolchain)
{
    SCOPED(resolved_path) program = {0};
    return toolchain->add == add_java && home_setting("JAVA_HOME") != NULL &&
           toolchain_resolve_in(home_setting("JAVA_HOME"), "bin/java", &program);
}

static remit_status find_toolchain(const struct toolchain *toolchain, remit_error *err)
{
    SCOPED(resolved_path) program = {0};
    if (has_java_home(toolchain))
        return REMIT_OK;
    return error_recast(program_find(toolchain->program, &program, err), REMIT_SETUP, err);
}

static remit_status add_toolchain(const struct toolchain_output *to,
                                  const struct toolchain *toolchain)
{
    TRY(toolchain->add(to));
    return toolchain_add_managers(to, toolchain->name);
}

/* Never ssh, whose agent can log in anywhere as the user. */
static remit_status add_all(const struct toolchain_output *to)
{
    SCOPED(resolved_path) git = {0};
    if (program_find("git", &git, NULL) == REMIT_OK)
        TRY(toolchain_add_git(to));
    /* A program that only the project has could have been put there to get these entries. */
    for (size_t i = 0; i < COUNT(toolchains); i++) {
        SCOPED(resolved_path) program = {0};
        if (has_java_home(&toolchains[i]) ||
            toolchain_find_program(to, toolchains[i].program, &program))
            TRY(add_toolchain(to, &toolchains[i]));
    }
    return toolchain_add_managers(to, NULL);
}

remit_status toolchain_add(const char *name, struct scope *allow, remit_error *err)
{
    const struct toolchain_output to = {allow, err};
    if (string_equal(name, "auto"))
        return add_all(&to);
    if (string_equal(name, "git"))
        return toolchain_add_git(&to);
    if (string_equal(name, "ssh"))
        return add_ssh(&to);
    for (size_t i = 0; i < COUNT(toolchains); i++) {
        if (!string_equal(name, toolchains[i].name))
            continue;
        TRY(find_toolchain(&toolchains[i], err));
        return add_toolchain(&to, &toolchains[i]);
    }
    return FAIL_INPUT(err, "expected auto, git, ssh, node, python, rust, go or java");
}
