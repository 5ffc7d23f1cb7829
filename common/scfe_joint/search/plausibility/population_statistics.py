"""What a party's own rows show about people in general. It is worked out once for each model."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from scfe_core.structure.detection.near_copies_and_gaps import (
    NEAR_COPY,
    is_graded_by,
    minimum_differences,
    rank_correlations,
)
from scfe_core.structure.relations.relation_checks import bind, merge_overlapping
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.search.plausibility.out_of_distribution import Regressions
from scfe_joint.search.plausibility.plausible_steps import Distribution

_SYNTHETIC_ROWS, _COUNTED_ROWS, _PAIRED_ROWS = 2048, 20_000, 5_000
_CACHED_MODELS = 8

_cache: dict[object, "Population"] = {}


class Population:
    """`pool` and `training` are the party's synthetic and training rows, each in random order. Nothing is
    found between two columns that are in one of the sets in `skipped`."""

    def __init__(
        self, schema: Schema, pool: Floats, training: Floats, skipped: Iterable[tuple[int, ...]] = ()
    ) -> None:
        self.schema, self.sample, self._pool = schema, pool[:_SYNTHETIC_ROWS], pool
        self.distributions = list(map(Distribution, schema.columns, self.sample.T, training.T))
        kinds = np.array([column.kind for column in schema.columns], str)
        is_compared = np.equal.outer(kinds == "date", kinds == "date") & ~np.eye(len(kinds), dtype=bool)
        for columns in skipped:
            is_compared[np.ix_(columns, columns)] = False

        rows = training[:_PAIRED_ROWS]
        numbers = self.numbers(rows)
        self.gaps = np.where(is_compared, minimum_differences(numbers), -np.inf)
        """Entry (a, b) is the least by which column a exceeds column b in real rows, or -inf."""

        derived = [own.derived for own in bind(schema.relations, schema.columns) if own.derived is not None]
        numbers[:, derived], numbers[:, kinds == "date"] = np.nan, np.nan
        self.correlations = rank_correlations(numbers)
        pairs = np.argwhere(is_compared & (np.abs(self.correlations) >= NEAR_COPY)).tolist()
        self.near_copies = [(first, second) for first, second in pairs if first < second]
        for at in np.flatnonzero(kinds == "category").tolist():
            graded = np.flatnonzero(is_compared[at] & is_graded_by(rows[:, at], numbers))
            pairs += [[at, other] for other in graded.tolist()]
        self.facts = merge_overlapping(pairs)
        """Groups of near copies, with the categories that say as much."""

    @classmethod
    def of(cls, model: Model, skipped: tuple[tuple[int, ...], ...] = ()) -> "Population":
        key = model.folder, skipped  # a live request has a view of the model, and not the same object
        if (found := _cache.get(key)) is None:
            if len(_cache) >= _CACHED_MODELS:
                _cache.clear()
            rows, training = model.rows, model.rows.training
            if len(rows.outcomes):
                training = training[~np.isnan(rows.outcomes[training])]
            counted = rows.table.values[training[:_COUNTED_ROWS]]
            found = _cache[key] = cls(model.schema, model.pool, counted, skipped)
        return found

    def numbers(self, rows: Floats) -> Floats:
        """A copy of `rows` with NaN for each label and code."""
        numbers = np.full(rows.shape, np.nan)
        for at, column in enumerate(self.schema.columns):
            if column.kind != "category":
                numbers[:, at] = column.quantities(rows[:, at])
        return numbers

    @cached_property
    def same_as(self) -> list[int]:
        """For each column, the one that stands for its fact: a category, or else the first."""
        leaders = np.arange(len(self.schema.columns))
        for group in self.facts:
            leaders[list(group)] = min(group, key=lambda at: self.schema.columns[at].kind != "category")
        return list(map(int, leaders))

    @cached_property
    def median_row(self) -> Floats:
        """A row with no blank cell, which is nobody's."""
        return np.array([own.median for own in self.distributions])

    @property
    def medians(self) -> list[float]:
        """NaN for a column in which the synthetic rows have no value."""
        return [np.nan if own.is_empty else own.median for own in self.distributions]

    @cached_property
    def regressions(self) -> Regressions:
        return Regressions(self.schema, self._pool)
