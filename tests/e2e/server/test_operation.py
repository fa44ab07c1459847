"""What an operator sees of remitd: readiness, metrics, the request log, and shutdown."""

import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from serving_support import BODY, Server, is_closed, request, start
from support import PATIENCE, SOURCE, json_lines, wait_until


@pytest.fixture
def server(bare):
    return Server(bare)


def test_ready_only_while_the_store_answers(bare, server):
    assert server.call("GET", "/readyz").expect(200) == {"status": "ok"}
    with closing(sqlite3.connect(bare.home / "service/remit.db", timeout=PATIENCE)) as database:
        database.execute("ALTER TABLE service RENAME TO hidden")
        server.call("GET", "/readyz").problem(503)
        database.execute("ALTER TABLE hidden RENAME TO service")
    server.call("GET", "/readyz").expect(200)
    server.await_message("error", "service")


def test_metrics_count_requests_by_route_and_status(server):
    for ttl in (60, 60, 60, 0):
        server.mint(ttl=ttl)
    mints = {"method": "POST", "route": "/v1/grants"}
    wait_until(lambda: server.metric("remit_http_requests_total", **mints) == 4)
    assert server.metric("remit_http_requests_total", **mints, status="201") == 3
    timing = "remit_http_request_duration_seconds"
    found = [s for s in server.samples() if s.name.startswith(timing) and "POST" in str(s.labels)]
    *buckets, total, count = (sample.value for sample in found)
    assert buckets == sorted(buckets) and buckets[-1] == count == 4 and total > 0
    assert found[-3].labels["le"] == "+Inf"
    assert server.metric("process_resident_memory_bytes") > 1e6
    assert "version=0.0.4" in server.call("GET", "/metrics").headers["Content-Type"]

    page = (SOURCE / "docs/serving.md").read_text()
    names = {timing if s.name.startswith(timing) else s.name for s in server.samples()}
    assert [name for name in names if f"`{name}`" not in page] == []


def test_nothing_that_a_caller_wrote_reaches_the_log_or_a_label(bare, server):
    for target in ("/mark", "/v1/grants/mark", "/v1/grants?user=mark", "/v1/grants?mark=1"):
        for method, key in [("GET", bare.key()), ("GET", "mark"), ("mark", None)]:
            server.call(method, target, b"mark", key=key, headers={"User-Agent": "mark"})
    wait_until(lambda: len(server.events("request")) == 12)
    assert "mark" not in server.log.read_text()
    assert b"mark" not in server.call("GET", "/metrics").body
    assert server.metric("remit_http_requests_total", route="other", method="other") == 6


def test_each_request_gets_one_line(server):
    minted = server.mint()
    server.page("wrong")
    server.begin_mint().close()
    wait_until(lambda: len(server.events("request")) == 3)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: server.call("HEAD", "/healthz"), range(200)))
    server.stop()
    lines = {line["status"]: line for line in server.events("request")}
    assert len(server.events("request")) == 203
    assert lines[201].pop("time").endswith("Z") and lines[201].pop("duration_us") > 0
    assert lines[201] == {
        "event": "request",
        "peer": "127.0.0.1",
        "client": "harness",
        "method": "POST",
        "route": "/v1/grants",
        "status": 201,
        "bytes_in": len(BODY),
        "bytes_out": len(minted.body),
    }
    assert lines[401]["client"] is None and lines[0]["broken"] == "closed"


@pytest.mark.parametrize("blocks", [True, False])
def test_a_stalled_log_costs_lines_and_nothing_else(bare, blocks):
    reader, writer = os.pipe()
    os.set_blocking(writer, blocks)
    server = Server(bare, stderr=writer)
    os.close(writer)

    def overflows():
        head = b"HEAD /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
        with server.dial(head * 499 + b"GET / HTTP/1.0\n\n") as link:
            while link.recv(100_000):
                continue
        return server.metric("remit_log_lines_dropped_total") > 0

    with open(reader) as pipe:
        wait_until(overflows)
        server.mint().expect(201)
        with ThreadPoolExecutor() as pool:
            reading = None if blocks else pool.submit(pipe.read)
            server.stop()
        assert len(json_lines(pipe.read() if blocks else reading.result())) > 10


def test_a_log_that_nobody_reads_any_more(bare):
    server = Server(bare, stderr=subprocess.PIPE)
    server.process.stderr.close()
    server.process.stderr = None
    wait_until(lambda: server.metric("remit_log_lines_dropped_total") > 0)
    server.mint().expect(201)


def test_no_socket_or_file_takes_the_place_of_a_closed_standard_error(bare):
    server = Server(bare, preexec_fn=lambda: os.close(2))
    server.mint().expect(201)
    wait_until(lambda: server.metric("remit_http_requests_total", status="200") > 5)
    assert server.metric("remit_log_lines_dropped_total") == 0


@pytest.mark.parametrize("transport", ["plain", "tls"])
def test_sigterm_finishes_what_is_under_way_and_takes_nothing_new(bare, transport):
    server = start(bare, transport, "--drain-timeout", "1h", "--request-timeout", "1h")
    poll = request("GET /v1/feed?after=0&wait=25", server.add_client("host", "verifier"))
    with server.dial(), server.begin_mint() as mint, server.dial(poll) as feed:
        wait_until(
            lambda: server.metric("remit_http_requests_waiting")
            or server.metric("remit_http_requests_total", route="/v1/feed")
        )
        server.process.terminate()
        server.await_message("stopping", "no new request")
        assert "signature" in server.exchange(feed, b"").expect(200)
        assert "stopping" in server.call("GET", "/readyz").problem(503)
        server.call("GET", "/healthz").expect(200)
        late = server.mint()
        assert "stopping" in late.problem(503) and late.headers["Retry-After"] == "1"
        reply = server.exchange(mint, BODY)
        assert reply.headers["Connection"] == "close"
        assert server.process.wait(PATIENCE) == 0
    assert [grant["id"] for grant in bare.start().grants()] == [reply.expect(201)["id"]]


def test_the_drain_is_bounded(bare):
    server = Server(bare, "--drain-timeout", "1s", "--request-timeout", "1h")
    with server.begin_mint() as link:
        server.stop()
        assert is_closed(link, PATIENCE)
    assert [line["broken"] for line in server.events("request")] == ["shutdown"]
