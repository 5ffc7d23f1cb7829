"""What one party sees of an answer, in numbers: worked out from the clear twin, or read off a real one."""

import datetime
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scfe.auditing.attacker.targets import PEER, halves
from scfe.clear_twin import Found, Twin
from scfe_core.config.sections.study import Reveal
from scfe_core.tables.table import EPOCH, Field
from scfe_core.type_aliases import Cell, Floats
from scfe_joint.attribution import shapley_values
from scfe_joint.results import Change, Summary
from scfe_joint.search.constraints.feasible_set import differs
from scfe_mpc.engine import BOTH, Owner

_SIGNS = {"up": 1, "down": -1, None: 0}


class Seen(NamedTuple):
    """Of one explanation, with a row for each winner. NaN stands for what is not shown."""

    own: Floats
    """New values in this party's columns."""
    predictions: Floats
    """Bob's have no columns."""
    is_changed: Floats
    directions: Floats
    to: Floats
    summary: Floats
    """These four concern the peer's columns. The summary's rows are the mean, minimum and maximum."""


def seen_in_twin(twin: Twin, found: Found, side: Owner, level: Reveal) -> Seen:
    """`level` is the peer's."""
    is_changed = differs(found.values, found.person)
    new = np.where(is_changed, found.values, np.nan)
    own, peer = twin.setup.columns_of(side), twin.setup.columns_of(PEER[side])
    is_ordered = np.array([shape.kind != "category" for shape in twin.setup.peer_columns(side)])
    directions = np.nan_to_num(np.sign(new[:, peer] - found.person[peer])) * is_ordered * (level != "changed")
    summary = np.full((3, len(is_ordered)), np.nan)
    if level in ("summary", "values"):
        for at in np.flatnonzero(is_ordered & is_changed[:, peer].any(axis=0)):
            values = found.values[:, peer][is_changed[:, peer][:, at], at]
            summary[:, at] = values.mean(), values.min(), values.max()
    predictions = twin.outcome.numbers(found.outputs)
    return Seen(
        new[:, own],
        predictions if side == "alice" else predictions[:, :0],
        is_changed[:, peer].astype(np.float64),
        directions,
        new[:, peer] if level == "values" else np.full_like(directions, np.nan),
        summary,
    )


def seen_in_answer(
    twin: Twin,
    side: Owner,
    options: Sequence[Mapping[str, Change]],
    summaries: Mapping[str, Summary],
    predictions: Floats,
) -> Seen:
    own_fields, peer_fields = (halves(twin)[owner].people.fields for owner in (side, PEER[side]))
    own = np.full((len(options), len(own_fields)), np.nan)
    is_changed, directions = np.zeros((2, len(options), len(peer_fields)))
    to, summary = np.full_like(directions, np.nan), np.full((3, len(peer_fields)), np.nan)
    for place, option in enumerate(options):
        for at, field in enumerate(own_fields):
            if change := option.get(field.name):
                own[place, at] = _number(field, change.to)
        for at, field in enumerate(peer_fields):
            if change := option.get(field.name):
                is_changed[place, at], directions[place, at] = 1, _SIGNS[change.direction]
                to[place, at] = _number(field, change.to)
    for at, field in enumerate(peer_fields):
        if told := summaries.get(field.name):
            summary[:, at] = [_number(field, cell) for cell in (told.mean, told.min, told.max)]
    return Seen(own, predictions, is_changed, directions, to, summary)


def is_same(twin: Twin, side: Owner, real: Seen, expected: Seen) -> bool:
    """A real summary's mean is rounded, at the most to a whole unit of the last decimal."""
    rounding = np.array([10.0**-field.decimals for field in halves(twin)[PEER[side]].people.fields])
    tolerances = [1e-9] * (len(real) - 1) + [rounding]
    return all(
        one.shape == other.shape and np.isclose(one, other, 1e-9, tolerance, equal_nan=True).all()
        for one, other, tolerance in zip(real, expected, tolerances, strict=True)
    )


def attributions_in_twin(
    twin: Twin, person: Floats, backgrounds: int = shapley_values.BACKGROUND_ROWS
) -> dict[Owner, Floats]:
    """For each party, its own columns' Shapley values and then the peer's sum, in the network's units."""
    plan = shapley_values.plan(twin.setup.column_count, twin.setup.preparation.seed)
    background = np.hstack([model.pool[: shapley_values.BACKGROUND_ROWS] for model in halves(twin).values()])
    is_used = plan.background < backgrounds
    mixed = np.where(plan.coalitions[is_used], person, background[plan.background[is_used]])
    code = twin.outputs(person[None])[0].argmax()
    worths = twin.numbers(mixed)[:, code]
    values = plan.weights[:, is_used] / is_used.mean() @ (worths - twin.outcome.centre) / twin.outcome.scale
    own = {side: values[twin.setup.columns_of(side)] for side in BOTH}
    return {side: np.append(own[side], own[PEER[side]].sum()) for side in BOTH}


def _number(field: Field, cell: Cell) -> float:
    if cell is None:
        return np.nan
    if field.kind == "category":
        return field.labels.index(str(cell))
    return (datetime.date.fromisoformat(str(cell)) - EPOCH).days if field.kind == "date" else float(cell)
