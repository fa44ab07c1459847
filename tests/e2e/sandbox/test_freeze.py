"""Without a fresh revocation list a command waits, frozen: after a sleep, or through an outage."""

import json
import os
import signal
import time
from contextlib import closing

import pytest
from hosts_support import REVOKED, Home
from mcp_support import MOCK, Proxy, refusal
from sandbox_support import one_user, start
from support import PATIENCE, wait_until

COUNT = "while :; do echo >>count; done"

# It has itself continued by a timer, counts in a thread, and keeps starting processes.
RESTLESS = r"""
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static void count(void) { FILE *f = fopen("count", "a"); fputc('\n', f); fclose(f); }
static void *spin(void *unused) { for (;;) count(); }
int main(void)
{
    timer_t timer;
    pthread_t thread;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGCONT}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
    pthread_create(&thread, NULL, spin, NULL);
    for (;; wait(NULL))
        if (fork() == 0)
            execl("/bin/sh", "sh", "-c", "echo >>count", NULL);
}
"""


class Sleeper:
    """A box whose clocks the test moves. While its remitd is stopped, no list is renewed."""

    def __init__(self, box):
        self.box, self.count = box, box.write("user/app/count", "")
        box.service.stop()
        self.move(real=-600)
        box.shim["SHIM_CLOCK"] = box.root / "clock"
        box.hand_over()
        box.service = box.start(env=box.shim, **box.identity)
        self.token = box.grant("--write", ".", "--exec", "probe")

    def move(self, real=0, monotonic=0):
        self.box.write("clock.new", f"{real} {monotonic}").rename(self.box.root / "clock")

    def progress(self):
        return self.count.stat().st_size

    def is_still(self):
        before = self.progress()
        time.sleep(0.5)
        return self.progress() == before

    def sleep_through(self, child):
        """Ten minutes pass, and the command is frozen."""
        wait_until(self.progress)
        self.box.service.pause()
        self.move()
        assert b"frozen" in child.stderr.readline()
        wait_until(self.is_still)
        assert self.is_still() and child.poll() is None

    def wake_service(self):
        self.box.service.process.send_signal(signal.SIGCONT)

    def expect_progress(self, child):
        before = self.progress()
        assert b"goes on" in child.stderr.readline()
        wait_until(lambda: self.progress() > before)


@pytest.fixture
def sleeper(box):
    made = Sleeper(box)
    yield made
    made.wake_service()


@pytest.mark.parametrize("work", ["loop", "job", "restless", "registered tool"])
def test_a_command_sleeps_until_the_list_is_fresh(box, sleeper, work):
    if work == "restless":
        box.run("cc", "-o", "restless", box.write("restless.c", RESTLESS), "-pthread")
    if work == "registered tool":
        tool = box.write("tools/probe", f"#!/bin/bash\n{COUNT}\n")
        tool.chmod(0o755)
        box.remit("tool", "add", "probe", "--", tool)
    # A shell with job control would go on at once, if it saw its job stop.
    lines = {"loop": COUNT, "job": f"set -m; ({COUNT}); exit 9", "restless": "./restless"}
    child = start(box, sleeper.token, f"echo ready; {lines.get(work, 'probe')}")
    sleeper.sleep_through(child)
    sleeper.wake_service()
    sleeper.expect_progress(child)
    assert child.poll() is None


@one_user
def test_it_is_ended_if_no_list_comes_in_a_minute(box, sleeper):
    child = start(box, sleeper.token, f"echo ready; {COUNT}", "--json")
    sleeper.sleep_through(child)
    frozen_at = sleeper.progress()
    sleeper.move(monotonic=60)
    child.wait(PATIENCE)
    outcome = json.loads(box.finish(child, 126).stderr.splitlines()[-1])
    assert outcome["cause"] == "stale" and sleeper.progress() == frozen_at


@one_user
def test_what_was_revoked_meanwhile_never_goes_on(box):
    token, count = box.grant("--write", "."), box.write("user/app/count", "")
    child = start(box, token, f"echo ready; {COUNT}")
    box.service.stop()
    os.utime(Home(box).list, (0, time.time() - 600))
    assert b"frozen" in child.stderr.readline()
    size = None
    while size != (size := count.stat().st_size):
        time.sleep(0.5)
    box.remit("revoke", "--task", "t", status=2)
    child.wait(PATIENCE)
    assert REVOKED in box.finish(child, 126).stderr and count.stat().st_size == size


@one_user
def test_it_outlasts_an_outage_that_took_the_list(box):
    child = start(box, box.grant(), "echo ready; read -r; exit 3")
    box.service.stop()
    Home(box).list.unlink()
    assert b"frozen" in child.stderr.readline()
    box.start(**box.identity)
    assert "goes on" in box.finish(child, 3, stdin="\n").stderr


@one_user
def test_a_command_that_cannot_be_frozen_is_ended(box):
    traced = "import ctypes; ctypes.CDLL(None).ptrace(0, 0, 0, 0); print('ready'); input()"
    child = start(box, box.grant(), f'python3 -uc "{traced}"; true')
    box.service.stop()
    Home(box).list.unlink()
    child.wait(PATIENCE)
    assert "cannot be frozen" in box.finish(child, 126).stderr


def test_an_mcp_server_keeps_its_state(world, service, sandbox_programs):
    env = {"REMIT_TOKEN": world.mint("--tool", "m/do")}
    with closing(Proxy(world, *MOCK, env=env)) as proxy:
        proxy.call(before=1)
        service.stop()
        Home(world).list.unlink()
        wait_until(lambda: "frozen" in proxy.errors.read_text())
        assert "cannot tell" in refusal(proxy.call(during=1))
        world.start()
        assert [call["params"]["arguments"] for call in proxy.seen()] == [{"before": 1}]
