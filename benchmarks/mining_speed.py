"""How long mining takes, beside the ingest of the same conversations.

python benchmarks/mining_speed.py DATA/logs 10000 100000
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conversations import write_conversations
from process_cost import wait_for_cost


def measure(folder: Path, *arguments: str) -> float:
    """Run a command as a whole process, print what it took, and return its wall time."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "evalmill", *arguments, "--json"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    cost = wait_for_cost(process, started)
    if process.returncode:
        sys.exit(f"`evalmill {arguments[0]}` failed.")
    spent = f"{cost.wall:6.2f} s, {cost.cpu:6.2f} s of CPU, {cost.megabytes:4.0f} MB"
    print(f"  {' '.join(arguments):12} {spent}")
    return cost.wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("counts", type=int, nargs="+")
    arguments = parser.parse_args()
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_conversations(arguments.logs, count, folder / "log.jsonl")
            (folder / "evalmill.yaml").write_text("logs: [{path: log.jsonl}]\n")
            print(f"{count:,} conversations")
            ingest, mine = measure(folder, "ingest"), measure(folder, "mine")
            measure(folder, "mine", "--more")
            print(f"  mining takes {mine / ingest:.2f} of the time of ingest")


if __name__ == "__main__":
    main()
