"""What a sandbox holds: the grants, the baseline and the private directories, and nothing else."""

import shutil
import stat
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from sandbox_support import (
    BOTH_VIEWS,
    CHANGES,
    any_landlock,
    append,
    box_fixture,
    cannot_change,
    cannot_read,
    only_root,
    refused,
    snapshot,
)
from support import wait_until

box = box_fixture(BOTH_VIEWS)


def test_a_write_grant_permits_every_change(box):
    token = box.grant("--write", box.user_home)
    for line in CHANGES:
        box.write("user/other/notes", "text\n")
        box.write("user/app/README", "text\n")
        before = snapshot(box.user_home)
        box.inside(token, line.format("../other"))
        assert snapshot(box.user_home) != before, line


@any_landlock
@pytest.mark.parametrize("flags", [[], ["--read", "../other"]], ids=["ungranted", "read-only"])
def test_nothing_changes_outside_the_write_grant(box, flags, landlock):
    token = box.grant("--write", ".", *flags)
    lines = [line.format("../other") for line in CHANGES]
    cannot_change(box, token, lines, env={"SHIM_LANDLOCK": landlock})


@any_landlock
@pytest.mark.parametrize("box_parent", ["/var/tmp", "/tmp"])
def test_nothing_is_seen_outside_the_grant(box, landlock):
    box.write("user/app2/notes", "text\n")
    (box.app / "out").symlink_to("../other")
    token = box.grant("--write", ".")
    env = {"SHIM_LANDLOCK": landlock}
    through_proc = f"/proc/self/root{box.user_home}/other/notes"
    cannot_read(box, token, "../other/notes", "../app2/notes", "out/notes", through_proc, env=env)
    assert box.inside(token, "ls -A ..; cat README", env=env).stdout == "app\nan app\n"
    cannot_change(box, token, ["touch ../beside"], env=env)


def test_a_granted_file_does_not_show_its_neighbours(box):
    token = box.grant("--write", "README", "--read", "src/main.c")
    assert box.inside(token, "echo more >> README; ls -A").stdout == "README\nsrc\n"
    assert (box.app / "README").read_text() == "an app\nmore\n"
    cannot_change(box, token, ["echo more >> src/main.c", "touch new"])


def test_the_baseline_holds_only_what_every_user_may_read(box):
    token = box.grant()
    top = {"bin", "dev", "etc", "proc", "remit-home", "sbin", "sys", "tmp", "usr", "var"}
    assert {name for name in box.inside(token, "ls /").stdout.split() if name[:3] != "lib"} <= top
    listed = box.inside(
        token, r"find /etc ! -type l -readable -printf '%m %p\n'; true"
    ).stdout.splitlines()
    assert "644 /etc/passwd" in listed
    assert [line for line in listed if not int(line.split()[0], 8) & stat.S_IROTH] == []
    assert box.inside(token, "find /dev -type b; ls /sys").stdout == "devices\n"


@only_root
@pytest.mark.parametrize("flags", [[], ["--read", "/etc"], ["--read", "/"]])
def test_root_cannot_open_the_secrets_of_etc(box, flags):
    cannot_read(box, box.grant(*flags), "/etc/shadow")


def test_the_baseline_and_the_devices_are_mounted_read_only(box):
    paths = ["/", "/usr", "/etc/passwd", "/dev", "/dev/null", "/proc", "/proc/sys"]
    script = "import os, sys; print(*(p for p in sys.argv[1:] if not os.statvfs(p).f_flag & 1))"
    line = f"python3 -c '{script}' {' '.join(paths)} $PWD"
    # Only the fixed view leaves writing to the kernel.
    writable = f"{box.app}\n" if box.is_fixed else "\n"
    assert box.inside(box.grant("--write", "."), line).stdout == writable


@pytest.mark.parametrize("grant", ["--read /", "--read {}", "--write {}"])
def test_the_home_and_the_token_file_are_never_visible(box, grant):
    token = box.grant(*grant.format(box.root).split())
    path = box.write("user/app/task.token", token)
    env = {"REMIT_TOKEN_FILE": path}
    keys = [box.home / name for name in ("keys/admin.key", "verifier/keys", "service/master.key")]
    cannot_read(box, None, path, *keys, env=env)
    refused(box, None, f"ls {box.home} || mv {box.home} {box.home}.moved", env=env)
    cannot_change(box, None, [f"rm {path}", f"mv {box.app} {box.app}.moved"], env=env)
    assert box.inside(None, "cat README", env=env).stdout == "an app\n"


def test_a_caveat_cannot_grant_the_home(box):
    token = append(
        box.grant("--read", box.root), f'allow {{"exec":["*"],"read":["{box.home}/keys"]}}'
    )
    cannot_read(box, token, box.home / "keys/admin.key")


@pytest.mark.parametrize("replaced", ["a", "a/b"])
def test_an_allow_path_that_has_become_a_link_mounts_nothing(box, replaced):
    box.write("user/app/a/b/notes", "granted\n")
    box.write("user/other/a/b/notes", "not granted\n")
    token = box.grant("--write", "a/b")
    assert box.inside(token, "cat a/b/notes").stdout == "granted\n"
    shutil.rmtree(box.app / replaced)
    (box.app / replaced).symlink_to(box.user_home / "other" / replaced)
    cannot_read(box, token, "a/b/notes", "../other/a/b/notes")
    cannot_change(box, token, ["touch a/b/new"])


def test_a_program_runs_though_a_rule_names_it_without_granting_it(box):
    tool = box.write("user/other/tool", "#!/bin/sh\necho ran\n")
    tool.chmod(0o755)
    dropped = append(box.grant("--read", tool), 'allow {"exec":["*"]}')
    for token in (dropped, box.grant("--deny-write", tool)):
        assert box.remit("run", "--", tool, token=token).stdout == "ran\n"


def test_the_private_directories_belong_to_one_token(box):
    parent = box.grant()
    token, sibling = (box.attenuate(parent, "--agent", "a") for _ in range(2))
    name = f"{box.root.name}.kept"
    box.inside(token, f"echo 1 > /tmp/{name}; echo 2 > ~/{name}")
    assert box.inside(token, f"cat $TMPDIR/{name} ~/{name}").stdout == "1\n2\n"
    assert not Path("/tmp", name).exists() and not (box.user_home / name).exists()
    for other in (parent, sibling, append(token, "agent b"), box.grant()):
        assert box.inside(other, "find /tmp ~ -mindepth 1").stdout == ""


def test_a_link_or_mode_in_the_private_home_does_not_mislead_a_later_run(box):
    token = box.grant("--write", ".")
    box.inside(token, f"ln -s {box.user_home}/other ~/out; chmod 0 ~")
    cannot_read(box, token, "../other/notes")
    assert box.inside(token, "chmod 700 ~ && ! ls ~/out/").stdout == ""


MESS = """
import os, sys
for top in "/tmp", os.environ["HOME"]:
    os.chdir(top)
    for depth in range(1100):
        if depth % 100 == 0:
            os.symlink(sys.argv[1], "link")
        os.mkdir("deep")
        above = os.open(".", os.O_RDONLY)
        os.chdir("deep")
        os.fchmod(above, 0)
        os.close(above)
"""


def test_the_private_directories_are_cleared_after_expiry(box):
    lasting, token = box.grant(), box.grant()
    box.inside(lasting, "touch /tmp/kept")
    scratch = box.home / "tokens/.scratch"
    (kept,) = scratch.iterdir()
    other = box.user_home / "other"
    box.remit("run", "--", "python3", "-c", MESS, other, token=token)
    before = snapshot(box.user_home)

    # An expired one's name begins with a past time. A removal that was cut short left a deep tree.
    (made,) = set(scratch.iterdir()) - {kept}
    (made / "lifted-0" / Path(*["deep"] * 100)).mkdir(parents=True)
    made.rename(scratch / f"1-{made.name.split('-')[1]}")
    box.inside(lasting, "test -e /tmp/kept")
    assert list(scratch.iterdir()) == [kept]
    assert snapshot(box.user_home) == before


def test_a_caveat_ends_the_private_directories_sooner(box):
    lasting = box.grant()
    # On a slow machine a token may expire before its first run, so the next one lives longer.
    for seconds in (2, 8, 32):
        end = datetime.now(timezone.utc) + timedelta(seconds=seconds)
        token = append(lasting, f"time-before {end:%Y-%m-%dT%H:%M:%SZ}")
        if box.inside(token, "touch /tmp/file", status=None).returncode == 0:
            break
    else:
        pytest.fail("no token ran")
    wait_until(lambda: box.verdict(token, "read", "/") == "expired")
    box.inside(token, "true", status=126)
    wait_until(lambda: list((box.home / "tokens/.scratch").iterdir()) == [])
