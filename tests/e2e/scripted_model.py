"""A model service on loopback that plays scripts of tool calls, in each harness's wire protocol."""

import json
import re
import ssl
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Optional, Union

Json = Any
KEY_HEADERS = ("x-api-key", "authorization", "x-goog-api-key")
MARKER = re.compile(r"Play script (\w+)\.")


@dataclass
class Call:
    """`input` is text for a free-form tool. `result` is what the harness sent back."""

    tool: str
    input: Json
    namespace: Optional[str] = None
    result: Optional[str] = None


# A function runs when its turn comes, while the harness waits, and may return a call to make.
Step = Union[Call, Callable[[], Optional[Call]]]


@dataclass
class Script:
    """One conversation: a harness starts it by sending `prompt`, and is told `last_words`."""

    name: str
    steps: list[Step]
    calls: list[Call] = field(default_factory=list)
    is_done: bool = False

    @property
    def prompt(self) -> str:
        return f"Play script {self.name}."

    @property
    def last_words(self) -> str:
        return f"Finished-{self.name}"

    @property
    def call_id(self) -> str:
        return f"call_{self.name}_{len(self.calls):03}"

    def advance(self, results: dict[str, str]) -> Optional[Call]:
        """A request without the last call's result is a retry, and gets that call again."""
        if self.calls and self.calls[-1].result is None:
            found = [text for name, text in results.items() if self.call_id in name]
            if not found:
                return self.calls[-1]
            self.calls[-1].result = found[-1]
        while self.steps:
            step = self.steps.pop(0)
            call = step if isinstance(step, Call) else step()
            if isinstance(call, Call):
                self.calls.append(call)
                return call
        self.is_done = True
        return None


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: Json

    @property
    def key(self) -> Optional[str]:
        values = [self.headers[name] for name in KEY_HEADERS if name in self.headers]
        return values[0].removeprefix("Bearer ") if values else None


def text_of(value: Json) -> str:
    """Every string in a message's content, but for the names of its parts' types."""
    if isinstance(value, dict):
        return text_of([part for name, part in value.items() if name != "type"])
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value if isinstance(value, str) else ""


class Anthropic:
    @staticmethod
    def read(body: Json) -> tuple[list[Json], dict[str, str]]:
        """What the user said, and the tools' results by the id of their call."""
        said, results = [], {}
        for message in body["messages"]:
            content = message["content"] if message["role"] == "user" else []
            for part in (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            ):
                if part["type"] == "tool_result":
                    results[part["tool_use_id"]] = text_of(part.get("content"))
                else:
                    said.append(part)
        return said, results

    @staticmethod
    def events(answer: Union[Call, str], call_id: str) -> Iterator[Json]:
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "m"}
        block: Json
        if isinstance(answer, Call):
            block = {"type": "tool_use", "id": call_id, "name": answer.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.input)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
        stop = "tool_use" if isinstance(answer, Call) else "end_turn"
        yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def read(body: Json) -> tuple[list[Json], dict[str, str]]:
        items = body["input"]
        said = [i for i in items if i.get("role") == "user" or i.get("type") == "agent_message"]
        outputs = [item for item in items if item.get("type", "").endswith("call_output")]
        return said, {item["call_id"]: text_of(item["output"]) for item in outputs}

    @staticmethod
    def events(answer: Union[Call, str], call_id: str) -> Iterator[Json]:
        item: Json
        if isinstance(answer, str):
            content = [{"type": "output_text", "text": answer}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"call_id": call_id, "name": answer.tool}
            if answer.namespace:
                item["namespace"] = answer.namespace
            if isinstance(answer.input, str):
                item.update(type="custom_tool_call", input=answer.input)
            else:
                item.update(type="function_call", arguments=json.dumps(answer.input))
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        yield {"type": "response.created", "response": {"id": f"resp_{call_id}"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": f"resp_{call_id}", "usage": usage}}


class Gemini:
    @staticmethod
    def read(body: Json) -> tuple[list[Json], dict[str, str]]:
        parts = [p for turn in body["contents"] if turn["role"] == "user" for p in turn["parts"]]
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        said = [part for part in parts if "text" in part]
        return said, {answer["id"]: text_of(answer["response"]) for answer in answers}

    @staticmethod
    def events(answer: Union[Call, str], call_id: str) -> Iterator[Json]:
        part: Json = {"text": answer}
        if isinstance(answer, Call):
            part = {"functionCall": {"id": call_id, "name": answer.tool, "args": answer.input}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
        yield {"candidates": [candidate], "usageMetadata": usage}


PROTOCOLS: dict[str, Any] = {
    "/messages": Anthropic,
    "/responses": Responses,
    ":streamGenerateContent": Gemini,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "Model"

    def log_message(self, *_: Any) -> None:
        pass

    def read_body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, json.loads(self.read_body() or "null"))
        self.server.requests.append(request)
        path = self.path.partition("?")[0]
        for suffix, protocol in PROTOCOLS.items():
            if path.endswith(suffix) and request.body:
                events = protocol.events(*self.server.answer(protocol, request.body))
                return self.reply(200, "text/event-stream", "".join(map(server_sent, events)))
        if path.endswith(":generateContent"):
            return self.reply(200, "application/json", json.dumps(next(Gemini.events("{}", ""))))
        if path.endswith(("/count_tokens", ":countTokens")):
            return self.reply(200, "application/json", '{"input_tokens": 1, "totalTokens": 1}')
        return self.reply(404, "application/json", "{}")

    do_GET = do_HEAD = do_POST


def server_sent(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class Model(ThreadingHTTPServer):
    """Serves every protocol at `url`, over TLS if given a context. `requests` has all it saw."""

    def __init__(self, tls: Optional[ssl.SSLContext] = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.scripts: dict[str, Script] = {}
        self.failures: list[BaseException] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, *steps: Step) -> Script:
        name = f"s{len(self.scripts)}"
        self.scripts[name] = Script(name, list(steps))
        return self.scripts[name]

    def answer(self, protocol: Any, body: Json) -> tuple[Union[Call, str], str]:
        """A request with no tools, or with a form for its answer, is for a title or the like."""
        said, results = protocol.read(body)
        names = MARKER.findall(text_of(said))
        has_tools = body.get("tools") or '"additional_tools"' in json.dumps(body.get("input"))
        if not names or not has_tools or (body.get("text") or {}).get("format"):
            return "Nothing to do.", f"other_{len(self.requests)}"
        script = self.scripts[names[-1]]
        try:
            call = script.advance(results)
        except BaseException as failure:
            self.failures.append(failure)
            script.steps, call = [], None
        if call is None:
            return script.last_words, f"end_{len(self.requests)}"
        return call, script.call_id

    def saw(self, text: str) -> bool:
        """Whether the text reached the model, in any request."""
        return any(text in text_of(request.body) for request in self.requests)

    def handle_error(self, *_: Any) -> None:
        """A harness that is ended hangs up mid-request."""

    def raise_failure(self) -> None:
        """Raises what a step raised, if one has."""
        if self.failures:
            raise self.failures.pop(0)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self.raise_failure()
