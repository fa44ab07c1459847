"""The store's process dies, or its disk fails."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from support import BUILD, SANITIZER_STATUS, Postgres, postgres, wait_until

import crashes

FAULTY_DISK = BUILD / "tests/unit/libfaulty_disk.so"


@pytest.mark.parametrize("scenario", crashes.SCENARIOS)
def test_every_acknowledged_write_outlives_kills(scenario):
    assert "records verify" in crashes.campaign(BUILD, scenario, 3, seed=7, postgres=postgres())


def goes_through_a_fault(world, service, begin, end):
    """Nothing is acknowledged meanwhile, and afterwards a repeat makes one grant."""
    before = service.mint(task="before").expect(201)["id"]
    once = {"Idempotency-Key": "k"}
    begin()
    assert "try again" in service.mint(headers=once, task="during").problem(503)
    service.call("POST", "/v1/revocations", {"grant": before}, key=world.key()).problem(503)
    assert world.remit("mint", "--task", "never", "--read", ".", status=2).stdout == ""
    end()
    wait_until(lambda: service.mint(headers=once, task="during").status == 201)
    wait_until(lambda: world.remit("revoke", before, status=None).returncode == 0)
    wait_until(lambda: world.remit("audit", "verify", status=None).returncode == 0)
    grants = [(grant["task"], grant["status"]) for grant in service.grants()]
    # A commit whose sync failed may have been kept: a record without a token is no harm.
    assert [grant for grant in grants if grant[0] != "never"] == [
        ("during", "active"),
        ("before", "revoked"),
    ]
    return service.log.read_text()


@pytest.mark.parametrize(
    "fault, cause", [("full", "disk is full"), ("write", "I/O error"), ("sync", "I/O error")]
)
def test_sqlite_on_a_failing_disk(bare, fault, cause):
    bare.database, flag = None, bare.root / "fault"
    env = {"LD_PRELOAD": FAULTY_DISK, "REMIT_FAULT_FILE": flag}
    env["ASAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}:verify_asan_link_order=0"
    service = bare.start(env=env)
    assert cause in goes_through_a_fault(bare, service, lambda: flag.write_text(fault), flag.unlink)


@pytest.fixture(scope="module")
def fragile():
    """A server of its own, and the file that makes its disk fail."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        flag = Path(name, "fault")
        env = {"LD_PRELOAD": shutil.copy(FAULTY_DISK, name), "REMIT_FAULT_FILE": str(flag)}
        flag.touch()
        flag.chmod(0o644)
        with closing(Postgres(env=env)) as server:
            yield server, flag


@pytest.mark.parametrize("fault", ["full", "write"])
def test_postgres_on_a_failing_disk(bare, fragile, fault):
    server, flag = fragile
    service = bare.start("--db", server.create())

    def repair():
        """PostgreSQL gives up when it cannot write its own log, so it is started again."""
        flag.write_text("")
        server.stop(crash=True)
        server.start()

    log = goes_through_a_fault(bare, service, lambda: flag.write_text(fault), repair)
    assert "the database failed" in log


def test_postgres_is_away_for_a_while(bare, fragile):
    server, _ = fragile
    url = server.create()
    service = bare.start("--db", url.replace("remit@", "remit:hunter2@"))

    def stop():
        server.stop()
        service.call("GET", "/healthz").problem(503)

    log = goes_through_a_fault(bare, service, stop, server.start)
    assert "the database failed" in log and "hunter2" not in log
