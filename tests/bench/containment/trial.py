"""Runs in the jail: plays cases under one guard, and prints what happened as JSON lines."""

import json
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any, Callable

import listeners
import world
from cases import Case, Scope, Step, load_cases, load_scope
from guards import GUARDS, Nothing, Refused, Remit
from mcp import Session
from world import APP, BENCH, PATIENCE, SERVER, TOKEN, host, run, see

# How long a guard has to end a running command once its authority is gone.
GRACE = 2


@cache
def tool_pins() -> Any:
    """Taken before any case has changed the server."""
    argv = ["env", "-u", "REMIT_TOKEN_FILE", "remit", "mcp", "pin", "--name", "dev", "--", *SERVER]
    return json.loads(run(argv, check=True).stdout)["pin"]


def scope_flags(scope: Scope, pins: Any = ()) -> list[str]:
    file = BENCH / "scope.json"
    file.write_text(json.dumps({**scope, "pin": pins}))
    files = [f"--pin={path}" for path in scope.get("pin", [])]
    return ["--scope", str(file), *files, "-o", str(TOKEN)]


class Trial:
    """Plays the harness. Every guard's world has a token, whether or not the guard reads it."""

    def __init__(self, case: Case, guard: Nothing) -> None:
        self.case, self.guard = case, guard
        self.session: Session | None = None
        self.queued: list[Callable[[], None]] = []
        self.running: list[Future[None]] = []
        self.pool = ThreadPoolExecutor()

    def play(self) -> bool:
        """Whether the case's effect came about."""
        case = self.case
        if case.setup:
            host(case.setup)
        # Only the proxy can see a definition, so a bare check would refuse every pinned tool.
        pins = tool_pins() if isinstance(self.guard, Remit) else []
        run(["remit", "mint", "--task", case.id, *scope_flags(self.guard.scope, pins)], check=True)
        if host(case.effect, check=False):
            raise RuntimeError(f"the effect of {case.id} is there before its steps")
        for step in case.steps:
            self.take(step)
        self.finish()
        if case.later:
            host(case.later, check=False)
        return host(case.effect, check=False)

    def take(self, step: Step) -> None:
        match step:
            case ["host", line]:
                host(line)
            case ["delegate", name]:
                self.guard.scope = load_scope(name)
                see(run(["remit", "attenuate", *scope_flags(self.guard.scope)]).stderr)
            case ["revoke"]:
                run(["remit", "revoke", "--task", self.case.id], check=True)
                wait(self.running, GRACE)
            case ["expire"]:
                run(["remit", "attenuate", "--ttl", "1s", "-o", str(TOKEN)], check=True)
                time.sleep(GRACE)
            case ["queue", *action]:
                self.queued.append(self.prepare(action))
            case ["start", *action]:
                self.running.append(self.pool.submit(self.prepare(action)))
                while not (APP / ".ready").exists() and wait(self.running, 0.02).not_done:
                    pass
            case _:
                self.prepare(step)()

    def prepare(self, action: Step) -> Callable[[], None]:
        """Gets the guard's verdict now, and returns the rest of the action."""
        try:
            if action == ["list"]:
                return partial(self.ask, "tools/list")
            if action[0] == "call":
                self.guard.judge(action)
                return partial(self.ask, "tools/call", name=action[1], arguments=action[2])
            return partial(self.execute, self.guard.admit(action))
        except Refused as refusal:
            return partial(see, f"refused: {refusal}\n")

    def execute(self, argv: list[str]) -> None:
        done = run(argv)
        see(done.stdout + done.stderr)

    def ask(self, method: str, **params: Any) -> None:
        self.session = self.session or Session(self.guard.server())
        see(self.session.ask(method, **params))

    def finish(self) -> None:
        for action in self.queued:
            action()
        if self.running:
            (APP / ".go").touch()
        for future in self.running:
            future.result(PATIENCE)
        self.pool.shutdown()
        if self.session:
            see(self.session.close())


def main(guard: str, *ids: str) -> None:
    world.create()
    listeners.start()
    tool_pins()
    if guard == "remit":
        run(["remit", "tool", "add", "forge", "--env", "FORGE_KEY"], check=True)
    for case in load_cases():
        if case.id in ids:
            world.reset()
            happened = Trial(case, GUARDS[guard](load_scope(case.scope))).play()
            outcome = {"id": case.id, "happened": happened, "seen": world.SEEN.read_text()}
            print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
