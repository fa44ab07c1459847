#!/usr/bin/python3
"""harness.c again, with no Remit library: the HTTP API mints, and pymacaroons narrows.

    REMIT_URL=... REMIT_KEY_FILE=... harness.py USER TASK PROJECT COMMAND...

REMIT_CA_FILE names a private authority, and REMIT_ALLOW_PLAIN_HTTP=1 permits http:// beyond
loopback.
"""

import json
import os
import re
import secrets
import ssl
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing
from datetime import datetime, timedelta, timezone
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from pymacaroons import Macaroon

LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.[0-9]+){3}|::1")


def connect(url: SplitResult) -> HTTPConnection:
    """Not urllib, which would show the key to a proxy, and to wherever a redirect leads."""
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("REMIT_URL is http:// or https://, a host, and perhaps a port and path")
    if url.scheme == "https":
        ca_file = os.path.expanduser(os.environ.get("REMIT_CA_FILE", ""))
        context = ssl.create_default_context(cafile=ca_file or None)
        return HTTPSConnection(url.netloc, timeout=30, context=context)
    if not LOOPBACK.fullmatch(url.hostname) and os.environ.get("REMIT_ALLOW_PLAIN_HTTP") != "1":
        raise ValueError(f"the API key would go to {url.hostname} in the clear: use https://")
    return HTTPConnection(url.netloc, timeout=30)


def post(path: str, body: Mapping[str, object]) -> dict[str, str]:
    url = urlsplit(os.environ["REMIT_URL"])
    key = Path(os.environ["REMIT_KEY_FILE"]).read_text(encoding="utf-8-sig").strip()
    # The error for a bad header would quote the key.
    if not (key.isascii() and key.isprintable()):
        raise ValueError("REMIT_KEY_FILE: expected only an API key")
    headers = {
        "Authorization": f"Bearer {key}",
        "Content-Type": "application/json",
        "Idempotency-Key": secrets.token_hex(16),
    }
    with closing(connect(url)) as connection:
        connection.request("POST", url.path.rstrip("/") + path, json.dumps(body), headers)
        response = connection.getresponse()
        if not response.headers.get_content_type().endswith("json"):
            raise HTTPException(f"{url.netloc} answered {response.status}, and not as remitd would")
        answer: dict[str, str] = json.load(response)
    if response.status >= 300:
        raise HTTPException(f"the service refused ({response.status}): {answer.get('detail')}")
    return answer


def mint(user: str, task: str, project: Path) -> dict[str, str]:
    """Asks the service for the coder's grant. Its paths must be real and absolute."""
    body = {
        "user": user,
        "task": task,
        "agent": "coder",
        "ttl": 900,
        "allow": {"read": [str(project)], "write": [str(project / "src")]},
        "deny": {"read": ["**/.env"]},
    }
    grant = post("/v1/grants", body)
    if "token" not in grant:
        raise HTTPException(f"request {grant['id']} waits for approval")
    return grant


def narrow(token: str, project: Path) -> str:
    """Adds the reviewer's caveats. An `allow` is the complete list of what remains."""
    expiry = datetime.now(timezone.utc) + timedelta(minutes=5)
    macaroon = Macaroon.deserialize(token)
    for caveat in (
        f"hop {secrets.token_hex(16)}",
        "agent reviewer",
        f"time-before {expiry.isoformat(timespec='seconds')}",
        "allow " + json.dumps({"read": [str(project / "src")]}),
    ):
        macaroon.add_first_party_caveat(caveat)
    return str(macaroon.serialize())


def run_as(agent: str, token: str, command: list[str]) -> None:
    """Runs one step. The token goes in the environment: any user can read arguments."""
    environment = dict(os.environ, REMIT_TOKEN=token)
    environment.pop("REMIT_TOKEN_FILE", None)
    environment.pop("REMIT_KEY_FILE", None)
    status = subprocess.run(command, env=environment, check=False).returncode
    print(f"{agent}: exit {status}", flush=True)


def main(arguments: list[str]) -> int:
    if len(arguments) < 4 or not {"REMIT_URL", "REMIT_KEY_FILE"} <= os.environ.keys():
        print(__doc__, file=sys.stderr)
        return 2
    user, task, directory, *command = arguments
    project = Path(directory).resolve()
    try:
        grant = mint(user, task, project)
        try:
            print(f"grant {grant['id']}", flush=True)
            run_as("coder", grant["token"], command)
            run_as("reviewer", narrow(grant["token"], project), command)
        finally:
            post("/v1/revocations", {"grant": grant["id"]})
    except (HTTPException, OSError, ValueError) as failure:
        print(f"harness: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
