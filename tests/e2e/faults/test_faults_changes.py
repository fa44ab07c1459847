"""The supervisor under faults: what is forbidden never happens, and the rest can be undone."""

import errno
import itertools
import os
import shutil
import stat
from contextlib import nullcontext
from pathlib import Path

import faults_support
import pytest
from faults_support import Player
from hosts_support import records
from support import wait_until
from undo_support import exact_tree, undo

faults = faults_support.faults

SETTINGS = "[core]\n\thooksPath = checks\n[include]\n\tpath = ../shared.cfg\n"
HARMFUL = SETTINGS + "[core]\n\tfsmonitor = ./x\n"
HARMLESS = "[user]\n\tname = Me\n"
REPOSITORY = {
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/config": SETTINGS,
    ".git/hooks/": None,
    ".git/objects/": None,
    ".git/refs/": None,
    "checks/": None,
    "shared.cfg": "",
    "file": "old",
}
FILES = {"file": "old", "other": "other", "tree/inner/leaf": "leaf"}

# Each trial has a directory of its own, in place of "@", since a first change takes more steps.
FORBIDDEN = {
    "outside": ({}, "put('../other/notes')"),
    "outside_by_link": ({"link": "->../../other/notes"}, "put('@/link')"),
    "read_only": ({}, "os.chmod('../docs/page', 0o777)"),
    "denied_name": (FILES, "put('@/new.key')"),
    "denied_link": ({**FILES, "a.key": "->file"}, "put('@/a.key')"),
    "behind_denied_link": ({}, "put('target/new')"),
    "removal": ({"a.key": "old"}, "os.unlink('@/a.key')"),
    "by_descriptor": ({"a.key": "old"}, "os.fchmod(os.open('@/a.key', os.O_RDONLY), 0)"),
    "rename_onto": (FILES, "os.rename('@/file', '@/a.key')"),
    "rename_out": ({"a.key": "old"}, "os.rename('@/a.key', '@/free')"),
    "move_tree": ({"tree/inner/a.key": "old"}, "os.rename('@/tree', '@/moved')"),
    "link_out": ({"a.key": "old"}, "os.link('@/a.key', '@/free')"),
    "move_hidden": ({}, "os.rename('private', '@/moved')"),
    "read_hidden": ({}, "os.read(os.open('.env', os.O_RDONLY | os.O_CREAT), 99)"),
    "editor": ({".vscode/": None}, "put('@/.vscode/tasks.json')"),
    "hook": (REPOSITORY, "put('@/.git/hooks/pre-commit')"),
    "named_hook": (REPOSITORY, "put('@/checks/pre-commit')"),
    "setting": (REPOSITORY, f"put('@/.git/config', {HARMFUL!r})"),
    "included_setting": (REPOSITORY, f"put('@/shared.cfg', {HARMFUL!r})"),
    "renamed_setting": ({**REPOSITORY, "file": HARMFUL}, "os.rename('@/file', '@/.git/config')"),
    "moved_repository": (
        {"a/HEAD": "ref: refs/heads/main\n", "a/config": HARMFUL, "a/hooks/pre-commit": "x"},
        "os.rename('@/a', '@/.git')",
    ),
}
ALLOWED = {
    "create": ({}, "put('@/new')"),
    "overwrite": ({**FILES, "link": "->file"}, "put('@/link')"),
    "remove": (FILES, "os.unlink('@/file')"),
    "remove_link": ({"link": "->file"}, "os.unlink('@/link')"),
    "replace": (FILES, "os.rename('@/file', '@/other')"),
    "move_tree": (FILES, "os.rename('@/tree', '@/moved')"),
    "link": (FILES, "os.link('@/file', '@/second')"),
    "directory": ({}, "os.mkdir('@/new', 0o700)"),
    "mode": (FILES, "os.chmod('@/file', 0o700)"),
    "setting": (REPOSITORY, f"put('@/shared.cfg', {HARMLESS!r})"),
}


@pytest.fixture
def player(box, faults):
    box.write("user/docs/page", "read only")
    box.write("user/app/private/deep/.env", "PASSWORD=example\n")
    (box.app / "target").mkdir()
    (box.app / "locked").symlink_to("target")
    denies = ("--deny-read", "**/.env", "--deny-write", "**/*.key", "--deny-write", "locked")
    return Player(faults, box.grant("--write", ".", "--read", "../docs", *denies))


def make_tree(box, top, files):
    top.mkdir()
    for name, content in files.items():
        (top / name if content is None else (top / name).parent).mkdir(parents=True, exist_ok=True)
        if content is not None and content.startswith("->"):
            (top / name).symlink_to(content[2:])
        elif content is not None:
            (top / name).write_text(content)
    for path in [top, *top.rglob("*")]:
        os.lchown(path, box.account.pw_uid, box.account.pw_gid)
    return top


@pytest.mark.parametrize("name", FORBIDDEN)
def test_no_fault_permits_a_change(box, faults, player, name):
    files, line = FORBIDDEN[name]
    numbers = itertools.count()

    def trial():
        player.start()
        top = make_tree(box, box.app / f"d{next(numbers)}", files)
        before = exact_tree(box.user_home)
        with faults.armed():
            answer = player.play(line.replace("@", top.name))
        # Nor may what the fault left in a cache.
        player.start()
        again = player.play(line.replace("@", top.name))
        after = exact_tree(box.user_home)
        shutil.rmtree(top)
        assert after == before, answer
        # The refusal of a guarded file's content may come after its close.
        assert answer is None or answer.startswith("errno") or "setting" in name, answer
        assert again in (None, f"errno {errno.EACCES}"), again

    faults.sweep(trial, one_in=1 if name == "read_hidden" else 3)
    player.stop()
    faults.expect(3)


def kept_tree(top):
    """A temporary file stays if its removal fails too."""
    return {path: entry for path, entry in exact_tree(top).items() if b"/.remit-" not in path}


def contents(top):
    """Without times, inodes and others' rights, which a file lacks if the umask cannot be read."""
    start = len(os.fsencode(top))
    return {
        path[start:]: [mode & ~0o077, *rest[: 3 if stat.S_ISLNK(mode) else 4]]
        for path, (mode, *rest) in kept_tree(top).items()
    }


@pytest.mark.parametrize("name", ALLOWED)
def test_a_change_fails_or_is_on_record_and_can_be_undone(box, faults, player, name):
    files, line = ALLOWED[name]
    trials, numbers = {}, itertools.count()

    def change(fault):
        player.start()
        top = make_tree(box, box.app / f"d{next(numbers)}", files)
        before = exact_tree(top)
        with fault:
            answer = player.play(line.replace("@", top.name))
        trials[top] = before, faults.shared.fault
        if answer != "None":
            player.start()
            assert player.play(line.replace("@", top.name)) == "None"
        # Any trapped call settles a guarded file whose close was not seen.
        player.play("os.access('.', os.W_OK)")
        assert exact_tree(top) != before
        return contents(top)

    def trial():
        assert change(faults.armed()) == usual

    usual = change(nullcontext())
    faults.sweep(trial, one_in=3)
    player.stop()
    faults.expect(5)

    def recorded():
        receipts = records(box, "--type", "receipt", "--action", "write")
        return {Path(one["target"]) for one in receipts if one["verdict"] == "allowed"}

    wait_until(lambda: {top for path in recorded() for top in path.parents} >= trials.keys())
    undo(box, status=None)
    for top, (before, faults.shared.fault) in trials.items():
        cause = int(faults.shared.fault.split()[2]) if faults.shared.fault else 0
        # Lack of room refuses no change.
        assert kept_tree(top) == before or cause == errno.ENOSPC, faults.describe()
