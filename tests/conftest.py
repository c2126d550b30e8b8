import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.server import Server
from tests.support.workspace import Workspace

pytest_plugins = ["tests.support.stores"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# As in the command's own process: the libraries' many objects make each collection slow.
gc.set_threshold(50_000, 20, 100)

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def workspace(tmp_path, monkeypatch, capfd):
    """An empty folder that is the working directory. `configure` makes it a project."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.delenv("EVALMILL_PROJECT", raising=False)
    return Workspace(root, capfd)


@pytest.fixture
def serve():
    """Starts loopback servers, each from a function of a request to its response."""
    servers = []

    def start(respond):
        servers.append(Server(respond))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def public_data():
    """Real logs, results and labels, which are kept outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("EVALMILL_PUBLIC_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data is missing; set EVALMILL_PUBLIC_DATA to its folder")
    return folder


@pytest.fixture
def live_model():
    """The settings of a real OpenAI-compatible model, for the opt-in live tests."""
    if not (url := os.environ.get("EVALMILL_LIVE_URL")):
        pytest.skip("set EVALMILL_LIVE_URL and EVALMILL_LIVE_MODEL to test against a real model")
    return {"api": "openai", "base_url": url, "model": os.environ["EVALMILL_LIVE_MODEL"]}
