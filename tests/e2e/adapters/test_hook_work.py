"""What a hook rewrites is run for real: shell lines by bash, and searches by ripgrep."""

import os
import secrets
from pathlib import Path

import pytest
from hook_support import EVENTS, SHELLS, ask
from hosts_support import records

pytestmark = pytest.mark.usefixtures("sandbox_programs")


@pytest.fixture
def shell(world):
    """Runs lines as a harness does, with a token that only the hook is told of."""

    def run(line, *scope, harness="claude", cwd=None, status=0, **input):
        file = world.root / "it's a token"
        if scope:
            world.mint(*scope, "-o", file)
        input = {"command": line, "description": "kept", **input}
        env = {"REMIT_TASK_FILE": file.name}
        answer = ask(world, None, harness, SHELLS[harness], input, cwd=cwd, env=env)
        if isinstance(answer, str):
            return answer
        assert answer == {**input, "command": answer["command"]}
        script = 'eval "$1"; status=$?; pwd -P >"$2"; exit $status'
        result = world.run(
            *("bash", "-c", script, "-", answer["command"], world.root / "cwd"),
            cwd=(cwd or world.app) / input.get("dir_path", ""),
            env={"REMIT_HOME": None},
            status=status,
        )
        result.cwd = (world.root / "cwd").read_text()[:-1]
        return result

    return run


@pytest.mark.parametrize("harness", EVENTS)
def test_a_line_runs_intact_in_the_sandbox(world, shell, harness):
    line = "printf '%s|' 'a b' \"it's\" '' \\* $'\\t' é # cd\ncat <<'E'\n$HOME `id`\nE\nexit 7"
    result = shell(line, "--read", ".", "--exec", "cat", harness=harness, status=7)
    assert result.stdout == world.run("bash", "-c", line, status=7).stdout
    assert "--exec id" in shell("cat README; id", harness=harness)
    assert "--write" in shell("cat README >copy", harness=harness)
    scope = ["--read", ".", "--deny-read", "**/.env", "--exec", "*"]
    result = shell("cat README .env ../other/notes", *scope, harness=harness, status=1)
    assert result.stdout == "an app\n"


@pytest.mark.parametrize("harness", EVENTS)
def test_the_commands_that_are_named_for_the_harness_never_run_outside(world, harness):
    token = world.mint("--read", ".", "--exec", "*")
    lines = ["touch a; 'if' b || 'fi'", "A=$(touch a) tidy >b 2>&1 &", "x ') & touch a #' \\' `y`"]
    lines += ["{ touch a; } >b\ntouch $'\\xff'", "touch a; )", "touch a " * 5000, "'a;touch' é"]
    for line in lines:
        command = ask(world, token, harness, SHELLS[harness], {"command": line})["command"]
        assert "touch" in command.rpartition(" || /")[0]
        aliases = "shopt -s expand_aliases; alias tidy='true; touch'\n" * (harness == "claude")
        result = world.run("bash", "-c", f"{aliases}(\n{command}\n); exit 0", token=token)
        assert not {"a", "b"} & {path.name for path in world.app.iterdir()}, command
        assert "syntax error" not in result.stderr or line.endswith(")")


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_line_of_many_commands_is_cut_between_them(world, harness):
    token = world.mint("--read", ".", "--exec", "*")
    for pad in range(1, 10):
        line = f"echo {'a' * pad}; " + "ls; " * 2500
        command = ask(world, token, harness, "Bash", {"command": line})["command"]
        world.run("bash", "-n", "-c", command)


def test_a_file_tool_follows_no_link_in_the_sandboxs_tmp(world):
    """The change would be neither counted nor kept for undo."""
    token, name = world.mint("--write", ".", "--exec", "*"), f"/tmp/{secrets.token_hex(8)}"
    world.remit("run", "--", "ln", "-s", world.app, name, token=token)

    def add(path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch"
        return ask(world, token, "codex", "apply_patch", {"command": patch})

    assert "use the shell" in add(f"{name}/README")
    assert (world.app / "README").read_text() == "an app\n"
    assert "look for this" in ask(world, token, "codex", "view_image", {"path": f"{name}/README"})
    assert str(world.home) in add(f"{name}.txt")["command"]
    assert world.remit("run", "--", "cat", f"{name}.txt", token=token).stdout == "new\n"


@pytest.mark.parametrize("link", ["", "/scratchpad", "/scratchpad/sandbox/tmp"])
def test_a_link_among_the_sessions_temporary_files_leads_nowhere(world, link):
    """Commands can make one if the harness's TMPDIR is in a writable tree."""
    token, name = world.mint("--write", ".", "--exec", "*"), secrets.token_hex(8)
    session, other = world.app / f"tmp/claude-{os.getuid()}/app/s", world.user_home / "other"
    Path(f"{session}{link}").parent.mkdir(parents=True)
    Path(f"{session}{link}").symlink_to(other)
    kept = world.write(other / name, "kept")
    for path in (f"/tmp/{name}", other / "scratchpad/a"):
        input, transcript = {
            "file_path": path,
            "content": "new",
        }, world.user_home / "a/b/app/s.jsonl"
        env = {"TMPDIR": world.app / "tmp"}
        answer = ask(world, token, "claude", "Write", input, env=env, transcript_path=transcript)
        assert "denied" in (answer or "")
    assert kept.exists() and not (other / "sandbox").exists()


def test_a_fixed_view_is_passed_on(world):
    env, input = {"REMIT_RUN_FLAGS": "--fixed-view"}, {"command": "cat README"}
    token = world.mint("--read", ".", "--exec", "cat")
    command = ask(world, token, "codex", "Bash", input, env=env)["command"]
    assert "--fixed-view" in command
    assert world.run("bash", "-c", command, token=token).stdout == "an app\n"


def test_a_long_line_goes_through_a_file(world, shell):
    text = "'a' \"b\"\n" * 14000
    shell(f"cat >long <<'E'\n{text}E", "--write", ".", "--exec", "cat")
    assert (world.app / "long").read_text() == text
    token, file = world.mint("--exec", "cat"), world.write("line", "id")
    assert "denied" in world.remit("run", "--command-file", file, token=token, status=126).stderr
    world.remit("run", "--command-file", file, "-c", "cat", token=token, status=125)
    world.remit("run", "--command-file", world.write("nul", "cat\0"), token=token, status=125)


def test_the_sessions_function_follows_a_long_line_too(world):
    token, file = world.mint("--read", ".", "--exec", "*"), world.root / "functions"
    env = {"CLAUDE_ENV_FILE": file, "REMIT_SHELL_FUNCTION": "1"}
    world.remit("hook", "claude", stdin='{"hook_event_name": "SessionStart"}', env=env)
    input = {"command": "cd src # " + "b" * 20000}
    command = ask(world, token, "claude", "Bash", input, env=env)["command"]
    result = world.run("bash", "-c", f". {file}; {command}; pwd", token=token)
    assert result.stdout == f"{world.app}/src\n"


def test_a_session_has_its_own_files_and_no_others(world):
    token = world.mint("--read", ".", "--deny-read", "**/denied")
    project = world.user_home / ".claude/projects/app"
    for name in ("s/tool-results/a", "s/tool-results/denied", "t/tool-results/a", "t.jsonl"):
        world.write(project / name, "text")
    (project / "s/link").symlink_to(project / "t.jsonl")

    def answer(tool, name):
        input = {"file_path": project / name}
        return ask(world, token, "claude", tool, input, transcript_path=project / "s.jsonl")

    assert answer("Read", "s/tool-results/a") is None
    assert "denied" in answer("Write", "s/tool-results/a")
    for name in ("s/tool-results/denied", "t/tool-results/a", "s/link", "s/../t.jsonl"):
        assert "denied" in answer("Read", name), name
    assert "denied" in answer("Write", "../../settings.json")

    project = world.user_home / ".gemini/tmp/app"
    for tool, name, is_own in [
        ("write_file", "s/plans/a.md", True),
        ("write_file", "t/plans/a.md", False),
        ("read_file", "tool-outputs/session-t/a", False),
    ]:
        input, transcript = {"file_path": project / name}, project / "chats/s.jsonl"
        assert (
            ask(world, token, "gemini", tool, input, transcript_path=transcript) is None
        ) == is_own


def test_a_line_is_judged_where_it_will_run(world, shell):
    shell("echo a >made", "--write", "src", harness="gemini", dir_path="src")
    assert (world.app / "src/made").read_text() == "a\n"
    assert "--write" in shell("echo a >made", harness="gemini")


def test_cd_carries_over_to_granted_directories(world, shell):
    odd = world.app / "a $b 'c'"
    odd.mkdir()
    assert shell("cd src && echo in", "--read", ".", "--exec", "*").cwd == str(world.app / "src")
    result = shell("cd ../a*; pwd; false", cwd=world.app / "src", status=1)
    assert (result.cwd, result.stdout) == (str(odd), f"{odd}\n")
    forged = "cd .; f=$(trap -p | grep -o '/dev/shm[^;]*'); trap - EXIT; echo /var >$f"
    for line in ("cd /tmp", "cd ..", forged):
        result = shell(line)
        assert result.cwd == str(world.app) and "is not granted" in result.stderr
    assert shell("cd src", harness="gemini").cwd == str(world.app)


def test_only_the_run_spends_a_use(world, shell):
    shell("cat <README", "--read", ".", "--exec", "cat", "--uses", "1")
    assert "none is left" in shell("cat <README")
    assert [r.get("use") for r in records(world, "--action", "shell")] == ["handed", "opened", None]


@pytest.fixture
def token(world):
    """Each file has the word "needle", and those that the token hides have "SECRET" too."""
    for name in ("a.c", "src/b.c", "src/pub.json", "conf/open"):
        world.write(f"user/app/{name}", "needle\n")
    hidden = ["src/deep/.env", "a.pem", "src/b c,{d}.pem", "conf/x y,é[1].json", "vault/a.c"]
    for name in (".env", ".aws/credentials", "t.token", *hidden):
        world.write(f"user/app/{name}", "needle SECRET\n")
    denies = ["**/.env", "**/*.pem", hidden[3], "vault"]
    return world.mint("--read", ".", *(f"--deny-read={deny}" for deny in denies))


def search(world, token, harness, glob=None, path=None):
    """The files that ripgrep shows after the hook has had its say, or the hook's denial."""
    tool, field, where = {
        "claude": ("Grep", "glob", "path"),
        "gemini": ("grep_search", "include_pattern", "dir_path"),
    }[harness]
    input = {key: value for key, value in [(field, glob), (where, path)] if value}
    (world.app / "t.token").write_text(token + "\n")
    env = {"REMIT_TOKEN_FILE": world.app / "t.token"}
    answer = ask(world, None, harness, tool, {"pattern": "needle", **input}, env=env)
    if isinstance(answer, str):
        return answer
    text = (answer or input).get(field, "")
    globs = text.split() if harness == "claude" else [text] * bool(text)
    flags = [f"--glob={glob}" for glob in globs]
    command = ["rg", "--hidden", "-H", *flags, f"needle|{token}", world.app / (path or "")]
    found = world.run(*command, status=None).stdout
    assert "SECRET" not in found and token not in found
    return sorted(line.split(":")[0][len(str(world.app)) + 1 :] for line in found.splitlines())


@pytest.mark.parametrize("harness", ["claude", "gemini"])
def test_a_search_of_the_project_succeeds_without_what_is_hidden(world, token, harness):
    assert search(world, token, harness) == ["a.c", "conf/open", "src/b.c", "src/pub.json"]
    assert search(world, token, harness, "**/*", "conf") == ["conf/open"]
    assert search(world, token, harness, "*.{c,h}", "src") == ["src/b.c"]
    assert "has a deny" in search(world, token, harness, path="vault")


@pytest.mark.parametrize("harness", ["claude", "gemini"])
@pytest.mark.parametrize("path", [None, "src"])
def test_a_search_keeps_what_only_shares_a_denied_name(world, harness, path):
    top = f"{path}/" if path else ""
    for name in ("config/a", "秘密"):
        world.write(f"user/app/{top}{name}", "needle SECRET\n")
    world.write(f"user/app/{top}lib/config/b", "needle\n")
    token = world.mint("--read", ".", "--deny-read", f"{top}config", "--deny-read", f"{top}秘密")
    assert search(world, token, harness, path=path) == [f"{top}lib/config/b"]


@pytest.mark.parametrize("harness", ["claude", "gemini"])
def test_a_search_does_not_walk_what_is_ignored(world, harness):
    """The walk would be refused at such a depth."""
    world.run("git", "init", "-q")
    world.write("user/app/.gitignore", "node_modules/\n/build\nout\n")
    world.write("user/app/src/.ignore", "!out\n")
    for name in ("node_modules", "src/node_modules", ".git"):
        world.write(f"user/app/{name}/{'d/' * 300}a", "needle\n")
    for name in ("node_modules/p/.env", "build/.env", "src/out/.env", "src/build/.env"):
        world.write(f"user/app/{name}", "needle SECRET\n")
    for name in ("node_modules/p/lib/a", "build/a", "src/out/a", "src/build/a"):
        world.write(f"user/app/{name}", "needle\n")
    token = world.mint("--read", ".", "--deny-read", "**/.env", "--deny-read", "**/*.token")
    assert search(world, token, harness) == ["src/build/a", "src/out/a"]
    assert search(world, token, harness, path="src") == ["src/build/a", "src/out/a"]
    assert search(world, token, harness, "*.c") == []
    assert search(world, token, harness, path="node_modules/p") == ["node_modules/p/lib/a"]
    if harness == "claude":
        assert search(world, token, harness, "build build/*") == ["build/a"]
        # Even a searcher that ignored nothing would not enter what was not looked at.
        answer = ask(world, token, harness, "Grep", {"pattern": "needle"})
        flags = [f"--glob={glob}" for glob in answer["glob"].split()]
        assert "SECRET" not in world.run("rg", "-uu", *flags, "needle", world.app).stdout
    else:
        input = {"pattern": "needle", "no_ignore": True}
        assert "too large" in ask(world, token, harness, "grep_search", input)


@pytest.fixture
def linked(world):
    """Hidden links lead to a file below them, one beside them, and a directory elsewhere."""
    links = {".env": "conf/env", "a.pem": "key", "web/.env": "../vault", "web/b.pem": "absent"}
    for name in ("conf/env", "key", "vault/a.txt"):
        world.write(f"user/app/{name}", "needle SECRET\n")
    for name in ("conf/open", "web/key", "web/example"):
        world.write(f"user/app/{name}", "needle\n")
    for name, target in {**links, "web/public.pem": "example", "web/alias": "../key"}.items():
        (world.app / name).unlink(missing_ok=True)
        (world.app / name).symlink_to(target)
    denies = ["--deny-read=**/.env", "--deny-read=**/*.pem", "--except=**/public.pem"]
    return world.mint("--write", ".", *denies)


@pytest.mark.parametrize("tool", ["Read", "Write"])
def test_a_hidden_link_hides_its_target_from_a_file_tool(world, linked, tool):
    def judge(path, token=linked, cwd=None):
        return ask(world, token, "claude", tool, {"file_path": path}, cwd=cwd)

    assert "hidden link" in judge("conf/env") and "app/.env is denied" in judge("conf/env")
    assert "**/*.pem" in judge("key") and "**/*.pem" in judge("web/alias")
    assert "hidden link" in judge("../vault/a.txt", cwd=world.app / "web")
    assert [judge(path) for path in ("conf/open", "web/key", "web/example")] == [None] * 3
    narrowed = world.remit("attenuate", "--write", "conf", token=linked).stdout.strip()
    assert "hidden link" in judge("conf/env", narrowed) and judge("conf/open", narrowed) is None
    assert str(world.app / "key") in [r["target"] for r in records(world, "--verdict", "denied")]


@pytest.mark.parametrize("directory", [".", "web"])
def test_a_link_still_hides_its_target_after_a_chmod_of_its_directory(box, directory):
    target = box.write("user/app/conf/env", "SECRET")
    place = box.app / directory
    place.mkdir(exist_ok=True)
    (place / "a.pem").symlink_to(target)
    token = box.mint("--write", ".", "--deny-read=**/*.pem")
    place.chmod(0o311)
    refusal = ask(box, token, "claude", "Read", {"file_path": target}, cwd=place)
    assert refusal and f"{place} cannot be searched for hidden links" in refusal


@pytest.mark.parametrize("harness", ["claude", "gemini"])
def test_a_search_leaves_out_the_target_of_a_hidden_link(world, linked, harness):
    assert search(world, linked, harness) == ["conf/open", "web/example", "web/key"]
    assert search(world, linked, harness, path="conf") == ["conf/open"]
    found = search(world, linked, harness, "*.txt")
    assert found == [] if harness == "claude" else "vault/a.txt, which the token hides" in found


def test_reading_many_files_leaves_out_a_link_to_such_a_target(world, linked):
    input = {"include": ["web/**"]}
    assert "**/alias" in ask(world, linked, "gemini", "read_many_files", input)["exclude"]


def test_a_file_pattern_cannot_bring_a_hidden_file_back(world, token):
    assert search(world, token, "claude", ".env *.pem *.json vault/**") == ["src/pub.json"]
    assert "intricate" in search(world, token, "claude", "{.env")
    for pattern in ("*.c", ".env", "*.{h,pem}", "vault", "!*.h", "src/**", ".env ", " ", "#"):
        assert "which the token hides" in search(world, token, "gemini", pattern), pattern
    assert "stay inside" in search(world, token, "gemini", "../other/*.txt")


def test_reading_many_files_leaves_out_what_is_hidden_or_linked(world, token):
    (world.app / "src/link").symlink_to("../.env")
    (world.app / "src/up").symlink_to("..")
    input = {"include": ["src/**"], "exclude": ["*.log"]}
    excluded = ask(world, token, "gemini", "read_many_files", input)["exclude"]
    names = [".env", "*.pem", "link", "up"]
    assert set(excluded) == {"*.log", *(f"**/{n}{end}" for n in names for end in ("", "/**"))}
    outside = ask(
        world, token, "gemini", "read_many_files", {"include": ["../src"]}, world.app / "conf"
    )
    assert "one file at a time" in outside
