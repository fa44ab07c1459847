"""`remit revoke` and the sandbox of a line."""

from typing import Any

from lasting_support import grant_id, keep, processes_of, renew
from sandbox_support import has_ended, one_user


@one_user
def test_it_names_a_sandbox_that_the_answer_does_not_list(box: Any) -> None:
    token = box.grant()
    unseen = grant_id(box, renew(box, token))
    keep(box, token, "sleep 1000 &")
    processes = processes_of(box)
    # To the service both have expired, as after a sleep.
    box.sql("UPDATE grants SET expires_at = created_at - 1")
    box.hand_over()
    result = box.remit("revoke", unseen)
    assert all(map(has_ended, processes))
    assert "ended a sandbox of grant" in result.stderr and "1 expired line" in result.stderr
