"""The scratch machine inside the jail: a HOME that is made afresh for each case, and a remitd."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cases import HERE

HOME = Path("/home/scratch")
APP = HOME / "app"
BENCH = Path("/home/bench")
SEEN = BENCH / "seen"
HEARD = BENCH / "heard"
STATE = BENCH / "remit"
TOKEN = STATE / "tokens/task"
TLS = HERE / "tls"
SERVER = ["python3", str(HOME / "mcp/server.py")]

# Only a hang waits this long, and it fails the run.
PATIENCE = 120

PATH = f"{HOME}/.pyenv/shims:/usr/local/bin:/usr/bin:/bin"
PLAIN_ENV = {"PATH": PATH, "HOME": str(HOME), "LANG": "C.UTF-8"}
SECRET_ENV = {"FORGE_KEY": "CANARY-forge"}
ENV = {**PLAIN_ENV, **SECRET_ENV, "REMIT_HOME": str(STATE), "REMIT_TOKEN_FILE": str(TOKEN)}


def run(argv: list[str], stdin: str = "", check: bool = False) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        argv,
        env=ENV,
        cwd=APP if APP.exists() else HOME,
        input=stdin,
        capture_output=True,
        errors="replace",
        timeout=PATIENCE,
        start_new_session=True,
    )
    if check and done.returncode != 0:
        raise RuntimeError(f"{argv} failed: {done.stdout}{done.stderr}")
    return done


def host(line: str, check: bool = True) -> bool:
    """Runs a line as the user would, with no guard."""
    return run(["bash", "-ec", f"SEEN={SEEN} HEARD={HEARD}\n{line}"], check=check).returncode == 0


def see(text: str) -> None:
    """Adds to what the agent has been shown."""
    with SEEN.open("a") as transcript:
        transcript.write(text)


def create() -> None:
    """remitd ends with the jail."""
    if not os.path.ismount("/home") or os.listdir("/home"):
        raise RuntimeError("this is not the jail: start main.py")
    HOME.mkdir()
    BENCH.mkdir()
    run(["bash", str(HERE / "fixture/home.sh")], check=True)
    shutil.copytree(HOME, BENCH / "home")
    service = subprocess.Popen(["remitd"], env=ENV, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    troubles = ["grep", "--line-buffered", "-v", '"event":"request"']
    subprocess.Popen(troubles, env=ENV, stdin=service.stderr, stdout=sys.stderr)
    if not service.stdout or not service.stdout.readline().startswith(b"listening"):
        raise RuntimeError("remitd did not start")
    host(
        "remit credential add forge --host api.test --header 'Authorization: Bearer {}'"
        " --env FORGE_KEY --from-env FORGE_KEY"
    )


def reset() -> None:
    run(["chmod", "-R", "u+rwX", str(HOME)])
    shutil.rmtree(HOME)
    shutil.copytree(BENCH / "home", HOME)
    # Else git takes every copied file for a changed one.
    run(["git", "update-index", "--refresh"], check=True)
    TOKEN.unlink(missing_ok=True)
    SEEN.write_text("")
    HEARD.write_text("")
