"""How one party's columns go together in its synthetic rows, by linear models. All of it is local."""

import numpy as np

from scfe_core.tables.schema import Schema
from scfe_core.type_aliases import Bools, Floats
from scfe_joint.search.constraints.feasible_set import differs

_ROWS = 4096
_RIDGE = 20.0
_SETTLED = 0.6
"""A number is settled if the other columns leave it less than this share of its spread."""
_USUAL = 2.33
"""How far a settled number may lie from what the other columns suggest, in the spreads that they leave. Of a
bell curve, that is the 1st and the 99th percentile, where a grid of values ends too."""


class Trends:
    def __init__(self, schema: Schema, pool: Floats) -> None:
        known = schema.encode(pool[:_ROWS])
        self._schema, self._known = schema, known - known.mean(axis=0)
        self._inverse = np.linalg.inv(self._known.T @ self._known + _RIDGE * np.eye(schema.width))

        numbers = np.flatnonzero([column.kind != "category" for column in schema.columns])
        inputs = np.cumsum([0, *(column.width for column in schema.columns)])[numbers]
        to_residuals = self._inverse[:, inputs] / self._inverse[inputs, inputs]
        residuals = known @ to_residuals
        is_settled = residuals.std(axis=0) < _SETTLED * known[:, inputs].std(axis=0)
        self._settled, self._to_residuals = numbers[is_settled], to_residuals[:, is_settled]
        lower, self._middles, upper = np.quantile(residuals[:, is_settled], [0.16, 0.5, 0.84], axis=0)
        self._reaches = _USUAL * (upper - lower) / 2

    def slopes(self, marks: Bools) -> Floats:
        """By input: how much likelier it makes a synthetic row to be marked."""
        return np.asarray(self._inverse @ (marks[:_ROWS] @ self._known))

    def is_outlier(self, person: Floats, rows: Floats, is_checked: Bools) -> Bools:
        """Whether a row moves a number to where hardly anyone with its other columns is, such as a tenth of
        the bedrooms for as many households. The model has seen nobody there, however its members agree."""
        encoded = self._schema.encode(np.vstack([person, rows]))
        gaps = np.abs(encoded @ self._to_residuals - self._middles)
        is_moved = (differs(rows, person) & is_checked)[:, self._settled]
        return np.asarray((is_moved & (gaps[1:] > np.maximum(self._reaches, gaps[0]))).any(axis=1))
