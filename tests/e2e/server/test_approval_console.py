"""Approving in the web console, in headless Chromium against a real remitd."""

import pytest
from browser import expect_failed_requests
from support import PATIENCE, wait_until

POLICY = {
    "users": ["*"],
    "allow": {"read": ["/srv/app"], "exec": ["true"]},
    "approve": {"net": ["deploy.a.test", "*.github.io"]},
}
DEPLOY = {"net": ["deploy.a.test"]}
MARKUP = '<img src=x onerror=alert(1)><b id="planted">'


@pytest.fixture
def harness(world):
    return world.add_client("ci", "harness", policy=POLICY)


def answer(tab, verb, reason=""):
    tab.do("click", f".request button:text-is('{verb}')")
    tab.ask("type", reason)
    tab.ask("click", f"dialog button:text-is('{verb}')")


@pytest.mark.usefixtures("sandbox_programs")
def test_denied_asked_approved_run_once_and_audited(world, service, harness, tab):
    _, env = harness
    narrow = world.mint("--read", "/srv/app", task="release", env=env)
    assert world.verdict(narrow, "net", "deploy.a.test") == "denied"

    flags = ["--user", "alice", "--task", "release", "--agent", "coder", "--ttl", "10m30s"]
    flags += ["--read", "/srv/app", "--net", "deploy.a.test", "--reason", "ship the fix"]
    flags += ["--exec", "true", "--uses", "1"]
    with world.background("remit", "mint", "--wait", *flags, env=env) as mint:
        wait_until(service.approvals)
        tab.sign_in(service.add_client("lead", "approver"), "")
        tab.ask("wait", "#waiting .badge")
        assert tab.texts("nav a") == ["Approvals 1"]
        assert tab.text(".request h2") == "release pending"
        assert tab.texts(".request .facts dd")[:5] == [
            "alice as the harness says",
            "coder",
            "ci policy version 1",
            "local",
            "10 minutes 30 seconds from approval",
        ]
        assert tab.texts(".rules > div") == [
            "Read /srv/app",
            "Run true",
            "Connect to deploy.a.test:443",
            "At most 1 use on each host",
        ]
        assert tab.text(".held") == "net deploy.a.test:443 overlaps net deploy.a.test"
        assert tab.text(".request .subject") == "ship the fix"

        tab.do("click", "button:text-is('Approve')")
        tab.do("press", "Escape")
        assert mint.poll() is None and len(service.approvals()) == 1
        answer(tab, "Approve", "checked the diff")
        tab.do("wait", "text=Nothing waits")
        token, errors = mint.communicate(timeout=PATIENCE)
    assert mint.returncode == 0, errors
    assert world.verdict(token, "--dry-run", "net", "deploy.a.test") == "ok"
    world.remit("run", "--", "true", token=token)
    assert "none is left" in world.remit("run", "--", "true", token=token, status=126).stderr

    wait_until(lambda: len(service.records(type="receipt")) == 5)
    tab.do("click", "text=Sign out")
    tab.sign_in(service.add_client("audit", "auditor"), "activity?task=release")
    outcomes = ["granted", "denied", "held", "approved", "granted", "collected"]
    outcomes += ["dry run", "opened", "ended", "denied"]
    assert sorted(tab.texts("#timeline .badge")) == sorted(outcomes)
    assert "by lead checked the diff" in tab.text("#timeline tr:has-text('was approved')")
    tab.do("click", "#timeline tr:has-text('was approved') a:not(.task)")
    assert tab.text(".request h2") == "release collected"
    tab.do("click", "text=The grant")
    assert "Approved by lead" in tab.text(".facts") and "ship the fix" in tab.text(".facts")
    world.remit("audit", "verify")


def test_a_refusal_and_an_answer_that_comes_too_late(world, service, harness, tab):
    key, _ = harness
    request = service.mint(key, allow=DEPLOY).expect(202)["id"]
    tab.sign_in(world.key(), "approvals")
    answer(tab, "Refuse", "not today")
    tab.do("wait", "#closed td")
    assert tab.texts("#closed td")[1:3] == ["refused", "admin not today"]
    assert "not today" in service.collect(request, key).problem(403)

    request = service.mint(key, allow=DEPLOY).expect(202)["id"]
    tab.do("click", ".request button:text-is('Approve')")
    world.remit("revoke", request)
    tab.ask("click", "dialog button:text-is('Approve')")
    tab.ask("wait", "dialog [role=alert]:has-text('was cancelled by admin')")
    expect_failed_requests(tab, "409")
    assert service.grants() == []


def test_an_auditor_sees_the_requesters_words_as_text(service, harness, tab):
    words = {"task": MARKUP + "long" * 40, "reason": MARKUP + "\u202e" + "long" * 200}
    service.mint(harness[0], allow={"net": ["*.github.io"]}, **words).expect(202)
    tab.sign_in(service.add_client("audit", "auditor"), "approvals")
    assert tab.texts("main img, #planted, .request button") == []
    assert tab.text(".request .subject").startswith(MARKUP + "U+202E")
    assert "[wide-domain]" in tab.text(".request .notice")
    for width in 360, 800, 1000:
        tab.ask("resize", width, 700)
        assert tab.ask("evaluate", "document.documentElement.scrollWidth") <= width
