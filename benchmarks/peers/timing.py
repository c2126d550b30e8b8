"""Times one tool on one job, as a whole process in a fresh folder, and checks that it did it."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.peers.jobs import Job
from benchmarks.peers.mock import take_counts
from benchmarks.process_cost import Cost, Failed, wait_for_cost

SCRIPTS = Path(__file__).parent / "scripts"

_SAMPLE_SECONDS = 0.2


def time_once(tool: str, command: list[str], job: Job, cases: int, url: str, work: Path) -> Cost:
    """The folder is kept only if the tool fails."""
    folder = Path(tempfile.mkdtemp(prefix=f"{tool}-", dir=work))
    (folder / "cases").mkdir()
    lines = (json.dumps(job.case(number)) + "\n" for number in range(cases))
    (folder / "cases" / "cases.jsonl").write_text("".join(lines))
    if tool == "evalmill":
        (folder / "evalmill.yaml").write_text(json.dumps(job.settings(f"{url}/v1")))
        shutil.copy(SCRIPTS / "job.py", folder)

    exit_code, cost = _run(command, folder, _environment(folder, url))

    counts, due = take_counts(url), {model: n * cases for model, n in job.requests.items()}
    if exit_code or counts != due:
        raise Failed(f"exit code {exit_code}, with requests {counts} of {due}. See {folder}.")
    if tool == "evalmill":  # The others' scripts check their own results.
        metrics = json.loads((folder / "stdout").read_text())["metrics"]
        if any((metrics[n]["scored"], metrics[n]["pass_rate"]) != (cases, 1) for n in job.metrics):
            raise Failed(f"not every case passed. See {folder}.")
    shutil.rmtree(folder)
    return cost


def _environment(folder: Path, url: str) -> dict[str, str]:
    """No key or opt-in is inherited, and the proxy is the mock, which forwards nothing."""
    proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}
    return {
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PYTHONUTF8": "1",
        "MODEL_URL": f"{url}/v1",
    }


def _run(command: list[str], folder: Path, environment: dict[str, str]) -> tuple[int, Cost]:
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
    ended, of_children = threading.Event(), [0]

    def sample_children() -> None:
        """The system reports the peak of one process, which would leave out an agent's own."""
        while not ended.wait(_SAMPLE_SECONDS):
            with suppress(psutil.Error):
                children = psutil.Process(process.pid).children(recursive=True)
                of_children.append(sum(child.memory_info().rss for child in children))

    threading.Thread(target=sample_children, daemon=True).start()
    cost = wait_for_cost(process, started)
    ended.set()
    return process.returncode, replace(cost, megabytes=cost.megabytes + max(of_children) / 2**20)
