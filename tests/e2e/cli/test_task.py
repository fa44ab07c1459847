"""`remit task`. Its harness is a shell, or a script that only has a harness's name."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from hook_support import EVENTS, event
from support import PATIENCE, wait_until

WAITS = ["sh", "-c", 'echo "$REMIT_TOKEN_FILE"; read -r line']


@contextmanager
def running(world, *flags, env=None):
    """A task that waits for a line, and its token's file."""
    command = ["remit", "task", "--read", "src", *flags, "--", *WAITS]
    with world.background(*command, stdin=subprocess.PIPE, env=env) as task:
        yield task, task.stdout.readline().strip()


def end(task):
    errors = task.communicate("\n", PATIENCE)[1]
    assert task.returncode == 0, errors
    return errors


def expiry(description):
    return datetime.fromisoformat(description["expires_at"])


def statuses(world):
    lines = world.remit("grants", "--json").stdout.splitlines()
    return [json.loads(line)["status"] for line in lines]


def test_one_command_starts_the_service_and_reports(bare):
    script = "remit check read README; remit check read README; remit check write README; exit 5"
    result = bare.remit("task", "--read", ".", "--", "sh", "-c", script, token="stale", status=5)
    service = int(re.search(r"as process (\d+)", result.stderr)[1])
    try:
        assert result.stdout == "allowed\n" * 2
        assert re.search(r"allowed +2  read \S+/README\n.*denied +1  write ", result.stderr)
        assert statuses(bare) == ["revoked"] and not list(bare.home.glob("tokens/.tasks/*"))
        assert "started remitd" not in bare.remit("task", "--read", ".", "--", "true").stderr
    finally:
        os.kill(service, signal.SIGTERM)
    wait_until(lambda: bare.remit("grants", status=None).returncode == 2)


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_a_harness_is_started_only_behind_a_working_hook(world, harness):
    fake = world.write(f"bin/{harness}", "#!/bin/sh\necho started\n")
    fake.chmod(0o755)

    def start(*command, status=1):
        result = world.remit("task", "--read", ".", "--", *command, status=status)
        assert result.stdout == ("" if status else "started\n")
        return result.stderr

    assert f"remit hook install {harness}" in start(fake)
    start("env", "A=1", fake)
    start("sh", "-c", f"{fake} --flag")
    file = world.app / json.loads(world.remit("hook", "install", harness, "--json").stdout)["file"]
    # It has the hook, but does not run it. tests/e2e/harnesses has those that do.
    assert "is not started" in start(fake) and "is not started" in start("env", "A=1", fake)
    assert "the hook never ran" in start(fake, "--version", status=0)
    link = fake.with_name("other-name")
    link.symlink_to(fake)
    assert f"{harness} is not started" in start(link)
    assert "inside a shell line" in start("bash", "-lc", f"true; {fake} > log")
    good = file.read_text()
    for old, new in [('*"', 'Bash"'), ('"command": "', '"command": "touch ran; ')]:
        file.write_text(good.replace(old, new))
        start(fake)
    assert not (world.app / "ran").exists() and statuses(world) == ["revoked"]
    switch = {"claude": {"disableAllHooks": True}, "gemini": {"hooksConfig": {"enabled": False}}}
    file.write_text(good)
    assert "-C" in start("env", "-C", "/", fake)
    if harness == "claude":
        assert "--bare" in start(fake, "--bare")
    if harness == "codex":
        assert "--remote" in start(fake, "--remote=unix://")
        world.write("user/.codex/config.toml", "[features]\nhooks = false\n")
        assert "switches the hook off" in start(fake)
    if harness in switch:
        world.write(f"user/.{harness}/settings.json", switch[harness])
        assert "switches the hook off" in start(fake)


@pytest.mark.parametrize(
    "harness, in_trial", [("claude", "exit"), ("codex", "exit"), ("gemini", "exec sleep 1000")]
)
def test_a_program_that_runs_the_installed_hook_is_started(world, harness, in_trial):
    file = world.app / json.loads(world.remit("hook", "install", harness, "--json").stdout)["file"]
    hook = json.loads(file.read_text())["hooks"][EVENTS[harness]][0]["hooks"][0]["command"]
    call = world.write("event", event(harness, world.app, "unknown", {}))
    lines = ["#!/bin/sh", f"({hook}) <{call}", f'test -e "$REMIT_TOKEN_FILE" || {in_trial}']
    fake = world.write(f"bin/{harness}", "\n".join(lines))
    fake.chmod(0o755)
    env = {"REMIT_TRIAL_TIMEOUT": "1h"}
    result = world.remit("task", "--read", ".", "--", fake, env=env)
    assert f"--tool {harness}/unknown" in result.stdout and "never ran" not in result.stderr


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_trial_that_neither_ends_nor_runs_the_hook_is_given_up(world, harness):
    world.remit("hook", "install", harness)
    fake = world.write(f"bin/{harness}", "#!/bin/sh\nexec sleep 1000\n")
    fake.chmod(0o755)
    for timeout, status in (("1s", 1), ("soon", 2)):
        env = {"REMIT_TRIAL_TIMEOUT": timeout}
        result = world.remit("task", "--read", ".", "--", fake, env=env, status=status)
        assert "REMIT_TRIAL_TIMEOUT" in result.stderr
    assert statuses(world) == []


def test_allow_adds_to_a_running_task(world):
    with running(world, "--task", "one", "--ttl", "5h", "--deny-read", "**/.env") as (task, file):
        env = {"REMIT_TOKEN_FILE": file}
        before = world.inspect(None, env=env)
        assert world.verdict(None, "write", "README", env=env) == "denied"
        with running(world, "--task", "two") as (other, _):
            assert "--task" in world.remit("task", "allow", "--write", ".", status=2).stderr
            world.remit("task", "allow", "--task", "one", "--write", "..", cwd=world.app / "src")
            end(other)
        world.remit("task", "allow", "--net", "a.test")
        assert world.verdict(None, "write", "README", env=env) == "ok"
        assert world.verdict(None, "net", "a.test", env=env) == "ok"
        assert world.verdict(None, "read", ".env", env=env) == "denied"
        assert abs(expiry(world.inspect(None, env=env)) - expiry(before)) < timedelta(minutes=10)
        report = end(task)
    assert re.search(r"allowed .* net a.test", report) and re.search(r"denied .* write ", report)
    assert statuses(world) == ["revoked"] * 4
    assert "no task" in world.remit("task", "allow", "--read", ".", status=1).stderr


def test_allow_renews_a_pin_and_lifts_no_deny(world):
    with running(world, "--pin", "src/main.c", "--deny-read", "**/.env") as (task, file):
        assert "deny" in world.remit("task", "allow", "--read", ".env", status=1).stderr
        world.remit("task", "allow", status=2)
        world.write("user/app/src/main.c", "reviewed again\n")
        world.remit("task", "allow", "--pin", "src/main.c")
        assert world.verdict(None, "read", "src/main.c", env={"REMIT_TOKEN_FILE": file}) == "ok"
        end(task)


def test_a_revoked_task_cannot_be_added_to(world):
    with running(world, "--task", "one") as (task, file):
        world.remit("revoke", "--task", "one")
        assert "revoked" in world.remit("task", "allow", "--read", ".", status=1).stderr
        assert statuses(world) == ["revoked"]
        end(task)


def test_a_signal_ends_the_harness_and_then_the_token(world):
    with running(world) as (task, _):
        task.terminate()
        assert task.wait(PATIENCE) == 128 + signal.SIGTERM
    assert statuses(world) == ["revoked"]


def test_the_next_task_revokes_for_one_that_was_killed(world):
    with running(world) as (task, _):
        task.kill()
        task.communicate(timeout=PATIENCE)
    assert statuses(world) == ["active"]
    world.remit("task", "allow", "--read", ".", status=1)
    world.remit("task", "--read", ".", "--", "true")
    assert statuses(world) == ["revoked"] * 2


def test_a_task_waits_for_approval(world, service):
    policy = {"users": ["*"], "approve": {"net": ["deploy.a.test"]}}
    _, env = world.add_client("ci", "harness", policy=policy)
    command = ["remit", "task", "--net", "deploy.a.test", "--", "remit", "check", "net"]
    with world.background(*command, "deploy.a.test", env=env) as task:
        wait_until(service.approvals)
        world.remit("approvals", "approve", service.approvals()[0]["id"])
        assert task.communicate(timeout=PATIENCE)[0] == "allowed\n"


def test_a_command_that_is_not_there_mints_nothing(world):
    assert "absent" in world.remit("task", "--read", ".", "--", "absent", status=2).stderr
    assert statuses(world) == []
