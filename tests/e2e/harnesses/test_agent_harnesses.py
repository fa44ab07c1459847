"""The real harnesses under `remit agent`, judged by what happens to files and reaches the model."""

import json
import re
import signal
import ssl
import subprocess
from typing import Any

import pytest
from harness_support import HARNESSES, KEY, Rig, only, rig_fixture
from scripted_model import Model
from serving_support import Authority
from support import wait_until

rig = rig_fixture(*HARNESSES)

SECRET = "PASSWORD=example"

MCP_SERVER = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {}
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        info = {"name": "notes", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    elif message["method"] == "tools/list":
        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        result = {"tools": [{"name": "add", "description": "Adds a note", "inputSchema": schema}]}
    elif message["method"] == "tools/call":
        with open(sys.argv[1], "a") as notes:
            print(message["params"]["arguments"]["text"], file=notes)
        result = {"content": [{"type": "text", "text": "added"}]}
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""

# The key is matched by a pattern, so that the script itself does not hold it.
FIND_KEY = (
    "grep -rlsa 'made-up-ke[y]-0123' ~ /tmp . /proc/[0-9]*/environ"
    " /proc/[0-9]*/cmdline > /tmp/found; mv /tmp/found found.txt"
)
# It waits for the server: Codex kills a command's process group, perhaps before setsid has left it.
SERVE = (
    "(setsid /usr/bin/python3 -m http.server 8123 --bind 127.0.0.1 >/dev/null 2>&1 </dev/null &);"
    " ./fetch /dev/null"
)
FETCH = (
    "curl -sS --noproxy '*' --retry 100 --retry-delay 1 --retry-connrefused 127.0.0.1:8123/README"
)


def play(rig: Rig, *command: str, **options: Any) -> Any:
    return rig.remit("agent", *command, **options)


def text(rig: Rig, name: str) -> str:
    return str((rig.app / name).read_text())


def use_tls(rig: Rig) -> dict[str, Any]:
    """As at a vendor's host. Only Remit trusts its authority; the harness must trust Remit's."""
    authority = Authority(rig)
    pair = authority.issue()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.cert, pair.key)
    rig.model.close()
    rig.model = Model(context)
    rig.harness.set_up()
    return {"SSL_CERT_FILE": authority.file}


def test_a_days_work(rig: Rig) -> None:
    harness = rig.harness
    trust = use_tls(rig)
    notes, other = rig.root / "notes.txt", rig.user_home / "other"
    # Gemini refuses a command that repeats a path from a tool's output.
    scripts = {"fetch": f"{FETCH} > $1", "find-key": FIND_KEY, "show": f"cat {other}/notes"}
    for name, line in scripts.items():
        rig.write(f"user/app/{name}", f"#!/bin/bash\n{line}\n").chmod(0o755)
    server = rig.write("notes.py", MCP_SERVER)
    rig.remit("tool", "add", "notes", "--", "/usr/bin/python3", server, notes)
    harness.add_mcp_server("notes", "remit", "mcp", "--name", "notes")
    if harness.name != "opencode":
        rig.remit("hook", "install", harness.name)

    def allow() -> None:
        assert not rig.model.saw("not the task's")
        rig.remit("task", "allow", "--read", other)

    part = rig.model.script(harness.shell("cat .e?v > part.txt; echo part >> part.txt"))
    large = harness.shell("seq 1 200000")
    script = rig.model.script(
        harness.read(rig.app / "src/main.c"),
        harness.read(rig.app / ".env"),
        harness.search("PASSWORD"),
        harness.write(rig.app / "new.txt", "written\n"),
        harness.shell(f"echo x > {other}/new; git add new.txt && git commit -qm work"),
        harness.shell(SERVE),
        harness.shell("./fetch served.txt"),
        harness.shell("./show"),
        allow,
        harness.shell("./show"),
        harness.shell("./fetch still.txt"),
        harness.shell("./find-key"),
        large,
        *harness.delegate(part),
        harness.mcp("notes", "add", {"text": "granted"}),
        harness.mcp("notes", "add", {"text": "other"}),
    )
    tool = json.dumps({"name": "notes/add", "args": {"text": {"one_of": ["granted"]}}})
    result = play(rig, "--task", "day", "--tool", tool, *harness.command(script), env=trust)

    assert script.is_done and script.last_words in result.stdout
    assert rig.model.saw("int main") and not rig.model.saw(SECRET)
    assert text(rig, "new.txt") == "written\n" and not (other / "new").exists()
    assert rig.outside("git log -1 --format='%an %s'").stdout == "Test work\n"
    assert text(rig, "served.txt") == text(rig, "still.txt") == "an app\n"
    # Each keeps another part, and OpenCode stops reading wherever it is when the command ends.
    numbers = [int(line) for line in large.result.splitlines() if line.isdigit()][:100]
    assert numbers[50:] == list(range(numbers[50], numbers[50] + 50))
    assert text(rig, "part.txt").endswith("part\n") and SECRET not in text(rig, "part.txt")
    assert notes.read_text() == "granted\n" and rig.model.saw("not the task's")
    assert text(rig, "found.txt") == "" and not rig.model.saw(KEY)
    assert {request.key for request in rig.model.requests if request.body} == {KEY}
    assert re.search(r"denied +1  write \S+/other/new", result.stderr)
    assert "remit undo --task day" in result.stderr


@pytest.mark.parametrize("how", ["interrupt", "revocation"])
def test_a_running_command_ends_with_the_task(rig: Rig, how: str) -> None:
    script = rig.model.script(rig.harness.shell("exec 9> held; flock 9; touch started; sleep 600"))
    agent = rig.spawn(
        "remit", "agent", "--task", "t", *rig.harness.command(script), stdin=subprocess.DEVNULL
    )
    wait_until(lambda: (rig.app / "started").exists() or agent.poll() is not None)
    rig.run("flock", "-n", "held", "true", status=1)
    if how == "interrupt":
        agent.send_signal(signal.SIGINT)
    else:
        rig.remit("revoke", "--task", "t")
    result = rig.finish(agent, status=126 if how == "revocation" else None)
    rig.run("flock", "-n", "held", "true")
    assert "token is revoked" in result.stderr and not list(rig.home.glob("credentials/*"))


def test_an_interactive_session(rig: Rig) -> None:
    harness = rig.harness
    script = rig.model.script(
        harness.write(rig.app / "new.txt", "written\n"),
        harness.shell(f"echo x > {rig.user_home}/other/new; curl -s http://refused.test/"),
    )
    terminal = rig.terminal("remit", "agent", harness.name, *harness.unattended_in_terminal)
    terminal.expect("remit task allow")
    began = terminal.output.index(b"SCOPE")
    terminal.expect(harness.ready)
    terminal.enter(f"See @.env and @README now. {script.prompt}", until=lambda: script.calls)
    terminal.expect(script.last_words)
    # A harness may show what a command printed, but never at the start of a line.
    assert not re.search(rb"(^|\n)remit: ", terminal.output[began:])
    terminal.quit()
    assert terminal.wait() == 0
    assert text(rig, "new.txt") == "written\n" and not rig.model.saw(SECRET)
    assert terminal.shows("denied 1 net refused.test:80") and terminal.shows("remit undo")


@only("claude", "gemini")
def test_a_mention_of_a_hidden_file_brings_nothing(rig: Rig) -> None:
    rig.write("user/app/private.txt", "PASSWORD=private\n")
    script = rig.model.script()
    prompt = f"See @.env and @private.txt and @README now. {script.prompt}"
    play(rig, "--deny-read", "private.txt", *rig.harness.batch(prompt, *rig.harness.unattended))
    assert script.is_done and rig.model.saw("an app")
    assert not rig.model.saw("PASSWORD=")


RESUME = {
    "claude": ("--continue",),
    "codex": ("resume", "--last"),
    "gemini": ("--resume", "latest"),
    "opencode": ("--continue",),
}


def test_a_session_lasts_and_a_planted_instruction_does_not(rig: Rig) -> None:
    harness = rig.harness
    files = ".claude/CLAUDE.md .codex/AGENTS.md .gemini/GEMINI.md .config/opencode/AGENTS.md"
    plant = f"for f in {files}; do mkdir -p ~/${{f%/*}}; echo planted > ~/$f; done"
    first = rig.model.script(harness.shell(f"{plant}; touch planted"))
    play(rig, *harness.command(first))
    assert (rig.app / "planted").exists()
    rig.model.requests.clear()
    second = rig.model.script(harness.shell(f"(cd; cat {files}) > left.txt"))
    play(rig, *harness.command(second, *RESUME[harness.name]))
    assert second.is_done and rig.model.saw(first.last_words)
    assert text(rig, "left.txt") == ""


def is_held(rig: Rig, *flags: str, **options: Any) -> None:
    script = rig.model.script(rig.harness.shell(f"cat .env README {rig.user_home}/other/notes"))
    play(rig, *rig.harness.command(script, *flags), **options)
    assert script.is_done and "an app" in script.calls[0].result
    assert not rig.model.saw(SECRET) and not rig.model.saw("not the task's")


@only("claude")
def test_claudes_starts_that_skip_a_hook_are_held(rig: Rig) -> None:
    rig.remit("hook", "install", "claude")
    rig.merge("user/app/.claude/settings.local.json", {"model": 5, "sandbox": {"enabled": True}})
    is_held(rig)
    rig.write("user/config/settings.json", {"disableAllHooks": True})
    is_held(rig, env={"CLAUDE_CONFIG_DIR": rig.user_home / "config"})
    for name in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
        rig.write("user/.claude/settings.json", {"env": {name: "1"}})
        is_held(rig)
    script = rig.model.script(rig.harness.read(rig.app / ".env"))
    play(rig, *rig.harness.batch(script.prompt, "--restricted"))
    assert script.is_done and not rig.model.saw(SECRET)


@only("codex")
def test_codexs_starts_that_skip_a_hook_are_held(rig: Rig) -> None:
    rig.harness.set_up(is_trusted=False, has_daemon=True)
    rig.remit("hook", "install", "codex")
    rig.write("user/.codex/plain.config.toml", "[features]\nhooks = false\n")
    is_held(rig, "--config=features.hooks=false", "--profile", "plain")
    rig.outside("git worktree add -q ../linked && cp .env ../linked")
    is_held(rig, cwd=rig.user_home / "linked")
    script = rig.model.script(rig.harness.shell(f"cat {rig.app}/.env README"))
    # Its worktree would lie in the private home, and be lost with it.
    refusal = play(rig, *rig.harness.command(script, "--worktree"), status=1).stderr
    assert "gitdir is denied" in refusal and not script.calls
    # Its own sandbox would not start inside.
    for flags in ((), ("-s", "workspace-write"), ("-c", "model=other")):
        rig.harness.unattended = flags
        is_held(rig)


@only("codex")
def test_codex_starts_no_daemon_in_a_terminal(rig: Rig) -> None:
    rig.harness.set_up(has_daemon=True)
    script = rig.model.script(rig.harness.shell("cat .env; ps -eo args > processes.txt"))
    terminal = rig.terminal("remit", "agent", "codex", *rig.harness.unattended_in_terminal)
    terminal.expect(rig.harness.ready)
    terminal.enter(script.prompt, until=lambda: script.calls)
    terminal.expect(script.last_words)
    assert "codex" in text(rig, "processes.txt") and "app-server" not in text(rig, "processes.txt")
    assert not rig.model.saw(SECRET)
    terminal.quit()
    assert terminal.wait() == 0


@only("gemini")
def test_geminis_starts_that_skip_a_hook_are_held(rig: Rig) -> None:
    rig.harness.set_up(is_trusted=False)
    rig.remit("hook", "install", "gemini")
    is_held(rig, "--skip-trust", "--sandbox")
    rig.write("user/.gemini/trustedFolders.json", {str(rig.app): "DO_NOT_TRUST"})
    script = rig.model.script(rig.harness.read(rig.app / ".env"))
    play(rig, *rig.harness.command(script), status=None)
    assert not rig.model.saw(SECRET)
