"""Cuts the pool to the finalists under shares, and opens nothing."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_K
from scfe_core.type_aliases import Ints
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.oblivious_top_k import OnShares, precedes, smallest
from scfe_mpc.ranking.sort_keys import FAULT, INDEX_BITS, KEY_BITS

SIGNATURE_BITS = 2 * INDEX_BITS
_SHORTLIST_PER_WINNER = 3
_SPARE_FINALISTS = 8


class Sieve(Task):
    """Two candidates with the same signature count as one.

    Only the best few per winner are searched for repeats, so a pool that is full of
    them may yield fewer than `k`; when MPyC ranks the whole pool, as in the paper, repeats stay.
    """

    candidates: int = Field(ge=1, le=1 << INDEX_BITS)
    k: int = Field(ge=1, le=MAX_K)
    keeps_all: bool = False
    """Leaves the choice among them to MPyC."""

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.candidates), zeros(self.candidates))

    def run(self, engine: Engine, keys: Ints, signatures: Ints) -> Ints:
        """At least `k` unsorted rows of a key and a ticket: the index plus one, or zero if invalid."""
        engine.announce(self)
        arithmetic = OnShares(engine, KEY_BITS)
        rows = np.column_stack([keys + engine.constant(np.arange(self.candidates)), signatures])
        rows = np.vstack([rows, engine.constant(np.full((max(0, self.k - len(rows)), 2), FAULT))])
        if self.keeps_all:
            return _with_tickets(engine, rows[:, 0])
        rows = smallest(arithmetic, rows, min(len(rows), _SHORTLIST_PER_WINNER * self.k), is_sorted=False)
        keys = rows[:, 0] + FAULT * _is_repeat(arithmetic, rows[:, 0], rows[:, 1])
        count = min(len(keys), self.k + _SPARE_FINALISTS)
        return _with_tickets(engine, smallest(arithmetic, keys[:, None], count, is_sorted=False)[:, 0])


def _is_repeat(arithmetic: OnShares, keys: Ints, signatures: Ints) -> Ints:
    is_not_below = arithmetic.at_least_zero(signatures[:, None] - signatures, SIGNATURE_BITS)
    is_same = is_not_below + is_not_below.T - arithmetic.constant(1)
    better_copies = arithmetic.multiply(is_same, precedes(arithmetic, keys)).sum(axis=0)
    return arithmetic.at_least_zero(better_copies - arithmetic.constant(1), INDEX_BITS)


def _with_tickets(engine: Engine, keys: Ints) -> Ints:
    """Every invalid row becomes the same constant, so an opened one says nothing about its candidate."""
    is_valid = engine.at_least_zero(engine.constant(FAULT - 1) - keys, KEY_BITS).share
    above_index = engine.truncate(keys - engine.constant(1 << (INDEX_BITS - 1)), INDEX_BITS)
    tickets = keys - (above_index << INDEX_BITS) + engine.constant(1)
    invalid = engine.constant([FAULT, 0])
    return invalid + engine.multiply(is_valid[:, None], np.column_stack([keys, tickets]) - invalid)
