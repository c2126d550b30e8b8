"""A user's project: its folder, its settings and its opened store.

`Project.open` is the entry point, and `settings` declares evalmill.yaml. `unfiltered` reads the
store for the engine, `credentials` finds the secrets to mask, `workers` shares out work, and
`spending` opens the models for work outside a run.
"""

from evalmill.project.project import PROJECT_VARIABLE, SETTINGS_FILE, Project

__all__ = ["PROJECT_VARIABLE", "SETTINGS_FILE", "Project"]
