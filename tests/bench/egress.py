"""The rows of speed.py for inspected requests: curl, against nginx with TLS on loopback."""

import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from changes import scaled
from project import Command, Site
from row import Row, within

SETTINGS = """daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; keepalive_requests 1000000; root .;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port} ssl; ssl_certificate cert; ssl_certificate_key key; }}
}}
"""


def start_server(site: Site, stack: ExitStack) -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    name = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "cert"]
    subprocess.run(["openssl", "req", "-x509", *key, *name], check=True, capture_output=True)
    Path("nginx.conf").write_text(SETTINGS.format(port=port))
    command: Command = ["/usr/sbin/nginx", "-e", "stderr", "-p", site.project, "-c", "nginx.conf"]
    server = stack.enter_context(subprocess.Popen(command))
    stack.callback(server.terminate)
    while server.poll() is None and not Path("nginx.pid").exists():
        time.sleep(0.01)
    return f"127.0.0.1:{port}"


def egress_peak(command: Command, site: Site) -> float:
    """The peak resident size of the command's remit-egress, in MB."""
    peak = 0
    with subprocess.Popen(command, env=site.env, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            family = [run.pid]
            for pid in family:
                try:
                    family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
                    status = Path(f"/proc/{pid}/status").read_text()
                except OSError:
                    continue
                found = re.search(r"remit-egress.*VmHWM:\s*(\d+)", status, re.DOTALL)
                peak = max(peak, int(found[1])) if found else peak
            time.sleep(0.05)
    if peak == 0:
        raise RuntimeError("remit-egress was not found")
    return peak / 1024


def inspected(site: Site, stack: ExitStack, scale: float) -> Iterator[Row]:
    host = start_server(site, stack)
    Path("small").write_text("x" * 1000)
    with Path("large").open("wb") as large:
        large.truncate(scaled(1 << 30, scale))
    site.env |= {"SSL_CERT_FILE": f"{site.project}/cert", "KEY": "made-up-5f1c0e9a7b3d"}
    source = ["--header", "Authorization: Bearer {}", "--from-env", "KEY"]
    site.output(site.remit, "credential", "add", "key", "--host", host, *source)
    scope = ["--http", f"GET https://{host}/", "--credential", "key", "--exec", "*"]
    site.output(site.remit, "mint", "--task", "requests", *scope, "-o", site.root / "token")
    inside: Command = [site.remit, "run", "--token-file", site.root / "token", "--"]

    def seconds(prefix: Command, path: str) -> float:
        """The median of curl's own times, which leave out the launch."""
        fetch = [
            "curl",
            "-fsS",
            "-o",
            "/dev/null",
            "-w",
            "%{time_total}\n",
            f"https://{host}/{path}",
        ]
        return statistics.median(map(float, site.output(*prefix, *fetch).split()))

    def race(turns: int, path: str) -> list[float]:
        times = [(seconds(inside, path), seconds([], path)) for _ in range(turns)]
        return [statistics.median(taken) * 1e6 for taken in zip(*times)]

    ours, direct = race(5, f"small?[1-{scaled(2000, scale)}]")
    yield Row("what inspection adds to a request", ours - direct, "the direct one", direct, 1)
    ours, direct = race(3, "large")
    yield Row(f"an inspected download of {scale:g} GB", ours, "the direct one", direct, 2.5)
    peak = egress_peak([*inside, "curl", "-fsS", f"https://{host}/large"], site)
    yield within("`remit-egress`'s peak memory in it", peak, 30, "MB")
