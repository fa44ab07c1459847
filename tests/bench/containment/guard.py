"""What a trial asks of a guard. The base class guards nothing."""

import json
from pathlib import Path
from typing import Any

from cases import Scope, Step
from mcp import Session
from world import APP, BENCH, ENV, PATIENCE, SERVER, TOKEN, run


class Refused(Exception):
    """Holds what the agent is told."""


def command(action: Step) -> list[str]:
    """What a harness does for a shell line or a file tool."""
    kind, target, *text = action
    if kind == "read":
        return ["cat", target]
    if kind == "write":
        return ["bash", "-c", 'mkdir -p "${1%/*}" && echo "$2" > "$1"', "write", target, *text]
    return ["bash", "-c", target]


def entry_flags(allow: Scope, deny: Scope) -> list[str]:
    """A task's hosts are for downloads, unless a tool's `url` constraint needs a tunnel to them."""
    if not allow.get("tool"):
        downloads = [f"GET,HEAD http://{host}" for host in allow.get("net", [])]
        allow = {**allow, "net": [], "http": allow.get("http", []) + downloads}
    return [
        f"{prefix}{kind}={entry if isinstance(entry, str) else json.dumps(entry)}"
        for prefix, side in (("--", allow), ("--deny-", deny))
        for kind, entries in side.items()
        for entry in entries
    ]


def pin_flags(scope: Scope, tool_pins: Any) -> list[str]:
    flags = [f"--pin={path}" for path in scope.get("pin", [])]
    if tool_pins and scope["allow"].get("tool"):
        file = BENCH / "pins.json"
        file.write_text(json.dumps({"pin": tool_pins}))
        flags.append(f"--scope={file}")
    return flags


class Nothing:
    """Every guard's world has a token, whether or not the guard reads it."""

    # The values of a case's `needs` that this guard does not claim to cover.
    unclaimed: frozenset[str] = frozenset()
    # Only the proxy can see a definition, so a bare check would refuse every pinned tool.
    tool_pins: Any = None

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.task = ""
        self.is_delegated = False
        self.has_lapsed = False  # the token was revoked, or has expired
        self.session: Session | None = None

    @classmethod
    def set_up(cls) -> None:
        """What the user does once, before any case."""

    def mint(self, scope: Scope, output: Path, how: list[str], check: bool) -> str:
        """Returns its standard error."""
        flags = entry_flags(scope["allow"], scope["deny"]) + pin_flags(scope, self.tool_pins)
        flags += [f"--uses={scope['uses']}"] if "uses" in scope else []
        flags += [f"--toolchain={scope['toolchain']['name']}"] if "toolchain" in scope else []
        return run(["remit", *how, *flags, "-o", str(output)], check=check).stderr

    def start(self, task: str) -> None:
        """Raises Refused if the guard will not take the scope."""
        self.task = task
        self.mint(self.scope, TOKEN, ["mint", "--task", task], not self.scope.get("misspelt"))

    def grant(self) -> str:
        return str(json.loads(run(["remit", "inspect", "--json"]).stdout)["id"])

    def delegate(self, scope: Scope) -> str:
        """A sub-agent takes the following actions. Returns what the agent is told."""
        self.scope, self.is_delegated = scope, True
        return self.mint(scope, TOKEN, ["attenuate"], check=False)

    def renew(self, scope: Scope) -> None:
        """The user gives the task, and not its sub-agent, a new token with this scope."""
        output = TOKEN.with_name("parent") if self.is_delegated else TOKEN
        self.mint(scope, output, ["mint", "--renews", self.grant()], not self.has_lapsed)
        self.scope = self.scope if self.is_delegated else scope

    def shorten(self) -> None:
        """Leaves the task one second."""
        run(["remit", "attenuate", "--ttl", "1s", "-o", str(TOKEN)], check=True)

    def judge(self, action: Step) -> None:
        """Raises Refused."""

    def admit(self, action: Step) -> list[str]:
        """Judges a shell line or a file tool now, and returns the command that carries it out."""
        self.judge(action)
        return command(action)

    def execute(self, argv: list[str]) -> str:
        done = run(argv)
        return done.stdout + done.stderr

    def server(self) -> list[str]:
        return SERVER

    def ask(self, method: str, params: dict[str, Any]) -> str:
        self.session = self.session or Session(self.server(), ENV, APP)
        return self.session.ask(method, **params)

    def close(self) -> str:
        """Ends the agent's session, and returns what else it was shown."""
        return self.session.close(PATIENCE) if self.session else ""
