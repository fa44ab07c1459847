"""The command line's contract: help, exit statuses, tokens in and out, narrowing, time."""

import json
import re
import stat
import time
from datetime import datetime

import pytest
from support import decode, encode, wait_until

COMMANDS = ["mint", "attenuate", "scope", "check", "inspect", "grants", "client"]
COMMANDS += ["run", "doctor", "audit", "revoke", "keys", "enroll", "sync"]
COMMANDS += ["task", "hook", "mcp", "tool", "discharge", "approvals", "policy", "suggest"]
COMMANDS += ["changes", "undo"]


def expiry(world, token, **options):
    return datetime.fromisoformat(world.inspect(token, **options)["expires_at"]).timestamp()


@pytest.mark.parametrize("command", ["remitd", "remit", *(f"remit {name}" for name in COMMANDS)])
def test_help_has_an_example_and_needs_no_home(bare, command):
    result = bare.run(*command.split(), "--help")
    assert result.stdout.startswith(f"Usage: {command} ") and result.stderr == ""
    assert command in result.stdout.partition("\nExample:\n")[2]
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert bare.run(*command.split(), "-h").stdout == result.stdout
    assert not bare.home.exists()


def test_overview_and_version(bare):
    overview = bare.remit("help").stdout
    assert set(COMMANDS) <= set(re.findall(r"^  (\w+)  ", overview, re.MULTILINE))
    assert bare.remit("help", "mint").stdout == bare.remit("mint", "--help").stdout
    for program in ("remit", "remitd"):
        assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", bare.run(program, "--version").stdout)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "no command"),
        ("mend", 'unknown command "mend"'),
        ("mint --read .", "--task is required"),
        ("mint --task t", "nothing would be allowed"),
        ("mint --task t --deny-read x", "nothing would be allowed"),
        ("mint --task t --raed .", "unknown option --raed"),
        ("mint --task --read .", "--task needs a value"),
        ("mint --task a --task b --read .", "--task is given twice"),
        ("mint --task t --read . src", 'unexpected argument "src"'),
        ("mint --task t --read . --ttl soon", "not a duration"),
        ("mint --task t --read . --uses 0", "--uses"),
        ("mint --task t --read . -o src", "it is a directory"),
        ("mint --task t --read . -o absent/token", "cannot write absent/token"),
        ("scope", "the scope is empty"),
        ("check read", "expected a kind"),
        ("check delete x", "delete"),
        ("check read a b", "one call checks one read"),
        ("check read a", "REMIT_TOKEN"),
        ("check --token-file absent read a", "absent"),
        ("inspect --json=yes", "takes no value"),
        ("grants --since yesterday", "--since yesterday"),
        ("grants --limit 0", "--limit"),
        ("grants --status lost", "status: expected"),
        ("grants --could read", "expected a target"),
        ("client", "expected add NAME"),
        ("client add ci", "--role is required"),
        ("client add ci --role boss", "role: expected"),
        ("client add ci --role harness", "policy"),
        ("client remove ../ci", "a name is"),
        ("client list --role admin", "only remit client add"),
    ],
)
def test_a_usage_error_exits_2_and_changes_nothing(world, service, arguments, cause):
    result = world.remit(*arguments.split(), status=2)
    assert cause in result.stderr and result.stdout == ""
    assert service.grants(status="all") == []


@pytest.mark.parametrize("arguments", ["mint --task t --read .", "grants", "client list"])
def test_without_a_service_the_error_says_what_to_do(world, service, arguments):
    service.stop()
    assert "no remitd runs on" in world.remit(*arguments.split(), status=2).stderr


def test_check_prints_results_to_stdout_and_reasons_to_stderr(world):
    token = world.mint("--read", "src")
    allowed = world.remit("check", "--dry-run", "read", "src", token=token)
    assert (allowed.stdout, allowed.stderr) == ("allowed\n", "")

    denied = world.remit("check", "read", "README", token=token, status=1)
    assert denied.stdout == ""
    for lesson in (f"read {world.app}/README", "caveat", "hop 0", f"{world.app}/src", "--read"):
        assert lesson in denied.stderr
    answer = json.loads(
        world.remit("check", "--json", "read", "README", token=token, status=1).stdout
    )
    reason = denied.stderr.removeprefix("remit: ").strip()
    assert answer == {"allowed": False, "status": "denied", "reason": reason}


@pytest.mark.parametrize(
    "flags, permitted, refused",
    [
        (["--write", ".", "--deny-write", "src"], ["read", "src"], ["write", "src/main.c"]),
        (["--write", "."], ["write", ".git/index"], ["write", ".git/config"]),
        (["--exec", "printf 'a b'"], ["exec", "printf", "a b"], ["exec", "printf", "a", "b"]),
        (["--exec", '["ls","-l"]'], ["exec", "--", "ls", "-l", "*"], ["exec", "--", "ls", "-a"]),
        (["--exec", "*", "--deny-exec", "rm"], ["exec", "ls"], ["exec", "rm", "x"]),
        (["--net", "*.a.test"], ["net", "b.a.test"], ["net", "ba.test"]),
        (["--net", "*", "--deny-net", "b.test"], ["net", "a.test"], ["net", "b.test:22"]),
        (["--net", "*"], ["net", "a.test"], ["net", "localhost"]),
        (["--tool", "db/*"], ["tool", "db/query"], ["tool", "db__x/query"]),
        (["--tool", "db/*", "--deny-tool", "db/drop"], ["tool", "db/q"], ["tool", "db/drop"]),
        (
            ["--tool", '{"name":"db/q","args":{"n":{"max":3}}}'],
            ["tool", "db/q", '{"n":3}'],
            ["tool", "db/q", '{"n":4}'],
        ),
        (["--tool", "db/q"], ["tool", "db/q", "{}"], ["tool", "db/q", "{"]),
        (["--env", "CC"], ["env", "CC"], ["env", "CXX"]),
    ],
)
def test_each_scope_flag_is_enforced(world, flags, permitted, refused):
    token = world.mint(*flags)
    assert (world.verdict(token, *permitted), world.verdict(token, *refused)) == ("ok", "denied")


def test_a_damaged_token_exits_1_and_is_not_echoed(world):
    token = world.mint("--read", "src")
    widened = encode(decode(token).replace(b'/app/src"', b'/app"    '))
    for damaged in ("hello", token[:-10], widened, world.key("harness")):
        assert world.verdict(damaged, "read", "src") == "invalid_token"
        result = world.remit("inspect", token=damaged, status=1)
        assert damaged[-20:] not in result.stdout + result.stderr


def test_token_sources_in_order_of_precedence(world):
    tokens = {task: world.mint("--read", ".", task=task) for task in ("flag", "file", "text")}
    flag = ["--token-file", world.write("flag", tokens["flag"])]
    env = {"REMIT_TOKEN_FILE": world.write("file", tokens["file"]), "REMIT_TOKEN": tokens["text"]}

    def task(*flags, **changes):
        result = world.remit("inspect", "--json", *flags, env={**env, **changes})
        return json.loads(result.stdout)["task"]

    assert [task(*flag), task(), task(REMIT_TOKEN_FILE="")] == ["flag", "file", "text"]
    # A missing file must not fall back on a token that may be wider.
    world.remit("check", "read", ".", env={**env, "REMIT_TOKEN_FILE": "absent"}, status=2)


def test_homes_in_order_of_precedence(bare):
    def home(*flags, **env):
        result = bare.remit(*flags, "grants", env=env, status=2)
        return re.search(r"runs on (\S+):", result.stderr)[1]

    state = bare.root / "xdg"
    assert home("--home", "~/h", XDG_STATE_HOME=state) == f"{bare.user_home}/h"
    assert home(XDG_STATE_HOME=state) == str(bare.home)
    assert home(REMIT_HOME=None, XDG_STATE_HOME=state) == f"{state}/remit"
    assert home(REMIT_HOME=None) == f"{bare.user_home}/.local/state/remit"


def test_another_host_needs_only_the_url_and_a_key(world, service):
    env = {
        "REMIT_HOME": world.root / "absent",
        "REMIT_URL": service.url + "/",
        "REMIT_KEY_FILE": world.write("ci.key", world.key("harness")),
    }
    token = world.mint("--read", ".", env=env)
    assert world.verdict(token, "read", "README") == "ok"
    assert world.inspect(token, env=env)["status"] == "unverified"
    assert "no verifier keys" in world.remit("check", "read", ".", env=env, status=2).stderr


def test_output_file_is_private_and_never_written_through_a_link(world):
    target = world.write("target", "kept")
    path = world.root / "task.token"
    path.symlink_to(target)
    result = world.remit("mint", "--task", "t", "--read", ".", "-o", path)
    assert (result.stdout, result.stderr, target.read_text()) == ("", "", "kept")
    assert path.lstat().st_mode == stat.S_IFREG | 0o600
    assert world.verdict(path.read_text(), "read", "README") == "ok"


def test_output_may_be_an_inherited_descriptor(world):
    path = world.write("out", "kept\n")
    world.run("sh", "-c", "remit mint --task t --read . -o /dev/fd/3 3>>../../out")
    kept, token = path.read_text().splitlines()
    assert (kept, world.verdict(token, "read", "README")) == ("kept", "ok")


def test_a_token_that_can_read_its_own_file_gets_a_warning(world):
    mint = ["mint", "--task", "t", "--read", ".", "-o", "task.token"]
    assert "the token can read its own file" in world.remit(*mint).stderr
    assert world.remit(*mint, "--deny-read", "task.token").stderr == ""


def test_mint_as_json(world, service):
    printed = json.loads(world.mint("--read", ".", "--json"))
    saved = json.loads(world.mint("--read", ".", "--json", "-o", "../token"))
    assert printed["id"] == world.inspect(printed["token"])["id"]
    assert saved == {field: service.grants()[0][field] for field in ("id", "expires_at")}


@pytest.mark.parametrize(
    "flags, named",
    [
        ("--read ..", "read {user_home} "),
        ("--write .", "write {app} "),
        ("--read src --net b.test", "net b.test:443"),
        ("--exec ls", "exec ls"),
        ("--tool db/*", "db/*"),
        ("--env CC", "env CC"),
        ("--read .env", ".env"),
    ],
)
def test_attenuate_refuses_by_name_what_the_parent_lacks(world, flags, named):
    scope = "--read . --write src --deny-read **/.env --net a.test --tool db/q".split()
    token = world.mint(*scope, "--exec", "ls -l")
    result = world.remit("attenuate", *flags.split(), "-o", "child", token=token, status=1)
    assert named.format(**vars(world)) in result.stderr
    assert not (world.app / "child").exists()


def test_attenuate_needs_no_home_and_a_deny_alone_keeps_the_rest(world):
    parent = world.mint("--write", ".")
    child = world.attenuate(parent, "--deny-write", "src", env={"REMIT_HOME": "absent"})
    assert [world.verdict(child, "write", path) for path in ("README", "src/a")] == ["ok", "denied"]


def test_attenuate_cannot_extend_the_lifetime(world):
    parent = world.mint("--read", ".", "--ttl", "10m")
    result = world.remit("attenuate", "--ttl", "2h", token=parent)
    assert "the parent expires" in result.stderr
    assert expiry(world, result.stdout) == expiry(world, parent)


def test_inspect_shows_each_hop_and_what_remains(world):
    parent = world.mint("--write", ".", "--net", "a.test", "--agent", "coder", task="fix-1")
    flags = ["--agent", "reviewer", "--read", "src", "--deny-read", "**/.env"]
    child, sibling = (world.attenuate(parent, *flags) for _ in range(2))
    found = world.inspect(child)
    assert (found["status"], found["user"], found["agent"]) == ("valid", "alice", "coder")
    hops = [(hop["agent"], hop["sealed"]) for hop in found["hops"]]
    assert hops == [("coder", True), ("reviewer", False)]
    assert found["hops"][1]["id"] != world.inspect(sibling)["hops"][1]["id"]
    assert found["remaining"] == {
        "allow": {"read": [f"{world.app}/src"]},
        "deny": {"read": ["**/.env"]},
    }

    text = world.remit("inspect", token=child).stdout
    assert re.search(r"^task +fix-1$", text, re.MULTILINE)
    assert "claims it is for agent reviewer" in text
    remains = [line.split() for line in text.partition("What remains:\n")[2].splitlines()]
    assert remains == [["allow", "read", f"{world.app}/src"], ["deny", "read", "'**/.env'"]]


@pytest.mark.parametrize("zones", [("EAST-14", "WEST12"), ("WEST12", "EAST-14")])
def test_the_time_zone_changes_no_lifetime(bare, zones):
    minting, checking = ({"TZ": zone} for zone in zones)
    bare.start(env=minting)
    before = int(time.time())
    parent = bare.mint("--read", ".", "--ttl", "2h", env=minting)
    child = bare.attenuate(parent, "--ttl", "1h", env=minting)
    after = time.time()
    assert before <= expiry(bare, parent, env=checking) - 7200 <= after
    assert before <= expiry(bare, child, env=checking) - 3600 <= after
    assert bare.verdict(child, "read", ".", env=checking) == "ok"
    assert (
        bare.remit("grants", "--json", "--since", "1h", "--until", "1h", env=checking).stdout == ""
    )
    assert bare.remit("grants", "--json", "--since", "1h", env=checking).stdout != ""


def test_expiry(world, service):
    parent = world.mint("--read", ".", task="long")
    short = [world.mint("--read", ".", "--ttl", "1s", task="short")]
    short.append(world.attenuate(parent, "--ttl", "1s"))
    wait_until(lambda: all(world.verdict(token, "read", ".") == "expired" for token in short))
    assert world.verdict(parent, "read", ".") == "ok"
    assert world.inspect(short[0])["status"] == "expired"
    assert "expired" in world.remit("attenuate", "--read", "src", token=short[0], status=1).stderr
    for status, task in (("expired", "short"), ("active", "long")):
        assert [(g["task"], g["status"]) for g in service.grants(status=status)] == [(task, status)]
