"""The kinds http and credential in tokens, policies, approvals, diffs and searches."""

import json

import pytest
from lint_cases import allowing, policy
from support import check_schema, json_lines

A = "https://a.test"


def test_a_narrowed_token_keeps_only_some_requests(world):
    scope = {"allow": {"http": [f"get,post {A}/repos/*/app"], "credential": ["forge"]}}
    token = world.mint("--scope", world.write("forge.json", scope))
    child = world.attenuate(token, "--http", f"GET {A}/repos/me/app/issues")
    issues = f"{A}/repos/me/app/issues/1"
    for action, verdicts in [
        (["http", "GET", issues], ["ok", "ok"]),
        (["http", "POST", issues], ["ok", "denied"]),
        (["credential", "forge"], ["ok", "denied"]),
        (["net", "a.test"], ["denied", "denied"]),
    ]:
        assert [world.verdict(each, *action) for each in (token, child)] == verdicts
    for flags in (["--http", f"GET {A}/repos"], ["--net", "a.test"], ["--credential", "other"]):
        assert "is denied" in world.remit("attenuate", *flags, token=token, status=1).stderr


def test_inspect_shows_where_two_allows_cross(world):
    macaroons = pytest.importorskip("pymacaroons")
    token = macaroons.Macaroon.deserialize(world.mint("--http", f"GET,POST {A}/*/app").strip())
    token.add_first_party_caveat("allow " + json.dumps({"http": [f"PUT,POST {A}/me"]}))
    shown = world.remit("inspect", token=token.serialize()).stdout
    assert f"'POST {A}/me/app'" in shown.split("What remains")[1]


CEILING = policy(
    {"net": ["wide.test"], "http": [f"* {A}/v1"], "credential": ["forge"]},
    approve={"http": [f"DELETE {A}/v1/keys", "POST https://held.test"], "credential": ["root"]},
    deny={"http": ["PUT https://wide.test/admin"]},
)


@pytest.mark.parametrize(
    "allow, status",
    [
        ({"http": [f"GET,POST {A}/v1/*/x"], "credential": ["forge"]}, 201),
        ({"http": ["* https://wide.test/x"]}, 201),
        ({"http": [f"GET {A}/v2"]}, 403),
        ({"http": ["PUT https://wide.test/admin/x"]}, 403),
        ({"http": ["POST https://held.test:8443"]}, 403),
        ({"net": ["a.test"]}, 403),
        ({"credential": ["other"]}, 403),
        ({"credential": ["*"]}, 400),
        ({"http": [f"* {A}/v1"]}, 202),
        ({"http": ["POST https://held.test/x"]}, 202),
        ({"credential": ["root"]}, 202),
    ],
)
def test_a_policy_limits_and_holds_them(service, allow, status):
    key = service.add_client("bot", "harness", policy=CEILING)
    assert service.mint(key, allow=allow).status == status


def test_a_policys_deny_goes_into_the_token(world, service):
    check_schema("Policy", CEILING)
    key = service.add_client("bot", "harness", policy=CEILING)
    token = service.mint(key, allow={"net": ["wide.test"]}).expect(201)["token"]
    assert world.verdict(token, "http", "PUT", "https://wide.test/x") == "ok"
    assert world.verdict(token, "http", "PUT", "https://wide.test/Admin") == "denied"
    assert world.verdict(token, "net", "wide.test") == "denied"


def test_examples_name_them(bare):
    examples = {
        "allow": [{"http": f"GET {A}/v1"}, {"credential": "forge"}],
        "approve": [{"http": f"DELETE {A}/v1"}],
        "deny": [{"credential": "other"}],
    }
    bare.remit("policy", "test", bare.write("p.json", {**CEILING, "examples": examples}))


def denying(*rules, allow=f"* {A}"):
    return policy({"http": [allow]}, deny={"http": list(rules)})


def tools(**fields):
    return allowing(tool=[{"name": "a/b", **fields}])


@pytest.mark.parametrize(
    "narrow, wide, part",
    [
        (allowing(http=[f"GET {A}/v1"]), allowing(http=[f"GET,PUT {A}/v1"]), f"'PUT {A}/v1'"),
        (allowing(http=[f"GET {A}/me/x"]), allowing(http=[f"GET {A}/*/x"]), "/other/x'"),
        (allowing(http=[f"* {A}"]), allowing(net=["a.test"]), "net a.test:443"),
        (allowing(http=[f"GET {A}/%6fther"]), allowing(http=[f"GET {A}/*"]), "/otherother'"),
        (denying(f"PUT {A}/*/x"), denying(f"PUT {A}/me/x"), f"'PUT {A}/other/x'"),
        (denying(f"* {A}/x"), denying(f"* {A}:1/x"), f"'OTHER {A}/x'"),
        # Only /@s%2Fn/x is in both the allow and the deny.
        (denying(f"* {A}/*/x", allow=f"* {A}/@s/n"), denying(allow=f"* {A}/@s/n"), "ruled out"),
        (allowing(credential=["a"]), allowing(credential=["a", "b"]), "credential b"),
        (tools(closed=True), tools(), '{"other":true}'),
        (
            tools(args={"/m/to": {"pattern": "*@a.test"}}),
            tools(args={"/m/to": {"pattern": "*.test"}}),
            '{"m":{"to":"other.test"}}',
        ),
    ],
)
def test_diff_tells_wider_from_narrower(bare, narrow, wide, part):
    paths = [bare.write("narrow.json", narrow), bare.write("wide.json", wide)]
    assert part in bare.remit("policy", "diff", *paths, status=1).stdout
    bare.remit("policy", "diff", *reversed(paths))
    bare.remit("policy", "diff", paths[0], paths[0])


def test_who_could(world, service):
    for task, allow, deny in [
        ("host", {"net": ["*"]}, {}),
        ("holed", {"net": ["a.test"]}, {"http": [f"* {A}/r/me/keys"]}),
        ("shut", {"net": ["a.test"]}, {"http": [f"POST {A}/r"]}),
        ("tree", {"http": [f"GET,POST {A}/r"], "credential": ["forge"]}, {}),
        ("crossing", {"http": [f"POST {A}/*/*/pulls"]}, {}),
        ("crossing shut", {"http": [f"POST {A}/*/*/pulls"]}, {"http": [f"* {A}/r/*/pulls"]}),
        ("reader", {"http": [f"GET {A}"]}, {}),
        ("denied", {"http": [f"POST {A}/r"]}, {"net": ["a.test"]}),
        ("elsewhere", {"http": ["* http://localhost:8/r"]}, {}),
    ]:
        service.mint(task=task, allow=allow, deny=deny).expect(201)
    parts = dict.fromkeys(["holed", "shut", "tree", "crossing", "crossing shut", "reader"], "part")
    for question, answer in [
        (["http", f"POST {A}/r/me"], dict(host="all", holed="part", tree="all", crossing="part")),
        (["net", "a.test"], dict(parts, host="all")),
        (["http", "GET http://127.0.0.1:8"], dict(elsewhere="part")),
        (["credential", "forge"], dict(tree="all")),
    ]:
        grants = json_lines(world.remit("grants", "--json", "--could", *question).stdout)
        assert {grant["task"]: grant["could"] for grant in grants} == answer, question
