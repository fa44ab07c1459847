"""Searching the log, the admin's question, and proving that the log is whole."""

import csv
import hashlib
import io
import json
import secrets
import select
import subprocess
import time
from datetime import timedelta

import pytest
from hosts_support import records
from stand_in import stand_in
from support import PATIENCE, check_schema, encode, json_lines, rfc3339


def at(**offset):
    return rfc3339(time.time() + timedelta(**offset).total_seconds())


class Host:
    """Files receipts as a tool host does, so that a test can choose their times and targets."""

    def __init__(self, service):
        self.service = service
        self.key = service.add_client("far", "verifier", audience="local")
        self.grant = service.mint(user="carol", task="far", ttl=3600).expect(201)["id"]

    def report(self, *receipts, **fields):
        base = dict(type="receipt", grant=self.grant, time=at(), action="write", verdict="allowed")
        filled = [{**base, "id": secrets.token_hex(16), **receipt} for receipt in receipts]
        body = {"receipts": filled, **fields}
        counts = self.service.call("POST", "/v1/receipts", body, key=self.key).expect(200)
        assert counts["accepted"] == len(receipts)


def test_filters(world, service):
    first = world.mint("--agent", "coder", "--write", "/w", task="one")
    second = world.mint("--agent", "tester", "--read", "/w", user="bob", task="two")
    world.verdict(first, "write", "/w/a")
    world.verdict(world.attenuate(first, "--agent", "alias"), "read", "/w/b")
    world.verdict(second, "write", "/w/c")
    records(world)
    Host(service).report({"target": "/w/d", "time": "2020-01-02T23:00:00Z"})
    for flags, names in [
        ([], "abcd"),
        (["--user", "bob"], "c"),
        (["--task", "one"], "ab"),
        (["--agent", "coder"], "ab"),
        (["--agent", "alias"], "b"),
        (["--grant", world.inspect(second)["id"]], "c"),
        (["--host", "far"], "d"),
        (["--action", "read"], "b"),
        (["--path", "/w/a"], "a"),
        (["--verdict", "denied"], "c"),
        (["--since", "1h"], "abc"),
        (["--since", "2020-01-02", "--until", "2020-01-02"], "d"),
        (["--until", "2020-01-02T22:59:59Z"], ""),
        (["--user", "alice", "--action", "write"], "a"),
    ]:
        found = records(world, "--type", "receipt", *flags)
        assert sorted(record["target"][-1] for record in found) == list(names), flags
    shown = world.remit("audit", "--task", "one", "--type", "receipt").stdout
    assert "alias (claimed)" in shown and "coder (claimed)" not in shown


def test_a_filter_that_can_match_nothing_is_refused(world):
    for flags in (["--verdict", "deny"], ["--action", "wrote"], ["--grant", "0123abcd"]):
        assert "expected" in world.remit("audit", *flags, status=2).stderr
    assert "later" in world.remit("audit", "--since", "1h", "--until", "2h", status=2).stderr


def test_follow_prints_each_new_record_once(world):
    token = world.mint("--read", "/w")
    command = ["remit", "audit", "--follow", "--json", "--type", "receipt"]
    with subprocess.Popen(command, 0, env=world.environment(), stdout=subprocess.PIPE) as child:
        try:
            for path in ("/w/a", "/w/b", "/w/c"):
                world.verdict(token, "read", path)
                assert select.select([child.stdout], [], [], PATIENCE)[0]
                assert json.loads(child.stdout.readline())["target"] == path
        finally:
            child.kill()


def test_csv_is_safe_in_a_spreadsheet(world, service):
    cells = {formula: "'" + formula for formula in ("=1+1", "+1", "-1", "@SUM(1)", " =1")}
    cells |= {"\t=1": "\\u0009=1", "a\n=1": "a\\u000a=1", 'a",=1': 'a",=1', "café": "café"}
    Host(service).report(*({"target": text, "status": 3} for text in cells))
    rows = list(csv.DictReader(io.StringIO(world.remit("audit", "--csv", "--host", "far").stdout)))
    assert [row["target"] for row in rows] == list(cells.values())
    assert {(row["user"], row["status"]) for row in rows} == {("carol", "3")}


def test_requests_and_tunnels_keep_their_details(world, service):
    host = Host(service)
    request = dict(action="http", target="GET https://a.test/x", credential="forge", status=404)
    filed = [
        dict(action="net", target="a.test:443", use="opened", inspected=True),
        dict(request, use="opened", sent=1, received=2**40),
        dict(action="close", target="b.test:443", sent=3, received=4),
    ]
    host.report(*filed)
    stored = records(world, "--host", "far")
    check_schema("Record", *stored)
    assert all(sent.items() <= kept.items() for sent, kept in zip(filed, stored, strict=True))
    shown = world.remit("audit", "--host", "far").stdout
    assert "a.test:443, each request checked" in shown
    assert f"/x, with credential forge, 1 bytes sent, {2**40} bytes received" in shown
    assert "status 404" in world.remit("audit", "--action", "http").stdout
    table = world.remit("audit", "--csv", "--action", "close").stdout
    assert [(row["sent"], row["received"]) for row in csv.DictReader(io.StringIO(table))] == [
        ("3", "4")
    ]
    grant = service.call("GET", f"/v1/grants/{host.grant}", key=world.key()).expect(200)
    assert grant["totals"] == {"allowed": 2, "denied": 0}


def test_a_call_keeps_its_constrained_arguments(world):
    token = world.mint("--tool", json.dumps({"name": "a/b", "args": {"n": {"max": 3}}}))
    assert world.verdict(token, "tool", "a/b", '{"n":0.1,"body":"private"}') == "ok"
    assert [record["arguments"] for record in records(world, "--action", "tool")] == ['{"n":0.1}']
    assert 'tool a/b {"n":0.1}' in world.remit("audit").stdout


def could(world, *question):
    grants = json_lines(world.remit("grants", "--json", "--could", *question).stdout)
    return {grant["task"]: grant["could"] for grant in grants}


def test_who_could(world, service):
    for task, allow, deny in [
        ("above", {"write": ["/w"]}, {}),
        ("below", {"write": ["/w/prod/logs"]}, {}),
        ("beside", {"write": ["/w/prod2"]}, {}),
        ("reader", {"read": ["/w/prod"]}, {}),
        ("denied", {"write": ["/w"]}, {"write": ["/w/prod"]}),
        ("hidden", {"write": ["/w"]}, {"read": ["**/prod"]}),
        ("holed", {"write": ["/w/prod"]}, {"write": ["/w/prod/logs"]}),
        ("named", {"write": ["/w/prod/.git/config"]}, {}),
        ("wide", {"net": ["*"], "exec": ["*"], "tool": ["db/*"]}, {"exec": ["git push"]}),
        ("narrow", {"net": ["a.test", "127.0.0.1"], "exec": ["git push origin"]}, {}),
    ]:
        service.mint(task=task, allow=allow, deny=deny).expect(201)
    service.mint(task="refused", allow={"write": ["/w"]}, ttl=10**6).problem(403)
    writers = dict(above="all", below="part", holed="part", named="part")
    for question, answer in [
        (["write", "/w/prod"], writers),
        (["write", "/w/prod", "--status", "all"], writers),
        (["write", "/w/prod/logs/today"], dict(above="all", below="all")),
        (["write", "/w/prod/.git/config"], dict(named="all")),
        (["read", "/w/prod/x"], dict.fromkeys(["above", "reader", "denied", "holed"], "all")),
        (["net", "a.test:443"], dict(wide="all", narrow="all")),
        (["net", "127.0.0.1:443"], dict(narrow="all")),
        (["exec", "git push"], dict(narrow="part")),
        (["tool", "db/drop"], dict(wide="all")),
    ]:
        assert could(world, *question) == answer, question


def test_who_could_in_a_period(world, service):
    for task, ttl in [("short", 600), ("long", 7200), ("revoked", 7200)]:
        grant = service.mint(task=task, ttl=ttl, allow={"write": ["/w"]}).expect(201)["id"]
    world.remit("revoke", grant)
    for since, until, tasks in [
        (-60, -30, set()),
        (-30, 1, {"short", "long", "revoked"}),
        (5, 6, {"short", "long"}),
        (60, 70, {"long"}),
        (180, 190, set()),
    ]:
        period = ("--since", at(minutes=since), "--until", at(minutes=until))
        assert could(world, "write", "/w/prod", *period).keys() == tasks


def test_who_did_gives_no_false_all_clear(world, service):
    host = Host(service)
    found = [
        {"target": "/w/prod", "use": "checked"},
        {"target": "/w/prod/a", "use": "opened"},
        {"target": "/w", "use": "ran"},
        {"target": "/", "use": "ran"},
        {"target": "/w", "use": "checked"},
        {"target": "/w", "use": "opened", "operation": "rename from"},
    ]
    others = [
        {"target": "/w/prod2", "use": "ran"},
        {"target": "/w/pro", "use": "ran"},
        {"target": "/w", "use": "opened", "operation": "mkdir"},
        {"target": "/w/prod", "use": "checked", "action": "exec"},
    ]
    assert "from far may be missing" in world.remit("audit", "--path", "/w/prod").stdout
    host.report(*found, *others, complete_until="2020-01-01T00:00:00Z")
    listed = records(world, "--path", "/w/prod/")
    assert [(r["target"], r["use"]) for r in listed] == [(r["target"], r["use"]) for r in found]
    assert len(records(world, "--path", "/")) == len(found + others) - 1
    shown = world.remit("audit", "--path", "/w/prod").stdout
    for words in ("opened", "only checked", "not observed", "far are complete until 2020-01-01"):
        assert words in shown

    # A run whose end never arrived lasts as long as its grant.
    assert len(records(world, "--path", "/w/prod", "--since", at(minutes=30))) == 2
    assert records(world, "--path", "/w/prod", "--since", at(minutes=90)) == []


def chain_hash(previous, text):
    fields = (b"remit log v1", previous.encode(), text.encode())
    return hashlib.sha256(b"".join(len(f).to_bytes(4, "big") + f for f in fields)).hexdigest()


def rehash(chain):
    """What anyone can do, by the documented format."""
    previous = ""
    for record in chain:
        del record["hash"]
        text = json.dumps(record, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        record["hash"] = previous = chain_hash(previous, text)
        yield text, record["hash"], record["seq"]


class Log:
    """Ends with a grant, its revocation and four receipts, the second of which is record `n`."""

    def __init__(self, world, service):
        self.world = world
        host = Host(service)
        self.grant = host.grant
        world.remit("revoke", host.grant)
        host.report(*({"target": f"/w/café/{name}"} for name in "abcd"))
        self.checkpoint = world.write("checkpoint", world.remit("audit", "checkpoint").stdout)
        self.export = json_lines(world.remit("audit", "export").stdout)
        self.n = self.export[-4]["seq"]

    def edit(self, statement):
        self.world.sql(statement.replace("{n}", str(self.n)))

    def problems(self, *flags):
        result = self.world.remit("audit", "verify", "--json", *flags, status=1)
        return [(line["seq"], line["problem"]) for line in json_lines(result.stdout)]


@pytest.fixture
def log(world, service):
    return Log(world, service)


SWAP = (
    "UPDATE log SET seq = -1 WHERE seq = {n}; UPDATE log SET seq = {n} WHERE seq = {n} + 1;"
    "UPDATE log SET seq = {n} + 1 WHERE seq = -1"
)
GRANT = "WHERE type = 'grant'"
COPY = (
    "INSERT INTO grants (seq, id, client_id, request, created_at)"
    " SELECT 99, 'f00d', client_id, request, 1 FROM grants"
)


@pytest.mark.parametrize(
    "statement, offset, words",
    [
        ("UPDATE log SET target = '/elsewhere' WHERE seq = {n}", 0, "edited"),
        ("DELETE FROM log WHERE seq = {n}", 1, "missing before it"),
        (SWAP, 0, "edited"),
        (f"UPDATE log SET record = replace(record, '/w', '/x') {GRANT}", -3, "edited"),
        (f"UPDATE log SET record = 'junk' {GRANT}", -3, "edited"),
        (SWAP.replace("{n}", "({n} - 3)"), -3, "moved"),
        (f"UPDATE log SET target = '/elsewhere' {GRANT}", -3, "column"),
        (f"UPDATE log SET run = 'f00d' {GRANT}", -3, "column"),
        (f"UPDATE log SET user_name = NULL {GRANT}", -3, "column"),
        (f"UPDATE log SET user_name = CAST(user_name AS BLOB) {GRANT}", -3, "column"),
        (f"UPDATE log SET user_name = user_name || char(0) {GRANT}", -3, "column"),
        ("UPDATE log_sources SET source_user = CAST(source_user AS BLOB)", -1, "edited"),
        ("UPDATE grants SET user_name = CAST(user_name AS BLOB)", -3, "disagrees"),
        ("UPDATE grants SET request = replace(request, '/w/app', '/w')", -3, "disagrees"),
        ("UPDATE grants SET expires_at = 1", -3, "disagrees"),
        ("DELETE FROM grants", -3, "is missing"),
        (COPY, None, "f00d is not in the log"),
        ("UPDATE feed SET revoked_at = 1 WHERE grant_id IS NOT NULL", -2, "disagrees"),
        ("DELETE FROM feed WHERE grant_id IS NOT NULL", -2, "is missing"),
        (
            "INSERT INTO feed (seq, grant_id, hop_id) VALUES (9, 'f00d', '')",
            None,
            "revocation of grant",
        ),
    ],
)
def test_verify_locates_a_change(log, statement, offset, words):
    if log.world.database and ("BLOB" in statement or "char(0)" in statement):
        pytest.skip("only SQLite lets a text column hold that")
    log.edit(statement)
    seq, problem = log.problems()[0]
    assert seq == (None if offset is None else log.n + offset) and words in problem


def test_a_rewritten_chain_is_found_and_never_signed(log):
    chain = log.export[:-1]
    chain[log.n - 1]["target"] = "/elsewhere"
    log.edit("UPDATE log SET target = '/elsewhere' WHERE seq = {n}")
    for _, hash, seq in list(rehash(chain))[log.n - 1 :]:
        log.edit(f"UPDATE log SET hash = '{encode(bytes.fromhex(hash))}' WHERE seq = {seq}")
    problems = log.problems()
    assert [seq for seq, _ in problems] == [log.n, log.n + 1, log.n + 2]
    assert all("rewritten" in problem for _, problem in problems)
    assert "will not sign" in log.world.remit("audit", "checkpoint", status=None).stderr


def test_only_a_checkpoint_shows_a_cut_tail(log, world, service):
    kept = ("--checkpoint", log.checkpoint)
    assert f"verified {log.n + 2} records" in world.remit("audit", "verify", *kept).stdout
    log.edit("DELETE FROM log WHERE seq > {n}")
    assert "only a kept checkpoint" in world.remit("audit", "verify").stdout
    assert "tail was cut" in log.problems(*kept)[0][1]
    for _ in range(3):
        service.mint().expect(201)
    assert [seq for seq, _ in log.problems(*kept)] == [log.n + 2]


def test_verify_goes_on_across_pages(log, service):
    log.world.remit("client", "remove", "far")
    host = Host(service)
    host.report(*[{"target": "/w"}] * 2100)
    log.world.remit("audit", "verify", "--checkpoint", log.checkpoint)
    log.edit("DELETE FROM log WHERE seq = 2001")
    assert [seq for seq, _ in log.problems()] == [2002]


def test_an_export_is_verified_offline(log, world, service):
    key = ("--public-key", world.remit("audit", "key").stdout.strip())
    service.stop()
    lines = [json.dumps(record) for record in log.export]
    n, away = log.n, {"REMIT_HOME": world.root / "nowhere"}

    for start, end in [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\n\n")]:
        path = world.write("export", start + end.join(lines))
        kept = world.write("kept", start + log.checkpoint.read_text().strip() + end)
        for trust in (key, ("--checkpoint", kept)):
            result = world.remit("audit", "verify", "--file", path, *trust, env=away)
            assert f"verified {n + 2} records" in result.stdout

    forged = json_lines("\n".join(lines[:-1]).replace("/b", "/x"))
    head = list(rehash(forged))[-1][1]
    forged = [json.dumps(record) for record in forged]
    resigned = json.dumps({"checkpoint": {**log.export[-1]["checkpoint"], "hash": head}})
    for changed, seq, words in [
        ([*lines[: n - 1], lines[n - 1].replace("/b", "/x"), *lines[n:]], n, "edited"),
        (lines[: n - 1] + lines[n:], n + 1, "removed"),
        ([*lines[: n - 1], lines[n], lines[n - 1], *lines[n + 1 :]], n + 1, "reordered"),
        ([*lines[:n], "\0" + lines[0], *lines[n:]], None, f"line {n + 1} is no record"),
        (lines[:-2] + lines[-1:], n + 2, "tail was cut"),
        (lines[:-2], None, "no checkpoint signs"),
        ([], None, "no checkpoint signs"),
        (forged + lines[-1:], n + 2, "rewritten"),
        (forged + [resigned], None, "signature is wrong"),
    ]:
        found = log.problems("--file", world.write("export", "\n".join(changed)), *key)[0]
        assert found[0] == seq and words in found[1]


def test_where_the_log_starts_comes_with_its_first_records(bare):
    """Asked for apart, the two would disagree whenever an archive was made in between."""
    page = {"archived": {"seq": 7}, "records": [{"seq": 8}], "next": None}
    with stand_in(bare, {"/v1/audit": page, "/v1/audit/checkpoint": {"seq": 8}}) as (env, calls):
        found = bare.remit("audit", "--json", env=env)
        exported = json_lines(bare.remit("audit", "export", env=env).stdout)
    assert json_lines(found.stdout) == page["records"] and "records 1 to 7" in found.stderr
    assert exported == [{"archived": {"seq": 7}}, {"seq": 8}, {"checkpoint": {"seq": 8}}]
    assert [path for _, path, _ in calls] == ["/v1/audit", "/v1/audit/checkpoint", "/v1/audit"]
