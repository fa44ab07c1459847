"""Driving `remit agent` with a shell, or with a script that has a harness's name."""

import json
import os
import re
from pathlib import Path
from typing import Any

from sandbox_support import Box
from support import json_lines

IDENTITY = "[user]\nname = Test\nemail = test@example.com\n"


def agent(box: Box, line: str, *flags: Any, **options: Any) -> Any:
    return box.remit("agent", *flags, "--", "bash", "--norc", "-c", line, **options)


def granted(box: Box, *words: Any, **options: Any) -> Any:
    """The first grant of a task that runs `true`, as the service has it."""
    result = box.remit("agent", *words, "true", **options)
    task = re.findall(r"task (\S+) runs", result.stderr)[0]
    grant = box.service.grants(task=task)[-1]
    return {"allow": grant["allow"], "deny": grant["deny"]}


def make_repository(box: Box, directory: Path) -> None:
    box.write("user/.gitconfig", IDENTITY)
    box.outside("git init -q && git add -A ':!.env' && git commit -qm start", cwd=directory)


def install_fake(box: Box, name: str, body: str = 'eval "${@: -1}"') -> Path:
    """By default it runs its last argument as a shell line."""
    path = box.write(f"tools/{name}", f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    if not box.env["PATH"].startswith(str(path.parent)):
        box.env["PATH"] = f"{path.parent}:{box.env['PATH']}"
    return Path(path)


def tasks(box: Box) -> Any:
    return json_lines(box.remit("task", "list", "--json").stdout)


def files_with(text: str, top: Path) -> list[Path]:
    files = [Path(parent, name) for parent, _, names in os.walk(top) for name in names]
    return [path for path in files if path.is_file() and text.encode() in path.read_bytes()]


class Session:
    """A running task whose program runs each line that it is sent."""

    LOOP = 'while read -r line; do (eval "$line") </dev/null 2>&1; echo "end $?"; done'

    def __init__(self, box: Box, *flags: Any, program: str = "bash", **options: Any) -> None:
        self.box = box
        self.process = box.spawn(
            "remit", "agent", *flags, program, "-c", self.LOOP, bufsize=0, **options
        )
        self.run("true")

    def run(self, line: str, status: int = 0) -> str:
        self.process.stdin.write(f"{line}\n".encode())
        output = ""
        while not (found := re.search(r"end (\d+)\n$", output)):
            more = self.process.stdout.readline().decode()
            assert more, output + self.process.stderr.read().decode()
            output += more
        assert int(found[1]) == status, output
        return output[: found.start()]

    def grant(self) -> str:
        return str(json.loads(self.run("remit inspect --json"))["id"])

    def await_notice(self, text: str) -> str:
        while text not in (line := self.process.stderr.readline().decode()):
            assert line, f"no notice says: {text}"
        return str(line)

    def end(self, status: int = 0) -> str:
        return str(self.box.finish(self.process, status).stderr)
