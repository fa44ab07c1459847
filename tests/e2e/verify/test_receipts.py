"""Every decision leaves a receipt, which reaches the log once."""

import json
import shutil
import socket

import pytest
from hosts_support import records
from sandbox_support import USERS, append
from support import decode, encode, next_second


def receipts(world, *flags):
    return records(world, "--type", "receipt", *flags)


def facts(found, *fields):
    return [tuple(record.get(field) for field in fields) for record in found]


def test_each_kind_of_decision_leaves_a_receipt(world):
    scope = ["--write", "src", "--exec", "ls", "--net", "a.test", "--tool", "db/get", "--env", "A"]
    token = world.attenuate(world.mint("--agent", "coder", *scope), "--agent", "sub")
    cases = [
        (["read", "src/x"], f"{world.app}/src/x", "allowed"),
        (["read", "src/../README"], f"{world.app}/README", "denied"),
        (["write", "src/x"], f"{world.app}/src/x", "allowed"),
        (["write", "x"], f"{world.app}/x", "denied"),
        (["exec", "--", "ls", "a b"], "ls 'a b'", "allowed"),
        (["exec", "--", "cat"], "cat", "denied"),
        (["net", "https://A.test/?secret"], "a.test:443", "allowed"),
        (["net", "a.test:8080"], "a.test:8080", "denied"),
        (["tool", "db/get", '{"secret":1}'], "db/get", "allowed"),
        (["tool", "db/drop"], "db/drop", "denied"),
        (["env", "A"], "A", "allowed"),
        (["env", "B"], "B", "denied"),
        (["shell", "ls | ls"], "ls | ls", "allowed"),
        (["shell", "ls; cat"], "ls; cat", "denied"),
    ]
    wanted = []
    for action, target, verdict in cases:
        denied = verdict == "denied"
        result = world.remit("check", "--json", *action, token=token, status=int(denied))
        reason = json.loads(result.stdout).get("reason")
        wanted.append((action[0], target, verdict, None if denied else "checked", reason))
    found = receipts(world)
    assert facts(found, "action", "target", "verdict", "use", "reason") == wanted
    described = world.inspect(token)
    holder = (described["id"], described["hops"][1]["prefix"], "sub", True, "alice", "t")
    fields = ("grant", "hop", "agent", "agent_is_claimed", "user", "task")
    assert set(facts(found, *fields)) == {holder}
    assert all(receipt["host"].startswith(socket.gethostname()) for receipt in found)


def test_an_open_and_a_revoked_token_are_on_record(world):
    token = world.mint("--write", "src")
    grant = world.inspect(token)["id"]
    world.run("file-tool", "write", "src/x", token=token)
    world.remit("revoke", grant)
    assert world.verdict(token, "write", "src/x") == "denied"
    opened, refused = receipts(world, "--grant", grant)
    assert facts([opened], "use", "operation", "hop") == [("opened", "open", None)]
    assert refused["verdict"] == "denied" and "revoked" in refused["reason"]


def test_a_run_records_its_trees_and_its_exit_status(box):
    token = box.mint("--exec", "bash", "--read", ".", "--write", "src")
    box.inside(token, "exit 7", status=7)
    box.remit("run", "--", "true", token=token, status=126)
    start, *trees, end, refused = receipts(box)
    assert facts([start], "action", "use", "writable") == [("exec", "opened", [f"{box.app}/src"])]
    assert {("read", str(box.app), "ran"), ("write", f"{box.app}/src", "ran")} <= set(
        facts(trees, "action", "target", "use")
    )
    assert (end["action"], end["status"]) == ("exit", 7)
    assert set(facts([*trees, end], "run")) == {(start["run"],)}
    assert facts([refused], "target", "verdict") == [("true", "denied")]

    def is_unobserved(action):
        shown = box.remit("audit", "--action", action, "--path", "src/main.c").stdout
        return f"ran with access, not observed  write {box.app}/src" in shown

    assert is_unobserved("read") and not is_unobserved("write")
    box.remit("run", "--fixed-view", "--", "bash", "-c", "", token=token)
    assert is_unobserved("write")


@pytest.mark.parametrize("box", [USERS[0]], indirect=True)
def test_a_run_that_began_before_a_period_is_found_in_it(box):
    token = box.grant("--write", "src")
    box.inside(token, "true")
    child = box.spawn("remit", "run", "--", "bash", "-c", "echo; read", token=token)
    assert child.stdout.readline() == b"\n"
    running = receipts(box)[-1]["run"]
    since = next_second()
    question = ("--path", "src/main.c", "--since", since, "--until", since)
    assert facts(receipts(box, *question), "run") == [(running,)]
    box.finish(child, stdin="\n")
    assert facts(receipts(box, *question), "run") == [(running,)]


def test_nothing_is_done_without_its_receipt(world, service):
    token = world.mint("--write", ".")
    service.stop()
    shutil.rmtree(world.home / "verifier/receipts")
    blocker = world.write("state/verifier/receipts", "")
    for name in ("README", "new"):
        result = world.run("file-tool", "write", name, token=token, stdin="x", status=1)
        assert "its receipt cannot be written" in result.stderr
    assert (world.app / "README").read_text() == "an app\n" and not (world.app / "new").exists()
    blocker.unlink()
    world.run("file-tool", "write", "new", token=token)


def test_nothing_is_run_without_its_receipt(box):
    token = box.grant("--write", ".")
    box.service.stop()
    shutil.rmtree(box.home / "verifier/receipts")
    box.write("state/verifier/receipts", "")
    assert "receipt" in box.inside(token, "touch new", status=126).stderr
    assert not (box.app / "new").exists()


def test_receipts_from_an_outage_arrive_once_even_if_sent_twice(world, service):
    token = world.attenuate(world.mint("--read", "."), "--agent", "sub")
    service.kill()
    for name in "abc":
        assert world.verdict(token, "read", name) == "ok"
    spooled = world.home / "verifier/receipts" / world.inspect(token)["id"]
    # This is what a death between the commit and the removal leaves.
    shutil.copytree(spooled, spooled.with_suffix(".sending"))
    world.start()
    assert facts(receipts(world), "target") == [(f"{world.app}/{name}",) for name in "abc"]
    assert len(records(world, "--type", "hop")) == 1
    assert list(spooled.parent.iterdir()) == []


def test_a_forged_token_is_attributed_to_no_grant(world):
    token = world.mint("--read", ".", user="alice")
    for forged in (encode(decode(token).replace(b"user alice", b"user mabel")), "junk"):
        world.remit("check", "read", "README", token=forged, status=1)
    fields = ("action", "verdict", "grant", "user", "task")
    assert facts(receipts(world), *fields) == [("verify", "denied", None, None, None)] * 2


def test_offline_hops_appear_as_soon_as_they_are_used(world):
    root = world.mint("--agent", "lead", "--write", ".")
    grant = world.inspect(root)["id"]
    coder = world.attenuate(root, "--agent", "coder", "--write", "src")
    reviewer = world.attenuate(coder, "--agent", "reviewer", "--read", "src")
    assert "coder" not in world.remit("grants", grant).stdout
    world.verdict(reviewer, "write", "src")
    world.verdict(world.attenuate(root, "--agent", "tester"), "read", "README")

    hops = json.loads(world.remit("grants", "--json", grant).stdout)["hops"]
    parents = [("coder", None), ("reviewer", hops[0]["prefix"]), ("tester", None)]
    assert facts(hops, "agent", "parent") == parents
    assert facts(hops[:2], "id", "caveats") == facts(
        world.inspect(reviewer)["hops"][1:], "id", "caveats"
    )
    lines = world.remit("grants", grant).stdout.splitlines()
    for start, end in [
        ("├─ coder (claimed)", "no receipts"),
        ("│  └─ reviewer (claimed)", ": denied (1)"),
        ("└─ tester (claimed)", ": only checked (1)"),
    ]:
        assert any(line.startswith(start) and line.endswith(end) for line in lines), lines


def test_no_token_or_key_is_stored(world, service):
    secrets = [world.mint("--read", "."), world.key()]
    token = world.mint("--write", ".", "--exec", "ls")
    service.stop()
    for secret in secrets:
        world.verdict(token, "exec", "--", "ls", f"--header=Bearer {secret}")
        world.verdict(token, "exec", "--", "cat", secret)
        world.verdict(token, "shell", f"T={secret} cat")
        world.verdict(token, "write", f"src/{secret[:100]}/{secret[100:200]}")
        world.verdict(token, "read", f"/{secret}")
        world.verdict(token, "net", f"https://a.test/?t={secret}")
        world.verdict(token, "tool", f"db/{secret}", json.dumps({"t": secret}))
        world.verdict(token, "env", secret)
        for caveat in ("agent " + secret[:100], 'deny {"exec":[["ls","%s"]]}' % secret, secret):
            world.verdict(append(token, caveat), "read", "README")

    stored = b"".join(path.read_bytes() for path in world.home.glob("verifier/receipts/*/lines"))
    assert stored.count(b'"type":"receipt"') == 22 and b'"type":"hop"' in stored
    world.start()
    stored += world.remit("audit", "export").stdout.encode()
    stored += b"".join(path.read_bytes() for path in world.home.glob("service/remit.db*"))
    for secret in secrets:
        assert secret[10:42].encode() not in stored and secret[-32:].encode() not in stored
    # A name that looks like a secret must not hide where the file is.
    assert len(receipts(world, "--action", "write", "--path", "src")) == 2


def test_a_limit_on_file_size_denies_and_does_not_kill_the_tool(world):
    line = "ulimit -f 0; file-tool read README"
    result = world.run("bash", "-c", line, token=world.mint("--read", "."), status=1)
    assert "its receipt cannot be written" in result.stderr and result.stdout == ""
