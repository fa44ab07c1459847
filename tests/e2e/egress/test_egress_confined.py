"""remit-egress reads hostile bytes, so it can do nothing but use the sockets that it is handed."""

import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from sandbox_support import descendants, has_ended, only_root, read_memory, start
from support import BUILD, PATIENCE

READY = 6
EVERY_WAY = {"read", "write", "remove", "connect", "fastopen", "socket", "fork", "code"}


def ways_out(world, skipped):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs, socket.create_server(("127.0.0.1", 0)) as server:
        ours.settimeout(PATIENCE)
        env = {
            "LD_PRELOAD": BUILD / "tests/e2e/libintruder.so",
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            "INTRUDER_FILE": world.write("victim", "private"),
            "INTRUDER_PORT": server.getsockname()[1],
            "INTRUDER_SKIP": skipped,
        }
        command = ["sh", "-c", 'exec "$0" 3<&0 </dev/null', BUILD / "libexec/remit/remit-egress"]
        with subprocess.Popen(command, stdin=theirs, env=world.environment(env)) as egress:
            theirs.close()
            assert struct.unpack_from("i", ours.recv(4096)) == (READY,)
            with socket.socket() as first, socket.socket() as second:
                socket.send_fds(ours, [b"."], [first.fileno(), second.fileno()])
            worked = {name.decode() for name in iter(lambda: ours.recv(100), b"")}
        assert egress.returncode == 0
        return worked


def test_it_cannot_open_a_file_or_connect(bare, sandbox_programs):
    # A host may have switched fast open off.
    assert ways_out(bare, "seccomp landlock") | {"fastopen"} == EVERY_WAY
    assert ways_out(bare, "") == set()


def test_each_layer_holds_alone(bare, sandbox_programs):
    assert ways_out(bare, "landlock") == set()
    assert not ways_out(bare, "seccomp") & {"read", "write", "remove"}


def find_egress(child):
    names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in descendants(child.pid)}
    return names["remit-egress\n"]


def test_it_runs_confined_and_holds_only_sockets(box):
    env = {"https_proxy": "http://user:hunter2@127.0.0.1:9"}
    child = start(box, box.grant("--net", "a.test"), "echo ready; read -r", env=env)
    process = Path(f"/proc/{find_egress(child)}")
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
    assert (process / "environ").read_bytes() == b""
    targets = {os.readlink(fd).split(":")[0] for fd in (process / "fd").iterdir()}
    assert targets == {"/dev/null", "socket"}


@only_root
def test_it_knows_no_token_and_no_key(box):
    token = box.grant("--net", "a.test", task="a-task-of-its-own")
    child = start(box, token, "echo ready; read -r")
    secrets = [token.encode(), b"a-task-of-its-own", box.audience_key()]
    others = read_memory(child.pid) + read_memory(box.service.process.pid)
    assert [secret in others for secret in secrets] == [True] * 3
    assert [secret in read_memory(find_egress(child)) for secret in secrets] == [False] * 3


def test_without_it_nothing_gets_out(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        line = "echo ready; read -r; curl -sS --max-time 100 http://a.test:$0/"
        token = box.grant("--net", f"a.test:{port}", "--net", f"127.0.0.1:{port}")
        env = {"SHIM_HOSTS": "a.test=127.0.0.1"}
        child = start(box, token, line.replace("$0", str(port)), env=env)
        egress = os.pidfd_open(find_egress(child))
        signal.pidfd_send_signal(egress, signal.SIGKILL)
        assert has_ended(egress)
        result = box.finish(child, None, stdin="\n")
        assert result.returncode != 0 and "remit-egress has ended" in result.stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
