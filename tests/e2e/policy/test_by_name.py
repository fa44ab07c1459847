"""What is granted only by name must be named by the policy too."""

import pytest
from lint_cases import allowing, policy
from test_policy_tools import diff, lint
from test_registered import register


def mint(box, name, document, *commands):
    key, _ = box.add_client(name, "harness", policy=document)
    reply = box.service.mint(key, allow={"exec": commands, "env": ["LANG"]})
    if reply.status == 202:
        box.service.decide(reply.json["id"], "approve").expect(200)
        reply = box.service.collect(reply.json["id"], key)
    return reply.json["token"]


def test_a_policys_wildcard_does_not_reach_a_registered_tool(box):
    register(box, 'echo "$KEY"')
    cases = [
        (allowing(exec=["*"]), False),
        (policy({}, approve={"exec": ["*"]}), False),
        (allowing(exec=["*", "probe list"]), False),
        (policy({"exec": ["*"]}, approve={"exec": ["probe list"]}), False),
        (allowing(exec=["*", "probe"]), True),
        (allowing(exec=["*", "probe push"]), True),
        (policy({"exec": ["*"]}, approve={"exec": ["probe"]}), True),
        (policy("*"), True),
    ]
    for index, (document, is_named) in enumerate(cases):
        token = mint(box, f"h{index}", document, "probe", "bash")
        result = box.remit("run", "--", "probe", "push", token=token, status=0 if is_named else 126)
        assert ("credential" in result.stdout) == is_named
        assert is_named or "is denied: the harness's policy" in result.stderr
        inside = box.inside(token, "echo ran; probe push", status=None).stdout
        assert inside.startswith("ran\n") and ("credential" in inside) == is_named
        assert box.verdict(token, "exec", "ls") == "denied"


def test_the_mint_says_so(box):
    register(box, "true")
    _, env = box.add_client("ci", "harness", policy=allowing(exec=["*"]))
    assert "only by name" in box.remit("mint", "--task=t", "--exec=probe", env=env).stderr
    assert box.remit("mint", "--task=t", "--exec=ls", env=env).stderr == ""


def test_the_mint_does_not_call_a_program_of_the_same_name_denied(box):
    register(box, "echo tool", name="uname")
    _, env = box.add_client("ci", "harness", policy=allowing(exec=["*"]))
    minted = box.remit("mint", "--task=t", "--exec=uname", env=env)
    assert "on PATH" in minted.stderr and "is denied" not in minted.stderr
    assert box.remit("run", "--", "uname", token=minted.stdout.strip()).stdout == "Linux\n"


@pytest.mark.parametrize("method", ["resources/read", "prompts/get", "completion/complete"])
def test_a_wildcard_does_not_reach_a_servers_data(world, service, method):
    wanted = {"tool": [f"s/{method}"]}
    key, _ = world.add_client("ci", "harness", policy=allowing(tool=["s/*"]))
    assert "only by name" in service.mint(key, allow=wanted).problem(403)
    service.set_policy("ci", allowing(tool=["s/*", f"s/{method}"])).expect(200)
    service.mint(key, allow=wanted).expect(201)
    assert world.verdict(world.mint("--tool", "s/*"), "tool", f"s/{method}") == "denied"
    service.set_policy("ci", policy("*", deny={"tool": ["s/*"]})).expect(200)
    assert "deny" in service.mint(key, allow=wanted).problem(403)


@pytest.mark.parametrize(
    "kind, wildcard, name",
    [("exec", "*", "deploy"), ("tool", "s/*", "s/prompts/get")],
)
def test_lint_and_diff_know_that_the_name_adds_something(bare, kind, wildcard, name):
    old, new = {kind: [wildcard]}, {kind: [wildcard, name]}
    lint(bare, [policy(new), policy(approve=new), {"allow": new}], 0)
    for before, after in (policy(old), policy(new)), (policy(approve=old), policy(approve=new)):
        assert diff(bare, before, after, status=1).startswith("widens: ")
        assert diff(bare, after, before, status=0).startswith("narrows: ")


def test_lint_does_not_call_a_build_tools_bare_name_shadowed(bare):
    lint(bare, [allowing(exec=["*", "make"])], 0)


def test_an_example_says_when_only_the_wildcard_grants_it(bare):
    examples = {"allow": [{"exec": "deploy"}, {"exec": "gh"}]}
    path = bare.write("p.json", policy({"exec": ["*", "gh"]}, examples=examples))
    results = bare.remit("policy", "test", "--json", path).stdout
    assert results.count("not as a registered tool") == 1
