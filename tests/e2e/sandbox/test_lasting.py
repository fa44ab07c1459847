"""`remit run --keep`: what lasts from one call to the next, and how it ends."""

import fcntl
import os
import pty
import select
import signal
import time

import pytest
from lasting_support import (
    ALIVE,
    SERVER,
    await_no_sandbox,
    grant_id,
    keep,
    processes_of,
    put_token,
    sandbox_sockets,
    supervisor_of,
)
from sandbox_support import (
    USERS,
    any_landlock,
    both_views,
    box_fixture,
    descendants,
    fixed_view,
    has_ended,
    start,
)
from support import PATIENCE, wait_until

box = box_fixture(USERS[-1:])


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


def test_a_slow_reader_gets_all_that_a_large_pipe_held(box):
    size = 512 * 1024
    script = f"""import fcntl, os; fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, {size})
os.write(1, bytes({size})); open("done", "w")"""
    command = ("remit", "run", "--keep", "--", "python3", "-c", script)
    child = box.spawn(*command, token=box.grant("--write", "."), bufsize=0)
    wait_until((box.app / "done").exists)
    while part := child.stdout.read(65536):
        size -= len(part)
        time.sleep(0.1)
    assert size == 0
    box.finish(child)


def test_a_slow_terminal_gets_all_of_the_output(box):
    master, terminal = pty.openpty()
    line = "head -c 60000 /dev/zero; echo end"
    command = ("remit", "run", "--keep", "--", "sh", "-c", line)
    child = box.spawn(*command, token=box.grant(), stdout=terminal)
    shown = b""
    while b"end" not in shown:
        assert select.select([master], [], [], PATIENCE)[0], len(shown)
        shown += os.read(master, 4096)
        time.sleep(0.06)
    box.finish(child)
    os.close(master)
    os.close(terminal)


@pytest.mark.parametrize("size", [100000, 10000000], ids=["ended", "running"])
def test_a_signal_ends_a_call_whose_output_nobody_reads(box, size):
    token = box.grant()
    child = start(box, token, f"echo ready; head -c {size} /dev/zero; touch /tmp/done", "--keep")
    fcntl.fcntl(child.stdout, fcntl.F_SETPIPE_SZ, 65536)
    if size == 100000:
        keep(box, token, "until [ -e /tmp/done ]; do sleep 0.02; done")
    else:
        assert select.select([child.stdout], [], [], PATIENCE)[0]
    child.terminate()
    assert child.wait(PATIENCE) == 128 + signal.SIGTERM


def test_output_that_cannot_be_written_fails_the_call(box):
    with open("/dev/full", "wb") as full:
        result = keep(box, box.grant(), "echo lost", stdout=full, status=125)
    assert "No space left" in result.stderr


def test_a_call_under_nohup_survives_a_hangup(box):
    command = ("nohup", "remit", "run", "--keep", "--", "sh", "-c", "echo ready; exec sleep 1000")
    child = box.spawn(*command, token=box.grant(), bufsize=0)
    assert child.stdout.readline() == b"ready\n"
    child.send_signal(signal.SIGHUP)
    child.terminate()
    box.finish(child, 128 + signal.SIGTERM)


def test_the_first_callers_process_group_is_no_part_of_it(box):
    token = box.grant()
    child = start(box, token, "setsid sh -c 'echo ready; exec sleep 1000' & wait", "--keep")
    before = supervisor_of(box)
    os.killpg(child.pid, signal.SIGKILL)
    keep(box, token, "pgrep -x sleep")
    assert supervisor_of(box) == before


def test_a_command_cannot_read_the_process_that_forks_it(box):
    line = "kill -0 2 && ! (: </proc/2/mem) && ! cat /proc/2/environ"
    keep(box, box.grant(), line)


def test_a_guarded_file_is_in_place_when_the_call_returns(box):
    box.outside("git init -q")
    token = box.grant("--write", ".")
    for number in range(20):
        keep(box, token, f"exec >.git/config; echo '# {number}'")
        assert (box.app / ".git/config").read_text() == f"# {number}\n"


def test_undo_leaves_what_the_user_edited_after_a_call(box):
    token = box.grant("--write", ".")
    keep(box, token, "(until [ -e /tmp/go ]; do sleep 0.02; done; echo late) >log &")
    keep(box, token, "echo task | tee -a README src/main.c new >twice")
    box.outside("echo mine | tee -a README >>twice")
    keep(box, token, "echo task | tee -a twice >>src/main.c; touch /tmp/go")
    keep(box, token, "until [ -s log ]; do sleep 0.02; done")
    box.remit("revoke", grant_id(box, token))
    box.remit("undo", "--task", "t", status=1)
    assert (box.app / "README").read_text() == "an app\ntask\nmine\n"
    assert (box.app / "twice").read_text() == "task\nmine\ntask\n"
    assert "task" not in (box.app / "src/main.c").read_text()
    assert not (box.app / "new").exists() and not (box.app / "log").exists()


def test_a_full_tmp_is_explained_by_the_call_that_fills_it(box):
    line = "! head -c 2M /dev/zero >/tmp/big"
    assert "are full" in keep(box, box.grant(), line, env={"REMIT_SCRATCH_SIZE": "1M"}).stderr


@fixed_view
def test_a_fixed_view_warns_of_a_new_guarded_path_with_the_call_that_made_it(box):
    token = box.grant("--write", ".")
    assert "WARNING" in keep(box, token, "mkdir -p src/.git/hooks; touch src/.git/config").stderr
    assert "WARNING" not in keep(box, token, "true").stderr


def put_program(box, name, text):
    path = box.write(f"tools/{name}.new", f"#!/bin/sh\necho {text}\n")
    path.chmod(0o755)
    return path.replace(path.with_suffix(""))


def test_programs_that_the_host_upgrades_or_removes(box):
    token = box.grant()
    keep(box, token, ALIVE)

    def call(program):
        return box.remit("run", "--keep", "--", program, token=token).stdout

    link = box.root / "tools/link"
    for version in ("one", "two"):
        assert call(put_program(box, "file", version)) == f"{version}\n"
        link.unlink(missing_ok=True)
        link.symlink_to(put_program(box, version, version))
        assert call(link) == f"{version}\n"
    (box.root / "tools/file").unlink()
    assert call(put_program(box, "last", "last")) == "last\n"
    keep(box, token, "pgrep -x sleep")


def test_pinned_programs_run_in_any_order(box):
    programs = [put_program(box, name, name) for name in ("first", "second")]
    token = box.grant("--pin", programs[0], "--pin", programs[1])
    assert box.remit("run", "--", programs[0], token=token).stdout == "first\n"
    keep(box, token, ALIVE)
    for program in (programs[1], *programs):
        assert box.remit("run", "--keep", "--", program, token=token).stdout == f"{program.name}\n"
    keep(box, token, "pgrep -x sleep")


def test_it_outlives_the_directory_of_its_first_call(box):
    token = box.grant("--write", ".")
    keep(box, token, f"cd ..; rm -r src; {ALIVE}", cwd=box.app / "src")
    keep(box, token, "pgrep -x sleep", cwd=box.user_home / "other")
    assert not (box.app / "src").exists()


@fixed_view
def test_a_token_file_out_of_view_does_not_restart_it(box):
    token = box.grant("--read", ".")
    keep(box, token, ALIVE)
    keep(box, None, "pgrep -x sleep", "--token-file", put_token(box, token))


@both_views
def test_shell_lines_leave_jobs_behind_and_report_their_directory(box):
    jobs = "sleep 100 & nohup sleep 100 >log 2>&1 & setsid sleep 100 | cat & cd src; exit 3"
    line = f"remit run {'--fixed-view' * box.is_fixed} --keep --cwd-fd 3 -c '{jobs}' 3>&1 | cat"
    token = box.grant("--write", ".")
    result = box.outside(f"set -o pipefail; {line}", token=token, status=3)
    assert result.stdout.strip() == str(box.app / "src")
    keep(box, token, "until [ $(pgrep -cfx 'sleep 100') = 3 ]; do sleep 0.02; done")


def test_a_denied_file_that_the_host_adds_to_a_granted_directory_is_hidden_from_the_next_call(box):
    token = box.grant("--read", ".", "--deny-read", "**/*.key")
    keep(box, token, "true")
    line = (
        "for i in {1..10}; do echo secret >$i.key; ! remit run --keep -- cat $i.key || exit; done"
    )
    assert box.outside(line, token=token).stdout == ""
