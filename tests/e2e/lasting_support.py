"""Calls into a token's lasting sandbox."""

import os
from contextlib import suppress

from sandbox_support import descendants
from support import wait_until

ALIVE = "sleep 1000 & until pgrep -x sleep >/dev/null; do :; done"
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


def followed_copy(box):
    """Where the home's one supervisor keeps its token. A new one is written beside it."""
    paths = box.home.glob("tokens/.scratch/*/token-*")
    (path,) = (path for path in paths if path.name.removeprefix("token-").isdigit())
    return path


def supervisor_of(box):
    return int(followed_copy(box).name.removeprefix("token-"))


def processes_of(box):
    found = [os.pidfd_open(supervisor_of(box))]
    for pid in descendants(supervisor_of(box)):
        with suppress(ProcessLookupError):
            found.append(os.pidfd_open(pid))
    return found


def await_no_sandbox(box):
    wait_until(lambda: sandbox_sockets(box) == [])
