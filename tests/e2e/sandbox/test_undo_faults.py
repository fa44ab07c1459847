"""Undo where a file is hard to copy, or where only a part of the task is taken back."""

import fcntl
import signal

import pytest
from sandbox_support import one_user, set_access_list, start
from support import wait_until
from undo_support import exact_tree, undo


@one_user
@pytest.mark.parametrize(
    "line",
    [
        "chmod 200 README; echo lost > README",
        "chmod 0 README; mv README moved; chmod 600 moved; echo lost > moved",
        set_access_list("README", owner=2, others=0) + "; echo lost > README",
    ],
    ids=["chmod", "moved", "access list"],
)
def test_a_file_that_the_task_makes_unreadable_is_kept(box, line):
    token = box.grant("--write", ".")
    before = exact_tree(box.app)
    box.inside(token, f"set -e; {line}")
    undo(box)
    assert exact_tree(box.app) == before


@one_user
def test_a_file_that_a_server_has_leased_is_kept(box):
    token = box.grant("--write", ".")
    before = exact_tree(box.app)
    child = start(box, token, "echo ready; read -r; echo lost > README")
    with open(box.app / "README") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        child.stdin.write(b"\n")
        wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
    box.finish(child)
    undo(box)
    assert exact_tree(box.app) == before


@one_user
def test_gits_settings_come_back_beside_a_change_that_they_do_not_name(box):
    box.outside("git init -q lib; cd lib; echo : > mon.sh; git config core.fsmonitor ./mon.sh")
    before = exact_tree(box.app / "lib")
    box.inside(box.grant("--write", "."), "rm lib/.git/config; echo stays > README")
    undo(box, "lib")
    assert exact_tree(box.app / "lib") == before
    assert (box.app / "README").read_text() == "stays\n"
