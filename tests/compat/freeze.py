"""Saves what a release stores and offers, for every later version to be held to.

    python3 -B tests/compat/freeze.py COMMIT tests/compat/VERSION

It builds that commit itself, so that nothing of the working tree gets in. Run it once for each
release, and never change what it wrote. The keys in it protect nothing.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import login_support  # noqa: E402
from compat_support import in_project  # noqa: E402
from provider import Provider  # noqa: E402
from support import SOURCE, World, postgres, wait_until  # noqa: E402

LIFE = ["--ttl", "3650d"]
POLICY = {"users": ["*"], "audiences": ["*"], "max_ttl": 3650 * 86400, "allow": "*"}
HEAT = {"name": "oven/set", "args": {"heat": {"max": 0.7}}}
PUSH = {"name": "git/push", "args": {"/options/force": {"one_of": [False]}}, "closed": True}
ISSUER = "https://login.example.com"
MCP_SERVER = ["python3", SOURCE / "tests/compat/mcp_server.py"]


def build(commit, tree):
    def run(*command, **options):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    tree.mkdir()
    run("tar", "-x", "-C", tree, input=run("git", "-C", SOURCE, "archive", commit))
    run("cmake", "-S", tree, "-B", tree / "build", "-DBUILD_TESTING=OFF")
    run("cmake", "--build", tree / "build", "--parallel", str(os.cpu_count()))
    return run("git", "-C", SOURCE, "rev-parse", commit, text=True)


def make_tokens(world, env):
    def mint(*flags, task="frozen"):
        return world.mint("--read", "/srv/app", *LIFE, *flags, task=task, env=env)

    tokens = {"plain": mint("--deny-read", "**/.env", "--net", "a.test", "--exec", "git status")}
    tokens["hop"] = world.attenuate(tokens["plain"], "--agent", "reviewer", "--net", "a.test")
    tokens["revoked_hop"] = world.attenuate(tokens["plain"], "--agent", "gone")
    tokens["revoked"] = mint(task="gone")
    tokens["two_uses_left"] = mint("--uses", "3")
    pins = world.write("pins.json", {"pin": [{"tool": "fs/read", "sha256": "ab" * 32}]})
    tokens["pinned"] = mint("--tool", "fs/*", "--scope", pins)
    tokens["real_number"] = mint("--tool", json.dumps(HEAT))
    reviewed = world.remit("mcp", "pin", "--name", "m", "--", *MCP_SERVER).stdout
    tokens["reviewed"] = mint("--tool", "m/*", "--scope", world.write("reviewed.json", reviewed))
    keygen = world.remit("discharge", "keygen", "--key-file", world.root / "gate.key")
    tokens["gated"] = world.attenuate(tokens["plain"], "--gate", keygen.stdout.strip())
    discharge = ["discharge", "--key-file", world.root / "gate.key"]
    tokens["discharged"] = world.remit(*discharge, token=tokens["gated"]).stdout.strip()
    tokens["far"] = mint("--audience", "far")
    tokens["except"] = mint("--deny-read", "**/.env.*", "--except", "**/.env.example")
    tokens["http"] = mint("--http", "GET https://a.test/repos", "--credential", "forge")
    tokens["closed"] = mint("--tool", json.dumps(PUSH))
    tokens["first_of_line"] = mint(task="line")
    renews = ["--renews", world.services[-1].grants()[0]["id"]]
    tokens["renewed"] = world.remit("mint", *renews, env=env).stdout.strip()
    world.remit("keys", "rotate")
    tokens["after_rotation"] = mint()

    for name in ("plain", "revoked_hop", "two_uses_left"):
        assert world.verdict(tokens[name], "read", "/srv/app/a") == "ok"
    world.remit("revoke", "--task", "gone")
    world.remit("revoke", "--token-file", world.write("hop.token", tokens["revoked_hop"]))
    return tokens


def make_history(world, service, provider):
    """One of each thing that the store keeps beside grants. Returns what a caller may repeat."""
    held = {**POLICY, "approve": {"net": ["deploy.a.test"]}}
    key, _ = world.add_client("careful", "harness", policy=POLICY)
    service.set_policy("careful", held).expect(200)
    asked = {"allow": {"net": ["deploy.a.test:443"]}, "ttl": POLICY["max_ttl"]}
    pending, approved, refused = (service.mint(key, **asked).expect(202)["id"] for _ in range(3))
    service.decide(approved, "approve").expect(200)
    service.decide(refused, "refuse").expect(200)
    service.collect(approved, key).expect(201)

    narrow, _ = world.add_client("narrow", "harness", policy={"users": ["bob"], "allow": "*"})
    service.mint(narrow).expect(403)
    world.remit("client", "remove", "narrow")

    keys = world.write("jwks", {"keys": [{**provider.rsa, "kid": "rsa"}]})
    identity = ["--issuer", ISSUER, "--oidc-audience", "remit", "--require", "sub=alice"]
    world.remit("client", "add", "people", "--role", "auditor", *identity, "--issuer-keys", keys)
    jwt = provider.craft(iss=ISSUER, exp=int(time.time()) + POLICY["max_ttl"])
    world.add_client("rotated", "auditor")
    rotated = world.remit("client", "rotate", "rotated").stdout.strip()
    world.remit("freeze", "--user", "mallory", "--reason", "laptop stolen")

    body = {"allow": {"tool": [HEAT]}, "ttl": POLICY["max_ttl"]}
    token = service.mint(key, {"Idempotency-Key": "once"}, **body).expect(201)["token"]
    secrets = {"key": key, "removed_key": narrow, "rotated_key": rotated, "jwt": jwt}
    return {**secrets, "pending": pending, "body": body, "token": token}


def freeze_state(world, provider, to):
    service = world.start("--approval-timeout", "3650d")
    _, env = world.add_client("ci", "harness", policy=POLICY)
    _, host = world.add_client("far-1", "verifier", audience="far")
    world.remit("enroll", "--home", world.root / "host", "--url", service.url, env=host)
    forge = ["forge", "--host", "a.test", "--header", "Authorization: Bearer {}"]
    world.remit("credential", "add", *forge, stdin="made-up secret")
    tokens = make_tokens(world, env)
    world.remit("tool", "add", "cat", "--env", "MODE=frozen")
    (to / "tokens.json").write_text(json.dumps(tokens, indent=2) + "\n")
    history = make_history(world, service, provider)
    (to / "history.json").write_text(json.dumps(history, indent=2) + "\n")
    agent = ["remit", "agent", "--user", "alice", "--task", "edit", "--net", "saved.test", "--save"]
    in_project(world, *agent, "sh", "-c", "echo more >>README; rm src/main.c; echo new >new.txt")
    wait_until(lambda: "/srv/app/new.txt" in world.remit("audit", "--path", "/srv/app").stdout)
    for name, command in [
        ("approvals.jsonl", ["approvals", "--json", "--status", "all"]),
        ("clients.jsonl", ["client", "list", "--json"]),
        ("grants.jsonl", ["grants", "--json"]),
        ("checkpoint.json", ["audit", "checkpoint"]),
        ("export.jsonl", ["audit", "export"]),
    ]:
        (to / name).write_text(world.remit(*command).stdout)
    service.stop()

    # These two receipts stay in their spools.
    assert world.verdict(tokens["hop"], "net", "a.test") == "ok"
    assert world.verdict(tokens["far"], "--home", world.root / "host", "env", "LANG") == "ok"
    with closing(sqlite3.connect(world.home / "service/remit.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    # An archive, since git keeps neither modes nor empty directories.
    with tarfile.open(to / "project.tar.gz", "w:gz") as archive:
        for name in ("state/tokens", "user/app"):
            archive.add(world.root / name, name)
    left_out = shutil.ignore_patterns("*.db-*", "tokens")
    for name in ("state", "host"):
        shutil.copytree(world.root / name, to / name, ignore=left_out)
    for name in ("gate.key", "ci.key"):
        shutil.copy(world.root / name, to)

    database = postgres().create()
    world.run("remitdb", "move", database)
    dump = postgres().run("pg_dump", "--no-owner", "--no-comments", "--inserts", database)
    dump.check_returncode()
    statements = re.sub(r"^(--|\\(un)?restrict ).*\n|^\n", "", dump.stdout, flags=re.MULTILINE)
    (to / "postgres.sql").write_text(statements)


def freeze_login(world, provider, to):
    """In a world of its own, so that the frozen store names no issuer that must be fetched."""
    service = world.start()
    login_support.publish(provider)
    login_support.admit(service, provider, "eng", "harness", "eng")
    alice = login_support.Laptop(world, "alice")
    alice.log_in()
    text = alice.file.read_text().replace(service.url, "$SERVICE")
    (to / "login.json").write_text(text.replace(provider.url, "$PROVIDER"))


def freeze_interface(world, tree, to):
    headers = "".join(path.read_text() for path in sorted((tree / "include/remit").iterdir()))
    declarations = re.findall(r"^REMIT_API [^;]*;", headers, re.MULTILINE)
    (to / "functions.txt").write_text("".join(" ".join(d.split()) + "\n" for d in declarations))
    commands = re.findall(r"^  (?!remit )([a-z]+) ", world.remit("--help").stdout, re.MULTILINE)
    programs = sorted(path.name for path in (tree / "build/bin").iterdir())
    lines = []
    for command in [*programs, *(f"remit {name}" for name in commands)]:
        text = world.run(*command.split(), "--help").stdout
        lines += [f"{command} {flag}\n" for flag in re.findall(r"^  (?:-., )?(--\S+)", text, re.M)]
    (to / "flags.txt").write_text("".join(lines))
    api = json.loads((tree / "docs/openapi.json").read_text())
    schemas, paths = api["components"]["schemas"], api["paths"]
    fields = [f"{name} {key}\n" for name in schemas for key in schemas[name].get("properties", ())]
    (to / "fields.txt").write_text("".join(fields))
    routes = [f"{verb} {path}\n" for path in paths for verb in paths[path] if verb != "parameters"]
    (to / "routes.txt").write_text("".join(routes))


if __name__ == "__main__":
    target = Path(sys.argv[2]).resolve()
    target.mkdir()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        release = Path(scratch, "release")
        (target / "commit.txt").write_text(build(sys.argv[1], release))
        programs = [release / "build/bin"]
        with closing(Provider()) as issuer:
            with closing(World(Path(scratch, "world"), programs)) as made:
                freeze_state(made, issuer, target)
                freeze_interface(made, release, target)
            with closing(World(Path(scratch, "team"), programs)) as made:
                freeze_login(made, issuer, target)
