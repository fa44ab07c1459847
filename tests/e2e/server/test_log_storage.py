"""Packed receipts and the summaries of large grants: they change no answer, and hide no edit."""

import json
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest
from hosts_support import records
from support import json_lines, postgres, rfc3339, wait_until, world_on

START = 1_800_000_000
RUN = "1" * 32


@pytest.fixture(params=["sqlite", "postgres"])
def bare(request, tmp_path):
    yield from world_on(request.param, tmp_path)


on_sqlite = pytest.mark.parametrize("bare", ["sqlite"], indirect=True)


class Filer:
    """A host that files receipts for one grant, and remembers them."""

    def __init__(self, service, name="far", **request):
        self.service, self.world, self.filed = service, service.world, []
        self.key = service.add_client(name, "verifier")
        self.grant = service.mint(**request).expect(201)["id"]

    def send(self, receipts):
        body = {"receipts": receipts}
        return self.service.call("POST", "/v1/receipts", body, key=self.key).expect(200)

    def file(self, receipts):
        base = dict(type="receipt", grant=self.grant, action="read", verdict="allowed")
        new = [
            {**base, "id": f"{number:032x}", "time": rfc3339(START), **receipt}
            for number, receipt in enumerate(receipts, len(self.filed))
        ]
        for start in range(0, len(new), 2600):
            part = new[start : start + 2600]
            assert self.send(part)["accepted"] == len(part)
        self.filed += new

    def get(self, target):
        return self.service.call("GET", target, key=self.world.key()).expect(200)

    def search(self, query):
        found, page = [], self.get(f"/v1/audit?{query}")
        while found.extend(page["records"]) or page["next"]:
            page = self.get(f"/v1/audit?{query}&cursor={page['next']}")
        return found

    def page(self):
        page = self.get(f"/v1/grants/{self.grant}")
        return page["used"], page["totals"]

    def chart(self, query):
        return self.get(f"/v1/audit/activity?grant={self.grant}&{query}")["buckets"]


def count(world, table):
    query = f"SELECT count(*) FROM {table}"
    if world.database:
        return int(postgres().sql(world.database, query))
    with closing(sqlite3.connect(world.home / "service/remit.db")) as store:
        return store.execute(query).fetchone()[0]


def problems(world):
    lines = json_lines(world.remit("audit", "verify", "--json", status=None).stdout)
    return [(line["seq"], line["problem"]) for line in lines if "problem" in line]


KINDS = [
    dict(target='/w/"café"\\\n😀', use="opened", operation="rename to"),
    dict(target="", agent="", use="", action=""),
    dict(hop="2" * 32, agent="sub", agent_is_claimed=True, verdict="denied", reason="no"),
    dict(action="exec", use="opened", run=RUN, writable=["/w", "/x"], operator=True),
    dict(action="write", use="ran", run=RUN, target="/w", caveats=["deny read /w/a"]),
    dict(action="exit", run=RUN, status=-1),
    dict(action="exit", status=0),
    dict(action="http", sent=2**62, received=0, credential="c", time="0001-01-01T00:00:00Z"),
]


def test_a_receipt_reads_back_as_it_was_sent_and_is_stored_once(world, service):
    host = Filer(service)
    host.file(KINDS)
    assert count(world, "log WHERE source IS NOT NULL") == len(KINDS)
    for sent, kept in zip(host.filed, service.records(type="receipt"), strict=True):
        added = {name: kept[name] for name in ("seq", "hash", "received_at", "user", "task")}
        assert kept == {**sent, **added, "host": "far"}
    assert host.send(host.filed) == {"accepted": 0, "repeated": len(KINDS), "rejected": 0}

    # An id repeats only within a grant, whatever else the receipt says.
    other = {**host.filed[0], "grant": service.mint().expect(201)["id"]}
    again = [other, other, {**other, "run": RUN}, {**other, "time": rfc3339(START + 1)}]
    assert host.send([*again * 100, {}]) == {"accepted": 1, "repeated": 399, "rejected": 1}
    assert problems(world) == []
    key = world.remit("audit", "key").stdout.strip()
    export = world.remit("audit", "export").stdout
    world.remit("audit", "verify", "--file", "-", "--public-key", key, stdin=export)


def test_pages_of_a_grant_a_line_and_a_task_merge_both_forms(world, service):
    host, other = Filer(service, task="t"), Filer(service, "near", task="u")
    for turn in range(3):
        host.file([{}] * 70 + [dict(type="hop", target=f"{turn:032x}")])
        other.file([{}] * 3)
    whole = [record for record in service.records() if record.get("grant") == host.grant]
    for name, value in (("grant", host.grant), ("line", host.grant), ("task", "t")):
        for order, expected in (("asc", whole), ("desc", whole[::-1])):
            assert host.search(f"{name}={value}&order={order}&limit=50") == expected
        (bucket,) = host.get(f"/v1/audit/activity?{name}={value}")["buckets"]
        assert bucket["allowed"] == 210


def test_pages_of_a_line_merge_its_grants(world, service):
    host = Filer(service, task="t")
    renewal = service.call("POST", "/v1/grants", {"renews": host.grant}, key=world.key("harness"))
    grants = [host.grant, renewal.expect(201)["id"]]
    host.file([{"grant": grants[n // 7 % 2]} for n in range(60)])
    for order, step in (("asc", 1), ("desc", -1)):
        found = host.search(f"line={host.grant}&type=receipt&order={order}&limit=10")
        assert [each["id"] for each in found] == [each["id"] for each in host.filed][::step]


def test_an_edit_of_any_column_is_found(world, service):
    host = Filer(service)
    host.file([{**KINDS[2], **KINDS[4], "verdict": "denied"}])
    (receipt,) = service.records(type="receipt")
    world.sql("CREATE TABLE kept AS SELECT * FROM log, log_sources WHERE source = source_id")
    texts = "hash tag once time type grant_id user_name task agent host hop action target"
    edits = [("log", name, "'x'") for name in f"{texts} use_kind verdict run record".split()]
    edits += [("log", name, "NULL") for name in ("once", "grant_id", "task", "run", "source")]
    edits += [("log", "received_at", "received_at + 1"), ("log", "source", "1")]
    edits += [("log", "received_at", f"{sign}9000000000000000000") for sign in "+-"]
    edits += [("log", "record", "' ' || record"), ("log", "once", "once || 'x'")]
    edits += [("log", "record", """replace(record, '{', '{"verdict":"allowed",')""")]
    edits += [
        ("log_sources", f"source_{n}", "'x'") for n in "grant user task agent host hop".split()
    ]
    edits += [("log_sources", "source_claimed", value) for value in "02"]
    for table, name, value in edits:
        where = f"WHERE seq = {receipt['seq']}" if table == "log" else ""
        world.sql(f"UPDATE {table} SET {name} = {value} {where}")
        page = host.get("/v1/audit/verify")
        assert [each["seq"] for each in page["problems"]] == [receipt["seq"]], (name, value)
        world.sql(f"UPDATE {table} SET {name} = (SELECT {name} FROM kept) {where}")
    assert problems(world) == []

    # A later receipt does not take on an edited source.
    world.sql("UPDATE log_sources SET source_user = 'mallory'")
    host.file([KINDS[2]])
    assert service.records(type="receipt")[-1]["user"] == receipt["user"]
    assert [seq for seq, _ in problems(world)] == [receipt["seq"]]


def test_an_empty_column_does_not_pass_for_an_absent_one(world, service):
    body = {"user": "alice"}
    service.call("POST", "/v1/freezes", body, key=world.key()).expect(201)
    (freeze,) = service.records(type="freeze")
    where = f"WHERE seq = {freeze['seq']}"
    for name in ("once", "task", "use_kind"):
        world.sql(f"UPDATE log SET {name} = '' {where}")
        assert [seq for seq, _ in problems(world)] == [freeze["seq"]], name
        world.sql(f"UPDATE log SET {name} = NULL {where}")
    # This hides the record from the check of the freezes.
    world.sql(f"UPDATE log SET grant_id = '' {where}; DELETE FROM freezes")
    assert [seq for seq, _ in problems(world)] == [freeze["seq"]]


@on_sqlite
def test_bytes_that_are_no_text_are_reported_and_stop_no_receipt(world, service):
    host, junk = Filer(service), "CAST(x'ff' AS TEXT)"
    host.file([{}] * 2)
    first, second = [record["seq"] for record in service.records(type="receipt")]
    world.sql(f"UPDATE log SET target = {junk} WHERE seq = {first}")
    host.file([{"agent": "later"}] * 2500)
    assert [seq for seq, _ in problems(world)] == [first]
    world.sql(f"UPDATE log_sources SET source_host = {junk} WHERE source_agent IS NULL")
    host.file([{}])
    assert [seq for seq, _ in problems(world)] == [first, second]
    assert host.page()[1]["allowed"] == len(host.filed)


@on_sqlite
@pytest.mark.parametrize("size, fields", [(2500, {}), (50, {"use": "changed"})])
def test_a_page_of_rows_that_ends_at_number_zero_is_not_read_forever(world, service, size, fields):
    host = Filer(service)
    host.file([fields] * size)
    world.sql(f"UPDATE log SET seq = seq - {count(world, 'log')} WHERE type = 'receipt'")
    assert host.page()[1]["denied"] == 0 and problems(world)


@pytest.mark.parametrize("bare", ["postgres"], indirect=True)
def test_absent_fields_make_no_new_prepared_statements(world, service):
    world.sql(
        "CREATE TABLE seen (statements BIGINT);"
        " CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO seen"
        " SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'INSERT INTO log (t%';"
        " RETURN NULL; END $$; CREATE TRIGGER notes AFTER INSERT ON log EXECUTE FUNCTION note()"
    )
    host, chance = Filer(service), random.Random(1)
    host.file([chance.choice([{}, {"use": "opened"}, {"target": "/w"}]) for _ in range(640)])
    assert count(world, "seen WHERE statements = 1") >= 10 and problems(world) == []


def varied(number, spread):
    chance = random.Random(number)
    kinds = [{}] * 6 + [dict(verdict="denied"), dict(use="handed"), dict(action="close")]
    kinds += [dict(action="write", use="ran", run=RUN), dict(hop="2" * 32, use="checked")]
    when = rfc3339(START + chance.randrange(spread))
    return {"target": f"/w/{chance.randrange(700)}", "time": when, **chance.choice(kinds)}


def is_charted(receipt):
    return receipt["action"] != "close" and receipt.get("use") != "ran"


def is_action(receipt):
    return is_charted(receipt) and receipt.get("use") != "handed"


def expected_page(receipts):
    uses = {}
    for receipt in receipts:
        use = {k: receipt[k] for k in ("hop", "action", "target", "use", "verdict") if k in receipt}
        use = uses.setdefault(json.dumps(use), {**use, "count": 0, "last": ""})
        use.update(count=use["count"] + 1, last=max(use["last"], receipt["time"]))
    ranked = sorted(uses.values(), key=lambda use: (use["verdict"] != "denied", not is_action(use)))
    kept = set(map(id, ranked[:1000]))
    totals = Counter(receipt["verdict"] for receipt in receipts if is_action(receipt))
    return [use for use in uses.values() if id(use) in kept], dict(totals)


def expected_chart(receipts, length, since="", until="9"):
    buckets = {}
    for receipt in sorted(filter(is_charted, receipts), key=lambda each: each["time"]):
        if since <= receipt["time"] <= until:
            start = receipt["time"][:length] + "0000-00-00T00:00:00Z"[length:]
            bucket = buckets.setdefault(start, {"time": start, "allowed": 0, "denied": 0})
            bucket[receipt["verdict"]] += 1
    return list(buckets.values())


def test_a_summary_changes_no_answer(world, service):
    host, middle = Filer(service), rfc3339(START + 3630)
    # Before a summary; with one; with receipts after it; renewed; and with too many minutes.
    for size, spread in ((2400, 7200), (200, 7200), (100, 7200), (450, 7200), (2600, 10**6)):
        host.file([varied(len(host.filed) + n, spread) for n in range(size)])
        assert count(world, "log_summaries") == (len(host.filed) >= 2500)
        assert host.page() == expected_page(host.filed)
        for bucket, length in (("minute", 16), ("hour", 13), ("day", 10)):
            assert host.chart(f"bucket={bucket}") == expected_chart(host.filed, length)
        assert host.chart(f"since={middle}") == expected_chart(host.filed, 13, since=middle)
        assert host.chart(f"until={middle}") == expected_chart(host.filed, 13, until=middle)
    assert count(world, "log_summaries WHERE seq = (SELECT max(seq) FROM log)") == 1
    assert problems(world) == []


@on_sqlite
def test_a_wrong_summary_is_reported_and_never_shown(world, service):
    host = Filer(service)
    host.file([{"target": "/w"}] * 2500)
    right, wrong = host.page(), [
        (None, f"the summary of grant {host.grant} disagrees with the log")
    ]
    world.sql("CREATE TABLE kept AS SELECT * FROM log_summaries")
    restore = "DELETE FROM log_summaries; INSERT INTO log_summaries SELECT * FROM kept"
    for edit in ("summary = replace(summary, '/w', '/x')", "seq = seq + 1", "seq = -1"):
        world.sql(f"{restore}; UPDATE log_summaries SET {edit}")
        assert host.page() == right and problems(world) == wrong
    world.sql("DELETE FROM log_summaries")
    assert host.page() == right and problems(world) == []

    # A row that is edited while a summary is made, and put back, is not counted as edited.
    where = f"WHERE seq = {service.records(type='receipt')[9]['seq']}"
    world.sql(f"UPDATE log SET target = '/x' {where}")
    host.file([{"target": "/w"}])
    world.sql(f"UPDATE log SET target = '/w' {where}")
    assert [(use["target"], use["count"]) for use in host.page()[0]] == [("/w", 2501)]

    # One that is hidden meanwhile is missed, and that is reported.
    world.sql(f"UPDATE log SET grant_id = 'hidden' {where}")
    host.file([{"target": "/w"}])
    world.sql(f"UPDATE log SET grant_id = '{host.grant[:8]}' {where}")
    assert problems(world) == wrong


@on_sqlite
def test_sources_and_summaries_move_and_leave_with_their_records(world, service):
    host = Filer(service, ttl=1)
    host.file([{"target": "/w"}] * 2500)
    page = host.page()
    service.stop()
    world.database = postgres().create()
    world.run("remitdb", "move", world.database)
    host.service = service = world.start()
    assert host.page() == page and host.send(host.filed[:2])["repeated"] == 2
    filed = time.time()
    live = Filer(service, "near")
    live.file([{}])
    wait_until(lambda: time.time() > filed + 3)
    world.run("remitdb", "archive", "--db", world.database, "--older-than", "1s", "1.jsonl")
    assert (count(world, "log_sources"), count(world, "log_summaries")) == (1, 0)
    assert len(records(world, "--type", "receipt")) == 1 and problems(world) == []


@on_sqlite
@pytest.mark.parametrize("size", [3, 4000])
def test_a_spool_is_kept_until_its_last_batch_is_stored(world, service, size):
    grant = service.mint().expect(201)["id"]
    base = dict(type="receipt", grant=grant, time=rfc3339(START), verdict="allowed", action="read")
    ids = [f"{number:032x}" for number in range(size)]
    lines = [json.dumps({**base, "id": id, "target": id, "reason": "x" * 300}) for id in ids]
    world.sql(
        f"CREATE TRIGGER fails BEFORE INSERT ON log WHEN NEW.target = '{ids[-1]}'"
        " BEGIN SELECT RAISE(ABORT, 'no'); END"
    )
    made = world.write("made/lines", "\n".join(lines) + "\n")
    made.parent.rename(world.home / "verifier/receipts" / grant)
    service.records(limit=1)
    assert count(world, "log WHERE type = 'receipt'") in range(size > 3, size)
    world.sql("DROP TRIGGER fails")
    assert [record["id"] for record in records(world, "--type", "receipt")] == ids
