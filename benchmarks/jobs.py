"""How long `demo` takes, and `refresh` and `evaluate` after it, beside an earlier release.

    python -m benchmarks.jobs EARLIER_EVALMILL

Each version makes a demo project of its own, and then they take turns. With no new logs, `refresh`
finds nothing to do, and `evaluate` runs the agent on the same cases. CPU time includes the agent's.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# An installed package has its bytecode, so the first turn may write any that is missing.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Return the seconds of CPU and of wall clock."""
    folder.mkdir(exist_ok=True)
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def compare(job: str, turns: list[list[tuple[float, float]]]) -> str:
    """Return a row of medians. Each turn holds the earlier version's times, and then ours."""
    cells = [f"`{job}`"]
    for clock in (0, 1):
        before, now = (statistics.median(turn[side][clock] for turn in turns) for side in (0, 1))
        cells += [f"{before:.2f}", f"{now:.2f}", f"{now / before:.0%}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="The `evalmill` command of the version to compare with.")
    parser.add_argument("--repeats", type=int, default=5, help="Of `refresh` and `evaluate`.")
    options = parser.parse_args()
    versions = {"earlier": [options.earlier], "now": [sys.executable, "-m", "evalmill"]}
    print("| Command | CPU s before | Now | Share | Wall s before | Now | Share |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as root:

        def turn(*arguments: str) -> list[tuple[float, float]]:
            return [timed([*run, *arguments], Path(root, name)) for name, run in versions.items()]

        print(compare("demo", [turn("demo", ".")]), flush=True)
        for job in ("refresh", "evaluate"):
            turn(job)  # It may still have work that the demo left.
            print(compare(job, [turn(job) for _ in range(options.repeats)]), flush=True)


if __name__ == "__main__":
    main()
