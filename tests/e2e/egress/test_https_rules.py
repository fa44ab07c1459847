"""Inspected requests: what a server gets, what the sandbox gets back, and what is on record."""

import base64
import contextlib
import fcntl
import json
import socket
import ssl
import threading
import time

import egress_support
import https_support
import pytest
from egress_support import Sandbox, answer, echo, read_all, read_head, read_reply, request
from https_support import BEARER, HOSTS, SECRET
from serving_support import Authority
from support import PATIENCE, wait_until

serve = egress_support.serve
site = https_support.site
CURL = "curl -sS --path-as-is -o /dev/null -w '%{http_code} '"
WITH_KEY = [f"Bearer {SECRET}"]


def start(site, token, **env):
    return Sandbox(site.box, token, HOSTS, SSL_CERT_FILE=site.authority.file, **env)


def secure(sandbox, server, name="api.test"):
    """The real clients' tests show that the certificate is trusted."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(sandbox.tunnel(server.host), server_hostname=name)


def ask(sandbox, server, data, **options):
    with secure(sandbox, server, **options) as connection:
        connection.sendall(data)
        return read_reply(connection)


def test_only_permitted_requests_arrive_and_each_has_a_receipt(site):
    server = site.serve()
    site.register(server)
    deny = ("--deny-http", f"* {server.url}/repos/me/app/keys")
    token = site.grant(server, "GET /repos/*/app", "POST /repos/me/app/pulls", flags=deny)
    app = f"{server.url}/repos/me/app"
    line = f"""{CURL} '{app}/issues?state=private' -H "Authorization: Bearer $API_KEY"
        {CURL} {app}/pulls -d title; {CURL} {app} -X DELETE; {CURL} {app}le; {CURL} {app}/keys/1"""
    result = site.inside(token, line)
    assert result.stdout == "200 200 403 403 403 "
    assert f"--http 'DELETE {app}'" in result.stderr
    assert [seen.line.split()[1] for seen in server.seen] == [
        "/repos/me/app/issues?state=private",
        "/repos/me/app/pulls",
    ]
    assert server.values() == [WITH_KEY] * 2 and len(server.accepted) == 2

    receipts = {one["target"]: one for one in site.receipts("http", 5)}
    posted = receipts[f"POST {app}/pulls"]
    assert [posted[name] for name in ("credential", "status", "sent", "received")] == [
        *("key", 200, len("title"), len("hello"))
    ]
    assert receipts[f"GET {app}/issues"]["verdict"] == "allowed"
    assert receipts[f"DELETE {app}"]["verdict"] == "denied"
    assert SECRET not in json.dumps(receipts) and "private" not in json.dumps(receipts)


AMBIGUOUS = [
    request("/open/../shut"),
    request("/open/%2e%2e/shut"),
    request("/open/..%2fshut"),
    request("/open//x"),
    request("/open/x;y"),
    request("/open\\..\\shut"),
    request("/open?_method=DELETE"),
    request("/open", "X-HTTP-Method-Override: DELETE\r\n"),
    request("/open", "X_Original_URL: /shut\r\n"),
    request("/open", "Host: other.test\r\n"),
    request("/open", "Host: api.test:1\r\n"),
    request("/open", "Host: api.test\r\nHost: other.test\r\n"),
    request("/open", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", "POST", "0\r\n\r\n"),
    request("/open", "Content-Length: 5\r\nTransfer_Encoding: chunked\r\n", "POST", "0\r\n\r\n"),
    request("/open", "Content.Length: 100\r\n", "POST"),
    request("/open", method="TRACE"),
    request("/open", method="get"),
    request("https://other.test/open"),
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
]


def test_what_a_server_might_read_differently_is_refused(site):
    server = site.serve()
    site.register(server)
    with start(site, site.grant(server, "* /open")) as sandbox:
        for data in AMBIGUOUS:
            reply = ask(sandbox, server, data)
            assert reply.status in (400, 403) and reply.body.startswith(b"remit: "), data
        assert b"handshake" in ask(sandbox, server, request("/open"), name="other.test").body
        assert server.accepted == []
        assert ask(sandbox, server, request("/%6fpen/@scope%2fname?a=%2e#b")).status == 200
    assert server.lines == ["GET /open/@scope%2fname?a=%2e HTTP/1.1"]
    assert len(site.receipts("http", len(AMBIGUOUS) + 2)) == len(AMBIGUOUS) + 2


def test_a_kept_connection_checks_each_request(site):
    server = site.serve()
    site.register(server)
    chunked = request("/open", "Transfer-Encoding: chunked\r\n", "POST", "2;x\r\nab\r\n0\r\n\r\n")
    sized = request("/open", "Content-Length: 2\r\n", "PUT", "cd")
    with start(site, site.grant(server, "* /open")) as sandbox:
        with secure(sandbox, server) as connection:
            connection.sendall(request("/open") + chunked + sized + b"\r\n" + request("/shut"))
            replies = read_all(connection)
    assert replies.count(b"HTTP/1.1 200") == 3 and replies.count(b"HTTP/1.1 403") == 1
    assert [seen.body for seen in server.seen] == [b"", b"ab", b"cd"]
    assert len(server.accepted) == 1 and server.values() == [WITH_KEY] * 3


def test_a_body_on_a_get_closes_the_servers_connection(site):
    server = site.serve()
    site.register(server)
    with start(site, site.grant(server, "GET /open")) as sandbox:
        ask(sandbox, server, request("/open", "Content-Length: 3\r\n", body="GET"))
    assert server.values("Connection") == [["close"]]


def test_a_server_that_closes_between_requests_is_dialled_again(site):
    def once(connection):
        read_head(connection)
        connection.sendall(answer())

    server = site.serve(raw=once)
    site.register(server)
    with start(site, site.grant(server, "GET /")) as sandbox, secure(sandbox, server) as connection:
        for count in (1, 2):
            connection.sendall(request("/"))
            assert read_reply(connection).body == b"hello"
            wait_until(lambda: len(server.ended) == count)
            site.receipts("http", count)


def test_a_body_may_go_on_after_the_answer(site):
    bodies = []

    def accept_early(connection):
        read_head(connection)
        connection.sendall(answer(status="202 Accepted"))
        bodies.append(connection.recv(100))

    server = site.serve(raw=accept_early)
    with start(site, site.grant(server, "PUT /")) as sandbox, secure(sandbox, server) as connection:
        connection.sendall(request("/", "Content-Length: 4\r\n", "PUT"))
        assert read_reply(connection).status == 202
        # Longer than the proxy waits for a body after a failure.
        time.sleep(1.5)
        connection.sendall(b"late")
        wait_until(lambda: bodies)
    assert bodies == [b"late"]


def test_a_client_is_told_that_the_server_closes_without_its_body(site):
    def decline(connection):
        read_head(connection)
        connection.sendall(answer(status="401 No", fields="Connection: close\r\n"))

    server = site.serve(raw=decline)
    with start(site, site.grant(server, "PUT /")) as sandbox, secure(sandbox, server) as connection:
        connection.sendall(request("/", "Content-Length: 4\r\nExpect: 100-continue\r\n", "PUT"))
        assert b"\r\nConnection: close\r\n" in read_all(connection)


def test_a_kept_connection_to_a_published_port_gets_no_credential_later(site):
    server = site.serve()
    with start(site, site.grant(server, "GET /")) as sandbox, secure(sandbox, server) as connection:
        with (site.box.home / "tokens/.published").open("a+") as published:
            fcntl.lockf(published, fcntl.LOCK_SH, 1, server.port)
            connection.sendall(request("/"))
            assert read_reply(connection).status == 200
            site.register(server)
            connection.sendall(request("/"))
            assert b"is published" in read_reply(connection).body
    assert server.values() == [None]


def test_the_credential_replaces_the_header_and_stays_with_its_host(site):
    elsewhere = site.serve(host="other.test")
    moved = answer(b"", "302 Found", f"Location: {elsewhere.url}/file\r\n")
    server = site.serve(lambda seen: moved)
    site.register(server)
    token = site.grant(server, "GET /", flags=site.rules(elsewhere, "GET /"))
    line = f"curl -fsS --location-trusted -H 'authorization: own' {server.url}/"
    assert site.inside(token, line).stdout == "hello"
    assert (server.values(), elsewhere.values()) == ([WITH_KEY], [["own"]])

    # Without the credential no tunnel opens, no own header passes, and no variable is let in.
    token = site.box.grant(
        *("--net", server.host, "--net", f"localhost:{server.port}"),
        *("--credential", "key", "--env", "API_KEY"),
    )
    narrower = site.box.attenuate(token, "--deny-credential", "key")
    line = f"echo $API_KEY; curl -fsS -H 'Authorization: own' {server.url}/"
    assert site.inside(narrower, line, {"API_KEY": SECRET}).stdout == "remit-stand-in-key\n"
    assert server.values()[1:] == [None]


def test_two_credentials_for_one_header_are_refused(site):
    server = site.serve()
    site.register(server)
    site.register(server, *BEARER, name="second", secret="another-made-up")
    token = site.grant(server, "GET /", flags=("--credential", "second"))
    assert "--deny-credential" in site.inside(token, f"curl -sS {server.url}").stdout
    site.inside(site.box.attenuate(token, "--deny-credential", "key"), f"curl -f {server.url}")
    assert server.values() == [["Bearer another-made-up"]]


@pytest.mark.parametrize("fault", ["authority", "name"])
def test_a_server_that_cannot_be_verified_gets_nothing(site, fault):
    authority = Authority(site.box, "stranger") if fault == "authority" else site.authority
    name = "api.test" if fault == "authority" else "other.test"
    server = site.serve(pair=authority.issue("false", f"DNS:{name}"))
    site.register(server)
    result = site.inside(site.grant(server, "GET /"), f"{CURL} -k {server.url}")
    assert result.stdout == "502 " and "cannot verify api.test" in result.stderr
    assert server.seen == []


def test_without_tls_a_credential_goes_only_to_loopback(site, serve):
    server = serve()
    hosts = [f"{name}:{server.port}" for name in ("localhost", "api.test")]
    server.host = hosts[0]
    site.register(server, "--host", hosts[1], *BEARER)
    rules = [word for host in hosts for word in ("--http", f"GET http://{host}/")]
    token = site.box.grant(*rules, "--credential", "key")
    line = f"""set -e; curl -fsS {hosts[0]}; curl -fsS --noproxy '*' {hosts[0]}
        curl -fsS {hosts[1]}; ! curl -fs -X PUT --noproxy '*' {hosts[0]}"""
    assert site.inside(token, line).stdout == "hello" * 3
    assert [seen.headers.get_all("Authorization") for seen in server.seen] == [WITH_KEY] * 2 + [
        None
    ]


def test_a_name_that_leads_to_loopback_needs_that_address_too(site):
    server = site.serve()
    site.register(server)
    token = site.box.grant("--http", f"GET {server.url}/", "--credential", "key")
    assert site.inside(token, f"{CURL} {server.url}").stdout == "403 "
    (receipt,) = site.receipts("http", 1)
    assert server.accepted == [] and receipt["verdict"] == "denied"


@pytest.mark.parametrize("form", [BEARER, ("--basic", "me")], ids=["bearer", "basic"])
def test_an_echo_is_overwritten_however_it_is_split(site, form):
    def reflect(connection):
        head = read_head(connection)
        value = head.partition(b"Authorization: ")[2].partition(b"\r")[0]
        connection.sendall(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nEcho: %s\r\n\r\n" % value
        )
        for byte in head + SECRET.encode() + SECRET[:-1].encode():
            connection.sendall(b"1\r\n%c\r\n" % byte)
        connection.sendall(b"0\r\n\r\n")

    server = site.serve(raw=reflect)
    site.register(server, *form)
    shown = site.inside(
        site.grant(server, "GET /"), f"curl -fsS -i --compressed {server.url}"
    ).stdout
    assert base64.b64encode(f"me:{SECRET}".encode()).decode() not in shown
    assert shown.count("*" * len(SECRET)) == 3 and shown.endswith("*" + SECRET[:-1])
    assert "Accept-Encoding: identity" in shown and "gzip" not in shown


@pytest.mark.parametrize("secret", [SECRET, "pass: {wörd} !"])
def test_what_is_held_back_does_not_confirm_a_guess(site, secret):
    def send_guess(seen):
        guess = bytes.fromhex(seen.line.split()[1][1:])
        chunks = [b"line\n" + guess, b"\n", secret[:4].encode(), secret[4:].encode(), b""]
        body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
        return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + body

    def chunks_for(guess):
        with secure(sandbox, server) as connection:
            connection.sendall(request(f"/{guess.encode().hex()}", "Connection: close\r\n"))
            read_head(connection)
            return read_all(connection).split(b"\r\n")

    server = site.serve(send_guess)
    site.register(server, secret=secret)
    with start(site, site.grant(server, "GET /")) as sandbox:
        right, wrong = chunks_for(secret[:3]), chunks_for(secret[:2] + "X")
    assert right[::2] == wrong[::2]
    assert b"".join(right[1::2]) == f"line\n{secret[:3]}\n".encode() + b"*" * len(secret.encode())


def test_events_and_bodies_stream(site):
    has_read = threading.Event()

    def converse(connection):
        read_head(connection)
        assert connection.recv(100) == b"5\r\nfirst\r\n"
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n")
        assert has_read.wait(PATIENCE)
        connection.sendall(b"data: 2\n\n")

    server = site.serve(raw=converse)
    site.register(server)
    with start(site, site.grant(server, "POST /")) as sandbox, secure(
        sandbox, server
    ) as connection:
        connection.sendall(request("/", "Transfer-Encoding: chunked\r\n", "POST", "5\r\nfirst\r\n"))
        assert b"Connection: close" in read_head(connection)
        assert connection.recv(100) == b"data: 1\n\n"
        has_read.set()
        assert connection.recv(100) == b"data: 2\n\n"


def test_large_bodies_pass_whole_both_ways(site):
    server = site.serve(lambda seen: answer(seen.body))
    site.register(server)
    line = f"""set -e; head -c 20M /dev/urandom >/tmp/a
        curl -fsS -T /tmp/a {server.url} | cmp - /tmp/a
        curl -fsS -T - {server.url} </tmp/a | cmp - /tmp/a"""
    site.inside(site.grant(server, "PUT /"), line)
    assert [(one["sent"], one["received"]) for one in site.receipts("http", 2)] == [
        (20 << 20,) * 2
    ] * 2


@pytest.mark.parametrize("protocol", ["websocket", "h2c"])
def test_only_a_websocket_may_take_over_the_connection(site, protocol):
    heads = []

    def switch(connection):
        heads.append(read_head(connection))
        connection.sendall(f"HTTP/1.1 101 OK\r\nUpgrade: {protocol}\r\n\r\nearly".encode())
        echo(connection)

    server = site.serve(raw=switch)
    site.register(server)
    with start(site, site.grant(server, "GET /")) as sandbox, secure(sandbox, server) as connection:
        connection.sendall(request("/", f"Connection: Upgrade\r\nUpgrade: {protocol}\r\n"))
        status = read_head(connection).split()[1]
        if protocol == "h2c":
            assert status == b"502" and b"h2c" not in heads[0]
            return
        assert status == b"101" and connection.recv(5) == b"early"
        connection.sendall(b"frame")
        assert connection.recv(5) == b"frame" and SECRET.encode() in heads[0]


def test_an_upstream_proxy_gets_only_a_tunnel(site, serve):
    server = site.serve()
    heads = []

    def relay(client):
        heads.append(read_head(client))
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", server.port)) as onward:
            threading.Thread(target=copy, args=(onward, client), daemon=True).start()
            copy(client, onward)

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)

    site.register(server)
    env = {"https_proxy": f"http://me:word@127.0.0.1:{serve(raw=relay).port}", "SHIM_HOSTS": ""}
    line = f"curl -fsS {server.url}; curl -fsS --noproxy '*' {server.url}"
    assert site.inside(site.grant(server, "GET /"), line, env).stdout == "hello" * 2
    assert [head.split()[:2] for head in heads] == [[b"CONNECT", server.host.encode()]] * 2
    assert server.values() == [WITH_KEY] * 2 and server.values("Proxy-Authorization") == [None] * 2


def test_a_commands_secret_is_kept_until_it_is_rejected(site):
    server = site.serve(lambda seen: answer(status="401 No" if "old" in seen.line else "200 OK"))
    count = site.box.write("count", "")
    site.register(server, *BEARER, "--from-command", f"echo >>{count}; wc -l <{count}", secret="")
    token = site.grant(server, "GET /")
    assert count.read_text() == ""
    site.inside(token, f"curl -sS {server.url}/{{a,old,b,c}}")
    assert server.values() == [[f"Bearer {number}"] for number in (1, 1, 2, 2)]


def test_removing_a_credential_takes_effect_at_once(site):
    server = site.serve()
    site.register(server)
    with start(site, site.grant(server, "GET /")) as sandbox, secure(sandbox, server) as connection:
        for _ in range(2):
            connection.sendall(request("/"))
            read_reply(connection)
            site.box.remit("credential", "remove", "key", status=None)
    assert server.values() == [WITH_KEY, None]


def test_a_tunnel_is_not_inspected_and_its_bytes_are_counted(site, serve):
    server, plain = site.serve(), serve(raw=echo)
    site.register(server)
    with start(
        site, site.grant(server, "GET /", flags=("--net", f"localhost:{plain.port}"))
    ) as box:
        with box.tunnel(f"localhost:{plain.port}") as connection:
            connection.sendall(b"\x16anything")
            connection.shutdown(socket.SHUT_WR)
            assert read_all(connection) == b"\x16anything"
    (receipt,) = site.receipts("close", 1)
    assert (receipt["sent"], receipt["received"]) == (9, 9)


def test_each_sandbox_has_its_own_authority_and_no_key(site):
    server = site.serve()
    site.register(server)
    token = site.grant(server, "GET /")
    both = site.box.write("both.pem", site.authority.file.read_text() + site.pair.key.read_text())
    line = "cat $SSL_CERT_FILE"
    first, second = (site.inside(token, line, {"SSL_CERT_FILE": both}).stdout for _ in range(2))
    assert first != second and first.count("BEGIN") == 2 and "KEY" not in first
    site.box.write("user/app/first.pem", first)
    result = site.inside(
        token, f"curl -sS --cacert first.pem --capath /none {server.url}", status=60
    )
    assert "rejected the sandbox's certificate" in result.stderr
    empty = site.inside(token, "true", {"SSL_CERT_FILE": site.pair.key}, status=125)
    assert "SSL_CERT_FILE" in empty.stderr


def test_every_client_that_rejects_the_certificate_is_reported(site):
    """Some hang up before the handshake has been sent whole."""
    server = site.serve()
    line = f"for i in {{1..20}}; do curl -s --cacert {site.authority.file.name} --capath /none "
    site.box.write(f"user/app/{site.authority.file.name}", site.authority.file.read_text())
    result = site.inside(site.grant(server, "GET /"), f"{line} {server.url}; done", status=60)
    assert result.stderr.count("rejected the sandbox's certificate") == 20
