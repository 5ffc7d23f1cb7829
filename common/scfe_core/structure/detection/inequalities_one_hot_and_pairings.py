"""Finds inequalities, one-hot groups and paired categories.

A pattern counts only if many rows would break it were its columns independent.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from scfe_core.config.formula_parser import quoted
from scfe_core.structure.relations.relation_checks import are_flag_labels, as_numbers, is_binding
from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Bools, Floats, Ints

_EVIDENCE = 20
"""The rows that would break a pattern by chance. That none does then has a probability of about e^-20."""
_NOISE = 0.02
_SCREENED_ROWS = 300
_LEAST_OVERLAP = 0.05
_MANY_ROWS, _FAINT_NOISE = 2000, 0.001
_MOST_PAIRED_VALUES = 128
_PAIRED_ROWS = 5000
_WORD_END = re.compile(r"[\W_]|[a-z](?=[A-Z\d])")


def find_inequalities(columns: Sequence[Column], numbers: Floats, related: Sequence[set[int]]) -> list[str]:
    """Pairs within one of the `related` sets are passed over, as is what follows from two others."""
    head, is_below = numbers[:_SCREENED_ROWS], np.zeros((len(columns),) * 2, bool)
    for low, column in enumerate(columns):
        broken = (head[:, [low]] > head).mean(axis=0)
        by_chance = (head[:, [low]] > np.roll(head, 1, axis=0)).mean(axis=0)
        for high in np.flatnonzero((broken <= 3 * _NOISE) & (by_chance > 2 * broken + _NOISE / 2)).tolist():
            is_alike = (column.kind == "date") == (columns[high].kind == "date")
            if is_alike and low != high and not any({low, high} <= group for group in related):
                are_counts = column.kind == columns[high].kind == "integer"
                is_below[low, high] = _is_bounded(numbers[:, low], numbers[:, high], are_counts=are_counts)
    is_below &= ~is_below.T
    is_below &= ~(is_below @ is_below)
    return [
        f"{quoted(columns[low].name)} <= {quoted(columns[high].name)}" for low, high in np.argwhere(is_below)
    ]


def _is_bounded(low: Floats, high: Floats, *, are_counts: bool) -> bool:
    """The bound must also be binding, since two columns that are merely correlated thin out before it.
    Counts such as households and people thin out too, so for them thousands of rows suffice."""
    is_known = ~np.isnan(low + high)
    low, high, rows = low[is_known], high[is_known], is_known.sum()
    broken, by_chance = (low > high).sum(), np.searchsorted(np.sort(high), low).sum() / max(rows, 1)
    if by_chance < max(_EVIDENCE + 5 * broken, _LEAST_OVERLAP * rows) or broken > _NOISE * rows:
        return False
    return is_binding(low, high) or bool(are_counts and rows >= _MANY_ROWS and broken <= _FAINT_NOISE * rows)


def find_one_hot(columns: Sequence[Column], values: Floats) -> list[str]:
    """Flags that exclude each other, and that either cover everyone or have names that start alike."""
    is_set = {
        at: as_numbers(column, values[:, at]) == 1
        for at, column in enumerate(columns)
        if (are_flag_labels(column.categories) and len(column.categories) + column.has_pooled == 2)
        or (column.kind == "integer" and (column.low, column.high) == (0, 1))
    }
    found = []
    while is_set:
        first = next(iter(is_set))
        name, best = columns[first].name, None
        for stem in reversed(["", *(name[: cut.end()] for cut in _WORD_END.finditer(name))]):
            group = _exclusive({at: own for at, own in is_set.items() if columns[at].name.startswith(stem)})
            counts = np.sum([is_set[at] for at in group], axis=0)
            shares = np.array([is_set[at].mean() for at in group])
            overlaps_by_chance = len(values) * (shares.sum() ** 2 - shares @ shares) / 2
            if overlaps_by_chance < (_EVIDENCE / 4 if stem else _EVIDENCE):
                continue
            is_known = ~np.isnan(values[:, group]).any(axis=1)
            if ((counts == 0) & is_known).mean() <= _NOISE:
                best = group, "="
                break
            best = (group, "<=") if stem and best is None else best
        for at in best[0] if best else [first]:
            del is_set[at]
        if best:
            found.append(" + ".join(quoted(columns[at].name) for at in best[0]) + f" {best[1]} 1")
    return found


def _exclusive(is_set: dict[int, Bools]) -> list[int]:
    group, is_taken = [], np.zeros_like(next(iter(is_set.values())))
    for at, own in is_set.items():
        if (own & is_taken).sum() <= min(5 * _NOISE * own.sum() * is_taken.mean(), _NOISE * len(own)):
            group.append(at)
            is_taken = is_taken | own
    return group


def find_pairings(columns: Sequence[Column], values: Floats, passed_over: set[int]) -> Iterator[str]:
    """Functional dependencies: a column determines a category, or one label determines another column."""
    coded: dict[int, Ints] = {}
    for at, column in enumerate(columns):
        cells = column.pooled(values[:_PAIRED_ROWS, at])
        distinct, codes = np.unique(cells, return_inverse=True)
        is_discrete = column.kind in ("category", "integer") and len(distinct) <= _MOST_PAIRED_VALUES
        if is_discrete and at not in passed_over:
            coded[at] = np.where(np.isnan(cells), -1, codes)
    are_seen, strengths = {}, {}
    for pair in itertools.combinations(coded, 2):
        if not any(are_labels := [columns[at].kind == "category" for at in pair]):
            continue
        first, second = (coded[at] + 1 for at in pair)
        shape = first.max() + 1, second.max() + 1
        counts = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)[1:, 1:]
        if _determines(counts, by_label=are_labels[0]) or _determines(counts.T, by_label=are_labels[1]):
            by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            are_seen[pair] = counts > _NOISE * by_chance
            strengths[pair] = round(by_chance[~are_seen[pair]].sum() / counts.sum(), 2)
    kept: dict[int, dict[int, Bools]] = {at: {} for at in coded}
    for one, other in sorted(strengths, key=strengths.__getitem__, reverse=True):
        seen, between = are_seen[one, other], kept[one].keys() & kept[other].keys()
        if all((kept[one][at] @ kept[at][other] & ~seen).any() for at in between):  # else two others imply it
            kept[one][other], kept[other][one] = seen, seen.T
            yield f"{quoted(columns[one].name)} ~ {quoted(columns[other].name)}"


def _determines(counts: Ints, *, by_label: bool) -> bool:
    """Whether a contingency table's row determines its column: always, or with `by_label`, for one row."""
    if not counts.any():
        return False
    sizes, shares = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    broken = sizes - counts.max(axis=1)
    by_chance = np.maximum(sizes - 1, 0) * (1 - shares[counts.argmax(axis=1)])
    if by_chance.sum() >= 2 * _EVIDENCE and broken.sum() <= _NOISE * by_chance.sum():
        return True
    return by_label and bool(((by_chance >= 2 * _EVIDENCE) & (broken <= _NOISE / 4 * by_chance)).any())
