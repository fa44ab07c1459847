"""Calls into a token's lasting sandbox."""

import os
import socket

from sandbox_support import descendants
from support import wait_until

# Serves the working directory inside, and returns once it listens.
SERVER = """python3 -m http.server {port} --bind 127.0.0.1 &
    until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.02; done"""


def keep(box, token, line, *flags, **options):
    command = ("run", "--keep", *flags, "--", "bash", "--norc", "-c", line)
    return box.remit(*command, token=token, **options)


def grant_id(box, token):
    return box.inspect(token)["id"]


def renew(box, token, *flags, **options):
    """Without the CLI's own word to the sandbox, as a harness that speaks HTTP would."""
    elsewhere = {
        "REMIT_HOME": box.root / "no-home",
        "REMIT_URL": box.service.url,
        "REMIT_KEY_FILE": box.home / "keys/harness.key",
    }
    scope = ("--exec", "*", *flags)
    return box.mint("--renews", grant_id(box, token), *scope, env=elsewhere, **options)


def put_token(box, token, name="token"):
    os.replace(box.write(f"{name}.new", token), box.root / name)
    box.hand_over()
    return box.root / name


def sandbox_sockets(box):
    return list(box.home.glob("tokens/.scratch/*/sandbox"))


def supervisor_of(box):
    """The id of the one lasting supervisor that the home has."""
    (path,) = box.home.glob("tokens/.scratch/*/token-*")
    return int(path.name.removeprefix("token-"))


def processes_of(box):
    return [os.pidfd_open(pid) for pid in (supervisor_of(box), *descendants(supervisor_of(box)))]


def await_no_sandbox(box):
    wait_until(lambda: sandbox_sockets(box) == [])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
