"""Blanks and new labels that a model must answer for, although its training rows have few of them or none.

A random part of the training cells is blanked, or given the pooled label. The model then learns to treat such
a cell as saying nothing about the person.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.limits import MAX_CATEGORIES
from scfe_core.tables.column_encoding import MIN_CATEGORY_ROWS, Column, Schema
from scfe_core.tables.table import Table, are_equal
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats

_USUAL_SHARE, _LARGEST_SHARE, _ENOUGH_ROWS = 0.02, 0.08, 40


def with_missing_and_unseen(
    schema: Schema, rules: Mapping[str, ColumnRule], everyone: Table
) -> Iterator[Column]:
    """The columns, with inputs for what `rules` allow and for what any row of `everyone` holds.

    The peer is told each column's width, and chooses who is shared. So the widths follow from the whole table
    alone, or the peer could add one person to the overlap and see in which columns they have a blank.
    """
    rule_of = {fold(name): rule for name, rule in rules.items()}
    for column, cells in zip(schema.columns, schema.adopt(everyone).values.T, strict=True):
        rule, is_category = rule_of.get(fold(column.name), ColumnRule()), column.kind == "category"
        has_rare = is_category and bool((cells >= len(column.categories)).any())
        allows_new_labels = is_category and rule.allow_new_labels
        has_pooled = allows_new_labels or has_rare
        labels = _label_inputs(cells, allows_new_labels=allows_new_labels) if is_category else 0
        yield column.model_copy(
            update={
                "allows_blanks": rule.allow_blanks,
                "allows_new_labels": allows_new_labels,
                "has_missing": rule.allow_blanks or bool(np.isnan(cells).any()),
                "has_pooled": has_pooled,
                "spare_inputs": max(0, labels - len(column.categories) - has_pooled),
            }
        )


def _label_inputs(cells: Floats, *, allows_new_labels: bool) -> int:
    """The most that any part of these rows can need: one for each common label, and one for the rest."""
    counts = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
    common = min(int((counts >= MIN_CATEGORY_ROWS).sum()), MAX_CATEGORIES)
    return common + (allows_new_labels or common < len(counts))


def masked(
    schema: Schema, training: Floats, rng: np.random.Generator, outcomes: Floats | None = None
) -> Floats:
    """The rows to learn from, with enough of each expected kind of value. `rng` must be secret.

    The cells are a stratified sample, by Alice's `outcomes` and by their own value. A few dozen rows that did
    well by chance would teach the model that a blank is a good sign.
    """
    rows = len(training)
    enough = round(max(_USUAL_SHARE * rows, min(_ENOUGH_ROWS, _LARGEST_SHARE * rows)))
    values = training.copy()
    for column, cells in zip(schema.columns, values.T, strict=True):
        for value, has_input, is_declared in (
            (np.nan, column.has_missing, column.allows_blanks),
            (len(column.categories), column.has_pooled, column.allows_new_labels),
        ):
            others = np.flatnonzero(~are_equal(column.pooled(cells), np.full(rows, value)))
            lacking = enough - (rows - len(others))
            if has_input and lacking > 0 and (is_declared or len(others) == rows):
                keys = (cells[others],) if outcomes is None else (cells[others], outcomes[others])
                cells[
                    [rng.choice(stratum) for stratum in np.array_split(others[np.lexsort(keys)], lacking)]
                ] = value
    return values
