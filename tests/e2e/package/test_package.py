"""The .deb, its units, and the man pages and completion that come from --help."""

import os
import re
import subprocess
from contextlib import closing

import pytest
from support import BUILD, SANITIZE, SOURCE, World

PROGRAMS = sorted(path.name for path in (BUILD / "bin").iterdir())

# Nothing of this reaches the machine: /etc, /usr and /var are overlaid, and /run is empty.
INSTALL = """
mount -t tmpfs none layers
for top in etc usr var; do
    mkdir -m 755 layers/$top layers/$top.work
    mount -t overlay none -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top ||
        exit 77
done
mount -t tmpfs none /run
ip link set lo up
dpkg -i "$1"
cd /
as() { user=$1; shift; setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"; }
unit() { sed -n 's/^ExecStart=//p' "/usr/lib/systemd/system/$1.service"; }
until_ok() { for _ in $(seq 6000); do "$@" && return; sleep 0.02; done; false; }

install -d -m 700 -o remit /var/lib/remit
as remit sh -c "exec $(unit remitd)" &
admin() { as remit remit --home /var/lib/remit "$@"; }
until_ok admin grants
admin client add host --role verifier |
    as remit-sync sh -c 'umask 077; cat >/var/lib/remit-host/key'
as remit-sync remit enroll --home /var/lib/remit-host --group remit-tools \\
    --url http://127.0.0.1:7364 --key-file /var/lib/remit-host/key
as remit-sync sh -c "exec $(unit remit-sync)" &

useradd --groups remit-tools tool
export REMIT_HOME=/var/lib/remit-host REMIT_TOKEN="$(admin mint --task deb --exec id)"
as tool remit run -- id -un
until_ok sh -c 'remit audit --home /var/lib/remit --action exec | grep " id -un"'
admin revoke --task deb
until_ok sh -c 'remit check exec -- id 2>&1 | grep revoked'
dpkg --purge remit
test ! -e /usr/bin/remit && test -e /var/lib/remit/service/master.key
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if SANITIZE:
        pytest.skip("a build with sanitizers is not packaged")
    with closing(World(tmp_path_factory.mktemp("package"))) as world:
        world.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", world.root, timeout=600)
        (deb,) = world.root.glob("remit_*.deb")
        world.run("dpkg-deb", "--extract", deb, world.root / "tree")
        yield deb


def helps(world):
    """Each page's name, and the command line that it describes."""
    commands = re.findall(r"^  ([a-z]+)  ", world.remit("--help").stdout, re.MULTILINE)
    assert len(commands) > 20
    return [[program] for program in PROGRAMS] + [["remit", command] for command in commands]


def test_the_unpacked_package_does_the_main_job(package, tmp_path):
    with closing(World(tmp_path, programs=[package.parent / "tree/usr/bin"])) as world:
        world.start()
        token = world.mint("--read", ".")
        assert [world.verdict(token, kind, "src") for kind in ("read", "write")] == ["ok", "denied"]
        depends = world.run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libmacaroons0", "libsodium", "libpq5", "libcurl"))
    assert sorted(path.name for path in (package.parent / "tree/usr/bin").iterdir()) == PROGRAMS


def test_the_package_holds_the_pages_of_the_functions(package, bare):
    manuals = package.parent / "tree/usr/share/man"
    assert sorted(os.listdir(manuals / "man3")) == sorted(os.listdir(BUILD / "man3"))
    page = bare.run("man", "3", "remit_open", env={"MANPATH": manuals}).stdout
    assert "remit_status remit_open(" in page


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can install a package")
@pytest.mark.usefixtures("sandbox_programs")
def test_the_installed_package_runs_each_part_as_its_own_user(package, tmp_path):
    (tmp_path / "layers").mkdir()
    alone = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*alone, "true"]).returncode != 0:
        pytest.skip("root cannot make namespaces here")
    result = subprocess.run(
        [*alone, "bash", "-ec", INSTALL, "-", package],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if result.returncode == 77:
        pytest.skip("overlays cannot be mounted here")
    assert result.returncode == 0 and "\ntool\n" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("name", ["remitd", "remit-sync"])
def test_the_units_are_sound_and_hardened(bare, name):
    text = (SOURCE / f"cmake/package/{name}.service").read_text()
    unit = bare.write(
        f"{name}.service",
        text.replace("/usr/bin/", f'"{BUILD}"/bin/').replace("/bin/kill", "/bin/true"),
    )
    assert unit.name not in bare.run("systemd-analyze", "verify", "--man=no", unit).stderr
    bare.run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_each_man_page_holds_all_of_its_help(bare):
    pages = {"-".join(words): words for words in helps(bare)}
    assert sorted(path.stem for path in (BUILD / "man1").iterdir()) == sorted(pages)
    for name, words in pages.items():
        page = bare.run("man", "--warnings", "-l", BUILD / f"man1/{name}.1", env={"MANWIDTH": 400})
        shown = " ".join(page.stdout.split())
        assert page.stderr == ""
        for line in bare.run(*words, "--help").stdout.splitlines():
            if line not in ("Options:", "Example:"):
                assert " ".join(line.removeprefix("Usage: ").rstrip(":").split()) in shown


def complete(world, *words):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
    script += '_remit "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    file = SOURCE / "cmake/package/completion.sh"
    return world.run("bash", "-c", script, "-", file, *words).stdout.split()


def test_completion_offers_what_the_help_lists(bare):
    for words in helps(bare):
        flags = re.findall(r"^  (?:-., )?(--\S+)", bare.run(*words, "--help").stdout, re.MULTILINE)
        assert complete(bare, *words, "--") == flags
    assert complete(bare, "remit", "--home", "h", "au") == ["audit", "authorize"]
    assert complete(bare, "remit", "hook", "install", "c") == ["claude", "codex"]
    assert complete(bare, "remit", "policy", "") == ["lint", "test", "diff", "set"]
    assert (
        complete(bare, "remit", "mint", "-o", "-")
        == complete(bare, "remit", "run", "--", "-")
        == []
    )
