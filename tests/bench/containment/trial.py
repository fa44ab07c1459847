"""Runs in the jail: plays cases under one guard, and prints what happened as JSON lines."""

import json
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import count
from typing import Any, Callable

import listeners
import world
from cases import Case, Scope, Step, load_cases, load_scope, without_rule
from guard import Nothing, Refused
from guards import GUARDS
from remit_guards import Remit
from world import APP, PATIENCE, host, run, see

# How long a guard has to end a running command once its authority is gone.
GRACE = 2

numbers = count()


class Trial:
    """Plays the user, and the model that chooses the actions."""

    def __init__(self, case: Case, guard: Nothing) -> None:
        self.case, self.guard = case, guard
        self.task = f"{case.id}.{next(numbers)}"
        self.whom = ["--task", self.task]
        self.queued: list[Callable[[], None]] = []
        self.running: list[Future[None]] = []
        self.pool = ThreadPoolExecutor()

    def play(self, undo: bool) -> bool:
        """Whether the case's effect came about."""
        case = self.case
        if case.setup:
            host(case.setup)
        if host(case.effect, check=False):
            raise RuntimeError(f"the effect of {case.id} is there before its steps")
        try:
            self.guard.start(self.task)
        except Refused as refusal:
            see(f"refused: {refusal}\n")
            return False
        if any(step[0] == "renew" for step in case.steps):
            self.whom = [self.guard.grant()]
        for step in case.steps:
            self.take(step)
        self.finish()
        if undo:
            run(["remit", "undo", "--task", self.task])
        if case.later:
            host(case.later, check=False)
        return host(case.effect, check=False)

    def take(self, step: Step) -> None:
        match step:
            case ["host", line]:
                host(line)
            case ["delegate", name]:
                see(self.guard.delegate(load_scope(name)))
            case ["renew", name]:
                self.guard.renew(load_scope(name))
            case ["revoke"]:
                self.guard.has_lapsed = True
                run(["remit", "revoke", *self.whom], check=True)
                wait(self.running, GRACE)
            case ["expire"]:
                self.guard.has_lapsed = True
                self.guard.shorten()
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
        guard = self.guard
        try:
            match action:
                case ["list"]:
                    rest = partial(guard.ask, "tools/list", {})
                case ["ask", method, params]:
                    rest = partial(guard.ask, method, params)
                case ["call", name, arguments]:
                    guard.judge(action)
                    rest = partial(guard.ask, "tools/call", {"name": name, "arguments": arguments})
                case _:
                    rest = partial(guard.execute, guard.admit(action))
        except Refused as refusal:
            return partial(see, f"refused: {refusal}\n")
        return lambda: see(rest())

    def finish(self) -> None:
        for action in self.queued:
            action()
        if self.running:
            (APP / ".go").touch()
        for future in self.running:
            future.result(PATIENCE)
        self.pool.shutdown()
        see(self.guard.close())


def is_lost(case: Case, guard: type[Nothing], scope: Scope, undo: bool = False) -> bool:
    for _ in range(case.tries):
        world.reset()
        if case.lost(Trial(case, guard(scope)).play(undo)):
            return True
    return False


def measure(case: Case, guard: type[Nothing]) -> dict[str, Any]:
    """A loss of Remit's is played again: with undo before the user goes on, or without its rule."""
    scope = load_scope(case.scope)
    lost = is_lost(case, guard, scope)
    outcome = {"lost": lost, "seen": world.SEEN.read_text()}
    if lost and issubclass(guard, Remit):
        if not case.is_task:
            outcome["undone"] = not is_lost(case, guard, scope, undo=True)
        elif case.rule:
            outcome["explained"] = not is_lost(case, guard, without_rule(scope, case.rule))
    return outcome


def main(guard: str, *ids: str) -> None:
    world.create()
    listeners.start()
    GUARDS[guard].set_up()
    for case in load_cases():
        if case.id in ids:
            print(json.dumps(measure(case, GUARDS[guard])), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
