"""The web console, in headless Chromium against a real remitd."""

import re
import sqlite3
from contextlib import closing
from urllib.parse import quote, urlencode

import pytest
from browser import expect_failed_requests, open_tab
from hosts_support import SQLITE_ONLY
from support import next_second, wait_until

MARKUP = '<img src=x onerror=alert(1)><b id="planted">'
TASKS = "#grants td:first-child a:not(.task)"


@pytest.fixture
def box_tab(browser, box):
    yield from open_tab(browser, box.service)


def get(world, target):
    return world.services[-1].call("GET", target, key=world.key()).expect(200)


def await_receipts(world, count, **query):
    target = "/v1/audit?" + urlencode({"type": "receipt", **query})
    wait_until(lambda: len(get(world, target)["records"]) >= count)


def grant_id(world, task):
    (grant,) = world.services[-1].grants(task=task, status="all")
    return grant["id"]


def ask_access(tab, **question):
    """Returns the totals: could, opened, only checked, ran with access, denied."""
    tab.visit("access?" + urlencode(question))
    return [int(text) for text in tab.texts(".totals strong")]


@pytest.fixture
def family(world):
    """A grant with two hops below it, and a third below the first. Each was used."""
    root = world.mint("--agent", "coder", "--write", "/srv/app", "--deny-read", "**/.env")
    reviewer = world.attenuate(root, "--agent", "reviewer", "--read", "/srv/app/src")
    tokens = {
        "coder": root,
        "reviewer": reviewer,
        "linter": world.attenuate(reviewer, "--agent", "linter"),
        "tester": world.attenuate(root, "--agent", "tester", "--read", "/srv/app"),
    }
    for name, token in tokens.items():
        assert world.verdict(token, "read", f"/srv/app/src/{name}.c") == "ok"
    assert world.verdict(reviewer, "write", "/srv/app/src/main.c") == "denied"
    await_receipts(world, 5)
    return tokens


def node(agent):
    return f'.node:has(> header strong:has-text("{agent}"))'


def test_a_harness_cannot_sign_in(world, tab):
    tab.visit("grants")
    tab.submit_key(world.key("harness"))
    tab.ask("wait", "[role=alert]:has-text('needs an approver, an auditor or an admin')")
    tab.visit("grants")
    tab.submit_key("not-a-key")
    tab.ask("wait", "[role=alert]")
    assert tab.texts("nav") == [] and tab.ask("evaluate", "sessionStorage.length") == 0
    expect_failed_requests(tab, "401")


def test_the_key_stays_in_the_tab_until_sign_out(world, tab):
    tab.sign_in(world.key(), "integrity")
    tab.do("reload")
    assert tab.text("h1") == "Integrity"
    assert tab.ask("evaluate", "Object.values(sessionStorage)") == [world.key()]
    assert tab.ask("evaluate", "[localStorage.length, document.cookie]") == [0, ""]
    assert not any(world.key() in url for url in tab.ask("requests"))
    tab.do("click", "text=Sign out")
    assert tab.text("h1") == "Sign in" and tab.ask("evaluate", "sessionStorage.length") == 0


def test_a_removed_key_is_signed_out(world, service, tab):
    tab.sign_in(service.add_client("audit", "auditor"))
    assert service.call("DELETE", "/v1/clients/audit", key=world.key()).status == 204
    tab.ask("wait", "#key")
    assert "no longer accepts" in tab.text("[role=alert]")
    expect_failed_requests(tab, "401")


def test_search_by_keyboard_is_linkable(world, service, tab):
    tab.sign_in(world.key())
    assert "No delegations yet" in tab.text("#grants")
    for task in "fix a+b&c", "write docs":
        service.mint(task=task).expect(201)
    service.mint(task="too long", ttl=10**6).problem(403)
    tab.do("reload")
    assert sorted(tab.texts(TASKS)) == ["fix a+b&c", "write docs"]

    tab.ask("press", "/")
    tab.ask("type", "x a+b&")
    tab.do("press", "Enter")
    assert tab.texts(TASKS) == ["fix a+b&c"]
    assert tab.ask("evaluate", "document.activeElement.name") == "q"
    tab.do("reload")
    assert tab.texts(TASKS) == ["fix a+b&c"]

    tab.visit("grants?q=absent")
    assert "No delegation matches" in tab.text("#grants")
    tab.visit("grants?status=refused")
    tab.do("click", TASKS)
    assert tab.text("h1") == "too long refused" and "max_ttl" in tab.text(".notice")


def test_a_long_list_comes_in_pages(world, service, tab):
    tasks = [f"task-{number:02}" for number in range(60)]
    for task in tasks:
        service.mint(task=task).expect(201)
    tab.sign_in(world.key())
    assert len(tab.texts(TASKS)) == 50
    tab.do("click", "text=Show more")
    assert sorted(tab.texts(TASKS)) == tasks and tab.texts("text=Show more") == []


def test_a_grant_shows_what_was_granted_beside_what_was_used(world, family, tab):
    tab.sign_in(world.key())
    tab.do("click", TASKS)
    assert tab.texts(node("coder") + " .rules > div") == [
        "Read and write /srv/app",
        "Never see **/.env",
    ]
    assert tab.text(node("reviewer") + " .rules") == "Read /srv/app/src"
    assert tab.texts(node("reviewer") + " .uses li") == [
        "write /srv/app/src/main.c denied",
        "read /srv/app/src/reviewer.c only checked",
    ]
    assert tab.texts(node("reviewer") + " + ul header strong") == ["linter"]
    assert tab.texts("#chart figcaption > span") == ["4 allowed", "1 denied"]
    assert "write /srv/app/src/main.c" in tab.texts("#timeline tbody tr")[0]
    assert tab.text("#hosts td:first-child") == get(world, "/v1/hosts")["hosts"][0]["name"]


def test_every_kind_of_entry_has_words(world, service, tab):
    arguments = {"to": {"one_of": ["staging"]}, "replicas": {"min": 0, "max": 3}}
    mail = {"name": "mail/send", "args": {"to": {"pattern": "*@a.test"}, "cc": {}}, "closed": True}
    allow = {
        "exec": [["git", "commit", "-m", "a b"]],
        "net": ["*"],
        "tool": [{"name": "deploy/release", "args": arguments}, mail],
        "http": ["GET https://a.test/v1"],
        "credential": ["forge"],
        "env": ["CC"],
    }
    tab.sign_in(world.key(), "grants/" + service.mint(allow=allow).expect(201)["id"])
    words = tab.text(".rules")
    for phrase in (
        'Run git commit -m "a b"',
        "Connect to any host",
        "Call deploy/release where",
        'to is "staging"',
        "replicas is at least 0 and at most 3",
        'to is like "*@a.test"',
        "cc is anything",
        "no other argument is given",
        "Request GET https://a.test/v1",
        "Use the credential forge",
        "Pass on CC",
    ):
        assert phrase in words


def test_a_request_and_a_tunnel_show_their_details(world, service, tab):
    key = service.add_client("far", "verifier", audience="local")
    grant = service.mint().expect(201)["id"]
    base = dict(type="receipt", grant=grant, time="2026-01-01T00:00:00Z", verdict="allowed")
    request = dict(action="http", target="GET https://a.test/x", credential=MARKUP, status=200)
    receipts = [
        dict(base, id="1" * 32, **request, sent=1, received=20),
        dict(base, id="2" * 32, action="close", target="b.test:443", sent=3, received=4),
    ]
    service.call("POST", "/v1/receipts", {"receipts": receipts}, key=key).expect(200)
    tab.sign_in(world.key(), "activity?type=receipt")
    closed, requested = tab.texts("#timeline tbody tr")
    assert "closed" in closed and "3 bytes sent, 4 bytes received" in closed
    assert "GET https://a.test/x status 200" in requested and MARKUP in requested
    tab.ask("choose", "[name=action]", "http")
    tab.do("click", "#filter-submit")
    assert tab.texts("#timeline tbody tr") == [requested]


def test_the_log_is_filtered(world, family, tab):
    tab.sign_in(world.key(), "activity")
    assert tab.texts("#chart figcaption > span") == ["4 allowed", "1 denied"]
    tab.ask("choose", "[name=verdict]", "denied")
    tab.ask("fill", "[name=since]", "2020-01-02T03:04")
    tab.do("click", "#filter-submit")
    assert "write /srv/app/src/main.c" in tab.text("#timeline tbody tr")
    assert "since=2020-01-02T03%3A04%3A00Z" in tab.ask("evaluate", "location.hash")


def test_every_type_of_record_is_offered(world, service, tab):
    refusal = service.call("GET", "/v1/audit?type=none", key=world.key()).expect(400)
    known = refusal["detail"].split("one of ")[1].split(", ")
    tab.sign_in(world.key(), "activity")
    assert sorted(tab.texts("[name=type] option")) == sorted(["Any", *known])


def test_revoking_takes_a_confirmation(world, family, tab):
    def living():
        action = ("read", "/srv/app/src/main.c")
        return [name for name, token in family.items() if world.verdict(token, *action) == "ok"]

    tab.sign_in(world.key(), "grants/" + grant_id(world, "t"))
    tab.do("click", "text=Revoke grant")
    tab.do("press", "Escape")
    assert tab.texts("dialog") == [] and living() == list(family)

    tab.do("click", node("reviewer") + " button")
    tab.ask("type", "went astray")
    tab.ask("press", "Enter")
    tab.do("wait", node("linter") + " >> text=revoked above")
    assert living() == ["coder", "tester"]
    assert "by admin went astray" in tab.text("#timeline tr:has-text('was revoked')")

    tab.do("click", "text=Revoke grant")
    tab.ask("click", "dialog button:text-is('Revoke')")
    tab.do("wait", "h1 >> text=revoked")
    assert living() == [] and tab.texts("button:has-text('Revoke')") == []


def test_an_auditor_is_not_offered_revocation(world, service, family, tab):
    tab.sign_in(service.add_client("audit", "auditor"), "grants/" + grant_id(world, "t"))
    assert len(tab.texts(".node")) == 4 and tab.texts("button:has-text('Revoke')") == []


def test_markup_stays_text(world, tab):
    path = "/srv/" + MARKUP
    token = world.mint("--agent", MARKUP, "--write", path, task=MARKUP)
    token = world.attenuate(token, "--agent", MARKUP, "--read", path)
    assert world.verdict(token, "write", path) == "denied"
    await_receipts(world, 1)
    tab.sign_in(world.key())

    def check(selector):
        assert tab.texts("main img, #planted") == []
        assert MARKUP in tab.text(selector)

    for route, selector in {
        "grants?q=" + quote(MARKUP): TASKS,
        "activity?verdict=denied": "#timeline code",
        "access?path=" + quote(path): "#did code",
        "task?user=alice&task=" + quote(MARKUP): "#denied code",
        "grants/" + grant_id(world, MARKUP): ".branches .rules",
    }.items():
        tab.visit(route)
        check(selector)
    tab.do("click", "text=Revoke hop")
    check("dialog")


def test_unseen_characters_are_shown(world, tab):
    token = world.mint("--read", "/srv/app", task="fix\u202egnp.exe\u200b")
    assert world.verdict(token, "read", "/srv/app/a\u2066b\u00a0c\nd") == "ok"
    await_receipts(world, 1)
    tab.sign_in(world.key(), "grants/" + world.services[-1].grants()[0]["id"])
    assert tab.text("h1 bdi") == "fixU+202Egnp.exeU+200B"
    assert tab.text(".uses code") == "/srv/app/aU+2066bU+00A0cU+000Ad"
    assert not re.search("[\u202e\u200b\u2066]", tab.ask("evaluate", "document.body.textContent"))


def test_who_could_and_who_did(world, tab):
    source = world.app / "src"
    above = world.mint("--write", world.app, task="above")
    world.mint("--write", source / "main.c", task="below")
    reader = world.mint("--read", world.app, task="reader")
    world.mint("--write", world.app, "--deny-write", source, task="kept out")
    world.run("file-tool", "write", source / "new.c", token=above, stdin="text")
    assert world.verdict(above, "write", source / "main.c") == "ok"
    assert world.verdict(reader, "write", source / "main.c") == "denied"
    await_receipts(world, 3, path=source)

    tab.sign_in(world.key())
    assert ask_access(tab, path=f"{source}//") == [2, 1, 1, 0, 1]
    assert tab.text("#could tr:has(a:has-text('above')) td:last-child") == "the path itself"
    assert tab.text("#could tr:has(a:has-text('below')) td:last-child") == "only below it"
    assert sorted(tab.texts("#did .badge")) == ["denied", "only checked", "opened"]
    assert ask_access(tab, path=source, action="read") == [4, 0, 0, 0, 0]
    world.run("file-tool", "read", source / "main.c", token=reader)
    assert ask_access(tab, path=source, action="read", since="2020-01-01T00:00:00Z")[1] == 1
    assert ask_access(tab, path=source, until="2020-01-01T00:00:00Z") == [0] * 5
    assert ask_access(tab, path="src") == [] and "absolute" in tab.text("[role=alert]")


def test_a_silent_host_prevents_an_all_clear(world, service, tab):
    question = {"path": "/srv/prod", "until": "2020-01-01T00:00:00Z"}
    wait_until(lambda: get(world, "/v1/hosts")["hosts"][0]["complete_until"])
    tab.sign_in(world.key())
    ask_access(tab, **question)
    assert "Receipts are complete" in tab.text(".notice")
    ask_access(tab, path="/srv/prod")
    assert re.search("may be missing .* complete until 20", tab.text(".notice"))

    service.add_client("builder", "verifier")
    ask_access(tab, **question)
    assert tab.text(".notice") == "Receipts may be missing builder has never reported in full"


def test_a_command_that_began_before_the_period_counts(box, box_tab):
    token = box.grant("--write", box.app)
    box.remit("run", "--fixed-view", "--", "true", token=token)
    box.spawn("remit", "run", "--fixed-view", "--", "cat", token=token)
    await_receipts(box, 2, action="write", path=box.app)
    await_receipts(box, 1, action="exit")
    box_tab.sign_in(box.key())
    assert ask_access(box_tab, path=box.app / "src", since=next_second()) == [1, 0, 0, 1, 0]
    assert box_tab.text("#did .badge") == "ran with access, not observed"


@SQLITE_ONLY
def test_an_edited_record_is_reported(world, family, tab):
    tab.sign_in(world.key(), "integrity")
    assert "The log verifies" in tab.text("#verification .notice")
    assert tab.text("#log-state") == "verified"
    (denial,) = get(world, "/v1/audit?verdict=denied")["records"]
    with closing(sqlite3.connect(world.home / "service/remit.db")) as database, database:
        edit = "UPDATE log SET verdict = 'allowed' WHERE seq = ?"
        assert database.execute(edit, [denial["seq"]]).rowcount == 1
    tab.do("click", "#verification button")
    assert tab.text("#log-state") == "broken"
    assert str(denial["seq"]) in tab.texts("#verification td:first-child")


def test_failures_are_not_shown_as_empty_answers(world, service, tab):
    tab.sign_in(world.key(), "grants/" + "0" * 32)
    assert "could not be loaded" in tab.text("[role=alert]")
    expect_failed_requests(tab, "404")
    tab.visit("access?path=/srv")
    service.stop()
    tab.do("click", "#filter-submit")
    assert "cannot be reached" in tab.text("[role=alert]") and tab.texts(".totals") == []
    expect_failed_requests(tab, "ERR_CONNECTION")


def test_narrow_and_dark_windows(world, family, tab):
    world.mint("--read", "/srv/" + "long" * 50, task="long" * 50)
    tab.sign_in(world.key())
    background = "getComputedStyle(document.body).backgroundColor"
    light = tab.ask("evaluate", background)
    tab.ask("scheme", "dark")
    assert tab.ask("evaluate", background) != light
    grant = "grants/" + grant_id(world, "t")
    routes = ["grants", grant, "activity", "access?path=/srv&action=read", "integrity"]
    for route in [*routes, "task?user=alice&task=t", "clients/harness", "freezes"]:
        tab.visit(route)
        for width in 360, 800:
            tab.ask("resize", width, 700)
            assert tab.ask("evaluate", "document.documentElement.scrollWidth") <= width, route
