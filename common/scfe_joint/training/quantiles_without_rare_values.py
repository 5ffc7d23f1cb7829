"""A numeric column's distribution, without any value that only a few people have."""

import numpy as np

from scfe_core.tables.column_encoding import MIN_CATEGORY_ROWS
from scfe_core.type_aliases import Floats

_HIDDEN_EXTREMES = 2
_GROUP = MIN_CATEGORY_ROWS


class Quantiles:
    """A value that five people share is a spike, and keeps its exact share. Between spikes, each group of
    five to nine neighbours gives one point: their mean under secret random weights.

    The groups are disjoint, since the difference of two overlapping means is one person's value. The weights
    are secret, or four known members would give away the fifth, and so would a second model whose groups
    have moved by one. The two most extreme values at each end are in no group.
    """

    def __init__(self, values: Floats, secret: np.random.Generator) -> None:
        ordered = np.sort(values[~np.isnan(values)])
        total = len(ordered)
        distinct, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
        is_spike = counts >= _GROUP
        starts, stops = firsts[is_spike], (firsts + counts)[is_spike]
        spikes = zip(starts, stops, distinct[is_spike], strict=True)
        points = [(rank, value) for start, stop, value in spikes for rank in (start, stop)]
        for start, stop in zip([0, *stops], [*starts, total], strict=True):
            first = max(start, _HIDDEN_EXTREMES)
            inner = ordered[first : min(stop, total - _HIDDEN_EXTREMES)]
            if groups := len(inner) // _GROUP:
                edges = np.arange(groups + 1) * len(inner) // groups
                weights = secret.exponential(size=len(inner))
                means = np.add.reduceat(weights * inner, edges[:-1]) / np.add.reduceat(weights, edges[:-1])
                middles = first + (edges[:-1] + edges[1:]) / 2
                # The outer groups also fill the run's ends, so a gap beside a spike stays empty.
                points += zip([start, *middles, stop], [means[0], *means, means[-1]], strict=True)
        ranks, self._values = np.array(sorted(points) or [(0, np.nan)], dtype=np.float64).T
        self._shares = ranks / max(total, 1)

    def at(self, shares: Floats) -> Floats:
        """The values with these shares of the column below them. NaN if too few people have any."""
        return np.asarray(np.interp(shares, self._shares, self._values))
