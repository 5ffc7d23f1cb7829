"""The percentile bootstrap. Figures that are computed on the same resamples have paired differences."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from scfe_core.type_aliases import Floats, Ints


def resampled(groups: Sequence[Ints], times: int, rng: np.random.Generator) -> Iterator[Ints]:
    """The rows as they are, and then `times` samples of them. Each group of rows keeps its size."""
    yield np.sort(np.concatenate(groups))
    for _ in range(times):
        yield np.concatenate([rng.choice(group, len(group)) for group in groups])


def interval(figures: ArrayLike) -> Floats:
    """The bounds of the 95% interval, from a figure (or a row of them) for each of `resampled`."""
    return np.quantile(np.asarray(figures, float)[1:], [0.025, 0.975], axis=0)
