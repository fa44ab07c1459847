"""A frozen admin changes nothing, and some admin can always thaw."""

from login_support import admit, provider, running

__all__ = ["provider", "running"]


def test_only_another_admin_ends_an_admins_freeze(world, service, provider):
    def as_person(name):
        token = provider.craft(aud="people", sub=name, groups=["ops"], email=f"{name}@a.test")
        return {"REMIT_KEY_FILE": world.write(f"{name}.jwt", token)}

    admit(service, provider, "ops", "admin", "ops")
    alice, bob = as_person("alice"), as_person("bob")
    # A harness client may know her by another claim.
    for name in ("alice", "alice@a.test"):
        world.remit("freeze", "--user", name, env=bob)
        for command in (
            f"thaw --user {name}",
            "client add spare --role admin",
            "client rotate admin",
            "freeze --user bob",
        ):
            assert "you are frozen" in world.remit(*command.split(), env=alice, status=1).stderr
        assert f"{name} is frozen" in world.remit("freeze", env=alice).stdout
        world.remit("thaw", env=bob)

    world.remit("freeze", "--all", env=alice)
    world.remit("thaw", env=alice)
    world.remit("freeze", "--user", "alice", env=alice)
    world.remit("thaw")
    world.remit("client", "add", "spare", "--role", "auditor", env=alice)
