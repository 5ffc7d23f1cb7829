"""What the first release has stored opens in every later one, and gives the same answers.

The folder `state-1` holds both parties' state, made from generated data. Never remake it.
"""

import json
import shutil
from pathlib import Path

import pytest

import scfe
from scfe_core.state.folder import STATE_VERSION
from tests.support.records import ledger_in
from tests.support.rehearsals import in_threads, people, quick_rehearsal

HERE = Path(__file__).parent
STATES = ("alice-state", "bob-state")
QUESTIONS = {"sealed": ("+3%..+9%", None), "plain": ("high:0.6..", ["low", "mid", "high"])}
OPTIONS = {"counterfactuals", "summary", "reason"}
SPARSE = HERE / "sparse-options.json"
ONCE_FREE = {"age": {"change": "any"}, "joined": {"change": "any"}}
"""Earlier releases' pool changed an age and a date unasked. The changelog says to declare them for that."""
VARYING = {"request", "seconds", "traffic"}


def rehearsal_for(folder, protection):
    study = {"protection": protection, "synthetic_rows": 100}
    return quick_rehearsal(folder, people(150, classes=QUESTIONS[protection][1]), study=study)


def answers(alice, protection):
    goal = QUESTIONS[protection][0]
    explained = alice.explain("0004", goal, k=4) + alice.explain(
        "0004", goal, k=4, candidates="pool", constraints=ONCE_FREE
    )
    return [
        result.model_dump(mode="json", exclude=VARYING) for result in (*explained, *alice.attribute("0004"))
    ]


def holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected)


def versions(folder):
    return {json.loads((folder / name / "state.json").read_text())["version"] for name in STATES}


@pytest.mark.parametrize("protection", QUESTIONS)
def test_a_stored_model_opens_and_explains_as_before(tmp_path, protection):
    stored, rehearsal = HERE / "state-1" / protection, rehearsal_for(tmp_path, protection)
    for name in STATES:
        shutil.copytree(stored / name, tmp_path / name)
    expected = json.loads((stored / "answers.json").read_text())
    prepared, explained, *_ = ledger_in(tmp_path / "bob-state").entries()
    assert (prepared.action, explained.action, explained.id) == ("prepare", "explain", "0004")
    held = scfe.access(rehearsal.config("bob"), "0004").answers
    assert [len(own["options"]) for own in held if own["request"] == explained.request] == [4]
    with in_threads(rehearsal) as alice:
        sparse, *others = answers(alice, protection)
        assert holds(others, expected[1:])
        # The options of `sparse` may improve from one release to the next.
        assert holds(sparse, {name: own for name, own in expected[0].items() if name not in OPTIONS})
        assert holds(sparse["counterfactuals"], json.loads(SPARSE.read_text())[f"1 {protection}"])
        assert alice.refresh().aligned == 150
        assert versions(tmp_path) == {STATE_VERSION}
    assert len(rehearsal.synthetic()) == 100
    assert scfe.erase(rehearsal.config("bob"), "0004").answers >= len(held)  # with those of this test
    assert not scfe.access(rehearsal.config("bob"), "0004").answers
