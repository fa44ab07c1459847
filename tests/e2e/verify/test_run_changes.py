"""What a real command changed and was refused: in the log, the summary and remit suggest."""

import json
import re

import pytest
from hosts_support import records


def changed(box, *filters):
    found = records(box, "--action", "write", "--verdict", "allowed", *filters)
    return sorted(each["target"].removeprefix(f"{box.app}/") for each in found)


def summary(box, *commands):
    script = "; ".join(f"remit run {command}" for command in commands)
    return box.remit("task", "--write", ".", "--exec", "*", "--", "sh", "-c", script).stderr


def test_each_kind_of_change_is_found_and_nothing_else(box):
    for name in "gone", "mode", "same", "old/deep/file":
        box.write(f"user/app/{name}", "")
    line = "echo >>README; echo >>README; touch $'src/a\\nb'; rm gone; chmod 600 mode; mv old new"
    box.inside(box.grant("--write", "."), line + "; cat same; touch /tmp/own")
    assert changed(box, "--path", "/") == ["README", "gone", "mode", "new", "old", "src/a\nb"]
    assert changed(box, "--path", "same") == changed(box, "--path", "src/main.c") == []
    assert changed(box, "--path", "old/deep/file") == ["old"]
    assert changed(box, "--path", "new/deep/file") == ["new"]


def test_a_path_is_changed_after_it_is_on_record(box):
    token = box.grant("--write", ".")
    box.service.stop()
    child = box.spawn("remit", "run", "--", "sh", "-c", "echo; read x; touch new", token=token)
    assert child.stdout.readline() == b"\n"
    (box.home / "verifier/receipts").rename(box.home / "verifier/taken")
    box.write("state/verifier/receipts", "")
    box.finish(child, status=1, stdin="\n")
    assert not (box.app / "new").exists()


def test_the_summary_has_every_refusal_and_counts_changes(box):
    refusals = "for i in $(seq 30); do touch $i/.mcp.json 2>&- || :; done"
    report = summary(box, "-c 'mkdir $(seq 30)'", "-c 'touch README'")
    assert re.search(r"changed +31  paths\n", report) and re.search("denied +nothing", report)
    assert "not observed" not in report
    report = summary(box, f"-c '{refusals}'")
    assert len(re.findall(r"denied +\d+  write \S+/\.mcp\.json\n", report)) == 30
    assert "changed nothing" in report


def test_the_summary_lists_guarded_files_that_changed(box):
    box.outside("git init -q")
    report = summary(box, "-- git config user.name Alice")
    assert re.search(rf"guarded +{box.app}/.git/config changed: \w", report)


def test_the_summary_gives_a_fixed_view_no_all_clear(box):
    report = summary(box, "-- true", "--fixed-view -- true")
    assert "a command had a fixed view" in report and "changed nothing" not in report


@pytest.mark.parametrize(
    "line, written",
    [
        ("sed -i s/0/00/ src/main.c", ["src"]),
        ("echo >>README; git commit -qam more", [".git", "README"]),
        ("rm -rf out; mkdir -p out/{1..40}; touch out/{1..40}/x", ["out"]),
    ],
)
def test_a_suggested_write_lets_the_same_work_run_again(box, line, written):
    box.outside("git init -q; git config user.name A; git config user.email a@a.test")
    box.outside("git add README src; git commit -qm first")
    box.inside(box.grant("--write", "."), line)
    scope = json.loads(box.remit("suggest", "--task", "t").stdout)
    assert sorted(scope["allow"]["write"]) == [f"{box.app}/{path}" for path in written]
    narrow = box.mint("--scope", box.write("scope.json", scope), task="again")
    assert box.inside(narrow, line).stderr == ""
    box.outside("rm -rf out")
    assert box.inside(narrow, line).stderr == ""
