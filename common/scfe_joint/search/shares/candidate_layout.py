"""The public shape of a party's candidates.

A party privately lists its moves, the likeliest to help first. A move set names some places in that list,
and each of its steps takes all those moves at once, ever further. Which moves stand in the places stays
private, so the sets can be public, and so can what each becomes when one change is undone.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_COLUMNS
from scfe_core.type_aliases import Ints, Record

STEPS = 8
MOST_MOVES = 256
LOSS_BITS = 22
"""Of one party's loss."""
_PLACES = {True: (MOST_MOVES, 12, 8, 6), False: (MOST_MOVES, 16, 9, 6)}
"""For sets of one, two, three and four moves: from how many of the first places they are made. A guided
party needs fewer."""
_SHORTLISTED = (8, 6, 3, 2)
"""How many sets of each size go on to be combined with the other party's."""
LARGEST_SET = len(_SHORTLISTED)


class CandidateInputs(NamedTuple):
    """One party's sets. Its peer and the helper give zeros."""

    inputs: Ints
    """The model's, by (set, step)."""
    losses: Ints
    is_outlier: Ints
    """By (set, step): ones where the model cannot be sure, as where hardly anyone is."""
    is_usable: Ints
    changes: Ints
    """By (set, column): ones for the columns that it changes."""
    words: Ints
    """The values themselves, by (set, step, column). Choosing by zeros and ones keeps any word exact."""
    present: Ints
    """The model's inputs for the person as they are. The empty set's differ once it clears a knock-out."""
    is_knocked_out: Ints


class MoveSets(NamedTuple):
    places: list[tuple[int, ...]]
    """By size. The first is empty: it is the person as they are."""
    sizes: Ints
    parents: Ints
    """For each set and each of its moves, the set without that move. Spare entries are zero."""
    quotas: Ints
    """By size, from zero."""

    @property
    def shortlisted_sizes(self) -> Ints:
        return np.repeat(np.arange(len(self.quotas)), self.quotas)


class CandidateShape(Record):
    """All of it follows from the public shapes of the columns that may change."""

    columns: int = Field(ge=0, le=MAX_COLUMNS)
    moves: int = Field(ge=0, le=MOST_MOVES)
    is_guided: bool = False
    """Whether the party holds the outcome, and so has an idea of which moves help."""

    def sets(self, max_changes: int) -> MoveSets:
        """The first places hold one move of each column, so few columns need few places."""
        count = self.columns
        enough = (MOST_MOVES, max(7, 2 * count - 1), max(5, count + 1), count)
        firsts = np.minimum(np.minimum(_PLACES[self.is_guided], enough), self.moves)
        return _sets(tuple(firsts[: min(max_changes, count, self.moves)].tolist()), count)


@functools.lru_cache(8)
def _sets(firsts: tuple[int, ...], columns: int) -> MoveSets:
    largest = len(firsts)
    places: list[tuple[int, ...]] = [()]
    for size, first in enumerate(firsts, 1):
        places += itertools.combinations(range(first), size)
    index_of = {own: index for index, own in enumerate(places)}
    parents = np.zeros((len(places), largest), np.int64)
    for index, own in enumerate(places):
        parents[index, : len(own)] = [index_of[own[:at] + own[at + 1 :]] for at in range(len(own))]
    sizes = np.array([len(own) for own in places])
    distinct = [math.comb(columns, size) for size in range(largest + 1)]
    quotas = np.minimum(np.minimum(np.bincount(sizes), distinct), (1, *_SHORTLISTED[:largest]))
    return MoveSets(places, sizes, parents, quotas)
