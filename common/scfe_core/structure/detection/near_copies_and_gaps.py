"""Finds what advice must respect in pairs of columns: near copies, and gaps that every row keeps.

`numbers` is by (row, column), with NaN for every cell that is not a quantity.
"""

import numpy as np

from scfe_core.type_aliases import Bools, Floats

NEAR_COPY = 0.97
"""The least rank correlation of two columns that state the same fact."""
_FEWEST_ROWS = 30
_FEWEST_VALUES = 4
_FILLER_SHARE = 0.25
_ROWS_PER_LABEL = 10
_DIRT = 0.001
_SCREENED_ROWS = 100


def rank_correlations(numbers: Floats) -> Floats:
    """Spearman's correlation of each two columns over the rows that have both, or zero without evidence."""
    ranks = _ranks(numbers)
    is_known, ranks = 1.0 - np.isnan(ranks), np.nan_to_num(ranks)
    rows, sums = is_known.T @ is_known, ranks.T @ is_known
    variances = rows * ((ranks**2).T @ is_known) - sums**2
    scales = np.sqrt(np.maximum(variances * variances.T, 0))
    has_evidence = (rows >= _FEWEST_ROWS) & (scales > 1e-6)
    return np.where(has_evidence, (rows * (ranks.T @ ranks) - sums * sums.T) / np.maximum(scales, 1e-6), 0)


def is_graded_by(labels: Floats, numbers: Floats) -> Bools:
    """For each column, whether a category's `labels` all but settle it, as a grade does an interest rate."""
    is_member = labels[:, None] == np.unique(labels[~np.isnan(labels)])
    ranks = np.where(np.isnan(labels)[:, None], np.nan, _ranks(numbers))
    rows, sums = is_member.T @ (1.0 - np.isnan(ranks)), is_member.T @ np.nan_to_num(ranks)
    centre = sums.sum(axis=0) ** 2 / np.maximum(rows.sum(axis=0), 1)
    explained = (sums**2 / np.maximum(rows, 1)).sum(axis=0) - centre
    has_evidence = rows.sum(axis=0) >= max(_FEWEST_ROWS, _ROWS_PER_LABEL * len(rows))
    return np.asarray(
        has_evidence & (explained > NEAR_COPY**2 * (np.nansum(ranks**2, axis=0) - centre) + 1e-9)
    )


def minimum_differences(numbers: Floats) -> Floats:
    """Entry (a, b) is the least by which column a exceeds column b, or -inf if a is sometimes lower.

    One row in a thousand may be mistyped. No test against chance is needed: a gap that holds by luck only
    keeps advice away from where nobody is.
    """
    gaps, head = np.full((numbers.shape[1],) * 2, -np.inf), numbers[:_SCREENED_ROWS]
    has_numbers = ~np.isnan(numbers).all(axis=0)
    for high in np.flatnonzero(has_numbers):
        lows = np.flatnonzero(has_numbers & ((head[:, [high]] < head).sum(axis=0) <= 2))
        differences = np.sort(numbers[:, [high]] - numbers[:, lows], axis=0)  # NaN sorts last
        rows = (~np.isnan(differences)).sum(axis=0)
        least = differences[(_DIRT * rows).astype(np.int64), np.arange(len(lows))]
        gaps[high, lows] = np.where((rows >= _FEWEST_ROWS) & (least >= 0), least, -np.inf)
    return gaps


def _ranks(numbers: Floats) -> Floats:
    """As shares of the rows. A value that many rows have is left out, since unrelated columns often share a
    filler, such as zero or a code for "not asked"."""
    ranks = np.full(numbers.shape, np.nan)
    for at, cells in enumerate(numbers.T):
        is_known = ~np.isnan(cells)
        _, places, counts = np.unique(cells[is_known], return_inverse=True, return_counts=True)
        is_usual = counts <= _FILLER_SHARE * len(places)
        if is_usual.sum() >= _FEWEST_VALUES:
            middles = (np.cumsum(counts) - counts / 2) / len(places)
            ranks[is_known, at] = np.where(is_usual, middles, np.nan)[places]
    return ranks
