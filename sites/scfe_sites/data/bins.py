"""Cuts each column of the public schema into bins. Statistics, trees and rules see nothing finer.

So every threshold in a rule comes from the schema, and none is a person's value.
"""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Floats, Ints
from scfe_sites.data.schema import PublicSchema

_NUMERIC_BINS = 24
_SIGNIFICANT_DIGITS = 2


@dataclass(frozen=True)
class ColumnBins:
    """A category has a bin for each label, and one for the pooled labels. Otherwise bin i holds the values
    above `edges[i - 1]` and up to `edges[i]`, and the outer bins are open. A blank's bin comes last."""

    column: Column
    edges: Floats

    @classmethod
    def of(cls, column: Column) -> Self:
        if column.kind == "category":
            return cls(column, np.empty(0))
        knots = np.array(column.knots)
        parts = ceil(_NUMERIC_BINS / (len(knots) - 1))
        edges = list(knots[:-1])
        for low, gap in zip(knots[:-1], np.diff(knots) / parts, strict=True):
            decimals = min(column.decimals, _SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(gap))))
            edges += [round(low + gap * part, decimals) for part in range(1, parts)]
        return cls(column, np.unique([edge for edge in edges if column.low <= edge < column.high]))

    @property
    def is_ordered(self) -> bool:
        return self.column.kind != "category"

    @property
    def filled(self) -> int:
        """The number of bins that hold a value."""
        return 1 + (len(self.edges) if self.is_ordered else len(self.column.categories))

    @property
    def count(self) -> int:
        return self.filled + self.column.has_missing

    def place(self, values: Floats) -> Ints:
        places = np.searchsorted(self.edges, values) if self.is_ordered else values
        return np.where(np.isnan(values), self.filled, places).astype(np.int64)

    def draw(self, places: Ints, rng: np.random.Generator) -> Floats:
        """A value within each of these bins."""
        values = places.astype(np.float64)
        if self.is_ordered:
            unit = 10.0**-self.column.decimals
            highs = np.append(self.edges, self.column.high)
            lows = np.minimum(np.append(self.column.low, self.edges + unit), highs)
            inner = np.minimum(places, self.filled - 1)
            values = self.column.round(rng.uniform(lows[inner], highs[inner]))
        return np.where(places == self.filled, np.nan, values)


@dataclass(frozen=True)
class Bins:
    columns: tuple[ColumnBins, ...]

    @classmethod
    def of(cls, schema: PublicSchema) -> Self:
        return cls(tuple(map(ColumnBins.of, schema.encoder.columns)))

    @property
    def widest(self) -> int:
        return max(column.count for column in self.columns)

    def place(self, values: Floats) -> Ints:
        return np.column_stack([c.place(cells) for c, cells in zip(self.columns, values.T, strict=True)])

    def draw(self, places: Ints, rng: np.random.Generator) -> Floats:
        return np.column_stack([c.draw(at, rng) for c, at in zip(self.columns, places.T, strict=True)])

    def histograms(self, places: Ints) -> Floats:
        """Counts in the shape (columns, widest)."""
        flat = (places + self.widest * np.arange(len(self.columns))).ravel()
        counts = np.bincount(flat, minlength=len(self.columns) * self.widest)
        return counts.reshape(len(self.columns), self.widest).astype(np.float64)


def draw_places(densities: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Rows of bins, with each column drawn on its own from its row of `densities`."""
    return np.column_stack([rng.choice(len(odds), count, p=odds / odds.sum()) for odds in densities])
