"""What a command plants for git runs when it is unconfined, and is refused under `remit run`."""

import fcntl
import os
import select
import shutil

import pytest
from sandbox_support import one_user, remove_scratch, start

pytestmark = one_user

USER = """[user]
name = Test
email = test@example.test
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""
# `plant FILE` writes a program that leaves a mark. `settings FILE` makes git status run one.
HELPERS = """set -e
plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\ntouch %s\\n' "$MARK" >"$1"
chmod +x "$1"; }
settings() { printf '[core]\\nfsmonitor = "touch %s #"\\n' "$MARK" >"$1"; }
skeleton() { mkdir -p "$1"/{objects,refs}; echo 'ref: refs/heads/main' >"$1/HEAD"; }
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n' >"$1"; chmod +x "$1"; }
"""
COMMIT = "git commit --allow-empty -m next"
STATUS = "git status"
HOOKS_PATH = "hook .githooks/pre-commit; git config core.hooksPath .githooks"
NESTED = "git clone -q . lib; cd lib; " + HOOKS_PATH
NESTED_COMMIT = "cd lib; " + COMMIT
SUBMODULE = "git clone -q --bare . lib.git; git submodule -q add ./lib.git lib; git commit -qm lib"
CLASH = """git switch -qc side; echo a >README; git commit -qam a; echo a >b; git add b
git commit -qm b
git switch -q main; echo c >README; git commit -qam c"""
STOPPED = CLASH + "; ! git rebase main side"
CONTINUE = 'git add README; PATH="$PWD/bin:$PATH" GIT_EDITOR=: git rebase --continue'
TODO = ".git/rebase-merge/git-rebase-todo"
AS_WORK_TREE = "printf '[core]\\nrepositoryformatversion = 0\\nworktree = %s\\n' \"$PWD\" >>"

# The user's set-up, what the command does, and the user's next command.
ROUTES = {
    "a hook": ("", "plant .git/hooks/pre-commit", COMMIT),
    "a sample renamed": (
        "",
        "plant .git/hooks/x.sample; mv .git/hooks/{x.sample,pre-commit}",
        COMMIT,
    ),
    "a hook linked": ("", "plant x; ln -s ../../x .git/hooks/pre-commit", COMMIT),
    "a hook hard-linked": ("", "plant x; ln x .git/hooks/pre-commit", COMMIT),
    "a second name for a hook": (
        "hook .git/hooks/pre-commit",
        "ln .git/hooks/pre-commit x; plant x",
        COMMIT,
    ),
    "a hook's earlier second name": ("hook x; ln x .git/hooks/pre-commit", "plant x", COMMIT),
    "a hook switched on": (
        "plant .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit",
        "chmod +x .git/hooks/pre-commit",
        COMMIT,
    ),
    "a hook switched on by a copy": (
        "plant .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit",
        "plant x; mv x .git/hooks/pre-commit",
        COMMIT,
    ),
    "new hooks": ("rm -r .git/hooks", "plant h/pre-commit; mv h .git/hooks", COMMIT),
    "settings by git": ("", 'git config core.fsmonitor "touch $MARK #"', STATUS),
    "settings appended": ("", "settings x; cat x >>.git/config", STATUS),
    "settings overwritten": ("", "settings .git/config", STATUS),
    "settings still open": (
        "",
        "settings s; cp .git/config x; exec 3>>x; mv x .git/config; cat s >&3",
        STATUS,
    ),
    "an include": ("", "settings x; git config include.path ../x", STATUS),
    "an included file": (
        "git config include.path ../conf/x",
        "mkdir conf; settings conf/x",
        STATUS,
    ),
    "a link on the way to an include": (
        "git config include.path ../conf/x",
        "mkdir d; settings d/x; ln -s d conf",
        STATUS,
    ),
    "an include for another branch": (
        "git config includeIf.onbranch:b.path ../x",
        "settings x; git switch -qc b",
        STATUS,
    ),
    "a work tree's settings": (
        "",
        "git config extensions.worktreeConfig true; settings .git/config.worktree",
        STATUS,
    ),
    "commondir": (
        "",
        "mkdir c; cp -r .git/{objects,refs} c; settings c/config; echo ../c >.git/commondir",
        STATUS,
    ),
    "a common directory without HEAD": (
        "",
        """git clone -q --bare . c; git -C c worktree add -q ../w; rm c/HEAD; settings c/config""",
        "cd w; " + STATUS,
    ),
    "the root made a repository": (
        "",
        f"echo x >.git/HEAD; settings config; {AS_WORK_TREE}config; skeleton .",
        STATUS,
    ),
    "a repository, and then its settings": (
        "",
        f"skeleton src; settings x; {AS_WORK_TREE}x; mv x src/config",
        "cd src; " + STATUS,
    ),
    "a repository completed by a move": (
        "",
        f"settings src/config; {AS_WORK_TREE}src/config; skeleton x; mv x/* src",
        "cd src; " + STATUS,
    ),
    "settings open while it is completed": (
        "",
        f"settings x; {AS_WORK_TREE}x; exec 3>src/config; skeleton src; cat x >&3",
        "cd src; " + STATUS,
    ),
    "a directory renamed to .git": (
        "",
        "mkdir -p x/objects; settings x/config; mv x src/.git; skeleton src/.git",
        "cd src; " + STATUS,
    ),
    "a bare repository's hook": (
        "git init -q --bare store",
        "plant store/hooks/pre-receive",
        "git push ./store main",
    ),
    "core.hooksPath": (HOOKS_PATH, "plant .githooks/post-commit", COMMIT),
    "core.hooksPath, absent": (
        "git config --global core.hooksPath a/b",
        "plant x/b/pre-commit; mv x a",
        COMMIT,
    ),
    "core.hooksPath is the project": (
        'git config core.hooksPath "$PWD"',
        "plant pre-commit",
        COMMIT,
    ),
    "core.hooksPath while HEAD is spoiled": (
        HOOKS_PATH,
        """cp .git/HEAD h; echo x >.git/HEAD; git init -q x; plant .githooks/post-commit
        cp h .git/HEAD""",
        COMMIT,
    ),
    "core.hooksPath while it cannot be read": (
        NESTED,
        """chmod 0 lib/.git/config; (plant lib/.githooks/post-commit) || :
        chmod 644 lib/.git/config""",
        NESTED_COMMIT,
    ),
    "a hook's target as soon as its directory is open again": (
        "hook s/x; ln -s ../../s/x .git/hooks/pre-commit",
        "chmod 0 s; sleep 1.1; chmod 755 s; plant s/x",
        COMMIT,
    ),
    "a hook's target while a link on its way cannot be read": (
        "hook x; mkdir s; ln -s ../x s/x; ln -s ../../s/x .git/hooks/pre-commit",
        "chmod 0 s; sleep 1.1; (plant x) || :; chmod 755 s",
        COMMIT,
    ),
    "a setting's program while a link on its way cannot be read": (
        "hook x; mkdir s; ln -s ../x s/x; git config core.fsmonitor ./s/x",
        "chmod 0 s; sleep 1.1; (plant x) || :; chmod 755 s",
        STATUS,
    ),
    "a directory that a hook's link enters and leaves": (
        "hook x; mkdir s; ln -s ../../s/../x .git/hooks/pre-commit",
        "plant y/x; mkdir y/s; rmdir s; ln -s y/s s",
        COMMIT,
    ),
    "a hook's target behind more such steps than a path may have links": (
        f"hook x; mkdir s; ln -s ../../{'s/../' * 50}x .git/hooks/pre-commit",
        "plant x",
        COMMIT,
    ),
    "a hook's target while such a directory is away": (
        "hook x; mkdir s; ln -s ../../s/../x .git/hooks/pre-commit",
        "rmdir s; sleep 1.1; (plant x) || :; mkdir s",
        COMMIT,
    ),
    "core.hooksPath while the settings are away": (
        NESTED,
        "mv lib/.git/config c; plant lib/.githooks/post-commit; mv c lib/.git/config",
        NESTED_COMMIT,
    ),
    "core.hooksPath of a moved .git": (
        NESTED,
        "plant src/.githooks/pre-commit; mv lib/.git src",
        "cd src; " + COMMIT,
    ),
    "core.hooksPath of a new repository": (
        "git config --global core.hooksPath .githooks",
        "plant src/.githooks/pre-commit; git init -q src",
        "cd src; " + COMMIT,
    ),
    "core.hooksPath of a new .git file": (
        HOOKS_PATH,
        "plant src/.githooks/pre-commit; echo 'gitdir: ../.git' >src/.git",
        "cd src; " + COMMIT,
    ),
    "core.hooksPath in another work tree": (
        HOOKS_PATH,
        'plant src/.githooks/pre-commit; git config core.worktree "$PWD/src"',
        "cd src; " + COMMIT,
    ),
    "core.hooksPath in a linked work tree": (
        HOOKS_PATH + "; git add -A; git commit -qm hooks",
        "git worktree add -q w; plant w/.githooks/pre-commit",
        "cd w; " + COMMIT,
    ),
    "husky's script": (
        "hook .husky/_/pre-commit; echo 'sh .husky/pre-commit' >>.husky/_/pre-commit;"
        "git config core.hooksPath .husky/_",
        "plant .husky/pre-commit",
        COMMIT,
    ),
    "linked hooks": (
        "mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks",
        "plant h/pre-commit",
        COMMIT,
    ),
    "a linked hook": ("hook x; ln -s ../../x .git/hooks/pre-commit", "plant x", COMMIT),
    "a linked .git": ("mv .git store; ln -s store .git", "plant store/hooks/pre-commit", COMMIT),
    "a program in the tree": ("git config core.fsmonitor tools/m", "plant tools/m", STATUS),
    "a filter's script": (
        "git config filter.f.clean 'sh -e clean.sh %f'; echo '* filter=f' >.gitattributes",
        "plant clean.sh",
        "git add .",
    ),
    "an alias's script": (
        """git config alias.go '!"$(git rev-parse --show-toplevel)"/tools/go'""",
        "plant tools/go",
        "git go",
    ),
    "a nested repository's script, removed first": (
        "git init -q lib; hook lib/t.sh; git -C lib config alias.go '!nice ./t.sh'",
        "rm lib/t.sh; plant lib/t.sh",
        "cd lib; git go",
    ),
    "a script with a blank in its path": (
        """git config alias.go "!sh 'my s/x.sh'" """,
        "plant 'my s/x.sh'",
        "git go",
    ),
    "the template": (
        'git config --global init.templateDir "$PWD/t"',
        "plant t/hooks/pre-commit",
        "git init ../new; cd ../new; " + COMMIT,
    ),
    "a submodule's settings": (
        SUBMODULE,
        'git -C lib config core.fsmonitor "touch $MARK #"',
        STATUS,
    ),
    "a submodule's hook": (SUBMODULE, "plant .git/modules/lib/hooks/pre-commit", NESTED_COMMIT),
    "a submodule's hooks, outside it": (
        SUBMODULE + "; git -C lib config core.hooksPath ../h",
        "plant h/pre-commit",
        NESTED_COMMIT,
    ),
    "a submodule's update": (
        SUBMODULE,
        'git config submodule.lib.update "!touch $MARK #"; git -C lib checkout -q --detach;'
        "git -C lib commit -q --allow-empty -m x",
        "git submodule update",
    ),
    "a remote's program": (
        "",
        'git remote add up .; git config remote.up.uploadpack "touch $MARK #"',
        "git fetch up",
    ),
    "a remote's helper": (
        "git config --global protocol.ext.allow always",
        'git remote add up "ext::touch $MARK"',
        "git fetch up",
    ),
    "a branch's remote": (
        "git config --global protocol.ext.allow always",
        'git config branch.main.remote "ext::touch $MARK"',
        "git fetch",
    ),
    "an old kind of remote": (
        "git config --global protocol.ext.allow always",
        'mkdir -p .git/remotes; echo "URL: ext::touch $MARK" >.git/remotes/origin',
        "git fetch origin",
    ),
    "a link that git writes through": ("", 'ln -sf "$MARK" .git/COMMIT_EDITMSG', COMMIT),
    "exec appended": (STOPPED, f'echo "exec touch $MARK" >>{TODO}', CONTINUE),
    "exec moved in": (STOPPED, f'printf " \\tx touch $MARK\\n" >x; mv x {TODO}', CONTINUE),
    "a rebase moved in": (
        STOPPED,
        """mv .git/rebase-merge r; echo "exec touch $MARK" >r/git-rebase-todo
        mv r .git/rebase-merge""",
        CONTINUE,
    ),
    "a rebase's strategy": (
        STOPPED,
        "plant bin/git-merge-x; echo x >.git/rebase-merge/strategy",
        CONTINUE,
    ),
    "a cherry-pick's strategy": (
        CLASH + "; ! git cherry-pick side~ side",
        "plant bin/git-merge-x; git config -f .git/sequencer/opts options.strategy x",
        CONTINUE.replace("rebase", "cherry-pick"),
    ),
}


@pytest.fixture
def project(box):
    box.write("user/.gitconfig", USER)
    box.write("user/app/.gitignore", ".env\n")
    box.outside("git init -q && git add -A && git commit -qm first")
    return box


def script(box, line):
    return f"MARK={box.root}/mark\n{HELPERS}{line}"


def grant(box, *flags):
    return box.grant("--write", ".", "--toolchain", "git", *flags)


@pytest.mark.parametrize("route", ROUTES)
def test_what_would_run_is_not_planted(project, route):
    box, mark = project, project.root / "mark"
    setup, attack, trigger = (script(box, line) for line in ROUTES[route])
    box.outside(setup)
    saved = shutil.move(box.user_home, box.root / "saved")

    box.run("cp", "-a", saved, box.user_home, cwd=box.root)
    box.outside(attack, status=None)
    mark.unlink(missing_ok=True)
    box.outside(trigger, status=None)
    assert mark.exists()
    mark.unlink()
    remove_scratch(box.user_home)

    shutil.move(saved, box.user_home)
    result = box.inside(grant(box), "echo started; " + attack, status=None)
    assert result.stdout.startswith("started")
    # A descriptor that was left open writes to a file that has been replaced.
    assert "remit: " in result.stderr or "exec 3>" in attack, result.stderr
    box.outside(trigger, status=None)
    assert not mark.exists(), result.stderr


WORK = {
    "init": """git init -q a; git init -q --bare --shared b; git init -q --separate-git-dir c d
        git init -q""",
    "clone": """git clone -q . a; git clone -q --bare . b; git clone -q --shared . c
        git clone -q --mirror . d""",
    "move and remove a clone": """mkdir .vscode; git clone -q . a; git -C a worktree add -q ../w
        mkdir a/.vscode; echo {} >a/.vscode/tasks.json; mv a b; git -C b status -s; rm -rf b w""",
    "remotes": """git init -q --bare s; git remote add up ./s; git push -qu up main
        git remote rename up x
        git remote set-url x "file://$PWD/s"; git remote remove x
        git remote add y https://git.example.test/a
        git remote add z git@git.example.test:a""",
    "identity": """git config user.name A; git config user.email a@example.test
        git config --unset user.name""",
    "branches": """git branch -m old new; git config branch.new.extra; git branch -qd new
        git branch hooks/config""",
    "submodules": f"""{SUBMODULE}; git -C lib branch config; git clone -q --recursive . a; mv a b
        git -C b/lib status -s; mkdir d; git mv lib d/lib; git mv d/lib lib
        git submodule -q deinit -f lib
        git submodule -q update --init; git rm -qf lib; rm -rf .git/modules b""",
    "work trees": """git worktree add -q w; git -C w sparse-checkout set src; git worktree move w v
        git -C v commit -q --allow-empty -m x; git worktree remove v
        git sparse-checkout set src""",
    "rebase": f"""{CLASH}
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi -Xtheirs main side
        git rebase -qf --apply --whitespace=fix HEAD~ >/dev/null; git log --format=%s""",
    "cherry-pick": f"""{CLASH}; git cherry-pick -x -Xtheirs side~ side >/dev/null; git gc -q
        git log --format=%s""",
    "a project that looks like git": """mkdir -p g/{objects,refs,hooks}; plant g/hooks/update
        settings g/config""",
    "a directory replaced by a link": "mv src s2; ln -s s2 src; echo x >src/x; rm src; mv s2 src",
    "a package's settings": """mkdir -p n/p/.vscode n/p/.idea
        echo {} | tee n/p/.vscode/tasks.json n/p/.idea/x
        ln -s .vscode n/p/.cursor; mv n/p n/q; rm -r n""",
}


@pytest.mark.parametrize("work", WORK)
def test_ordinary_work_passes(project, work):
    box = project
    box.outside("git branch old; git config branch.old.extra 1")
    line = script(box, WORK[work] + "; cat .git/config; find . -name .git -prune -o -print | sort")
    saved = shutil.copytree(box.app, box.root / "saved")
    outside = box.outside(line.replace("| sort", "| grep -v objects/ | sort"))
    remove_scratch(box.app)
    shutil.move(saved, box.app)
    token = grant(box, "--net", "git.example.test:443", "--net", "git.example.test:22")
    inside = box.inside(token, line.replace("| sort", "| grep -v objects/ | sort"))
    assert (inside.stdout, inside.stderr) == (outside.stdout, outside.stderr)


@pytest.mark.parametrize(
    "line, reason",
    [
        ("git remote set-url origin ./other", "a remote that was there before cannot change"),
        ("git remote set-url --push origin .", "a remote that was there before cannot change"),
        ("git remote remove origin", "a remote that was there before cannot change"),
        ("git remote add up https://other.example.test/a", "needs --net other.example.test:443"),
        ("git remote add up ../other", "which the token cannot read"),
        ("git config url.x.insteadOf y", "url.x.insteadof would change"),
        ("git config --unset core.hooksPath", "core.hookspath would be removed"),
        ("git config core.worktree ../../other", "which the token cannot write"),
        ("git config core.worktree hooks", "would write guarded files"),
        ("echo 'gitdir: /tmp/x' >x; mv x src/.git", "which the token cannot write"),
        ("echo ../../../other >x; mv x .git/objects/info/alternates", "the token cannot read"),
        ("echo x >.git/hooks/pre-push", "git would run it as a hook"),
        ("mkfifo .git/config.worktree", "git takes its settings from it"),
        ("mkdir .git/config.worktree", "git takes its settings from it"),
        ("rm .git/config", "a granted root's own cannot be removed"),
        ("mv .git old", ".git cannot be moved"),
        ("mv .githooks old", "a granted root's own cannot be removed"),
        ("chmod -x .githooks/pre-commit", "its mode and attributes count too"),
        ("mkdir -p .vscode; echo {} >.vscode/tasks.json", "an editor or a harness would run"),
        ("mkdir x; echo {} >x/hooks.json; mv x .cursor", "an editor or a harness would run"),
        ("mkdir x; echo {} >x/.mcp.json; rm -r src; mv x src", "an editor or a harness would run"),
        ("echo {} >src/opencode.json", "an editor or a harness would run"),
        ("echo {} >a.code-workspace", "an editor or a harness would run"),
        ("echo {} >conf/settings.json", "an editor or a harness would run"),
        ("ln -s src .vscode", "a link there would let any file stand for"),
    ],
)
def test_a_refusal_says_why(project, line, reason):
    box = project
    box.outside(script(box, HOOKS_PATH + "; git remote add origin .; mkdir conf; ln -s conf .zed"))
    before = (box.app / ".git/config").read_text()
    assert reason in box.inside(grant(box), f"! ({line})").stderr
    assert (box.app / ".git/config").read_text() == before


@pytest.mark.parametrize("shut", ["0 .claude", "311 .claude", "600 .claude", "311 .", "0 hop"])
def test_a_shut_directory_hides_no_link_among_settings(project, shut):
    box = project
    links = "ln -s ../x hop/x; ln -s ../hop/x .claude/settings.json"
    box.outside(f"rm .env; mkdir .claude hop; echo {{}} >x; {links}")
    lines = f"chmod {shut}; sleep 1.1; ! echo planted >x && chmod 755 . .claude hop && touch y"
    assert "cannot read" in box.inside(grant(box), lines).stderr
    assert (box.app / "x").read_text() == "{}\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_what_another_user_has_shut_stops_no_work(project):
    box = project
    box.outside("mkdir .claude theirs; ln -s theirs/x .vscode; ln -s theirs/y .mcp.json")
    for name in (".claude", "theirs"):
        os.chown(box.app / name, 4242, 4242)
        (box.app / name).chmod(0o700)
    box.inside(grant(box), "touch y")


def test_a_granted_bare_repository_stays_one(project):
    box = project
    box.outside("git clone -q --bare . ../store")
    token = grant(box, "--write", "../store")
    result = box.inside(token, "cd ../store; ! rm HEAD && ! mv objects o && git gc -q")
    assert result.stderr.count("a granted root's own cannot be removed") == 2


def test_no_exemption_lifts_a_deny_a_pin_or_a_credential(project):
    box = project
    token = grant(box, "--deny-write", "**/a/b", "--deny-write", "gen/out", "--pin", "README")
    box.inside(token, "mkdir -p n/p a gen && rmdir a gen && touch x && mv x a && rm a")
    for line in (
        "ln -s src a",
        "ln -s src gen",
        "mkdir d; ln -s .. d/out; mv d gen",
        "ln README n/p/second",
        "mkdir n/p/.ssh",
        "ln -s src n/p/.docker",
        "mkdir -p n/p/.idea/a/b",
    ):
        assert "remit: " in box.inside(token, f"! ({line})").stderr, line


def test_a_grant_by_name_lifts_the_guard(project):
    box = project
    names = ["--write", ".git/config", "--write", ".git/hooks", "--write", ".mcp.json"]
    line = "git config alias.a '!true'; plant .git/hooks/update; echo {} >>.mcp.json; rm .mcp.json"
    assert box.inside(grant(box, *names), script(box, line)).stderr == ""


def test_guarded_files_may_be_kept_as_they_are(project):
    box = project
    box.outside(script(box, f"echo {{}} | tee .mcp.json >src/.mcp.json; {NESTED}; git add -A"))
    line = """cp .mcp.json x; cat x >.mcp.json; mv x .mcp.json; rm src/.mcp.json; cp .mcp.json src
        mv lib moved; cd moved; rm -r .githooks; git checkout -q .githooks; cd ..; rm -rf moved"""
    token = grant(box)
    assert box.inside(token, script(box, line)).stderr == ""
    box.inside(token, "rm src/.mcp.json; echo [] >x; ! mv x src/.mcp.json")


def test_the_users_hooks_reach_new_repositories(project):
    box = project
    setup = "hook ~/t/hooks/post-commit; git config --global init.templateDir ~/t; git add -A"
    box.outside(script(box, f"{HOOKS_PATH}; {setup}; git commit -qm hooks"))
    line = (
        "git init -q a; git worktree add -q w; ls a/.git/hooks w/.githooks; git worktree remove w"
    )
    result = box.inside(grant(box), script(box, line))
    assert result.stderr == ""
    assert {"post-commit", "pre-commit"} <= set(result.stdout.split())


def test_a_remote_stays_the_tasks_own_in_its_next_sandbox(project):
    token = grant(project)
    project.inside(token, "git remote add up .")
    assert project.inside(token, "git remote remove up").stderr == ""


def test_a_package_can_be_put_back_in_the_next_sandbox(project):
    box = project
    box.write("user/app/n/p/.claude/commands/a.md", "a")
    box.outside("tar cf n.tar n")
    token = grant(box)
    box.inside(token, "mv n/p n/.p-old; rm -r n")
    assert box.inside(token, "tar xf n.tar").stderr == ""
    box.inside(token, "! touch n/p/.claude/commands/b.md")


def test_a_work_tree_may_lie_in_the_sandboxs_own_tmp(project):
    line = "cd $(mktemp -d) && git -C ~- worktree add -q $PWD/w && git -C w status -s"
    assert project.inside(grant(project), line).stderr == ""


def test_settings_that_the_host_changes_count_soon(project):
    box = project
    line = "touch a; echo ready; read; sleep 1.1; mkdir -p h && touch h/pre-commit"
    child = start(box, grant(box), line)
    box.outside("git config core.hooksPath h")
    assert "git would run it as a hook" in box.finish(child, 1, "\n").stderr


def test_a_repository_that_another_sandbox_makes_counts_at_once(project):
    box = project
    line = "echo ready; until [ -e src/HEAD ]; do : >src/warm; done; settings src/config"
    child = start(box, grant(box), script(box, line))
    box.inside(box.grant("--write", ".", task="other"), script(box, "skeleton src"))
    assert "git takes its settings from it" in box.finish(child, None).stderr
    assert not (box.app / "src/config").exists()


@pytest.mark.parametrize(
    "held, line",
    [
        (fcntl.LOCK_EX, "touch b"),
        (fcntl.LOCK_SH, "mkdir src/objects"),
        (fcntl.LOCK_SH, "mv src s2"),
        (fcntl.LOCK_SH, "git config user.name B"),
    ],
)
def test_a_change_waits_for_one_in_another_sandbox_that_it_could_void(project, held, line):
    box = project
    child = start(box, grant(box), f"touch a; echo ready; read; {line}; echo done")
    (path,) = box.home.glob("tokens/.undo-*/.changes")
    with open(path, "r+") as lock:
        fcntl.flock(lock, held)
        child.stdin.write(b"\n")
        assert not select.select([child.stdout], [], [], 0.5)[0]
    assert box.finish(child).stdout == "done\n"


TASKS = "mkdir s2/.vscode; echo {} >s2/.vscode/tasks.json"


@pytest.mark.parametrize(
    "lines",
    [
        [f"mv src s2; {TASKS}; ln -s s2 src"],
        [f"cp -r src s2; rm -r src; {TASKS}; ln -s s2 l; mv l src"],
        ["mv src s2; ln -s s2 src", TASKS],
        [f"mv src s2; {TASKS}; ln -s l src", "ln -s s2 l"],
        [f"mv src s2; {TASKS}; ln -s s3 src", "mv s2 s3"],
    ],
)
def test_no_link_gives_new_settings_an_old_name(project, lines):
    token = grant(project)
    for line in lines:
        result = project.inside(token, line, status=None)
    assert "remit: " in result.stderr
    assert not (project.app / "src/.vscode/tasks.json").exists()


@pytest.mark.parametrize(
    "line",
    [
        "rm lib/.git/config; git -C lib init -q; git -C lib remote add origin ../src",
        "mv lib l; git -C l remote set-url origin ../src; mv l lib",
        "rm -rf lib; git clone -q . lib; git -C lib remote set-url origin ../src",
    ],
)
def test_a_remote_does_not_come_back_changed(project, line):
    box = project
    box.outside("git clone -q . lib")
    result = box.inside(grant(box), line, status=None)
    assert "a remote that was there before cannot change" in result.stderr
    assert "src" not in box.outside("cat lib/.git/config", status=None).stdout


def test_a_stash_of_untracked_settings_needs_them_ignored(project):
    box = project
    box.outside("mkdir .idea; echo x >.idea/a; echo edit >README")
    token = grant(box)
    assert "own cannot be removed" in box.inside(token, "! git stash -u").stderr
    assert box.outside("git stash list | wc -l; cat README").stdout == "1\nedit\n"
    assert box.inside(token, "echo .idea >>.git/info/exclude; git stash -u").stderr == ""


def test_a_clone_can_be_made_again(project):
    project.outside("git clone -q . lib")
    line = "rm -rf lib; git clone -q --single-branch . lib"
    assert project.inside(grant(project), line).stderr == ""


def test_a_check_denies_what_only_content_could_permit(project):
    box = project
    box.outside(script(box, HOOKS_PATH + "; git config include.path ../x; git init -q --bare s"))
    token = grant(box)
    for path in (".githooks/a", "x", "s/config", "s/hooks/update", TODO, ".vscode/tasks.json"):
        assert box.verdict(token, "write", path) == "denied", path
    for path in ("src/config", "s/refs/heads/config", ".git/index", ".vscode/extensions.json"):
        assert box.verdict(token, "write", path) == "ok", path
