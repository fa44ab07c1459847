"""Git works around the files that a token hides, and never stages, empties or removes one."""

import pytest
from sandbox_support import one_user

pytestmark = one_user

SECRET = "PASSWORD=example\n"
HIDE = ["--write", ".", "--toolchain", "git", "--deny-read", "**/.env*"]
SWEEP = """set -e
echo >new; git stash -qu; git stash pop >/dev/null; git add -A; git commit -qam second
echo >junk; git clean -fdq; git status --short
"""


def start(box, *tracked, init=""):
    box.write("user/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n")
    box.outside(f"git init -q {init} && git add README src {' '.join(tracked)} && git commit -qm x")


def run(box, token, line, *flags, **options):
    return box.remit("run", *flags, "--", "bash", "--norc", "-c", line, token=token, **options)


def committed(box, **options):
    return box.outside("git ls-tree -r --name-only HEAD", **options).stdout.split()


@pytest.mark.parametrize("flags", [[], ["--fixed-view"], ["--blank-env"]], ids=str)
def test_an_untracked_file_is_passed_over(box, flags):
    start(box)
    odd = [".env", "new dir/.env", "[a]*\\/.env \n!", "keys/id"]
    files = [box.write(f"user/app/{name}", SECRET) for name in odd]
    token = box.grant(*HIDE, "--deny-read", "keys", "--deny-read", "absent")
    result = run(box, token, SWEEP, *flags)
    assert result.stdout == "" and "git" not in result.stderr and "warning" not in result.stderr
    assert committed(box) == ["README", "new", "src/main.c"]
    assert [file.read_text() for file in files] == [SECRET] * len(files)


@pytest.mark.parametrize("where", ["--global", "--local", None])
def test_the_users_ignore_list_and_variables_still_count(box, where):
    start(box)
    box.write("user/.config/git/ignore" if where is None else "user/ignored", "*.log")
    if where is not None:
        box.outside(f"git config {where} core.excludesFile '~/ignored'")
    env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "c"}
    token = box.grant(*HIDE, *(["--read", "~/ignored"] if where == "--local" else []), env=env)
    result = box.inside(token, "touch a.log b && git status --short && git config a.b", env=env)
    assert result.stdout == "?? b\nc\n"


def test_a_list_that_the_token_may_not_read_is_not_copied(box):
    start(box)
    box.outside("git config core.excludesFile ~/other/notes")
    result = box.inside(box.grant(*HIDE), 'cat "$(git config core.excludesFile)"')
    assert "/.env" in result.stdout and "task's" not in result.stdout


def test_each_repository_has_its_own_list(box):
    start(box)
    box.write("user/app/inner/.env.local", SECRET)
    box.outside("git init -q inner")
    line = "git -C inner status -s; cd /tmp; git init -q new; cd new; touch .env; git status -s"
    assert box.inside(box.grant(*HIDE), line).stdout == "?? .env\n"


def test_git_is_told_nothing_if_it_ignores_them_already(box):
    start(box)
    box.write("user/app/.gitignore", ".env\n")
    result = box.inside(box.grant(*HIDE), "env; git config --list --show-origin")
    assert "GIT_" not in result.stdout and "git-" not in result.stdout and result.stderr == ""


@pytest.mark.parametrize("line", ["git add -f .env", "echo '!.env' >.gitignore; git add -A"])
def test_a_blank_file_cannot_be_staged(box, line):
    start(box)
    box.write("user/app/.gitignore", ".env\n")
    run(box, box.grant(*HIDE), line, "--blank-env", status=128)
    assert box.outside("git ls-files .env").stdout == ""


@pytest.mark.parametrize("flags", [[], ["--blank-env"]], ids=str)
def test_a_tracked_file_is_named_and_left_alone(box, flags):
    example = box.write("user/app/.env.example", "PASSWORD=\n")
    start(box, ".env.example")
    line = (
        "! cat .env.example || exit; git add -A; git commit -am y; git stash; git reset --hard; :"
    )
    result = run(box, box.grant(*HIDE), line, *flags)
    notices = [line for line in result.stderr.splitlines() if "--except" in line and "git" in line]
    assert len(notices) == 1 and f"tracks {example}," in notices[0]
    assert example.read_text() == "PASSWORD=\n"
    assert box.outside("git show HEAD:.env.example :.env.example").stdout == "PASSWORD=\n" * 2

    result = run(box, box.grant(*HIDE, "--except", example), SWEEP, *flags)
    assert result.stdout + result.stderr == ""


def test_what_a_hidden_directory_tracks_is_not_taken_for_deleted(box):
    box.write("user/app/keys/id", SECRET)
    start(box, "keys", init="--object-format=sha256")
    line = "echo >>README; git add -A; git commit -qam second"
    assert "tracks" in box.inside(box.grant(*HIDE, "--deny-read", "keys"), line).stderr
    assert "keys/id" in committed(box)


def test_a_file_that_gitignore_lets_through_is_named(box):
    start(box)
    box.write("user/app/.gitignore", ".env*\n!.env\n")
    assert f"un-ignores {box.app}/.env," in box.inside(box.grant(*HIDE), "true").stderr
