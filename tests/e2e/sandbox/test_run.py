"""`remit run` as a stand-in for its command: what it checks, passes through and leaves behind."""

import json
import os
import select
import signal
import socket

import pytest
from sandbox_support import append, both_views, descendants, start
from support import PATIENCE, wait_until

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


def script(box, name, text):
    path = box.write(name, text)
    path.chmod(0o755)
    return path


def all_gone(pidfds):
    """A pidfd becomes readable when its process has ended."""
    return all(select.select([fd], [], [], 0)[0] for fd in pidfds)


def test_arguments_arrive_unchanged(box):
    words = ["a b", "", "*", "--", "--help", "$HOME", "it's", "café", "two\nlines"]
    result = box.remit("run", "--", "python3", "-c", ECHO, *words, token=box.grant("--read", "."))
    assert json.loads(result.stdout) == words and result.stderr == ""


def test_streams_directory_user_and_umask_pass_through(box):
    line = "pwd; id -u; umask; cat; echo oops >&2"
    options = dict(stdin="x" * 300_000, cwd=box.app / "src", umask=0o027)
    inside = box.inside(box.grant("--read", "."), line, **options)
    outside = box.outside(line, **options)
    assert (inside.stdout, inside.stderr) == (outside.stdout, "oops\n")


def test_the_working_directory_need_not_be_granted(box):
    token = box.grant("--read", "src")
    assert box.inside(token, "ls; ls src").stdout == "src\nmain.c\n"
    assert box.inside(token, "pwd; ls", cwd=box.root / "tmp").stdout == f"{box.root}/tmp\n"


def test_output_may_be_a_file_outside_the_grant(box):
    token, log = box.grant("--read", "."), box.write("log", "")
    with log.open("a") as output:
        box.inside(token, "echo one >/dev/stdout", stdout=output)
    assert log.read_text() == "one\n"


def test_a_closed_stream_stays_closed(box):
    line = "remit run -- bash -c 'test -e /dev/fd/0 || echo closed' <&-"
    assert box.outside(line, token=box.grant("--read", ".")).stdout == "closed\n"


@pytest.mark.parametrize(
    "line, status", [("true", 0), ("exit 3", 3), ("exit 255", 255), ("kill -TERM $$", 143)]
)
def test_the_status_is_the_commands(box, line, status):
    assert box.inside(box.grant("--read", "."), line, status=status).stderr == ""


def test_remits_own_failures_have_their_own_statuses(box):
    token = box.mint("--write", ".", "--exec", "no-such-program", "--exec", "touch ok")
    denial = box.remit("run", "--", "touch", "other", token=token, status=126).stderr
    assert "--exec 'touch other'" in denial and not (box.app / "other").exists()
    box.remit("run", "--", "touch", "ok", token=token)
    box.remit("run", "--", "no-such-program", token=token, status=127)
    box.remit("run", "--", "./README", token=box.grant("--read", "."), status=126)
    box.remit("run", "--", "touch", "ok", token=token[:-9], status=126)
    box.remit("run", "--", "touch", "ok", status=125)
    for usage in ([], ["--bogus"], ["-c", "true", "--", "true"]):
        box.remit("run", *usage, token=token, status=125)


def test_nothing_of_a_denied_line_runs(box):
    token = box.mint("--write", ".", "--exec", "touch")
    box.remit("run", "-c", "touch first && rm README", token=token, status=126)
    assert not (box.app / "first").exists()
    box.remit("run", "-c", "cd src && touch first; echo done > log", token=token)
    assert (box.app / "src/first").exists()


def test_a_line_is_parsed_only_where_exec_is_limited(box):
    line = "eval 'echo hi'"
    assert box.remit("run", "-c", line, token=box.grant("--read", ".")).stdout == "hi\n"
    limited = box.grant("--read", ".", "--deny-exec", "rm")
    assert "eval" in box.remit("run", "-c", line, token=limited, status=126).stderr


def test_beside_a_deny_unknown_files_are_left_to_the_sandbox(box):
    box.write("user/app/activate", "word=sourced\n")
    token = box.grant("--write", ".", "--deny-exec", "rm", "--deny-write", "README")
    line = '. ./activate; f=log; echo $word >"$f"; d=src; cd "$d" && cat <"../$f" >copy'
    box.remit("run", "-c", line, token=token)
    assert (box.app / "src/copy").read_text() == "sourced\n"
    box.remit("check", "shell", line, token=token, status=1)

    before = (box.app / "README").read_text()
    box.remit("run", "-c", 'f=README; echo x >"$f"', token=token, status=1)
    assert (box.app / "README").read_text() == before
    for refused in ("echo x >README", "f='$(rm log)'; echo >&$f", ". ./activate; rm log"):
        box.remit("run", "-c", refused, token=token, status=126)


@pytest.mark.parametrize("line", [". ./activate", "source ./activate", 'f=log; echo >"$f"'])
def test_a_list_of_commands_leaves_nothing_to_the_sandbox(box, line):
    box.write("user/app/activate", "")
    listed = box.mint("--write", ".", "--exec", "bash", "--exec", "source", "--exec", ".")
    narrowed = append(box.grant("--write", "."), f'allow {{"exec":["bash"],"write":["{box.app}"]}}')
    for token in (listed, narrowed):
        assert "cannot be judged" in box.remit("run", "-c", line, token=token, status=126).stderr


def test_a_sourced_file_may_change_directory(box):
    box.write("user/app/enter", "cd src\n")
    token = box.grant("--read", ".", "--write", "src", "--deny-exec", "rm")
    box.remit("run", "-c", ". ./enter && echo hi >made", token=token)
    assert (box.app / "src/made").exists()


def test_a_deny_of_bash_covers_source(box):
    box.write("user/app/activate", "")
    token = box.grant("--read", ".", "--deny-exec", "bash")
    assert "bash" in box.remit("run", "-c", ". ./activate", token=token, status=126).stderr


def test_a_granted_program_runs_from_outside_the_granted_paths(box):
    real = script(box, "opt/tool-1.0", '#!/bin/sh\necho tool; ls "$(dirname "$0")"\n')
    box.write("opt/secret", "")
    (box.root / "bin").mkdir()
    (box.root / "bin/tool").symlink_to(real)
    env = {"PATH": f"{box.env['PATH']}:{box.root}/bin"}
    token = box.mint("--read", ".", "--exec", "tool")
    assert box.remit("run", "--", "tool", token=token, env=env).stdout == "tool\ntool-1.0\n"
    assert box.remit("run", "-c", "tool", token=token, env=env).stdout == "tool\ntool\n"


def test_a_script_finds_the_files_beside_it(box):
    script(box, "user/app/src/show", '#!/bin/sh\ncat "$(dirname "$0")/../README"\n')
    token = box.mint("--read", ".", "--exec", "src/show")
    assert box.remit("run", "--", "src/show", token=token).stdout == "an app\n"


def test_a_missing_interpreter_is_named(box):
    interpreter = script(box, "opt/sh", '#!/bin/sh\nexec /bin/sh "$@"\n')
    script(box, "user/app/go", f"#!{interpreter}\necho went\n")
    assert box.outside("./go").stdout == "went\n"
    result = box.remit("run", "--", "./go", token=box.grant("--read", "."), status=127)
    assert "interpreter" in result.stderr


@both_views
def test_a_run_leaves_no_file_behind(box):
    empty = box.root / "empty"
    empty.mkdir()
    flags = ["--write", ".", "--deny-read", ".env", "--deny-write", "a/b/c", "--deny-read", "**/x"]
    box.remit("run", "--", "true", token=box.grant(*flags, cwd=empty), cwd=empty)
    assert list(empty.iterdir()) == []


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command(box, name, send):
    line = f"trap 'echo got {name}; exit 7' {name}; echo ready; sleep 1000 & wait"
    child = start(box, box.grant("--read", "."), line)
    send(child.pid, getattr(signal, f"SIG{name}"))
    assert box.finish(child, 7).stdout == f"got {name}\n"


def test_a_closed_pipe_ends_the_command(box):
    line = "remit run -- yes | head -n 1; echo ${PIPESTATUS[0]}"
    assert box.outside(line, token=box.grant("--read", ".")).stdout == "y\n141\n"


@pytest.mark.parametrize("end", ["exits", "is killed", "is killed with its group"])
@both_views
def test_nothing_outlives_remit_run(box, end):
    child = start(box, box.grant("--read", "."), "setsid sleep 1000 & echo ready; read -r")
    pidfds = [os.pidfd_open(pid) for pid in descendants(child.pid)]
    assert len(pidfds) == 5 and not all_gone(pidfds)
    if end == "exits":
        box.finish(child, stdin="\n")
        assert all_gone(pidfds)
    else:
        (os.kill if end == "is killed" else os.killpg)(child.pid, signal.SIGKILL)
        wait_until(lambda: all_gone(pidfds))


@both_views
def test_the_sandbox_ends_with_its_supervisor(box):
    child = start(box, box.grant("--read", "."), "echo ready; read -r")
    supervisor, *rest = descendants(child.pid)
    pidfds = [os.pidfd_open(pid) for pid in rest]
    os.kill(supervisor, signal.SIGKILL)
    child.wait(PATIENCE)
    wait_until(lambda: all_gone(pidfds))
    assert "ended from outside" in box.finish(child, 125).stderr


@pytest.mark.parametrize("stopped", [False, True])
def test_the_command_ends_when_the_token_expires(box, stopped):
    """Even one that ignores signals, and even while remit run itself is stopped."""
    token = box.attenuate(box.grant("--read", "."), "--ttl", "4s")
    child = start(box, token, "trap '' TERM HUP INT; echo ready; read -r")
    pidfds = [os.pidfd_open(pid) for pid in descendants(child.pid)[1:]]
    if stopped:
        child.send_signal(signal.SIGSTOP)
    wait_until(lambda: all_gone(pidfds))
    child.send_signal(signal.SIGCONT)
    child.wait(PATIENCE)
    assert "expired" in box.finish(child, 126).stderr


def test_the_library_runs_a_command_with_the_callers_descriptors(box):
    line = "cat README ../other/notes; touch .mcp.json; exit 5"
    token = box.grant("--write", ".", "--pin", "src/main.c")
    box.write("user/app/src/main.c", "changed\n")
    lines = box.run("driver", "run", line, box.root / "log", token=token).stdout.splitlines()
    assert lines[1::2] == ["exit 5", "exit 5"]
    assert all(notice.startswith("notice: ") and "has changed" in notice for notice in lines[::2])
    log = (box.root / "log").read_text()
    assert log.count("an app") == log.count("No such file") == log.count(".mcp.json is denied") == 2


def test_doctor_reports_a_working_host(box):
    checks = json.loads(box.remit("doctor", "--json").stdout)["checks"]
    assert [check["name"] for check in checks if check["ok"]] == [c["name"] for c in checks]
    assert {"namespaces", "mounts", "Landlock", "seccomp"} <= {check["name"] for check in checks}


@pytest.mark.parametrize(
    "lack, named",
    [
        ({"SHIM_LANDLOCK": 0}, "Landlock"),
        ({"SHIM_LANDLOCK": 1}, "Landlock"),
        ({"SHIM_NO_USERNS": 1}, "namespaces"),
    ],
)
def test_a_host_that_cannot_enforce_the_token_runs_nothing(box, lack, named):
    token = box.grant("--write", ".", "--deny-read", "absent")
    before = sorted(box.app.iterdir())
    assert named in box.inside(token, "touch ran", env=lack, status=125).stderr
    assert sorted(box.app.iterdir()) == before
    report = box.remit("doctor", env=lack, status=1).stdout
    assert any(line.startswith(named) and "Fix:" in line for line in report.splitlines())


def test_a_caveat_that_forces_a_parse_brings_no_program_into_view(box):
    tool = script(box, "opt/tool", "#!/bin/sh\n# private\n")
    line = f"false && {tool}; cat {tool}"
    assert "private" in box.outside(line).stdout
    parent = box.grant("--read", ".")
    for token in (parent, box.attenuate(parent, "--deny-exec", "rm")):
        assert box.remit("run", "-c", line, token=token, status=1).stdout == ""


@both_views
def test_a_denied_file_that_an_editor_saves_is_masked_again(box):
    token = box.grant("--write", ".", "--deny-read", "**/.env")
    child = start(box, token, "echo ready; read -r; cat .env")
    (box.app / ".env").rename(box.app / ".env~")
    box.write("user/app/.env", "PASSWORD=new\n")
    assert select.select([child.stderr], [], [], PATIENCE)[0]
    assert b"replaced from outside" in child.stderr.readline()
    assert box.finish(child, 1, stdin="\n").stdout == ""


def test_what_is_sent_just_before_the_exit_arrives(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        port = server.getsockname()[1]
        token = box.grant("--read", ".", "--net", f"127.0.0.1:{port}")
        line = f"head -c 1000000 /dev/zero >/dev/tcp/127.0.0.1/{port}"
        for _ in range(10):
            child = box.spawn("remit", "run", "-c", line, token=token)
            with server.accept()[0] as connection, connection.makefile("rb") as stream:
                assert len(stream.read()) == 1000000
            box.finish(child)


def test_a_grant_of_the_whole_home_is_what_the_tilde_leads_to(box):
    box.inside(box.grant("--write", "~"), "cat ~/other/notes >~/report")
    assert (box.user_home / "report").read_text() == "not the task's\n"
    box.write("user/.cache/real", "")
    line = "cat ~/other/notes && mkdir -p ~/.cache && touch ~/.cache/own ~/app/new"
    assert box.inside(box.grant("--read", "~", "--write", "."), line).stdout == "not the task's\n"
    assert (box.app / "new").exists() and not (box.user_home / ".cache/own").exists()
