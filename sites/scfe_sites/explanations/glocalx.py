"""GLocalX (Setzu and others, 2021): merges the sites' rule sets into one short list, on synthetic rows.

The two most similar sets are merged: overlapping rules that agree are joined, and those that conflict are
cut. The merge stands if BIC does not rise. The final filter picks rules by what they add to those before.
"""

from collections.abc import Sequence
from itertools import combinations
from math import log

import numpy as np

from scfe_core.type_aliases import Bools, Ints
from scfe_sites.data.bins import Bins
from scfe_sites.explanations.rules import Rule, RuleList, covers, every_bin, hull, without

_BATCH_ROWS = 4000
_LEAST_GAIN = 0.0005
"""The share of rows that a rule or a condition must gain to be worth reading."""
_WORTH_OF_COVERAGE = 0.1
"""A row that a rule gets right is worth this much more than one that the default gets right."""
_POOLED_NOISE = 0.02
"""Noisy histograms put a few rows among a column's pooled labels even when no person has one."""

Theory = list[Rule]


class Judge:
    """Measures rules against the model's answers for some rows."""

    def __init__(self, places: Ints, answers: Ints) -> None:
        self.answers = answers
        self.default = int(np.bincount(answers).argmax())
        self._places = np.asfortranarray(places)
        self._met: dict[tuple[int, int], Bools] = {}

    def covered(self, rule: Rule) -> Bools:
        covered = np.ones(len(self.answers), bool)
        for condition in rule.premise.items():
            if condition not in self._met:
                self._met[condition] = covers(dict([condition]), self._places)
            covered &= self._met[condition]
        return covered

    def errors(self, rule: Rule) -> Bools:
        wrong: Bools = self.covered(rule) & (self.answers != rule.label)
        return wrong

    def fidelity(self, rule: Rule) -> float:
        """With Laplace's correction, so that a rule for three rows does not look perfect."""
        return 1 - (np.count_nonzero(self.errors(rule)) + 1) / (np.count_nonzero(self.covered(rule)) + 2)

    def ranked(self, theory: Theory) -> Theory:
        return sorted(theory, key=lambda rule: -self.fidelity(rule))

    def decisions(self, theory: Theory) -> Ints:
        """The label of the first rule that covers each row, or -1."""
        decided = np.full(len(self.answers), -1)
        for rule in reversed(theory):
            decided[self.covered(rule)] = rule.label
        return decided

    def bic(self, theory: Theory) -> float:
        """Takes agreement with the model for a coin's toss, and each rule for one parameter."""
        decided, rows = self.decisions(self.ranked(theory)), len(self.answers)
        wrong = np.count_nonzero(np.where(decided < 0, self.default, decided) != self.answers)
        error = min((wrong + 1) / (rows + 2), 0.5)
        return len(theory) * log(rows) - 2 * rows * (error * log(error) + (1 - error) * log(1 - error))


def merge_theories(
    theories: Sequence[Theory],
    bins: Bins,
    places: Ints,
    answers: Ints,
    max_rules: int,
    rng: np.random.Generator,
) -> RuleList:
    remaining = list(theories)
    while len(remaining) > 1:
        batch = rng.permutation(len(places))[:_BATCH_ROWS]
        judge = Judge(places[batch], answers[batch])
        for one, other in _most_similar_first(remaining, judge):
            merged = merge_pair(remaining[one], remaining[other], bins, judge)
            if judge.bic(merged) <= judge.bic(remaining[one] + remaining[other]):
                remaining = [merged, *(t for at, t in enumerate(remaining) if at not in (one, other))]
                break
        else:
            break
    judge = Judge(places, answers)
    kept = _filter([rule for theory in remaining for rule in theory], judge, max_rules)
    kept = [_tidied(rule, bins, judge) for rule in kept]
    return RuleList.measured(kept, judge.default, places, answers)


def _most_similar_first(theories: list[Theory], judge: Judge) -> list[tuple[int, int]]:
    """By the Jaccard index of coverage, class by class: a whole tree covers every row."""
    decided = [judge.decisions(theory) for theory in theories]

    def similarity(pair: tuple[int, int]) -> float:
        sides = ((decided[pair[0]] == label, decided[pair[1]] == label) for label in np.unique(judge.answers))
        return sum(np.count_nonzero(a & b) / (np.count_nonzero(a | b) or 1) for a, b in sides)

    return sorted(combinations(range(len(theories)), 2), key=similarity, reverse=True)


def merge_pair(one: Theory, other: Theory, bins: Bins, judge: Judge) -> Theory:
    merged: Theory = []
    for rule in judge.ranked(one + other):
        for at, better in enumerate(merged):
            if not (judge.covered(rule) & judge.covered(better)).any():
                continue
            if rule.label != better.label:
                if (rest := _cut(rule, better, bins, judge)) is None:
                    break
                rule = rest
            elif joined := _join(rule, better, bins, judge):
                merged[at] = joined
                break
        else:
            if judge.covered(rule).any():
                merged.append(rule)
    return merged


def _join(one: Rule, other: Rule, bins: Bins, judge: Judge) -> Rule | None:
    """The hull of two rules that agree, unless it is wrong on rows that neither was wrong on."""
    joined = Rule(premise=hull(one.premise, other.premise, bins), label=one.label)
    new_errors = judge.errors(joined) & ~judge.errors(one) & ~judge.errors(other)
    return joined if joined.premise and new_errors.mean() <= _LEAST_GAIN else None


def _cut(rule: Rule, better: Rule, bins: Bins, judge: Judge) -> Rule | None:
    """The largest part of a rule outside the more faithful one. It keeps its own label."""
    parts = (Rule(premise=rest, label=rule.label) for rest in without(rule.premise, better.premise, bins))
    return max(parts, key=lambda part: np.count_nonzero(judge.covered(part)), default=None)


def _filter(rules: Theory, judge: Judge, max_rules: int) -> Theory:
    """Adds the rule that gains most, again and again. Where rules overlap, the more faithful decides."""
    candidates = judge.ranked([_shortened(rule, judge) for rule in rules])
    covered = [np.flatnonzero(judge.covered(rule)) for rule in candidates]
    right = [
        (judge.answers[rows] == c.label) * (1 + _WORTH_OF_COVERAGE)
        for c, rows in zip(candidates, covered, strict=True)
    ]
    deciders = np.full(len(judge.answers), len(candidates))
    worths = (judge.answers == judge.default).astype(np.float64)
    for _ in range(min(max_rules, len(candidates))):
        gains = [(right[at] - worths[rows])[deciders[rows] > at].sum() for at, rows in enumerate(covered)]
        best = int(np.argmax(gains))
        if gains[best] < _LEAST_GAIN * len(worths):
            break
        is_won = deciders[covered[best]] > best
        deciders[covered[best][is_won]], worths[covered[best][is_won]] = best, right[best][is_won]
    return [candidates[at] for at in np.unique(deciders) if at < len(candidates)]


def _shortened(rule: Rule, judge: Judge) -> Rule:
    """Drops the conditions that a tree's path needed, but the rule on its own does not."""
    allowance = np.count_nonzero(judge.errors(rule)) + _LEAST_GAIN * len(judge.answers)
    while len(rule.premise) > 1:
        options = (
            Rule(premise={at: bits for at, bits in rule.premise.items() if at != dropped}, label=rule.label)
            for dropped in rule.premise
        )
        shorter = max(options, key=judge.fidelity)
        if np.count_nonzero(judge.errors(shorter)) > allowance and judge.fidelity(shorter) < judge.fidelity(
            rule
        ):
            break
        rule = shorter
    return rule


def _tidied(rule: Rule, bins: Bins, judge: Judge) -> Rule:
    """Shortens each list of labels, whether wanted or excluded, by those that hardly any row holds."""
    for at in [at for at in rule.premise if not bins.columns[at].is_ordered]:
        column = bins.columns[at]
        is_listed = 2 * rule.premise[at].bit_count() <= column.count
        for place in range(column.count):
            allowed = rule.premise[at] ^ 1 << place
            if rule.premise[at] >> place & 1 == is_listed and 0 < allowed < every_bin(column):
                shorter = Rule(premise=rule.premise | {at: allowed}, label=rule.label)
                negligible = _POOLED_NOISE if place == column.filled - 1 else _LEAST_GAIN / 2
                if np.mean(judge.covered(shorter) != judge.covered(rule)) < negligible:
                    rule = shorter
    return rule
