"""The paths that a command changed: how they are stored, found and counted."""

import csv
import io
import json
import os
import secrets
import shutil
import sqlite3
import time
from contextlib import closing
from urllib.parse import urlencode

import pytest
from hosts_support import records
from support import check_schema, rfc3339, world_on

RUN = "1" * 32


@pytest.fixture(params=["sqlite", "postgres"])
def bare(request, tmp_path):
    yield from world_on(request.param, tmp_path)


on_sqlite = pytest.mark.parametrize("bare", ["sqlite"], indirect=True)


def new_grant(world, *flags):
    return world.inspect(world.mint("--write", "/w", *flags))["id"]


def receipt(grant, **fields):
    common = {"type": "receipt", "grant": grant, "run": RUN, "action": "write"}
    return {**common, "verdict": "allowed", **fields}


def changes(grant, paths, when=None, **fields):
    """The spool's lines. A final slash marks a tree, and `when` gives each path's time."""
    writer = secrets.token_hex(8)
    lines = [f"={writer}" + json.dumps(receipt(grant, use="changed", **fields))]
    for count, path in enumerate(paths):
        second = when[count] if when else int(time.time())
        flag = "t" if path.endswith("/") else " "
        lines.append(f"+{writer}{count:016x}{second:016x}{flag}" + json.dumps(path.rstrip("/")))
    return lines


def plain(grant, **fields):
    return json.dumps(receipt(grant, id=secrets.token_hex(16), time=rfc3339(None), **fields))


def spool(world, grant, lines):
    """Puts a whole file into the spool at once, and waits until it is in the log."""
    made = world.write("made/lines", "".join(f"\n{line}\n" for line in lines))
    made.parent.rename(world.home / "verifier/receipts" / grant)
    world.services[-1].records(limit=1)


def targets(world, *filters):
    return [each["target"] for each in records(world, "--type", "receipt", *filters)]


def pages(world, **query):
    while True:
        reply = world.services[-1].call("GET", "/v1/audit?" + urlencode(query), key=world.key())
        yield reply.expect(200)
        if reply.json["next"] is None:
            return
        query["cursor"] = reply.json["next"]


def installed_paths(count):
    """As a package manager writes them: into many packages at once."""
    top = "/home/alice/work/storefront/packages/web/node_modules"
    return [
        f"{top}/@scope{i % 7}/package-{secrets.token_hex(4)}/dist/esm/internal/operator/m{i}.js.map"
        for i in range(count)
    ]


def test_each_changed_path_is_a_receipt(world):
    grant = new_grant(world)
    odd = '/w/lib/a\n"b"'
    lines = changes(grant, ["/w/src/a.c", "/w/src-old/a.c", "/w/moved/", odd, "/w/caf\\xe9"])
    spool(world, grant, lines)

    (found,) = records(world, "--path", "/w/src", "--action", "write", "--task", "t")
    check_schema("Record", found)
    wanted = dict(action="write", verdict="allowed", use="changed", run=RUN, user="alice")
    assert found.items() >= {**wanted, "target": "/w/src/a.c"}.items() and "changes" not in found
    assert targets(world, "--path", "/w/moved/deep/file") == ["/w/moved"]
    assert targets(world, "--path", "/w/lib") == [odd]
    assert targets(world, "--path", b"/w/caf\xe9") == ["/w/caf\\xe9"]
    for unchanged in "/w/src/b.c", "/w/src/a.c/below", "/w/sr":
        assert targets(world, "--path", unchanged) == []
    assert len({each["id"] for each in records(world) if each["type"] == "receipt"}) == 5
    assert "changed  write /w/src/a.c" in world.remit("audit", "--path", "/w/src").stdout
    table = csv.DictReader(io.StringIO(world.remit("audit", "--csv", "--path", "/w/src").stdout))
    assert [(row["target"], row["use"]) for row in table] == [("/w/src/a.c", "changed")]

    export = world.remit("audit", "export").stdout
    check_schema("Record", json.loads(export.splitlines()[-2]))
    assert export.count('"use":"changed"') == 1
    key = world.remit("audit", "key").stdout.strip()
    world.remit("audit", "verify", "--file", world.write("log.jsonl", export), "--public-key", key)
    world.remit("audit", "verify")


@pytest.mark.parametrize("limit", [1, 3, 7])
def test_pages_end_inside_a_list(world, limit):
    grant = new_grant(world)
    first, second = [[f"/w/{'ab'[i % 2]}/{run}{i}" for i in range(6)] for run in "xy"]
    lines = [*changes(grant, first), plain(grant, action="exit", target="/w/a/end")]
    spool(world, grant, lines + changes(grant, second, run="2" * 32))
    for query, wanted in [
        ({"type": "receipt"}, [*first, "/w/a/end", *second]),
        ({"path": "/w/a"}, first[::2] + second[::2]),
    ]:
        for order, step in ("asc", 1), ("desc", -1):
            found = [page["records"] for page in pages(world, limit=limit, order=order, **query)]
            assert [each["target"] for page in found for each in page] == wanted[::step]
            assert all(len(page) <= limit for page in found)
            assert "path" in query or all(len(page) == limit for page in found[:-1])


def test_each_change_keeps_its_time(world):
    grant = new_grant(world)
    start = int(time.time()) - 100
    times = [start, start + 4, start + 10, start + 11, start + 2]
    spool(world, grant, changes(grant, [f"/w/{i}" for i in range(5)], when=times))
    found = records(world, "--action", "write")
    assert [each["time"] for each in found] == list(map(rfc3339, times))
    period = ("--since", rfc3339(start + 4), "--until", rfc3339(start + 10))
    assert targets(world, *period) == ["/w/1", "/w/2"]
    # Until its end, the run may have changed them again.
    later = ("--path", "/w/0", "--since", rfc3339(start + 50))
    assert targets(world, *later) == ["/w/0"]
    end = receipt(grant, id=RUN, action="exit", target="", time=rfc3339(start + 49))
    spool(world, grant, [json.dumps(end)])
    assert targets(world, *later) == []


def test_an_observed_tree_counts_only_for_reads(world):
    grant = new_grant(world, "--deny-read", "**/.env.*", "--except", "**/.env.example")
    tree = plain(grant, use="ran", target="/w", observed=True)
    spool(world, grant, [tree, *changes(grant, ["/w/a"])])
    assert targets(world, "--action", "write", "--path", "/w/b") == []
    assert targets(world, "--action", "write", "--path", "/w") == ["/w/a"]
    assert "reads not observed" in world.remit("audit", "--path", "/w/b").stdout
    for name, found in ("b", ["/w"]), (".env.example", ["/w"]), (".env.local", []):
        assert targets(world, "--action", "read", "--path", f"/w/{name}") == found
    spool(world, grant, [plain(grant, use="ran", target="/w", run="2" * 32)])
    assert targets(world, "--action", "write", "--path", "/w/b") == ["/w"]


@on_sqlite
def test_an_exception_below_a_denied_directory_is_not_overlooked(world):
    grant = new_grant(world, "--deny-read", "/w/keys", "--except", "/w/keys/public")
    spool(world, grant, [plain(grant, use="ran", target="/w", observed=True)])
    for path, could in ("/w/keys", ["part"]), ("/w/keys/public", ["all"]), ("/w/keys/own", []):
        assert len(targets(world, "--action", "read", "--path", path)) == len(could)
        grants = world.services[-1].grants(could="read", target=path)
        assert [each["could"] for each in grants] == could


def test_a_grant_counts_each_path_once(world):
    grant = new_grant(world, "--write", "/cache")
    lines = changes(grant, ["/w/a", "/w/b", "/cache/c"]) + changes(grant, ["/w/a"], run="2" * 32)
    spool(world, grant, lines + changes(grant, ["/w/.git/config"], exemption="it is inert"))
    detail = json.loads(world.remit("grants", "--json", grant).stdout)
    check_schema("Grant", detail)
    guarded = [{"path": "/w/.git/config", "exemption": "it is inert"}]
    assert detail["changed"] == {"paths": 4, "guarded": guarded, "is_complete": True}
    shown = world.remit("grants", grant).stdout
    assert "write /w: changed (3)" in shown and "write /cache: changed (1)" in shown


def test_a_file_that_is_shipped_twice_is_stored_once(world, service):
    grant = new_grant(world)
    paths = installed_paths(2500)
    service.stop()
    lines = world.write(f"state/verifier/receipts/{grant}/lines", "\n".join(changes(grant, paths)))
    shutil.copytree(lines.parent, lines.parent.with_suffix(".sending"))
    world.start()
    assert targets(world, "--path", "/home") == paths


@on_sqlite
def test_a_path_takes_under_200_bytes(world, service):
    def size():
        with closing(sqlite3.connect(world.home / "service/remit.db")) as store:
            count, each = (store.execute(f"PRAGMA page_{name}") for name in ("count", "size"))
            return count.fetchone()[0] * each.fetchone()[0]

    grant = new_grant(world)
    paths = installed_paths(20000)
    before = size()
    spool(world, grant, changes(grant, paths))
    each = (size() - before) / len(paths)
    print(f"{each:.0f} bytes a path")
    assert min(map(len, paths)) > 110 and 0 < each < 100
    assert targets(world, "--path", os.path.dirname(paths[12345])) == [paths[12345]]


@on_sqlite
def test_a_host_cannot_store_a_bad_list(world, service):
    grant = new_grant(world)
    key = service.add_client("far", "verifier")

    def report(entries, **fields):
        item = json.loads(plain(grant, **{"use": "changed", "target": "/lie", **fields}))
        body = {"receipts": [{**item, "changes": entries}]}
        return service.call("POST", "/v1/receipts", body, key=key).expect(200)["accepted"]

    for entries in [], "0 0 /w", ["0 9 /w"], ["0 0 /w"] * 1001, ["0 0 /" + "x" * 20000]:
        assert report(entries) == 0
    assert report(["0 0 /w"], use="opened") == 0
    assert report(["0 0 /w/" + key[:8], "0 11 " + key[8:]]) == 1
    assert targets(world, "--path", "/w")[1].startswith("/w/[secret]")


@on_sqlite
def test_a_run_is_not_observed_if_its_shipper_drops_changes(world, service):
    item = json.loads(plain(new_grant(world), use="ran", target="/w", observed=True))
    key = service.add_client("old", "verifier")
    service.call("POST", "/v1/receipts", {"receipts": [item]}, key=key).expect(200)
    assert targets(world, "--action", "write", "--path", "/w/a") == ["/w"]


@on_sqlite
def test_a_damaged_list_is_not_hidden_from_a_search(world):
    grant = new_grant(world)
    spool(world, grant, changes(grant, ["/w/a", "/w/b"]))
    world.sql("UPDATE log SET record = replace(record, ' 2 /b', ' 9 /b')")
    assert targets(world, "--path", "/w/b") == ["/w"]
    world.remit("audit", "verify", status=1)


@on_sqlite
def test_the_console_finds_and_counts_changes(world, tab):
    grant = new_grant(world, "--deny-read", "**/.env.*", "--except", "**/.env.example")
    tree = plain(grant, use="ran", target="/w", observed=True)
    spool(world, grant, [tree, *changes(grant, ["/w/src/a.c", "/w/b"])])
    tab.sign_in(world.key(), f"grants/{grant}")
    assert "2 paths" in tab.text(".facts") and "/w ×2" in tab.text("#tree .uses")
    assert "**/.env.* except **/.env.example" in tab.text("#tree .deny")
    tab.visit("access?action=write&path=/w/src")
    assert (tab.text("#did .badge"), tab.text("#did code")) == ("changed", "/w/src/a.c")
