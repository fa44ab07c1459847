"""Renewal, and how revocation beats it, on both stores."""

import json
import shutil
import struct
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import pytest
from hosts_support import HEADER, REVOKED, Home, enrolling, ids, keys, records
from provider import Provider
from support import BUILD, DRIVER, SOURCE, Reply, Service, World, check_schema, json_lines
from support import postgres, wait_until, world_on

DAY = 86400
HOP = "ab" * 16
POLICY = {"users": ["*"], "allow": {"read": ["/w"]}, "approve": {"net": ["deploy.a.test"]}}
HELD = {"net": ["deploy.a.test"]}
Json = dict[str, Any]

both_stores = pytest.mark.parametrize("bare", ["sqlite", "postgres"], indirect=True)
on_postgres = pytest.mark.parametrize("bare", ["postgres"], indirect=True)


@pytest.fixture
def bare(request: pytest.FixtureRequest, tmp_path: Any) -> Iterator[World]:
    yield from world_on(getattr(request, "param", "sqlite"), tmp_path)


class Sleeper:
    """A service whose clock starts `behind` the real one, so that a test can skip time."""

    def __init__(self, world: World, behind: int) -> None:
        self.world = world
        self.set(behind)
        env = {
            "LD_PRELOAD": BUILD / "tests/e2e/libshim.so",
            "SHIM_CLOCK": world.root / "clock",
            "ASAN_OPTIONS": world.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }
        self.service = world.start(env=env)

    def set(self, behind: int) -> None:
        self.world.write("clock.new", f"{-behind} 0").rename(self.world.root / "clock")


def first(service: Service, key: str | None = None, **fields: Any) -> str:
    return service.mint(key, **fields).expect(201)["id"]


def renew(
    service: Service, grant: Any, key: str | None = None, once: str = "", **fields: Any
) -> Reply:
    return service.call(
        "POST",
        "/v1/grants",
        {"renews": grant, **fields},
        key=key or service.world.key("harness"),
        headers={"Idempotency-Key": once} if once else None,
    )


def renewed(service: Service, grant: str, key: str | None = None, **fields: Any) -> str:
    return renew(service, grant, key, **fields).expect(201)["id"]


def show(service: Service, grant: str) -> Json:
    shown = service.call("GET", f"/v1/grants/{grant}", key=service.world.key()).expect(200)
    check_schema("Grant", shown)
    return shown


def revoke(service: Service, by: str | None = None, **fields: Any) -> Json:
    reply = service.call("POST", "/v1/revocations", fields, key=by or service.world.key())
    check_schema("Revoked", reply.expect(201))
    return reply.json


def assert_closed(service: Service, *grants: str, key: str | None = None) -> None:
    for grant in grants:
        assert "was revoked" in renew(service, grant, key).problem(403)


def verify(service: Service) -> None:
    check_schema("Record", *service.records())
    service.world.remit("audit", "verify")


def listed(home: Home) -> dict[str, int]:
    """The expiry of each entry in a host's list, by its grant and hop."""
    entries = struct.iter_unpack(">32sq", home.list.read_bytes()[HEADER.size :])
    return {names.hex(): expiry for names, expiry in entries}


def join(world: World) -> tuple[Service, Home]:
    world.write("second/service/master.key", (world.home / "service/master.key").read_text())
    return world.start("--home", world.root / "second"), Home(world, world.root / "second")


@both_stores
def test_what_is_left_out_stays_as_it_was(world: World, service: Service) -> None:
    pin = {"file": "/w/app/run", "sha256": "1" * 64}
    one = first(service, agent="coder", ttl=90, deny={"read": ["/w/app/.env"]}, pin=[pin])
    two = renewed(service, one)
    three = renewed(service, two, deny={"read": ["/w/app/keys"]}, ttl=30)
    wider = renewed(service, three, allow={"write": ["/w"]}, agent="tester", user="alice")
    assert len({one, two, three, wider}) == 4
    assert {grant[16:] for grant in (two, three, wider)} == {one[16:]}

    was, now = show(service, one), show(service, two)
    for field in ("user", "task", "agent", "audience", "ttl", "allow", "deny", "pin", "line"):
        assert now[field] == was[field]
    assert (was["renews"], now["renews"], now["line"]) == (None, one, one[16:])
    assert show(service, three)["deny"] == {"read": ["/w/app/.env", "/w/app/keys"]}
    own = show(service, wider)
    assert (own["allow"], own["deny"], own["ttl"]) == ({"write": ["/w"]}, {}, 30)
    assert "pin" not in own and own["agent"] == "tester"
    (record,) = service.records(grant=two)
    assert (record["renews"], record["line"]) == (one, one[16:])
    verify(service)


def test_a_renewal_keeps_its_client_user_task_and_audience(world: World, service: Service) -> None:
    service.add_client("far", "verifier", audience="far")
    other = service.add_client("ci", "harness", policy=POLICY)
    grant = first(service)
    for field, value in [("user", "bob"), ("task", "other"), ("audience", "far")]:
        assert f"keeps its grant's {field}" in renew(service, grant, **{field: value}).problem(403)
    absent = "0" * 16 + grant[16:]
    foreign, unknown = renew(service, grant, other).problem(403), renew(service, absent, other)
    assert foreign.replace(grant, absent) == unknown.problem(403)
    for malformed in ("", grant.upper() + "A", grant[16:], 7, [grant]):
        assert "renews" in renew(service, malformed).problem(400)
    for fields in ({"deny": 1}, {"pin": {}}, {"ttl": 0}, {"user": 1}, {"imposed": {}}):
        renew(service, grant, **fields).problem(400)

    refused = service.grants(status="refused")
    assert {row["user"] for row in refused if row["client"] == "ci"} == {None}
    assert all(row["line"] is None and row["id"][16:] != grant[16:] for row in refused)
    assert "no grant" in renew(service, refused[0]["id"]).problem(403)
    assert service.mint(renews=None).expect(201)["id"][16:] != grant[16:]
    verify(service)


def test_todays_policy_judges(world: World, service: Service) -> None:
    key = service.add_client("ci", "harness", policy={**POLICY, "deny": {"read": ["**/a", "**/b"]}})
    grant = first(service, key, ttl=600, deny={"read": ["**/b", "**/c"]})
    service.set_policy("ci", {**POLICY, "max_ttl": 60, "deny": {"read": ["**/d"]}}).expect(200)
    now = show(service, renewed(service, grant, key))
    assert sorted(now["deny"]["read"]) == ["**/b", "**/c", "**/d"]
    assert (now["ttl"], now["policy_version"]) == (60, 2)
    assert "max_ttl" in renew(service, grant, key, ttl=600).problem(403)
    service.set_policy("ci", {**POLICY, "allow": {"read": ["/w/app/src"]}}).expect(200)
    assert "beyond the harness's policy" in renew(service, grant, key).problem(403)
    renewed(service, grant, key, allow={"read": ["/w/app/src"]})


def test_the_user_is_proven_again(world: World, service: Service) -> None:
    with closing(Provider()) as provider:
        provider.ask("publish", ["rsa", "ec"])
        identity = {"issuer": provider.url, "audience": "remit"}
        key = service.add_client("ci", "harness", policy={**POLICY, "identity": identity})
        alice, bob = provider.sign_in("alice"), provider.sign_in("bob")
        grant = first(service, key, subject_token=alice)
        assert "requires proof" in renew(service, grant, key).problem(403)
        assert "keeps its grant's user" in renew(service, grant, key, subject_token=bob).problem(
            403
        )
        again = renewed(service, grant, key, subject_token=alice)
        assert show(service, again)["proof"]["subject"] == "alice"


def test_uses_and_approvals_are_not_renewable(world: World, service: Service) -> None:
    assert "limit on its uses" in renew(service, first(service, uses=3)).problem(403)
    key = service.add_client("ci", "harness", policy=POLICY)
    held = service.mint(key, allow=HELD).expect(202)["id"]
    assert "no grant" in renew(service, held, key).problem(403)
    service.decide(held, "approve").expect(200)
    assert "needed approval" in renew(service, held, key, allow={"read": ["/w"]}).problem(403)


def test_a_repeat_gets_the_first_answer_until_a_revocation(world: World, service: Service) -> None:
    grant, other = first(service), first(service)
    answer = renew(service, grant, once="k").expect(201)
    assert renew(service, grant, once="k").expect(201) == answer
    renew(service, other, once="k").problem(422)
    assert len(service.grants(line=grant)) == 2
    revoke(service, grant=grant)
    assert "was revoked" in renew(service, grant, once="k").problem(403)
    verify(service)


@both_stores
def test_revoking_any_grant_revokes_the_line(world: World, service: Service) -> None:
    allow = {"read": [str(world.app)]}
    for named in range(3):
        line = [service.mint(allow=allow).expect(201)]
        line += [renew(service, line[0]["id"]).expect(201) for _ in range(2)]
        bystander = first(service)
        answer = revoke(service, world.key("harness"), grant=line[named]["id"])
        assert answer == {"revoked": [{"grant": each["id"]} for each in reversed(line)]}
        assert all(Home(world).denies(each["token"], REVOKED) for each in line)
        assert_closed(service, *(each["id"] for each in line))
        renewed(service, bystander)
    verify(service)


@both_stores
def test_a_sleep_does_not_outlast_a_revocation(bare: World) -> None:
    clock = Sleeper(bare, DAY)
    service = clock.service
    key = service.add_client("ci", "harness", policy=POLICY)
    by_id, by_task, woken = first(service), first(service, task="x"), first(service)
    by_user = [first(service, user="bob"), first(service, key, user="bob")]
    later = renewed(service, by_id)
    clock.set(0)
    awake = renewed(service, woken)

    assert revoke(service, grant=by_id) == {"revoked": [], "closed": 1}
    assert revoke(service, grant=later) == {"revoked": []}
    assert revoke(service, grant=woken) == {"revoked": [{"grant": awake}]}
    result = bare.remit("revoke", "--task", "x")
    assert "1 expired line can no" in result.stderr and "nothing was" not in result.stderr
    assert revoke(service, key, user="bob") == {"revoked": [], "closed": 1}
    assert_closed(service, by_user[1], key=key)
    fresh = renewed(service, by_user[0])
    assert revoke(service, user="bob") == {"revoked": [{"grant": fresh}]}
    assert_closed(service, by_id, later, by_task, woken, awake, by_user[0], fresh)
    renewed(service, first(service, user="bob", task="x"))
    assert show(service, by_id)["status"] == "expired"
    assert [record["lines"] for record in service.records(type="closure")] == [1, 1, 1]
    assert "closed to renewal: 1" in bare.remit("audit", "--line", later).stdout
    verify(service)


@both_stores
@pytest.mark.parametrize("kind", ["audience", "seal"])
def test_revoking_a_key_ends_each_line_that_used_it(bare: World, kind: str) -> None:
    clock = Sleeper(bare, DAY)
    service = clock.service
    asleep, rotated = first(service), first(service)
    clock.set(0)
    first(service)  # so that the key is still in use
    (old,) = keys(bare, kind)
    bare.remit("keys", "rotate", *(["--seal"] if kind == "seal" else []))
    wait_until(lambda: list(keys(bare, kind).values())[-1] == "current")
    later, unrelated = renewed(service, rotated), first(service)
    assert {"grant": later} in revoke(service, key=old)["revoked"]
    assert_closed(service, asleep, rotated, later)
    renewed(service, unrelated)
    verify(service)


def test_a_removed_client_takes_its_lines_with_it(world: World, service: Service) -> None:
    key = service.add_client("ci", "harness", policy=POLICY)
    grant = first(service, key)
    body = {"renews": grant}

    def remove() -> None:
        world.remit("client", "remove", "ci")

    service.call_slowly("POST", "/v1/grants", body, key, remove).problem(401)
    namesake = service.add_client("ci", "harness", policy=POLICY)
    assert "no grant" in renew(service, grant, namesake).problem(403)


def test_an_expired_grant_is_renewable_for_a_week(bare: World) -> None:
    clock = Sleeper(bare, 7 * DAY + 1800)
    short, long = first(clock.service, ttl=60), first(clock.service, ttl=3600)
    clock.set(0)
    assert "only for 7 days" in renew(clock.service, short).problem(403)
    assert show(clock.service, renewed(clock.service, long))["status"] == "active"


@both_stores
def test_a_renewal_that_needs_approval(world: World, service: Service) -> None:
    key, env = world.add_client("ci", "harness", policy=POLICY)

    def ask(grant: str) -> str:
        held = renew(service, grant, key, allow=HELD).expect(202)
        check_schema("Approval", held)
        assert held["renews"] == grant and held["id"][16:] == grant[16:]
        return held["id"]

    grant = first(service, key)
    withdrawn, collected, uncollected, waiting = (ask(grant) for _ in range(4))
    assert grant in world.remit("approvals", waiting).stdout
    assert revoke(service, key, grant=withdrawn) == {"revoked": [], "cancelled": [withdrawn]}
    for held in collected, uncollected:
        service.decide(held, "approve").expect(200)
    token = world.remit("mint", "--collect", collected, env=env).stdout
    assert world.verdict(token, "net", "deploy.a.test") == "ok"
    assert show(service, collected)["renews"] == grant

    assert revoke(service, grant=grant)["cancelled"] == [waiting]
    assert world.verdict(token, "net", "deploy.a.test") == "denied"
    assert "was revoked" in service.collect(uncollected, key).problem(403)
    assert "cancelled" in service.decide(waiting, "approve").problem(409)
    assert "was revoked" in renew(service, grant, key, allow=HELD).problem(403)

    under_key = ask(first(service, key))
    assert revoke(service, key=next(iter(keys(world, "seal"))))["cancelled"] == [under_key]
    verify(service)


@both_stores
def test_revocation_wins_every_race(world: World, service: Service) -> None:
    other = join(world)[0] if world.database else service
    for turn in range(12):
        grant = first(service, task=f"t{turn}")
        selector = {"grant": grant} if turn % 2 else {"task": f"t{turn}"}
        under_way = threading.Event()

        def keep_renewing(replica: Service) -> str:
            latest = grant
            while (reply := renew(replica, latest)).status == 201:
                latest = reply.json["id"]
                under_way.set()
            under_way.set()
            return reply.problem(403)

        with ThreadPoolExecutor(3) as pool:
            ends = pool.map(keep_renewing, [service, other, other])
            under_way.wait()
            revoke(service, **selector)
            assert all("was revoked" in end for end in ends)
        assert {row["status"] for row in other.grants(line=grant)} == {"revoked"}
    verify(service)


def test_a_renewal_that_was_admitted_before_the_revocation(world: World, service: Service) -> None:
    grant = first(service)
    body, key = {"renews": grant}, world.key("harness")
    reply = service.call_slowly("POST", "/v1/grants", body, key, lambda: revoke(service, task="t"))
    assert "was revoked" in reply.problem(403)


@both_stores
def test_a_revoked_hop_is_listed_for_as_long_as_its_line(bare: World) -> None:
    clock = Sleeper(bare, DAY)
    service, home = clock.service, Home(bare)
    grant = first(service, ttl=60)
    clock.set(0)
    assert revoke(service, grant=grant, hop=HOP) == {"revoked": [{"grant": grant, "hop": HOP}]}
    assert listed(home) == {}

    with enrolling(bare) as enrolled:
        host, latest = enrolled(service, "far"), 0
        for ttl in (600, 1200, 300, 2400):
            token = renew(service, grant, ttl=ttl).expect(201)["token"]
            expiry = listed(home)[grant + HOP]
            assert (expiry > latest) == (ttl != 300) and expiry >= latest
            latest = expiry
            host.sync_once()
            assert listed(host) == {grant + HOP: latest}
        assert listed(enrolled(service, "new")) == {grant + HOP: latest}
    assert bare.verdict(token, "read", "/w/app/a") == "ok"
    revoke(service, grant=grant, hop="cd" * 16)
    assert listed(home)[grant + "cd" * 16] == latest
    verify(service)

    for edit in ("- 1", "+ 2"):
        bare.sql(f"UPDATE feed SET expires_at = expires_at {edit} WHERE hop_id = '{HOP}'")
        assert "disagrees with the log" in bare.remit("audit", "verify", status=1).stdout


@on_postgres
def test_the_replica_that_renews_lists_the_revoked_hop(world: World, service: Service) -> None:
    second, home = join(world)
    for _ in range(5):
        grant = first(service, ttl=3000)
        revoke(service, grant=grant, hop=HOP)
        renewed(second, grant, ttl=60)
        assert grant + HOP in listed(home)


@pytest.mark.parametrize(
    "edit, problem",
    [
        ("UPDATE grants SET renews = NULL", "disagrees with the log"),
        ("UPDATE closures SET last_grant = 0", "closure row disagrees"),
        ("DELETE FROM closures", "closure row is missing"),
    ],
)
def test_verify_finds_an_edit(bare: World, edit: str, problem: str) -> None:
    clock = Sleeper(bare, DAY)
    renewed(clock.service, first(clock.service))
    clock.set(0)
    revoke(clock.service, user="alice")
    bare.sql(edit)
    assert problem in bare.remit("audit", "verify", status=1).stdout


def test_a_line_behind_many_newer_grants_is_closed_too(bare: World) -> None:
    clock = Sleeper(bare, DAY)
    service = clock.service
    asleep = first(service)
    clock.set(0)
    bare.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
        " INSERT INTO grants (seq, id, client_id, user_name, request, refusal, created_at)"
        " SELECT seq + i, i, client_id, user_name, '{}', 'no', created_at FROM n, grants"
    )
    revoke(service, user="alice")
    assert_closed(service, asleep)


@both_stores
def test_an_archive_keeps_a_line_until_it_has_expired(bare: World) -> None:
    clock = Sleeper(bare, 3 * DAY)
    service = clock.service
    gone = first(service, ttl=60)
    clock.set(2 * DAY)
    assert revoke(service, task="t")["closed"] == 1
    kept = first(service)
    revoke(service, grant=kept, hop=HOP)
    clock.set(0)
    latest = renewed(service, kept, ttl=60)
    store = ["--db", bare.database] if bare.database else []
    bare.run("remitdb", "archive", *store, "--older-than", "1d", bare.root / "old")
    assert "no grant" in renew(service, gone).problem(403)
    assert show(service, kept)["status"] == "expired"
    renewed(service, latest, ttl=600)
    assert kept + HOP in listed(Home(bare))
    verify(service)


def test_a_line_that_is_archived_in_part_has_ended(bare: World) -> None:
    clock = Sleeper(bare, 3 * DAY)
    service = clock.service
    grant = first(service)
    revoke(service, grant=grant, hop=HOP)
    blocker = first(service, task="lasting")
    latest = renewed(service, grant)
    clock.set(0)
    renewed(service, blocker)
    bare.run("remitdb", "archive", "--older-than", "1d", bare.root / "old")
    assert "was archived" in renew(service, latest).problem(403)
    verify(service)


def test_a_restore_ends_every_line(bare: World) -> None:
    clock = Sleeper(bare, DAY)
    asleep = first(clock.service)
    clock.set(0)
    bare.run("remitdb", "backup", bare.root / "backup")
    clock.service.stop()
    bare.run("remitdb", "restore", bare.root / "backup")
    assert_closed(bare.start(), asleep)


def test_a_move_keeps_lines_open_and_closed(bare: World) -> None:
    clock = Sleeper(bare, DAY)
    closed, living = first(clock.service), first(clock.service)
    clock.set(0)
    revoke(clock.service, grant=closed)
    revoke(clock.service, grant=living, hop=HOP)
    latest = renewed(clock.service, living)
    clock.service.stop()
    url = postgres().create()
    bare.run("remitdb", "move", url)
    bare.database = url
    service = bare.start()
    assert_closed(service, closed)
    assert show(service, renewed(service, latest))["renews"] == latest
    verify(service)


@both_stores
def test_the_grants_of_the_last_release_can_be_renewed(bare: World) -> None:
    release = SOURCE / "tests/compat/0.1"
    shutil.copytree(release / "state", bare.home)
    if bare.database:
        postgres().sql(bare.database, (release / "postgres.sql").read_text())
    service = bare.start()
    tokens = json.loads((release / "tokens.json").read_text())
    grant, revoked = (ids(bare, tokens[name])[0] for name in ("plain", "revoked"))
    owner = show(service, grant)["client"]
    key = bare.key("harness") if owner == "harness" else (release / "ci.key").read_text().strip()
    if show(service, grant)["status"] == "expired":
        pytest.skip("no token lives longer than ten years")
    token = renew(service, grant, key, ttl=600).expect(201)["token"]
    assert bare.verdict(token, "read", "/srv/app/a") == "ok"
    assert bare.verdict(token, "read", "/srv/app/.env") == "denied"
    assert_closed(service, revoked, key=key)
    assert len(revoke(service, grant=grant)["revoked"]) == 2
    verify(service)


def test_mint_renews(world: World, service: Service) -> None:
    file = world.root / "token"
    world.mint("--read", ".", "--deny-read", "src", "--agent", "coder", "-o", file, user="bob")
    (grant,) = ids(world, file.read_text())
    with file.open() as reader:
        assert world.remit("mint", "--renews", grant, "-o", file).stderr == ""
        assert ids(world, reader.read()) == [grant] != ids(world, file.read_text())
    same = file.read_text()
    assert (world.inspect(same)["user"], world.inspect(same)["agent"]) == ("bob", "coder")
    assert [world.verdict(same, "read", path) for path in ("README", "src")] == ["ok", "denied"]
    narrower = world.remit("mint", "--renews", grant, "--deny-read", "README").stdout
    assert {world.verdict(narrower, "read", path) for path in ("README", "src")} == {"denied"}
    wider = world.remit("mint", "--renews", grant, "--write", ".").stdout
    assert world.verdict(wider, "write", "src/main.c") == "ok"

    for bad in (["--renews", "x"], ["--renews", same.strip()], ["--renews", grant, "--agent", " "]):
        assert same.strip() not in world.remit("mint", *bad, status=2).stderr
    assert service.grants(status="refused") == []
    assert len(world.remit("revoke", grant).stdout.splitlines()) == 4
    assert "revoked" in world.remit("mint", "--renews", grant, "-o", file, status=1).stderr
    assert file.read_text() == same


def test_a_renewal_for_other_hosts_leaves_no_denial_here(world: World, service: Service) -> None:
    service.add_client("far", "verifier", audience="far")
    key, env = world.add_client("ci", "harness", policy={**POLICY, "audiences": ["far"]})
    grant = first(service, key, audience="far")
    assert world.remit("mint", "--renews", grant, env=env).stderr == ""
    assert service.records(type="receipt") == []


def test_the_library_renews(world: World, service: Service) -> None:
    grant = first(service, ttl=90)
    for asked, ttl in [(0, 90), (30, 30)]:
        new, token = world.run(DRIVER, "renew", grant, asked).stdout.split()
        assert ids(world, token) == [new] and show(service, new)["ttl"] == ttl
    assert "invalid_input" in world.run(DRIVER, "renew", '","x":"', 0, status=1).stderr
    revoke(service, grant=grant)
    assert "denied" in world.run(DRIVER, "renew", grant, 0, status=1).stderr


@pytest.fixture
def day(world: World, service: Service) -> list[str]:
    """A line of 51 grants. A sub-agent worked under the tenth, and its parent under the last."""
    line = ids(world, world.mint("--read", ".", "--net", "a.test", task="day"))
    for turn in range(1, 51):
        answer = renew(service, line[-1]).expect(201)
        line.append(answer["id"])
        if turn == 9:
            world.verdict(world.attenuate(answer["token"], "--agent", "helper"), "read", "README")
    world.verdict(answer["token"], "read", "src/main.c")
    wait_until(lambda: len(service.records(type="receipt")) == 2)
    return line


@both_stores
def test_a_long_line_stays_readable(world: World, service: Service, day: list[str]) -> None:
    other = first(service)
    _, *rows = world.remit("grants").stdout.splitlines()
    assert [row.split()[0] for row in rows] == [other, day[-1]] and "(50 renewals)" in rows[1]
    assert len(world.remit("grants", "--line", day[3]).stdout.splitlines()) == 52
    assert len(json_lines(world.remit("grants", "--json").stdout)) == 52
    check_schema("GrantPage", service.page(fold="true").expect(200))

    shown = world.remit("grants", day[20]).stdout
    assert [at for at, grant in enumerate(day) if grant in shown] == [9, 19, 20, 50]
    found = records(world, "--line", day[0][16:], "--type", "receipt")
    assert {each["grant"]: each.get("agent") for each in found} == {day[9]: "helper", day[50]: None}
    suggested = json.loads(world.remit("suggest", "--task", "day", "--json").stdout)
    read = [str(world.app / name) for name in ("README", "src/main.c")]
    assert sorted(suggested["scope"]["allow"]["read"]) == read
    assert suggested["unused"] == ["net a.test:443"]

    # What is live, and unlike its renewal, is never folded away.
    narrow = renewed(service, day[-1], allow={"read": ["/w"]})
    assert [row["id"] for row in service.grants(fold="true", task="day")] == [narrow, day[-1]]
    for query in ({"line": "xyz"}, {"fold": "1"}):
        service.page(**query).problem(400)


def test_the_console_shows_a_line(world: World, day: list[str], tab: Any) -> None:
    tab.sign_in(world.key())
    (row,) = tab.texts("#grants tbody tr")
    assert "50 renewals" in row
    tab.visit(f"grants/{day[20]}")
    assert day[20][16:] in tab.text(".facts") and day[19][:8] in tab.text(".facts")
    assert [text[:8] for text in tab.texts("#line tbody tr")] == [day[at][:8] for at in (50, 20, 9)]
    tab.visit(f"activity?line={day[20]}&type=receipt")
    assert len(tab.texts("#timeline tbody tr")) == 2
