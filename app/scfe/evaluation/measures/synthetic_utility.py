"""Train on synthetic rows, test on real ones, with the paper's learner: a default SVM on scaled columns."""

import math

import numpy as np
from sklearn.model_selection import KFold
from sklearn.svm import SVC, SVR

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.prediction_scores import all_scores, main_score
from scfe.evaluation.result_types import Usefulness
from scfe_core.type_aliases import Floats

FOLDS = 5
_KERNEL_WORK = 6e9
"""A fit costs about rows² times width. This bound admits the whole of the paper's table."""
_NARROWEST = 14
_VALIDATED_SHARE_OF_MOST = 0.2


def usefulness(joined: JoinedModel, rows: Floats) -> Usefulness:
    most = int(math.sqrt(_KERNEL_WORK / max(_NARROWEST, joined.twin.schema.width)))
    outcome, held_out = joined.outcome, joined.held_out
    rows, sample = rows[:most], rows[: int(_VALIDATED_SHARE_OF_MOST * most)]
    folds = [
        main_score(outcome, sample[test, -1], _predictions(joined, sample[train], sample[test]))
        for train, test in KFold(FOLDS).split(sample)
    ]
    return Usefulness(
        rows=len(rows),
        cross_validation=np.mean(folds),
        cross_validation_spread=np.std(folds),
        held_out=all_scores(outcome, held_out[:, -1], _predictions(joined, rows, held_out)),
    )


def _predictions(joined: JoinedModel, training: Floats, tested: Floats) -> Floats:
    outcome, labels = joined.outcome, training[:, -1]
    known, asked = joined.scaled(training), joined.scaled(tested)
    if not outcome.classes:
        span = outcome.high - outcome.low
        fractions: Floats = SVR().fit(known, (labels - outcome.low) / span).predict(asked)
        return outcome.low + span * fractions[:, None]
    present = np.unique(labels).astype(int)
    margins = SVC().fit(known, labels).decision_function(asked) if len(present) > 1 else np.zeros((1, 1))
    numbers = np.full((len(asked), len(outcome.classes)), np.finfo(np.float32).min, dtype=np.float64)
    numbers[:, present] = np.column_stack([-margins, margins]) if len(present) == 2 else margins
    return numbers
