"""The HTTP API: roles, problem documents, framing, idempotency and paging."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import provider as openid
from support import SOURCE, grant_request

running = openid.running

MIB = 1024 * 1024
POLICY = {"users": ["*"], "allow": {"read": ["/w"]}}
BODY = json.dumps(grant_request()).encode()
LENGTH = f"Content-Length: {len(BODY)}"


def head(world, *lines):
    start = ["POST /v1/grants HTTP/1.1", "Host: a", f"Authorization: Bearer {world.key('harness')}"]
    return "\r\n".join([*start, *lines, "", ""]).encode()


ROUTES = [
    ("GET", "/v1/whoami", None, 200, "harness verifier auditor approver admin"),
    ("POST", "/v1/grants", grant_request(), 201, "harness"),
    ("GET", "/v1/grants", None, 200, "harness auditor admin"),
    ("GET", "/v1/grants/00", None, 404, "harness auditor admin"),
    ("GET", "/v1/approvals", None, 200, "harness auditor approver admin"),
    ("GET", "/v1/approvals/00", None, 404, "harness auditor approver admin"),
    ("POST", "/v1/approvals/00", {"decision": "approve"}, 404, "approver admin"),
    ("POST", "/v1/approvals/00/token", None, 404, "harness"),
    ("POST", "/v1/revocations", {"user": "alice"}, 201, "harness admin"),
    ("POST", "/v1/freezes", {"user": "bob"}, 201, "admin"),
    ("GET", "/v1/freezes", None, 200, "auditor admin"),
    ("DELETE", "/v1/freezes", None, 400, "admin"),
    ("POST", "/v1/clients", {"name": "new", "role": "admin"}, 201, "admin"),
    ("GET", "/v1/clients", None, 200, "auditor admin"),
    ("DELETE", "/v1/clients/harness", None, 204, "admin"),
    ("PUT", "/v1/clients/harness/policy", POLICY, 200, "admin"),
    ("POST", "/v1/clients/harness/key", None, 201, "admin"),
    ("GET", "/v1/keys", None, 200, "auditor admin"),
    ("POST", "/v1/keys", {"seal": True}, 201, "admin"),
    ("GET", "/v1/feed", None, 200, "verifier"),
    ("POST", "/v1/receipts", {"receipts": []}, 200, "verifier"),
    ("GET", "/v1/hosts", None, 200, "auditor admin"),
    ("GET", "/v1/audit", None, 200, "auditor admin"),
    ("GET", "/v1/audit/activity", None, 200, "auditor admin"),
    ("GET", "/v1/audit/verify", None, 200, "auditor admin"),
    ("GET", "/v1/audit/checkpoint", None, 200, "auditor admin"),
]


def test_every_route_of_the_api_is_tried():
    paths = json.loads((SOURCE / "docs/openapi.json").read_text())["paths"]
    described = {
        (method.upper(), path.replace("{id}", "00").replace("{name}", "harness"))
        for path, operations in paths.items()
        for method in operations.keys() - {"parameters"}
        if path.startswith("/v1/")
    }
    assert described - {("GET", "/v1/login")} == {route[:2] for route in ROUTES}


def check_roles(service, make_key, method, target, body, success, roles):
    for role in ("harness", "verifier", "auditor", "approver", "admin"):
        key = make_key(f"a-{role}", role, policy=POLICY if role == "harness" else None)
        reply = service.call(method, target, body, key=key)
        if role in roles.split():
            assert reply.status == success
        else:
            assert f"role {role}" in reply.problem(403)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: " ".join(route[:2]))
def test_each_route_admits_only_its_roles_by_key(world, service, route):
    for key in (None, world.key()[:-1], world.mint("--read", ".")):
        reply = service.call(*route[:3], key=key)
        assert "API key" in reply.problem(401) and reply.headers["WWW-Authenticate"] == "Bearer"
    check_roles(service, service.add_client, *route)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: " ".join(route[:2]))
def test_each_route_admits_only_its_roles_by_identity(service, running, route):
    def make_token(name, role, policy):
        running.add_client(service, name, role, policy=policy, keys=[{**running.rsa, "kid": "rsa"}])
        return running.craft(groups=[name])

    check_roles(service, make_token, *route)
    for changes in {"groups": ["guests"]}, {"exp": 1}, {"key": "next"}:
        service.call(*route[:3], key=running.craft(**{"groups": "a-admin", **changes})).problem(401)


@pytest.mark.parametrize(
    "form, status", [("bearer {}", 200), ("Bearer  {} ", 200), ("Basic {}", 401), ("{}", 401)]
)
def test_authorization_schemes(world, service, form, status):
    headers = {"Authorization": form.format(world.key())}
    assert service.call("GET", "/v1/grants", headers=headers).status == status


def test_health_needs_no_key(service):
    assert service.call("GET", "/healthz").expect(200) == {"status": "ok"}
    assert service.call("HEAD", "/healthz").status == 200


def test_a_minted_grant_is_where_its_reply_says(world, service):
    reply = service.mint(agent="coder", ttl=60, deny={"net": ["B.test"]})
    minted = reply.expect(201)
    assert minted.keys() == {"id", "token", "expires_at", "warnings"}
    assert reply.headers["Cache-Control"] == "no-store"
    assert world.inspect(minted["token"])["expires_at"] == minted["expires_at"]
    grant = service.call("GET", reply.headers["Location"], key=world.key()).expect(200)
    assert (grant["id"], grant["agent"]) == (minted["id"], "coder")
    assert (grant["allow"], grant["deny"]) == ({"read": ["/w/app"]}, {"net": ["b.test"]})


def test_a_harness_sees_only_its_own_grants(service):
    key = service.add_client("ci", "harness", policy=POLICY)
    own, foreign = (service.mint(k).expect(201)["id"] for k in (key, None))
    assert [grant["id"] for grant in service.grants(key, status="all")] == [own]
    service.call("GET", f"/v1/grants/{own}", key=key).expect(200)
    service.call("GET", f"/v1/grants/{foreign}", key=key).problem(404)


@pytest.mark.parametrize(
    "target, status, cause",
    [
        ("/v2", 404, "no route"),
        ("/console/absent.js", 404, "no file"),
        ("/v1/grants/", 404, "no route"),
        ("/v1/grants/a/b", 404, "no route"),
        ("/v1/approvals//token", 404, "no route"),
        ("/v1/approvals/a/tokens", 404, "no route"),
        ("/v1/approvals?status=held", 400, "status"),
        ("/v1/grants/'--", 404, "no grant"),
        ("/v1/grants%00x", 400, "escape"),
        ("/v1%2Fgrants", 400, "escape"),
        ("/v1/grants?usr=alice", 400, '"usr"'),
        ("/v1/grants?user=a&user=b", 400, "repeats"),
        ("/v1/grants?user=%FF", 400, "UTF-8"),
        ("/v1/grants?user=alice%00x", 400, "query"),
        ("/v1/grants?status=lost", 400, "status"),
        ("/v1/grants?since=2030-01-01T00:00:00", 400, "since"),
        *((f"/v1/grants?limit={limit}", 400, "limit") for limit in (0, -1, 1001, "x")),
        *((f"/v1/grants?cursor={cursor}", 400, "cursor") for cursor in ("1+OR+1", "9" * 30)),
    ],
)
def test_a_bad_target_gets_a_problem_document(world, service, target, status, cause):
    assert cause in service.call("GET", target, key=world.key()).problem(status)


def test_a_wrong_method_is_told_the_right_ones(world, service):
    reply = service.call("PUT", "/v1/grants", {}, key=world.key())
    assert "POST" in reply.problem(405)
    assert set(reply.headers["Allow"].split(", ")) >= {"GET", "POST"}


@pytest.mark.parametrize(
    "body, cause",
    [
        (b"", "invalid JSON"),
        (BODY[:-1], "line 1, column"),
        (b'{"user":"a",' + BODY[1:], "duplicate"),
        (b'{"user":"\xff"}', "invalid JSON"),
        ([], "object"),
        (grant_request(user=None), "user"),
        (grant_request(user="a\nb"), "user"),
        (grant_request(task=" "), "task"),
        (grant_request(task="x" * 5000), "task"),
        (grant_request(task="a\0b"), "NUL"),
        (grant_request(allow=None), "allow"),
        (grant_request(colour="blue"), "colour"),
        *((grant_request(ttl=ttl), "ttl") for ttl in (0, -1, 1.5, "60", 2**62)),
        *((grant_request(allow={"read": [p]}), "read[0]") for p in ("src", "~/a", "/w/../etc")),
        (grant_request(allow={"read": [f"/w/{n:040}" for n in range(2000)]}), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "_",
)
def test_a_malformed_request_is_explained_and_recorded(world, service, body, cause):
    detail = service.call("POST", "/v1/grants", body, key=world.key("harness")).problem(400)
    assert cause in detail
    assert [(g["status"], g["reason"]) for g in service.grants(status="all")] == [
        ("refused", detail)
    ]
    assert "refused" in world.remit("grants", "--status", "refused").stdout


@pytest.mark.parametrize(
    "body, cause",
    [
        ({"name": "a b", "role": "admin"}, "name"),
        ({"name": "a", "role": "admin", "key": "mine"}, '"key"'),
        ({"name": "a", "role": "admin", "policy": POLICY}, "policy"),
        ({"name": "a", "role": "harness", "policy": {"users": []}}, "policy: users"),
        ({"name": "a", "role": "auditor", "audience": "prod"}, "audience"),
        ({"name": "a", "role": "verifier", "audience": "a:b"}, "audience"),
    ],
)
def test_a_malformed_client_is_not_added(world, service, body, cause):
    assert cause in service.call("POST", "/v1/clients", body, key=world.key()).problem(400)
    assert len(service.call("GET", "/v1/clients", key=world.key()).json["clients"]) == 2


@pytest.mark.parametrize("text", ["'; DROP TABLE grants; --", "' OR '1'='1", "%", "$1&a=+ é%s"])
def test_text_stays_text(world, service, text):
    service.mint().expect(201)
    grant = service.mint(user=text, task=text).expect(201)
    for field in ("user", "task"):
        assert [(g["id"], g[field]) for g in service.grants(**{field: text})] == [
            (grant["id"], text)
        ]
        listed = world.remit("grants", "--json", f"--{field}", text).stdout
        assert json.loads(listed)["id"] == grant["id"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size, status", [(MIB, 201), (MIB + 1, 413), (16 * MIB, 413)])
def test_the_body_limit(world, service, chunked, size, status):
    body = BODY.ljust(size)
    pieces = (body[at : at + 50_000] for at in range(0, size, 50_000))
    reply = service.call(
        "POST", "/v1/grants", pieces if chunked else body, key=world.key("harness")
    )
    assert reply.status == 201 if status == 201 else "1 MiB" in reply.problem(413)
    assert len(service.grants()) == (status == 201)


@pytest.mark.parametrize("length", [MIB + 1, 2**40])
@pytest.mark.parametrize("extra", [[], ["Expect: 100-continue"]])
def test_a_large_declared_body_is_refused_before_it_is_sent(world, service, length, extra):
    assert "1 MiB" in service.send(head(world, f"Content-Length: {length}", *extra)).problem(413)


@pytest.mark.parametrize(
    "lines, cause",
    [
        ([LENGTH, "authorization: Bearer other"], "Authorization header is repeated"),
        ([LENGTH, "Content-Length: 2"], "Content-Length header is repeated"),
        ([LENGTH, "Idempotency-Key: a", "Idempotency-Key: b"], "Key header is repeated"),
        ([LENGTH, "Transfer-Encoding: chunked"], "chunked encoding alone"),
        (["Transfer-Encoding: gzip"], "chunked encoding alone"),
        ([LENGTH, "Idempotency-Key: " + "k" * 256], "Idempotency-Key"),
    ],
)
def test_ambiguous_headers_are_refused(world, service, lines, cause):
    reply = service.send(head(world, *lines) + BODY)
    # libmicrohttpd 1.0 refuses an unknown encoding by itself, with a page of its own.
    if lines == ["Transfer-Encoding: gzip"] and reply.body.startswith(b"<html>"):
        assert reply.status == 400 and b"Transfer-Encoding" in reply.body
    else:
        assert cause in reply.problem(400)
    assert service.grants(status="all") == []


def test_a_connection_outlives_mints_and_refusals(world, service):
    with closing(service.connect()) as connection:
        connection.connect()
        first = connection.sock
        for key, ttl, status in [(None, 1, 201), ("bad", 1, 401), (None, 0, 400), (None, 1, 201)]:
            assert service.mint(key, ttl=ttl, connection=connection).status == status
            assert connection.sock is first


def test_stalled_and_vanished_callers_hold_up_nobody(world, service):
    connections = [service.connect() for _ in range(40)]
    for connection in connections:
        connection.send(head(world, LENGTH) + BODY[:-1])
    grant = service.mint().expect(201)
    for connection in connections:
        connection.close()
    assert [found["id"] for found in service.grants(status="all")] == [grant["id"]]


def test_idempotency(world, service):
    once = {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(8) as pool:
        first, *repeats = pool.map(lambda _: service.mint(headers=once).expect(201), range(16))
    assert repeats == [first] * 15 and len(service.grants(status="all")) == 1
    assert "another request" in service.mint(headers=once, task="other").problem(422)

    other = service.add_client("ci", "harness", policy=POLICY)
    assert service.mint(other, once).expect(201)["id"] != first["id"]

    service.stop()
    reordered = dict(reversed(grant_request().items()))
    again = world.start().call(
        "POST", "/v1/grants", reordered, key=world.key("harness"), headers=once
    )
    assert again.expect(201) == first


def test_a_refusal_does_not_use_up_an_idempotency_key(service):
    once = {"Idempotency-Key": "k"}
    service.mint(headers=once, audience="prod").problem(403)
    service.add_client("host", "verifier", audience="prod")
    service.mint(headers=once, audience="prod").expect(201)


@pytest.mark.parametrize("limit, sizes", [(1, [1] * 6), (3, [3, 3]), (4, [4, 2]), (1000, [6])])
def test_paging_neither_skips_nor_repeats_while_grants_arrive(service, limit, sizes):
    minted = [service.mint().expect(201)["id"] for _ in range(6)]
    pages, cursor = [], ""
    while cursor is not None:
        page = service.page(limit=limit, cursor=cursor, user="", status="").expect(200)
        pages.append([grant["id"] for grant in page["grants"]])
        cursor = page["next"]
        service.mint().expect(201)
    assert list(map(len, pages)) == sizes and sum(pages, []) == minted[::-1]


def test_concurrent_mints_each_get_their_own_token(world, service):
    with ThreadPoolExecutor(16) as pool:
        minted = list(pool.map(lambda n: service.mint(task=str(n)).expect(201), range(400)))
    recorded = {grant["id"]: grant["task"] for grant in service.grants()}
    assert recorded == {grant["id"]: str(n) for n, grant in enumerate(minted)}
    for number in range(0, 400, 40):
        found = world.inspect(minted[number]["token"])
        assert (found["task"], found["status"]) == (str(number), "valid")
