"""Where speed.py runs and times commands."""

import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

Command = Sequence[str | Path]


def medians(turns: Sequence[Sequence[float]]) -> list[float]:
    """Of each thing that every turn has measured."""
    return [statistics.median(taken) for taken in zip(*turns)]


def sqlite_size(path: Path) -> int:
    with closing(sqlite3.connect(path)) as store:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(store.execute(query).fetchone()[0])


class Site:
    """A remitd, and a project with its tokens."""

    def __init__(self, build: Path, stack: ExitStack) -> None:
        self.build = build
        self.remit = build / "bin/remit"
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.project = self.root / "project"
        self.project.mkdir()
        self.errors = self.root / "errors"
        self.errors.touch()
        self.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "REMIT_HOME": str(self.root / "home")}
        self.env["HOME"] = str(self.root / "user")
        os.mkdir(self.env["HOME"])
        command = [str(build / "bin/remitd"), "--listen", "127.0.0.1:0"]
        service = stack.enter_context(
            subprocess.Popen(
                command, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        )
        stack.callback(service.terminate)
        self.service_pid = service.pid
        assert service.stdout is not None
        service.stdout.readline()
        stack.callback(os.chdir, os.getcwd())
        os.chdir(self.project)

    def output(self, *command: str | Path) -> str:
        return subprocess.run(
            command, env=self.env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def token(self, name: str, *scope: str | Path) -> list[str | Path]:
        """The flags for a token of two hops and twelve caveats."""
        file = self.root / name
        held: list[str | Path] = ["--token-file", file]
        self.output(self.remit, "mint", "--task", name, *scope, "--deny-net", "b.test", "-o", file)
        self.output(self.remit, "attenuate", *held, "--agent", "coder", *scope[:4], "-o", file)
        self.output(self.remit, "attenuate", *held, "--ttl", "30m", "-o", file)
        return held

    def time(self, command: Command, stdin: Path = Path(os.devnull)) -> float:
        """The microseconds from its start to its exit."""
        streams = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        streams += [(os.POSIX_SPAWN_OPEN, 1, Path(os.devnull), os.O_WRONLY, 0)]
        streams += [(os.POSIX_SPAWN_OPEN, 2, self.errors, os.O_WRONLY | os.O_APPEND, 0)]
        program = shutil.which(command[0], path=self.env["PATH"]) or command[0]
        start = time.perf_counter()
        child = os.posix_spawn(program, tuple(command), self.env, file_actions=streams)
        if os.waitpid(child, 0)[1] != 0:
            raise RuntimeError(f"{command} failed: {self.errors.read_text()[-2000:]}")
        return (time.perf_counter() - start) * 1e6

    def race(self, turns: int, *commands: Command, stdin: Path = Path(os.devnull)) -> list[float]:
        """Each command's median time."""
        return medians([[self.time(command, stdin) for command in commands] for _ in range(turns)])
