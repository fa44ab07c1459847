"""MCP servers that are reached from inside a sandbox."""

import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hosts_support import records
from mcp_support import PEERS, Proxy, refusal

MOCK = PEERS / "mcp_mock.py"
CHANGED = "notifications/tools/list_changed"
CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "do"}})


def inside(world, token, line, *flags):
    """A client of the bash `line`, which runs in the token's sandbox."""
    run = ["remit", "run", "--token-file", world.write("token", token), *flags]
    return closing(Proxy(world, command=[*run, "--", "bash", "--norc", "-c", line]))


def run_inside(world, token, line, **options):
    return world.remit("run", "--", "bash", "--norc", "-c", line, token=token, **options)


def register(world, *words):
    world.remit("tool", "add", "m", "--env", "KEY=example", "--env", "ASAN_OPTIONS", "--", *words)


@pytest.fixture(autouse=True)
def needs_a_sandbox(sandbox_programs):
    pass


@pytest.mark.parametrize(
    "wrapper, line",
    [
        ("", "remit mcp --name m"),
        ("", "remit mcp --name m -- m"),
        ("remit mcp --name m --no-sandbox --", "remit mcp --name m"),
        ("remit mcp --name m --no-sandbox --", "m"),
    ],
)
def test_a_registered_server_runs_outside_with_every_call_checked(world, wrapper, line):
    register(world, *wrapper.split(), "python3", MOCK)
    with inside(world, world.mint("--exec", "bash", "--tool", "m/do"), line) as proxy:
        assert proxy.tools() == ["do"]
        result = proxy.call(read=str(world.user_home / "other/notes"))
        assert result["read"] == "not the task's\n" and "KEY" in result["variables"]
        assert not [name for name in result["variables"] if name.startswith("REMIT")]
        assert "tool m/secret is denied" in refusal(proxy.call("secret"))
    assert [r["verdict"] for r in records(world, "--action", "tool")] == ["allowed", "denied"]


@pytest.mark.parametrize("wrapper", ["", "remit mcp --name m --no-sandbox --"])
def test_a_registered_server_starts_only_for_its_tools_and_takes_no_arguments(world, wrapper):
    started = world.root / "started"
    register(world, *wrapper.split(), "/usr/bin/touch", started)
    other = world.mint("--exec", "*", "--tool", "mm/do")
    assert "--tool 'm/*'" in run_inside(world, other, "remit mcp --name m", status=1).stderr
    token = world.mint("--exec", "*", "--tool", "m/*")
    extra = run_inside(world, token, "remit mcp --name m -- m more", status=1)
    assert "takes no arguments" in extra.stderr
    run_inside(world, token, "m more", status=126 if wrapper else 127)
    run_inside(world, token, "exec -a m remit more", status=126)
    writer = world.mint("--exec", "*", "--tool", "m/*", "--write", started)
    assert "may write" in run_inside(world, writer, "remit mcp --name m", status=1).stderr
    assert not started.exists()


def test_another_server_needs_exec_and_reads_only_what_the_token_does(world):
    line = f"remit mcp --name m --server-read {MOCK} --server-read /usr -- python3 {MOCK}"
    scope = ["--exec", "bash", "--tool", "m/do", "--read", MOCK]
    denied = run_inside(world, world.mint(*scope), line, stdin=CALL + "\n", status=None)
    assert "--exec 'python3" in denied.stderr and "variables" not in denied.stdout
    with inside(world, world.mint(*scope, "--exec", "python3"), line) as proxy:
        assert proxy.call(read=str(MOCK))["read"] == MOCK.read_text()
        assert proxy.call(read=str(world.app / "README"))["read"] is None


@contextmanager
def remote_server(world):
    """Answers each call with whether it came with the credential."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append(asked)
            result = {"content": [], "known": self.headers["Authorization"] == "made-up-secret"}
            body = json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    calls = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        host = f"127.0.0.1:{server.server_port}"
        add = ["credential", "add", "key", "--host", host, "--header", "Authorization: {}"]
        world.remit(*add, stdin="made-up-secret")
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield f"http://{host}/mcp", calls
        finally:
            server.shutdown()
            thread.join()


def test_a_url_is_reached_as_the_token_permits_or_as_the_user_registered_it(world):
    scope = ["--exec", "bash", "--tool", "m/do", "--credential", "key"]
    with remote_server(world) as (url, calls):
        line = f"remit mcp --name m --url {url} --credential key"
        with inside(world, world.mint(*scope), line) as proxy:
            assert f"--http 'POST {url}'" in refusal(proxy.call())
        assert calls == []
        with inside(world, world.mint(*scope, "--http", f"* {url}"), line) as proxy:
            assert proxy.call()["known"]
        register(world, *line.split())
        with inside(world, world.mint(*scope), "m") as proxy:
            assert proxy.call()["known"] and refusal(proxy.call("secret"))
        assert len(calls) == 2


@pytest.mark.parametrize("where", ["registered", "inside", "outside"])
def test_a_server_keeps_its_state_across_renewals_and_gains_tools(world, where):
    scope = ["--exec", "*", "--read", MOCK, "--tool", "m/do"]
    token = world.mint(*scope)
    line = "remit mcp --name m" + f" -- python3 {MOCK}" * (where != "registered")
    if where == "registered":
        register(world, "python3", MOCK)
    if where == "outside":
        file = world.write("token", token)
        client = closing(Proxy(world, "--token-file", file, "--", "python3", MOCK))
    else:
        client = inside(world, token, line, "--keep")
    renew = ["mint", "--renews", world.inspect(token)["id"], "-o", world.root / "token"]
    with client as proxy:
        proxy.request("initialize", protocolVersion="2025-11-25")
        parked = proxy.start("tools/call", name="do", arguments={"park": 1})
        assert refusal(proxy.call("last"))
        world.remit(*renew)
        assert proxy.tools() == ["do"] and proxy.others == []
        world.remit(*renew, *scope, "--tool", "m/last")
        assert proxy.tools() == ["do", "last"]
        assert [message["method"] for message in proxy.others] == [CHANGED]
        proxy.start("tools/call", name="last", arguments={"release": 1})
        assert proxy.answer_to(parked)["result"]["released"]
        world.remit("revoke", "--task", "t")
    assert "does not show" not in proxy.errors.read_text()
