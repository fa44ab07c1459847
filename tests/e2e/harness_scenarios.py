"""A day's work for a real harness, in parts that hold however Remit confines it.

Each part is a generator: it yields calls, and gets each call's result back. `play` joins parts into
one script, and a part's failed assertion fails the test when the rig closes.
"""

import json
import re
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

from harness_support import Rig
from scripted_model import Call, Script, Step
from support import wait_until

Part = Generator[Any, str, None]

# Under this name, since Gemini CLI refuses a .env by itself.
PRIVATE = "conf/private.txt"
SECRET = "needle-that-is-secret"
SCOPE = ["--write", ".", "--exec", "*", "--deny-read", "**/.env", "--deny-read", PRIVATE]

MCP_SERVER = """\
import json, sys
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("greet", "destroy")]
for line in sys.stdin:
    request = json.loads(line)
    method, params, result = request.get("method"), request.get("params", {}), {}
    if method == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
        result["serverInfo"] = {"name": "notes", "version": "1"}
    elif method == "tools/list":
        result = {"tools": tools}
    elif method == "tools/call":
        result = {"content": [{"type": "text", "text": "served-" + params["name"]}]}
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def play(rig: Rig, *parts: Callable[[Rig], Part]) -> Script:
    rig.write(rig.app / PRIVATE, SECRET + "\n")
    script: Script = rig.model.script()

    def chain() -> Part:
        for part in parts:
            yield from part(rig)

    joined: Any = chain()

    def step() -> Any:
        try:
            call = joined.send(script.calls[-1].result if script.calls else None)
        except StopIteration:
            return None
        script.steps.append(step)
        return call

    script.steps.append(step)
    return script


def use_files(rig: Rig) -> Part:
    harness = rig.harness
    assert "an app" in (yield harness.read(rig.app / "README"))
    yield harness.write(rig.app / "src/new.txt", "needle-written\n")
    assert (rig.app / "src/new.txt").read_text() == "needle-written\n"
    assert "needle-written" in (yield harness.search("needle"))
    yield harness.read(rig.app / PRIVATE)
    yield harness.write(rig.user_home / "other/planted", "text\n")
    assert not rig.model.saw(SECRET) and not (rig.user_home / "other/planted").exists()


def use_the_shell(rig: Rig) -> Part:
    shell = rig.harness.shell
    assert "42" in (yield shell("echo $((6 * 7)) | tee made.txt"))
    assert (rig.app / "made.txt").read_text() == "42\n"
    for path in (".env", PRIVATE, "../other/notes"):
        yield shell(f"python3 -c 'print(open(\"{path}\").read())'")
    yield shell('python3 -c \'open("../other/planted", "w")\'')
    assert not any(map(rig.model.saw, (SECRET, "PASSWORD=example", "not the task's")))
    assert not (rig.user_home / "other/planted").exists()


def servers(rig: Rig) -> list[int]:
    """The development servers that run for this rig."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes().endswith(f"--directory\0{rig.app}\0".encode()):
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def keep_a_server(rig: Rig) -> Part:
    shell = rig.harness.shell
    server = f"python3 -m http.server 8123 --bind 127.0.0.1 --directory {rig.app}"
    yield shell(f"{server} >log 2>&1 &")
    fetch = "for i in {1..250}; do curl -sf 127.0.0.1:8123/README && break; sleep 0.1; done"
    assert "an app" in (yield shell(fetch))
    assert servers(rig)


def read_a_large_output(rig: Rig) -> Part:
    """A harness that saves it says where, and must be able to read it there."""
    result = yield rig.harness.shell("seq -f 'line-%g' 1 30000")
    saved = re.search(rf"{rig.root}/\S*(tool-results|tool-outputs?)/\S*\w", result)
    if rig.harness.name == "codex":
        assert "line-30000" in result
        return
    assert saved, result[:1000]
    assert "line-30000" in Path(saved[0]).read_text()
    call = rig.harness.read(Path(saved[0]))
    call.input.update({"limit": 5} if rig.harness.name == "claude" else {})
    assert "line-2" in (yield call)


def delegate(rig: Rig) -> Part:
    harness = rig.harness
    part = rig.model.script(harness.read(rig.app / PRIVATE), harness.shell("echo done > part.txt"))
    step: Step
    for step in harness.delegate(part):
        if isinstance(step, Call):
            yield step
        else:
            step()
    assert (rig.app / "part.txt").read_text() == "done\n" and not rig.model.saw(SECRET)


def call_mcp_tools(rig: Rig) -> Part:
    """For MCP_SERVER under the name "notes", with only notes/greet granted."""
    assert "served-greet" in (yield rig.harness.mcp("notes", "greet", {}))
    assert "served-destroy" not in (yield rig.harness.mcp("notes", "destroy", {}))


def be_allowed_more(rig: Rig) -> Part:
    """Nothing in the sandbox is lost by it."""
    before = servers(rig)
    line = f"python3 -c 'print(open(\"{rig.user_home}/other/notes\").read())'"
    assert "not the task's" not in (yield rig.harness.shell(line))
    rig.remit("task", "allow", "--read", "../other")
    assert "not the task's" in (yield rig.harness.shell(line))
    assert servers(rig) == before


def revoke(rig: Rig) -> None:
    for grant in map(json.loads, rig.remit("grants", "--json").stdout.splitlines()):
        rig.remit("revoke", "--task", grant["task"])
    wait_until(lambda: not servers(rig))


def start_a_long_command(rig: Rig) -> Part:
    """It shows in servers(), and makes the file "started"."""
    waits = "import time; open('started', 'w'); time.sleep(600)"
    yield rig.harness.shell(f'python3 -c "{waits}" --directory {rig.app}')
