"""What a whole process cost, by the operating system's account."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

_MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class Failed(Exception):
    """A process did not do its work, so its time would mean nothing."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def wait_for_cost(process: subprocess.Popen, started: float) -> Cost:
    """Wait for its end, and set its `returncode`. `started` is from `time.perf_counter`."""
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MAXRSS_PER_MEGABYTE)
