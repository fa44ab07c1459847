"""`remit agent` with plain programs: its scope, its project, and `remit task` beside it."""

import json
import os
import re
import signal
import socket
import urllib.request
from typing import Any

import pytest
from agent_support import Session, agent, granted, install_fake, make_repository, tasks
from sandbox_support import Box
from support import PATIENCE, wait_until


def statuses(box: Box) -> list[str]:
    return [grant["status"] for grant in box.service.grants()]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def test_one_command_starts_the_service_confines_and_reports(box: Box) -> None:
    box.service.stop()
    make_repository(box, box.app)
    for name in (".env.local", "src/.env", ".env.example", ".env.local.sample", ".env.template"):
        box.write(f"user/app/{name}", f"IN={name}\n")
    line = "cat ../.env* .env; echo new > new.c; git add new.c; git commit -qm new"
    result = agent(box, f"{line}; echo x > ../../other/x; exit 5", cwd=box.app / "src", status=5)
    service = int(re.findall(r"as process (\d+)", result.stderr)[0])
    try:
        shown = sorted(re.findall(r"IN=(\S+)", result.stdout))
        assert shown == [".env.example", ".env.local.sample", ".env.template"]
        assert "PASSWORD" not in result.stdout and result.stdout.count("hidden") == 3
        assert box.outside("git log -1 --format='%an %s'").stdout == "Test new\n"
        assert f"allow write {box.app}\n" in result.stderr
        assert re.search(r"denied +1  write \S+/other/x\n.*changed", result.stderr, re.DOTALL)
        assert re.search(r"added +\S+/src/new.c\n", result.stderr) and ".git/" not in result.stderr
        assert "revoked" in box.remit("grants").stdout and not list(
            box.home.glob("tokens/.tasks/*")
        )
        box.remit(*re.findall(r"remit (undo --task \S+)", result.stderr)[0].split())
        assert not (box.app / "src/new.c").exists()
    finally:
        os.kill(service, signal.SIGTERM)
    wait_until(lambda: box.remit("grants", status=None).returncode == 2)


def test_words_after_the_program_are_its_own(box: Box) -> None:
    words = ["-p", "--help", "--task", "--", "--json", ""]
    result = box.remit("agent", "--task", "t", "printf", "[%s]", *words)
    assert result.stdout == "".join(f"[{word}]" for word in words)
    assert re.search(r"For everyday work:\n  agent ", box.remit("--help").stdout)


def test_it_exits_as_remit_run_does(box: Box) -> None:
    box.remit("agent", "absent", status=127)
    box.remit("agent", "./README", status=126)
    for flags in ([], ["--publish", "0", "true"], ["--no-defaults", "true"], ["--typo", "true"]):
        box.remit("agent", *flags, status=125)
    assert statuses(box) == []
    agent(box, "kill -TERM $$", status=128 + signal.SIGTERM)
    box.remit("agent", "--deny-exec", "true", "true", status=126)
    last = agent(box, "exit 126", "--json", status=126).stderr.splitlines()[-1]
    assert json.loads(last) == {"status": "ok", "exit_status": 126}
    assert statuses(box) == ["revoked"] * 3


@pytest.mark.parametrize(
    "flags", [("--uses", "3"), ("--deny-tool", "claude/WebFetch"), ("--deny-tool", "codex/*")]
)
def test_a_rule_that_nothing_enforces_is_refused(box: Box, flags: Any) -> None:
    assert flags[0] in agent(box, "touch ran", *flags, status=125).stderr
    assert not (box.app / "ran").exists() and statuses(box) == []


def test_so_is_one_that_the_policy_imposes(box: Box) -> None:
    policy = {"users": ["*"], "allow": "*", "deny": {"tool": ["claude/WebFetch"]}}
    env = box.add_client("ci", "harness", policy=policy)[1]
    assert "claude/WebFetch" in agent(box, "touch ran", env=env, status=125).stderr
    assert not (box.app / "ran").exists() and statuses(box) == ["revoked"]


def test_flags_add_to_the_defaults_or_replace_them(box: Box) -> None:
    line = "cat ../other/notes .env; touch new"
    assert agent(box, line, "--read", "../other", "--read", ".env").stdout.count("=") == 1
    assert (box.app / "new").exists()
    scope = granted(box, "--no-defaults", "--read", "src", "--exec", "true")
    assert scope == {"allow": {"read": [f"{box.app}/src"], "exec": ["true"]}, "deny": {}}


def test_the_project_is_never_the_home_or_above(box: Box) -> None:
    make_repository(box, box.user_home)
    for directory in (box.user_home, box.root, "/"):
        assert "no project" in agent(box, "true", cwd=directory, status=125).stderr
    scope = granted(box, cwd=box.app / "src")["allow"]
    assert scope["write"] == [f"{box.app}/src"] and str(box.user_home) not in scope["read"]


def test_a_linked_worktree_commits(box: Box) -> None:
    make_repository(box, box.app)
    box.outside("git worktree add -q ../linked")
    line = f"echo a > a; git add a; git commit -qm linked; ! touch {box.app}/b"
    agent(box, line, cwd=box.user_home / "linked/src")
    assert box.outside("git log -1 --format=%s linked").stdout == "linked\n"


def test_a_repository_that_an_agent_made_above_widens_nothing(box: Box) -> None:
    box.write("user/.gitconfig", "[user]\nname = T\nemail = t@example.com\n")
    before = granted(box, cwd=box.app / "src")
    agent(box, "git init -q && git add src && git commit -qm planted")
    granted(box)
    assert granted(box, cwd=box.app / "src") == before
    assert f"--write {box.app}" in agent(box, "true", cwd=box.app / "src").stderr


@pytest.mark.parametrize(
    "line", ["rm -rf src/.git", "mv src/.git src/.gone", "echo spoilt > src/.git/HEAD"]
)
def test_nor_does_an_inner_repository_that_it_removed(box: Box, line: str) -> None:
    make_repository(box, box.app)
    make_repository(box, box.app / "src")
    agent(box, line)
    scope = granted(box, cwd=box.app / "src")["allow"]
    assert scope["write"] == [f"{box.app}/src"] and str(box.app) not in scope["read"]


def test_nothing_else_in_the_project_changes_the_next_scope(box: Box) -> None:
    other = box.user_home / "other"
    make_repository(box, other)
    for name in (".cargo/bin/x", ".pyenv/version", "other/lib/node_modules/x", "other/bin/node"):
        box.write(f"user/{name}", "").chmod(0o755)
    box.env["PATH"] = f"{box.app}/bin:{box.env['PATH']}"
    box.env["VIRTUAL_ENV"] = box.app / "venv"
    before = granted(box)
    agent(
        box,
        f"""mkdir bin; ln -s {other}/bin/node bin/node; ln -s {other} venv
        printf '#!/bin/sh\n' > bin/cargo; chmod +x bin/cargo
        ln -s {other}/notes .python-version; echo 'gitdir: {other}/.git' > .git
        printf '[core]\nexcludesFile = {other}/notes\n' > ~/mine; mv ~/mine ~/.gitconfig""",
    )
    assert (box.app / "bin/cargo").exists() and granted(box) == before
    assert "link" in box.remit("agent", "node", status=126).stderr


def test_allow_takes_effect_at_once_and_loses_nothing(box: Box) -> None:
    port, other = free_port(), box.user_home / "other"
    session = Session(box, "--task", "one")
    session.run(f"echo kept | tee /tmp/a ~/b; python3 -m http.server {port} >/dev/null 2>&1 &")
    advice = re.findall(r"remit (task allow [^#]*)", session.run(f"echo x > {other}/x", 1))
    box.remit(*advice[0].split())
    session.run(f"echo x > {other}/x")
    box.remit("task", "allow", "--read", other, "--publish", port)
    assert session.run(f"cat /tmp/a ~/b {other}/notes") == "kept\nkept\nnot the task's\n"
    session.run(f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.05; done")
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/README", timeout=PATIENCE) as reply:
        assert reply.read() == b"an app\n"
    for flags in (["--deny-read", "src"], ["--uses", "5"], ["--pin", "README"]):
        assert "permit less" in box.remit("task", "allow", *flags, status=1).stderr
    session.run("cat src/main.c")
    session.end()
    assert statuses(box) == ["revoked"] * 3
    assert len({grant["id"][16:] for grant in box.service.grants()}) == 1


def test_additions_are_saved_shown_and_forgotten(box: Box) -> None:
    port = free_port()
    box.write("user/shared/data/a", "shared\n")
    before = granted(box)
    session = Session(box)
    box.remit("task", "allow", "--write", "../shared", "--net", "once.test")
    flags = ("--read", "../shared/data", "--net", "a.test", "--publish", port)
    box.remit("task", "allow", *flags, "--save")
    session.run("rm -r ../shared/data && ln -s ../other ../shared/data")
    session.end()
    result = agent(box, "! cat ../other/notes ../shared/data/notes")
    assert re.search("saved.*net a.test", result.stderr) and f"port {port}" in result.stderr
    assert result.stdout == "" and granted(box)["allow"]["net"] == ["a.test:443"]
    assert "net" not in granted(box, cwd=box.user_home / "other")["allow"]
    assert "net" not in granted(box, "--no-defaults", "--read", ".", "--exec", "*")["allow"]
    assert "a.test" in box.remit("task", "saved").stdout
    box.remit("task", "forget")
    box.remit("task", "forget", status=1)
    assert granted(box) == before
    assert granted(box, "--net", "b.test", "--save") == granted(box) != before


def test_list_and_stop(box: Box) -> None:
    assert tasks(box) == []
    session = Session(box, "--task", "one")
    hooked = box.spawn("remit", "task", "--task", "two", "--read", ".", "--", "sleep", "600")
    wait_until(lambda: len(tasks(box)) == 2)
    one, two = sorted(tasks(box), key=lambda row: str(row["task"]))
    assert (one["program"], one["project"], one["ends_at"]) == ("bash", str(box.app), None)
    assert two["ends_at"] == two["expires_at"] and "two" in box.remit("task", "list").stdout
    assert "--task" in box.remit("task", "stop", status=2).stderr
    box.remit("task", "stop", "--task", "two")
    box.finish(hooked, 128 + signal.SIGTERM)
    session.run("true")
    box.remit("task", "stop")
    assert tasks(box) == [] and statuses(box) == ["revoked"] * 2
    session.process.wait(PATIENCE)
    assert "has ended" in session.end(126)
    box.remit("task", "stop", status=1)


def test_a_killed_agent_leaves_no_key_or_token_and_keeps_its_data(box: Box) -> None:
    install_fake(box, "claude")
    session = Session(box, program="claude", env={"ANTHROPIC_API_KEY": "made-up-key"})
    session.run("echo kept > ~/.claude/history.jsonl")
    assert list(box.home.glob("credentials/*"))
    session.process.kill()
    wait_until(lambda: not list(box.home.glob("tokens/.tasks/*")))
    assert not list(box.home.glob("credentials/*")) and statuses(box) == ["revoked"]
    assert box.remit("agent", "claude", "cat ~/.claude/history.jsonl").stdout == "kept\n"
