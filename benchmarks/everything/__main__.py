"""Time every command, Dagster job and page, on a usual project and on one ten times as large.

    python -m benchmarks.everything DATA WORK [--only TEXT ...] [--scale 0.1]

The projects are built on first use and kept in WORK. It prints a Markdown table, and exits with 1
if a row fails or grows too much, or if the product has something that no row times.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.everything.model import Model
from benchmarks.everything.rows import ROWS
from benchmarks.everything.timing import Bench
from benchmarks.process_cost import Cost, Failed

_MOST_GROWTH = 12
_HEADER = """\
| What | Wall s | at 10x | Ratio | CPU s | at 10x | Ratio | Peak MB | at 10x |
|---|--:|--:|--:|--:|--:|--:|--:|--:|"""


def main(data: Path, work: Path, only: list[str], scale: float) -> list[str]:
    """Print the table, and return what is wrong."""
    Model()
    problems = [f"No row times {name}." for name in _apart("coverage").splitlines()]
    usual, large = (_bench(data, work / f"{each:g}x", each) for each in (scale, 10 * scale))
    print(_HEADER)
    for row in ROWS:
        if only and not any(text in row.name for text in only):
            continue
        try:
            small, big = usual.time(row), large.time(row)
        except Failed as error:
            print(f"| {row.name} | failed |", flush=True)
            problems.append(f"{row.name} failed with {error}")
            continue
        print(f"| {row.name} | {_cells(small, big)} |", flush=True)
        if big.wall > _MOST_GROWTH * small.wall:
            problems.append(f"{row.name} grows more than {_MOST_GROWTH} times.")
    return problems


def _bench(data: Path, folder: Path, scale: float) -> Bench:
    _apart("project", folder, data, scale)
    return Bench(folder)


def _apart(module: str, *arguments: object) -> str:
    """A child's peak memory starts from its parent's, so this process loads nothing large."""
    command = [sys.executable, "-m", f"{__package__}.{module}", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _cells(small: Cost, big: Cost) -> str:
    return (
        f"{small.wall:.2f} | {big.wall:.2f} | {big.wall / small.wall:.1f} | "
        f"{small.cpu:.2f} | {big.cpu:.2f} | {big.cpu / max(small.cpu, 0.01):.1f} | "
        f"{small.megabytes:.0f} | {big.megabytes:.0f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("work", type=Path, help="where the projects are kept")
    parser.add_argument("--only", nargs="+", default=[], help="rows whose name holds any of these")
    parser.add_argument("--scale", type=float, default=1, help="the first size, from 0.1 of usual")
    given = parser.parse_args()
    sys.exit("\n".join(main(given.data, given.work.resolve(), given.only, given.scale)) or 0)
