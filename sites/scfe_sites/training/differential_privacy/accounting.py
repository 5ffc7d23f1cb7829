"""Rényi accounting, by Opacus, of Gaussian releases on Poisson samples of a site's rows.

Two tables are neighbours if one is the other with a row added. So the number of rows is private too.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import exp, log

import numpy as np
from pydantic import Field

from scfe_core.type_aliases import Floats, Record

# Opacus's own orders end at 63, too low to certify an epsilon near 0.1. Fractional orders are slow.
_ORDERS = (*range(2, 17), 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024)
_SCALE_RANGE = (0.02, 1e5)


class Charge(Record):
    """Some releases, each with noise of `noise_multiplier` times what one row can change."""

    noise_multiplier: float = Field(gt=0)
    sample_rate: float = Field(gt=0, le=1)
    steps: int = Field(ge=1)
    noisy_rows: int | None = Field(None, ge=1)
    """What was released, if it was the row count."""


@lru_cache(maxsize=1024)
def _divergence(noise_multiplier: float, sample_rate: float) -> Floats:
    from opacus.accountants.analysis.rdp import compute_rdp

    return np.asarray(compute_rdp(q=sample_rate, noise_multiplier=noise_multiplier, steps=1, orders=_ORDERS))


def epsilon_of(charges: Iterable[Charge], delta: float) -> float:
    steps: Counter[tuple[float, float]] = Counter()
    for charge in charges:
        steps[charge.noise_multiplier, charge.sample_rate] += charge.steps
    if not steps:
        return 0.0
    from opacus.accountants.analysis.rdp import get_privacy_spent

    total = sum(count * _divergence(*release) for release, count in sorted(steps.items()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Optimal order is the")  # the bound is looser there, but holds
        return max(0.0, float(get_privacy_spent(orders=_ORDERS, rdp=total, delta=delta)[0]))


def calibrate(charges_at: Callable[[float], Iterable[Charge]], epsilon: float, delta: float) -> float:
    """The smallest scale of noise at which the charges stay within epsilon."""
    too_little, enough = map(log, _SCALE_RANGE)
    while enough - too_little > 2e-3:
        middle = (too_little + enough) / 2
        if epsilon_of(charges_at(exp(middle)), delta) <= epsilon:
            enough = middle
        else:
            too_little = middle
    return exp(enough)
