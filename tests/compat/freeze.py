"""Saves what this build stores and offers, for every later version to be held to.

    python3 -B tests/compat/freeze.py tests/compat/VERSION

Run it once for each release, and never change what it wrote. The keys in it protect nothing.
"""

import json
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from support import BUILD, SOURCE, World  # noqa: E402

LIFE = ["--ttl", "3650d"]
POLICY = {"users": ["*"], "audiences": ["*"], "max_ttl": 3650 * 86400, "allow": "*"}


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
    keygen = world.remit("discharge", "keygen", "--key-file", world.root / "gate.key")
    tokens["gated"] = world.attenuate(tokens["plain"], "--gate", keygen.stdout.strip())
    discharge = ["discharge", "--key-file", world.root / "gate.key"]
    tokens["discharged"] = world.remit(*discharge, token=tokens["gated"]).stdout.strip()
    tokens["far"] = mint("--audience", "far")
    world.remit("keys", "rotate")
    tokens["after_rotation"] = mint()

    for name in ("plain", "revoked_hop", "two_uses_left"):
        assert world.verdict(tokens[name], "read", "/srv/app/a") == "ok"
    world.remit("revoke", "--task", "gone")
    world.remit("revoke", "--token-file", world.write("hop.token", tokens["revoked_hop"]))
    return tokens


def freeze_state(world, to):
    service = world.start()
    _, env = world.add_client("ci", "harness", policy=POLICY)
    _, host = world.add_client("far-1", "verifier", audience="far")
    world.remit("enroll", "--home", world.root / "host", "--url", service.url, env=host)
    tokens = make_tokens(world, env)
    world.remit("tool", "add", "cat", "--env", "MODE=frozen")
    (to / "tokens.json").write_text(json.dumps(tokens, indent=2) + "\n")
    for name, command in [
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
    for name in ("state", "host"):
        shutil.copytree(world.root / name, to / name, ignore=shutil.ignore_patterns("*.db-*"))
    for name in ("gate.key", "ci.key"):
        shutil.copy(world.root / name, to)


def freeze_interface(world, to):
    headers = "".join(path.read_text() for path in sorted((SOURCE / "include/remit").iterdir()))
    declarations = re.findall(r"^REMIT_API [^;]*;", headers, re.MULTILINE)
    (to / "functions.txt").write_text("".join(" ".join(d.split()) + "\n" for d in declarations))
    commands = re.findall(r"^  ([a-z]+)  ", world.remit("--help").stdout, re.MULTILINE)
    programs = sorted(path.name for path in (BUILD / "bin").iterdir())
    lines = []
    for command in [*programs, *(f"remit {name}" for name in commands)]:
        text = world.run(*command.split(), "--help").stdout
        lines += [f"{command} {flag}\n" for flag in re.findall(r"^  (?:-., )?(--\S+)", text, re.M)]
    (to / "flags.txt").write_text("".join(lines))
    paths = json.loads((SOURCE / "docs/openapi.json").read_text())["paths"]
    routes = [f"{verb} {path}\n" for path in paths for verb in paths[path] if verb != "parameters"]
    (to / "routes.txt").write_text("".join(routes))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, closing(World(scratch)) as made:
        freeze_state(made, target)
        freeze_interface(made, target)
