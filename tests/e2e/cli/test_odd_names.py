"""Odd but legal names of the working directory, ~ and Remit's home work, or the cause is named."""

import json

import pytest
from hook_support import ask

WORKING = ["a,b {c}", "}a,b{", "[x]", "$HOME", 'it\'s "so"', "a\\b", "-rf", "~", "a ", "#!(x)"]
REFUSED = {"{a,b}": "braces", "what?": "wildcard", "**": "wildcard", "a\u200bb": "U+200B"}


def test_the_working_directory(box):
    for name in WORKING:
        here = box.write(f"user/{name}/f", "content").parent
        token = box.grant("--read", ".", cwd=here)
        assert box.inside(token, "cat f", cwd=here).stdout == "content"
        assert ask(box, token, "claude", "Read", {"file_path": "f"}, here) is None
        assert box.verdict(token, "read", "..", cwd=here) == "denied"


@pytest.mark.parametrize("space", ["\u00a0", "\u202f"])
def test_a_special_space_in_a_name_that_exists(box, space):
    shot = box.write(f"user/my{space}files/9.41{space}AM.png", "private")
    here = box.write(f"user/my{space}files/f", "content").parent
    scope = box.write("scope.json", {"allow": {"read": ["."]}, "deny": {"read": [shot.name]}})
    box.remit("policy", "lint", scope, cwd=here)
    whole = box.grant("--read", ".", "--write", "new/file", cwd=here)
    assert box.verdict(whole, "read", shot) == "ok"
    for token in (
        box.grant("--read", ".", "--deny-read", shot.name, cwd=here),
        box.grant("--scope", scope, cwd=here),
        box.attenuate(whole, "--deny-read", shot),
    ):
        assert box.inside(token, "cat f *.png", cwd=here, status=None).stdout == "content"
        assert box.verdict(token, "read", shot) == "denied"
    for absent in f"9.42{space}AM.png", f"f{space}", f"new{space}dir/f", f"**/{shot.name}":
        refusal = box.remit("scope", "--deny-read", absent, cwd=here, status=2)
        assert f"U+{ord(space):04X}" in refusal.stderr


@pytest.mark.parametrize("name", REFUSED)
def test_a_name_that_no_entry_can_hold(bare, name):
    here = bare.write(f"user/{name}/f", "").parent
    for path in ".", "new/file", "~/new":
        refusal = bare.remit("scope", "--write", path, cwd=here, env={"HOME": here}, status=2)
        assert "exists, but no entry can hold its name" in refusal.stderr
        assert REFUSED[name] in refusal.stderr


def test_a_harnesss_own_denies_take_names_literally(bare):
    env = {"HOME": bare.root / "a [b]*", "REMIT_HOME": bare.root / "{c,d}\u00a0?"}
    bare.remit("hook", "install", "claude", env=env)
    settings = json.loads((bare.app / ".claude/settings.local.json").read_text())
    for name in r"a \[b\]\*/.ssh", "{c,d}\u00a0\\?":
        assert f"Read(/{bare.root}/{name})" in settings["permissions"]["deny"]
    bare.remit("hook", "install", "gemini", "--deny-read", "[id]/key", env=env)
    assert {r"/\[id\]/key", "**/.env"} <= set((bare.app / ".geminiignore").read_text().split("\n"))


def test_a_home_that_is_too_long_for_sqlite(bare):
    bare.database = None
    home = bare.root.joinpath(*["d" * 103] * 5)
    assert "path is too long" in bare.refusal_to_start("--home", home)
