"""How one party's columns go together in its synthetic rows, by linear regression. All of it is local."""

import functools
from typing import NamedTuple

import numpy as np

from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Bools, Floats, Ints

_ROWS, _RIDGE, _CACHED_TESTS = 4096, 20.0, 32
_PREDICTABLE = 0.6
"""A number is predictable if its residual has less than this share of its own standard deviation."""
_USUAL = 2.33
"""In the residual's standard deviations: the 1st and the 99th percentile, where a grid of values ends too."""


class OutlierTest(NamedTuple):
    """For each number: its place among the model's inputs, the weights that give its residual, and that
    residual's usual range."""

    inputs: Ints
    weights: Floats
    middles: Floats
    half_widths: Floats

    def fails(self, person: Floats, rows: Floats) -> Bools:
        """Whether each encoded row moves a number to where hardly anyone with its other columns is, such as a
        tenth of the bedrooms for as many households. The model cannot be sure there, however its members
        agree. A row that is no more unusual than the `person` passes."""
        own, theirs = (np.abs(cells @ self.weights - self.middles) for cells in (person, rows))
        is_unusual = theirs > np.maximum(self.half_widths, own)
        return np.asarray((is_unusual & (rows != person)[:, self.inputs]).any(axis=1))


class Regressions:
    def __init__(self, schema: Schema, pool: Floats) -> None:
        self._columns, self._rows = schema.columns, schema.encode(pool[:_ROWS])
        self._centred = self._rows - self._rows.mean(axis=0)
        self._precision = np.linalg.inv(self._centred.T @ self._centred + _RIDGE * np.eye(schema.width))
        self.outlier_test = functools.lru_cache(_CACHED_TESTS)(self._outlier_test)

    def slopes(self, marks: Bools) -> Floats:
        """By input: how much likelier it makes a synthetic row to be marked."""
        return np.asarray(self._precision @ (marks[:_ROWS] @ self._centred))

    def _outlier_test(self, groups: tuple[tuple[int, ...], ...], derived: frozenset[int]) -> OutlierTest:
        """Each number is predicted from the columns that stay as they are when it moves: all the others, or
        those outside its group. The `derived` columns are not tested, since they follow their parts."""
        column_of = np.repeat(np.arange(len(self._columns)), [own.width for own in self._columns])
        weights = self._precision / self._precision.diagonal()
        for group in groups:
            own = np.isin(column_of, group)
            weights[:, own] = self._precision[:, own] @ np.linalg.inv(self._precision[np.ix_(own, own)])
        numbers = [at for at, own in enumerate(self._columns) if own.kind != "category" and at not in derived]
        inputs = column_of.searchsorted(numbers)
        residuals = self._rows @ weights[:, inputs]
        is_tested = residuals.std(axis=0) < _PREDICTABLE * self._rows[:, inputs].std(axis=0)
        lower, middles, upper = np.quantile(residuals, [0.16, 0.5, 0.84], axis=0)
        half_widths = np.where(is_tested, _USUAL * (upper - lower) / 2, np.inf)
        return OutlierTest(inputs, weights[:, inputs], middles, half_widths)
