"""A receiver of webhooks on loopback, which verifies them with no code of Remit's."""

import base64
import hmac
import json
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wait_until


def sign(secret, message_id, timestamp, body):
    key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    tag = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(tag).decode()


def home_secret(home):
    return (home / "keys/webhook.secret").read_text().strip()


@dataclass
class Delivery:
    path: str
    headers: Message
    body: bytes
    time: float

    def __post_init__(self):
        self.id, self.sent_at = self.headers["webhook-id"], int(self.headers["webhook-timestamp"])
        self.json = json.loads(self.body)
        self.type, self.data = self.json["type"], self.json["data"]

    def is_signed_by(self, *secrets):
        wanted = [sign(secret, self.id, self.sent_at, self.body) for secret in secrets]
        return self.headers["webhook-signature"].split(" ") == wanted


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        delivery = Delivery(self.path, self.headers, body, time.time())
        answer = self.server.answer
        self.server.deliveries.append(delivery)
        status, headers, chunks = answer(delivery)
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


def reply(status=204, headers=None, chunks=()):
    return status, headers or {}, chunks


class Receiver(ThreadingHTTPServer):
    """Use it in a `with`. `answer` takes a Delivery, and returns what `reply` makes."""

    def __init__(self, pair=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if pair:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pair.cert, pair.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if pair else ''}://127.0.0.1:{self.server_port}/hook/private@path"
        self.deliveries = []
        self.answer = lambda _: reply()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def hang(self, _):
        """An `answer` that does not come."""
        self.closing.wait()
        return reply(500)

    def find(self, kind, **data):
        return [d for d in self.deliveries if d.type == kind and data.items() <= d.data.items()]

    def expect(self, kind, count=1, **data):
        """Waits for that many deliveries of this type and data, and returns the last of them."""
        wait_until(lambda: len(self.find(kind, **data)) >= count)
        return self.find(kind, **data)[count - 1]
