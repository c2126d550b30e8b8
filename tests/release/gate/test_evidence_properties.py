"""Whatever is taken away past its allowance, and in whatever mixture, the gate does not pass."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evalmill.release.gate.gate import gate

CASES = 20
TIERS = {"ok": {"tier": "core"}, "safe": {"tier": "red_line"}}

LOSSES = {
    "error": lambda line: line | {"scores": {"ok": None, "safe": 1}},
    "lapse": lambda line: line | {"scores": {"safe": 1}, "not_applicable": ["ok"]},
    "edit": lambda line: line | {"case_hash": "edited"},
    "blank": lambda line: line | {"output": ""},
    "crash": lambda line: line | {"status": "crashed"},
    "no score": lambda line: line | {"scores": {"safe": 1}},
    "no case": lambda line: None,
    "red error": lambda line: line | {"scores": {"ok": 1, "safe": None}},
    "red lapse": lambda line: line | {"scores": {"ok": 1}, "not_applicable": ["safe"]},
    "no red score": lambda line: line | {"scores": {"ok": 1}},
}
# As the manual states them: the losses that share an allowance, and how many of 20 it lets by.
ALLOWANCES = [
    ({"error"}, 1),
    ({"error", "lapse", "edit"}, 2),
    ({"blank", "crash"}, 2),
    ({"no score", "no case", "red error", "red lapse", "no red score"}, 0),
]


def verdict(losses, added):
    whole = [
        {"case_id": f"c{n}", "case_hash": "same", "output": "yes", "metrics": TIERS}
        | {"scores": {"ok": 1, "safe": 1}}
        for n in range(CASES + added)
    ]
    left = [LOSSES[loss](line) for loss, line in zip(losses, whole, strict=False)]
    sides = {"old": whole[:CASES], "new": filter(None, left + whole[len(losses) :])}
    with TemporaryDirectory() as folder:
        for name, lines in sides.items():
            Path(folder, name).write_text("\n".join(map(json.dumps, lines)))
        return gate(None, f"{folder}/old", f"{folder}/new").verdict


@st.composite
def past_an_allowance(draw):
    kinds, allowed = draw(st.sampled_from(ALLOWANCES))
    past = st.lists(st.sampled_from(sorted(kinds)), min_size=allowed + 1, max_size=allowed + 1)
    return draw(past) + draw(st.lists(st.sampled_from(sorted(LOSSES)), max_size=2))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(past_an_allowance())
@example(["no score"] * CASES)
@example(["no red score"] * CASES)
@example(["no case"] * CASES)
def test_taking_evidence_away_past_the_allowance_never_gives_a_pass(losses):
    assert verdict(losses, added=0) != "pass"


@pytest.mark.parametrize("losses", [["error", "edit"], ["lapse", "lapse"], ["blank"]])
def test_what_is_within_the_allowances_passes(losses):
    assert verdict(losses, added=0) == "pass"


def test_added_cases_do_not_make_up_for_lost_ones():
    assert verdict([], added=100) == "pass"
    assert verdict(["error", "lapse", "edit"], added=100) != "pass"
