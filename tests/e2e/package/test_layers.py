"""A module can include only its own headers and the public ones of the modules that it uses."""

import json
import re
import shlex
from pathlib import Path

import pytest
from support import BUILD, SOURCE

LISTS = [*SOURCE.glob("client/**/CMakeLists.txt"), *SOURCE.glob("server/**/CMakeLists.txt")]
MODULES = {path.parent: path.read_text() for path in LISTS}
VERIFIER_FOLDERS = {"base", "scope", "token", "git", "verify"}


def module_of(path):
    return next((folder for folder in path.parents if folder in MODULES), None)


def include_name(header):
    """client/scope/kind.h is included as "scope/kind.h"."""
    return str(Path(*header.relative_to(SOURCE).parts[1:]))


@pytest.fixture(scope="module")
def compilers():
    """The command that compiles each module's library, without its input and output."""
    commands = {}
    for step in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(step["command"])
        output = words.index("-o")
        module = module_of(Path(step["file"]).resolve())
        if module and "/module_" in words[output + 1]:
            commands[module] = words[:output]
    return commands


def visible(world, compiler, headers):
    """Those of the headers that an #include would find."""
    lines = [f'#if __has_include("{include_name(h)}")\n"{h}"\n#endif\n' for h in headers]
    result = world.run(*compiler, "-E", "-P", world.write("probe.c", "".join(lines)))
    return set(map(Path, re.findall(r'^"(.*)"$', result.stdout, re.MULTILINE)))


@pytest.mark.parametrize(
    "header, permitted, refused",
    [
        ("scope/scope.h", "token", "base"),
        ("token/wire.h", "verify", "scope"),
        ("verify/decision.h", "shell", "token"),
        ("shell/line.h", "adapters/hook", "verify"),
        ("policy/policy.h", "policy/lint", "verify"),
        ("shell/parser.h", "shell", "adapters/hook"),
    ],
)
def test_a_higher_or_private_header_does_not_compile(bare, compilers, header, permitted, refused):
    source = bare.write("probe.c", f'#include "{header}"\n')
    bare.run(*compilers[SOURCE / "client" / permitted], "-fsyntax-only", source)
    result = bare.run(*compilers[SOURCE / "client" / refused], "-fsyntax-only", source, status=1)
    assert re.search(rf"{header}(: No such file|' file not found)", result.stderr)


def test_each_private_header_is_visible_to_its_own_module_alone(bare, compilers):
    private = {
        module / name
        for module, text in MODULES.items()
        for names in re.findall(r"PRIVATE_HEADERS((?:\s+\S+\.h\b)+)", text)
        for name in names.split()
    }
    assert private
    for module, compiler in compilers.items():
        own = {header for header in private if module_of(header) == module}
        assert visible(bare, compiler, private) == own, module


def test_the_client_sees_no_server_header_and_the_verifier_only_its_own(bare, compilers):
    headers = [*SOURCE.glob("client/**/*.h"), *SOURCE.glob("server/**/*.h")]
    for module, compiler in compilers.items():
        side, *folders = module.relative_to(SOURCE).parts
        if side == "client":
            seen = {header.relative_to(SOURCE).parts for header in visible(bare, compiler, headers)}
            assert {parts[0] for parts in seen} == {"client"}, module
            if folders[0] in VERIFIER_FOLDERS:
                assert {parts[1] for parts in seen} <= VERIFIER_FOLDERS, module


TREE = {
    "client/a/CMakeLists.txt": "remit_add_module(SOURCES a.c deep/a.c\n  HEADERS a.h) # old.c\n",
    "client/a/a.c": '#include "a/a.h"\n#include <stdio.h>\n',
    "client/a/a.h": "",
    "client/a/deep/a.c": "",
    "client/a/b/CMakeLists.txt": "remit_add_module(PRIVATE_HEADERS b.h)\n",
    "client/a/b/b.h": "",
    "tests/unit/test_a.c": "",
    **{f"{folder}/CMakeLists.txt": "" for folder in ("server", "examples", "include")},
}


@pytest.mark.parametrize(
    "path, text, message",
    [
        ("client/a/b/b.h", '#include "../a.h"', "through .."),
        ("client/a/a.c", " #  include <a/../../c/c.h>", "through .."),
        ("tests/unit/test_a.c", '#include "/usr/include/stdio.h"', "absolute path"),
        ("client/a/a.c", '#include "b/b.h"', "of another module"),
        ("client/a/old.c", "", "not listed in client/a/CMakeLists.txt"),
        ("client/a/deep/a.h", "", "not listed in client/a/CMakeLists.txt"),
        ("client/a/b/a.c", "", "not listed in client/a/b/CMakeLists.txt"),
        ("server/new/new.c", "", "not listed in server/CMakeLists.txt"),
    ],
)
def test_the_lint_refuses_what_the_compiler_would_accept(bare, path, text, message):
    for name, content in TREE.items():
        bare.write(f"tree/{name}", content)
    lint = [SOURCE / ".ci/layout", bare.root / "tree"]
    bare.run(*lint)
    bare.write(f"tree/{path}", text + "\n")
    (problem,) = bare.run(*lint, status=1).stderr.splitlines()
    assert problem.startswith(f"{path}: ") and message in problem
