#!/usr/bin/python3
"""harness.c again, with no Remit library: plain HTTP mints, and pymacaroons narrows.

    REMIT_URL=... REMIT_KEY_FILE=... harness.py USER TASK PROJECT COMMAND...
"""

import json
import os
import secrets
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pymacaroons import Macaroon


def post(path: str, body: Mapping[str, object]) -> dict[str, str]:
    key = Path(os.environ["REMIT_KEY_FILE"]).read_text(encoding="utf-8-sig").strip()
    request = urllib.request.Request(
        os.environ["REMIT_URL"].rstrip("/") + path,
        data=json.dumps(body).encode(),
        headers={
            "Authorization": f"Bearer {key}",
            "Content-Type": "application/json",
            "Idempotency-Key": secrets.token_hex(16),
        },
    )
    # A proxy named in the environment would see the key.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=30) as response:
        answer: dict[str, str] = json.load(response)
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
    return post("/v1/grants", body)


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
        print(f"grant {grant['id']}", flush=True)
        run_as("coder", grant["token"], command)
        run_as("reviewer", narrow(grant["token"], project), command)
        post("/v1/revocations", {"grant": grant["id"]})
    except urllib.error.HTTPError as refusal:
        print(f"harness: {json.load(refusal)['detail']}", file=sys.stderr)
        return 1
    except OSError as failure:
        print(f"harness: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
