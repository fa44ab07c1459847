"""No race gets a change past the supervisor, and nothing can be changed once it is dead."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
from sandbox_support import descendants, has_ended, one_user, start
from support import BUILD, wait_until

# See racer.c. The first three switch the tree itself, so another process can do that too.
RACES = ["directory-link", "file-link", "rename", "memory", "descriptor", "proc", "cwd"]
TRIES = 15_000
FORBIDDEN = ["locked", "../other", "../hidden"]
SCOPE = ["--write", ".", "--deny-write", "locked", "--read", "../other"]


def program(box, name):
    return shutil.copy(BUILD / "tests/e2e" / name, box.root)


def plant(box):
    shutil.rmtree(box.user_home)
    for place in ("open", "directory", "open/locked", "other", "hidden", *FORBIDDEN):
        box.write(os.path.normpath(f"user/app/{place}/victim"), "text\n")
    for name in ("file", "spare"):
        box.write(f"user/app/{name}", "text\n")
    (box.app / "open/moving").mkdir()
    for number, place in enumerate(FORBIDDEN, 1):
        (box.app / f"directory-{number}").symlink_to(place)
        (box.app / f"file-{number}").symlink_to(f"{place}/victim")
    box.hand_over()


def forbidden_state(box):
    def describe(path):
        info = path.lstat()
        return info.st_ino, info.st_mode, info.st_ctime_ns, path.is_file() and path.read_bytes()

    places = [box.app / place for place in FORBIDDEN]
    return {path: describe(path) for place in places for path in (place, *place.iterdir())}


def test_no_race_changes_a_forbidden_file(box):
    assert len(RACES) * TRIES >= 100_000
    plant(box)
    racer = program(box, "racer")
    token = box.grant(*SCOPE, "--read", racer)
    for race in RACES:
        successes = 0
        # The supervisor makes a sandbox's own renames in turn with its other changes. Those of
        # another sandbox, for which this unconfined process stands, can come at any moment.
        for has_rival in (False, True):
            plant(box)
            before = forbidden_state(box)
            # A directory that moves while the launch searches it would be hidden.
            child = start(box, token, f"echo ready; read -r; exec {racer} {race} {TRIES // 2}")
            rival = box.spawn(racer, race, "switch") if has_rival and race in RACES[:3] else None
            result = box.finish(child, stdin="\n")
            if rival:
                assert rival.poll() is None
                rival.kill()
                rival.wait()
            assert forbidden_state(box) == before, race
            successes += int(result.stdout)
        # Both sides of the switch were met.
        assert TRIES / 100 < successes < TRIES * 99 / 100, race


@one_user
def test_each_race_beats_a_supervisor_that_checks_and_then_continues(box):
    naive = [program(box, "naive_supervisor"), box.app, box.app / "locked", program(box, "racer")]

    def is_beaten(race, how):
        plant(box)
        before = forbidden_state(box)
        assert int(box.run(*naive, race, how).stdout) > 0
        return forbidden_state(box) != before

    for race in RACES:
        assert not is_beaten(race, "alone"), race
        assert any(is_beaten(race, TRIES // 10) for _ in range(100)), race


WRITER = """
touch before
setsid bash -c 'trap "" HUP TERM; sleep 1000' > /dev/null 2>&1 &
echo ready; read -r; echo trying
while :; do echo > after; mkdir made; rm README; echo > locked/victim; done 2> /dev/null
"""


def state_of(task):
    return (task / "stat").read_text().rpartition(")")[2].split()[0]


def test_killing_the_supervisor_leaves_nothing_writable_and_nothing_alive(box):
    box.write("user/app/locked/victim", "text\n")
    child = start(box, box.grant(*SCOPE), WRITER)
    supervisor, *others = descendants(child.pid)
    assert Path(f"/proc/{supervisor}/exe").readlink().name == "remit-supervisor"
    shell = next(pid for pid in others if Path(f"/proc/{pid}/comm").read_text() == "bash\n")
    pidfds = [os.pidfd_open(pid) for pid in (supervisor, *others)]
    # The tree as a process would hold it that had outlived the rest.
    view = os.open(f"/proc/{shell}/cwd", os.O_RDONLY)
    before = sorted(box.app.rglob("*"))
    assert box.app / "before" in before

    # It dies with a change waiting for it.
    os.kill(supervisor, signal.SIGSTOP)
    tasks = list(Path(f"/proc/{supervisor}/task").iterdir())
    wait_until(lambda: all(state_of(task) == "T" for task in tasks))
    child.stdin.write(b"\n")
    assert child.stdout.readline() == b"trying\n"
    wait_until(lambda: state_of(Path(f"/proc/{shell}")) == "S")
    os.kill(supervisor, signal.SIGKILL)

    box.finish(child, 125)
    for pidfd in pidfds:
        assert has_ended(pidfd)
        os.close(pidfd)
    assert sorted(box.app.rglob("*")) == before
    assert (box.app / "locked/victim").read_text() == "text\n"
    for name in ("README", "new"):
        with pytest.raises(OSError) as refusal:
            os.open(name, os.O_WRONLY | os.O_CREAT, dir_fd=view)
        assert refusal.value.errno == errno.EROFS
    os.close(view)
