"""What a party learns about its own columns at training, and how it turns them into network inputs.

A schema is private. A peer sees only its `ColumnShape`s.
"""

from collections.abc import Iterable
from functools import partial
from statistics import NormalDist
from typing import Self

import numpy as np
from pydantic import Field as Limits

from scfe_core.errors import InputError
from scfe_core.limits import MAX_CATEGORIES, MAX_NAME_LENGTH, MAX_WIDTH
from scfe_core.tables.table import Field, Table
from scfe_core.type_aliases import Floats, Kind, Record

POOLED_LABEL = "(other)"
MIN_CATEGORY_ROWS = 5
INPUT_BOUND = 4.0
_KNOT_SCORES = np.linspace(-3, 3, 25)


class ColumnShape(Record):
    name: str = Limits(min_length=1, max_length=MAX_NAME_LENGTH)
    kind: Kind
    width: int = Limits(ge=1, le=MAX_CATEGORIES + 2)


class Column(Record):
    """A fitted column. A category's code is its place in `categories`, and higher codes are pooled."""

    name: str
    kind: Kind
    decimals: int = 0
    has_missing: bool = False
    categories: tuple[str, ...] = ()
    has_pooled: bool = False
    spare_inputs: int = 0
    """Always zero. They follow the pooled label's, and hide how many labels are common in training."""
    allows_blanks: bool = False
    allows_new_labels: bool = False
    """Whether the owner declared them as expected, so that the model was made to learn them."""
    low: float = 0.0
    high: float = 0.0
    knots: tuple[float, ...] = (0.0,)
    scores: tuple[float, ...] = (0.0,)
    """The normal score of each knot. Inputs are interpolated between them, which bounds outliers."""
    codes: tuple[float, ...] = ()
    """Numbers that stand for a state, such as -9. Like mistyped cells, they do not widen `low` to `high`."""
    step: float | None = None
    """Values are its multiples."""
    levels: tuple[float, ...] = ()
    """The values that people share, in a column that has only a few."""

    @property
    def width(self) -> int:
        labels = len(self.categories) + self.has_pooled + self.spare_inputs
        return (labels if self.kind == "category" else 1) + self.has_missing

    @property
    def span(self) -> float:
        """The unit of distance: changes are measured as a share of the column's range."""
        return (self.high - self.low) or 1.0

    @property
    def grid(self) -> float:
        return self.step or 10.0**-self.decimals

    @property
    def field(self) -> Field:
        """The type of this column in synthetic rows, which hold no rare label."""
        labels = (*self.categories, POOLED_LABEL) if self.kind == "category" else ()
        return Field(name=self.name, kind=self.kind, decimals=self.decimals, labels=labels)

    def round(self, values: Floats) -> Floats:
        return np.round(values, self.decimals) + 0.0  # adding zero turns -0.0 into 0.0

    def on_grid(self, values: Floats) -> Floats:
        return self.round(np.round(values / self.step) * self.step if self.step else values)

    def quantities(self, values: Floats) -> Floats:
        """The values with NaN in place of each sentinel code."""
        return np.where(np.isin(values, self.codes), np.nan, values) if self.codes else values

    def pooled(self, values: Floats) -> Floats:
        """The values with one code for all rare labels."""
        return np.minimum(values, len(self.categories)) if self.kind == "category" else values

    def encode(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        if self.kind == "category":
            encoded = self.pooled(values)[:, None] == np.arange(self.width - self.has_missing)
        else:
            encoded = np.where(missing, 0.0, np.interp(values, self.knots, self.scores))[:, None]
        parts = [encoded, missing[:, None]] if self.has_missing else [encoded]
        return np.hstack(parts, dtype=np.float64)


def fit_column(field: Field, values: Floats) -> Column:
    present = np.sort(values[~np.isnan(values)])
    has_blanks = len(present) < len(values)
    column = partial(
        Column, name=field.name, kind=field.kind, decimals=field.decimals, has_missing=has_blanks
    )
    if not len(present):
        return column()
    if field.kind == "category":
        counts = np.bincount(present.astype(np.int64), minlength=len(field.labels))
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        kept = sorted(code for code in commonest if counts[code] >= MIN_CATEGORY_ROWS)
        categories = tuple(field.labels[code] for code in kept)
        return column(categories=categories, has_pooled=bool(counts[kept].sum() < len(present)))
    normal = NormalDist()
    knots = np.unique(np.quantile(present, [normal.cdf(score) for score in _KNOT_SCORES], method="nearest"))
    mid_ranks = (np.searchsorted(present, knots, "left") + np.searchsorted(present, knots, "right")) / 2
    scores = np.array([normal.inv_cdf(rank / len(present)) for rank in mid_ranks])
    encoded = np.interp(present, knots, scores)
    scores = np.clip((scores - encoded.mean()) / (encoded.std() or 1.0), -INPUT_BOUND, INPUT_BOUND)
    return column(low=present[0], high=present[-1], knots=knots.tolist(), scores=scores.tolist())


class Computation(Record):
    """How an existing model gives a column: `offset + factor * output`, kept between `low` and `high`."""

    content: str = Limits(repr=False)
    """The model's file in base 64, so that answers do not change when the file does."""
    column: str
    inputs: tuple[str, ...]
    output: int = 0
    is_log_odds: bool = False
    """Whether the output is a probability, of which the log odds are taken first."""
    offset: float = 0.0
    factor: float = 1.0
    low: float | None = None
    high: float | None = None


class Relation(Record):
    text: str
    pairs: tuple[tuple[float, float], ...] = ()
    """For `a ~ b`, the pairs of values that people have, commonest first."""
    is_slack: bool = False
    """For `a <= b`, whether few people come near the bound."""
    computation: Computation | None = None


class Schema(Record):
    columns: tuple[Column, ...]
    relations: tuple[Relation, ...] = ()

    @classmethod
    def fit(cls, table: Table) -> Self:
        return cls.of(fit_column(field, table.values[:, at]) for at, field in enumerate(table.fields))

    @classmethod
    def of(cls, columns: Iterable[Column], relations: Iterable[Relation] = ()) -> Self:
        schema = cls(columns=tuple(columns), relations=tuple(relations))
        if schema.width > MAX_WIDTH:
            raise InputError(
                f"the columns encode to {schema.width} inputs, and the limit is {MAX_WIDTH}",
                "set `type: ignore` on some columns with many categories",
            )
        return schema

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def shapes(self) -> tuple[ColumnShape, ...]:
        return tuple(ColumnShape(name=c.name, kind=c.kind, width=c.width) for c in self.columns)

    def synthetic_table(self, values: Floats) -> Table:
        return Table((), tuple(column.field for column in self.columns), values)

    def encode(self, values: Floats) -> Floats:
        encoded = (column.encode(values[:, at]) for at, column in enumerate(self.columns))
        return np.hstack([values[:, :0], *encoded])

    def adopt(self, table: Table) -> Table:
        """This schema's columns of a table, recoded so that rare and unseen categories come last."""
        fields, columns = [], []
        for column in self.columns:
            if (at := table.position(column.name)) is None:
                raise InputError(f"the table has no column `{column.name}`, which the model uses")
            field, values = table.fields[at].recode(table.values[:, at], column.categories)
            fields.append(field.model_copy(update={"name": column.name}))
            columns.append(values)
        return Table(table.ids, tuple(fields), np.column_stack([table.values[:, :0], *columns]))
