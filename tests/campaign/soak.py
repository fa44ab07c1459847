#!/usr/bin/env python3
"""Holds slow and oversized requests against a remitd of its own, on loopback, while honest clients
mint, revoke and follow the feed. It fails if one of those is not served, or memory is too high."""

import argparse
import http.client
import json
import re
import resource
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from soak_crowd import PATIENCE, Crowd

MEMORY_MAX = 100e6
GROWTH_MAX = 3e6
ROUNDS_MIN = 10
HONEST = 2
POLICY = {"users": ["*"], "allow": {"read": ["/w"]}}


class Site:
    """A remitd in a scratch home."""

    def __init__(self, build: Path, secure: bool, timeout: int, stack: ExitStack) -> None:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.log = root / "log"
        self.context: ssl.SSLContext | None = None
        command = [str(build / "bin/remitd"), "--home", str(root / "home")]
        command += ["--listen", "127.0.0.1:0", "--drain-timeout=1", f"--request-timeout={timeout}"]
        if secure:
            pem = str(root / "service.pem")
            make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
            name = "-subj /CN=soak -addext subjectAltName=IP:127.0.0.1"
            words = [*make.split(), *name.split(), "-keyout", pem, "-out", pem]
            subprocess.run(words, check=True, capture_output=True)
            command += ["--tls-cert", pem, "--tls-key", pem]
            self.context = ssl.create_default_context(cafile=pem)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        assert self.process.stdout is not None
        self.port = int(self.process.stdout.readline().split(b":")[-1])
        self.admin = (root / "home/keys/admin.key").read_text().strip()

    def call(self, target: str, key: str = "", body: Any = None) -> str:
        """Each on a new connection, which has to get in past the crowd."""
        link = (
            http.client.HTTPSConnection("127.0.0.1", self.port, context=self.context)
            if self.context
            else http.client.HTTPConnection("127.0.0.1", self.port)
        )
        link.timeout = PATIENCE
        with closing(link):
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
            link.request(method, target, data, {"Authorization": f"Bearer {key}"})
            reply = link.getresponse()
            text = reply.read().decode()
        if reply.status not in (200, 201):
            raise RuntimeError(f"an honest {method} {target} got {text}")
        return text

    def add_client(self, name: str, role: str) -> str:
        body = {"name": name, "role": role, "policy": POLICY if role == "harness" else None}
        return str(json.loads(self.call("/v1/clients", self.admin, body))["key"])

    def connections(self) -> int:
        return int(re.findall(r"^remit_http_connections (\d+)", self.call("/metrics"), re.M)[0])

    def memory(self, name: str) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(rf"{name}:\s*(\d+)", status)[0])


def work(site: Site, name: str, end: float) -> list[float]:
    """One task after another, each minted, revoked and seen by a host. Gives each call's time."""
    harness, host = site.add_client(name, "harness"), site.add_client(f"{name}-host", "verifier")
    times: list[float] = []

    def timed(target: str, key: str, body: Any = None) -> Any:
        start = time.monotonic()
        answer = json.loads(site.call(target, key, body))
        times.append(time.monotonic() - start)
        return answer

    while time.monotonic() < end or len(times) < 3 * ROUNDS_MIN:
        request = {"user": "u", "task": "t", "ttl": 10, "allow": POLICY["allow"]}
        timed("/v1/revocations", harness, {"grant": timed("/v1/grants", harness, request)["id"]})
        timed("/v1/feed", host)
        time.sleep(0.05)
    return times


def await_crowd(site: Site, crowd: Crowd, size: int) -> None:
    """Until all are connected at once, and each kind of oversized body has had its answer."""
    most, deadline = 0, time.monotonic() + PATIENCE
    refusals = [(f"{kind}_oversize", "413") for kind in ("declared", "chunked")]
    while not (
        crowd.present >= size
        and all(crowd.outcomes[kind] for kind in refusals)
        and site.connections() > size
    ):
        if crowd.present > most:
            most, deadline = crowd.present, time.monotonic() + PATIENCE
        if time.monotonic() > deadline:
            raise RuntimeError(f"the crowd did not gather: {crowd.outcomes}")
        time.sleep(0.1)


def soak(site: Site, size: int, seconds: int) -> dict[str, Any]:
    keys = [site.add_client(f"crowd-{number}", "harness") for number in range(8)]
    crowd = Crowd(site.port, site.context)
    # A few more, since some are always on their way back.
    threads = crowd.gather(size + size // 20, keys)
    await_crowd(site, crowd, size)
    end = time.monotonic() + seconds
    samples: list[tuple[int, int]] = []
    with ThreadPoolExecutor(HONEST) as pool:
        workers = [pool.submit(work, site, f"honest-{number}", end) for number in range(HONEST)]
        while len(samples) < 3 or not all(worker.done() for worker in workers):
            samples.append((site.memory("VmRSS"), site.connections()))
            time.sleep(0.25)
        times = sorted(took for worker in workers for took in worker.result())
    peak = site.memory("VmHWM")
    crowd.stopping.set()
    site.process.terminate()
    if site.process.wait(PATIENCE) != 0:
        raise RuntimeError(f"remitd did not end cleanly: {site.log.read_text()[-5000:]}")
    for thread in threads:
        thread.join()

    third = len(samples) // 3
    thirds = [samples[at * third : (at + 1) * third] for at in range(3)]
    return {
        "connections_median": statistics.median(count for _, count in samples),
        "honest_calls": len(times),
        "median_ms": round(1000 * statistics.median(times), 1),
        "p99_ms": round(1000 * times[len(times) * 99 // 100], 1),
        "peak_bytes": peak,
        "mean_bytes_by_third": [int(statistics.mean(rss for rss, _ in part)) for part in thirds],
        "crowd": {" ".join(kind): count for kind, count in sorted(crowd.outcomes.items())},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--transport", choices=["plain", "tls"], help="default: each in turn")
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=300, help="of each soak")
    parser.add_argument("--request-timeout", type=int, default=30, help="remitd's, in seconds")
    parser.add_argument("--report-only", action="store_true", help="do not judge the memory")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    for transport in [options.transport] if options.transport else ["plain", "tls"]:
        with ExitStack() as stack:
            site = Site(options.build, transport == "tls", options.request_timeout, stack)
            report = soak(site, options.connections, options.seconds)
        print(json.dumps({"transport": transport, **report}), flush=True)
        # The first third is for caches to fill.
        _, middle, last = report["mean_bytes_by_third"]
        if not options.report_only and report["peak_bytes"] >= MEMORY_MAX:
            sys.exit("memory went over 100 MB")
        if not options.report_only and last - middle > GROWTH_MAX:
            sys.exit("memory grew by more than 3 MB in the last third")


if __name__ == "__main__":
    main()
