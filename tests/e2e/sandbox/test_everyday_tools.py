"""Compilers, package managers and browsers: inside the sandbox as outside, or refused by name."""

import pytest

pytest.register_assert_rewrite("everyday_support")

from everyday_support import as_ordinary_user, desk, each_task  # noqa: E402, F401


@as_ordinary_user
@each_task("tools")
def test_task(desk, task):  # noqa: F811
    desk.compare(task)
