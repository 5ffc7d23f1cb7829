"""Each party is warned about its own columns, and the other party hears nothing of it."""

import numpy as np
import pytest

from scfe_joint.training.model_warnings import far_outside
from scfe_joint.training.train_model_and_generator import split_rows
from tests.support.rehearsals import BOBS_COLUMNS, in_threads, people, quick_rehearsal

STUDY = {"study": {"synthetic_rows": 100, "synthesizer_epochs": 1}}


def models(folder, frame, bob=BOBS_COLUMNS):
    rehearsal = quick_rehearsal(folder, frame, bob=bob, alice=STUDY)
    with in_threads(rehearsal) as alice:
        rehearsal.model = alice.prepare().model
    twin = rehearsal._twin()
    return twin.alice, twin.bob


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    frame = people()
    frame["score"] += np.random.default_rng(1).normal(0, 5, len(frame)).round(2)
    return models(tmp_path_factory.mktemp("sound"), frame)


def test_a_sound_table_gets_no_warning(sound):
    for model in sound:
        assert model.warnings == ()
        assert not any(far_outside(model.schema, row) for row in model.people.values)


def test_a_far_number_and_an_unseen_label_are_named_without_their_values(sound):
    model = sound[0]
    person = model.people.values[0].copy()
    person[[model.people.position(name) for name in ("age", "plan")]] = 470, 3
    (warning,) = far_outside(model.schema, person)
    assert "far outside the training rows in `age`, `plan`," in warning and "470" not in warning


def test_an_outcome_of_pure_chance(tmp_path, caplog):
    hers, his = models(tmp_path, people().assign(score=np.random.default_rng(1).choice(["no", "yes"], 400)))
    assert "no better than a guess" in hers.warnings[0] and his.warnings == ()
    assert hers.warnings[0] in caplog.text


def test_a_wild_outcome_is_blamed_and_a_copy_of_it_is_found_despite_that(tmp_path, caplog):
    frame = people()
    frame["refund"] = (frame["score"] ** 2).round()
    frame.loc[split_rows(400, 0)[1][0], "score"] = 1e7
    hers, his = models(tmp_path, frame, bob=["region"])
    assert len(hers.warnings) == 1 and his.warnings == ()
    assert "Outliers wreck the score: in 1 of the 80" in hers.warnings[0]
    assert "`refund` is left out, as it all but equals the outcome" in caplog.text


def test_bobs_copy_of_the_outcome_is_suspected_by_alice_and_he_is_told_nothing(tmp_path):
    frame = people().assign(score=np.random.default_rng(1).choice(["no", "yes"], 400))
    hers, his = models(
        tmp_path, frame.assign(collected=frame["score"].str.upper()), bob=["collected", "region"]
    )
    (warning,) = hers.warnings
    assert "Ask Bob" in warning and "collected" not in warning and his.warnings == ()
