"""Signs that a model, or an answer from it, should not be trusted.

Each party works from its own columns and from what it has been shown, and tells only its own operator.
"""

import numpy as np

from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.type_aliases import Floats
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.training_step_types import Trained

_CLOSELY = 0.9
_FEWEST_OUTLIERS, _OUTLIERS, _WILD = 4, 0.02, 3
_FAR = 0.25
"""Beyond a column's range, as a share of it."""


def alices_warnings(model: Model, trained: Trained) -> tuple[str, ...]:
    truth = model.rows.outcomes[model.rows.with_outcome(model.rows.held_out)]
    doubts = [_wrecked_score(model, truth, trained.alone if trained.score is None else trained.score)]
    if trained.beats_guess is False:
        doubts.append(
            f"The model is no better than a guess, as far as {len(truth):,} held-out people can show. "
            "Its advice means little."
        )
    if _is_perfect_through_bob(trained):
        doubts.append(
            "The model is all but perfect, and not through Alice's columns. "
            "Ask Bob whether one of his is recorded only after the outcome."
        )
    return tuple(filter(None, doubts))


def only_guesses(model: Model) -> bool:
    """Only Alice is told."""
    return model.trained.beats_guess is False


def far_outside(schema: Schema, person: Floats) -> tuple[str, ...]:
    """Names columns, and no value."""
    far = [f"`{own.name}`" for own, cell in zip(schema.columns, person, strict=True) if _is_far(own, cell)]
    if not far:
        return ()
    return (
        f"This person lies far outside the training rows in {', '.join(far)}, so the model is guessing. "
        "Check that the record is right.",
    )


def _is_far(column: Column, cell: float) -> bool:
    if column.kind == "category":
        return cell >= len(column.categories) and not column.has_pooled
    reach = _FAR * column.span
    return cell not in column.codes and (cell < column.low - reach or cell > column.high + reach)


def _wrecked_score(model: Model, truth: Floats, score: float | None) -> str | None:
    if model.outcome.classes or score is None or score > 0.5:
        return None
    low, median, high = np.nanquantile(model.rows.outcomes, [0.05, 0.5, 0.95])
    is_wild, squares = np.abs(truth - median) > _WILD * (high - low), (truth - median) ** 2
    count = int(is_wild.sum())
    if count > max(_FEWEST_OUTLIERS, _OUTLIERS * len(truth)) or squares[is_wild].sum() <= squares.sum() / 2:
        return None
    return (
        f"Outliers wreck the score: in {count} of the {len(truth):,} held-out rows, "
        f"`{model.outcome.column.name}` is far from all the rest. Correct or blank those cells."
    )


def _is_perfect_through_bob(trained: Trained) -> bool:
    joint = trained.score if trained.baseline is None else trained.auc
    if joint is None or trained.alone is None:
        return False
    return joint >= 0.995 and trained.alone < _CLOSELY
