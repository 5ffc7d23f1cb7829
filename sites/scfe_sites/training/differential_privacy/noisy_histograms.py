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
    """About `rows` rows in random order. They depend on nothing but the model and the counts."""
    bins = Bins.of(model.schema)
    widths = np.array([column.count for column in bins.columns])
    exists = np.arange(bins.widest) < widths[:, None]
    # Every column tells a group's size; one with fewer bins tells it with less noise.
    sizes = np.maximum(np.average((counts * exists).sum(axis=2), axis=1, weights=1 / widths), 1e-6)
    parts = []
    for group, wanted in enumerate(rng.multinomial(rows, sizes / sizes.sum())):
        if not wanted:
            continue
        densities = np.zeros(exists.shape)
        for at, width in enumerate(widths):
            densities[at, :width] = _nearest(counts[group, at, :width], sizes[group]) + _PRIOR_ROWS / width
        drawn = bins.draw(draw_places(densities, wanted * _SPARE_DRAWS, rng), rng)
        strays_last = np.argsort(_groups(model, drawn) != group, kind="stable")
        parts.append(drawn[strays_last[:wanted]])
    return rng.permutation(np.vstack(parts))


def _nearest(noisy: Floats, total: float) -> Floats:
    """The nearest counts that are not negative and sum to `total` (projection onto the simplex)."""
    excess = (np.cumsum(np.sort(noisy)[::-1]) - total) / np.arange(1, len(noisy) + 1)
    nearest: Floats = np.maximum(noisy - excess.max(), 0)
    return nearest
