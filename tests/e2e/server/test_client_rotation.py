"""Replacing a client's API key in place."""

import json
import time

import pytest
from support import check_schema, grant_request, wait_until

POLICY = {"users": ["*"], "allow": {"read": ["/w"]}}


def works(service, key):
    return service.call("GET", "/v1/whoami", key=key).status == 200


def rotated(service):
    return [each["target"] for each in service.records(type="client") if each["action"] == "rotate"]


def rotate(world, name, *flags):
    return world.remit("client", "rotate", name, *flags).stdout.strip()


def test_a_client_keeps_its_grants_and_its_host(world, service):
    old, host = service.add_client("ci", "harness", policy=POLICY), service.add_client(
        "h", "verifier"
    )
    grant = service.mint(old).expect(201)["id"]
    service.call("POST", "/v1/receipts", {"feed_seq": 0}, key=host).expect(200)
    new = rotate(world, "ci")
    assert not works(service, old) and [each["id"] for each in service.grants(new)] == [grant]
    service.call("POST", "/v1/receipts", {"feed_seq": 0}, key=rotate(world, "h")).expect(200)
    hosts = service.call("GET", "/v1/hosts", key=world.key()).expect(200)["hosts"]
    assert [each["name"] for each in hosts].count("h") == 1
    assert rotated(service) == ["ci", "h"]
    world.remit("audit", "verify")

    reply = service.call_slowly(
        "POST", "/v1/grants", grant_request(), new, lambda: rotate(world, "ci")
    )
    assert "replaced" in reply.problem(401)


def test_only_the_last_key_overlaps_and_only_for_its_time(world, service):
    first = service.add_client("c", "auditor")
    answer = json.loads(rotate(world, "c", "--overlap", "1h", "--json"))
    check_schema("NewClient", answer)
    assert works(service, first) and works(service, answer["key"])
    assert "the old one until" in world.remit("client", "list").stdout
    third = rotate(world, "c", "--overlap", "1s")
    assert not works(service, first)
    wait_until(lambda: not works(service, answer["key"]))
    fourth = rotate(world, "c", "--overlap", "1h")
    world.remit("audit", "verify")
    world.remit("client", "remove", "c")
    assert not works(service, third) and not works(service, fourth)


def test_the_homes_own_keys_follow(world, service):
    harness = world.key("harness")
    assert rotate(world, "admin") == world.key() and world.key("harness") == harness
    assert rotate(world, "harness") == world.key("harness") != harness
    world.mint("--read", ".")


def test_bad_rotations_change_nothing(world, service):
    for name, body, status in [
        ("nobody", {}, 404),
        ("admin", {"overlap": -1}, 400),
        ("admin", {"overlap": 31 * 86400}, 400),
        ("admin", {"overlap": "1h"}, 400),
        ("admin", {"overlaps": 1}, 400),
        ("admin", {"issuer_keys": []}, 409),
    ]:
        service.call("POST", f"/v1/clients/{name}/key", body, key=world.key()).problem(status)
    assert rotated(service) == []


@pytest.mark.parametrize(
    "change", ["old_key_until = old_key_until + 1", "old_key_hash = 'own'", "key_hash = 'own'"]
)
def test_an_edited_key_is_found_even_after_a_rotation(world, service, change):
    service.add_client("c", "auditor")
    rotate(world, "c", "--overlap", "1h")
    world.sql(f"UPDATE clients SET {change} WHERE name = 'c'")
    for _ in range(2):
        result = world.remit("audit", "verify", status=1)
        assert "its key or id was changed" in result.stdout + result.stderr
        rotate(world, "c", "--overlap", "1h")


def test_an_archive_keeps_rotations_and_identities(world, service):
    flags = "--issuer", "https://login.a.test", "--oidc-audience", "a", "--require", "g=dev"
    world.remit("client", "add", "dev", "--role", "auditor", *flags)
    rotate(world, "harness", "--overlap", "1h")
    until = int(time.time()) + 2
    wait_until(lambda: time.time() > until + 0.1)
    store = ["--db", world.database] if world.database else []
    world.run("remitdb", "archive", *store, "--older-than", "1s", world.root / "archive")
    assert service.records(type="client") == []
    world.remit("audit", "verify")
    world.sql("UPDATE clients SET identity = replace(identity, 'dev', '*')")
    result = world.remit("audit", "verify", status=1)
    assert "its identity or id was changed" in result.stdout + result.stderr


def test_a_restore_does_not_bring_back_a_replaced_key(bare):
    bare.database = None
    leaked = bare.start().add_client("c", "auditor")
    bare.run("remitdb", "backup", bare.root / "backup")
    rotate(bare, "c")
    bare.services[-1].stop()
    assert "c was rotated" in bare.run("remitdb", "restore", bare.root / "backup").stdout
    service = bare.start()
    assert not works(service, leaked) and works(service, rotate(bare, "c"))
    bare.remit("audit", "verify")
