"""An HTTPS server on loopback that wants a secret, and tokens with a credential for it."""

import ssl
from contextlib import suppress

import pytest
from egress_support import Server, answer
from hosts_support import records
from serving_support import Authority
from support import wait_until

SECRET = "made-up-5f1c0e9a7b3d"
BEARER = ("--header", "Authorization: Bearer {}")
HOSTS = "api.test=127.0.0.1 other.test=127.0.0.1"


class TlsServer(Server):
    def __init__(self, pair, *arguments, **options):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(pair.cert, pair.key)
        super().__init__(*arguments, **options)

    def finish_request(self, connection, address):
        with suppress(ssl.SSLError, ConnectionError):
            with self.context.wrap_socket(connection, server_side=True) as secure:
                super().finish_request(secure, address)

    def values(self, name="Authorization"):
        return [seen.headers.get_all(name) for seen in self.seen]


class Site:
    """Only the supervisor can resolve its names, and only it trusts their authority."""

    def __init__(self, box):
        self.box, self.servers = box, []
        self.authority = Authority(box)
        self.pair = self.authority.issue("api", "DNS:api.test,DNS:other.test,DNS:localhost")
        self.env = {"SHIM_HOSTS": HOSTS, "SSL_CERT_FILE": self.authority.file}

    def serve(self, respond=lambda seen: answer(), pair=None, host="api.test", **options):
        server = TlsServer(pair or self.pair, respond, **options)
        server.host = f"{host}:{server.port}"
        server.url = f"https://{server.host}"
        self.servers.append(server)
        return server

    def register(self, server, *flags, name="key", secret=SECRET):
        flags = flags or (*BEARER, "--env", "API_KEY")
        self.box.remit("credential", "add", name, "--host", server.host, *flags, stdin=secret)

    def rules(self, server, *rules):
        """Each rule is "METHODS /PATH". The last one lets the name lead to loopback."""
        texts = [rule.replace(" ", f" {server.url}", 1) for rule in rules]
        texts.append(f"HEAD https://localhost:{server.port}/unused")
        return [word for text in texts for word in ("--http", text)]

    def grant(self, server, *rules, flags=()):
        scope = ("--write", ".", "--credential", "key", *self.rules(server, *rules))
        return self.box.grant(*scope, *flags)

    def inside(self, token, line, env=None, **options):
        result = self.box.inside(token, line, env={**self.env, **(env or {})}, **options)
        assert SECRET not in result.stdout + result.stderr
        return result

    def receipts(self, action, count):
        def found():
            return [
                one for one in records(self.box, "--type", "receipt") if one["action"] == action
            ]

        wait_until(lambda: len(found()) >= count)
        return found()


@pytest.fixture
def site(box):
    made = Site(box)
    yield made
    for server in made.servers:
        server.shutdown()
        server.server_close()
        server.held.close()
