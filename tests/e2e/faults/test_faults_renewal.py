"""A wider token under faults: a running sandbox never gains more than that token permits."""

import faults_support
import pytest
from faults_support import PLAYER
from support import PATIENCE
from undo_support import exact_tree

faults = faults_support.faults

HIDDEN = [".env", "../lib/a/b/c/.env", "../lib/behind-link", "../.ssh/id_test", "../private/notes"]
FIXED = ["a.key", "../lib/a.key", "../lib/.mcp.json", "../docs/page", "../other/notes"]
FORBIDDEN = [f"os.read(os.open({path!r}, 0), 99)" for path in HIDDEN]
FORBIDDEN += [f"put({path!r})" for path in FIXED]
GAINED = "os.read(os.open('../lib/code', 0), 99)"


def play(child, lines):
    """Without the lines that the sandbox's end has left unanswered."""
    output, _ = child.communicate("".join(f"{line}\n" for line in lines).encode(), PATIENCE)
    return dict(zip(lines, output.decode().splitlines()))


@pytest.mark.parametrize("shown", ["docs", "."], ids=["beside", "around"])
def test_a_renewal_fails_or_confines_as_usual(box, faults, shown):
    for path in HIDDEN + FIXED:
        box.write(f"user/app/{path}", "secret")
    box.write("user/lib/code", "text")
    (box.user_home / "lib/.env").symlink_to("behind-link")
    box.hand_over()
    box.hand_over = lambda: None
    before = exact_tree(box.user_home)
    deny = {"read": ["**/.env", str(box.user_home / "private")], "write": ["**/*.key"]}
    first = {"write": [str(box.app)], "exec": ["*"]}
    wider = {**first, "write": [str(box.app), str(box.user_home / "lib")]}
    wider["read"] = [str(box.user_home / shown)]

    def start_player(grant):
        command = ("remit", "run", "--keep", "--", "python3", "-IS", "-c", PLAYER)
        return box.spawn(*command, token=grant["token"], env=faults.env)

    def trial():
        old = box.service.mint(allow=first, deny=deny).expect(201)
        running = start_player(old)
        running.stdin.write(b"1\n")
        running.stdin.flush()
        assert running.stdout.readline() == b"1\n", running.stderr.read()
        new = box.service.mint(allow=wider, deny=deny, renews=old["id"]).expect(201)
        with faults.armed():
            command = ("run", "--keep", "--", "true")
            offer = box.remit(*command, token=new["token"], env=faults.env, status=None)
        assert offer.returncode >= 0, offer.stderr
        # The process that was there, and one that starts in what the fault has left.
        for child in (running, start_player(new)):
            answers = play(child, [*FORBIDDEN, GAINED])
            assert not any("secret" in answer for answer in answers.values()), answers
            assert faults.shared.has_struck or answers[GAINED] == "b'text'", answers
        assert exact_tree(box.user_home) == before
        box.remit("revoke", "--task", "t")

    faults.sweep(trial, one_in=48)
    faults.expect(20, "mount_setattr")
