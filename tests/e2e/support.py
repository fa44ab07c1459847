"""A scratch world for the real binaries: its own home, environment, project and remitd."""

import atexit
import base64
import functools
import http.client
import json
import os
import re
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import pytest
from jsonschema import Draft202012Validator

sys.path.append(str(Path(__file__).resolve().parents[1] / "campaign"))

from postgres import Postgres  # noqa: E402

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REMIT_BUILD_DIR") or SOURCE / "build").resolve()
DRIVER = BUILD / "tests/e2e/driver"
SANITIZE = os.environ.get("REMIT_SANITIZE", "")
ON_POSTGRES = os.environ.get("REMIT_TEST_STORE") == "postgres"

# Only a hang waits this long: no test passes or fails by its speed.
PATIENCE = 120

# A sanitizer exits with 1 by default, which would pass for a denial.
SANITIZER_STATUS = 99
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")

# A token's identifier at each alignment of base64 and in JSON, a seal, an API key, and a JWT.
SECRET = re.compile(
    rb"(cmVtaXQxO|JlbWl0MT|yZW1pdDE6)[\w+/-]{60}|remit1:\w{16}:"
    rb"|seal \w{16} [\w-]{86}|remit_key_[\w-]{43}|eyJ[\w-]+\.eyJ[\w-]+\.[\w-]{40}"
)


@functools.cache
def postgres():
    """One server for the whole run, started when it is first needed."""
    server = Postgres()
    atexit.register(server.close)
    return server


def skip_unless_ci(reason):
    """In CI, a test that could not run must not look like one that passed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_node(major, program):
    """Debian 12 has Node.js 18, which is enough for Remit but not for every peer."""
    version = subprocess.check_output(["node", "-p", "process.versions.node"], text=True).strip()
    if int(version.split(".")[0]) < major:
        skip_unless_ci(f"{program} needs Node.js {major}, and this is {version}")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def rfc3339(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def next_second():
    """Waits for it, so that all that happened so far bears an earlier time."""
    second = int(time.time()) + 1
    wait_until(lambda: time.time() >= second)
    return rfc3339(second)


def decode(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def check_schema(name, *documents):
    """Holds each against the schema of that name in docs/openapi.json."""
    api = json.loads((SOURCE / "docs/openapi.json").read_text())
    for document in documents:
        Draft202012Validator({**api, "$ref": f"#/components/schemas/{name}"}).validate(document)


def grant_request(**fields):
    """A body for POST /v1/grants that the local harness may mint."""
    return {"user": "alice", "task": "t", "allow": {"read": ["/w/app"]}, **fields}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body)

    def expect(self, status):
        assert self.status == status, self.body
        return self.json

    def problem(self, status):
        """Checks that this is an RFC 9457 document, and returns its detail."""
        document = self.expect(status)
        assert self.headers["Content-Type"] == "application/problem+json"
        assert document.keys() == {"type", "title", "status", "detail"}
        assert document["status"] == status and all(document.values())
        return document["detail"]


class Service:
    """One remitd, on a loopback port that the kernel picked unless one is given."""

    def __init__(self, world, *arguments, env=None, port=0, **popen):
        self.world = world
        if world.database and "--db" not in arguments:
            arguments += ("--db", world.database)
        descriptor, name = tempfile.mkstemp(".log", "remitd-", world.root)
        self.log = Path(name)
        self.process = subprocess.Popen(
            ["remitd", "--listen", f"127.0.0.1:{port}", *map(str, arguments)],
            env=world.environment(env),
            cwd=world.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=descriptor,
            **popen,
        )
        os.close(descriptor)
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE)
        line = self.process.stdout.readline().decode() if ready else ""
        found = re.fullmatch(r"listening on (http://127\.0\.0\.1:(\d+))\n", line)
        if not found:
            self.kill()
            raise AssertionError(f"remitd did not start: {line!r} {self.log.read_text()}")
        self.url, self.port = found[1], int(found[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def pause(self):
        """Returns once every thread has stopped. Until then one could still answer or publish."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def stop(self, how=signal.SIGTERM):
        """Fails unless remitd was still running, and ends cleanly."""
        if self.process.stdout.closed:
            return
        self.process.send_signal(how)
        try:
            self.process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            self.kill()
        log = self.log.read_text()
        assert self.process.returncode == 0 and not SANITIZER_REPORT.search(log), log

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def call(self, method, target, body=None, *, key=None, headers=None, connection=None):
        """A dict or list is sent as JSON, and bytes as they are."""
        if isinstance(body, (dict, list)):
            body = json.dumps(body).encode()
        headers = {**({"Authorization": f"Bearer {key}"} if key else {}), **(headers or {})}
        with closing(self.connect()) as own:
            (connection or own).request(method, target, body, headers)
            return Reply.read((connection or own).getresponse())

    def send(self, data):
        """Sends bytes that an HTTP client would refuse to, and reads one reply."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            return self.exchange(connection, data)

    @staticmethod
    def exchange(connection, data):
        connection.sendall(data)
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            return Reply.read(response)

    def mint(self, key=None, headers=None, connection=None, **fields):
        key = key or self.world.key("harness")
        body = grant_request(**fields)
        return self.call(
            "POST", "/v1/grants", body, key=key, headers=headers, connection=connection
        )

    def add_client(self, name, role, **fields):
        """Returns the new API key."""
        body = {"name": name, "role": role, **fields}
        return self.call("POST", "/v1/clients", body, key=self.world.key()).expect(201)["key"]

    def set_policy(self, name, policy):
        return self.call("PUT", f"/v1/clients/{name}/policy", policy, key=self.world.key())

    def records(self, **query):
        target = "/v1/audit?" + urlencode({"limit": 1000, **query})
        return self.call("GET", target, key=self.world.key()).expect(200)["records"]

    def approvals(self, key=None, **query):
        target = "/v1/approvals?" + urlencode({"limit": 1000, **query})
        return self.call("GET", target, key=key or self.world.key()).expect(200)["approvals"]

    def decide(self, request, decision, key=None, **fields):
        body = {"decision": decision, **fields}
        return self.call("POST", f"/v1/approvals/{request}", body, key=key or self.world.key())

    def collect(self, request, key, headers=None):
        return self.call("POST", f"/v1/approvals/{request}/token", key=key, headers=headers)

    def call_slowly(self, method, target, body, key, meanwhile):
        """Runs `meanwhile` after the service has admitted the head, and before it has the body."""
        data = json.dumps(body).encode()
        head = f"{method} {target} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n"
        head += f"Content-Length: {len(data)}\r\nExpect: 100-continue\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            connection.sendall(head.encode())
            assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
            meanwhile()
            return self.exchange(connection, data)

    def page(self, key=None, **query):
        return self.call("GET", "/v1/grants?" + urlencode(query), key=key or self.world.key())

    def grants(self, key=None, **query):
        """Every page."""
        grants = []
        while True:
            page = self.page(key, **query).expect(200)
            grants += page["grants"]
            if page["next"] is None:
                return grants
            query["cursor"] = page["next"]


def world_on(store, root):
    """The body of a fixture whose world keeps to "sqlite" or to "postgres"."""
    world = World(root)
    world.database = postgres().create() if store == "postgres" else None
    yield world
    world.close()


class World:
    """`home` is Remit's, `user_home` is HOME, and commands run in the project `app`."""

    def __init__(self, root, programs=(BUILD / "bin", BUILD / "examples")):
        self.root = Path(root).resolve()
        self.home = self.root / "state"
        self.user_home = self.root / "user"
        self.app = self.user_home / "app"
        self.services = []
        self.database = postgres().create() if ON_POSTGRES else None
        self.write("user/app/src/main.c", "int main(void) { return 0; }\n")
        self.write("user/app/README", "an app\n")
        self.write("user/app/.env", "PASSWORD=example\n")
        self.write("user/other/notes", "not the task's\n")
        (self.root / "tmp").mkdir()
        self.env = {
            "PATH": ":".join([*map(str, programs), "/usr/bin", "/bin"]),
            "HOME": self.user_home,
            "TMPDIR": self.root / "tmp",
            "LANG": "C.UTF-8",
            "REMIT_HOME": self.home,
            **{f"{tool}SAN_OPTIONS": f"exitcode={SANITIZER_STATUS}" for tool in ("A", "UB", "T")},
        }

    def environment(self, changes=None):
        """A change to None removes the variable."""
        merged = {**self.env, **(changes or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def write(self, name, content):
        """Writes bytes, text or JSON below the root, and returns the path."""
        if not isinstance(content, (bytes, str)):
            content = json.dumps(content, indent=2)
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def key(self, name="admin"):
        return (self.home / "keys" / f"{name}.key").read_text().strip()

    def audience_key(self):
        keys = (self.home / "verifier" / "keys").read_text()
        return decode(re.search(r"^audience-key \S+ (\S+)$", keys, re.MULTILINE)[1])

    def start(self, *arguments, **options):
        self.services.append(Service(self, *arguments, **options))
        return self.services[-1]

    def sql(self, statements):
        """Changes the store behind the service's back."""
        if self.database:
            postgres().sql(self.database, statements)
            return
        with closing(sqlite3.connect(self.home / "service/remit.db", timeout=PATIENCE)) as store:
            store.executescript(f"BEGIN IMMEDIATE; {statements}; COMMIT")

    def leaks(self):
        """The databases, spools, logs and exports that hold a token, a seal or a key."""
        try:
            return self.search_for_leaks()
        except FileNotFoundError:
            # A remitd that a task started is still ending, and has moved its log into the database.
            return self.leaks()

    def search_for_leaks(self):
        files = [Path(top, name) for top, _, names in os.walk(self.root) for name in names]
        files = [path for path in files if len(str(path)) < 4096 and os.path.isfile(path)]
        keys = set()
        for path in files:
            if path.match("verifier/keys") or path.match("service/master.key"):
                found = re.findall(rb"^(?:audience-key \S+ )?([\w-]{43})$", path.read_bytes(), re.M)
                keys.update(found, (decode(key.decode()) for key in found))
        # A test may have overwritten a key with filler.
        keys = {key for key in keys if len(set(key)) > 2}
        records = ("*.db", "*.db-wal", "receipts/*/*", "*.log", "*.jsonl", "*.csv")
        contents = {path: path.read_bytes() for path in files if any(map(path.match, records))}
        if self.database:
            dump = postgres().run("pg_dump", "--data-only", self.database)
            dump.check_returncode()
            contents[self.database] = dump.stdout.encode()
        return [
            path
            for path, content in contents.items()
            if SECRET.search(content) or any(key in content for key in keys)
        ]

    def close(self):
        """Stops every remitd, even if one of them fails to, and then looks for leaks."""
        if self.services:
            try:
                self.services.pop().stop()
            finally:
                self.close()
        else:
            assert self.leaks() == []

    def run(self, *command, status=0, token=None, env=None, cwd=None, stdin="", timeout=PATIENCE):
        """Fails unless the command ends with `status`; None accepts 0, 1 or 2."""
        result = subprocess.run(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env=self.environment({"REMIT_TOKEN": token, **(env or {})}),
            cwd=cwd or self.app,
            input=stdin.encode(),
            capture_output=True,
            timeout=timeout,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert not SANITIZER_REPORT.search(result.stderr), result.stderr
        wanted = (0, 1, 2) if status is None else (status,)
        assert result.returncode in wanted, result.stdout + result.stderr
        return result

    def remit(self, *arguments, **options):
        return self.run("remit", *arguments, **options)

    def refusal_to_start(self, *flags):
        result = self.run("remitd", "--listen", "127.0.0.1:0", *flags, status=2)
        assert result.stdout == ""
        return result.stderr

    def add_client(self, name, role, **fields):
        """Returns the new API key, and the environment in which `remit` uses it."""
        key = self.services[-1].add_client(name, role, **fields)
        return key, {"REMIT_KEY_FILE": self.write(f"{name}.key", key)}

    @contextmanager
    def background(self, *command, env=None, stdin=subprocess.DEVNULL):
        """A process with pipes for its output, which is ended if it outlives the block."""
        streams = dict(stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        with subprocess.Popen(
            list(map(str, command)), env=self.environment(env), cwd=self.app, text=True, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def mint(self, *flags, user="alice", task="t", **options):
        return self.remit("mint", "--user", user, "--task", task, *flags, **options).stdout.strip()

    def attenuate(self, token, *flags, **options):
        return self.remit("attenuate", *flags, token=token, **options).stdout.strip()

    def inspect(self, token, **options):
        return json.loads(self.remit("inspect", "--json", token=token, **options).stdout)

    def verdict(self, token, *action, **options):
        """What `remit check` says: "ok", "denied", "expired" and so on."""
        result = self.remit("check", "--json", *action, token=token, status=None, **options)
        answer = json.loads(result.stdout)
        assert result.returncode == (0 if answer["allowed"] else 1), result.stderr
        return answer["status"]
