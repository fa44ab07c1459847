"""The proxy as a carrier of bytes, alone and behind an upstream proxy."""

import base64
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import egress_support
from egress_support import Sandbox, allow, answer, echo, read_all, read_head, read_reply, request
from support import wait_until

serve = egress_support.serve

LARGE = os.urandom(1 << 20) * 24
PASSWORD = "p@ss:word"
CREDENTIALS = base64.b64encode(f"user:{PASSWORD}".encode()).decode()


def before(box, server):
    """A sandbox that may reach the server as a.test."""
    token = box.grant(*allow(server.port, "a.test", "127.0.0.1"))
    return Sandbox(box, token, "a.test=127.0.0.1")


def proxy_settings(upstream):
    url = f"http://user:p%40ss%3Aword@127.0.0.1:{upstream.port}"
    return {"http_proxy": url, "HTTPS_PROXY": url}


def behind(box, upstream):
    """A sandbox that may reach a.test through the upstream proxy."""
    token = box.grant(*allow(upstream.port, "a.test"))
    return Sandbox(box, token, **proxy_settings(upstream))


@pytest.fixture(params=[before, behind])
def route(request, box):
    """Makes a sandbox whose plain requests go to a server, as their origin or as the upstream."""
    return lambda server: request.param(box, server)


def test_large_bodies_flow_both_ways_at_once(route, serve):
    def mirror(connection):
        read_head(connection)
        connection.sendall(answer(LARGE)[: -len(LARGE)])
        echo(connection)

    server = serve(raw=mirror)
    head = request(f"http://a.test:{server.port}/", f"Content-Length: {len(LARGE)}\r\n", "PUT")
    with route(server) as sandbox, sandbox.connect() as client, ThreadPoolExecutor() as pool:
        pool.submit(client.sendall, head + LARGE)
        assert read_reply(client).body == LARGE


def test_chunks_and_an_interim_answer(route, serve):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n"
    server = serve(lambda seen: chunked)
    fields = "Transfer-Encoding: Chunked\r\nExpect: 100-continue\r\n"
    with route(server) as sandbox, sandbox.connect() as client:
        client.sendall(request(f"http://a.test:{server.port}/", fields, "POST"))
        assert read_head(client).startswith(b"HTTP/1.1 100 ")
        client.sendall(b"2;x=y\r\nab\r\n00A\r\n0123456789\r\n0\r\nTrailer: x\r\n\r\n")
        assert read_reply(client).body == b"ok"
    assert [seen.body for seen in server.seen] == [b"ab0123456789"]


def test_a_second_request_goes_nowhere(route, serve):
    server = serve(lambda seen: answer(fields="Connection: keep-alive\r\n"))
    cases = [
        ("", "", b""),
        ("Upgrade: declined\r\n", "", b""),
        ("Content-Length: \ufeff02\r\n", "ab", b"ab"),
        ("Transfer-Encoding: chunked\ufeff\r\n", "2\r\nab\r\n0\r\n\r\n", b"ab"),
    ]
    with route(server) as sandbox:
        for fields, body, _ in cases:
            first = request(f"http://a.test:{server.port}/", fields, "POST", body)
            reply = sandbox.send(first + request("http://b.test/second"))
            assert reply.headers.get_all("Connection") == ["close"]
    wait_until(lambda: len(server.ended) == len(cases))
    assert [seen.body for seen in server.seen] == [body for _, _, body in cases]
    assert server.seen[3].headers["Transfer-Encoding"] == "chunked"


def test_a_server_that_gives_no_answer(route, serve):
    server = serve(raw=read_head)
    with route(server) as sandbox:
        reply = sandbox.send(request(f"http://a.test:{server.port}/"))
    assert (reply.status, reply.body) == (502, b"remit: the server gave no HTTP answer\n")


def test_a_client_that_gives_up_frees_the_server(route, serve):
    server = serve(raw=read_all)
    with route(server) as sandbox:
        with sandbox.connect() as client:
            client.sendall(request(f"http://a.test:{server.port}/"))
        wait_until(lambda: server.ended)


@pytest.mark.parametrize("reply", [answer(), b""], ids=["declined", "unanswered"])
def test_a_client_that_leaves_after_asking_for_an_upgrade_frees_the_server(box, serve, reply):
    """Java's client asks for one in every plain request."""
    server = serve(lambda seen: reply)
    with before(box, server) as sandbox:
        with sandbox.connect() as client:
            client.sendall(request(f"http://a.test:{server.port}/", "Upgrade: h2c\r\n"))
            assert not reply or read_reply(client).body == b"hello"
        wait_until(lambda: server.ended)


def test_an_accepted_upgrade_becomes_a_tunnel(box, serve):
    def switch(connection):
        if b"\r\nConnection: Upgrade\r\n" in read_head(connection):
            connection.sendall(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
            echo(connection)

    server = serve(raw=switch)
    with before(box, server) as sandbox, sandbox.connect() as client:
        client.sendall(request(f"http://a.test:{server.port}/", "Upgrade: websocket\r\n"))
        assert read_head(client).startswith(b"HTTP/1.1 101 ")
        client.sendall(b"frame")
        assert client.recv(5) == b"frame"


def test_a_websocket_goes_through_the_upstream_in_a_tunnel(box, serve):
    heads = []

    def tunnel_and_switch(connection):
        heads.append(read_head(connection))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        heads.append(read_head(connection))
        connection.sendall(
            b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\nhi"
        )
        echo(connection)

    upstream = serve(raw=tunnel_and_switch)
    host, fields = (
        f"a.test:{upstream.port}",
        "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n",
    )
    with behind(box, upstream) as sandbox, sandbox.connect() as client:
        client.sendall(request(f"http://{host}/chat", fields))
        assert read_head(client) == (
            b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
        )
        assert client.recv(2) == b"hi"
        client.sendall(b"frame")
        assert client.recv(5) == b"frame"
    assert heads == [
        request(host, f"Host: {host}\r\nProxy-Authorization: Basic {CREDENTIALS}\r\n", "CONNECT"),
        request("/chat", f"Host: {host}\r\nUpgrade: WebSocket\r\nConnection: Upgrade\r\n"),
    ]


def test_an_upgrade_that_is_not_carried_is_not_offered_or_taken(box, serve):
    upstream = serve(lambda seen: b"HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n" + answer())
    url = f"http://a.test:{upstream.port}/"
    offers = [
        request(url, "Connection: Upgrade\r\nUpgrade: h2c\r\n"),
        request(url, "Upgrade: websocket\r\n").replace(b"1.1", b"1.0"),
        request(url, "Upgrade: websocket\r\nContent-Length: 1\r\n", body="a"),
    ]
    with behind(box, upstream) as sandbox:
        assert [sandbox.send(offer).status for offer in offers] == [502] * 3
    assert [seen.headers["Upgrade"] for seen in upstream.seen] == [None] * 3


def test_fields_that_connection_names_end_at_the_proxy(route, serve):
    hop = (
        "Early: 1\r\nConnection: early ,, LATE\r\nconnection:\tContent-Length,Host,x\r\nLate: 2\r\n"
    )
    hop += "X: 3\r\nKeep-Alive: timeout=5\r\nTE: trailers\r\nX-Kept: 4\r\nLat: 5\r\n"
    hints = f"HTTP/1.1 103 Early Hints\r\n{hop}\r\n".encode()
    server = serve(lambda seen: hints + answer(fields=hop))
    with route(server) as sandbox, sandbox.connect() as client:
        fields = hop + "Content-Length: 2\r\n"
        client.sendall(request(f"http://a.test:{server.port}/", fields, "POST", "ab"))
        assert read_head(client) == b"HTTP/1.1 103 Early Hints\r\nX-Kept: 4\r\nLat: 5\r\n\r\n"
        reply = read_reply(client)
    kept = {"X-Kept", "Lat", "Content-Length", "Connection"}
    assert (set(reply.headers), reply.body) == (kept, b"hello")
    (seen,) = server.seen
    assert (set(seen.headers) - {"Proxy-Authorization"}, seen.body) == (kept | {"Host"}, b"ab")


def test_large_cookies_and_retry_after_pass_unchanged(route, serve):
    cookie, date = "a=" + "x" * 9000, "Fri, 31 Dec 2100 23:59:59 GMT"
    fields = f"Set-Cookie: {cookie}\r\nSet-Cookie: b=1\r\nRetry-After: {date}\r\n"
    server = serve(lambda seen: answer(b"", "503 Busy", fields))
    with route(server) as sandbox:
        reply = sandbox.send(request(f"http://a.test:{server.port}/", f"Cookie: {cookie}\r\n"))
    assert server.seen[0].headers["Cookie"] == cookie
    assert reply.headers.get_all("Set-Cookie") == [cookie, "b=1"]
    assert (reply.status, reply.headers["Retry-After"]) == (503, date)


def test_half_close_through_a_tunnel_and_a_forward(box, serve):
    server = serve(raw=lambda connection: connection.sendall(read_all(connection)))
    with before(box, server) as sandbox:
        for client in (sandbox.tunnel(f"a.test:{server.port}"), sandbox.connect(server.port)):
            with client:
                client.sendall(LARGE)
                client.shutdown(socket.SHUT_WR)
                assert read_all(client) == LARGE


def test_a_client_that_dies_in_a_full_tunnel_frees_the_server(box, serve):
    def flood(connection):
        while True:
            connection.sendall(LARGE)

    server = serve(raw=flood)
    with before(box, server) as sandbox:
        with sandbox.tunnel(f"a.test:{server.port}") as client, suppress(TimeoutError):
            # Until every buffer on the way is full.
            client.settimeout(0.2)
            flood(client)
        wait_until(lambda: server.ended)


def test_more_connections_than_are_served_at_once(box, serve):
    together = threading.Event()
    server = serve(lambda seen: together.wait() and answer(seen.line.split()[1].encode()))
    with before(box, server) as sandbox, ExitStack() as stack:
        clients = [stack.enter_context(sandbox.connect()) for _ in range(300)]
        for i, client in enumerate(clients):
            client.sendall(request(f"http://a.test:{server.port}/{i}"))
        wait_until(lambda: len(server.seen) >= 256)
        together.set()
        for i, client in enumerate(clients):
            with client:
                assert read_reply(client).body == f"/{i}".encode()


def test_malformed_requests_reach_nobody(box, serve):
    server = serve()
    url = f"http://a.test:{server.port}/"
    fields = [
        "No colon",
        "Name : x",
        "A: b\r\n folded",
        "A: b\rHost: b.test",
        "A: \0",
        "A: " + "x" * 70000,
        "A: b\r\n" * 20000 + "A: b",
        "Content-Length: -1",
        "Content-Length: \v1",
        "Content-Length: " + "9" * 30,
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: identity",
        "Transfer-Encoding:",
        "Content-Length:",
        "Content-Length: 1 2",
        "Content-Length : 1",
        "Content-Length: 1\r\nContent-Length: 1",
        f"Content-Length: {1 << 63}",
        " A: b",
        ": b",
        "A:\r\n\tfolded",
    ]
    targets = ["", "*", "http://", "http://a.test:0/", "http://[::1/", "https://a.test/"]
    targets += [f"http://{'a' * 300}/", url + " x", url + "\tx", url + "\fx"]
    heads = [request(url, field + "\r\n") for field in fields] + list(map(request, targets))
    heads += [b"\r\n", b"GET\r\n\r\n", b"\x16\x03\x01\x00\n", request(url)[:-2]]
    heads += [request(url, method="CONNECT"), request("", method="CONNECT")]
    heads += [request(url).replace(b"1.1", b"2.0")]
    heads += [request(url, "Transfer-Encoding: chunked\r\n").replace(b"1.1", b"1.0")]
    with before(box, server) as sandbox:
        for head in heads:
            with sandbox.connect() as client:
                client.sendall(head)
                client.shutdown(socket.SHUT_WR)
                assert read_reply(client).status == 400, head[:200]
        assert server.accepted == []
        assert sandbox.send(f"GET {url} HTTP/1.0\nA: caf\u00e9\n\n".encode()).body == b"hello"


def test_any_method_and_empty_values_pass(route, serve):
    server = serve()
    with route(server) as sandbox:
        url = f"http://a.test:{server.port}/caf\u00e9"
        assert sandbox.send(request(url, "A:\r\nB:\tc d\r\nC:\r\n", "QUERY")).status == 200
    (seen,) = server.seen
    assert seen.line.startswith("QUERY ") and seen.line.endswith("/caf\u00e9 HTTP/1.1")
    assert [seen.headers[name] for name in "ABC"] == ["", "c d", ""]


def test_an_answer_is_written_afresh_or_refused(box, serve):
    answers = [
        b"HTTP/1.0 200\nA : b\r\n\tc\nEmpty:\r\nContent-Length: 2\r\n\r\nok",
        b"SSH-2.0-x\r\n\r\n",
        b"HTTP/1.1 20 OK\r\n\r\n",
        answer(fields="No colon\r\n"),
        answer(fields="A: b\rC: d\r\n"),
        answer(fields="Content-Length: 1\r\n"),
        answer(fields="Transfer-Encoding: chunked\r\n"),
    ]
    server = serve(lambda seen: answers[len(server.seen) - 1])
    with before(box, server) as sandbox:
        good, *bad = [sandbox.send(request(f"http://a.test:{server.port}/")) for _ in answers]
    assert (good.headers["A"], good.headers["Empty"], good.body) == ("b\tc", "", b"ok")
    assert {reply.status for reply in bad} == {502}


def test_a_malformed_chunk_ends_the_body(box, serve):
    received = []
    server = serve(raw=lambda connection: received.append(read_all(connection)))
    url, fields = f"http://a.test:{server.port}/", "Transfer-Encoding: chunked\r\n"
    sizes = ["x", "-1", "0x2", "8" + "0" * 15, "1" + "0" * 16]
    with before(box, server) as sandbox:
        for size in sizes:
            body = f"1\r\na\r\n{size}\r\nbc\r\n0\r\n\r\n"
            assert sandbox.send(request(url, fields, "POST", body)).status == 502
    assert [data.partition(b"\r\n\r\n")[2] for data in received] == [b"1\r\na\r\n"] * len(sizes)


def test_a_busy_upstream_says_when_to_come_back(box, serve):
    upstream = serve(lambda seen: answer(b"", "503 Busy", "Retry-After: 120\r\n"))
    with behind(box, upstream) as sandbox:
        reply = sandbox.send(request(f"a.test:{upstream.port}", method="CONNECT"))
    assert (reply.status, reply.headers["Retry-After"]) == (502, "120")


def test_the_upstream_gets_checked_requests_and_its_password(box, serve):
    upstream = serve(lambda seen: answer(b""))
    token = box.grant(*allow(80, "a.test", "private.test", "mixed.test"), "--net", "[2001:db8::1]")
    hosts = "private.test=10.1.2.3 mixed.test=192.0.2.1,10.1.2.3"
    with Sandbox(box, token, hosts, **proxy_settings(upstream)) as sandbox:
        for name in ("b.test", "private.test", "mixed.test"):
            sandbox.refusal(f"{name}:80")
        assert sandbox.send(request("http://a.test/", "Max-Forwards: 0\r\n", "TRACE")).status == 403
        assert upstream.seen == []
        sandbox.send(
            request("http://b.test@a.test/x", "Host: b.test\r\nProxy-Authorization: x\r\n")
        )
        with sandbox.tunnel("[2001:db8::1]:443") as tunnel:
            tunnel.sendall(b"ping")
            assert tunnel.recv(4) == b"ping"
    assert upstream.lines == ["GET http://a.test/x HTTP/1.1", "CONNECT [2001:db8::1]:443 HTTP/1.1"]
    assert upstream.seen[0].headers.get_all("Host") == ["a.test"]
    for seen in upstream.seen:
        assert seen.headers.get_all("Proxy-Authorization") == [f"Basic {CREDENTIALS}"]


def test_the_upstreams_password_is_not_visible_inside(box, serve):
    settings = proxy_settings(serve())
    assert "p%40ss" in box.outside("cat /proc/$$/environ", env=settings).stdout
    token = box.grant("--net", "a.test", "--env", "http_proxy", "--env", "HTTPS_PROXY")
    line = "env; cat /proc/[0-9]*/{environ,cmdline}; grep -rs '' /remit* /etc/ssh; true"
    seen = box.inside(token, line, env=settings).stdout
    assert "http_proxy=http://127.0.0.1:" in seen
    assert not any(secret in seen for secret in ("p%40ss", PASSWORD, CREDENTIALS))


def test_no_proxy_and_loopback_go_direct(box, serve):
    upstream, site = serve(lambda seen: answer(b"upstream")), serve()
    token = box.grant("--net", "*", *allow(site.port, "localhost"))
    hosts = "a.test=192.0.2.1 x.b.test=192.0.2.2 xa.test=192.0.2.3 own.test=127.0.0.1"
    settings = {**proxy_settings(upstream), "NO_PROXY": "A.test, .b.test"}
    with Sandbox(box, token, hosts, **settings) as sandbox:
        assert "cannot connect to a.test" in sandbox.refusal("a.test:80", 502)
        assert "cannot connect to x.b.test" in sandbox.refusal("x.b.test:80", 502)
        assert sandbox.get("xa.test") == b"upstream"
        for name in ("localhost", "own.test"):
            assert sandbox.get(f"{name}:{site.port}") == b"hello"
    assert upstream.lines == ["GET http://xa.test/ HTTP/1.1"]
    assert [seen.headers["Proxy-Authorization"] for seen in site.seen] == [None, None]


def test_an_upstream_that_refuses_is_not_bypassed(box, serve):
    upstream = serve(lambda seen: answer(b"", "407 Who are you"))
    setting = f"user@localhost:{upstream.port}"
    with Sandbox(box, box.grant("--net", "a.test"), "a.test=192.0.2.1", all_proxy=setting) as run:
        reply = run.send(request("a.test:443", method="CONNECT"))
    assert reply.status == 502 and b"407 Who are you" in reply.body
    assert upstream.seen[0].headers["Proxy-Authorization"] == "Basic dXNlcjo="
    assert "connect 192.0.2.1 443" not in box.shim_lines()


def test_an_unusable_upstream_is_refused_by_name(box):
    token = box.grant("--net", "a.test")
    for setting in ("socks5://u:secret@p.test", "https://u:secret@p.test", "u:secret@p.test:x"):
        result = box.inside(token, "echo ran", env={"ALL_PROXY": setting}, status=125)
        assert "ALL_PROXY" in result.stderr and "secret" not in result.stderr
        assert result.stdout == ""
    assert box.inside(box.grant(), "echo ran", env={"ALL_PROXY": setting}).stdout == "ran\n"
