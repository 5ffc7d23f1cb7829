"""Alice's boosted trees, trained on her own columns and outcome. Each member's never saw its own fold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scfe_core.structure.relations.onnx_and_lightgbm import load_lightgbm
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS
from scfe_joint.families.common.tree_arrays import MOST_LEAVES, Forests
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from scfe_joint.model.shares.logits_to_outputs import logit_count

_MOST_TREES = 200
_PATIENCE = 10
_MOST_ROWS, _MOST_INPUTS = 250_000, 25_000_000


def expert_rows(training: Examples, classes: int) -> tuple[Floats, Floats]:
    """As many of Alice's rows as fit in memory once encoded, and a label for each logit."""
    if training.labels is None:
        raise ValueError("only the labels' owner has experts")
    width = training.encode(training.values[:1]).shape[1]
    rows = np.arange(min(len(training), _MOST_ROWS, max(MAX_TOP_ROWS, _MOST_INPUTS // max(1, width))))
    return training.encode(training.values[rows]), training.labels(rows)[:, -logit_count(classes) :]


@dataclass(frozen=True)
class Trees:
    forests: Forests
    """For each member in turn, one for each logit."""

    @classmethod
    def fit(cls, encoded: Floats, labels: Floats, classes: int, signs: Ints, tick: Tick) -> Self:
        lightgbm = load_lightgbm()
        rows, logits = len(encoded), logit_count(classes)
        if not encoded.shape[1]:  # LightGBM needs a column, and Alice may have none
            encoded, signs = np.zeros((rows, 1)), np.zeros(1, np.int64)
        settings: dict[str, Any] = {
            "objective": "multiclass" if classes > 2 else "binary" if classes else "regression",
            "num_class": logits,
            "learning_rate": 0.12,
            "num_leaves": MOST_LEAVES if rows > 10_000 else 12 if rows > 500 else 4,
            "min_data_in_leaf": 20 if rows > 2_000 else 10,
            "lambda_l2": 1,
            "monotone_constraints": signs.tolist(),
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        targets = labels.argmax(axis=1) if classes > 2 else labels[:, 0]
        whole, forests = lightgbm.Dataset(encoded, targets, params=settings), []
        for member in range(MEMBERS):
            is_left_out = np.arange(rows) % MEMBERS == member
            seen, left_out = (
                whole.subset(np.flatnonzero(part).tolist()) for part in (~is_left_out, is_left_out)
            )
            callbacks: list[Any] = [
                lightgbm.early_stopping(_PATIENCE, verbose=False),
                lambda state, member=member: tick((member + state.iteration / _MOST_TREES) / MEMBERS),
            ]
            booster = lightgbm.train(settings, seen, _MOST_TREES, [left_out], callbacks=callbacks)
            roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
            forests += [roots[logit::logits] for logit in range(logits)]
        return cls(Forests.of(forests))

    def __call__(self, encoded: Floats, member: int) -> Floats:
        logits = len(self.forests) // MEMBERS
        return np.column_stack([self.forests(encoded, member * logits + at) for at in range(logits)])
