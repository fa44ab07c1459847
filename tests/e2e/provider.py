"""A real OpenID Connect provider, through provider.js, and a user who signs in to it."""

import json
import subprocess
import time
import urllib.request
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from support import PATIENCE, encode


class Provider:
    """It has the keys "rsa" and "ec", which are published, and "next", which is not."""

    def __init__(self):
        self.process = subprocess.Popen(
            ["node", Path(__file__).with_suffix(".js")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = json.loads(self.process.stdout.readline())
        self.rsa = self.ask("makeKey", "rsa", "rsa", {"modulusLength": 2048})
        self.ask("makeKey", "next", "rsa", {"modulusLength": 2048})
        self.ec = self.ask("makeKey", "ec", "ec", {"namedCurve": "P-256"})

    def close(self):
        self.process.communicate(timeout=PATIENCE)

    def ask(self, *step):
        print(json.dumps(step), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def answer_with(self, path, document):
        self.ask("fault", path, {"status": 200, "body": json.dumps(document)})

    def sign_in(self, user="alice", client="remit"):
        """Goes through the authorization code flow, and returns the ID token."""
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        opener = urllib.request.build_opener(*handlers)

        def visit(url, form=None, headers={}):
            request = urllib.request.Request(url, form and urlencode(form).encode(), headers)
            with opener.open(request, timeout=PATIENCE) as response:
                return response.url, response.read()

        back = {"redirect_uri": f"{self.url}/back"}
        query = {"client_id": client, "response_type": "code", "scope": "openid email", **back}
        page, _ = visit(f"{self.url}/auth?{urlencode(query)}")
        page, _ = visit(page, {"prompt": "login", "login": user, "password": "any"})
        page, _ = visit(page, {"prompt": "consent"})
        (code,) = parse_qs(urlsplit(page).query)["code"]
        secret = {"Authorization": "Basic " + b64encode(f"{client}:secret".encode()).decode()}
        form = {"grant_type": "authorization_code", "code": code, **back}
        return json.loads(visit(f"{self.url}/token", form, secret)[1])["id_token"]

    def craft(self, header={}, key="rsa", **claims):
        """A token that is sound but for the changes, where None takes a field out."""
        header = {"alg": "RS256", "kid": key, **header}
        claims = {
            "iss": self.url,
            "aud": "remit",
            "sub": "alice",
            "exp": time.time() + 3600,
            **claims,
        }
        parts = [{k: v for k, v in part.items() if v is not None} for part in (header, claims)]
        signed = ".".join(encode(json.dumps(part).encode()) for part in parts)
        algorithm = header["alg"] if header["alg"][:2] in ("RS", "PS", "ES") else "RS256"
        return f"{signed}.{self.ask('sign', key, signed, algorithm)}"

    def identity(self, require=None, **fields):
        """A client's `identity`, by default for everyone who signs in here."""
        require = {"sub": "*"} if require is None else require
        return {"issuer": self.url, "audience": "remit", "require": require, **fields}

    def add_client(self, service, name, role, require=None, policy=None, **fields):
        """Adds a client for the group of its own name, unless `require` says otherwise."""
        identity = self.identity(require or {"groups": name}, **fields)
        body = {"name": name, "role": role, "policy": policy, "identity": identity}
        return service.call("POST", "/v1/clients", body, key=service.world.key()).expect(201)


@pytest.fixture(scope="module")
def running():
    with closing(Provider()) as started:
        yield started


@pytest.fixture
def provider(running):
    running.ask("mend")
    running.ask("publish", ["rsa", "ec"])
    return running
