"""`remit run SCOPE`, outside and inside a sandbox: a new hop, and a sandbox of its own."""

import json
import os
import signal

import pytest
from sandbox_support import USERS, both_views, box_fixture, descendants, has_ended, start
from support import wait_until

box = box_fixture(USERS[-1:])


def test_outside_it_narrows_and_goes_on_hiding_the_tokens_file(box):
    file = box.write("user/app/token", box.grant("--write", "."))
    line = "cat README; cat token; echo >new; remit inspect --json >&2"
    scope = ["--agent", "reader", "--read", ".", "--exec", "*"]
    result = box.remit("run", "--token-file", file, *scope, "-c", line)
    assert result.stdout == "an app\n" and not (box.app / "new").exists()
    assert json.loads(result.stderr.splitlines()[-1])["hops"][1]["agent"] == "reader"
    wider = box.remit("run", "--token-file", file, "--read", "..", "-c", "true", status=126)
    assert "the parent token lacks an entry" in wider.stderr


@both_views
def test_a_sub_agent_reaches_nothing_of_its_parents(box):
    probes = {
        "tmp": "test -e /tmp/mine",
        "home": "test -e ~/mine",
        "memory": "test -e /dev/shm/mine",
        "process": "grep -qs 'marke[r]' /proc/*/cmdline",
        "port": ": </dev/tcp/127.0.0.1/8123",
        "file": "cat README",
        "change": "echo >src/new",
        "variable": "printenv KEY",
    }
    lines = (f"({line}) &>/dev/null && echo {name}\n" for name, line in probes.items())
    box.write("user/app/src/probe", "".join(lines) + "true")
    server = "import socket, time; s = socket.create_server(('127.0.0.1', 8123)); print(flush=True)"
    script = f"""
        touch /tmp/mine ~/mine /dev/shm/mine
        read < <(python3 -c "{server}; time.sleep(1000)" marker)
        bash src/probe | xargs
        remit run --read src --exec '*' -- bash src/probe | xargs
        remit run -- bash src/probe | xargs
    """
    token = box.grant("--write", ".", "--env", "KEY")
    parent, narrowed, whole = box.inside(token, script, env={"KEY": "1"}).stdout.splitlines()
    assert (parent.split(), narrowed, whole) == (list(probes), "", "file change variable")


def test_nothing_that_is_asked_from_inside_widens_the_token(box):
    program = box.write("user/other/program", "#!/bin/sh\necho ran\n")
    program.chmod(0o755)
    token = box.grant("--read", ".", "--deny-read", ".env", "--deny-exec", "id", "--ttl", "10m")
    script = f"""
        for scope in '--write .' '--read ..' '--read .env' '--net a.test' '--env KEY' \\
                '--tool m/do' '--credential key' '--exec id'; do
            remit run $scope --exec echo -- echo ran; echo $?
        done
        remit run --deny-read '**/.env' --except .env -- cat .env; echo $?
        remit run --exec {program} -- {program}; echo $?
        remit run --read src --exec '*' -- remit run --read . --exec cat -- cat README; echo $?
        remit run --ttl 1h -- remit inspect --json
    """
    *statuses, inspected = box.inside(token, script).stdout.splitlines()
    assert statuses == [*["126"] * 8, "1", "127", "126"]
    assert json.loads(inspected)["expires_at"] == box.inspect(token)["expires_at"]


def test_streams_status_variables_and_flags(box):
    token = box.grant("--read", ".", "--deny-read", ".env", "--env", "KEY")
    line = (
        "cd src; echo in | KEY=a OTHER=b remit run -c 'cat - ../.env; echo $PWD $KEY$OTHER; exit 7'"
    )
    result = box.remit("run", "--blank-env", "-c", line, token=token, status=7)
    first, comment, last = result.stdout.splitlines()
    assert (first, comment[0], last) == ("in", "#", f"{box.app}/src a")
    box.inside(token, "remit run -c 'kill -9 $$'", status=137)
    box.inside(token, "remit run -- absent", status=127)


@pytest.mark.parametrize("name", ["INT", "USR1"])
def test_a_signal_reaches_it(box, name):
    line = f"trap 'exit 5' {name}; echo ready; sleep 1000 & wait"
    run = start(box, box.grant(), f'exec remit run -c "{line}"')
    run.send_signal(signal.Signals[f"SIG{name}"])
    box.finish(run, 5)


def test_it_is_in_the_admins_tree_and_ends_with_its_hop(box):
    token = box.grant()
    line = "remit run --agent helper -c 'echo ready; sleep 1000'; echo $?; remit run -- echo again"
    run = start(box, token, line)
    grant = box.inspect(token)["id"]
    assert "helper" in box.remit("grants", grant).stdout
    (hop,) = json.loads(box.remit("grants", grant, "--json").stdout)["hops"]
    box.remit("revoke", hop["id"])
    assert box.finish(run).stdout == "126\nagain\n"


@pytest.mark.parametrize("ending", ["exit", "revocation"])
def test_it_ends_with_its_parents_sandbox(box, ending):
    stubborn = "trap '' TERM; echo ready; sleep 1000"
    run = start(box, box.grant(), f'remit run -- remit run -c "{stubborn}" & read')
    pidfds = [os.pidfd_open(pid) for pid in descendants(run.pid)]
    if ending == "revocation":
        box.remit("revoke", "--task", "t")
    else:
        os.write(run.stdin.fileno(), b"\n")
    run.wait()
    assert all(has_ended(pidfd) for pidfd in pidfds)
    for pidfd in pidfds:
        os.close(pidfd)


def test_its_private_directories_end_with_it(box):
    box.inside(box.grant(), "remit run -- touch /tmp/file")
    wait_until(lambda: not list(box.home.glob("tokens/.scratch/*/holder*")))


def test_nesting_is_bounded(box):
    box.write("user/app/deeper", "echo level; REMIT_DEPTH=0 exec remit run -- sh deeper")
    result = box.inside(box.grant("--read", "."), "sh deeper", status=126)
    assert result.stdout == "level\n" * 9 and "at most 8 deep" in result.stderr
