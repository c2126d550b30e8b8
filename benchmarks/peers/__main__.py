"""Time evalmill beside DeepEval, Inspect and pydantic-evals, against a mock model on loopback.

    python -m benchmarks.peers WORK [--job answer|agent] [--cases N ...] [--tools NAME ...]

Each peer is installed on first use, in an environment of its own under WORK. It prints a Markdown
table, and exits with 1 if a tool did not do the whole job.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.peers.jobs import JOBS
from benchmarks.peers.mock import running_mock
from benchmarks.peers.timing import SCRIPTS, time_once
from benchmarks.process_cost import Cost, Failed

_AIOHTTP = "aiohttp==3.14.5"
_OPENAI = ("openai[aiohttp]==3.77.0", _AIOHTTP)
PEERS = {
    "deepeval": ("deepeval==4.3.1", *_OPENAI),
    "inspect": ("inspect-ai==0.3.299", *_OPENAI),
    "pydantic-evals": ("pydantic-evals==2.85.0", "pydantic-ai-slim[openai]==2.85.0", *_OPENAI),
}
TOOLS = ("evalmill", *PEERS, "floor")


def command_of(tool: str, job: str, work: Path) -> list[str]:
    if tool == "evalmill":
        return [sys.executable, "-m", "evalmill", "run", "--json"]
    python = installed(work / "venvs" / tool, PEERS[tool]) if tool in PEERS else sys.executable
    return [python, str(SCRIPTS / f"with_{tool.replace('-', '_')}.py"), job]


def installed(folder: Path, pins: tuple[str, ...]) -> str:
    """Return the interpreter of an environment that has these packages."""
    python, stamp = str(folder / "bin" / "python"), folder / "pins.txt"
    if not stamp.exists() or tuple(stamp.read_text().split()) != pins:
        print("Installing", *pins, file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *pins], check=True, stdout=sys.stderr)
        stamp.write_text("\n".join(pins))
    return python


def print_rows(cases: int, costs: dict[str, list[Cost]]) -> None:
    walls = {tool: median(each.wall for each in repeats) for tool, repeats in costs.items()}
    fastest = min((walls[tool] for tool in walls if tool in PEERS), default=None)
    for tool, repeats in costs.items():
        cpu, peak = median(each.cpu for each in repeats), max(each.megabytes for each in repeats)
        speed = f"{fastest / walls[tool]:.2f}x" if fastest else ""
        print(f"| {cases:,} | {tool} | {walls[tool]:.2f} | {cpu:.2f} | {peak:.0f} | {speed} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="for the peers' environments, and the runs")
    parser.add_argument("--job", choices=JOBS, default="answer")
    parser.add_argument("--cases", type=int, nargs="+", default=[20, 1000])
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--latency-ms", type=int, default=0, help="of each request")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    commands = {tool: command_of(tool, options.job, work) for tool in options.tools}

    print("| Cases | Tool | Seconds | CPU seconds | Peak MB | Speed, against the fastest peer |")
    print("|--:|---|--:|--:|--:|--:|")
    with running_mock(options.latency_ms) as url:
        for cases in options.cases:
            costs: dict[str, list[Cost]] = {tool: [] for tool in commands}
            # Tools take turns, so that a slow spell of the machine is shared.
            for tool in [*commands] * options.repeats:
                try:
                    cost = time_once(tool, commands[tool], JOBS[options.job], cases, url, work)
                except Failed as failure:
                    sys.exit(f"{tool}, {cases:,} cases: {failure}")
                costs[tool].append(cost)
            print_rows(cases, costs)


if __name__ == "__main__":
    main()
