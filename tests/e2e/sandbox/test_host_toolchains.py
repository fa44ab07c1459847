"""--toolchain with version managers, each imitated by its layout and its way of choosing."""

import json

import pytest
from sandbox_support import one_user
from test_host_links import link, on_path, program

pytestmark = one_user

# The nearest version file wins over the global one, and a variable over both.
CHOOSE = """version=${variable}; d=$PWD
while [ -z "$version" -a -n "$d" ]; do version=$(cat "$d/{file}" 2>&-); d=${{d%/*}}; done
[ -n "$version" ] || version=$(cat {default}) || exec /usr/bin/{name} --version
exec {installs}/$version/bin/{name}"""

SHIMMED = {
    "pyenv": ("python", "python3", ".pyenv", "versions", ".python-version", "~/.pyenv/version"),
    "asdf": ("node", "node", ".asdf", "installs/nodejs", ".tool-versions", "~/.tool-versions"),
    "mise": (
        "go",
        "go",
        ".local/share/mise",
        "installs/go",
        "mise.toml",
        "~/.config/mise/config.toml",
    ),
    "rustup": ("rust", "cargo", ".rustup", "toolchains", "rust-toolchain", "~/.rustup/default"),
    "volta": ("node", "node", ".volta", "tools/image/node", "package.json", "~/.volta/tools/user"),
}
VARIABLES = {
    "pyenv": "PYENV_VERSION",
    "asdf": "ASDF_NODEJS_VERSION",
    "mise": "MISE_GO_VERSION",
    "rustup": "RUSTUP_TOOLCHAIN",
}
SHIMS = {"rustup": ".cargo/bin", "volta": ".volta/bin"}


def allowed(box, *flags, **options):
    return json.loads(box.remit("scope", *flags, **options).stdout)["allow"]


@pytest.mark.parametrize("manager", SHIMMED)
def test_a_shim_chooses_the_version_that_it_does_outside(box, manager):
    toolchain, name, root, installs, file, default = SHIMMED[manager]
    variable = VARIABLES.get(manager, "UNUSED")
    for version in ("global", "above", "variable"):
        program(box, f"user/{root}/{installs}/{version}/bin/{name}", f"echo {version}")
    box.write(default.replace("~", "user"), "global")
    places = dict(file=file, default=default, name=name, installs=f"~/{root}/{installs}")
    itself = program(box, f"user/.local/bin/{manager}", CHOOSE.format(variable=variable, **places))
    shim = program(box, f"user/{SHIMS.get(manager, root + '/shims')}/{name}", f"exec {manager}")
    env = on_path(box, shim.parent, itself.parent)
    project = box.write("work/project/README", "").parent

    def version_with(flag):
        token = box.grant("--write", ".", "--toolchain", flag, env=env, cwd=project)
        return box.inside(token, name, env=env, cwd=project).stdout.strip()

    assert version_with(toolchain) == "global"
    box.write(f"work/{file}", "above")
    assert version_with("auto") == "above"
    if manager in VARIABLES:
        env[variable] = "variable"
        assert version_with(toolchain) == "variable"


@pytest.mark.parametrize("entry", ["user/.nvm/current", "run/fnm_multishells/1_2"])
def test_a_manager_that_puts_a_link_on_path(box, entry):
    node = program(box, "user/versions/v1/bin/node", "echo v1")
    box.write("user/versions/v1/lib/node_modules/npm", "")
    box.write("user/versions/v1/etc/npmrc", "_authToken=secret")
    env = on_path(box, link(box, entry, link(box, "user/aliases/default", node.parents[1])) / "bin")
    token = box.grant("--toolchain", "auto", env=env)
    line = f"node && test ! -e {node.parents[1]}/etc"
    assert box.inside(token, line, env=env).stdout == "v1\n"


def test_java_from_sdkman_without_passwords(box):
    candidates = box.user_home / ".sdkman/candidates"
    for tool, name, marker in (
        ("java", "java", "release"),
        ("maven", "mvn", "bin/m2.conf"),
        ("gradle", "gradle", "lib/plugins/a.jar"),
    ):
        program(box, candidates / tool / "1/bin" / name, f"echo {name}")
        box.write(candidates / tool / "1" / marker, "")
        link(box, candidates / tool / "current", "1")
    secret = "<settings><servers><server><password>secret</password></server></servers></settings>"
    files = [box.write(candidates / "maven/1/conf/settings.xml", secret)]
    files.append(box.write("user/.m2/settings.xml", secret))
    box.write("user/.gradle/gradle.properties", "org.gradle.daemon=false\n")
    env = on_path(box, *candidates.glob("*/current/bin"))
    env["JAVA_HOME"] = candidates / "java/current"
    warning = box.remit("scope", "--toolchain", "java", env=env).stderr
    assert f"{files[1]} is left out" in warning
    token = box.grant("--toolchain", "java", env=env)
    line = (
        "$JAVA_HOME/bin/java; mvn; gradle; cat ~/.gradle/gradle.properties; mkdir ~/.gradle/caches"
    )
    seen = box.inside(token, f"{line} && test ! -e {files[0]} -a ! -e {files[1]}", env=env).stdout
    assert seen.split() == ["java", "mvn", "gradle", "org.gradle.daemon=false"]


def test_auto_skips_what_is_missing_and_never_adds_ssh(box):
    box.write("user/.ssh/known_hosts", "")
    env = {"PATH": box.env["PATH"].split(":")[0], "SSH_AUTH_SOCK": box.root / "agent"}
    assert allowed(box, "--toolchain", "auto", env=env) == {}
    assert "no program java" in box.remit("scope", "--toolchain", "java", env=env, status=2).stderr


def test_nothing_in_a_project_widens_a_toolchain(box):
    box.write("user/.pyenv/version", "")
    box.write("user/app/.venv/pyvenv.cfg", "")
    (box.app / ".venv/bin").mkdir()
    env = {**on_path(box, box.app / ".venv/bin"), "VIRTUAL_ENV": box.app / ".venv"}
    flags = ["--write", ".", "--toolchain", "auto"]
    before = allowed(box, *flags, env=env)
    before_below = allowed(box, *flags, env=env, cwd=box.app / "src")

    node = program(box, "private/bin/node")
    box.write("private/lib/node_modules/secret", "")
    link(box, "user/app/.venv/bin/node", node)
    link(box, "user/app/.python-version", box.user_home / "other/notes")
    assert allowed(box, *flags, env=env)["read"] == before["read"]
    link(box, "user/app/.venv/lib", box.user_home / "other")
    assert allowed(box, *flags, env=env) == before
    assert allowed(box, *flags, env=env, cwd=box.app / "src") == before_below
