"""Which hosts a search waits for, and which lists of changes a grant's page reads."""

import re
import time
from urllib.parse import urlencode

from support import rfc3339
from test_changes import bare, changes, new_grant, spool

__all__ = ["bare"]


def silent(world, **query):
    page = world.services[-1].call("GET", "/v1/audit?" + urlencode(query), key=world.key())
    warnings = " ".join(page.expect(200).get("warnings", []))
    return set(re.findall(r"from (\S+) may be missing", warnings)) & {"laptop", "builder"}


def test_a_search_waits_only_for_the_hosts_of_its_grants(world, service):
    keys = {
        name: service.add_client(name, "verifier", audience=f"{name}s")
        for name in ("laptop", "builder")
    }
    grant = service.mint(task="build", user="bob", audience="builders").expect(201)["id"]
    service.mint(task="edit", audience="laptops").expect(201)
    assert silent(world) == silent(world, action="write") == {"laptop", "builder"}
    for query in ({"task": "build"}, {"user": "bob"}, {"grant": grant}, {"line": grant}):
        assert silent(world, **query) == {"builder"}, query
    assert silent(world, task="edit") == {"laptop"}
    assert silent(world, task="edit", host="builder") == silent(world, task="none") == set()

    # The laptop fell asleep long after the task had ended.
    now = int(time.time())
    world.sql(f"UPDATE grants SET expires_at = {now - 7200} WHERE task = 'edit'")
    report = {"complete_until": rfc3339(now - 3600)}
    service.call("POST", "/v1/receipts", report, key=keys["laptop"]).expect(200)
    assert silent(world, task="edit") == set()
    assert silent(world, task="edit", verdict="denied") == {"laptop"}
    assert silent(world, task="edit", since=rfc3339(now - 60)) == {"laptop"}


def test_a_large_grants_page_reads_each_list_once(world, service):
    def counts():
        page = service.call("GET", f"/v1/grants/{grant}", key=world.key()).expect(200)
        uses = {use["target"]: use["count"] for use in page["used"]}
        return page["changed"]["paths"], page["changed"]["is_complete"], uses

    grant = new_grant(world, "--write", "/cache")
    spool(world, grant, changes(grant, ["/w/first", *(f"/w/{i}" for i in range(2999))]))
    assert counts() == (3000, True, {"/w": 3000})
    # Reading that list again would find it damaged.
    world.sql("UPDATE log SET record = replace(record, ' 0 /w/first', ' 9 /w/first')")
    spool(world, grant, changes(grant, ["/w/7", "/w/new", "/cache/a"], run="2" * 32))
    assert counts() == (3002, True, {"/w": 3001, "/cache": 1})
    # As after a restore, the last record that was counted is now another.
    world.sql("UPDATE log SET hash = tag WHERE target = '/'")
    assert counts()[1] is False
