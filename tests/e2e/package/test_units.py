"""remitd and `remit sync` under the filters of their units, and spools that cannot be emptied."""

import fcntl
import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from hosts_support import Home, mint, records
from support import SOURCE, wait_until
from unit_filter import confinement, refusing

GRANT = "0" * 32


def unit(name):
    return confinement(SOURCE / f"cmake/package/{name}.service")


@pytest.fixture
def filtered(bare):
    # The search for leaks traces the process, which the units forbid.
    bare.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    return bare


@contextmanager
def syncing(host, confine):
    command = ["remit", "sync", "--home", str(host.path)]
    with host.log.open("a") as log:
        options = dict(env=host.world.environment(), stderr=log, preexec_fn=confine)
        host.process = subprocess.Popen(command, **options)
    try:
        yield
    finally:
        host.kill()


def readiness(service):
    return service.call("GET", "/readyz").status


def send_five(world, home, told):
    """One shipment each, since a grant's first arrives even if nothing can be cleaned up."""
    token = mint(world)
    for count in range(1, 6):
        assert home.allows(token)
        wait_until(lambda: not home.spooled() or told())
        assert len(records(world, "--type", "receipt")) == count and not told(), told()


def errors(service):
    lines = map(json.loads, service.log.read_text().splitlines())
    return "\n".join(line["message"] for line in lines if line["event"] in ("error", "warning"))


def test_the_filters_bite(bare):
    probe = "import ctypes as c; l = c.CDLL(None, use_errno=True); l.syscall(437, 0, 0, 0, 0)\n"
    probe += "print(c.get_errno()); l.chroot(b'/'); print(c.get_errno())"
    for name in ("remitd", "remit-sync"):
        shown = subprocess.check_output(["/usr/bin/python3", "-c", probe], preexec_fn=unit(name))
        assert shown.split() == [b"38", b"1"]


def test_remitd_works_under_its_units_filters(filtered):
    service = filtered.start(preexec_fn=unit("remitd"))
    expired = [
        filtered.write(f"state/{name}", "")
        for name in ("verifier/uses/1-old", "verifier/uses/2-old/inside/file")
    ]
    send_five(filtered, Home(filtered), lambda: errors(service))
    assert readiness(service) == 200
    filtered.remit("revoke", "--task", "t")
    wait_until(lambda: not any(path.exists() for path in expired))


def test_sync_works_under_its_units_filters(filtered, enrolled):
    host = enrolled(filtered.start(), "one")
    expired = filtered.write("one/tokens/.scratch/1-old/tmp/file", "")
    with syncing(host, unit("remit-sync")):
        send_five(filtered, host, host.log.read_text)
        wait_until(lambda: not expired.parent.parent.exists())


def test_a_spool_that_cannot_be_emptied_is_not_ready(filtered):
    service = filtered.start(preexec_fn=refusing("unlinkat").load)
    assert readiness(service) == 200
    assert Home(filtered).allows(mint(filtered))
    wait_until(lambda: readiness(service) == 503)
    assert "spool" in service.call("GET", "/readyz").problem(503)
    wait_until(lambda: "cannot remove it: Operation not permitted" in errors(service))
    assert service.call("GET", "/healthz").status == 200


def test_sync_tells_of_a_spool_that_cannot_be_emptied(filtered, enrolled):
    host = enrolled(filtered.start(), "one")
    assert host.allows(mint(filtered))
    with syncing(host, refusing("unlinkat").load):
        wait_until(lambda: "cannot remove it: Operation not permitted" in host.log.read_text())
    assert "from one may be missing" in filtered.remit("audit", "hosts").stdout


def test_readiness_returns_with_the_receipts(box):
    token = mint(box)
    box.service.stop()
    assert Home(box).allows(token)
    (lines,) = box.home.glob("verifier/receipts/*/lines")
    lines.chmod(0)
    service = box.start(**box.identity)
    wait_until(lambda: readiness(service) == 503)
    wait_until(lambda: "lines: cannot read it: Permission denied" in errors(service))
    (lines,) = box.home.glob("verifier/receipts/*/lines")
    lines.chmod(0o600)
    wait_until(lambda: readiness(service) == 200)
    assert len(records(box, "--type", "receipt")) == 1


def test_sync_says_when_a_writer_holds_receipts_back(world, service, enrolled):
    host = enrolled(service, "one")
    assert host.allows(mint(world))
    with next(host.path.glob("verifier/receipts/*/lines")).open() as lines:
        fcntl.flock(lines, fcntl.LOCK_SH)
        assert "receipts" in host.sync_once(status=None).stderr
    assert host.sync_once().stderr == "" and host.spooled() == []


def drop_junk(spool):
    names = ["file", "notes.txt", "x" * 255, "tree/a/b", f"{GRANT}/lines/a", "1" * 32]
    for name in names:
        (spool / name).parent.mkdir(parents=True, exist_ok=True)
        (spool / name).write_text("junk\n")
    for digit in "2345":
        (spool / (digit * 32)).mkdir()
    os.mkfifo(spool / ("2" * 32) / "lines")
    (spool / ("3" * 32) / "lines").symlink_to("/dev/zero")
    with (spool / ("4" * 32) / "lines").open("w") as large:
        large.truncate(129 * 1024 * 1024)
    # Lines that parse here, and that the service would refuse inside a batch.
    lines = ['{"a":' + "[" * depth + "]" * depth + "}" for depth in range(1, 70)]
    lines += ['{"a":' + "[" * depth + "]" * depth + "}" for depth in range(2040, 2048)]
    lines.append('{"a":[' + ",".join(["1e14"] * 99_000) + "]}")
    (spool / ("5" * 32) / "lines").write_text("\n".join(lines))


def test_junk_does_not_take_the_service_out(world, service):
    token = mint(world)
    service.stop()
    assert Home(world).allows(token)
    drop_junk(world.home / "verifier/receipts")
    service = world.start()
    assert len(records(world, "--type", "receipt")) == 1 and readiness(service) == 200
    assert [path.name for path in Home(world).spooled()] == ["notes.txt"]
    wait_until(lambda: "dropped as malformed" in errors(service))


def test_junk_does_not_stop_a_host(world, service, enrolled):
    host = enrolled(service, "one")
    assert host.allows(mint(world))
    drop_junk(host.path / "verifier/receipts")
    host.sync_once()
    assert len(records(world, "--host", "one")) == 1
    assert "from one are complete" in world.remit("audit", "hosts").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can leave another user's files")
def test_junk_that_cannot_be_removed_is_moved_aside_and_named(box):
    token = mint(box)
    box.service.stop()
    assert Home(box).allows(token)
    (directory,) = Home(box).spooled()
    # A box takes over what is root's.
    junk = box.write(directory / "theirs/file", "")
    for path in (junk, junk.parent):
        os.chown(path, 1, 1)
    service = box.start(**box.identity)
    wait_until(lambda: "which holds no receipts" in errors(service))
    assert Home(box).allows(token)
    assert len(records(box, "--type", "receipt")) == 2 and readiness(service) == 200
