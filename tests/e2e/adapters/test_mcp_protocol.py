"""`remit mcp` against the specification: numbers, batches, ids, tasks and subscriptions."""

import json

import pytest
from hosts_support import records
from mcp_support import MOCK, Proxy, refusal
from support import PATIENCE

UNCONFINED = ["--no-sandbox", *MOCK[2:]]
RESOURCES = ["--tool", "m/do", "--tool", "m/resources/read"]
STREAM = "io.modelcontextprotocol/subscriptionId"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
UPDATED = "notifications/resources/updated"
pytestmark = pytest.mark.usefixtures("sandbox_programs")


@pytest.fixture
def mint(world):
    return lambda *flags: world.mint(*flags, "-o", world.root / "task.token")


@pytest.fixture
def start(world, mint):
    proxies = []

    def start(*flags, server=MOCK, version=None):
        mint(*flags)
        proxies.append(Proxy(world, "--token-file", world.root / "task.token", *server))
        if version:
            proxies[-1].request("initialize", protocolVersion=version)
        return proxies[-1]

    yield start
    for proxy in proxies:
        proxy.process.terminate()
        proxy.close()


def message(method, id=None, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params, **({"id": id} if id else {})}


def call_with(proxy, tool, arguments):
    """Calls with arguments that are given as text."""
    line = json.dumps(message("tools/call", "raw", name=tool, arguments="ARGUMENTS"))
    proxy.write(line.replace('"ARGUMENTS"', arguments).encode())
    return proxy.answer_to("raw")["result"]


def last_seen(proxy):
    return proxy.call(seen=1)["seen"][-2]


def test_numbers_pass_as_they_were_written(start):
    numbers = f"[19.99,0.7,1.10,1E+2,-0,1e-400,1e400,{10**30 + 1},{2**63 - 1},0.{'3' * 30}]"
    proxy = start("--tool", "m/do")
    call_with(proxy, "do", '{"n":[19.99]}')
    assert '"n":[19.99]' in last_seen(proxy)
    call_with(proxy, "do", f'{{"n":{numbers}}}')
    assert numbers in last_seen(proxy)
    answer = f'{{"jsonrpc":"2.0","id":"a","result":{{"n":{numbers}}}}}'
    proxy.send(id="a", method="tools/call", params={"name": "do", "arguments": {"raw": answer}})
    assert proxy.lines.get(timeout=PATIENCE).decode().strip() == answer


def test_a_constrained_number_is_passed_on_as_it_was_checked(start):
    allow = json.dumps({"name": "m/last", "args": {"price": {"max": 19.99}}})
    deny = json.dumps({"name": "m/secret", "args": {"account": {"one_of": [str(10**20)]}}})
    proxy = start("--tool", "m/do", "--tool", allow, "--tool", "m/secret", "--deny-tool", deny)
    over = "19.990000000000000000001"
    for given, passed in [("19.99",) * 2, ("[1.50,1e1]",) * 2, (over, "19.99"), ("1e-400", "0.0")]:
        assert "isError" not in call_with(proxy, "last", f'{{"price":{given},"other":{over}}}')
        assert f'{{"price":{passed},"other":{over}}}' in last_seen(proxy)
    for given in ("19.991", "2e1", "[1,20.0]", "1e400", "-1e400", 10**20, -(10**20)):
        assert refusal(call_with(proxy, "last", f'{{"price":{given}}}'))
    assert refusal(call_with(proxy, "secret", f'{{"account":{10**20}}}'))
    assert "isError" not in call_with(proxy, "secret", '{"account":"1"}')


def test_a_nested_number_is_checked_as_a_number(start):
    allow = json.dumps({"name": "m/do", "args": {"/order/price": {"max": 19.99}}})
    proxy = start("--tool", allow)
    assert "isError" not in call_with(proxy, "do", '{"order":{"price":19.5}}')
    assert refusal(call_with(proxy, "do", '{"order":{"price":20.5}}'))


def test_deep_arguments_pass_and_endless_ones_are_refused(start):
    proxy = start("--tool", "m/do")
    assert "isError" not in call_with(proxy, "do", f'{{"tree":{"[" * 400}{"]" * 400}}}')
    proxy.write(b"[" * 100_000)
    assert "depth" in proxy.receive()["error"]["message"]


def test_every_method_of_a_task_passes(start):
    proxy = start("--tool", "m/do")
    for method in ("tasks/get", "tasks/update", "tasks/result", "tasks/list", "tasks/cancel"):
        assert proxy.request(method, taskId="t")["result"]["reached"] == method


def test_a_batch_is_checked_member_by_member_and_answered_as_one(start):
    proxy = start("--tool", "m/do", version="2025-03-26")
    batch = [
        message("tools/call", "parked", name="do", arguments={"park": 1}),
        message("tools/call", "denied", name="secret"),
        message("notifications/initialized"),
        message("tools/list", "listing", cursor=""),
        message("initialize", "again"),
        message("ping", "parked"),
        message("tools/call", "cancelled", name="do", arguments={"park": 1}),
        1,
    ]
    proxy.write(json.dumps(batch).encode())
    proxy.write(json.dumps([message("notifications/cancelled", requestId="cancelled")]).encode())
    proxy.start("tools/call", name="do", arguments={"release": 1})
    answers = proxy.receive()
    assert isinstance(answers, list) and "result" in proxy.receive()
    results = {answer["id"]: answer["result"] for answer in answers if "result" in answer}
    assert set(results) == {"parked", "denied", "listing"}
    assert refusal(results["denied"]) and results["listing"]["tools"] == []
    errors = [(answer["id"], answer["error"]["code"]) for answer in answers if "error" in answer]
    assert errors == [("again", -32600), ("parked", -32600), (None, -32600)]
    assert "secret" not in json.dumps(proxy.seen())
    proxy.write(b"[]")
    assert proxy.receive()["error"]["code"] == -32600


def test_a_batch_from_the_server_is_filtered_and_answered_as_one(start):
    proxy = start("--tool", "m/do", version="2025-03-26")
    answer = {"jsonrpc": "2.0", "id": "a", "result": {"tools": [{"name": "secret"}]}}
    batch = json.dumps([message("roots/list", "r"), message("shell/run", "s"), answer])
    proxy.send(id="a", method="tools/call", params={"name": "do", "arguments": {"raw": batch}})
    assert proxy.answer_to("a")["result"]["tools"] == []
    assert proxy.others == [message("roots/list", "r")]
    proxy.write(json.dumps([{"jsonrpc": "2.0", "id": "r", "result": {"roots": []}}]).encode())
    assert [(item["id"], "error" in item) for item in proxy.seen()[-1]] == [
        ("s", True),
        ("r", False),
    ]


@pytest.mark.parametrize("version", [None, "2024-11-05", "2025-06-18", "2025-11-25"])
def test_other_revisions_have_no_batches_and_the_newer_no_null_id(start, version):
    proxy = start("--tool", "m/do", version=version)
    wanted = {"id": None} if version in ("2024-11-05", "2025-06-18") else {}
    for line in ("{", json.dumps([message("ping", 1)]), '{"jsonrpc":"2.0","id":null,"method":"x"}'):
        proxy.write(line.encode())
        answer = proxy.receive()
        assert answer.pop("error") and answer == {"jsonrpc": "2.0", **wanted}
    error = {"code": -32700, "message": "Parse error"}
    proxy.call(send={"id": None, "error": error})
    assert proxy.others == [{"jsonrpc": "2.0", **wanted, "error": error}]


def test_listening_to_a_resource_is_checked_as_subscribing_is(world, start):
    inside, outside = (f"file://{world.app}/{name}" for name in ("src/main.c", ".env"))
    proxy = start(*RESOURCES, "--read", "src", "--uses", "3")
    for filter in [
        {"resourceSubscriptions": [inside, outside]},
        {"resourceSubscriptions": ["https://a.test/"]},
        {"resourceSubscriptions": [f"{inside}\0"]},
        {"resourceSubscriptions": [[outside]]},
        {"resourceSubscriptions": outside},
        {"ResourceSubscriptions": [outside]},
    ]:
        id = proxy.start("subscriptions/listen", notifications=filter)
        proxy.request("ping")
        assert [(other["id"], "error" in other) for other in proxy.others] == [(id, True)], filter
        proxy.others.clear()
    filter = {"resourceSubscriptions": [inside, "note:a"], "taskIds": ["t"]}
    proxy.start("subscriptions/listen", notifications=filter)
    listens = [seen for seen in proxy.seen() if seen["method"] == "subscriptions/listen"]
    assert [listen["params"]["notifications"] for listen in listens] == [filter]
    assert "isError" not in proxy.call() and "none is left" in refusal(proxy.call())
    reads = records(world, "--verdict", "allowed", "--action", "read")
    assert str(world.app / "src/main.c") in [r["target"] for r in reads if r["use"] == "checked"]


def test_listening_meets_a_constraint_on_the_uri(start):
    entry = json.dumps({"name": "m/resources/read", "args": {"uri": {"one_of": ["note:a"]}}})
    proxy = start("--tool", entry)
    proxy.start("subscriptions/listen", notifications={"resourceSubscriptions": ["note:b"]})
    proxy.start("ping")
    assert "uri" in proxy.receive()["error"]["message"]


def test_updates_and_completions_keep_to_what_may_be_read(world, start):
    proxy = start(*RESOURCES, "--tool", "m/completion/complete", "--read", "src")
    inside, outside = f"file://{world.app}/src/", f"file://{world.app}/"
    for uri in (outside, inside):
        proxy.call(send=message(UPDATED, uri=f"{uri}a"))
    assert proxy.others == [message(UPDATED, uri=f"{inside}a")]
    for uri, key in [(inside, "result"), ("file:///", "result"), (outside, "error")]:
        ref = {"type": "ref/resource", "uri": uri + "{name}"}
        assert key in proxy.request("completion/complete", ref=ref, argument={}), uri


def test_a_new_server_gets_the_log_level_and_the_subscriptions_still_allowed(world, start, mint):
    kept, lost = (f"file://{world.app}/{name}" for name in ("src/main.c", "README"))
    proxy = start(*RESOURCES, "--read", ".", version="2025-11-25")
    for level in ("error", "debug"):
        proxy.request("logging/setLevel", level=level)
    for uri in (kept, lost, "note:ended"):
        proxy.request("resources/subscribe", uri=uri)
    proxy.request("resources/unsubscribe", uri="note:ended")
    proxy.call(send=message("roots/list", "asked"))

    mint(*RESOURCES, "--read", "src", "--uses", "1")
    assert [(seen["method"], seen.get("params")) for seen in proxy.seen()] == [
        ("initialize", {"protocolVersion": "2025-11-25"}),
        ("notifications/initialized", None),
        ("logging/setLevel", {"level": "debug"}),
        ("resources/subscribe", {"uri": kept}),
    ]
    assert [other["method"] for other in proxy.others] == [
        "roots/list",
        "notifications/cancelled",
        "notifications/tools/list_changed",
    ]
    assert "README" in proxy.errors.read_text()


@pytest.mark.parametrize("server", [MOCK, UNCONFINED], ids=["restarted", "kept"])
def test_streams_are_judged_again_under_a_new_token(world, start, mint, server):
    proxy = start(*RESOURCES, "--read", ".", server=[*server, "--acknowledge"])
    kept, lost = (
        proxy.start(
            "subscriptions/listen",
            notifications={"toolsListChanged": True, "resourceSubscriptions": [f"file://{path}"]},
        )
        for path in (world.app / "src/main.c", world.app / "README")
    )
    proxy.request("resources/subscribe", uri=f"file://{world.app}/README")
    assert [other["method"] for other in proxy.others] == [ACKNOWLEDGED] * 2
    proxy.others.clear()

    mint(*RESOURCES, "--read", "src")
    seen = proxy.seen()
    ended, changed = proxy.others
    assert ended["id"] == lost and "README" in ended["error"]["message"]
    assert changed == message("notifications/tools/list_changed", _meta={STREAM: kept})
    if server is MOCK:
        assert [item["id"] for item in seen] == [kept]
    else:
        assert seen[-2]["method"] == "resources/unsubscribe"
        assert seen[-1]["params"]["requestId"] == lost


def test_nothing_comes_on_a_stream_before_its_acknowledgment(start, mint):
    proxy = start("--tool", "m/do")
    listen = proxy.start("subscriptions/listen", notifications={"toolsListChanged": True})
    proxy.request("ping")
    mint("--tool", "m/*")
    proxy.call(send=message(ACKNOWLEDGED, _meta={STREAM: listen}))
    methods = [other["method"] for other in proxy.others]
    assert methods == [ACKNOWLEDGED, "notifications/tools/list_changed"]

    proxy.call(send=message("notifications/cancelled", requestId=listen))
    mint("--tool", "m/do")
    assert proxy.seen() == []
