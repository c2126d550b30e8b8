"""Each round disturbs a stage, takes it up again, and requires the undisturbed results."""

import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from benchmarks.faults.stages import Bench, Stage, require_exit

Tally = Counter[str]

_MOST_RESUMPTIONS = 8
_LENGTHENING = 1.25
_FAILING_SHARE = 0.2
_PAGE_BYTES = 4096
_TMPFS_SIZE = "64m"
# A run is seen in part, with a status that says so. The other two commit after each paid step.
_IN_STEPS = ("run", "simulation", "kinds", "diagnosis")
_SCORED = """
    select case_id, trial, metric, metric_version, value from scores where status <> 'error'
"""


def kills(bench: Bench, stage: Stage, chance: Random, most: int = 5) -> Tally:
    """Kill the command, and then its resumptions, until one of them finishes first."""
    tally = Tally()
    while tally["landed"] == tally["sent"] < most:
        moment = chance.uniform(0, stage.seconds)
        tally.update(sent=1, landed=int(bench.begin(*stage.arguments).kill_after(moment)))
        if tally == Tally(sent=1):  # The machine is less busy than when the stage was timed.
            stage.seconds = moment
        _require_sound(bench, stage)
    if tally["landed"] == most:  # It may be busier, and then no kill would reach the commit.
        stage.seconds *= _LENGTHENING
    bench.succeed(*stage.arguments)
    _require_undisturbed(bench, stage)
    return tally


def file_limit(bench: Bench, stage: Stage, chance: Random) -> Tally:
    limit = int(2 ** chance.uniform(8, 15))
    ended = require_exit(bench.begin(*stage.arguments, file_limit=limit).wait(), 0, 2, 3)
    return _after_shortage(bench, stage, ended.exit_code)


def full_disk(bench: Bench, stage: Stage, chance: Random) -> Tally:
    """The project and the temporary folder must be on a `tmpfs`."""
    disk = bench.root.parent
    room = _PAGE_BYTES * int(2 ** chance.uniform(0, 6) - 1)
    _mount(disk, f"remount,size={shutil.disk_usage(disk).used + room}")
    try:
        ended = require_exit(bench.begin(*stage.arguments).wait(), 0, 2, 3)
    finally:
        _mount(disk, f"remount,size={_TMPFS_SIZE}")
    return _after_shortage(bench, stage, ended.exit_code)


def failing_server(bench: Bench, stage: Stage, chance: Random) -> Tally:
    """The server fails throughout. At no time may a failure have become a score."""
    bench.succeed(*stage.arguments)
    expected = bench.succeed("sql", _SCORED)
    bench.rewind(stage)
    model, tally = bench.model, Tally()
    model.requests.clear()
    model.failing_share, model.failures = _FAILING_SHARE, 0
    try:
        while not tally["commands"] or bench.results() != stage.after:
            assert tally["commands"] < _MOST_RESUMPTIONS, "Resuming does not end the errors."
            require_exit(bench.begin(*stage.arguments).wait(), 0, 3)
            wrong = [row for row in bench.succeed("sql", _SCORED) if row not in expected]
            assert not wrong, f"A failure of the server became a score: {wrong[0]}"
            tally["commands"] += 1
    finally:
        model.failing_share = 0
    bench.succeed("store", "check")
    return tally + Tally(requests=len(model.requests), failed=model.failures)


def at_once(bench: Bench, stage: Stage, chance: Random) -> Tally:
    """Beside the command goes the same again, a compaction, or a reader."""
    other = chance.choice([stage.arguments, ("store", "compact"), ("store", "check")])
    commands = [bench.begin(*each) for each in chance.sample([stage.arguments, other], 2)]
    ends = [command.wait() for command in commands]
    refused = [ended for ended in ends if "Another command" in ended.stderr]
    for ended in ends:
        require_exit(ended, 2 if ended in refused else 0)
    _require_undisturbed(bench, stage)
    return Tally(refused=len(refused))


@contextmanager
def tmpfs(folder: Path) -> Iterator[None]:
    _mount(folder, f"size={_TMPFS_SIZE}")
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


def _mount(folder: Path, options: str) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)


def _after_shortage(bench: Bench, stage: Stage, exit_code: int) -> Tally:
    if exit_code:
        _require_sound(bench, stage)
        bench.succeed(*stage.arguments)
    _require_undisturbed(bench, stage)
    return Tally(stopped=int(exit_code != 0))


def _require_sound(bench: Bench, stage: Stage) -> None:
    bench.succeed("store", "check")
    if stage.name == "review":
        # Decisions count once they are in reviews/. The store's copy follows in a later write.
        waiting = [candidate["id"] for candidate in bench.succeed("review")]
        assert waiting in ([], bench.candidates), "Half of the decisions were made."
    elif stage.name not in _IN_STEPS:
        assert bench.results() in (stage.before, stage.after), "Half of the work can be seen."


def _require_undisturbed(bench: Bench, stage: Stage) -> None:
    bench.succeed("store", "check")
    different = bench.results() ^ stage.after
    assert not different, f"The results differ: {sorted(different)}"
    assert not list(bench.root.glob(".evalmill/inbox/*")), "Unredacted spans are left in the inbox."
