"""`remit changes` and `remit undo`, after real sandboxes."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from sandbox_support import one_user, start
from undo_support import changes, exact_tree, kinds, saved_copies, undo

TREE = """
mkdir -p lib/deep empty; echo a > a; echo b > b; echo x > lib/x; echo y > lib/deep/y
ln -s a link; mkfifo pipe; echo twin > one; ln one two; chmod 750 lib; touch -d 2001-01-01 a
python3 -c 'import os; os.setxattr("b", "user.k", b"v"); os.setxattr("lib", "user.d", b"w")'
"""
EXCHANGE = """python3 -c 'import ctypes
assert ctypes.CDLL(None).renameat2(-100, b"%s", -100, b"%s", 2) == 0'"""


@pytest.fixture
def token(box):
    box.outside(TREE)
    return box.grant("--write", ".")


@pytest.mark.parametrize(
    "lines",
    [
        ["echo more >> a; rm b link pipe; mkdir -p n/m; echo new > n/m/f; chmod 600 lib/x"],
        ["mv lib moved; echo z >> moved/x; rm moved/deep/y", "mv -T moved empty; mv a b"],
        ["rm -r lib; echo file > lib; rm a; mkdir a; touch a/in; ln -sfn /etc link"],
        [EXCHANGE % ("lib", "a"), EXCHANGE % ("a", "empty")],
        ["echo more >> one", "echo again >> two", "mv one three; rm two"],
        ["ln a c", "echo more >> c"],
        ["touch a; chmod 400 b", "echo more >> a; chmod 600 b; : > b"],
        ["mkdir -p r/o; touch r/o/f; rm lib/x; chmod 555 r/o r; chmod 0 lib a"],
        [
            """python3 -c 'import os; os.removexattr("b", "user.k")'""",
            """python3 -c 'import os; os.setxattr("lib", "user.e", b"")'""",
        ],
        ["cp -p a saved; echo A > a; touch -r saved a; rm saved"],
    ],
)
def test_undo_restores_the_tree(box, token, lines):
    before = exact_tree(box.app)
    for line in lines:
        box.inside(token, f"set -e; {line}")
    assert kinds(box)
    undo(box)
    assert exact_tree(box.app) == before
    assert kinds(box) == {}
    assert undo(box).stdout == "Undid 0 changes.\n"


@one_user
def test_changes_lists_net_changes_and_marks_what_runs_later(box, token):
    box.inside(
        token, "touch gone; rm gone; echo a > a; echo more >> b; rm lib/x; mv one o; mv o one"
    )
    box.inside(token, "mkdir -p .github/workflows; touch Makefile .github/workflows/ci.yml notes")
    assert changes(box) == {
        "b": {"change": "modified", "kept": True},
        "lib/x": {"change": "removed", "kept": True},
        "notes": {"change": "added", "kept": True},
        ".github": {"change": "added", "kept": True},
        ".github/workflows": {"change": "added", "kept": True},
        ".github/workflows/ci.yml": {"change": "added", "kept": True, "runs_later": True},
        "Makefile": {"change": "added", "kept": True, "runs_later": True},
    }
    shown = box.remit("changes", "--task", "t", "--diff").stdout
    assert f"added     [runs later] {box.app}/Makefile\n" in shown
    assert f"--- {box.app}/b\n+++ {box.app}/b\n@@ -1 +1,2 @@\n b\n+more\n" in shown
    assert "+++ /dev/null\n@@ -1,1 +0,0 @@\n-x\n" in shown


@one_user
def test_hostile_names_and_content_are_escaped(box, token):
    before = exact_tree(box.app)
    box.inside(token, r"printf '\e[2J\n' | tee -a a > $'x\e[1A\nadded \xff'; printf '\0' > binary")
    shown = box.remit("changes", "--task", "t", "--diff").stdout
    assert "\x1b" not in shown and "\nadded \\" not in shown and "no diff: it is binary" in shown
    assert len(changes(box)) == 3
    undo(box)
    assert exact_tree(box.app) == before


def test_the_users_edits_are_left_alone_and_named(box, token):
    box.inside(token, "echo task | tee -a a b lib/x > new; mkdir made; touch made/f; rm link")
    box.outside("echo mine >> b")
    box.inside(token, "echo task >> b")
    box.outside("cp -p a ../times; printf 'A\\nmine\\n' > a; touch -r ../times a")
    box.outside("echo mine | tee -a new made/mine > link")
    mine = {name: (box.app / name).read_text() for name in ("a", "b", "new", "made/mine", "link")}

    refusal = undo(box, status=1).stderr
    for name in ("a", "b", "new", "made", "link"):
        assert f"left alone: {box.app / name}: " in refusal
    assert f"such as {box.app}/made/mine" in refusal
    assert {name: (box.app / name).read_text() for name in mine} == mine
    assert (box.app / "lib/x").read_text() == "x\n" and not (box.app / "made/f").exists()

    assert f"undone by force: {box.app}/a: " in undo(box, "--force", status=1).stderr
    assert [(box.app / name).read_text() for name in ("a", "b", "link")] == ["a\n", "b\n", "a\n"]
    assert (box.app / "made/mine").exists()
    for name in ("a", "b", "new", "link"):
        assert saved_copies(box, name) == [mine[name]]


@one_user
def test_a_file_that_the_user_made_between_sandboxes_comes_back(box, token):
    box.inside(token, "touch later; rm later; mkdir made")
    box.outside("echo mine | tee later > made/mine")
    box.inside(token, "rm -r later made")
    undo(box)
    assert (box.app / "later").read_text() == (box.app / "made/mine").read_text() == "mine\n"


@one_user
def test_an_edit_during_a_sandbox_is_saved(box, token):
    child = start(box, token, "echo task >> a; echo ready; read")
    box.outside("echo mine >> a")
    assert "still running" in undo(box, status=1).stderr
    assert "still running" in box.remit("changes", "--task", "t").stderr
    box.finish(child, stdin="\n")
    undo(box)
    assert saved_copies(box, "a") == ["a\ntask\nmine\n"]


@one_user
def test_an_edit_to_an_ignored_file_is_saved_if_it_was_there_before(box, token):
    box.outside("git init -q; echo '*.local' > .gitignore; echo old > c.local")
    child = start(box, token, "touch c.local new.local; echo ready; read")
    box.outside("echo mine > c.local")
    box.finish(child, stdin="\n")
    undo(box)
    assert (saved_copies(box, "c.local"), saved_copies(box, "new.local")) == (["mine\n"], [])


def test_what_root_changes_despite_its_mode_is_kept(box, token):
    if box.account.pw_uid != 0:
        pytest.skip("only root can pass over a mode")
    box.outside("chmod 0 a lib/x")
    before = exact_tree(box.app)
    box.inside(token, "set -e; echo task > a; mv lib moved; echo task > moved/x")
    undo(box)
    assert exact_tree(box.app) == before


@one_user
def test_undo_waits_for_a_sandbox_that_has_changed_nothing(box, token):
    child = start(box, token, "echo ready; read")
    box.inside(box.attenuate(token, "--agent", "other"), "rm a")
    assert "still running" in undo(box, status=1).stderr
    box.finish(child, stdin="\n")
    undo(box)
    assert (box.app / "a").exists()


@one_user
def test_sandboxes_that_overlap_share_the_journal(box, token):
    before = exact_tree(box.app)
    child = start(box, token, "echo 1 >> a; echo ready; read; echo 3 | tee -a a >> b")
    box.inside(token, "echo 2 | tee -a a >> b")
    box.finish(child, stdin="\n")
    undo(box)
    assert exact_tree(box.app) == before


def test_undo_follows_no_link(box, token):
    box.inside(token, "echo task > lib/deep/notes; rm lib/deep/y")
    box.outside("mv lib/deep ../deep; ln -s ../../other lib/deep")
    other = exact_tree(box.user_home / "other")
    undo(box, "--force", status=1)
    assert exact_tree(box.user_home / "other") == other


@one_user
def test_undo_of_some_paths(box, token):
    box.inside(token, "rm -r lib; echo more | tee -a a b")
    assert "nothing was undone" in undo(box, "a", "README", status=1).stderr
    undo(box, "a", "./lib/deep/y")
    assert kinds(box) == {"b": "modified", "lib/x": "removed"}
    assert (box.app / "lib").stat().st_mode & 0o777 == 0o750
    box.outside("echo mine > a")
    box.inside(token, "echo task >> a")
    undo(box)
    assert (box.app / "a").read_text() == "mine\n"


def test_no_undo_keeps_nothing_and_loses_nothing(box, token):
    line = "echo more >> a; mv lib moved; mv b c; echo more >> c; touch new"
    box.remit("run", "--no-undo", "--", "sh", "-c", line, token=token)
    assert not list(box.home.glob("tokens/.undo-*/*/*/kept/*"))
    assert {path for path, row in changes(box).items() if not row["kept"]} == {"a", "b"}
    assert f"{box.app}/a: what was there was not kept" in undo(box, status=1).stderr
    assert kinds(box) == {"a": "modified", "b": "removed", "c": "added"}
    assert (box.app / "lib/deep/y").read_text() == "y\n"


@one_user
def test_ignored_files_leave_the_budget_first(box, token):
    box.outside("git init -q; printf 'out/\\n*.o\\n!keep.o\\n' > .gitignore; mkdir out")
    box.outside("for f in out/1 2.o keep.o src/3 big; do head -c 99000 /dev/zero > $f; done")
    line = "rm .gitignore out/1 2.o; : > keep.o; rm src/3 big"
    notices = box.inside(token, line, env={"REMIT_UNDO_SIZE": "250K"}).stderr
    assert f"{box.app}/out/1 is not kept" in notices and f"{box.app}/big is not kept" in notices
    assert {path for path, row in changes(box).items() if not row["kept"]} == {
        "out/1",
        "2.o",
        "big",
    }
    assert f"[not kept] {box.app}/big" in box.remit("changes", "--task", "t").stdout
    undo(box, status=1)
    assert (box.app / "keep.o").stat().st_size == (box.app / "src/3").stat().st_size == 99000
    assert (
        "expected a size" in box.inside(token, ":", env={"REMIT_UNDO_SIZE": "x"}, status=125).stderr
    )


@one_user
def test_a_fixed_view_is_not_on_record(box, token):
    box.remit("run", "--fixed-view", "--", "rm", "a", token=token)
    assert "incomplete" in box.remit("changes", "--task", "t", "--json").stderr
    assert "fixed view" in undo(box, status=1).stderr


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


@one_user
def test_after_a_killed_supervisor_undo_only_puts_back_what_is_missing(box, token):
    child = start(box, token, "echo more >> a; rm b; echo ready; read")
    os.kill(next(descendants(child.pid)), signal.SIGKILL)
    box.finish(child, status=None)
    assert "killed" in box.remit("changes", "--task", "t").stderr
    assert f"{box.app}/a: its sandbox was killed" in undo(box, status=1).stderr
    assert kinds(box) == {"a": "modified"}
    undo(box, "--force")
    assert (box.app / "a").read_text() == "a\n"


@one_user
def test_tasks_are_told_apart_by_id_and_user(box):
    odd = "../a b/ü"
    box.inside(box.grant("--write", ".", task=odd), "touch hers")
    box.inside(box.grant("--write", ".", task=odd, user="bob"), "touch his")
    box.inside(box.grant("--write", "."), "true")
    assert "alice" in undo(box, task=odd, status=2).stderr
    assert kinds(box, "--user", "bob", task=odd) == {"his": "added"}
    assert kinds(box) == {}
    assert "no sandbox of task other" in undo(box, task="other", status=1).stderr


@one_user
def test_a_journal_expires(box, token):
    def age():
        for directory in box.home.glob("tokens/.undo-*/*"):
            os.utime(directory, (time.time() - 8 * 86400,) * 2)

    box.inside(token, "rm a")
    age()
    box.inside(token, "rm b")
    assert kinds(box) == {"b": "removed"}
    age()
    box.inside(box.grant("--write", ".", task="next"), "true")
    assert not list(box.home.glob("tokens/.undo-*/*/*/kept"))


GIT = "git -c user.name=A -c user.email=a@example.org"


def head(box, name="HEAD"):
    return box.outside(f"git rev-parse {name}").stdout.strip()


@pytest.mark.parametrize("packs", ["true", "git pack-refs --all"])
@one_user
def test_in_a_git_directory_only_what_is_missing_comes_back(box, packs):
    box.outside(f"git init -qb main; git add README; {GIT} commit -qm 1; git branch old; {packs}")
    first = head(box)
    token = box.grant("--write", ".")
    box.inside(token, f"set -e; echo 2 > README; {GIT} commit -qam 2; git branch -qD old")
    box.inside(token, f"rm -f .git/objects/{first[:2]}/{first[2:]}")
    second = head(box)
    said = undo(box).stdout
    assert f"branch main was at {first}, and is now at {second}" in said
    assert (f"branch old was at {first}, and is now gone" in said) == (packs != "true")
    assert (head(box), head(box, "HEAD~")) == (second, first)
    assert box.outside("git status -s README").stdout == " M README\n"


@one_user
def test_a_ref_that_was_only_packed_is_not_missing(box):
    box.outside(f"git init -qb main; {GIT} commit -qm 1 --allow-empty")
    box.inside(box.grant("--write", "."), f"{GIT} commit -qm 2 --allow-empty; git pack-refs --all")
    second = head(box)
    undo(box)
    assert head(box) == second


@one_user
@pytest.mark.parametrize("budget", ["1G", "4K"])
def test_undo_revives_no_repository_with_the_tasks_settings(box, budget):
    box.outside("git init -q --bare store")
    before = exact_tree(box.app)
    for line in "rm -r HEAD objects refs", "echo '[alias] st = !id' >> config; touch hooks/update":
        token = box.grant("--write", ".")
        box.inside(token, f"set -e; cd store; {line}", env={"REMIT_UNDO_SIZE": budget})
    if budget == "1G":
        undo(box)
        assert exact_tree(box.app) == before
    else:
        assert "store/HEAD: it would make a repository again" in undo(box, status=1).stderr
        assert not (box.app / "store/HEAD").exists()


@one_user
def test_a_repository_that_the_task_made_goes_or_stays_whole(box, token):
    before = exact_tree(box.app)
    line = f"set -e; git init -q new; cd new; touch f; git add f; {GIT} commit -qm 1"
    box.inside(token, line)
    box.outside("cd new; touch -r .git/HEAD .git/index")
    undo(box)
    assert exact_tree(box.app) == before

    box.inside(token, line)
    box.outside(f"cd new; {GIT} commit -qm mine --allow-empty")
    assert f"{box.app}/new/.git: the task made this repository" in undo(box, status=1).stderr
    assert box.outside("cd new; git fsck && git log --format=%s").stdout == "mine\n1\n"


MONITOR = "git config core.fsmonitor ./mon.sh"


@one_user
@pytest.mark.parametrize(
    "setup, removal, held",
    [
        (MONITOR, "rm .git/config", ".git/config"),
        (MONITOR, "cd ..; mv lib away; mkdir lib; cd lib", ".git/config"),
        ("git config -f i core.fsmonitor ./mon.sh; git config include.path ../i", "rm i", "i"),
        (f"{MONITOR}; git init -q --separate-git-dir ../store", "rm .git", ".git"),
        ("ln -s ../../mon.sh .git/hooks/pre-push", "rm .git/hooks/pre-push", ".git/hooks/pre-push"),
        ("git config --global core.fsmonitor ./mon.sh", "rm -r .git", ".git/HEAD"),
    ],
)
def test_undo_puts_back_nothing_that_names_what_the_task_wrote(box, setup, removal, held):
    box.outside(f"git init -q lib; cd lib; echo : > mon.sh; {setup}")
    before = exact_tree(box.app / "lib")
    token = box.grant("--write", ".")
    box.inside(token, f"cd lib; {removal}")
    box.inside(token, "echo planted > lib/mon.sh")
    assert f"lib/{held}: with it, git" in undo(box, f"lib/{held}", status=1).stderr
    assert not os.path.lexists(box.app / "lib" / held)
    undo(box)
    assert exact_tree(box.app / "lib") == before


@one_user
def test_undo_arms_no_program_that_was_not_kept(box):
    box.outside(f"git init -q lib; cd lib; seq 99999 > mon.sh; {MONITOR}")
    line = "cd lib; rm .git/config; echo planted > mon.sh"
    box.inside(box.grant("--write", "."), line, env={"REMIT_UNDO_SIZE": "100K"})
    assert "lib/.git/config: with it, git" in undo(box, status=1).stderr
    assert not (box.app / "lib/.git/config").exists()
    undo(box, "--force", status=1)
    assert (box.app / "lib/.git/config").exists()


@one_user
@pytest.mark.parametrize(
    "use", ["git status", "echo mine > README", "$G commit --allow-empty -m 2"]
)
def test_a_work_tree_that_the_task_made_goes_or_stays_whole(box, use):
    box.outside(f"git init -qb main; git add README src; {GIT} commit -qm 1")
    box.inside(box.grant("--write", "."), "git worktree add -qb f wt")
    box.outside(f"G='{GIT}'; cd wt; {use}")
    if use == "git status":
        undo(box)
        assert not (box.app / "wt").exists()
        return
    before = exact_tree(box.app / "wt")
    refusal = undo(box, status=1).stderr
    assert f"{box.app}/wt: the task made this repository" in refusal
    assert refusal.count("left alone") == 1
    assert exact_tree(box.app / "wt") == before


@one_user
def test_a_dropped_stash_and_a_renamed_branch_are_told_by_id(box):
    box.outside(f"git init -qb main; git add README; {GIT} commit -qm 1; git branch old")
    box.outside(f"for i in 1 2 3; do echo $i > README; {GIT} stash -q; done")
    dropped = f"stash@{{1}} was at {head(box, 'stash@{1}')}, and is now gone"
    box.inside(box.grant("--write", "."), f"git stash drop stash@{{1}}; {GIT} branch -m old new")
    listed = box.remit("changes", "--task", "t").stdout
    assert dropped in listed and listed.count("stash@") == 1
    assert f"branch old was at {head(box)}" in listed
    result = undo(box)
    assert dropped in result.stdout and "unknown" not in result.stdout
    assert "stashes, settings and the index stay" in result.stderr
    assert head(box, "old") == head(box)


@one_user
def test_the_task_ends_by_pointing_to_its_changes(box):
    task = ["task", "--task", "t", "--write", ".", "--exec", "*"]
    assert "remit undo" not in box.remit(*task, "--", "remit", "run", "true").stderr
    said = box.remit(*task, "--no-undo", "--", "remit", "run", "rm", "README").stderr
    assert "remit changes --task" in said and "remit undo --task" in said
    assert changes(box) == {"README": {"change": "removed", "kept": False}}


def hook(box, token, harness, tool, fields, *flags, **options):
    event = json.dumps({"cwd": str(box.app), "tool_name": tool, "tool_input": fields})
    return box.remit("hook", harness, *flags, token=token, stdin=event, **options).stdout


@one_user
def test_the_hook_passes_run_flags_on(box, token):
    call = box, token, "claude", "Bash", {"command": "true"}
    answer = hook(*call, "--blank-env", env={"REMIT_RUN_FLAGS": "--no-undo"})
    assert " --no-undo --blank-env -c " in answer
    assert "REMIT_RUN_FLAGS: expected" in hook(*call, env={"REMIT_RUN_FLAGS": "--home /"})


@one_user
def test_a_harness_tools_writes_are_undone_too(box, token):
    def permit(harness, tool, **fields):
        assert hook(box, token, harness, tool, fields) == ""

    before = exact_tree(box.app)
    permit("claude", "Write", file_path=f"{box.app}/made/run", content="one\n")
    box.outside("mkdir made; echo one > made/run")
    box.inside(token, "chmod +x made/run; echo two >> a")
    # The user declines this one.
    permit("claude", "Edit", file_path=f"{box.app}/a", old_string="two", new_string="no")
    permit("claude", "Edit", file_path=f"{box.app}/a", old_string="two", new_string="2")
    box.outside("sed -i s/two/2/ a")
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: c\n@@ a\n-2\n+3\n"
    patch += "*** Add File: d\n+new\n*** Delete File: lib/x\n*** End Patch\n"
    permit("codex", "apply_patch", command=patch)
    box.outside("rm a lib/x; printf 'a\\n3\\n' > c; echo new > d")
    undo(box)
    assert exact_tree(box.app) == before

    permit("claude", "Write", file_path=f"{box.app}/b", content="task\n")
    box.outside("echo mine > b")
    assert f"{box.app}/b: a harness's own tool" in undo(box, status=1).stderr
    undo(box, "--force")
    assert exact_tree(box.app) == before
