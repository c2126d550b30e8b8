"""What is timed. Words in braces are ids that the project's builder returned."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """`before` is run untimed, and `removed` deleted, to give the command something to do."""

    line: str
    before: tuple[str, ...] = ()
    removed: str = ""
    has_new_logs: bool = False
    has_spans: bool = False
    is_unredacted: bool = False
    typed: str = ""
    exit_codes: tuple[int, ...] = (0,)
    note: str = ""

    @property
    def name(self) -> str:
        return f"`evalmill {self.line}`" + (f" ({self.note})" if self.note else "")


@dataclass(frozen=True)
class Job:
    job: str
    partition: str = ""
    has_new_logs: bool = False

    @property
    def name(self) -> str:
        return f"job `{self.job}`"


@dataclass(frozen=True)
class Page:
    """With a form, this is a POST of it, together with the hidden fields that the page has."""

    route: str
    query: str = ""
    form: str = ""

    @property
    def name(self) -> str:
        return f"{'action' if self.form else 'page'} `{self.route}`"


@dataclass(frozen=True)
class Receiver:
    """As many spans as the project has conversations are sent to the app, in batches."""

    name: str = "receiver `/v1/traces`"


Row = Command | Job | Page | Receiver

_EDITS = "--reference 'taken care of' --yes"
_A_SEVENTH = "--tag returning-customer"

ROWS: tuple[Row, ...] = (
    Command("--help"),
    Command("init new"),
    Command("demo new"),
    Command("ui --no-dagster --port 0 --json", note="until it has an address"),
    Command("refresh", has_new_logs=True, note="a new day of logs"),
    Command("evaluate", has_new_logs=True, note="a new day of logs"),
    Command("ingest", removed=".evalmill", note="all logs"),
    Command("ingest", has_new_logs=True, note="a new day of logs"),
    Receiver(),
    Command("ingest", has_spans=True, note="the receiver's inbox"),
    Command("mine --more"),
    Command("kinds list"),
    Command("kinds show {kind}"),
    Command("kinds propose"),
    Command("kinds create Rude"),
    Command("kinds rename {kind} Rude"),
    Command("kinds merge {kind} {other_kind}"),
    Command("kinds mark {kind} fixed"),
    Command("kinds assign {kind} {failure}"),
    Command("kinds metric {kind}"),
    Command("incident {conversation} --note wrong"),
    Command("transcripts given/transcripts"),
    Command("cases check"),
    Command("cases list"),
    Command("cases show {case}"),
    Command("cases import given/goldens.jsonl"),
    Command("cases export out.xlsx"),
    Command("cases publish", before=("review approve {waiting} " + _EDITS,)),
    Command("cases versions"),
    Command("cases diff {good} current"),
    Command("cases coverage"),
    Command("cases split"),
    Command("cases rotate"),
    Command("cases openings"),
    Command("cases gap"),
    Command("cases leaks"),
    Command("synthesize"),
    Command("review list"),
    Command("review show {waiting}"),
    Command("review edit {waiting} --tag refund"),
    Command("review try {waiting} --reference done --agent reworded"),
    Command("review approve {waiting} " + _EDITS),
    Command("review reject {waiting}"),
    Command("review undo {rejected}"),
    Command("review export out.xlsx"),
    Command("review import given/decisions.csv"),
    Command("review stats"),
    Command("run reworded"),
    Command(f"run openai_agents {_A_SEVENTH}"),
    Command(f"run langgraph {_A_SEVENTH}"),
    Command(f"run pydantic_ai {_A_SEVENTH}"),
    Command(f"run desk {_A_SEVENTH}", note="simulated tools"),
    Command("score {good}"),
    Command("score --production"),
    Command("report"),
    Command("report {bad} --case {case}"),
    Command("report {bad} --html out.html"),
    Command("export {good} out.jsonl"),
    Command("satisfaction"),
    Command("sql 'from daily_trend'"),
    Command("gate {good} {bad}", exit_codes=(1,)),
    Command("gate baseline support"),
    Command("baseline promote {good} --trials 1"),
    Command("baseline show"),
    Command("baseline export support out.jsonl"),
    Command("compare {good} {bad}"),
    Command("prefer {good} {bad} --criterion helpful --model big"),
    Command("label sample {bad}"),
    Command("label release"),
    Command("label list"),
    Command("label show {item}"),
    Command("label start", typed="pass\nquit\n"),
    Command("label add {item} pass"),
    Command("label undo"),
    Command("label export out.xlsx"),
    Command("label import given/labels.csv"),
    Command("agreement given/votes.csv --judge big"),
    Command("calibrate"),
    Command("judge status"),
    Command("judge probe helpful"),
    Command("judge improve helpful"),
    Command("judge export helpful out.jsonl"),
    # A small project has too few labels for a light judge to pass.
    Command("judge check helpful light", exit_codes=(0, 3)),
    Command("judge train helpful", exit_codes=(0, 3)),
    Command("store check"),
    Command("store repair"),
    Command("store compact"),
    Command("store prune --older-than 14d"),
    Command("store erase {conversation}"),
    Command("store redact", is_unredacted=True),
    Job("refresh_dataset", "{week}", has_new_logs=True),
    Job("publish_dataset"),
    Job("evaluate_agent", "support"),
    Job("watch_production", has_new_logs=True),
    Page("/"),
    Page("/failures"),
    Page("/failures/kind", "id={kind}"),
    Page("/cost"),
    Page("/runs"),
    Page("/runs/{run}"),
    Page("/runs/{run}/failures", "metric=right_answer"),
    Page("/runs/{run}/case", "id={case}"),
    Page("/conversation", "id={conversation}"),
    Page("/conversations"),
    Page("/gates"),
    Page("/gates/{gate}"),
    Page("/compare", "a={good}&b={bad}"),
    Page("/judges"),
    Page("/dataset"),
    Page("/production"),
    Page("/review"),
    Page("/review/list"),
    Page("/label"),
    Page("/label/list"),
    Page("/failures/kind", "id={kind}", form="action=fixed&reviewer=reviewer-a"),
    Page("/review", form="action=reject&reviewer=reviewer-a"),
    Page("/label", form="label=pass&reviewer=reviewer-a"),
)
