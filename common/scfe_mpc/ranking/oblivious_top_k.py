"""Oblivious selection: the steps depend on the shapes alone. Written once, for our shares and for MPyC's.

A row is a key followed by whatever must travel with it.
"""

from typing import Any, Protocol

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.engine_interface import Engine

Secret = Any
"""An array of shares: NumPy's, or MPyC's, which answers to the same NumPy functions."""

_GROUP = 8


class Arithmetic(Protocol):
    """The left side of each product holds only zeros and ones."""

    key_bits: int
    """Keys lie in [0, 2^key_bits)."""

    def constant(self, values: Ints) -> Secret: ...

    def at_least_zero(self, values: Secret, bits: int) -> Secret: ...

    def multiply(self, left: Secret, right: Secret) -> Secret: ...

    def matmul(self, left: Secret, right: Secret) -> Secret: ...


class OnShares:
    """An engine's `Arithmetic`."""

    def __init__(self, engine: Engine, key_bits: int) -> None:
        self.constant, self.multiply, self.matmul = engine.constant, engine.keep, engine.pick
        self.key_bits = key_bits
        self._engine = engine

    def at_least_zero(self, values: Ints, bits: int) -> Ints:
        return self._engine.at_least_zero(values, bits).share


def best_of_each(arithmetic: Arithmetic, groups: Secret) -> Secret:
    """From (groups, members, columns), each group's row with the smallest key, by a tournament."""
    while (members := groups.shape[1]) > 1:
        half = (members + 1) // 2
        left, right = groups[:, :half], groups[:, members - half :]
        is_right_better = arithmetic.at_least_zero(left[:, :, :1] - right[:, :, :1], arithmetic.key_bits)
        groups = left + arithmetic.multiply(is_right_better, right - left)
    return groups[:, 0]


def smallest(arithmetic: Arithmetic, rows: Secret, count: int, *, is_sorted: bool = True) -> Secret:
    """The `count` rows with the smallest keys, for about one comparison per row. Best first if `is_sorted`.

    They all lie in the `count` groups with the smallest minima. So the groups are selected in the same
    way, each carrying its members, and only those members are compared pair by pair.
    """
    length, columns = rows.shape
    if length > _GROUP * count:
        if spare := -length % _GROUP:
            last = np.full((spare, columns), (1 << arithmetic.key_bits) - 1)
            rows = np.vstack((rows, arithmetic.constant(last)))
        groups = rows.reshape(-1, _GROUP, columns)
        minima = best_of_each(arithmetic, groups[:, :, :1])
        chosen = smallest(arithmetic, np.hstack((minima, groups.reshape(-1, _GROUP * columns))), count)
        rows = chosen[:, 1:].reshape(-1, columns)
    if is_sorted:
        return arithmetic.matmul(leaders(arithmetic, rows[:, 0], count), rows)
    room = arithmetic.constant(np.array([count - 1])) - precedes(arithmetic, rows[:, 0]).sum(axis=0)
    is_kept = arithmetic.at_least_zero(room, len(rows).bit_length())
    return arithmetic.matmul(gathered(arithmetic, is_kept, count), rows)


def gathered(arithmetic: Arithmetic, is_kept: Ints, count: int) -> Secret:
    """Row i has a single one, at the i-th entry that `is_kept`, or none if fewer are kept."""
    counts = np.cumsum(is_kept) - arithmetic.constant(1 + np.arange(count)[:, None])
    return np.diff(arithmetic.at_least_zero(counts, len(is_kept).bit_length()), axis=1, prepend=0)


def leaders(arithmetic: Arithmetic, keys: Secret, count: int) -> Secret:
    """Row i has a single one, at the key that comes i-th. It compares all pairs, so it takes few rounds.

    Here and in `precedes`, the keys lie along the last axis, and any others hold separate lists.
    """
    places = precedes(arithmetic, keys).sum(axis=keys.ndim - 1).reshape(*keys.shape[:-1], 1, -1)
    steps = arithmetic.constant(np.arange(count + 1)[:, None])
    is_past = arithmetic.at_least_zero(places - steps, keys.shape[-1].bit_length())
    return is_past[..., :-1, :] - is_past[..., 1:, :]


def precedes(arithmetic: Arithmetic, keys: Secret) -> Secret:
    """Entry (i, j) is one if key i sorts before key j. Of two equal keys, the earlier sorts first."""
    length = keys.shape[-1]
    if length == 1:
        return arithmetic.constant(np.zeros((*keys.shape, 1), np.int64))
    earlier, later = np.triu_indices(length, 1)
    in_order = arithmetic.at_least_zero(keys[..., later] - keys[..., earlier], arithmetic.key_bits)
    pair_of = np.zeros((length, length), np.int64)
    pair_of[earlier, later] = pair_of[later, earlier] = np.arange(len(earlier))
    below = np.tri(length, k=-1, dtype=np.int64)
    return in_order[..., pair_of] * (below.T - below) + arithmetic.constant(below)
