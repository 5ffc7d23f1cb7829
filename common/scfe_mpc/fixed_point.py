"""Fixed-point numbers in the ring of integers mod 2^64, held as int64, whose arithmetic wraps."""

import numpy as np
from numpy.typing import ArrayLike

from scfe_core.type_aliases import Floats, Ints

FRACTION_BITS = 16
ONE = 1 << FRACTION_BITS
_LIMB_BITS = 22
_EXACT_TERMS = 2**11  # so many products of two signed limbs add up to 2^53 at most, which a float holds
_WORTH_LIMBS = 48


def to_fixed(values: ArrayLike, bits: int = FRACTION_BITS) -> Ints:
    return np.rint(np.asarray(values, dtype=np.float64) * 2.0**bits).astype(np.int64)


def from_fixed(values: Ints, bits: int = FRACTION_BITS) -> Floats:
    return values / 2.0**bits


def zeros(*shape: int) -> Ints:
    return np.zeros(shape, np.int64)


def matmul(left: Ints, right: Ints) -> Ints:
    """BLAS has no integers. Large matrices go through it in pieces that floats hold exactly; for thin
    ones, einsum over contiguous rows is faster, and twice as fast as `@`."""
    if min(*left.shape, right.shape[1]) >= _WORTH_LIMBS:
        return _by_limbs(left, right)
    product: Ints = np.einsum("ij,kj->ik", np.ascontiguousarray(left), np.ascontiguousarray(right.T))
    return product


def _by_limbs(left: Ints, right: Ints) -> Ints:
    product = zeros(len(left), right.shape[1])
    for start in range(0, len(right), _EXACT_TERMS):
        terms = slice(start, start + _EXACT_TERMS)
        rights = _limbs(right[terms])
        for place, limb in enumerate(_limbs(left[:, terms])):
            for total_place, other in enumerate(rights[: len(rights) - place], place):  # the rest wraps away
                product += (limb @ other).astype(np.int64) << (_LIMB_BITS * total_place)
    return product


def _limbs(values: Ints) -> list[Floats]:
    """Three signed digits in base 2^22, the lowest first."""
    limbs = []
    for _ in range(3):
        low = (values << (64 - _LIMB_BITS)) >> (64 - _LIMB_BITS)
        limbs.append(low.astype(np.float64))
        values = (values - low) >> _LIMB_BITS
    return limbs
