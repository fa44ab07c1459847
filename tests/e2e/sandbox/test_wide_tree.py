"""The search for denied names, in a tree that is large enough for threads to share."""

from sandbox_support import BOTH_VIEWS, box_fixture, one_user

box = box_fixture(BOTH_VIEWS)

CHURN = """
import fcntl, sys, tempfile
files = [tempfile.TemporaryFile(dir=sys.argv[1]) for _ in range(300)]
print(flush=True)
while True:
    for how in fcntl.LOCK_EX, fcntl.LOCK_UN:
        for file in files:
            fcntl.flock(file, how)
"""


def test_every_match_is_hidden_and_nothing_else(box):
    places = [f"{a}/{b}/{c}" for a in range(8) for b in range(8) for c in range(8)]
    for place in places:
        box.write(f"user/app/{place}/.env", "secret\n")
        box.write(f"user/app/{place}/plain", "plain\n")
    box.hand_over()
    token = box.grant("--write", ".", "--exec", "*", "--deny-read", "**/.env")
    read = box.inside(token, "cat */*/*/.env */*/*/plain || true")
    assert read.stdout == "plain\n" * len(places)


@one_user
def test_a_hidden_file_fails_while_the_hosts_locks_come_and_go(box):
    """The supervisor finds the reader in /proc/locks, which can be read only a page at a time."""
    for number in range(300):
        box.write(f"user/app/{number}/.env", "secret\n")
    box.hand_over()
    token = box.grant("--write", ".", "--exec", "*", "--deny-read", "**/.env")
    with box.background("python3", "-c", CHURN, box.root / "tmp") as churn:
        churn.stdout.readline()
        assert box.inside(token, "cat */.env || true").stdout == ""
