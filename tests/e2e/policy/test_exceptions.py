"""A deny's exceptions, from the flags to the decision, policies and the hook."""

import json

import pytest
from hook_support import ask
from support import json_lines

DOTENV = ["--deny-read", "**/.env.*", "--except", "**/.env.example"]
DOTENV_ENTRY = {"path": "**/.env.*", "except": ["**/.env.example"]}


def readable(world, token, *paths):
    return [path for path in paths if world.verdict(token, "read", path) == "ok"]


def denies(world, *flags, **options):
    return json.loads(world.remit("scope", *flags, **options).stdout)["deny"]


def test_an_exception_narrows_its_own_entry_and_nothing_else(world):
    paths = [".env.example", "src/.env.example", ".env.local", "../other/.env.example"]
    token = world.mint("--write", ".", *DOTENV)
    assert readable(world, token, *paths, ".env.d/.env.example") == paths[:2]
    assert world.verdict(token, "write", ".env.example") == "ok"
    refusal = world.remit("check", "read", ".env.local", token=token, status=1)
    assert "'**/.env.*' --except '**/.env.example'" in refusal.stdout + refusal.stderr
    assert world.inspect(token)["remaining"]["deny"] == {"read": [DOTENV_ENTRY]}

    plain = world.mint("--write", ".", "--deny-read", "**/.env.*")
    assert readable(world, world.attenuate(plain, *DOTENV), *paths) == []
    assert readable(world, world.attenuate(token, "--deny-read", "src"), *paths) == paths[:1]
    other = ["--deny-read", "**/.env.*", "--except", "**/.env.local"]
    assert readable(world, world.mint("--write", ".", *DOTENV, *other), *paths) == []

    exceptions = ["--except", world.home, "--except", "~/.ssh", "--except", "~/app"]
    wide = world.mint("--read", world.root, "--deny-read", world.root, *exceptions)
    assert readable(world, wide, "README", world.home / "admin.key", "../.ssh/id") == ["README"]


def test_no_link_turns_an_exception_on_another_file(world):
    for name in (".env.local", "secrets/private/key", "secrets/public/note"):
        world.write(f"user/app/{name}", "")
    links = {
        ".env.example": ".env.local",
        ".env.alias": "src/.env.example",
        "secrets/link": "private",
        "secrets/public/out": "../private/key",
    }
    for name, target in links.items():
        (world.app / name).symlink_to(target)
    token = world.mint(
        *["--read", ".", *DOTENV, "--except", ".env.example", "--deny-read", "secrets"],
        *["--except", "secrets/public", "--except", "secrets/link"],
        *["--except", "secrets/link/key"],
    )
    tried = [*links, ".env.local", "secrets", "secrets/private/key", "secrets/link/key"]
    tried += ["secrets/public/../private/key", "secrets/publicity", "secrets/public/note"]
    assert readable(world, token, *tried) == ["secrets/public/note"]


@pytest.mark.parametrize("denied", ["vault", "secrets"])
@pytest.mark.parametrize("excepted", ["vault", "secrets"])
def test_a_deny_of_a_link_keeps_its_exception_under_both_names(world, denied, excepted):
    world.write("user/app/vault/public/note", "")
    (world.app / "secrets").symlink_to("vault")
    token = world.mint("--read", ".", "--deny-read", denied, "--except", f"{excepted}/public")
    tried = ["vault/public/note", "secrets/public/note", "vault/key", "secrets/key"]
    assert readable(world, token, *tried) == tried[:2]


def test_flags_and_files_give_one_form(bare):
    flags = ["--deny-write", "src", "--except", "./src/gen/**", "--except", "~/app/src/gen"]
    wanted = {"write": [{"path": f"{bare.app}/src", "except": [f"{bare.app}/src/gen"]}]}
    assert denies(bare, *flags) == wanted
    entry = {"except": ["../app/src/gen/"], "path": "src"}
    file = bare.write("scope.json", {"deny": {"write": [entry, entry]}})
    assert denies(bare, "--scope", file) == wanted
    file = bare.write("scope.json", {"deny": {"read": [{"path": "**/a", "except": []}, "**/a"]}})
    assert denies(bare, "--scope", file) == {"read": ["**/a"]}


def test_mistakes_are_named(bare):
    for flags in ([], ["--read", "."], ["--deny-exec", "rm"], ["--deny-read", "a", "--read", "."]):
        result = bare.remit("scope", *flags, "--except", "a/b", status=2)
        assert "right after the --deny-read or --deny-write" in result.stderr
    for text, cause in [("", "needs a value"), ("a/*.c", "wildcard"), ("**/b ", "blank")]:
        assert cause in bare.remit("scope", "--deny-read", "a", "--except", text, status=2).stderr
    for text, cause in [("b", "can never match"), (".", "denies nothing")]:
        assert cause in bare.remit("scope", "--deny-read", "a", "--except", text).stderr
    for scope, cause in [
        ({"allow": {"read": [{"path": "/a", "except": ["/a/b"]}]}}, "only a deny"),
        ({"deny": {"read": [{"path": "/a", "except": "/a/b"}]}}, "expected an array"),
        ({"deny": {"read": [{"path": "/a", "exept": ["/a/b"]}]}}, "exept"),
        ({"deny": {"read": [{"except": ["/a/b"]}]}}, "path: expected"),
        ({"deny": {"read": [{"path": "/a", "except": ["/a/b\u200b"]}]}}, "U+200B"),
        ({"deny": {"read": [{"path": "/", "except": [f"/{n}" for n in range(257)]}]}}, "256"),
    ]:
        file = bare.write("scope.json", scope)
        assert cause in bare.remit("scope", "--scope", file, status=2).stderr


def policy(world, name, *entries, **fields):
    document = {"users": ["*"], "allow": {"read": [str(world.root)]}, "deny": {"read": entries}}
    return world.write(f"{name}.json", {**document, **fields})


def test_a_policys_deny_has_exceptions_for_each_user(world):
    homes = {"path": f"{world.app}/u", "except": [f"{world.app}/u/${{user}}"]}
    document = json.loads(policy(world, "p", homes, DOTENV_ENTRY).read_text())
    _, env = world.add_client("ci", "harness", policy=document)
    token = world.mint("--read", ".", env=env)
    assert readable(world, token, "u/alice/f", "u/bob/f", "u/alice/.env.local") == ["u/alice/f"]
    for path in ("u", "u/alice", ".env.example"):
        world.mint("--read", path, env=env)
    for path in ("u/bob", ".env.local"):
        flags = ["--user", "alice", "--task", "t", "--read", path]
        assert "wholly inside" in world.remit("mint", *flags, env=env, status=1).stderr

    def could(path):
        listed = world.remit("grants", "--json", "--could", "read", world.app / path).stdout
        return len(json_lines(listed))

    assert [could(path) for path in ("u/alice/f", "u/bob", ".env.example", ".env.x")] == [
        3,
        0,
        2,
        0,
    ]


def test_lint_finds_exceptions_that_do_nothing(bare):
    def lint(*entries, **fields):
        return bare.remit("policy", "lint", policy(bare, "p", *entries, **fields), status=None)

    for entries, cause in [
        ([{"path": "/srv/a", "except": ["/srv/b"]}], "can never match"),
        ([{"path": "/srv/a", "except": ["/srv/a/$USER"]}], "can never match"),
        ([{"path": "/srv/a", "except": ["**/a"]}], "denies nothing"),
        ([{"path": "/srv/a", "exept": ["/srv/a/b"]}], 'did you mean "except"'),
        ([DOTENV_ENTRY, "**/.env.*"], "without effect"),
        ([DOTENV_ENTRY, DOTENV_ENTRY], "duplicate"),
    ]:
        assert cause in lint(*entries).stdout
    approve = {"read": [{"path": "/srv/a", "except": ["/srv/a/b"]}]}
    assert "only a deny" in lint(approve=approve).stdout
    apart = [{"path": "/srv/a", "except": ["/srv/a/b"]}, "/srv/a/b/c", DOTENV_ENTRY]
    assert lint(*apart).stdout.count("deny") == 0


def test_diff_finds_what_an_exception_opens(bare):
    def diff(old, new):
        files = policy(bare, "old", *old), policy(bare, "new", *new)
        result = bare.remit("policy", "diff", "--json", *files, status=None)
        changes = json.loads(result.stdout)["changes"]
        return {change["direction"]: change["example"]["read"] for change in changes}

    assert diff(["**/.env.*"], [DOTENV_ENTRY]) == {"widens": f"{bare.root}/.env.example"}
    assert set(diff([DOTENV_ENTRY], ["**/.env.*"])) == {"narrows"}
    assert diff([DOTENV_ENTRY], [DOTENV_ENTRY, DOTENV_ENTRY]) == {}
    # Only a path that has an exception of each deny is opened.
    tree = f"{bare.root}/a"
    first, second = ({"path": tree, "except": [name]} for name in ("**/x", "**/y"))
    assert set(diff([tree], [first, second])["widens"].split("/")[-2:]) == {"x", "y"}
    assert diff([tree], [first, tree]) == {}


def test_a_search_leaves_out_only_what_stays_denied(world):
    for name in (".env.example", "src/.env.local", "src/a/.env.local", "secrets/key"):
        world.write(f"user/app/{name}", "")
    token = world.mint(
        *["--read", ".", "--tool", "claude/*", *DOTENV],
        *["--deny-read", "secrets", "--except", "secrets/public"],
    )
    globs = ask(world, token, "claude", "Grep", {"pattern": "a"})["glob"].split()
    assert sorted(globs) == ["!**/.env.local", "!**/secrets"]
