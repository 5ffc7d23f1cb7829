"""Builds the final rule list from candidate rules, by local search on synthetic rows.

A candidate comes from a tree, so its thresholds suit that tree's path and one site's rows, not the list that
it joins. Each is therefore refitted to the rows that reach its place in the list. The search maximises the
list's agreement with the model, less a charge for every rule, condition and term that has to be read.
"""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from math import sqrt

import numpy as np

from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_sites.data.bins import Bins, ColumnBins
from scfe_sites.explanations.glocalx import Theory, merge_theories
from scfe_sites.explanations.rules import LabelledRows, Premise, Rule, RuleList, bits_of, labels_of
from scfe_sites.explanations.trepan import TREE_ROWS, grow_tree, tree_rules
from scfe_sites.training.networks import Classifier

MAX_CONDITIONS = 4
_SWAPPED_SHARE = 0.2
_LEAST_CHARGE, _CHARGE_AT_ONE_PERSON = 0.00018, 0.02
"""The charge is the share of rows that a rule, and each of its conditions, must gain to be worth reading.
Like the error of the histograms, it falls with the root of the number of people."""
_FURTHER_TERM = 0.4
"""The charge for a condition's second bound, its blank or a further label, relative to a condition's."""
_RIGHT, _WRONG = 1.015, -0.045
"""A row's score under a rule. Under the default it is 1 or 0, so a rule with the default's label gains
something where it is right for more than three rows in four: the list then describes every class."""
_REFITTED_CANDIDATES = 4
_PASSES = 3


def global_rules(
    theories: Sequence[Theory],
    model: Classifier,
    synthetic: Floats,
    *,
    people: int,
    max_rules: int,
    rng: np.random.Generator,
) -> RuleList:
    """Rules for the model, from the sites' `theories` and `synthetic` rows that stand for their `people`.

    The sites' rules are merged, and a tree on the synthetic rows adds candidates that no one site could see.
    """
    bins = Bins.of(model.schema)
    # Synthetic rows are too typical of their class, so that on them a rule can do without a condition that
    # real people need. Swapping some of their cells with another row's brings in the mixed cases.
    is_swapped = rng.random(synthetic.shape) < _SWAPPED_SHARE
    mixed = np.where(is_swapped, rng.permutation(synthetic), synthetic)
    rows = LabelledRows(bins.place(mixed), model.predict(mixed))
    candidates = merge_theories(theories, bins, rows, rng)
    candidates += tree_rules(grow_tree(model, mixed[:TREE_ROWS], rng))
    charge = max(_LEAST_CHARGE, _CHARGE_AT_ONE_PERSON / sqrt(people))
    search = _Search(rows, bins, len(model.schema.classes), charge * len(mixed))
    for _ in range(_PASSES):
        untried = candidates
        while untried and len(search.rules) < max_rules:
            untried = search.add_one_of(untried)
        search.refit_all()
    return RuleList.measured(search.rules, rows.default, bins.place(synthetic), model.predict(synthetic))


class _Search:
    def __init__(self, rows: LabelledRows, bins: Bins, classes: int, charge: float) -> None:
        self.rules: list[Rule] = []
        self._rows, self._bins, self._charge = rows, bins, charge
        self._scores_by_label = np.where(rows.answers == np.arange(classes)[:, None], _RIGHT, _WRONG)

    def add_one_of(self, candidates: list[Rule]) -> list[Rule]:
        """Refits the most promising candidates and inserts the best. Returns those still worth trying."""
        deciders, gains = self._gains()
        placed = [(*self._best_position(rule, deciders, gains[rule.label]), rule) for rule in candidates]
        placed.sort(key=lambda entry: -entry[0])
        refitted = [
            (*self._refit(rule, gains[rule.label] * (deciders >= position)), position, rule)
            for _, position, rule in placed[:_REFITTED_CANDIDATES]
        ]
        (gain, best, position, _), *others = sorted(refitted, key=lambda entry: -entry[0])
        if gain > 0:
            self.rules.insert(position, best)
        runners_up = [candidate for gain, _, _, candidate in others if gain > 0]
        return runners_up + [rule for _, _, rule in placed[_REFITTED_CANDIDATES:]]

    def refit_all(self) -> None:
        """Refits each rule beside all the others, and drops it if it no longer earns its charge."""
        for position in reversed(range(len(self.rules))):
            rule = self.rules.pop(position)
            deciders, gains = self._gains()
            gain, rule = self._refit(rule, gains[rule.label] * (deciders >= position))
            if gain > 0:
                self.rules.insert(position, rule)

    def _gains(self) -> tuple[Ints, Floats]:
        """The position of the rule that decides each row, and by label and row the gain of a new rule."""
        answers, deciders = self._rows.answers, self._rows.deciders(self.rules)
        is_right = labels_of(self.rules, self._rows.default)[deciders] == answers
        scores = np.where(deciders < len(self.rules), np.where(is_right, _RIGHT, _WRONG), is_right)
        return deciders, self._scores_by_label - scores

    def _best_position(self, rule: Rule, deciders: Ints, gains: Floats) -> tuple[float, int]:
        """What the rule gains as it stands, and the latest position at which it gains that."""
        covered = np.flatnonzero(self._rows.covered(rule.premise))
        from_the_end = np.bincount(deciders[covered], gains[covered], len(self.rules) + 1)[::-1].cumsum()
        return float(from_the_end.max()), len(self.rules) - int(from_the_end.argmax())

    def _refit(self, rule: Rule, gains: Floats) -> tuple[float, Rule]:
        """Coordinate ascent: changes, drops or adds one condition at a time. Returns the net gain too."""
        premise, best = dict(islice(rule.premise.items(), MAX_CONDITIONS)), -np.inf
        while True:
            before = best
            steps = [[at] for at in premise]
            if len(premise) < MAX_CONDITIONS:
                steps.append([at for at in range(len(self._bins.columns)) if at not in premise])
            for columns in filter(None, steps):
                gain, changed = self._best_condition(premise, columns, gains)
                if gain > best + 1e-6:
                    best, premise = gain, changed
            if best == before:
                return best if premise else 0.0, Rule(premise=premise, label=rule.label)

    def _best_condition(self, premise: Premise, columns: list[int], gains: Floats) -> tuple[float, Premise]:
        """The premise with the best condition on one of these columns, or none, and its net gain."""
        others = {at: allowed for at, allowed in premise.items() if at not in columns}
        rows, options = np.flatnonzero(self._rows.covered(others) & (gains != 0)), []
        for at in columns:
            column = self._bins.columns[at]
            by_bin = np.bincount(self._rows.places[rows, at], gains[rows], column.count).astype(float)
            choices = _ranges(column.filled, column.count) if column.is_ordered else _label_sets(by_bin)
            net = choices @ by_bin - self._charge * _lengths(choices, column)
            options.append((float(net.max()), at, choices[net.argmax()]))
        gain, at, choice = max(options, key=lambda option: option[0])
        gain -= self._charge * (1 + sum(self._length(*condition) for condition in others.items()))
        return gain, others if choice.all() else others | {at: bits_of(np.flatnonzero(choice))}

    def _length(self, at: int, allowed: int) -> float:
        column = self._bins.columns[at]
        return float(_lengths(allowed >> np.arange(column.count)[None] & 1 == 1, column)[0])


@cache
def _ranges(filled: int, count: int) -> Bools:
    """A row for each run of neighbouring bins, and the blank's bin beside each and alone."""
    bins, (first, last) = np.arange(count), np.triu_indices(filled)
    runs = (first[:, None] <= bins) & (bins <= last[:, None])
    return runs if count == filled else np.vstack([runs, runs | (bins == filled), bins == filled])


def _label_sets(gains: Floats) -> Bools:
    """A row for the label that gains most, one for the best two, and so on."""
    sets: Bools = (-gains).argsort().argsort() <= np.arange(len(gains))[:, None]
    return sets


def _lengths(choices: Bools, column: ColumnBins) -> Floats:
    """How much there is to read in each condition: 1 for a plain one, and 0 if it allows every bin."""
    if column.is_ordered:
        terms = np.sum([~choices[:, 0], ~choices[:, column.filled - 1]], axis=0)
        terms += choices[:, column.filled :].sum(axis=1)
    else:
        terms = np.minimum(choices.sum(axis=1), (~choices).sum(axis=1))
    return np.where(choices.all(axis=1), 0, 1 + _FURTHER_TERM * np.maximum(terms - 1, 0))
