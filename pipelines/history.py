"""Dagster's history of a project: SQLite files in its folder or, for a cluster, Postgres."""

import os
import re
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from evalmill.assets.partitions import register_partitions
from evalmill.core.files.disk import write_atomically
from evalmill.core.loading import large_imports
from evalmill.llm.cluster import require_extra
from evalmill.llm.secrets import variable
from evalmill.llm.settings import ClusterSettings
from evalmill.project import Project

_STORAGE_VARIABLE = "EVALMILL_DAGSTER_STORAGE"

_NO_STEP_OUTPUT = {
    "module": "dagster.core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def dagster_home(project: Project) -> Path:
    home = project.state_dir / "dagster"
    settings: dict[str, Any] = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}
    if cluster := project.settings.cluster:
        require_extra()
        export_storage_url(cluster)
        home /= "cluster"
        settings["storage"] = {"postgres": {"postgres_url": {"env": _STORAGE_VARIABLE}}}
        # A worker would write its steps' output to this machine's paths.
        settings["compute_logs"] = _NO_STEP_OUTPUT
    if not (path := home / "dagster.yaml").exists():
        write_atomically(path, yaml.safe_dump(settings).encode())
    return home


def open_instance(project: Project) -> dg.DagsterInstance:
    """Open the history, with the project's agents and weeks as its partitions.

    What its steps print goes straight to the terminal. To keep a copy, Dagster would start four
    processes for each job, and the terminal would lose the last second of it.
    """
    home, overrides = dagster_home(project), {"compute_logs": _NO_STEP_OUTPUT}
    # Two processes that create Dagster's tables at once would collide.
    with project.store.lock("dagster"):
        with large_imports():  # Its storage, with Alembic.
            instance = dg.DagsterInstance.local_temp(str(home), overrides)
        register_partitions(instance, project)
    return instance


def export_storage_url(cluster: ClusterSettings) -> None:
    """Name the driver that Dagster brings, which is no longer SQLAlchemy's default."""
    url = variable(cluster.postgres_url_env)
    os.environ[_STORAGE_VARIABLE] = re.sub("^postgres(ql)?:", "postgresql+psycopg2:", url)
