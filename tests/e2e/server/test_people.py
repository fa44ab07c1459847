"""What is a person's own, on a client that people prove and on a shared key."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import provider as openid
import pytest
from support import BUILD, PATIENCE, check_schema, grant_request, json_lines, wait_until

running = openid.running

DEPLOY = {"net": ["deploy.a.test"]}
POLICY = {"users": ["*"], "allow": {"read": ["/w"]}, "approve": DEPLOY}


@pytest.fixture(scope="module")
def issuer(running):
    running.ask("publish", ["rsa", "ec"])
    return running


class Person:
    """Calls the harness "dev": with their own token, or with its key and a subject token."""

    def __init__(self, world, issuer, name, key=None):
        self.world, self.service = world, world.services[-1]
        self.token = issuer.craft(sub=name, groups=["dev"])
        self.file = world.write(f"{name}.jwt", self.token + "\n")
        self.key = key or self.token
        self.headers = {"Remit-Subject-Token": self.token} if key else {}
        self.flags = ["--subject-token-file", self.file] if key else []
        self.env = {"REMIT_KEY_FILE": world.write(f"{name}.key", self.key)}

    def call(self, method, target, body=None, headers={}):
        headers = {**self.headers, **headers}
        return self.service.call(method, target, body, key=self.key, headers=headers)

    def mint(self, headers={}, **fields):
        return self.service.mint(self.key, {**self.headers, **headers}, **{"user": None, **fields})

    def ids(self, kind, query=""):
        return [each["id"] for each in self.call("GET", f"/v1/{kind}?{query}").expect(200)[kind]]

    def revoke(self, **body):
        return self.call("POST", "/v1/revocations", body)

    def remit(self, *arguments, **options):
        return self.world.remit(*arguments, *self.flags, env=self.env, **options)


def shared_policy(issuer, **fields):
    return {**POLICY, "identity": {"issuer": issuer.url, "audience": "remit", **fields}}


def make_people(world, issuer, kind):
    service, key = world.services[-1], None
    if kind == "identity":
        issuer.add_client(service, "dev", "harness", policy=POLICY)
    else:
        policy = shared_policy(issuer, isolate_users=kind == "isolated")
        key = service.add_client("dev", "harness", policy=policy)
    return [Person(world, issuer, name, key) for name in ("alice", "bob")]


@pytest.mark.parametrize("kind", ["identity", "isolated"])
def test_a_person_reaches_only_their_own(world, service, issuer, kind):
    alice, bob = make_people(world, issuer, kind)
    minted, held = alice.mint().expect(201), alice.mint(allow=DEPLOY).expect(202)["id"]
    grant, own = minted["id"], bob.mint().expect(201)["id"]
    hop_token = world.attenuate(minted["token"], "--read", "/w/app/src")
    world.verdict(hop_token, "read", "/w/app/src")
    hop = alice.call("GET", f"/v1/grants/{grant}").expect(200)["hops"][0]["prefix"]

    assert bob.ids("grants", "status=all") == [own] and bob.ids("approvals", "status=all") == []
    for query in "user=alice", f"line={grant}", "q=alice":
        assert bob.ids("grants", query) == [] and alice.ids("grants", query) == [grant]
    assert bob.ids("approvals", "user=alice") == [] and alice.ids("approvals") == [held]
    for target in f"/v1/grants/{grant}", f"/v1/approvals/{held}", f"/v1/approvals/{held}?wait=9":
        bob.call("GET", target).problem(404)
    for body in {"grant": grant}, {"grant": held}, {"hop": hop}, {"grant": grant, "hop": hop}:
        bob.revoke(**body).problem(404)
    assert "their own" in bob.revoke(user="alice").problem(403)
    assert bob.revoke(task="t").expect(201) == {"revoked": [{"grant": own}]}
    assert "no grant" in bob.mint(renews=grant).problem(403)
    assert "not the one proven" in bob.mint(user="alice").problem(403)
    assert len(bob.ids("grants", "status=refused")) == 2
    assert alice.ids("grants", "status=refused") == []

    service.decide(held, "approve").expect(200)
    bob.call("POST", f"/v1/approvals/{held}/token").problem(404)
    alice.call("POST", f"/v1/approvals/{held}/token").expect(201)
    alice.mint(renews=grant).expect(201)
    assert len(alice.revoke(task="t").expect(201)["revoked"]) == 3
    assert {record["by"] for record in service.records(type="revocation")} == {
        "alice via dev",
        "bob via dev",
    }
    world.remit("audit", "verify")


@pytest.mark.parametrize("kind", ["identity", "isolated"])
def test_the_command_line_acts_as_the_person(world, service, issuer, kind):
    alice, bob = make_people(world, issuer, kind)
    token = alice.remit("mint", "--task", "t", "--read", "/w").stdout
    assert world.inspect(token)["user"] == "alice"
    ask = "mint", "--task", "t", "--net", "deploy.a.test"
    with world.background("remit", *ask, "--wait", *alice.flags, env=alice.env) as waiting:
        wait_until(service.approvals)
        service.decide(service.approvals()[0]["id"], "approve").expect(200)
        assert world.inspect(waiting.communicate()[0])["user"] == "alice"

    held = json.loads(alice.remit(*ask, "--json", status=1).stdout)["id"]
    assert held in alice.remit("approvals").stdout and held not in bob.remit("approvals").stdout
    service.decide(held, "approve").expect(200)
    assert "no request" in bob.remit("mint", "--collect", held, status=None).stderr
    alice.remit("mint", "--collect", held)
    assert bob.remit("grants", "--json").stdout == ""
    env = {**alice.env, "REMIT_SUBJECT_TOKEN_FILE": alice.file}
    assert len(json_lines(world.remit("grants", "--json", env=env).stdout)) == 3
    alice.remit("revoke", "--task", "t")
    assert service.grants(status="active") == []


def test_the_library_collects_with_the_proof_that_it_asked_with(world, service, issuer):
    alice, _ = make_people(world, issuer, "isolated")
    request = json.dumps(grant_request(allow=DEPLOY, subject_token=alice.token))
    with world.background(BUILD / "tests/e2e/driver", "wait", request, env=alice.env) as waiting:
        wait_until(service.approvals)
        service.decide(service.approvals()[0]["id"], "approve").expect(200)
        assert world.inspect(waiting.communicate()[0].split()[-1])["user"] == "alice"


@pytest.mark.parametrize("kind", ["identity", "isolated"])
def test_idempotency_keys_are_each_persons_own(world, service, issuer, kind):
    alice, bob = make_people(world, issuer, kind)
    once, again = {"Idempotency-Key": "a"}, {"Idempotency-Key": "b"}
    first, second = (person.mint(once).expect(201) for person in (alice, bob))
    assert first["id"] != second["id"] and alice.mint(once).expect(201) == first

    held = alice.mint(again, allow=DEPLOY).expect(202)["id"]
    service.decide(held, "approve").expect(200)
    target = f"/v1/approvals/{held}/token"
    collected = alice.call("POST", target).expect(201)
    alice.call("POST", target, headers=once).problem(409)
    assert alice.call("POST", target, headers=again).expect(201) == collected
    assert alice.mint(again, allow=DEPLOY).expect(201) == collected


def test_one_person_cannot_take_all_the_long_polls_of_a_client(bare, issuer):
    service = bare.start("--max-connections", 64)
    alice, bob = make_people(bare, issuer, "identity")
    hers, his = (person.mint(allow=DEPLOY).expect(202)["id"] for person in (alice, bob))
    with ThreadPoolExecutor(17) as pool:
        target = f"/v1/approvals/{hers}?wait=25"
        polls = [pool.submit(alice.call, "GET", target) for _ in range(17)]
        wait_until(lambda: any(poll.done() and poll.result().status == 429 for poll in polls))
        answer = bob.call("GET", f"/v1/approvals/{his}?wait=2")
        service.decide(hers, "refuse").expect(200)
    answer.expect(200)
    alice.call("GET", f"/v1/approvals/{alice.mint(allow=DEPLOY).json['id']}?wait=1").expect(200)


def test_one_persons_large_bodies_hold_up_no_other(world, service, issuer):
    alice, bob = make_people(world, issuer, "identity")
    size = 1024 * 1024
    head = f"POST /v1/grants HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {alice.token}\r\n"
    unfinished = f"{head}Content-Length: {size}\r\n\r\n".encode() + b" " * (size - 1)
    held = f"large_body_bytes {4 * (size - 1)}\n".encode()
    padded = json.dumps(grant_request(user=None)).encode() + b" " * 10000
    with ExitStack() as stack:
        for _ in range(4):
            connection = socket.create_connection(("127.0.0.1", service.port), PATIENCE)
            stack.enter_context(connection).sendall(unfinished)
        wait_until(lambda: held in service.call("GET", "/metrics").body)
        alice.call("POST", "/v1/grants", padded).problem(429)
        bob.call("POST", "/v1/grants", padded).expect(201)


def test_collecting_on_a_shared_key_needs_the_same_users_proof(world, service, issuer):
    alice, bob = make_people(world, issuer, "shared")
    once = {"Idempotency-Key": "a"}
    held = alice.mint(once, allow=DEPLOY).expect(202)["id"]
    target = f"/v1/approvals/{held}/token"
    service.decide(held, "approve").expect(200)
    expired = {"subject_token": issuer.craft(exp=time.time() - 1)}
    for _ in "before it is collected", "and after":
        assert "requires proof" in service.collect(held, alice.key, once).problem(403)
        assert "expired" in service.call("POST", target, expired, key=alice.key).problem(403)
        bob.call("POST", target, headers=once).problem(404)
        bob.mint(once, allow=DEPLOY).problem(422)
        proof = {"subject_token": alice.token}
        service.call("POST", target, proof, key=alice.key, headers=once).expect(201)
    # Without the switch, the key alone lists and revokes.
    assert [grant["id"] for grant in service.grants(alice.key)] == [held]
    service.call("POST", "/v1/revocations", {"grant": held}, key=alice.key).expect(201)


def test_isolation_holds_from_the_moment_it_is_set(world, service, issuer):
    alice, _ = make_people(world, issuer, "shared")
    grant = alice.mint().expect(201)["id"]
    policies = [shared_policy(issuer), shared_policy(issuer, isolate_users=True)]
    revoke = "POST", "/v1/revocations", {"user": "alice"}
    reply = service.call_slowly(*revoke, alice.key, lambda: service.set_policy("dev", policies[1]))
    assert "ask again" in reply.problem(409)
    for target in "/v1/grants", f"/v1/grants/{grant}", "/v1/approvals", f"/v1/approvals/{grant}":
        assert "requires proof" in service.call("GET", target, key=alice.key).problem(403)
    assert "requires proof" in service.call(*revoke, key=alice.key).problem(403)
    service.call("GET", "/v1/whoami", key=alice.key).expect(200)
    body = {"grant": grant, "subject_token": alice.token}
    service.call("POST", "/v1/revocations", body, key=alice.key).expect(201)

    check_schema("Policy", *policies)
    loose, strict = (world.write(f"{n}.json", policy) for n, policy in enumerate(policies))
    assert world.remit("policy", "diff", loose, strict).stdout.startswith("narrows: identity")
    assert "is now allowed" in world.remit("policy", "diff", strict, loose, status=1).stdout
    for field, cause in ({"isolate_user": True}, "did you mean"), ({"isolate_users": 1}, "true or"):
        wrong = world.write("wrong.json", shared_policy(issuer, **field))
        assert cause in world.remit("policy", "lint", wrong, status=1).stdout


def test_a_policys_identity_binds_an_identity_client_too(service, issuer):
    issuer.add_client(service, "dev", "harness", policy=shared_policy(issuer))
    issuer.add_client(service, "strict", "harness", policy=shared_policy(issuer, audience="mfa"))
    service.mint(issuer.craft(groups="dev")).expect(201)
    bearer = issuer.craft(groups="strict")
    assert "audience" in service.mint(bearer).problem(403)
    other = issuer.craft(aud="mfa", sub="bob")
    assert "not the one" in service.mint(bearer, user=None, subject_token=other).problem(403)
    service.mint(bearer, subject_token=issuer.craft(aud="mfa")).expect(201)


def test_nobody_approves_their_own_request(world, service, issuer):
    issuer.add_client(service, "dev", "harness", policy=POLICY, user_claim="login")
    issuer.add_client(service, "ops", "approver", user_claim="name")
    issuer.add_client(service, "root", "admin")
    shared = service.add_client("shared", "harness", policy=shared_policy(issuer))
    plain = service.add_client("plain", "harness", policy=POLICY)
    own = issuer.craft(sub="u1", login="al", oid="o1", groups="dev")

    def ask(key, user=None, **fields):
        return service.mint(key, user=user, allow=DEPLOY, **fields).expect(202)["id"]

    for held, claims in [
        (ask(own), {"sub": "u1"}),
        (ask(own), {"login": "al"}),
        (ask(own), {"oid": "o1"}),
        (ask(shared, subject_token=issuer.craft(sub="u1")), {"sub": "u1"}),
        (ask(shared, subject_token=issuer.craft(sub="u1", oid="o1")), {"oid": "o1"}),
        (ask(plain, "Alice@a.test"), {"email": "alice@a.test"}),
        (ask(plain, "alice"), {"preferred_username": "alice"}),
    ]:
        for group in "ops", "root":
            token = issuer.craft(**{"sub": "u2", "name": "A", "groups": group, **claims})
            assert "your own" in service.decide(held, "approve", token).problem(403), claims
        service.decide(held, "approve", issuer.craft(sub="u3", groups="root")).expect(200)
    held, token = ask(plain, "A"), issuer.craft(name="A", groups="ops")
    service.decide(held, "approve", token).problem(403)
    service.decide(held, "refuse", token).expect(200)


def test_only_a_request_for_approval_records_a_persons_other_names(world, service, issuer):
    issuer.add_client(service, "dev", "harness", policy=POLICY)
    token = issuer.craft(groups="dev", email="al@a.test")
    service.mint(token).expect(201)
    assert "al@a.test" not in str(service.records())
    assert service.mint(token, allow=DEPLOY).expect(202)["proof"]["aliases"] == ["al@a.test"]


def test_a_frozen_person_approves_nothing(world, service, issuer):
    alice, _ = make_people(world, issuer, "identity")
    issuer.add_client(service, "ops", "approver")
    held, carol = alice.mint(allow=DEPLOY).expect(202)["id"], issuer.craft(sub="c", groups="ops")
    world.remit("freeze", "--user", "c")
    assert "frozen" in service.decide(held, "approve", carol).problem(403)
    world.remit("thaw", "--user", "c")
    service.decide(held, "approve", carol).expect(200)


def test_the_log_names_the_person_and_never_holds_the_token(world, service, issuer):
    """The world looks for tokens in the database and the journal when it closes."""
    alice, bob = make_people(world, issuer, "identity")
    issuer.add_client(service, "root", "admin")
    carol = issuer.craft(sub="carol", groups="root")
    bob.mint(allow=DEPLOY).expect(202)
    start = len(service.records())
    held = alice.mint(allow=DEPLOY).expect(202)
    decided = service.decide(held["id"], "approve", carol, reason=carol).expect(200)
    alice.call("POST", f"/v1/approvals/{held['id']}/token").expect(201)
    assert "another field" in alice.mint(reason=alice.token).problem(400)
    check_schema("Approval", held, decided)
    assert decided["decided_by"] == service.grants()[0]["approved_by"] == "carol via root"
    for method, target, body in [
        ("POST", "/v1/revocations", {"user": "alice", "reason": f"by {carol}"}),
        ("POST", "/v1/clients", {"name": "c", "role": "harness", "policy": POLICY}),
        ("PUT", "/v1/clients/c/policy", {**POLICY, "max_ttl": 5}),
        ("POST", "/v1/clients/c/key", None),
        ("DELETE", "/v1/clients/c", None),
        ("POST", "/v1/keys", {"seal": True}),
        ("POST", "/v1/freezes", {"user": "bob"}),
        ("DELETE", "/v1/freezes?user=bob", None),
    ]:
        assert service.call(method, target, body, key=carol).status < 300, target
    records = service.records()[start:]
    check_schema("Record", *records)
    actors = [record["by"] for record in records if "by" in record]
    assert actors == ["alice via dev", "carol via root", "alice via dev"] + ["carol via root"] * 9
    assert carol.split(".")[2] not in str(records)
    world.remit("audit", "verify")
