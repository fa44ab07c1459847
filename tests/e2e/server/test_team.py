"""A team's day: a real provider, Chromium, TLS, two replicas on PostgreSQL, and three people."""

import json
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from login_support import ANYTHING, Laptop, admit, provider, publish, running
from login_support import sign_in_at_provider
from sandbox_support import make_scratch, remove_scratch
from serving_support import Authority, Server
from support import PATIENCE, json_lines, world_on
from webhook_support import Receiver

__all__ = ["provider", "running"]

POLICY = {**ANYTHING, "approve": {"net": ["deploy.a.test"]}}
PUBLIC_URL = "https://remit.a.test"


@pytest.fixture
def bare(sandbox_programs):
    root = make_scratch()
    yield from world_on("postgres", root)
    remove_scratch(root)


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def start_replicas(world, authority, receiver):
    tls = dict(pair=authority.issue(), context=authority.context())
    flags = ("--db", world.database, "--webhook", receiver.url, "--public-url", PUBLIC_URL)
    first = Server(world, *flags, **tls)
    world.write("second/service/master.key", (world.home / "service/master.key").read_text())
    return first, Server(world, *flags, "--home", world.root / "second", **tls)


@contextmanager
def console(browser, replica, provider, user, link):
    """Opens a link to the public address at one replica, as a load balancer would."""
    browser.ask("start", replica.url, {"otherOrigins": [provider.url], "ignoreHTTPSErrors": True})
    browser.do("goto", link.replace(PUBLIC_URL, replica.url))
    sign_in_at_provider(browser, user)
    yield browser
    complaints = browser.ask("complaints")
    browser.ask("stop")
    assert all("status of 40" in complaint for complaint in complaints), complaints


def test_ask_approve_and_freeze(bare, provider, browser, receiver):
    authority = Authority(bare)
    first, second = start_replicas(bare, authority, receiver)
    groups = {"alice": ["eng", "leads"], "bob": ["leads"], "carol": ["eng"]}
    publish(provider, groups=groups, redirects=[f"{second.url}/"])
    admit(first, provider, "eng", "harness", "eng", policy=POLICY)
    admit(first, provider, "leads", "approver", "leads")
    host_key = bare.write("host.key", first.add_client("laptop", "verifier", audience="local"))

    alice = Laptop(bare, "alice", REMIT_URL=first.url, REMIT_CA_FILE=authority.file)
    carol = Laptop(bare, "carol", REMIT_URL=second.url, REMIT_CA_FILE=authority.file)
    alice.log_in()
    carol.log_in()
    alice.remit("enroll", "--key-file", host_key)
    program = ("bash", "--norc", "-c", "echo running; exec sleep 1000")
    command = ("remit", "agent", "--task", "release", "--net", "deploy.a.test", *program)
    with (
        bare.background("remit", "sync", env=alice.env),
        bare.background(*command, env=alice.env) as agent,
    ):
        asked = receiver.expect("approval.requested", user="alice", task="release").data
        request, link = asked["id"], asked["url"]

        refusal = alice.remit("approvals", "approve", request, status=1).stderr
        assert "is your own" in refusal

        assert carol.remit("approvals", "--json").stdout == ""
        assert "(404)" in carol.remit("approvals", request, status=1).stderr
        assert "(404)" in carol.remit("mint", "--collect", request, status=1).stderr
        with console(browser, second, provider, "carol", link) as tab:
            tab.do("wait", "nav")
            assert "release" not in tab.text("body") and "alice" not in tab.text("body")
        assert [approval["status"] for approval in first.approvals()] == ["pending"]

        with console(browser, second, provider, "bob", link) as tab:
            tab.do("wait", ".request")
            assert tab.ask("evaluate", "location.hash") == f"#{urlsplit(link).fragment}"
            tab.do("click", ".request button:text-is('Approve')")
            tab.ask("click", "dialog button:text-is('Approve')")
            assert agent.stdout.readline() == "running\n", agent.stderr.read()
        assert "bob" in receiver.expect("approval.approved", id=request).data["by"]

        (grant,) = json_lines(alice.remit("grants", "--json").stdout)
        assert (grant["id"], grant["user"]) == (request, "alice")
        assert carol.remit("grants", "--json").stdout == ""
        assert "(404)" in carol.remit("revoke", request, status=1).stderr
        assert agent.poll() is None

        admin = {**carol.login_env, "REMIT_KEY_FILE": bare.home / "keys/admin.key"}
        frozen = bare.remit("freeze", "--user", "alice", "--json", env=admin).stdout
        assert [item["grant"] for item in json.loads(frozen)["revoked"]] == [request]
        assert agent.wait(PATIENCE) != 0 and "revoked" in agent.stderr.read()

    assert "frozen" in alice.remit("mint", "--task", "again", "--read", ".", status=1).stderr
    carol.remit("mint", "--task", "unaffected", "--read", ".")
    bare.remit("audit", "verify")
