"""The people on whom a model is validated, and one party's half of their rows."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Floats
from scfe_joint.model.storage.store import Model
from scfe_joint.validation.shares.metric_sums import MOST_PEOPLE, MetricSums


class Cohorts(NamedTuple):
    """Bob is sent both lists, so neither may depend on who has an outcome."""

    newer: list[str]
    """Their rows are those of the last `refresh`."""
    held_out: list[str]
    """Their rows are those of training."""

    @classmethod
    def of(cls, model: Model, *, with_newer: bool) -> "Cohorts":
        """Only people whom the last alignment found. If those who have gone since training were counted,
        the figures would show which of them Bob withholds."""
        trained, present = model.rows.table, model.people
        held_out = [person for row in model.rows.held_out if (person := trained.ids[row]) in present.row_of]
        if not with_newer:
            return cls([], held_out[:MOST_PEOPLE])
        # Someone who was there at training may have got their outcome since, so they fill the list up.
        were_there = np.array([person in trained.row_of for person in present.ids])
        chosen = np.lexsort((np.random.default_rng(0).permutation(len(were_there)), were_there))[:MOST_PEOPLE]
        return cls([present.ids[row] for row in np.sort(chosen)], held_out[:MOST_PEOPLE])

    @property
    def ids(self) -> list[str]:
        return [*self.newer, *self.held_out]

    def unknown_to(self, model: Model) -> set[str]:
        """Those whom this party's half of the model does not hold as listed."""
        trained = model.rows.table.ids
        not_held_out = set(self.held_out).difference(trained[row] for row in model.rows.held_out)
        return not_held_out | {person for person in self.ids if person not in model.people.row_of}

    def values(self, model: Model, withheld: Container[str] = ()) -> Floats:
        """The `withheld` get blank rows."""
        blank, tables = np.full(len(model.schema.columns), np.nan), (model.people, model.rows.table)
        return np.array(
            [
                blank if person in withheld else table.values[table.row_of[person]]
                for table, ids in zip(tables, self, strict=True)
                for person in ids
            ]
        )

    def task(self, model: Model, *, has_groups: bool) -> MetricSums:
        cohorts = 1 + bool(self.newer)
        return MetricSums(
            rows=len(self.ids), classes=model.setup.classes, cohorts=cohorts, has_groups=has_groups
        )
