"""The supervisor while another sandbox or a lock is in its way, and what it leaves behind."""

import fcntl
import os
import signal
import socket
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent_support import Session
from lasting_support import SERVER, followed_copy, keep, put_token, renew, supervisor_of
from sandbox_support import descendants, has_ended, one_user, start
from support import PATIENCE, wait_until

# Makes the file "paused", and waits for the file "go": before a move that has been decided, or once
# an ending supervisor has made way for the next.
PAUSE = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
static void pause_if(int condition)
{
    if (condition && close(creat(ROOT "/paused", 0600)) == 0)
        while (access(ROOT "/go", F_OK) != 0 && access(ROOT, F_OK) == 0)
            usleep(10000);
}
int renameat2(int from, const char *source, int to, const char *target, unsigned flags)
{
    pause_if(strcmp(source, "x") == 0);
    return syscall(SYS_renameat2, from, source, to, target, flags);
}
int linkat(int from, const char *source, int to, const char *target, int flags)
{
    pause_if(strcmp(source, "x") == 0);
    return syscall(SYS_linkat, from, source, to, target, flags);
}
int shutdown(int fd, int how)
{
    int result = syscall(SYS_shutdown, fd, how);
    pause_if(how == SHUT_RDWR && access(ROOT "/launched", F_OK) == 0);
    return result;
}
"""


def pausing(box):
    """The environment of a run whose supervisor pauses."""
    library = box.root / "pause.so"
    flags = ("-shared", "-fPIC", f'-DROOT="{box.root}"')
    box.run("cc", *flags, "-o", library, box.write("pause.c", PAUSE))
    return {"LD_PRELOAD": f"{box.shim['LD_PRELOAD']} {library}"}


def lock_file(box):
    (path,) = box.home.glob("tokens/.undo-*/.changes")
    return path


def is_awaited(path):
    locks = Path("/proc/locks").read_text().splitlines()
    return any("->" in line and f":{path.stat().st_ino} " in line for line in locks)


@one_user
@pytest.mark.parametrize(
    "move, swap",
    [("mv x private", "rm x; mkdir x; echo planted > x/key"), ("ln x private", "ln -sf src x")],
    ids=["rename", "link"],
)
def test_another_sandbox_cannot_swap_the_source_of_a_move(box, move, swap):
    box.write("user/app/x", "a plain file\n")
    box.write("user/app/src/key", "planted\n")
    token = box.grant("--write", ".", "--deny-write", box.app / "private/key")
    other = start(box, token, f"echo ready; read -r; {swap}")
    mover = start(box, token, f"echo ready; {move}", "--no-undo", env=pausing(box))
    wait_until((box.root / "paused").exists)
    other.stdin.write(b"\n")
    wait_until(lambda: other.poll() is not None or is_awaited(lock_file(box)))
    box.write("go", "")
    box.finish(mover)
    box.finish(other, None)
    assert not (box.app / "private/key").exists()
    assert (box.app / "private").read_text() == "a plain file\n"


@one_user
def test_a_call_that_ends_a_sandbox_joins_the_one_that_another_call_starts(box):
    token = box.grant("--write", ".")
    keep(box, token, "true", env=pausing(box))
    # A launch shuts a socket down too.
    box.write("launched", "")
    narrower = renew(box, token, "--read", ".")
    first = box.spawn("remit", "run", "--keep", "--", "cat", "/tmp/mark", token=narrower)
    wait_until((box.root / "paused").exists)
    keep(box, narrower, "echo second > /tmp/mark")
    box.write("go", "")
    result = box.finish(first)
    assert result.stdout == "second\n" and result.stderr.count("a new one starts") == 1


@contextmanager
def stuck_renewal(box):
    """A command whose token has expired, while a change that waits for a lock holds up the next."""
    box.shim["SHIM_CLOCK"] = clock = box.write("clock", "0 0")
    token = box.grant("--write", ".", "--ttl", "3m")
    renewed = renew(box, token, "--write", ".", "--ttl", "1h")
    line = "touch first; echo ready; read -r; touch second; read -r _ || true"
    child = start(box, None, line, "--keep", "--token-file", put_token(box, token))
    with open(lock_file(box)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        child.stdin.write(b"\n")
        wait_until(lambda: is_awaited(lock_file(box)))
        put_token(box, renewed)
        wait_until(lambda: followed_copy(box).read_text().strip() == renewed)
        box.write("clock.new", "181 0").rename(clock)
        assert has_ended(child.stderr) and b"frozen" in child.stderr.readline()
        yield child


@one_user
def test_a_command_does_not_outrun_its_token_while_a_renewal_is_held_up(box):
    with stuck_renewal(box) as child:
        pass
    assert b"goes on" in child.stderr.readline()
    box.finish(child)
    assert (box.app / "second").exists()


@one_user
def test_a_renewal_that_is_held_up_does_not_hold_up_a_revocation(box):
    with stuck_renewal(box) as child:
        pids = descendants(supervisor_of(box))
        pid = next(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "bash\n")
        command = os.pidfd_open(pid)
        revoker = box.spawn("remit", "revoke", "--task", "t")
        assert has_ended(command)
    assert "revoked" in box.finish(child, 126).stderr
    box.finish(revoker, None)
    assert not (box.app / "second").exists()


@one_user
def test_a_killed_supervisor_leaves_no_token_behind(box):
    keep(box, box.grant(), "touch /tmp/file")
    copy = followed_copy(box)
    os.kill(supervisor_of(box), signal.SIGKILL)
    wait_until(lambda: not copy.exists())


@one_user
def test_a_sandbox_without_a_network_publishes_a_port(box):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    session = Session(box, "--fixed-view", "--publish", port)
    server = SERVER.format(port=port).replace(" &\n", " >/dev/null 2>&1 &")
    session.run(server)
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
        client.sendall(b"GET /README HTTP/1.0\r\n\r\n")
        assert client.makefile("rb").read().endswith(b"an app\n")
    session.end()


@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=oct)
def test_a_program_that_is_rewritten_through_a_mapping_is_no_longer_set_id(box, mode):
    program = box.write("user/app/program", "before")
    token = box.grant("--write", ".")
    program.chmod(mode)
    code = "import mmap, os; mmap.mmap(os.open('program', os.O_RDWR), 0)[:] = b'after!'"
    box.inside(token, f'python3 -c "{code}"')
    assert (program.read_text(), stat.S_IMODE(program.stat().st_mode)) == ("after!", 0o755)
    box.remit("undo", "--task", "t")
    assert (program.read_text(), stat.S_IMODE(program.stat().st_mode)) == ("before", mode)


REFUSED_AGAIN = """
import os
def write(text):
    fd = os.open('.git/config', os.O_WRONLY | os.O_TRUNC)
    os.write(fd, (settings + text).encode())
    os.close(fd)
settings, refusals = open('.git/config').read(), 0
for _ in range(100):
    try:
        write('[core] fsmonitor = ./x')
    except PermissionError:
        refusals += 1
write('[user] name = Me')
print(refusals)
"""


@one_user
def test_refused_writes_of_a_guarded_file_use_nothing_up(box):
    box.outside("git init -q")
    result = box.remit("run", "--", "python3", "-c", REFUSED_AGAIN, token=box.grant("--write", "."))
    assert result.stdout == "100\n"
    assert box.outside("git config user.name").stdout == "Me\n"
