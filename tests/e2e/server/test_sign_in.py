"""Signing in to the console at a real provider, in headless Chromium."""

import json
from urllib.parse import urlencode

import pytest
from browser import expect_failed_requests
from login_support import admit, provider, publish, running, sign_in_at_provider
from support import wait_until

__all__ = ["provider", "running"]

LOGIN = "JSON.parse(sessionStorage['remit.login'])"


@pytest.fixture
def tab(browser, service, provider):
    publish(provider, redirects=[f"{service.url}/"], alwaysRefreshes=True)
    admit(service, provider, "leads", "auditor", "leads")
    browser.ask("start", service.url, {"otherOrigins": [provider.url]})
    yield browser
    complaints = browser.ask("complaints")
    browser.ask("stop")
    assert complaints == []


def sign_in(tab, user, route="grants"):
    tab.visit(route)
    sign_in_at_provider(tab, user)


def login_edit(**fields):
    return (
        f"sessionStorage['remit.login'] = JSON.stringify({{...{LOGIN}, ...{json.dumps(fields)}}})"
    )


def test_sign_in_refresh_and_sign_out(service, provider, tab):
    sign_in(tab, "bob", "activity?user=a%20b")
    tab.do("wait", "nav")
    assert tab.ask("evaluate", "location.href") == f"{service.url}/#/activity?user=a%20b"
    (exchange,) = provider.ask("takeForms", "/token")
    assert len(exchange["code_verifier"]) == 43
    assert tab.ask("evaluate", "Object.keys({...sessionStorage, ...localStorage})") == [
        "remit.login"
    ]

    # A link with someone else's code signs nobody out.
    tab.ask("goto", "/?code=planted&state=other&unknown=1")
    tab.do("wait", "nav")

    # The page's calls share one refresh, as the provider takes each refresh token once.
    first = tab.ask("evaluate", LOGIN)["refreshToken"]
    tab.ask("evaluate", login_edit(refreshAt=0))
    module = "(await import('/console/session.js'))"
    tab.ask("evaluate", f"(async () => Promise.all([1, 2, 3].map({module}.sessionHeaders)))()")
    assert [form["refresh_token"] for form in provider.ask("takeForms", "/token")] == [first]
    assert tab.ask("evaluate", LOGIN)["refreshToken"] != first

    tab.do("click", "button:text-is('Sign out')")
    assert tab.ask("evaluate", "sessionStorage.length") == 0
    wait_until(lambda: provider.ask("takeForms", "/token/revocation"))
    # The provider remembers bob, but asks again.
    tab.ask("click", "button:has-text('Sign in with')")
    tab.ask("wait", "[name=login]")


def test_an_expired_sign_in_returns_to_its_page(service, provider, tab):
    sign_in(tab, "bob", "integrity")
    tab.do("wait", "nav")
    expired = provider.craft(aud="people", sub="bob", groups=["leads"], exp=1)
    # Any sooner, and an update of the open page could meet the refusal first.
    edit = login_edit(token=expired, refreshToken=None, refreshAt=0)
    tab.ask("evaluate", f"addEventListener('pagehide', () => {edit})")
    tab.ask("reload")
    tab.do("wait", "[role=alert]")
    assert "expired" in tab.text("[role=alert]")
    tab.ask("click", "button:has-text('Sign in with')")
    tab.do("wait", "nav")
    assert tab.ask("evaluate", "location.hash") == "#/integrity"
    expect_failed_requests(tab, "401")


def test_choosing_a_client_and_seeing_only_ones_own(service, provider, tab):
    admit(service, provider, "eng", "harness", "eng")
    for user in ("dana", "alice"):
        token = provider.craft(aud="people", sub=user, groups=["eng"])
        service.mint(token, user=user, task=f"task-of-{user}").expect(201)
    sign_in(tab, "dana")
    tab.ask("click", "button:has-text('eng: harness')")
    tab.do("wait", "nav")
    tab.ask("reload")
    tab.do("wait", "nav")
    assert tab.texts("nav a") == ["Delegations", "Approvals"]
    assert "task-of-dana" in tab.text("main") and "task-of-alice" not in tab.text("main")
    expect_failed_requests(tab, "403")


def test_an_answer_that_is_not_for_this_attempt_is_refused(service, provider, tab):
    tab.visit("")
    tab.ask("click", "button:has-text('Sign in with')")
    tab.ask("wait", "[name=login]")
    tab.do("goto", "/")
    attempt = tab.ask("evaluate", "sessionStorage['remit.attempt']")
    sound = {"code": "c", "state": json.loads(attempt)["state"], "iss": provider.url}

    def refusal(**changes):
        """Does what a load of the page does, which would take longer."""
        query = urlencode({name: text for name, text in {**sound, **changes}.items() if text})
        tab.ask("evaluate", f"sessionStorage['remit.attempt'] = {json.dumps(attempt)}")
        tab.ask("evaluate", f"history.replaceState(null, '', '/?{query}')")
        tab.do("evaluate", "import('/console/signin.js').then((it) => it.resumeSession())")
        assert tab.ask("evaluate", "location.search") == ""
        return tab.text("[role=alert]")

    assert "did not start in this tab" in refusal(state="other")
    assert "another provider" in refusal(iss="https://a.test")
    assert "another provider" in refusal(iss=None)
    assert "denied: <b>no" in refusal(code=None, error="denied", error_description="<b>no")
    assert provider.ask("takeForms", "/token") == []

    replayed = provider.craft(aud="people", sub="bob", groups=["leads"], nonce="other")
    provider.ask("edit", "/token", {"id_token": replayed})
    sign_in_at_provider(tab, "bob")
    tab.do("wait", "[role=alert]")
    assert "not for this sign-in" in tab.text("[role=alert]")


def test_one_503_at_a_reload_signs_nobody_out(world, tab):
    tab.sign_in(world.key())
    tab.ask("stub", "**/v1/whoami", {"status": 503, "body": "<html>"})
    tab.ask("reload")
    tab.ask("wait", "h1:text-is('Still signed in')")
    tab.ask("stub", "**/v1/whoami", None)
    tab.do("wait", "nav")
    assert tab.ask("evaluate", "Object.values(sessionStorage)") == [world.key()]
    expect_failed_requests(tab, "503")
