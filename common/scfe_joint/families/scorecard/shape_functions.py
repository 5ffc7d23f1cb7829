"""The functions of one column from which its points are summed. Each party fits its own, without outcomes.

They are scaled so that their weights are alike and independent, and one ridge penalty fits them all.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scfe_core.tables.column_encoding import Column, ColumnShape
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.families.common.features.basis_functions import knots_of
from scfe_joint.families.common.features.principal_components import principal_components
from scfe_joint.model.monotonicity_rules import Effect

_INPUTS_OF_A_NUMBER, _MOST_CODES, _KNOTS = 10, 8, 32
_STATE_PRIOR, _STEP_PRIOR = 0.7, 0.5


def input_count(column: ColumnShape | Column) -> int:
    """It follows from the column's public shape. A number's codes take places from its curve."""
    return column.width if column.kind == "category" else _INPUTS_OF_A_NUMBER + column.width - 1


@dataclass(frozen=True)
class Curve:
    knots: Floats
    """A number's, as encoded. Its inputs run straight from knot to knot. A category has none."""
    codes: Floats
    table: Floats
    """The inputs at each knot, at each code and for a blank; or for each label."""
    steps: Ints
    """How many of the first inputs rise with the column's `effect`. Their weights must not be negative."""

    def __call__(self, encoded: Floats) -> Floats:
        if not len(self.knots):
            return encoded @ self.table
        count, scores = len(self.knots), encoded[:, 0]
        place = np.interp(scores, self.knots, np.arange(count))
        for at, code in enumerate(self.codes, count):
            place[scores == code] = at
        place[encoded[:, 1:].any(axis=1)] = len(self.table) - 1
        below = place.astype(np.int64)
        rise = np.diff(self.table, axis=0, append=self.table[-1:])
        return np.asarray(self.table[below] + (place - below)[:, None] * rise[below])

    @classmethod
    def fit(cls, column: Column, cells: Floats, effect: Effect | None, most_steps: int) -> Self:
        """Labels, codes and blanks are states with points of their own, outside any monotone order."""
        knots = codes = np.empty(0)
        if column.kind == "category":
            rank_of = {label: rank for rank, label in enumerate(effect.order if effect else ())}
            places = np.array([rank_of.get(fold(label), np.nan) for label in column.categories], float)
        else:
            codes = column.encode(np.array(column.codes[:_MOST_CODES]))[:, 0]
            numbers = column.quantities(cells)
            scores = column.encode(numbers[~np.isnan(numbers)])[:, 0]
            places = knots = knots_of(scores if len(scores) else np.zeros(1), _KNOTS)
        size = len(knots) + len(codes) + column.has_missing if len(knots) else column.width
        places = np.pad(places, (0, size - len(places)), constant_values=np.nan)
        nearness = cls(knots, codes, np.eye(size), np.array(0))(column.encode(cells))

        is_state, shares = np.isnan(places), nearness.mean(axis=0)
        ordered, room = places[~is_state], input_count(column) - int(is_state.sum())
        along = np.zeros((len(ordered), 0))
        if len(ordered) > 1 and effect:
            ends = knots_of(ordered, min(room, most_steps) + 1)[:: effect.sign]
            along = _STEP_PRIOR * np.clip((ordered[:, None] - ends[:-1]) / np.diff(ends), 0, 1)
        elif len(ordered) > 1:
            on_curve = nearness[np.ix_(~nearness[:, is_state].any(axis=1), ~is_state)]
            along = principal_components(on_curve, [_smooth_prior(ordered)], room).matrix
        table = np.zeros((size, input_count(column)))
        # A state starts from the average of the curve, so one that is never seen says nothing.
        average = shares[~is_state] @ along / (shares[~is_state].sum() or 1)
        table[~is_state, : along.shape[1]] = along - average
        table[is_state, room:] = _STATE_PRIOR * np.eye(is_state.sum())
        return cls(knots, codes, table - shares @ table, np.array(along.shape[1] if effect else 0))


def _smooth_prior(knots: Floats) -> Floats:
    """The root of a covariance for the curve's values: a straight line, a smooth part, and room for steps."""
    gaps = np.abs(knots[:, None] - knots)
    smooth = (1 + 1.2 * gaps) * np.exp(-1.2 * gaps)
    return np.asarray(
        np.linalg.cholesky(0.25 * np.outer(knots, knots) + 0.35 * smooth + 0.15 * np.exp(-gaps))
    )
