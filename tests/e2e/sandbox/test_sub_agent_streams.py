"""A sub-agent may open its standard streams again, but with no right that its parent lacks."""

import pytest
from sandbox_support import USERS, box_fixture

box = box_fixture(USERS[-1:])

# Access mode 3 gives a descriptor that can neither read nor write, so Landlock lets it be opened.
PARENT = """
import os, subprocess, sys
neither = os.open(sys.argv[1], 3)
subprocess.run(["remit", "run", "--", "sh", "-c", "echo ran >&2; " + sys.argv[2]], stdin=neither)
"""


@pytest.mark.parametrize(
    "stream, mode, line",
    [("stdin", "r", "echo changed >>/dev/stdin"), ("stdout", "a", "cat /dev/stdin >&2")],
)
def test_a_descriptor_without_access_gives_none(box, stream, mode, line):
    outside = box.write("user/outside", "private\n")
    parent = ("python3", "-IS", "-c", PARENT, f"/dev/{stream}", line)
    # Here no supervisor looks at the open first.
    command = ("remit", "run", "--fixed-view", "--", *parent)
    with outside.open(mode) as file:
        result = box.finish(box.spawn(*command, token=box.grant("--read", "."), **{stream: file}))
    assert "ran" in result.stderr and "private" not in result.stderr
    assert outside.read_text() == "private\n"
