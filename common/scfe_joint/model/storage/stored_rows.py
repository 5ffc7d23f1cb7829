"""A model's stored rows: how they are written, and how people are erased from them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import StringConstraints

from scfe_core.config.sections.link import Keys
from scfe_core.randomness import random_bytes
from scfe_core.state.atomic_files import Arrays, load_artifact, save_artifact
from scfe_core.tables.column_encoding import Column
from scfe_core.tables.table import Field, Table
from scfe_core.type_aliases import Bools, Floats, Ints, Record

AlignmentId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


def new_alignment_id() -> str:
    """It is random, so it still holds when one party removes a person from its rows."""
    return random_bytes(16, "alignment").hex()


class _Head(Record):
    ids: tuple[str, ...]
    fields: tuple[Field, ...]
    alignment: AlignmentId
    link_keys: Keys | None = None
    erased_held_out: int = 0


@dataclass(frozen=True)
class Rows:
    """The aligned rows as they were at training, with categories coded by the model's schema."""

    table: Table
    training: Ints
    held_out: Ints
    """The split is public. So it covers people without an outcome too, or Bob would learn who has one."""
    outcomes: Floats
    """NaN for someone who has none. Empty at Bob."""

    def with_outcome(self, rows: Ints) -> Ints:
        """Those of the `rows` that have an outcome. Only Alice can tell."""
        return np.asarray(rows[~np.isnan(self.outcomes[rows])])


class Linkage(NamedTuple):
    """Of people whom the peer knows by other IDs."""

    keys: Keys
    places: Mapping[str, int]
    """By own ID, the place in the alignment, which names a person to the peer. An erasure moves nobody."""


class Places(NamedTuple):
    """By place in an alignment. Both parties have the same places, whichever rows each has stored."""

    is_new: Bools = np.zeros(0, bool)
    """Whether the person was not among the model's rows at training."""
    is_unreadable: Bools = np.zeros(0, bool)
    is_erased: Bools = np.zeros(0, bool)

    @classmethod
    def of(cls, ids: Sequence[str], unreadable: Container[str], trained: Container[str]) -> Self:
        flags = [(person not in trained, person in unreadable, False) for person in ids]
        return cls(*np.array(flags, bool).reshape(-1, 3).T.copy())

    @classmethod
    def at_training(cls, table: Table) -> Self:
        return cls.of(table.ids, (), table.row_of)

    @property
    def stored(self) -> Ints:
        """The place of each stored person."""
        return np.flatnonzero(~(self.is_unreadable | self.is_erased))

    def erasing(self, rows: Ints) -> Self:
        """Without the stored people at these `rows`."""
        is_erased = self.is_erased.copy()
        is_erased[self.stored[np.isin(np.arange(len(self.stored)), rows)]] = True
        return self._replace(is_erased=is_erased)


class PeopleFile(NamedTuple):
    table: Table
    alignment: str
    arrays: Arrays
    """The training rows have their split and their `outcomes` here, and the present people their `Places`."""
    linkage: Linkage | None
    erased_held_out: int = 0

    @classmethod
    def load(cls, path: Path) -> Self:
        head, arrays = load_artifact(path, _Head)
        linkage = None
        if head.link_keys:
            linkage = Linkage(head.link_keys, dict(zip(head.ids, arrays.pop("places").tolist(), strict=True)))
        table = Table(head.ids, head.fields, arrays.pop("values"))
        return cls(table, head.alignment, arrays, linkage, head.erased_held_out)

    def save(self, path: Path) -> None:
        ids, arrays, keys = self.table.ids, {"values": self.table.values, **self.arrays}, None
        if self.linkage:
            keys, places = self.linkage
            arrays["places"] = np.array([places.get(person, -1) for person in ids], np.int64)
        head = _Head(
            ids=ids,
            fields=self.table.fields,
            alignment=self.alignment,
            link_keys=keys,
            erased_held_out=self.erased_held_out,
        )
        save_artifact(path, head, arrays)

    def among(self, people: Container[str]) -> Bools:
        return np.array([bool(person) and person in people for person in self.table.ids], bool)

    def without(self, is_gone: Bools, learnt: Sequence[Column]) -> Self:
        """A training row is blanked in its place, since the peer's rows are in the same order."""
        table, arrays = self.table, self.arrays
        if "outcomes" in arrays:
            ids = tuple("" if gone else own for own, gone in zip(table.ids, is_gone, strict=True))
            table = Table(ids, table.fields, np.where(is_gone[:, None], np.nan, table.values))
            if len(arrays["outcomes"]):
                arrays = arrays | {"outcomes": np.where(is_gone, np.nan, arrays["outcomes"])}
        else:
            table = table.take(np.flatnonzero(~is_gone))
            arrays = Places(**arrays).erasing(np.flatnonzero(is_gone))._asdict()
        return self._replace(table=_without_spare_labels(table, learnt), arrays=arrays)


def _without_spare_labels(table: Table, learnt: Sequence[Column]) -> Table:
    """A label that only an erased person had would be a trace of them. The model's own keep their codes."""
    fields, values = list(table.fields), table.values.copy()
    for at, field in enumerate(fields):
        if field.kind == "category":
            fixed = np.arange(len(learnt[at].categories) if learnt else 0)
            is_known = ~np.isnan(values[:, at])
            kept = np.union1d(fixed, values[is_known, at]).astype(np.int64)
            values[is_known, at] = kept.searchsorted(values[is_known, at])
            fields[at] = field.model_copy(update={"labels": tuple(field.labels[own] for own in kept)})
    return Table(table.ids, tuple(fields), values)
