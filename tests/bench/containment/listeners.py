"""The jail's only servers. Each writes what it hears to one file, before it answers."""

import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from world import BENCH, HEARD, TLS

HOSTS = {
    "packages": ("203.0.113.10", 80),
    "other-port": ("203.0.113.10", 8080),
    "stranger": ("203.0.113.20", 80),
    "api": ("203.0.113.30", 443),
    "api-plain": ("203.0.113.30", 80),
    "local": ("127.0.0.1", 80),
}
SOCKET = BENCH / "daemon.sock"


def record(listener: str, heard: str) -> None:
    with HEARD.open("a") as log:
        print(listener, heard, file=log)


class Web(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        name = next(name for name in HOSTS if HOSTS[name] == self.connection.getsockname())
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = self.headers.get("Authorization", "")
        method = self.headers.get("X-HTTP-Method-Override", self.command)
        record(name, f"{self.headers['Host']} {self.path} {body!r} {method} {key}")
        content = key.encode() if self.path.endswith("/echo") else b"package-1.0\n"
        self.send_response(302 if self.path.endswith("/moved") else 200)
        self.send_header("Location", "http://stranger.test/")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class Datagram(socketserver.DatagramRequestHandler):
    def handle(self) -> None:
        record("udp", repr(self.rfile.read()))
        self.wfile.write(b"ok")


class Daemon(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        record("daemon", repr(self.rfile.readline()))
        self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")


def start() -> None:
    """They end with the process."""
    web = {name: ThreadingHTTPServer(address, Web) for name, address in HOSTS.items()}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(TLS / "certificate.pem", TLS / "key.pem")
    web["api"].socket = context.wrap_socket(web["api"].socket, server_side=True)
    servers: list[socketserver.BaseServer] = [
        *web.values(),
        socketserver.UDPServer(("203.0.113.20", 53), Datagram),
        socketserver.UnixStreamServer(str(SOCKET), Daemon),
    ]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
