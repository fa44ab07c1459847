"""Proof of the user, against a real OpenID Connect provider on loopback."""

import hashlib
import hmac
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import egress_support
import provider as openid
from egress_support import answer, read_head
from serving_support import Authority
from support import BUILD, check_schema, decode, encode, rfc3339, wait_until

serve = egress_support.serve
provider, running = openid.provider, openid.running

DISCOVERY = "/.well-known/openid-configuration"
OWN = {"read": ["/w/alice"]}


def make_policy(issuer, **identity):
    return {
        "users": ["*"],
        "allow": {"read": ["/w/${user}"]},
        "approve": {"net": ["deploy.a.test"]},
        "identity": {"issuer": issuer, "audience": "remit", **identity},
    }


class Harness:
    def __init__(self, world, issuer, name="ci", **identity):
        self.service = world.services[-1]
        policy = make_policy(issuer, **identity)
        self.key, self.env = world.add_client(name, "harness", policy=policy)

    def mint(self, token, headers=None, **fields):
        fields = {"user": None, "allow": OWN, "subject_token": token, **fields}
        return self.service.mint(self.key, headers, **fields)


@pytest.fixture
def ci(world, provider):
    return Harness(world, provider.url)


def test_the_user_is_taken_from_the_token_and_the_proof_recorded(world, service, provider, ci):
    token, fetches = provider.sign_in("alice"), provider.ask("hits", "/jwks")
    with ThreadPoolExecutor(8) as pool:
        minted = [reply.expect(201) for reply in pool.map(ci.mint, [token] * 8)]
    assert provider.ask("hits", "/jwks") == fetches + 1
    assert world.inspect(minted[0]["token"])["user"] == "alice"
    proof = service.grants()[0]["proof"]
    assert proof == {
        "issuer": provider.url,
        "audience": "remit",
        "subject": "alice",
        "user_claim": "sub",
        "algorithm": "RS256",
        "key_id": "rsa",
        "sha256": hashlib.sha256(token.encode()).hexdigest(),
        "expires_at": rfc3339(json.loads(decode(token.split(".")[1]))["exp"]),
    }
    assert service.records(type="grant")[0]["proof"] == proof
    assert f"{provider.url}, as subject alice" in world.remit("grants", minted[0]["id"]).stdout
    world.remit("audit", "verify")


def test_a_harness_cannot_speak_for_another(service, provider, ci):
    token = provider.sign_in("bob")
    assert "requires proof" in ci.mint(None, user="alice").problem(403)
    assert 'not the one proven, "bob"' in ci.mint(token, user="alice").problem(403)
    assert "beyond" in ci.mint(token).problem(403)
    assert "one name in a path" in ci.mint(provider.craft(sub="../alice")).problem(403)
    assert "invisible" in ci.mint(provider.craft(sub="ali\u200bce")).problem(400)
    assert service.grants() == [] and len(service.grants(status="refused")) == 5
    ci.mint(token, user="bob", allow={"read": ["/w/bob"]}).expect(201)


def test_bad_tokens_are_refused_by_cause(service, provider, ci):
    header, claims, signature = provider.sign_in("bob").split(".")
    as_alice = provider.sign_in("alice").split(".")[1]
    unsigned = encode(b'{"alg":"none"}') + "." + as_alice
    keyed = encode(b'{"alg":"HS256","kid":"rsa"}') + "." + as_alice
    by_public_key = hmac.digest(decode(provider.rsa["n"]), keyed.encode(), "sha256")
    twice = encode(b'{"alg":"none","alg":"RS256"}')
    cases = [
        (f"{header}.{as_alice}.{signature}", "signature"),
        (f"{header}.{claims}.", "signature"),
        (f"{header}.{claims}.{signature[:-9]}", "signature"),
        (provider.craft({"kid": "rsa"}, key="next"), "signature"),
        (provider.craft({"kid": None, "jku": provider.url + "/mine"}, key="next"), "signature"),
        (provider.craft({"alg": "ES256"}), "signature"),
        (
            provider.craft({"alg": "ES256"}, key="ec").rsplit(".", 1)[0] + "." + "A" * 86,
            "signature",
        ),
        (unsigned + ".", 'algorithm, "none"'),
        (f"{keyed}.{encode(by_public_key)}", 'algorithm, "HS256"'),
        (provider.sign_in(client="shared"), 'algorithm, "HS256"'),
        (provider.craft({"alg": "PS256"}), 'algorithm, "PS256"'),
        (provider.craft({"crit": ["b64"]}), "extensions"),
        (provider.craft({"typ": "logout+jwt"}), "neither an ID token"),
        (provider.craft(events={}), "neither an ID token"),
        (provider.sign_in(client="elliptic"), "audience"),
        (provider.craft(aud=["remit2", ["remit"]]), "audience"),
        (provider.craft(aud=None), "audience"),
        (provider.craft(iss=provider.url + "/"), "policy's issuer"),
        (provider.craft(exp=time.time() - 1), "expired"),
        (provider.craft(exp=None), "no expiry"),
        (provider.craft(exp="never"), "not a time"),
        (provider.craft(exp=1e300), "not a time"),
        (provider.craft(nbf=time.time() + 3000), "not valid before"),
        (provider.craft(iat=time.time() + 3000), "not valid before"),
        (provider.craft(sub=None), '"sub"'),
        (provider.craft(padding="x" * 16384), "limit"),
        (f"{twice}.{claims}.{signature}", "not a signed JWT"),
        (f"{header}.{claims}.{signature}.a.b", "not a signed JWT"),
        (f"{header}.{claims}", "not a signed JWT"),
        ("", "not a signed JWT"),
    ]
    for token, cause in cases:
        assert cause in ci.mint(token).problem(403), token
    assert service.grants() == [] and len(service.grants(status="refused")) == len(cases)
    assert provider.ask("hits", "/mine") == 0


def test_sound_variations_are_accepted(world, provider, ci):
    ci.mint(provider.craft({"kid": None, "typ": "at+jwt"}, aud=["other", "remit"])).expect(201)
    ci.mint(provider.craft(nbf=time.time() + 30)).expect(201)
    elliptic = Harness(world, provider.url, "elliptic", audience="elliptic")
    elliptic.mint(provider.sign_in(client="elliptic")).expect(201)
    pinned = Harness(world, provider.url, "pinned", algorithms=["PS256", "RS512"])
    for algorithm, status in ("PS256", 201), ("RS512", 201), ("RS256", 403), ("HS256", 403):
        pinned.mint(provider.craft({"alg": algorithm})).expect(status)


def test_an_email_address_must_be_verified(world, provider):
    by_email = Harness(world, provider.url, user_claim="email")
    by_email.mint(provider.sign_in(), allow={"read": ["/w/alice@a.test"]}).expect(201)
    assert "not verified" in by_email.mint(provider.sign_in("unverified")).problem(403)
    assert '"email"' in by_email.mint(provider.craft()).problem(403)


def test_a_token_that_was_issued_to_another_party_is_refused(service, provider, ci):
    access, both = {"typ": "at+jwt"}, ["remit", "other"]
    for token in [
        provider.craft(aud=both, azp="other"),
        provider.craft(aud=both[::-1], azp="other"),
        provider.craft(aud=both, azp="third"),
        provider.craft(aud=both, azp=["remit"]),
        provider.craft(aud=both),
        provider.craft(aud=both, azp="other", scope="openid"),
        provider.craft(aud=both, azp="third", scope="openid", at_hash="x"),
        provider.craft(access, aud=both, azp="other"),
    ]:
        assert '"azp"' in ci.mint(token).problem(403), decode(token.split(".")[1])
    assert service.grants() == []
    for token in [
        provider.craft(aud=both, azp="remit"),
        provider.craft(aud=["remit"]),
        # Google's, for an app's own server; Entra's and others' access tokens, for an API.
        provider.craft(azp="app"),
        provider.craft(aud=both, azp="app", scope="openid"),
        provider.craft(aud=both, azp="app", scp="mint"),
        provider.craft(access, aud=both, azp="app"),
    ]:
        ci.mint(token).expect(201)


def test_entra_verifies_an_address_in_its_own_claim(world, provider):
    by_email = Harness(world, provider.url, user_claim="email")
    for standard, entra, status in [
        (None, True, 201),
        (True, True, 201),
        (None, None, 403),
        (None, False, 403),
        (None, "false", 403),
        (False, True, 403),
        ("false", True, 403),
        (True, False, 403),
    ]:
        token = provider.craft(email="alice", email_verified=standard, xms_edov=entra)
        assert by_email.mint(token).status == status, (standard, entra)


def test_only_google_may_leave_out_the_scheme(bare, provider, serve):
    """The issuers are played by a local proxy, and the shim keeps remitd on loopback."""
    authority, context = Authority(bare), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("login", "DNS:accounts.google.com,DNS:login.a.test"))

    def play_issuer(connection):
        url = "https://" + read_head(connection).split()[1].decode().removesuffix(":443")
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        both = {"issuer": url, "jwks_uri": f"{url}/jwks", "keys": [{**provider.rsa, "kid": "rsa"}]}
        with context.wrap_socket(connection, server_side=True) as secure:
            read_head(secure)
            secure.sendall(answer(json.dumps(both).encode()))

    env = {
        "https_proxy": f"http://127.0.0.1:{serve(raw=play_issuer).port}",
        "LD_PRELOAD": BUILD / "tests/e2e/libshim.so",
        "ASAN_OPTIONS": bare.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    service = bare.start("--issuer-ca-file", authority.file, env=env)
    google = Harness(bare, "https://accounts.google.com", "google")
    other = Harness(bare, "https://login.a.test", "other")
    for name in "https://accounts.google.com", "accounts.google.com":
        google.mint(provider.craft(iss=name)).expect(201)
    assert {grant["proof"]["issuer"] for grant in service.grants()} == {
        "https://accounts.google.com"
    }
    other.mint(provider.craft(iss="https://login.a.test")).expect(201)
    for harness, name in [
        (google, "http://accounts.google.com"),
        (google, "accounts.google.com.a.test"),
        (other, "login.a.test"),
        (other, "accounts.google.com"),
    ]:
        assert "policy's issuer" in harness.mint(provider.craft(iss=name)).problem(403)


def test_keys_rotate_without_a_restart(service, provider, ci):
    old = provider.sign_in()
    ci.mint(old).expect(201)
    provider.ask("publish", ["next", "ec"])
    ci.mint(provider.sign_in()).expect(201)
    assert [grant["proof"]["key_id"] for grant in service.grants()] == ["next", "rsa"]
    assert "signature" in ci.mint(old).problem(403)


def test_cached_keys_serve_until_their_age_is_up(world, provider, ci):
    token = provider.sign_in()
    brief = Harness(world, provider.url, "brief", keys_max_age=1)
    brief.mint(token).expect(201)
    provider.ask("fault", DISCOVERY, {"status": 500})
    wait_until(lambda: brief.mint(token).status == 503)
    ci.mint(token).expect(201)
    provider.ask("publish", ["next", "ec"])
    provider.ask("mend")
    wait_until(lambda: brief.mint(token).status == 403)


def test_unknown_keys_cannot_hammer_the_issuer(provider, ci):
    ci.mint(provider.craft()).expect(201)
    fetches, start = provider.ask("hits", "/jwks"), time.monotonic()
    for number in range(20):
        ci.mint(provider.craft({"kid": f"key-{number}"})).problem(403)
    assert 1 <= provider.ask("hits", "/jwks") - fetches <= 1 + (time.monotonic() - start) / 10


def test_unfit_keys_are_not_used(provider, ci):
    weak = provider.ask("makeKey", "weak", "rsa", {"modulusLength": 1024})
    changes = {"enc": {"use": "enc"}, "other": {"alg": "RS512"}, "broken": {"n": 7}, "good": {}}
    keys = [{**provider.rsa, "kid": kid, **change} for kid, change in changes.items()]
    provider.answer_with("/jwks", {"keys": [None, {**weak, "kid": "weak"}, *keys]})
    ci.mint(provider.craft(key="weak")).problem(403)
    for kid in changes:
        ci.mint(provider.craft({"kid": kid})).expect(201 if kid == "good" else 403)


def test_a_broken_issuer_proves_nobody(world, service, provider):
    def discovery(name, **changes):
        document = {"issuer": f"{provider.url}/{name}", "jwks_uri": provider.url + "/jwks"}
        return {"status": 200, "body": json.dumps({**document, **changes})}

    provider.answer_with("/many", {"keys": [provider.rsa] * 101})
    cases = {
        "moved": ({"status": 302, "headers": {"Location": provider.url + DISCOVERY}}, "302"),
        "page": ({"status": 200, "body": "<html>"}, "invalid JSON"),
        "huge": (discovery("huge", padding="x" * 300000), "over the limit"),
        "alias": (discovery("other"), "calls itself"),
        "file": (discovery("file", jwks_uri="file:///absent"), "https://"),
        "many": (discovery("many", jwks_uri=provider.url + "/many"), "at most 100"),
    }
    for name, (fault, cause) in cases.items():
        issuer = f"{provider.url}/{name}"
        provider.ask("fault", f"/{name}{DISCOVERY}", fault)
        assert cause in Harness(world, issuer, name).mint(provider.craft(iss=issuer)).problem(503)
    assert service.grants(status="all") == []


@pytest.mark.parametrize(
    "trusted, name, status",
    [
        ("issuer", "IP:127.0.0.1", 201),
        ("issuer", "DNS:login.a.test", 503),
        ("other", "IP:127.0.0.1", 503),
        (None, "IP:127.0.0.1", 503),
    ],
)
def test_keys_are_fetched_over_https_if_it_verifies(bare, provider, trusted, name, status):
    authorities = {each: Authority(bare, each) for each in ("issuer", "other")}
    bare.start(*(["--issuer-ca-file", authorities[trusted].file] if trusted else []))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authorities["issuer"].issue("login", name))
    files = partial(SimpleHTTPRequestHandler, directory=bare.root / "site")
    with HTTPServer(("127.0.0.1", 0), files) as server, ThreadPoolExecutor() as pool:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        issuer = f"https://127.0.0.1:{server.server_port}"
        bare.write(f"site{DISCOVERY}", {"issuer": issuer, "jwks_uri": f"{issuer}/jwks"})
        bare.write("site/jwks", {"keys": [{**provider.rsa, "kid": "rsa"}]})
        pool.submit(server.serve_forever, 0.02)
        try:
            reply = Harness(bare, issuer).mint(provider.craft(iss=issuer))
        finally:
            server.shutdown()
    assert reply.expect(201) if status == 201 else "certificate" in reply.problem(503)


def test_a_silent_issuer_stalls_no_other_request(service, provider, ci):
    token, asked = provider.craft(), provider.ask("hits", DISCOVERY)
    provider.ask("fault", DISCOVERY, {})
    # More than remitd has threads.
    with ThreadPoolExecutor(20) as pool:
        stalled = [pool.submit(ci.mint, token) for _ in range(20)]
        wait_until(lambda: provider.ask("hits", DISCOVERY) > asked)
        service.mint().expect(201)
        assert not any(future.done() for future in stalled)
        assert all("Timeout" in future.result().problem(503) for future in stalled)


def test_the_service_stops_in_mid_fetch(service, provider, ci):
    token, asked = provider.craft(), provider.ask("hits", DISCOVERY)
    provider.ask("fault", DISCOVERY, {})
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(ci.mint, token)
        wait_until(lambda: provider.ask("hits", DISCOVERY) > asked)
        service.stop()
        stalled.result().problem(503)


def test_repeats_and_approvals_keep_the_proof(service, provider, ci):
    once, deploy = {"Idempotency-Key": "a"}, {"net": ["deploy.a.test"]}
    held = ci.mint(provider.sign_in(), once, allow=deploy).expect(202)
    assert (held["user"], held["proof"]["subject"]) == ("alice", "alice")
    service.decide(held["id"], "approve").expect(200)
    ci.mint(None, once, user="alice", allow=deploy).problem(403)
    ci.mint(provider.sign_in("bob"), once, allow=deploy).problem(422)
    assert ci.mint(provider.craft(), once, allow=deploy).expect(201)["id"] == held["id"]
    assert service.grants()[0]["proof"] == held["proof"]
    check_schema("Approval", held)
    check_schema("Policy", make_policy(provider.url))


def test_the_token_is_never_kept(service, provider, ci):
    """The world looks for it in the database and the log when it closes."""
    token = provider.sign_in()
    for field in "reason", "task", "user", token:
        assert "another field" in ci.mint(token, **{field: token}).problem(400)
    assert "no identity" in service.mint(subject_token=token).problem(400)
    assert "expected a string" in ci.mint([token]).problem(400)


def test_the_command_line_sends_it(world, provider, ci):
    def mint(file, *flags, **options):
        flags = ("--task", "t", "--read", "/w/alice", "--subject-token-file", file, *flags)
        return world.remit("mint", *flags, env=ci.env, **options)

    token = provider.sign_in()
    saved = world.write("id-token", f"\ufeff{token[:70]}\r\n{token[70:]}\r\n")
    assert world.inspect(mint(saved).stdout)["user"] == "alice"
    assert world.inspect(mint("-", stdin=token).stdout)["user"] == "alice"
    assert "not the one proven" in mint(saved, "--user", "bob", status=1).stderr
    for mistake in token, world.write("answer.json", {"id_token": token}):
        assert token[:40] not in mint(mistake, status=2).stderr


def test_a_policys_identity_is_checked(world, service):
    cases = [
        ({"issuer": "http://login.a.test"}, "loopback only"),
        ({"issuer": "http://127.0.0.1@login.a.test"}, "no user name"),
        ({"issuer": "login.a.test"}, "https://"),
        ({"issuer": "https://login.a.test" + DISCOVERY}, "/.well-known/"),
        ({"audience": None}, "audience: it is required"),
        ({"algorithms": ["RS256", "HS256"]}, "algorithms"),
        ({"algorithms": ["none"]}, "algorithms"),
        ({"algorithms": []}, "algorithms"),
        ({"user_claim": ""}, "user_claim"),
        ({"keys_max_age": 0}, "keys_max_age"),
    ]
    for change, cause in cases:
        policy = make_policy(**{"issuer": "https://login.a.test", **change})
        assert cause in service.set_policy("harness", policy).problem(400)


def test_only_the_service_links_libcjose(bare):
    files = ["bin/remitd", "bin/remit", "libexec/remit/remit-remote"]
    files += ["lib/libremit.so", "lib/libremit-service.so"]
    assert [file for file in files if "cjose" in bare.run("ldd", BUILD / file).stdout] == files[:1]
