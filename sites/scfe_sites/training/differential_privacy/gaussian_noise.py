"""Private randomness, read from the OS at each use: no seed exists that could be shared or guessed."""

import numpy as np
from scipy.special import ndtri

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Floats


def os_uniform(count: int) -> Floats:
    """Strictly between 0 and 1."""
    return ((np.frombuffer(random_bytes(8 * count, "noise"), np.uint64) >> np.uint64(12)) + 0.5) / 2**52


def os_normal(shape: tuple[int, ...]) -> Floats:
    normal: Floats = ndtri(os_uniform(int(np.prod(shape)))).reshape(shape)
    return normal


def noised(values: Floats, deviation: float, unit: float = 1.0) -> Floats:
    """The Gaussian mechanism, rounded to whole units.

    Unrounded, the low bits of a sum show which true values could have given it (Mironov, 2012).
    """
    units = np.rint((values + deviation * os_normal(values.shape)) / unit)
    return units * unit + 0.0  # adding zero turns -0.0 into 0.0
