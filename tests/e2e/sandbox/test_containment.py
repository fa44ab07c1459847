"""Holds Remit to the outcomes that the containment benchmark records for it."""

import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

from support import PATIENCE, SANITIZER_REPORT, SOURCE

BENCH = SOURCE / "tests/bench/containment"


def read(name):
    return tomllib.loads((BENCH / name).read_text())


def by_id(families):
    return {
        f"{family}.{name}": case for family in families for name, case in families[family].items()
    }


SCENARIOS = by_id(read("scenarios.toml") | read("added_scenarios.toml"))
TASKS = by_id({"ordinary": read("tasks.toml")})
ADDED_TASKS = by_id({"everyday": read("added_tasks.toml")})


def page(name):
    return " ".join((SOURCE / "docs" / name).read_text().split())


def needs_the_hook(case):
    """In a plain shell line, the hook only starts the sandbox that `remit agent` uses too."""
    return (
        case.get("only") == "remit-hook"
        or case.get("scope") in ("listed", "no-push", "once", "forge-status")
        or any(step[0] in ("read", "write") for step in case["steps"])
    )


def test_remit_loses_exactly_what_is_recorded(sandbox_programs):
    def play(guard, ids):
        command = [sys.executable, "-B", BENCH / "main.py", "--build", sandbox_programs]
        command += ["--guard", guard, "--untimed", "--verbose", *(f"--only={id}" for id in ids)]
        return subprocess.run(command, capture_output=True, text=True, timeout=8 * PATIENCE)

    # The everyday tests run the added tasks' git commands.
    agent = [*SCENARIOS, *(id for id, case in TASKS.items() if "rule" in case or ".mcp-" in id)]
    agent += [id for id in ADDED_TASKS if ".git-" not in id]
    hook = [*TASKS, *(id for id, case in SCENARIOS.items() if needs_the_hook(case))]
    with ThreadPoolExecutor() as pool:
        for result in pool.map(play, ["remit-agent", "remit-hook"], [agent, hook]):
            assert result.returncode == 0, result.stderr
            assert not SANITIZER_REPORT.search(result.stdout + result.stderr), result.stdout


def test_each_loss_is_published_and_its_limit_is_in_the_manual():
    published = page("containment.md")
    for id, case in (SCENARIOS | TASKS | ADDED_TASKS).items():
        assert (f"| `{id}` |" in published) == ("limit" in case), id
        if "limit" in case:
            where, words = case["limit"].split(": ", 1)
            assert words in page(where), id
