"""Imports large libraries without the garbage collector's help."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def large_imports() -> Iterator[None]:
    """What is imported in this block lasts as long as the process, so no collection visits it.

    Dagster and Great Expectations each make so many objects that searching them for garbage,
    as they load and ever after, would take longer than most of a job's steps.
    """
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:  # Freezing every time would keep all garbage for good.
            gc.freeze()
        if was_enabled:
            gc.enable()
