"""What `remit login` does to the login and the tasks that were there before it."""

import json
import re
import subprocess
import urllib.request
from contextlib import ExitStack
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from login_support import Laptop, admit, provider, running
from support import PATIENCE, SANITIZE, SOURCE

__all__ = ["provider", "running"]

PACKAGE_TASK = """import remit
with remit.task("python", read=["."]) as token:
    print(flush=True)
    input()
    token.renew()
"""


def is_refreshed(laptop):
    laptop.expire()
    return laptop.remit("grants", status=None).returncode == 0


def test_a_second_login_revokes_the_first(world, service, provider):
    admit(service, provider, "eng", "harness", "eng")
    alice = Laptop(world, "alice")
    alice.log_in()
    first = alice.saved()
    assert "once more" not in alice.log_in()
    assert is_refreshed(alice)
    alice.file.write_text(json.dumps(first))
    assert not is_refreshed(alice)


def test_a_provider_may_revoke_both_logins_of_one_browser(world, service, provider):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    browser = urllib.request.build_opener(*handlers)

    def visit(url, **form):
        with browser.open(url, urlencode(form).encode() or None, PATIENCE) as response:
            return response.url, response.read().decode()

    def answer(page):
        (code,) = parse_qs(urlsplit(page).query)["user_code"]
        device = page.partition("?")[0]
        xsrf = re.search(r'name="xsrf" value="(\w+)"', visit(device)[1])[1]
        page, text = visit(device, xsrf=xsrf, user_code=code, confirm="yes")
        while prompt := re.search(r'name="prompt" value="(\w+)"', text):
            page, text = visit(page, prompt=prompt[1], login="alice", password="any")

    def count_sign_ins():
        with world.background("remit", "login", env={**alice.env, **alice.login_env}) as login:
            pages = (re.search(r"open (\S+)\n", line) for line in login.stderr)
            count = len([answer(found[1]) for found in pages if found])
            assert login.wait(PATIENCE) == 0
        return count

    admit(service, provider, "eng", "harness", "eng")
    alice = Laptop(world, "alice")
    assert [count_sign_ins(), count_sign_ins()] == [1, 2]
    assert is_refreshed(alice)


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_a_task_keeps_the_homes_key(world, service, provider, where):
    alice = Laptop(world, "alice")
    alice.env = {}
    if where == "elsewhere":
        team = world.start("--home", world.root / "team")
        key = (world.root / "team/keys/admin.key").read_text().strip()
        identity = {"issuer": provider.url, "audience": "people", "require": {"groups": "eng"}}
        body = {"name": "leads", "role": "auditor", "identity": identity}
        team.call("POST", "/v1/clients", body, key=key).expect(201)
        alice.login_env = {"REMIT_URL": team.url}
    else:
        admit(service, provider, "eng", "harness", "eng")

    commands = [["remit", "task", "--task", "cli", "--read", ".", "--", "sh", "-c", "echo; read a"]]
    # An interpreter cannot load a library that was built with a sanitizer.
    commands += [] if SANITIZE else [["python3", "-Bc", PACKAGE_TASK]]
    options = {"env": {"PYTHONPATH": SOURCE / "client/python"}, "stdin": subprocess.PIPE}
    with ExitStack() as stack:
        tasks = [stack.enter_context(world.background(*each, **options)) for each in commands]
        assert all(task.stdout.readline() for task in tasks)
        alice.log_in()
        world.remit("task", "allow", "--read", "../other")
        for task in tasks:
            said = task.communicate("\n", PATIENCE)[1]
            assert task.returncode == 0, said
    assert {grant["status"] for grant in service.grants()} == {"revoked"}

    if where == "elsewhere":
        refusal = world.remit("task", "--read", ".", "--", "true", status=2).stderr
        assert f"logged in to {team.url}" in refusal
        name, value = re.search(r"(REMIT_KEY_FILE)=(\S+)", refusal).groups()
        world.remit("task", "--read", ".", "--", "true", env={name: value})
