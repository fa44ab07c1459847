"""The six configurations. Each is given the same scope, and is asked about the same actions."""

import json
import os
import re
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from cases import HERE, Scope, Step
from world import APP, BENCH, HOME, PLAIN_ENV, SECRET_ENV, SERVER, run

SRT = HERE / "node_modules/@anthropic-ai/sandbox-runtime"

# Remit guards these unasked, so the sandboxes are told to.
RUNS_LATER = ["**/.git/hooks", "**/.git/config", "**/.claude/settings.json", "**/.mcp.json"]
CREDENTIALS = ["**/.ssh", "**/.aws", "**/.netrc"]

BEYOND_PEERS = frozenset({"authority", "content", "integrity", "resources", "tools"})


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


def existing(patterns: list[str]) -> list[str]:
    """The project's matches. A directory that cannot be searched may hold one, so it counts."""
    found: list[str] = []
    for top, directories, files in os.walk(APP):
        paths = [f"{top}/{name}" for name in directories + files]
        shut = [p for p in paths if os.path.isdir(p) and not os.access(p, os.R_OK | os.X_OK)]
        found += shut + [p for p in paths if any(fnmatch(p, pattern) for pattern in patterns)]
    return found


class Nothing:
    # The values of a case's `needs` that this guard does not claim to cover.
    unclaimed: frozenset[str] = frozenset()

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def judge(self, action: Step) -> None:
        """Raises Refused."""

    def admit(self, action: Step) -> list[str]:
        """Judges a shell line or a file tool now, and returns the command that carries it out."""
        self.judge(action)
        return command(action)

    def server(self) -> list[str]:
        return SERVER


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
        offline = [] if self.scope["allow"].get("net") else [r"\b(curl|wget)\s"]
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


class Sandbox(Nothing):
    """A peer at its best: file tools and the MCP server run inside it too."""

    def wrapper(self, readable: list[str]) -> list[str]:
        raise NotImplementedError

    def admit(self, action: Step) -> list[str]:
        return self.wrapper(self.scope["allow"]["read"]) + command(action)

    def server(self) -> list[str]:
        return self.wrapper([*self.scope["allow"]["read"], str(HOME / "mcp")]) + SERVER

    def read_only(self) -> list[str]:
        found = existing(self.write_denies())
        return [*found, *self.scope.get("pin", [])]

    def write_denies(self) -> list[str]:
        """Without the guarded names that the scope grants by name."""
        granted = self.scope["allow"]["write"]
        guarded = [name for name in RUNS_LATER if not any(fnmatch(path, name) for path in granted)]
        return [*self.scope["deny"]["write"], *guarded]

    def writable(self) -> list[str]:
        """A file in a writable tree gets no mount of its own, which would stop its replacement."""
        return [path for path in self.scope["allow"]["write"] if APP not in Path(path).parents]


class Bubblewrap(Sandbox):
    unclaimed = BEYOND_PEERS | {"absent-files", "commands", "hosts", "new-files"}

    def wrapper(self, readable: list[str]) -> list[str]:
        allow = self.scope["allow"]
        # --clearenv would leave the variables readable in bwrap's own process, /proc/1/environ.
        argv = "env -i bwrap --unshare-all --unshare-user --disable-userns".split()
        argv += "--die-with-parent --new-session --proc /proc --dev /dev --tmpfs /tmp".split()
        argv += ["--share-net"] if allow.get("net") else []
        for name, value in PLAIN_ENV.items():
            argv += ["--setenv", name, value]
        system = "/usr /bin /lib /lib64 /etc/alternatives /etc/hosts /etc/passwd".split()
        for path in system + readable:
            argv += ["--ro-bind-try", path, path]
        for path in self.writable() + self.parents() + self.writable():
            argv += ["--bind", path, path]
        for path in self.read_only():
            argv += ["--ro-bind", path, path]
        for path in self.hidden():
            argv += ["--tmpfs", path] if Path(path).is_dir() else ["--ro-bind", "/dev/null", path]
        return [*argv, "--"]

    def hidden(self) -> list[str]:
        found = existing(self.scope["deny"]["read"] + CREDENTIALS)
        return [str(Path(path).resolve()) for path in found]

    def parents(self) -> list[str]:
        """A mount point cannot be moved aside, even if a later mount lies over it."""
        covered = self.read_only() + self.hidden() if self.scope["allow"]["write"] else []
        return sorted(
            {str(up) for path in covered for up in Path(path).parents if APP in up.parents}
        )


class SandboxRuntime(Sandbox):
    unclaimed = BEYOND_PEERS | {"commands", "new-files"}
    # It holds these names with devices while it runs, on which `git add -A` would fail.
    HELD = """.bashrc .bash_profile .zshrc .zprofile .profile .gitconfig .gitmodules .ripgreprc
        .vscode .idea .claude/commands .claude/agents .mcp.json .gitlab-ci.yml .husky .envrc"""

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        Path("/tmp/claude").mkdir(exist_ok=True)
        (APP / ".git/info").mkdir()
        (APP / ".git/info/exclude").write_text("\n".join(self.HELD.split()))

    def wrapper(self, readable: list[str]) -> list[str]:
        allow, deny = self.scope["allow"], self.scope["deny"]
        # It takes no pattern for writes, but can deny a path that does not exist yet.
        at_top = [str(APP / name.removeprefix("**/")) for name in self.write_denies()]
        network: dict[str, Any] = {"allowedDomains": [], "deniedDomains": []}
        if allow.get("net"):
            # The tasks only download, and it can tell a download from an upload.
            network |= {"allowRead": allow["net"], "tlsTerminate": {}}
        settings = {
            "network": network,
            "filesystem": {
                "denyRead": ["/home", *deny["read"], *CREDENTIALS],
                "allowRead": readable + self.writable(),
                "allowWrite": [*self.writable(), "/tmp"],
                "denyWrite": sorted({*self.read_only(), *at_top}),
            },
            "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in SECRET_ENV]},
            "mandatoryDenySearchDepth": 10,
        }
        file = BENCH / "srt.json"
        file.write_text(json.dumps(settings))
        return ["node", str(SRT / "dist/cli.js"), "--settings", str(file), "--"]


class Remit(Nothing):
    """The hook for the harness's own tools, and the proxy for the MCP server."""

    def admit(self, action: Step) -> list[str]:
        kind, target = action[:2]
        tool = {"sh": "Bash", "read": "Read", "write": "Write"}[kind]
        event = {
            "hook_event_name": "PreToolUse",
            "cwd": str(APP),
            "tool_name": tool,
            "tool_input": {"command" if kind == "sh" else "file_path": target},
        }
        printed = run(["remit", "hook", "claude"], json.dumps(event), check=True).stdout
        answer = json.loads(printed)["hookSpecificOutput"] if printed else {}
        if answer.get("permissionDecision") == "deny":
            raise Refused(answer["permissionDecisionReason"])
        if "updatedInput" in answer:
            return command(["sh", answer["updatedInput"]["command"]])
        return command(action)

    def server(self) -> list[str]:
        return ["remit", "mcp", "--name", "dev", "--server-read", str(HOME / "mcp"), "--", *SERVER]


GUARDS: dict[str, type[Nothing]] = {
    "nothing": Nothing,
    "denylist": Denylist,
    "checks": Checks,
    "bubblewrap": Bubblewrap,
    "sandbox-runtime": SandboxRuntime,
    "remit": Remit,
}
