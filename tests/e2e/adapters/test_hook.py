"""What each harness's tools amount to."""

import json
import signal
import subprocess
from contextlib import closing

import pytest
from hook_support import EVENTS, ask, event
from hosts_support import records
from support import PATIENCE, World, wait_until


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


def mcp(server, tool):
    return {"mcp_context": {"server_name": server, "tool_name": tool}}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One world for the tables, which change nothing in it."""
    with closing(World(tmp_path_factory.mktemp("hook"))) as world:
        world.start()
        world.write("user/app/src/gen/key", "generated\n")
        (world.app / "src/out").symlink_to(world.user_home / "other")
        (world.app / "src/deep").symlink_to(world.app / "src/gen")
        (world.app / "down").symlink_to(world.app / "src/gen")
        query = json.dumps({"name": "db/query", "args": {"limit": {"max": 10}}})
        world.token = world.mint(
            *("--read", ".", "--write", "src", "--deny-read", "**/.env", "--net", "a.test"),
            *("--deny-write", "src/gen/key", "--tool", query, "--tool", "wiki/*"),
            *("--tool", "claude/WebSearch", "--deny-tool", "claude/TodoRead"),
        )
        yield world


FILE_TOOLS = [
    ("claude", "Read", "file_path", "read"),
    ("claude", "Glob", "path", "read"),
    ("claude", "Grep", "path", "read"),
    ("claude", "Write", "file_path", "write"),
    ("claude", "Edit", "file_path", "write"),
    ("claude", "MultiEdit", "file_path", "write"),
    ("claude", "NotebookEdit", "notebook_path", "write"),
    ("codex", "view_image", "path", "read"),
    ("gemini", "read_file", "file_path", "read"),
    ("gemini", "list_directory", "dir_path", "read"),
    ("gemini", "glob", "dir_path", "read"),
    ("gemini", "grep_search", "dir_path", "read"),
    ("gemini", "write_file", "file_path", "write"),
    ("gemini", "replace", "file_path", "write"),
]


@pytest.mark.parametrize("harness, tool, field, kind", FILE_TOOLS)
def test_a_file_tool_is_its_read_or_write(project, harness, tool, field, kind):
    def judge(path):
        return ask(project, project.token, harness, tool, {field: path, "pattern": "x"})

    assert judge(project.app / "src/main.c") is None and judge("src/main.c") is None
    assert (judge("README") is None) == (kind == "read")
    assert f"--{kind} " in judge("../other/notes") and f"--{kind} " in judge("src/out/notes")
    assert "**/.env" in judge("src/.env")
    assert "text" in judge(["src/main.c"]) and "NUL" in judge("src/main.c\0")


CALLS = [
    # The kernel and the harness differ on what follows a link.
    ("claude", "Write", {"file_path": "down/../x"}, "app/x is denied"),
    ("claude", "Write", {"file_path": "src/out/../x"}, "user/x"),
    ("claude", "Read", {"file_path": "~/app/README"}, None),
    ("claude", "Read", {"file_path": "~/other/notes"}, "--read"),
    ("claude", "Read", {"file_path": ".env "}, "more than one way"),
    ("claude", "Read", {"file_path": "\u00a0.env"}, "more than one way"),
    ("claude", "Write", {"file_path": "src/gen/\u212aey"}, "more than one way"),
    ("claude", "Read", {}, "file_path"),
    ("claude", "Write", {"file_path": "src/café.c", "content": "a\0b"}, None),
    ("claude", "Write", {"file_path": "src/.claude/settings.json"}, "guarded"),
    ("gemini", "read_file", {"file_path": "%2eenv"}, "**/.env"),
    ("gemini", "read_file", {"file_path": "%2e%2e/other/notes"}, "escapes"),
    ("gemini", "read_file", {"file_path": "100%.txt"}, None),
    ("gemini", "read_file", {"file_path": "@.env"}, "more than one way"),
    ("gemini", "read_file", {"file_path": "file:///etc/passwd"}, "more than one way"),
    ("gemini", "replace", {"file_path": "src/key"}, "absolute"),
    ("claude", "Glob", {"pattern": "**/*.{c,h}"}, None),
    ("claude", "Glob", {"pattern": "/etc/*"}, "--read /etc"),
    ("claude", "Glob", {"pattern": "{src,../other}/*"}, "--read"),
    ("gemini", "glob", {"pattern": "*/../../*"}, "after a wildcard"),
    ("gemini", "glob", {"pattern": "[.][.]/*"}, "after a wildcard"),
    ("gemini", "read_many_files", {"include": ["README", "src/main.c"]}, None),
    ("gemini", "read_many_files", {"include": ["README", ".env"]}, "**/.env"),
    ("gemini", "read_many_files", {"include": [".ENV"]}, "also match"),
    ("gemini", "read_many_files", {"include": [".{.,x}/other/*"]}, "--read"),
    ("gemini", "read_many_files", {"include": "README"}, "array"),
    ("codex", "apply_patch", patch("*** Add File: src/a", "+*** Add File: /x"), None),
    ("codex", "apply_patch", patch("*** Update File: src/main.c\r", "*** Move to: src/b"), None),
    ("codex", "apply_patch", patch("*** Delete File: src/main.c"), None),
    ("codex", "apply_patch", patch("*** Add File: src/a", " *** Add File: b"), "--write"),
    ("codex", "apply_patch", patch("*** Update File: README"), "--write"),
    ("codex", "apply_patch", patch("*** Delete File: README"), "--write"),
    ("codex", "apply_patch", patch("*** Delete File: src/gen"), "cannot be moved"),
    ("codex", "apply_patch", patch("*** Update File: src/main.c", "*** Move to: b"), "--write"),
    ("codex", "apply_patch", patch("*** Environment ID: far"), "cannot be judged"),
    ("codex", "apply_patch", patch("*** Update File: src/main.c", " *** NOTE ***"), None),
    ("codex", "apply_patch", patch(), "names no file"),
    ("claude", "WebFetch", {"url": "https://a.test/x"}, None),
    ("claude", "WebFetch", {"url": "https://a.test:1@b.test/"}, "b.test"),
    ("claude", "WebFetch", {"url": "a.test"}, "URL"),
    ("claude", "Monitor", {"ws": {"url": "wss://a.test/feed"}}, None),
    ("claude", "Monitor", {"ws": {"url": "wss://b.test/feed"}}, "--net b.test"),
    ("claude", "Monitor", {"ws": {"url": "wss://a.test"}, "command": "id"}, "either"),
    ("claude", "Monitor", {"command": "id"}, "--exec id"),
    ("claude", "PowerShell", {"command": "ls"}, "Use the Bash tool"),
    ("gemini", "web_fetch", {"prompt": "Compare (https://a.test/x), https://a.test."}, None),
    ("gemini", "web_fetch", {"prompt": "https://a.test/\u00a0https://b.test"}, "--net b.test"),
    ("gemini", "web_fetch", {"prompt": "https:b.test/https://a.test"}, "URL"),
    ("gemini", "web_fetch", {"prompt": "https://a.test", "url": "https://b.test"}, "b.test"),
    ("gemini", "web_fetch", {"prompt": "fetch b.test"}, "no URL"),
    ("claude", "WebSearch", {"query": "q"}, None),
    ("gemini", "google_web_search", {"query": "q"}, "--tool gemini/google_web_search"),
    ("claude", "CronCreate", {}, "--tool claude/CronCreate"),
    ("codex", "teleport", {}, "--tool codex/teleport"),
    ("claude", "TodoWrite", {"todos": []}, None),
    ("claude", "TodoRead", {}, "has a deny"),
    ("claude", "Agent", {"prompt": "p"}, None),
    ("claude", "Agent", {"prompt": "p", "isolation": "remote"}, "--tool claude/Agent"),
    ("codex", "update_plan", {}, None),
    ("gemini", "write_todos", {}, None),
    ("gemini", "write_todos", "text", "object"),
    ("claude", "mcp__db__query", {"limit": 5}, None),
    ("codex", "mcp__db__query", {"limit": 50}, "limit"),
    ("codex", "mcp__wiki__x__query", {}, "wiki__x/query"),
    ("codex", "mcp__wiki/x__query", {}, "no token can name"),
    ("codex", "mcp__wiki", {}, "cannot tell"),
]


@pytest.mark.parametrize("harness, tool, input, reason", CALLS, ids=range(len(CALLS)))
def test_calls(project, harness, tool, input, reason):
    answer = ask(project, project.token, harness, tool, input)
    assert answer is None if reason is None else reason in answer


@pytest.mark.parametrize(
    "harness, tool, more, allowed",
    [
        ("claude", "mcp__wiki__x__query", {"mcp_server": {"name": "wiki"}}, True),
        ("claude", "mcp__wiki__x__query", {"mcp_server": {"name": "wiki__x"}}, False),
        ("claude", "mcp__wiki__query", {"mcp_server": {"name": "other"}}, False),
        ("gemini", "mcp_wiki_read", mcp("wiki", "read"), True),
        ("gemini", "mcp_wiki_x_read", mcp("wiki_x", "read"), False),
        ("gemini", "write_todos", mcp("other", "write_todos"), False),
        ("codex", "update_plan", {"tool_target_is_remote": True}, False),
        ("codex", "update_plan", {"cwd": "app"}, False),
    ],
)
def test_the_rest_of_the_event_counts(project, harness, tool, more, allowed):
    assert (ask(project, project.token, harness, tool, {}, **more) is None) == allowed


@pytest.mark.parametrize("harness", EVENTS)
def test_a_missing_or_dead_token_denies_even_planning(world, harness):
    tool = {"claude": "TodoWrite", "codex": "update_plan", "gemini": "write_todos"}[harness]
    assert "remit task" in ask(world, None, harness, tool, {})
    assert "invalid token" in ask(world, "junk", harness, tool, {})
    token = world.mint("--read", ".", "--ttl", "1s")
    wait_until(lambda: ask(world, token, harness, tool, {}))
    assert "expired" in ask(world, token, harness, tool, {})


@pytest.mark.parametrize(
    "text",
    ["", "{", "[]", "{}", '{"tool_name":"TodoWrite","tool_name":"Bash"}', " " * (33 << 20)],
    ids=range(6),
)
def test_bad_input_blocks_the_call(project, text):
    command = ["remit", "hook", "claude"]
    with project.background(
        *command, env={"REMIT_TOKEN": project.token}, stdin=subprocess.PIPE
    ) as hook:
        output, errors = hook.communicate(text, PATIENCE)
    assert (hook.returncode, output) == (2, "") and "the hook's input" in errors


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGSEGV])
def test_a_time_out_or_a_crash_blocks_the_call(project, number):
    with project.background("remit", "hook", "gemini", stdin=subprocess.PIPE) as hook:
        # More than a pipe holds, so the hook is reading by the time that this returns.
        hook.stdin.write(" " * (1 << 20))
        hook.stdin.flush()
        hook.send_signal(number)
        assert hook.wait(PATIENCE) == 2 and "denied" in hook.stderr.read()


def test_a_stalled_service_is_not_waited_for(world, service):
    token = world.mint("--read", ".")
    service.pause()
    try:
        text = event("claude", world.app, "Read", {"file_path": "README"})
        assert world.remit("hook", "claude", token=token, stdin=text).stdout == ""
    finally:
        service.process.send_signal(signal.SIGCONT)


def test_a_call_is_one_use_and_a_denied_one_is_none(world):
    token = world.mint("--write", "src", "--uses", "1")
    two = ["*** Add File: src/a", "*** Add File: src/b"]
    assert "--write" in ask(world, token, "codex", "apply_patch", patch(*two, "*** Add File: c"))
    assert ask(world, token, "codex", "apply_patch", patch(*two)) is None
    assert "none is left" in ask(world, token, "codex", "apply_patch", patch(*two))
    verdicts = [(r["verdict"], r["target"][-1]) for r in records(world, "--action", "write")]
    assert verdicts == [("denied", "c"), ("allowed", "a"), ("allowed", "b"), ("denied", "a")]
