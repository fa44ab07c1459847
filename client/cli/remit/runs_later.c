/* Files that a build, a test run, a shell or CI will run or obey. The list is a help, not a guard.
 */
#include "cli/remit/task_history.h"

#include "scope/guarded.h"

#include <fnmatch.h>

/* Each is a list of patterns for the last name, with blanks between. Case does not matter. */
static const char *const names[] = {
    "Makefile Makefile.* GNUmakefile *.mk *.mak CMakeLists.txt *.cmake CMake*Presets.json",
    "configure configure.ac meson.build *.ninja SConstruct SConscript BUILD *.bazel *.bzl .bazelrc",
    "WORKSPACE justfile .justfile Taskfile.y*ml Earthfile Tiltfile Vagrantfile Procfile Brewfile",
    "package.json package-lock.json yarn.lock pnpm-*.yaml .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs",
    "binding.gyp deno.json* bunfig.toml *.config.[jt]s *.config.[cm][jt]s .*rc.js .*rc.[cm]js",
    "Gruntfile.* gulpfile.* setup.py setup.cfg pyproject.toml conftest.py noxfile.py tox.ini",
    "pytest.ini sitecustomize.py usercustomize.py *.pth requirements*.txt Pipfile",
    "build.rs Cargo.toml rust-toolchain rust-toolchain.toml go.mod go.work build.zig Package.swift",
    "pom.xml build.xml *.gradle *.gradle.kts gradlew mvnw gradle*.properties *.sbt mix.exs",
    "Gemfile Rakefile *.rake *.gemspec Podfile composer.json *.csproj Directory.Build.*",
    "Dockerfile Dockerfile.* *.Dockerfile Containerfile *compose*.y*ml devcontainer.json",
    ".gitlab-ci.yml .travis.yml .drone.yml .woodpecker.y*ml *-pipelines.y*ml *appveyor.yml",
    "Jenkinsfile cloudbuild.y*ml buildspec.y*ml action.y*ml .pre-commit-config.yaml *lefthook.y*ml",
    ".envrc .tool-versions *mise.toml .gitattributes .gitmodules .gdbinit .lldbinit",
    ".profile .bashrc .bash_* .zshrc .zshenv .zprofile .zlogin .zlogout .cshrc .tcshrc config.fish",
    "*.sh *.bash *.zsh *.ps1 *.desktop *.service *.nix *.tf .exrc .nvim.lua",
};

static const char *const directories[] = {"/.github/workflows/",
                                          "/.github/actions/",
                                          "/.gitea/workflows/",
                                          "/.forgejo/workflows/",
                                          "/.gitlab/",
                                          "/.circleci/",
                                          "/.buildkite/",
                                          "/.woodpecker/",
                                          "/.ci/",
                                          "/.husky/",
                                          "/.githooks/",
                                          "/.devcontainer/",
                                          "/.cargo/config",
                                          "/.mvn/",
                                          "/node_modules/.bin/"};

static bool is_listed(const char *name)
{
    for (size_t i = 0; i < COUNT(names); i++) {
        for (struct span rest = span_of(names[i]), word; rest.len > 0;) {
            char pattern[NAME_MAX];
            span_split(&rest, ' ', &word);
            *(char *)mempcpy(pattern, word.data, word.len) = '\0';
            if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
                return true;
        }
    }
    return false;
}

bool item_runs_later(const struct item *item)
{
    const mode_t mode = item->now.mode;
    if (item->change == NET_REMOVED || S_ISDIR(mode) || string_ends(item->path, ".sample"))
        return false;
    for (size_t i = 0; i < COUNT(directories); i++)
        if (strstr(item->path, directories[i]) != NULL)
            return true;
    return (S_ISREG(mode) && (mode & S_IXUSR) != 0) || is_listed(path_base(item->path)) ||
           guarded_runs_later(item->path);
}
