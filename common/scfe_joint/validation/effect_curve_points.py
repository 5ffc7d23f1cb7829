"""One party's part of the effect curves: their points, which each stand for 30 people or more."""

import numpy as np
from scipy.stats import rankdata, trim_mean

from scfe_core.config.sections.data_and_columns import ColumnRule, rule_for, words_for
from scfe_core.limits import MAX_NAME_LENGTH
from scfe_core.structure.detection.outcome_leakage import ordered_values
from scfe_core.tables.column_encoding import Column, ColumnShape
from scfe_core.tables.parsing.protected_columns import is_advised
from scfe_core.type_aliases import Cell, Floats, Record
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_joint.report import formatting
from scfe_joint.validation.shares.effect_curves import TREND_ROWS
from scfe_joint.validation.shares.metric_sums import FEWEST

_BINS, _MOST_STATES = 10, 4
_BYTES_PER_TEXT = 6 * MAX_NAME_LENGTH + 100  # with every character escaped, and the numbers beside it


class Point(Record):
    value: Cell
    label: str
    people: int
    is_ordered: bool
    """False for a blank, a code, and a label that has no `order`."""


class ColumnPoints(Record):
    name: str
    label: str
    unit: str
    change: str
    effect: str | None
    points: tuple[Point, ...]


class PartyPoints(Record):
    columns: tuple[ColumnPoints, ...]


def point_count(shape: ColumnShape) -> int:
    """How many points are computed. Those beyond the real ones are padding, so the peer learns no count."""
    return shape.width if shape.kind == "category" else _BINS + _MOST_STATES


def points_room(shapes: tuple[ColumnShape, ...]) -> int:
    """Bytes that hold the JSON of any `PartyPoints` with these columns."""
    return _BYTES_PER_TEXT * sum(3 + 2 * point_count(shape) for shape in shapes) + _BYTES_PER_TEXT


def own_points(party: Party, model: Model) -> tuple[PartyPoints, list[Floats]]:
    """For each of this party's columns, its points among the people of training, and their values."""
    table, columns, values = model.rows.table, [], []
    rows = table.values[[person in model.people.row_of for person in table.ids]]
    for column, cells in zip(model.schema.columns, rows.T, strict=True):
        rule = rule_for(party.config.columns, column.name)
        found = _points(column, rule, cells)
        points = [_point(column, rule, *own) for own in found]
        texts = {"name": column.name, "label": rule.label or column.name, "unit": rule.unit or ""}
        change = rule.change if is_advised(column.name, rule) else "never"
        columns.append(ColumnPoints(**texts, change=change, effect=rule.effect, points=points))
        values.append(np.array([own[0] for own in found]))
    return PartyPoints(columns=columns), values


def declared_ranks(party: Party, model: Model) -> Floats:
    """By (column, training row): standardised ranks in the direction of the `effect`, and otherwise zeros."""
    table = model.rows.table.take(model.rows.training[:TREND_ROWS])
    ranks = np.zeros(table.values.shape[::-1])
    for own, field, cells in zip(ranks, table.fields, table.values.T, strict=True):
        if (rule := rule_for(party.config.columns, field.name)).effect:
            cells = ordered_values(field, cells, rule)
            known = rankdata(cells[~np.isnan(cells)] * (1 if rule.effect == "raises" else -1))
            own[~np.isnan(cells)] = (known - known.mean()) / (known.std() or 1) if len(known) else 0
    return ranks


def _points(column: Column, rule: ColumnRule, cells: Floats) -> list[tuple[float, int, bool]]:
    """Each point's value, its people, and whether it is in the column's order. Those that are come first."""
    is_quantity = ~np.isnan(column.quantities(cells)) & (column.kind != "category")
    states, counts = np.unique(column.pooled(cells[~is_quantity]), return_counts=True)
    states, counts = states[counts >= FEWEST], counts[counts >= FEWEST]
    places = ordered_values(column.field, states, rule) if column.kind == "category" else states * np.nan
    others = [(states[at], counts[at], not np.isnan(places[at])) for at in np.argsort(places, kind="stable")]
    if column.kind == "category":
        return others[: column.width]
    # The mean of a bin's middle half is no one person's value, as a quantile or an extreme would be.
    bins = [(trim_mean(own, 0.25), len(own), True) for own in _bins(np.sort(cells[is_quantity]))]
    return bins + others[:_MOST_STATES]


def _bins(ordered: Floats) -> list[Floats]:
    """Of about equal size, and with equal values in one bin."""
    bins: list[Floats] = []
    while len(ordered) >= FEWEST:
        last = ordered[max(FEWEST, len(ordered) // (_BINS - len(bins))) - 1]
        end = ordered.searchsorted(last, "right")
        end = end if len(ordered) - end >= FEWEST else len(ordered)
        bins.append(ordered[:end])
        ordered = ordered[end:]
    return bins


def _point(column: Column, rule: ColumnRule, value: float, people: int, is_ordered: bool) -> Point:
    cell = column.field.show(value)
    label = words_for(rule.values, cell) or ("blank" if cell is None else formatting.cell(cell))
    if is_ordered and column.kind in ("number", "integer") and value != column.round(np.array(value)):
        cell, label = round(float(value), column.decimals + 3), formatting.number(value, 4)
    cell = cell[:MAX_NAME_LENGTH] if isinstance(cell, str) else cell
    return Point(value=cell, label=label[:MAX_NAME_LENGTH], people=people, is_ordered=is_ordered)
