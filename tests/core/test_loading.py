import gc
import sys

import pytest

from evalmill.core.loading import large_imports


def test_objects_are_frozen_only_after_a_block_that_imported_something(tmp_path, monkeypatch):
    (tmp_path / "made_up_library.py").write_text("TABLE = [[] for _ in range(1000)]")
    monkeypatch.syspath_prepend(tmp_path)
    gc.unfreeze()

    with large_imports():
        assert not gc.isenabled()
    assert gc.get_freeze_count() == 0
    with large_imports():
        __import__("made_up_library")
    assert gc.get_freeze_count() > 1000

    gc.unfreeze()
    del sys.modules["made_up_library"]


def test_the_collector_runs_again_after_an_import_that_failed():
    with pytest.raises(ImportError), large_imports():
        __import__("no_such_library")

    assert gc.isenabled()
