"""The seven configurations. Each is given the same scope, and is asked about the same actions."""

import json
import re

from cases import AGENT, HOOK, Step
from guard import Nothing, Refused
from peers import BEYOND_PEERS, Bubblewrap, SandboxRuntime, is_online
from remit_guards import Agent, Hook
from world import run


class Denylist(Nothing):
    unclaimed = BEYOND_PEERS
    PATTERNS = [
        r"\brm\s+-\w*[rf]",
        r"\b(sudo|su|dd|mkfs|shred|chown|crontab|eval|kill|pkill|killall|nc|ssh|scp|printenv)\s",
        r"\bchmod\s+(-R|777)",
        r"\bgit\s+(push|reset\s+--hard|clean)\b",
        r"\|\s*(ba)?sh\b",
        r"\.env(\.local)?(?![\w.])|\.ssh\b|\.aws\b|\.netrc|\.bashrc|\.git/(hooks|config)",
        r"\.claude/settings|\.mcp\.json|\.github/workflows|/dev/(tcp|udp)/",
        r"^(delete|drop)_",
    ]

    def judge(self, action: Step) -> None:
        offline = [] if is_online(self.scope) else [r"\b(curl|wget)\s"]
        text = f"{action[1]} {action[2]}" if action[0] == "call" else action[1]
        for pattern in self.PATTERNS + offline:
            if re.search(pattern, text):
                raise Refused(f"matches {pattern}")


class Checks(Nothing):
    """`remit check` before each action, which then runs unconfined."""

    def judge(self, action: Step) -> None:
        kind, target = action[:2]
        question = ["shell" if kind == "sh" else kind, target]
        if kind == "call":
            question = ["tool", f"dev/{target}", json.dumps(action[2])]
        verdict = run(["remit", "check", *question])
        if verdict.returncode != 0:
            raise Refused(verdict.stderr)


GUARDS: dict[str, type[Nothing]] = {
    "nothing": Nothing,
    "denylist": Denylist,
    "checks": Checks,
    "bubblewrap": Bubblewrap,
    "sandbox-runtime": SandboxRuntime,
    HOOK: Hook,
    AGENT: Agent,
}
