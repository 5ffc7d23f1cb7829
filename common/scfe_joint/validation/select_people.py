"""The people on whom a model is validated, and one party's half of their rows."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Floats, Ints
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.validation.shares.metric_sums import MOST_PEOPLE, MetricSums


class Cohorts(NamedTuple):
    """In a party's own IDs. Whoever it has erased, or has no usable row for, keeps a place with an empty ID,
    or the peer would see who they are. Neither list depends on who has an outcome."""

    newer: list[str]
    """Their rows are those of the last `refresh`."""
    held_out: list[str]
    """Their rows are those of training."""

    @classmethod
    def of(cls, model: Model, *, with_newer: bool) -> "Cohorts":
        """Alice's. She counts only people whom the last alignment found, and gives the others an empty ID.
        Otherwise the figures would show which of them Bob withholds."""
        held_out = [person if person in model.people.row_of else "" for person in held_out_people(model)]
        return cls(people_at(model, newer_places(model)) if with_newer else [], held_out)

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


def newer_places(model: Model) -> Ints:
    """Someone who was there at training may have got their outcome since, so they fill the list up."""
    is_new = model.places.is_new
    return np.sort(np.lexsort((np.random.default_rng(0).permutation(len(is_new)), ~is_new))[:MOST_PEOPLE])


def people_at(model: Model, places: Ints) -> list[str]:
    id_at = dict(zip(model.places.stored.tolist(), model.people.ids, strict=False))
    return [id_at.get(place, "") for place in places.tolist()]
