"""The programs in examples/, and libremit-service from C."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sandbox_support import snapshot
from serving_support import Authority, Server
from support import DRIVER, SOURCE, grant_request, json_lines


@pytest.fixture
def file_tool(world):
    token = world.mint("--read", ".", "--write", "src", "--deny-read", "**/.env")
    (world.app / "src/out").symlink_to("../../other")
    (world.app / "src/dangling").symlink_to("../../other/new")
    return lambda *words, **options: world.run("file-tool", *words, token=token, **options)


def test_file_tool_reads_writes_and_lists(world, file_tool):
    for content in ("é\0" * 50_000, "shorter"):
        file_tool("write", "src/new/deep/a\nb", stdin=content)
        assert (world.app / "src/new/deep/a\nb").read_text() == content
        assert file_tool("read", "src/new/deep/a\nb").stdout == content
    assert file_tool("list", ".").stdout == "README\nsrc\n"
    assert file_tool("list", "src/").stdout == "main.c\nnew\n"
    assert file_tool("list", "src/new/deep").stdout == "a?b\n"


@pytest.mark.parametrize(
    "operation, path, status",
    [
        ("read", ".env", 1),
        ("read", "src/out/notes", 1),
        ("read", "../app2/absent", 1),
        ("list", "..", 1),
        ("write", "README", 1),
        ("write", "new/deep/file", 1),
        ("write", "src/dangling", 1),
        ("write", "src/out/notes", 1),
        ("write", "src/new/.env", 1),
        ("write", "src/new/.git/hooks/pre-commit", 1),
        ("write", "", 2),
        ("write", "src/main.c/file", 2),
        ("read", "absent", 2),
        ("read", "src", 2),
        ("delete", "README", 2),
    ],
)
def test_file_tool_changes_nothing_when_it_fails(world, file_tool, operation, path, status):
    before = snapshot(world.user_home)
    result = file_tool(operation, path, stdin="changed", status=status)
    assert result.stdout == "" and "file-tool" in result.stderr
    assert snapshot(world.user_home) == before


@pytest.mark.parametrize(
    "arguments, status, shown",
    [
        ("staging 3 {app}/dist/app.tar", 0, "released 3 replicas to staging"),
        ("production 1 {app}/dist/app.tar", 1, "environment"),
        ("staging 4 {app}/dist/app.tar", 1, "replicas"),
        ("staging 0 {app}/dist/app.tar", 1, "replicas"),
        ("staging 1 {app}/dist/../.env", 1, ".env"),
        ("staging 1 dist/app.tar", 1, "artifact"),
        ("staging 1x {app}/dist/app.tar", 2, "whole number"),
        ("staging 1 {app}/dist", 2, "not a regular file"),
    ],
)
def test_deploy_tool(world, arguments, status, shown):
    world.write("user/app/dist/app.tar", "12345")
    token = world.mint("--scope", SOURCE / "examples/deploy-scope.json")
    log = world.write("releases.log", "")
    words = [word.format(app=world.app) for word in arguments.split()]
    result = world.run(
        "deploy-tool", "release", *words, token=token, env={"DEPLOY_LOG": log}, status=status
    )
    assert shown in result.stdout + result.stderr
    logged = [(line["user"], line["grant"], line["bytes"]) for line in json_lines(log.read_text())]
    assert logged == ([("alice", world.inspect(token)["id"], 5)] if status == 0 else [])


def test_narrowing_with_pymacaroons_alone(world):
    script = [sys.executable, "-B", SOURCE / "examples/narrow.py", "src"]
    narrowed = world.run(*script, stdin=world.mint("--write", ".") + "\n").stdout.strip()
    actions = [("read", "src/main.c"), ("write", "src/main.c"), ("read", "README")]
    assert [world.verdict(narrowed, *action) for action in actions] == ["ok", "denied", "denied"]


@pytest.fixture
def harness(world, service):
    def run(*command, key_file=world.home / "keys/harness.key", env=None, **options):
        env = {"REMIT_URL": service.url, "REMIT_KEY_FILE": key_file, **(env or {})}
        return world.run("harness", "bob", "fix-1", ".", *command, env=env, **options)

    return run


@pytest.mark.parametrize(
    "action, coder, reviewer",
    [("read src/main.c", 0, 0), ("read README", 0, 1), ("write src/a", 0, 1), ("read .env", 1, 1)],
)
def test_harness_gives_the_reviewer_less(service, harness, action, coder, reviewer):
    lines = harness("file-tool", *action.split()).stdout.splitlines()
    (grant,) = service.grants(user="bob", task="fix-1")
    assert lines[0] == f"grant {grant['id']}" and grant["status"] == "revoked"
    assert f"coder: exit {coder}" in lines and lines[-1] == f"reviewer: exit {reviewer}"


def test_harness_reads_a_key_as_people_save_it_and_keeps_it_from_the_agent(world, harness):
    key_file = world.write("saved.key", f"\ufeff{world.key('harness')}\r\n")
    seen = harness("env", key_file=key_file).stdout
    assert seen.count("REMIT_TOKEN=") == 2 and "REMIT_KEY_FILE" not in seen


def test_harness_does_not_quote_a_bad_key_file(world, harness):
    key_file = world.write("two.key", f"{world.key('harness')}\nfor the builds\n")
    assert world.key("harness") not in harness("true", key_file=key_file, status=1).stderr


def test_harness_runs_nothing_when_refused(world, service, harness):
    key = service.add_client("ci", "harness", policy={"users": ["alice"], "allow": {}})
    result = harness("touch", "ran", key_file=world.write("ci.key", key), status=1)
    assert 'user "bob"' in result.stderr and not (world.app / "ran").exists()


def test_harness_runs_nothing_while_approval_is_awaited(world, service, harness):
    policy = {"users": ["*"], "allow": {"read": [str(world.app)]}}
    policy["approve"] = {"write": [str(world.app)]}
    key = service.add_client("ci", "harness", policy=policy)
    result = harness("touch", "ran", key_file=world.write("ci.key", key), status=1)
    assert "waits for approval" in result.stderr and not (world.app / "ran").exists()


def test_harness_revokes_although_the_command_cannot_start(service, harness):
    harness("./absent", status=None)
    assert [grant["status"] for grant in service.grants()] == ["revoked"]


@pytest.mark.parametrize("setting, status", [(None, 1), ("0", 1), ("1", 0)])
def test_harness_sends_its_key_in_the_clear_only_if_told_to(service, harness, setting, status):
    # This counts as beyond loopback, and yet can reach this machine only.
    env = {"REMIT_URL": f"http://0.0.0.0:{service.port}", "REMIT_ALLOW_PLAIN_HTTP": setting}
    assert ("in the clear" in harness("true", env=env, status=status).stderr) == status
    assert len(service.grants()) == 1 - status


def test_harness_trusts_the_ca_file_and_no_other(world, service, harness):
    service.stop()
    authority, other = Authority(world), Authority(world, "other")
    server = Server(world, pair=authority.issue(), context=authority.context())
    for file, status in ((None, 1), (other.file, 1), (authority.file, 0)):
        harness("true", env={"REMIT_URL": server.url, "REMIT_CA_FILE": file}, status=status)
    assert len(server.grants()) == 1


def test_harness_does_not_take_its_key_along_a_redirect(harness):
    paths = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(302)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        env = {"REMIT_URL": f"http://127.0.0.1:{server.server_port}/remit/"}
        result = harness("true", env=env, status=1)
        server.shutdown()
    assert paths == ["/remit/v1/grants"] and "answered 302" in result.stderr


def test_mint_from_c(world, service):
    grant, token = world.run(DRIVER, "mint", json.dumps(grant_request())).stdout.split()
    assert [found["id"] for found in service.grants()] == [grant]
    assert world.run(DRIVER, "read", "/w/app/f", token=token).stdout == "alice\n"
    for request, status in ((grant_request(ttl=86401), "denied"), ({}, "invalid_input")):
        result = world.run(DRIVER, "mint", json.dumps(request), status=1)
        assert result.stderr.startswith(f"{status}: ") and result.stdout == ""
    service.stop()
    assert world.run(DRIVER, "mint", "{}", status=1).stderr.startswith("unavailable: ")


def test_list_from_c(world, service):
    for number in range(7):
        service.mint(user="a&b" if number else "other", task=f"task-{number}").expect(201)

    def tasks(last):
        result = world.run(DRIVER, "list", '{"user":"a&b","limit":"2"}', last)
        return "".join(grant["task"][-1] for grant in json_lines(result.stdout))

    assert (tasks("never"), tasks("task-4")) == ("654321", "654")
    assert "not a string" in world.run(DRIVER, "list", '{"user":1}', "", status=1).stderr
