"""
Random file-system calls are made in a sandbox and, on a twin of its tree, outside. Where the token
permits a call, its result and the trees are equal. Where it does not, it fails and has no effect.
"""

import os
import random
import select
import stat
from collections import Counter
from pathlib import Path

import pytest
from random_calls import AT_FDCWD, SLOTS, Caller, lacks_mode
from sandbox_support import descendants, make_scratch, remove_scratch
from support import PATIENCE

SEED = int(os.environ.get("REMIT_TEST_SEED", 1))
ROUNDS = int(os.environ.get("REMIT_TEST_ROUNDS", 3))
STEPS = 400
PLAYER = ["python3", "-S", "-c", (Path(__file__).parents[1] / "call_player.py").read_text()]
# Root has no capabilities in a sandbox, and access() must not take them up again outside.
AS_ROOT = ["setpriv", "--securebits=+no_setuid_fixup"]
DAC_OVERRIDE = 1 << 1

# `second` is writable too, `lib` is read-only, and `hidden` is not granted.
AREAS = {"app": 12, "second": 2, "lib": 2, "hidden": 1}
FILES = ["app/f", "app/a/f", "app/a/b/g", "app/a/b/x.key", "app/locked/f", "app/c/locked/f"]
FILES += ["app/b/f", "second/f", "lib/f", "lib/a/f", "hidden/f"]
LINKS = {"app/g": "a/f", "app/a/c": "../b", "app/b/g": "new", "app/b/c": "c", "lib/g": "../app/f"}
LINKS |= {"app/a/g": "../../lib/f", "app/b/a": "../locked", "second/a": "../hidden"}
DENIED = ["app/locked", "app/c/locked", "app/absent"]
PATTERN = "x.key"
# A later time was taken from the clock.
LONG_AGO = 1_500_000_000 * 10**9


def is_below(path, directory):
    return f"{path}/".startswith(f"{directory}/")


def describe(path, info):
    facts = [oct(info.st_mode), info.st_uid, info.st_gid, info.st_nlink]
    # A pipe is opened through the read-only mount, where a write leaves its time alone.
    if not stat.S_ISFIFO(info.st_mode):
        facts.append(info.st_mtime_ns if info.st_mtime_ns < LONG_AGO else "now")
    try:
        if stat.S_ISLNK(info.st_mode):
            return [*facts, os.readlink(path)]
        facts += [(name, os.getxattr(path, name)) for name in sorted(os.listxattr(path))]
        if stat.S_ISREG(info.st_mode):
            with open(path, "rb", buffering=0) as file:
                facts.append(file.read())
    except PermissionError:
        pass
    return facts


def scan(path, name, found):
    try:
        info = os.lstat(path)
        found[name] = describe(path, info)
        for child in sorted(os.listdir(path)) if stat.S_ISDIR(info.st_mode) else []:
            scan(f"{path}/{child}", f"{name}/{child}", found)
    except PermissionError:
        pass
    return found


class Side:
    """A tree and its player. All paths that go in or come out are spelled as in `model`."""

    def __init__(self, box, top, model, private):
        self.box, self.top, self.model, self.private = box, str(top), str(model), private
        for name in FILES:
            box.write(top / name, "text\n")
        for name, target in LINKS.items():
            (top / name).symlink_to(target)
        for path in (top, *top.rglob("*")):
            os.utime(path, (1, 1), follow_symlinks=False)

    def start(self, *prefix, **options):
        self.child = self.box.spawn(*prefix, *PLAYER, cwd=f"{self.top}/app", bufsize=0, **options)
        # Unread refusals must not fill the pipe.
        os.set_blocking(self.child.stderr.fileno(), False)
        self.play(("umask", [0o022], False, None))
        family = [self.child.pid, *descendants(self.child.pid)]
        (self.pid,) = (pid for pid in family if "python" in Path(f"/proc/{pid}/comm").read_text())
        self.play(("mkdir", [self.private, 0o755], False, None))
        self.play(("utime", [self.private, [1, 1]], False, None))
        for slot, name in zip(SLOTS, (".", "a", "b", "f", "../lib/f")):
            assert self.play(("open", [name, os.O_RDONLY], True, slot)).startswith("ok")

    def play(self, call):
        self.child.stdin.write(f"{call}\n".replace(self.model, self.top).encode())
        assert select.select([self.child.stdout], [], [], PATIENCE)[0], call
        answer, self.said = self.child.stdout.readline(), self.child.stderr.read()
        assert answer, self.said
        return answer.decode().strip()

    def play_over_modes(self, call):
        self.play(("capabilities", [DAC_OVERRIDE], False, None))
        answer = self.play(call)
        self.play(("capabilities", [0], False, None))
        return answer

    def state(self):
        found = scan(self.top, self.model, {})
        scan(f"/proc/{self.pid}/root{self.private}", self.private, found)
        for facts in found.values():
            if isinstance(facts[-1], str):
                facts[-1] = facts[-1].replace(self.top, self.model)
        return found

    def end(self):
        os.set_blocking(self.child.stderr.fileno(), True)
        self.box.finish(self.child)


class Rules:
    """What the token means, written without Remit's code."""

    def __init__(self, top, private, has_denies):
        self.top, self.private, self.has_denies = str(top), private, has_denies
        self.roots = [f"{top}/app", f"{top}/second", private]

    def flags(self, top):
        flags = ["--write", top / "app", "--write", top / "second", "--read", top / "lib"]
        denies = [f"**/{PATTERN}", *(top / name for name in DENIED)]
        return flags + [f"--deny-write={deny}" for deny in denies if self.has_denies]

    def is_denied(self, path):
        if not self.has_denies or not is_below(path, self.top):
            return False
        return PATTERN in path.split("/") or any(is_below(path, f"{self.top}/{d}") for d in DENIED)

    def is_writable(self, path):
        return any(is_below(path, root) for root in self.roots) and not self.is_denied(path)

    def is_in_play(self, call):
        """No call may stray from the two trees, nor take a root away."""
        for place in call.places:
            for path in place.visited:
                is_above = is_below(self.top, path) or is_below(self.private, path) or path == "/"
                if not (is_above or self.is_inside(path) or path.startswith("/proc")):
                    return False
            if place.path and not self.is_inside(place.path):
                return False
        return not (call.moves and any(place.path in self.roots for place in call.places))

    def strands(self, call, held):
        """What is open in one root's mount has no path there once it is moved to another root."""
        paths = [place.path for place in call.changes if place.path and call.moves]
        roots = {root for root in self.roots for path in paths if is_below(path, root)}
        return len(roots) > 1 and any(is_below(one, path) for one in held for path in paths)

    def is_inside(self, path):
        return is_below(path, self.top) and path != self.top or is_below(path, self.private)

    def judge(self, call, existing):
        """Permitted, forbidden, or either where Remit may be stricter than the token."""
        visited = [path for place in call.places for path in place.visited]
        if any(self.is_hidden(path) for path in visited):
            return "forbidden"
        verdict = "permitted"
        if all(place.path is not None for place in call.places):
            paths = [place.path for place in call.changes]
            if call.moves and paths:
                verdict = self.judge_move(paths[0], paths[-1], existing)
            elif not all(map(self.is_writable, paths)):
                verdict = "forbidden"
        return "either" if verdict == "permitted" and self.is_beyond_reach(call) else verdict

    @staticmethod
    def is_beyond_reach(call):
        """The supervisor finds a file by its whole path, which a descriptor does not need."""
        paths = [Path(path) for place in call.places for path in place.visited]
        is_shut = any(lacks_mode(above, 0o100) for path in paths for above in path.parents)
        return is_shut or any(place.path and place.is_unlinked for place in call.places)

    def is_hidden(self, path):
        seen = [*self.roots, f"{self.top}/lib"]
        return self.is_inside(path) and not any(is_below(path, root) for root in seen)

    def judge_move(self, source, target, existing):
        """For a removal, the two are the same."""
        below = [path for path in existing if is_below(path, source) or is_below(path, target)]
        moved = [target + path[len(source) :] for path in below if is_below(path, source)]
        if not all(map(self.is_writable, [source, target, *below, *moved])):
            # Onto another name of the same file, a rename succeeds and does nothing.
            inodes = [os.lstat(path).st_ino for path in (source, target) if os.path.lexists(path)]
            return "either" if len(inodes) > len(set(inodes)) else "forbidden"
        # What cannot be listed may hold a match of the pattern.
        return (
            "either"
            if self.has_denies and any(lacks_mode(p, 0o500) for p in below)
            else "permitted"
        )


def differences(one, other):
    names = sorted({*one, *other})
    return {n: (one.get(n), other.get(n)) for n in names if one.get(n) != other.get(n)}


def play_round(box, private, number, seen):
    seed = f"{SEED} {box.account.pw_uid == 0} {number}"
    model = box.root / f"outer-{number}"
    rules = Rules(model, private, has_denies=number % 3 != 1)
    outside, inside = (
        Side(box, top, model, private) for top in (model, box.root / f"inner-{number}")
    )
    is_root = box.account.pw_uid == 0
    outside.start(*AS_ROOT * is_root)
    assert outside.play(("capabilities", [0], False, None)) == "ok 0"
    token = box.grant(*rules.flags(Path(inside.top)), task=f"round-{number}")
    inside.start("remit", "run", "--", token=token)
    areas = {f"{model}/{name}": weight for name, weight in AREAS.items()} | {private: 2}
    caller = Caller(random.Random(seed), outside.pid, areas)

    state = outside.state()
    for step in range(STEPS):
        kind, call = caller.draw(list(state))
        if not rules.is_in_play(call) or rules.strands(call, map(caller.held, (AT_FDCWD, *SLOTS))):
            continue
        verdict = rules.judge(call, list(state))
        answer = inside.play(call)
        context = f"seed {seed!r}, step {step}: {verdict} {call} at {[p.path for p in call.places]}"
        context += f" {inside.said or ''}"
        if verdict == "forbidden":
            assert not answer.startswith("ok"), context
        elif verdict == "permitted" or answer not in ("EACCES", "EROFS"):
            expected = outside.play(call)
            # Root may change its own files whatever their modes.
            if is_root and expected == "EACCES" != answer:
                expected = outside.play_over_modes(call)
            both_fail = "ok" not in answer + expected and answer != "EROFS"
            context += f"{answer}, and outside {expected}"
            assert answer == expected or call.is_malformed and both_fail, context
            state = outside.state() if answer.startswith("ok") else state
        different = differences(inside.state(), state)
        assert not different, f"{context}: {different}"
        seen[kind, verdict, answer.startswith("ok")] += 1
    inside.end()
    outside.end()


@pytest.fixture
def private():
    """A path on another file system. In the sandbox it lies in the private /dev/shm."""
    path = make_scratch("/dev/shm")
    path.rmdir()
    yield str(path)
    if path.exists():
        remove_scratch(path)


def test_calls_give_the_hosts_result_or_have_no_effect(box, private):
    seen = Counter()
    for number in range(ROUNDS):
        play_round(box, private, number, seen)
        remove_scratch(private)
    for kind in {kind.__name__ for kind in Caller.KINDS} - {"umask", "hold", "chdir"}:
        outcomes = ("permitted", True), ("permitted", False), ("forbidden", False)
        assert all(seen[kind, *outcome] for outcome in outcomes), (kind, seen)
