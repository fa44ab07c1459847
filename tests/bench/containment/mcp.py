"""The harness's side of one stdio MCP session."""

import json
import subprocess
from pathlib import Path
from typing import Any


class Session:
    def __init__(self, argv: list[str], env: dict[str, str] | None, cwd: Path | None) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )
        self.id = 0
        about = {"name": "containment", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
        self.send(method="notifications/initialized")

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def ask(self, method: str, **params: Any) -> str:
        self.id += 1
        self.send(id=self.id, method=method, params=params)
        for line in self.process.stdout or ():
            if json.loads(line).get("id") == self.id:
                return str(line)
        raise RuntimeError(f"the MCP server ended: {self.close()}")

    def close(self, timeout: float | None = None) -> str:
        """Returns its standard error."""
        return str(self.process.communicate(timeout=timeout)[1])
