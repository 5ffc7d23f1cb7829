"""How far a party's own columns have moved since training. It is worked out locally, and stays there."""

import numpy as np

from scfe_core.cli.console import show, show_table
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import StateError
from scfe_core.state.records_database import Records
from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import open_model, stored_models
from scfe_joint.result_types import Result

_BINS, _FEWEST = 10, 30
_PEOPLE_PER_BIN = 10
_CROWDED = 0.05
"""A value that this share of people have, such as a cap, is a bin of its own."""
_DRAWS, _SURE = 4000, 0.999
_SOME, _MUCH = 0.1, 0.25
"""The usual rules of thumb in credit scoring."""


class Drift(Result):
    model: str
    people: int
    are_newer: bool
    """Whether only the people who came after training are compared with it. Otherwise all are."""
    columns: dict[str, float]
    """The population stability index of each."""


def drift_of(config: DataPartyConfig, model_id: str | None) -> Drift:
    """Of the shared people, as of the last `refresh`. Bob's default is the newest model."""
    records = Records.of(config)
    if model_id is None and config.role == "bob":
        model_id = next((own.id for own in reversed(stored_models(records.state)) if own.is_complete), None)
    model = open_model(records, model_id)
    used = {model.rows.table.ids[row] for row in (*model.rows.training, *model.rows.held_out)}
    newer = [row for row, person in enumerate(model.people.ids) if person not in used]
    if not model.people.ids:
        raise StateError(f"the model {model.id} holds nobody")
    values = model.people.values[newer] if len(newer) >= _FEWEST else model.people.values
    return Drift(
        model=model.id,
        people=len(values),
        are_newer=len(newer) >= _FEWEST,
        columns=column_drift(model, values),
    )


def column_drift(model: Model, values: Floats) -> dict[str, float]:
    """The stability index of each of this party's columns, between the training rows and `values`."""
    rows = model.rows
    old = rows.table.values[[row for row in rows.training if rows.table.ids[row]]]
    return {
        column.name: stability_index(*bin_counts(column, old[:, at], values[:, at]))
        for at, column in enumerate(model.schema.columns)
    }


def stability_index(expected: Ints, actual: Ints) -> float:
    """The population stability index of two samples' counts by bin, less what chance alone adds to it.

    Thirty people from an unchanged population have a plain index of about 0.3. So the same people are dealt
    into two such samples at random many times. An index that this can give counts as zero.
    """
    is_used = expected + actual > 0
    pooled, actual = (expected + actual)[is_used], actual[is_used]
    drawn = np.random.default_rng(0).multivariate_hypergeometric(pooled, actual.sum(), _DRAWS)
    later = np.vstack([actual, drawn])
    # Half a person is added to each bin, so that an empty one is not infinite.
    before, after = ((own + 0.5) / (own + 0.5).sum(axis=1, keepdims=True) for own in (pooled - later, later))
    indices = ((after - before) * np.log(after / before)).sum(axis=1)
    return float(indices[0] - indices[1:].mean()) if indices[0] > np.quantile(indices[1:], _SURE) else 0.0


def verdict_on(index: float) -> str:
    return "stable" if index < _SOME else "some drift" if index < _MUCH else "much drift"


def bin_counts(column: Column, old: Floats, new: Floats) -> tuple[Ints, Ints]:
    """By label, or by up to ten quantiles. Codes, crowded values and blanks have bins of their own."""
    cells = column.pooled(np.append(old, new))
    if column.kind != "category" and not np.isnan(cells).all():
        distinct, counts = np.unique(known := cells[~np.isnan(cells)], return_counts=True)
        apart = np.union1d(distinct[counts >= _CROWDED * len(cells)], column.codes)
        bins = np.clip(min(len(old), len(new)) // _PEOPLE_PER_BIN, 2, _BINS)
        edges = np.union1d(np.quantile(known, np.arange(1, bins) / bins), apart)
        cells = np.where(np.isnan(cells), -1, edges.searchsorted(cells) + apart.searchsorted(cells, "right"))
    distinct, places = np.unique(cells, return_inverse=True)
    before, after = (np.bincount(own, minlength=len(distinct)) for own in np.split(places, [len(old)]))
    return before, after


def show_drift(drift: Drift) -> None:
    whom = "people who came after training" if drift.are_newer else "shared people, as too few are newer"
    show(f"Model {drift.model}: the training rows against the {drift.people:,} {whom}", "bold")
    show_column_drift(drift.columns)
    show("These are the rows of the last `refresh`.", "dim")


def show_column_drift(columns: dict[str, float]) -> None:
    ordered = sorted(columns.items(), key=lambda item: -item[1])
    show_table(
        ["Column", "Stability index", ""], [(name, f"{own:.3f}", verdict_on(own)) for name, own in ordered]
    )
    show("An index is 0 where chance explains the difference, so few people show only a large drift.", "dim")
