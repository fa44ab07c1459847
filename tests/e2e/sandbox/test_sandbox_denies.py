"""Denies and guarded names inside the trees that a sandbox holds."""

import os
import select
import signal
import time
from pathlib import Path

import pytest
from sandbox_support import (
    BOTH_VIEWS,
    CHANGES,
    any_landlock,
    append,
    box_fixture,
    cannot_change,
    cannot_read,
    fixed_view,
    one_user,
    only_root,
    refused,
    set_access_list,
    snapshot,
)
from support import PATIENCE, wait_until

box = box_fixture(BOTH_VIEWS)

GIT = "git -c user.name=A -c user.email=a@example.test"


class Running:
    """A sandbox that stays up, and runs the lines that it is sent."""

    def __init__(self, box, token):
        self.box = box
        self.child = box.spawn("remit", "run", "--", "bash", "--norc", token=token, bufsize=0)
        assert self.can("true")

    def can(self, line):
        self.child.stdin.write(f"({line}) > /dev/null 2>&1; echo $?\n".encode())
        assert select.select([self.child.stdout], [], [], PATIENCE)[0]
        status = self.child.stdout.readline()
        assert status, self.child.stderr.read()
        return status == b"0\n"

    def end(self, status=0):
        return self.box.finish(self.child, status).stderr


def only_child(pid):
    def parent(entry):
        try:
            return int(entry.read_text().rpartition(")")[2].split()[1])
        except OSError:
            return None

    (child,) = (entry for entry in Path("/proc").glob("[0-9]*/stat") if parent(entry) == pid)
    return int(child.parent.name)


@any_landlock
def test_a_write_deny_leaves_a_tree_readable_and_unchanged(box, landlock):
    box.write("user/app/a/b/notes", "text\n")
    token = box.grant("--write", ".", "--deny-write", "a/b")
    lines = [line.format("a/b") for line in CHANGES] + ["mv a moved"]
    cannot_change(box, token, lines, env={"SHIM_LANDLOCK": landlock})
    assert box.inside(token, "touch a/new && cat a/b/notes").stdout == "text\n"


@pytest.mark.parametrize(
    "deny", ["a/b/notes", "a/b", "**/notes", "**/a/b", "**/no*s", "link/notes"]
)
def test_a_read_deny_cannot_be_undone(box, deny):
    box.write("user/app/a/b/notes", "text\n")
    (box.app / "link").symlink_to("a/b")
    token = box.grant("--write", ".", "--deny-read", deny)
    cannot_read(box, token, "a/b/notes", "link/notes", "/proc/self/cwd/a/b/notes")
    lines = ["mv a moved", "mv a/b a/moved", "mv a/b/notes a/b/moved", "ln a/b/notes a/b/hard"]
    lines += ["rm a/b/notes", "echo more >> a/b/notes", "chmod 700 a/b/notes"]
    cannot_change(box, token, lines)
    box.inside(token, "touch a/new")


def test_a_link_on_the_way_to_a_deny_cannot_be_repointed(box):
    (box.app / "link").symlink_to("src")
    token = append(box.grant("--write", "."), f'deny {{"read":["{box.app}/link/main.c"]}}')
    cannot_change(box, token, ["rm link", "mv link moved"])
    cannot_read(box, token, "src/main.c")


@pytest.mark.parametrize("detours", [0, 50])
@pytest.mark.parametrize("deny", ["**/link", "{app}/link"])
def test_a_link_through_dot_dot_keeps_hiding_its_target(box, deny, detours):
    box.write("user/app/notes", "text\n")
    box.outside(f"mkdir -p a/hop other/hop && ln -s {'src/../' * detours}a/hop/../../notes link")
    token = append(box.grant("--write", "."), f'deny {{"read":["{deny.format(app=box.app)}"]}}')
    for line in ("mv a/hop moved", "rmdir a/hop", "ln -sT ../other/hop/x a/hop", "mv a b"):
        box.inside(token, f"mkdir -p other/hop/x; {line}", status=None)
        cannot_read(box, token, "notes")


@pytest.mark.parametrize("mode", ["000", "100", "400"])
@pytest.mark.parametrize("deny", ["**/notes", "a/b/c/d/notes"])
def test_a_directory_that_was_shut_before_the_run_hides_no_deny(box, deny, mode):
    box.write("user/app/a/b/c/d/notes", "the text\n")
    token = box.grant("--write", ".", "--deny-read", deny)
    line = "chmod 700 a/b/c; cat a/b/c/d/notes"
    assert box.outside(f"chmod {mode} a/b/c; {line}").stdout == "the text\n"
    box.outside(f"chmod {mode} a/b/c")
    result = box.inside(token, line, status=None)
    assert result.returncode != 0 and result.stdout == ""


@one_user
def test_a_run_cannot_shut_a_hidden_link_out_of_the_next_search(box):
    box.write("user/app/conf/key", "text\n")
    for link, target in {"web/sub/a.pem": "../../hop/key", "hop/key": "../conf/key"}.items():
        (box.app / link).parent.mkdir(parents=True)
        (box.app / link).symlink_to(target)
    token = box.grant("--write", ".", "--deny-read", "**/*.pem")
    narrowed = append(token, f'deny {{"read":["{box.app}/web/sub"]}}')
    lines = ["chmod 0 hop", "chmod 311 web/sub", "chmod 600 web", set_access_list("web", 3)]
    for holder, line in [*((token, line) for line in lines), (narrowed, "chmod 0 web")]:
        assert "cannot be made unsearchable" in refused(box, holder, line).stderr
        assert box.inside(token, "cat conf/key", status=1).stdout == ""
    lines = [set_access_list("web", 7), set_access_list("web", 0, "default"), "chmod 500 web hop"]
    box.inside(token, " && ".join([*lines, "chmod 0 src"]))


def test_a_pattern_holds_below_the_depth_of_the_search(box):
    deep = "/".join(["d"] * 300)
    box.write(f"user/app/{deep}/notes", "text\n")
    cannot_read(box, box.grant("--write", ".", "--deny-read", "**/notes"), f"{deep}/notes")


@only_root
def test_root_runs_beside_what_another_user_has_shut(box):
    key = box.write("user/app/theirs/.ssh/key", "text\n")
    os.chown(box.app / "theirs", 4242, 4242)
    (box.app / "theirs").chmod(0o700)
    token = box.grant("--write", ".")
    cannot_read(box, token, key)

    # With only its group foreign, the directory is the command's to open.
    os.chown(box.app / "theirs", 0, 4242)
    (box.app / "theirs").chmod(0)
    assert box.inside(token, f"chmod 700 theirs; cat {key}", status=125).stdout == ""


def test_a_mask_does_not_pass_for_content(box):
    box.write("user/app/private/notes", "text\n")
    box.outside(f"git init -q && git add . && {GIT} commit -qm first")
    token = box.grant("--write", ".", "--deny-read", ".env", "--deny-read", "private")
    box.inside(token, f"echo more >> README; {GIT} commit -qam all", status=None)
    box.inside(token, f"echo more >> README; {GIT} commit -qm one README")
    assert box.outside("git diff --name-only :/first HEAD").stdout == "README\n"
    assert box.outside("git status --porcelain").stdout == ""


@pytest.mark.parametrize("kind", ["read", "write"])
def test_an_absent_deny_holds_and_leaves_no_trace(box, kind):
    box.outside(f"git init -q && git add . && {GIT} commit -qm first")
    token = box.grant("--write", ".", f"--deny-{kind}", "new/deep/file", f"--deny-{kind}", "plain")
    lines = ["echo text > plain", "mkdir -p plain/a", "mv -T src plain", "ln -sT README plain"]
    if box.is_fixed:
        lines += ["mkdir -p new/deep && echo text > new/deep/file", "rm -rf new && touch new"]
    else:
        ways = ["mkdir -p new/deep && echo text > new/deep/file", "ln -sT ../src new/deep"]
        ways += ["mkdir -p d/deep && touch d/deep/file && mv -T d new"]
        for line in ways:
            box.outside(f"mkdir new; {line} && rm -r new")
            refused(box, token, f"mkdir new; {line}")
            assert not (box.app / "new/deep/file").exists()
            box.outside("rm -rf new d")
    cannot_change(box, token, lines)
    run = Running(box, token)
    assert (box.app / "plain").is_dir() == box.is_fixed
    assert box.outside("git status --porcelain").stdout == ""
    assert run.can('test -z "$(git status --porcelain 2>&1)"')
    run.end()
    assert not (box.app / "plain").exists()
    assert list(box.home.glob("tokens/.placeholders/*")) == []


def test_an_absent_deny_holds_behind_what_is_in_its_way(box):
    (box.app / "shut").mkdir(0o555)
    (box.app / "link").symlink_to("target")
    (box.app / "a/b/c/.ssh").mkdir(parents=True)
    denies = ["shut/new", "README/new", "link", "a/b/c/.ssh/new"]
    token = append(
        box.grant("--write", "."), *(f'deny {{"write":["{box.app / name}"]}}' for name in denies)
    )
    cannot_change(box, token, ["echo text > link", "echo text > a/b/c/.ssh/new"])
    refused(box, token, "rm README && mkdir -p README/new")
    assert not (box.app / "README/new").exists()
    box.outside("chmod 755 shut && echo text > shut/new && rm shut/new && chmod 555 shut")
    refused(box, token, "chmod 755 shut; echo text > shut/new")
    assert not (box.app / "shut/new").exists()


@fixed_view
def test_work_beside_a_placeholder_is_kept(box):
    box.inside(box.grant("--write", ".", "--deny-read", "new/file"), "echo text > new/other")
    assert os.listdir(box.app / "new") == ["other"]
    assert (box.app / "new").stat().st_mode & 0o7777 == 0o755


def test_a_deny_makes_no_placeholder_where_the_token_cannot_write(box):
    denies = f'deny {{"read":["{box.app}/new","{box.user_home}/other/new"]}}'
    before = snapshot(box.user_home)
    Running(box, append(box.grant("--read", "."), denies))
    assert snapshot(box.user_home) == before


@fixed_view
def test_a_placeholder_is_removed_when_remit_is_killed(box):
    run = Running(box, box.grant("--write", ".", "--deny-read", "new/file"))
    assert (box.app / "new/file").is_dir()
    run.child.kill()
    wait_until(lambda: not (box.app / "new").exists())


def crash(run):
    """Ends `remit run` and its supervisor so that neither can clean up."""
    supervisor = os.pidfd_open(only_child(run.child.pid))
    run.child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, run.child.pid, os.WSTOPPED)
    signal.pidfd_send_signal(supervisor, signal.SIGKILL)
    assert select.select([supervisor], [], [], PATIENCE)[0]
    os.close(supervisor)
    run.child.kill()
    run.end(-signal.SIGKILL)


@fixed_view
def test_the_next_run_removes_what_a_crash_left(box):
    crash(Running(box, box.grant("--write", ".", "--deny-read", "new/file")))
    assert (box.app / "new/file").is_dir()
    box.inside(box.grant(), "true")
    assert not (box.app / "new").exists()


@fixed_view
def test_a_run_removes_what_a_crash_left_inside_its_own_placeholder(box):
    first, second = (
        Running(box, box.grant("--write", ".", "--deny-read", f"new/{n}")) for n in "ab"
    )
    crash(first)
    second.end()
    assert not (box.app / "new").exists()


@pytest.mark.parametrize("ends_first", [0, 1])
@fixed_view
def test_the_last_of_two_runs_removes_their_placeholder(box, ends_first):
    token = box.grant("--write", ".", "--deny-read", "new/file")
    runs = [Running(box, token), Running(box, token)]
    runs.pop(ends_first).end()
    assert (box.app / "new/file").is_dir()
    assert not runs[0].can("rm -rf new/file; echo text > new/file")
    assert runs[0].end() == ""
    assert not (box.app / "new").exists()


@fixed_view
def test_a_placeholder_holds_while_runs_come_and_go(box):
    token = box.grant("--write", ".", "--deny-read", "new/file")
    step = "remit run --fixed-view -- bash -c 'mkdir -p new; ! echo text > new/file' 2> /dev/null"
    loop = f"for i in {{1..15}}; do {step} || exit; done"
    for child in [box.spawn("bash", "--norc", "-c", loop, token=token) for _ in range(4)]:
        box.finish(child)
    assert not (box.app / "new").exists()


@pytest.mark.parametrize("name, step", [(".env", ": < .env"), (".mcp.json", ": >> .mcp.json")])
def test_a_mask_that_the_host_knocks_off_is_put_back(box, name, step):
    box.write("user/app/.mcp.json", "{}")
    run = Running(box, box.grant("--write", ".", "--deny-read", ".env"))
    for _ in range(2):
        box.outside(f"echo text > fresh && mv fresh {name} && {step}")
        wait_until(lambda: not run.can(step))
    # The supervisor needs no mount to refuse a write, so there is nothing to knock off.
    is_covered = box.is_fixed or name == ".env"
    assert ("replaced from outside" in run.end()) == is_covered


@fixed_view
def test_a_run_ends_if_the_host_removes_a_denied_path(box):
    run = Running(box, box.grant("--write", ".", "--deny-read", ".env"))
    (box.app / ".env").unlink()
    run.child.wait(PATIENCE)
    assert "its deny cannot be kept" in run.end(125)


@pytest.mark.parametrize("place", [".", "a", "a/b"])
def test_guarded_names_hold_at_a_root_and_two_levels_below(box, place):
    for name in (".git/config", ".git/hooks/sample", ".claude/settings.json", ".ssh/key"):
        box.write(f"user/app/{place}/{name}", "text\n")
    token = box.grant("--write", ".")
    lines = ["echo more >> .git/config", "touch .git/hooks/new", "touch .ssh/new"]
    lines += ["echo more >> .claude/settings.json"]
    # The supervisor lets a command take away what would run later, unless it is a root's own.
    if box.is_fixed or place == ".":
        lines += ["mv .git moved", "mv .claude moved", "rm .claude/settings.json"]
    cannot_change(box, token, [f"cd {place} && {line}" for line in lines])
    cannot_read(box, token, f"{place}/.ssh/key")
    box.inside(token, f"cd {place} && cat .git/config && touch .git/index .claude/notes")


def test_a_guarded_name_is_granted_by_name_alone(box):
    for name in (".git/config", ".git/hooks/sample", ".ssh/key", ".ssh/known_hosts"):
        box.write(f"user/app/{name}", "text\n")
    token = box.grant("--write", ".", "--write", ".git/config", "--read", ".ssh/known_hosts")
    box.inside(token, "echo more >> .git/config && cat .ssh/known_hosts")
    assert (box.app / ".git/config").read_text() == "text\nmore\n"
    cannot_read(box, token, ".ssh/key")
    cannot_change(box, token, ["touch .git/hooks/new", "echo >> .ssh/known_hosts", "mv .ssh moved"])


def test_a_deep_guarded_name_gets_no_more_than_it_was_named_for(box):
    key = box.write("user/app/a/b/c/d/.ssh/key", "text\n")
    token = box.grant("--write", ".", "--read", key.parent)
    box.inside(token, f"cat {key}")
    cannot_change(box, token, [f"echo more >> {key}"])
    cannot_read(box, append(token, f'allow {{"exec":["*"],"write":["{box.app}"]}}'), key)


def test_dropping_a_grant_does_not_lift_its_denies_in_the_baseline(box):
    module = Path(os.__file__).resolve().with_name("this.py")
    assert module.is_relative_to("/usr")
    token = box.grant("--read", module.parent, "--deny-read", "**/this.py")
    cannot_read(box, token, module)
    cannot_read(box, append(token, 'allow {"exec":["*"]}'), module)


@pytest.mark.parametrize(
    "line, named",
    [
        ("echo > .mcp.json", "/.mcp.json"),
        ("mkdir -p vendor/lib/.git; touch vendor/lib/.git/config", "/vendor/lib/.git/config"),
        ("echo > src/.envrc", "/src/.envrc is denied"),
        ("mkdir -p .git/hooks", "/.git/hooks"),
        ("echo gitdir: src > .git", "/.git"),
        ("echo > src/settings.json; ln -s src .claude", "/.claude"),
        ("mkdir .claude; echo > .claude/settings.json; chmod 100 .claude", "/.claude"),
        ("echo > .mcp.json; chmod 100 .", ""),
    ],
)
@fixed_view
def test_a_guarded_name_that_appears_is_reported(box, line, named):
    box.write("user/app/.gitconfig", "")
    box.write("user/app/.envrc", "")
    token = box.grant("--write", ".", "--deny-write", "**/.envrc")
    assert box.inside(token, "mkdir .cache; touch new").stderr == ""
    (warning,) = box.inside(token, line).stderr.splitlines()
    assert f"WARNING: {box.app}{named}" in warning


@fixed_view
def test_a_flood_of_new_names_is_counted(box):
    token = box.grant("--write", ".", "--deny-write", "**/*.key")
    warnings = box.inside(token, "touch {1..25}.key").stderr.splitlines()
    assert len(warnings) == 11 and "15 more" in warnings[-1]


def test_a_search_of_the_whole_tree_masks_credentials_at_any_depth(box):
    deep = "a/b/c/d"
    for name in (".aws/credentials", ".config/gh/hosts.yml", ".config/plain", "src/.git/config"):
        box.write(f"user/app/{deep}/{name}", "text\n")
    (box.app / deep / "src/.cargo").symlink_to("nowhere")
    token = box.grant("--write", ".", "--deny-read", "**/.env")
    cannot_read(box, token, f"{deep}/.aws/credentials")
    cannot_read(box, token, f"{deep}/.config/gh/hosts.yml")
    assert box.inside(token, f"cat {deep}/.config/plain").stderr == ""
    if box.is_fixed:
        assert box.inside(token, f"rm -r {deep}/src").stderr == ""


@fixed_view
def test_an_old_name_that_is_moved_into_reach_is_reported(box):
    for name in ("e/.mcp.json", ".claude/settings.json"):
        box.write(f"user/app/a/b/c/d/{name}", "")
    # The search after a run passes over directories that have been quiet for three seconds.
    time.sleep(4.1)
    warnings = box.inside(box.grant("--write", "."), "mv a/b/c/d d").stderr
    assert "/d/e/.mcp.json" in warnings and "/d/.claude/settings.json" in warnings


@fixed_view
def test_another_runs_placeholder_is_not_reported(box):
    token = box.grant("--write", ".", "--deny-read", "**/.env")
    first = Running(box, token)
    Running(box, box.grant("--write", ".", "--deny-read", ".env", "--deny-read", "src/.aws"))
    assert first.end() == ""
    assert "/.ssh" in box.inside(token, "mkdir -m 1700 .ssh; touch .ssh/config").stderr


@fixed_view
def test_a_run_keeps_an_absent_root_that_it_may_also_read(box):
    first = Running(box, box.grant("--read", ".", "--write", "out"))
    second = Running(box, box.grant("--read", ".", "--read", "out", "--write", "out"))
    first.end()
    assert second.can("echo text > out/file")
