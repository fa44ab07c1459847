import subprocess
from contextlib import closing

import pytest

pytest.register_assert_rewrite(
    "support", "sandbox_support", "hook_support", "mcp_support", "serving_support", "browser"
)
pytest.register_assert_rewrite("agent_support", "harness_support", "harness_scenarios")

from browser import Browser, open_tab  # noqa: E402
from hosts_support import enrolling  # noqa: E402
from sandbox_support import USERS, box_fixture, copy_programs  # noqa: E402
from sandbox_support import make_scratch, remove_scratch  # noqa: E402
from support import BUILD, World, skip_unless_ci  # noqa: E402


@pytest.fixture
def bare(tmp_path):
    """A world in which remitd has never run."""
    world = World(tmp_path)
    yield world
    world.close()


@pytest.fixture
def service(bare):
    return bare.start()


@pytest.fixture
def world(bare, service):
    """A world whose remitd, the `service` fixture, is running."""
    return bare


@pytest.fixture
def enrolled(bare):
    with enrolling(bare) as make:
        yield make


@pytest.fixture(scope="module")
def browser():
    with closing(Browser()) as started:
        yield started


@pytest.fixture
def tab(browser, service):
    yield from open_tab(browser, service)


@pytest.fixture(scope="session")
def sandbox_programs():
    command = [BUILD / "bin/remit", "doctor", "--home", "/nonexistent"]
    doctor = subprocess.run(command, capture_output=True, text=True)
    if doctor.returncode != 0:
        skip_unless_ci(doctor.stdout + doctor.stderr)
    programs = make_scratch()
    copy_programs(programs)
    yield programs
    remove_scratch(programs)


@pytest.fixture
def box_parent():
    """Where a box is made. A test may parametrize it."""
    return "/var/tmp"


# A world for `remit run`, as an ordinary user. sandbox/conftest.py adds root.
box = box_fixture(USERS[-1:])
