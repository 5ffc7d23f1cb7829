"""What `prepare` tells each party under the default policy, also when a table is crafted."""

import numpy as np
import pandas as pd
import pytest

from scfe_core.config.sections.study_and_policy import Study
from scfe_core.errors import InputError, StateError
from scfe_joint.families.common import regression_generator
from scfe_joint.training import train_model_and_generator
from scfe_joint.training.train_model_and_generator import split_rows
from tests.support.records import ledger_in
from tests.support.rehearsals import TINY_DEEP, TINY_STUDY, edit_config, in_threads, people, quick_rehearsal
from tests.support.transcripts import Transcript

NO_SCORES = {"policy": {"allow_validation": False}}
DEEP = TINY_DEEP | {"network": {"layers": [8], "epochs": 15, "batch_size": 64}}


def recorded(folder, frame, study=TINY_STUDY, **options):
    rehearsal = quick_rehearsal(folder, frame, study=study, bob_settings=NO_SCORES, **options)
    transcript = Transcript()
    with in_threads(rehearsal, transcript.observers) as alice:
        return rehearsal, alice.prepare(), transcript


@pytest.mark.parametrize(
    ("study", "classes"), [(TINY_STUDY, None), pytest.param(DEEP, ["low", "high"], marks=pytest.mark.slow)]
)
def test_no_score_opens_and_bob_cannot_tell_who_has_an_outcome(tmp_path, study, classes):
    whole = people(500, classes=classes)
    lacking = whole.assign(score=whole.score.where(np.random.default_rng(0).random(500) < 0.5))
    runs = [recorded(tmp_path / name, own, study) for name, own in (("all", whole), ("half", lacking))]
    for _, prepared, transcript in runs:
        opened = {purpose for purpose in transcript.shapes("alice", "bob") if not purpose.startswith("Bob's")}
        assert opened - {"divergence"} == {"score checks"}
        assert set(transcript.shapes("bob", "alice")) == {"Alice's blinded IDs", "sample"}
        assert (prepared.score, prepared.auc) == (None, None)
        assert all(own.score is None for own in prepared.generator.values())
        assert prepared.beats_guess and prepared.beats_alice_alone
    assert runs[1][1].training_rows + runs[1][1].held_out_rows == lacking.score.notna().sum()

    def bobs_view(rehearsal, _, transcript):
        stored = rehearsal._twin().stored[1]
        frames = [frame for frame in transcript.frames["bob", "alice"] if frame.kind != "Prepare"]
        sizes = [(frame.header, len(frame.body)) for frame in frames]
        return sizes, stored.aligned, stored.trained, stored.generated, stored.rows.training.tolist()

    assert bobs_view(*runs[0]) == bobs_view(*runs[1])


def test_scores_cost_a_validation_and_training_goes_on_without_one(tmp_path):
    settings = {"policy": {"allow_validation": True, "max_validations": 1}}
    rehearsal = quick_rehearsal(tmp_path, people(150), study=TINY_STUDY, bob_settings=settings)
    transcript = Transcript()
    with in_threads(rehearsal, transcript.observers) as alice:
        first, kept, second = alice.prepare(), alice.prepare(), alice.prepare(fresh=True)
    assert first.score > 0.5 and kept.score == first.score and first.generator["income"].score is not None
    assert second.score is None and second.beats_guess
    assert "score" not in transcript.shapes("bob", "alice")
    actions = [entry.action for entry in ledger_in(tmp_path / "bob-state").stream()]
    assert actions == ["prepare", "validate", "prepare"]


def test_a_model_no_better_than_a_guess_is_promoted_only_by_name(tmp_path, caplog):
    frame = people(300).assign(score=np.random.default_rng(1).choice(["no", "yes"], 300, p=[0.9, 0.1]))
    with in_threads(quick_rehearsal(tmp_path, frame, study=TINY_STUDY, bob_settings=NO_SCORES)) as alice:
        prepared = alice.prepare()
        assert prepared.beats_guess is False and f"promote CONFIG {prepared.model}" in caplog.text
        with pytest.raises(StateError, match="no current model"):
            alice.predict("0001")
        assert alice.promote(prepared.model).is_current


def test_columns_of_noise_do_not_beat_alice_alone(tmp_path):
    frame = people(600).assign(noise=np.random.default_rng(1).normal(size=600).round(3))
    _, prepared, _ = recorded(tmp_path, frame, bob=["noise"])
    assert (prepared.beats_guess, prepared.beats_alice_alone) == (True, False)


def test_alice_holds_bobs_min_overlap_against_the_people_with_an_outcome(tmp_path):
    frame = people(200)
    frame.loc[80:, "score"] = np.nan
    with pytest.raises(InputError, match="80 people in both tables have an outcome"):
        recorded(tmp_path, frame)


def test_alice_refuses_a_table_of_bobs_beyond_her_limit(tmp_path):
    rehearsal = quick_rehearsal(tmp_path, people(150), study=TINY_STUDY)
    guesses = pd.DataFrame({"id": [f"guess-{number}" for number in range(10_000)]})
    pd.concat([pd.read_csv(tmp_path / "bob.csv", dtype=str), guesses]).to_csv(
        tmp_path / "bob.csv", index=False
    )
    edit_config(rehearsal, "alice", max_peer_rows=None)
    with in_threads(rehearsal) as alice, pytest.raises(InputError, match="`max_peer_rows` allows 10,000"):
        alice.prepare()


def crafted_pairs(outcomes, columns=20):
    """Each column of Bob's is blank but for two people, of whom he knows the first one's outcome."""
    rows, training = len(outcomes), split_rows(len(outcomes), 0)[0]
    frame = pd.DataFrame({"id": [f"{number:04d}" for number in range(rows)], "score": outcomes})
    pairs = training[: 2 * columns].reshape(-1, 2)
    for at, pair in enumerate(pairs):
        frame.loc[pair, f"pair{at}"] = [0.5, 1.5]
    return frame, pairs


def draws_at_bob(folder, frame, monkeypatch):
    seen, to_cells = [], train_model_and_generator.to_cells
    with monkeypatch.context() as patch:
        patch.setattr(
            train_model_and_generator,
            "to_cells",
            lambda own, draws, *a, **k: seen.append(draws) or to_cells(own, draws, *a, **k),
        )
        study = TINY_STUDY | {"generator": "sample", "synthetic_rows": 2000}
        recorded(folder, frame, study, bob=[name for name in frame if name.startswith("pair")])
    return np.array([draws[0] for draws in seen])


def test_a_column_of_two_people_is_not_magnified_in_the_draws(tmp_path, monkeypatch):
    """Unbounded, a pair with different outcomes gave draws of a clearly larger variance."""
    outcomes = np.random.default_rng(0).choice(["no", "yes"], 200)
    frame, pairs = crafted_pairs(outcomes)
    variances = draws_at_bob(tmp_path, frame, monkeypatch).var(axis=1)
    differs = outcomes[pairs[:, 0]] != outcomes[pairs[:, 1]]
    assert abs(variances[differs].mean() - variances[~differs].mean()) < 0.04


def test_by_default_the_generator_gets_nothing_of_alices(tmp_path, monkeypatch):
    entered, features = [], regression_generator._AliceFeatures.__call__
    monkeypatch.setattr(
        regression_generator._AliceFeatures,
        "__call__",
        lambda *a: entered.append(features(*a)) or entered[-1],
    )
    rehearsal, _, _ = recorded(tmp_path, people(150), TINY_STUDY | {"generator": Study().generator})
    assert len(entered) == 3 and not any(own.any() for own in entered)
    assert rehearsal.synthetic().groupby("region").visits.mean().idxmax() == "north"
