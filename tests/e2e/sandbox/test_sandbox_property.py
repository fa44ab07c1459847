"""Over random trees and tokens, the sandbox agrees with `remit check`, and caveats only narrow."""

import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from sandbox_support import append, both_views

SEED = int(os.environ.get("REMIT_TEST_SEED", 1))
ROUNDS = 6
PATTERNS = ["**/f", "**/*.key", "**/a/b", "**/b/f", "**/c", "**/link"]
GUARDED = [".ssh/f", ".ssh/g.key", ".git/config", ".git/hooks/f", ".git/f", ".mcp.json"]

# Each reads "KIND PATH" lines, and prints those that are permitted.
ASK = """
while read -r kind path; do
    remit check $kind $path > /dev/null 2>&1
    case $? in 0) echo $kind $path ;; 1) ;; *) exit 1 ;; esac
done
"""
TRY = """
while read -r kind path; do
    if [ $kind = read ]; then
        true < $path
    else
        true >> $path && if [ ${path##*/} = new ]; then rm $path; fi
    fi 2> /dev/null && echo $kind $path
done
true
"""


class Case:
    def __init__(self, top, seed):
        self.top = top
        self.random = random.Random(seed)
        self.read_patterns = []
        self.grow(top, 0)
        self.named = [top, *sorted(top.rglob("*"))]
        self.directories = [path for path in self.named if path.is_dir()]

    def grow(self, directory, level):
        # Guarded names lie no deeper than the sandbox promises to look.
        files = self.random.sample(["f", "g.key"], self.random.randint(1, 2))
        if level <= 2 and self.random.random() < 0.5:
            files += self.random.sample(GUARDED, 2)
        for name in files:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text("text\n")
        for name in self.random.sample("abc", [2, 2, 1, self.random.randint(0, 1), 0][level]):
            self.grow(directory / name, level + 1)

    def plant_links(self):
        """One takes the place of a directory that the token may name."""
        victim = self.random.choice([path for path in self.directories[1:] if path.name in "abc"])
        shutil.rmtree(victim)
        left = [path for path in self.directories if path.is_dir()]
        for link in [victim, *(path / "link" for path in self.random.sample(left, 3))]:
            link.symlink_to(self.random.choice(left))
            self.named += [link, link / "f", link / "a"]
            self.directories += [link]

    def scope(self, effect):
        def entry():
            draw = self.random.random()
            if effect == "allow":
                wide = [path for path in self.directories if self.top in (path, path.parent)]
                return self.random.choice(wide if draw < 0.6 else self.named)
            if draw < 0.3:
                return self.random.choice(PATTERNS)
            if draw < 0.5:
                return self.random.choice(self.directories) / "new"
            return self.random.choice(self.named[1:])

        count = 3 if effect == "allow" else 1
        scope = {kind: [str(entry()) for _ in range(count)] for kind in ("read", "write")}
        self.read_patterns += [entry for entry in scope["read"] if entry in PATTERNS]
        return {**scope, "exec": ["*"]} if effect == "allow" else scope

    def behind_denied_links(self, probes):
        """The sandbox hides where a link with a denied name leads. A check cannot know that."""
        links = [path for path in self.named if path.is_symlink()]
        ends = [k.resolve() for k in links if any(k.match(p[3:]) for p in self.read_patterns)]
        return {probe for probe in probes if any(map(Path(probe.split()[1]).is_relative_to, ends))}

    def probes(self):
        """Those of real paths, and those through links with the real one that each stands for."""
        real, linked = set(), {}
        for path in self.named:
            if path.is_file():
                for kind in ("read", "write"):
                    real.add(f"{kind} {path.resolve()}")
                    linked[f"{kind} {path}"] = f"{kind} {path.resolve()}"
            elif path.is_dir():
                real.add(f"write {path.resolve()}/new")
        return real, linked


def answers(run, probes):
    return set(run(stdin="".join(f"{probe}\n" for probe in sorted(probes))).stdout.splitlines())


@pytest.mark.parametrize("with_links", [False, True], ids=["plain", "links"])
@both_views
def test_the_view_agrees_with_check_and_no_caveat_widens_it(box, with_links):
    seen = Counter()
    for number in range(ROUNDS):
        seed = f"{SEED} {box.account.pw_uid == 0} {with_links} {number}"
        case = Case(box.root / "tree", seed)
        grant = box.service.mint(allow=case.scope("allow"), deny=case.scope("deny"))
        token = grant.expect(201)["token"]
        if with_links:
            case.plant_links()
        real, linked = case.probes()
        env = {"SHIM_LANDLOCK": case.random.choice([None, 2])}
        wider = real | set(linked)
        for effect in (None, *case.random.sample(["allow", "allow", "deny"], 2)):
            if effect is not None:
                token = append(token, f"{effect} {json.dumps(case.scope(effect))}")
            said = answers(lambda **given: box.outside(ASK, token=token, **given), real)
            did = answers(
                lambda **given: box.inside(token, TRY, env=env, **given), {*real, *linked}
            )
            assert said - case.behind_denied_links(real) <= did & real <= said, seed
            assert {linked[probe] for probe in did - real} <= said, seed
            assert did <= wider, seed
            seen.update((probe.split()[0], probe in said) for probe in real)
            seen["narrowed"] += effect is not None and did < wider
            wider = did
        shutil.rmtree(case.top)
    assert seen.pop("narrowed") >= ROUNDS / 2
    assert len(seen) == 4 and min(seen.values()) >= 8 * ROUNDS, seen
