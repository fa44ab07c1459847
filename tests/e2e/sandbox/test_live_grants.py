"""A sandbox under a line of tokens: renewed, widened, narrowed and revoked while it runs."""

import os
import signal
import socket
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import egress_support
import https_support
import pytest
from agent_support import Session, agent
from lasting_support import (
    ALIVE,
    SERVER,
    await_no_sandbox,
    followed_copy,
    grant_id,
    keep,
    processes_of,
    put_token,
    renew,
    sandbox_sockets,
    supervisor_of,
)
from sandbox_support import (
    USERS,
    any_landlock,
    append,
    box_fixture,
    descendants,
    fixed_view,
    has_ended,
    make_scratch,
    one_user,
    remove_scratch,
    start,
)
from support import PATIENCE, rfc3339, wait_until

box = box_fixture(USERS)
serve = egress_support.serve
site = https_support.site
LIFETIMES = (3, 10, 30, 90)
HIDE = ("--deny-read", "**/.env")


class Shell:
    """One process that runs through every change of the token."""

    def __init__(self, box, token, *flags, **options):
        loop = 'echo ready; while read -r line; do eval "$line" >/tmp/out 2>&1; echo $?; done'
        self.child = start(box, token, loop, *flags, **options)

    def can(self, line):
        self.child.stdin.write(line.encode() + b"\n")
        status = self.child.stdout.readline()
        assert status, self.child.stderr.read()
        return status == b"0\n"


def widen(box, token, *flags, **options):
    """`remit mint` returns once the sandbox has the token."""
    result = box.remit("mint", "--renews", grant_id(box, token), "--exec", "*", *flags, **options)
    assert "sandbox" not in result.stderr
    return result.stdout.strip()


@pytest.fixture(params=["/var/tmp", "/tmp"])
def elsewhere(request, box):
    tree = make_scratch(request.param)
    for name in ("lib/code", "lib/deep/.env", "next/file"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("text\n")
    for path in (tree, *tree.rglob("*")):
        os.chown(path, box.account.pw_uid, box.account.pw_gid)
    yield tree
    remove_scratch(tree)


def test_new_trees_arrive_in_a_running_process_with_their_denies(box, elsewhere):
    scope = ["--write", ".", *HIDE]
    token = box.grant(*scope)
    shell, lib = Shell(box, token, "--keep"), elsewhere / "lib"
    assert shell.can("touch /tmp/kept ~/kept") and not shell.can(f"cat {lib}/code")

    token = widen(box, token, *scope, "--read", lib)
    assert shell.can(f"cat {lib}/code")
    for line in (f"cat {lib}/deep/.env", f"touch {lib}/new", f"ls {elsewhere}/next", "cat .env"):
        assert not shell.can(line), line

    scope += ["--write", lib, "--write", elsewhere / "absent", "--read", "../other/notes"]
    token = widen(box, token, *scope)
    assert shell.can(f"mkdir {elsewhere}/absent && echo a | tee {lib}/new {elsewhere}/absent/new")
    assert shell.can(f"cat {elsewhere}/absent/new ../other/notes ~/other/notes /tmp/kept ~/kept")
    assert (lib / "new").read_text() == (elsewhere / "absent/new").read_text() == "a\n"

    # The host replaces a hidden file of the new tree.
    (lib / "deep/next").write_text("secret")
    os.replace(lib / "deep/next", lib / "deep/.env")
    keep(box, token, f"! cat {lib}/deep/.env")


def test_a_tree_around_the_working_directory_leaves_its_masks_in_force(box):
    box.write("user/.ssh/id_ed25519", "key")
    token = box.grant("--write", ".", *HIDE)
    shell = Shell(box, token, "--keep")
    token = widen(box, token, "--write", ".", "--read", box.user_home, *HIDE)
    assert shell.can("cat ../other/notes README $PWD/README && touch new && test -e $PWD/new")
    assert not shell.can("cat ../.ssh/id_ed25519") and not shell.can("touch ../other/new")
    os.replace(box.write("user/app/next", "secret"), box.app / ".env")
    keep(box, token, "! cat .env")
    assert not shell.can("cat .env")


@one_user
def test_what_was_hidden_can_be_granted(box):
    for name in (".ssh/config", ".ssh/id_ed25519", "app/private/file", "app/private/.env"):
        box.write(f"user/{name}", "text")
    token = box.grant("--read", box.user_home, "--deny-read", "private", *HIDE)
    shell = Shell(box, token, "--keep")
    assert not shell.can("cat private/file") and not shell.can("cat ../.ssh/config")
    widen(box, token, "--read", box.user_home, "--read", "../.ssh/config", *HIDE)
    assert shell.can("cat private/file ../.ssh/config")
    assert not shell.can("cat private/.env") and not shell.can("cat ../.ssh/id_ed25519")


@one_user
def test_hosts_and_credentials_arrive_in_a_running_process(site, serve):
    box, plain, server = site.box, serve(), site.serve()
    site.register(server)
    token = box.grant()
    shell = Shell(box, token, "--keep", env=site.env)
    lines = [
        f"curl -fsS {flags} {url}"
        for flags in ("", "--noproxy '*'")
        for url in (f"localhost:{plain.port}", server.url)
    ]
    assert not any(map(shell.can, lines))
    scope = ("--net", f"localhost:{plain.port}", "--credential", "key")
    widen(box, token, *scope, *site.rules(server, "GET /"))
    assert all(map(shell.can, lines))
    assert server.values() == [[f"Bearer {https_support.SECRET}"]] * 2


def short_grant(box, act):
    """
    A token in a file, with a sandbox, and its renewal, with which `act` was called before the first
    expired. A slow machine gets longer ones.
    """
    for seconds in LIFETIMES:
        token = box.grant("--ttl", f"{seconds}s")
        lasting = renew(box, token, "--ttl", "1h")
        started = keep(box, None, ALIVE, "--token-file", put_token(box, token), status=None)
        with suppress(ValueError, ProcessLookupError):
            if started.returncode == 0 and act(lasting):
                if box.verdict(token, "exec", "true") == "ok":
                    return token, lasting
        with suppress(ValueError, ProcessLookupError):
            os.kill(supervisor_of(box), signal.SIGCONT)
        box.remit("revoke", grant_id(box, lasting))
        await_no_sandbox(box)
    pytest.fail("no token ran")


def await_expiry(box, token):
    wait_until(lambda: box.verdict(token, "exec", "true") == "expired")


def pause(box):
    """As a sleep of the machine would. Gives what wakes the supervisor."""
    supervisor = os.pidfd_open(supervisor_of(box))
    signal.pidfd_send_signal(supervisor, signal.SIGSTOP)
    return lambda: signal.pidfd_send_signal(supervisor, signal.SIGCONT)


def states(box):
    stats = [Path(f"/proc/{pid}/stat").read_text() for pid in descendants(supervisor_of(box))]
    return [stat.rpartition(") ")[2][0] for stat in stats if "(sleep)" in stat]


@one_user
def test_it_follows_the_tokens_file_past_the_first_expiry(box):
    token, lasting = short_grant(box, lambda lasting: put_token(box, lasting))
    await_expiry(box, token)
    keep(box, lasting, "pgrep -x sleep")
    keep(box, token, "true", status=126)


@one_user
def test_expiry_is_announced_and_then_ends_it(box):
    for seconds in LIFETIMES:
        result = keep(box, box.grant("--ttl", f"{seconds}s"), "sleep 1000", status=126)
        if result.stderr.count("\n") > 1:
            break
    announced, ended = result.stderr.splitlines()
    assert "the token expires" in announced and "expired" in ended


@one_user
def test_after_a_sleep_it_is_frozen_until_the_token_is_renewed(box):
    token, lasting = short_grant(box, lambda _: pause(box))
    await_expiry(box, append(lasting, "time-before " + rfc3339(time.time() + 4)))
    await_expiry(box, token)
    os.kill(supervisor_of(box), signal.SIGCONT)
    wait_until(lambda: "t" in states(box))
    put_token(box, lasting)
    wait_until(lambda: "t" not in states(box))
    keep(box, lasting, "pgrep -x sleep")


@one_user
def test_a_token_of_another_line_in_its_file_is_not_taken(box):
    token = box.grant()
    shell = Shell(box, None, "--keep", "--token-file", put_token(box, token))
    other = box.grant("--read", ".")
    keep(box, None, "cat README && ! pgrep -f 'rea[d] -r'", "--token-file", put_token(box, other))
    assert not shell.can("sleep 0.5; cat $PWD/README")


@one_user
@pytest.mark.parametrize("less", [(), ("--read", ".", "--deny-read", "src")], ids=["allow", "deny"])
def test_a_token_that_permits_less_ends_it_and_its_scratch_space(box, less):
    token = box.grant("--read", ".")
    keep(box, token, f"cp src/main.c /tmp; {ALIVE}")
    processes = processes_of(box)
    keep(box, renew(box, token, *less), "! pgrep -x sleep && ! cat src/main.c && ! ls /tmp/main.c")
    assert all(map(has_ended, processes))


@one_user
def test_a_replaced_token_gains_nothing_and_ends_nothing(box):
    token = box.grant()
    keep(box, token, ALIVE)
    wider = widen(box, token, "--read", ".")
    keep(box, wider, "cp README /tmp")
    keep(box, token, "! cat README && ! cat /tmp/README && ! pgrep -x sleep")
    box.inside(token, "! cat /tmp/README")
    keep(box, wider, "pgrep -x sleep && cat /tmp/README")


@one_user
def test_plain_runs_of_a_line_share_their_scratch_space(box):
    token = box.grant()
    box.inside(token, "touch /tmp/file ~/file")
    box.inside(renew(box, token, "--read", "."), "ls /tmp/file ~/file")


@fixed_view
def test_a_fixed_view_is_renewed_but_starts_again_to_be_widened(box):
    token = box.grant()
    keep(box, token, f"touch /tmp/file; {ALIVE}")
    token = renew(box, token, "--ttl", "2h")
    keep(box, token, "pgrep -x sleep")
    result = keep(box, renew(box, token, "--read", "."), "cat README /tmp/file")
    assert "a new one starts" in result.stderr


def sub_agent(box, path, *scope):
    return Shell(box, None, "--token-file", path, "--agent", "helper", *scope)


def token_in_use(box):
    return followed_copy(box).read_text()


@one_user
def test_a_sub_agent_is_carried_forward_and_gains_nothing(box, serve):
    server = serve()
    token = box.grant("--net", "localhost:1")
    shell = sub_agent(box, put_token(box, token), "--deny-read", "src")
    wider = renew(box, token, "--net", "localhost:1", "--net", f"localhost:{server.port}")
    put_token(box, wider)
    wait_until(lambda: grant_id(box, token_in_use(box)) == grant_id(box, wider))
    assert box.verdict(token_in_use(box), "net", "localhost:1") == "ok"
    assert not shell.can(f"curl -f localhost:{server.port}") and server.accepted == []


@one_user
@pytest.mark.parametrize("order", ["before", "after"])
def test_a_revoked_hop_is_not_revived_by_a_renewal(box, order):
    token = box.grant()
    shell = sub_agent(box, put_token(box, token))
    hop = box.inspect(token_in_use(box))["hops"][1]["id"]
    revocation = {"grant": grant_id(box, token), "hop": hop}

    def revoke_hop():
        assert box.service.call("POST", "/v1/revocations", revocation, key=box.key()).status < 300

    wake = pause(box)
    if order == "before":
        revoke_hop()
    renewed = renew(box, token)
    put_token(box, renewed)
    wake()
    if order == "after":
        wait_until(lambda: grant_id(box, token_in_use(box)) == grant_id(box, renewed))
        revoke_hop()
    assert "revoked" in box.finish(shell.child, 126, stdin="sleep 1000\n").stderr
    assert box.verdict(renewed, "exec", "true") == "ok"


@one_user
@pytest.mark.parametrize("way", ["directory", "file"])
def test_a_call_with_an_earlier_token_does_not_shorten_its_life(box, way):
    token = box.grant("--ttl", "1h")
    keep(box, token, ALIVE)
    renewed = widen(box, token, "--ttl", "2h")
    if way == "directory":
        keep(box, token, "true", cwd=box.user_home / "other")
    else:
        keep(box, None, "sleep 0.5", "--token-file", put_token(box, token))
    assert grant_id(box, token_in_use(box)) == grant_id(box, renewed)


@one_user
def test_a_sub_agent_is_not_renewed_with_the_token_of_another(box):
    token = box.grant("--read", ".")
    shell = sub_agent(box, put_token(box, token))
    put_token(box, box.attenuate(renew(box, token, "--read", "."), "--deny-read", "src"))
    assert shell.can("sleep 0.5")
    assert grant_id(box, token_in_use(box)) == grant_id(box, token)


@one_user
def test_a_pinned_file_of_a_new_tree_stays_pinned(box):
    notes = box.user_home / "other/notes"
    scope = ("--pin", notes)
    token = box.grant(*scope)
    shell = Shell(box, token, "--keep")
    widen(box, token, *scope, "--write", notes.parent)
    os.replace(box.write("user/other/next", "swapped\n"), notes)
    wait_until(lambda: shell.can(f"grep task {notes}"))


@one_user
def test_many_trees_in_a_row_with_git_and_etc(box):
    scope = ["--write", ".", *HIDE]
    token = box.grant(*scope)
    shell = Shell(box, token, "--keep")
    git = "git -c user.name=a -c user.email=a@example.com"
    for number in range(3):
        tree = box.write(f"user/tree{number}/.env", "secret").parent
        box.outside("git init -q", cwd=tree)
        scope += ["--write", tree]
        token = widen(box, token, *scope)
        line = f"touch file && git add -A && {git} commit -qm one && ! touch .git/hooks/pre-commit"
        keep(box, token, line, cwd=tree)
        assert box.outside("git ls-files", cwd=tree).stdout == "file\n"
    token = widen(box, token, *scope, "--read", "/etc")
    assert shell.can("ls /etc && id -un && getent hosts localhost && touch new")
    assert not shell.can("cat .env || cat ../tree0/.env")
    keep(box, token, "pgrep -f 'rea[d] -r'")


@one_user
def test_a_renewal_that_would_hide_a_shown_tree_ends_it(box):
    """The rules alone do not show it: the new deny lies elsewhere, and leads into the old grant."""
    token = box.grant("--read", "../other")
    shell = Shell(box, token, "--keep")
    renewed = renew(box, token, "--read", "../other", "--read", ".", "--deny-read", "later")
    (box.app / "later").symlink_to("../other")
    keep(box, renewed, "! cat ../other/notes && ! pgrep -f 'rea[d] -r'")
    assert "permits less" in box.finish(shell.child, 126).stderr


@one_user
def test_the_library_updates_and_stops_it(box):
    token = box.grant()
    for verb in ("update", "stop"):
        box.run("driver", "sandbox", verb, token=token)
    shell = Shell(box, token, "--keep")
    wider = renew(box, token, "--read", ".")
    box.run("driver", "sandbox", "update", token=wider)
    assert shell.can("cp $PWD/README /tmp")
    processes = processes_of(box)
    box.run("driver", "sandbox", "stop", token=wider)
    assert sandbox_sockets(box) == [] and all(map(has_ended, processes))
    assert "ended with its sandbox" in box.finish(shell.child, 125).stderr
    shell = Shell(box, wider, "--keep")
    assert shell.can("cat /tmp/README")
    narrower = renew(box, wider)
    box.run("driver", "sandbox", "update", token=narrower)
    box.finish(shell.child, 126, stdin="sleep 1000\n")
    keep(box, narrower, "test ! -e /tmp/README")


@one_user
def test_a_published_port_is_reached_on_loopback_and_gets_no_credential(site):
    box, server = site.box, site.serve()
    site.register(server)
    token = site.grant(server, "GET /")
    site.inside(token, f"curl -fsS {server.url}")
    server.shutdown()
    server.server_close()
    server.held.close()
    session = Session(box, "--publish", server.port)
    session.run(f"({SERVER.format(port=server.port)}) >/tmp/log 2>&1".replace("\n", " "))
    with urllib.request.urlopen(
        f"http://127.0.0.1:{server.port}/README", timeout=PATIENCE
    ) as reply:
        assert reply.read() == b"an app\n"
    socket.create_server(("127.0.0.2", server.port)).close()
    assert "cannot publish" in agent(box, "true", "--publish", server.port, status=125).stderr
    assert "published" in site.inside(token, f"! curl -fsS {server.url}").stderr
    session.end()
    socket.create_server(("127.0.0.1", server.port)).close()


@one_user
@any_landlock
def test_a_toolchain_and_a_writable_tree_arrive(box, landlock):
    box.write("user/.gitconfig", "[user]\nname = Alice\n")
    token = box.grant()
    shell = Shell(box, token, "--keep", env={"SHIM_LANDLOCK": landlock})
    other = box.user_home / "other"
    token = widen(box, token, "--toolchain", "git", "--write", other)
    assert shell.can(f"cd {other} && echo a >new && mkdir sub && mv new sub && cat sub/new")
    assert keep(box, token, "pgrep -f 'rea[d] -r' >&2; git config user.name").stdout == "Alice\n"
