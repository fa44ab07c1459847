"""`remit run --keep`: what lasts from one call to the next, and how it ends."""

import os
import pty
import select
import signal

import pytest
from lasting_support import (
    SERVER,
    await_no_sandbox,
    grant_id,
    keep,
    processes_of,
    sandbox_sockets,
    supervisor_of,
)
from sandbox_support import (
    USERS,
    any_landlock,
    both_views,
    box_fixture,
    descendants,
    has_ended,
    start,
)
from support import PATIENCE, wait_until

box = box_fixture(USERS[-1:])
ALIVE = "sleep 1000 &"


@both_views
def test_a_server_lives_across_calls_and_a_later_call_can_end_it(box):
    token = box.grant("--write", ".")
    keep(box, token, SERVER.format(port=8000))
    for _ in range(2):
        # Each request makes it write to the first call's standard error.
        assert keep(box, token, "curl -fsS localhost:8000/README").stdout == "an app\n"
    box.inside(token, "curl -s --noproxy '*' localhost:8000", status=7)
    keep(box, box.attenuate(token), "curl -s --noproxy '*' localhost:8000", status=7)
    line = """pid=$(pgrep -f 'm http.serve[r]'); test -e /proc/$pid/fd/0 && kill $pid
        while test -e /proc/$pid; do sleep 0.02; done; curl -s --noproxy '*' localhost:8000"""
    keep(box, token, line, status=7)


@any_landlock
def test_it_confines_as_any_sandbox_does(box, landlock):
    token = box.grant("--write", "src", "--read", ".", "--deny-read", "**/.env")
    line = """set -e; echo new >src/new; ! cat .env; ! touch README; ! ls ../other
        test ! -e /proc/1; grep -q 'CapEff:.0*$' /proc/self/status; ! unshare -U true"""
    for _ in range(2):
        result = keep(
            box, token, line.replace("; !", " || exit; !"), env={"SHIM_LANDLOCK": landlock}
        )
        assert "PASSWORD" not in result.stdout and "README is denied" in result.stderr
    assert (box.app / "src/new").exists()


def test_each_call_has_its_own_streams_status_directory_environment_and_umask(box):
    token = box.grant("--write", ".", "--env", "WORD")
    keep(box, token, "true", env={"WORD": "first"}, umask=0o022)
    line = "cat; echo $WORD $PWD $(umask); echo error >/dev/stderr; exit 3"
    options = dict(env={"WORD": "second"}, cwd=box.app / "src", umask=0o027)
    result = keep(box, token, line, stdin="input\n", status=3, **options)
    assert (result.stdout, result.stderr) == (f"input\nsecond {box.app}/src 0027\n", "error\n")
    assert keep(box, token, "ls; pwd", cwd=box.user_home / "other").stdout.split() == [
        str(box.user_home / "other")
    ]
    assert len(keep(box, token, "head -c 5000000 /dev/zero").stdout) == 5000000
    with open(box.root / "both", "wb") as both:
        keep(box, token, "echo a; echo b >&2; echo c >/dev/stdout", stdout=both, stderr=both)
    assert (box.root / "both").read_text() == "a\nb\nc\n"
    closed = box.outside("remit run --keep -- yes | head -1; echo ${PIPESTATUS[0]}", token=token)
    assert closed.stdout == "y\n141\n"


def test_a_program_outside_the_grants_is_shown_when_it_is_called(box):
    program = box.write("tools/hello", "#!/bin/sh\necho hello\n")
    program.chmod(0o755)
    token = box.grant()
    keep(box, token, ALIVE)
    assert box.remit("run", "--keep", "--", program, token=token).stdout == "hello\n"
    keep(box, token, "pgrep -x sleep")


def test_calls_at_once_share_one_sandbox(box):
    token = box.grant()
    line = "touch /dev/shm/$0; until [ $(ls /dev/shm | wc -l) = 6 ]; do sleep 0.02; done"
    command = ("remit", "run", "--keep", "--", "sh", "-c", line)
    for child in [box.spawn(*command, number, token=token) for number in range(6)]:
        box.finish(child)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_that_call_alone(box, number):
    token = box.grant()
    keep(box, token, ALIVE)
    child = start(box, token, "echo ready; tail -f /dev/null; true", "--keep")
    child.send_signal(number)
    assert box.finish(child, None).returncode in (128 + number, -number)
    keep(box, token, "while pgrep -x tail; do sleep 0.02; done; pgrep -x sleep")


@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_command_that_signals_everything_does_not_break_the_next(box, name):
    token = box.grant()
    keep(box, token, f"kill -{name} -1")
    wait_until(lambda: keep(box, token, "true", status=None).returncode == 0)


def test_what_is_left_running_does_not_keep_the_callers_terminal(box):
    token = box.grant()
    master, terminal = pty.openpty()
    line = """test -t 0 && echo ready >/dev/stderr; read -r word; echo "got $word"
        sleep 1000 &
        (while read -r word; do echo $word >>/tmp/stolen; done) <&0 &"""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    child = box.spawn("remit", "run", "--keep", "--", "bash", "-c", line, token=token, **streams)
    shown = b""
    for wanted, typed in ((b"ready", b"one\r"), (b"got one", b"")):
        while wanted not in shown:
            assert select.select([master], [], [], PATIENCE)[0], shown
            shown += os.read(master, 1000)
        os.write(master, typed)
    box.finish(child)
    os.write(master, b"password\n")
    keep(box, token, "test ! -e /tmp/stolen && pgrep -x sleep")
    assert os.read(terminal, 100) == b"password\n"
    os.close(master)
    os.close(terminal)


def test_a_revocation_ends_all_of_it(box):
    token = box.grant()
    keep(box, token, f"trap '' TERM HUP; setsid {ALIVE}")
    processes = processes_of(box)
    child = start(box, token, "echo ready; sleep 1000", "--keep")
    box.remit("revoke", grant_id(box, token))
    assert "revoked" in box.finish(child, 126).stderr
    assert all(map(has_ended, processes))
    keep(box, token, "true", status=126)
    assert list(box.home.glob("tokens/.scratch/*/token-*")) == []


def test_an_idle_one_ends_by_itself_and_a_busy_one_does_not(box):
    idle, busy = box.grant(), box.grant()
    keep(box, busy, ALIVE, env={"REMIT_KEEP_IDLE": "1s"})
    (lasting,) = sandbox_sockets(box)
    keep(box, idle, "touch /tmp/file", env={"REMIT_KEEP_IDLE": "2s"})
    wait_until(lambda: sandbox_sockets(box) == [lasting])
    keep(box, busy, "pkill -x sleep")
    await_no_sandbox(box)
    keep(box, idle, "test -e /tmp/file")
    wrong = keep(box, box.grant(), "true", env={"REMIT_KEEP_IDLE": "soon"}, status=125)
    assert "REMIT_KEEP_IDLE" in wrong.stderr


def test_a_killed_supervisor_takes_its_sandbox_along_and_is_replaced(box):
    token = box.grant()
    keep(box, token, f"touch /tmp/file; {ALIVE}")
    processes = processes_of(box)
    signal.pidfd_send_signal(processes[0], signal.SIGKILL)
    assert all(map(has_ended, processes))
    keep(box, token, "test -e /tmp/file && ! pgrep -x sleep")


def test_calls_leave_nothing_behind_in_the_supervisor(box):
    token = box.grant("--write", ".")
    keep(box, token, "true")
    pid = supervisor_of(box)

    def size():
        return len(os.listdir(f"/proc/{pid}/task")) + len(os.listdir(f"/proc/{pid}/fd"))

    calls = "for i in {1..30}; do remit run --keep -- touch file; done"
    box.outside(calls, token=token)
    before, processes = size(), len(descendants(pid))
    box.outside(calls, token=token)
    wait_until(lambda: size() < before + 15 and len(descendants(pid)) == processes)


def test_each_call_spends_a_use(box):
    token = box.grant("--uses", "2")
    for status in (0, 0, 126):
        keep(box, token, "true", status=status)


def test_a_later_call_cannot_change_how_it_runs(box):
    token = box.grant()
    keep(box, token, "true", "--no-undo")
    assert "other flags" in keep(box, token, "true", status=125).stderr


def test_a_token_file_that_a_later_call_uses_is_hidden(box):
    token = box.grant("--read", ".")
    keep(box, token, ALIVE)
    path = box.write("user/app/token", token)
    result = keep(box, None, "pgrep -x sleep && ! cat token", "--token-file", path)
    assert token not in result.stdout


@both_views
def test_a_granted_path_that_the_host_makes_or_replaces_is_seen_by_the_next_call(box):
    box.write("user/other/dir/old", "")
    scope = ("--read", "../other/notes", "--read", "../other/later", "--write", "../other/dir")
    token = box.grant(*scope, "--deny-read", "**/.env")
    keep(box, token, f"cat ../other/notes; {ALIVE}")
    os.replace(box.write("user/other/next", "replaced\n"), box.user_home / "other/notes")
    (box.user_home / "other/dir").rename(box.user_home / "other/moved")
    for name in ("later/file", "later/.env", "dir/new"):
        box.write(f"user/other/{name}", f"{name}\n")
    result = keep(box, token, "cd ../other; ! cat later/.env && cat notes later/file dir/*")
    assert result.stdout == "replaced\nlater/file\ndir/new\n"
    assert ("a new one starts" in result.stderr) == box.is_fixed, result.stderr
    keep(box, token, "pgrep -x sleep", status=int(box.is_fixed))
