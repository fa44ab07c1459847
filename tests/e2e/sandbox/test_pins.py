"""Pinned files in the sandbox."""

import hashlib
import os
import threading

import pytest
from hosts_support import records
from sandbox_support import BOTH_VIEWS, box_fixture

box = box_fixture(BOTH_VIEWS)

GOOD, EVIL = (f"#!/bin/sh\necho {word} ${{0##*/}}\n" for word in ("good", "evil"))
WAIT = "echo ready; read -r _; "


@pytest.fixture
def script(box):
    path = box.write("user/app/bin/job.sh", GOOD)
    path.chmod(0o755)
    return path


def replace(path, text):
    draft = path.with_name("draft")
    draft.write_text(text)
    draft.chmod(0o755)
    os.replace(draft, path)


@pytest.mark.parametrize("scope", [["--read", "."], ["--write", "."], ["--read", "bin/job.sh"]])
def test_a_pinned_script_runs_until_it_changes(box, script, scope):
    token = box.grant(*scope, "--pin", script)
    assert box.remit("run", "--", script, token=token).stdout == "good job.sh\n"
    assert box.inside(token, "sh bin/job.sh").stdout == "good job.sh\n"
    script.write_text(EVIL)
    assert "has changed" in box.remit("run", "--", script, token=token, status=126).stderr
    assert box.inside(token, "sh bin/job.sh; cat bin/job.sh", status=1).stdout == ""
    # The rest are of the two attempts on what the pin has hidden, which may be noticed as one.
    run, launch, *attempts = records(box, "--verdict", "denied")
    for record in (run, launch):
        assert all(hashlib.sha256(t.encode()).hexdigest() in record["reason"] for t in (GOOD, EVIL))
    assert (run["action"], launch["action"]) == ("exec", "read")
    assert all(attempt["action"] == "read" for attempt in attempts) and len(attempts) <= 2


def test_the_command_cannot_change_or_move_a_pinned_file(box, script):
    token = box.grant("--write", ".", "--pin", script)
    attempts = ["echo x >bin/job.sh", "rm bin/job.sh", "mv bin old", "cp README x; mv x bin/job.sh"]
    line = "; ".join(f"({attempt}) 2>&- && echo done" for attempt in attempts)
    assert box.inside(token, f"{line}; touch bin/new; sh bin/job.sh").stdout == "good job.sh\n"
    assert script.read_text() == GOOD and (box.app / "bin/new").exists()
    script.unlink()
    box.inside(token, "echo 'echo evil' >bin/job.sh || sh bin/job.sh; test ! -f bin/job.sh")
    assert not script.exists()


@pytest.mark.parametrize("access", ["--read", "--write"])
def test_a_rewrite_during_the_run_is_not_seen(box, script, access):
    token = box.grant(access, ".", "--pin", script)
    line = f"{WAIT}sh bin/job.sh; {WAIT}sh bin/job.sh; cat README"
    run = box.spawn("remit", "run", "--", "sh", "-c", line, token=token, bufsize=0)
    run.stdout.readline()
    script.write_text(EVIL)
    run.stdin.write(b"\n")
    assert [run.stdout.readline() for _ in "ab"] == [b"good job.sh\n", b"ready\n"]
    replace(script, EVIL)
    if access == "--write":
        assert b"replaced from outside" in run.stderr.readline()
    assert box.finish(run, stdin="\n").stdout == "good job.sh\nan app\n"


def test_swapping_never_gets_other_bytes_run_from_a_read_only_tree(box, script):
    token = box.grant("--read", ".", "--pin", script)
    done = threading.Event()

    def swap():
        while not done.wait(0.001):
            for text in (EVIL, GOOD):
                replace(script, text)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        line = "for i in 1 2 3 4 5 6 7 8; do sh bin/job.sh; done"
        outputs = []
        while len(outputs) < 8 or not any(outputs):
            assert len(outputs) < 1000, "the reviewed bytes never ran"
            outputs.append(box.inside(token, line, status=None).stdout)
    finally:
        done.set()
        swapper.join()
    assert "evil" not in "".join(outputs)


def test_a_pin_grants_and_reveals_nothing(box):
    notes = box.user_home / "other/notes"
    hidden = [notes, box.app / ".env"]
    token = box.grant("--read", ".", "--deny-read", "**/.env")
    token = box.attenuate(token, *(f"--pin={path}" for path in [*hidden, box.app / "README"]))
    # One of the copies is the sandbox's /etc/passwd.
    line = f"cat {notes} .env $(grep -L ^root: /dev/.remit/pinned-*)"
    assert box.inside(token, line, status=1).stdout == "an app\n"
    for path in hidden:
        path.write_text("changed\n")
    assert "sha256" not in box.inside(token, line, status=1).stderr
    assert "sha256" not in box.remit("check", "read", notes, token=token, status=1).stderr
