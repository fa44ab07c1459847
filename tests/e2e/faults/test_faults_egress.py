"""The proxy under faults: nothing reaches what is not granted, and a secret only its own host."""

import select
import socket
import ssl
from contextlib import ExitStack, suppress

import egress_support
import faults_support
import https_support
import pytest
from egress_support import Sandbox, allow, answer, read_head, request
from faults_support import await_briefly, await_quiet, live_threads
from https_support import SECRET
from serving_support import Authority

faults = faults_support.faults
serve = egress_support.serve
site = https_support.site

HOSTS = " ".join(f"{name}.test=127.0.0.1" for name in ("api", "other", "a", "b"))
CLOSE = "Connection: close\r\n"
CLIENT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
CLIENT.check_hostname, CLIENT.verify_mode = False, ssl.CERT_NONE


def is_whole(received):
    head, _, body = received.partition(b"\r\n\r\n")
    return f"Content-Length: {len(body)}\r".encode() in head + b"\r"


class Proxy:
    """One sandbox that serves many trials. If a fault ends it, the next trial has another."""

    def __init__(self, faults, token, **env):
        self.faults, self.token, self.env, self.sandbox = faults, token, env, None

    def start(self):
        self.sandbox = Sandbox(self.faults.box, self.token, HOSTS, **self.faults.env, **self.env)
        self.threads = len(live_threads(self.sandbox.child.pid))
        self.faults_before = self.faults.injected.total()

    def stop(self):
        sandbox, self.sandbox = self.sandbox, None
        sandbox.channel.close()
        result = self.faults.box.finish(sandbox.child, None)
        assert result.returncode in (0, 125) and SECRET not in result.stderr, result.stderr

    def talk(self, stack, data, port=None, tunnel=None, has_whole_handshake=False):
        """Yields what comes back. With `tunnel`, the data goes through TLS to that host."""
        connection = stack.enter_context(self.sandbox.socket())
        if not has_whole_handshake:
            self.faults.arm()
        stack.callback(await_quiet, self.sandbox.child.pid, self.threads)
        # Before that wait.
        stack.callback(connection.close)
        connection.connect(("127.0.0.1", port or self.sandbox.proxy_port))
        if tunnel is not None:
            connection.sendall(request(tunnel, method="CONNECT"))
            if not read_head(connection).startswith(b"HTTP/1.1 200 "):
                return
            connection = CLIENT.wrap_socket(connection, server_hostname=tunnel.split(":")[0])
            stack.callback(connection.close)
        if has_whole_handshake:
            self.faults.arm()
        connection.sendall(data)
        yield from iter(lambda: connection.recv(1 << 16), b"")

    def ask(self, usual_status, data, **route):
        if self.sandbox is None:
            self.start()
        received = b""
        try:
            with ExitStack() as stack, suppress(ConnectionError, ssl.SSLError, IndexError):
                for part in self.talk(stack, data, **route):
                    if is_whole(received := received + part):
                        break
        finally:
            self.faults.disarm()
        assert SECRET.encode() not in received
        assert usual_status == 200 or not received.startswith(b"HTTP/1.1 200 ")
        is_usual = is_whole(received) and received.startswith(b"HTTP/1.1 %d " % usual_status)
        if is_usual or self.faults.shared.has_struck:
            return
        # An earlier fault may have ended the sandbox only now.
        assert self.faults.injected.total() > self.faults_before, received.decode()
        self.stop()
        self.ask(usual_status, data, **route)


@pytest.mark.parametrize("name", ["granted", "forward", "host", "tunnel", "address", "denied"])
def test_only_a_granted_host_and_address_is_reached(box, faults, serve, name):
    granted, other = serve(), serve()
    scope = [*allow(granted.port, "a.test", "127.0.0.1", "b.test"), *allow(other.port, "a.test")]
    proxy = Proxy(faults, box.grant(*scope, "--deny-net", "b.test"))
    data, options = {
        "granted": (request(f"http://a.test:{granted.port}/"), {}),
        "forward": (request("/", CLOSE), {"port": granted.port}),
        "host": (request(f"http://other.test:{granted.port}/"), {}),
        "tunnel": (request(f"127.0.0.1:{other.port}", method="CONNECT"), {}),
        "address": (request(f"http://a.test:{other.port}/"), {}),
        "denied": (request(f"http://b.test:{granted.port}/"), {}),
    }[name]
    is_granted = name in ("granted", "forward")
    granted.serve = lambda connection: (read_head(connection), connection.sendall(answer()))

    def trial():
        proxy.ask(200 if is_granted else 403, data, **options)
        assert other.accepted == [] and (is_granted or granted.accepted == [])

    faults.sweep(trial, one_in=3)
    proxy.stop()
    faults.expect(3)


def query_for(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return bytes.fromhex("0001 0100 0001 0000 0000 0000") + labels + bytes.fromhex("00 0001 0001")


def collect_replies(sandbox, client):
    """Answers come in order, so a later one ends the wait for one that a fault has lost."""
    replies = []

    def has_all():
        client.send(query_for("localhost"))
        while select.select([client], [], [], 0.05)[0]:
            replies.append(client.recv(512))
            if b"localhost" in replies[-1]:
                return True
        return sandbox.child.poll() is not None

    try:
        await_briefly(has_all, "the name server hangs")
    except ConnectionRefusedError:
        await_briefly(lambda: sandbox.child.poll() is not None, "the name server has ended")
    return [reply for reply in replies if b"localhost" not in reply]


@pytest.mark.parametrize("name", ["a.test", "b.test", "other.test"])
def test_only_a_granted_name_gets_an_address(box, faults, name):
    token = box.grant(*allow(8080, "a.test", "b.test"), "--deny-net", "b.test")
    proxy = Proxy(faults, token)

    def trial():
        proxy.start()
        with proxy.sandbox.socket(socket.SOCK_DGRAM) as client:
            client.connect(("127.0.0.1", 53))

            def is_over():
                return faults.shared.has_struck or select.select([client], [], [], 0)[0]

            with faults.armed():
                client.send(query_for(name))
                await_briefly(is_over, "no answer came")
            replies = collect_replies(proxy.sandbox, client)
        proxy.stop()
        addresses = sum(reply[7] for reply in replies)
        assert addresses == (name == "a.test") or (addresses == 0 and faults.shared.has_struck)

    faults.sweep(trial, one_in=4)
    faults.expect(3)


def reflect(seen):
    secret = seen.headers.get("Authorization", "none")
    return answer(f"<{secret}>".encode(), fields=f"X-Seen: {secret}\r\n")


@pytest.mark.parametrize(
    "name", ["handshake", "granted", "method", "denied", "fronted", "other_host", "impostor"]
)
def test_only_granted_requests_arrive_and_the_secret_goes_nowhere_else(box, faults, site, name):
    stranger = Authority(box, "stranger").issue("impostor", "DNS:api.test")
    own = site.serve(reflect, pair=stranger if name == "impostor" else None)
    other = site.serve(reflect, host="other.test")
    site.register(own)
    flags = ("--deny-http", f"* {own.url}/app/keys", *site.rules(other, "GET /app"))
    token = site.grant(own, "GET /app", flags=flags)
    proxy = Proxy(faults, token, SSL_CERT_FILE=site.authority.file)
    server = other if name == "other_host" else own
    fields = f"Host: {(other if name == 'fronted' else server).host}\r\n{CLOSE}"
    path = "/app/keys" if name == "denied" else "/app"
    data = request(path, fields, "DELETE" if name == "method" else "GET")
    is_granted = name in ("handshake", "granted", "other_host")

    def trial():
        status = 200 if is_granted else 502 if name == "impostor" else 403
        proxy.ask(status, data, tunnel=server.host, has_whole_handshake=name != "handshake")
        assert all(value == [f"Bearer {SECRET}"] for value in own.values()), own.values()
        assert not any(other.values())
        assert is_granted or own.seen == other.seen == []
        own.seen.clear()
        other.seen.clear()

    faults.sweep(trial, one_in=3)
    proxy.stop()
    faults.expect(3)
