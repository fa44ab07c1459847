"""Runs an everyday task outside and inside `remit run`, at the same path, and compares the two.

A task is a table in everyday/*.toml. It starts from the home that everyday/home.sh makes.

    run       bash lines, which must succeed outside
    shows     text that they print outside, which proves that the task does what it is named for
    setup     bash lines that the user ran earlier, unconfined, in ~/app
    cwd       where the token is minted and the task runs, if not in ~/app
    env       variables of the user's shell, in which ~ is the home
    grant     flags for `remit mint`, besides the README's recipe
    write     what the recipe grants in place of `.`
    commands  what it grants in place of `*`; the lines are then given to `remit run -c`
    options   flags for `remit run`
    outside   words that only the run outside starts with, to do by hand what the token asks
    needs     programs, absolute paths and npm packages ("npm:vite") that must be installed
    varies    files whose bytes differ between two runs outside too; all else about them is compared
    notice    what Remit must name on standard error, though the results agree
    refused   what Remit must name on standard error as it makes the task fail
    root      what it must name to root alone, for whom the task fails: no grant lends a capability
    protects  with `refused`: the file that the task changes outside, and must not change inside
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import stat
import struct
import subprocess
import tomllib
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pytest
from sandbox_support import USERS, Box, make_scratch, remove_scratch
from support import SOURCE, skip_unless_ci

DATA = Path(__file__).parent / "everyday"
MODULES = SOURCE / "tests/node_modules"
RECIPE = ["--deny-read", "**/.env", "--toolchain", "auto"]
NOTICE = re.compile(r"remit: .*\n")
SECRET = "not-for-the-task"

# Every date that a task writes down is this one. A file's time is compared if it is no later.
EPOCH = 1_600_000_000
PRELUDE = f"""set -e -o pipefail
export SOURCE_DATE_EPOCH={EPOCH} GIT_AUTHOR_DATE='{EPOCH} +0000' GIT_COMMITTER_DATE='{EPOCH} +0000'
"""

# What tools keep for themselves in the home goes to the sandbox's private one.
CACHES = {".cache", ".cargo", ".config", ".m2", ".npm", ".pki", "go"}


@dataclass
class Task:
    name: str
    run: str
    shows: str = ""
    setup: str = ""
    cwd: str = "app"
    env: dict = field(default_factory=dict)
    grant: str = ""
    write: str = "."
    commands: str = ""
    options: str = ""
    outside: str = ""
    needs: str = ""
    varies: str = ""
    notice: str = ""
    refused: str = ""
    root: str = ""
    protects: str = ""


as_ordinary_user = pytest.mark.parametrize("desk", USERS[-1:], indirect=True)


def each_task(group):
    tables = tomllib.loads((DATA / f"{group}.toml").read_text())
    tasks = [Task(name, **table) for name, table in tables.items()]
    return pytest.mark.parametrize("task", tasks, ids=list(tables))


def index_entries(data):
    """Git's index, without the inode numbers and times that it caches."""
    signature, version, count = struct.unpack_from(">4sII", data)
    assert signature == b"DIRC" and version in (2, 3)
    entries, start = [], 12
    for _ in range(count):
        mode, blob, flags = struct.unpack_from(">24xI12x20sH", data, start)
        name = start + (64 if flags & 0x4000 else 62)
        end = data.index(b"\0", name)
        entries.append((data[name:end], oct(mode), blob.hex(), data[start + 60 : name]))
        start += (end - start + 8) & ~7
    return entries


def content(path):
    data = path.read_bytes()
    if path.name == "index" and data.startswith(b"DIRC"):
        return index_entries(data)
    return data if len(data) < 4096 else hashlib.sha256(data).hexdigest()


def describe(path, varies):
    info = path.lstat()
    facts = {"mode": stat.filemode(info.st_mode), "owner": (info.st_uid, info.st_gid)}
    if stat.S_ISLNK(info.st_mode):
        return {**facts, "target": os.readlink(path)}
    if not os.access(path, os.R_OK):
        return facts
    facts["attributes"] = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    if stat.S_ISREG(info.st_mode):
        # Git copies an object that it cannot link, and the clock decides whether it touches one.
        if "objects" not in path.parts:
            facts["links"] = info.st_nlink
            facts["time"] = info.st_mtime_ns if info.st_mtime <= EPOCH else "recent"
        facts["content"] = None if varies else content(path)
    return facts


def describe_tree(home, task):
    found = {}
    for top, directories, files in os.walk(home):
        for path in [Path(top, name) for name in directories + files]:
            name = str(path.relative_to(home))
            if name not in CACHES:
                varies = any(fnmatch(name, f"*/{pattern}") for pattern in task.varies.split())
                found[name] = describe(path, varies)
            elif path.name in directories:
                directories.remove(path.name)
    return found


def differences(outside, inside):
    """A line for each path that differs, with only the facts that do."""
    lines = []
    for name in sorted(outside.keys() | inside.keys()):
        left, right = outside.get(name), inside.get(name)
        if left is None or right is None:
            lines.append(f"{name}: only {'outside' if left else 'inside'}")
        elif left != right:
            keys = [key for key in {**left, **right} if left.get(key) != right.get(key)]
            lines += [f"{name}: {key}: {left.get(key)} != {right.get(key)}" for key in keys]
    return lines


def copy_package(name, to):
    """Copies one of the tests' npm packages, and those that it depends on."""
    if (to / name).exists() or not (MODULES / name).exists():
        return
    shutil.copytree(MODULES / name, to / name, symlinks=True)
    manifest = json.loads((MODULES / name / "package.json").read_text())
    for other in {**manifest.get("dependencies", {}), **manifest.get("optionalDependencies", {})}:
        copy_package(other, to)
    for program in (MODULES / ".bin").iterdir():
        if os.readlink(program).startswith(f"../{name}/"):
            (to / ".bin").mkdir(exist_ok=True)
            (to / ".bin" / program.name).symlink_to(os.readlink(program))


class Desk(Box):
    """One user's home and remitd, which serve every task of a module."""

    def __init__(self, root, programs, user):
        super().__init__(root, programs, user)
        self.env.update(USER=user, LOGNAME=user)
        self.env["PATH"] = f"{programs}/bin:/usr/local/bin:/usr/bin:/bin"
        self.template = self.root / "template"
        shutil.rmtree(self.user_home)
        self.run("mkdir", "-p", self.app, cwd=self.root)
        self.outside(PRELUDE + (DATA / "home.sh").read_text(), env={"SECRET": SECRET})
        self.user_home.rename(self.template)

    def spawn(self, *command, **options):
        """A module runs more commands than it could keep the pipes of."""
        self.children = [child for child in self.children if child.poll() is None]
        return super().spawn(*command, **options)

    def restore(self, source):
        if self.user_home.exists():
            remove_scratch(self.user_home)
        subprocess.run(["cp", "-a", source, self.user_home], check=True)

    def prepare(self, task):
        """Returns the directory that both runs start from a copy of."""
        packages = []
        for need in task.needs.split():
            if need.startswith("npm:"):
                packages.append(need[4:])
                need = str(MODULES / need[4:])
            if not (
                Path(need).exists() if "/" in need else shutil.which(need, path=self.env["PATH"])
            ):
                skip_unless_ci(f"{need} is not installed")
        if not task.setup and not packages:
            return self.template
        self.restore(self.template)
        for package in packages:
            copy_package(package, self.app / "node_modules")
        self.outside(PRELUDE + task.setup)
        prepared = self.root / "prepared"
        if prepared.exists():
            remove_scratch(prepared)
        return self.user_home.rename(prepared)

    def shell_of(self, task):
        env = {name: value.replace("~", str(self.user_home)) for name, value in task.env.items()}
        if "PATH" in env:
            env["PATH"] += ":" + self.env["PATH"]
        cwd = self.user_home / task.cwd
        return {"cwd": cwd, "env": {"PWD": cwd, **env}}

    def run_outside(self, task):
        return self.outside(PRELUDE + task.outside + task.run, **self.shell_of(task))

    def run_inside(self, task):
        shell = self.shell_of(task)
        flags = ["--write", task.write, *RECIPE, *shlex.split(task.grant)]
        for program in task.commands.split() or ["*"]:
            flags += ["--exec", program]
        token = self.mint(*flags, task=task.name, **shell)
        command = ["run", *task.options.split()]
        if task.commands:
            command += ["-c", task.run]
        else:
            command += ["--", "bash", "--norc", "-c", PRELUDE + task.run]
        try:
            return self.remit(*command, token=token, status=None, **shell)
        finally:
            # This also frees the token's scratch space.
            self.remit("revoke", "--task", task.name, cwd=self.root)

    def compare(self, task):
        start = self.prepare(task)
        self.restore(start)
        outside = self.run_outside(task)
        assert task.shows in outside.stdout + outside.stderr, outside
        expected = describe_tree(self.user_home, task)
        self.restore(start)
        inside = self.run_inside(task)
        found = describe_tree(self.user_home, task)

        notices = NOTICE.findall(inside.stderr)
        if task.root and self.account.pw_uid == 0:
            assert inside.returncode != 0 and any(task.root in notice for notice in notices)
            return
        named = [notice for notice in notices if (task.refused or task.notice) in notice]
        assert SECRET not in inside.stdout + inside.stderr
        if bool(named) != bool(task.refused or task.notice):
            pytest.fail(f"{'an unexpected' if named else 'no such'} notice in: {inside.stderr}")
        if task.refused:
            assert inside.returncode not in (0, 125, 127), inside.stderr
            if task.protects:
                before = describe_tree(start, task).get(task.protects)
                assert expected.get(task.protects) != before
                assert found.get(task.protects) == before
            else:
                assert SECRET in outside.stdout
            return
        assert named == notices
        assert inside.returncode == 0, inside.stdout + inside.stderr
        assert NOTICE.sub("", inside.stderr) == outside.stderr
        assert inside.stdout == outside.stdout
        different = differences(expected, found)
        assert not different, "\n".join(different[:30])


@pytest.fixture(scope="module", params=USERS)
def desk(request, sandbox_programs):
    root = make_scratch()
    try:
        with closing(Desk(root, sandbox_programs, request.param)) as made:
            yield made
    finally:
        remove_scratch(root)
