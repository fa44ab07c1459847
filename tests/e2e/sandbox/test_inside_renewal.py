"""What is served inside a sandbox, across its calls and across renewals of its token."""

import json
import os

import pytest
from sandbox_support import USERS, box_fixture, start
from support import wait_until

box = box_fixture(USERS[-1:])


class Line:
    """A token's file, and its renewals."""

    def __init__(self, box, *scope):
        self.box, self.file = box, box.root / "token"
        self.id = self.mint("--user", "alice", "--task", "t", "--exec", "*", *scope)["id"]

    def mint(self, *flags):
        return json.loads(self.box.remit("mint", "--json", "-o", self.file, *flags).stdout)

    def renew(self, *scope):
        return self.mint("--renews", self.id, *(["--exec", "*", *scope] if scope else []))

    def keep(self, line, **options):
        run = ["run", "--keep", "--token-file", self.file]
        return self.box.remit(*run, "--", "bash", "--norc", "-c", line, **options)

    def start(self, line, *flags, **options):
        return start(self.box, None, line, "--token-file", self.file, *flags, **options)


def ask(child, line):
    """Has a shell that reads its input run `line`, which prints one line."""
    os.write(child.stdin.fileno(), f"{line}\n".encode())
    return child.stdout.readline().decode().strip()


GRANT = 'remit inspect --json | grep -o \'"id":"[0-9a-f]*\' | head -1'


def test_why_spans_the_calls_and_a_wider_token_is_seen_at_once(box):
    box.remit("tool", "add", "probe", "--", "/bin/echo", "ran")
    line = Line(box, "--read", ".")
    line.keep("echo >new", status=1)
    line.keep("remit check write new || probe", status=127)
    renewal = line.renew("--write", ".", "--exec", "probe", "--ttl", "7m")
    assert line.keep("remit check write new && probe").stdout == "allowed\nran\n"
    line.keep("remit check env KEY", status=1)
    report = json.loads(line.keep("remit why --json").stdout)
    assert [(r["action"], r["count"]) for r in report["refusals"]] == [("write", 2), ("env", 1)]
    assert report["expires_at"] == renewal["expires_at"]


@pytest.mark.parametrize("is_inner", [False, True])
def test_a_sub_agent_is_carried_forward_and_gains_nothing(box, is_inner):
    line = Line(box, "--read", ".")
    shell = "echo ready; exec bash --norc"
    if is_inner:
        child = line.start(f"remit run -c '{shell}'", "--keep")
    else:
        child = line.start(shell, "--agent", "helper")
    renewal = line.renew("--write", ".")
    wait_until(lambda: renewal["id"] in ask(child, GRANT))
    assert ask(child, "remit check write new || echo >new || cat README") == "an app"
    box.remit("revoke", renewal["id"])
    box.finish(child, 126)


def test_a_running_tool_outlasts_the_token_that_it_started_under(box, sandbox_programs):
    script = f"echo ready; read go; sleep 0.3; {sandbox_programs}/bin/{GRANT}"
    box.remit("tool", "add", "probe", "--env", "ASAN_OPTIONS", "--", "/bin/sh", "-c", script)
    line = Line(box, "--exec", "probe", "--ttl", "2m")
    clock = box.write("clock", "0 0")
    child = line.start("probe", "--keep", env={"SHIM_CLOCK": clock})
    renewal = line.renew("--exec", "probe", "--ttl", "1h")
    os.replace(box.write("later", "125 0"), clock)
    assert renewal["id"] in box.finish(child, stdin="\n").stdout


def test_a_sandbox_that_gets_a_renewal_late_goes_on(box):
    """Another sandbox of its line has had that token, and a wider one since."""
    line = Line(box, "--read", ".")
    late = line.start("echo ready; exec bash --norc", "--keep")
    wider = {"allow": {"exec": ["*"], "write": [str(box.app)]}}
    bodies = [{"renews": line.id, **more} for more in ({}, wider)]
    key = box.key("harness")
    renewals = [
        box.service.call("POST", "/v1/grants", body, key=key).expect(201) for body in bodies
    ]
    for renewal in renewals:
        box.remit("run", "--", "true", token=renewal["token"])
    for renewal in renewals:
        line.file.write_text(renewal["token"])
        wait_until(lambda: late.poll() is not None or renewal["id"] in ask(late, GRANT))
    box.finish(late, 0)
