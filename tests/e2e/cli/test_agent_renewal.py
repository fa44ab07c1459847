"""How `remit agent` renews its token. The tests move the clock, for the service too."""

import fcntl
import os
import pty
import signal
import subprocess
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest
from agent_support import Session, tasks
from lasting_support import supervisor_of
from provider import Provider
from sandbox_support import Box
from support import PATIENCE, wait_until


HALF_LIFE = 8 * 60
NIGHT = 10 * 3600
ANYTHING = {"users": ["*"], "allow": "*", "max_ttl": 86400}


class Clock:
    def __init__(self, box: Box) -> None:
        self.box, self.offset = box, 0
        box.service.stop()
        self.advance(0)
        box.shim["SHIM_CLOCK"] = box.root / "clock"
        box.hand_over()
        box.service = box.start("--stale-after", "1d", env=box.shim, **box.identity)

    def advance(self, seconds: int) -> None:
        self.offset += seconds
        self.box.write("clock.new", f"{self.offset} 0").rename(self.box.root / "clock")


@pytest.fixture
def clock(box: Box) -> Clock:
    return Clock(box)


def await_renewal(session: Session, clock: Clock, seconds: int = HALF_LIFE) -> None:
    before = session.grant()
    clock.advance(seconds)
    wait_until(lambda: tasks(session.box)[0]["grant"] != before)
    wait_until(lambda: session.grant() != before)


def issued(box: Box) -> Any:
    return box.service.grants()[::-1]


def renewer_of(session: Session) -> int:
    pid = session.process.pid
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return next(c for c in children if os.readlink(f"/proc/{c}/exe").endswith("remit-remote"))


def test_short_tokens_are_renewed_with_what_was_added(box: Box, clock: Clock) -> None:
    session = Session(box)
    session.run("echo kept > /tmp/a")
    await_renewal(session, clock)
    box.remit("task", "allow", "--read", "../other")
    await_renewal(session, clock)
    await_renewal(session, clock, NIGHT)
    box.remit("task", "allow", "--net", "a.test")
    assert session.run("cat /tmp/a ../other/notes") == "kept\nnot the task's\n"
    assert "not renewed" not in session.end()
    assert [grant["ttl"] for grant in issued(box)] == [900] * 6
    assert "active" not in {grant["status"] for grant in issued(box)}


def test_renewal_goes_on_while_the_job_is_stopped(box: Box, clock: Clock) -> None:
    session = Session(box)
    os.killpg(session.process.pid, signal.SIGSTOP)
    clock.advance(HALF_LIFE)
    wait_until(lambda: len(issued(box)) == 2)
    os.killpg(session.process.pid, signal.SIGCONT)
    session.run("true")
    session.end()


def test_a_stopped_service_is_started_again(box: Box, clock: Clock) -> None:
    # The new service has the usual limit on a list's age, which the kernel's own clock measures.
    clock.advance(-130 - HALF_LIFE)
    session = Session(box)
    box.service.stop()
    try:
        clock.advance(130)
        wait_until(lambda: box.remit("grants", status=None).returncode == 0)
        await_renewal(session, clock)
        session.end()
    finally:
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if path.read_bytes().startswith(f"remitd\0--home\0{box.home}\0".encode()):
                    os.kill(int(path.parent.name), signal.SIGTERM)
    wait_until(lambda: box.remit("grants", status=None).returncode == 2)


@pytest.mark.parametrize("is_asleep", [False, True])
@pytest.mark.parametrize("how", [("revoke", "--task", "t"), ("revoke",), ("task", "stop"), ()])
def test_revocation_beats_renewal(box: Box, clock: Clock, how: Any, is_asleep: bool) -> None:
    session = Session(box, "--task", "t")
    first = session.grant()
    await_renewal(session, clock)
    renewer = renewer_of(session)
    # The renewer must not be held while it has the task's lock.
    lock = os.open(next(box.home.glob("tokens/.tasks/*")), os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.kill(renewer, signal.SIGSTOP)
    os.close(lock)
    clock.advance(NIGHT if is_asleep else HALF_LIFE)
    if how:
        box.remit(*how, *([first] if how == ("revoke",) else []))
    else:
        # As from the console, which tells no sandbox itself.
        assert (
            box.service.call("POST", "/v1/revocations", {"grant": first}, key=box.key()).status
            < 300
        )
    with suppress(ProcessLookupError):
        os.kill(renewer, signal.SIGCONT)
    box.remit("task", "allow", "--read", "../other", status=1)
    session.process.wait(PATIENCE)
    assert "was revoked" in session.end(126)
    assert len(issued(box)) == 2 and "active" not in {grant["status"] for grant in issued(box)}


def test_a_sandbox_that_wakes_while_it_is_stopped_names_the_revocation(
    box: Box, clock: Clock
) -> None:
    session = Session(box)
    supervisor = supervisor_of(box)
    os.kill(supervisor, signal.SIGSTOP)
    stopping = box.spawn("remit", "task", "stop")
    with suppress(subprocess.TimeoutExpired):
        stopping.wait(1)
    clock.advance(NIGHT)
    os.kill(supervisor, signal.SIGCONT)
    box.finish(stopping, 0)
    assert "was revoked" in session.end(126)


def test_a_ttl_sets_an_end_that_is_announced_and_can_be_moved(box: Box, clock: Clock) -> None:
    session = Session(box, "--ttl", "20m")
    session.await_notice("in a sandbox until")
    clock.advance(16 * 60)
    session.await_notice("remit task allow --ttl")
    assert len(issued(box)) == 1
    box.remit("task", "allow", "--ttl", "1h")
    clock.advance(50 * 60)
    box.remit("task", "allow", "--read", "../other")
    session.run("cat ../other/notes")
    # A jump past the end would be a sleep, after which a sandbox waits for a renewal.
    end = datetime.fromisoformat(tasks(box)[0]["ends_at"]).timestamp()
    clock.advance(int(end - time.time() - clock.offset) - 2)
    session.process.wait(PATIENCE)
    assert "expired" in session.end(126) and len(issued(box)) == 3


def test_a_policy_shortens_the_tokens_and_not_the_task(box: Box, clock: Clock) -> None:
    env = box.add_client("ci", "harness", policy={**ANYTHING, "max_ttl": 600})[1]
    session = Session(box, "--ttl", "14m", env=env)
    await_renewal(session, clock, 320)
    lifetimes = [grant["ttl"] for grant in issued(box)]
    assert lifetimes[0] == 600 and lifetimes[1] <= 14 * 60 - 320
    assert tasks(box)[0]["ends_at"] == tasks(box)[0]["expires_at"]
    session.end()


def test_a_refused_renewal_is_announced_before_expiry(box: Box, clock: Clock) -> None:
    env = box.add_client("ci", "harness", policy=ANYTHING)[1]
    session = Session(box, env=env)
    box.service.set_policy("ci", {"users": ["*"], "allow": {"exec": ["make"]}}).expect(200)
    clock.advance(HALF_LIFE)
    assert "policy" in session.await_notice("was not renewed")
    session.run("true")
    box.service.set_policy("ci", ANYTHING).expect(200)
    await_renewal(session, clock, 240)
    session.end()


@pytest.mark.parametrize("answer", ["approve", "refuse", None])
def test_a_renewal_that_needs_approval_asks_once(box: Box, clock: Clock, answer: Any) -> None:
    env = box.add_client("ci", "harness", policy=ANYTHING)[1]
    session = Session(box, "--net", "a.test", env=env)
    box.service.set_policy("ci", {**ANYTHING, "approve": {"net": ["a.test"]}}).expect(200)
    clock.advance(HALF_LIFE)
    assert "waits for approval" in session.await_notice("was not renewed")
    (request,) = box.service.approvals()
    if answer is None:
        box.service.set_policy("ci", ANYTHING).expect(200)
    else:
        box.service.decide(request["id"], answer).expect(200)
    if answer == "refuse":
        clock.advance(10)
        assert "refused" in session.await_notice("was not renewed")
    else:
        await_renewal(session, clock, 10)
    (task,) = tasks(box)
    assert (task["grant"] == request["id"]) == (answer == "approve")
    assert task["ends_at"] == (task["expires_at"] if answer == "approve" else None)
    session.end()
    assert len(box.service.approvals(status="all")) == 1


def test_a_token_that_would_permit_less_is_not_installed(box: Box, clock: Clock) -> None:
    env = box.add_client("ci", "harness", policy=ANYTHING)[1]
    session = Session(box, env=env)
    box.service.set_policy("ci", {**ANYTHING, "deny": {"read": ["**/README"]}}).expect(200)
    assert "less" in box.remit("task", "allow", "--net", "a.test", env=env, status=1).stderr
    clock.advance(HALF_LIFE)
    assert "less" in session.await_notice("was not renewed")
    session.run("cat README")
    session.end()


def test_the_start_shows_the_policys_denies(box: Box) -> None:
    env = box.add_client("ci", "harness", policy={**ANYTHING, "deny": {"read": ["**/README"]}})[1]
    said = box.remit("agent", "true", env=env).stderr
    assert said.count("**/README") == 1 and said.count("'**/.env'") == 1


def test_the_proof_of_the_user_is_read_again(box: Box, clock: Clock) -> None:
    with closing(Provider()) as provider:
        provider.ask("publish", ["rsa", "ec"])
        identity = {"issuer": provider.url, "audience": "remit"}
        env = box.add_client("ci", "harness", policy={**ANYTHING, "identity": identity})[1]
        proof = box.write("proof", provider.sign_in("alice"))
        session = Session(box, "--subject-token-file", proof, env=env)
        box.write("proof", "not.a.token")
        clock.advance(HALF_LIFE)
        session.await_notice("was not renewed")
        box.write("proof", provider.sign_in("alice"))
        await_renewal(session, clock, 240)
        session.end()
    assert [grant["user"] for grant in issued(box)] == ["alice"] * 2


def test_an_approved_grant_has_an_end_and_can_be_added_to(box: Box, clock: Clock) -> None:
    policy = {**ANYTHING, "approve": {"net": ["deploy.test"]}}
    env = box.add_client("ci", "harness", policy=policy)[1]

    def approve() -> None:
        wait_until(box.service.approvals)
        box.service.decide(box.service.approvals()[0]["id"], "approve").expect(200)

    command = ("remit", "agent", "--net", "deploy.test", "bash", "-c", "read; cat ../other/notes")
    agent = box.spawn(*command, env=env)
    approve()
    wait_until(lambda: tasks(box))
    assert tasks(box)[0]["ends_at"] == tasks(box)[0]["expires_at"]
    allow = box.spawn("remit", "task", "allow", "--read", "../other", "--ttl", "2h", env=env)
    approve()
    box.finish(allow)
    result = box.finish(agent, stdin="\n")
    assert result.stdout == "not the task's\n" and "cannot be renewed" in result.stderr
    assert [grant["status"] for grant in issued(box)] == ["revoked"] * 2


def test_on_a_terminal_notices_wait_for_the_end(box: Box, clock: Clock) -> None:
    master, slave = pty.openpty()
    output = b""

    def read_until(text: bytes) -> None:
        nonlocal output
        while text not in output:
            output += os.read(master, 4096)

    session = Session(box, "--ttl", "20m", stderr=slave)
    os.close(slave)
    read_until(b"SCOPE\r\n")
    output = b""
    session.run("curl -s http://refused.test/ >/dev/null")
    clock.advance(16 * 60)
    read_until(b"\a")
    # That is one notification, of which a terminal draws nothing.
    assert output.startswith(b"\x1b]9;remit: task") and b"\n" not in output
    output = b""
    session.end()
    read_until(b"has ended")
    assert b"remit task allow --net refused.test:80" in output
    os.close(master)
