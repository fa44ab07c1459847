"""A sandbox under a line of tokens: renewed, widened, narrowed and revoked while it runs."""

import os
import signal
import time
from pathlib import Path

import egress_support
import https_support
import pytest
from lasting_support import (
    await_no_sandbox,
    grant_id,
    keep,
    processes_of,
    put_token,
    renew,
    supervisor_of,
)
from sandbox_support import (
    USERS,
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
from support import rfc3339, wait_until

box = box_fixture(USERS)
serve = egress_support.serve
site = https_support.site
ALIVE = "sleep 1000 &"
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


def short_grant(box, *flags):
    """A token in a file, with a sandbox. On a slow machine it may expire before that starts."""
    for seconds in (3, 10, 30):
        token = box.grant("--ttl", f"{seconds}s", *flags)
        path = put_token(box, token)
        if keep(box, None, ALIVE, "--token-file", path, status=None).returncode == 0:
            lasting = renew(box, token, "--ttl", "1h", *flags)
            if box.verdict(token, "exec", "true") == "ok":
                return token, lasting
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
    token, lasting = short_grant(box)
    put_token(box, lasting)
    await_expiry(box, token)
    keep(box, lasting, "pgrep -x sleep")
    keep(box, token, "true", status=126)


@one_user
def test_expiry_is_announced_and_then_ends_it(box):
    child = start(box, box.grant("--ttl", "5s"), "echo ready; sleep 1000", "--keep")
    announced, ended = box.finish(child, 126).stderr.splitlines()
    assert "the token expires" in announced and "expired" in ended


@one_user
def test_after_a_sleep_it_is_frozen_until_the_token_is_renewed(box):
    token, lasting = short_grant(box)
    wake = pause(box)
    await_expiry(box, append(lasting, "time-before " + rfc3339(time.time() + 4)))
    await_expiry(box, token)
    wake()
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
    assert not shell.can("sleep 0.5; cat README")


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
    return [path.read_text() for path in box.home.glob("tokens/.scratch/*/token-*")][0]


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
