"""libremit-verify in an installed tree: what it holds, and programs that link it."""

import re
import shlex
from contextlib import closing

import pytest
from support import BUILD, SANITIZE, SOURCE, World, json_lines

pytestmark = pytest.mark.skipif(bool(SANITIZE), reason="programs here link without sanitizers")

FILE_TOOL = SOURCE / "examples/file_tool.c"
DEPLOY_TOOL = SOURCE / "examples/deploy_tool.c"
VERIFIER_FOLDERS = {"base", "scope", "token", "git", "verify"}
DEPENDENCIES = {"macaroons", "sodium", "jansson"}

# The token comes from whichever library is first, and goes to functions that only libremit has.
BOTH_LIBRARIES = """
#include <remit/remit.h>
#include <string.h>

int main(int argc, char *argv[])
{
    remit_verifier *verifier;
    remit_token *token;
    int wait_status = 0;
    if (remit_verifier_open(NULL, &verifier, NULL) ||
        remit_token_load(verifier, NULL, &token, NULL))
        return 99;
    remit_status status = strcmp(argv[1], "run") == 0
                              ? remit_run_shell(token, argv[2], NULL, &wait_status, NULL)
                              : remit_check_shell(token, argv[2], NULL);
    remit_token_free(token);
    remit_verifier_free(verifier);
    return wait_status != 0 ? 98 : (int)status;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    with closing(World(tmp_path_factory.mktemp("libraries"))) as world:
        world.run("cmake", "--install", BUILD, "--prefix", world.root / "prefix")
    return world.root / "prefix"


@pytest.fixture
def lib(prefix):
    (library,) = prefix.rglob("libremit-verify.so")
    return library.parent


def link_flags(world, lib, linkage, *packages):
    """In the order given, which pkg-config alone does not keep."""
    flags = [f"-Wl,-rpath,{lib}"]
    for package in packages:
        command = ["pkg-config", "--cflags", "--libs", package]
        command += ["--static"] if linkage == "static" else []
        flags += shlex.split(world.run(*command, env={"PKG_CONFIG_PATH": lib / "pkgconfig"}).stdout)
    if linkage == "static":
        return [re.sub(r"^-l(remit.*)", r"-l:lib\1.a", flag) for flag in flags]
    return flags


def needed(world, path):
    return set(re.findall(r"NEEDED.*\[lib(.*)\.so", world.run("readelf", "-d", path).stdout))


def symbols(world, *arguments):
    listing = world.run("nm", "--format=just-symbols", *arguments).stdout
    return {name.split("@")[0] for name in listing.split()}


def assert_the_tools_work(world, linkage):
    file_tool, deploy_tool = world.app / "file_tool", world.app / "deploy_tool"
    for tool in (file_tool, deploy_tool):
        ours = {name for name in needed(world, tool) if name.startswith("remit")}
        assert ours == ({"remit-verify"} if linkage == "shared" else set())

    token = world.mint("--read", ".", "--deny-read", "**/.env")
    assert world.run(file_tool, "read", "README", token=token).stdout == "an app\n"
    assert ".env" in world.run(file_tool, "read", ".env", token=token, status=1).stderr

    artifact, log = world.write("user/app/dist/app.tar", "12345"), world.write("releases.log", "")
    token = world.mint("--scope", SOURCE / "examples/deploy-scope.json")
    options = {"token": token, "env": {"DEPLOY_LOG": log}}
    world.run(deploy_tool, "release", "staging", 2, artifact, **options)
    world.run(deploy_tool, "release", "production", 2, artifact, status=1, **options)
    assert [line["release"]["environment"] for line in json_lines(log.read_text())] == ["staging"]


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_the_tools_link_by_pkg_config(world, lib, linkage):
    flags = link_flags(world, lib, linkage, "remit-verify")
    world.run("cc", "-D_GNU_SOURCE", FILE_TOOL, "-o", "file_tool", *flags)
    world.run("cc", DEPLOY_TOOL, "-o", "deploy_tool", *flags, "-ljansson", "-lsodium")
    assert_the_tools_work(world, linkage)


@pytest.mark.parametrize("linkage, target", [("shared", "verify"), ("static", "verify_static")])
def test_the_tools_link_by_cmake(world, prefix, linkage, target):
    project = f"""
        cmake_minimum_required(VERSION 3.20)
        project(tools C)
        find_package(remit 0.1 REQUIRED)
        add_compile_definitions(_GNU_SOURCE)
        add_executable(file_tool "{FILE_TOOL}")
        target_link_libraries(file_tool remit::{target})
        add_executable(deploy_tool "{DEPLOY_TOOL}")
        target_link_libraries(deploy_tool remit::{target} jansson sodium)
    """
    world.write("user/app/CMakeLists.txt", project)
    world.run("cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}")
    world.run("cmake", "--build", ".")
    assert_the_tools_work(world, linkage)


@pytest.mark.usefixtures("sandbox_programs")
@pytest.mark.parametrize("linkage", ["shared", "static"])
@pytest.mark.parametrize("order", ["remit-verify remit", "remit remit-verify"])
def test_a_program_may_link_it_with_libremit(world, lib, linkage, order):
    source = world.write("both.c", BOTH_LIBRARIES)
    flags = link_flags(world, lib, linkage, *order.split())
    world.run("cc", source, "-o", "both", "-Wl,--no-as-needed", *flags)
    token = world.mint("--read", ".", "--exec", "cat")
    world.run("./both", "check", "cat README", token=token)
    world.run("./both", "check", "rm README", token=token, status=1)
    assert world.run("./both", "run", "cat README", token=token).stdout == "an app\n"


def test_it_needs_only_three_libraries(bare, lib):
    assert needed(bare, lib / "libremit-verify.so") - {"c"} == DEPENDENCIES
    flags = link_flags(bare, lib, "static", "remit-verify")
    assert {flag[2:] for flag in flags if re.match(r"-l\w", flag)} == DEPENDENCIES


def test_it_holds_no_code_of_another_folder(bare, lib):
    archives = [*BUILD.glob("client/**/*.a"), *BUILD.glob("server/**/*.a")]
    others = [path for path in archives if path.relative_to(BUILD).parts[1] not in VERIFIER_FOLDERS]
    foreign = symbols(bare, "--defined-only", "--extern-only", *others)

    def foreign_functions(archive):
        # Merging made each module's functions local; unlike static ones, they are still hidden.
        table = bare.run("readelf", "--wide", "--symbols", lib / archive).stdout
        return foreign & set(re.findall(r"FUNC +LOCAL +HIDDEN +\d+ (\w+)", table))

    assert foreign_functions("libremit.a")
    assert foreign_functions("libremit-verify.a") == set()


@pytest.mark.parametrize("name, table", [("so", "--dynamic"), ("a", "--extern-only")])
def test_it_starts_no_process_and_opens_no_socket(bare, lib, name, table):
    imported = symbols(bare, "--undefined-only", table, lib / f"libremit-verify.{name}")
    forbidden = r"v?fork|clone|f?exec[lv].*|posix_spawnp?|system|popen|dlopen|unshare|setns|mount"
    forbidden += r"|socket|socketpair|connect|getaddrinfo"
    assert "macaroon_verify" in imported
    assert [symbol for symbol in imported if re.fullmatch(forbidden, symbol)] == []


@pytest.mark.parametrize("name", ["libremit-verify.so", "libremit-verify.a"])
def test_it_cannot_issue(bare, lib, name):
    def issuing(path):
        pattern = r"crypto_sign_(detached|.*keypair)|issue_grant|seal_add|.*_derive"
        return {symbol for symbol in symbols(bare, path) if re.fullmatch(pattern, symbol)}

    assert {"crypto_sign_detached", "crypto_sign_seed_keypair"} <= issuing(BUILD / "bin/remitd")
    assert issuing(lib / name) == set()


def test_the_manual_is_installed(bare, prefix):
    page = bare.run("man", "3", "remit_open", env={"MANPATH": prefix / "share/man"}).stdout
    assert "remit_status remit_open(" in page
    # Pages that link to sources are rewritten, and test_docs.py follows their links.
    for name in ("README.md", "SECURITY.md", "CONTRIBUTING.md", "docs/concepts.md"):
        assert (prefix / "share/doc/remit" / name).read_text() == (SOURCE / name).read_text()
