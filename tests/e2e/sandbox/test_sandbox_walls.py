"""The walls around a sandbox's processes. Each step aims only at what its test has made."""

import ctypes
import os
import select
import signal
import socket
import stat
import tty
from pathlib import Path

import pytest
from sandbox_support import BOTH_VIEWS, any_landlock, box_fixture, cannot_change, refused

box = box_fixture(BOTH_VIEWS)

PRELUDE = """
import ctypes, fcntl, os, socket, sys, termios
libc = ctypes.CDLL(None, use_errno=True)
def call(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
"""


def python(code):
    return ["python3", "-S", "-c", PRELUDE + code]


def confined(box, token, code, status=0, **options):
    return box.remit("run", "--", *python(code), token=token, status=status, **options)


def fails_inside(box, token, code, error="Error", **options):
    """The code must get as far as a system call that fails."""
    last = confined(box, token, code, 1, **options).stderr.splitlines()[-1]
    assert "[Errno" in last and error in last, last


def is_readable(channel):
    return bool(select.select([channel], [], [], 0)[0])


def test_no_stray_descriptor_is_inherited(box):
    token = box.grant("--write", ".", "--deny-read", "absent")
    with open(box.user_home / "other/notes") as file:
        options = dict(pass_fds=[file.fileno()])
        assert box.outside(f"cat <&{file.fileno()}", **options).stdout == "not the task's\n"
        listed = box.remit("run", "--", "ls", "/proc/self/fd", token=token, **options)
    assert listed.stdout.split() == ["0", "1", "2", "3"]  # ls opens the last itself


def test_standard_input_cannot_be_opened_again_for_writing(box):
    notes = box.user_home / "other/notes"
    line = "echo more >> /dev/stdin"
    box.outside(f"({line}) < {notes}")
    before = notes.read_text()
    assert before.endswith("more\n")
    for version in (None, 2):
        with open(notes) as file:
            command = ["remit", "run", "--", "bash", "-c", f"cat /dev/stdin && ! {line}"]
            child = box.spawn(
                *command, token=box.grant(), stdin=file, env={"SHIM_LANDLOCK": version}
            )
            assert box.finish(child).stdout == notes.read_text() == before


def test_only_safe_and_granted_variables_arrive(box):
    token = box.grant("--env", "GRANTED")
    env = {"GRANTED": "a=b", "SECRET": "c", "TERM": "dumb", "BASH_ENV": "/nonexistent"}
    assert "SECRET=c" in box.run("env", env=env).stdout
    lines = box.remit("run", "--", "env", token=token, env=env).stdout.splitlines()
    names = {line.split("=")[0] for line in lines}
    assert names == {"PATH", "HOME", "TMPDIR", "PWD", "LANG", "TERM", "GRANTED"}
    assert "GRANTED=a=b" in lines


def test_no_capability_is_left(box):
    lines = box.inside(box.grant(), "cat /proc/self/status").stdout.splitlines()
    status = dict(line.split(":\t") for line in lines)
    assert {int(status["Cap" + name], 16) for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert status["NoNewPrivs"] == "1"
    assert status["Uid"].split() == [str(box.account.pw_uid)] * 4


@any_landlock
def test_proc_shows_only_the_command(box, landlock):
    token = box.grant("--read", "/")
    env = {"SHIM_LANDLOCK": landlock}
    outsider = box.spawn("cat")
    box.outside(f": < /proc/{outsider.pid}/environ")
    assert box.inside(token, "cd /proc; echo [0-9]*", env=env).stdout == "2\n"
    # Init is a copy of remit, with the token in its memory.
    for name in ("environ", "cmdline", "mem", "fd", "root/"):
        refused(box, token, f": < /proc/1/{name}", env=env)
    fails_inside(box, token, "call(libc.ptrace(0x4206, 1, 0, 0))", "not permitted", env=env)


@pytest.mark.parametrize(
    "code",
    [
        "call(libc.unshare(0x10000000))",
        "call(libc.clone(ctypes.cast(libc._exit, ctypes.c_void_p),"
        " ctypes.byref(stack := ctypes.create_string_buffer(65536), 65536), 0x10000011, 0))",
        "call(libc.syscall(435, (ctypes.c_uint64 * 8)(0x10000000, 0, 0, 0, 17), 64))",
    ],
    ids=["unshare", "clone", "clone3"],
)
def test_no_user_namespace_can_be_nested(box, code):
    box.run(*python(code))
    fails_inside(box, box.grant(), code)


@pytest.mark.parametrize("high_bits", [0, 1 << 32])
def test_nothing_can_be_typed_into_the_terminal(box, high_bits):
    code = f"call(libc.ioctl(0, ctypes.c_ulong(termios.TIOCSTI | {high_bits}), b'x'))"
    control, terminal = os.openpty()
    with open(control, "rb", 0), open(terminal, "rb", 0) as typed:
        tty.setraw(terminal)

        def attempt(*command, **options):
            child = box.spawn("setsid", "--ctty", *command, stdin=terminal, **options)
            return box.finish(child, None)

        if attempt(*python(code), start_new_session=False).returncode != 0:
            pytest.skip("this kernel refuses TIOCSTI by itself")
        assert typed.read(1) == b"x"
        result = attempt(
            "remit", "run", "--", *python(code), token=box.grant(), start_new_session=False
        )
        assert "not permitted" in result.stderr and not is_readable(typed)


def test_no_set_user_id_file_can_be_made(box):
    codes = [
        'os.chmod("README", 0o4600)',
        'os.fchmod(os.open("README", os.O_RDONLY), 0o4600)',
        'os.chmod("README", 0o4600, dir_fd=os.open(".", os.O_RDONLY))',
        'os.open("new", os.O_CREAT, 0o4600)',
        'os.mknod("new", 0o104600)',
    ]
    if box.account.pw_gid == 0:
        codes.append('os.chmod("README", 0o2600)')
    lines = [f"python3 -S -c 'import os; {code}'" for code in codes]
    cannot_change(box, box.grant("--write", "."), lines)


@pytest.mark.parametrize("call", ["socket", "socketpair"])
def test_other_socket_families_are_refused(box, call):
    # Where the kernel has packet sockets, it refuses these for another reason or not at all.
    code = f"socket.{call}(socket.AF_PACKET, socket.SOCK_DGRAM)"
    if "family not supported" in box.run(*python(code), status=None).stderr:
        pytest.skip("this kernel has no packet sockets")
    token = box.grant()
    fails_inside(box, token, code, "family not supported")
    confined(box, token, "socket.socket(socket.AF_INET); socket.socketpair()")


@any_landlock
@pytest.mark.parametrize(
    "path, flags",
    [
        ("../other/s", []),
        ("../other/s", ["--read", "../other"]),
        ("../other/a/b/c/d/s", ["--read", "../other"]),
        ("a/b/c/d/s", ["--deny-write", "a"]),
        ("@", []),
    ],
    ids=["ungranted", "read-only", "deep", "denied", "abstract"],
)
def test_a_socket_needs_a_write_grant(box, path, flags, landlock):
    env = {"SHIM_LANDLOCK": landlock}
    place = (box.app / path).resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    address = f"\0{box.root}" if path == "@" else str(place)
    code = f"socket.socket(socket.AF_UNIX).connect({address!r})"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        box.run(*python(code))
        listener.accept()[0].close()
        fails_inside(box, box.grant("--write", ".", *flags), code, env=env)
        assert not is_readable(listener)
        if path != "@":
            confined(box, box.grant("--write", place), code, env=env)
            assert is_readable(listener)


@any_landlock
@pytest.mark.parametrize(
    "path, flags",
    [
        ("../other/pipe", ["--read", "../other"]),
        ("../other/a/b/c/d/pipe", ["--read", "../other"]),
        ("a/pipe", ["--deny-write", "a"]),
        ("a/b/c/d/pipe", ["--deny-write", "a/b/c/d/pipe"]),
    ],
    ids=["read-only", "deep", "denied", "deep-denied"],
)
def test_a_pipe_needs_a_write_grant(box, path, flags, landlock):
    pipe = box.app / path
    pipe.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDWR), "rb", 0) as reader:
        box.outside(f"echo > {path}")
        assert reader.read(1) == b"\n"
        token = box.grant("--write", ".", *flags)
        refused(box, token, f"echo > {path}", env={"SHIM_LANDLOCK": landlock})
        assert not is_readable(reader)


def test_a_device_in_a_granted_tree_cannot_be_opened(box):
    try:
        os.mknod(box.app / "zero", stat.S_IFCHR | 0o444, os.stat("/dev/zero").st_rdev)
        (box.app / "zero").open().close()
    except PermissionError:
        pytest.skip("no device can be made here")
    refused(box, box.grant("--write", "."), ": < zero")


def test_the_hosts_loopback_is_out_of_reach(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"socket.socket().connect({listener.getsockname()})"
        box.run(*python(code))
        listener.accept()[0].close()
        fails_inside(box, box.grant(), code, "refused")
        assert not is_readable(listener)


@any_landlock
def test_a_process_outside_gets_no_signal(box, landlock):
    first, second = box.spawn("cat"), box.spawn("cat")
    box.outside(f"kill {first.pid}")
    box.finish(first, -signal.SIGTERM)
    refused(box, box.grant(), f"kill {second.pid}", env={"SHIM_LANDLOCK": landlock})
    assert box.finish(second, stdin="alive").stdout == "alive"


# It leads a session of its own, so its process group holds nothing but itself and the command.
WITNESS = """
import signal, subprocess
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
before = os.nice(0)
subprocess.run(sys.argv[1:])
print(signal.SIGURG in signal.sigpending(), os.nice(0) != before)
"""


@any_landlock
def test_the_callers_process_group_is_out_of_reach(box, landlock):
    step = python("libc.kill(0, 23); libc.setpriority(os.PRIO_PGRP, 0, 19); print('tried')")
    env = {**box.shim, "SHIM_LANDLOCK": landlock}
    for prefix, felt in ([], "True True"), (
        ["remit", "run", *["--fixed-view"] * box.is_fixed, "--"],
        "False False",
    ):
        control, terminal = os.openpty()
        with open(control), open(terminal):
            command = [*python(WITNESS), *prefix, *step]
            child = box.spawn(*command, token=box.grant(), stdin=terminal, env=env)
            assert box.finish(child).stdout == f"tried\n{felt}\n"


def test_the_hosts_shared_memory_is_out_of_reach(box):
    libc = ctypes.CDLL(None)
    segment = libc.shmget(0, 4096, 0o644)
    assert segment >= 0
    try:
        code = f"call(libc.shmctl({segment}, 2, ctypes.create_string_buffer(512)))"
        box.run(*python(code))
        fails_inside(box, box.grant(), code, "Invalid argument")
    finally:
        libc.shmctl(segment, 0, None)


def test_dev_shm_and_the_terminals_are_private(box):
    control, terminal = os.openpty()
    with open(control), open(terminal):
        token = box.grant("--read", "/")
        box.outside(f"test -e {os.ttyname(terminal)}")
        assert box.inside(token, "ls /dev/pts").stdout == "ptmx\n"
    box.inside(token, f"touch /dev/shm/{box.root.name}")
    assert not Path("/dev/shm", box.root.name).exists()
