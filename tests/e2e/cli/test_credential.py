"""`remit credential`: what it stores, shows and refuses."""

import json
import os
import pty
import stat
import subprocess
import termios

import pytest
from support import PATIENCE, json_lines, wait_until

SECRET = "made-up-secret-0123"
HOST = ["--host", "api.example.com"]
BEARER = ["--header", "Authorization: Bearer {}"]
ADD = ["credential", "add", "forge"]


def stored(world, name="forge"):
    settings, source = (world.home / f"credentials/{name}.credential").read_text().split("\n", 1)
    return json.loads(settings), source


def listed(world):
    return json_lines(world.remit("credential", "list", "--json").stdout)


def add_bytes(world, data):
    command = f"remit credential add forge --host a.test --basic me <{world.write('typed', data)}"
    return world.run("sh", "-c", command, status=None)


def test_the_list_is_sorted_by_name(bare):
    for name in "dagcfbhe":
        bare.remit("credential", "add", name, *HOST, *BEARER, stdin=SECRET)
    assert [row["name"] for row in listed(bare)] == list("abcdefgh")


def test_add_list_replace_and_remove(bare):
    assert listed(bare) == []
    hosts = ["--host", "API.example.com.", "--host", "*.b.test:8443", "--host", "https://[::1]:9/"]
    added = bare.remit(*ADD, *hosts, *BEARER, "--env", "FORGE_TOKEN", stdin=SECRET)
    assert added.stdout + added.stderr == ""
    bare.remit("credential", "add", "git", *HOST, "--basic=me", "--from-command", f"echo {SECRET}")
    forge = dict(name="forge", header="Authorization", env="FORGE_TOKEN", source="stored")
    git = dict(name="git", hosts=["api.example.com:443"], header="Authorization", source="command")
    forge["hosts"] = ["api.example.com:443", "*.b.test:8443", "[::1]:9"]
    assert listed(bare) == [forge, git]
    table = bare.remit("credential").stdout
    assert "FORGE_TOKEN" in table and "command" in table and SECRET not in table
    paths = [bare.home / "credentials", bare.home / "credentials/forge.credential"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600]

    bare.remit(*ADD, *HOST, "--header", "X-Key:{}", "--from-env", "KEY", env={"KEY": "the-second"})
    assert stored(bare)[1] == "the-second" and listed(bare)[0]["header"] == "X-Key"
    bare.remit("credential", "remove", "forge")
    assert listed(bare) == [git]
    assert "no credential forge" in bare.remit("credential", "remove", "forge", status=1).stderr


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "\n \t{} \n\n"])
def test_what_an_editor_puts_around_the_secret_is_dropped(bare, form):
    assert add_bytes(bare, form.format(SECRET)).returncode == 0 and stored(bare)[1] == SECRET


@pytest.mark.parametrize(
    "data, expected",
    [
        (" \n", "empty"),
        (f"{SECRET}\nuser: me\n", "more than one line"),
        (f"{SECRET}\rX-Other: 1", "control"),
        (f"{SECRET}\0", "control"),
        (f"{SECRET}\xa0", "invisible"),
        (f"{SECRET}\u200b", "invisible"),
        (f"\x1b[200~{SECRET}\x1b[201~", "control"),
        (f"{SECRET}é".encode("latin-1"), "UTF-8"),
        (SECRET.encode("utf-16"), "UTF-16"),
        (SECRET * 1000, "16 KiB"),
    ],
    ids=lambda value: ascii(value)[-16:],
)
def test_a_secret_that_no_header_could_carry_is_refused_and_not_quoted(bare, data, expected):
    result = add_bytes(bare, data)
    assert result.returncode == 2 and expected in result.stderr and SECRET not in result.stderr
    assert listed(bare) == []


@pytest.mark.parametrize(
    "typed, expected",
    [
        (f'"{SECRET}"', "quotes"),
        (f"'{SECRET}'", "quotes"),
        (f"Bearer {SECRET}", "already"),
        ("short", "not removed from responses"),
    ],
)
def test_a_likely_slip_is_stored_with_a_warning(bare, typed, expected):
    warning = bare.remit(*ADD, *HOST, *BEARER, stdin=typed).stderr
    assert expected in warning and SECRET not in warning and stored(bare)[1] == typed


def add_at_terminal(world, typed):
    """Returns the exit status, and what the terminal showed."""
    outer, inner = pty.openpty()
    options = dict(stdin=inner, stderr=inner, start_new_session=True, env=world.environment())
    with subprocess.Popen(["remit", *ADD, *HOST, *BEARER], **options) as process:
        wait_until(lambda: not termios.tcgetattr(inner)[3] & termios.ECHO)
        os.write(outer, f"{typed}\r".encode())
        process.wait(PATIENCE)
    os.write(inner, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(outer, 1000)
    os.close(outer)
    os.close(inner)
    return process.returncode, shown.decode().removesuffix("end").strip()


def test_a_terminal_neither_shows_the_secret_nor_cuts_it_short(bare):
    assert add_at_terminal(bare, SECRET) == (0, "Secret:")
    status, shown = add_at_terminal(bare, "a" * 5000)
    assert status == 2 and "pipe" in shown and stored(bare)[1] == SECRET


@pytest.mark.parametrize(
    "flags, expected",
    [
        (BEARER, "--host"),
        (["--host", "*", *BEARER], "hosts that it names"),
        (["--host", "https://a.test/v1", *BEARER], "host alone"),
        (["--host", f"https://me:{SECRET}@a.test", *BEARER], "host alone"),
        (HOST, "either --header"),
        ([*HOST, *BEARER, "--basic", "me"], "either --header"),
        ([*HOST, "--basic", f"me:{SECRET}"], "name alone"),
        ([*HOST, "--header", f"Authorization: Bearer {SECRET}"], "one {}"),
        ([*HOST, "--header", "Bearer {}"], "one {}"),
        ([*HOST, "--header", "A: {} {}"], "one {}"),
        ([*HOST, "--header", "A: {}\r\nB: c"], "control"),
        ([*HOST, "--header", "host: {}"], "itself"),
        ([*HOST, "--header", "X-Forwarded-Host: {}"], "override"),
        ([*HOST, *BEARER, "--env", "REMIT_TOKEN"], "itself"),
        ([*HOST, *BEARER, "--env", f"KEY={SECRET}"], "--env"),
        ([*HOST, *BEARER, "--from-env", SECRET], "--from-env"),
        ([*HOST, *BEARER, "--from-env", SECRET.replace("-", "_")], "without $"),
        ([*HOST, *BEARER, "--from-env", "HOME", "--from-command", "true"], "either --from-env"),
        ([*HOST, *BEARER, "--from-command", " "], "either --from-env"),
        ([*HOST, *BEARER, SECRET], "never the secret"),
    ],
)
def test_bad_flags_store_nothing_and_quote_no_secret(bare, flags, expected):
    message = bare.remit(*ADD, *flags, stdin=SECRET, status=2).stderr
    assert expected in message and "0123" not in message and listed(bare) == []


@pytest.mark.parametrize("name", ["../keys/admin", "a/b", "", "*", "a" * 300], ids=range(5))
def test_a_name_cannot_leave_the_directory(bare, name):
    for words in (["add", name, *HOST, *BEARER], ["remove", name]):
        assert "name" in bare.remit("credential", *words, stdin=SECRET, status=2).stderr
    assert list(bare.root.rglob("*.credential")) == []


def test_a_command_keeps_no_directory_of_the_project_in_its_path(bare):
    path = f"{bare.app}/.venv/bin:bin:{bare.env['PATH']}"
    bare.remit(*ADD, *HOST, *BEARER, "--from-command", "pass show forge", env={"PATH": path})
    settings, source = stored(bare)
    assert settings["search_path"] == bare.env["PATH"] and source == "pass show forge"


def test_a_damaged_file_is_named_but_not_quoted_and_can_be_removed(bare):
    bare.write("state/credentials/forge.credential", SECRET)
    message = bare.remit("credential", "list", status=2).stderr
    assert "forge.credential is damaged" in message and SECRET not in message
    bare.remit("credential", "remove", "forge")
    assert listed(bare) == []


def test_a_token_grants_it_by_name_and_cannot_read_its_file(world):
    world.remit(*ADD, *HOST, *BEARER, stdin=SECRET)
    token = world.mint("--credential", "forge", "--read", world.root)
    assert [world.verdict(token, "credential", name) for name in ("forge", "b")] == ["ok", "denied"]
    assert world.verdict(token, "read", world.home / "credentials/forge.credential") == "denied"
