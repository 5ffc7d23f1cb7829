"""The paper's attribute inference (its Table VI).

Alice fits a learner to the synthetic rows that were revealed to her, from her columns to one of Bob's,
and applies it to her real rows. `scfe audit` runs the same attack, but scores it in its own way.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import cross_val_score

from scfe.auditing.attacker.learners import Learner, new_learner
from scfe_core.errors import InputError
from scfe_joint.result_types import Result


class Inferred(Result):
    """One line of Table VI."""

    rows: int
    cross_validation: float | None
    cross_validation_std: float | None
    """Of R² on the revealed rows."""
    r2: float
    mae: float
    """On the real rows, as a share of the column's range."""
    exact: int
    """How many real values were guessed exactly."""


def attribute_inference(
    synthetic: pd.DataFrame,
    real: pd.DataFrame,
    column: str,
    *,
    rows: int | None = None,
    learner: Learner = "svr",
    folds: int = 5,
    seed: int = 0,
) -> Inferred:
    """Guesses the numeric `column` of `real` from all its other columns, so pass only what Alice holds.

    `rows` synthetic rows are revealed, drawn at random. As in the paper, every column is scaled to the
    real table's range. `folds=0` leaves out the cross-validation, which takes most of the time.
    """
    if not pd.api.types.is_numeric_dtype(real[column]):
        raise InputError(f"the paper's attack guesses numbers, and `{column}` holds none")
    real, synthetic = real.dropna(subset=[column]), synthetic[real.columns].dropna(subset=[column])
    revealed = synthetic.sample(min(rows or len(synthetic), len(synthetic)), random_state=seed)
    both = pd.get_dummies(pd.concat([real, revealed], ignore_index=True), dtype=float).astype(float)
    of_real = both[: len(real)]
    scaled = (both.fillna(of_real.median()) - of_real.min()) / (of_real.max() - of_real.min()).replace(0, 1)
    truth, labels = np.split(scaled.pop(column).to_numpy(), [len(real)])
    own, inputs = np.split(scaled.fillna(0).to_numpy(), [len(real)])

    model = new_learner(learner, len(inputs))
    scores = cross_val_score(model, inputs, labels, cv=folds) if folds else None
    guesses = model.fit(inputs, labels).predict(own)
    return Inferred(
        rows=len(inputs),
        cross_validation=None if scores is None else scores.mean(),
        cross_validation_std=None if scores is None else scores.std(),
        r2=r2_score(truth, guesses),
        mae=mean_absolute_error(truth, guesses),
        exact=int(np.isclose(guesses, truth, rtol=0, atol=1e-9).sum()),
    )
