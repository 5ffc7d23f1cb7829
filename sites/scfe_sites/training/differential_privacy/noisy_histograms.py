"""A site's histograms, and the synthetic rows that are drawn from them.

Rows are grouped by the model's answer and by how sure it is, and each group has a histogram per column.
The groups keep the dependence among the columns that matters to the model. One row adds 1 to one bin of
each column, so the L2 sensitivity is the root of the number of columns.
"""

from math import sqrt

import numpy as np

from scfe_core.type_aliases import Floats, Ints
from scfe_sites.data.bins import Bins, draw_places
from scfe_sites.data.schema import PublicSchema
from scfe_sites.training.differential_privacy.gaussian_noise import noised
from scfe_sites.training.networks import Classifier

_LEADS = (0.5, 0.9)
"""The bounds between groups, in the lead of the model's answer over the next likeliest class."""
_SPARE_DRAWS = 3
_MIXING_STEPS, _REDRAWN_SHARE = 8, 0.3
_PRIOR_ROWS = 0.5


def statistics_shape(schema: PublicSchema) -> tuple[int, int, int]:
    return len(schema.classes) * (len(_LEADS) + 1), len(schema.columns), Bins.of(schema).widest


def _groups(model: Classifier, values: Floats) -> Ints:
    probabilities = model.probabilities(values)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    groups: Ints = probabilities.argmax(axis=1) * (len(_LEADS) + 1) + np.searchsorted(_LEADS, first - second)
    return groups


def count_rows(model: Classifier, values: Floats, noise_multiplier: float | None) -> Floats:
    """Whole counts in the shape (groups, columns, bins), with Gaussian noise if there is a multiplier."""
    bins, shape = Bins.of(model.schema), statistics_shape(model.schema)
    places, groups = bins.place(values), _groups(model, values)
    counts = np.array([bins.histograms(places[groups == group]) for group in range(shape[0])])
    if noise_multiplier is None:
        return counts
    return noised(counts, noise_multiplier * sqrt(len(bins.columns)))


def synthetic_rows(model: Classifier, counts: Floats, rows: int, rng: np.random.Generator) -> Floats:
    """`rows` rows in random order. They depend on nothing but the model and the counts."""
    bins, parts = Bins.of(model.schema), []
    sizes, densities = _denoised(counts, bins)
    for group, wanted in enumerate(rng.multinomial(rows, sizes / sizes.sum())):
        if wanted:
            drawn = bins.draw(draw_places(densities[group], wanted * _SPARE_DRAWS, rng), rng)
            parts.append(_rows_in_group(model, group, drawn, wanted, rng))
    return rng.permutation(np.vstack(parts))


def _rows_in_group(
    model: Classifier, group: int, drawn: Floats, wanted: int, rng: np.random.Generator
) -> Floats:
    """Drawn rows that the model puts in the group, so that each of its answers keeps its share of the rows.

    If there are too few, they are repeated, and Metropolis steps within the group make the copies differ.
    """
    inside = drawn[_groups(model, drawn) == group]
    if not len(inside):
        return drawn[:wanted]
    rows = np.resize(inside, (wanted, drawn.shape[1]))
    for _ in range(_MIXING_STEPS if len(inside) < wanted else 0):
        fresh = drawn[rng.integers(len(drawn), size=wanted)]
        proposed = np.where(rng.random(rows.shape) < _REDRAWN_SHARE, fresh, rows)
        rows = np.where(_groups(model, proposed)[:, None] == group, proposed, rows)
    return rows


def _denoised(counts: Floats, bins: Bins) -> tuple[Floats, Floats]:
    """Estimates of the groups' sizes and of the true counts, none of which is zero.

    As far as noise can explain the difference, a group's histogram is shrunk towards that of all groups, and
    that one towards an even spread. Exact counts are not shrunk.
    """
    widths = np.array([column.count for column in bins.columns])
    totals = (counts * (np.arange(bins.widest) < widths[:, None])).sum(axis=2)
    # Every column tells a group's size, and one with fewer bins with less noise. They differ by noise alone.
    sizes = np.average(totals, axis=1, weights=1 / widths)
    variance = np.sum((totals - sizes[:, None]) ** 2 / widths) / (totals.size - len(sizes))
    sizes, estimates = np.maximum(sizes, 1e-6), np.zeros(counts.shape)
    for at, width in enumerate(widths):
        column, everyone = counts[:, at, :width], sizes.sum()
        pooled = _shrunk(column.sum(axis=0), np.full(width, everyone / width), variance * len(sizes))
        shares = _nearest(pooled, everyone) / everyone
        for group, size in enumerate(sizes):
            shrunk = _shrunk(column[group], size * shares, variance)
            estimates[group, at, :width] = _nearest(shrunk, size) + _PRIOR_ROWS / width
    return sizes, estimates


def _shrunk(noisy: Floats, prior: Floats, variance: float) -> Floats:
    """An empirical Bayes estimate, after James and Stein, of counts whose noise has this variance."""
    signal = 1 - variance / max(float(np.mean((noisy - prior) ** 2)), 1e-9)
    return prior + max(signal, 0) * (noisy - prior)


def _nearest(noisy: Floats, total: float) -> Floats:
    """The nearest counts that are not negative and sum to `total` (projection onto the simplex)."""
    excess = (np.cumsum(np.sort(noisy)[::-1]) - total) / np.arange(1, len(noisy) + 1)
    nearest: Floats = np.maximum(noisy - excess.max(), 0)
    return nearest
