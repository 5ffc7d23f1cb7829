"""Sorting on shares, by Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2M).

Its n log² n / 4 comparisons depend on the length alone, and nothing is opened. Everything here works along
the last axis, so several lists are sorted in the rounds of one.
"""

from collections.abc import Iterator

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.engine_interface import Engine


class Sorted:
    """Shares in the order of their keys, from low to high.

    `words[0]` are the keys, of which no two differ by 2^bits or more. The other words travel with them.
    """

    def __init__(self, engine: Engine, words: Ints, bits: int) -> None:
        self.words, self._engine, self._exchanges = words.copy(), engine, []
        for low, high in _layers(words.shape[-1]):
            swaps = engine.at_least_zero(self.words[0][..., low] - self.words[0][..., high], bits).share
            self._exchanges.append((low, high, swaps))
            self._exchange(self.words, low, high, swaps)
        self._ties = engine.at_least_zero(-np.diff(self.words[0]), bits).share

    def unsorted(self, values: Ints) -> Ints:
        """Takes one value for each sorted key back to the place from which that key came."""
        values = values.copy()
        for exchange in reversed(self._exchanges):
            self._exchange(values, *exchange)
        return values

    def running_sums(self, values: Ints) -> tuple[Ints, Ints]:
        """For each sorted key, the sums of `values` over the lower keys, and over the lower or equal ones."""
        ties = np.stack([self._ties, self._ties[..., ::-1]], axis=-2)
        ties = np.concatenate([0 * ties[..., :1], ties], axis=-1)
        tied = _run_sums(self._engine, ties, np.stack([values, values[..., ::-1]], axis=-2))
        sums = values.cumsum(axis=-1)
        return sums - tied[..., 0, :], sums + tied[..., 1, ::-1] - values

    def _exchange(self, values: Ints, low: Ints, high: Ints, swaps: Ints) -> None:
        moved = self._engine.keep(swaps, values[..., high] - values[..., low])
        values[..., low] += moved
        values[..., high] -= moved


def _layers(length: int) -> Iterator[tuple[Ints, Ints]]:
    """The places that are compared with each other. No place occurs twice in a layer."""
    powers = [1 << bit for bit in reversed(range((length - 1).bit_length()))]
    for at, power in enumerate(powers):
        for distance, wanted in [(power, 0), *((larger - power, power) for larger in powers[:at])]:
            low = np.flatnonzero(np.arange(length - distance) & power == wanted)
            if len(low):
                yield low, low + distance


def _run_sums(engine: Engine, continues: Ints, values: Ints) -> Ints:
    """Running sums that start afresh wherever `continues` is zero (Brent and Kung's prefix circuit)."""
    length, sums = values.shape[-1], values.copy()
    if length > 1:
        first, second = np.s_[..., : length - 1 : 2], np.s_[..., 1::2]
        of_pairs = values[second] + engine.keep(continues[second], values[first])
        sums[second] = _run_sums(engine, engine.keep(continues[second], continues[first]), of_pairs)
    if length > 2:
        sums[..., 2::2] += engine.keep(continues[..., 2::2], sums[..., 1:-1:2])
    return sums
