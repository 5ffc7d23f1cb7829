"""TREPAN (Craven and Shavlik, 1995): a tree with m-of-n splits that imitates a model.

The best leaf by reach * (1 - fidelity) is split first. Each leaf is topped up with rows drawn from its
own per-column densities, kept if they meet its path's tests, and labelled by the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, xlogy

from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_sites.data.bins import Bins, draw_places
from scfe_sites.explanations.rules import MAX_SITE_RULES, Premise, Rule, bits_of, both, covers, every_bin
from scfe_sites.training.networks import Classifier

TREE_ROWS = 4000
"""How many rows a tree is grown on, if they are synthetic."""
MAX_LEAVES = 12
MAX_N = 3
"""An m-of-n test becomes n-choose-m conjunctions before rules are merged."""
_LEAF_ROWS = 1000
_TOP_UP_TRIES = 4
_BEAM = 2
_SIGNIFICANCE = 0.05
_PURE = 0.995

Condition = tuple[int, int]
"""A column, and its allowed bins as bits."""


@dataclass(frozen=True)
class Test:
    """Holds where at least `m` of the conditions do."""

    m: int
    conditions: tuple[Condition, ...]

    def holds(self, places: Ints) -> Bools:
        met: Bools = np.sum([allowed >> places[:, at] & 1 for at, allowed in self.conditions], 0) >= self.m
        return met

    def negation(self, bins: Bins) -> "Test":
        opposites = tuple((at, every_bin(bins.columns[at]) & ~allowed) for at, allowed in self.conditions)
        return Test(len(opposites) - self.m + 1, opposites)

    def premises(self) -> list[Premise]:
        return [dict(chosen) for chosen in combinations(self.conditions, self.m)]


@dataclass(frozen=True)
class Leaf:
    path: tuple[Test, ...]
    reach: float
    places: Ints
    answers: Ints

    @property
    def label(self) -> int:
        return int(np.bincount(self.answers).argmax())

    @property
    def fidelity(self) -> float:
        return float(np.mean(self.answers == self.label))


def grow_tree(model: Classifier, values: Floats, rng: np.random.Generator) -> list[Leaf]:
    bins, classes = Bins.of(model.schema), len(model.schema.classes)
    growing = [_top_up(Leaf((), 1.0, bins.place(values), model.predict(values)), model, bins, rng)]
    finished: list[Leaf] = []
    while growing and len(growing) + len(finished) < MAX_LEAVES:
        growing.sort(key=lambda leaf: leaf.reach * (1 - leaf.fidelity))
        leaf = growing.pop()
        test = best_test(leaf.places, leaf.answers, bins, classes) if leaf.fidelity < _PURE else None
        if test is None:
            finished.append(leaf)
            continue
        for branch in (test, test.negation(bins)):
            taken = branch.holds(leaf.places)
            reach = leaf.reach * float(taken.mean())
            child = Leaf((*leaf.path, branch), reach, leaf.places[taken], leaf.answers[taken])
            growing.append(_top_up(child, model, bins, rng))
    return growing + finished


def tree_rules(leaves: list[Leaf]) -> list[Rule]:
    """The leaves as conjunctions. Each leaf gives those that add most rows, and the classes take turns."""
    found: dict[int, list[tuple[float, Rule]]] = {}
    for leaf in leaves:
        premises: list[Premise] = [{}]
        for test in leaf.path:
            joined = (both(premise, part) for premise in premises for part in test.premises())
            premises = [premise for premise in joined if premise]
            premises.sort(key=lambda premise: -covers(premise, leaf.places).sum())
            del premises[MAX_SITE_RULES:]
        left = np.ones(len(leaf.places), bool)
        for premise in premises:
            added = left & covers(premise, leaf.places)
            left &= ~added
            if premise and added.any():
                rule = Rule(premise=premise, label=leaf.label)
                found.setdefault(leaf.label, []).append((leaf.reach * float(added.mean()), rule))
    turns = [enumerate(sorted(rules, key=lambda pair: -pair[0])) for rules in found.values()]
    in_turn = sorted((entry for turn in turns for entry in turn), key=lambda entry: entry[0])
    return [rule for _, (_, rule) in in_turn[:MAX_SITE_RULES]]


def _top_up(leaf: Leaf, model: Classifier, bins: Bins, rng: np.random.Generator) -> Leaf:
    places, answers = leaf.places, leaf.answers
    for _ in range(_TOP_UP_TRIES):
        if len(places) >= _LEAF_ROWS:
            break
        drawn = draw_places(bins.histograms(leaf.places), _LEAF_ROWS, rng)
        for test in leaf.path:
            drawn = drawn[test.holds(drawn)]
        drawn = drawn[: _LEAF_ROWS - len(places)]
        places, answers = np.vstack([places, drawn]), np.append(answers, model.predict(bins.draw(drawn, rng)))
    return Leaf(leaf.path, leaf.reach, places, answers)


def best_test(places: Ints, answers: Ints, bins: Bins, classes: int) -> Test | None:
    """The best binary split by information gain, grown to m-of-n by a beam search."""
    search = _Search(places, answers, bins, classes)
    first = max(search.extensions(Test(0, ())), key=lambda scored: scored[0], default=None)
    if first is None or first[0] < 1e-9:
        return None
    beam = [first, (first[0], first[1].negation(bins))]
    for _ in range(MAX_N - 1):
        grown = [
            (gain, longer)
            for before, test in beam
            for gain, longer in search.extensions(test)
            if gain > before and search.differ(test, longer)
        ]
        beam = sorted(beam + grown, key=lambda scored: -scored[0])[:_BEAM]
    return beam[0][1]


class _Search:
    def __init__(self, places: Ints, answers: Ints, bins: Bins, classes: int) -> None:
        self._places, self._answers, self._bins, self._classes = places, answers, bins, classes
        self._total = self._tally(np.ones(len(places), bool))
        self._choices = [self._sets_of_bins(at) for at in range(len(bins.columns))]

    def extensions(self, test: Test) -> Iterator[tuple[float, Test]]:
        """The best m-of-(n+1) and the best (m+1)-of-(n+1) test, each with its gain."""
        met = np.zeros(len(self._places), np.int64)
        for at, allowed in test.conditions:
            met += allowed >> self._places[:, at] & 1
        for m in range(max(test.m, 1), test.m + 2):
            passed, undecided, options = self._tally(met >= m), met == m - 1, []
            for at, choices in enumerate(self._choices):
                if len(choices) and at not in dict(test.conditions):
                    gains = self._gains(passed + choices @ self._table(at, undecided))
                    options.append((float(gains.max()), at, choices[gains.argmax()]))
            if options:
                gain, at, choice = max(options, key=lambda option: option[0])
                yield gain, Test(m, (*test.conditions, (at, bits_of(np.flatnonzero(choice)))))

    def differ(self, one: Test, other: Test) -> bool:
        """Pearson's chi-square test of whether the two share the classes out differently."""
        sides = [self._tally(test.holds(self._places)) for test in (one, other)]
        observed = np.array([np.append(side, self._total - side) for side in sides])
        observed = observed[:, observed.any(axis=0)]
        expected = observed.mean(axis=0)
        return bool(chdtrc(len(expected) - 1, ((observed - expected) ** 2 / expected).sum()) < _SIGNIFICANCE)

    def _sets_of_bins(self, at: int) -> Floats:
        """A row per condition worth trying: thresholds, or the labels most in favour of each class."""
        column, table = self._bins.columns[at], self._table(at, np.ones(len(self._places), bool))
        if column.is_ordered:
            below = np.tri(column.filled, column.count, dtype=bool)
            sets = np.vstack([below, below | (np.arange(column.count) == column.filled)])
        else:
            shares = (table + self._total / self._total.sum()) / (table.sum(axis=1, keepdims=True) + 1)
            ranks = (-shares).argsort(axis=0).argsort(axis=0).T
            sets = np.vstack([rank < np.arange(1, column.count + 1)[:, None] for rank in ranks])
        sets = sets[~sets.all(axis=1)]
        return np.vstack([sets, ~sets]).astype(np.float64)

    def _tally(self, rows: Bools) -> Floats:
        return np.bincount(self._answers[rows], minlength=self._classes).astype(np.float64)

    def _table(self, at: int, rows: Bools) -> Floats:
        cells = self._places[rows, at] * self._classes + self._answers[rows]
        counts = np.bincount(cells, minlength=self._bins.columns[at].count * self._classes)
        return counts.reshape(-1, self._classes).astype(np.float64)

    def _gains(self, passed: Floats) -> Floats:
        return _total_entropy(self._total) - _total_entropy(passed) - _total_entropy(self._total - passed)


def _total_entropy(counts: Floats) -> Floats:
    """Entropy times the number of rows."""
    rows = counts.sum(axis=-1)
    entropy: Floats = xlogy(rows, rows) - xlogy(counts, counts).sum(axis=-1)
    return entropy
