"""A program can tell why Remit refused, without reading the message."""

import json
import os
import time

import pytest
from hosts_support import Home
from sandbox_support import append, start
from support import PATIENCE


def cause(world, token, *action, **options):
    result = world.remit("check", "--json", *action, token=token, status=None, **options)
    answer = json.loads(result.stdout)
    return answer["status"], answer.get("cause")


def outcome(result):
    return json.loads(result.stderr.splitlines()[-1])


def test_check_names_the_cause(world, service):
    token, once = world.mint("--read", "."), world.mint("--read", ".", "--uses", "1")
    gone, hop = world.mint("--read", ".", task="gone"), world.attenuate(token, "--agent", "gone")
    world.remit("revoke", "--task", "gone")
    world.remit("revoke", "--token-file", world.write("hop.token", hop))
    old = append(token, "time-before 2020-01-01T00:00:00Z")
    read = ("read", "README")
    assert cause(world, token, *read) == cause(world, once, *read) == ("ok", None)
    assert cause(world, token, "write", "README") == ("denied", None)
    assert cause(world, gone, *read) == cause(world, hop, *read) == ("denied", "revoked")
    assert cause(world, gone, "write", "README") == ("denied", "revoked")
    assert cause(world, once, *read) == ("denied", "used_up")
    assert cause(world, old, *read) == ("expired", None)
    assert cause(world, token[:-9], *read) == ("invalid_token", None)
    service.stop()
    os.utime(Home(world).list, (0, time.time() - 600))
    assert cause(world, token, *read) == ("denied", "stale")
    Home(world).list.unlink()
    assert cause(world, token, *read) == ("denied", "stale")


def test_run_tells_its_own_refusal_from_the_commands_status(box):
    def run(*argv, status):
        return box.remit("run", "--json", "--", *argv, token=token, status=status)

    token = box.mint("--read", ".", "--exec", "bash", "--exec", "absent")
    forged = """echo out; printf '{"status":"denied"}' >&2; exit 126"""
    result = run("bash", "-c", forged, status=126)
    assert result.stdout == "out\n" and outcome(result) == {"status": "ok", "exit_status": 126}
    killed = outcome(run("bash", "-c", "kill -TERM $$", status=143))
    assert killed == {"status": "ok", "exit_status": 143, "signal": 15}
    denied = outcome(run("ls", status=126))
    assert denied["status"] == "denied" and denied.keys() == {"status", "reason"}
    assert outcome(run("absent", status=127))["status"] == "not_found"
    assert outcome(run(status=125))["status"] == "invalid_input"

    child = start(box, token, "echo ready; read -r", "--json")
    box.remit("revoke", "--task", "t")
    child.wait(PATIENCE)
    assert outcome(box.finish(child, 126))["cause"] == "revoked"


def test_large_arguments_come_from_standard_input(world):
    tool = json.dumps({"name": "mail/send", "args": {"to": {"one_of": ["a@a.test"]}}})
    token = world.mint("--tool", tool, "--exec", "ls", "--read", ".")

    def send(to):
        arguments = json.dumps({"body": "x" * 140_000, "to": to})
        return world.verdict(token, "tool", "mail/send", "-", stdin=arguments)

    assert (send("a@a.test"), send("b@a.test")) == ("ok", "denied")
    assert world.verdict(token, "shell", "-", stdin="ls\nls src\n") == "ok"
    assert world.verdict(token, "shell", "-", stdin="ls\nrm README\n") == "denied"


@pytest.mark.parametrize("stdin, named", [("", "is empty"), ("ls\0; rm README", "holds a NUL")])
def test_standard_input_that_holds_no_action_is_refused(world, stdin, named):
    token = world.mint("--exec", "ls")
    assert named in world.remit("check", "shell", "-", token=token, stdin=stdin, status=2).stderr
    both = world.remit("check", "--token-file", "-", "shell", "-", stdin=token, status=2)
    assert "both" in both.stderr
