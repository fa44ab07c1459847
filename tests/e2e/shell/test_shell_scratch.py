"""A line that runs in a sandbox may use that sandbox's own /tmp, /dev/shm and home."""

import os
import uuid
from pathlib import Path

import pytest
from hook_support import ask

LIST = ["--exec", "cat", "--exec", "mkdir", "--write", "src", "--read", "."]


@pytest.fixture
def name():
    """One that the host has nowhere, before and after."""
    made = f"remit-test-{uuid.uuid4().hex}"
    yield made
    assert not os.path.lexists(f"/tmp/{made}") and not os.path.lexists(f"/dev/shm/{made}")


def run(box, token, line, **options):
    return box.remit("run", "-c", line, token=token, **options)


def denied(box, token, line):
    result = run(box, token, line, status=126)
    assert "denied" in result.stderr or "cannot be judged" in result.stderr, line
    return result.stderr


def test_the_private_directories_need_no_grant(box, name):
    token = box.mint(*LIST)
    (box.app / "src/tmp").symlink_to("/tmp")
    up = "../" * len(box.app.parts)
    for path in (
        f"/tmp/{name}",
        f"/dev/shm/{name}",
        f"~/{name}",
        f"$TMPDIR/{name}",
        f'"${{TMPDIR:-/tmp}}/{name} 2"',
        f"{up}tmp/{name}",
        f"src/tmp/{name}",
    ):
        line = f"cat >{path} <<EOF\nkept\nEOF\ncat <{path}"
        assert run(box, token, line).stdout == "kept\n", path
        assert box.verdict(token, "shell", line) == "denied", path
    for place in ("/tmp", '"$TMPDIR"', "~", "/dev/shm"):
        assert run(box, token, f"cd {place}; echo a >{name}; cat <{name}").stdout == "a\n"
    run(box, token, f"mkdir /tmp/{name}.d && cd /tmp/{name}.d && echo a >f && echo b >../{name}")
    assert not (box.user_home / name).exists()


def test_no_path_leads_from_there_to_the_host(box, name):
    token = box.mint(*LIST, "--deny-write", f"/tmp/{name}", "--deny-read", "**/.env")
    for line in (
        f"echo >/tmp/..{box.app}/README",
        f"cd /tmp && echo >..{box.app}/README",
        f"echo >$TMPDIR/..{box.app}/src/.git/config",
        f"echo >/tmp/{name}",
        "echo >/tmp/.env",
        "echo >/tmpx",
        "echo >$TMPDIRX/f",
        "echo >$TMPDIR/$x",
        "IFS=p; echo >$TMPDIR",
        "echo >~/app/README",
        "cd ~/app && echo >README",
        "echo >>~/.bashrc",
        "cat <~/.ssh/id_rsa",
        f"cd /tmp/{name}.absent; echo >f",
        "cd ~/app && echo >../f",
    ):
        denied(box, token, line)
    run(box, token, f"echo a >/tmp/..{box.app}/src/a && cd ~/app/src && echo b >b")
    assert (box.app / "src/a").read_text() + (box.app / "src/b").read_text() == "a\nb\n"
    may_set = box.mint(*LIST, "--env", "TMPDIR")
    assert "is set by the line" in denied(box, may_set, "TMPDIR=.; echo >$TMPDIR/README")


@pytest.mark.parametrize("box_parent", ["/tmp"])
def test_what_the_host_has_in_tmp_is_judged_as_the_hosts(box, name):
    token = box.mint(*LIST)
    assert "write" in denied(box, token, "echo >README")
    denied(box, token, f"echo >{box.root}/beside")
    run(box, token, f"echo a >{box.app}/src/a; echo b >/tmp/{name}")
    assert (box.app / "src/a").read_text() == "a\n"

    link = Path("/tmp", name)
    link.symlink_to(box.app / "README")
    try:
        assert run(box, token, f"echo c >{link}; cat <{link}").stdout == "c\n"
    finally:
        link.unlink()
    assert (box.app / "README").read_text() == "an app\n"


def test_a_token_that_shows_the_hosts_tmp_has_its_own_in_tmpdir(box, name):
    token = box.mint(*LIST, "--read", "/tmp")
    denied(box, token, f"echo >/tmp/{name}")
    assert run(box, token, f"echo a >$TMPDIR/{name}; cat </remit-tmp/{name}").stdout == "a\n"


def test_the_hook_passes_such_a_line_to_the_sandbox(world, name):
    token = world.mint(*LIST)
    line = f"cat >/tmp/{name} <<EOF\nkept\nEOF"
    assert " run " in ask(world, token, "claude", "Bash", {"command": line})["command"]
    write = {"file_path": f"/tmp/{name}", "content": ""}
    assert "denied" in ask(world, token, "claude", "Write", write)
