"""The people on whom a model is validated, and one party's half of their rows."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Floats
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.validation.shares.metric_sums import MOST_PEOPLE, MetricSums


class Cohorts(NamedTuple):
    """In a party's own IDs. Neither list depends on who has an outcome, since Bob knows both."""

    newer: list[str]
    """Their rows are those of the last `refresh`."""
    held_out: list[str]
    """Their rows are those of training. Both parties know their places, so this list is never sent. An
    erased person keeps a place with an empty ID, or Bob would see whom Alice has erased."""

    @classmethod
    def of(cls, model: Model, *, with_newer: bool) -> "Cohorts":
        """Alice's. She counts only people whom the last alignment found, and gives the others an empty ID.
        Otherwise the figures would show which of them Bob withholds."""
        trained, present = model.rows.table, model.people
        held_out = [person if person in present.row_of else "" for person in held_out_people(model)]
        if not with_newer:
            return cls([], held_out)
        # Someone who was there at training may have got their outcome since, so they fill the list up.
        were_there = np.array([person in trained.row_of for person in present.ids])
        chosen = np.lexsort((np.random.default_rng(0).permutation(len(were_there)), were_there))[:MOST_PEOPLE]
        return cls([present.ids[row] for row in np.sort(chosen)], held_out)

    @property
    def ids(self) -> list[str]:
        return [*self.newer, *self.held_out]

    def values(self, model: Model, withheld: Container[str] = ()) -> Floats:
        """The `withheld`, and those with an empty ID, get blank rows."""
        blank, tables = np.full(len(model.schema.columns), np.nan), (model.people, model.rows.table)
        return np.array(
            [
                blank if not person or person in withheld else table.values[table.row_of[person]]
                for table, ids in zip(tables, self, strict=True)
                for person in ids
            ]
        )

    def task(self, model: Model, *, has_groups: bool) -> MetricSums:
        cohorts = 1 + bool(self.newer)
        return MetricSums(
            rows=len(self.ids), classes=model.setup.classes, cohorts=cohorts, has_groups=has_groups
        )


def held_out_people(model: Model) -> list[str]:
    return [model.rows.table.ids[row] for row in model.rows.held_out[:MOST_PEOPLE]]
