"""Each case of python_cases.py and node_cases.mjs, in a process and a world of its own."""

import pytest
from binding_support import HERE, cases_of, own_user, run_script
from support import SECRET

SCRIPTS = [HERE / "python_cases.py", HERE / "node_cases.mjs"]
CASES = [(script, case) for script in SCRIPTS for case in cases_of(script)]


@own_user
@pytest.mark.parametrize("script, case", CASES, ids=[f"{s.stem}-{case}" for s, case in CASES])
def test_case(box, script, case):
    policy = {"users": ["*"], "allow": {"read": [str(box.app)]}, "approve": {"tool": ["a/*"]}}
    box.add_client("held", "harness", policy=policy)
    result = run_script(box, script, case)
    assert result.stdout.endswith("passed\n")
    assert not SECRET.search((result.stdout + result.stderr).encode())
