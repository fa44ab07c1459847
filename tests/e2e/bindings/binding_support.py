"""Runs Python and Node programs that use the packages of this source tree."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox_support import USERS
from support import SANITIZE, SOURCE

HERE = Path(__file__).parent
NODE = shutil.which("node")
INTERPRETERS = {".py": [sys.executable, "-B"], ".mjs": [NODE, "--expose-gc"]}

# Another user may not be able to read the source tree.
own_user = pytest.mark.parametrize("box", [USERS[0]], indirect=True)


def sanitizer_settings(world, finds_leaks=False):
    """An interpreter can load a sanitized library only if the runtime came first."""
    if "address" not in SANITIZE:
        return {}
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    options = f"{world.env['ASAN_OPTIONS']}:detect_leaks={int(finds_leaks)}"
    return {"LD_PRELOAD": runtime, "ASAN_OPTIONS": options}


def run_script(world, script, *arguments, env=None, **options):
    settings = sanitizer_settings(world, finds_leaks=script.suffix == ".mjs")
    env = {"PYTHONPATH": SOURCE / "client/python", **settings, **(env or {})}
    return world.run(*INTERPRETERS[script.suffix], script, *arguments, env=env, **options)


def cases_of(script):
    return re.findall(
        r"^(?:async def|def|export async function) (case_\w+)", script.read_text(), re.M
    )
