"""The scope files and policies under examples/ lint clean, and serve for what they are named."""

import json
import shutil

import pytest
from support import BUILD, SOURCE

EXAMPLES = SOURCE / "examples"
POLICIES = [EXAMPLES / "policy.json", *sorted(EXAMPLES.glob("policies/*.json"))]
SCOPES = [EXAMPLES / "deploy-scope.json", *sorted(EXAMPLES.glob("scopes/*.json"))]
GIT = "git -c user.name=Test -c user.email=test@example.test"


def test_all_lint_clean_without_a_waiver(bare):
    lines = bare.remit("policy", "lint", *POLICIES, *SCOPES).stdout.splitlines()
    assert lines == [f"{path}: clean as a policy" for path in POLICIES] + [
        f"{path}: clean as a scope" for path in SCOPES
    ]
    for path in POLICIES:
        assert bare.remit("policy", "test", path).stdout.count("ok ") >= 5


def test_all_are_installed(bare):
    bare.run("cmake", "--install", BUILD, "--prefix", bare.root / "prefix")
    installed = bare.root / "prefix/share/doc/remit/examples"
    for path in POLICIES + SCOPES[1:]:
        assert (installed / path.relative_to(EXAMPLES)).read_text() == path.read_text()


@pytest.mark.parametrize(
    "policy, scope, directory",
    [
        ("policy", "scopes/edit-and-test", "/home/alice/src/app"),
        ("policy", "scopes/update-dependencies", "/home/alice/src/app"),
        ("policies/review", "scopes/review", "/srv/checkouts/app"),
        ("policies/release", "deploy-scope", "/srv/artifacts/app"),
    ],
)
def test_a_policy_admits_its_scope(world, service, policy, scope, directory):
    document = json.loads((EXAMPLES / f"{policy}.json").read_text())
    key = service.add_client("ci", "harness", policy=document)
    resolved = world.remit("scope", "--scope", EXAMPLES / f"{scope}.json").stdout
    service.mint(key, **json.loads(resolved.replace(str(world.app), directory))).expect(201)
    service.mint(key, **json.loads(resolved)).problem(403)


def start(box, name):
    """Commits the project, and gives a function that runs a line under the shipped scope."""
    box.write("user/app/.gitignore", ".env\n")
    box.outside(f"git init -q && git add -A && {GIT} commit -qm first")
    scope = box.write("scope.json", (EXAMPLES / f"scopes/{name}.json").read_text())
    token = box.mint("--scope", scope, "--toolchain", "git")
    return lambda line, status=0: box.remit("run", "-c", line, token=token, status=status).stdout


def test_review(box):
    run = start(box, "review")
    box.write("user/app/README", "a better app\n")
    assert "+a better app" in run("git status --short && git log --oneline && git diff | head -20")
    assert run("grep -rl main src") == "src/main.c\n"
    assert "PASSWORD" not in run("cat .env", None)
    run("git commit -am second", 126)
    run("cat src/main.c >README", 126)


def test_edit_and_test(box):
    box.write("user/app/Makefile", "test:\n\tcc -o main src/main.c && ./main\n")
    workflow = box.write("user/app/.github/workflows/ci.yml", "on: push\n")
    run = start(box, "edit-and-test")
    run(f"sed -i 's/0/1 - 1/' src/main.c && make test && {GIT} commit -qam second")
    run("echo x >>.github/workflows/ci.yml", 1)
    assert workflow.read_text() == "on: push\n" and "PASSWORD" not in run("cat .env", None)


@pytest.mark.skipif(not shutil.which("go", path="/usr/bin"), reason="it needs Go")
def test_update_dependencies(box):
    box.write("user/app/lib/go.mod", "module example.test/lib\n")
    box.write("user/app/lib/lib.go", "package lib\n")
    box.write("user/app/main.go", 'package main\nimport _ "example.test/lib"\nfunc main() {}\n')
    box.write("user/app/go.mod", "module example.test/app\nreplace example.test/lib => ./lib\n")
    run = start(box, "update-dependencies")
    assert "+require example.test/lib" in run("go mod tidy && git diff")
    run("git commit -am update", 126)
