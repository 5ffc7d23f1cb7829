"""What a party tells its peer about its part of the winners. Each level includes the ones before it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field as Limits

from scfe_core.config.sections.study_and_policy import Reveal
from scfe_core.limits import MAX_COLUMNS
from scfe_core.tables.column_encoding import ColumnShape
from scfe_core.tables.table import Field
from scfe_core.type_aliases import Bools, Cell, Floats, Ints, Record
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_joint.result_types import Change, Direction, Summary


class _Told(Record):
    column: int = Limits(ge=0)
    direction: Direction | None
    to: Cell


class Disclosure(Message):
    """About one winner. It has no place for the person's real value."""

    changes: tuple[_Told, ...] = Limits(max_length=MAX_COLUMNS)


class Summaries(Message):
    columns: tuple[tuple[int, Summary], ...] = Limits(max_length=MAX_COLUMNS)


class OwnColumns(NamedTuple):
    """One party's own columns of the person and of the winners."""

    fields: Sequence[Field]
    person: Floats
    values: Floats
    is_changed: Bools


class Winners(NamedTuple):
    """As opened to one party. The outputs, and whether each is sure, are zeros at Bob."""

    own_columns: OwnColumns
    outputs: Ints
    is_sure: Ints


class View(NamedTuple):
    """What one party knows of the winners: its own changes in full, then the peer's as revealed."""

    options: tuple[dict[str, Change], ...]
    summary: dict[str, Summary]


def exchange(peer: Link, own_columns: OwnColumns, level: Reveal, peer_columns: Sequence[ColumnShape]) -> View:
    for values, is_changed in zip(own_columns.values, own_columns.is_changed, strict=True):
        peer.send(
            Disclosure(
                changes=tuple(
                    _tell(own_columns, at, values[at], level) for at in np.flatnonzero(is_changed).tolist()
                )
            )
        )
    peer.send(Summaries(columns=_summarise(own_columns) if level in ("summary", "values") else ()))

    def name(at: int) -> str:
        if not 0 <= at < len(peer_columns):
            raise peer.fault("named a column that it does not have")
        return peer_columns[at].name

    options = []
    for values, is_changed in zip(own_columns.values, own_columns.is_changed, strict=True):
        option = {
            field.name: Change.model_validate({"from": field.show(old), "to": field.show(new)})
            for field, old, new, changed in zip(
                own_columns.fields, own_columns.person, values, is_changed, strict=True
            )
            if changed
        }
        for told in peer.receive(Disclosure).changes:
            known = told.model_dump(exclude={"column"}, exclude_none=True)
            option[name(told.column)] = Change.model_validate(known or {"changed": True})
        options.append(option)
    return View(tuple(options), {name(at): summary for at, summary in peer.receive(Summaries).columns})


def _tell(own_columns: OwnColumns, at: int, new: float, level: Reveal) -> _Told:
    field, old = own_columns.fields[at], own_columns.person[at]
    direction: Direction | None = None
    if level != "changed" and field.kind != "category" and not math.isnan(old):
        direction = "up" if new > old else "down"
    return _Told(column=at, direction=direction, to=field.show(new) if level == "values" else None)


def _summarise(own_columns: OwnColumns) -> tuple[tuple[int, Summary], ...]:
    """Winners that leave a column alone hold the person's real value, so they must not count."""
    summaries = []
    for at, field in enumerate(own_columns.fields):
        new = own_columns.values[own_columns.is_changed[:, at], at]
        if len(new) and field.kind != "category":
            mean = round(float(new.mean()), field.decimals + 1)
            shown_mean = field.show(mean) if field.kind == "date" else mean
            summaries.append(
                (at, Summary(mean=shown_mean, min=field.show(new.min()), max=field.show(new.max())))
            )
    return tuple(summaries)
