"""A shipper resumes the log where it stopped, with no gap and no repeat."""

import json
import secrets
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from hosts_support import records
from support import PATIENCE, World, wait_until, world_on


@pytest.fixture(params=["sqlite", "postgres"])
def bare(request, tmp_path):
    yield from world_on(request.param, tmp_path)


def only(store):
    return pytest.mark.parametrize("bare", [store], indirect=True)


def report(service, key, count, **fields):
    receipt = {"type": "receipt", "time": "2026-01-01T00:00:00Z", "verdict": "denied", **fields}
    receipts = [{**receipt, "id": secrets.token_hex(16)} for _ in range(count)]
    answer = service.call("POST", "/v1/receipts", {"receipts": receipts}, key=key).expect(200)
    assert answer["accepted"] == count


def get(service, query, key=None):
    return service.call("GET", f"/v1/audit?{query}", key=key or service.world.key())


def test_it_resumes_across_pages_and_with_filters(world, service):
    key = service.add_client("far", "verifier")
    report(service, key, 1100, action="read")
    report(service, key, 3, action="write")
    service.mint().expect(201)
    whole = records(world)
    for seq in (0, 1, 1000, len(whole) - 1, len(whole)):
        assert records(world, "--after", str(seq)) == whole[seq:]
    writes = [record for record in whole if record.get("action") == "write"]
    assert records(world, "--action", "write", "--after", str(writes[0]["seq"])) == writes[1:]

    page = get(service, "after=2&limit=3").expect(200)
    assert page["records"] == whole[2:5] and page["resume"] == page["next"] == "5"
    assert get(service, "after=2&limit=3&cursor=5").expect(200)["records"] == whole[5:8]
    page = get(service, "after=2&user=nobody").expect(200)
    assert page["records"] == [] and page["resume"] == str(len(whole))


@only("sqlite")
def test_it_resumes_inside_a_list_of_changes(world, service):
    grant = service.mint().expect(201)["id"]
    change = dict(grant=grant, action="write", verdict="allowed", use="changed", run="1" * 32)
    key = service.add_client("far", "verifier")
    report(service, key, 2, **change, changes=["0 0 /w/a", "0 3 b", "0 3 c"])
    paths = records(world, "--type", "receipt")
    seq = paths[0]["seq"]
    assert records(world, "--after", f"{seq}.0") == paths[1:]
    assert records(world, "--after", f"{seq}.2") == records(world, "--after", str(seq)) == paths[3:]
    assert get(service, f"after={seq}.1").expect(200)["records"] == paths[2:]
    (hashed,) = get(service, f"after={seq}").expect(200)["records"]
    assert len(hashed["changes"]) == 3
    # Any other record has no parts, so none of it is left.
    assert records(world, "--after", f"{seq - 1}.0") == paths


@only("sqlite")
def test_a_position_that_the_log_lacks_is_refused(world, service):
    for bad in ("-1", "x", "1.", "1.x", "1e3", "", "9" * 20):
        assert "after" in world.remit("audit", f"--after={bad}", status=2).stderr
    get(service, "after=1&order=desc").problem(400)
    end = len(records(world))
    for beyond in (end + 1, 2**63 - 1):
        get(service, f"after={beyond}").problem(409)
        said = world.remit("audit", "--after", str(beyond), status=1).stderr
        assert f"the log ends at record {end}," in said and "restored" in said


@only("sqlite")
def test_records_in_an_archive_are_not_passed_over(world, service):
    end = len(records(world))
    file = world.root / "1.jsonl"
    wait_until(
        lambda: world.run("remitdb", "archive", "--older-than", "1s", file) and file.exists()
    )
    last = json.loads(file.read_text().splitlines()[-1])["checkpoint"]["seq"]
    said = world.remit("audit", "--after", str(last - 1), status=1).stderr
    assert f"records {last} to {last} are in archives" in said and f"resume after {last}" in said
    result = world.remit("audit", "--json", "--after", str(last))
    assert result.stderr == "" and json.loads(result.stdout.splitlines()[-1])["seq"] == end + 1


@only("sqlite")
def test_follow_goes_on_from_there(world, service):
    key = service.add_client("far", "verifier")
    report(service, key, 1, target="before")
    command = ["remit", "audit", "-f", "--json", "--type", "receipt"]
    command += ["--after", str(len(records(world)))]
    with subprocess.Popen(command, 0, env=world.environment(), stdout=subprocess.PIPE) as child:
        try:
            for target in "abc":
                service.mint().expect(201)
                report(service, key, 1, target=target)
                assert select.select([child.stdout], [], [], PATIENCE)[0]
                assert json.loads(child.stdout.readline())["target"] == target
        finally:
            child.kill()


@only("postgres")
def test_a_shipper_may_ask_any_replica_while_both_write(world, service, tmp_path):
    with ExitStack() as stack:
        (tmp_path / "other").mkdir()
        other = stack.enter_context(closing(World(tmp_path / "other")))
        other.database = world.database
        other.write("state/service/master.key", (world.home / "service/master.key").read_text())
        replicas = [service, other.start()]
        key = service.add_client("far", "verifier")
        pool = stack.enter_context(ThreadPoolExecutor(2))
        writes = [pool.submit(report, replicas[n % 2], key, 20) for n in range(30)]
        shipped, after = [], "0"
        while True:
            is_last = all(write.done() for write in writes)
            replicas.reverse()
            page = get(replicas[0], f"after={after}&limit=70", world.key()).expect(200)
            shipped, after = shipped + page["records"], page["resume"]
            if is_last and page["next"] is None:
                break
        assert [write.result() for write in writes] and shipped == service.records()
        assert len(shipped) > 600
