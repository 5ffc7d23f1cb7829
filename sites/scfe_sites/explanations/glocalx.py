"""GLocalX (Setzu and others, 2021): merges the sites' rule sets, as measured on synthetic rows.

The two most similar sets are merged: overlapping rules that agree are joined, and those that conflict are
cut. The merge stands if BIC does not rise.
"""

from collections.abc import Sequence
from itertools import combinations
from math import log

import numpy as np

from scfe_sites.data.bins import Bins
from scfe_sites.explanations.rules import LabelledRows, Rule, hull, labels_of, without

_BATCH_ROWS = 4000
_NEW_ERRORS = 0.0005
"""The share of rows on which joining two rules may add an error."""

Theory = list[Rule]
"""The paper's word for a set of rules, in which the most faithful one that covers a row decides."""


def merge_theories(
    theories: Sequence[Theory], bins: Bins, rows: LabelledRows, rng: np.random.Generator
) -> list[Rule]:
    """The rules of all theories that are left when no two can be merged."""
    remaining = list(theories)
    while len(remaining) > 1:
        chosen = rng.permutation(len(rows.answers))[:_BATCH_ROWS]
        batch = LabelledRows(rows.places[chosen], rows.answers[chosen])
        for one, other in _most_similar_first(remaining, batch):
            merged = merge_pair(remaining[one], remaining[other], bins, batch)
            if _bic(merged, batch) <= _bic(remaining[one] + remaining[other], batch):
                remaining = [merged, *(t for at, t in enumerate(remaining) if at not in (one, other))]
                break
        else:
            break
    return [rule for theory in remaining for rule in theory]


def _most_faithful_first(theory: Theory, rows: LabelledRows) -> Theory:
    def error_rate(rule: Rule) -> float:
        """With Laplace's correction, so that a rule for three rows does not look perfect."""
        return (np.count_nonzero(rows.errors(rule)) + 1) / (np.count_nonzero(rows.covered(rule.premise)) + 2)

    return sorted(theory, key=error_rate)


def _bic(theory: Theory, rows: LabelledRows) -> float:
    """Takes agreement with the model for a coin's toss, and each rule for one parameter."""
    theory, count = _most_faithful_first(theory, rows), len(rows.answers)
    decided = labels_of(theory, rows.default)[rows.deciders(theory)]
    error = min((np.count_nonzero(decided != rows.answers) + 1) / (count + 2), 0.5)
    return len(theory) * log(count) - 2 * count * (error * log(error) + (1 - error) * log(1 - error))


def _most_similar_first(theories: list[Theory], rows: LabelledRows) -> list[tuple[int, int]]:
    """By the Jaccard index of coverage, class by class: a whole tree covers every row."""
    decided = [labels_of(theory, default=-1)[rows.deciders(theory)] for theory in theories]

    def similarity(pair: tuple[int, int]) -> float:
        sides = ((decided[pair[0]] == label, decided[pair[1]] == label) for label in np.unique(rows.answers))
        return sum(np.count_nonzero(a & b) / (np.count_nonzero(a | b) or 1) for a, b in sides)

    return sorted(combinations(range(len(theories)), 2), key=similarity, reverse=True)


def merge_pair(one: Theory, other: Theory, bins: Bins, rows: LabelledRows) -> Theory:
    merged: Theory = []
    for rule in _most_faithful_first(one + other, rows):
        for at, better in enumerate(merged):
            if not (rows.covered(rule.premise) & rows.covered(better.premise)).any():
                continue
            if rule.label != better.label:
                if (rest := _cut(rule, better, bins, rows)) is None:
                    break
                rule = rest
            elif joined := _join(rule, better, bins, rows):
                merged[at] = joined
                break
        else:
            if rows.covered(rule.premise).any():
                merged.append(rule)
    return merged


def _join(one: Rule, other: Rule, bins: Bins, rows: LabelledRows) -> Rule | None:
    """The hull of two rules that agree, unless it is wrong on rows that neither was wrong on."""
    joined = Rule(premise=hull(one.premise, other.premise, bins), label=one.label)
    new_errors = rows.errors(joined) & ~rows.errors(one) & ~rows.errors(other)
    return joined if joined.premise and new_errors.mean() <= _NEW_ERRORS else None


def _cut(rule: Rule, better: Rule, bins: Bins, rows: LabelledRows) -> Rule | None:
    """The largest part of a rule outside the more faithful one. It keeps its own label."""
    parts = (Rule(premise=rest, label=rule.label) for rest in without(rule.premise, better.premise, bins))
    return max(parts, key=lambda part: np.count_nonzero(rows.covered(part.premise)), default=None)
