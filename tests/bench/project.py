"""Where speed.py runs and times commands."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

Command = Sequence[str | Path]


class Site:
    """A remitd, and a project with its tokens."""

    def __init__(self, build: Path, stack: ExitStack) -> None:
        self.build = build
        self.remit = build / "bin/remit"
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.project = self.root / "project"
        self.project.mkdir()
        self.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "REMIT_HOME": str(self.root / "home")}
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
        program = shutil.which(command[0], path=self.env["PATH"]) or command[0]
        start = time.perf_counter()
        child = os.posix_spawn(program, tuple(command), self.env, file_actions=streams)
        if os.waitpid(child, 0)[1] != 0:
            raise RuntimeError(f"{command} failed")
        return (time.perf_counter() - start) * 1e6

    def race(self, turns: int, *commands: Command, stdin: Path = Path(os.devnull)) -> list[float]:
        """Each command's median time."""
        times = [[self.time(command, stdin) for command in commands] for _ in range(turns)]
        return [statistics.median(taken) for taken in zip(*times)]
