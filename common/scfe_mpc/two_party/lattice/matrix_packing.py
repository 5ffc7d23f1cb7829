"""A matrix product as sums of polynomial products: Cheetah's packing (Huang et al., USENIX Security 2022).

Both matrices have the summed index k last. They are cut into blocks, of d entries along k, and each block is
one polynomial. With c rows in a block of the plain matrix B,

    A[i, k] is the coefficient of X^(icd + d - 1 - k), and B[j, k] that of X^(jd + k).

Then the sum over k of A[i, k] B[j, k] is the product's coefficient of X^(icd + jd + d - 1), so nothing is
ever rotated. The other coefficients would tell more, and are never sent. Blocks of A with the same k meet the
same blocks of B, so they are stacked in one ciphertext.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.two_party.lattice.bfv import MOST_TERMS, SECRETS
from scfe_mpc.two_party.lattice.polynomials import DEGREE

MOST_MESSAGES = 800
"""In memory each takes half a megabyte at most."""
# What each step costs, in tenths of a millisecond, with a megabyte counted as 80 ms. These choose the blocks,
# so both parties need the same.
_MESSAGE, _FACTOR, _PRODUCT, _REPLY, _BLOCK_IN_REPLY = 210, 15, 5, 140, 32


@dataclass(frozen=True)
class Cut:
    """A dimension, and how much of it goes into one block."""

    length: int
    block: int

    @property
    def count(self) -> int:
        return -(-self.length // self.block)


@dataclass(frozen=True)
class Packing:
    """An encrypted (rows, inner) matrix times a plain (columns, inner) one."""

    rows: Cut
    inner: Cut
    columns: Cut

    @property
    def messages(self) -> int:
        return self.rows.count * self.inner.count

    @cached_property
    def heights(self) -> list[int]:
        """Of the stacks, from the first rows to the last."""
        return [min(SECRETS, self.rows.count - start) for start in range(0, self.rows.count, SECRETS)]

    @cached_property
    def wanted(self) -> Ints:
        return np.arange(1, self.rows.block * self.columns.block + 1) * self.inner.block - 1

    @property
    def cost_of_use(self) -> int:
        blocks, stacks = self.rows.count, -(-self.rows.count // SECRETS)
        sums = self.inner.count * (_FACTOR + _PRODUCT * (blocks + stacks))
        return self.columns.count * (sums + _REPLY * stacks + _BLOCK_IN_REPLY * blocks)

    def cost(self, uses: int) -> int:
        """Of each use, with its part of the encryption."""
        return _MESSAGE * self.messages // uses + self.cost_of_use

    def stacks(self, matrix: Ints) -> Iterator[Ints]:
        for (at, height), inner in itertools.product(enumerate(self.heights), range(self.inner.count)):
            spaced = np.zeros((height, self.rows.block, self.columns.block, self.inner.block), np.int64)
            for row, message in enumerate(spaced, at * SECRETS):
                message[:, 0] = _block(matrix, self.rows, row, self.inner, inner)[:, ::-1]
            yield spaced.reshape(height, -1)

    def factors(self, matrix: Ints, column: int) -> Iterator[Ints]:
        for inner in range(self.inner.count):
            yield _block(matrix, self.columns, column, self.inner, inner).reshape(-1)

    def assemble(self, parts: Iterator[Ints]) -> Ints:
        """From the next replies' wanted coefficients, which come column by column."""
        words = np.concatenate([next(parts) for _ in range(self.columns.count * len(self.heights))])
        blocks = words.reshape(self.columns.count, -1, self.columns.block)
        return np.hstack(list(blocks))[: self.rows.length, : self.columns.length]


@lru_cache(maxsize=256)
def plan(rows: int, inner: int, columns: int, uses: int = 1) -> Packing:
    """The cheapest blocks, for a matrix that is encrypted once and multiplied so many times."""
    plans = [
        Packing(Cut(rows, min(rows, DEGREE // (depth * width))), Cut(inner, depth), Cut(columns, width))
        for width in _even_blocks(columns)
        for depth in _even_blocks(inner)
        if depth * width <= DEGREE and inner * width <= MOST_TERMS
    ]
    return min(plans, key=lambda option: (max(option.messages, MOST_MESSAGES), option.cost(uses)))


@lru_cache(maxsize=256)
def _even_blocks(length: int) -> list[int]:
    sizes = np.arange(1, min(length, DEGREE) + 1)
    return sorted(set((-(-length // -(-length // sizes))).tolist()))


def _block(matrix: Ints, outer: Cut, row: int, inner: Cut, column: int) -> Ints:
    block = np.zeros((outer.block, inner.block), np.int64)
    part = matrix[row * outer.block :, column * inner.block :][: outer.block, : inner.block]
    block[: len(part), : part.shape[1]] = part
    return block
