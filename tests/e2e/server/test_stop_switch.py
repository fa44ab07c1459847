"""`remit freeze` and `remit thaw`, and each audience's staleness limit."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent_support import Session
from hosts_support import REVOKED, SQLITE_ONLY, Home, keys, mint, records
from login_support import Laptop, admit, provider, running
from support import check_schema, json_lines, next_second, postgres, wait_until

__all__ = ["provider", "running"]

POLICY = {
    "users": ["*"],
    "audiences": ["local", "laptops", "production"],
    "allow": {"read": ["/"]},
    "approve": {"net": ["deploy.a.test"]},
}
DEPLOY = {"net": ["deploy.a.test"]}
TARGETS = [("--user", "alice"), ("--all",)]


def freeze(world, *flags):
    answer = json.loads(world.remit("freeze", "--json", *flags).stdout)
    check_schema("Freeze", answer)
    return answer


def freezes(world):
    return json_lines(world.remit("freeze", "--json").stdout)


def unheard(answer):
    return [host["name"] for host in answer["unheard"]]


def hosts(world):
    return {row["name"]: row for row in json_lines(world.remit("audit", "hosts", "--json").stdout)}


@pytest.mark.parametrize("target", TARGETS)
def test_a_freeze_revokes_cancels_and_refuses_until_the_thaw(world, service, target):
    key = service.add_client("ci", "harness", policy=POLICY)
    token, others = mint(world), mint(world, user="bob")
    once = {"Idempotency-Key": "once"}
    live = service.mint(key, once).expect(201)["id"]
    expired = service.mint(key, ttl=1).expect(201)["id"]
    waiting, approved = (service.mint(key, allow=DEPLOY).expect(202)["id"] for _ in range(2))
    service.decide(approved, "approve").expect(200)
    next_second()

    answer = freeze(world, *target, "--reason", "a private matter")
    assert answer["cancelled"] == [waiting] and answer["closed"] == 1 and unheard(answer) == []
    assert Home(world).denies(token, REVOKED)
    assert Home(world).allows(others) == (target != ("--all",))
    assert service.mint(key, user="bob").status == (403 if target == ("--all",) else 201)
    for fields in {}, {"allow": DEPLOY}, {"renews": live}, {"renews": expired}, {"headers": once}:
        assert "frozen" in service.mint(key, **fields).problem(403)
    refused = world.remit("mint", "--user", "alice", "--task", "t", "--read", ".", status=1)
    assert "remit thaw" in refused.stderr
    service.decide(waiting, "approve").problem(409)
    for request in waiting, approved:
        assert "private" not in service.collect(request, key).problem(403)

    assert "stays revoked" in world.remit("thaw", *target).stdout and freezes(world) == []
    assert Home(world).allows(mint(world)) and Home(world).denies(token, REVOKED)
    for grant in live, expired:
        assert "was revoked" in service.mint(key, renews=grant).problem(403)
    logged = records(world, "--type", "freeze")
    check_schema("Record", *logged)
    assert [(row["action"], row["by"], row.get("reason")) for row in logged] == [
        ("freeze", "admin", "a private matter"),
        ("thaw", "admin", None),
    ]
    world.remit("audit", "verify")


def test_a_request_that_a_freeze_missed_is_not_approved(world, service):
    """A replica whose clock is ahead takes it for expired, and so does not cancel it."""
    key = service.add_client("ci", "harness", policy=POLICY)
    held = service.mint(key, allow=DEPLOY).expect(202)["id"]
    freeze(world, "--user", "alice")
    world.sql("UPDATE approvals SET state = 'pending'")
    assert "frozen" in service.decide(held, "approve").problem(409)
    assert service.grants() == []


def test_freezes_are_separate_and_outlast_a_restart(world, service):
    first = freeze(world, "--user", "a&b=c é", "--reason", "first\x1b[2J")
    assert "no grant has the user" in first["warnings"][0]
    assert freeze(world, "--user", first["user"], "--reason", "second")["reason"] == first["reason"]
    freeze(world, "--all")
    service.stop()
    service = world.start()
    listed = world.remit("freeze").stdout
    assert "everyone is frozen" in listed and "\x1b" not in listed
    assert "no freeze of the user" in world.remit("thaw", "--user", "bob", status=None).stderr
    assert "several freezes" in world.remit("thaw", status=2).stderr
    assert "a&b=c" in world.remit("thaw", "--all").stderr
    assert (service.mint().status, service.mint(user=first["user"]).status) == (201, 403)
    freeze(world, "--all")
    assert "everyone is still frozen" in world.remit("thaw", "--user", first["user"]).stderr
    assert "thawed everyone" in world.remit("thaw").stdout
    freeze(world, "--user", first["user"])
    assert "thawed a&b=c" in world.remit("thaw").stdout
    assert "nobody is frozen" in world.remit("thaw", status=1).stderr


def test_a_slip_freezes_and_thaws_nobody(world, service):
    freeze(world, "--all")
    bodies = [{}, {"user": ""}, {"user": " "}, {"all": False}, {"all": "true"}, {"user": 1}]
    bodies += [{"user": "a", "all": True}, {"user": "a", "task": "t"}, {"user": world.key()}]
    for body in bodies:
        service.call("POST", "/v1/freezes", body, key=world.key()).problem(400)
    for query in "", "user=", "all=false", "all=true&user=a":
        service.call("DELETE", f"/v1/freezes?{query}", key=world.key()).problem(400)
    for command in "freeze", "thaw":
        for flags in ("--user", ""), ("--user", "a", "--all"), ("alice",), ("--reason", "r"):
            world.remit(command, *flags, status=2)
    assert [row["all"] for row in freezes(world)] == [True]


def test_it_names_the_hosts_that_have_not_heard(world, service, enrolled):
    near, away = enrolled(service, "near", syncs=True), enrolled(service, "away")
    service.add_client("never-enrolled", "verifier")
    token = mint(world)
    said = world.remit("freeze", "--all").stdout
    assert "host away (audience local) has not heard: it may accept tokens until" in said
    wait_until(lambda: unheard(freezes(world)[0]) == ["away"])
    assert near.denies(token, REVOKED) and away.allows(token)
    away.sync_once()
    assert "every host has heard" in world.remit("freeze").stdout and away.denies(token, REVOKED)


def test_no_mint_on_any_replica_outlives_a_freeze(bare):
    bare.database = postgres().create()
    first = bare.start()
    bare.write("second/service/master.key", (bare.home / "service/master.key").read_text())
    second = bare.start("--home", bare.root / "second")

    def mint_until_refused(service):
        while service.mint().status != 403:
            pass

    token = mint(bare)
    with ThreadPoolExecutor() as pool:
        minting = [pool.submit(mint_until_refused, each) for each in (first, second, second)]
        wait_until(lambda: len(first.page().json["grants"]) > 10)
        freeze(bare, "--user", "alice")
        for each in minting:
            each.result()
    assert first.grants(status="active") == []
    wait_until(lambda: unheard(freezes(bare)[0]) == [])
    assert Home(bare, bare.root / "second").denies(token, REVOKED)
    second.call("DELETE", "/v1/freezes?user=alice", key=bare.key()).expect(200)
    first.mint().expect(201)


@pytest.mark.parametrize("service_is_down", [False, True])
def test_a_freeze_ends_a_running_agent(box, service_is_down):
    session = Session(box)
    if service_is_down:
        box.service.stop()
    said = box.remit("freeze", "--all", status=2 if service_is_down else 0).stderr
    assert ("ended 1 sandbox" in said and "run this again" in said) == service_is_down
    session.end(126)


def test_a_person_who_is_refused_ends_no_sandbox(box, provider):
    session = Session(box)
    user = box.service.grants()[0]["user"]
    admit(box.service, provider, "eng", "harness", "eng")
    carol = Laptop(box, "carol")
    carol.env["REMIT_HOME"] = box.home
    carol.log_in()
    for command in "revoke", "freeze":
        assert "(403)" in carol.remit(command, "--user", user, status=1).stderr
        session.run("true")
    carol.remit("logout")
    session.end()


@SQLITE_ONLY
def test_a_freeze_outlasts_an_archive_and_a_restore(world, service):
    world.run("remitdb", "backup", world.root / "backup.db")
    freeze(world, "--user", "alice")
    next_second(), next_second()
    world.run("remitdb", "archive", "--older-than", "1s", world.root / "old.jsonl")
    assert records(world, "--type", "freeze") == []
    world.remit("audit", "verify")
    service.stop()
    assert "kept the freezes" in world.run("remitdb", "restore", world.root / "backup.db").stdout
    assert "frozen" in world.start().mint().problem(403)
    world.remit("audit", "verify")


def test_an_edit_of_the_freezes_is_detected(world):
    freeze(world, "--user", "alice")
    world.sql("UPDATE freezes SET user_name = 'bob'")
    result = world.remit("audit", "verify", status=1)
    said = result.stdout + result.stderr
    assert '"alice" has gone, with no thaw' in said and '"bob" is not in the log' in said


def test_each_audience_has_its_own_limit(bare, enrolled):
    limits = "production=2s", "20m", "laptops=1h"
    service = bare.start(*(f"--stale-after={limit}" for limit in limits))
    wait_until(lambda: 'no audience \\"laptops\\" yet' in service.log.read_text())
    _, env = bare.add_client("ci", "harness", policy=POLICY)
    laptop, server = enrolled(service, "laptop", "laptops"), enrolled(service, "api", "production")
    tokens = [mint(bare, "--audience", name, env=env) for name in ("laptops", "production")]
    assert [home.header().stale_after for home in (server, Home(bare), laptop)] == [2, 1200, 3600]
    for name in "laptops", "production":
        bare.remit("keys", "rotate", "--audience", name)
    bare.remit("keys", "rotate", "--seal")

    wait_until(lambda: server.denies(tokens[1], "revocation list"))
    wait_until(lambda: hosts(bare)["api"]["is_stale"])
    assert laptop.allows(tokens[0]) and not hosts(bare)["laptop"]["is_stale"]
    assert "past its staleness limit" in bare.remit("audit", "hosts").stdout
    check_schema("Host", *hosts(bare).values())
    # A new key waits for a host for as long as that host may be away.
    wait_until(lambda: list(keys(bare, "audience").values()).count("pending") == 1)
    assert "pending" in keys(bare, "seal").values()
    server.start()
    wait_until(lambda: server.allows(tokens[1]) and not hosts(bare)["api"]["is_stale"])


@pytest.mark.parametrize(
    "limits, cause",
    [
        (["ci=1s"], "the least"),
        (["=1m"], "a name is"),
        (["ci=soon"], "--stale-after"),
        (["ci=1m", "ci=2m"], "twice"),
        (["1m", "2m"], "twice"),
    ],
)
def test_a_bad_limit_is_refused(bare, limits, cause):
    assert cause in bare.refusal_to_start(*(f"--stale-after={limit}" for limit in limits))
