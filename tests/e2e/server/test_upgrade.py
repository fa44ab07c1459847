"""Databases of the first schema and of the release open whole, or stay as they were."""

import hashlib
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support import SOURCE, encode, json_lines, postgres, wait_until, world_on

RELEASE = SOURCE / "tests/compat/0.1"
# Each of the release's searches and counts of the log names this column.
RELEASED_SEARCH = "SELECT count(use_made) FROM log"
KEPT = {"type", "id", "grant", "time", "action", "target", "use", "verdict"}
FIRST_TOKEN_SHA256 = "0136cb95f09a10a47eaad5f87d57fda992e6df2dd81b746210929b2ac0dfb60f"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def restore(world):
    """Gives its clients new keys, and returns them with the hashes of its log."""
    world.write("state/service/master.key", encode(bytes(range(32))))
    keys = {name: "remit_key_" + encode(name.encode().ljust(32)) for name in ("admin", "ci")}
    with closing(sqlite3.connect(world.home / "service/remit.db")) as database, database:
        database.executescript(Path(__file__).with_name("store_v1.sql").read_text())
        for name, key in keys.items():
            database.execute("UPDATE clients SET key_hash = ? WHERE name = ?", [sha256(key), name])
        hashes = [hash for (hash,) in database.execute("SELECT hash FROM log ORDER BY seq")]
    world.write("state/keys/admin.key", keys["admin"])
    return keys["ci"], hashes


def test_version_1(bare):
    key, hashes = restore(bare)
    service = bare.start()
    assert [record["hash"] for record in service.records()] == hashes and len(hashes) == 8
    bare.remit("audit", "verify")
    old = service.grants(status="all")
    assert [grant["task"] for grant in old] == ["refused", "revoked", "kept"]
    assert [grant["status"] for grant in old[:2]] == ["refused", "revoked"]
    assert {grant["policy_version"] for grant in old} == {None}
    repeated = service.mint(key, {"Idempotency-Key": "first"}, task="kept").expect(201)
    assert sha256(repeated["token"]) == FIRST_TOKEN_SHA256

    held = service.mint(key, allow={"net": ["deploy.a.test"]}).expect(202)
    assert held["policy_version"] == 1
    service.decide(held["id"], "approve").expect(200)
    token = service.collect(held["id"], key).expect(201)["token"]
    assert bare.verdict(token, "net", "deploy.a.test") == "ok"
    policy = {"users": ["*"], "allow": {"read": ["/w/app"]}}
    assert service.set_policy("ci", policy).expect(200)["version"] == 2
    bare.remit("audit", "verify")


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, tmp_path):
    for world in world_on(request.param, tmp_path):
        shutil.copytree(RELEASE / "state", world.home, ignore=shutil.ignore_patterns("lines"))
        if world.database:
            postgres().sql(world.database, (RELEASE / "postgres.sql").read_text())
        yield world


def number(world, query):
    if world.database:
        return int(postgres().sql(world.database, query))
    with closing(sqlite3.connect(world.home / "service/remit.db")) as database:
        return database.execute(query).fetchone()[0]


def verify_released_records(world):
    world.remit("audit", "verify", "--checkpoint", RELEASE / "checkpoint.json")
    old = json_lines((RELEASE / "export.jsonl").read_text())[:-1]
    assert json_lines(world.remit("audit", "export").stdout)[: len(old)] == old
    return old


def test_old_and_new_receipts_make_one_log(released):
    service = released.start()
    old = next(record for record in verify_released_records(released) if "verdict" in record)
    grant, key = old["grant"], service.add_client("new", "verifier")
    before = service.records(grant=grant, type="receipt")
    # Enough for a summary, which then counts rows of both forms.
    for start in (0, 1300):
        fresh = [{**old, "id": f"{n:032x}"} for n in range(start, start + 1300)]
        slim = [{k: v for k, v in each.items() if k in KEPT} for each in (old, *fresh)]
        counts = service.call("POST", "/v1/receipts", {"receipts": slim}, key=key).expect(200)
        assert counts == {"accepted": 1300, "repeated": 1, "rejected": 0}
    assert number(released, "SELECT count(*) FROM log_summaries") == 1
    for query in ({"grant": grant}, {"task": old["task"]}, {"line": grant}, {"user": old["user"]}):
        found = [
            each for each in service.records(type="receipt", **query) if each["grant"] == grant
        ]
        assert found[: len(before)] == before and found[len(before)]["id"] == "0" * 32
    page = service.call("GET", f"/v1/grants/{grant}", key=released.key()).expect(200)
    assert sum(use["count"] for use in page["used"]) == len(before) + 2600
    verify_released_records(released)


@contextmanager
def stalled_migration(world):
    """Yields a condition that holds once a migration has begun and cannot end."""
    if not world.database:
        with closing(sqlite3.connect(world.home / "service/remit.db")) as reader:
            reader.executescript("PRAGMA journal_mode = DELETE; BEGIN; SELECT count(*) FROM log")
            yield (world.home / "service/remit.db-journal").exists
        return
    command = [postgres().programs / "psql", "-XqAt", "-d", world.database]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as psql:
        psql.stdin.write(b"BEGIN; SELECT count(*) FROM log;\n")
        psql.stdout.readline()
        yield lambda: number(world, "SELECT count(*) FROM pg_locks WHERE NOT granted") > 0


def test_a_migration_that_is_killed_loses_nothing(released):
    command = ["remitd", "--listen", "127.0.0.1:0"]
    command += ["--db", released.database] if released.database else []
    with stalled_migration(released) as has_stalled:
        with subprocess.Popen(command, env=released.environment()) as service:
            try:
                # SQLite gives up by itself after some seconds.
                wait_until(lambda: has_stalled() or service.poll() is not None)
            finally:
                service.kill()
    assert number(released, "SELECT max(version) FROM migrations") == 4
    assert number(released, RELEASED_SEARCH) > 0
    released.start()
    verify_released_records(released)
    # An older replica must fail, and not answer without the receipts that it cannot read.
    with pytest.raises((sqlite3.OperationalError, RuntimeError), match="use_made"):
        number(released, RELEASED_SEARCH)
