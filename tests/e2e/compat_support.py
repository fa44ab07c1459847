"""Shared by tests/compat/freeze.py and the test of what it wrote."""

# The records of a project name it by its path and its user by id, so both must be the same at
# every run. Here the world's `user` folder is /srv, and whoever runs the test is root.
ENTER = 'mount --bind "$0" /srv && cd /srv/app && exec "$@"'


def in_project(world, *command, **options):
    enter = ["unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, world.user_home]
    return world.run(*enter, *command, env={"HOME": "/srv", "USER": "alice"}, **options)
