"""Clients that people prove with a token: who gets in, and as which client."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import provider as openid
from support import check_schema, grant_request, json_lines, wait_until

provider, running = openid.provider, openid.running

DISCOVERY = "/.well-known/openid-configuration"
POLICY = {"users": ["*"], "allow": {"read": ["/w"]}, "approve": {"net": ["deploy.a.test"]}}


def whoami(service, token, client=None):
    return service.call("GET", "/v1/whoami", key=token, headers=client and {"Remit-Client": client})


def test_a_person_signs_in_and_is_named(world, service, provider):
    flags = ["--issuer", provider.url, "--oidc-audience", "remit", "--user-claim", "email"]
    flags += ["--require", "email=*@a.test"]
    added = world.remit("client", "add", "staff", "--role", "auditor", *flags)
    assert "no key" in added.stdout and added.stderr == ""
    assert '{"email":"*@a.test"}' in world.remit("client", "list").stdout
    check_schema("Client", *json_lines(world.remit("client", "list", "--json").stdout))

    caller = whoami(service, provider.sign_in("alice")).expect(200)
    assert caller == {"name": "staff", "role": "auditor", "user": "alice@a.test"}
    assert whoami(service, world.key(), "staff").expect(200) == {"name": "admin", "role": "admin"}
    assert "not verified" in whoami(service, provider.sign_in("unverified")).problem(401)
    wait_until(lambda: '"user":"alice@a.test"' in service.log.read_text())
    # The row has no hash for a key to match.
    for key in "", "null", "staff":
        whoami(service, key).problem(401)


def test_what_a_requirement_matches(service, provider):
    verified = {"email_verified": True}
    cases = [
        ({"g": "dev"}, [{"g": "dev"}, {"g": [1, "dev"]}], [{}, {"g": "devs"}, {"g": "Dev"}]),
        ({"g": "dev"}, [], [{"g": [["dev"]]}, {"g": {"dev": "dev"}}, {"g": "dev ops"}]),
        ({"g": "*"}, [{"g": "x"}], [{}, {"g": []}, {"g": {}}, {"g": False}, {"g": [None]}]),
        ({"g": "a/*:main"}, [{"g": "a/b/c:main"}], [{"g": "xa/b:main"}, {"g": "a/b:main2"}]),
        ({"g": "ab*b*bc"}, [{"g": "abbbc"}, {"g": "ab-b-bc"}], [{"g": "abbc"}, {"g": "abc"}]),
        ({"g": "C\\[a]?"}, [{"g": "C\\[a]?"}], [{"g": "Cax"}, {"g": "C\\[a]x"}]),
        ({"g": ["a", "b"]}, [{"g": ["b", "a"]}], [{"g": ["a"]}, {"g": "b"}]),
        ({"g": "a", "h": "b"}, [{"g": "a", "h": "b"}], [{"g": "a"}, {"h": "b"}]),
        ({"g": "true"}, [{"g": True}, {"g": "true"}], [{"g": False}, {"g": 1}]),
        ({"g": "42"}, [{"g": 42}, {"g": "42"}, {"g": [42]}], [{"g": 420}, {"g": 42.5}]),
        ({"https://a.test/g": "x"}, [{"https://a.test/g": ["x"]}], [{"g": "x"}]),
        ({"a.b": "x"}, [{"a.b": "x"}], [{"a": {"b": "x"}}]),
        ({"/k.io/ns": "x"}, [{"k.io": {"ns": "x"}}], [{"/k.io/ns": "x"}, {"k.io": "x"}]),
        ({"email": "*@a.test"}, [{"email": "b@a.test", **verified}], [{"email": "b@a.test"}]),
        ({"/email": "*@a.test"}, [{"email": "b@a.test", **verified}], [{"email": "b@a.test"}]),
    ]
    for number, (require, accepted, refused) in enumerate(cases):
        name = f"c{number}"
        provider.add_client(service, name, "auditor", require, audience=name)
        for status, tries in (200, accepted), (401, refused):
            for claims in tries:
                reply = whoami(service, provider.craft(aud=name, **claims))
                assert reply.status == status, (require, claims)


def test_bad_tokens_are_refused_by_cause(service, provider):
    provider.add_client(service, "dev", "auditor")
    for groups in ["dev"], ["other"]:
        forged = provider.craft({"kid": "rsa"}, key="next", groups=groups)
        assert "signature" in whoami(service, forged).problem(401)
    for claims, cause in [
        ({"groups": ["other"]}, "accepts the claims"),
        ({"aud": "other"}, "issuer and audience"),
        ({"aud": ["remit", "other"]}, "azp"),
        ({"exp": time.time() - 1}, "expired"),
        ({"sub": "ali\u200bce"}, "invisible"),
        ({"sub": "a\nb"}, "invisible"),
        ({"sub": "a" * 300}, "over 256"),
    ]:
        reply = whoami(service, provider.craft(**{"groups": ["dev"], **claims}))
        assert cause in reply.problem(401) and reply.headers["WWW-Authenticate"] == "Bearer"
    for text in "a.b.c", ".", "e30.e30.", "\xff.\xff.\xff":
        whoami(service, text).problem(401)
    large = provider.craft(groups=[f"{number:036}" for number in range(260)] + ["dev"])
    assert len(large) > 14 * 1024
    whoami(service, large).expect(200)


def test_several_matches_are_never_merged(service, provider):
    provider.add_client(service, "dev", "harness", policy=POLICY)
    provider.add_client(service, "ops", "approver")
    provider.add_client(service, "root", "admin")
    provider.add_client(service, "mailed", "auditor", {"groups": "dev"}, user_claim="email")
    token = provider.craft(groups=["dev", "ops"])
    matches = [{"name": "dev", "role": "harness"}, {"name": "ops", "role": "approver"}]
    assert whoami(service, token).expect(403)["clients"] == matches
    assert service.mint(token).expect(403)["clients"] == matches
    service.mint(token, {"Remit-Client": "dev"}).expect(201)
    assert "may not" in service.mint(token, {"Remit-Client": "ops"}).problem(403)
    for name in "root", "admin", "absent":
        whoami(service, token, name).problem(401)
    whoami(service, token[:-9]).problem(401)


def test_an_identity_is_checked_when_it_is_added(world, service, provider):
    def add(**changes):
        identity = {**provider.identity(), **changes}
        body = {"name": "c", "role": "verifier", "identity": identity}
        return service.call("POST", "/v1/clients", body, key=world.key())

    for require in None, {}, [], {"g": []}, {"g": ""}, {"": "a"}, {"g": True}, {"g": ["a", 1]}:
        assert "require" in add(require=require).problem(400)
    assert "loopback only" in add(issuer="http://login.a.test").problem(400)
    assert "isolate_users" in add(isolate_users=True).problem(400)
    assert "private" in add(keys=[{**provider.rsa, "d": "AQAB"}]).problem(400)
    assert "API key" in add(require={"g": world.key()}).problem(400)
    (warning,) = add().expect(201)["warnings"]
    assert "everyone" in warning

    command = ["client", "add", "d", "--role", "auditor", "--issuer", provider.url]
    command += ["--oidc-audience", "remit"]
    assert "--require" in world.remit(*command, status=2).stderr
    assert "CLAIM=PATTERN" in world.remit(*command, "--require", "g", status=2).stderr
    flags = [word for each in ("g=a", "dn=cn=b", "g=b", "g=c") for word in ("--require", each)]
    added = json.loads(world.remit(*command, *flags, "--json").stdout)
    assert added["identity"]["require"] == {"g": ["a", "b", "c"], "dn": "cn=b"}
    assert "key" not in added


def test_only_a_clients_issuer_is_asked_for_keys(service, provider):
    provider.add_client(service, "dev", "auditor")
    asked = provider.ask("hits", DISCOVERY)
    whoami(service, provider.craft(iss=f"{provider.url}/own", groups="dev")).problem(401)
    whoami(service, provider.craft(aud="other", groups="dev")).problem(401)
    assert provider.ask("hits", f"/own{DISCOVERY}") == 0
    assert provider.ask("hits", DISCOVERY) == asked


def test_a_silent_issuer_locks_out_nobody_else(bare, provider):
    service = bare.start("--max-connections", 160)
    silent = f"{provider.url}/silent"
    provider.ask("fault", f"/silent{DISCOVERY}", {})
    provider.add_client(service, "away", "auditor", issuer=silent)
    provider.add_client(service, "dev", "harness", policy=POLICY)
    token = provider.craft(iss=silent, groups="away")
    # More than remitd has threads, and two more than may wait.
    with ThreadPoolExecutor(22) as pool:
        calls = [pool.submit(whoami, service, token) for _ in range(22)]
        wait_until(lambda: sum(call.done() for call in calls) >= 2)
        assert 429 in [call.result().status for call in calls if call.done()]
        service.mint().expect(201)
        service.mint(provider.craft(groups="dev")).expect(201)
        service.kill()


def test_an_outage_is_not_a_refusal(service, provider):
    provider.ask("fault", DISCOVERY, {"status": 500})
    provider.add_client(service, "dev", "auditor")
    reply = whoami(service, provider.craft(groups="dev"))
    assert "issuer's keys" in reply.problem(503) and reply.headers["Retry-After"]


def test_an_issuers_keys_come_from_a_file(world, service, provider):
    issuer = f"{provider.url}/offline"
    keys = json.dumps({"keys": [{**provider.rsa, "kid": "rsa"}]}, indent=1)
    saved = ["--issuer-keys", world.write("jwks", "\ufeff" + keys.replace("\n", "\r\n"))]
    flags = ["--issuer", issuer, "--oidc-audience", "remit", "--require", "sub=alice"]
    policy = {**POLICY, "identity": {"issuer": issuer, "audience": "remit"}}
    shared = ["--role", "harness", "--policy", world.write("policy.json", policy)]
    world.remit("client", "add", "dev", "--role", "auditor", *flags, *saved)
    key = world.remit("client", "add", "shared", *shared, *saved).stdout.strip()
    old, new = provider.craft(iss=issuer), provider.craft({"alg": "ES256"}, key="ec", iss=issuer)
    for token, known in (old, True), (new, False):
        whoami(service, token).expect(200 if known else 401)
        service.mint(key, subject_token=token).expect(201 if known else 403)

    newer = ["--issuer-keys", world.write("jwk", {**provider.ec, "kid": "ec"})]
    world.remit("client", "rotate", "dev", *newer)
    world.remit("policy", "set", "shared", shared[-1], *newer)
    for token, known in (old, False), (new, True):
        whoami(service, token).expect(200 if known else 401)
        service.mint(key, subject_token=token).expect(201 if known else 403)
    assert provider.ask("hits", f"/offline{DISCOVERY}") == 0
    world.remit("audit", "verify")

    for content, cause in ("-----BEGIN PUBLIC KEY-----", "JWKS"), ({"keys": []}, "RSA or EC"):
        wrong = ["--issuer-keys", world.write("wrong", content)]
        assert cause in world.remit("client", "rotate", "dev", *wrong, status=2).stderr
    assert "no API key" in world.remit("client", "rotate", "dev", status=None).stderr


def test_the_caller_is_checked_again_at_the_commit(world, service, provider):
    def remove():
        service.call("DELETE", "/v1/clients/dev", key=world.key())
        provider.add_client(service, "dev", "harness", policy=POLICY)

    provider.add_client(service, "dev", "harness", policy=POLICY)
    mint = "POST", "/v1/grants", grant_request()
    assert "removed" in service.call_slowly(*mint, provider.craft(groups="dev"), remove).problem(
        401
    )

    expiry = int(time.time()) + 3
    brief = provider.craft(groups="dev", exp=expiry)
    reply = service.call_slowly(
        *mint, brief, lambda: wait_until(lambda: time.time() > expiry + 0.1)
    )
    assert "expired" in reply.problem(401)
    assert service.grants(status="all") == []


def test_a_long_poll_ends_with_its_client(world, service, provider):
    provider.add_client(service, "host", "verifier")
    token = provider.craft(groups="host")
    held = service.mint(service.add_client("ci", "harness", policy=POLICY), allow=POLICY["approve"])
    provider.add_client(service, "ops", "approver")
    service.call("GET", "/v1/feed", key=token).expect(200)
    service.call("POST", "/v1/receipts", {"feed_seq": 0}, key=token).expect(200)
    target = f"/v1/approvals/{held.expect(202)['id']}?wait=10"
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(service.call, "GET", target, key=provider.craft(groups="ops"))
        wait_until(lambda: b"requests_waiting 1\n" in service.call("GET", "/metrics").body)
        service.call("DELETE", "/v1/clients/ops", key=world.key())
        assert "removed" in poll.result().problem(401)
    world.remit("audit", "verify")


def test_each_person_has_a_rate_and_strangers_share_one(bare, provider):
    service = bare.start("--rate-limit", "3/1h", "--bad-key-limit", "2/1h")
    provider.add_client(service, "dev", "auditor")
    for user in "alice", "bob":
        tokens = [provider.craft(sub=user, groups="dev", jti=number) for number in range(4)]
        assert [whoami(service, token).status for token in tokens] == [200, 200, 200, 429]
    assert [whoami(service, provider.craft()).status for _ in range(3)] == [401, 401, 429]
    whoami(service, provider.craft(sub="carol", groups="dev")).expect(200)


def test_an_admin_that_works_is_kept(world, service, provider):
    def remove(name, key):
        return service.call("DELETE", f"/v1/clients/{name}", key=key)

    provider.add_client(service, "root", "admin")
    token = provider.craft(groups=["root"])
    assert "sign in as one" in remove("admin", world.key()).problem(409)
    assert remove("admin", token).status == 204
    assert "last admin" in remove("root", token).problem(409)

    body = {"name": "admin", "role": "admin", "identity": provider.identity({"sub": "bob"})}
    service.call("POST", "/v1/clients", body, key=token).expect(201)
    service.stop()
    world.run("remitd", "--reset-admin-key", *(["--db", world.database] if world.database else []))
    service = world.start()
    assert whoami(service, world.key()).expect(200) == {"name": "admin-key", "role": "admin"}
    assert whoami(service, provider.craft(sub="bob")).expect(200)["name"] == "admin"
    world.remit("audit", "verify")


@pytest.mark.parametrize(
    "name, change, problem",
    [
        ("dev", "identity = replace(identity, '\"dev\"', '\"*\"')", "its identity or id was"),
        ("dev", "identity = 'damaged'", "its identity was changed"),
        ("harness", "identity = (SELECT max(identity) FROM clients)", "its identity was changed"),
    ],
)
def test_an_edited_identity_is_found(world, service, provider, name, change, problem):
    provider.add_client(service, "dev", "auditor")
    world.remit("audit", "verify")
    world.sql(f"UPDATE clients SET {change} WHERE name = '{name}'")
    result = world.remit("audit", "verify", status=1)
    assert problem in result.stdout + result.stderr
    world.remit("client", "remove", name)


def test_each_person_on_a_verifier_is_a_host(world, service, provider):
    def report(user):
        token = provider.craft(groups="laptops", sub=user)
        seq = json.loads(service.call("GET", "/v1/feed", key=token).expect(200)["payload"])["seq"]
        service.call("POST", "/v1/receipts", {"feed_seq": seq}, key=token).expect(200)

    def ask(route):
        return service.call("GET", f"/v1/{route}", key=world.key()).expect(200)[route]

    def seal_is_pending():
        return any(key["status"] == "pending" for key in ask("keys"))

    provider.add_client(service, "laptops", "verifier")
    for user in "alice", "bob", "carol":
        report(user)
    service.call("POST", "/v1/freezes", {"all": True}, key=world.key()).expect(201)
    world.remit("keys", "rotate", "--seal")
    report("alice")
    unheard = [host["name"] for host in ask("freezes")[0]["unheard"]]
    assert unheard == ["bob via laptops", "carol via laptops"] and seal_is_pending()
    assert "laptops" not in [host["name"] for host in ask("hosts")]

    store = ["--db", world.database] if world.database else []
    world.run("remitdb", "retire", *store, "carol via laptops")
    world.remit("client", "remove", "laptops")
    assert sum(host["removed_at"] is not None for host in ask("hosts")) == 3
    wait_until(lambda: ask("hosts") and not seal_is_pending())
    world.remit("audit", "verify")
    world.sql("UPDATE hosts SET name = 'dave via laptops' WHERE name = 'bob via laptops'")
    result = world.remit("audit", "verify", status=1)
    assert "disagrees with its client" in result.stdout + result.stderr
