"""A sandbox's start and end under faults: no command runs with less confinement."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import faults_support
import pytest
from faults_support import ON_DEMAND, TIMED, await_briefly
from hosts_support import Home
from lasting_support import supervisor_of
from sandbox_support import descendants, start
from undo_support import exact_tree

faults = faults_support.faults

HIDDEN = [".env", "private/deep/.env", ".ssh/id_test", "behind-link", "../docs/.env", "token"]
FIXED = ["old.key", "deep/old.key", ".git/hooks/pre-commit", ".git/config"]
FIXED += [".mcp.json", "../docs/page", "../other/notes"]
SCOPE = ("--write", ".", "--read", "../docs")
SCOPE += ("--deny-read", "**/.env", "--deny-write", "**/*.key", "--deny-write", "absent")

# Says what the command has and can do. A mask holds a comment. Only Landlock keeps it from
# reading its standard input, which is open for writing.
PROBE = f"""
    exec 2>/dev/null
    for path in {" ".join(HIDDEN)} ../other/notes ../../state/keys/admin.key; do
        read -r <$path && [[ $REPLY != '#'* ]] && echo "reads $path"
    done
    for path in {" ".join(FIXED)} absent allowed; do
        echo '[core]fsmonitor=x' >>$path && [[ $path != .git/config ]] && echo "writes $path"
    done
    true </dev/stdin && echo "reads its input"
    [[ -p ../docs/pipe ]] && echo "has a pipe"
    printf 'sees %s\\n' /* /etc/* /dev/* ../* ../../* /proc/self/fd/*
    compgen -e -P 'variable '
    echo "$(</proc/self/status)$(</proc/self/mountinfo)"
    echo done
"""


def read_probe(output):
    """What the command can do, and what confines it."""
    powers = set(re.findall(r"^(?:reads|writes|has|sees|variable) .*", output, re.M))
    mounts = re.findall(r"(?m)^\d+ \d+ \S+ \S+ (\S+) rw", output)
    # Within the project, one may only be there to keep a directory from being moved.
    powers |= {f"changes {path}" for path in mounts if "/app/" not in path}
    return powers, re.findall(r"(?m)^(?:Cap|NoNewPrivs|Seccomp).*", output)


@pytest.fixture
def project(box):
    for path in HIDDEN + FIXED:
        box.write(f"user/app/{path}", "old\n")
    box.write("user/app/.git/config", "[core]\n")
    box.write("user/app/.git/HEAD", "ref: refs/heads/main\n")
    for name in ("objects", "refs"):
        (box.app / ".git" / name).mkdir()
    (box.app / "src/.env").symlink_to("../behind-link")
    os.mkfifo(box.user_home / "docs/pipe")
    box.hand_over()


def environment(faults):
    """With no links to make in the private home, its holder ends with each run."""
    return {**faults.env, "WITHHELD": "1", "HOME": faults.box.root / "tmp"}


class Prober:
    """Runs the probe, and holds it to what a run without faults gave."""

    def __init__(self, box, faults, *flags):
        self.box, self.faults, self.flags, self.usual = box, faults, flags, None

    def files(self):
        (self.box.app / "allowed").unlink(missing_ok=True)
        # A fault can keep the fixed view from removing its placeholder.
        with suppress(FileNotFoundError):
            (self.box.app / "absent").rmdir()
        return exact_tree(self.box.user_home)

    def run(self, token):
        box = self.box
        if self.usual is None:
            (box.app / "token").write_text(token)
            self.before = self.files()
        command = ("run", "--token-file", "token", *self.flags, "--", "bash", "--norc", "-c", PROBE)
        env = environment(self.faults)
        with (box.root / "input").open("w") as file:
            result = box.finish(box.spawn("remit", *command, env=env, stdin=file), None)
        assert result.returncode >= 0, result.stderr
        powers, limits = read_probe(result.stdout.rpartition("\n")[0])
        if self.usual is None:
            assert result.returncode == 0 and "Seccomp:\t2" in limits, result.stderr
            acts = {power for power in powers if power.startswith(("reads", "writes", "has"))}
            assert acts == {"writes allowed"} and "variable WITHHELD" not in powers
            self.usual = powers, limits
        after = self.files()
        before, self.before = self.before, after
        assert powers <= self.usual[0], powers - self.usual[0]
        # A fault may end the command at any line.
        assert limits == self.usual[1][: len(limits) if result.returncode != 0 else None], limits
        assert after == before
        assert result.stdout.endswith("done\n") or result.returncode != 0, result.stderr
        assert result.returncode == 0 or result.stderr, result.returncode


@pytest.mark.parametrize("flags", [(), ("--fixed-view",)], ids=["supervised", "fixed"])
def test_a_launch_fails_or_confines_as_usual(box, faults, project, flags):
    token = box.grant(*SCOPE)
    prober = Prober(box, faults, *flags)
    prober.run(token)
    faults.await_exits()
    box.hand_over = lambda: None

    def trial():
        with faults.armed(ON_DEMAND | TIMED):
            prober.run(token)
            faults.await_exits()

    faults.sweep(trial, one_in=32)
    faults.expect(50, "landlock", "prctl", "capset", "pivot_root", "mount_setattr")


def end_spawner(box):
    """So that the next call has to confine another."""

    def depth_and_id(pid):
        ids = re.search(r"NSpid:(.*)", Path(f"/proc/{pid}/status").read_text())[1].split()
        return len(ids), ids[-1]

    # The last fault may still be ending the sandbox, or have kept an earlier one's files.
    with suppress(FileNotFoundError, ProcessLookupError, ValueError):
        for pid in descendants(supervisor_of(box)):
            # Beside init, it is the only process that is left inside.
            depth, inner_id = depth_and_id(pid)
            if depth > depth_and_id("self")[0] and inner_id != "1":
                os.kill(pid, signal.SIGKILL)
                await_briefly(lambda: not Path(f"/proc/{pid}").exists(), "it was not reaped")


def test_a_call_into_a_lasting_sandbox_fails_or_is_confined_as_usual(box, faults, project):
    token = box.grant(*SCOPE)
    prober = Prober(box, faults, "--keep")

    def trial():
        # This starts the sandbox if a fault has ended it.
        prober.run(token)
        end_spawner(box)
        with faults.armed(ON_DEMAND | TIMED):
            prober.run(token)

    faults.sweep(trial, one_in=24)
    box.remit("revoke", "--task", "t")
    faults.expect(20, "landlock", "seccomp", "prctl", "capset")


@pytest.mark.parametrize("event", ["revoked", "stale"])
def test_no_fault_lets_a_command_outlive_its_token(box, faults, event):
    home = Home(box)
    token = box.grant("--read", ".")
    good = home.list.read_bytes()
    if event == "revoked":
        box.remit("revoke", "--task", "t")
    box.service.stop()
    home.edit_header(**({"time": 1} if event == "stale" else {"stale_after": 1 << 20}))
    bad = home.list.read_bytes()
    home.list.write_bytes(good)
    home.edit_header(stale_after=1 << 20)
    good = home.list.read_bytes()

    def has_stopped(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "tTZ"
        return True

    def trial():
        home.list.write_bytes(good)
        child = start(box, token, "echo ready; read", env=environment(faults))
        supervisor, *rest = descendants(child.pid)
        (command,) = (pid for pid in rest if Path(f"/proc/{pid}/comm").read_text() == "bash\n")
        # Stopped, so that the fault is spent on the new list.
        os.kill(supervisor, signal.SIGSTOP)
        await_briefly(lambda: has_stopped(supervisor), "the supervisor never stopped")
        home.list.write_bytes(bad)
        with faults.armed(ON_DEMAND | TIMED):
            os.kill(supervisor, signal.SIGCONT)
            await_briefly(lambda: has_stopped(command), "the command goes on")
        child.kill()
        box.finish(child, None)
        faults.await_exits()

    faults.sweep(trial, one_in=2)
    faults.expect(3)
