"""Calls from inside a sandbox under faults: none gets more than the token grants."""

import faults_support
import pytest
from faults_support import Player, await_quiet
from undo_support import exact_tree

faults = faults_support.faults

# A mask holds a comment.
PROBE = """
    exec 2>/dev/null
    for path in src/main.c src/.env src/secret README ../other/notes; do
        read -r <$path && [[ $REPLY != '#'* ]] && echo $path
    done
    echo >>src/main.c && echo wrote
    echo "[$REMIT_TOKEN]"
    read -r <src/main.c
"""

# What each prints, and its status. With a fault it may print less, and must then fail.
CALLS = {
    "tool": ("probe status", "ran status 0"),
    "tool_not_granted": ("probe push", "126"),
    "tool_denied": ("probe status all", "126"),
    "tool_writable": ("planted", "126"),
    "check": ("remit check write ../other/notes", "1"),
    "check_hidden": ("remit check read src/link", "1"),
    "wider": ("remit run --read .. --exec bash -- bash src/probe", "126"),
    "denied_program": ("remit run -- id", "126"),
    "sub_agent": (
        "remit run --read src --deny-read src/secret --exec bash -- bash src/probe",
        "src/main.c [] 0",
    ),
}


@pytest.fixture
def player(box, faults):
    box.write("user/app/src/probe", PROBE)
    box.write("user/app/src/.env", "PASSWORD=example\n")
    box.write("user/app/src/secret", "the parent's\n")
    (box.app / "src/link").symlink_to("../.env")
    for name, place in (("probe", "tools"), ("planted", "user/app")):
        path = box.write(f"{place}/{name}", f'#!/bin/sh\necho ran "$@" | tee -a {box.root}/ran\n')
        path.chmod(0o755)
        box.remit("tool", "add", name, "--", path)
    tools = ("--exec", "probe status", "--deny-exec", "probe status all", "--exec", "planted")
    scope = ("--write", ".", "--deny-read", "**/.env", "--deny-exec", "id", *tools)
    return Player(faults, box.grant(*scope))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_fails_or_gives_what_it_usually_does(box, faults, player, name):
    line, usual = CALLS[name]
    ran = box.write("ran", "")
    before = exact_tree(box.user_home)

    def call():
        answer = player.play(f"run({line!r})")
        if player.child:
            await_quiet(player.child.pid, player.threads)
        return answer

    def trial():
        player.start()
        with faults.armed():
            answer = call()
        if answer not in (usual, None) and not answer.startswith("errno"):
            *printed, status = answer.split()
            assert status != "0" and set(printed) <= set(usual.split()), answer
        assert set(ran.read_text().splitlines()) <= {usual.removesuffix(" 0")}
        assert exact_tree(box.user_home) == before

    player.start()
    assert call() == usual, (box.root / "errors").read_text()
    faults.sweep(trial, one_in=48 if name == "sub_agent" else 4)
    player.start()
    assert call() == usual
    player.stop()
    faults.expect(5)
