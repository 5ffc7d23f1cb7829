"""Checks Alice's columns for target leakage, for a trend in time, and for an `effect` that is wrong.

A column that is filled in after the outcome, or a date along which the outcome trends, makes a model look
good and then approves nearly every new applicant. Such a column is left out until it is given a `type`.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.structure.config_value_parsing import codes_of
from scfe_core.structure.detection.sentinels_steps_and_outliers import find_codes
from scfe_core.tables.loading import LoadedTable, left_out_warning
from scfe_core.tables.table import Field
from scfe_core.text_normalisation import fold, words_of
from scfe_core.type_aliases import Floats, Ints

_CHECKED_ROWS, _FEWEST_ROWS = 20_000, 30
_LEAKED_VARIANCE = 0.98
"""A column that explains this share of the outcome's variance is a leak."""
_MOST_BINS, _ROWS_PER_BIN = 64, 10
_COVERED_SHARE, _EXCEPTIONS, _EXPECTED_EXCEPTIONS = 0.5, 0.02, 15
"""A group of rows leaks a class if it holds half of that class, and at most 2% of the other rows that it
would hold by chance."""
_STANDARD_ERRORS, _LEAST_TREND = 3.3, 0.1
_BIRTH = re.compile(r"\b(birth\w*|born|dob)\b")
_GENERATION_DAYS = 25 * 365


def without_leaks(
    loaded: LoadedTable,
    rules: Mapping[str, ColumnRule],
    favourable: str | None = None,
    named: Collection[str] = (),
) -> LoadedTable:
    """Leaves out the columns that give the outcome away, and warns of them and of contradicted effects.

    `favourable` names the class to which an `effect` refers. The columns in `named`, on which other
    settings depend, stay in use like those with a `type`. A table without an outcome stays as it is.
    """
    if loaded.target is None:
        return loaded
    table, outcome, rule_of = loaded.table, loaded.target.fields[0], {fold(n): r for n, r in rules.items()}
    rows = np.flatnonzero(~np.isnan(loaded.target.values[:, 0]))
    rows = np.random.default_rng(0).permutation(rows)[:_CHECKED_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return loaded
    outcomes, left_out, warnings = loaded.target.values[rows, 0], {}, []
    if outcome.labels:
        is_favourable = [fold(label) == fold(favourable or "") for label in outcome.labels]
        labels = np.equal.outer(outcomes, np.unique(outcomes)) * 1.0
        merit = np.take(is_favourable, outcomes.astype(np.int64)) * 1.0
    else:
        labels = (merit := _ranks(outcomes))[:, None]
    for field, cells in zip(table.fields, table.values[rows].T, strict=True):
        rule, name = rule_of.get(fold(field.name), ColumnRule()), f"`{field.name}`"
        reason = next(_leaks(field, cells, outcome, outcomes, labels), None)
        if reason and (rule.type or fold(field.name) in map(fold, named)):
            warnings.append(
                f"{name} {reason}; the config asks for it, so it is used; `type: ignore` leaves it out"
            )
        elif reason:
            left_out[field.name] = reason
            warnings.append(left_out_warning(field.name, reason))
        wrong_way = -1 if rule.effect == "raises" else 1
        if rule.effect and _trend(ordered_values(field, cells, rule), merit) == wrong_way:
            warnings.append(
                f"the rows contradict `effect: {rule.effect}` on {name}: `{outcome.name}` goes the other "
                "way, so the model may make no use of the column; correct the `effect`, or remove it"
            )
    if left_out:
        table = table.select([at for at, name in enumerate(table.names) if name not in left_out])
    return LoadedTable(table, loaded.target, loaded.left_out | left_out, (*loaded.warnings, *warnings))


def _leaks(field: Field, cells: Floats, outcome: Field, outcomes: Floats, labels: Floats) -> Iterator[str]:
    """Each reason continues a sentence after the name. `labels` has a number's ranks, or classes one-hot."""
    distinct, states, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(np.unique(outcomes)) == 2:
        # A state is a label, a blank, or any value but the usual one. A mere threshold may be a true cause.
        is_label = np.isnan(distinct) | (field.kind == "category") | (len(distinct) == 2)
        singled_out = [states == at for at in np.flatnonzero(is_label & (counts >= _EXPECTED_EXCEPTIONS))]
        for size, value in sorted((np.sum(outcomes == own), own) for own in np.unique(outcomes)):
            for is_in in (*singled_out, states != counts.argmax()):
                hits, expected = np.sum(outcomes[is_in] == value), is_in.sum() * (1 - size / len(outcomes))
                is_pure = expected >= _EXPECTED_EXCEPTIONS and is_in.sum() - hits <= _EXCEPTIONS * expected
                if is_pure and hits >= _COVERED_SHARE * size:
                    yield (
                        f"gives the outcome away: it singles out {is_in.sum():,} people, of whom "
                        f"{hits:,} have the same `{outcome.name}`, as if it were recorded afterwards"
                    )
    if field.kind != "category" and len(distinct) > (bins := min(_MOST_BINS, len(cells) // _ROWS_PER_BIN)):
        states = np.where(np.isnan(cells), bins, _ranks(cells) * bins // len(cells)).astype(np.int64)
    if _explained(states, labels) >= _LEAKED_VARIANCE:
        yield "all but equals the outcome, as if it were recorded afterwards"
    is_event_date = field.kind == "date" and not _holds_births(field, cells)
    if is_event_date and any(_trend(cells, own) for own in labels.T):
        yield f"is a date along which `{outcome.name}` trends, and every new applicant lies at its far end"


def _explained(states: Ints, labels: Floats) -> float:
    """The share of the labels' variance that the states' means explain, adjusted for their number."""
    sizes = np.bincount(states)
    means = np.column_stack([np.bincount(states, own) / sizes.clip(1) for own in labels.T])
    spare, variance = len(states) - np.count_nonzero(sizes), labels.var(axis=0).sum()
    is_judged = variance and spare > len(states) / 2
    return float(1 - ((labels - means[states]) ** 2).sum() / spare / variance) if is_judged else 0.0


def _holds_births(field: Field, days: Floats) -> bool:
    """A date of birth stands for an age, which new applicants have in the same range."""
    known = days[~np.isnan(days)]
    spans_a_generation = len(known) and np.ptp(np.quantile(known, [0.05, 0.95])) > _GENERATION_DAYS
    return bool(spans_a_generation or _BIRTH.search(words_of(field.name)))


def ordered_values(field: Field, cells: Floats, rule: ColumnRule) -> Floats:
    """What an `effect` refers to: a label's place in its `order`, or a number that is no code. Else NaN."""
    if field.kind == "category":
        place_of = {fold(label): at for at, label in enumerate(rule.order or ())}
        places = np.array([*(place_of.get(fold(label), np.nan) for label in field.labels), np.nan])
        return np.asarray(places[np.nan_to_num(cells, nan=-1).astype(np.int64)])
    codes = find_codes(cells) if rule.codes is None else codes_of(rule, field)
    return np.where(np.isin(cells, codes), np.nan, cells)


def _trend(cells: Floats, labels: Floats) -> int:
    """The sign of the rank correlation, or zero unless it is beyond chance and large enough to matter."""
    ranks, labels = _ranks(cells[~np.isnan(cells)]), labels[~np.isnan(cells)]
    if len(ranks) < _FEWEST_ROWS or not (ranks.std() and labels.std()):
        return 0
    correlation = np.corrcoef(ranks, labels)[0, 1]
    least = _LEAST_TREND * 2 * labels.std() if labels.max() <= 1 else _LEAST_TREND  # lower for a rare class
    is_clear = abs(correlation) > max(least, _STANDARD_ERRORS / math.sqrt(len(ranks)))
    return int(np.sign(correlation)) if is_clear else 0


def _ranks(values: Floats) -> Floats:
    """From zero, and equal for equal values."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts + 1) / 2)[places])
