"""A deny's exceptions, as a command in the sandbox meets them."""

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
