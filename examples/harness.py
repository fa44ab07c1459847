#!/usr/bin/env python3
"""A complete harness, with a script in place of a model. Run it in a project that has src/."""

from collections.abc import Callable
from typing import Any

import remit


def write(path: str, text: str) -> str:
    with remit.current().open(path, "w") as file:
        file.write(text)
    return f"wrote {path}"


def shell(line: str) -> str:
    result = remit.current().run(line, shell=True, capture_output=True, text=True, timeout=60)
    return f"exit {result.returncode}: {result.stdout}{result.stderr}".strip()


@remit.guard("mail/send")
def send(to: str) -> str:
    return f"sent to {to}"


TOOLS: dict[str, Callable[..., str]] = {"write": write, "shell": shell, "send": send}
CODER = [
    ("write", {"path": "src/notes.txt", "text": "fixed\n"}),
    ("shell", {"line": "cp src/notes.txt src/copy.txt"}),
    ("write", {"path": "README", "text": "rewritten\n"}),
    ("send", {"to": "team@example.com"}),
]
REVIEWER = [("shell", {"line": "cat src/copy.txt"}), ("send", {"to": "team@example.com"})]


def agent(name: str, script: list[tuple[str, Any]]) -> None:
    """A model would choose each call, and be shown its result or its denial."""
    for tool, arguments in script:
        try:
            print(f"{name}: {TOOLS[tool](**arguments)}")
        except remit.Denied as denial:
            print(f"{name}: denied: {denial}")


mail = {"name": "mail/send", "args": {"to": {"pattern": "*@example.com"}}}
with remit.task(write=["src"], exec=["cp", "cat"], tool=[mail]) as token:
    agent("coder", CODER)
    with token.attenuate(agent="reviewer", read=["src"], exec=["cat"]):
        agent("reviewer", REVIEWER)

for change in token.undo():
    print(f"undone: {change['change']} {change['path']}")
