import pytest

pytest.register_assert_rewrite("support")

from support import World  # noqa: E402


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
