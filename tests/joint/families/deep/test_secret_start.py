"""What a party can work out about a model that was hardly trained, and about its draws."""

import numpy as np
import pandas as pd
import pytest

from scfe_core.state.folder import StateFolder
from scfe_joint.families.deep import family
from scfe_joint.families.deep.family import model_layout
from scfe_joint.families.deep.plain_split_net import PlainNet
from scfe_joint.families.deep.secret_shared_split_net import SealedNet
from scfe_joint.families.deep.shares import split_net_training
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.training import draw_bobs_columns, train_model_and_generator
from scfe_mpc.engine_interface import BOTH, ClearEngine
from scfe_mpc.fixed_point import from_fixed
from tests.support.rehearsals import in_threads, people, quick_rehearsal

STILL = {"layers": [32, 16], "epochs": 1, "batch_size": 128, "learning_rate": 1e-9}
STUDY = {"network": STILL, "generator_network": STILL, "synthesizer_epochs": 1, "synthetic_rows": 300}


@pytest.fixture(scope="module", autouse=True)
def any_score_passes():
    """An untrained network may score so badly, by chance, that it counts as diverged."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(split_net_training, "LOWEST_SCORE", -(2**20))
        yield


def rehearse(folder, protection):
    study, policy = STUDY | {"protection": protection}, {"min_learning_rate": 0, "min_training": 0}
    return quick_rehearsal(folder, people(200), bob=["income"], study=study, bob_settings={"policy": policy})


@pytest.mark.parametrize("protection", ["sealed", "plain"])
def test_an_untrained_models_predictions_take_both_secrets_to_compute(tmp_path, protection):
    rehearsal = rehearse(tmp_path / "rehearsal", protection)
    with in_threads(rehearsal) as alice:
        alice.promote(alice.prepare().model)
    twin = rehearsal._twin()
    setup, rows = twin.setup, twin.alice.rows
    layout, values = model_layout(setup), twin.rows.values[rows.training]
    labels = twin.outcome.labels(rows.outcomes[rows.training], clip=True)
    examples = Examples(values, twin.schema.encode, labels.__getitem__)

    def error(states):
        """Of a copy of the training on both tables, as a share of the predictions' variance."""
        halves = zip(BOTH, states, (twin.alice, twin.bob), strict=True)
        secrets = {
            side: family.weights_secret(state, model, layout) for side, state, model in halves if state
        }
        net = (
            SealedNet(layout, ClearEngine(), None) if protection == "sealed" else PlainNet(layout, None, None)
        )
        schedule = Schedule.of(setup.preparation.network, len(values))
        net.fit(examples, schedule, family.training_stream(0, layout), secrets, lambda _: None)
        real = from_fixed(twin.outputs(values))
        return np.square(from_fixed(net.predict(examples)) - real).mean() / real.var()

    hers, his = (StateFolder(rehearsal.folder / f"{side}-state", side) for side in BOTH)
    assert error([hers, his]) < 1e-6
    least = 0.1 if protection == "sealed" else 1e-3  # in plain mode, only one row of weights is Bob's
    for states in ([hers, None], [hers, StateFolder(tmp_path / "guess", "bob")], [None, his]):
        assert error(states) > least


def test_alices_draws_repeat_in_a_resumed_model_and_in_no_other(tmp_path, monkeypatch):
    noise = []

    def draw_columns(net, engine, setup, synthetic, scores, private, tick):
        if len(synthetic.values.T) > len(setup.bob):
            noise.append(private.words(8).tolist())
        return draw_bobs_columns.draw_columns(net, engine, setup, synthetic, scores, private, tick)

    monkeypatch.setattr(train_model_and_generator, "draw_columns", draw_columns)
    rehearsal = rehearse(tmp_path, "plain")
    with in_threads(rehearsal) as alice:
        alice.promote(alice.prepare().model)
        first = rehearsal._twin()
        drawn = first.pool
        for half in (first.alice, first.bob):
            half.keep_steps(1)
        assert alice.prepare().model == first.alice.id
        assert np.array_equal(rehearsal._twin().pool, drawn, equal_nan=True)

        table = pd.read_csv(tmp_path / "bob.csv", dtype={"id": str})
        table.loc[0, "income"] += 1
        table.to_csv(tmp_path / "bob.csv", index=False)
        alice.promote(alice.prepare().model)
    second = rehearsal._twin()
    assert second.alice.manifest.inputs == first.alice.manifest.inputs
    assert not np.array_equal(second.alice.pool, first.alice.pool, equal_nan=True)
    assert noise[0] == noise[1] != noise[2]
