"""Real work under a token, and the toolchains that it needs."""

import json
import os
import shutil

import pytest
from sandbox_support import USERS, both_views, box_fixture
from support import SANITIZE, SOURCE

box = box_fixture(USERS[-1:])

GIT_CONFIG = "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"

PARALLEL_TEST = """
import multiprocessing, pty, socket, tempfile, unittest

class Test(unittest.TestCase):
    def test_all(self):
        with multiprocessing.Pool(2) as pool:
            self.assertEqual(pool.map(abs, [-1, -2]), [1, 2])
        with socket.create_server(("localhost", 0)) as server, tempfile.TemporaryFile():
            socket.create_connection(server.getsockname()).close()
        pty.openpty()
"""


@pytest.fixture
def repository(box):
    box.write("user/.gitconfig", GIT_CONFIG)
    box.write("user/app/.gitignore", ".env\n")
    box.outside("git init -q && git add -A && git commit -qm first")
    return box.app


def scope(box, *flags, **options):
    return json.loads(box.remit("scope", *flags, **options).stdout)["allow"]


@both_views
def test_git_status_and_commit(box, repository):
    token = box.grant("--write", ".", "--deny-read", "**/.env", "--toolchain", "git")
    line = "echo more >>README && git status --short && git commit -qam second && git gc -q"
    result = box.inside(token, line)
    assert (result.stdout, result.stderr) == (" M README\n", "")
    log = box.outside("git fsck && git status --short && git log --format='%s %an'").stdout
    assert log == "second Test\nfirst Test\n"


def test_git_in_a_worktree(box, repository):
    box.outside("git worktree add -q ../task")
    task = box.user_home / "task"
    line = "echo more >>README && git commit -qam second"
    box.inside(box.grant("--write", ".", cwd=task), line, cwd=task, status=128)

    token = box.grant("--write", ".", "--toolchain", "git", cwd=task)
    box.inside(token, line, cwd=task)
    assert box.outside("git log -1 --format=%s task").stdout == "second\n"
    for path in ("../app/README", "../app/.git/config", "../app/.git/hooks/pre-commit", ".git"):
        assert box.verdict(token, "write", path, cwd=task) == "denied"
        box.inside(token, f"echo x >>{path}", cwd=task, status=1)
    assert "write" not in scope(box, "--read", ".", "--toolchain", "git", cwd=task)


def test_git_adds_a_worktree(box, repository):
    token = box.grant("--write", ".", "--toolchain", "git")
    box.inside(token, "git worktree add -q side && git -C side commit -q --allow-empty -m second")
    assert box.outside("git log -1 --format=%s side --").stdout == "second\n"


def test_a_planted_git_file_grants_no_repository(box, repository):
    box.outside("git worktree add -q ../task")
    planted = box.write("user/planted/.git", f"gitdir: {repository}/.git/worktrees/task\n").parent
    granted = scope(box, "--write", ".", "--toolchain", "git", cwd=planted)
    assert str(repository) not in json.dumps(granted)


def test_make_and_gcc(box):
    box.write("user/app/Makefile", "app: src/main.c\n\t$(CC) -O2 -o $@ $<\n")
    token = box.mint("--write", ".", "--exec", "make", "--exec", "./app")
    assert box.remit("run", "-c", "make -s -j2 && ./app && echo ok", token=token).stdout == "ok\n"


@both_views
def test_cmake(box):
    project = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_executable(app src/main.c)"
    box.write("user/app/CMakeLists.txt", project)
    token = box.mint("--read", ".", "--write", "build", "--exec", "cmake")
    box.remit("run", "-c", "cmake -B build && cmake --build build", token=token)
    box.outside("build/app")
    assert (box.app / "build").stat().st_mode & 0o7777 == 0o755


def test_python_unittest_with_multiprocessing(box):
    box.write("user/app/test_app.py", PARALLEL_TEST)
    token = box.mint("--read", ".", "--exec", "python3 -m unittest", "--toolchain", "python")
    result = box.remit("run", "--", "python3", "-m", "unittest", token=token)
    assert "Ran 1 test" in result.stderr


def test_npm_test(box):
    box.write("user/app/package.json", {"name": "app", "scripts": {"test": "node test.js"}})
    box.write("user/app/test.js", "require('child_process').execSync('true'); console.log(6 * 7)")
    env = {"PATH": f"{box.env['PATH']}:{os.path.dirname(shutil.which('npm'))}"}
    token = box.mint("--write", ".", "--exec", "npm test", "--toolchain", "node", env=env)
    assert "42" in box.remit("run", "--", "npm", "test", token=token, env=env).stdout


def test_go_builds_and_keeps_its_cache(box):
    box.write("user/app/go.mod", "module app\n")
    box.write("user/app/main.go", "package main\n\nfunc main() { println(6 * 7) }\n")
    token = box.grant("--write", ".", "--toolchain", "go")
    assert box.remit("run", "--", "go", "run", ".", token=token).stderr == "42\n"
    box.inside(token, "test -d ~/.cache/go-build")
    assert not (box.user_home / ".cache").exists()


def test_toolchains_outside_the_system_directories(box):
    """Each is laid out as its installer does, beside a secret that must stay out of reach."""
    programs = {
        "node": ("user/.nvm/v1/bin/node", "user/.nvm/v1/lib/node_modules/data"),
        "python": ("user/.pyenv/shims/python3", "user/.pyenv/versions/3/data"),
        "rust": ("user/.cargo/bin/cargo", "user/.rustup/toolchains/data"),
        "go": ("user/go1/bin/go", "user/go1/pkg/tool/data"),
    }
    box.write("user/.cargo/credentials.toml", "secret")
    for name, (program, data) in programs.items():
        path = box.write(program, f"#!/bin/sh\ncat {box.write(data, name)}\n")
        path.chmod(0o755)
        env = {"PATH": f"{path.parent}:{box.env['PATH']}"}
        box.remit("run", "--", path.name, token=box.grant("--read", "."), env=env, status=1)
        token = box.grant("--read", ".", "--toolchain", name, env=env)
        assert box.remit("run", "--", path.name, token=token, env=env).stdout == name
        box.inside(token, f"test ! -e {box.user_home}/.cargo/credentials.toml")
        assert scope(box, "--toolchain", name, env=env).keys() == {"read"}


def test_a_program_in_the_homes_own_bin_grants_nothing_around_it(box):
    box.write("user/bin/node", "#!/bin/sh\n").chmod(0o755)
    box.write("user/lib/notes", "")
    env = {"PATH": f"{box.user_home}/bin:{box.env['PATH']}"}
    assert scope(box, "--toolchain", "node", env=env) == {}


def test_the_ssh_toolchain_has_the_agent_and_no_key(box):
    known_hosts = box.write("user/.ssh/known_hosts", "")
    box.write("user/.ssh/id_ed25519", "secret")
    assert "ssh-agent" in box.remit("scope", "--toolchain", "ssh", status=2).stderr
    granted = scope(box, "--toolchain", "ssh", env={"SSH_AUTH_SOCK": box.root / "agent"})
    granted["read"] = [path for path in granted["read"] if not path.startswith("/etc/")]
    agent = str(box.root / "agent")
    assert granted == {"read": [str(known_hosts)], "write": [agent], "env": ["SSH_AUTH_SOCK"]}


def test_an_unknown_toolchain_is_refused(box):
    assert "git, ssh" in box.remit("scope", "--toolchain", "cobol", status=2).stderr


@pytest.mark.skipif(bool(SANITIZE), reason="the build inside is the same in either kind of run")
def test_remit_builds_its_own_library(box):
    source = box.root / "remit"
    for name in ("client", "server", "include", "cmake"):
        shutil.copytree(SOURCE / name, source / name)
    shutil.copy(SOURCE / "CMakeLists.txt", source)
    token = box.mint("--read", ".", "--write", "build", "--exec", "cmake", cwd=source)
    options = "-DBUILD_TESTING=OFF -DREMIT_EXAMPLES=OFF -DCMAKE_BUILD_TYPE=None -DREMIT_HARDEN=OFF"
    line = f"cmake -B build {options} && cmake --build build -j2 --target remit_verify"
    box.remit("run", "-c", line, token=token, cwd=source, timeout=1000)
    assert " remit_verify@" in box.run("nm", "-D", source / "build/lib/libremit-verify.so").stdout
