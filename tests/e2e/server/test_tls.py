"""TLS in remitd, its reloading, and what clients trust."""

import os
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hosts_support import REVOKED, Host
from serving_support import BODY, Authority, Pair, Server, is_closed
from support import next_second, wait_until


@pytest.fixture
def authority(bare):
    return Authority(bare)


@pytest.fixture
def pair(authority):
    return authority.issue()


@pytest.fixture
def secure(bare, authority, pair):
    return Server(bare, pair=pair, context=authority.context())


def served_name(server):
    with server.dial() as link:
        return link.getpeercert()["subject"][0][0][1]


def install(new, over):
    for source, target in zip(new, over):
        source.replace(target)


@pytest.mark.parametrize("version, works", [("1", 0), ("1_1", 0), ("1_2", 1), ("1_3", 1)])
def test_versions(bare, secure, version, works):
    flags = ("-connect", f"127.0.0.1:{secure.port}", "-cipher", "ALL:@SECLEVEL=0")
    output = bare.run("openssl", "s_client", *flags, f"-tls{version}", status=1 - works).stdout
    assert ("BEGIN CERTIFICATE" in output) == works and "written 0 bytes" not in output


def test_an_rsa_chain_in_one_file_and_no_weak_cipher(bare, authority):
    middle = Authority(bare, "middle", authority)
    pair = middle.issue(key=("-newkey", "rsa:2048"))
    both = bare.write("both.pem", "".join(path.read_text() for path in (*pair, middle.file)))
    server = Server(bare, pair=Pair(both, both), context=authority.context())
    server.context.maximum_version = ssl.TLSVersion.TLSv1_2
    server.mint().expect(201)
    server.context.set_ciphers("AES128-GCM-SHA256:ECDHE-RSA-AES128-SHA")
    with pytest.raises(OSError):
        server.mint()


def test_plain_http_gets_no_answer(secure):
    with secure.dial(b"GET /healthz HTTP/1.1\r\n\r\n", raw=True) as link, suppress(ConnectionError):
        assert b"HTTP" not in link.recv(100)


def spoil(world, authority, pair, how):
    """Makes the pair unusable, in one step."""
    cert, key = pair
    new = world.root / "new"
    if how == "another key":
        new = authority.issue("other").key
    elif how == "password":
        world.run("openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:word", "-out", new)
    elif how == "expired":
        world.run("openssl", "x509", "-in", cert, "-signkey", key, "-days", "0", "-out", new)
        # OpenSSL 3.5 refuses a negative number of days.
        next_second()
    elif how == "cut short":
        new.write_bytes(cert.read_bytes()[:200])
    elif how == "pipe":
        os.mkfifo(new)
    else:
        return cert.unlink()
    new.replace(key if how in ("another key", "password") else cert)


@pytest.mark.parametrize(
    "how, cause",
    [
        ("another key", "does not belong"),
        ("password", "no password"),
        ("expired", "valid only from"),
        ("cut short", "certificates in PEM form"),
        ("pipe", "not a regular file"),
        ("absent", "No such file"),
    ],
)
def test_a_bad_pair_keeps_the_old_one_and_starts_nothing(bare, authority, pair, secure, how, cause):
    spoil(bare, authority, pair, how)
    secure.process.send_signal(signal.SIGHUP)
    secure.await_message("error", cause)
    assert "keeping the old certificate" in secure.events("error")[0]["message"]
    assert served_name(secure) == "service" and secure.metric("remit_tls_reload_failing") == 1
    bare.mint("--read", ".")

    flags = ("--listen", "127.0.0.1:0", "--tls-cert", pair.cert, "--tls-key", pair.key)
    assert cause in bare.run("remitd", "--home", "new", *flags, status=2).stderr
    assert not (bare.app / "new").exists()

    install(authority.issue("mended"), pair)
    secure.process.send_signal(signal.SIGHUP)
    secure.await_message("certificate", "reloaded")
    assert served_name(secure) == "mended" and secure.metric("remit_tls_reload_failing") == 0


def test_changed_files_are_taken_up_and_connections_kept(bare, authority, pair, secure):
    with secure.begin_mint() as link:
        install(authority.issue("renewed"), pair)
        wait_until(lambda: served_name(secure) == "renewed")
        secure.exchange(link, BODY).expect(201)
    with secure.dial() as link:
        expiry = ssl.cert_time_to_seconds(link.getpeercert()["notAfter"])
    assert secure.metric("remit_tls_certificate_expiry_seconds") == expiry


def test_sighup_is_answered_and_ends_no_service(bare, secure):
    secure.process.send_signal(signal.SIGHUP)
    secure.await_message("certificate", "unchanged")
    secure.stop()
    plain = bare.start()
    plain.process.send_signal(signal.SIGHUP)
    plain.mint().expect(201)


def test_no_mint_fails_during_reloads(bare, authority, pair, secure):
    def renew():
        for count in range(1, 6):
            install(authority.issue("renewed"), pair)
            secure.process.send_signal(signal.SIGHUP)
            secure.await_message("certificate", "reloaded", count)

    with ThreadPoolExecutor() as pool:
        renewing = pool.submit(renew)
        while not renewing.done():
            secure.mint().expect(201)
        renewing.result()
    assert bare.verdict(bare.mint("--read", "."), "read", ".") == "ok"


def test_the_own_home_trusts_the_service_key_and_no_other(bare, authority):
    Server(bare, pair=authority.issue(valid_for="DNS:remit.a.test"))
    assert bare.verdict(bare.mint("--read", "."), "read", ".") == "ok"
    pin = bare.home / "service/tls.pin"
    for content, cause in [(f"sha256//{'A' * 43}=", "pinned public key"), ("", "damaged")]:
        pin.write_text(content)
        assert cause in bare.remit("grants", status=2).stderr
    pin.unlink()
    assert "tls.pin" in bare.remit("grants", status=2).stderr
    bare.services[0].stop()
    assert len(bare.services[0].events("request")) == 1


def test_a_client_verifies_the_authority_and_the_name(bare, authority, pair, secure):
    def listing(ca_file, status):
        env = {"REMIT_URL": secure.url, "REMIT_CA_FILE": ca_file}
        return bare.remit("grants", env=env, status=status).stderr

    listing(authority.file, 0)
    assert "REMIT_CA_FILE" in listing(None, 2)
    assert "cannot verify" in listing(Authority(bare, "other").file, 2)
    assert "PEM form" in listing(pair.key, 2)
    assert "damaged" in listing(bare.write("short.pem", authority.file.read_text()[:200]), 2)
    assert "No such file" in listing("absent", 2)
    install(authority.issue("elsewhere", "DNS:remit.a.test"), pair)
    secure.process.send_signal(signal.SIGHUP)
    secure.await_message("certificate", "reloaded")
    assert "cannot verify" in listing(authority.file, 2)
    secure.stop()
    assert len(secure.events("request")) == 1


@pytest.mark.parametrize("by_flag", [True, False])
def test_enroll_keeps_the_authority_for_sync(bare, authority, secure, by_flag):
    host = Host(bare, secure, "build-1")
    bare.env["REMIT_CA_FILE"] = None if by_flag else authority.file
    host.enroll(*(["--ca-file", authority.file] if by_flag else []))
    del bare.env["REMIT_CA_FILE"]
    authority.file.unlink()
    token = bare.mint("--read", ".")
    host.start()
    try:
        assert host.allows(token)
        bare.remit("revoke", "--task", "t")
        wait_until(lambda: host.denies(token, REVOKED))
    finally:
        host.kill()
    other = Authority(bare, "other").file
    assert "cannot verify" in host.enroll("--ca-file", other, status=2).stderr
    host.sync_once()


def test_plain_http_beyond_loopback_must_be_asked_for(bare):
    service = Server(bare)
    host = Host(bare, service, "build-1")
    # This counts as beyond loopback, and yet can reach this machine only.
    host.url = f"http://0.0.0.0:{service.port}"
    assert "in the clear" in host.enroll(status=2).stderr
    for setting, status in [(None, 2), ("0", 2), ("1", 0)]:
        env = {"REMIT_URL": host.url, "REMIT_ALLOW_PLAIN_HTTP": setting}
        assert ("in the clear" in bare.remit("grants", env=env, status=status).stderr) == status / 2
    host.enroll("--allow-plain-http")
    host.sync_once()
    host.point_at(f"{host.url}/elsewhere")
    assert "in the clear" in host.sync_once(status=2).stderr

    host.url, exposed = service.url, host.url
    host.enroll()
    host.point_at(exposed)
    assert "in the clear" in host.sync_once(status=2).stderr


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--tls-cert", "README"], "go together"),
        (["--tls-key", "README"], "go together"),
        (["--issuer-ca-file", "README"], "PEM form"),
    ],
)
def test_bad_flags(bare, flags, cause):
    assert cause in bare.run("remitd", "--listen", "127.0.0.1:0", *flags, status=2).stderr


def test_an_endless_handshake_message_is_cut_off(bare, authority, pair):
    server = Server(bare, "--request-timeout", "1h", pair=pair)
    record = b"\x16\x03\x01\x40\x00"
    with server.dial(record + b"\x01\xff\xff\xff".ljust(0x4000)) as link:
        with suppress(ConnectionError):
            link.sendall((record + bytes(0x4000)) * 4)
        wait_until(lambda: is_closed(link))


def test_an_unfinished_handshake_keeps_no_thread_busy(secure):
    def is_asleep(thread):
        return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "S"

    with secure.dial(b"\x16\x03\x01\x01", raw=True):
        wait_until(lambda: secure.metric("remit_http_connections") == 2)
        wait_until(lambda: all(map(is_asleep, Path(f"/proc/{secure.process.pid}/task").iterdir())))
