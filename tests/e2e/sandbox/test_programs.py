"""Under `remit agent`: the record of each program, `exec` denies, and the harness's terminal."""

import json
import os
import pty

from hosts_support import records
from sandbox_support import USERS, box_fixture

box = box_fixture(USERS[-1:])


def agent(script, *scope):
    return ["remit", "agent", "--task", "t", *scope, "--", "bash", "--norc", "-c", script]


def programs(box):
    return [
        r["target"] for r in records(box, "--action", "exec") if r.get("operation") == "program"
    ]


def test_each_program_that_starts_is_on_record_once(box):
    key = "remit_key_" + "A" * 43
    script = f"""
        cp /bin/true /tmp/own; /tmp/own 'a b' {key}
        PATH=/absent:/usr/lib:/usr/bin env uname; ./README 2>&-
        python3 -c 'import os; os.execve(os.open("/bin/true", os.O_RDONLY), ["disguised"], {{}})'
        /bin/true $(seq 1000)
        remit run -c 'id -u; true'
    """
    box.run(*agent(script))
    found = programs(box)
    assert [target.split()[0] for target in found] == (
        "cp /tmp/own env uname python3 /usr/bin/true seq /bin/true remit id".split()
    )
    assert found[1].startswith("/tmp/own 'a b' ") and key not in found[1]
    assert found[7].endswith(" 254 255 ...")


def test_a_deny_holds_at_any_depth_and_is_explained(box):
    box.write("user/app/Makefile", "all:\n\t@git push\n")
    script = """
        git --version; make; ln -s /usr/bin/git /tmp/other; /tmp/other push
        (exec -a harmless git push); remit run -c make; remit why --json
    """
    result = box.run(*agent(script, "--deny-exec", "git push"))
    assert result.stdout.startswith("git version") and "not a git repository" not in result.stderr
    assert result.stderr.count("has a deny for exec 'git push'") >= 4
    refusals = json.loads(result.stdout.splitlines()[-1])["refusals"]
    assert [r["target"] for r in refusals] == ["git push", "/tmp/other push", "/usr/bin/git push"]
    assert not [target for target in programs(box) if target.endswith(" push")]


def test_a_plain_run_watches_no_program(box):
    token = box.grant("--deny-exec", "uname")
    assert box.inside(token, "uname; true").stdout == "Linux\n" and programs(box) == []


def test_nothing_is_explained_on_the_harnesss_terminal(box):
    script = """
        echo begin; touch ../screen; remit run -- touch ../screen-of-sub-agent
        touch ../pipe 2>&1 | cat
        python3 -c 'import pty; pty.spawn(["touch", "../own-terminal"])' </dev/null
        echo end
    """
    ours, theirs = pty.openpty()
    child = box.spawn(*agent(script), stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen:
        while b"end\r\n" not in shown:
            shown += screen.read(4096)
        try:
            while screen.read(4096):
                continue
        except OSError:
            box.finish(child)
    during = shown.decode().partition("begin\r\n")[2].partition("end\r\n")[0]
    explained = [line.split()[2] for line in during.splitlines() if line.startswith("remit: ")]
    assert explained == [f"{box.user_home}/pipe", f"{box.user_home}/own-terminal"]
