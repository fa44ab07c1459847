"""Tool hosts, each with a home of its own, and the revocation list as it lies on disk."""

import json
import struct
import subprocess
from collections import namedtuple
from contextlib import ExitStack, contextmanager

import pytest

from support import ON_POSTGRES, PATIENCE, SANITIZER_REPORT, json_lines

HEADER = struct.Struct(">8s5q")
Header = namedtuple("Header", "magic seq time stale_after first_expiry count")

# "was revoked" alone is also in the denial of a host that cannot tell whether it was.
REVOKED = "was revoked. It needs a new token"

SQLITE_ONLY = pytest.mark.skipif(ON_POSTGRES, reason="it handles the SQLite file")


class Home:
    """Where tokens are checked: the service's own home, unless another is given."""

    def __init__(self, world, path=None):
        self.world = world
        self.path = path or world.home
        self.list = self.path / "verifier/revocations"
        self.keys = self.path / "verifier/keys"

    def remit(self, *arguments, **options):
        return self.world.remit(*arguments, env={"REMIT_HOME": self.path}, **options)

    def check(self, token, name="README"):
        return self.remit("check", "read", name, token=token, status=None)

    def allows(self, token):
        return self.check(token).returncode == 0

    def denies(self, token, reason):
        result = self.check(token)
        return result.returncode == 1 and reason in result.stderr

    def header(self):
        return Header(*HEADER.unpack_from(self.list.read_bytes()))

    def edit_header(self, **changes):
        entries = self.list.read_bytes()[HEADER.size :]
        self.list.write_bytes(HEADER.pack(*self.header()._replace(**changes)) + entries)

    def spooled(self):
        return list((self.path / "verifier/receipts").iterdir())


class Host(Home):
    """A verifier client and its home, which is not yet enrolled."""

    def __init__(self, world, service, name, audience="local"):
        super().__init__(world, world.root / name)
        self.url = service.url
        self.key = service.add_client(name, "verifier", audience=audience)
        self.key_file = world.write(f"{name}.key", self.key)
        self.key_file.chmod(0o600)
        self.log = world.write(f"{name}.log", "")
        self.process = None

    def enroll(self, *flags, **options):
        where = ("--url", self.url, "--key-file", self.key_file)
        return self.remit("enroll", *where, *flags, **options)

    def sync_once(self, **options):
        return self.remit("sync", "--once", **options)

    def point_at(self, url):
        (self.path / "verifier/sync.url").write_text(url)

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["remit", "sync", "--home", str(self.path)],
                env=self.world.environment(),
                stdin=subprocess.DEVNULL,
                stderr=log,
            )

    def kill(self):
        """Fails if the sync had ended by itself."""
        process, self.process = self.process, None
        if process:
            process.kill()
            log = self.log.read_text()
            assert process.wait(PATIENCE) == -9 and not SANITIZER_REPORT.search(log), log


@contextmanager
def enrolling(world):
    """Gives a function that makes hosts, and ends their syncs afterwards."""
    with ExitStack() as stack:

        def make(service, name, audience="local", syncs=False):
            host = Host(world, service, name, audience)
            stack.callback(host.kill)
            host.enroll()
            if syncs:
                host.start()
            return host

        yield make


def mint(world, *flags, **options):
    return world.mint("--read", ".", *flags, **options)


def ids(world, token):
    """The grant's id, and then each hop's."""
    return [hop["id"] for hop in world.inspect(token)["hops"]]


def revoke(world, *arguments, **options):
    return json.loads(world.remit("revoke", "--json", *arguments, **options).stdout)["revoked"]


def keys(world, kind):
    """The status of each key of a kind by its id, oldest first."""
    rows = json_lines(world.remit("keys", "--json").stdout)
    return {row["id"]: row["status"] for row in rows if row["kind"] == kind}


def records(world, *filters):
    return json_lines(world.remit("audit", "--json", *filters).stdout)


def restart(world, service):
    """Starts a remitd that has ended again, on the port that the hosts know."""
    store = ["--db", world.database] if world.database else []
    with service.log.open("a") as log:
        service.process = subprocess.Popen(
            ["remitd", "--listen", f"127.0.0.1:{service.port}", *store],
            env=world.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    assert service.url in service.process.stdout.readline().decode(), service.log.read_text()
