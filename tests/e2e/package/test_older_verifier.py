"""A verifier of release 0.1, built from its commit, refuses the entries that it cannot enforce."""

import json
import os
import subprocess

import pytest
from support import SOURCE

COMMIT = (SOURCE / "tests/compat/0.1/commit.txt").read_text().strip()


def tool(**fields):
    return ["--tool", json.dumps({"name": "a/b", **fields})]


NEW_ENTRIES = [
    ["--http", "GET https://a.test/v1"],
    ["--deny-http", "POST https://a.test/v1"],
    ["--credential", "forge"],
    ["--deny-credential", "forge"],
    tool(args={"to": {"pattern": "*@a.test"}}),
    tool(args={"/options/n": {"max": 3}}),
    tool(closed=True),
]


@pytest.fixture(scope="module")
def old_remit(tmp_path_factory):
    def run(*command, **options):
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout

    try:
        archive = run("git", "-C", SOURCE, "archive", COMMIT)
    except subprocess.CalledProcessError:
        pytest.skip("this copy of the source lacks the release's commit")
    tree = tmp_path_factory.mktemp("release")
    build = tree / "build"
    run("tar", "-x", "-C", tree, input=archive)
    run("cmake", "-S", tree, "-B", build, "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=Debug")
    run("cmake", "--build", build, "--target", "remit_cli", "--parallel", str(os.cpu_count()))
    return build / "bin/remit"


def test_a_token_with_a_new_entry_is_refused_whole(world, old_remit):
    def old_verdict(token):
        result = world.run(old_remit, "check", "--json", "net", "b.test", token=token, status=None)
        return json.loads(result.stdout)["status"]

    plain = world.mint("--net", "b.test", "--net", "a.test", "--tool", "a/b")
    assert old_verdict(plain) == "ok"
    for flags in NEW_ENTRIES:
        tokens = [world.mint("--net", "b.test", *flags)]
        if flags[0] != "--credential":
            tokens.append(world.attenuate(plain, "--net", "b.test", *flags))
        for token in tokens:
            assert world.verdict(token, "net", "b.test") == "ok"
            assert old_verdict(token) == "invalid_token", flags
