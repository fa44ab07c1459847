"""The console while things happen: live pages, tasks, searches, clients and freezes."""

import json
import secrets
import signal
import time
from urllib.parse import quote, urlencode

import pytest
from browser import expect_failed_requests
from provider import provider, running
from support import check_schema, rfc3339, wait_until

__all__ = ["provider", "running"]

POLICY = {"users": ["*"], "allow": {"read": ["/w"]}, "approve": {"net": ["deploy.a.test"]}}
DEPLOY = {"net": ["deploy.a.test"]}
TASKS = "#grants td:first-child a:not(.task)"
ROWS = "#timeline tbody tr"
FOCUS = "document.activeElement"
MARKUP = '<img src=x onerror=alert(1)><b id="planted">'


class Reporter:
    """A tool host that files what it is told to."""

    def __init__(self, service, name="far"):
        self.service = service
        self.key = service.add_client(name, "verifier")

    def report(self, **body):
        return self.service.call("POST", "/v1/receipts", body, key=self.key).expect(200)

    def file(self, grant, *receipts):
        base = dict(type="receipt", grant=grant, time=rfc3339(time.time()), verdict="allowed")
        base.update(action="read", target="/w/app", use="opened")
        for at in range(0, len(receipts), 2000):
            batch = [{**base, "id": secrets.token_hex(16), **r} for r in receipts[at : at + 2000]]
            assert self.report(receipts=batch)["accepted"] == len(batch)

    def read(self, grant, numbers):
        self.file(grant, *({"target": f"/w/{number}.c"} for number in numbers))


@pytest.fixture
def far(service):
    return Reporter(service)


@pytest.fixture
def tab(tab):
    tab.ask("ownClock")
    return tab


@pytest.fixture
def ask(service):
    """Makes a request that waits for approval, and returns its id."""
    key = service.add_client("ci", "harness", policy=POLICY)
    return lambda task, **more: service.mint(key, task=task, allow=DEPLOY, **more).expect(202)["id"]


def mint(service, **fields):
    return service.mint(**fields).expect(201)["id"]


def shows(tab, selector):
    """Waits for the page to update itself, with its clock hurried along."""

    def has_come():
        tab.ask("hurry")
        return tab.texts(selector) != []

    wait_until(has_come)


def request(task):
    return f".request:has(h2 a:has-text('{task}'))"


def node(agent):
    return f'.node:has(> header strong:has-text("{agent}"))'


def set_hidden(tab, is_hidden):
    script = "Object.defineProperty(document, 'hidden', {value: %s, configurable: true});"
    script += "document.dispatchEvent(new Event('visibilitychange'))"
    tab.ask("evaluate", script % str(is_hidden).lower())


def test_open_pages_show_what_happens(world, service, tab):
    tab.sign_in(world.key())
    tab.ask("fill", "[name=q]", "half typed")
    token = world.mint("--read", "/w", task="fresh")
    tab.ask("wait", TASKS)
    assert tab.ask("evaluate", f"[{FOCUS}.name, {FOCUS}.value]") == ["q", "half typed"]

    tab.do("click", TASKS)
    tab.do("click", "text=Revoke grant")
    tab.ask("type", "unfinished")
    assert world.verdict(world.attenuate(token, "--agent", "helper"), "write", "/w/a") == "denied"
    shows(tab, node("helper") + " .uses .bad")
    assert tab.ask("evaluate", f"[{FOCUS}.value, {FOCUS}.closest('dialog').open]") == [
        "unfinished",
        True,
    ]

    tab.visit("activity")
    world.verdict(token, "read", "/w/later")
    shows(tab, ROWS + ":has-text('/w/later')")
    shows(tab, "#chart figcaption :text('1 allowed')")


def test_new_rows_leave_the_reader_in_place(world, service, far, tab):
    grant = mint(service)
    far.read(grant, range(60))
    tab.sign_in(world.key(), "activity?type=receipt")
    last = ROWS + " code:text-is('/w/10.c')"
    select = "const last = [...document.querySelectorAll('#timeline code')].at(-1);"
    tab.ask("evaluate", select + "last.scrollIntoView(); getSelection().selectAllChildren(last)")
    tab.ask("settle")
    place = tab.ask("top", last)

    far.read(grant, range(60, 130))
    shows(tab, ROWS + ":has-text('/w/129.c')")
    assert tab.ask("top", last) == pytest.approx(place, abs=1)
    assert tab.ask("evaluate", "String(getSelection())") == "/w/10.c"

    far.read(grant, range(130, 600))
    shows(tab, "text=Paused while you read")
    assert tab.ask("evaluate", "String(getSelection())") == "/w/10.c"
    tab.do("click", "text=Paused while you read")
    assert "/w/599.c" in tab.texts(ROWS)[0] and tab.texts(".newest") == []


def test_requests_are_counted_and_never_move(world, service, ask, tab):
    first, _ = ask("first"), ask("second")
    tab.sign_in(service.add_client("lead", "approver"), "approvals")
    tab.ask("until", "document.title === '(2) Approvals · Remit'")
    approve = request("second") + " button:text-is('Approve')"
    tab.ask("hover", approve)
    place = tab.ask("top", approve)

    service.decide(first, "approve", reason="a long reason " * 40).expect(200)
    ask("third"), ask("fourth")
    shows(tab, request("fourth"))
    assert tab.texts(".request h2 a") == ["first", "second", "third", "fourth"]
    assert tab.texts(request("first") + " button") == []
    assert tab.ask("top", approve) == pytest.approx(place, abs=1)
    shows(tab, "#waiting :text-is('3')")

    world.remit("revoke", first)
    shows(tab, request("first") + " h2 :text('grant revoked')")
    shows(tab, "#closed :text('grant revoked')")
    check_schema("Approval", *service.approvals(status="all"))
    tab.do("click", "text=Clear the closed")
    assert tab.texts(".request h2 a") == ["second", "third", "fourth"]


def test_a_hidden_or_quiet_page_asks_for_little(world, service, ask, tab):
    def asked():
        return [url.split("/v1/")[1].split("?")[0] for url in tab.ask("requests") if "/v1/" in url]

    tab.sign_in(world.key())
    set_hidden(tab, True)
    ask("one")
    shows(tab, "#waiting :text-is('1')")
    ask("two")
    shows(tab, "#waiting :text-is('2')")
    before = len(asked())
    mint(service, task="unseen")
    ask("three")
    shows(tab, "#waiting :text-is('3')")
    assert set(asked()[before:]) == {"approvals"} and tab.texts(TASKS) == []
    assert tab.ask("evaluate", "document.title") == "(3) Delegations · Remit"

    set_hidden(tab, False)
    tab.do("wait", TASKS)
    before = len(asked())
    wait_until(lambda: tab.ask("hurry") or asked()[before:].count("freezes") >= 10)
    assert asked()[before:].count("grants") < asked()[before:].count("freezes") - 1


@pytest.mark.parametrize("path", ["**/v1/approvals?*", "**/v1/grants?*"])
def test_a_page_says_when_updates_have_stopped(world, service, tab, path):
    mint(service, task="old")
    tab.sign_in(world.key())
    tab.ask("stub", path, {"status": 503, "json": {"detail": "the store is away"}})
    mint(service, task="new")
    shows(tab, "#stopped :text('the store is away')")
    assert "This page is as of 20" in tab.text("#stopped") and "old" in tab.texts(TASKS)
    assert tab.ask("evaluate", "document.title").startswith("(?)") == ("approvals" in path)
    tab.ask("stub", path, None)
    shows(tab, TASKS + ":has-text('new')")
    shows(tab, "#stopped:empty")
    expect_failed_requests(tab, "503")


def test_retry_after_is_obeyed(world, tab):
    tab.sign_in(world.key())
    refusal = {"status": 429, "headers": {"Retry-After": "3600"}, "json": {"detail": "too many"}}
    tab.ask("stub", "**/v1/approvals?*", refusal)
    shows(tab, "#stopped :text('too many')")
    tab.ask("stub", "**/v1/approvals?*", None)
    before = sum("/v1/approvals" in url for url in tab.ask("requests"))
    tab.do("skip", 600)
    assert sum("/v1/approvals" in url for url in tab.ask("requests")) == before
    tab.ask("skip", 3000)
    shows(tab, "#stopped:empty")
    expect_failed_requests(tab, "429")


def test_a_short_429_is_waited_out(world, service, tab):
    tab.sign_in(world.key(), "grants/" + mint(service))
    refusal = {"status": 429, "headers": {"Retry-After": "1"}, "json": {"detail": "too many"}}
    tab.ask("stub", "**/v1/revocations", refusal, 1)
    tab.do("click", "text=Revoke grant")
    tab.ask("press", "Enter")
    tab.do("wait", "h1 :text('revoked')")
    expect_failed_requests(tab, "429")


def test_a_service_that_hangs_during_a_revocation(world, service, tab):
    tab.sign_in(world.key(), "grants/" + mint(service))
    tab.do("click", "text=Revoke grant")
    service.pause()
    try:
        tab.ask("click", "dialog button:text-is('Revoke')")
        wait_until(lambda: tab.ask("skip", 5) or tab.texts("#stopped :text('did not answer')"))
        wait_until(lambda: tab.ask("skip", 5) or tab.texts("dialog [role=alert]"))
        assert "may have gone through" in tab.text("dialog [role=alert]")
    finally:
        service.process.send_signal(signal.SIGCONT)
    tab.ask("click", "dialog button:text-is('Revoke')")
    tab.ask("gone", "dialog")
    shows(tab, "h1 :text('revoked')")


def test_a_task_across_renewals_and_sub_agents(world, service, far, tab):
    name = "fix a/b?c&d"
    first = mint(service, task=name, agent="coder")
    renewal = mint(service, task=name, agent="coder", renews=first)
    run = secrets.token_hex(16)
    write = dict(action="write", use="changed", target="/w", run=run)
    far.file(
        first,
        dict(write, agent="coder", changes=["0 0 /w/a.c", "0 3 b.c"]),
        dict(action="write", use="ran", target="/w", observed=True, changes_follow=True),
        dict(action="write", use="asked", target="/w/dry"),
        dict(action="exec", target="make test", run=run, agent="coder"),
        dict(action="exit", target="make test", run=run, status=2),
        dict(action="net", target="b.test:443"),
        dict(action="close", target="b.test:443", sent=3, received=4),
    )
    post = dict(action="http", target="POST https://a.test/x", sent=10, received=1, status=201)
    far.file(renewal, dict(write, agent="helper", changes=["0 0 /w/a.c"]), post, post)
    far.file(mint(service, task=name, user="bob"), dict(action="write", target="/w/bobs"))

    tab.sign_in(world.key(), "grants?user=alice")
    tab.do("click", "#grants .task")
    assert tab.text("h1") == name and tab.texts(".totals strong") == ["2", "1", "2", "0"]
    assert tab.texts("#changed td code") == ["/w/a.c", "/w/b.c"]
    assert tab.texts("#changed td:nth-child(3)") == ["coder, helper", "coder"]
    assert tab.text("#ran td:first-child") == "exec make test status 2"
    assert tab.texts("#sent td:first-child") == [
        "net b.test:443 3 bytes sent, 4 bytes received",
        "http POST https://a.test/x status 201 20 bytes sent, 2 bytes received",
    ]

    denial = dict(verdict="denied", target="/w/.env")
    far.file(renewal, denial, post, dict(action="write", use="ran", target="/x"))
    shows(tab, "#denied code")
    shows(tab, "#changed :text('Some changes were not observed')")
    shows(tab, "#sent :text('30 bytes sent')")
    assert tab.texts(".totals strong") == ["at least 2", "1", "2", "1"]

    tab.visit("task?task=" + quote(name, safe=""))
    assert tab.texts("#users a") == ["alice", "bob"]
    tab.do("click", "#users a:has-text('bob')")
    assert tab.texts("#changed td code") == ["/w/bobs"]
    for route in f"grants/{first}", "activity", "access?path=/w":
        tab.visit(route)
        assert tab.texts("main a[href^='#/task?user=alice']") != [], route


def test_a_huge_task_says_that_it_is_cut_short(world, service, far, tab):
    grant = mint(service)
    write = dict(action="write", use="changed", target="/w")
    lists = [[f"0 0 /w/{a}/{b}" for b in range(700)] for a in range(30)]
    far.file(grant, *(dict(write, changes=paths) for paths in lists), dict(verdict="denied"))
    tab.sign_in(world.key(), "task?user=alice&task=t")
    assert tab.texts(".totals strong") == ["at least 20,000", "0", "0", "1"]
    assert "cut short" in tab.text("#changed .notice")
    tab.do("click", "text=Count more")
    assert tab.texts(".totals strong")[0] == "21,000" and tab.texts("#changed .notice") == []
    assert tab.text("#changed .more") == "Show more (20,975 left)"


@pytest.fixture
def searchable(world, service):
    token = world.mint("--read", "/w", task="Fix-Login", user="alice")
    world.verdict(world.attenuate(token, "--agent", "Prüfer"), "read", "/w/a")
    wait_until(lambda: service.records(type="receipt"))
    mint(service, task="login", user="bob")
    mint(service, task="Широкоэкранный-фильм 100%", user="Émile")
    return world.inspect(token)["id"]


def test_a_search_forgives(world, service, searchable, tab):
    def found(text):
        return sorted(grant["user"] for grant in service.grants(q=text))

    for text in "fix-login ", "\u00a0alice\u200b", "alice login", "LOGIN  Alice", "PRÜFER", "prüf":
        assert found(text) == ["alice"], text
    for text in "émile", "ШИРОКОЭКРАННЫЙ-ФИЛЬМ", "0%", "100% " * 15 + "фильм 100%":
        assert found(text) == ["Émile"], text
    assert found("bob fix") == found("l_gin") == found("2001-01-01") == []

    day = int(time.time()) // 86400 * 86400
    old = f"created_at = {day - 9000}, expires_at = {day - 8000}"
    world.sql(f"UPDATE grants SET {old} WHERE user_name = 'bob'")
    assert found("bob " + rfc3339(day - 9000)[:10]) == ["bob"]
    if time.time() < day + 86400 - 600:
        assert "bob" in found("Yesterday") and "bob" not in found("today")
    shown = world.remit("grants", "--search", "alice login").stdout
    assert "Fix-Login" in shown and "bob" not in shown

    tab.sign_in(world.key())
    tab.ask("fill", "[name=q]", "ALICE prüfer ")
    tab.do("press", "Enter")
    assert tab.texts(TASKS) == ["Fix-Login"]


def test_filters_forgive(world, service, searchable, tab):
    def rows(**typed):
        for name, text in typed.items():
            tab.ask("fill", f"[name={name}]", text)
        tab.do("press", "Enter")
        return len(tab.texts(ROWS))

    (receipt,) = service.records(type="receipt")
    date = receipt["time"][:10]
    tab.sign_in(world.key(), "activity?type=receipt")
    assert rows(user="alice ", path=" /w/a\u200b", since=date, until=date) == 1
    assert rows(user="ALICE", task="fix-login", agent="PRÜFER", host=receipt["host"].upper()) == 1
    assert "Fix-Login" in tab.text(".notice:has-text('closest task')")
    assert rows(grant=searchable[:8].upper(), since="Yesterday", until="") == 1
    assert rows(since="2 days ago", until=f"{date} 23:59:59 UTC") == 1
    assert rows(since="", until="2001-1-1") == 0
    assert rows(until="2026-02-31") == 0 and "not a time" in tab.text("[role=alert]")
    tab.visit("grants?" + urlencode({"user": "émile ", "since": "yesterday"}))
    assert len(tab.texts(TASKS)) == 1


def test_a_deny_inside_a_folder_is_an_exception(world, service, tab):
    deny = {"write": ["/w/app/keys", "/w/other"], "read": ["**/.env"]}
    mint(service, task="holed", allow={"write": ["/w"]}, deny=deny)
    mint(service, task="below", allow={"write": ["/w/app/src"]}, deny=deny)
    tab.sign_in(world.key(), "access?path=/w/app%20")
    below, holed = tab.texts("#could td:last-child")
    assert below == "only below it" and holed.startswith("all but")
    assert sorted(tab.texts("#could td:last-child code")) == ["**/.env", "/w/app/keys"]
    assert "all but" in world.remit("grants", "--could", "write", "/w/app").stdout
    check_schema("GrantPage", service.page(could="write", target="/w/app").expect(200))


def test_silent_and_removed_hosts(world, service, far, tab):
    grant = mint(service)
    service.add_client("unused", "verifier")
    assert service.call("DELETE", "/v1/clients/unused", key=world.key()).status == 204
    far.report(complete_until=rfc3339(time.time()))
    tab.sign_in(world.key(), "access?path=/w&until=2020-01-01")
    assert "Receipts are complete" in tab.text(".notice")

    tab.visit(f"grants/{grant}")
    world.sql("UPDATE hosts SET seen_at = seen_at - 7200 WHERE name = 'far'")
    shows(tab, "#hosts tr:has-text('far') .bad:text('stale')")
    tab.do("click", "text=Revoke grant")
    assert tab.text("dialog .notice li").startswith("far has been silent since")


def test_many_silent_hosts_do_not_crowd_a_page_out(world, service, tab):
    mint(service)
    for number in range(8):
        service.add_client(f"laptop-{number}", "verifier")
    tab.sign_in(world.key())
    for route in "task?user=alice&task=t", "activity":
        tab.visit(route)
        notice = ".notice:has-text('may be incomplete')"
        assert "laptop-0" in tab.text(notice) and "laptop-7" not in tab.text(notice)
        tab.do("click", notice + " summary")
        assert "laptop-7" in tab.text(notice)


def test_expired_hops_and_a_deep_chain(world, service, far, tab):
    root = token = world.mint("--read", "/w")
    for level in range(1, 11):
        token = world.attenuate(token, "--agent", f"agent-{level:02}")
    assert world.verdict(token, "read", "/w/a") == "ok"
    grant = world.inspect(root)["id"]
    ended = ["time-before 2020-01-01T00:00:00Z"]
    far.file(
        grant,
        dict(type="hop", id="1" * 32, target="a" * 32, agent="brief", caveats=ended),
        dict(type="hop", id="2" * 32, target="b" * 32, agent="heir", parent="1" * 32),
    )
    tab.sign_in(world.key(), f"grants/{grant}")
    assert tab.text(node("heir") + " > header .actions") == "expired"
    assert tab.text(node("brief") + " > header .actions") == "expired"
    assert "level 6, from agent-05" in tab.text(node("agent-06") + " > header")
    assert "level 10, from agent-09" in tab.text(node("agent-10") + " > header")
    edges = "[...document.querySelectorAll('.node')].map((n) => n.getBoundingClientRect().left)"
    assert len(set(tab.ask("evaluate", edges))) == 9

    tab.do("click", node("agent-07") + " button")
    place = tab.ask("top", node("agent-07"))
    tab.ask("press", "Enter")
    tab.do("wait", node("agent-10") + " :text('revoked above')")
    assert tab.ask("top", node("agent-07")) == pytest.approx(place, abs=2)
    assert tab.ask("evaluate", f"{FOCUS}.closest('.node').querySelector('strong').innerText") == (
        "agent-07"
    )


def test_back_finds_the_list_as_it_was_left(world, service, tab):
    for number in range(60):
        mint(service, task=f"task-{number:02}")
    tab.sign_in(world.key())
    tab.ask("fill", "[name=q]", "half typed")
    tab.do("click", "text=Show more")
    link = TASKS + ":has-text('task-03')"
    tab.ask("hover", link)
    place = tab.ask("top", link)
    tab.do("click", link)
    assert tab.ask("evaluate", "scrollY") == 0
    tab.do("back")
    assert len(tab.texts(TASKS)) == 60 and tab.ask("top", link) == place
    assert tab.ask("evaluate", f"{FOCUS}.innerText") == "task-03"
    assert tab.ask("evaluate", "document.forms[0].q.value") == "half typed"


def test_the_chart_follows_the_filters_and_keeps_the_place(world, service, far, tab):
    far.read(mint(service), range(30))
    far.file(
        mint(service, user="bob"), {}, dict(verdict="denied"), {"time": "2020-01-02T00:00:00Z"}
    )
    tab.sign_in(world.key(), "activity")
    tab.ask("fill", "[name=user]", "bob")
    tab.ask("evaluate", "scrollTo(0, 150)")
    tab.do("click", "#range-hour")
    state = f"[scrollY, {FOCUS}.id, {FOCUS}.ariaCurrent, document.forms[0].user.value]"
    assert tab.ask("evaluate", state) == [150, "range-hour", "true", "bob"]
    assert tab.texts("#chart figcaption > span") == ["31 allowed", "1 denied"]
    tab.do("click", "#filter-submit")
    assert tab.texts("#chart figcaption > span") == ["1 allowed", "1 denied"]
    tab.ask("fill", "[name=until]", "2020-01-02")
    tab.ask("fill", "[name=since]", "2020-01-01")
    tab.do("press", "Enter")
    assert tab.texts("#chart figcaption > span") == ["1 allowed", "0 denied"]
    tab.do("click", "text=Clear")
    assert tab.ask("evaluate", "document.forms[0].user.value") == ""


def test_the_chart_of_a_large_grant_follows_the_filters(world, service, far):
    grant = mint(service)
    far.file(grant, *[{}] * 6000, dict(action="exec", target="ls"))
    for more, count in ("", 6001), ("&action=exec", 1), ("&path=/w", 6000):
        answer = service.call("GET", f"/v1/audit/activity?grant={grant}{more}", key=world.key())
        assert sum(bucket["allowed"] for bucket in answer.expect(200)["buckets"]) == count


def test_freezing_and_thawing(world, service, far, ask, tab):
    mint(service), ask("waits")
    far.report()
    tab.sign_in(world.key(), "freezes")
    tab.ask("fill", "#freeze-user", "Alice")
    tab.ask("press", "Enter")
    tab.ask("wait", "dialog .notice:has-text('On record: alice')")
    tab.do("press", "Escape")
    tab.ask("fill", "#freeze-user", "alice ")
    tab.ask("press", "Enter")
    tab.ask("type", MARKUP)
    tab.ask("press", "Enter")
    tab.do("wait", ".freeze")
    assert "1 grant revoked, 1 request cancelled" in tab.text("#freeze-result")
    assert MARKUP in tab.text(".freeze .facts") and "far" in tab.texts(".freeze td:first-child")
    service.mint().problem(403)
    shows(tab, "#frozen :text('Not yet heard by'):has-text('far')")

    feed = service.call("GET", "/v1/feed", key=far.key).expect(200)
    far.report(feed_seq=json.loads(feed["payload"])["seq"])
    shows(tab, ".freeze :text('Every host has heard')")
    tab.do("click", "text=Freeze everyone")
    tab.ask("press", "Enter")
    shows(tab, "#frozen :text('Everyone is frozen')")
    tab.do("click", ".freeze:has(h2:text('Everyone')) button")
    tab.ask("click", "dialog button:text-is('Thaw')")
    shows(tab, "#frozen strong:has-text('Frozen: alice')")
    mint(service, user="bob")

    tab.do("click", "text=Sign out")
    tab.sign_in(service.add_client("audit", "auditor"), "activity?type=freeze")
    assert "Everyone was thawed by admin" in tab.texts(ROWS)[0]
    tab.do("click", "#frozen a")
    assert tab.text(".freeze h2") == "alice" and tab.texts("main button") == []
    world.remit("thaw", "--user", "alice")
    shows(tab, "#frozen:empty")


def test_clients_and_policies(world, service, ask, tab):
    tab.sign_in(service.add_client("audit", "auditor"), "clients")
    assert "API key version 1" in tab.text("#clients tr:has(a:has(:text-is('ci')))")
    tab.do("click", "#clients a:has(:text-is('ci'))")
    words = tab.text("#policy")
    assert "Users any user" in words and "At most 1 hour" in words
    assert "May grant Read /w Needs approval Connect to deploy.a.test" in words
    service.set_policy("ci", {**POLICY, "deny": {"read": ["**/.env"]}}).expect(200)
    shows(tab, "#policy .deny")
    assert "version 2" in tab.text("#policy header") and tab.texts("main button, main input") == []


def test_people_get_only_what_they_can_use(world, service, provider, tab):
    provider.add_client(service, "eng", "harness", policy=POLICY)
    provider.add_client(service, "leads", "approver")
    alice, bob = (provider.craft(sub=name, groups=["eng"]) for name in ("alice", "bob"))
    for user, proof in ("alice", alice), ("bob", bob):
        first = mint(service, key=proof, user=user, task=f"by {user}")
        mint(service, key=proof, user=user, task=f"by {user}", renews=first)
        service.mint(proof, user=user, task=f"for {user}", allow=DEPLOY).expect(202)

    tab.sign_in(alice, "grants?user=ALICE")
    shows(tab, "#waiting :text-is('1')")
    assert tab.texts("nav a") == ["Delegations", "Approvals 1"]
    assert tab.text(".account").startswith("alice eng") and tab.texts(TASKS) == ["by alice"]
    tab.do("click", TASKS)
    links = tab.ask("evaluate", "[...document.querySelectorAll('main a')].map((a) => a.hash)")
    assert links and all(link.startswith("#/grants") for link in links)
    tab.do("click", "text=Revoke grant")
    tab.ask("press", "Enter")
    tab.do("wait", "h1 :text('revoked')")
    tab.do("click", "nav >> text=Approvals")
    assert "your own" in tab.text(".request footer") and tab.texts("main button") == []

    tab.do("click", "text=Sign out")
    tab.sign_in(provider.craft(sub="alice", groups=["leads"]), "approvals")
    assert tab.texts(request("for alice") + " button") == ["Refuse"]
    assert "someone else must approve" in tab.text(request("for alice") + " footer")
    assert tab.texts(request("for bob") + " button") == ["Refuse", "Approve"]

    tab.do("click", "text=Sign out")
    tab.sign_in(world.key(), "clients/eng")
    assert tab.texts("#identity dd")[:3] == [provider.url, "remit", "groups=eng"]
