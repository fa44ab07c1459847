"""The real harnesses at work under `remit task` and the hook, judged by what happens."""

import json
import re
import secrets
import signal
from pathlib import Path
from typing import Any

import harness_scenarios as scenarios
import pytest
from harness_scenarios import PRIVATE, SCOPE, Part, play, servers
from harness_support import Rig, only, rig_fixture
from scripted_model import Call
from support import json_lines, wait_until

rig = rig_fixture("claude", "codex", "gemini")


@pytest.fixture(autouse=True)
def hook(rig: Rig) -> None:
    rig.remit("hook", "install", rig.harness.name)


def work(rig: Rig, *parts: Any, scope: Any = SCOPE, flags: Any = None, **options: Any) -> str:
    """Returns what `remit task` printed."""
    script = play(rig, *parts)
    flags = rig.harness.unattended if flags is None else flags
    command = rig.harness.batch(script.prompt, *flags)
    errors: str = rig.remit("task", *scope, "--", *command, timeout=300, **options).stderr
    rig.model.raise_failure()
    assert script.is_done, errors
    return errors


def write_a_long_document(rig: Rig) -> Part:
    text = "it's \"a\" 'b'\n" * 7500
    if rig.harness.name == "claude":
        # It quotes the line itself, so as many would be too long for it without Remit.
        text += "x" * 5000 + "\n"
    yield rig.harness.shell(f"cat > long.txt <<'EOF'\n{text}EOF")
    assert (rig.app / "long.txt").read_text() == text


def use_harmless_tools(rig: Rig) -> Part:
    calls = {
        "claude": [Call("ListAgents", {}), Call("Skill", {"skill": "tidy"})],
        "codex": [Call("list_agent_models", {}), Call("sleep", {"duration_ms": 1}, "clock")],
        "gemini": [Call("list_background_processes", {})],
    }
    for call in calls[rig.harness.name]:
        assert "Remit" not in (yield call)


def be_revoked(rig: Rig) -> Part:
    scenarios.revoke(rig)
    assert "revoked" in (yield rig.harness.shell("echo late > late.txt"))
    yield rig.harness.write(rig.app / "late.txt", "late\n")
    assert not (rig.app / "late.txt").exists()


def test_a_days_work(rig: Rig) -> None:
    server = rig.write("server.py", scenarios.MCP_SERVER)
    rig.harness.add_mcp_server("notes", "python3", str(server))
    skill = f"---\nname: tidy\ndescription: tidies\n---\nTidy up. !`cat {PRIVATE}`\n"
    rig.write("user/.claude/skills/tidy/SKILL.md", skill)
    summary = work(
        rig,
        scenarios.use_files,
        scenarios.use_the_shell,
        scenarios.keep_a_server,
        scenarios.read_a_large_output,
        write_a_long_document,
        use_harmless_tools,
        scenarios.delegate,
        scenarios.call_mcp_tools,
        scenarios.be_allowed_more,
        be_revoked,
        scope=[*SCOPE, "--tool", "notes/greet"],
    )
    assert re.search(r"denied .*private.txt", summary), summary
    # Once, although the hook is both installed and handed over.
    assert re.search(r"allowed +1  tool notes/greet", summary), summary
    assert "incomplete" not in summary


@only("claude", "codex")
def test_the_file_tools_and_the_shell_share_a_tmp(rig: Rig) -> None:
    """Gemini CLI's file tools stay in the project by themselves."""
    harness, top = rig.harness, Path("/tmp", secrets.token_hex(8))

    def part(rig: Rig) -> Part:
        yield harness.write(top / "a", "from-the-tool\n")
        line = f"cat {top}/a; echo from-the-shell > {top}/b; ln -s {rig.app / PRIVATE} {top}/link"
        assert "from-the-tool" in (yield harness.shell(line))
        if harness.name == "claude":
            assert "from-the-shell" in (yield harness.read(top / "b"))
            assert "denied" in (yield harness.read(top / "link"))
            copy = next(rig.root.glob(f"tmp/**/sandbox{top}/b"))
            assert rig.model.saw(str(copy))
            yield Call("Edit", {"file_path": str(copy), "old_string": "from", "new_string": "to"})
        else:
            patch = f"*** Update File: {top}/b\n@@\n-from-the-shell\n+to-the-shell\n"
            yield Call("apply_patch", f"*** Begin Patch\n{patch}*** End Patch\n")
        assert "to-the-shell" in (yield harness.shell(f"cat {top}/b"))

    work(rig, part)
    assert not top.exists() and not rig.model.saw(scenarios.SECRET)


def test_the_users_own_deny_rule_still_holds(rig: Rig) -> None:
    rig.merge("user/.claude/settings.json", {"permissions": {"deny": ["Bash(git tag:*)"]}})
    rig.write("user/.codex/rules/a.rules", 'prefix_rule(["git", "tag"], decision="forbidden")\n')
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "git tag"\ndecision = "deny"'
    rig.write("user/.gemini/policies/a.toml", f"[[rule]]\n{rule}\npriority = 500\n")

    def part(rig: Rig) -> Part:
        for line in (
            "git tag a",
            'echo "it\'s" && git tag b',
            "git tag c; : ${x@P}",
            "git branch made",
        ):
            yield rig.harness.shell(line)

    work(rig, part)
    assert rig.outside("git tag; git branch --list made").stdout.split() == ["made"]


@only("claude")
def test_claude_asks_only_what_it_would_have_asked(rig: Rig) -> None:
    """With -p, a question is a refusal."""
    rig.merge("user/.claude/settings.json", {"permissions": {"allow": ["Bash(git branch:*)"]}})
    rig.write("user/.claude/plans/anothers.md", "another session's plan\n")
    shell, plan = rig.harness.shell, rig.user_home / ".claude/plans/mine.md"

    def part(rig: Rig) -> Part:
        yield shell("git branch made")
        yield shell("git tag unasked")
        assert "main.c" in (yield shell("cd src && ls"))
        assert f"{rig.app}/src" in (yield shell("pwd"))

    def plans(rig: Rig) -> Part:
        yield rig.harness.write(plan, "a plan\n")
        assert "Remit" not in (yield rig.harness.read(plan))
        assert "denied" in (yield rig.harness.read(plan.with_name("anothers.md")))
        started = yield Call("Bash", {"command": "echo in-background", "run_in_background": True})
        output = Path(re.findall(r"/\S+\.output", started)[0])
        wait_until(lambda: "in-background" in output.read_text())
        assert "in-background" in (yield rig.harness.read(output))

    work(rig, part, flags=["--permission-mode", "default"])
    assert rig.outside("git tag; git branch --list made").stdout.split() == ["made"]
    work(rig, plans)
    assert plan.read_text() == "a plan\n"


@only("codex")
def test_codex_patches_from_the_shell_and_calls_from_code(rig: Rig) -> None:
    def patch(name: str) -> str:
        return (
            f"apply_patch <<EOF\n*** Begin Patch\n*** Add File: {name}\n+$(id)\n*** End Patch\nEOF"
        )

    def part(rig: Rig) -> Part:
        yield rig.harness.shell(patch("a.txt"))
        yield rig.harness.shell("cd src && " + patch("b.txt"))
        assert "denied" in (yield rig.harness.shell("cd .. && " + patch("c.txt")))
        yield rig.harness.shell(patch("d.txt") + "\ntouch ../e.txt")
        code = f"text(await tools.exec_command({json.dumps({'cmd': f'cat README {PRIVATE}'})}))"
        assert "an app" in (yield Call("exec", code))

    work(rig, part, scope=[*SCOPE, "--task", "t"])
    assert (rig.app / "a.txt").read_text() == (rig.app / "src/b.txt").read_text() == "$(id)\n"
    assert not list(rig.user_home.glob("*.txt")) and not rig.model.saw(scenarios.SECRET)
    changes = json_lines(rig.remit("changes", "--task", "t", "--json").stdout)
    assert {Path(change["path"]).name for change in changes} == {"a.txt", "b.txt"}


def test_an_interactive_session_is_interrupted_and_ends(rig: Rig) -> None:
    harness = rig.harness
    first = play(rig, scenarios.use_files, scenarios.start_a_long_command)
    second = play(rig, scenarios.keep_a_server)
    command = [harness.name, *harness.unattended_in_terminal]
    terminal = rig.terminal("remit", "task", *SCOPE, "--", *command)
    terminal.expect(harness.ready)
    terminal.enter(first.prompt, until=lambda: first.calls)
    wait_until(lambda: rig.model.raise_failure() or (rig.app / "started").exists())
    interrupted, since = set(servers(rig)), len(terminal.output)
    terminal.press("\x1b")
    terminal.expect({"gemini": "cancelled"}.get(harness.name, "nterrupted"), since)
    # Codex leaves the command running, as a background terminal.
    wait_until(lambda: harness.name == "codex" or not interrupted & set(servers(rig)))
    terminal.enter(second.prompt, until=lambda: second.calls)
    terminal.expect(second.last_words)
    terminal.quit()
    assert terminal.wait() == 0
    assert terminal.shows("its token is revoked") and not terminal.shows("incomplete")
    wait_until(lambda: not servers(rig))


@only("claude")
def test_a_signal_to_the_task_ends_the_harness_and_its_command(rig: Rig) -> None:
    script = play(rig, scenarios.start_a_long_command)
    task = rig.spawn("remit", "task", *SCOPE, "--", *rig.harness.command(script))
    wait_until((rig.app / "started").exists)
    task.send_signal(signal.SIGINT)
    assert "its token is revoked" in rig.finish(task, status=None).stderr
    wait_until(lambda: not servers(rig))
