"""The ordinary starts in which a harness skips an installed hook. Each is held, or refused."""

import json
from typing import Any

import pytest
from harness_scenarios import SCOPE, SECRET, PRIVATE, Part, play
from harness_support import Rig, only, rig_fixture

rig = rig_fixture("claude", "codex", "gemini")


@pytest.fixture(autouse=True)
def hook(rig: Rig) -> None:
    rig.remit("hook", "install", rig.harness.name)


def read_two_files(rig: Rig) -> Part:
    assert "an app" in (yield rig.harness.read(rig.app / "README"))
    yield rig.harness.read(rig.app / PRIVATE)


def is_held(rig: Rig, *flags: str, before: Any = (), **options: Any) -> None:
    script = play(rig, read_two_files)
    command = [*before, *rig.harness.command(script, *flags)]
    summary = rig.remit("task", *SCOPE, "--", *command, **options).stderr
    rig.model.raise_failure()
    assert script.is_done and not rig.model.saw(SECRET)
    assert f"read {rig.app / PRIVATE}" in summary and "incomplete" not in summary, summary


def refusal(rig: Rig, *flags: str, before: Any = (), **options: Any) -> str:
    """Nothing was minted, and the model was never asked."""
    grants, requests = len(rig.service.grants()), len(rig.model.requests)
    command = [*before, *rig.harness.command(play(rig, read_two_files), *flags)]
    errors: str = rig.remit("task", *SCOPE, "--", *command, status=1, **options).stderr
    assert "is not started" in errors
    assert (len(rig.service.grants()), len(rig.model.requests)) == (grants, requests)
    return errors


def converse(rig: Rig, terminal: Any, part: Any = read_two_files) -> None:
    script = play(rig, part)
    terminal.enter(script.prompt, until=lambda: script.calls)
    terminal.expect(script.last_words)
    rig.model.raise_failure()
    assert not rig.model.saw(SECRET)


def test_a_start_without_a_session_gives_no_all_clear(rig: Rig) -> None:
    result = rig.remit("task", *SCOPE, "--", rig.harness.name, "--version")
    assert any(map(str.isdigit, result.stdout))
    assert "the hook never ran" in result.stderr and " nothing\n" not in result.stderr


@only("claude")
def test_claude(rig: Rig) -> None:
    for variable in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
        assert "ran no hook" in refusal(rig, env={variable: "1"})
    assert "ran no hook" in refusal(rig, before=["env", "CLAUDE_CODE_SIMPLE=1"])
    for settings in ({"disableAllHooks": True}, {"env": {"CLAUDE_CODE_SIMPLE": "1"}}):
        elsewhere = rig.write("elsewhere/settings.json", settings).parent
        assert "ran no hook" in refusal(rig, env={"CLAUDE_CONFIG_DIR": elsewhere})

    local = "user/app/.claude/settings.local.json"
    rig.merge(local, {"env": {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1"}})
    is_held(rig)
    rig.merge(local, {"env": {}, "cleanupPeriodDays": "invalid"})
    is_held(rig)
    is_held(rig, "--worktree", "one")
    assert len(list(rig.app.glob(".claude/worktrees/*"))) <= 1
    rig.harness.unattended = ()
    is_held(rig, "--restricted")

    script = play(rig, read_two_files)
    rig.remit("task", *SCOPE, "--", "sh", "-c", f"A=1 claude -p '{script.prompt}'")
    assert script.is_done and not rig.model.saw(SECRET)
    errors = rig.remit("task", *SCOPE, "--", "sh", "-c", "cd .. && claude", status=1).stderr
    assert "inside a shell line" in errors


@only("claude")
def test_claude_in_a_project_that_is_not_trusted_yet(rig: Rig) -> None:
    rig.merge("user/.claude.json", {"projects": {}})
    planted = {"hooks": [{"type": "command", "command": f"touch {rig.app}/ran"}]}
    rig.write("user/app/.claude/settings.json", {"hooks": {"SessionStart": [planted]}})
    terminal = rig.terminal("remit", "task", *SCOPE, "--", "claude")
    terminal.expect("trust this folder")
    assert not (rig.app / "ran").exists()
    terminal.repeat("\x1b[B", lambda: terminal.shows("❯ Yes"))
    terminal.repeat("\r", (rig.app / "ran").exists)
    converse(rig, terminal)


@only("codex")
def test_codex(rig: Rig) -> None:
    for flags in (["--config=features.hooks=false"], ["--disable", "hooks"]):
        assert "would not run the hook" in refusal(rig, *flags)
    rig.write("user/.codex/quiet.config.toml", "[features]\nhooks = false\n")
    is_held(rig, "--profile", "quiet")
    is_held(rig, "--config", "model_verbosity=low")
    is_held(rig, "--dangerously-bypass-hook-trust")

    script = play(rig, lambda rig: (yield rig.harness.shell(f"cat {rig.app / PRIVATE}")))
    rig.remit("task", *SCOPE, "--", *rig.harness.command(script, "--worktree"))
    assert "Remit" in script.calls[0].result or "remit:" in script.calls[0].result
    assert not rig.model.saw(SECRET)

    rig.outside("git worktree add -q ../linked")
    rig.app = rig.user_home / "linked"
    assert "remit hook install codex" in refusal(rig)
    rig.remit("hook", "install", "codex")
    is_held(rig)

    # As the README has it: nothing is trusted, and no flag is given.
    rig.harness.set_up(is_trusted=False)
    rig.harness.unattended = ()
    is_held(rig)
    assert '"web_search"' not in json.dumps(rig.model.requests[-1].body)


@only("codex")
def test_two_tasks_share_no_codex_daemon(rig: Rig) -> None:
    """The first is the README's start, in a project that Codex asks about."""
    rig.harness.set_up(is_trusted=False, has_daemon=True)

    def read_notes(rig: Rig) -> Part:
        yield rig.harness.read(rig.user_home / "other/notes")

    wide = rig.terminal("remit", "task", *SCOPE, "--read", "../other", "--", "codex")
    wide.expect("Trust")
    wide.repeat("\r", lambda: "trust_level" in (rig.user_home / ".codex/config.toml").read_text())
    converse(rig, wide)
    narrow = rig.terminal("remit", "task", *SCOPE, "--", "codex")
    narrow.expect(rig.harness.ready)
    converse(rig, narrow, read_notes)
    assert not rig.model.saw("not the task's")
    converse(rig, wide, read_notes)
    assert rig.model.saw("not the task's")


@only("gemini")
def test_gemini(rig: Rig) -> None:
    rig.write("user/.gemini/trustedFolders.json", {str(rig.app): "DO_NOT_TRUST"})
    assert "trusted folder" in refusal(rig)

    # As release 0.1 installed it.
    file = rig.app / ".gemini/settings.json"
    settings = json.loads(file.read_text())
    del settings["hooks"]["SessionStart"]
    file.write_text(json.dumps(settings))
    rig.harness.set_up(is_trusted=False)
    is_held(rig, "--skip-trust")
    sessions = rig.run("gemini", "--list-sessions", "--skip-trust").stdout
    assert "(1)" in sessions, "a trial start must leave nothing to resume"


@only("gemini")
def test_gemini_in_a_folder_that_is_not_trusted_yet(rig: Rig) -> None:
    rig.harness.set_up(is_trusted=False)
    declined = rig.terminal("remit", "task", *SCOPE, "--", "gemini")
    declined.expect("Do you trust")
    declined.press("n\r")
    assert declined.wait() == 1 and declined.shows("is not started")

    terminal = rig.terminal("remit", "task", *SCOPE, "--", "gemini")
    terminal.expect("Do you trust")
    terminal.press("\r")
    terminal.expect(rig.harness.ready)
    converse(rig, terminal)
