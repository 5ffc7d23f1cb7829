"""Where people are in one column, and so which new values are plausible for a person.

Values are read off the synthetic rows, so that advice never quotes a real person's. The training rows are
only counted.
"""

from statistics import NormalDist

import numpy as np

from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Bools, Floats
from scfe_joint.search.constraints.column_rules import Limit

_TAIL, _UNUSUAL = 0.01, 0.05
"""Of the people at either end: no value is proposed among the first share, and no default step ends among the
second."""
_NARROW = 0.25
"""A column whose spread is less than this share of its median has a normal range, as blood pressure does."""
STRETCH = 1.5
"""A step's effort grows as this power of its number. So the first are small, and the last still close."""
_STRAIGHT = 1.5
"""Spreads from the median, beyond which a tail begins."""
_ROUNDNESS = 6
"""A value is rounded to at most this fraction of the way to it."""
_TRIED = np.linspace(0, 1, 37)
_NEIGHBOURS = 0.0015
"""A value lies in a gap unless this share of people stands close by on each side."""
_RARE_SHARE, _FEW_ROWS, _ENOUGH_ROWS, _SMALL_TABLE_SHARE = 0.01, 30, 200, 0.05
_NORMAL = NormalDist()


class Distribution:
    """`synthetic` and `training` are the column's cells in those rows."""

    def __init__(self, column: Column, synthetic: Floats, training: Floats) -> None:
        self._given = synthetic, training
        cells, self._training = (_sorted(column, own) for own in (synthetic, training))
        self._column, self.is_empty = column, not len(cells)
        self._cells = np.zeros(1) if self.is_empty else cells
        shares = np.array([_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL])
        self.low, lower, self.median, upper, self.high = self.quantile(shares).tolist()
        self._inner = self.quantile(np.array([2 * _TAIL, 1 - 2 * _TAIL])).tolist()
        deviation = float(self._cells.clip(self.low, self.high).std())
        # The quartiles of a column that is mostly zero are equal, and a long tail inflates the deviation.
        self.spread = min(deviation, (upper - lower) / 1.35 or deviation) or column.grid
        rows = len(self._training)
        self._fewest = np.clip(_RARE_SHARE * rows, min(_FEW_ROWS, _SMALL_TABLE_SHARE * rows), _ENOUGH_ROWS)

    def of(self, column: Column) -> "Distribution":
        """For the `column` as the config has it now, which may have gained a step or a code."""
        return self if column is self._column else Distribution(column, *self._given)

    def quantile(self, shares: Floats) -> Floats:
        return self._cells[np.round(shares * (len(self._cells) - 1)).astype(np.int64)]

    def rank(self, values: Floats) -> Floats:
        """The share of people below each value, counting half of those at it."""
        cells = self._cells
        return np.asarray((cells.searchsorted(values) + cells.searchsorted(values, "right")) / 2 / len(cells))

    def place(self, values: Floats) -> Floats:
        """Distances from the median: linear near it and logarithmic in the tails, much as for the model."""
        return np.asarray(np.arcsinh((values - self.median) / (_STRAIGHT * self.spread)))

    def is_common(self, values: Floats) -> Bools:
        """Whether enough training rows have each label or level, or lie on each side of any other number."""
        below, up_to = (self._training.searchsorted(values, side) for side in ("left", "right"))
        if self._column.kind == "category" or self._column.levels:
            return np.asarray(up_to - below >= self._fewest)
        return np.asarray(np.minimum(up_to, len(self._training) - below) >= self._fewest)

    def reach(self, old: float, limit: Limit) -> tuple[float, float]:
        """The least and the most that `old` may become. docs/constraints.md states the rule."""
        least, most = limit.reach(old)
        if limit.has_max_change:
            return least, most
        score = _NORMAL.inv_cdf(float(np.clip(self.rank(np.array(old)), _TAIL, 1 - _TAIL)))
        shares = np.clip([_NORMAL.cdf(score - 1), _NORMAL.cdf(score + 1)], _UNUSUAL, 1 - _UNUSUAL)
        low, high = self.quantile(shares).tolist()
        if self.low >= 0 and self._column.kind != "date":
            high = min(high, old + max(old / 3, self.spread / 4))
            if self.median > 0:
                low = max(low, old - max(old / 2, self.spread))
        grid = 1.000001 * self._column.grid * (self._column.grid >= self.spread / 4)  # only that of a count
        nearby = self._column.levels or (old - grid, old + grid)
        low = min(low, max((own for own in nearby if own < old), default=old))
        high = max(high, min((own for own in nearby if own > old), default=old))
        return max(least, low), min(most, high)

    def overshoots(self, old: float, values: Floats) -> Bools:
        """Whether each value lies so far from the median that moving there from `old` is no advice.
        docs/constraints.md states the rule."""
        sign = np.sign(old - self.median)
        is_outward = sign * (values - old) > 0
        if self._column.kind != "date" and self.spread < _NARROW * self.median:
            is_coarse = bool(self._column.levels) or self._column.grid > self.spread / 2
            past_median = np.sign(values - old) * (values - self.median)
            return np.asarray(is_outward | (past_median > (np.inf if is_coarse else self.spread / 2)))
        end = self.quantile(np.array(1 - _UNUSUAL if sign > 0 else _UNUSUAL))
        return np.asarray(is_outward & (sign * (end - old) < self.spread / 2))

    def new_values(self, old: float, limit: Limit) -> Floats:
        """Round and plausible numbers on both sides of `old`, at all distances."""
        column = self._column
        if limit.allowed is not None:
            return np.unique(limit.allowed)
        if self.is_empty:  # too few people have a value, and the range's ends are two of theirs
            return np.empty(0)
        least, most = self.reach(old, limit)
        if column.levels:
            values = np.unique(column.on_grid(np.array(column.levels)))
            return np.asarray(values[(least <= values) & (values <= most)])
        low, high = max(self.low, least), min(self.high, most)
        start, *ends = self.place(np.array([old, low, high]))
        places = np.concatenate([start + (end - start) * _TRIED**STRETCH for end in ends])
        values = np.append(
            self.median + _STRAIGHT * self.spread * np.sinh(places),
            self.quantile(_TAIL + (1 - 2 * _TAIL) * _TRIED),
        )
        values = self.rounded(values, old)
        # Rounding would miss an owner's limit, and an end at which many stand, such as zero.
        crowded = [end for end, inner in zip((self.low, self.high), self._inner, strict=True) if end == inner]
        first, last = np.array(limit.reach(old)) / column.grid
        limits = np.array([np.ceil(first - 1e-9), np.floor(last + 1e-9)])
        values = np.concatenate([values, limits[np.isfinite(limits)] * column.grid, crowded])
        values = np.unique(column.on_grid(values))
        return np.asarray(values[(low <= values) & (values <= high) & self._has_neighbours(values)])

    def rounded(self, values: Floats, old: float) -> Floats:
        """To a multiple of 1, 5, 10, 50 and so on. The further from `old`, the rounder."""
        column = self._column
        if column.kind == "date":
            return values
        within = np.clip(np.abs(values - old) / _ROUNDNESS, column.grid, max(self.spread, column.grid))
        unit = 10 ** np.floor(np.log10(within) + 1e-9)
        unit *= np.where(within >= 5 * unit, 5, 1)
        return column.on_grid(np.round(values / unit) * unit)

    def _has_neighbours(self, values: Floats) -> Bools:
        cells, few = self._cells, max(1, round(_NEIGHBOURS * len(self._cells)))
        above = cells.take(cells.searchsorted(values) + few - 1, mode="clip")
        below = cells.take(cells.searchsorted(values, "right") - few, mode="clip")
        return np.asarray(above - below <= np.maximum(self.spread / 4, np.abs(values - self.median) / 4))


def _sorted(column: Column, cells: Floats) -> Floats:
    cells = np.sort(column.quantities(cells))
    return cells[: cells.searchsorted(np.inf)]  # NaN sorts last
