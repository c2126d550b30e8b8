"""Measures the run engine: memory under large outputs, and the fixed cost of further trials."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from process_cost import wait_for_cost

SETTINGS = """\
agents: {bot: {python: "bot:reply"}}
metrics: {mentions: {type: contains, case_sensitive: true}}
"""
AGENT = """\
def reply(messages):
    line = f"You asked about {{messages[-1]['content']}}. "
    return line * ({size} // len(line) + 1)
"""


@contextmanager
def project(cases: int, output_bytes: int) -> Iterator[Path]:
    """Yield a project whose agent passes every other case, so that its report lists failures."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "evalmill.yaml").write_text(SETTINGS)
        (root / "bot.py").write_text(AGENT.format(size=output_bytes))
        (root / "cases").mkdir()
        with (root / "cases" / "cases.jsonl").open("w") as file:
            for n in range(cases):
                case = {"id": f"c{n}", "input": f"order {n}", "reference": f"order {n - n % 2}."}
                print(json.dumps(case), file=file)
        yield root


def memory(cases: int, output_bytes: int) -> str:
    with project(cases, output_bytes) as root, (root / "report.json").open("w+") as report:
        command = [sys.executable, "-m", "evalmill", "run", "bot", "--json"]
        process = subprocess.Popen(command, cwd=root, stdout=report, stderr=subprocess.DEVNULL)
        cost = wait_for_cost(process, time.perf_counter())
        report.seek(0)
        assert json.load(report)["metrics"]["mentions"]["scored"] == cases
    spent = f"{cost.megabytes:.0f} MB, {cost.cpu:.1f} s of CPU"
    return f"{cases:,} outputs of {output_bytes:,} bytes: {spent}"


def further_trials(cases: int) -> str:
    from evalmill.evaluation.runs import engine
    from evalmill.project import Project

    with project(cases, 0) as root:
        opened = Project.open(root)
        run_id = engine.run(opened, "bot")
        seconds = []
        for _ in range(15):
            started = time.process_time()
            engine.add_trials(opened, run_id, 1)
            seconds.append(time.process_time() - started)
    return f"a further trial of {cases:,} cases: {statistics.median(seconds) * 1000:.0f} ms of CPU"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["memory", "trials"])
    parser.add_argument("cases", type=int, nargs="+")
    parser.add_argument("--output-bytes", type=int, default=100_000)
    arguments = parser.parse_args()
    for count in arguments.cases:
        is_memory = arguments.measure == "memory"
        print(
            memory(count, arguments.output_bytes) if is_memory else further_trials(count),
            flush=True,
        )
