"""Dagster's jobs, and what starts them.

`graph` assembles a project's definitions from `jobs` and `automation` (schedules and sensors), and
workspace.yaml loads `definitions`. Commands run jobs through `launch` and `demo`, and start the UI
through `server`, or a cluster's `worker`. `history` is where Dagster keeps its own records,
and `sqlite_pool` makes writing them cheaper.
"""
