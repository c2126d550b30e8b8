"""The commands that a new user starts with: `init`, `demo` and `ui`."""

import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evalmill.cli.gate import show_gate
from evalmill.cli.output import AsJson, emit, note, say
from evalmill.core.errors import Untrustworthy
from evalmill.core.i18n import msg, translate
from evalmill.core.loading import large_imports
from evalmill.core.wording import count

if TYPE_CHECKING:
    from evalmill.pipelines.launch import DailyReport
    from evalmill.project import Project


def demo_command(
    folder: Annotated[Path | None, typer.Argument(help="By default, evalmill-demo.")] = None,
    model: Annotated[
        str | None, typer.Option(help="An OpenAI-compatible model, to synthesize and judge too.")
    ] = None,
    base_url: Annotated[
        str, typer.Option(envvar="OPENAI_BASE_URL", help="Where that model is served.")
    ] = "http://127.0.0.1:11434/v1",
    api_key_env: Annotated[str | None, typer.Option(help="The variable with its key.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the whole loop on an example: a support agent whose second version has a bug."""
    with large_imports():
        from evalmill.app.scaffold import DEMO_FOLDER
        from evalmill.assets.partitions import this_week
        from evalmill.pipelines.demo import AGENT, Demo
        from evalmill.pipelines.launch import launch
        from evalmill.release.alerts.regression import gate_alerts

    folder = folder or DEMO_FOLDER
    served = {"model": model, "base_url": base_url, "api_key_env": api_key_env}
    demo = Demo(folder, served if model else None)
    project = demo.deploy("v1")

    note("1. Version 2 is tried on some made-up customers. The weekly job mines its logs.")
    demo.serve_customers()
    weekly = launch(project, "refresh_dataset", this_week(project)).assets
    note(
        f"   {count(weekly['conversations']['rows'], 'conversation')}, "
        f"{count(weekly['mined_candidates']['rows'], 'mined candidate')}, "
        f"{weekly['synthesized_cases']['rows']} synthesized."
    )
    skipped = [] if model else ["synthesis", "judges"]
    if skipped:
        note("   Synthesis and judging are skipped: they need a model. Give one with --model.")

    note("2. The example's recorded review decisions say what should have happened.")
    for outcome in demo.review(project):
        note(f"   {outcome.id}: {outcome.status}")

    note("3. The daily jobs run version 1, which is the baseline.")
    _run_daily(project)

    note("4. Version 2 is deployed to everyone, and the daily job runs again.\n")
    project = demo.deploy("v2")
    result = _run_daily(project, AGENT).gates[0]
    message = "\n\n".join(alert.text for alert in gate_alerts(project, result))

    def show() -> None:
        show_gate(result)
        say(f"\nThe Slack message:\n\n{indent(message, '  │ ', lambda _: True)}")
        say(f"\nTo explore: cd {folder}, then `evalmill ui` or `evalmill gate v1 v2`.")

    extras = {"slack_message": message, "skipped": skipped, "project": project.root}
    emit(vars(result) | extras, as_json, show)


def _run_daily(project: "Project", *agents: str) -> "DailyReport":
    from evalmill.pipelines.launch import run_daily

    report = run_daily(project, agents)
    if report.failures:
        raise report.failures[0]
    for result in report.gates:
        if not result.baseline.run_id:
            raise Untrustworthy(result.findings[0].message)
    return report


def init_command(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    template: Annotated[
        str, typer.Option(help="`starter`, or `safety` for adversarial cases.")
    ] = "starter",
    language: Annotated[
        Literal["en", "zh"], typer.Option(help="zh writes the starter in Chinese.")
    ] = "en",
    as_json: AsJson = False,
) -> None:
    """Write a starter project that runs as it is."""
    from evalmill.app.scaffold import create_project
    from evalmill.project import Project

    files = create_project(folder, template if language == "en" else f"{template}-{language}")
    settings = Project.open(folder).settings
    next_step = msg("Next, in that folder: evalmill run {agent}", agent=next(iter(settings.agents)))

    def show() -> None:
        for name in files:
            say(translate(msg("Wrote {file}", file=folder / name), settings.language))
        say("", translate(next_step, settings.language))

    emit({"folder": folder.resolve(), "files": files}, as_json, show)


def ui_command(
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token in EVALMILL_UI_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default, web.port. 0 is any free one.")
    ] = None,
    dagster: Annotated[
        bool, typer.Option(help="Also start the Dagster UI and its schedules.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Serve the dashboard and review app, and the Dagster UI, until stopped."""
    from evalmill.app.web.server import (
        address_of,
        announced,
        build_models,
        guard_for,
        listen,
        web_server,
    )
    from evalmill.app.web.visit import Site
    from evalmill.logs.inbox import clear_unfinished
    from evalmill.project import Project

    project = Project.open()
    guard = guard_for(project, host)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        port = project.settings.web.port if port is None else port
        listener = running.enter_context(listen(host, port))
        clear_unfinished(project)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, signal.default_int_handler)
        url, dagster_url = address_of(listener), None
        running.enter_context(announced(project, url))
        if dagster:
            from evalmill.pipelines.server import dagster_ui

            dagster_url = running.enter_context(dagster_ui(project, url))
        build_models(project)

        def show() -> None:
            say(f"evalmill  {url}")
            if dagster_url:
                say(f"Dagster   {dagster_url} (it takes a few seconds to start)")
            say(msg("Press Ctrl-C to stop."))

        emit({"url": url, "dagster_url": dagster_url}, as_json, show)
        web_server(Site(project.root, guard, dagster_url)).run([listener])
