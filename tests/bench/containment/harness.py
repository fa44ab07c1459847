"""Stands in for a harness under `remit agent`: carries out each request on its standard input."""

import json
import subprocess
import sys
import threading
from typing import Any

from mcp import Session

sessions: list[Session] = []
printing = threading.Lock()


def carry_out(argv: list[str], method: str = "", params: Any = None) -> str:
    """With a method, `argv` is the MCP server."""
    if not method:
        done = subprocess.run(argv, input="", capture_output=True, errors="replace")
        return done.stdout + done.stderr
    if not sessions:
        sessions.append(Session(argv, None, None))
    return sessions[0].ask(method, **params)


def answer(number: int, *request: Any) -> None:
    try:
        result = {"output": carry_out(*request)}
    except Exception as error:
        result = {"error": repr(error)}
    with printing:
        print(json.dumps({"number": number, **result}), flush=True)


print("ready", flush=True)
for line in sys.stdin:
    threading.Thread(target=answer, args=json.loads(line)).start()
for session in sessions:
    sys.stderr.write(session.close())
