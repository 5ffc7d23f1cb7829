"""What the second release has stored opens in every later one, and gives the same answers.

The folder `state-2` holds both parties' state, made from generated data: a wide model with an effect, a
stored answer, a code, a copy of Bob's directory, an entered goal and an erased person. It was made by
`python -m tests.release.test_stored_state_2`. Never remake it.
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

import scfe
from scfe_core.errors import InputError
from tests.release.test_stored_state import ONCE_FREE, OPTIONS, STATES, VARYING, holds
from tests.support.rehearsals import TINY_STUDY, edit_config, in_threads, people, quick_rehearsal

STORED = Path(__file__).with_name("state-2")
OUTCOMES = {"number": (None, "185.."), "classes": (["low", "high"], "high:0.6..")}
PERSON, ERASED = "0005", "0007"


def rehearsal_for(folder, outcome):
    classes, goal = OUTCOMES[outcome]
    alice = {"decision": {"goal": goal, "met": "Yes", "unmet": "No"}, "columns": ONCE_FREE}
    bob = {} if classes else {"columns": {"income": {"effect": "raises"}}}
    frame = people(200, classes=classes)
    return quick_rehearsal(folder, frame, study=TINY_STUDY, alice=alice, bob_settings=bob)


def answers(rehearsal):
    """Without the options of `sparse`, which may improve from one release to the next."""

    def fields(results, without=frozenset()):
        return [own.model_dump(mode="json", exclude=VARYING | {"rows_as_of"} | without) for own in results]

    with in_threads(rehearsal) as alice:
        found = {
            "live": fields(alice.predict([PERSON, "0004"], live=True)),
            "pool": fields(alice.explain(PERSON, k=3, candidates="pool")),
            "sparse": fields(alice.explain(PERSON, k=3), OPTIONS),
            "attribute": fields(alice.attribute(PERSON)),
            "validate": alice.validate().joint,
            "models": fields(alice.models()),
        }
    edit_config(rehearsal, "bob", policy={"release": "decision"})
    with in_threads(rehearsal) as alice:
        found["decisions"] = [own.goal_met for own in alice.predict([f"00{at}" for at in range(10, 30)])]
    return found | {"code": scfe.person_code(rehearsal.config("bob"), PERSON)}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_stored_state_opens_and_answers_as_before(tmp_path, outcome):
    rehearsal = rehearsal_for(tmp_path, outcome)
    for name in STATES:
        shutil.copytree(STORED / outcome / name, tmp_path / name)
    assert scfe.access(rehearsal.config("bob"), PERSON).answers
    expected = json.loads((STORED / outcome / "answers.json").read_text())
    found = answers(rehearsal)
    # That release took the AUC over bins of the score. It is exact now.
    assert found.pop("validate") == pytest.approx(expected.pop("validate"), abs=0.01)
    assert expected["pool"][0]["counterfactuals"] and holds(found, expected)
    with in_threads(rehearsal) as alice:
        assert alice.refresh().aligned == 199
        with pytest.raises(InputError):
            alice.predict(ERASED)


if __name__ == "__main__":
    for outcome in OUTCOMES:
        (STORED / outcome).mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            rehearsal = rehearsal_for(Path(scratch), outcome)
            with in_threads(rehearsal) as alice:
                alice.prepare()
            for role in ("alice", "bob"):
                scfe.erase(rehearsal.config(role), ERASED)
            (STORED / outcome / "answers.json").write_text(json.dumps(answers(rehearsal), indent=1) + "\n")
            for name in STATES:
                shutil.copytree(
                    Path(scratch, name), STORED / outcome / name, ignore=shutil.ignore_patterns("lock")
                )
