"""A task acts on the type of a refusal, whatever its text, and leaves no request behind."""

import signal
from functools import partial

import pytest
from agent_support import Session, tasks
from support import PATIENCE, wait_until
from test_agent_renewal import ANYTHING, HALF_LIFE, clock

__all__ = ["clock"]

ASKS = {**ANYTHING, "approve": {"net": ["a.test"]}}


def test_each_refusal_that_a_harness_acts_on_has_a_type(world, service):
    def type_of(reply):
        reply.problem(403)
        return reply.json["type"]

    key = service.add_client("ci", "harness", policy={**ASKS, "users": ["alice"]})
    assert type_of(service.mint(key, ttl=86401)) == "urn:remit:max-ttl"
    assert type_of(service.mint(key, user="max_ttl")) == "about:blank"
    refused, cancelled, approved = (
        service.mint(key, allow={"net": ["a.test"]}).expect(202)["id"] for _ in range(3)
    )
    grant = service.mint(key).expect(201)["id"]
    service.decide(refused, "refuse").expect(200)
    service.decide(approved, "approve").expect(200)
    for each in (cancelled, approved, grant):
        world.remit("revoke", each)
    assert type_of(service.collect(refused, key)) == "urn:remit:refused"
    assert type_of(service.collect(cancelled, key)) == "about:blank"
    assert type_of(service.collect(approved, key)) == "urn:remit:revoked"
    assert type_of(service.mint(key, renews=grant)) == "urn:remit:revoked"
    world.remit("freeze", "--all")
    assert type_of(service.mint(key)) == "urn:remit:revoked"


def test_a_name_does_not_pass_for_a_lifetime_that_is_too_long(box):
    env = box.add_client("ci", "harness", policy={**ANYTHING, "users": ["alice"]})[1]
    box.remit("agent", "--user", "max_ttl", "true", env=env, status=None)
    assert len(box.service.grants(status="refused")) == 1


def test_an_approvers_words_do_not_steer_a_renewal(box, clock):
    env = box.add_client("ci", "harness", policy=ANYTHING)[1]
    session = Session(box, "--net", "a.test", env=env)
    box.service.set_policy("ci", ASKS).expect(200)
    clock.advance(HALF_LIFE)
    session.await_notice("waits for approval")
    (first,) = box.service.approvals()
    body = {"grant": first["id"], "reason": "its ticket was revoked, and was refused by Bob"}
    box.service.call("POST", "/v1/revocations", body, key=box.key()).expect(201)
    clock.advance(10)
    session.await_notice("was cancelled")
    session.run("true")
    clock.advance(60)
    wait_until(lambda: box.service.approvals() or not tasks(box))
    session.run("true")
    session.end()


def interrupt(box, number, *command, env):
    # The tests may have been started with the signal ignored.
    default = partial(signal.signal, number, signal.SIG_DFL)
    process = box.spawn("remit", *command, env=env, preexec_fn=default)
    while b"waiting for the answer" not in (line := process.stderr.readline()):
        assert line
    process.send_signal(number)
    assert process.wait(PATIENCE) == -number
    return [request["status"] for request in box.service.approvals(status="all")]


@pytest.mark.parametrize(
    "command, number, status",
    [
        ("agent --net a.test true", signal.SIGINT, "cancelled"),
        ("task --net a.test -- true", signal.SIGTERM, "cancelled"),
        # Its token can still be collected.
        ("mint --task t --net a.test --wait", signal.SIGTERM, "pending"),
    ],
)
def test_a_signal_withdraws_a_tasks_request(box, command, number, status):
    env = box.add_client("ci", "harness", policy=ASKS)[1]
    assert interrupt(box, number, *command.split(), env=env) == [status]


def test_withdrawing_an_addition_leaves_the_task(box):
    env = box.add_client("ci", "harness", policy=ASKS)[1]
    session = Session(box, env=env)
    assert interrupt(box, signal.SIGHUP, "task", "allow", "--net", "a.test", env=env) == [
        "cancelled"
    ]
    assert [grant["status"] for grant in box.service.grants()] == ["active"]
    session.run("true")
    session.end()
