"""The search for denied names, in a tree that is large enough for threads to share."""

from sandbox_support import BOTH_VIEWS, box_fixture

box = box_fixture(BOTH_VIEWS)


def test_every_match_is_hidden_and_nothing_else(box):
    places = [f"{a}/{b}/{c}" for a in range(8) for b in range(8) for c in range(8)]
    for place in places:
        box.write(f"user/app/{place}/.env", "secret\n")
        box.write(f"user/app/{place}/plain", "plain\n")
    box.hand_over()
    token = box.grant("--write", ".", "--exec", "*", "--deny-read", "**/.env")
    read = box.inside(token, "cat */*/*/.env */*/*/plain || true")
    assert (read.stdout.count("secret"), read.stdout.count("plain")) == (0, len(places))
