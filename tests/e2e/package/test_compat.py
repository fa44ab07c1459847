"""What each release stored and offered, as tests/compat/freeze.py saved it, still works."""

import json
import re
import shutil
import time
from contextlib import closing
from datetime import datetime, timezone

import pytest
from compat_support import in_project
from hosts_support import REVOKED, records
from login_support import Laptop, admit, provider, running
from mcp_support import Proxy
from support import BUILD, SOURCE, json_lines, postgres

__all__ = ["provider", "running"]

RELEASES = sorted(path.parent for path in (SOURCE / "tests/compat").glob("*/tokens.json"))
assert RELEASES
since_0_2 = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)

LAYOUT = """
_Static_assert(REMIT_DENIED == 1 && REMIT_INVALID_TOKEN == 2 && REMIT_EXPIRED == 3 &&
    REMIT_INVALID_INPUT == 4 && REMIT_NOT_FOUND == 5 && REMIT_CONFLICT == 6 && REMIT_SETUP == 7 &&
    REMIT_SYSTEM == 8 && REMIT_NO_MEMORY == 9 && REMIT_UNAVAILABLE == 10, "statuses");
_Static_assert(sizeof(remit_error) == 2056 && offsetof(remit_error, message) == 8, "remit_error");
_Static_assert(offsetof(remit_run_options, context) == 3 * sizeof(void *), "remit_run_options");
"""


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def tokens(bare, release):
    """Copies the release's two homes into the world."""
    for name in ("state", "host"):
        shutil.copytree(release / name, bare.root / name)
    return json.loads((release / "tokens.json").read_text())


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_the_database_and_the_log_open_whole(bare, release, tokens, store):
    bare.database = postgres().create() if store == "postgres" else None
    if bare.database:
        postgres().sql(bare.database, (release / "postgres.sql").read_text())
    service = bare.start()
    for name, command in [
        ("grants", ["grants"]),
        ("approvals", ["approvals", "--status", "all"]),
        ("clients", ["client", "list"]),
    ]:
        stored = json_lines((release / f"{name}.jsonl").read_text())
        listed = json_lines(bare.remit(*command, "--json").stdout)
        for old, new in zip(stored, listed, strict=True):
            assert all(new[key] == value for key, value in old.items() if key != "status")
    checkpoint = ["--checkpoint", release / "checkpoint.json"]
    bare.remit("audit", "verify", *checkpoint)
    bare.remit("audit", "verify", "--file", release / "export.jsonl", *checkpoint)
    assert bare.mint("--read", ".", env={"REMIT_KEY_FILE": release / "ci.key"})

    (bare.root / "host/verifier/sync.url").write_text(service.url)
    bare.remit("sync", "--once", "--home", bare.root / "host")
    assert [record["agent"] for record in records(bare, "--action", "net")] == ["reviewer"]
    assert [record["host"] for record in records(bare, "--action", "env")] == ["far-1"]
    assert "MODE" in bare.remit("tool", "list").stdout


def test_the_tokens_mean_what_they_meant(bare, release, tokens):
    # Before any service has touched the home, its keys and its list are read as they were stored.
    reason = bare.inspect(tokens["revoked"])["reason"]
    assert REVOKED in reason or "expired" in reason
    bare.start()
    expiry = datetime.fromisoformat(bare.inspect(tokens["plain"])["expires_at"])
    if expiry < datetime.now(timezone.utc):
        pytest.skip("no token lives longer than ten years")

    def verdicts(name, *actions):
        return [bare.verdict(tokens[name], *action.split()) for action in actions]

    read = "read /srv/app/a"
    assert verdicts("plain", read, "net a.test", "read /srv/app/.env") == ["ok", "ok", "denied"]
    assert verdicts("hop", "net a.test", read) == ["ok", "denied"]
    assert verdicts("two_uses_left", read, read, read) == ["ok", "ok", "denied"]
    assert verdicts("pinned", "tool fs/list", "tool fs/read") == ["ok", "denied"]
    assert verdicts("revoked", read) == verdicts("revoked_hop", read) == ["denied"]
    assert verdicts("discharged", read) == verdicts("after_rotation", read) == ["ok"]
    assert verdicts("gated", read) == verdicts("far", read) == ["invalid_token"]
    opened = bare.remit("discharge", "--key-file", release / "gate.key", token=tokens["gated"])
    assert bare.verdict(opened.stdout, *read.split()) == "ok"
    heats = [f'tool oven/set {{"heat":{heat}}}' for heat in (0.7, 0.71)]
    assert verdicts("real_number", *heats) == ["ok", "denied"]

    server = ["--no-sandbox", "--", "python3", SOURCE / "tests/compat/mcp_server.py"]
    with closing(Proxy(bare, *server, env={"REMIT_TOKEN": tokens["reviewed"]})) as proxy:
        assert proxy.call("cook") == {"content": []}


def test_what_a_harness_began_can_be_finished(bare, release, tokens):
    service, history = bare.start(), json.loads((release / "history.json").read_text())
    again = service.mint(history["key"], {"Idempotency-Key": "once"}, **history["body"])
    assert again.json["token"] == history["token"]
    service.mint(history["removed_key"]).expect(401)
    service.decide(history["pending"], "approve").expect(200)
    token = service.collect(history["pending"], history["key"]).expect(201)["token"]
    assert bare.verdict(token, "net", "deploy.a.test") == "ok"


@since_0_2
def test_exceptions_http_rules_and_closed_tools_mean_what_they_meant(bare, release, tokens):
    bare.start()
    for name, allowed, denied in [
        ("except", "read /srv/app/.env.example", "read /srv/app/.env.local"),
        ("http", "http GET https://a.test/repos/a/b", "http POST https://a.test/repos/a/b"),
        ("http", "credential forge", "credential other"),
        ("closed", 'tool git/push {"options":{"force":false}}', 'tool git/push {"options":{}}'),
        ("closed", 'tool git/push {"options":{"force":false}}', 'tool git/push {"all":true}'),
    ]:
        assert bare.verdict(tokens[name], *allowed.split()) == "ok"
        assert bare.verdict(tokens[name], *denied.split()) == "denied"
    assert re.search(r"forge .*a\.test", bare.remit("credential", "list").stdout)


@since_0_2
def test_lines_freezes_and_identities_last(bare, release, tokens):
    service, history = bare.start(), json.loads((release / "history.json").read_text())
    for key in (history["jwt"], history["rotated_key"]):
        assert service.grants(key)
    assert "frozen" in service.mint(user="mallory").problem(403)
    assert bare.verdict(tokens["renewed"], "read", "/srv/app/a") == "ok"
    bare.remit("revoke", service.grants(task="line")[-1]["id"])
    for name in ("first_of_line", "renewed"):
        assert bare.verdict(tokens[name], "read", "/srv/app/a") == "denied"


@since_0_2
def test_a_tasks_changes_are_found_and_undone(bare, release, tokens):
    shutil.rmtree(bare.app)
    # With new times, or the journal would have expired.
    bare.run("tar", "-xmpf", release / "project.tar.gz", "--no-same-owner", cwd=bare.root)
    bare.start()
    assert "/srv/app/new.txt" in bare.remit("audit", "--path", "/srv/app/new.txt").stdout
    assert "saved.test" in in_project(bare, "remit", "task", "saved").stdout
    changes = json_lines(in_project(bare, "remit", "changes", "--task", "edit", "--json").stdout)
    assert {row["path"]: row["change"] for row in changes} == {
        "/srv/app/README": "modified",
        "/srv/app/new.txt": "added",
        "/srv/app/src/main.c": "removed",
    }
    in_project(bare, "remit", "undo", "--task", "edit", "--force")
    assert (bare.app / "README").read_text() == "an app\n" and not (bare.app / "new.txt").exists()
    assert "int main" in (bare.app / "src/main.c").read_text()


@since_0_2
def test_a_login_still_mints(world, service, provider, release):
    admit(service, provider, "eng", "harness", "eng")
    text = (release / "login.json").read_text().replace("$SERVICE", service.url)
    world.write("alice/login/login.json", text.replace("$PROVIDER", provider.url)).chmod(0o600)
    alice, later = Laptop(world, "alice"), int(time.time()) + 3600
    # The provider that signed the stored token is gone.
    token = provider.craft(aud="people", groups=["eng"])
    alice.edit(token=token, refresh_at=later, expires_at=later)
    assert alice.mint()["user"] == "alice"


def test_every_function_keeps_its_symbol_and_its_type(bare, release):
    declarations = (release / "functions.txt").read_text()
    source = bare.write("old.c", "#include <remit/service.h>\n" + declarations + LAYOUT)
    bare.run("cc", "-fsyntax-only", "-Werror", "-I", SOURCE / "include", source)
    libraries = [BUILD / f"lib/{name}.so.0" for name in ("libremit", "libremit-service")]
    listing = bare.run("nm", "--dynamic", "--defined-only", *libraries).stdout
    exported = set(re.findall(r" T (\w+)@@?REMIT_0\.1$", listing, re.MULTILINE))
    wanted = set(re.findall(r"(remit_\w+)\(", declarations))
    assert wanted and wanted <= exported


def test_every_flag_route_and_field_is_still_there(bare, release):
    helps = {}
    for line in (release / "flags.txt").read_text().splitlines():
        command, flag = line.rsplit(" ", 1)
        if command not in helps:
            helps[command] = bare.run(*command.split(), "--help").stdout
        assert re.search(rf"^  (-., )?{flag} ", helps[command], re.MULTILINE), line
    api = json.loads((SOURCE / "docs/openapi.json").read_text())
    for line in (release / "routes.txt").read_text().splitlines():
        verb, path = line.split()
        assert verb in api["paths"][path], line
    for line in (release / "fields.txt").read_text().splitlines():
        name, field = line.split()
        assert field in api["components"]["schemas"][name]["properties"], line
