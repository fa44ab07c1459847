"""remitd --webhook, and the metrics that come from the store."""

import base64
import itertools
import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hosts_support import mint
from serving_support import Authority, Server
from support import PATIENCE, encode, next_second, postgres, wait_until, world_on
from webhook_support import Receiver, home_secret, reply, sign

POLICY = {"users": ["*"], "allow": {"read": ["/w"]}, "approve": {"read": ["/w/app"]}}
BOTH_STORES = pytest.mark.parametrize("bare", ["sqlite", "postgres"], indirect=True)
POSTGRES = pytest.mark.parametrize("bare", ["postgres"], indirect=True)


@pytest.fixture
def bare(tmp_path, request):
    yield from world_on(getattr(request, "param", "sqlite"), tmp_path)


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


class Sender(Server):
    """A remitd, with a harness whose requests need approval."""

    def __init__(self, world, *flags, **options):
        database = ("--db", world.database) if world.database else ()
        super().__init__(world, *flags, *database, **options)
        self.key_file = world.root / "ci.key"
        if not self.key_file.exists():
            self.key_file.write_text(self.add_client("ci", "harness", policy=POLICY))

    def ask(self, **fields):
        return self.mint(self.key_file.read_text(), **fields).expect(202)["id"]

    def admin(self, method, target, body=None):
        return self.call(method, target, body, key=self.world.key())

    def await_metric(self, name, value):
        wait_until(lambda: self.metric(name) == value)

    def flush(self, hook):
        """Returns once all that came before has been tried."""
        marker = os.urandom(4).hex()
        self.admin("POST", "/v1/freezes", {"user": marker}).expect(201)
        hook.deliveries.remove(hook.expect("freeze.started", user=marker))


def join(world, *flags):
    world.write("second/service/master.key", (world.home / "service/master.key").read_text())
    return Sender(world, "--home", world.root / "second", *flags)


def new_secret(size=32):
    return "whsec_" + base64.b64encode(os.urandom(size)).decode()


def test_the_receiver_agrees_with_the_published_example():
    secret, message = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek"
    signature = sign(secret, message, 1614265330, b'{"test": 2432232314}')
    assert signature == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_approvals_and_freezes_are_announced_in_order(bare, hook):
    service = Sender(bare, "--webhook", hook.url, "--public-url", "https://remit.test/")
    first = service.ask(task="ship it", agent="coder", reason="the fix", ttl=600)
    service.decide(first, "approve").expect(200)
    service.collect(first, service.key_file.read_text()).expect(201)
    service.decide(service.ask(), "refuse", reason="not today").expect(200)
    service.ask()
    service.admin("POST", "/v1/freezes", {"user": "alice", "reason": "a leak"}).expect(201)
    service.admin("POST", "/v1/freezes", {"all": True}).expect(201)
    service.admin("DELETE", "/v1/freezes?all=true").expect(200)
    service.flush(hook)

    assert [delivery.type for delivery in hook.deliveries] == [
        *("approval.requested", "approval.approved", "approval.requested", "approval.refused"),
        *("approval.requested", "approval.cancelled"),
        *("freeze.started", "freeze.started", "freeze.thawed"),
    ]
    assert len({delivery.id for delivery in hook.deliveries}) == len(hook.deliveries)
    for delivery in hook.deliveries:
        assert delivery.is_signed_by(home_secret(bare.home)) and "." not in delivery.id
        assert delivery.headers["Content-Type"] == "application/json"
        assert delivery.path == "/hook/private@path"
    asked, shown = hook.deliveries[0], service.admin("GET", f"/v1/approvals/{first}").expect(200)
    for field in "id client user task agent reason audience ttl allow held deadline".split():
        assert asked.data[field] == shown[field]
    assert asked.json["timestamp"] == shown["created_at"]
    assert asked.data["url"] == f"https://remit.test/#/approvals/{first}"
    assert asked.json["text"].endswith("`ship it` needs approval. " + asked.data["url"])
    assert hook.find("approval.refused", by="admin", reason="not today")
    assert hook.find("freeze.started", user="alice", all=False, by="admin", reason="a leak")
    assert hook.expect("freeze.thawed", all=True).json["text"] == "`admin` thawed all users."
    assert (bare.home / "keys/webhook.secret").stat().st_mode & 0o077 == 0


def test_a_timeout_is_announced_to_each_receiver(bare, hook):
    with Receiver() as other:
        flags = ("--webhook", hook.url, "--webhook", other.url, "--approval-timeout", "1s")
        request = Sender(bare, *flags).ask()
        for receiver in hook, other:
            receiver.expect("approval.expired", id=request, url=None)


def test_the_agents_text_stays_text(bare, hook):
    service = Sender(bare, "--webhook", hook.url)
    task = "`<!channel> @all <@U1> [a](http://b.test) www.c.test *d* _e_ :f: &lt; 修复"
    jwt = ".".join(encode(part) for part in (b'{"alg":"RS256"}', b'{"sub":"a"}', os.urandom(16)))
    reason = '"}\r\nwebhook-id: x\x1b[2J\x85\u202e\u2028 eyJx '
    service.ask(task=task, user="a@b.test", reason=reason + jwt)
    delivery = hook.expect("approval.requested", task=task, reason=reason + "[secret]")
    assert delivery.body.decode().isprintable()
    _, _, _, user, _, quoted, _ = delivery.json["text"].split("`")
    assert user == "a·b·test" and re.fullmatch("[a-zA-Z0-9 ·]+修复", quoted)


def test_a_large_scope_is_left_out_and_the_event_says_so(bare, hook):
    service = Sender(bare, "--webhook", hook.url)
    request = service.ask(allow={"read": [f"/w/app/{n}/{'x' * 200}" for n in range(60)]})
    assert len(hook.expect("approval.requested", id=request, truncated=True, allow=None).body) < 999


def test_a_rejected_event_is_retried_and_holds_up_no_other(bare, hook):
    service = Sender(bare, "--webhook", hook.url)
    hook.answer = lambda delivery: reply(500 if delivery.data.get("task") == "bad" else 200)
    service.ask(task="bad")
    service.ask(task="good")
    hook.expect("approval.requested", task="good")
    hook.expect("approval.requested", 2, task="bad")
    hook.answer = lambda _: reply()
    hook.expect("approval.requested", 3, task="bad")
    first, second, third, *_ = hook.find("approval.requested", task="bad")
    assert (first.id, first.body) == (third.id, third.body)
    assert second.sent_at - first.sent_at >= 2 and third.sent_at - second.sent_at >= 4
    assert third.is_signed_by(home_secret(bare.home))
    service.await_metric("remit_webhook_deliveries_total", 2)
    assert service.metric("remit_webhook_failures_total") == len(hook.deliveries) - 2
    log = service.log.read_text()
    assert f"webhook 1 (127.0.0.1): attempt 1 of {first.id} failed: it answered 500" in log
    assert "private" not in log and "whsec_" not in log


def test_retry_after_pauses_every_event(bare, hook):
    service = Sender(bare, "--webhook", hook.url)
    hook.answer = lambda _: reply(429, {"Retry-After": 2}) if len(hook.deliveries) == 1 else reply()
    service.ask()
    service.ask()
    assert hook.expect("approval.requested", 2).time - hook.deliveries[0].time >= 2


def test_no_redirect_or_proxy_is_followed_and_a_reply_is_bounded(bare, hook):
    with Receiver() as other:
        env = bare.environment({"http_proxy": other.url.partition("/hook")[0]})
        service = Sender(bare, "--webhook", hook.url, env=env)
        hook.answer = lambda _: reply(307, {"Location": other.url})
        service.ask()
        service.await_message("warning", "it answered 307")
        chunks = iter(itertools.repeat(bytes(65536), 4096))
        hook.answer = lambda _: reply(200, chunks=chunks)
        service.ask()
        wait_until(lambda: service.metric("remit_webhook_deliveries_total") > 0)
        assert next(chunks, None) and other.deliveries == []


def test_a_receiver_that_is_gone_is_left_alone_until_a_restart(bare, hook):
    service = Sender(bare, "--webhook", hook.url)
    hook.answer = lambda _: reply(410)
    service.ask()
    service.ask()
    service.await_message("error", "it is gone")
    service.await_metric("remit_webhook_events_waiting", 2)
    service.stop()
    assert len(hook.deliveries) == 1
    hook.answer = lambda _: reply()
    Sender(bare, "--webhook", hook.url).await_metric("remit_webhook_deliveries_total", 2)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_receiver_that_hangs_holds_up_nothing_and_loses_nothing(bare, hook, end):
    hook.answer = hook.hang
    with Receiver() as other:
        service = Sender(bare, "--webhook", hook.url, "--webhook", other.url)
        first = service.ask()
        hanging = hook.expect("approval.requested")
        second = service.ask()
        service.mint().expect(201)
        other.expect("approval.requested", id=second)
        getattr(service, end)()
    assert ("failed: remitd is stopping" in service.log.read_text()) == (end == "stop")
    hook.answer = lambda _: reply()
    Sender(bare, "--webhook", hook.url)
    assert hook.expect("approval.requested", 2, id=first).id == hanging.id
    hook.expect("approval.requested", id=second)


def test_history_is_not_replayed_and_a_gap_is_caught_up(bare, hook):
    service = Sender(bare)
    service.ask()
    service.stop()
    assert not (bare.home / "keys/webhook.secret").exists()
    Sender(bare, "--webhook", hook.url).stop()
    service = Sender(bare)
    # More than a page of the log, with freezes among the approvals.
    for n in range(105):
        service.ask(user=f"u{n}")
        service.admin("POST", "/v1/freezes", {"user": f"u{n}"}).expect(201)
    wanted = [r["seq"] for r in service.records() if r["type"] in ("approval", "freeze")][1:]
    service.stop()
    Sender(bare, "--webhook", hook.url).flush(hook)
    assert [delivery.data["seq"] for delivery in hook.deliveries] == wanted


@BOTH_STORES
def test_the_queue_is_bounded_and_outlives_a_wrong_clock(bare, hook):
    Sender(bare, "--webhook", hook.url).stop()
    now, body = int(time.time()), json.dumps({"type": "kept", "data": {}})
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10003)"
    bare.sql(
        f"INSERT INTO webhook_events {rows} SELECT i, id, '{'a' * 32}', {now}, 9, {now + 600},"
        f" '{body}' FROM n, webhooks;"
        f"UPDATE webhook_events SET created_at = {now - 4 * 86400} WHERE seq = 5000;"
        f"UPDATE webhook_events SET due_at = {now + 86400} WHERE seq IN (3, 4, 5, 5000);"
        "UPDATE webhook_events SET id = 'a\r\nb: c' WHERE seq = 4;"
        f"UPDATE webhooks SET busy_until = {now + 86400}"
    )
    service = Sender(bare, "--webhook", hook.url)
    assert service.metric("remit_webhook_events_dropped_total") == 4
    service.await_metric("remit_webhook_events_waiting", 9998)
    service.await_message("warning", "the stored event is damaged")
    assert [delivery.type for delivery in hook.deliveries] == ["kept"]


def test_a_receiver_that_was_long_unused_starts_afresh(bare, hook):
    Sender(bare, "--webhook", hook.url).stop()
    service = Sender(bare)
    service.ask()
    service.stop()
    bare.sql(f"UPDATE webhooks SET used_at = used_at - {4 * 86400}")
    Sender(bare, "--webhook", hook.url).flush(hook)
    assert hook.deliveries == []


def test_a_restore_and_a_move_keep_the_place_and_reuse_no_id(bare, hook):
    service = Sender(bare, "--webhook", hook.url)
    waiting = service.ask()
    hook.expect("approval.requested")
    bare.run("remitdb", "backup", bare.root / "backup.db")
    for _ in range(4):
        service.ask()
    hook.expect("approval.requested", 5)
    service.stop()
    bare.run("remitdb", "restore", bare.root / "backup.db")
    bare.database = postgres().create()
    bare.run("remitdb", "move", bare.database)
    Sender(bare, "--webhook", hook.url)
    cancelled = hook.expect("approval.cancelled", id=waiting, by="remitdb")
    assert [delivery for delivery in hook.deliveries if delivery.id == cancelled.id] == [cancelled]


def test_https_needs_a_certificate_that_is_trusted_for_the_host(bare):
    authority = Authority(bare)
    right, wrong = authority.issue(), authority.issue("other", "DNS:other.test")
    with Receiver(right) as hook, Receiver(wrong) as impostor:
        service = Sender(bare, "--webhook", hook.url)
        service.ask()
        service.await_message("warning", "certificate")
        service.stop()
        assert hook.deliveries == []
        flags = ("--webhook", hook.url, "--webhook", impostor.url)
        service = Sender(bare, *flags, "--webhook-ca-file", authority.file)
        hook.expect("approval.requested", id=service.ask())
        service.await_message("warning", "webhook 2 (127.0.0.1): attempt 1")
        assert impostor.deliveries == []


def test_secrets_are_supplied_and_rotated_without_a_restart(bare, hook):
    old, new, own = new_secret(24), new_secret(64), new_secret()
    bare.write("state/keys/webhook.secret", old)
    with Receiver() as other:
        plain = bare.write("plain.txt", hook.url + "\n")
        with_secret = bare.write("own.txt", f"\ufeff\r\n{other.url} \r\n\r\n{own}\r\n")
        service = Sender(bare, "--webhook-file", plain, "--webhook-file", with_secret)
        assert hook.expect("approval.requested", id=service.ask()).is_signed_by(old)
        assert other.expect("approval.requested").is_signed_by(own)
        bare.write("state/keys/webhook.secret", f"{new}\n{old}\n")
        assert hook.expect("approval.requested", id=service.ask()).is_signed_by(new, old)
        bare.write("state/keys/webhook.secret", "")
        service.ask()
        service.await_message("warning", "it is empty")
        bare.write("own.txt", other.url)
        service.ask()
        service.await_message("warning", "it holds no secret")
        assert len(hook.deliveries) == 2
        service.stop()
    assert "it is empty" in bare.refusal_to_start("--webhook", hook.url)


def test_bad_flags_are_refused_and_never_quoted(bare, hook):
    def refusal(*flags):
        # A directory that is a file stops even a start whose flags were wrongly accepted.
        message = bare.refusal_to_start("--home", bare.app / "README/home", *flags)
        assert "private" not in message
        return message

    def refusal_of_file(content):
        return refusal("--webhook-file", bare.write("hook.txt", content))

    for url, cause in {
        "http://a.test/private": "loopback only",
        "http://127.0.0.1:private@a.test/": "loopback only",
        "http://127.0.0.1.a.test/private": "loopback only",
        "file:///private": "starts with https://",
        "a.test/private": "starts with https://",
        "https://a.test:private/": "malformed",
        "https://a.test/private\n": "printable",
    }.items():
        assert cause in refusal("--webhook", url)
    assert "twice" in refusal("--webhook", hook.url, "--webhook", hook.url)
    assert "at most 8" in refusal(*(f"--webhook={hook.url}{n}" for n in range(9)))
    assert "expected a file" in refusal("--webhook-file", hook.url)
    assert "regular file" in refusal("--webhook-file", bare.app)
    assert "--webhook-ca-file" in refusal("--webhook-ca-file", bare.app / "README")
    assert "query" in refusal("--public-url", "https://a.test/?private")
    assert "it is empty" in refusal_of_file("")
    assert "UTF-16" in refusal_of_file(hook.url.encode("utf-16"))
    assert "line 2: expected a secret" in refusal_of_file(f"{hook.url}\rprivate")
    assert "line 2: after whsec_" in refusal_of_file(f"{hook.url}\nwhsec_private!")
    assert "has 23 bytes" in refusal_of_file(f"{hook.url}\n{new_secret(23)}")


@POSTGRES
def test_replicas_send_each_event_once_and_count_alike(bare, hook):
    first = Sender(bare, "--webhook", hook.url)
    second = join(bare, "--webhook", hook.url)
    assert home_secret(bare.home) == home_secret(bare.root / "second")
    with ThreadPoolExecutor(4) as pool:
        asked = list(pool.map(lambda n: (first, second)[n % 2].ask(user=f"u{n}"), range(40)))
    first.flush(hook)
    assert sorted(delivery.data["id"] for delivery in hook.deliveries) == sorted(asked)
    assert "private" not in postgres().run("pg_dump", bare.database).stdout

    second.decide(asked[0], "refuse").expect(200)
    second.mint(first.key_file.read_text(), allow={"read": ["/etc"]}).problem(403)
    token = mint(bare)
    for path in "README", "/etc/hosts", "/etc/passwd":
        bare.verdict(token, "read", path)
    for service in first, second:
        service.await_metric("remit_approvals_waiting", 39)
        service.await_metric("remit_mint_refusals_total", 1)
        service.await_metric("remit_denials_total", 2)
    first.stop()
    hook.expect("approval.requested", id=second.ask())
    assert Sender(bare).metric("remit_denials_total") == 0


@POSTGRES
def test_a_stale_host_is_announced_once_and_so_is_its_recovery(bare, hook):
    first = Sender(bare, "--webhook", hook.url, "--stale-after", "prod=2s")
    # It disagrees about the limit, which must not pass for a recovery.
    second = join(bare, "--webhook", hook.url)
    first.add_client("never", "verifier", audience="prod")
    key = first.add_client("build", "verifier", audience="prod")

    def report():
        return first.call("POST", "/v1/receipts", {}, key=key).expect(200)

    report()
    stale = hook.expect("host.stale", name="build", audience="prod", stale_after=2)
    assert stale.is_signed_by(home_secret(bare.home))
    first.await_metric("remit_hosts_stale", 1)
    # Each replica looks at the hosts once a second.
    next_second()
    next_second()
    second.flush(hook)
    assert hook.deliveries == [stale]
    wait_until(lambda: report() and hook.find("host.recovered", name="build"))
    wait_until(lambda: report() and first.metric("remit_hosts_stale") == 0)


def test_a_host_has_time_to_call_again_after_an_outage(bare, hook):
    service = Sender(bare)
    for name, audience in ("laptop", "laptops"), ("build", "prod"), ("removed", "prod"):
        key = service.add_client(name, "verifier", audience=audience)
        service.call("POST", "/v1/receipts", {}, key=key).expect(200)
    bare.remit("client", "remove", "removed")
    service.stop()
    bare.sql("UPDATE hosts SET seen_at = seen_at - 7200")
    started = time.time()
    service = Sender(bare, "--webhook", hook.url, "--stale-after", "prod=2s")
    assert service.metric("remit_hosts_stale") == 2
    assert hook.expect("host.stale", name="build").time - started >= 2
    assert not hook.find("host.stale", name="removed")


@POSTGRES
def test_metrics_are_served_while_the_store_hangs(bare):
    service = Sender(bare)
    service.ask()
    service.await_metric("remit_approvals_waiting", 1)
    blocked = "SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    command = [postgres().programs / "psql", "-X", "-q", bare.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as locker:
        with closing(locker.stdin):
            print("BEGIN; LOCK approvals;", file=locker.stdin, flush=True)
            wait_until(lambda: "AND deadline >" in postgres().sql(bare.database, blocked))
            read_at = service.metric("remit_store_read_time_seconds")
            assert service.metric("remit_approvals_waiting") == 1
            assert service.metric("remit_store_read_time_seconds") == read_at
        locker.wait(PATIENCE)
    wait_until(lambda: service.metric("remit_store_read_time_seconds") > read_at)
