"""Solves S w = r under shares, for a symmetric S whose eigenvalues lie between zero and one.

It is Brakhage's nu-method with nu = 1 (Inverse and Ill-Posed Problems, 1987), whose steps are public
constants. Every step ends by clipping the weights into a box, so their size is bounded whatever the data.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from scfe_core.type_aliases import Ints
from scfe_mpc.engine_interface import Engine, Masked
from scfe_mpc.fixed_point import to_fixed

FEATURE_LIMIT = 32
WEIGHT_LIMIT = 32
WEIGHT_BITS = 14
SYSTEM_BITS = 24
_STEP_BITS: Final = 32


class Box(NamedTuple):
    """Shares of each weight's bounds, which lie within `WEIGHT_LIMIT` of zero."""

    low: Ints
    high: Ints


def capacity_bits(rows: int) -> int:
    """Sums over rows are divided by this power of two, and not by the rows, which would take a product."""
    return (rows - 1).bit_length()


def descend(engine: Engine, residual: Callable[[Masked], Ints], weights: Ints, box: Box, steps: int) -> Ints:
    """`residual` gives r - S w, with the fractional bits of the system and of the weights together."""
    previous = weights
    for k in range(1, steps + 1):
        momentum = (k - 1) * (2 * k - 3) * (2 * k + 1) / ((k + 1) * (2 * k + 3) * (2 * k - 1))
        rate = 4 * k * (2 * k + 1) / ((k + 1) * (2 * k + 3))
        moved = (
            (weights << _STEP_BITS)
            + to_fixed(momentum, _STEP_BITS) * (weights - previous)
            + to_fixed(rate, _STEP_BITS - SYSTEM_BITS) * residual(engine.mask(weights)[0])
        )
        previous, weights = weights, engine.truncate_into(moved, _STEP_BITS, *box)
    return weights
