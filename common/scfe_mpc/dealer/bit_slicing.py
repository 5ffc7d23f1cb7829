"""Bit slicing: plane i holds bit i of every value, 64 values to a word, so one AND serves 64 values."""

import numpy as np

from scfe_core.type_aliases import Ints

_BUTTERFLY = [(32 >> level, (2**64 - 1) // (2 ** (32 >> level) + 1)) for level in range(6)]


def to_planes(values: Ints) -> Ints:
    """Shape (64, words). Value number j * words + w lands in bit j of word w.

    This transposes 64 x 64 bit matrices by swapping blocks (Warren, Hacker's Delight, section 7-3).
    """
    words = -(-values.size // 64)
    matrix = np.zeros(64 * words, np.int64)
    matrix[: values.size] = values.reshape(-1)
    for distance, low_halves in _BUTTERFLY:
        blocks = matrix.reshape(32 // distance, 2, distance * words)
        upper, lower = blocks[:, 0], blocks[:, 1]
        swapped = upper >> distance
        swapped ^= lower
        swapped &= low_halves
        lower ^= swapped
        swapped <<= distance
        upper ^= swapped
    return matrix.reshape(64, words)


def from_plane(plane: Ints, shape: tuple[int, ...]) -> Ints:
    """One plane as an array of zeros and ones."""
    bits: Ints = plane >> np.arange(64)[:, None]
    bits &= 1
    return bits.reshape(-1)[: int(np.prod(shape))].reshape(shape)
