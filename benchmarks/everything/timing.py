"""Times a row as a process of its own, on a fresh copy of a kept project."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from statistics import median_low
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from threading import Timer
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
_FILL_INBOX = """\
from evalmill.logs.inbox import receive
from evalmill.project import Project
project = Project.open()
for batch in open("given/spans.jsonl", "rb"):
    receive(project, batch)
"""
# An installed package has its bytecode.
_ENVIRONMENT = os.environ | {"EVALMILL_REVIEWER": "reviewer-a", "PYTHONDONTWRITEBYTECODE": ""}
_PAGE_LOADS = 3
_LONGEST_SECONDS = 900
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
            self._run(sys.executable, "-c", _FILL_INBOX)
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
        return self._run(*_EVALMILL, *words, typed=row.typed, exit_codes=row.exit_codes)

    def _words(self, line: str) -> list[str]:
        return shlex.split(line.format(**self._names))

    def _run(self, *command: str, typed: str = "", exit_codes: tuple[int, ...] = (0,)) -> Cost:
        with TemporaryFile("w+") as printed:
            started = time.perf_counter()
            with _process(
                command, self._root, stdin=PIPE, stdout=printed, stderr=printed
            ) as process:
                with process.stdin:
                    process.stdin.write(typed)
                cost = wait_for_cost(process, started)
            if process.returncode not in exit_codes:
                printed.seek(0)
                raise Failed(f"exit code {process.returncode}: {printed.read()[-600:]}")
        return cost

    @contextmanager
    def _serving(self) -> Iterator[tuple[Popen, str]]:
        with _process(_SERVE, self._root, stdout=PIPE) as process:
            addresses = (re.search(r'http://[^"]+', line) for line in process.stdout)
            if not (found := next(filter(None, addresses), None)):
                raise Failed("an app that did not start")
            yield process, found[0]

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


@contextmanager
def _process(command: tuple[str, ...], folder: Path, **streams: object) -> Iterator[Popen]:
    """One that hangs is killed, which fails its row and lets the others be timed."""
    with Popen(command, cwd=folder, env=_ENVIRONMENT, text=True, **streams) as process:
        watchdog = Timer(_LONGEST_SECONDS, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def _copy(source: str, target: str) -> None:
    """No row writes to a log or a Parquet file that is there, so the copy can share them."""
    is_shared = source.endswith((".parquet", "so-far.jsonl", "today.jsonl", "spans.jsonl"))
    (os.link if is_shared else shutil.copy2)(source, target)


def _cpu_seconds(process: Popen) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


def _fetch(url: str, body: str | None = None, media_type: str = _FORM) -> str:
    request = Request(url, body and body.encode(), {"Content-Type": media_type})
    try:
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.read().decode()
    except OSError as error:
        raise Failed(f"{error} from {url}") from None


def _hidden_fields(page: str) -> dict[str, str]:
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: unescape(value) for name, value in found if name != "action"}
