"""Scores of predictions, in the layout of `Outcome.numbers`: one column, or one for each class."""

import numpy as np
from sklearn.metrics import r2_score

from scfe.evaluation.results import Scores
from scfe_core.statistics.auc import weighted_auc
from scfe_core.type_aliases import Floats
from scfe_joint.model.outcome import Outcome


def main_score(outcome: Outcome, truth: Floats, numbers: Floats) -> float:
    """R² for a number, and AUC for classes. Rows of one class give one half."""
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
