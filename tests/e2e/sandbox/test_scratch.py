"""The bounded /tmp and home that the runs of a token share, and revoking when things are bad."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hosts_support import REVOKED, ids, records
from mcp_support import MOCK, Proxy, refusal
from sandbox_support import (
    Box,
    fixed_view,
    has_ended,
    make_scratch,
    one_user,
    remove_scratch,
    start,
)
from support import PATIENCE, wait_until

SMALL = {"REMIT_SCRATCH_SIZE": "8M"}
WAIT = "trap '' TERM HUP INT; echo ready; read -r"
CLONE_NEWNS = 0x20000


def holder(box):
    """A pidfd of the one holder that the home has."""
    (path,) = (box.home / "tokens/.scratch").glob("*/holder")
    wanted = os.stat(path.with_name("holder.lock")).st_ino
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.stat(f"/proc/{pid}/fd/5").st_ino == wanted:
                return os.pidfd_open(int(pid))
    pytest.skip("only root can look into a holder")


def has_space(pidfd):
    pid = Path(f"/proc/self/fdinfo/{pidfd}").read_text().split("Pid:")[1].split()[0]
    return " / / rw,nosuid,nodev,relatime - tmpfs" in Path(f"/proc/{pid}/mountinfo").read_text()


@pytest.fixture
def small_disk(sandbox_programs):
    """A box on a file system of 32 MiB, which only this process and its children can see."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        pytest.skip("only root can mount a file system")
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    root = make_scratch()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=755", "small", root], check=True)
    try:
        with closing(Box(root, sandbox_programs, "nobody")) as box:
            box.shim["SHIM_LOG"] = "/dev/null"
            yield box
    finally:
        subprocess.run(["umount", "--lazy", root], check=True)
        remove_scratch(root)


@pytest.mark.parametrize("directory", ["/tmp", "~", "/dev/shm"])
def test_the_space_is_bounded(box, directory):
    line = f"head -c 64M /dev/zero >{directory}/fill; stat -c %s {directory}/fill"
    result = box.inside(box.grant(), line, env=SMALL)
    assert int(result.stdout) == 8 << 20 and "No space left" in result.stderr
    assert ("REMIT_SCRATCH_SIZE" in result.stderr) == (directory != "/dev/shm")


@one_user
def test_so_is_the_number_of_files(box):
    result = box.inside(
        box.grant(), "seq -f /tmp/%g 9000 | xargs touch 2>&1", env=SMALL, status=123
    )
    assert "No space left" in result.stdout and "are full" in result.stderr


@one_user
def test_there_is_a_bound_without_the_variable(box):
    blocks, size = map(int, box.inside(box.grant(), "stat -fc '%b %S' /tmp").stdout.split())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert blocks * size == pytest.approx(min(4 << 30, memory // 4), abs=size)


@one_user
@pytest.mark.parametrize("size", ["0M", "512", "-1G", "1.5G", "big", "99999999999G"])
def test_a_size_that_is_none_is_refused(box, size):
    env = {"REMIT_SCRATCH_SIZE": size}
    assert "such as 512M" in box.inside(box.grant(), "true", env=env, status=125).stderr


def test_runs_that_start_together_share_one_space(box):
    token = box.grant()
    children = [box.spawn("remit", "run", "-c", f"touch /tmp/{n}", token=token) for n in range(8)]
    assert [box.finish(child).stderr for child in children] == [""] * 8
    assert box.inside(token, "ls /tmp").stdout.split() == list("01234567")


@one_user
def test_an_empty_space_keeps_no_process(box):
    child = start(box, box.grant(), WAIT)
    process = holder(box)
    box.finish(child, stdin="\n")
    assert has_ended(process)


@one_user
def test_the_library_shares_the_space_with_the_command_line(box):
    token = box.grant("--read", ".")
    box.run("driver", "run", "echo kept >/tmp/note", box.root / "log", token=token)
    assert box.inside(token, "cat /tmp/note").stdout == "kept\n"


@one_user
@pytest.mark.parametrize("how", ["command", "api", "hop", "home removed"])
def test_revoking_frees_the_space(box, how):
    parent = box.grant()
    token = box.attenuate(parent, "--agent", "child")
    box.inside(token, "echo secret >/tmp/note")
    process = holder(box)
    assert not has_ended(process, 0)
    grant, hop = ids(box, token)
    if how == "command":
        box.remit("revoke", grant)
    elif how == "home removed":
        remove_scratch(box.home / "tokens")
    else:
        body = {"hop": hop} if how == "hop" else {"grant": grant}
        box.service.call("POST", "/v1/revocations", body, key=box.key()).expect(201)
    assert has_ended(process)
    assert list(box.home.glob("tokens/.scratch/*")) == []


@one_user
@pytest.mark.parametrize("is_up", [True, False])
def test_a_task_frees_its_space(box, is_up):
    line = "remit run -c 'echo secret >/tmp/note'; echo ready; read -r"
    child = box.spawn(
        "remit",
        "task",
        "--exec",
        "*",
        "--",
        "bash",
        "--norc",
        "-c",
        line,
        env={"REMIT_URL": box.service.url},
    )
    assert child.stdout.readline() == b"ready\n"
    process = holder(box)
    assert has_space(process)
    if not is_up:
        box.service.stop()
    box.finish(child, 0 if is_up else 2, stdin="\n")
    # A holder stays, without its files, to remember a revocation that is not recorded.
    assert has_ended(process) if is_up else not has_space(process)


@one_user
def test_a_holder_that_is_killed_is_not_passed_over_in_silence(box):
    token = box.grant()
    child = start(box, token, f"touch /tmp/note; {WAIT}")
    signal.pidfd_send_signal(holder(box), signal.SIGKILL)
    child.wait(PATIENCE)
    assert "ended from outside" in box.finish(child, 125).stderr
    assert "empty again" in box.inside(token, "! test -e /tmp/note").stderr


def test_a_command_that_fills_its_tmp_harms_nobody(small_disk):
    box = small_disk
    token, other = box.grant(), box.mint("--read", ".", task="other")
    child = start(box, token, f"head -c 100M /dev/zero >/tmp/fill; {WAIT}")
    assert box.verdict(other, "read", "README") == "ok"
    box.remit("revoke", "--task", "t")
    child.wait(PATIENCE)
    assert REVOKED in box.finish(child, 126).stderr
    assert box.verdict(other, "read", "README") == "ok"


def test_a_revocation_that_a_full_home_cannot_store_holds_there(small_disk, box_parent):
    box, elsewhere = small_disk, make_scratch(box_parent)
    elsewhere.chmod(0o777)
    box.service.stop()
    shutil.move(box.home / "service/remit.db", elsewhere)
    shutil.chown(elsewhere / "remit.db", "nobody")
    try:
        service = box.start("--db", f"sqlite:{elsewhere}/remit.db", **box.identity)
        token = box.grant()
        child = start(box, token, WAIT)
        box.outside("cat /dev/zero >fill", status=1)
        service.call("POST", "/v1/revocations", {"task": "t"}, key=box.key()).problem(503)
        assert b"frozen" in child.stderr.readline()
        (box.app / "fill").unlink()
        child.wait(PATIENCE)
        assert REVOKED in box.finish(child, 126).stderr
        service.stop()
    finally:
        remove_scratch(elsewhere)


def test_a_task_says_that_a_full_disk_has_lost_its_denials(small_disk):
    def summary(line):
        return small_disk.remit("task", "--read", ".", "--", "sh", "-c", line).stderr

    assert "denied  nothing" in summary("true")
    text = summary("cat /dev/zero >fill; remit check write /etc/x; rm fill")
    assert "denied  nothing" not in text and "failed to write some receipts" in text


def test_a_full_disk_does_not_stop_revocation(small_disk):
    box = small_disk
    token = box.grant("--write", ".")
    child = start(box, token, f"cat /dev/zero >fill; {WAIT}")
    result = box.remit("revoke", "--task", "t", status=2)
    assert "not recorded" in result.stderr and "with 1 running command" in result.stdout
    child.wait(PATIENCE)
    assert REVOKED in box.finish(child, 126).stderr

    (box.app / "fill").unlink()
    assert REVOKED in box.inside(token, "true", status=126).stderr
    assert "revoked grant" in box.remit("revoke", "--task", "t").stdout
    assert box.verdict(token, "read", "README") == "denied"


@one_user
@pytest.mark.parametrize("name", ["user", "task", "grant", "hop", "token", "key", "own key"])
def test_sandboxes_end_while_the_service_is_down(box, name):
    parent = box.grant()
    token = box.attenuate(parent, "--agent", "child")
    grant, hop = ids(box, token)
    key = (box.home / "verifier/keys").read_text().split("seal-key ")[1].split()[0]
    arguments = {
        "user": ["--user", "alice"],
        "grant": [grant],
        "hop": [hop],
        "token": ["--token-file", box.write("child.token", token)],
        "key": ["--key", key],
    }.get(name, ["--task", "t"])
    env = {"REMIT_KEY_FILE": box.home / "keys/harness.key"} if name == "own key" else {}
    bystander = parent if name in ("hop", "token") else box.grant(user="bob", task="other")
    children, spared = [start(box, token, WAIT) for _ in range(2)], start(box, bystander, WAIT)
    box.service.stop()

    answer = json.loads(box.remit("revoke", "--json", *arguments, env=env, status=2).stdout)
    assert answer["recorded"] is False and {"grant": grant, "commands": 2} in answer["ended"]
    for child in children:
        child.wait(PATIENCE)
        assert REVOKED in box.finish(child, 126).stderr
    assert REVOKED in box.inside(token, "true", status=126).stderr
    box.finish(spared, 126 if name == "key" else 0, stdin="" if name == "key" else "\n")
    box.start(**box.identity)
    assert len(records(box, "--action", "exec", "--verdict", "denied")) == 1


@one_user
def test_sandboxes_end_while_the_service_hangs(box):
    child = start(box, box.grant(), WAIT)
    box.service.pause()
    try:
        revoke = box.spawn("remit", "revoke", "--task", "t")
        child.wait(PATIENCE)
    finally:
        box.service.process.send_signal(signal.SIGCONT)
    assert REVOKED in box.finish(child, 126).stderr and "revoked" in box.finish(revoke).stdout


def test_an_mcp_server_ends_while_the_service_is_down(world, service, sandbox_programs):
    env = {"REMIT_TOKEN": world.mint("--tool", "m/do")}
    with closing(Proxy(world, *MOCK, env=env)) as proxy:
        parked = proxy.start("tools/call", name="do", arguments={"park": 1})
        assert "isError" not in proxy.call()
        service.stop()
        world.remit("revoke", "--task", "t", status=2)
        assert REVOKED in refusal(proxy.answer_to(parked)["result"])
        assert REVOKED in refusal(proxy.call())
        remove_scratch(world.home / "tokens")


@one_user
def test_a_harness_ends_only_its_own_sandboxes(box):
    _, env = box.add_client("other", "harness", policy={"users": ["*"], "allow": "*"})
    child = start(box, box.grant(), WAIT)
    assert "no live grant" in box.remit("revoke", "--user", "alice", env=env).stdout
    box.finish(child, stdin="\n")


def test_a_pattern_revokes_nothing_and_says_so(world):
    token, odd = world.mint("--read", "."), world.mint("--read", ".", task="fix *")
    for flags in (["--user", "*"], ["--task", "t*"], ["--user", "alic?", "--task", "t"]):
        assert "not as a pattern" in world.remit("revoke", *flags, status=2).stderr
    assert "nothing was revoked" in world.remit("revoke", "--user", "Alice").stderr
    for _ in range(2):
        world.remit("revoke", "--task", "fix *")
    assert [world.verdict(each, "read", "README") for each in (token, odd)] == ["ok", "denied"]


@fixed_view
def test_a_placeholder_that_cannot_be_removed_is_reported_and_tried_again(box):
    box.inside(box.grant("--write", ".", "--deny-write", "src/absent"), "chmod a-w src")
    wait_until(lambda: "cannot remove the placeholder" in box.service.log.read_text())
    (box.app / "src").chmod(0o755)
    wait_until(lambda: not (box.app / "src/absent").exists())
