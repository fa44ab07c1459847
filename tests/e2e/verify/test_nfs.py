"""A home and a project on a file system with the locks of NFS, as nfs.c imitates them."""

import shutil

import pytest
from hosts_support import REVOKED, records
from sandbox_support import fixed_view
from support import BUILD, wait_until

LIBRARY = BUILD / "tests/e2e/libnfs.so"


@pytest.fixture
def nfs(bare):
    bare.env["LD_PRELOAD"] = LIBRARY
    bare.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    return bare


def test_the_imitation_refuses_what_nfs_does(nfs):
    assert "Bad file descriptor" in nfs.run("bash", "-c", "! flock -s 9 9>>README").stderr
    assert "Bad file descriptor" in nfs.run("bash", "-c", "! flock -x 9 9<.").stderr


def test_checks_are_counted_and_recorded(nfs):
    nfs.start()
    token = nfs.mint("--read", ".", "--uses", "2")
    verdicts = [nfs.verdict(token, "read", "README") for _ in range(3)]
    assert verdicts == ["ok", "ok", "denied"]
    assert len(records(nfs, "--type", "receipt")) == 3


def test_a_host_enrols_and_syncs(nfs, enrolled):
    host = enrolled(nfs.start(), "one")
    token = nfs.mint("--read", ".")
    assert host.allows(token)
    nfs.remit("revoke", "--task", "t")
    host.sync_once()
    assert host.spooled() == [] and len(records(nfs, "--host", "one")) == 1
    assert host.denies(token, REVOKED.split(".")[0])


def test_a_task_can_be_added_to(nfs):
    nfs.start()
    script = "remit task allow --write . && remit check write README"
    assert nfs.remit("task", "--read", ".", "--", "sh", "-c", script).stdout == "allowed\n"
    assert list(nfs.home.glob("tokens/.tasks/*")) == []


@fixed_view
def test_the_last_run_removes_a_placeholder(box):
    box.shim["LD_PRELOAD"] = f"{box.shim['LD_PRELOAD']}:{shutil.copy(LIBRARY, box.root)}"
    token = box.grant("--write", ".", "--deny-write", "absent")
    placeholder = box.app / "absent"

    def start():
        child = box.spawn("remit", "run", "--", "bash", "-c", "echo; read", token=token)
        assert child.stdout.readline() == b"\n", child.stderr.read()
        return child

    first, second = start(), start()
    box.finish(first, stdin="\n")
    assert placeholder.is_dir()
    box.finish(second, stdin="\n")
    wait_until(lambda: not placeholder.exists())

    # What a crash leaves: a placeholder, and a journal that nobody holds.
    placeholder.mkdir(0o1700)
    box.write("state/tokens/.placeholders/left", f"{placeholder}\0")
    box.inside(box.grant("--read", "."), "true")
    assert not placeholder.exists()
