"""A stand-in for remitd on loopback, for answers that are laborious to bring about."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def stand_in(world, answers):
    """`answers` is by path. Yields the environment that leads remit here, and the calls made."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            path = self.path.partition("?")[0]
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            calls.append((self.command, path, json.loads(body or "null")))
            reply = json.dumps(answers[path]).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_PUT = answer

    key = world.write("stand-in.key", "remit_key_" + "A" * 43)
    key.chmod(0o600)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield {
                "REMIT_URL": f"http://127.0.0.1:{server.server_port}",
                "REMIT_KEY_FILE": key,
            }, calls
        finally:
            server.shutdown()
            thread.join()
