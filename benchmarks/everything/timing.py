"""Times a row as a process of its own, on a fresh copy of a kept project."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryFile
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from benchmarks.everything.rows import Command, Job, Page, Receiver, Row
from benchmarks.process_cost import Cost, Failed, wait_for_cost

_EVALMILL = (sys.executable, "-m", "evalmill")
_SERVE = (*_EVALMILL, "ui", "--no-dagster", "--port", "0", "--json")
_LAUNCH = """\
import sys
from evalmill.assets.partitions import this_week
from evalmill.pipelines.launch import launch
from evalmill.project import Project
launch(Project.open(), sys.argv[1], sys.argv[2].format(week=this_week(Project.open())) or None)
"""
# An installed package has its bytecode.
_ENVIRONMENT = os.environ | {"EVALMILL_REVIEWER": "reviewer-a", "PYTHONDONTWRITEBYTECODE": ""}
_PAGE_LOADS = 3
_FORM = "application/x-www-form-urlencoded"


class Bench:
    """The folder of one size: `kept` is never changed, and `project` is the copy in use."""

    def __init__(self, folder: Path) -> None:
        self._kept, self._root = folder / "kept", folder / "project"
        self._names = json.loads((folder / "names.json").read_text())

    def time(self, row: Row) -> Cost:
        shutil.rmtree(self._root, ignore_errors=True)
        shutil.copytree(self._kept, self._root, copy_function=_copy)
        if isinstance(row, Page):
            return self._time_page(row)
        if isinstance(row, Receiver):
            return self._send_spans()
        if row.has_new_logs:
            (self._root / "given" / "today.jsonl").rename(self._root / "logs" / "today.jsonl")
        if isinstance(row, Job):
            return self._run(sys.executable, "-c", _LAUNCH, row.job, row.partition)
        return self._time_command(row)

    def _time_command(self, row: Command) -> Cost:
        if row.removed:
            shutil.rmtree(self._root / row.removed)
        if row.has_spans:
            self._send_spans()
        if row.is_unredacted:
            self._run(sys.executable, str(Path(__file__).parents[1] / "old_store.py"))
        for line in row.before:
            self._run(*_EVALMILL, *self._words(line))
        if row.line.startswith("ui "):
            started = time.perf_counter()
            with self._serving() as (server, _):
                os.kill(server.pid, signal.SIGKILL)
                return wait_for_cost(server, started)
        words = self._words(row.line)
        return self._run(*_EVALMILL, *words, typed=row.typed, exit_code=row.exit_code)

    def _words(self, line: str) -> list[str]:
        return shlex.split(line.format(**self._names))

    def _run(self, *command: str, typed: str = "", exit_code: int = 0) -> Cost:
        with TemporaryFile("w+") as printed:
            started = time.perf_counter()
            process = self._start(command, stdin=subprocess.PIPE, stdout=printed, stderr=printed)
            with process.stdin:
                process.stdin.write(typed)
            cost = wait_for_cost(process, started)
            if process.returncode != exit_code:
                printed.seek(0)
                raise Failed(f"exit code {process.returncode}: {printed.read()[-600:]}")
        return cost

    def _start(self, command: tuple[str, ...], **streams: object) -> subprocess.Popen:
        return subprocess.Popen(command, cwd=self._root, env=_ENVIRONMENT, text=True, **streams)

    @contextmanager
    def _serving(self) -> Iterator[tuple[subprocess.Popen, str]]:
        with self._start(_SERVE, stdout=subprocess.PIPE) as process:
            try:
                found = next(filter(None, (re.search(r'http://[^"]+', s) for s in process.stdout)))
                yield process, found[0]
            finally:
                process.kill()

    def _time_page(self, row: Page) -> Cost:
        """A server runs for days, so its first load of a page, with the imports, is left out."""
        address = f"{row.route}?{row.query}".format(run=self._names["bad"], **self._names)
        with self._serving() as (server, url):
            page, loads = _fetch(url + address), []
            for _ in range(_PAGE_LOADS):
                form = f"{urlencode(_hidden_fields(page))}&{row.form}" if row.form else None
                started, cpu = time.perf_counter(), _cpu_seconds(server)
                page = _fetch(url + address, form)
                loads.append((time.perf_counter() - started, _cpu_seconds(server) - cpu))
            os.kill(server.pid, signal.SIGKILL)
            return Cost(*median_low(loads), wait_for_cost(server, started).megabytes)

    def _send_spans(self) -> Cost:
        with self._serving() as (server, url), (self._root / "given/spans.jsonl").open() as batches:
            started, cpu = time.perf_counter(), _cpu_seconds(server)
            for batch in batches:
                if (answer := _fetch(f"{url}/v1/traces", batch, "application/json")) != "{}":
                    raise Failed(f"the answer {answer}")
            wall, cpu = time.perf_counter() - started, _cpu_seconds(server) - cpu
            os.kill(server.pid, signal.SIGKILL)
            return Cost(wall, cpu, wait_for_cost(server, started).megabytes)


def _copy(source: str, target: str) -> None:
    """No row writes to a log or a Parquet file that is there, so the copy can share them."""
    is_shared = source.endswith((".parquet", "so-far.jsonl", "today.jsonl"))
    (os.link if is_shared else shutil.copy2)(source, target)


def _cpu_seconds(process: subprocess.Popen) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


def _fetch(url: str, body: str | None = None, media_type: str = _FORM) -> str:
    request = Request(url, body and body.encode(), {"Content-Type": media_type})
    try:
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.read().decode()
    except HTTPError as error:
        raise Failed(f"status {error.code} from {url}") from None


def _hidden_fields(page: str) -> dict[str, str]:
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: unescape(value) for name, value in found if name != "action"}
