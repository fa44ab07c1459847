"""A client that speaks to `remit mcp` line by line, with the mock server behind it."""

import itertools
import json
import queue
import subprocess
import threading

from support import PATIENCE, SANITIZER_REPORT, SOURCE

PEERS = SOURCE / "tests/peers"
MOCK = ["--server-read", PEERS / "mcp_mock.py", "--", "python3", PEERS / "mcp_mock.py"]
MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}


def refusal(result):
    """Checks that a tool's result is a denial, and returns its text."""
    assert result["isError"] is True, result
    return result["content"][0]["text"]


class Proxy:
    def __init__(self, world, *arguments, env=None, command=("remit", "mcp", "--name", "m")):
        self.errors = world.root / f"proxy-{id(self)}.log"
        with self.errors.open("wb") as errors:
            self.process = subprocess.Popen(
                list(map(str, [*command, *arguments])),
                env=world.environment(env),
                cwd=world.app,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        self.ids = itertools.count(1)
        self.lines = queue.Queue()
        self.others = []
        self.reader = threading.Thread(target=self.read_all)
        self.reader.start()

    def read_all(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(b"null")

    def write(self, data):
        self.process.stdin.write(data + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def receive(self):
        """None once the proxy has closed its output."""
        return json.loads(self.lines.get(timeout=PATIENCE))

    def answer_to(self, id):
        while "method" in (message := self.receive()) or message.get("id") != id:
            self.others.append(message)
        return message

    def start(self, method, **params):
        id = next(self.ids)
        self.send(id=id, method=method, params=params)
        return id

    def request(self, method, **params):
        return self.answer_to(self.start(method, **params))

    def call(self, tool="do", **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)["result"]

    def seen(self):
        """What reached the server before this call."""
        return [json.loads(line) for line in self.call(seen=1)["seen"][:-1]]

    def tools(self):
        answer = self.request("tools/list")
        assert "result" in answer, answer
        first = answer["result"]
        rest = self.request("tools/list", cursor=first["nextCursor"])["result"]
        return [tool["name"] for tool in first["tools"] + rest["tools"]]

    def close(self):
        """Returns the exit status."""
        self.process.stdin.close()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.reader.join()
            self.process.stdout.close()
        assert not SANITIZER_REPORT.search(self.errors.read_text()), self.errors.read_text()
        return self.process.returncode
