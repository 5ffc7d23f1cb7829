"""The wide model between real nodes, against its clear twin and against what the table is known to hold."""

import contextlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from scfe import Alice, InputError, PeerError, Rehearsal
from scfe_core.config.sections.study_and_policy import Study
from scfe_core.state.folder import StateFolder
from scfe_joint.data.own_table import read_own_table
from scfe_joint.families.family_by_name import family_named
from scfe_joint.model.monotonicity_rules import kept_effects
from scripts.benchmarks.clear import train
from tests.support.rehearsals import BOBS_COLUMNS, edit_config, in_threads, people

CASES = Path(__file__).parents[3] / "cases"
STUDY = {"synthesizer_epochs": 2, "synthetic_rows": 400}
PLANS = ["basic", "plus", "pro"]


def wide_rehearsal(folder, frame, bob=BOBS_COLUMNS, hers=None, his=None, study=None):
    return Rehearsal.from_frame(
        folder,
        frame,
        target="score",
        bob=bob,
        id="id",
        alice_settings={"study": STUDY | (study or {})} | (hers or {}),
        bob_settings={"policy": {"min_overlap": 30}} | (his or {}),
    )


@pytest.mark.parametrize(
    ("study", "model"),
    [
        ({}, "wide"),
        ({"protection": "sealed"}, "wide"),
        ({"protection": "plain"}, "deep"),
        ({"network": {}}, "deep"),
        ({"generator_network": {"epochs": 3}}, "deep"),
        ({"model": "deep"}, "deep"),
    ],
)
def test_a_study_of_the_first_release_that_shapes_a_network_still_gets_it(study, model):
    assert Study(**study).preparation.model == model


@pytest.mark.parametrize("study", [{"protection": "plain"}, {"network": {"epochs": 3}}])
def test_wide_refuses_what_only_deep_has(study):
    with pytest.raises(ValidationError, match="goes with `model: deep`"):
        Study(model="wide", **study)


@pytest.mark.parametrize("classes", [None, ["low", "mid", "top"]])
def test_it_gains_from_bob_and_equals_its_twin(tmp_path, classes):
    frame = people(500, classes=classes)
    study = {"generator": "regress" if classes else "sample", "synthesizer_epochs": 25}
    rehearsal = wide_rehearsal(tmp_path, frame, study=study)
    with in_threads(rehearsal) as alice:
        prepared = alice.prepare()
        predictions = alice.predict(list(frame.id[:20]))
        (attribution,) = alice.attribute(frame.id[0])
        assert alice.prepare().steps == {}
    assert prepared.kind == "wide"
    assert (prepared.auc or prepared.score) > max(0.93, prepared.alice_alone + 0.03)
    assert [own.prediction for own in predictions] == rehearsal.predict(frame[:20]).tolist()
    twin = rehearsal._twin()
    rngs = {
        side: StateFolder(tmp_path / f"{side}-state", side).rng("bottom", own.manifest.inputs)
        for side, own in (("alice", twin.alice), ("bob", twin.bob))
    }
    in_the_clear = train(rehearsal, 0, rngs).outputs
    assert in_the_clear.tolist() == twin.outputs(twin.rows.values[twin.alice.rows.held_out]).tolist()
    assert abs(attribution.values["joined"]) < abs(attribution.peer_total)
    synthetic = rehearsal.synthetic()
    assert synthetic.age.corr(synthetic.income) > 0.5
    assert synthetic.visits[synthetic.region == "north"].mean() > synthetic.visits.mean() + 1.5


def test_an_effect_holds_at_either_party_even_against_the_data(tmp_path):
    frame = people(400, classes=["zbad", "good"])
    frame["score"] = frame.score.where(frame.rooms != 4, "zbad")
    hers = {"rooms": {"effect": "raises"}, "plan": {"effect": "lowers", "order": PLANS}}
    his = {"income": {"effect": "raises"}, "visits": {"effect": "lowers"}}
    rehearsal = wide_rehearsal(tmp_path, frame, hers={"columns": hers}, his={"columns": his})
    with in_threads(rehearsal) as alice, pytest.raises(InputError, match="favourable"):
        alice.prepare()
    edit_config(rehearsal, "alice", columns={name: {} for name in hers})
    with in_threads(rehearsal) as alice, pytest.raises(PeerError, match="favourable"):
        alice.prepare()
    edit_config(rehearsal, "alice", columns=hers, data={"favourable": "Good"})
    with in_threads(rehearsal) as alice:
        assert alice.prepare().auc > 0.8

    def steps(name, values):
        rows = pd.concat([frame[:60].assign(**{name: value}) for value in values], ignore_index=True)
        return np.diff(rehearsal.probabilities(rows)["good"].to_numpy().reshape(len(values), -1), axis=0)

    rounding = 2e-4
    for name, values in (("rooms", range(1, 9)), ("income", np.arange(20, 100, 4))):
        assert steps(name, values).min() > -rounding
        assert steps(name, values).max() > 0.02
    assert steps("plan", PLANS).max() < rounding
    assert steps("visits", range(15)).max() < rounding


@pytest.mark.parametrize(
    ("classes", "hers", "cause"),
    [
        (["a", "b", "c"], {"columns": {"age": {"effect": "raises"}}}, "3 classes"),
        (None, {"columns": {"plan": {"effect": "raises"}}}, "without an `order`"),
        (["a", "b"], {"data": {"favourable": "c"}}, "names no class"),
        (None, {"data": {"favourable": "high"}}, "names no class"),
    ],
)
def test_an_effect_without_a_meaning_is_refused_before_anyone_is_called(tmp_path, classes, hers, cause):
    rehearsal = wide_rehearsal(tmp_path, people(60, classes=classes), hers=hers)
    with pytest.raises(InputError, match=cause):
        Alice(rehearsal.config("alice"), progress=False).prepare()


def test_alice_may_hold_the_outcome_alone(tmp_path):
    tables = (CASES / f"label-only-{side}.csv" for side in ("alice", "bob"))
    rehearsal = Rehearsal.create(tmp_path, *tables, id="id", target="ok", alice_settings={"study": STUDY})
    with in_threads(rehearsal) as alice:
        prepared = alice.prepare()
        (attribution,) = alice.attribute("0")
        assert alice.refresh().aligned == prepared.aligned
    assert prepared.auc > 0.7
    assert prepared.alice_alone == 0.5
    assert attribution.values == {}


def test_the_smallest_table_with_wild_and_repeated_columns_overflows_nothing(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.standard_cauchy((2, 38)) ** 3
    copies = {f"{name}{copy}": values for name, values in (("x", x), ("y", y)) for copy in range(12)}
    frame = pd.DataFrame({"id": range(38), "score": np.arcsinh(x) + 2 * np.arcsinh(y), **copies})
    rehearsal = wide_rehearsal(tmp_path, frame, bob=[name for name in copies if name[0] == "y"])
    with in_threads(rehearsal) as alice:
        assert alice.prepare().score > 0
    far = rehearsal.predict(frame.assign(x0=1e30, x1=-1e30, y0=-1e30, y1=1e30))
    assert np.abs(far).max() < 3 * frame.score.abs().max()


def test_a_prediction_loads_no_library_that_only_training_needs(tmp_path):
    rehearsal = wide_rehearsal(tmp_path, people(60))
    program = (
        "import sys, scfe; scfe.Alice(sys.argv[1], progress=False).predict('0001'); "
        "print(*{'lightgbm', 'pandas', 'scipy', 'sklearn', 'torch'} & set(sys.modules))"
    )
    with in_threads(rehearsal) as alice:
        alice.prepare()
        line = [sys.executable, "-c", program, rehearsal.config("alice")]
        assert subprocess.run(line, capture_output=True, text=True, timeout=60, check=True).stdout == "\n"


@pytest.mark.slow
def test_an_interrupted_prepare_resumes_and_ends_as_a_whole_one_does(tmp_path):
    @contextlib.contextmanager
    def interrupting(step):
        if step == "generate":
            raise KeyboardInterrupt
        yield lambda _: None

    rehearsal = wide_rehearsal(tmp_path, people(60))
    with in_threads(rehearsal) as alice:
        with (
            Alice(rehearsal.config("alice"), progress=interrupting) as first,
            pytest.raises(KeyboardInterrupt),
        ):
            first.prepare()
        assert not {"align", "train"} & set(alice.prepare().steps)
        resumed = rehearsal.predict(people(60))
        alice.prepare(fresh=True)
    assert rehearsal.predict(people(60)).tolist() == resumed.tolist()


def test_deep_warns_that_it_cannot_keep_an_effect(tmp_path, caplog):
    hers = {"columns": {"age": {"effect": "raises"}}}
    config = Alice(
        wide_rehearsal(tmp_path, people(60), hers=hers, study={"model": "deep"}).config("alice")
    ).config
    assert (
        kept_effects(
            config, read_own_table(config).table, is_supported=family_named(config.study.model).keeps_effects
        )
        == []
    )
    assert "cannot keep an `effect`" in caplog.text
