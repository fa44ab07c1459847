"""A deny's exceptions, as a command in the sandbox meets them."""

import pytest
from sandbox_support import cannot_read, refused

DOTENV = ["--deny-read", "**/.env.*", "--except", "**/.env.example"]


def plant(box, *names):
    for name in names:
        box.write(f"user/app/{name}", f"{name}\n")
    box.hand_over()


def test_an_excepted_match_is_shown_and_the_others_are_not(box):
    plant(box, ".env.example", "src/.env.example", ".env.local", "conf/.env.local")
    (box.app / "conf/.env.example").symlink_to(".env.local")
    token = box.grant("--write", ".", *DOTENV)
    box.inside(token, "echo more >>.env.example")
    shown = box.inside(token, "cat .env.example src/.env.example").stdout
    assert shown == ".env.example\nmore\nsrc/.env.example\n"
    cannot_read(box, token, ".env.local", "conf/.env.example")
    refused(box, token, "rm .env.example && mv conf .env.example")
    assert (box.app / "conf/.env.local").exists()


@pytest.mark.parametrize(
    "denied, excepted",
    [("secrets", "secrets/a/public"), ("secrets", "**/public"), ("**/secrets", "**/a/public")],
)
def test_an_exception_is_shown_inside_a_hidden_directory(box, denied, excepted):
    plant(box, "secrets/key", "secrets/a/key", "secrets/a/public/note", "secrets/a/public/.env")
    (box.app / "secrets/a/public/out").symlink_to("../key")
    flags = ["--deny-read", denied, "--except", excepted, "--deny-read", "**/.env"]
    token = box.grant("--write", ".", *flags)
    assert box.inside(token, "cat secrets/a/public/note").stdout == "secrets/a/public/note\n"
    box.inside(token, "echo new >secrets/a/public/new")
    assert (box.app / "secrets/a/public/new").read_text() == "new\n"
    hidden = ["key", "a/key", "a/public/out", "a/public/.env"]
    cannot_read(box, token, *(f"secrets/{name}" for name in hidden))
    assert "key" not in box.inside(token, "ls -R secrets", status=None).stdout

    for parent in (box.grant("--write", ".", "--deny-read", "secrets"), box.grant("--read", "src")):
        cannot_read(box, box.attenuate(parent, *flags), "secrets/a/public/note")


def test_an_exception_is_writable_inside_a_read_only_directory(box):
    plant(box, "src/gen/old")
    token = box.grant("--write", ".", "--deny-write", "src", "--except", "src/gen")
    box.inside(token, "rm src/gen/old && echo new >src/gen/new")
    assert [path.name for path in (box.app / "src/gen").iterdir()] == ["new"]
    refused(box, token, "echo >src/main.c")
    refused(box, token, "echo >src/new")
