"""The model's held-out scores, beside those of Alice without Bob."""

import numpy as np

from scfe.evaluation.joined_model import Subject
from scfe.evaluation.measures.prediction_scores import all_scores, main_score
from scfe.evaluation.results import ModelScores
from scfe_alice.query.fall_back.predictions import outputs_alone
from scfe_alice.validation.metrics import measured_in_clear
from scfe_core.config.sections.study import Network
from scfe_core.tables.schema import Schema
from scfe_core.type_aliases import Floats, Tick
from scfe_joint.families.deep.family import model_layout
from scfe_joint.families.deep.plain import PlainNet
from scfe_joint.model.predictor import Examples
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.validation.shares.metric_sums import FEWEST
from scfe_mpc.engine import BOTH
from scfe_mpc.pseudorandom_stream import Stream


def model_scores(subject: Subject, tick: Tick) -> ModelScores:
    outcome, held_out, truth = subject.outcome, subject.held_out, subject.held_out[:, -1]
    hers = subject.twin.alice
    joint, alone = (
        subject.twin.outputs(held_out),
        outputs_alone(hers, held_out[:, : len(hers.schema.columns)], tick),
    )
    outcomes = subject.training[:, -1]
    usual = outcome.column.encode(outcomes).mean(axis=0) if outcome.classes else outcomes.mean()
    gain = main_score(outcome, truth, outcome.numbers(joint)) - main_score(
        outcome, truth, outcome.numbers(alone)
    )
    interval = gain - 1, gain + 1
    if len(truth) >= FEWEST and np.ptp(truth):
        interval = measured_in_clear(outcome, truth, joint, alone)["gain_interval"]
    return ModelScores(
        metric="auc" if outcome.classes else "r2",
        joint=all_scores(outcome, truth, outcome.numbers(joint)),
        alice_alone=all_scores(outcome, truth, outcome.numbers(alone)),
        guess=all_scores(outcome, truth, np.broadcast_to(usual, joint.shape)),
        absent_classes=outcome.absent_from(truth),
        gain=gain,
        gain_interval=interval,
    )


def train_in_clear(subject: Subject, schema: Schema, network: Network, tick: Tick) -> PlainNet:
    """A deep model's network on the same rows, with the first columns only: those of `schema`."""
    layout = model_layout(subject.setup)
    layout = layout.model_copy(
        update={
            "bob_width": schema.width - layout.alice_width,
            "columns": len(schema.columns),
            "hidden": network.layers,
        }
    )
    rows: Floats = subject.training
    labels = subject.outcome.labels(rows[:, -1], clip=True)
    net, stream = PlainNet(layout, None, None), Stream.public(subject.setup.preparation.seed, "in the clear")
    examples = Examples(rows, schema.encode, labels.__getitem__)
    net.fit(examples, Schedule.of(network, len(rows)), stream, dict.fromkeys(BOTH, stream), tick)
    return net
