"""What a newcomer does: clone, build, run the quickstart, install, and link a program.

It clones HEAD, so it does not see uncommitted changes.
"""

import json
import os
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest
from support import SANITIZE, SOURCE, World, grant_request

pytestmark = [
    pytest.mark.skipif(bool(SANITIZE), reason="it makes a build of its own, without sanitizers"),
    pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="the source is not a git checkout"),
]

BUILD_PATIENCE = 1000
DRIVER_SOURCE = SOURCE / "tests/e2e/driver.c"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
HELPERS = ["remote", "mcp-http", "supervisor", "egress", "binding"]
PROGRAMS = ["bin/remit", "bin/remitd", *(f"libexec/remit/remit-{name}" for name in HELPERS)]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("install"), programs=())
    clone, staged, prefix = (world.root / name for name in ("a clone", "staged", "moved"))
    # The checkout may belong to another user than the one who runs the tests.
    world.write("user/.gitconfig", f"[safe]\ndirectory = {SOURCE}\ndirectory = {SOURCE}/.git\n")
    world.run("git", "clone", "--quiet", SOURCE.as_uri(), clone)

    def run(*command):
        return world.run(*command, cwd=clone, timeout=BUILD_PATIENCE).stdout

    # The quickstart configures and builds, which saves a second build. It must install nothing.
    world.write("stubs/apt-get", "#!/bin/sh\nexit 1\n").chmod(0o755)
    world.write("stubs/sudo", "#!/bin/sh\nexit 1\n").chmod(0o755)
    world.env["PATH"] = f"{world.root}/stubs:{world.env['PATH']}"
    # The flags are given as a distribution gives them. These compile in half the time.
    world.env.update(CMAKE_BUILD_TYPE="None", CFLAGS="-O1")
    quickstart = run("examples/quickstart.sh")
    litter = [
        *(world.root / "tmp").iterdir(),
        *world.root.glob("state"),
        *run("git", "status", "-s").split(),
    ]

    run("cmake", "-S", ".", "-B", "build", "-DBUILD_TESTING=OFF")
    run("cmake", "--build", "build", "--parallel", os.cpu_count())
    run("cmake", "--install", "build", "--prefix", staged)
    staged.rename(prefix)
    shutil.rmtree(clone)
    (library,) = prefix.rglob("libremit.so")
    return SimpleNamespace(prefix=prefix, lib=library.parent, quickstart=quickstart, litter=litter)


@pytest.fixture
def bare(tmp_path, installed):
    """Here the `world` fixture knows only the installed programs."""
    world = World(tmp_path, programs=[installed.prefix / "bin"])
    world.env["PKG_CONFIG_PATH"] = installed.lib / "pkgconfig"
    yield world
    world.close()


def pkg_config(world, *arguments):
    return shlex.split(world.run("pkg-config", "--cflags", "--libs", *arguments).stdout)


def assert_mints_and_checks(world, program, **options):
    token = world.run(program, "mint", json.dumps(grant_request()), **options).stdout.split()[1]
    assert world.run(program, "read", "/w/app/f", token=token, **options).stdout == "alice\n"
    assert "denied" in world.run(program, "read", "/w/b", token=token, status=1, **options).stderr


def test_quickstart(installed):
    for shown in ("fixed the bug", "released 2 replicas", "reviewer: exit 1", "== Done"):
        assert shown in installed.quickstart
    assert re.search(r"alice +fix-1234 +coder +active", installed.quickstart)
    assert installed.litter == []


def test_the_main_job_from_the_moved_tree(world, installed):
    link = world.root / "remit"
    link.symlink_to(installed.prefix / "bin/remit")
    token = world.run(link, "mint", "--task", "fix-1", "--write", ".").stdout
    child = world.attenuate(token, "--read", "src")
    assert [world.verdict(child, kind, "src") for kind in ("read", "write")] == ["ok", "denied"]
    assert "fix-1" in world.remit("grants").stdout


def test_pkg_config_shared(world, installed):
    flags = pkg_config(world, "remit-service")
    world.run("cc", "-std=c99", *STRICT, DRIVER_SOURCE, "-o", "driver", *flags)
    assert "[libremit.so.0]" in world.run("readelf", "-d", "driver").stdout
    assert_mints_and_checks(world, "./driver", env={"LD_LIBRARY_PATH": installed.lib})


def test_pkg_config_static(world):
    flags = pkg_config(world, "--static", "remit-service")
    flags = [re.sub(r"^-l(remit.*)", r"-l:lib\1.a", flag) for flag in flags]
    # A name that the library uses inside must stay free for the program.
    own = world.write("own.c", "int buffer_add = 1;\n")
    world.run("cc", DRIVER_SOURCE, own, "-o", "driver", *flags)
    assert "libremit" not in world.run("readelf", "-d", "driver").stdout
    assert_mints_and_checks(world, "./driver")


def test_the_headers_serve_cxx(bare, installed):
    source = bare.write(
        "main.cpp",
        "#include <remit/service.h>\n#include <cstdio>\n"
        "int main() { remit_service_free(nullptr); std::puts(remit_version()); }\n",
    )
    bare.run("c++", *STRICT, source, "-o", "main", *pkg_config(bare, "remit-service"))
    version = bare.run("./main", env={"LD_LIBRARY_PATH": installed.lib}).stdout
    assert version == bare.run("pkg-config", "--modversion", "remit").stdout


def test_find_package(world, installed):
    targets = ["service", "service_static"]
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(consumer C)"]
    lines += ["find_package(remit 0.1 REQUIRED)"]
    for target in targets:
        lines += [f'add_executable({target} "{DRIVER_SOURCE}")']
        lines += [f"target_link_libraries({target} remit::{target})"]
    lines += [f'add_executable(tool "{SOURCE}/examples/file_tool.c")']
    lines += ["target_compile_definitions(tool PRIVATE _GNU_SOURCE)"]
    lines += ["target_link_libraries(tool remit::remit)"]
    world.write("user/app/CMakeLists.txt", "\n".join(lines))
    world.run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={installed.prefix}")
    world.run("cmake", "--build", "build")
    for target in targets:
        assert_mints_and_checks(world, f"build/{target}")
    token = world.mint("--read", ".")
    assert world.run("build/tool", "read", "README", token=token).stdout == "an app\n"


@pytest.mark.parametrize("suffix, table", [(".so", "--dynamic"), (".a", "--extern-only")])
@pytest.mark.parametrize(
    "name, headers",
    [
        ("libremit-verify", ["verify.h"]),
        ("libremit", ["verify.h", "remit.h"]),
        ("libremit-service", ["service.h"]),
    ],
)
def test_exports_are_exactly_the_headers_functions(bare, installed, name, headers, suffix, table):
    text = "".join((installed.prefix / "include/remit" / file).read_text() for file in headers)
    declared = re.findall(r"^REMIT_API [^(;]*\b(remit_\w+)\(", text, re.MULTILINE)
    listing = bare.run("nm", "--defined-only", table, installed.lib / (name + suffix)).stdout
    exported = re.findall(r"^\w+ [^A] ([^@\s]+)", listing, re.MULTILINE)
    assert declared and sorted(exported) == sorted(declared)


def test_verifying_loads_no_http_tls_or_database_library(bare, installed):
    for path in (installed.prefix / "bin/remit", installed.lib / "libremit.so"):
        loaded = bare.run("ldd", path).stdout
        assert "libsodium" in loaded
        assert not re.search(r"lib(curl|ssl|crypto|gnutls|sqlite|pq|microhttpd)", loaded)


def test_hardening(bare, installed):
    programs = [installed.prefix / name for name in PROGRAMS]
    for path in (*programs, *installed.lib.glob("*.so")):
        elf = bare.run("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms", path).stdout
        for sign in ("BIND_NOW", "GNU_RELRO", "__stack_chk_fail", "printf_chk"):
            assert sign in elf, (path, sign)
        assert re.search(r"GNU_STACK.* RW ", elf), path
        assert path not in programs or re.search(r"FLAGS_1.* PIE", elf), path
        assert set(re.findall(r"R(?:UN)?PATH.*\[(.*)\]", elf)) <= {"$ORIGIN"}, path
