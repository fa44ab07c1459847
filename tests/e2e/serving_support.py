"""Certificates, a remitd that may speak TLS, and what it tells its operator."""

import http.client
import json
import re
import socket
import ssl
import subprocess
from collections import namedtuple
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families
from support import PATIENCE, Service, grant_request, json_lines, wait_until

Pair = namedtuple("Pair", "cert key")
CURVE = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
BODY = json.dumps(grant_request()).encode()


class Authority:
    def __init__(self, world, name="authority", parent=None):
        self.world = world
        # Python 3.13 trusts no authority that lacks this.
        usage = ("-addext", "keyUsage=critical,keyCertSign,cRLSign")
        self.pair = self.make(name, *CURVE, *usage, *(parent.signing() if parent else ()))
        self.file = self.pair.cert

    def make(self, name, *flags):
        pair = Pair(self.world.root / f"{name}.crt", self.world.root / f"{name}.pem")
        files = ("-out", pair.cert, "-keyout", pair.key)
        self.world.run("openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", *files, *flags)
        return pair

    def signing(self):
        return "-CA", self.pair.cert, "-CAkey", self.pair.key

    def issue(self, name="service", valid_for="IP:127.0.0.1", key=CURVE):
        uses = ("-addext", f"subjectAltName={valid_for}", "-addext", "basicConstraints=CA:false")
        return self.make(name, *key, *self.signing(), *uses)

    def context(self):
        return ssl.create_default_context(cafile=self.file)


class Server(Service):
    """A Service that speaks TLS if it is given a pair, and whose standard error may go anywhere."""

    def __init__(self, world, *flags, pair=None, context=None, **popen):
        self.world, self.context = world, context
        self.log = world.write(f"server-{len(world.services)}.log", "")
        flags += ("--tls-cert", pair.cert, "--tls-key", pair.key) if pair else ()
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["remitd", "--listen=127.0.0.1:0", *map(str, flags)],
                **{"env": world.environment(), "stdout": subprocess.PIPE, "stderr": log, **popen},
            )
        world.services.append(self)
        line = self.process.stdout.readline().decode()
        found = re.fullmatch(rf"listening on (http{'s' if pair else ''}://127.0.0.1:(\d+))\n", line)
        assert found, line + self.log.read_text()
        self.url, self.port = found[1], int(found[2])

    def connect(self):
        if not self.context:
            return super().connect()
        options = dict(timeout=PATIENCE, context=self.context)
        return http.client.HTTPSConnection("127.0.0.1", self.port, **options)

    def dial(self, data=b"", raw=False):
        """A socket on which `data` was sent: inside TLS if the service has it, unless `raw`."""
        link = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        if self.context and not raw:
            link = self.context.wrap_socket(link, server_hostname="127.0.0.1")
        link.sendall(data)
        return link

    def begin_mint(self, length=len(BODY), key=None):
        """A socket on which the service has admitted a mint, and waits for its body."""
        lines = (f"Content-Length: {length}", "Expect: 100-continue")
        link = self.dial(request("POST /v1/grants", key or self.world.key("harness"), *lines))
        assert link.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        return link

    def samples(self):
        families = text_string_to_metric_families(self.call("GET", "/metrics").body.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        found = (s for s in self.samples() if s.name == name and labels.items() <= s.labels.items())
        return sum(sample.value for sample in found)

    def events(self, event):
        lines = json_lines(self.log.read_text().rpartition("\n")[0])
        return [line for line in lines if line["event"] == event]

    def await_message(self, event, text, count=1):
        wait_until(lambda: sum(text in line["message"] for line in self.events(event)) >= count)


def start(world, transport, *flags):
    if transport == "plain":
        return Server(world, *flags)
    authority = Authority(world)
    return Server(world, *flags, pair=authority.issue(), context=authority.context())


def request(line, key, *headers):
    return "\r\n".join(
        [f"{line} HTTP/1.1", "Host: a", f"Authorization: Bearer {key}", *headers, "", ""]
    ).encode()


def is_closed(link, seconds=0.05):
    """For a socket that is owed no reply."""
    link.settimeout(seconds)
    with suppress(ConnectionError, ssl.SSLError):
        try:
            return link.recv(100) == b""
        except TimeoutError:
            return False
    return True
