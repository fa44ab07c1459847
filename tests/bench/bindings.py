"""What a guarded call costs in Python and in Node, beside the same check in C."""

import os
import resource
import shutil
import signal
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from changes import scaled
from project import Command, Site
from row import Row

HERE = Path(__file__).resolve().parent
TOOL = '{"name":"deploy/release","args":{"replicas":{"max":3}}}'
TURNS = 401
CALLS_A_TURN = 40


def guarded(site: Site, scale: float) -> Iterator[Row]:
    site.env["REMIT_TOKEN_FILE"] = str(site.token("guarded", "--tool", TOOL, "--read", ".")[1])
    site.env["REMIT_PREFIX"] = str(site.build)
    site.env["PYTHONPATH"] = str(HERE / "../../client/python")
    # It would compete for a core to ship the receipts. Its last list stays fresh for long enough.
    os.kill(site.service_pid, signal.SIGTERM)
    programs: dict[str, Command] = {
        "C": [site.build / "tests/bench/guarded"],
        "Python": ["/usr/bin/python3", "-B", HERE / "guarded.py"],
        "Node": [shutil.which("node") or "node", HERE / "guarded.mjs"],
    }

    def measure(language: str, turns: float) -> list[float]:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(site.output, *programs[language], str(max(int(turns), 1)))
            # A grant with too many waiting receipts is denied.
            while True:
                is_done = bool(wait([running], 0.5).done)
                for spooled in site.root.glob("home/verifier/receipts/*/*"):
                    spooled.unlink(missing_ok=True)
                if is_done:
                    return list(map(float, running.result().split()))

    turns = range(scaled(5, scale))
    rounds = [{name: measure(name, TURNS)[0] for name in programs} for _ in turns]
    took = {name: statistics.median(times[name] for times in rounds) for name in programs}
    calls = scaled(1_000_000, scale)
    for name in ("Python", "Node"):
        yield Row(f"a guarded call in {name}", took[name], "a `tool` check in C", took["C"], 2)
        many, few = (
            measure(name, calls / CALLS_A_TURN / part)[1] * resource.getpagesize() / 1e6
            for part in (1, 10)
        )
        yield Row(f"its memory after {calls:,}", many, "after a tenth", few, 1.1, "MB")
