"""People who sign in at the real provider: with `remit login`, and in the console."""

import json
import re
import urllib.request
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
import provider as openid
from support import PATIENCE

running = openid.running

GROUPS = {"alice": ["eng"], "carol": ["eng"], "bob": ["leads"], "dana": ["eng", "leads"]}
ANYTHING = {"users": ["*"], "allow": "*"}
DEVICE = "/device/auth"
METADATA = "/.well-known/openid-configuration"


@pytest.fixture
def provider(running):
    running.ask("mend")
    publish(running)
    running.ask("edit", DEVICE, {"interval": 1})
    for path in (DEVICE, "/token", "/token/revocation"):
        running.ask("takeForms", path)
    return running


def publish(provider, **settings):
    provider.ask("publish", ["rsa"], {"groups": GROUPS, **settings})


def admit(service, provider, name, role, group, **fields):
    """Adds a client for the people of a group."""
    identity = {"issuer": provider.url, "audience": "people", "require": {"groups": group}}
    identity.update(fields.pop("identity", {}))
    if role == "harness":
        fields.setdefault("policy", ANYTHING)
    body = {"name": name, "role": role, "identity": identity, **fields}
    service.call("POST", "/v1/clients", body, key=service.world.key()).expect(201)


def answer_device(page, user, refuses=False):
    """Does what a person does at the page that `remit login` shows."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    opener = urllib.request.build_opener(*handlers)

    def visit(url, **form):
        with opener.open(url, urlencode(form).encode() or None, PATIENCE) as response:
            return response.url, response.read().decode()

    (code,) = parse_qs(urlsplit(page).query)["user_code"]
    device = page.partition("?")[0]
    xsrf = re.search(r'name="xsrf" value="(\w+)"', visit(device)[1])[1]
    choice = {"abort" if refuses else "confirm": "yes"}
    page, _ = visit(device, xsrf=xsrf, user_code=code, **choice)
    if not refuses:
        page, _ = visit(page, prompt="login", login=user, password="any")
        assert "Sign-in Success" in visit(page, prompt="consent")[1]


class Laptop:
    """A home of a person's own. Only `log_in` is told where the service is."""

    def __init__(self, world, name, **env):
        self.world, self.name, self.home = world, name, world.root / name
        self.env = {"REMIT_HOME": self.home}
        self.login_env = {"REMIT_URL": world.services[-1].url, **env}
        self.file = self.home / "login/login.json"

    def remit(self, *arguments, env={}, **options):
        return self.world.remit(*arguments, env={**self.env, **env}, **options)

    def log_in(self, *flags, status=0, answer=answer_device):
        """Returns all that it printed. `answer` gets the page and the user."""
        env = {**self.env, **self.login_env}
        with self.world.background("remit", "login", *flags, env=env) as login:
            said = ""
            while not (found := re.search(r"open (\S+)\n", said)):
                line = login.stderr.readline()
                assert line, said
                said += line
            answer(found[1], self.name)
            said += login.stderr.read() + login.stdout.read()
            assert login.wait(PATIENCE) == status, said
        return said

    def mint(self, **options):
        """Returns the grant, as the service has it."""
        self.remit("mint", "--task", "t", "--read", ".", **options)
        return self.world.services[-1].grants()[0]

    def saved(self):
        return json.loads(self.file.read_text())

    def edit(self, **fields):
        self.file.write_text(json.dumps({**self.saved(), **fields}))

    def expire(self):
        self.edit(refresh_at=0, expires_at=0)


def sign_in_at_provider(tab, user):
    """From the console's sign-in page."""
    tab.ask("click", "button:has-text('Sign in with')")
    tab.ask("fill", "[name=login]", user)
    tab.ask("fill", "[name=password]", "any")
    tab.ask("click", "button:text-is('Sign-in')")
    tab.ask("click", "button:text-is('Continue')")
