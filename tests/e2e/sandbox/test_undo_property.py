"""Random changes are undone exactly, also by an undo that is killed at random points."""

import os
import random
import shutil
import signal

import pytest
from undo_support import exact_tree, kinds, undo

SEEDS = range(int(os.environ.get("REMIT_TEST_UNDO_SEEDS", "4")))

# Few names, so that calls often meet what earlier ones made. Those that fail count too.
PLAYER = """
import ctypes, os, random, shutil, sys
rng = random.Random(sys.argv[1])
os.chdir("tree")

def path():
    return "/".join(rng.choices("abcd", k=rng.choice([1, 1, 2, 2, 2, 3])))

def write(mode):
    with open(path(), mode) as file:
        file.write(rng.randbytes(rng.choice([0, 3, 3, 50000])))

def exchange():
    ctypes.CDLL(None).renameat2(-100, path().encode(), -100, path().encode(), 2)

def chmod(name):
    modes = [0o755, 0o700, 0o555] if os.path.isdir(name) else [0o600, 0o444, 0o755]
    os.chmod(name, rng.choice(modes))

making = [lambda: write("wb"), lambda: os.mkdir(path())] * 4 + [
    lambda: os.symlink(rng.choice(["a", "b/c", "none"]), path()),
    lambda: os.link(path(), path(), follow_symlinks=False),
    lambda: os.link(path(), path(), follow_symlinks=False),
    lambda: os.setxattr(path(), "user." + rng.choice("xy"), rng.randbytes(2)),
    lambda: chmod(path()),
]
others = [
    lambda: write("ab"),
    lambda: write("r+b"),
    lambda: os.truncate(path(), rng.randrange(9)),
    lambda: os.utime(path(), (5, rng.randrange(10**9)), follow_symlinks=False),
    lambda: os.removexattr(path(), "user.x"),
    lambda: os.unlink(path()),
    lambda: os.rmdir(path()),
    lambda: rng.random() < 0.3 and shutil.rmtree(path()),
    lambda: os.rename(path(), path()),
    lambda: os.rename(path(), path()),
    exchange,
]
for _ in range(int(sys.argv[2])):
    try:
        rng.choice(making if sys.argv[1].startswith("make") else making + others * 2)()
    except OSError:
        pass
"""


def play(box, seed, has_links):
    """Undo knows only the hard links that the task touched, so with `has_links` it touches all."""
    box.write("user/app/play.py", PLAYER)
    tree = box.app / "tree"
    tree.mkdir()
    box.outside(f"python3 play.py make{seed} 150")
    linked = [path for path, entry in exact_tree(tree).items() if entry[6:7] > [1]]
    for path in [] if has_links else linked:
        copy = box.root / "copy"
        shutil.copy2(path, copy)
        os.chmod(os.path.dirname(path), 0o755)
        os.rename(copy, path)
    token = box.grant("--write", ".")
    before = exact_tree(tree)
    if has_links:
        box.inside(token, "find tree -type f -links +1 -exec touch {} +")
    for part in range(3):
        box.inside(token, f"python3 play.py {seed}.{part} 120")
    assert exact_tree(tree) != before
    return tree, before


@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes_are_undone(box, seed):
    tree, before = play(box, seed, has_links=seed % 2 == 1)
    undo(box)
    assert exact_tree(tree) == before
    assert kinds(box) == {}


def wait_for_growth(path, size, child):
    while child.poll() is None and path.stat().st_size <= size:
        pass


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_undo_can_be_killed_and_run_again(box, seed):
    box.outside("mkdir many; cd many; for n in {1..300}; do echo $n > $n; done; echo mine > mine")
    many = exact_tree(box.app / "many")
    tree, before = play(box, seed, has_links=False)
    box.inside(box.grant("--write", "."), "cd many; rm *1; for f in *; do echo task >> $f; done")
    box.outside("echo mine again > many/mine")
    many[os.fsencode(box.app / "many/mine")] = exact_tree(box.app / "many")[
        os.fsencode(box.app / "many/mine")
    ]

    (log,) = box.home.glob("tokens/.undo-*/*/*/log")
    rng, kills = random.Random(seed), 0
    for _ in range(60):
        size = log.stat().st_size
        child = box.spawn("remit", "undo", "--task", "t")
        # It logs each path before it changes it, so this stops it among its changes.
        wait_for_growth(log, size + rng.randrange(1500), child)
        child.kill()
        if box.finish(child, status=None).returncode != -signal.SIGKILL:
            break
        kills += 1
    assert kills > 0
    assert "many/mine" in undo(box, status=1).stderr
    assert exact_tree(tree) == before
    assert exact_tree(box.app / "many") == many
    assert kinds(box) == {"many/mine": "modified"}
