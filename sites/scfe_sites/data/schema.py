"""The public schema that the sites agree on, so that no scaler or category list reads private rows."""

import datetime
import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field as Limits
from pydantic import model_validator

from scfe_core.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_COLUMNS, MAX_NAME_LENGTH, MAX_WIDTH
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.tables.table import EPOCH, Field, Table
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats, Ints, Kind, Record

Name = Annotated[str, Limits(min_length=1, max_length=MAX_NAME_LENGTH)]
Point = float | datetime.date
_INPUT_SPAN = 4.0


def _number(point: Point) -> float:
    return float((point - EPOCH).days) if isinstance(point, datetime.date) else point


def _are_distinct(names: tuple[str, ...]) -> bool:
    return len({fold(name) for name in names}) == len(names)


def _may_be_percent(column: Column) -> bool:
    """A schema names no unit, so its range tells whether a workbook's 12.5% is 12.5 or 0.125."""
    return max(-column.low, column.high) > 2 or any(label.endswith("%") for label in column.categories)


class PublicColumn(Record):
    type: Kind = "number"
    categories: tuple[Name, ...] = Limits((), max_length=MAX_CATEGORIES)
    """Any other label is pooled."""
    range: tuple[Point, ...] = Limits((), max_length=32)
    """The lowest value, any landmarks, and the highest. Inputs are spread evenly over these points."""
    typical: Point | None = None
    decimals: int = Limits(2, ge=0, le=12)
    missing: bool = False
    """Whether a blank is a value of its own. If not, it is read as `typical`, or as a pooled label."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "category":
            if self.range or not _are_distinct(self.categories):
                raise ValueError("a category column lists distinct `categories`, and has no `range`")
        elif self.categories:
            raise ValueError("a column with `categories` needs `type: category`")
        elif len(self.range) < 2 or any(a >= b for a, b in pairwise(map(_number, self.range))):
            raise ValueError("`range` needs two or more rising values, such as [17, 90]")
        for point in (*self.range, *([] if self.typical is None else [self.typical])):
            if isinstance(point, datetime.date) != (self.type == "date"):
                raise ValueError("dates, written like 2024-01-31, go with `type: date` and only with it")
            if self.type == "integer" and _number(point) % 1:
                raise ValueError("an integer column's `range` and `typical` are whole numbers")
        return self

    def as_column(self, name: str) -> Column:
        column = Column(name=name, kind=self.type, has_missing=self.missing)
        if self.type == "category":
            return column.model_copy(update={"categories": self.categories, "has_pooled": True})
        knots = tuple(map(_number, self.range))
        scores = np.linspace(-_INPUT_SPAN / 2, _INPUT_SPAN / 2, len(knots))
        if self.typical is not None:
            scores -= np.interp(_number(self.typical), knots, scores)
        return column.model_copy(
            update={
                "decimals": self.decimals if self.type == "number" else 0,
                "low": knots[0],
                "high": knots[-1],
                "knots": knots,
                "scores": tuple(scores.tolist()),
            }
        )


@dataclass(frozen=True)
class Rows:
    """People under a public schema: a value per column, and the outcome's place in `classes`."""

    values: Floats
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.values[rows], self.labels[rows])

    @staticmethod
    def join(parts: "list[Rows]") -> "Rows":
        return Rows(np.vstack([p.values for p in parts]), np.concatenate([p.labels for p in parts]))


class PublicSchema(Record):
    target: Name
    classes: tuple[Name, ...] = Limits(min_length=2, max_length=MAX_CLASSES)
    columns: dict[Name, PublicColumn] = Limits(min_length=2, max_length=MAX_COLUMNS)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not _are_distinct(self.classes):
            raise ValueError("a class is listed twice")
        if not _are_distinct((self.target, *self.columns)):
            raise ValueError("a column is listed twice, or is the target")
        if self.encoder.width > MAX_WIDTH:
            raise ValueError(f"the columns encode to {self.encoder.width} inputs; the limit is {MAX_WIDTH}")
        return self

    @cached_property
    def encoder(self) -> Schema:
        return Schema(columns=tuple(column.as_column(name) for name, column in self.columns.items()))

    @cached_property
    def column_of_input(self) -> Ints:
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.encoder.columns])

    @cached_property
    def digest(self) -> str:
        """Unlike `==`, this minds the order of the columns, which is the order of the inputs."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def fields(self) -> list[Field]:
        """The types in which a table's columns are read."""
        return [c.field.model_copy(update={"is_percent": _may_be_percent(c)}) for c in self.encoder.columns]

    def values_of(self, table: Table) -> Floats:
        """A table's cells in this schema's columns and codes."""
        values = self.encoder.adopt(table).values.copy()
        for cells, column in zip(values.T, self.encoder.columns, strict=True):
            if column.kind == "category":
                np.minimum(cells, len(column.categories), out=cells)
            if not column.has_missing:
                usual = np.interp(0.0, column.scores, column.knots)
                cells[np.isnan(cells)] = len(column.categories) if column.kind == "category" else usual
        return values
