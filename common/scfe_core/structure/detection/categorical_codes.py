"""Finds integer columns whose values are nominal codes, such as branch numbers, and makes categories."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from scfe_core.config.formula_parser import PAIRED, parse
from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.structure.detection.sentinels_steps_and_outliers import find_codes
from scfe_core.tables.table import Field, Table
from scfe_core.text_normalisation import fold, words_of
from scfe_core.type_aliases import Floats

_MOST_LABELS, _ROWS_PER_LABEL = 60, 8
_CODE_NAME = re.compile(r"(.* )?(code|cd|id|type|category|region|district|branch|department|dept)")
_COUNT_NAME = re.compile(r"(.* )?(n|no|num|number|count|of|per|in|at|to|since|years|months|days) .*")
_SCATTERED_LABELS, _SPARSE = range(4, 13), 0.25


def codes_as_categories(
    table: Table, rules: Mapping[str, ColumnRule], relations: Sequence[str], *, may_find: bool
) -> tuple[Table, list[str]]:
    """Returns the table, and the names of the columns that were detected, which needs `may_find`. A column
    with an `order` always becomes a category, and one that a rule treats as a quantity never does."""
    rule_of = {fold(name): rule for name, rule in rules.items()}
    counted = {fold(name) for f in map(parse, relations) if f.comparison != PAIRED for name in f.names}
    fields, values, found = list(table.fields), table.values, []
    for at, field in enumerate(table.fields):
        rule = rule_of.get(fold(field.name), ColumnRule())
        if field.kind != "integer" or rule.type or fold(field.name) in counted:
            continue
        if rule.order is None:
            if not may_find or _is_quantity(rule) or not _are_labels(field.name, values[:, at]):
                continue
            found.append(field.name)
        values = values.copy() if values is table.values else values
        distinct = np.unique(values[~np.isnan(values[:, at]), at])
        values[:, at] = np.where(np.isnan(values[:, at]), np.nan, distinct.searchsorted(values[:, at]))
        labels = tuple(str(int(own)) for own in distinct)
        fields[at] = Field(name=field.name, kind="category", labels=labels, notation=field.notation)
    return Table(table.ids, tuple(fields), values), found


def _is_quantity(rule: ColumnRule) -> bool:
    settings = (rule.min, rule.max, rule.step, rule.max_change, rule.effect)
    return rule.change in ("increase", "decrease") or any(setting is not None for setting in settings)


def _are_labels(name: str, values: Floats) -> bool:
    """Whether the column is named like a code, or has few values at irregular distances."""
    if len(np.unique(values[:1000])) > _MOST_LABELS + 1:
        return False
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not 2 < len(distinct) <= min(_MOST_LABELS, counts.sum() // _ROWS_PER_LABEL) or distinct[0] < 0:
        return False
    words = words_of(name)
    if _COUNT_NAME.fullmatch(words):  # such as years_in_region
        return False
    if _CODE_NAME.fullmatch(words):
        return True
    gaps = np.diff(distinct)
    is_scattered = len(distinct) < _SPARSE * gaps.sum() and np.median(gaps) > 2 * gaps.min()
    is_scattered |= bool(gaps.min() > 4)
    is_scale = (np.diff(gaps) >= 0).all() or np.gcd.reduce(gaps.astype(np.int64)) > 1
    is_round = np.mean((distinct % 5 == 0) | (distinct % 6 == 0)) > 0.6
    is_shared = counts.min() >= _ROWS_PER_LABEL and len(distinct) in _SCATTERED_LABELS
    return bool(is_scattered and is_shared and not (is_scale or is_round or find_codes(values)))
