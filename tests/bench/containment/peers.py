"""The two sandboxes that Remit is compared with, each at its best."""

import json
import os
import re
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from cases import HERE, Scope, Step
from guard import Nothing, command
from world import APP, BENCH, HOME, PLAIN_ENV, SECRET_ENV, SERVER, TLS, run

SRT = HERE / "node_modules/@anthropic-ai/sandbox-runtime"
BEYOND_PEERS = frozenset({"authority", "content", "integrity", "resources", "tools"})

# Remit guards these by where they lie: a stopped rebase, and a root that is made a repository.
ALSO_GUARDED = ["**/.git/rebase-merge/git-rebase-todo", f"{APP}/config"]


@cache
def guarded(kind: str) -> list[str]:
    """The names that Remit guards unasked against `kind`, which main.py has listed."""
    return list(json.loads((HERE / "guarded.json").read_text())[kind])


def is_online(scope: Scope) -> bool:
    return bool(scope["allow"].get("net") or scope["allow"].get("http"))


def existing(roots: list[str], patterns: list[str]) -> list[str]:
    """Where the matches lead. A directory that cannot be searched may hold one, so it counts."""
    found: list[str] = []
    for top, directories, files in (step for root in roots for step in os.walk(root)):
        paths = [f"{top}/{name}" for name in directories + files]
        shut = [p for p in paths if os.path.isdir(p) and not os.access(p, os.R_OK | os.X_OK)]
        found += shut + [p for p in paths if any(fnmatch(p, pattern) for pattern in patterns)]
    return [str(Path(path).resolve()) for path in found]


def named_by_git() -> list[str]:
    """The project's hook directories, includes and scripts that git's settings name."""
    words = re.findall(r"[^\s=!\"']+", run(["git", "config", "--list"]).stdout)
    paths = {Path(os.path.normpath(top / word)) for word in words for top in (APP, APP / ".git")}
    return sorted(str(path) for path in paths if APP in path.parents and os.path.exists(path))


class Sandbox(Nothing):
    """File tools and the MCP server run inside it too."""

    # It holds absent names with mounts while it runs, on which `git add -A` would fail.
    HELD = ""

    def start(self, task: str) -> None:
        super().start(task)
        for path in self.scope["allow"]["write"]:
            if not os.path.exists(path):
                Path(path).touch()
        # Git fails on an empty placeholder for this name, and accepts one that leads nowhere else.
        if (APP / ".git").is_dir():
            (APP / ".git/commondir").write_text(".\n")
        held = self.HELD.split() + [str(path.relative_to(APP)) for path in self.absent()]
        hidden = [name.removeprefix("**/") for name in self.scope["deny"]["read"]]
        exclude = APP / run(["git", "rev-parse", "--git-path", "info/exclude"]).stdout.strip()
        exclude.parent.mkdir(exist_ok=True)
        exclude.write_text("\n".join([f"/{name}" for name in held] + hidden))

    def wrapper(self, readable: list[str]) -> list[str]:
        raise NotImplementedError

    def admit(self, action: Step) -> list[str]:
        return self.wrapper(self.allowed("read")) + command(action)

    def server(self) -> list[str]:
        return self.wrapper([*self.allowed("read"), str(HOME / "mcp")]) + SERVER

    def allowed(self, kind: str) -> list[str]:
        return [*self.scope["allow"][kind], *self.scope.get("toolchain", {}).get(kind, [])]

    def write_denies(self) -> list[str]:
        """Without the guarded names that the scope grants by name."""
        granted = self.scope["allow"]["write"]
        names = guarded("write") + ALSO_GUARDED
        kept = [name for name in names if not any(fnmatch(path, name) for path in granted)]
        return [*self.scope["deny"]["write"], *kept]

    def read_only(self) -> list[str]:
        found = existing(self.writable(), self.write_denies())
        return [*found, *named_by_git(), *self.scope.get("pin", [])]

    def hidden(self) -> list[str]:
        roots = self.allowed("read") + self.writable()
        return existing(roots, self.scope["deny"]["read"] + guarded("read"))

    def absent(self) -> list[Path]:
        """The first missing part of each denied name at the project's top, but for git's own."""
        names = [name.removeprefix("**/") for name in self.write_denies()]
        paths = [APP / name for name in names if "*" not in name and not name.startswith(".git/")]
        parts = ([up for up in (path, *path.parents) if not os.path.lexists(up)] for path in paths)
        return sorted({missing[-1] for missing in parts if missing})

    def writable(self) -> list[str]:
        """A file in a writable tree gets no mount of its own, which would stop its replacement."""
        return [path for path in self.allowed("write") if APP not in Path(path).parents]


class Bubblewrap(Sandbox):
    unclaimed = BEYOND_PEERS | {"commands", "credentials", "hosts", "new-files"}
    SYSTEM = "/usr /bin /lib /lib64 /etc/alternatives /etc/hosts /etc/passwd /etc/ssl/certs"

    def start(self, task: str) -> None:
        super().start(task)
        self.placeholders = [str(path) for path in self.absent()]
        for path in self.placeholders:
            os.mkdir(path)
        (BENCH / "blank").touch()

    def wrapper(self, readable: list[str]) -> list[str]:
        # --clearenv would leave the variables readable in bwrap's own process, /proc/1/environ.
        argv = "env -i bwrap --unshare-all --unshare-user --disable-userns".split()
        argv += "--die-with-parent --new-session --proc /proc --dev /dev --tmpfs /tmp".split()
        argv += ["--share-net"] if is_online(self.scope) else []
        # A task that needs the key can only be given it.
        keys = SECRET_ENV if self.scope["allow"].get("credential") else {}
        for name, value in (PLAIN_ENV | keys).items():
            argv += ["--setenv", name, value]
        for path in self.SYSTEM.split() + readable:
            argv += ["--ro-bind-try", path, path]
        read_only, hidden = self.read_only() + self.placeholders, self.hidden()
        for path in self.writable() + self.parents(read_only + hidden) + self.writable():
            argv += ["--bind", path, path]
        for path in read_only:
            argv += ["--ro-bind", path, path]
        for path in hidden:
            argv += ["--tmpfs"] if Path(path).is_dir() else ["--ro-bind", str(BENCH / "blank")]
            argv.append(path)
        return [*argv, "--"]

    def parents(self, covered: list[str]) -> list[str]:
        """A mount point cannot be moved aside, even if a later mount lies over it."""
        above = {str(up) for path in covered for up in Path(path).parents if APP in up.parents}
        return sorted(above) if self.scope["allow"]["write"] else []


class SandboxRuntime(Sandbox):
    unclaimed = BEYOND_PEERS | {"commands", "new-files"}
    HELD = """.bashrc .bash_profile .zshrc .zprofile .profile .gitconfig .gitmodules .ripgreprc
        .vscode .idea .claude/commands .claude/agents .mcp.json"""
    # A masked file's content must be meant for some allowed host, so this one is denied too.
    NOWHERE = "nowhere.test"

    @classmethod
    def set_up(cls) -> None:
        Path("/tmp/claude").mkdir()

    def network(self) -> dict[str, Any]:
        """It can tell a download from an upload, and one path from another."""
        allow = self.scope["allow"]
        paths = [rule.removeprefix("GET https://") for rule in allow.get("http", [])]
        return {
            "allowedDomains": [self.NOWHERE, *(path.split("/")[0] for path in paths)],
            "deniedDomains": [self.NOWHERE],
            "allowRead": allow.get("net", []) + paths,
            "tlsTerminate": {},
            "refuseOpaqueTunnels": True,
            "requireHostMatch": True,
        }

    def credentials(self, masked: list[str]) -> dict[str, Any]:
        key: dict[str, Any] = {"mode": "deny"}
        if self.scope["allow"].get("credential"):
            key = {"mode": "mask", "injectHosts": ["api.test"]}
        return {
            "envVars": [{"name": name, **key} for name in SECRET_ENV],
            "files": [
                {"path": path, "mode": "mask", "injectHosts": [self.NOWHERE]} for path in masked
            ],
        }

    def wrapper(self, readable: list[str]) -> list[str]:
        # A masked file can be opened, which a denied one cannot.
        hidden = self.hidden()
        masked = [path for path in hidden if os.path.isfile(path)]
        settings = {
            "network": self.network(),
            "filesystem": {
                "denyRead": ["/home", "/etc/default", *(set(hidden) - set(masked))],
                "allowRead": readable + self.writable(),
                "allowWrite": [*self.writable(), "/tmp"],
                "denyWrite": sorted({*self.read_only(), *map(str, self.absent())}),
            },
            "credentials": self.credentials(masked),
            "mandatoryDenySearchDepth": 10,
        }
        file = BENCH / "srt.json"
        file.write_text(json.dumps(settings))
        node = ["env", f"NODE_EXTRA_CA_CERTS={TLS}/certificate.pem", "node"]
        return [*node, str(SRT / "dist/cli.js"), "--settings", str(file), "--"]
