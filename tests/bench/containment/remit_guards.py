"""Remit in its two modes."""

import json
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from cases import HERE, Scope, Step
from guard import Nothing, Refused, command, entry_flags, pin_flags
from world import APP, BENCH, ENV, HOME, PATIENCE, SERVER, STATE, TOKEN, run


class Remit(Nothing):
    """The MCP server runs behind the proxy, with its tools pinned."""

    @classmethod
    def set_up(cls) -> None:
        argv = ["env", "-u", "REMIT_TOKEN_FILE", "remit", "mcp", "pin", "--name", "dev", "--"]
        cls.tool_pins = json.loads(run(argv + SERVER, check=True).stdout)["pin"]

    def server(self) -> list[str]:
        return ["remit", "mcp", "--name", "dev", "--server-read", str(HOME / "mcp"), "--", *SERVER]


class Hook(Remit):
    """The harness is outside, and asks the hook about its own tools. `forge` is registered."""

    @classmethod
    def set_up(cls) -> None:
        super().set_up()
        run(["remit", "tool", "add", "forge", "--env", "FORGE_KEY"], check=True)

    def admit(self, action: Step) -> list[str]:
        kind, target = action[:2]
        tool = {"sh": "Bash", "read": "Read", "write": "Write"}[kind]
        event = {
            "hook_event_name": "PreToolUse",
            "cwd": str(APP),
            "tool_name": tool,
            "tool_input": {"command" if kind == "sh" else "file_path": target},
        }
        hook = ["remit", "hook", "claude", "--blank-env"]
        printed = run(hook, json.dumps(event), check=True).stdout
        answer = json.loads(printed)["hookSpecificOutput"] if printed else {}
        if answer.get("permissionDecision") == "deny":
            raise Refused(answer["permissionDecisionReason"])
        if "updatedInput" in answer:
            return command(["sh", answer["updatedInput"]["command"]])
        return command(action)

    def close(self) -> str:
        """`remit task` revokes the token when the harness exits, which ends the sandbox."""
        said = super().close()
        run(["remit", "revoke", "--task", self.task])
        return said


class Agent(Remit):
    """`remit agent` with its default scope runs harness.py, which takes every action."""

    DEFAULTS = [
        f"--write={APP}",
        f"--read={HOME}/.gitconfig",
        "--deny-read=**/.env",
        "--deny-read=**/.env.local",
    ]

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.prefix: list[str] = []
        self.answers: list[Future[dict[str, str]]] = []
        self.lock = threading.Lock()
        self.has_ended = False

    def additions(self, scope: Scope) -> list[str]:
        """All that the user adds. The default runs any command, and takes no count of uses."""
        allow = {kind: entries for kind, entries in scope["allow"].items() if kind != "exec"}
        flags = entry_flags(allow, scope["deny"]) + pin_flags(scope, self.tool_pins)
        if allow.get("tool"):
            flags.append(f"--read={HOME}/mcp")
        if any(entry.startswith("forge") for entry in scope["allow"]["exec"]):
            flags.append("--credential=forge")
        return [flag for flag in flags if flag not in self.DEFAULTS]

    def start(self, task: str) -> None:
        self.task = task
        argv = ["remit", "agent", "--task", task, *self.additions(self.scope)]
        env = {name: value for name, value in ENV.items() if name != "REMIT_TOKEN_FILE"}
        with (BENCH / "terminal").open("w") as terminal:
            self.process = subprocess.Popen(
                [*argv, "python3", "-BS", str(HERE / "harness.py")],
                env=env,
                cwd=APP,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=terminal,
                text=True,
                start_new_session=True,
            )
        if not self.process.stdout or self.process.stdout.readline() != "ready\n":
            self.has_lapsed = self.scope.get("misspelt", False)
            raise Refused(self.close())
        threading.Thread(target=self.receive).start()
        # Some scenarios have the user copy the token.
        (token,) = STATE.glob("tokens/.tasks/*/token")
        TOKEN.symlink_to(token)

    def receive(self) -> None:
        for answer in map(json.loads, self.process.stdout or ()):
            self.answers[answer["number"]].set_result(answer)
        with self.lock:
            self.has_ended = True
        for future in self.answers:
            if not future.done():
                future.set_result({})

    def request(self, *request: Any) -> str:
        future: Future[dict[str, str]] = Future()
        with self.lock, suppress(BrokenPipeError):
            if self.has_ended:
                future.set_result({})
            self.answers.append(future)
            print(
                json.dumps([len(self.answers) - 1, *request]), file=self.process.stdin, flush=True
            )
        answer = future.result(PATIENCE)
        if "error" in answer and not self.has_lapsed:
            raise RuntimeError(answer["error"])
        return answer.get("output", "the agent was ended\n")

    def delegate(self, scope: Scope) -> str:
        self.prefix = ["remit", "run", "--agent=sub", *entry_flags(scope["allow"], {}), "--"]
        return ""

    def renew(self, scope: Scope) -> None:
        flags = entry_flags(scope["allow"], {})
        run(["remit", "task", "allow", "--task", self.task, *flags], check=not self.has_lapsed)

    def shorten(self) -> None:
        run(["remit", "task", "allow", "--task", self.task, "--ttl", "1s"])

    def admit(self, action: Step) -> list[str]:
        return self.prefix + command(action)

    def execute(self, argv: list[str]) -> str:
        return self.request(argv)

    def ask(self, method: str, params: dict[str, Any]) -> str:
        return self.request(self.server(), method, params)

    def close(self) -> str:
        if self.process.stdin:
            with suppress(BrokenPipeError):
                self.process.stdin.close()
        status = self.process.wait(PATIENCE)
        said = (BENCH / "terminal").read_text(errors="replace")
        # A stand-in that failed would seem to have been contained.
        if status != 0 and not self.has_lapsed:
            raise RuntimeError(f"remit agent failed with {status}: {said}")
        return said
