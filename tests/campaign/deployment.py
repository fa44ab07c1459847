"""One or more remitd on one store, in a scratch directory, for campaigns and benchmarks."""

import base64
import http.client
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from postgres import PATIENCE, Postgres


class Replica:
    def __init__(self, programs: Path, home: Path, master: bytes, flags: list[str]) -> None:
        self.home = home
        self.command = [str(programs / "remitd"), "--listen", "127.0.0.1:0", *flags]
        self.env = {"PATH": str(programs), "REMIT_HOME": str(home)}
        self.log = home.with_suffix(".log")
        self.process: subprocess.Popen[str] | None = None
        self.port = 0
        (home / "service").mkdir(parents=True)
        (home / "service/master.key").write_bytes(master)

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        assert self.process.stdout is not None
        found = re.search(r":(\d+)$", self.process.stdout.readline())
        if found is None:
            raise RuntimeError("remitd did not start: " + self.log.read_text()[-2000:])
        self.port = int(found[1])

    def kill(self) -> None:
        """Fails if it had ended by itself."""
        process, self.process, self.port = self.process, None, 0
        if process is not None:
            process.kill()
            process.communicate()
            if process.returncode != -9:
                raise RuntimeError("remitd ended: " + self.log.read_text()[-2000:])

    def call(
        self, key: str, target: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, Any]:
        """A request with a body is a POST. One that got no whole answer has the status 0."""
        port = self.port
        if port == 0:
            return 0, None
        head = {"Authorization": f"Bearer {key}", **(headers or {})}
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
            try:
                connection.request(method, target, data, head)
                response = connection.getresponse()
                return response.status, json.loads(response.read())
            except (OSError, http.client.HTTPException, json.JSONDecodeError):
                return 0, None


class Deployment:
    """On SQLite unless it is given a server. `stack` ends it."""

    def __init__(
        self, build: Path, stack: ExitStack, postgres: Postgres | None, replicas: int
    ) -> None:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        master = base64.urlsafe_b64encode(os.urandom(32)).rstrip(b"=")
        flags = ["--db", postgres.create()] if postgres else []
        programs = build.resolve() / "bin"
        self.replicas = [Replica(programs, root / f"r{n}", master, flags) for n in range(replicas)]
        for replica in self.replicas:
            stack.callback(replica.kill)
            replica.start()
        self.admin, self.harness = (
            (self.replicas[0].home / f"keys/{name}.key").read_text().strip()
            for name in ("admin", "harness")
        )
