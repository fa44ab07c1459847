#!/usr/bin/env python3
"""Kills remitd or PostgreSQL at random moments under load, and then accounts for every write."""

import argparse
import itertools
import json
import os
import random
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from deployment import Deployment
from postgres import PATIENCE, Postgres

# Whether the store is PostgreSQL, how many replicas share it, and what is killed.
SCENARIOS = {
    "sqlite": (False, 1, "remitd"),
    "postgres": (True, 1, "remitd"),
    "database": (True, 1, "postgres"),
    "replica": (True, 2, "remitd"),
}
WORKERS = 4


def require(holds: bool, what: str) -> None:
    if not holds:
        raise AssertionError(what)


class Load:
    """Writers that keep what was acknowledged."""

    def __init__(self, site: Deployment) -> None:
        self.site = site
        self.stopping = threading.Event()
        self.turns = itertools.count()
        self.minted: dict[str, str] = {}  # the grant of each task
        self.revoked: set[str] = set()
        self.receipts: set[str] = set()
        self.unanswered: list[str] = []
        client = {"name": "host", "role": "verifier"}
        self.verifier = self.insist(site.admin, "/v1/clients", client)["key"]

    def insist(self, key: str, target: str, body: Any = None, once: str | None = None) -> Any:
        """Asks each replica in turn until one answers."""
        deadline = time.monotonic() + PATIENCE
        headers = {"Idempotency-Key": once} if once else {}
        while time.monotonic() < deadline:
            replica = self.site.replicas[next(self.turns) % len(self.site.replicas)]
            status, answer = replica.call(key, target, body, headers)
            if status in (200, 201):
                return answer
            require(status in (0, 429, 503), f"{target} gave {status}: {answer}")
            self.unanswered.append(target)
            time.sleep(0.01)
        raise TimeoutError(f"{target} was never answered")

    def mint(self, task: str) -> str:
        body = {"user": "u", "task": task, "ttl": 86400, "allow": {"read": ["/w"]}}
        return str(self.insist(self.site.harness, "/v1/grants", body, once=task)["id"])

    def work(self, worker: int) -> None:
        for number in itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count()):
            task = f"{worker}-{number}"
            grant = self.minted[task] = self.mint(task)
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            facts = {"type": "receipt", "grant": grant, "time": now, "verdict": "allowed"}
            receipts = [{**facts, "id": os.urandom(16).hex(), "action": "read"} for _ in range(2)]
            counts = self.insist(self.verifier, "/v1/receipts", {"receipts": receipts})
            require(counts["rejected"] == 0, f"the grant {grant} was acknowledged and is unknown")
            self.receipts.update(receipt["id"] for receipt in receipts)
            if number % 2 == 0:
                self.insist(self.site.admin, "/v1/revocations", {"grant": grant})
                self.revoked.add(grant)

    def records(self) -> Iterator[Any]:
        cursor = ""
        while cursor is not None:
            page = self.insist(self.site.admin, f"/v1/audit?limit=1000&cursor={cursor}")
            yield from page["records"]
            cursor = page["next"]

    def feed(self) -> tuple[int, list[str]]:
        payload: Any = {"seq": 0, "more": True}
        revoked: list[str] = []
        while payload["more"]:
            page = self.insist(self.verifier, f"/v1/feed?after={payload['seq']}")
            payload = json.loads(page["payload"])
            revoked += [entry[0] for entry in payload["revoked"]]
        return payload["seq"], revoked


def account(load: Load) -> int:
    """Every request was repeated until it was answered, so each must be on record exactly once."""
    found: dict[str, Counter[Any]] = {
        kind: Counter() for kind in ("grant", "revocation", "receipt")
    }
    total = 0
    for total, record in enumerate(load.records(), 1):
        kind = record["type"]
        if kind == "grant":
            found[kind][record["task"], record["grant"]] += 1
        elif kind in found:
            found[kind][record["id" if kind == "receipt" else "grant"]] += 1
    require(found["grant"] == Counter(load.minted.items()), "a grant is lost or doubled")
    require(found["revocation"] == Counter(load.revoked), "a revocation is lost or doubled")
    require(found["receipt"] == Counter(load.receipts), "a receipt is lost or doubled")
    seq, revoked = load.feed()
    require(sorted(revoked) == sorted(load.revoked), "the feed lacks a revocation")
    require(seq == len(revoked), "the feed has a gap")
    for task in itertools.islice(load.minted, 20):
        require(load.mint(task) == load.minted[task], "a repeat made another grant")
    for replica in load.site.replicas:
        key = {"REMIT_KEY_FILE": str(load.site.replicas[0].home / "keys/admin.key")}
        verify = ["remit", "audit", "verify"]
        result = subprocess.run(verify, env={**replica.env, **key}, capture_output=True, text=True)
        require(result.returncode == 0, result.stdout + result.stderr)
    return total


def await_mints(load: Load, workers: list[Future[None]]) -> None:
    """So that every kill falls among writes, however slow the machine is."""
    wanted = len(load.minted) + WORKERS
    while len(load.minted) < wanted:
        for worker in workers:
            if worker.done():
                worker.result()
        time.sleep(0.005)


def strike(load: Load, rounds: int, chance: random.Random, fault: Callable[[], None]) -> None:
    with ThreadPoolExecutor(WORKERS) as pool, ExitStack() as stack:
        stack.callback(load.stopping.set)
        workers = [pool.submit(load.work, worker) for worker in range(WORKERS)]
        for _ in range(rounds):
            await_mints(load, workers)
            time.sleep(chance.uniform(0, 0.1))
            fault()
        await_mints(load, workers)
    for worker in workers:
        worker.result()


def campaign(build: Path, scenario: str, rounds: int, seed: int, postgres: Postgres) -> str:
    """Raises AssertionError unless all is accounted for."""
    is_shared, replicas, victim = SCENARIOS[scenario]
    chance = random.Random(seed)
    with ExitStack() as stack:
        load = Load(Deployment(build, stack, postgres if is_shared else None, replicas))

        def fault() -> None:
            if victim == "postgres":
                postgres.stop(crash=chance.random() < 0.7)
                postgres.start()
                return
            replica = chance.choice(load.site.replicas)
            replica.kill()
            if replicas > 1:
                task = f"alone-{next(load.turns)}"
                load.minted[task] = load.mint(task)
            replica.start()

        strike(load, rounds, chance, fault)
        total = account(load)
    return (
        f"{scenario}: {rounds} kills of {victim}; {len(load.minted)} mints, {len(load.revoked)} "
        f"revocations and {len(load.receipts)} receipts, each on record once, after "
        f"{len(load.unanswered)} repeats; {total} records verify"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--scenario", choices=SCENARIOS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with closing(Postgres(durable=True)) as postgres:
        for scenario in options.scenario or SCENARIOS:
            result = campaign(options.build, scenario, options.rounds, options.seed, postgres)
            print(result, flush=True)


if __name__ == "__main__":
    main()
