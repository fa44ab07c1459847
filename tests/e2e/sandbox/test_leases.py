"""A lease would make the supervisor, and the host's programs, wait for the command."""

import errno

import pytest
from sandbox_support import one_user

F_SETLEASE, F_SETDELEG = 1024, 1040


@one_user
@pytest.mark.parametrize("operation", [F_SETLEASE, F_SETDELEG])
def test_a_command_gets_no_lease(box, operation):
    # Both take a read lease: by the number 0, or by a structure of zeros.
    argument = 0 if operation == F_SETLEASE else bytes(8)
    code = f"import fcntl; fcntl.fcntl(open('README'), {operation}, {argument})"
    token = box.grant("--read", ".")
    result = box.remit("run", "--", "python3", "-c", code, token=token, status=1)
    assert f"[Errno {errno.EACCES}]" in result.stderr
