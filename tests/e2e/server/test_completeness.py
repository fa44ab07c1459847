"""A summary, list or page is complete, or says that it may not be, and claims no more than was."""

import json
import re
import secrets
import time
from urllib.parse import urlencode

import pytest
from browser import open_tab
from hosts_support import mint, records
from sandbox_support import append, fixed_view
from support import check_schema, rfc3339, wait_until

DENIED_ONCE = re.compile(r"denied +1  write \S+/README")
ALL_CLEAR = re.compile(r"denied +nothing")

# Far quicker than a process for each: it leaves the receipts that so many checks would.
MANY_READS = """
import json, os, secrets, subprocess, sys, time
grant = json.loads(subprocess.check_output(["remit", "inspect", "--json"]))["id"]
spool = os.environ["REMIT_HOME"] + "/verifier/receipts/"
os.makedirs(spool + ".new")
with open(spool + ".new/lines", "w") as lines:
    for number in range(1100):
        receipt = dict(type="receipt", id=secrets.token_hex(16), grant=grant, action="read")
        receipt.update(time=time.strftime("%FT%TZ", time.gmtime()), target=f"/w/{number}")
        print(json.dumps({**receipt, "verdict": sys.argv[1]}), file=lines)
os.rename(spool + ".new", spool + grant)
subprocess.run(["remit", "check", "write", "README"])
"""


@pytest.fixture
def box_tab(browser, box):
    yield from open_tab(browser, box.service)


def task(world, *command, flags=(), env=None):
    return world.remit("task", "--read", ".", *flags, "--", *command, env=env, status=None)


def on_host(world, host, **policy):
    """The environment of a person who works on an enrolled host."""
    policy = {"users": ["*"], "audiences": ["*"], "allow": "*", **policy}
    return {**world.add_client("desk", "harness", policy=policy)[1], "REMIT_HOME": host.path}


def file_receipts(service, key, grant, receipts):
    base = dict(type="receipt", grant=grant, time=rfc3339(time.time()), action="read")
    base.update(target="/w", verdict="allowed")
    for start in range(0, len(receipts), 2000):
        batch = [{**base, "id": secrets.token_hex(16), **r} for r in receipts[start : start + 2000]]
        service.call("POST", "/v1/receipts", {"receipts": batch}, key=key).expect(200)


def test_a_denial_after_many_reads_is_in_the_summary(world, service):
    report = task(world, "python3", "-c", MANY_READS, "allowed").stderr
    assert DENIED_ONCE.search(report) and not ALL_CLEAR.search(report)
    assert re.search(r"allowed more than is shown here: 1100 in all", report)
    (grant,) = service.grants()
    shown = world.remit("grants", grant["id"]).stdout
    assert ": denied (1)" in shown and "1100 allowed and 1 denied" in shown
    check_schema("Grant", json.loads(world.remit("grants", "--json", grant["id"]).stdout))


def test_more_denials_than_can_be_listed_are_all_counted(world):
    report = task(world, "python3", "-c", MANY_READS, "denied").stderr
    assert re.search(r"denied +more than is shown here: 1101 in all", report)


def test_a_clean_task_is_still_called_clean(world):
    report = task(world, "remit", "check", "read", "README").stderr
    assert ALL_CLEAR.search(report) and "incomplete" not in report


@pytest.mark.parametrize("audience", ["local", "dev"])
@pytest.mark.parametrize("syncs", [False, True])
def test_a_task_on_an_enrolled_host_counts_its_denials(world, service, enrolled, audience, syncs):
    env = {**on_host(world, enrolled(service, "one", audience, syncs)), "REMIT_URL": service.url}
    flags = ["--audience", audience]
    report = task(world, "remit", "check", "write", "README", flags=flags, env=env).stderr
    assert DENIED_ONCE.search(report) and "incomplete" not in report


def test_a_task_whose_receipts_cannot_leave_says_so(world, service, enrolled):
    host = enrolled(service, "one", "dev")
    env = {**on_host(world, host), "REMIT_URL": service.url}
    (host.path / "verifier/sync.key").unlink()
    flags = ["--audience", "dev"]
    report = task(world, "remit", "check", "write", "README", flags=flags, env=env).stderr
    assert "have not left this host" in report and not ALL_CLEAR.search(report)


def test_a_task_whose_token_went_to_another_host_says_so(world, service, enrolled):
    host = enrolled(service, "one")
    report = task(world, "remit", "check", "--home", host.path, "write", "README").stderr
    assert "incomplete: the host one " in report and not ALL_CLEAR.search(report)


def test_a_task_whose_token_this_host_cannot_verify_says_so(world, service, enrolled):
    env = {**on_host(world, enrolled(service, "one", "dev")), "REMIT_URL": service.url}
    flags = ["--audience", "local"]
    result = task(world, "remit", "check", "read", "README", flags=flags, env=env)
    assert result.returncode == 1
    assert "incomplete" in result.stderr and not ALL_CLEAR.search(result.stderr)


@pytest.mark.parametrize("names_url", [True, False])
def test_a_host_mints_for_its_own_audience(world, service, enrolled, names_url):
    host = enrolled(service, "one", "dev")
    env = {**on_host(world, host), "REMIT_URL": service.url if names_url else None}
    script = "remit check read README && remit task allow --write . && remit check write README"
    assert task(world, "sh", "-c", script, env=env).stdout == "allowed\n" * 2
    assert host.allows(mint(world, env=env))
    mint(world, "--audience", "local", env=env)
    assert [grant["audience"] for grant in service.grants()] == ["local", "dev", "dev", "dev"]


def test_no_receipts_is_said_only_once_every_host_has_reported(world, service, enrolled, tab):
    host = enrolled(service, "one")
    grant = world.inspect(mint(world))["id"]
    assert "no receipts" not in world.remit("grants", grant).stdout
    tab.sign_in(world.key(), f"grants/{grant}")
    assert "No receipts" not in tab.text("#tree") and "from one" in tab.text("#tree .notice")

    world.remit("revoke", grant)
    host.start()
    wait_until(lambda: "no receipts" in world.remit("grants", grant).stdout)
    tab.do("reload")
    assert "No receipts" in tab.text("#tree") and tab.texts("#tree .notice") == []


def test_a_hop_beyond_the_cut_is_not_called_unused(world, service, tab):
    root = mint(world)
    grant = world.inspect(root)["id"]
    key = service.add_client("far", "verifier")
    file_receipts(service, key, grant, [{"target": f"/w/{n}"} for n in range(1000)])
    world.verdict(world.attenuate(root, "--agent", "reader"), "read", "README")
    world.verdict(world.attenuate(root, "--agent", "writer"), "write", "README")
    shown = world.remit("grants", grant).stdout
    assert re.search(r"reader .* not shown", shown) and re.search(r"writer .*: denied", shown)
    tab.sign_in(world.key(), f"grants/{grant}")
    reader, writer = tab.texts(".branches .used")
    assert "Not listed" in reader and "denied" in writer
    assert "1,001 allowed and 1 denied" in tab.text("#tree .notice.warn")


def test_a_use_whose_hop_never_arrived_is_shown(world, service):
    grant = service.mint().expect(201)["id"]
    key = service.add_client("far", "verifier")
    file_receipts(service, key, grant, [{"hop": "1" * 32, "verdict": "denied"}])
    assert "read /w: denied (1)" in world.remit("grants", grant).stdout


def test_a_chart_that_is_cut_short_says_so(world, service, tab):
    grant = service.mint(ttl=600).expect(201)["id"]
    times = [{"time": rfc3339(time.time() + 60 * minute)} for minute in range(10_001)]
    file_receipts(service, service.add_client("far", "verifier"), grant, times)
    answer = service.call("GET", "/v1/audit/activity?bucket=minute", key=world.key()).expect(200)
    assert len(answer["buckets"]) == 10_000 and answer["truncated"]
    check_schema("Activity", answer)
    tab.sign_in(world.key(), f"grants/{grant}")
    assert "cut short" in tab.text("#chart .notice")


def test_a_silent_host_is_named_beside_a_search(world, service, tab):
    key = service.add_client("far", "verifier")
    body = {"complete_until": "2020-01-02T00:00:00Z"}
    service.call("POST", "/v1/receipts", body, key=key).expect(200)
    for form in ("--json", "--csv"):
        assert "from far may be missing" in world.remit("audit", form).stderr
        assert "far" not in world.remit("audit", form, "--until", "2020-01-01").stderr
    check_schema("RecordPage", service.call("GET", "/v1/audit", key=world.key()).expect(200))
    tab.sign_in(world.key(), "activity")
    assert "from far may be missing" in tab.text("#timeline .notice")


def test_a_limit_that_cuts_the_list_says_so(world, service):
    for _ in range(2):
        service.mint().expect(201)
    cut, whole = (world.remit("grants", "--limit", limit) for limit in (1, 2))
    assert len(cut.stdout.splitlines()) == 2 and "--limit" in cut.stderr and whole.stderr == ""


def test_every_list_says_that_archives_were_not_searched(world, service, tab):
    service.mint(ttl=1).expect(201)
    store = ["--db", world.database] if world.database else []

    def has_archived():
        name = world.root / f"{secrets.token_hex(4)}.jsonl"
        world.run("remitdb", "archive", name, "--older-than", "1s", *store)
        return service.grants(status="all") == []

    wait_until(has_archived)
    harness = {"REMIT_KEY_FILE": world.home / "keys/harness.key"}
    assert "in archives" in world.remit("grants").stderr
    assert "in archives" in world.remit("grants", "--could", "read", "/", env=harness).stderr
    assert "in archives" in world.remit("approvals", "--status", "all").stderr
    check_schema("GrantPage", service.page().expect(200))
    tab.sign_in(world.key())
    for route in ("grants", "activity", "access?path=/w&until=2020-01-01T00:00:00Z"):
        tab.visit(route)
        page = tab.text("main")
        assert "Archives were not searched" in page and "Receipts are complete" not in page


def ran(world, path, *flags):
    return [r["action"] for r in records(world, "--path", path, *flags) if r.get("use") == "ran"]


@fixed_view
def test_a_run_is_not_said_to_reach_what_was_denied(box, box_tab):
    site = box.app / "site"
    for name in ("secrets/key", "private/key", "sub/.env", "late/x", "logs/x", "pinned", ".ssh/id"):
        box.write(site / name, "text")
    (site / ".git/hooks").mkdir(parents=True)
    denies = ["--deny-write", "site/secrets", "--deny-read", "site/private"]
    root = box.grant("--write", "site", *denies, "--deny-read", "**/.env", "--pin", "site/pinned")
    first = box.attenuate(root, "--deny-read", "site/late")
    box.inside(append(box.attenuate(first, "--agent", "sub"), 'deny {"write":["**/logs"]}'), "true")

    hidden = ["private", "private/key", "sub/.env", "late/x", ".ssh/id"]
    read_only = ["secrets", "secrets/key", "logs/x", "pinned", ".git/hooks/pre-commit"]
    reached = ["", "sub", "secrets2", "index.html", "a/b/c/.git/hooks"]
    for name in hidden + read_only + reached:
        written = ["write"] * (name in reached)
        assert ran(box, site / name) == ran(box, site / name, "--action", "write") == written, name
        assert ran(box, site / name, "--action", "read") == ["write"] * (name not in hidden), name
    assert "could read this path" in box.remit("audit", "--path", "site/secrets").stderr
    assert box.remit("audit", "--path", "site/private").stderr == ""
    assert box.remit("grants", "--json", "--could", "write", "site/pinned").stdout == ""

    # A hop's deny says nothing of the token above it.
    box.inside(root, "true")
    assert ran(box, site / "late") == ["write"]
    box_tab.sign_in(box.key(), "access?" + urlencode({"path": site / "secrets"}))
    assert box_tab.texts(".totals strong") == ["0"] * 5


def test_a_run_is_not_said_to_reach_remits_home(box):
    box.inside(box.grant("--write", box.root), "true")
    assert ran(box, box.home / "keys", "--action", "read") == []
    assert ran(box, box.app) == ["write"]


@fixed_view
def test_a_guarded_path_counts_if_it_was_named_or_made(box):
    token = box.grant("--write", ".", "--write", ".claude.json", "--deny-read", "**/*.pem")
    box.inside(token, "mkdir new && echo >new/.mcp.json && echo >new/a.pem")
    for name in (".claude.json", "new/.mcp.json", "new/a.pem"):
        assert ran(box, name) == ["write"], name
    assert ran(box, "new/b.pem") == []


def test_a_receipt_that_names_only_its_tree_is_judged_by_the_grant(world, service):
    grant = service.mint(allow={"write": ["/w"]}, deny={"write": ["/w/a"]}).expect(201)["id"]
    receipts = [{"action": "write", "use": "ran"}] * 3
    receipts.append({"action": "write", "use": "opened", "target": "/w/a"})
    file_receipts(service, service.add_client("far", "verifier"), grant, receipts)
    assert ran(world, "/w/a") == [] and ran(world, "/w/b") == ["write"] * 3
    # A page may be emptied, and still leads on.
    page = service.call("GET", "/v1/audit?path=/w/a&limit=2", key=world.key()).expect(200)
    assert [r["use"] for r in service.records(path="/w/a", cursor=page["next"])] == ["opened"]
