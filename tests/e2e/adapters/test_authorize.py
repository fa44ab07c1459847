"""`remit authorize`, alone and behind real proxies that are set up as docs/authorize.md says."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import PATIENCE, SOURCE, Reply, skip_unless_ci, wait_until

HOST = "tickets.example.com"
SCOPE = ["--http", f"GET,POST http://{HOST}/issues", "--deny-http", f"* http://{HOST}/issues/9"]
AMBIGUOUS = [
    "/issues/../admin",
    "/issues/%2e%2e/admin",
    "/issues/..%2fadmin",
    "/admin/../issues",
    "/issues//9",
    "/issues/9;a",
    "/issues/%39",
    "/issues/1#/../../admin",
    "/issues/1?_method=DELETE",
]


def send(port, method, target, headers, body=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.putrequest(method, target, skip_host=True)
        for name, value in [*headers, *([("Content-Length", len(body))] if body else [])]:
            connection.putheader(name, value)
        connection.endheaders(body)
        return Reply.read(connection.getresponse())


def bearer(token):
    return [("Authorization", f"Bearer {token}")] if token else []


def ask(port, token, *more, Method="GET", Proto="http", Host=HOST, Uri="/issues/1"):
    parts = dict(Method=Method, Proto=Proto, Host=Host, Uri=Uri)
    headers = [(f"X-Forwarded-{name}", value) for name, value in parts.items() if value is not None]
    return send(port, "GET", "/", [("Host", "a"), *bearer(token), *headers, *more])


def reason(reply, status=403):
    assert reply.status == status, reply.body
    assert reply.body.decode() == f"Remit: {reply.headers['Remit-Reason']}\n"
    return reply.headers["Remit-Reason"]


def receipts(service):
    found = service.records(type="receipt")
    return [(each["action"], each["target"], each["verdict"]) for each in found]


@contextmanager
def authorizing(world, *flags):
    with world.background("remit", "authorize", "--listen", "127.0.0.1:0", *flags) as process:
        found = re.fullmatch(r"listening on http://127\.0\.0\.1:(\d+)\n", process.stdout.readline())
        assert found, process.stderr.read()
        yield int(found[1])
        process.terminate()
        assert process.wait(PATIENCE) == 0, process.stderr.read()


@pytest.fixture
def port(world):
    with authorizing(world) as listening:
        yield listening


def test_the_service_is_never_told_another_name(world, service, port):
    token = world.mint(*SCOPE)
    for name in ("Remit_User", "remit_task", "REMIT_GRANT"):
        assert "could pass for" in reason(ask(port, token, (name, "root")))
    assert ask(port, token, ("remit-user", "root")).headers["Remit-User"] == "alice"
    for labels in ({"user": "root "}, {"user": " root"}, {"task": "a\nb"}):
        assert "cannot carry" in reason(ask(port, world.mint(*SCOPE, **labels)))


def test_it_decides_and_leaves_receipts_without_the_query(world, service, port):
    token = world.mint(*SCOPE)
    permit = ask(port, token, Uri="/issues/1?key=private")
    named = [permit.headers[f"Remit-{name}"] for name in ("User", "Task", "Grant")]
    assert permit.status == 200 and named == ["alice", "t", service.grants()[0]["id"]]
    assert "--http" in reason(ask(port, token, Method="DELETE"))
    for change in (dict(Uri="/issues/9"), dict(Proto="https"), dict(Host=f"{HOST}:81")):
        assert "denied" in reason(ask(port, token, **change))
    assert receipts(service)[:2] == [
        ("http", f"GET http://{HOST}/issues/1", "allowed"),
        ("http", f"DELETE http://{HOST}/issues/1", "denied"),
    ]
    assert "private" not in json.dumps(service.records())


def test_net_covers_requests_and_a_narrowed_token_permits_less(world, port):
    token = world.mint("--net", f"{HOST}:80")
    narrowed = world.attenuate(token, "--http", f"GET http://{HOST}/issues")
    assert [ask(port, each, Method="PUT").status for each in (token, narrowed)] == [200, 403]
    assert ask(port, narrowed).status == 200


def test_a_missing_forged_revoked_or_expired_token_gets_401(world, service, port):
    token = world.mint(*SCOPE)
    assert "Bearer TOKEN" in reason(ask(port, None), 401)
    assert "Bearer TOKEN" in reason(ask(port, None, ("Authorization", f"Basic {token}")), 401)
    forged = ask(port, token[:-8] + "A" * 8)
    assert "invalid token" in reason(forged, 401) and "Bearer" in forged.headers["WWW-Authenticate"]
    assert receipts(service) == [("verify", "", "denied")]
    assert ask(port, None, ("authorization", f"bearer  {token}")).status == 200
    world.remit("revoke", "--task", "t")
    wait_until(lambda: ask(port, token).status != 200)
    assert "revoked" in reason(ask(port, token), 401)
    brief = world.mint(*SCOPE, "--ttl", "1", task="brief")
    wait_until(lambda: ask(port, brief, Method="PUT").status == 401)
    assert "expired" in reason(ask(port, brief), 401)


def test_uses_are_spent_once_each_by_parallel_requests(world, port):
    token = world.mint(*SCOPE, "--uses", "5")
    assert ask(port, token, ("X-HTTP-Method", "PUT")).status == 403
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: ask(port, token).status, range(40)))
    assert sorted(statuses) == [200] * 5 + [403] * 35


def test_what_a_server_might_read_differently_is_refused_with_a_receipt(world, service, port):
    token = world.mint(*SCOPE)
    cases = [
        (dict(Method=None), "did not send X-Forwarded-Method"),
        (dict(Uri=None), "did not send X-Forwarded-Uri"),
        (dict(Method="get"), "capitals"),
        (dict(Proto=f"http://{HOST}/issues/"), "X-Forwarded-Proto"),
        (dict(Host=f"{HOST}/issues", Uri="/admin"), "X-Forwarded-Host"),
        (dict(Host=f"other@{HOST}"), "X-Forwarded-Host"),
        (dict(Host=f"{HOST}, other"), "X-Forwarded-Host"),
        (dict(Host="tickets.example", Uri=".com/issues"), "X-Forwarded-Uri"),
        *((dict(Uri=uri), "") for uri in AMBIGUOUS),
    ]
    for change, expected in cases:
        assert expected in reason(ask(port, token, **change)), change
    overrides = ["X-HTTP-Method-Override", "x_forwarded_uri", "X-Original-URL", "Forwarded"]
    for name in overrides:
        assert "could override" in reason(ask(port, token, (name, "a")))
    repeated = [("X-Forwarded-Uri", "/issues/2"), *bearer(token)]
    for header in repeated:
        assert "repeated" in reason(ask(port, token, header))
    verdicts = [verdict for _, _, verdict in receipts(service)]
    assert verdicts == ["denied"] * (len(cases) + len(overrides) + len(repeated))


def test_a_large_token_a_kept_connection_and_a_body_that_never_comes(world, port):
    token = world.mint(*SCOPE, *(f"--read=/{'a' * 200}/{n}" for n in range(100)))
    assert len(token) > 20_000
    assert ask(port, token, ("Content-Length", "10")).status == 200
    assert ask(port, token).headers["Connection"] != "close"


def test_a_home_without_keys_permits_nothing(world):
    token = world.mint(*SCOPE)
    with authorizing(world) as port:
        (world.home / "verifier/keys").write_text("damaged")
        assert str(world.home) not in reason(ask(port, token))


def test_a_stale_host_answers_403(bare):
    service = bare.start("--stale-after", "2s")
    token = bare.mint(*SCOPE)
    with authorizing(bare) as port:
        service.stop()
        wait_until(lambda: ask(port, token).status != 200)
        assert "revocation list" in reason(ask(port, token))


def test_bad_addresses(world, port):
    for flags, expected in [
        ([], "HOST:PORT"),
        (["--listen", "7365"], "HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], "HOST:PORT"),
        (["--listen", "0.0.0.0:0"], "--allow-plain-http"),
        (["--listen", f"127.0.0.1:{port}"], "in use"),
    ]:
        assert expected in world.remit("authorize", *flags, status=2).stderr


class Tickets(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        named = self.headers.get_all("Remit-User"), self.headers["Authorization"]
        self.server.seen.append((self.command, self.path, body, *named))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


def start_nginx(world, block, port):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {world.root}/tmp;" for kind in kinds)
    text = f"daemon off; master_process off; pid {world.root}/nginx.pid; events {{}}\n"
    text += f"http {{ access_log off; {paths} server {{ listen 127.0.0.1:{port};\n{block} }} }}"
    return ["-e", "stderr", "-c", world.write("nginx.conf", text)]


def start_caddy(world, block, port):
    text = f"{{\nadmin off\nauto_https off\n}}\nhttp://:{port} {{\nbind 127.0.0.1\n{block}}}\n"
    return ["run", "--adapter", "caddyfile", "--config", world.write("Caddyfile", text)]


def start_traefik(world, block, port):
    return [
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
        f"--entryPoints.web.address=127.0.0.1:{port}",
        f"--providers.file.filename={world.write('routes.yaml', block)}",
    ]


PROXIES = {
    "nginx": ("nginx", start_nginx),
    "caddy": ("caddyfile", start_caddy),
    "traefik": ("yaml", start_traefik),
}


@pytest.fixture
def tickets():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tickets) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture(params=PROXIES)
def front(request, world, port, tickets):
    """Sends a request through the proxy. Only nginx is among the packages that the tests need."""
    program = shutil.which(request.param, path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        (skip_unless_ci if request.param == "nginx" else pytest.skip)(f"no {request.param}")
    language, start = PROXIES[request.param]
    block = re.search(f"```{language}\n(.*?)```", (SOURCE / "docs/authorize.md").read_text(), re.S)
    ports = {"7365": port, "8080": tickets.server_port}
    block = re.sub("7365|8080", lambda found: str(ports[found[0]]), block[1])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        own = probe.getsockname()[1]

    def front(token, method, target, *more, host=HOST, body=None):
        return send(own, method, target, [("Host", host), *bearer(token), *more], body)

    def is_up():
        assert process.poll() is None
        try:
            return front(None, "GET", "/").status == 401
        except ConnectionError:
            return False

    with subprocess.Popen([program, *start(world, block, own)], env=world.environment()) as process:
        try:
            wait_until(is_up)
            yield front
        finally:
            process.kill()


def test_behind_a_proxy_the_service_sees_only_what_is_permitted(world, front, tickets):
    token = world.mint(*SCOPE)
    assert front(token, "GET", "/issues/@a%2Fb?q=1", ("Remit-User", "root")).status == 200
    assert front(token, "POST", "/issues", body=b"new").status == 200
    refusal = front(token, "DELETE", "/issues/1")
    assert refusal.status == 403 and "--http" in refusal.headers["Remit-Reason"]
    assert "Bearer" in front("forged", "GET", "/issues").headers["WWW-Authenticate"]
    assert tickets.seen == [
        ("GET", "/issues/@a%2Fb?q=1", b"", ["alice"], None),
        ("POST", "/issues", b"new", ["alice"], None),
    ]


def test_behind_a_proxy_a_client_cannot_describe_its_own_request(world, front, tickets):
    token = world.mint(*SCOPE)
    front(token, "DELETE", "/issues/1", ("X-Forwarded-Method", "GET"))
    front(token, "GET", "/admin", ("X-Forwarded-Uri", "/issues"))
    front(token, "POST", "/issues/1", ("X-HTTP-Method-Override", "DELETE"))
    for name in ("other.example.com:80", f"{HOST}:81"):
        front(world.mint("--net", name), "GET", "/admin", ("X-Forwarded-Host", name), host=name)
    front(world.mint("--net", HOST), "GET", "/admin", ("X-Forwarded-Proto", "https"))
    assert tickets.seen == []
    for target in AMBIGUOUS:
        front(token, "GET", target)
    # Traefik cleans a path before it asks, and passes on the clean one.
    assert {path for _, path, *_ in tickets.seen} <= {"/issues"}
