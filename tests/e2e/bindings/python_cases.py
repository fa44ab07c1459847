"""What a user of the Python package does. test_binding_cases.py runs each case in a project."""

import asyncio
import contextlib
import ctypes
import dataclasses
import enum
import functools
import gc
import http.client
import json
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import remit
from pytest import raises

TEXT = {"capture_output": True, "text": True}
MAIL = {"name": "mail/send", "args": {"to": {"pattern": "*@example.com"}}}


@remit.guard("mail/send")
def send(to):
    return to


def cli(*words):
    printed = subprocess.check_output(["remit", *words, "--json"], text=True)
    return [json.loads(line) for line in printed.splitlines()]


def statuses():
    return {grant["status"] for grant in cli("grants")}


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def holder():
    """The current token, or None."""
    with contextlib.suppress(remit.Denied):
        return remit.current()


def only_for(token, number):
    return token.attenuate(tool={"name": "mail/send", "args": {"to": {"one_of": [number]}}})


def case_the_main_job():
    Path("Makefile").write_text("all:\n\t@cp src/a.c src/b.c\n")
    scope = dict(read=["."], write=["src"], exec=["make"], tool=["mail/send"])
    with remit.task("fix-1", user="alice", **scope) as token:
        token.open("src/a.c", "w").write("new")
        result = token.run(["make"])
        assert type(result) is subprocess.CompletedProcess and result.args == ["make"]
        assert result.returncode == 0 and Path("src/b.c").read_text() == "new"
        assert send(to="a@example.com") == "a@example.com"
        with token.attenuate(agent="reviewer", read=["src"]) as reviewer:
            with raises(remit.Denied, match="mail/send"):
                send(to="a@example.com")
        assert remit.current() is token and (token.user, token.task) == ("alice", "fix-1")
    assert statuses() == {"revoked"}
    for ended in (token, reviewer):
        with raises(remit.Revoked):
            ended.open("src/a.c")
    with raises(remit.Denied, match="no token"):
        send(to="a@example.com")


def case_an_exception_revokes():
    # While it is held, its traceback keeps a forgotten process from being collected.
    with raises(KeyboardInterrupt) as held, remit.task("t", read=".", exec="sleep") as token:
        with mock.patch("subprocess.Popen._communicate", side_effect=KeyboardInterrupt):
            token.run(["sleep", "600"], **TEXT)
    raises(ChildProcessError, os.waitpid, -1, os.WNOHANG)
    assert held and statuses() == {"revoked"} and holder() is None


def case_a_killed_harness_revokes():
    harness = """import os, remit, signal, sys
with remit.task(read="."):
    remit.task(read=".").start(), remit.task(read=".").start().revoke()
    if os.fork() == 0:
        os.close(2), sys.stdin.read(), os._exit(0)
    os.kill(os.getpid(), signal.SIGKILL)"""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    # From 3.12 on, Python warns of a fork beside any thread, and a task has one to renew it.
    python = [sys.executable, "-B", "-W", "ignore:This process:DeprecationWarning"]
    with subprocess.Popen([*python, "-c", harness], **pipes) as killed:
        # What revokes has its standard error, and does not wait for the forked child.
        assert killed.stderr.read() == b"" and killed.wait() == -signal.SIGKILL
        assert statuses() == {"revoked"}


def case_options():
    hidden = {"path": "**/.env*", "except": ["**/.env.example"]}
    Path("scope.json").write_text('{"allow": {"env": ["LANG"]}}')
    options = dict(read=Path("."), deny_read=[hidden], exec=["git status", ["git", "log"]])
    with remit.task(**options, scope="scope.json", ttl="10m", agent="coder") as token:
        assert token.agent == "coder" and token.expires_at.timestamp() <= time.time() + 600
        token.check_read(".env.example"), token.check_exec(["git", "log"]), token.check_env("LANG")
        raises(remit.Denied, token.check_read, ".env")
        for ttl in (60, "1m"):
            brief = token.attenuate(deny_read=Path().glob("src"), ttl=ttl)
            assert brief.expires_at.timestamp() <= time.time() + 60
            brief.check_read("README")
            raises(remit.Denied, brief.check_read, "src/main.c")
            raises(remit.Denied, token.attenuate(ttl=ttl, read=[]).check_read, "README")
        raises(remit.Denied, token.attenuate, write=["src"])
        raises(remit.Invalid, token.attenuate, raed=["src"])
        raises(remit.Invalid, token.check_read, "README\0/../../other")
        raises(remit.Invalid, token.check_net, "a.test", 65536 + 443)
    raises(remit.Invalid, remit.task("t", read=".", deny_raed=".env").start)
    raises(remit.Invalid, remit.task("t").start)
    raises(remit.Denied, remit.task("t", read=".", ttl="400d").start)


def case_guard_names_every_argument():
    class Address(enum.Enum):
        TEAM = "team@example.com"

    @dataclasses.dataclass
    class Letter:
        to: str

    class Mailer:
        @remit.guard("mail/send")
        def send(self, to):
            return to

    guard = remit.guard("mail/send")
    shapes = [lambda to="x@evil.test": 1, lambda *, to="x@evil.test": 1, lambda **all: 1]
    shapes += [lambda to="x@evil.test", *rest: 1]
    nested = {"name": "mail/post", "args": {"/letter/to": MAIL["args"]["to"]}}
    with remit.task(tool=[{**MAIL, "closed": True}, nested]) as token:
        for function in map(guard, shapes[:3]):
            assert function(to="a@example.com") == 1
            raises(remit.Denied, function)
        assert guard(lambda to="a@example.com": to)() == "a@example.com"
        assert Mailer().send("a@example.com") and send(Address.TEAM) is Address.TEAM
        for refused in ("x@evil.test", ["a@example.com", "x@evil.test"], object(), iter([]), None):
            raises(remit.Denied, send, refused)
        raises(remit.Denied, guard(lambda to, bcc="x@evil.test": 1), "a@example.com")
        raises(remit.Invalid, send, float("nan"))
        post = remit.guard("mail/post")(lambda letter: 1)
        assert post(Letter("a@example.com")) == 1
        raises(remit.Denied, post, Letter("x@evil.test"))
    with remit.task(tool=MAIL) as token:
        assert guard(shapes[3])("a@example.com", object()) == 1
        raises(remit.Denied, guard(shapes[3]))
        raises(remit.Invalid, guard(lambda to, /, **all: 1), "x@evil.test", to="a@example.com")
        token.check_tool("mail/send", {"to": "a@example.com"})
    raises(TypeError, remit.guard, send)


async def case_a_function_gets_what_was_checked():
    guard, good, bad = remit.guard("mail/send"), "a@example.com", "x@evil.test"

    @guard
    async def later(to):
        await asyncio.sleep(0)
        return to

    @guard
    def each(to):
        yield from to

    @guard
    @functools.wraps(lambda to=good: to)
    def wrapper(to=bad):
        return to

    with remit.task(tool={**MAIL, "closed": True}):
        to = [good]
        sending, steps = asyncio.create_task(later(to=to)), each(to)
        await asyncio.sleep(0)
        to.append(bad)
        assert await sending == list(steps) == [good]
        raises(remit.Denied, wrapper)
        raises(remit.Denied, guard(lambda cls, to: 1), "first", good)


def case_files_and_undo():
    Path("src/out").symlink_to("../../other")
    Path("src/old").write_text("old")
    before = Path("src/main.c").read_text()
    with remit.task("t", write="src", exec="*") as token:
        assert token.changes() == token.undo() == []
        with token.open("src/main.c", "a", encoding="utf-8") as file:
            assert (file.name, file.mode) == ("src/main.c", "a") and file.write("é")
        assert token.open(Path("src/main.c"), "rb").read() == (before + "é").encode()
        token.mkdir("src/a"), token.rename("src/old", "src/a/new"), token.rename("src/a", "src/b")
        token.mkdir("src/gone"), token.rmdir("src/gone")
        left_open = token.open("src/raw", "xb", buffering=0)
        left_open.write(b"1")
        token.run(["touch", "src/made"], check=True), token.unlink("src/made")
        for path, mode in (("README", "w"), ("README", "r"), ("src/out/notes", "r+")):
            raises(remit.Denied, token.open, path, mode)
        raises(remit.Denied, token.rename, "src/main.c", "main.c")
        raises(FileNotFoundError, token.open, "src/absent")
        raises(FileExistsError, token.open, "src/main.c", "x")
        raises(LookupError, token.open, "src/main.c", "w", encoding="absent")
    listed = {os.path.relpath(row["path"], "src"): row["change"] for row in token.changes()}
    added = dict.fromkeys(("b", "b/new", "raw"), "added")
    assert listed == {**added, "main.c": "modified", "old": "removed"}
    assert remit.undo("t", []) == [] and len(token.undo("src/raw")) == 1
    Path("src/b/new").write_text("the user's")
    conflict = raises(remit.Conflict, remit.undo, "t").value
    assert [row["undone"] for row in conflict.changes if row["path"].endswith("new")] == [False]
    remit.undo("t", force=True)
    assert sorted(os.listdir("src")) == ["main.c", "old", "out"]
    assert Path("src/main.c").read_text() == before
    raises(remit.NotFound, remit.changes, "absent")


def case_run_is_subprocess_run():
    with remit.task(write="src", exec=["sh", "cat", "sleep", "absent"], env="A") as token:
        result = token.run(["sh", "-c", "cat; echo e >&2; exit 126"], input="i" * 300_000, **TEXT)
        assert (result.returncode, result.stdout, result.stderr) == (126, "i" * 300_000, "e\n")
        assert token.run("cat", input=b"\xff", stdout=subprocess.PIPE).stdout == b"\xff"
        assert token.run(["sh", "-c", "kill -TERM $$"]).returncode == -signal.SIGTERM
        here = os.getcwd()
        # Unconfined code would warn of the library, and would not find the home.
        env = {"A": "1", "B": "2", "LD_PRELOAD": "/absent.so", "REMIT_HOME": "/absent"}
        result = token.run(["sh", "-c", "echo $A$B $PWD"], cwd="src", env=env, **TEXT)
        assert (result.stdout, result.stderr, os.getcwd()) == (f"1 {here}/src\n", "", here)
        assert token.run("cat main.c >copy", shell=True, cwd="src").returncode == 0
        raises(remit.Denied, token.run, "cat main.c >copy", shell=True)
        assert token.run(["cat", "README"], **TEXT).returncode == 1
        raises(subprocess.CalledProcessError, token.run, ["sh", "-c", "exit 1"], check=True)
        late = raises(subprocess.TimeoutExpired, token.run, ["sleep", "600"], timeout=0.2).value
        assert late.cmd == ["sleep", "600"]
        raises(remit.Denied, token.run, ["rm", "src/main.c"])
        raises(FileNotFoundError, token.run, ["absent"])
        raises(FileNotFoundError, token.run, ["sh"], cwd="absent")
        raises(remit.Invalid, token.run, [])
        raises(TypeError, token.run, ["sh"], executable="/bin/true")
        raises(TypeError, token.run, ["sh"], user=0)
        assert token.run(["sh", "-c", ":"], executable=None, pass_fds=()).returncode == 0
        process = token.popen(["sh", "-c", "echo ready; sleep 600"], stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"ready\n"
    raises(remit.Revoked, process.communicate)


def case_a_lasting_sandbox_outlives_a_renewal():
    with remit.task(write="src", exec="*", keep=True) as token:
        child, ended = token.attenuate(read="src", exec="*"), token.attenuate(agent="ended")
        ended.check_read("src")
        first = token.grant_id
        pids = {
            t: t.run(["sh", "-c", "sleep 600 & echo $!"], **TEXT).stdout for t in (token, child)
        }
        cli("revoke", ended.inspect()["hops"][-1]["id"])
        token.renew()
        assert first != token.grant_id == child.grant_id and ended.grant_id == first
        raises(remit.Denied, child.check_write, "src/a")
        raises(remit.Revoked, ended.check_read, "src")
        for owner, pid in pids.items():
            assert owner.run(["sh", "-c", f"kill -0 {pid}"]).returncode == 0
        token.run(["touch", "src/a"], check=True)
        assert len(token.undo()) == 1
        assert token.run(["sh", "-c", "pgrep sleep || echo none"], **TEXT).stdout == "none\n"
    assert statuses() == {"revoked"}
    raises(remit.Denied, token.renew)


def case_renewal_by_itself():
    remit._task.CLOCK_SECONDS = 0.02
    with remit.task(read=".", ttl="1h") as fixed:
        with remit.task(read=".", ttl="1h", renew=True) as token:
            first, only = token.grant_id, fixed.grant_id
            # As after a sleep of the machine.
            with mock.patch("time.time", return_value=time.time() + 1900):
                wait_until(lambda: token.grant_id != first)
            token.check_read("README")
            assert fixed.grant_id == only


def case_running_commands_get_each_renewal():
    line = ["sh", "-c", "echo ready; sleep 600"]
    with remit.task(write="src", exec="*", renew=False) as token:
        child, counted = token.attenuate(agent="child"), token.attenuate(uses=1)
        hop = child.inspect()["hops"][-1]["id"]
        child.check_write("src/a")
        token.renew()
        assert counted.grant_id != child.grant_id == token.grant_id
        cli("revoke", hop)
        token.renew()
        assert child.grant_id != token.grant_id

        owners = (token, token.attenuate(agent="other"))
        processes = [owner.popen(line, stdout=subprocess.PIPE) for owner in owners]
        assert [process.stdout.readline() for process in processes] == [b"ready\n"] * 2
        # Only a sandbox that has taken a brief token ends. A slow one needs a longer try.
        for ttl in (2, 4, 8, 16, 32):
            with contextlib.suppress(remit.Expired):
                token.renew(ttl)
            end = time.time() + ttl + 2
            wait_until(lambda: time.time() > end or all(p.poll() for p in processes))
            if all(process.poll() for process in processes):
                break
        for process in processes:
            raises(remit.Expired, process.wait, 0)
    assert list(Path(os.environ["REMIT_HOME"]).glob("tokens/.renewed-*/*")) == []


def answer(decision):
    env = {**os.environ, "REMIT_KEY_FILE": ""}
    command = ["remit", "approvals", decision]
    return lambda request: subprocess.run([*command, request["id"]], env=env, check=True)


async def case_approval():
    os.environ["REMIT_KEY_FILE"] = os.environ["REMIT_HOME"] + "/../held.key"
    with remit.task(tool="a/b", on_approval=answer("approve")) as token:
        token.check_tool("a/b")
    raises(remit.Denied, remit.task(tool="a/b", on_approval=answer("refuse")).start)
    for wait in (False, 0.1):
        with raises(remit.Denied, match="withdrawn"):
            remit.task(tool="a/b", wait=wait).start()

    asked = asyncio.Event()

    async def ask_for_ever(request):
        asked.set()
        await asyncio.Event().wait()

    raises(TypeError, remit.task(tool="a/b", on_approval=ask_for_ever, wait=False).start)
    entering = asyncio.ensure_future(remit.task(tool="a/b", on_approval=ask_for_ever).__aenter__())
    await asked.wait()
    entering.cancel()
    with raises(asyncio.CancelledError):
        await entering
    del os.environ["REMIT_KEY_FILE"]
    assert cli("approvals") == []


async def beside_the_loop(call):
    """No process can start, and so the call cannot end, until the loop has had a turn."""
    turn, start = threading.Event(), subprocess.Popen

    def start_later(*words, **options):
        turn.wait()
        return start(*words, **options)

    asyncio.get_running_loop().call_soon(turn.set)
    with mock.patch("subprocess.Popen", start_later):
        return await call


async def case_async_calls_leave_the_loop_free():
    @remit.guard("mail/send")
    async def send_later(to="x@evil.test"):
        return to

    async with remit.task(write="src", exec="*", tool=MAIL) as token:
        assert await send_later("a@example.com") and asyncio.iscoroutinefunction(send_later)
        with raises(remit.Denied):
            await send_later()
        line = "touch src/ready; until [ -e src/go ]; do sleep 0.02; done; echo done"
        waiting = asyncio.create_task(token.run_async(["sh", "-c", line], **TEXT))
        cancelled = asyncio.create_task(token.run_async(["sleep", "600"]))
        while not os.path.exists("src/ready"):
            await asyncio.sleep(0.01)
        Path("src/go").touch(), cancelled.cancel()
        assert (await waiting).stdout == "done\n"
        with raises(asyncio.CancelledError):
            await cancelled

        first, brief = token.grant_id, await beside_the_loop(token.attenuate_async(ttl="5m"))
        await beside_the_loop(token.renew_async())
        assert first != token.grant_id == brief.grant_id
        assert len(await beside_the_loop(token.changes_async())) == 1
        assert len(await beside_the_loop(remit.changes_async(token.task))) == 1
        assert len(await beside_the_loop(token.undo_async("src/ready"))) == 1
        assert await beside_the_loop(remit.undo_async(token.task)) == []
        await beside_the_loop(token.stop_async())
        await beside_the_loop(token.revoke_async())
        raises(remit.Revoked, token.check_read, "src")
    assert statuses() == {"revoked"} and holder() is None


async def case_a_thousand_tasks_never_cross():
    everyone = asyncio.Barrier(1000)

    async def work(number, token):
        with token:
            await everyone.wait()
            assert send(number) == number
            raises(remit.Denied, send, number + 1)
            assert await asyncio.to_thread(holder) is token

    def work_in_thread(number):
        assert holder() is None
        with tokens[number]:
            for _ in range(20):
                assert send(number) == number
            raises(remit.Denied, send, number + 1)

    with remit.task(tool="mail/send") as parent:
        tokens = [only_for(parent, number) for number in range(1000)]
        await asyncio.gather(*map(work, range(1000), tokens))
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(work_in_thread, range(100)))
        assert holder() is parent


def case_generators_keep_their_tokens():
    def inside(token):
        with token:
            while True:
                yield holder()

    @remit.guard("mail/send")
    def guarded(to):
        while True:
            yield holder()

    @contextlib.contextmanager
    def block(token):
        with token:
            yield

    with remit.task(tool="mail/send") as parent:
        a, b, c = (only_for(parent, number) for number in range(3))
        first, second = inside(a), inside(b)
        with c:
            third = guarded(2)
            raises(remit.Denied, guarded, 1)
        for _ in range(2):
            assert [next(first), holder(), next(second), next(third)] == [a, parent, b, c]
        with block(c):
            assert [holder(), next(first), next(second), holder()] == [c, a, b, c]
            first.close()
            assert [holder(), next(second)] == [c, b]
        second.close()
        assert holder() is parent
    assert holder() is None


async def case_async_generators_keep_their_tokens():
    async def look():
        return holder()

    async def inside(token):
        with token:
            while True:
                yield {holder(), await asyncio.create_task(look())}

    @remit.guard("mail/send")
    async def guarded(to):
        yield {holder(), await asyncio.create_task(look())}

    with remit.task(tool="mail/send") as parent:
        a, b = only_for(parent, 0), only_for(parent, 1)
        with b:
            bound = guarded(1)
        assert [seen async for seen in bound] == [{b}]
        steps = inside(a)
        assert await anext(steps) == {a} and holder() is parent
        # It could be the generator's task or this one's, so it gets neither token.
        assert await asyncio.create_task(look()) is None
        await asyncio.create_task(steps.aclose())
        assert await asyncio.create_task(look()) is parent


def has_token():
    return holder() is not None


def case_a_fork_takes_no_token_and_ends_no_task():
    with remit.task(tool="mail/send") as token:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert not pool.apply(has_token)
        is_child = os.fork() == 0
        if is_child:
            with token:
                send("a")
        else:
            assert os.wait()[1] == 0 and send("a")
    if is_child:
        os._exit(0)


def case_load():
    raises(remit.Denied, remit.load)
    with remit.task(read=".") as token:
        os.environ["REMIT_TOKEN"] = token.attenuate(read="src").serialize()
        with remit.load() as loaded:
            assert remit.current() is loaded and loaded.open("src/main.c").read()
            raises(remit.Denied, loaded.check_read, "README")
        Path("token").write_bytes(b"\xef\xbb\xbf" + token.serialize().encode() + b"\r\n")
        raises(remit.Denied, remit.load("token").open, "token")
        os.environ["REMIT_TOKEN_FILE"] = "token"
        remit.load().attenuate(read=".").check_read("README")
        raises(remit.Unavailable, remit.load, "absent")
        raises(remit.Invalid, remit.load, "README")
        raises(remit.Unavailable, remit.load, home="/absent")


def case_no_token_is_shown():
    """The test searches all that this prints."""
    with remit.task(read=".", exec="true") as token:
        print(token, repr(token), vars(token), token.inspect())
        raises(TypeError, pickle.dumps, token)
    os.environ["REMIT_TOKEN"] = token.serialize()
    calls = [lambda: remit.verify(token.serialize()), remit.load, token.renew, token.attenuate]
    for call in [*calls, lambda: token.run(["true"]), lambda: token.open("a", "w")]:
        error = raises(remit.Denied, call).value
        print(*traceback.TracebackException.from_exception(error, capture_locals=True).format())


def case_checks_keep_no_memory():
    class Heap(ctypes.Structure):
        _fields_ = [("sizes", ctypes.c_size_t * 10)]

    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = Heap

    def after_checks(count):
        for _ in range(count):
            with remit.verify(text), contextlib.suppress(remit.Denied):
                send("a@example.com"), send("x@evil.test")
        gc.collect()
        return sys.getallocatedblocks(), measure().sizes[7], len(os.listdir("/proc/self/fd"))

    with remit.task(tool=MAIL) as token:
        text = token.serialize()
        before, after = after_checks(200), after_checks(1000)
    growth = [late - early for early, late in zip(before, after)]
    assert growth[0] < 500 and growth[1] < 12_000 and growth[2] <= 1, growth


def try_requests(port, token):
    def request(path, bearer, method="GET"):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            headers = {"Authorization": f"bearer {bearer}"} if bearer else {}
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    mail = {"name": "mail/send", "args": {"to": {"one_of": ["a"]}}}
    text = token.attenuate(tool=mail, http="GET https://api.test/send").serialize()
    assert request("/send/a", text) == (200, "a a")
    status, body = request("/send/b", text)
    assert status == 403 and "mail/send" in json.loads(body)["detail"]
    assert request("/send/a", text, "POST")[0] == request("/send/%2e%2e/a", text)[0] == 403
    assert request("/send/a", None)[0] == request("/send/a", "forged")[0] == 401
    token.revoke()
    assert request("/send/a", text)[0] == 401


def case_wsgi_with_flask():
    import flask
    from werkzeug.serving import make_server

    app = flask.Flask("mail")
    # Flask would turn a denial into its own error page.
    app.config["PROPAGATE_EXCEPTIONS"] = True

    @app.route("/send/<path:to>", methods=["GET", "POST"])
    def route(to):
        first = send(to)
        return flask.Response(first + " " + send(to) for _ in range(1))

    server = make_server("127.0.0.1", 0, remit.WSGIMiddleware(app, origin="https://api.test"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with remit.task(tool="mail/send", net="api.test") as token:
        try_requests(server.port, token)


async def case_asgi_with_starlette():
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route

    async def route(request):
        to = request.path_params["to"]
        return PlainTextResponse(send(to) + " " + await asyncio.to_thread(send, to))

    app = Starlette(routes=[Route("/send/{to:path}", route, methods=["GET", "POST"])])
    app.add_middleware(remit.ASGIMiddleware, origin="https://api.test")
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    # Started under the wider token, which no request may get.
    with remit.task(tool="mail/send", net="api.test") as token:
        serving = asyncio.create_task(server.serve([listener]))
        await asyncio.to_thread(try_requests, listener.getsockname()[1], token)
    server.should_exit = True
    await serving


if __name__ == "__main__":
    if asyncio.iscoroutine(outcome := globals()[sys.argv[1]]()):
        asyncio.run(outcome)
    print("passed")
