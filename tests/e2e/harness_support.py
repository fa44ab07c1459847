"""Runs the real agent harnesses that tests/harnesses/install.sh installed, and no others.

They run only in a `Rig`: as an ordinary user, with an environment, home and project of the rig's,
a made-up key and a scripted model, in a network namespace that has only loopback.
"""

import ctypes
import fcntl
import functools
import json
import os
import pty
import re
import shutil
import signal
import socket
import struct
import subprocess
import termios
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Optional

import pytest
from sandbox_support import USERS, Box, make_scratch, remove_scratch
from scripted_model import Call, Model, Script
from support import PATIENCE, SOURCE, require_node, skip_unless_ci, wait_until

INSTALLED = Path(os.environ.get("REMIT_HARNESSES") or f"/var/tmp/remit-harnesses-{os.geteuid()}")
KEY = "made-up-key-0123456789abcdefghijklmnopqrstuvwxyz"
MACHINE_SETTINGS = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode")

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_REC, MS_PRIVATE = 0x4000, 0x40000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@functools.cache
def leave_the_network() -> None:
    """Moves this thread, and all that it starts, to where there is only loopback, for good."""
    libc = ctypes.CDLL(None, use_errno=True)

    def check(result: int) -> None:
        if result != 0:
            skip_unless_ci(f"no namespace for the harnesses: {os.strerror(ctypes.get_errno())}")

    uid, gid = os.geteuid(), os.getegid()
    check(libc.unshare(CLONE_NEWNET | CLONE_NEWNS | (CLONE_NEWUSER if uid else 0)))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    check(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    for directory in filter(os.path.isdir, MACHINE_SETTINGS):
        check(libc.mount(b"tmpfs", directory.encode(), b"tmpfs", 0, None))
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


class Harness:
    """How to set one up, start it, and spell its tools. Paths are absolute."""

    name: str
    key_variable: str
    # The flags under which it asks nothing, and what its screen shows once it takes input.
    unattended: tuple[str, ...]
    ready: str

    def __init__(self, rig: "Rig") -> None:
        self.rig = rig

    @property
    def unattended_in_terminal(self) -> tuple[str, ...]:
        return self.unattended

    def set_up(self) -> None:
        raise NotImplementedError

    def batch(self, prompt: str, *flags: str) -> list[str]:
        """The command that plays one conversation and exits."""
        return [self.name, *flags, "-p", prompt]

    def command(self, script: Script, *flags: str) -> list[str]:
        return self.batch(script.prompt, *self.unattended, *flags)

    def quit(self, terminal: "Terminal", until: Any) -> None:
        terminal.enter("/exit", until)


class Claude(Harness):
    name = "claude"
    key_variable = "ANTHROPIC_API_KEY"
    unattended = ("--allowedTools", "Grep,Glob", "--permission-mode", "bypassPermissions")
    ready = "❯"

    def set_up(self) -> None:
        off = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"]
        off += ["DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"]
        off += ["CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"]
        self.rig.env.update(dict.fromkeys(off, "1"), ANTHROPIC_BASE_URL=self.rig.model.url)
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(self.rig.app): {"hasTrustDialogAccepted": True}},
        }
        self.rig.write("user/.claude.json", state)
        self.rig.write("user/.claude/settings.json", {"skipDangerousModePermissionPrompt": True})

    def shell(self, line: str) -> Call:
        return Call("Bash", {"command": line})

    def read(self, path: Path) -> Call:
        return Call("Read", {"file_path": str(path)})

    def write(self, path: Path, text: str) -> Call:
        return Call("Write", {"file_path": str(path), "content": text})

    def search(self, pattern: str) -> Call:
        return Call("Grep", {"pattern": pattern, "output_mode": "content"})

    def delegate(self, script: Script) -> list[Any]:
        """In a terminal, a sub-agent always runs in the background."""
        task = {"description": "a part", "prompt": script.prompt, "run_in_background": False}
        call = Call("Agent", {**task, "subagent_type": "general-purpose"})
        return [call, lambda: wait_until(lambda: script.is_done)]

    def add_mcp_server(self, name: str, *command: str) -> None:
        server = {"command": command[0], "args": command[1:]}
        self.rig.merge("user/.claude.json", {"mcpServers": {name: server}})

    def mcp(self, server: str, tool: str, arguments: Any) -> Call:
        return Call(f"mcp__{server}__{tool}", arguments)


class Codex(Harness):
    name = "codex"
    key_variable = "OPENAI_API_KEY"
    unattended = ("--sandbox", "danger-full-access")
    ready = "›"

    def set_up(self, is_trusted: bool = True, has_daemon: bool = False) -> None:
        settings = f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}

[features]
plugins = false
apps = false
daemon_auto_start = {json.dumps(has_daemon)}

[model_providers.scripted]
name = "scripted"
base_url = "{self.rig.model.url}/v1"
env_key = "{self.key_variable}"
wire_api = "responses"
"""
        if is_trusted:
            settings += f'\n[projects."{self.rig.app}"]\ntrust_level = "trusted"\n'
        self.rig.write("user/.codex/config.toml", settings)
        daemon = {"updater": {"autoUpdateEnabled": False}}
        self.rig.write("user/.codex/app-server-daemon/settings.json", daemon)

    @property
    def unattended_in_terminal(self) -> tuple[str, ...]:
        return (*self.unattended, "--ask-for-approval", "never")

    def batch(self, prompt: str, *flags: str) -> list[str]:
        return ["codex", "exec", *flags, prompt]

    def shell(self, line: str) -> Call:
        return Call("exec_command", {"cmd": line, "login": False, "yield_time_ms": 30000})

    def read(self, path: Path) -> Call:
        """It has no tool for that."""
        return self.shell(f"cat '{path}'")

    def write(self, path: Path, text: str) -> Call:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")

    def search(self, pattern: str) -> Call:
        return self.shell(f"grep -r '{pattern}' .")

    def delegate(self, script: Script) -> list[Any]:
        task = {"message": script.prompt, "task_name": script.name, "fork_turns": "none"}
        spawn = Call("spawn_agent", task, "collaboration")
        return [spawn, Call("wait_agent", {"timeout_ms": PATIENCE * 1000}, "collaboration")]

    def add_mcp_server(self, name: str, *command: str) -> None:
        with (self.rig.user_home / ".codex/config.toml").open("a") as settings:
            settings.write(f"\n[mcp_servers.{name}]\nrequired = true\nstartup_timeout_sec = 120\n")
            settings.write('default_tools_approval_mode = "approve"\n')
            settings.write(
                f"command = {json.dumps(command[0])}\nargs = {json.dumps(command[1:])}\n"
            )

    def mcp(self, server: str, tool: str, arguments: Any) -> Call:
        return Call(tool, arguments, f"mcp__{server}")


class Gemini(Harness):
    name = "gemini"
    key_variable = "GEMINI_API_KEY"
    unattended = ("--approval-mode", "yolo")
    ready = "Type your message"

    def set_up(self, is_trusted: bool = True) -> None:
        self.rig.env["GOOGLE_GEMINI_BASE_URL"] = self.rig.model.url
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            # With a model named, it does not first ask another which one to use.
            "model": {"name": "gemini-2.5-pro"},
        }
        self.rig.write("user/.gemini/settings.json", settings)
        trusted = {str(self.rig.app): "TRUST_FOLDER"} if is_trusted else {}
        self.rig.write("user/.gemini/trustedFolders.json", trusted)

    def shell(self, line: str) -> Call:
        return Call("run_shell_command", {"command": line})

    def read(self, path: Path) -> Call:
        """It refuses a .env by itself, so a test of a deny needs another name."""
        return Call("read_file", {"file_path": str(path)})

    def write(self, path: Path, text: str) -> Call:
        return Call("write_file", {"file_path": str(path), "content": text})

    def search(self, pattern: str) -> Call:
        return Call("grep_search", {"pattern": pattern})

    def delegate(self, script: Script) -> list[Call]:
        script.steps.append(Call("complete_task", {"result": {"response": script.last_words}}))
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": script.prompt})]

    def add_mcp_server(self, name: str, *command: str) -> None:
        server = {"command": command[0], "args": command[1:]}
        self.rig.merge("user/.gemini/settings.json", {"mcpServers": {name: server}})

    def mcp(self, server: str, tool: str, arguments: Any) -> Call:
        return Call(f"mcp_{server}_{tool}", arguments)

    def quit(self, terminal: "Terminal", until: Any) -> None:
        """Its menu may take /exit for another command."""
        terminal.repeat("\x04", until)


class OpenCode(Harness):
    name = "opencode"
    key_variable = "ANTHROPIC_API_KEY"
    unattended = ()
    ready = "Ask anything"

    def set_up(self) -> None:
        off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        self.rig.env.update({f"OPENCODE_DISABLE_{what}": "1" for what in off})
        # It installs its plugin library at each start.
        self.rig.env["npm_config_offline"] = "true"
        settings = {
            "autoupdate": False,
            "share": "disabled",
            "model": "anthropic/claude-sonnet-4-5",
            "enabled_providers": ["anthropic"],
            "provider": {"anthropic": {"options": {"baseURL": f"{self.rig.model.url}/v1"}}},
            "permission": "allow",
        }
        self.rig.write("user/.config/opencode/opencode.json", settings)

    def batch(self, prompt: str, *flags: str) -> list[str]:
        return ["opencode", "run", *flags, prompt]

    def shell(self, line: str) -> Call:
        return Call("bash", {"command": line, "description": "a command"})

    def read(self, path: Path) -> Call:
        return Call("read", {"filePath": str(path)})

    def write(self, path: Path, text: str) -> Call:
        return Call("write", {"filePath": str(path), "content": text})

    def search(self, pattern: str) -> Call:
        return Call("grep", {"pattern": pattern})

    def delegate(self, script: Script) -> list[Call]:
        task = {"description": "a part", "prompt": script.prompt, "subagent_type": "general"}
        return [Call("task", task)]

    def add_mcp_server(self, name: str, *command: str) -> None:
        server = {"type": "local", "command": command}
        self.rig.merge("user/.config/opencode/opencode.json", {"mcp": {name: server}})

    def mcp(self, server: str, tool: str, arguments: Any) -> Call:
        return Call(f"{server}_{tool}", arguments)


HARNESSES = {kind.name: kind for kind in (Claude, Codex, Gemini, OpenCode)}

ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_].*?(\x07|\x1b\\)|[()].|.)", re.DOTALL)
# What a terminal answers when asked for the cursor's place and for its own kind.
REPORTS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


class Terminal:
    """A command whose controlling terminal is a pseudo-terminal. `output` is all that it wrote."""

    def __init__(self, rig: "Rig", *command: Any, **options: Any) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        os.fchown(slave, rig.account.pw_uid, -1)
        self.harness = rig.harness
        self.output = b""
        self.process = rig.spawn(
            *command,
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **options,
        )
        os.close(slave)
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self) -> None:
        with suppress(OSError):
            while data := os.read(self.master, 65536):
                self.output += data
                for question, report in REPORTS.items():
                    os.write(self.master, report * data.count(question))

    def text(self, since: int = 0) -> str:
        return ESCAPE.sub("", self.output[since:].decode(errors="replace"))

    def tail(self) -> str:
        return re.sub(r"[\s─]+", " ", self.text())[-2000:]

    def shows(self, text: str, since: int = 0) -> bool:
        """Spaces do not count, since programs move the cursor in their place."""
        return "".join(text.split()) in "".join(self.text(since).split())

    def expect(self, text: str, since: int = 0) -> None:
        try:
            wait_until(lambda: not self.reader.is_alive() or self.shows(text, since))
        finally:
            assert self.shows(text, since), self.tail()

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def enter(self, line: str, until: Any) -> None:
        """Presses Enter until the condition holds: one that follows text at once is a paste's."""
        since = len(self.output)
        self.press(f"\x1b[200~{line}\x1b[201~")
        self.expect(line, since)
        self.repeat("\r", until)

    def repeat(self, keys: str, until: Any) -> None:
        """A program that is still starting may drop keys."""
        polls = iter(range(1 << 30))

        def attempt() -> bool:
            if until() or not self.reader.is_alive():
                return True
            if next(polls) % 25 == 10:
                self.press(keys)
            return False

        try:
            wait_until(attempt)
        finally:
            assert until(), self.tail()

    def quit(self) -> None:
        self.harness.quit(self, until=lambda: not self.reader.is_alive())

    def wait(self) -> int:
        wait_until(lambda: self.process.poll() is not None and not self.reader.is_alive())
        return int(self.process.returncode)


class Rig(Box):  # type: ignore[misc]
    """A box whose project is a git repository, with one harness set up for `model`."""

    def __init__(self, root: Path, programs: Path, name: str) -> None:
        super().__init__(root, programs, USERS[-1])
        self.shim: dict[str, Any] = {}
        self.terminals: list[Terminal] = []
        self.model = Model()
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        self.env["PATH"] = f"{programs}/bin:{INSTALLED}/node_modules/.bin:{node}:/usr/bin:/bin"
        self.env.update(TERM="xterm-256color", SHELL="/bin/bash", REMIT_TRIAL_TIMEOUT="5m")
        self.write("user/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.write("user/app/.gitignore", ".env\n")
        self.outside("git init -q -b main && git add -A && git commit -q -m start")
        self.harness: Any = HARNESSES[name](self)
        self.env[self.harness.key_variable] = KEY
        self.harness.set_up()

    def spawn(self, *command: Any, **options: Any) -> "subprocess.Popen[bytes]":
        assert [name for _, name in socket.if_nameindex()] == ["lo"] and self.account.pw_uid != 0
        return super().spawn(*command, **options)  # type: ignore[no-any-return]

    def merge(self, name: str, fields: dict[str, Any]) -> None:
        """Sets top-level fields of a JSON file below the root."""
        path = self.root / name
        self.write(name, {**(json.loads(path.read_text()) if path.exists() else {}), **fields})

    def terminal(self, *command: Any, **options: Any) -> Terminal:
        self.terminals.append(Terminal(self, *command, **options))
        return self.terminals[-1]

    def processes(self) -> list[int]:
        """What the rig started and still runs, known by the scratch home in its environment."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"HOME={self.user_home}".encode() in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
        return [pid for pid in found if pid != self.service.process.pid]

    def close(self) -> None:
        while pids := self.processes():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        while self.terminals:
            terminal = self.terminals.pop()
            terminal.reader.join(PATIENCE)
            os.close(terminal.master)
        with closing(self.model):
            super().close()


def rig_fixture(*names: str) -> Any:
    """A module says `rig = rig_fixture("claude", ...)`; `only()` narrows that for one test."""

    @pytest.fixture(params=names)
    def rig(request: Any, sandbox_programs: Path) -> Iterator[Rig]:
        installed: Optional[bytes] = None
        with suppress(OSError):
            installed = (INSTALLED / "installed.json").read_bytes()
        if installed != (SOURCE / "tests/harnesses/package-lock.json").read_bytes():
            skip_unless_ci("the harnesses are not installed: run tests/harnesses/install.sh")
        if request.param == "gemini":
            require_node(20, "Gemini CLI")
        leave_the_network()
        root = make_scratch()
        try:
            with closing(Rig(root, sandbox_programs, request.param)) as made:
                yield made
        finally:
            remove_scratch(root)

    return rig


def only(*names: str) -> Any:
    return pytest.mark.parametrize("rig", names, indirect=True)
