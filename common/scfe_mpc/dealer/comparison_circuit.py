"""The local algebra of a borrow tree whose nodes have many children, on bit planes.

In a subtraction, a run of digits either starts a borrow, or passes one on, or does neither. For k runs, of
which the first is the most significant, the borrow out of run i is

    b_i = start_i XOR (pass_i AND b_(i+1)),    where pass_i = public_i XOR mask_i.

That is linear in the products of the masks. So with XOR shares of the products of all their subsets, k runs
are joined at once, as in the multi-input gates of ABY2.0 (Patra et al., USENIX Security 2021).
"""

import math
from collections.abc import Sequence

import numpy as np

from scfe_core.type_aliases import Ints

_MOST_DEALT_WORDS = 1 << 13
"""Dealing so many words for the lowest level takes about as long as a round does on loopback."""


def fan_ins(bits: int, words: int) -> list[int]:
    """For each level of the tree, from the lowest: how many runs it joins. Their product is at least `bits`.

    Each level but the lowest takes a round, and a fan-in of k takes 2^k products. So only short arrays, of
    few `words` to a plane, get fan-ins above four.
    """
    for levels in (1, 2):
        widest = math.ceil(bits ** (1 / levels))
        runs = math.ceil(bits / widest)
        if widest <= 4 or max(words, 1) * runs << widest <= _MOST_DEALT_WORDS:
            return [widest, runs][:levels]
    return [4, *fan_ins(math.ceil(bits / 4), words)]


def grouped(runs: Ints, size: int) -> Ints:
    """From planes by run, the least significant first, to planes by (place in a group, group)."""
    return runs.reshape(len(runs) // size, size, runs.shape[1]).swapaxes(0, 1)[::-1]


def subset_products(masks: Ints) -> Ints:
    """Entry j is the AND of those masks whose places are the set bits of j."""
    products = np.full((1 << len(masks), *masks.shape[1:]), -1)
    for at, mask in enumerate(masks):
        np.bitwise_and(products[: 1 << at], mask, out=products[1 << at : 2 << at])
    return products


def join(products: Ints, starts: Sequence[Ints], public: Ints) -> tuple[Ints, Ints]:
    """Shares of each group's borrows, out of its last run first, and of whether the whole group passes.

    `products` are shares of the masks' `subset_products`, and `starts[i]` of start_i times the first 2^i.
    """
    table, borrows = np.zeros_like(products), []
    for start, flip in zip(starts[::-1], public[::-1], strict=True):
        half = len(start)
        table = start ^ table[half:] ^ (flip & table[:half])
        products = products[half:] ^ (flip & products[:half])
        borrows.append(table[0])
    return np.stack(borrows), products[0]
