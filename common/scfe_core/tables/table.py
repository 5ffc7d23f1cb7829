"""A typed table in memory: every cell is a float, and its field says what the float means."""

import datetime
import hashlib
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Cell, Floats, Ints, Kind, Record

if TYPE_CHECKING:
    import pandas as pd

EPOCH = datetime.date(1970, 1, 1)
FLAG_OFF, FLAG_ON = ("0", "false", "no", "n", "f"), ("1", "true", "yes", "y", "t")


def are_equal(first: Floats, second: Floats) -> Bools:
    """Compares cell by cell. Two missing values are equal."""
    return np.asarray((first == second) | (np.isnan(first) & np.isnan(second)))


class Notation(Record):
    """How a column's cells were written at training. With it, a single cell reads as the column did."""

    missing: tuple[str, ...] = ()
    is_numeric: bool = False
    """Whether the cells were read as numbers, as a category's codes may have been."""
    decimal: Literal[".", ","] | None = None
    marks: str = ""
    """Which of the point and the comma stood before a group of exactly three digits."""
    unit: str = ""
    needs_percent_sign: bool = False
    """Whether a number below one must have it, since 0.125 may stand for 12.5%."""
    date_format: str | None = None
    is_day_first: bool | None = None
    is_unterminated: bool = False
    """Whether the table was a text file whose last line had no line break."""


class Field(Record):
    """A column's type. Dates count days from 1970, categories index `labels`, and NaN is missing."""

    name: str
    kind: Kind
    decimals: int = 0
    """Negative for huge numbers whose last digits are unknown."""
    labels: tuple[str, ...] = ()
    is_percent: bool = False
    """Whether 12.5 stands for 12.5%, which a workbook stores as 0.125."""
    notation: Notation | None = None
    """None if it is not settled yet. The cells that are being read then settle it."""

    def show(self, value: float) -> Cell:
        if math.isnan(value):
            return None
        if self.kind == "category":
            return self.labels[int(value)]
        if self.kind == "date":
            return (EPOCH + datetime.timedelta(days=round(value))).isoformat()
        return round(value) if self.kind == "integer" else float(value)

    def recode(self, values: Floats, first: Sequence[str]) -> tuple[Self, Floats]:
        """A category with the labels in `first` coded in that order, and its other labels after them."""
        if self.kind != "category":
            return self, values
        known = {fold(label) for label in first}
        labels = (*first, *(label for label in self.labels if fold(label) not in known))
        code_of = {fold(label): code for code, label in enumerate(labels)}
        new_codes = np.array([*(code_of[fold(label)] for label in self.labels), np.nan])
        recoded = new_codes[np.nan_to_num(values, nan=len(self.labels)).astype(np.int64)]
        return self.model_copy(update={"labels": labels}), recoded


@dataclass(frozen=True)
class Table:
    ids: tuple[str, ...]
    """Empty for rows that are nobody's, such as synthetic ones."""
    fields: tuple[Field, ...]
    values: Floats

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {person: row for row, person in enumerate(self.ids)}

    def cells_of(self, row: int) -> dict[str, Cell]:
        cells = zip(self.fields, self.values[row].tolist(), strict=True)
        return {field.name: field.show(value) for field, value in cells}

    def position(self, name: str) -> int | None:
        folded = [fold(own) for own in self.names]
        return folded.index(fold(name)) if fold(name) in folded else None

    def take(self, rows: Sequence[int] | Ints) -> Self:
        ids = tuple(self.ids[row] for row in rows) if self.ids else ()
        return type(self)(ids, self.fields, self.values[np.asarray(rows, dtype=np.int64)])

    def select(self, columns: Sequence[int]) -> Self:
        return type(self)(self.ids, tuple(self.fields[at] for at in columns), self.values[:, columns])

    def without(self, people: Container[str]) -> Self:
        return self.take([row for row, person in enumerate(self.ids) if person not in people])

    def coded_as(self, fields: Sequence[Field]) -> Self:
        """Recodes categories so that the labels of `fields`, the same columns, keep their codes."""
        columns = zip(self.fields, self.values.T, fields, strict=True)
        pairs = [own.recode(cells, known.labels) for own, cells, known in columns]
        values = np.column_stack([self.values[:, :0], *(own for _, own in pairs)])
        return type(self)(self.ids, tuple(field for field, _ in pairs), values)

    def digest(self) -> bytes:
        """A hash of the content, which does not depend on the row order or the file format."""
        ordered = self.take(sorted(range(len(self.ids)), key=self.ids.__getitem__)) if self.ids else self
        digest = hashlib.sha256("\n".join(ordered.ids).encode())
        for field in self.fields:
            digest.update(field.model_dump_json(exclude={"is_percent", "notation"}).encode())
        digest.update(np.nan_to_num(ordered.values + 0.0, nan=np.inf).tobytes())
        return digest.digest()

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        cells = {
            field.name: [field.show(value) for value in self.values[:, at].tolist()]
            for at, field in enumerate(self.fields)
        }
        return pd.DataFrame(cells, index=list(self.ids) or range(len(self.values)))
