"""guarded.py TURNS: prints the median microseconds of a guarded call, and the resident pages."""

import statistics
import sys
import time
from pathlib import Path

import remit

CALLS = 40


@remit.guard("deploy/release")
def release(replicas: int, environment: str = "staging") -> int:
    return replicas


def take_turn() -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        release(2)
    return (time.perf_counter() - start) * 1e6 / CALLS


with remit.load():
    took = statistics.median(take_turn() for _ in range(int(sys.argv[1])))
print(took, Path("/proc/self/statm").read_text().split()[1])
