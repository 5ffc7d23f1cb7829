"""What keeps a party's table from replacing the rows of a model. The texts name columns, never cells."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Column
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Floats
from scfe_joint.model.storage.model_folder import Model

_GROSS_FACTOR = 2
_FEWEST_VALUES = 10
"""Among fewer, a shift can come about by chance, and telling the peer of it would single someone out."""

log = logging.getLogger(__name__)


def describe_ignored(rules: Mapping[str, ColumnRule], model: Model) -> str | None:
    names = [
        f"`{model.people.names[at]}`"
        for name, rule in rules.items()
        if rule.type == "ignore" and (at := model.people.position(name)) is not None
    ]
    return f"`type: ignore` is set on {', '.join(names)}, which the model uses" if names else None


def describe_shift(model: Model, people: Table, refreshed: Table | None = None) -> str | None:
    """A column passes if it is like that of training, or like that of the last refresh.

    So a shift is accepted only once, and going back needs no acceptance. `refreshed` narrows the rows of
    the last refresh.
    """
    faults = []
    for at, column in enumerate(model.schema.columns):
        since_training, since_refresh = (
            column_shift(column, old.values[:, at], people.values[:, at])
            for old in (model.rows.table, refreshed or model.people)
        )
        if since_training and since_refresh:
            faults.append(f"`{column.name}` {since_training}")
    return f"the table has shifted grossly: {'; '.join(faults)}" if faults else None


def log_unreadable(causes: Collection[str]) -> None:
    for cause, count in Counter(causes).items():
        log.warning("%s cannot be used: %s", "a row" if count == 1 else f"{count:,} rows", cause)


def check_enough_people(people: int) -> None:
    """Among fewer, the peer would learn from a refusal about each of them."""
    if people < _FEWEST_VALUES:
        raise InputError(f"too little overlap: a refresh needs {_FEWEST_VALUES} shared people, not {people}")


def check_mostly_readable(causes: Collection[str], people: int) -> None:
    """A few unreadable rows are left out. `accept_shift` does not cover most, who would all be lost."""
    if 2 * len(causes) > people:
        raise InputError(
            f"the table no longer fits the model: in most rows, {Counter(causes).most_common(1)[0][0]}",
            "correct the table; if it is right, run `prepare`",
        )


def column_shift(column: Column, old: Floats, new: Floats) -> str | None:
    old, new = old[~np.isnan(old)], new[~np.isnan(new)]
    if max(len(old), len(new)) < _FEWEST_VALUES:
        return None
    if not (len(old) and len(new)):
        return "is all blank" if len(old) else "was all blank"
    if column.kind == "category":
        was_known, is_known = (codes.min() < len(column.categories) for codes in (old, new))
        return None if was_known == is_known else "has quite other labels"
    if np.median(old) == np.median(new) == 0:  # zero is the same in every unit
        old, new = old[old != 0], new[new != 0]
    if min(len(old), len(new)) < _FEWEST_VALUES:
        return None
    quartiles = np.quantile(old, [0.25, 0.5, 0.75]), np.quantile(new, [0.25, 0.5, 0.75])
    spreads = [high - low for low, _, high in quartiles]
    if not any(spreads):
        spreads = [old.std(), new.std()]
    is_gross = _is_gross(*(median for _, median, _ in quartiles)) and _is_gross(*spreads)
    return "has changed twofold or more in median and spread, as if in other units" if is_gross else None


def _is_gross(old: float, new: float) -> bool:
    small, large = sorted((abs(old), abs(new)))
    return large > 0 and large >= _GROSS_FACTOR * small
