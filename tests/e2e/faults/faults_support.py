"""Failing each allocation and system call of a sandbox's processes in turn, with injector.c."""

import ctypes
import errno
import fcntl
import mmap
import os
import select
import shutil
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from sandbox_support import descendants
from support import BUILD, PATIENCE

IS_FULL = os.environ.get("REMIT_SWEEP") == "all"
ON_DEMAND, TIMED = 1, 2
FILES = {"remit-inner": "bin/remit", "remit": "bin/remit"}
FILES["remit-scratch"] = FILES["remit-supervisor"] = "libexec/remit/remit-supervisor"
FILES["remit-egress"] = "libexec/remit/remit-egress"

# Runs each line as Python, and answers with its value or its errno.
PLAYER = """
import os, sys
def put(path, text="new"):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)
def run(line):
    ours, theirs = os.pipe()
    child = os.posix_spawnp(line.split()[0], line.split(), os.environ,
                            file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 1)])
    os.close(theirs)
    with open(ours) as output:
        return " ".join([*output.read().split(), str(os.waitpid(child, 0)[1] >> 8)])
for line in sys.stdin:
    try:
        print(eval(line), flush=True)
    except OSError as error:
        print("errno", error.errno, flush=True)
    os.closerange(3, 1 << 16)
"""


class Shared(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_uint) for name in ("armed", "trial", "has_struck", "repeats")),
        ("strides", ctypes.c_uint * 2),
        ("fault", ctypes.c_char * 4096),
        ("crash", ctypes.c_char * 4096),
        ("sites", ctypes.c_uint * (4 * 16384)),
    ]


class Faults:
    """Whatever is started with `env` is open to faults."""

    def __init__(self, box, programs):
        self.box, self.programs = box, programs
        self.file = box.write("faults", bytes(ctypes.sizeof(Shared)))
        with self.file.open("r+b") as opened:
            self.shared = Shared.from_buffer(mmap.mmap(opened.fileno(), 0))
        library = shutil.copy(BUILD / "tests/e2e/libinjector.so", box.root)
        preload = f"{library} {box.shim['LD_PRELOAD']}"
        self.env = {"LD_PRELOAD": preload, "FAULTS_FILE": self.file, "SHIM_LOG": None}
        self.injected = Counter()

    def arm(self, threads=ON_DEMAND):
        self.shared.trial += 1
        self.shared.armed = threads

    def disarm(self):
        self.shared.armed = 0

    @contextmanager
    def armed(self, threads=ON_DEMAND):
        self.arm(threads)
        try:
            yield
        finally:
            self.disarm()

    def await_exits(self):
        """Each process that has the library holds a lock on the file."""

        def is_free():
            with self.file.open() as opened, suppress(BlockingIOError):
                return fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB) is None

        await_briefly(is_free, "a process was left behind")

    def describe(self):
        if not self.shared.fault:
            return "with no fault"
        program, call, cause, times, *frames = self.shared.fault.decode().split()
        lines = frames
        if shutil.which("addr2line"):
            command = ["addr2line", "-fips", "-e", self.programs / FILES[program], *frames]
            lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
        return "\n  ".join([f"{program}: {call}: {errno.errorcode[int(cause)]} x{times}", *lines])

    def sweep(self, trial, one_in):
        """
        Repeats `trial`, which arms the faults, until none is left. Unless the sweep is full, it
        injects one fault in `one_in` system calls, fewer in allocations, and none in loops.
        """
        shared = self.shared
        ctypes.memset(shared.sites, 0, ctypes.sizeof(shared.sites))
        shared.strides[:] = (1, 1) if IS_FULL else (one_in, 2 * one_in)
        # A loop over the directories that earlier trials have left would never be done.
        shared.repeats = 32 if IS_FULL else 1
        while True:
            shared.has_struck, shared.fault = 0, b""
            try:
                trial()
                assert not shared.crash, shared.crash.decode()
            except Exception as error:
                raise AssertionError(f"{shared.crash.decode()}\n{self.describe()}") from error
            if not shared.has_struck:
                return
            self.injected[tuple(shared.fault.decode().split()[:2])] += 1

    def expect(self, least, *calls):
        """A sweep that has injected little proves little."""
        print(self.injected.total(), "faults were injected")
        assert self.injected.total() >= least
        assert set(calls) <= {call for _, call in self.injected}, self.injected


@pytest.fixture
def faults(box, sandbox_programs):
    made = Faults(box, sandbox_programs)
    yield made
    assert not made.shared.crash, made.shared.crash.decode()


def live_threads(pid):
    """Those of a process and its descendants."""
    found = set()
    with suppress(FileNotFoundError, ProcessLookupError):
        for process in [pid, *descendants(pid)]:
            with suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z":
                    found.update(os.listdir(f"/proc/{process}/task"))
    return found


def await_briefly(condition, failure):
    """As wait_until, for what thousands of trials each wait for."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.001)


def await_quiet(pid, threads):
    """Waits until it has no more threads than that, so that a trial's last calls are its own."""
    await_briefly(lambda: len(live_threads(pid)) <= threads, "a thread or a process never ended")


class Player:
    """One sandbox that serves many trials. If a fault ends it, the next trial has another."""

    def __init__(self, faults, token, *flags):
        self.faults, self.box, self.token, self.flags = faults, faults.box, token, flags
        self.child = None

    def start(self):
        if self.child is None:
            command = ("remit", "run", *self.flags, "--", "python3", "-IS", "-c", PLAYER)
            with (self.box.root / "errors").open("w") as errors:
                options = dict(token=self.token, env=self.faults.env, stderr=errors)
                self.child = self.box.spawn(*command, **options)
            assert self.play("1") == "1", (self.box.root / "errors").read_text()
            self.threads = len(live_threads(self.child.pid))

    def play(self, line):
        """What the line gave, or None if the sandbox has ended."""
        with suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), f"{line}\n".encode())
        assert select.select([self.child.stdout], [], [], PATIENCE)[0], f"{line} hangs"
        answer = self.child.stdout.readline().decode()
        assert answer or self.faults.shared.has_struck, (self.box.root / "errors").read_text()
        return answer.strip() if answer else self.stop(status=125)

    def stop(self, status=0):
        child, self.child = self.child, None
        if child is not None:
            self.box.finish(child, status)
