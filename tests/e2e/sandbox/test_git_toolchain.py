"""With --toolchain git, the author, ignore list, hooks and repository are as outside."""

import json

import pytest
from sandbox_support import one_user

pytestmark = one_user

USER = "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"
WORK = "[user]\nemail = work@example.test\n"
SCANNER = "#!/bin/sh\necho scanned >&2\n"
SAFEGUARDS = """
touch a.log b.tmp && git status --short && git check-attr -a README
git commit -q --allow-empty -m second && git log -1 --format='%an %ae'
"""


@pytest.fixture
def repository(box):
    box.write("user/.gitconfig", USER)
    box.write("user/app/.gitignore", ".env\n")
    box.outside("git init -q && git add -A && git commit -qm first")
    return box.app


def scope(box, *flags, env=None, **options):
    """The entries and the warnings, whatever settings this host has."""
    flags = [*(flags or ["--write", "."]), "--toolchain", "git"]
    result = box.remit(
        "scope", *flags, env={"GIT_CONFIG_SYSTEM": "/absent", **(env or {})}, **options
    )
    allow = json.loads(result.stdout)["allow"]
    allow["env"].remove("GIT_CONFIG_SYSTEM")
    return {kind: entries for kind, entries in allow.items() if entries}, result.stderr


def agree(box, line, *flags, **options):
    """Runs the line outside and then inside, and gives the output that both had."""
    token = box.grant(*(flags or ["--write", "."]), "--toolchain", "git", **options)
    outside = box.outside("set -e; " + line, **options)
    inside = box.inside(token, "set -e; " + line, **options)
    assert (inside.stdout, inside.stderr) == (outside.stdout, outside.stderr)
    return inside.stdout + inside.stderr


def write_safeguards(box, where):
    box.write(f"{where}/work", WORK)
    box.write(f"{where}/ignore", "*.log\n")
    box.write(f"{where}/attributes", "README marked\n")
    box.write(f"{where}/hooks/pre-commit", SCANNER).chmod(0o755)


def settings(prefix, condition):
    return (
        f"{USER}[core]\nexcludesFile = {prefix}/ignore\nattributesFile = {prefix}/attributes\n"
        f'hooksPath = {prefix}/hooks\n[includeIf "{condition}"]\npath = {prefix}/work\n'
    )


KEPT = "?? b.tmp\nREADME: marked: set\nTest work@example.test\nscanned\n"


@pytest.mark.parametrize(
    "condition",
    [
        "gitdir:~/app/",
        "gitdir/i:~/APP/",
        "gitdir:./app/",
        "gitdir:app/.git",
        "onbranch:ma*",
        "hasconfig:remote.*.url:https://example.test/**",
    ],
)
def test_what_the_settings_name(box, repository, condition):
    box.outside("git remote add origin https://example.test/a/b")
    write_safeguards(box, "user/git")
    box.write("user/.gitconfig", settings("~/git", condition))
    assert agree(box, SAFEGUARDS) == KEPT


def test_settings_that_change_between_runs(box, repository):
    box.write("user/work", WORK)
    conditional = f'{USER}[includeIf "gitdir:~/app/"]\npath = work\n'
    box.write("user/.gitconfig", conditional)
    token = box.grant("--write", ".", "--toolchain", "git")
    for text, name in [(USER, "test"), (conditional, "work"), (USER, "test")]:
        box.write("user/.gitconfig", text)
        assert box.inside(token, "git config user.email").stdout == f"{name}@example.test\n"


def test_a_condition_on_a_linked_directory(box, repository):
    box.write("user/work", WORK)
    box.write("user/.gitconfig", f'{USER}[includeIf "gitdir:~/link/"]\npath = work\n')
    link = box.user_home / "link"
    link.symlink_to("app")
    assert agree(box, "git config user.email", cwd=link, env={"PWD": link}) == "work@example.test\n"


def test_settings_that_are_links(box, repository):
    write_safeguards(box, "dotfiles")
    box.write("dotfiles/gitconfig", settings("~/git", "gitdir:~/app/"))
    box.outside(
        "cd; ln -sf ../dotfiles/gitconfig .gitconfig && ln -s ../dotfiles git && "
        "mv git/hooks/pre-commit scanner && ln -s ~/scanner git/hooks/pre-commit"
    )
    assert agree(box, SAFEGUARDS) == KEPT


@pytest.mark.parametrize("flags", [["--write", "."], ["--write", "~"]], ids=["app", "home"])
@pytest.mark.parametrize("variable", ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"])
def test_settings_that_a_variable_names(box, repository, variable, flags):
    write_safeguards(box, "xdg/git")
    (box.user_home / ".gitconfig").unlink()
    text = settings(box.root / "xdg/git", "gitdir:~/app/")
    if variable == "XDG_CONFIG_HOME":
        text = text.replace("excludesFile", "other").replace("attributesFile", "another")
    file = box.write("xdg/git/config", text)
    env = {variable: box.root / "xdg" if variable == "XDG_CONFIG_HOME" else file}
    assert agree(box, SAFEGUARDS, *flags, env=env) == KEPT


def test_the_default_lists(box, repository):
    write_safeguards(box, "user/.config/git")
    assert agree(box, SAFEGUARDS) == "?? b.tmp\nREADME: marked: set\nTest test@example.test\n"


def test_variables(box, repository):
    env = {"GIT_AUTHOR_NAME": "Other", "GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "user.email"}
    output = agree(box, SAFEGUARDS, env={**env, "GIT_CONFIG_VALUE_0": "set@example.test"})
    assert output.endswith("Other set@example.test\n")
    env.update(GIT_CONFIG_KEY_0="http.extraHeader", GIT_CONFIG_VALUE_0="Authorization: x")
    allow, warnings = scope(box, env=env)
    assert allow["env"] == ["GIT_AUTHOR_NAME"] and "GIT_CONFIG_COUNT" in warnings


def test_a_new_repository_gets_its_template_and_author(box, repository):
    write_safeguards(box, "user/git")
    box.write(
        "user/.gitconfig",
        f'{USER}templateDir = ~/git\n[includeIf "gitdir:~/app/new/"]\npath = git/work\n',
    )
    line = "git init -q new; cd new; git config user.email; ls .git/hooks; cd ..; rm -rf new"
    assert agree(box, line) == "work@example.test\npre-commit\n"


def test_an_include_for_another_directory_is_left_out(box, repository):
    write_safeguards(box, "user/git")
    box.write("user/.gitconfig", f'{USER}[includeIf "gitdir:~/application/"]\npath = git/work\n')
    assert scope(box) == ({"read": [f"{box.user_home}/.gitconfig"], "write": [str(box.app)]}, "")


@pytest.mark.parametrize(
    "name, text, setting",
    [
        (".private", "[github]\ntoken = x\n", "include.path"),
        (".private", '[url "https://x@example.test"]\ninsteadOf = y\n', "include.path"),
        (".private", "not settings!\n", "include.path"),
        (".git-credentials", "", "core.excludesFile"),
        (".ssh/id", "", "commit.template"),
    ],
)
def test_credentials_are_left_out(box, repository, name, text, setting):
    box.write(f"user/{name}", text)
    box.outside(f"git config --global {setting} '~/{name}'")
    allow, warnings = scope(box)
    assert allow["read"] == [f"{box.user_home}/.gitconfig"] and name in warnings


@pytest.mark.parametrize(
    "plant",
    [
        "git config include.path ~/other/settings",
        "git config core.excludesFile ../other/notes",
        "git config core.hooksPath ~/other",
        "ln -s ~/other/notes .git/hooks/pre-commit",
        "git config --global include.path ~/app/s; git config -f s commit.template ~/other/notes",
        "git config --global core.hooksPath ~/app/hooks; ln -s ../other hooks",
        "git config --global core.hooksPath ~/app/src; ln -s ~/other/notes src/pre-commit",
        "rm -rf .git; git init -q ../other; echo gitdir: ../other/.git >.git",
        "rm -rf .git; git init -q ../other; ln -s ../other/.git .git",
        "git clone -q . ~/other/a; git -C ~/other/a worktree add -q ../b; rm -rf .git; "
        "cp ~/other/b/.git .",
        "git init -q ../other; echo ../../other/.git >.git/commondir",
    ],
)
def test_nothing_planted_widens_a_token(box, repository, plant):
    box.write("user/other/settings", WORK)
    box.outside(plant)
    allow, warnings = scope(box)
    assert allow == {"read": [f"{box.user_home}/.gitconfig"], "write": [str(box.app)]}
    assert f"{box.user_home}/other" in warnings
    assert f"{box.user_home}/other" not in json.dumps(scope(box, "--read", ".")[0])


def test_a_spoiled_repository_does_not_lead_to_the_one_above(box, repository):
    box.outside("git init -q inner && git -C inner commit -q --allow-empty -m x && git add inner")
    box.outside("rm inner/.git/HEAD")
    allow, warnings = scope(box, cwd=box.app / "inner")
    assert allow == {"read": [f"{box.user_home}/.gitconfig"], "write": [f"{box.app}/inner"]}
    assert "tracks nothing" in warnings


def test_a_repository_of_the_whole_home_is_left_out(box):
    box.outside("cd && git init -q && git add app/README")
    allow, warnings = scope(box)
    assert allow == {"write": [str(box.app)]} and "whole home" in warnings


DAILY = """set -e
echo a >>README && git stash -q && git stash pop -q && git commit -qam second
git branch gone && git pack-refs --all && git branch -qD gone
git fetch -q . main:copy && git rebase -q --force-rebase main && git gc -q && git status --short
"""


@pytest.mark.parametrize("source", ["app", "bare.git"])
def test_a_linked_worktree(box, repository, source):
    box.outside(f"cd && git clone -q --bare app bare.git && git -C {source} worktree add -q ~/task")
    task = box.user_home / "task"
    token = box.grant("--write", ".", "--toolchain", "git", cwd=task)
    result = box.inside(token, DAILY, cwd=task)
    assert result.stdout + result.stderr == ""
    assert box.outside("git fsck >&2 && git log --format=%s", cwd=task).stdout == "second\nfirst\n"
    common = "../app/.git" if source == "app" else "../bare.git"
    line = "git init -q --bare up && git remote add up $PWD/up && git push -qu up task"
    box.inside(token, line, cwd=task)
    assert box.outside("git config branch.task.remote", cwd=task).stdout == "up\n"
    before = box.outside(f"cat {common}/config", cwd=task).stdout
    for path in ("../app/README", f"{common}/hooks/pre-commit", f"{common}/config"):
        assert box.verdict(token, "write", path, cwd=task) == "denied"
    plant = (
        f"echo x >{common}/hooks/pre-commit; git config core.fsmonitor x; echo x >>../app/README"
    )
    for flags in ([], ["--fixed-view"]):
        box.remit("run", *flags, "-c", "git commit --allow-empty -m x", token=token, cwd=task)
        box.remit("run", *flags, "--", "sh", "-c", plant, token=token, cwd=task, status=2)
        assert not (task / common / "hooks/pre-commit").exists()
        assert box.outside(f"cat {common}/config", cwd=task).stdout == before


@pytest.mark.parametrize("top", ["app", "task"])
def test_a_subdirectory(box, repository, top):
    box.outside(f"git worktree add -q ../task && echo more >>../{top}/README")
    package = box.user_home / top / "src"
    assert agree(box, "git status --short; git log --format=%s", cwd=package) == (
        " M ../README\nfirst\n"
    )
    token = box.grant("--write", ".", "--toolchain", "git", cwd=package)
    box.inside(token, "echo >new && git add -A && git commit -qm second", cwd=package)
    changed = box.outside("git show --format= --name-status", cwd=package).stdout
    assert changed == "M\tREADME\nA\tsrc/new\n"
    box.inside(token, "echo x >>../README", cwd=package, status=1)
    assert "write" not in scope(box, "--read", ".", cwd=package)[0]


def test_reading_part_of_another_repository_adds_nothing(box, repository):
    allow, _ = scope(box, "--read", "../app/src", cwd=box.user_home / "other")
    assert sorted(allow["read"]) == [f"{box.user_home}/.gitconfig", f"{box.app}/src"]


def test_a_submodule(box, repository):
    box.outside("git clone -q . ~/lib && git -c protocol.file.allow=always submodule -q add ~/lib")
    allow, _ = scope(box, cwd=box.app / "lib")
    assert sorted(allow["write"]) == [f"{box.app}/.git/modules/lib", f"{box.app}/lib"]
    token = box.grant("--write", ".", "--toolchain", "git", cwd=box.app / "lib")
    box.inside(token, "echo >>README && git commit -qam second", cwd=box.app / "lib")
    assert box.outside("git -C lib log -1 --format=%s").stdout == "second\n"
