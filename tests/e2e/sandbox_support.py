"""A world for `remit run`, in which everything runs as one user: root, or an ordinary one."""

import os
import pwd
import select
import shutil
import stat
import struct
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from pymacaroons import Macaroon
from support import BUILD, PATIENCE, SANITIZE, SANITIZER_REPORT, World

# Only root can be both.
USERS = ["root", "nobody"] if os.geteuid() == 0 else [pwd.getpwuid(os.geteuid()).pw_name]
# A box of this kind gives every `remit run` that it starts the flag --fixed-view.
FIXED = "+fixed"
BOTH_VIEWS = [*USERS, USERS[-1] + FIXED]


def make_scratch(parent="/var/tmp"):
    """Not under /tmp, where a sandbox has a private directory in place of the host's."""
    path = Path(tempfile.mkdtemp(prefix="remit-test-", dir=parent))
    path.chmod(0o755)
    return path


def remove_scratch(path):
    subprocess.run(["chmod", "-R", "u+rwX", path], check=False)
    subprocess.run(["rm", "-rf", path], check=True)


def copy_programs(to):
    """An ordinary user may not be able to reach the build directory."""
    for name in ("bin", "libexec", "lib"):
        shutil.copytree(BUILD / name, to / name, ignore=shutil.ignore_patterns("*.a"))
    for name in ("driver", "libshim.so"):
        shutil.copy(BUILD / "tests/e2e" / name, to / "bin")
    shutil.copy(BUILD / "examples/deploy-tool", to / "bin")
    subprocess.run(["chmod", "-R", "a+rX", to], check=True)


class Box(World):
    """Its remitd is running, and every remit runs under shim.c, so only loopback is reachable."""

    def __init__(self, root, programs, kind):
        super().__init__(root, [programs / "bin"])
        user, self.is_fixed = kind.removesuffix(FIXED), kind.endswith(FIXED)
        self.account = pwd.getpwnam(user)
        self.identity = {}
        if self.account.pw_uid != os.geteuid():
            self.identity = dict(user=user, group=self.account.pw_gid, extra_groups=[])
        self.shim_log = self.root / "shim.log"
        self.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        self.shim = {"LD_PRELOAD": programs / "bin/libshim.so", "SHIM_LOG": self.shim_log}
        self.children = []
        self.hand_over()
        self.service = self.start(**self.identity)

    def hand_over(self):
        """Gives the box's user whatever the test has made."""
        if self.identity:
            owner = f"{self.account.pw_uid}:{self.account.pw_gid}"
            subprocess.run(["chown", "-hRf", "--from=0", owner, self.root], check=False)

    def spawn(self, *command, token=None, env=None, cwd=None, **popen):
        """Starts a command with pipes for its three streams. It is killed when the test ends."""
        self.hand_over()
        if self.is_fixed and command[:2] == ("remit", "run"):
            command = ("remit", "run", "--fixed-view", *command[2:])
        shim = self.shim if Path(command[0]).name in ("remit", "driver") else {}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env=self.environment({"REMIT_TOKEN": token, **shim, **(env or {})}),
            cwd=cwd or self.app,
            **{"start_new_session": True, **streams, **self.identity, **popen},
        )
        self.children.append(child)
        return child

    def finish(self, child, status=0, stdin="", timeout=PATIENCE):
        """Fails unless the child ends with `status`; None accepts any."""
        output = child.communicate(stdin.encode() if child.stdin else None, timeout)
        stdout, stderr = ((stream or b"").decode(errors="replace") for stream in output)
        assert not SANITIZER_REPORT.search(stderr), stderr
        assert status in (None, child.returncode), f"{child.returncode}: {stdout}{stderr}"
        return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)

    def run(self, *command, status=0, stdin="", timeout=PATIENCE, **options):
        return self.finish(self.spawn(*command, **options), status, stdin, timeout)

    def grant(self, *flags, **options):
        """A token with these flags that may run any program."""
        return self.mint("--exec", "*", *flags, **options)

    def inside(self, token, line, **options):
        """Runs a bash line in the token's sandbox."""
        return self.remit("run", "--", "bash", "--norc", "-c", line, token=token, **options)

    def outside(self, line, **options):
        """Runs the same line unconfined."""
        return self.run("bash", "--norc", "-c", line, **options)

    def shim_lines(self):
        return self.shim_log.read_text().splitlines() if self.shim_log.exists() else []

    def close(self):
        for child in self.children:
            with child:
                child.kill()
        super().close()


def box_fixture(kinds):
    """A module may replace conftest.py's fixture with `box = box_fixture(BOTH_VIEWS)`."""
    if SANITIZE:
        kinds = [kind for kind in kinds if kind != "root"] or kinds

    @pytest.fixture(params=kinds)
    def box(request, sandbox_programs, box_parent):
        root = make_scratch(box_parent)
        try:
            with closing(Box(root, sandbox_programs, request.param)) as made:
                yield made
        finally:
            remove_scratch(root)

    return box


CHANGES = [
    "echo more >> {0}/notes",
    "python3 -c 'import os; os.truncate(\"{0}/notes\", 0)'",
    "python3 -c 'import os; os.open(\"{0}/notes\", os.O_RDONLY | os.O_TRUNC)'",
    'python3 -c \'import os; os.setxattr("{0}/notes", "user.a", b"b")\'',
    "chmod 600 {0}/notes",
    "touch -d 2001-01-01 {0}/notes",
    "touch {0}/new",
    "rm {0}/notes",
    "ln {0}/notes hard",
    "ln README {0}/hard",
    'python3 -c \'import os; os.rename("{0}/notes", "moved")\'',
    'python3 -c \'import os; os.rename("README", "{0}/notes")\'',
    "mv -T {0} {0}.moved",
    "ln -sf $PWD/{0}/notes $TMPDIR/link && echo more >> $TMPDIR/link",
]

any_landlock = pytest.mark.parametrize("landlock", [None, 2], ids=["newest", "landlock2"])
# For a test that is not about the sandbox itself.
one_user = pytest.mark.parametrize("box", [USERS[-1]], indirect=True)
only_root = pytest.mark.parametrize("box", ["root"] if "root" in USERS else [], indirect=True)
both_views = pytest.mark.parametrize("box", BOTH_VIEWS, indirect=True)
fixed_view = pytest.mark.parametrize("box", [USERS[-1] + FIXED], indirect=True)


def snapshot(tree):
    def describe(path):
        info = path.lstat()
        if not stat.S_ISREG(info.st_mode):
            return info.st_mode
        return info.st_mode, info.st_nlink, info.st_mtime_ns, os.listxattr(path), path.read_bytes()

    return {path: describe(path) for path in tree.rglob("*")}


def start(box, token, line, *flags, **popen):
    """Runs a bash line in the sandbox, and returns once it has printed "ready"."""
    command = ["remit", "run", *flags, "--", "bash", "--norc", "-c", line]
    child = box.spawn(*command, token=token, bufsize=0, **popen)
    assert child.stdout.readline() == b"ready\n", child.stderr.read()
    return child


def descendants(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        # A thread or a child may end meanwhile.
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in map(int, (task / "children").read_text().split()):
                found.append(child)
                with suppress(FileNotFoundError, ProcessLookupError):
                    found += descendants(child)
    return found


def has_ended(pidfd, patience=PATIENCE):
    return bool(select.select([pidfd], [], [], patience)[0])


def read_memory(pid):
    """Its writable memory, but for a sanitizer's vast maps."""
    parts = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            first, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("rw") and end - first <= 16 << 20:
                parts.append(os.pread(memory.fileno(), end - first, first))
    return b"".join(parts)


def refused(box, token, line, **options):
    """The sandbox must start, and the line must fail in it."""
    result = box.inside(token, f"! ({line})", **options)
    assert "command not found" not in result.stderr
    return result


def cannot_change(box, token, lines, **options):
    """Each line changes the user's files when it is unconfined, and none does in the sandbox."""
    saved = shutil.copytree(box.user_home, box.root / "saved", symlinks=True)
    before = snapshot(box.user_home)
    for line in lines:
        box.outside(line)
        assert snapshot(box.user_home) != before, line
        remove_scratch(box.user_home)
        shutil.copytree(saved, box.user_home, symlinks=True)
        refused(box, token, line, **options)
        assert snapshot(box.user_home) == before, line
    remove_scratch(saved)


def cannot_read(box, token, *paths, **options):
    """Each file is only opened, so that a failure never prints a secret."""
    for path in paths:
        box.outside(f": < {path}")
        refused(box, token, f": < {path}", **options)


def access_list(owner, group, other):
    """The value of a system.posix_acl_* attribute."""
    entries = [(0x01, owner), (0x04, group), (0x20, other)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry, -1) for entry in entries)


def set_access_list(path, owner, kind="access", others=5):
    """A shell line that gives `path` such a list."""
    value = f'bytes.fromhex("{access_list(owner, others, others).hex()}")'
    return f"""python3 -c 'import os; os.setxattr("{path}", "system.posix_acl_{kind}", {value})'"""


def append(token, *caveats):
    """As any holder could, without the checks of `remit attenuate`."""
    macaroon = Macaroon.deserialize(token)
    for caveat in caveats:
        macaroon.add_first_party_caveat(caveat)
    return macaroon.serialize()
