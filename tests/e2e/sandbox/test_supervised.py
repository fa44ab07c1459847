"""What the supervisor does beyond giving the host's result: refusals, masks, roots, fallback."""

import os
import subprocess

import pytest
from sandbox_support import one_user, refused, snapshot, start
from support import wait_until

RECIPE = ("--write", ".", "--deny-read", "**/.env")

# Takes the one listener that a chain of filters can have, as WSL2's init does, and runs a command.
WITH_LISTENER = """
import ctypes, os, platform, struct, sys
libc = ctypes.CDLL(None, use_errno=True)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
program = struct.pack("HP", 1, ctypes.addressof(allow))
libc.prctl(38, 1, 0, 0, 0)
listener = libc.syscall({"x86_64": 317, "aarch64": 277}[platform.machine()], 1, 8, program)
assert listener >= 0
sys.exit(os.spawnvp(os.P_WAIT, sys.argv[1], sys.argv[1:]))
"""


def denials(box):
    records = box.service.records(type="receipt")
    return sorted((r["action"], r["target"]) for r in records if r["verdict"] == "denied")


def explanations(text):
    return [line for line in text.splitlines() if line.startswith("remit: ")]


def test_a_deny_holds_at_any_depth_for_names_that_do_not_exist(box):
    token = box.grant(*RECIPE, "--deny-write", "**/gen", "--deny-write", "absent/site")
    box.inside(token, "mkdir -p a/b/c/d absent && echo x > a/b/c/d/f")
    before = snapshot(box.app)
    for line in (
        "echo x > a/b/c/d/.env",
        "mkdir a/b/c/d/gen",
        "mv a/b/c/d a/b/c/gen",
        "ln a/b/c/d/f a/b/c/d/.env",
        "ln -s f a/b/c/d/.env",
        "mkfifo a/b/c/d/.netrc",
        "echo x > absent/site",
        "rmdir absent && ln -s a absent; s=$?; mkdir -p absent; exit $s",
    ):
        result = refused(box, token, line)
        assert "Permission denied" in result.stderr and explanations(result.stderr), line
    assert snapshot(box.app) == before


def test_a_refusal_is_on_record_and_explained_once_to_the_process(box):
    token = box.grant("--read", ".", "--write", "src")
    script = """
import errno, os
for _ in range(100):
    try:
        os.mkdir("new")
    except OSError as error:
        assert error.errno == errno.EACCES
"""
    result = box.inside(token, f"python3 -c '{script}' 2>src/errors; ! touch ../other/x 2>&1")
    assert result.stderr == ""
    (line,) = explanations((box.app / "src/errors").read_text())
    assert line.startswith(f"remit: write {box.app}/new is denied") and "--write" in line
    assert len(explanations(result.stdout)) == 1
    wanted = [("write", f"{box.app}/new"), ("write", f"{box.user_home}/other/x")]
    wait_until(lambda: denials(box) == wanted)


@one_user
def test_what_would_fail_anyway_is_no_refusal(box):
    token = box.grant("--read", ".", "--write", "src")
    line = f"mkdir -p {box.app}/src/a/b && rm -f absent && ! test -w README && test -w src/main.c"
    assert box.inside(token, line + " && flock README true").stderr == ""


@one_user
def test_an_explanation_never_waits_for_a_full_pipe(box):
    script = """
import os
_, full = os.pipe()
os.set_blocking(full, False)
try:
    while True:
        os.write(full, b"x" * 4096)
except BlockingIOError:
    os.set_blocking(full, True)
os.dup2(full, 2)
for number in range(200):
    try:
        os.mkdir(f"new-{number}")
    except PermissionError:
        pass
os.mkdir("src/after")
"""
    result = box.inside(box.grant("--read", ".", "--write", "src"), f"python3 -c '{script}'")
    assert (box.app / "src/after").is_dir()
    assert "new-0 is denied" in result.stderr and "new-199" not in result.stderr
    wait_until(lambda: len(denials(box)) == 200)


THREADED_READ = """python3 -c '
from concurrent.futures import ThreadPoolExecutor
ThreadPoolExecutor().submit(open, ".env").result()'"""


@pytest.mark.parametrize("line", ["cat .env", "ln -s .env x && cat x", THREADED_READ])
def test_an_attempt_to_read_a_hidden_file_is_seen(box, line):
    result = box.inside(box.grant(*RECIPE), f"! ({line}) 2>&1")
    assert "Permission denied" in result.stdout and "hidden by Remit" not in result.stdout
    assert explanations(result.stdout)[0].startswith(f"remit: read {box.app}/.env is denied")
    wait_until(lambda: denials(box) == [("read", f"{box.app}/.env")])


@one_user
def test_an_attempt_that_does_not_wait_is_seen_too(box):
    result = box.inside(box.grant(*RECIPE), "! dd if=.env iflag=nonblock")
    assert f"read {box.app}/.env is denied" in result.stderr
    wait_until(lambda: denials(box) == [("read", f"{box.app}/.env")])


TRACED_READ = """
import ctypes, os
if (child := os.fork()) == 0:
    ctypes.CDLL(None).ptrace(0, 0, 0, 0)
    os.execvp("cat", ["cat", ".env"])
while os.WIFSTOPPED(status := os.waitpid(child, 0)[1]):
    ctypes.CDLL(None).ptrace(7, child, 0, 0)
assert status != 0
"""


@one_user
def test_a_hidden_file_fails_under_a_debugger_too(box):
    result = box.inside(box.grant(*RECIPE), f"python3 -c '{TRACED_READ}'")
    assert "Permission denied" in result.stderr and result.stdout == ""


@one_user
def test_a_reader_that_was_missed_at_first_fails_too(box):
    result = box.inside(box.grant(*RECIPE), "! cat .env", env={"SHIM_NO_TRACE": 1})
    assert "Permission denied" in result.stderr and result.stdout == ""


@one_user
def test_listing_a_hidden_file_is_no_attempt(box):
    assert box.inside(box.grant(*RECIPE), "ls -la && stat .env").stderr == ""


@one_user
def test_no_open_of_a_watched_mask_succeeds(box):
    script = """
import os, time
for _ in range(4):
    if os.fork() == 0:
        break
end = time.monotonic() + 1
while time.monotonic() < end:
    try:
        print(open(".env").read())
    except PermissionError:
        time.sleep(0.001)
"""
    assert box.inside(box.grant(*RECIPE), f"python3 -c '{script}' | cat").stdout == ""


@pytest.mark.parametrize("view", [[], ["--fixed-view"]])
@one_user
def test_a_blank_dotenv_reads_as_a_comment(box, view):
    box.write("user/app/key.pem", "secret\n")
    token = box.grant(*RECIPE, "--deny-read", "key.pem")
    line = "cat .env && ! cat key.pem && ! echo x >> .env && ! rm .env"
    result = box.remit("run", "--blank-env", *view, "--", "sh", "-c", line, token=token)
    assert result.stdout == "# This file is hidden by Remit.\n"
    assert (box.app / ".env").read_text() == "PASSWORD=example\n"


def test_a_linked_dotenv_hides_its_target(box):
    secret = box.write("user/app/conf/env", "PASSWORD=example\n")
    (box.app / ".env").unlink()
    (box.app / "settings").symlink_to("conf")
    (box.app / ".env").symlink_to("settings/env")
    token = box.grant(*RECIPE)
    before = snapshot(box.app)
    for line in (
        "cat conf/env",
        "echo x >> conf/env",
        "ln conf/env other",
        "mv conf/env other",
        "mv conf other",
        "rm settings",
    ):
        assert "PASSWORD" not in refused(box, token, line).stdout
    assert snapshot(box.app) == before and secret.exists()


def test_a_match_that_the_host_adds_is_hidden_as_it_appears(box):
    (box.app / "a/b/c/d").mkdir(parents=True)
    token = box.grant(*RECIPE, "--deny-read", "late")
    paths = ["a/b/c/d/.env", "src/.env", "late"]
    waits = "; ".join(f"while cat {path} >/dev/null; do sleep .02; done" for path in paths)
    child = start(box, token, f"echo ready; read; ls {' '.join(paths)} && {waits}")
    for path in paths:
        box.write(f"user/app/{path}", "PASSWORD=example\n")
    assert "briefly unprotected" in box.finish(child, stdin="\n").stderr


@one_user
def test_the_run_goes_on_when_the_host_removes_a_denied_path(box):
    token = box.grant("--write", ".", "--deny-read", ".env")
    child = start(box, token, "echo ready; read; sleep .3; ! echo x > .env && touch done")
    (box.app / ".env").unlink()
    box.finish(child, stdin="\n")
    assert (box.app / "done").exists() and not (box.app / ".env").exists()


@pytest.mark.parametrize("parent", ["hidden", "readable"])
@pytest.mark.parametrize("box_parent", ["/var/tmp", "/tmp"])
def test_an_absent_path_can_be_granted(box, parent):
    flags = ["--read", "."] if parent == "readable" else []
    token = box.grant(*flags, "--write", "out.txt", "--write", "OUT", "--write", "dist")
    box.inside(token, "! test -e out.txt && ! test -e dist")
    assert sorted(path.name for path in box.app.iterdir()) == [".env", "README", "src"]
    line = """set -e
        echo one > out.txt; cat out.txt; rm out.txt; ! test -e out.txt
        echo two > OUT; mv OUT out.txt; cat out.txt; ! test -e OUT
        mkdir -p dist/a; rm -r dist; mkdir dist; echo three > dist/f; cat dist/f"""
    assert box.inside(token, line).stdout == "one\ntwo\nthree\n"
    assert (box.app / "out.txt").read_text() == "two\n"
    refused(box, token, "echo x > beside.txt")


@one_user
def test_a_rename_joins_two_roots(box):
    token = box.grant("--write", "src", "--write", "../other")
    box.inside(token, 'python3 -c \'import os; os.rename("src/main.c", "../other/main.c")\'')
    assert (box.user_home / "other/main.c").exists()


@one_user
def test_a_program_runs_as_soon_as_it_is_written(box):
    line = "for i in $(seq 100); do rm -f t; cp /bin/true t; ./t || exit; done"
    box.inside(box.grant(*RECIPE), line)


@one_user
def test_without_a_listener_the_view_is_fixed_and_says_so(box):
    token = box.grant(*RECIPE)
    command = ["remit", "run", "--", "sh", "-c", "touch made && ! cat .env"]
    result = box.run("python3", "-c", WITH_LISTENER, *command, token=token)
    assert "fixed view" in result.stderr and "cannot be undone" in result.stderr
    assert (box.app / "made").exists()
    doctor = box.run("python3", "-c", WITH_LISTENER, "remit", "doctor").stdout
    assert [line.split()[1] for line in doctor.splitlines() if "listener" in line] == ["missing"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has capabilities to lend")
@pytest.mark.parametrize("box", ["root"], indirect=True)
def test_the_supervisor_lends_root_no_capability(box):
    theirs = box.write("user/app/theirs/file", "another user's\n")
    subprocess.run(["chown", "-R", "nobody", theirs.parent], check=True)
    token = box.grant(*RECIPE)
    before = snapshot(box.app)
    for line in (
        "echo x >> theirs/file",
        "rm theirs/file",
        "chmod 666 theirs/file",
        "chown 1 README",
        "chgrp 1 README",
        "mknod disk b 7 0",
    ):
        refused(box, token, line)
    assert snapshot(box.app) == before


@pytest.mark.parametrize("caveat", [("--read", "conf"), ("--read", ".", "--deny-read", "web")])
def test_a_caveat_that_drops_the_link_does_not_reveal_its_target(box, caveat):
    box.write("user/app/conf/env", "PASSWORD=example\n")
    box.write("user/app/conf/plain", "plain\n")
    box.write("user/app/web/deep/index", "")
    (box.app / "web/deep/.env").symlink_to("../../conf/env")
    narrower = box.remit("attenuate", *caveat, "--exec", "*", token=box.grant(*RECIPE)).stdout
    result = refused(box, narrower.strip(), "cat conf/plain conf/env")
    assert result.stdout == "plain\n"


def test_a_dropped_link_with_an_ordinary_name_hides_nothing(box):
    box.write("user/app/conf/hooks/plain", "plain\n")
    (box.app / ".claude").symlink_to("conf/hooks")
    narrower = box.remit("attenuate", "--read", "conf", "--exec", "*", token=box.grant(*RECIPE))
    assert box.inside(narrower.stdout.strip(), "cat conf/hooks/plain").stdout == "plain\n"


@pytest.mark.parametrize(
    "line, cause",
    [
        ("chmod g+s file", "set-group-ID"),
        ("python3 -c 'import os; os.fchmod(os.open(\"file\", os.O_RDWR), 0o2755)'", "set-group-ID"),
        ("python3 -c 'import os; os.open(\"new\", os.O_CREAT, 0o2755)'", "set-group-ID"),
        ("chown 1 file", "another user or group"),
        ("touch theirs/new", "file modes hold for root"),
    ],
)
def test_what_root_cannot_do_is_refused_by_name(box, line, cause):
    if box.account.pw_uid != 0:
        pytest.skip("only root could do it outside")
    token = box.grant(*RECIPE)
    box.outside("mkdir theirs && chown nobody theirs")
    box.inside(
        token, "mkdir -m 555 shut && touch file shut/new && mkdir shared && chmod g+s shared"
    )
    before = snapshot(box.app)
    assert cause in refused(box, token, line).stderr
    assert snapshot(box.app) == before and (box.app / "shared").stat().st_mode & 0o2000
    assert not (box.app / "file").stat().st_mode & 0o2000
