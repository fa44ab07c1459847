"""remit suggest: its scope allows the same work again, and little else."""

import json

import pytest
from stand_in import stand_in

QUERY = {"name": "db/query", "args": {"rows": {"max": 10}, "to": {"path": "write"}}}


def suggest(world, *flags):
    return json.loads(world.remit("suggest", "--task", "t", "--json", *flags).stdout)


def again(world):
    """A token for another task, minted from what `remit suggest` prints."""
    path = world.write("suggested.json", world.remit("suggest", "--task", "t").stdout)
    return world.mint("--scope", path, task="again")


def reasons(result):
    return {each["entry"]: each["reason"] for each in result["not_narrowed"]}


def suggest_from(world, allow, receipts):
    """Asks a stand-in service that has one grant, and these allowed receipts."""
    records = [{"verdict": "allowed", "use": "checked", **each} for each in receipts]
    answers = {
        "/v1/hosts": {"hosts": []},
        "/v1/grants": {"grants": [{"id": "0" * 32, "status": "expired", "allow": allow}]},
        "/v1/audit": {"records": records},
    }
    with stand_in(world, answers) as (env, _):
        return json.loads(world.remit("suggest", "--task", "t", "--json", env=env).stdout)


def test_checked_work_is_narrowed_to_what_was_done(world):
    app = world.app
    world.write("user/app/build.sh", "#!/bin/sh\n").chmod(0o755)
    token = world.mint(
        *("--write", ".", "--read", "~/other", "--deny-read", "**/.env", "--env", "CC"),
        *("--exec", "git", "--exec", "ls", "--exec", "make", "--exec", "./build.sh", "--env", "CI"),
        *("--net", "*.a.test", "--net", "b.test", "--tool", "forge/*", "--tool", json.dumps(QUERY)),
    )
    work = [
        ("read", "README"),
        ("read", "src/main.c"),
        ("write", "src/main.c"),
        ("exec", "--", "/usr/bin/git", "commit", "-m", "it's a * b", ""),
        ("exec", "--", "./build.sh", "all"),
        ("shell", "CC=cc git log $x >out && echo done"),
        ("net", "https://api.a.test/v1"),
        ("tool", "forge/comment"),
        ("tool", "db/query", json.dumps({"rows": 3, "to": f"{app}/rows"})),
    ]
    assert {world.verdict(token, *action) for action in work} == {"ok"}
    assert world.verdict(token, "net", "c.test") == "denied"

    result = suggest(world)
    assert result["scope"] == {
        "allow": {
            "read": [f"{app}/README"],
            "write": [f"{app}/src/main.c", f"{app}/out", f"{app}/rows"],
            "exec": [
                ["git", "commit", "-m", "it's a * b", ""],
                [f"{app}/build.sh", "all"],
                ["git", "log"],
            ],
            "net": ["api.a.test:443"],
            "tool": ["forge/comment", QUERY],
            "env": ["CC"],
        },
        "deny": {"read": ["**/.env"]},
    }
    unused = [f"read {world.user_home}/other", "exec ls", "exec make", "net b.test:443", "env CI"]
    assert result["unused"] == unused and result["denied"] == ["net c.test:443"]
    assert "arguments" in reasons(result)["tool forge/comment"]

    narrow = again(world)
    assert {world.verdict(narrow, *action) for action in work} == {"ok"}
    others = [
        ("write", "README"),
        ("exec", "git", "push"),
        ("net", "x.a.test"),
        ("tool", "forge/x"),
    ]
    assert {world.verdict(token, *action) for action in others} == {"ok"}
    assert {world.verdict(narrow, *action) for action in others} == {"denied"}


def test_what_a_sandbox_hides_is_not_narrowed(box):
    token = box.grant("--write", ".", "--read", "~/other", "--env", "CC", "--net", "a.test")
    line = "cat src/main.c ../other/notes | tee copy && printenv CC"
    first = box.remit("run", "--fixed-view", "-c", line, token=token, env={"CC": "cc"}).stdout
    result = suggest(box)
    assert result["scope"]["allow"] == {
        "read": [f"{box.user_home}/other"],
        "write": [str(box.app)],
        "exec": [["cat", "src/main.c", "../other/notes"], ["tee", "copy"], ["printenv", "CC"]],
        "env": ["CC"],
    }
    report = box.remit("suggest", "--task", "t").stderr
    assert "Granted and never used:\n  net a.test:443\n" in report
    assert f"write {box.app}: file access inside a sandbox is not observed" in report
    assert "are complete until" in report
    assert box.remit("run", "-c", line, token=again(box), env={"CC": "cc"}).stdout == first


@pytest.mark.parametrize("line", ["eval ls", "ls >/tmp/list", "X=1 ls", "cd src && ../list"])
def test_a_line_that_only_a_star_allows_keeps_it(box, line):
    box.write("user/app/list", "#!/bin/sh\nls\n").chmod(0o755)
    box.remit("run", "-c", line, token=box.grant("--write", "."))
    result = suggest(box)
    assert result["scope"]["allow"]["exec"] == ["*"] and "exec '*'" in reasons(result)
    box.remit("run", "-c", line, token=again(box))


def test_a_narrowed_tokens_sandbox_keeps_only_its_own_trees(box):
    token = box.attenuate(box.grant("--write", "."), "--read", "src", "--exec", "cat")
    box.remit("run", "--", "cat", "src/main.c", token=token)
    result = suggest(box)
    assert result["scope"]["allow"] == {"read": [f"{box.app}/src"], "exec": [["cat", "src/main.c"]]}
    assert result["unused"] == [f"write {box.app}"]
    box.remit("run", "--", "cat", "src/main.c", token=again(box))


def observed_run(root, paths, **fields):
    start = {"action": "exec", "target": "make", "use": "opened", "run": "1", "observed": True}
    tree = {**start, "action": "write", "target": root, "use": "ran"}
    change = {"action": "write", "use": "changed", "run": "1", "index": 0, **fields}
    return [start, tree, *({**change, "target": f"{root}/{path}"} for path in paths)]


@pytest.mark.parametrize(
    "changed, written",
    [
        ([], []),
        (["src/sedAb12Cd", "src/main.c"], ["/src"]),
        (["README"], ["/README"]),
        (["sedAb12Cd", "README"], [""]),
        ([".git/objects/ab/cd", ".git/index.lock"], ["/.git"]),
        ([f"lib/{i}/{j}/x" for i in range(40) for j in range(5)] + ["src/x"], ["/lib", "/src"]),
        (["src/a*b/x", "src/caf\\xe9/x"], ["/src"]),
    ],
)
def test_write_is_narrowed_to_where_paths_changed(bare, changed, written):
    app = str(bare.app)
    result = suggest_from(bare, {"write": [app], "exec": ["make"]}, observed_run(app, changed))
    allow = result["scope"]["allow"]
    assert allow.get("write", []) == [app + path for path in written]
    assert allow.get("read", []) == ([] if written == [""] else [app])


def test_write_is_not_narrowed_beyond_what_is_known(bare):
    granted = {"write": ["/w"], "exec": ["make"]}
    fixed = {"action": "exec", "target": "make", "use": "opened", "run": "2"}
    for receipts, reason in [
        ([*observed_run("/w", ["src/a"]), fixed], "view is fixed"),
        (observed_run("/w", ["new/.vscode/tasks.json"], exemption="it is new"), "guarded"),
    ]:
        result = suggest_from(bare, granted, receipts)
        assert result["scope"]["allow"]["write"] == ["/w"] and reason in reasons(result)["write /w"]


def test_a_deny_stays_out_if_another_grant_needed_its_exception(world):
    deny = ("--read", ".", "--deny-read", "**/.env.*")
    world.verdict(world.mint(*deny), "read", "README")
    world.verdict(world.mint(*deny, "--except", "**/.env.example"), "read", ".env.example")
    kept = [{"path": "**/.env.*", "except": ["**/.env.example"]}]
    assert suggest(world)["scope"]["deny"] == {"read": kept}


@pytest.mark.parametrize("name", ["a*b", "x" * 200 + "/${y}", b"caf\xe9"])
def test_a_path_that_cannot_be_an_entry_keeps_its_grant(world, name):
    assert world.verdict(world.mint("--write", "."), "read", name) == "ok"
    assert suggest(world)["scope"]["allow"] == {"read": [str(world.app)]}
    assert world.verdict(again(world), "read", name) == "ok"


def test_grants_are_merged_and_a_deny_stays_unless_it_is_in_the_way(world):
    world.verdict(
        world.mint("--read", ".", "--deny-read", "**/.env", "--deny-read", "keys"), "read", "README"
    )
    world.verdict(world.mint("--read", ".", user="bob"), "read", ".env")
    world.verdict(world.mint("--read", ".", task="another"), "read", "src")
    result = suggest(world)
    assert sorted(result["scope"]["allow"]["read"]) == [f"{world.app}/.env", f"{world.app}/README"]
    assert result["scope"]["deny"] == {"read": [f"{world.app}/keys"]}
    assert "'**/.env' is left out" in result["notes"][0] and "--user" in result["notes"][1]
    assert suggest(world, "--user", "bob")["scope"] == {"allow": {"read": [f"{world.app}/.env"]}}
    assert world.verdict(again(world), "read", ".env") == "ok"


def test_what_did_no_work_needs_no_grant(bare):
    receipts = [
        {"action": "exec", "target": "rm -r src", "use": "asked"},
        {"action": "shell", "target": "make", "use": "handed"},
        {"action": "exec", "target": "node server.js", "operator": True, "run": "1"},
        {"action": "tool", "target": "claude/WebSearch"},
    ]
    result = suggest_from(bare, {"read": ["/w"], "exec": ["*"], "tool": ["claude/*"]}, receipts)
    assert result["scope"]["allow"] == {"read": ["/w"], "tool": ["claude/WebSearch"]}
    assert result["unused"] == ["exec '*'"]


@pytest.mark.parametrize(
    "granted, receipt, kept",
    [
        ({"net": ["db.test:1", "10.0.0.7:1", "10.0.0.7:2"]}, {"target": "db.test:1"}, 2),
        ({"write": ["/w", "/w/.git/config", "/x"]}, {"target": "/w", "operation": "rename to"}, 2),
        ({"exec": ["make", "git"]}, {"target": "make " + "x" * 4091 + "..."}, 2),
        ({"exec": ["/opt/python3.11", "git"]}, {"target": "python x.py"}, 1),
    ],
)
def test_what_a_receipt_does_not_name_is_kept(bare, granted, receipt, kept):
    ((kind, entries),) = granted.items()
    result = suggest_from(bare, granted, [{"action": kind, "use": "opened", **receipt}])
    assert sorted(result["scope"]["allow"][kind]) == sorted(entries[:kept])
    assert f"{kind} {entries[kept - 1]}" in reasons(result)


def test_a_list_too_long_for_a_token_is_shortened(world):
    paths = [f"/w/app/src/{index % 2}/{index}.c" for index in range(1600)]
    receipts = [{"action": "read", "target": path} for path in paths]
    receipts.append({"action": "exec", "target": "git log -1 --stat main"})
    result = suggest_from(world, {"write": ["/w/app"], "exec": ["git"]}, receipts)
    assert result["scope"]["allow"] == {
        "read": ["/w/app/src/0", "/w/app/src/1"],
        "exec": [["git", "log", "-1"]],
    }
    assert "would not fit" in result["notes"][0]


def test_a_task_without_grants_or_receipts(world):
    assert "--task is required" in world.remit("suggest", status=2).stderr
    world.remit("mint", "--task", "t", "--read", ".", "--ttl", "2d", status=1)
    assert "no grant" in world.remit("suggest", "--task", "t", status=1).stderr
    world.mint("--read", ".")
    result = suggest(world)
    assert result["scope"] == {"allow": {}} and "no receipt" in result["notes"][0]


def test_a_denial_without_a_target_says_why(world):
    token = world.mint("--read", ".", task="odd")
    world.remit("check", "net", "a b", token=token, status=1)
    assert "net (malformed" in world.remit("suggest", "--task", "odd").stderr


def test_a_host_is_narrowed_to_its_requests(bare):
    allow = {
        "net": ["a.test:443", "tunnel.test:443", "idle.test:443", "10.0.0.1:443"],
        "credential": ["forge", "spare"],
    }
    opened = [
        {"action": "net", "target": "a.test:443", "inspected": True},
        {"action": "net", "target": "idle.test:443", "inspected": True},
        {"action": "http", "target": "GET https://a.test/r/app/1", "credential": "forge"},
        {"action": "http", "target": "GET https://a.test/r/app/"},
        {"action": "http", "target": "POST https://a.test/@s%2Fn"},
        {"action": "net", "target": "tunnel.test:443"},
        {"action": "http", "target": "GET https://tunnel.test/x"},
        {"action": "close", "target": "tunnel.test:443"},
    ]
    result = suggest_from(bare, allow, [{"use": "opened", **each} for each in opened])
    assert result["scope"]["allow"] == {
        "net": ["10.0.0.1:443", "tunnel.test:443"],
        "http": ["GET https://a.test/r/app", "POST https://a.test/@s%2Fn"],
        "credential": ["forge"],
    }
    assert "credential spare" in result["unused"]


def test_each_credential_of_a_request_is_kept(bare):
    allow = {"net": ["a.test:443"], "credential": ["a", "b", "ab"]}
    receipt = {"action": "http", "target": "GET https://a.test/x", "credential": "a,b"}
    assert suggest_from(bare, allow, [receipt])["scope"]["allow"]["credential"] == ["a", "b"]


@pytest.mark.parametrize(
    "paths, wanted",
    [
        (["[secret]"], {"net": ["a.test:443"]}),
        ([f"v1/items/{n:0200}" for n in range(400)], {"http": ["GET https://a.test/v1/items"]}),
        ([f"{n:0200}" for n in range(400)], {"net": ["a.test:443"]}),
    ],
    ids=["redacted", "shortened", "too many"],
)
def test_requests_that_cannot_be_listed_are_widened(bare, paths, wanted):
    receipts = [{"action": "http", "target": f"GET https://a.test/{path}"} for path in paths]
    assert suggest_from(bare, {"net": ["a.test:443"]}, receipts)["scope"]["allow"] == wanted


def test_a_closed_tool_stays_closed(bare):
    allow = {"tool": [{"name": "a/b", "args": {"x": {}}, "closed": True}]}
    result = suggest_from(bare, allow, [{"action": "tool", "target": "a/b"}])
    assert result["scope"]["allow"] == allow
