"""`remit mcp --url`, against the official servers and a scripted one, all on loopback."""

import base64
import json
import queue
import select
import shutil
import socket
import ssl
import threading
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mcp_support import MODERN, PEERS, Proxy, refusal
from serving_support import Authority
from support import PATIENCE, wait_until

NODE = shutil.which("node")
SECRET = 'made-up/"secret"-0123'
BEARER = ("--header", "Authorization: Bearer {}")
GRANT = ("--tool", "m/*", "--credential", "key")
HELLO = dict(
    protocolVersion="2025-11-25",
    capabilities={"roots": {}},
    clientInfo={"name": "test", "version": "1"},
)


def register(world, host, *flags, secret=SECRET):
    world.remit("credential", "add", "key", "--host", host, *(flags or BEARER), stdin=secret)


def text_of(result):
    return result["content"][0]["text"]


def failure(proxy, **arguments):
    return proxy.request("tools/call", name="do", arguments=arguments)["error"]["message"]


def shake_hands(proxy):
    answer = proxy.request("initialize", **HELLO)
    proxy.send(method="notifications/initialized")
    return answer


@pytest.fixture
def connect(world):
    """Starts a proxy, and at the end looks for the secret in all that was written."""
    with ExitStack() as stack:

        def connect(url, scope=GRANT, flags=("--credential", "key"), env=None):
            token = world.write("token", world.mint(*scope))
            proxy = Proxy(world, "--token-file", token, "--url", url, *flags, env=env)
            return stack.enter_context(closing(proxy))

        yield connect
    written = [path.read_text() for path in world.root.glob("*.log")]
    assert "-0123" not in json.dumps([written, world.services[-1].records()])


@contextmanager
def official(world, mode):
    with world.background(NODE, PEERS / "mcp_http_server.js", mode, SECRET) as process:
        port = process.stdout.readline().strip()
        assert port, process.stderr.read()
        register(world, f"127.0.0.1:{port}")
        yield f"http://127.0.0.1:{port}/mcp"


@pytest.mark.parametrize(
    "generation, mode",
    [("1.x", "events"), ("1.x", "json"), ("1.x", "2.x"), ("2.x", "events"), ("2.x", "2.x")],
)
def test_official_clients_and_servers_with_constraints_pins_and_receipts(
    world, service, generation, mode
):
    with official(world, mode) as url:
        flags = ["--name", "m", "--url", url, "--credential", "key"]
        pinned = world.remit("mcp", "pin", *flags, token=world.mint(*GRANT))
        assert "Says hello" in pinned.stderr
        entry = json.dumps({"name": "m/echo", "args": {"to": {"one_of": [" Zoë"]}}})
        scope = ["--tool", entry, "--tool", "m/swap", "--credential", "key"]
        token = world.mint(*scope, "--scope", world.write("pins.json", pinned.stdout), task="job")
        echo = ["echo", {"to": " Zoë"}]
        steps = [[], echo, ["echo", {"to": "Eve"}], ["hidden", {}], ["swap", {}], echo]
        script = {"generation": generation, "command": ["remit", "mcp", *flags], "steps": steps}
        run = world.run(NODE, PEERS / "mcp_client.js", stdin=json.dumps(script), token=token)
    result = json.loads(run.stdout)
    listing, before, constrained, hidden, _, after = result["answers"]
    assert (result.get("version") == "2026-07-28") == (generation == mode)
    assert [tool["name"] for tool in listing["tools"]] == ["echo", "swap"]
    assert text_of(before) == "hello  Zoë" and 'argument "to"' in refusal(constrained)
    assert "--tool m/hidden" in refusal(hidden) and "has changed" in refusal(after)
    found = service.records(type="receipt", task="job")
    assert {(each["action"], each["target"], each["verdict"]) for each in found} == {
        ("credential", "key", "allowed"),
        ("tool", "m/echo", "allowed"),
        ("tool", "m/echo", "denied"),
        ("tool", "m/hidden", "denied"),
        ("tool", "m/swap", "allowed"),
    }


def test_the_official_server_asks_the_client_resumes_and_notifies(world, connect):
    with official(world, "events") as url:
        proxy = connect(url)
        shake_hands(proxy)
        call = proxy.start("tools/call", name="roots", arguments={})
        asked = proxy.receive()
        assert asked["method"] == "roots/list"
        proxy.send(id=asked["id"], result={"roots": [{"uri": "file:///app"}]})
        assert text_of(proxy.answer_to(call)["result"]) == "file:///app"
        assert text_of(proxy.call("slow")) == "resumed"
        proxy.call("swap")
        assert (proxy.others or [proxy.receive()])[0]["method"].endswith("tools/list_changed")


def test_a_subscription_to_the_official_server_does_not_hold_up_the_end(world, connect):
    with official(world, "2.x") as url:
        proxy = connect(url)
        meta = {**MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
        proxy.start("subscriptions/listen", notifications={"toolsListChanged": True}, _meta=meta)
        assert proxy.receive()["method"] == "notifications/subscriptions/acknowledged"
        assert proxy.close() == 0


class Scripted(BaseHTTPRequestHandler):
    """Keeps sessions. The next function in `script` answers a call, and one in `gets` a GET."""

    protocol_version = "HTTP/1.1"

    def reply(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self, **result):
        return {"jsonrpc": "2.0", "id": self.message["id"], "result": result}

    def stream(self, *pieces):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def serve(self):
        server = self.server
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        method = self.message.get("method", self.command)
        server.seen.append((method, self.headers))
        if server.outage:
            self.reply(server.outage)
        elif method == "initialize":
            server.session += 1
            answer = self.answer(protocolVersion="2025-06-18", capabilities={})
            self.reply(200, answer, Mcp_Session_Id=f"s{server.session}")
        elif self.headers["Mcp-Session-Id"] not in (None, f"s{server.session}"):
            self.reply(404)
        elif server.session and not self.headers["Mcp-Session-Id"]:
            self.reply(400)
        elif method == "GET":
            server.gets.pop(0)(self) if server.gets else self.reply(404)
        elif "id" not in self.message:
            self.reply(202)
        else:
            server.script.pop(0)(self) if server.script else self.reply(200, self.answer(ok=True))

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


class Remote(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, pair=None):
        super().__init__(("127.0.0.1", 0), Scripted)
        self.seen, self.script, self.gets, self.session, self.outage = [], [], [], 0, None
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http{'s' if pair else ''}://{self.host}/mcp"
        if pair:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pair.cert, pair.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def methods(self):
        return [method for method, _ in self.seen if method != "GET"]

    def handle_error(self, *_):
        pass

    def server_close(self):
        self.shutdown()
        super().server_close()


@pytest.fixture
def remote(world):
    with Remote() as server:
        register(world, server.host)
        yield server


def event(message):
    return b"data: %s\n\n" % json.dumps(message).encode()


def test_a_session_has_its_headers_keeps_its_order_and_is_ended(connect, remote):
    proxy = connect(remote.url)
    proxy.start("initialize", **HELLO)
    proxy.send(method="notifications/initialized")
    call = proxy.start("tools/call", name="do")
    assert proxy.close() == 0 and proxy.answer_to(call)["result"] == {"ok": True}
    assert remote.methods() == ["initialize", "notifications/initialized", "tools/call", "DELETE"]
    (_, first), *later = remote.seen
    assert first["Accept"] == "application/json, text/event-stream"
    assert first["Mcp-Session-Id"] is None and first["Authorization"] == f"Bearer {SECRET}"
    assert {(each["Mcp-Session-Id"], each["MCP-Protocol-Version"]) for _, each in later} == {
        ("s1", "2025-06-18")
    }


def test_a_lost_session_is_started_again_even_after_an_outage(connect, remote):
    proxy = connect(remote.url)
    shake_hands(proxy)
    proxy.request("logging/setLevel", level="debug")
    remote.session += 1
    assert "Try again" in refusal(proxy.call())
    assert proxy.call() == {"ok": True}
    # It travels beside the call, on a connection of its own.
    wait_until(lambda: remote.methods().count("logging/setLevel") == 2)
    remote.outage = 404
    assert "Try again" in refusal(proxy.call())
    assert "404" in failure(proxy)
    remote.outage = None
    assert "Try again" in refusal(proxy.call())
    assert proxy.call() == {"ok": True} and remote.methods().count("initialize") == 4


def test_a_call_under_way_in_a_lost_session_is_not_said_to_be_safe_to_repeat(connect, remote):
    proxy = connect(remote.url)
    shake_hands(proxy)
    remote.script.append(lambda it: it.stream(event({"jsonrpc": "2.0", "id": 0, "method": "ping"})))
    call = proxy.start("tools/call", name="do")
    assert proxy.receive()["method"] == "ping"
    remote.session += 1
    proxy.start("ping")
    assert "may have been carried out" in proxy.answer_to(call)["error"]["message"]


def test_the_get_stream_is_opened_again_where_it_ended(connect, remote):
    note = {"jsonrpc": "2.0", "method": "notifications/message"}
    remote.gets += [
        lambda it: it.stream(b"retry: 1\nid: 7\n", event(note), b"id: 8\ndata: {", b""),
        lambda it: it.reply(503),
        lambda it: it.stream(event(note)),
    ]
    proxy = connect(remote.url)
    shake_hands(proxy)
    assert [proxy.receive(), proxy.receive()] == [note, note]
    assert [each["Last-Event-ID"] for name, each in remote.seen if name == "GET"] == [None, *"77"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_events_in_every_form_and_a_byte_at_a_time(connect, remote, end):
    def answer(it):
        lines = [f"data:{line}" for line in json.dumps(it.answer(n=1), indent=1).split("\n")]
        decoy = "data: " + json.dumps(it.answer(n=2))
        start = ["\ufeffevent: other", decoy, "", ": note", "data", "", "data: no JSON", ""]
        text = end.join([*start, "event: message", *lines, "", ""]).encode()
        it.stream(*(bytes([byte]) for byte in text))

    remote.script.append(answer)
    assert connect(remote.url).call() == {"n": 1}


def test_each_failure_is_answered_and_the_proxy_goes_on(connect, remote):
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32020, "message": "mismatch"}}
    large = b"a" * (17 << 20)
    proxy = connect(remote.url)
    for answer, expected in [
        (lambda it: it.reply(500, b"<html>"), "status 500"),
        (lambda it: it.reply(200, b"<html>"), "no answer that can be read"),
        (lambda it: it.reply(202), "no answer that can be read"),
        (lambda it: it.reply(200, {**it.answer(), "id": "other"}), "no answer that can be read"),
        (lambda it: it.reply(401), "--credential"),
        (lambda it: it.reply(400, error), "mismatch"),
        (lambda it: it.stream(b": nothing\n\n", b""), "answer is lost"),
        (lambda it: it.stream(b"id: 1\nretry: 1\n\n", b""), "answer is lost"),
        (lambda it: it.reply(200, large), "16 MiB"),
        (lambda it: it.stream(b"id: 1\n\ndata: ", large), "16 MiB"),
    ]:
        remote.script.append(answer)
        assert expected in failure(proxy) and proxy.call() == {"ok": True}


def test_a_server_that_is_down(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/?key=private"
        message = failure(connect(url, ["--tool", "m/*"], []))
    assert "cannot reach" in message and "private" not in message


def test_a_call_is_not_sent_again_when_a_kept_connection_dies(connect, remote):
    proxy = connect(remote.url)
    proxy.call()
    remote.script.append(lambda it: it.connection.shutdown(socket.SHUT_RDWR))
    assert "may have been carried out" in failure(proxy)
    assert remote.methods() == ["tools/call"] * 2


def test_calls_run_side_by_side_and_large_ones_pass(connect, remote):
    together = threading.Barrier(20, timeout=PATIENCE)
    remote.script += [lambda it: it.reply(200, it.answer(place=together.wait()))] * 20
    proxy = connect(remote.url)
    calls = {proxy.start("tools/call", name="do") for _ in range(20)}
    assert {proxy.receive()["id"] for _ in calls} == calls
    remote.script.append(lambda it: it.stream(event(it.answer(**it.message["params"])), b""))
    assert proxy.call(text="é" * (2 << 20))["arguments"] == {"text": "é" * (2 << 20)}


@pytest.mark.parametrize("meta", [{}, MODERN], ids=["session", "2026"])
def test_cancelling_closes_the_stream(connect, remote, meta):
    steps = queue.Queue()
    remote.script.append(lambda it: (it.stream(), steps.put("open"), steps.put(it.rfile.read())))
    proxy = connect(remote.url)
    call = proxy.start("tools/call", name="do", _meta=meta)
    assert steps.get(timeout=PATIENCE) == "open"
    proxy.send(method="notifications/cancelled", params={"requestId": call})
    assert steps.get(timeout=PATIENCE) == b"" and proxy.close() == 0
    assert ("notifications/cancelled" in remote.methods()) == (not meta)


def test_headers_repeat_the_message_and_cannot_be_injected(connect, remote):
    def field(header, type="string"):
        return {"type": type, "x-mcp-header": header}

    good = dict(a=field("A"), b={"properties": {"c": field("C", "integer")}}, d=field("D"))
    good.update(e=field("E", "boolean"), f=field("F"), g=field("G"))
    bad = [
        {"a": field("A\r\nB")},
        {"a": field("A"), "b": field("a")},
        {"a": field("A", "number")},
        {"a": {"items": field("A")}},
    ]
    tools = [
        {"name": f"t{n}", "inputSchema": {"properties": each}}
        for n, each in enumerate([good, *bad])
    ]
    remote.script.append(lambda it: it.reply(200, it.answer(tools=tools)))
    proxy = connect(remote.url)
    assert proxy.request("tools/list", _meta=MODERN)["result"]["tools"] == tools[:1]
    arguments = dict(a="1\r\nHost: b", b={"c": -7}, d=None, e=False, f="", g="=?base64?a?=")
    proxy.request("tools/call", name="t0", arguments=arguments, _meta=MODERN)
    assert {name: value for name, value in remote.seen[-1][1].items() if name[0] == "M"} == {
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": "t0",
        "Mcp-Param-A": "=?base64?MQ0KSG9zdDogYg==?=",
        "Mcp-Param-C": "-7",
        "Mcp-Param-E": "false",
        "Mcp-Param-F": "",
        "Mcp-Param-G": "=?base64?PT9iYXNlNjQ/YT89?=",
    }


def test_https_goes_through_the_users_proxy_which_sees_no_secret(world, connect):
    def tunnel(it):
        it.server.seen.append((it.path, it.headers))
        with socket.create_connection(remote.server_address) as server:
            it.reply(200)
            other = {server: it.connection, it.connection: server}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    authority = Authority(world)
    with Remote(authority.issue("b", "DNS:mcp.test")) as remote, Remote() as upstream:
        upstream.RequestHandlerClass = type("Tunnel", (Scripted,), {"do_CONNECT": tunnel})
        register(world, "mcp.test")
        env = {"SSL_CERT_FILE": authority.file, "https_proxy": f"http://{upstream.host}"}
        assert connect("https://mcp.test/mcp", env=env).call() == {"ok": True}
        ((target, headers),) = upstream.seen
        assert target == "mcp.test:443" and headers["Authorization"] is None
        assert remote.seen[0][1]["Authorization"] == f"Bearer {SECRET}"


def test_the_token_must_grant_the_credential_and_is_followed(world, service, connect, remote):
    proxy = connect(remote.url, ["--tool", "m/*", "--net", remote.host])
    assert "--credential key" in refusal(proxy.call()) and remote.seen == []
    found = service.records(type="receipt")
    assert [(each["action"], each["verdict"]) for each in found] == [("credential", "denied")]
    token = world.mint(*GRANT)
    world.write("token", token)
    assert proxy.call() == {"ok": True}
    world.write("token", world.attenuate(token, "--tool", "m/*"))
    assert "credential key" in refusal(proxy.call())
    world.write("token", token)
    shake_hands(proxy)
    world.remit("revoke", "--task", "t")
    wait_until(lambda: "DELETE" in remote.methods())
    assert "revoked" in refusal(proxy.call()) and remote.methods().count("tools/call") == 1


def test_pinning_needs_the_credential_too(world, remote):
    pin = ["mcp", "pin", "--name", "m", "--url", remote.url, "--credential", "key"]
    assert "token" in world.remit(*pin, status=2).stderr
    assert "--credential key" in world.remit(*pin, token=world.mint(*GRANT[:2]), status=1).stderr
    assert remote.seen == []


def test_the_credential_goes_only_to_its_host_and_after_no_redirect(world, connect, remote):
    with Remote() as other:
        assert "not registered for port" in failure(connect(other.url))
        proxy = connect(remote.url, env={"http_proxy": f"http://{other.host}"})
        remote.script.append(lambda it: it.reply(307, Location=other.url))
        assert "redirect is not followed" in failure(proxy) and other.seen == []
        # Even if the guard failed, the request would go no further than this test's own proxy.
        register(world, "mcp.test:80")
        plain = connect("http://mcp.test/mcp", env={"http_proxy": f"http://{other.host}"})
        assert "without TLS" in failure(plain) and other.seen == []
    world.remit("credential", "remove", "key")
    assert "no credential key" in failure(proxy) and len(remote.seen) == 1


def test_tls_is_verified(world, connect):
    authority = Authority(world)
    trusting = {"SSL_CERT_FILE": authority.file}
    with Remote(authority.issue()) as right, Remote(authority.issue("b", "DNS:b.test")) as wrong:
        register(world, right.host, "--host", wrong.host, *BEARER)
        assert "SSL_CERT_FILE" in failure(connect(right.url))
        assert "certificate" in failure(connect(wrong.url, env=trusting))
        assert right.seen == wrong.seen == []
        assert connect(right.url, env=trusting).call() == {"ok": True}


def test_an_echo_of_the_secret_is_hidden_and_no_process_shows_it(world, connect, remote):
    def echo(it):
        answer = it.answer(header=it.headers["Authorization"], **{SECRET: "key"})
        it.stream(event(answer).replace(b"made", rb"\u006dade"), b"")

    stars = "*" * len(json.dumps(SECRET)[1:-1])
    proxy = connect(remote.url)
    remote.script += [echo, echo]
    assert proxy.call() == {"header": f"Bearer {stars}", stars: "key"}
    register(world, remote.host, "--basic", "bot")
    encoded = base64.b64encode(f"bot:{SECRET}".encode()).decode()
    assert proxy.call()["header"] == "Basic " + "*" * len(encoded)
    assert remote.seen[-1][1]["Authorization"] == f"Basic {encoded}"
    pid = proxy.process.pid
    (bridge,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for name in ("cmdline", "environ"):
        assert "made-up" not in Path(f"/proc/{bridge}/{name}").read_text()


def test_a_command_is_run_once_and_again_after_401(world, connect, remote):
    count = world.root / "count"
    line = f"echo >>{count}; echo secret-number-$(wc -l <{count})"
    register(world, remote.host, *BEARER, "--from-command", line)
    proxy = connect(remote.url)
    proxy.call()
    remote.script.append(lambda it: it.reply(401))
    failure(proxy)
    proxy.call()
    assert [each["Authorization"][-1] for _, each in remote.seen] == ["1", "1", "2"]
    register(world, remote.host, *BEARER, "--from-command", f"echo '{SECRET}' >&2; exit 3")
    assert "status 3" in failure(proxy) and len(remote.seen) == 3


def test_bad_flags(world, remote):
    for flags, expected in [
        (["--url", remote.url, "--", "true"], "or --name SERVER --url URL"),
        (["--credential", "key", "--", "true"], "goes with --url"),
        (["--url", remote.url, "--no-sandbox"], "nothing with --url"),
        (["--url", remote.url, "--server-read", "."], "nothing with --url"),
        (["--url", remote.url, "--credential", "../key"], "--credential"),
        (["--url", remote.host], "https://"),
        (["--url", f"http://me:private@{remote.host}/"], "credential add"),
        (["--url", f"{remote.url}?key=private b"], "blank"),
    ]:
        message = world.remit("mcp", "--name", "m", *flags, status=2).stderr
        assert expected in message and "private" not in message
