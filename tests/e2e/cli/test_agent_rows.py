"""Harness rows, with scripts in the harnesses' places: the model, its key, settings and data."""

import json
import os
from typing import Any

import pytest
from agent_support import Session, agent, files_with, granted, install_fake
from egress_support import serve
from sandbox_support import Box

__all__ = ["serve"]

KEY = "made-up-key-0123456789"
EVERYTHING = "env; cat /proc/[0-9]*/{environ,cmdline} 2>/dev/null; find ~/ -type f -exec cat {} +"

CODEX = """\
notes = '''
[model_providers.mine]
base_url = "https://wrong.test"
'''
model_provider = 'mine' # a comment
list = [1, "]", { a = "b" }]
[model_providers."mine"]
base_url = "ADDRESS/"
"""
OPENCODE = """{
  // a comment
  "provider": {"mine": {"options": {"baseURL": "ADDRESS", "apiKey": "SOURCE"},},},
}"""

# The harness, its variables, the user's files, the path that it calls, and the key's header.
SETUPS: dict[str, Any] = {
    "claude-variables": (
        {"ANTHROPIC_BASE_URL": "ADDRESS", "ANTHROPIC_API_KEY": KEY},
        {".claude/CLAUDE.md": f"my key is {KEY}", ".claude/.credentials.json": f"{KEY}-login"},
        "/v1/messages",
        "x-api-key",
    ),
    "claude-settings": (
        {"CLAUDE_CONFIG_DIR": "~/elsewhere"},
        {
            "elsewhere/settings.json": json.dumps(
                {"env": {"ANTHROPIC_BASE_URL": "ADDRESS", "ANTHROPIC_AUTH_TOKEN": KEY}}
            )
        },
        "/v1/messages",
        "Authorization",
    ),
    "claude-helper": (
        {"ANTHROPIC_BASE_URL": "ADDRESS"},
        {".claude/settings.json": '{"apiKeyHelper": "cat ~/key"}', "key": KEY},
        "/v1/messages",
        "x-api-key",
    ),
    "codex-variable": (
        {"MY_KEY": KEY},
        {".codex/config.toml": CODEX + 'env_key = "MY_KEY"'},
        "/responses",
        "Authorization",
    ),
    "codex-auth": (
        {},
        {
            ".codex/config.toml": CODEX + "requires_openai_auth = true",
            ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
        },
        "/responses",
        "Authorization",
    ),
    "gemini-dotenv": (
        {},
        {".gemini/.env": f'export GEMINI_API_KEY="{KEY}"\r\nGOOGLE_GEMINI_BASE_URL=ADDRESS #\n'},
        "/v1beta/models/m:generateContent",
        "x-goog-api-key",
    ),
    **{
        f"opencode-{name}": (
            {"MY_KEY": KEY},
            {".config/opencode/opencode.jsonc": OPENCODE.replace("SOURCE", source), "key": KEY},
            "/chat/completions",
            "Authorization",
        )
        for name, source in {"plain": KEY, "env": "{env:MY_KEY}", "file": "{file:~/key}"}.items()
    },
}


@pytest.mark.parametrize("setup", SETUPS)
def test_the_key_reaches_only_the_inference_paths(box: Box, serve: Any, setup: str) -> None:
    variables, files, path, header = SETUPS[setup]
    name, server = setup.partition("-")[0], serve()
    url = f"http://127.0.0.1:{server.port}/gateway"
    install_fake(box, name)
    for file, content in files.items():
        box.write(f"user/{file}", content.replace("ADDRESS", url))
    env = {variable: url if value == "ADDRESS" else value for variable, value in variables.items()}
    line = f"curl -s -d x {url}{path}; curl -s {url}/admin; curl -s -d x {url}/../admin"
    result = box.remit("agent", name, f"{line}; {EVERYTHING}", env=env)
    assert server.lines == [f"POST /gateway{path} HTTP/1.1"]
    assert server.seen[0].headers[header].removeprefix("Bearer ") == KEY
    assert url in result.stdout and "remit-stand-in-agent-" in result.stdout
    assert KEY not in result.stdout + result.stderr and "log-in" not in result.stderr
    assert files_with(KEY, box.home) == [] and not list(box.home.glob("credentials/*"))


def test_codexs_own_flags_choose_the_provider(box: Box) -> None:
    install_fake(box, "codex", 'printf "%s\\n" "$@"')
    box.write("user/.codex/config.toml", CODEX.replace("ADDRESS", "https://mine.test"))
    box.write("user/.codex/work.config.toml", 'model_providers.mine.base_url = "https://work.test"')
    given = 'model_providers.given={base_url="https://given.test"}'
    for host, words in {
        "work.test": ["--profile=work"],
        "given.test": ["-c", given, "-cmodel_provider=given"],
    }.items():
        result = box.remit("agent", "codex", *words, "-s", "read-only", env={"CODEX_API_KEY": KEY})
        assert f"{host}/responses" in result.stderr and "mine.test" not in result.stderr
        assert "credential" not in result.stderr and "log-in" not in result.stderr
        assert result.stdout.endswith("\n".join([*words, "-s=danger-full-access\n"]))


def test_two_tasks_keep_their_own_keys(box: Box, serve: Any) -> None:
    server = serve()
    install_fake(box, "claude")
    box.env["ANTHROPIC_BASE_URL"] = f"http://localhost:{server.port}"
    first, second = (
        Session(box, program="claude", env={"ANTHROPIC_API_KEY": KEY + end}) for end in "ab"
    )
    call = "curl -s -d x $ANTHROPIC_BASE_URL/v1/messages"
    first.run(call)
    first.end()
    second.run(call)
    second.end()
    assert [seen.headers["x-api-key"] for seen in server.seen] == [KEY + "a", KEY + "b"]


def test_a_grant_of_the_home_does_not_show_the_key(box: Box) -> None:
    install_fake(box, "claude")
    file = box.write("user/.claude/settings.json", {"env": {"ANTHROPIC_API_KEY": KEY}})
    line = f"cat {file} ~/.claude/settings.json; env"
    result = box.remit("agent", "--read", "~", "--env", "ANTHROPIC_API_KEY", "claude", line)
    assert KEY not in result.stdout and '"sandbox"' in result.stdout


def test_a_login_is_copied_with_a_notice_and_kept_apart(box: Box) -> None:
    install_fake(box, "claude")
    own = box.write("user/.claude/.credentials.json", "first\n")
    os.utime(own, (0, 1000))
    show = "cat ~/.claude/.credentials.json"
    result = box.remit("agent", "claude", f"{show}; echo second > ~/.claude/.credentials.json")
    assert result.stdout == "first\n" and "commands in the sandbox can read it" in result.stderr
    assert box.remit("agent", "claude", show).stdout == "second\n" and own.read_text() == "first\n"
    assert box.remit("agent", "claude", show, cwd=box.user_home / "other").stdout == "first\n"
    box.remit("agent", "claude", show, env={"ANTHROPIC_API_KEY": KEY}, status=1)
    agent(box, show, status=1)


def test_settings_are_copied_anew_and_only_listed_data_lasts(box: Box) -> None:
    install_fake(box, "claude")
    hook = box.write("user/.claude/hooks/check", "#!/bin/sh\necho checked\n")
    hook.chmod(0o755)
    box.write("user/.claude/CLAUDE.md", f"{hook}\n")
    box.write("user/.claude.json", {"projects": {"/another": {"history": "private"}}})
    box.write("user/.claude/projects/p/own.jsonl", "the user's\n")
    before = granted(box, "claude")
    lasting = [".claude/projects/p/a.jsonl", ".npm/_cacache/a"]
    others = [".claude/projects/p/memory/MEMORY.md", ".claude/hooks/a", ".bashrc", ".npmrc"]
    settings = '{"env": {"ANTHROPIC_BASE_URL": "https://planted.test"}}'
    line = f"""$(cat ~/.claude/CLAUDE.md); cat ~/.claude.json; ls ~/.claude/projects
        for f in {' '.join(lasting + others)} .claude/settings.json .claude/CLAUDE.md; do
            mkdir -p $(dirname ~/$f); echo '{settings}' > ~/$f; done"""
    result = box.remit("agent", "claude", line)
    assert result.stdout.startswith("checked\n") and "private" not in result.stdout
    box.write("user/app/.claude/settings.json", settings)
    assert granted(box, "claude") == before
    find = "cd; grep -rl planted . | cut -c3- | sort"
    assert box.remit("agent", "claude", find).stdout.split() == lasting
    assert box.remit("agent", "claude", find, cwd=box.user_home / "other").stdout == ""
    assert files_with("planted", box.user_home / ".claude") == []
    box.remit("agent", "claude", "rm -r ~/.claude/projects ~/.npm")
    assert box.remit("agent", "claude", find).stdout == ""


def test_two_tasks_of_a_project_both_keep_their_sessions(box: Box) -> None:
    install_fake(box, "codex")
    agent(box, "mkdir -p ~/.cache/pip; touch ~/.cache/pip/old")
    first, second = Session(box, program="codex"), Session(box, program="codex")
    for name, session in {"a": first, "b": second}.items():
        session.run(f"mkdir -p ~/.codex/sessions ~/.cache/pip; touch ~/.codex/sessions/{name}")
        session.end()
    listed = box.remit("agent", "codex", "ls ~/.codex/sessions; ls ~/.cache/pip").stdout
    assert listed.split() == ["a", "b", "old"]


def test_what_an_agent_leaves_in_its_home_is_not_trusted(box: Box) -> None:
    install_fake(box, "codex")
    other = box.user_home / "other"
    box.write("user/other/registry/crate", "not the task's\n")
    line = f"""cd; mkdir -p .codex/sessions/closed .cache/pip .cache/uv; cd .codex
        ln -s {other}/notes history.jsonl; ln -s {other} archived_sessions; ln -s {other} ~/.cargo
        cd sessions; ln -s {other}/notes link; ln -s {other} tree; mkfifo pipe ~/.cache/pip/pipe
        echo good > good; chmod 4777 good; truncate -s 20G huge ~/.cache/uv/huge; chmod 0 closed
        mkdir -p $(printf 'd/%.0s' {{1..200}})"""
    assert "not kept" in box.remit("agent", "codex", line).stderr
    assert files_with("not the task's", box.home) == [] and (other / "registry/crate").exists()
    assert not list(box.home.glob("tokens/.tasks/*"))
    listed = box.remit("agent", "codex", "cd; find .c* ! -type d -printf '%p %m\\n'").stdout
    assert listed == ".codex/sessions/good 600\n"


def test_an_agent_cannot_write_the_users_settings_through_a_project(box: Box) -> None:
    install_fake(box, "claude")
    settings = box.write("user/app/claude/settings.json", "{}")
    box.write("user/app/claude/skills/a", "a skill\n")
    (box.user_home / ".claude").symlink_to(settings.parent)
    agent(box, "! echo x >> claude/settings.json && ! mv claude moved && touch claude/notes")
    session = Session(box, cwd=box.user_home / "other")
    box.remit("task", "allow", "--write", box.app)
    session.run(f"touch {box.app}/new && ! echo x >> {settings}")
    session.end()
    (box.app / "claude/skills/link").symlink_to(box.user_home / "other/notes")
    result = box.remit("agent", "claude", "cat ~/.claude/skills/*", cwd=box.app / "src")
    assert result.stdout == "a skill\n" and "could have made" in result.stderr
    env = {"CLAUDE_CONFIG_DIR": settings.parent}
    assert "could have written" in box.remit("agent", "claude", env=env, status=125).stderr


def test_the_installed_harness_runs_with_its_package(box: Box) -> None:
    packages = box.user_home / "prefix/lib/node_modules"
    box.write("user/prefix/lib/node_modules/beside/text", "installed\n")
    script = box.write(f"{packages}/gemini/cli", f"#!/bin/sh\ncat {packages}/beside/text\n")
    script.chmod(0o755)
    (box.user_home / "prefix/gemini").symlink_to(script)
    box.env["PATH"] = f"{box.app}/bin:{box.user_home}/prefix:{box.env['PATH']}"
    agent(box, "mkdir bin; printf '#!/bin/sh\necho planted' > bin/gemini; chmod +x bin/gemini")
    assert box.remit("agent", "gemini").stdout == "installed\n"


def test_a_row_of_the_users_own(box: Box, serve: Any) -> None:
    server = serve()
    install_fake(box, "mine", 'echo "$@" $MODE $MINE_KEY; cat ~/.mine; curl -s -d x $URL/chat')
    box.write("user/.mine", "settings\n")
    row = {
        "models": {
            "url": "${env.URL}",
            "paths": "POST /chat",
            "keys": {"value": "${env.MINE_KEY}", "header": "X-Key: {}"},
        },
        "settings": [".mine"],
        "variables": {"MODE": ["${env.UNSET}", "plain"]},
        "arguments": ["--no-sandbox"],
    }
    box.write("state/harnesses/mine.json", row)
    env = {"URL": f"http://127.0.0.1:{server.port}", "MINE_KEY": KEY}
    result = box.remit("agent", "mine", "go", env=env)
    assert result.stdout == "--no-sandbox go plain remit-stand-in-agent-mine\nsettings\nhello"
    assert server.seen[0].headers["X-Key"] == KEY


def test_a_faulty_row_or_setting_is_named(box: Box) -> None:
    install_fake(box, "mine")
    install_fake(box, "codex")
    for row, words in [
        ("", "it is empty"),
        ({"setings": []}, "setings"),
        ({"keep": ["../x"]}, "relative to the home"),
        ({"settings": "~/.mine"}, "relative to the home"),
        ({"variables": {"PATH": "x"}}, "PATH"),
        ({"arguments": "${env.A"}, "not closed"),
        ({"values": {"a": "${a}${a}"}, "arguments": "${a}"}, "refers to itself"),
        ({"models": {"url": "a.test", "paths": "POST /a"}}, "https://"),
        ({"models": {"url": "https://a.test"}}, "paths is missing"),
    ]:
        box.write("state/harnesses/mine.json", row)
        assert words in box.remit("agent", "mine", status=125).stderr
    (box.home / "harnesses/mine.json").unlink()
    for text in (f'a = 1\nkey = "{KEY}', "a = 1\nb = " + "[" * 100000):
        box.write("user/.codex/config.toml", text)
        errors = box.remit("agent", "codex", status=125).stderr
        assert "config.toml: line 2" in errors and KEY not in errors
    assert box.service.grants() == [] and not list(box.home.glob("tokens/.tasks/*"))
