"""Scores of predictions on the held-out people: the model's, and those of Alice without Bob."""

import numpy as np
from sklearn.metrics import r2_score

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.result_types import ModelScores, Scores
from scfe_alice.query.fall_back.predictions import outputs_alone
from scfe_alice.validation.metrics import measured_in_clear
from scfe_core.statistics.auc import weighted_auc
from scfe_core.type_aliases import Floats, Tick
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.validation.shares.metric_sums import FEWEST


def model_scores(joined: JoinedModel, tick: Tick) -> ModelScores:
    outcome, held_out, truth = joined.outcome, joined.held_out, joined.held_out[:, -1]
    joint = joined.twin.outputs(held_out)
    alone = outputs_alone(joined.twin.alice, held_out[:, : len(joined.setup.alice)], tick)
    outcomes = joined.training[:, -1]
    usual = outcome.column.encode(outcomes).mean(axis=0) if outcome.classes else outcomes.mean()
    with_bob, without = outcome.numbers(joint), outcome.numbers(alone)
    gain = main_score(outcome, truth, with_bob) - main_score(outcome, truth, without)
    interval = gain - 1, gain + 1
    if len(truth) >= FEWEST and np.ptp(truth):
        interval = measured_in_clear(outcome, truth, joint, alone)["gain_interval"]
    return ModelScores(
        metric="auc" if outcome.classes else "r2",
        joint=all_scores(outcome, truth, with_bob),
        alice_alone=all_scores(outcome, truth, without),
        guess=all_scores(outcome, truth, np.broadcast_to(usual, joint.shape)),
        absent_classes=outcome.absent_from(truth),
        gain=gain,
        gain_interval=interval,
    )


def main_score(outcome: Outcome, truth: Floats, numbers: Floats) -> float:
    """R² for a number, and AUC for classes, from `Outcome.numbers`. Rows of one class give one half."""
    if not outcome.classes:
        return float(r2_score(truth, numbers[:, 0]))
    auc = weighted_auc(truth, numbers)
    return 0.5 if auc is None else auc


def all_scores(outcome: Outcome, truth: Floats, numbers: Floats) -> Scores:
    if outcome.classes:
        return {
            "auc": weighted_auc(truth, numbers),
            "accuracy": float(np.mean(numbers.argmax(axis=1) == truth)),
        }
    errors = np.abs(numbers[:, 0] - truth)
    return {
        "r2": main_score(outcome, truth, numbers),
        "mae": float(errors.mean()),
        "rmse": float(np.sqrt(np.mean(errors**2))),
    }
