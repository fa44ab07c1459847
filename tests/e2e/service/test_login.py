"""`remit login` at a real provider, and JWTs in key files."""

import json
import os
import socket
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from agent_support import Session
from hosts_support import REVOKED, Home
from login_support import DEVICE, METADATA, Laptop, admit, answer_device
from login_support import provider, publish, running
from sandbox_support import cannot_read
from serving_support import Authority, Server
from support import PATIENCE, SANITIZE, SECRET, SOURCE, check_schema, json_lines, wait_until

__all__ = ["provider", "running"]


@pytest.fixture
def alice(world, service, provider):
    admit(service, provider, "eng", "harness", "eng")
    return Laptop(world, "alice")


def job_token(provider, user="alice", groups=("eng",), **claims):
    return provider.craft(aud="people", sub=user, groups=groups, **claims)


def fail_next(provider, path, status=400, **body):
    provider.ask("fault", path, {"status": status, "body": json.dumps(body), "times": 1})


def test_the_service_names_only_where_people_sign_in(world, service, provider):
    refusal = world.remit("login", status=2).stderr
    assert "names no provider" in refusal and "remit client add --issuer" in refusal
    jobs = [{"repository": "a/b"}, {"sub": "repo:a/b:*"}, {"/kubernetes.io/namespace": "ci"}]
    for number, require in enumerate(jobs):
        identity = {"issuer": f"{provider.url}/ci", "require": require}
        admit(service, provider, f"job{number}", "harness", None, identity=identity)
    hosts = {"audience": "hosts"}
    admit(service, provider, "hosts", "verifier", "hosts", audience="local", identity=hosts)
    admit(service, provider, "eng", "harness", "eng")
    admit(service, provider, "leads", "approver", "leads", identity={"user_claim": "email"})
    answer = service.call("GET", "/v1/login").expect(200)
    check_schema("SignIn", answer)
    only = {"issuer": provider.url, "client_id": "people", "scopes": ["groups", "email"]}
    assert answer == {"providers": [only]}
    policy = service.call("GET", "/").headers["Content-Security-Policy"]
    assert policy.endswith(f"; connect-src 'self' {provider.url}")


def test_a_login_serves_every_command_until_the_logout(world, service, provider, alice):
    said = alice.log_in()
    assert f"logged in to {service.url} as alice, with the client eng (harness)" in said
    assert not SECRET.search(said.encode())
    (asked,) = provider.ask("takeForms", DEVICE)
    assert asked == {"client_id": "people", "scope": "openid email offline_access groups"}
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (alice.file, alice.file.parent)]
    assert modes == [0o600, 0o700]
    grant = alice.mint()
    assert (grant["user"], grant["client"]) == ("alice", "eng")
    assert [row["id"] for row in json_lines(alice.remit("grants", "--json").stdout)] == [
        grant["id"]
    ]

    # It goes to no other service, and a key that is named comes first.
    elsewhere = {"REMIT_URL": provider.url}
    assert "is not sent to" in alice.remit("grants", env=elsewhere, status=2).stderr
    assert provider.ask("hits", "/v1/grants") == 0
    key = {"REMIT_URL": service.url, "REMIT_KEY_FILE": world.home / "keys/harness.key"}
    assert alice.mint(env=key)["client"] == "harness"

    copy = alice.file.read_text()
    assert alice.remit("logout").stdout == "logged out\n" and not alice.file.exists()
    assert alice.remit("logout").stdout == "not logged in\n"
    assert "remit login" in alice.remit("grants", env=alice.login_env, status=2).stderr
    alice.file.write_text(copy)
    alice.expire()
    refusal = alice.remit("grants", status=1).stderr
    assert "needs remit login again" in refusal and "invalid_grant" in refusal
    assert "refresh_token" not in alice.saved()

    alice.file.write_text(copy[:-20])
    assert "the login is damaged" in alice.remit("grants", status=2).stderr
    assert alice.remit("logout").stdout == "logged out\n"


def test_refreshing(service, provider, alice):
    alice.log_in()
    first = alice.saved()["refresh_token"]

    # The provider rotates refresh tokens, and revokes them all if one is used twice.
    alice.expire()
    provider.ask("takeForms", "/token")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: alice.remit("grants"), range(8)))
    assert len(provider.ask("takeForms", "/token")) == 1
    assert alice.saved()["refresh_token"] != first

    # The service may find it expired before this machine does.
    alice.edit(token=job_token(provider, exp=1))
    assert alice.mint()["user"] == "alice"

    # An outage matters only once the token has expired, and loses nothing.
    provider.ask("fault", "/token", {"status": 503, "body": "<html>"})
    alice.edit(refresh_at=0)
    alice.remit("grants")
    alice.expire()
    assert "cannot be refreshed now" in alice.remit("grants", status=2).stderr
    provider.ask("mend")

    # Without a new ID token, only an access token for the same audience will do.
    provider.ask("edit", "/token", {"id_token": None, "access_token": provider.craft(aud="mail")})
    assert "gave no new ID token" in alice.remit("grants", status=1).stderr
    provider.ask("edit", "/token", {"id_token": None, "access_token": job_token(provider)})
    alice.remit("grants")


def test_several_clients(world, service, provider):
    admit(service, provider, "eng", "harness", "eng")
    admit(service, provider, "leads", "approver", "leads")
    dana = Laptop(world, "dana")
    assert "  eng (harness)\n  leads (approver)\n" in dana.log_in()
    assert dana.mint()["client"] == "eng"
    # A harness may not answer a request at all.
    assert "(404)" in dana.remit("approvals", "approve", "0" * 32, status=1).stderr

    # Nor may an auditor revoke.
    admit(service, provider, "audit", "auditor", "leads")
    assert "revoked grant" in dana.remit("revoke", dana.mint()["id"]).stdout

    admit(service, provider, "ops", "harness", "leads")
    refusal = dana.remit("mint", "--task", "t", "--read", ".", status=1).stderr
    assert "REMIT_CLIENT=NAME, or remit login --client NAME" in refusal
    assert "eng (harness)" in refusal and "ops (harness)" in refusal
    dana.log_in("--client", "ops")
    assert dana.mint()["client"] == "ops"
    assert dana.mint(env={"REMIT_CLIENT": "eng"})["client"] == "eng"
    split = {"REMIT_CLIENT": "eng\r\nAccept: a"}
    assert "not the name of a client" in dana.remit("grants", env=split, status=2).stderr


def test_a_failed_login_is_not_kept(world, provider, alice):
    said = alice.log_in(status=1, answer=lambda page, user: answer_device(page, user, True))
    assert "access_denied" in said and not alice.file.exists()
    stranger = Laptop(world, "stranger")
    assert "the login is not kept" in stranger.log_in(status=1) and not stranger.file.exists()


def test_what_other_providers_do(provider, alice):
    publish(provider, secret="no secret", alwaysRefreshes=True)
    refusal = alice.remit("login", env=alice.login_env, status=1).stderr
    assert "--client-secret" in refusal and "invalid_client" in refusal

    page = f"{provider.url}/device"
    codes = {"verification_uri": None, "verification_url": page, "interval": "1"}
    provider.ask("edit", DEVICE, codes)
    provider.ask("edit", METADATA, {"scopes_supported": ["openid", "groups"]})
    missing = "Missing parameter: code_challenge_method"
    fail_next(provider, DEVICE, error="invalid_request", error_description=missing)
    fail_next(provider, "/token", 428, error="authorization_pending")
    alice.log_in("--client-secret", "no secret")
    asked = provider.ask("takeForms", DEVICE)[-1]
    assert (asked["scope"], asked["code_challenge_method"]) == ("openid groups", "S256")
    assert len(provider.ask("takeForms", "/token")[-1]["code_verifier"]) == 43
    alice.expire()
    assert alice.mint()["user"] == "alice"


def test_slow_down_adds_five_seconds(provider, alice):
    provider.ask("edit", DEVICE, {"interval": 1, "expires_in": 6})
    provider.ask("fault", "/token", {"status": 400, "body": '{"error":"slow_down"}'})
    before = provider.ask("hits", "/token")
    assert "the code has expired" in alice.remit("login", env=alice.login_env, status=1).stderr
    assert provider.ask("hits", "/token") - before <= 1


def test_the_provider_is_not_trusted_with_the_terminal_or_the_network(box, provider):
    def refusal(*flags, status=2):
        return box.remit("login", *flags, status=status).stderr

    admit(box.service, provider, "eng", "harness", "eng")
    provider.ask("edit", DEVICE, {"interval": 1, "user_code": "\x1b[2J\nA"})
    fail_next(provider, "/token", error="access_denied", error_description="\x1b]0;\u202eB")
    said = refusal(status=1)
    assert r"\u001b[2J\u000aA" in said and r"\u001b]0;\u202eB" in said and "\x1b" not in said

    provider.ask("edit", DEVICE, {"verification_uri": "http://a.test/device"})
    assert "the provider's page" in refusal()
    provider.ask("edit", METADATA, {"token_endpoint": "http://a.test/token"})
    assert "token_endpoint" in refusal()
    provider.ask("edit", METADATA, {"issuer": "https://a.test"})
    assert "calls itself" in refusal()
    assert "expected https://" in refusal("--issuer", "http://a.test", "--client-id", "people")
    assert not any("a.test" in line for line in box.shim_lines())

    remote = {"SHIM_HOSTS": "a.test=127.0.0.1"}
    flags = ("--url", f"http://a.test:{box.service.port}", "--allow-plain-http")
    assert "is on this machine" in box.remit("login", *flags, env=remote, status=2).stderr


def test_a_provider_may_share_the_services_private_authority(bare):
    authority = Authority(bare)
    pair = authority.issue()
    Server(bare, pair=pair, context=authority.context())
    other = Server(bare, "--home", bare.root / "other", pair=Authority(bare, "other").issue("b"))
    laptop = Laptop(bare, "alice", REMIT_URL=bare.services[0].url, REMIT_CA_FILE=authority.file)

    def refusal(issuer):
        flags = ("--issuer", issuer, "--client-id", "people")
        return laptop.remit("login", *flags, env=laptop.login_env, status=2).stderr

    assert "answered 404, and not as a provider would" in refusal(bare.services[0].url)
    assert "cannot reach the provider" in refusal(other.url)


def test_a_jwt_in_a_key_file(world, service, provider):
    admit(service, provider, "eng", "harness", "eng")
    admit(service, provider, "leads", "approver", "leads")
    laptop = Laptop(world, "job")
    token = job_token(provider, "dana", ["eng", "leads"])
    env = {**laptop.login_env, "REMIT_KEY_FILE": world.write("jwt", f"\ufeff{token}\r\n")}
    refusal = laptop.remit("mint", "--task", "t", "--read", ".", env=env, status=1).stderr
    assert "REMIT_CLIENT=NAME: eng (harness), leads (approver)" in refusal
    env["REMIT_CLIENT"] = "eng"
    assert laptop.mint(env=env)["user"] == "dana"
    assert laptop.mint(env={**env, "REMIT_KEY_FILE": "/dev/stdin"}, stdin=token)["user"] == "dana"

    pasted = laptop.remit("grants", env={**env, "REMIT_KEY_FILE": token}, status=2).stderr
    assert "not the token itself" in pasted and token[:40] not in pasted
    world.write("jwt", f"{token[:70]}\n{token[70:]}")
    assert "on one line" in laptop.remit("grants", env=env, status=2).stderr


def test_sync_follows_a_jwt_that_is_replaced(world, service, provider):
    def admit_host(group):
        admit(service, provider, "hosts", "verifier", group, audience="local")
        world.write(f"volume/{group}/token", job_token(provider, "node", [group]))
        (volume / "next").symlink_to(group)
        (volume / "next").replace(volume / "..data")

    # As Kubernetes lays it out.
    volume = world.root / "volume"
    admit_host("old")
    (volume / "token").symlink_to("..data/token")
    host = Home(world, world.root / "host")
    host.remit("enroll", "--url", service.url, "--key-file", "volume/token", cwd=world.root)
    first, second = (world.mint("--read", ".", task=task) for task in "ab")
    env = {"REMIT_HOME": host.path, "REMIT_CLIENT": "the person's"}
    with world.background("remit", "sync", env=env):
        world.remit("revoke", "--user", "alice", "--task", "a")
        wait_until(lambda: host.denies(first, REVOKED))
        world.remit("client", "remove", "hosts")
        admit_host("new")
        world.remit("revoke", "--user", "alice", "--task", "b")
        wait_until(lambda: host.denies(second, REVOKED))

    wide = world.mint("--read", world.root)
    # A running sandbox must not see the next one either.
    files = (volume / "token", volume / "later/token", world.app / "README")
    assert [host.check(wide, file).returncode for file in files] == [1, 1, 0]
    job = {"REMIT_KEY_FILE": volume / "token"}
    assert [world.verdict(wide, "read", files[1], env=env) for env in (job, {})] == ["denied", "ok"]


@pytest.fixture
def enrolled(service, provider, alice):
    admit(service, provider, "laptops", "verifier", "eng", audience="laptops")
    alice.log_in()
    alice.remit("enroll")
    return alice


def test_stopping_sync_does_not_lose_a_refresh(world, provider, enrolled):
    answer = json.dumps({"id_token": job_token(provider), "refresh_token": "next"})
    with socket.create_server(("127.0.0.1", 0)) as slow:
        slow.settimeout(PATIENCE)
        enrolled.edit(token_endpoint=f"http://127.0.0.1:{slow.getsockname()[1]}/", refresh_at=0)
        with world.background("remit", "sync", env=enrolled.env) as sync, slow.accept()[0] as call:
            call.recv(65536)
            sync.terminate()
            with suppress(subprocess.TimeoutExpired):
                sync.wait(0.5)
            call.sendall(
                f"HTTP/1.1 200 OK\r\nContent-Length: {len(answer)}\r\n\r\n{answer}".encode()
            )
            assert sync.wait(PATIENCE) == 0
    assert enrolled.saved()["refresh_token"] == "next"


def test_a_refused_person_does_not_flood_the_provider(world, provider, enrolled):
    for client in "eng", "laptops":
        world.remit("client", "remove", client)
    provider.ask("takeForms", "/token")
    with world.background("remit", "sync", env=enrolled.env) as sync:
        started = time.monotonic()
        assert "401" in sync.stderr.readline()
        with suppress(subprocess.TimeoutExpired):
            sync.wait(1.5)
    # Once a minute, for each of its two connections.
    minutes = 1 + (time.monotonic() - started) // 60
    assert 1 <= len(provider.ask("takeForms", "/token")) <= 2 * minutes


def test_a_login_enrols_and_the_packages_use_it(world, service, provider, alice):
    admit(service, provider, "laptops", "verifier", "eng", audience="laptops")
    service.set_policy("eng", {"users": ["*"], "allow": "*", "audiences": ["laptops"]}).expect(200)
    assert "until it is enrolled" in alice.log_in("--client", "eng")
    for command, status in (("agent", 125), ("task", 2)):
        refusal = alice.remit(command, "--read", ".", "--", "true", status=status).stderr
        assert "until it is enrolled" in refusal
    assert "audience laptops" in alice.remit("enroll").stdout
    alice.remit("sync", "--once")
    alice.remit("task", "--task", "cli", "--read", ".", "--", "true")
    scripts = {
        "python": ("python3", "-Bc", "import remit\nwith remit.task('python', read=['.']): pass"),
        "node": (
            *("node", "--input-type=module", "-e"),
            f"import {{ task }} from '{SOURCE}/client/node/lib/index.js';"
            "await task('node', { read: ['.'] }, () => {});",
        ),
    }
    # An interpreter cannot load a library that was built with a sanitizer.
    for name in [] if SANITIZE else scripts:
        path = f"{world.env['PATH']}:{os.environ['PATH']}"
        env = {**alice.env, "PYTHONPATH": SOURCE / "client/python", "PATH": path}
        world.run(*scripts[name], env=env)
    grants = service.grants()
    assert {grant["task"] for grant in grants} == {"cli", *([] if SANITIZE else scripts)}
    assert {(grant["user"], grant["status"]) for grant in grants} == {("alice", "revoked")}
    assert not (alice.home / "service").exists()


def test_an_agent_outlasts_the_id_token_and_cannot_read_the_login(box, provider):
    box.service.stop()
    box.shim["SHIM_CLOCK"] = box.write("clock", "0 0")
    box.hand_over()
    service = box.start("--stale-after", "1d", env=box.shim, **box.identity)
    admit(service, provider, "eng", "harness", "eng")
    host_key = box.write("host.key", service.add_client("laptop", "verifier", audience="local"))
    publish(provider, lifetime=450)
    alice = Laptop(box, "alice")
    alice.log_in()
    provider.ask("lifetime", 3600)
    alice.remit("enroll", "--key-file", host_key)
    first = alice.saved()["token"]

    session = Session(box, "--read", box.root, env=alice.env)
    session.run(f": < {box.root}/clock")
    session.run(f": < {alice.file}", status=1)
    assert first not in session.run("env")
    box.write("clock.new", "480 0").rename(box.root / "clock")
    wait_until(lambda: len(service.grants()) == 2)
    assert alice.saved()["token"] != first
    assert [grant["user"] for grant in service.grants()] == ["alice", "alice"]
    session.run(f": < {alice.file}", status=1)
    session.end()
    assert not (alice.home / "service").exists()

    token = alice.remit("mint", "--task", "t", "--read", box.root, "--exec", "*").stdout.strip()
    alice.remit("check", "read", alice.file, token=token, status=1)
    cannot_read(box, token, alice.file, env=alice.env)
