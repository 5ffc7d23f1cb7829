"""Cuts a column into the classes that the chain predicts, and turns a class back into a value."""

from statistics import NormalDist

import numpy as np

from scfe_core.tables.column_encoding import MIN_CATEGORY_ROWS, Column
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.training.quantiles_without_rare_values import Quantiles

_MOST_BINS = 64
_TAIL_CUTS = 3


class Bins:
    """A bin is a run of the sorted real values, and equal values share one. Missing is the last class."""

    def __init__(self, column: Column, values: Floats) -> None:
        self.column = column
        self._sorted = np.sort(values[~np.isnan(values)])
        if column.kind == "category":
            self._starts = np.unique(self._sorted, return_index=True)[1]
        else:
            self._starts = _quantile_starts(self._sorted)
        self._sizes = np.diff(self._starts, append=len(self._sorted))
        missing = len(values) - len(self._sorted)
        self.shares: Floats = (np.append(self._sizes, missing) if missing else self._sizes) / len(values)

    @property
    def scores(self) -> Floats:
        """The normal score of each bin's middle. Empty for a category, whose bins have no order."""
        if self.column.kind == "category":
            return np.empty(0)
        middles = (self._starts + self._sizes / 2) / max(len(self._sorted), 1)
        return np.array([NormalDist().inv_cdf(middle) for middle in middles])

    def classify(self, values: Floats) -> Ints:
        bins = np.searchsorted(self._sorted[self._starts], values, "right") - 1
        return np.where(np.isnan(values), len(self._starts), bins)

    def draw(self, classes: Ints, rng: np.random.Generator) -> Floats:
        """A value from each bin's own stretch of the quantiles, which each call blends anew."""
        values = np.full(len(classes), np.nan)
        present = classes < len(self._starts)
        bins = classes[present]
        if self.column.kind == "category":
            values[present] = self._sorted[self._starts[bins]]
        else:
            shares = (self._starts[bins] + rng.random(len(bins)) * self._sizes[bins]) / len(self._sorted)
            values[present] = self.column.round(Quantiles(self._sorted, rng).at(shares))
        return values


def _quantile_starts(ordered: Floats) -> Ints:
    """Equal shares, but finer in the tails, and a value as common as a bin gets one to itself."""
    total = len(ordered)
    if not total:
        return np.empty(0, dtype=np.int64)
    size = max(total / min(_MOST_BINS, np.sqrt(total) * 1.5), MIN_CATEGORY_ROWS)
    _, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
    tails = size / 2.0 ** np.arange(1, _TAIL_CUTS + 1)
    tails = tails[tails >= 2 * MIN_CATEGORY_ROWS]
    ranks = np.concatenate([np.arange(0, total - size / 2, size), tails, total - tails, [0]])
    cuts = firsts[np.searchsorted(firsts, ranks, "right") - 1]
    is_spike = counts >= max(size / 2, MIN_CATEGORY_ROWS)
    starts = np.unique(np.concatenate([cuts, firsts[is_spike], (firsts + counts)[is_spike]]))
    return starts[starts < total].astype(np.int64)
