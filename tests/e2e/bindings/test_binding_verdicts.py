"""One table of cases gives the same verdicts in C, on the command line, in Python and in Node."""

import json

from binding_support import HERE, run_script
from sandbox_support import append
from support import BUILD

RELEASE = {"name": "deploy/release", "args": {"to": {"one_of": ["é"]}, "count": {"max": 3}}}
SCOPE = ["--read", ".", "--write", "src", "--deny-read", "**/.env", "--env", "LANG"]
SCOPE += ["--exec", "git status", "--exec", "absent", "--net", "a.test", "--credential", "forge"]
SCOPE += ["--http", "GET https://b.test/repos", "--tool", json.dumps(RELEASE), "--tool", "mail/*"]

TABLE = [
    ("live", "ok", "read", "README"),
    ("live", "denied", "read", ".env"),
    ("live", "denied", "read", "src/out/notes"),
    ("live", "ok", "write", "src/é new"),
    ("live", "denied", "write", "README"),
    ("live", "denied", "write", "src/.git/config"),
    ("live", "ok", "exec", "git", "status", "-s"),
    ("live", "denied", "exec", "git", "push"),
    ("live", "not_found", "exec", "absent"),
    ("live", "ok", "shell", "git status >src/log"),
    ("live", "denied", "shell", "git status; rm README"),
    ("live", "ok", "net", "a.test", "443"),
    ("live", "denied", "net", "a.test", "80"),
    ("live", "ok", "url", "https://a.test/x"),
    ("live", "denied", "url", "https://b.test/repos"),
    ("live", "ok", "http", "GET", "https://b.test/repos/1"),
    ("live", "denied", "http", "POST", "https://b.test/repos/1"),
    ("live", "invalid_input", "http", "GET", "https://b.test/repos/../admin"),
    ("live", "ok", "credential", "forge"),
    ("live", "denied", "credential", "other"),
    ("live", "ok", "env", "LANG"),
    ("live", "denied", "env", "KEY"),
    ("live", "ok", "tool", "mail/send", "{}"),
    ("live", "ok", "tool", "deploy/release", '{"to":"é","count":2.5}'),
    ("live", "denied", "tool", "deploy/release", '{"to":"é","count":4}'),
    ("live", "denied", "tool", "deploy/release", '{"to":["é","b"],"count":1}'),
    ("live", "denied", "tool", "deploy/release", '{"to":"é","count":true}'),
    ("live", "denied", "tool", "deploy/release", '{"count":1}'),
    ("narrowed", "ok", "read", "src/main.c"),
    ("narrowed", "denied", "read", "README"),
    ("expired", "expired", "read", "README"),
    ("revoked", "revoked", "read", "README"),
    ("used", "used_up", "read", "README"),
    ("forged", "invalid_token", "read", "README"),
]


def make_tokens(world):
    live, revoked = world.mint(*SCOPE), world.mint(*SCOPE, task="revoked")
    world.remit("revoke", "--task", "revoked")
    used = world.attenuate(live, "--uses", "1")
    assert world.verdict(used, "read", "README") == "ok"
    return {
        "live": live,
        "narrowed": world.attenuate(live, "--read", "src"),
        "expired": append(live, "time-before 2020-01-01T00:00:00Z"),
        "revoked": revoked,
        "used": used,
        "forged": live[:-9] + ("B" if live[-9] == "A" else "A") + live[-8:],
    }


def command_line(world, token, kind, *words):
    words = [":".join(words)] if kind == "net" else words
    kind = "net" if kind == "url" else kind
    answer = json.loads(
        world.remit("check", "--json", kind, "--", *words, token=token, status=None).stdout
    )
    return answer.get("cause", answer["status"])


def test_the_same_verdicts(world):
    (world.app / "src/out").symlink_to("../../other")
    tokens = make_tokens(world)
    rows = [(tokens[name], *action) for name, _, *action in TABLE]
    expected = [verdict for _, verdict, *_ in TABLE]

    checker = BUILD / "tests/e2e/checker"
    assert [world.run(checker, *row[1:], token=row[0]).stdout.strip() for row in rows] == expected
    for script in ("verdicts.py", "verdicts.mjs"):
        assert run_script(world, HERE / script, stdin=json.dumps(rows)).stdout.split() == expected
    # The command line counts a malformed target as a denial.
    expected = [verdict.replace("invalid_input", "denied") for verdict in expected]
    assert [command_line(world, *row) for row in rows] == expected
