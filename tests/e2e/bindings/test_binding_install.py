"""Each way to install a package runs the example harness outside the checkout, with no network."""

import os
import re
import shutil
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest
from binding_support import HERE, NODE
from support import BUILD, SANITIZE, SOURCE, World, wait_until

pytestmark = [
    pytest.mark.skipif(bool(SANITIZE), reason="the other suites run the packages with sanitizers"),
    pytest.mark.usefixtures("sandbox_programs"),
]

MODULES = SOURCE / "tests/node_modules"
NPM = [shutil.which("npm"), "--offline", "--no-audit", "--no-fund", "--no-update-notifier"]
NODE_PATH = {"PATH": f"{Path(NODE).parent}:/usr/bin:/bin"}
PIP = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check"]
OF_ANY_OBJECT = {"constructor", "toJSON", "toString"}
STORY = [
    "coder: wrote src/notes.txt",
    "coder: exit 0:",
    "coder: denied: write",
    "coder: sent to team@example.com",
    "reviewer: exit 0: fixed",
    "reviewer: denied: tool",
    "undone: added",
    "undone: added",
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Remit under a prefix that was moved, and a repository with the packages as they are now."""
    with closing(World(tmp_path_factory.mktemp("packages"))) as world:
        root, repository = world.root, world.root / "repository"
        world.run("cmake", "--install", BUILD, "--prefix", root / "staged")
        (root / "staged").rename(root / "a prefix")
        for folder in ("client/python", "client/node"):
            shutil.copytree(SOURCE / folder, repository / folder)
        shutil.copy(SOURCE / "package.json", repository)
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=a@example.com"]
        for words in (["init"], ["add", "."], ["commit", "-m", "Add the packages"]):
            world.run(*git, *words)
    return root


@pytest.fixture
def user(tmp_path, shared):
    """Has only a link to `remit` on PATH, and no service yet."""
    world = World(tmp_path, programs=[tmp_path / "bin"])
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/remit").symlink_to(shared / "a prefix/bin/remit")
    yield world
    for pid in services_on(world.home):
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not services_on(world.home))
    world.close()


def services_on(home):
    """The remitd that a package started for this test."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if command.read_bytes().startswith(b"remitd\0--home\0" + bytes(home) + b"\0"):
                found.append(int(command.parent.name))
        except OSError:
            continue
    return found


def assert_the_harness_runs(user, *command, env=None):
    lines = user.run(*command, env=env).stdout.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, STORY, strict=True)] == STORY
    assert os.listdir(user.app / "src") == ["main.c"]
    assert "revoked" in user.remit("grants").stdout
    elsewhere = {**(env or {}), "REMIT_PREFIX": user.root}
    assert "cmake --install" in user.run(*command, env=elsewhere, status=1).stderr


@pytest.mark.parametrize("form", ["folder", "wheel", "sdist", "git"])
def test_pip(user, shared, form):
    folder, site = shared / "repository/client/python", user.root / "site"
    source = folder
    if form == "wheel":
        user.run(*PIP, "wheel", "--no-index", "-w", user.root, folder)
    if form == "sdist":
        build = "import backend, sys; backend.build_sdist(sys.argv[1])"
        user.run(sys.executable, "-B", "-c", build, user.root, cwd=folder)
    if form in ("wheel", "sdist"):
        (source,) = user.root.glob("remit-*")
    if form == "git":
        source = f"git+{(shared / 'repository').as_uri()}#subdirectory=client/python"
    user.run(*PIP, "install", "--no-index", "--target", site, source)
    harness = shutil.copy(SOURCE / "examples/harness.py", user.root)
    assert_the_harness_runs(user, sys.executable, harness, env={"PYTHONPATH": site})
    if form == "wheel":
        mypy = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", os.devnull]
        user.run(*mypy, harness, env={"PYTHONPATH": site})


@pytest.mark.parametrize("form", ["folder", "tarball", "git"])
def test_npm(user, shared, form):
    source, project = shared / "repository/client/node", user.write("node/package.json", {}).parent
    if form == "tarball":
        packed = user.run(*NPM, "pack", source, cwd=user.root, env=NODE_PATH)
        source = user.root / packed.stdout.strip()
    if form == "git":
        source = f"git+{(shared / 'repository').as_uri()}"
    user.run(*NPM, "install", "--ignore-scripts", source, cwd=project, env=NODE_PATH)
    assert_the_harness_runs(user, NODE, shutil.copy(SOURCE / "examples/harness.mjs", project))
    if form == "tarball":
        tsc = [NODE, MODULES / "typescript/bin/tsc", "--strict", "--noEmit", "--target", "es2022"]
        tsc += ["--module", "nodenext", "--typeRoots", MODULES / "@types", "--types", "node"]
        user.run(*tsc, shutil.copy(HERE / "typed_use.mts", project), cwd=project)


def test_the_types_declare_what_the_package_exports(bare):
    declared = (SOURCE / "client/node/index.d.ts").read_text()
    script = """import * as remit from "./client/node/lib/index.js";
    const members = ({prototype}) => Object.getOwnPropertyNames(prototype);
    console.log(...Object.keys(remit), ...members(remit.Token), ...members(remit.TaskToken));"""
    names = bare.run(NODE, "--input-type=module", "-e", script, cwd=SOURCE).stdout.split()
    pattern = r"^(?:export (?:class|function)|export \* as| ) (?:readonly )?(\w+)"
    tokens = re.findall(r"^export class \w*Token .*?^}", declared, re.M | re.S)
    text = "\n".join([*tokens, *re.findall(r"^export .*", declared, re.M)])
    assert set(re.findall(pattern, text, re.M)) - {"protected"} == set(names) - OF_ANY_OBJECT


def test_the_addon_declares_node_api_as_node_does(bare):
    header = Path(NODE).resolve().parents[1] / "include/node/node_api.h"
    if not header.exists():
        pytest.skip("this Node has no headers")
    sources = (SOURCE / "client/node/addon").glob("*.c")
    flags = ["-fsyntax-only", "-Werror", "-D_GNU_SOURCE", "-I", SOURCE / "include"]
    bare.run("cc", *flags, "-include", header, *sources)
