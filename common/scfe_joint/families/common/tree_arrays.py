"""Boosted trees as plain arrays, which predict without LightGBM: importing it takes longer than a query.

The method is QuickScorer (Lucchese et al., SIGIR 2015). A tree's leaves are the bits of a word, from left
to right. Each split that sends a row to the right strikes out the leaves on its left, and the row ends in
the first leaf that remains. One look-up for each input gives what it strikes out, in all the trees at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scfe_core.type_aliases import Floats

MOST_LEAVES = 31
_CHUNK_ROWS = 256  # their words stay in the processor's cache

Words = NDArray[np.int32]
Node = Mapping[str, Any]
"""As in LightGBM's `dump_model`."""


@dataclass(frozen=True)
class Forests:
    """Each forest gives one sum. Every array is by forest, by tree, and by split or leaf.

    Spare places hold a split that strikes out nothing, and a leaf of zero.
    """

    inputs: Words
    thresholds: Floats
    struck: Words
    leaves: Floats

    @classmethod
    def of(cls, forests: Sequence[Sequence[Node]]) -> Self:
        shape = len(forests), max(map(len, forests)), MOST_LEAVES
        own = cls(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape))
        for forest, roots in enumerate(forests):
            for tree, root in enumerate(roots):
                own._enter(forest, tree, root, 0)
        return own

    def _enter(self, forest: int, tree: int, node: Node, first: int) -> int:
        """Numbers the node's leaves from `first`, and returns the next free number."""
        if "leaf_value" in node:
            self.leaves[forest, tree, first] = node["leaf_value"]
            return first + 1
        middle = self._enter(forest, tree, node["left_child"], first)
        place = forest, tree, middle
        self.inputs[place], self.thresholds[place] = node["split_feature"], node["threshold"]
        self.struck[place] = (1 << middle) - (1 << first)
        return self._enter(forest, tree, node["right_child"], middle)

    def __len__(self) -> int:
        return len(self.leaves)

    def __call__(self, encoded: Floats, forest: int) -> Floats:
        if forest not in self._tables:
            self._tables[forest] = self._tables_of(forest)
        found = [(table, np.searchsorted(cuts, encoded[:, at])) for at, cuts, table in self._tables[forest]]
        leaves, sums = self.leaves[forest], np.zeros(len(encoded))
        firsts = MOST_LEAVES * np.arange(len(leaves)) - 1
        for start in range(0, len(encoded), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            struck = np.zeros((len(sums[rows]), len(leaves)), np.int32)
            for table, passed in found:
                struck |= table.take(passed[rows], axis=0)
            sums[rows] = leaves.take(firsts + np.bitwise_count(struck ^ (struck + 1))).sum(axis=1)
        return sums

    @cached_property
    def _tables(self) -> dict[int, list[tuple[int, Floats, Words]]]:
        return {}

    def _tables_of(self, forest: int) -> list[tuple[int, Floats, Words]]:
        """For each input: its sorted thresholds, and what is struck out once so many are passed."""
        is_split, tables = self.struck[forest] != 0, []
        trees = np.nonzero(is_split)[0]
        inputs, thresholds, struck = (
            part[forest][is_split] for part in (self.inputs, self.thresholds, self.struck)
        )
        for at in np.unique(inputs).tolist():
            is_own = inputs == at
            cuts, ranks = np.unique(thresholds[is_own], return_inverse=True)
            table = np.zeros((len(cuts) + 1, len(is_split)), np.int32)
            np.bitwise_or.at(table, (ranks + 1, trees[is_own]), struck[is_own])
            tables.append((at, cuts, np.bitwise_or.accumulate(table)))
        return tables
