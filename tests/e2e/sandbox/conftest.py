from sandbox_support import USERS, box_fixture

# The sandbox treats root differently, so its own suites run as each kind of user.
box = box_fixture(USERS)
