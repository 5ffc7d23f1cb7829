"""The people who are attacked, what each party holds of them, and what it would like to know."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scfe.auditing.attacker.learners import guess
from scfe.clear_twin import Twin
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.model.storage.model_folder import Model
from scfe_mpc.engine_interface import Owner

PEER: dict[Owner, Owner] = {"alice": "bob", "bob": "alice"}
_MOST_COLUMNS = 8
"""Of each party. The time grows with their number."""
_MOST_CATEGORIES = 8
_INFLUENCE_ROWS = 500
_FEWEST_ROWS, _OWN_MODEL_ROWS = 10, 20_000


@dataclass(frozen=True)
class Secret:
    """A column that the peer tries to guess. A number is scored by its normal score, so that a few outliers
    neither hide nor fake a leak, and a category by an indicator for each of its commonest labels."""

    column: Column
    at: int | None
    """Among its owner's columns. None is the outcome."""
    codes: tuple[int, ...]

    @classmethod
    def of(cls, column: Column, at: int | None, values: Floats) -> Self:
        if column.kind != "category":
            return cls(column, at, ())
        commonest = np.argsort(-column.encode(values).sum(axis=0), kind="stable")
        return cls(column, at, tuple(commonest[:_MOST_CATEGORIES].tolist()))

    def encode(self, values: Floats) -> Floats:
        encoded = self.column.encode(values)
        if self.column.kind == "category":
            return encoded[:, self.codes]
        return np.where(np.isnan(values), np.nan, encoded[:, 0])[:, None]


@dataclass(frozen=True)
class People:
    ids: tuple[str, ...]
    is_member: Bools
    """Whether the model was trained on them."""
    values: dict[Owner, Floats]
    outcomes: Floats

    @classmethod
    def of(cls, alice: Model, bob: Model, rows: Ints) -> Self:
        """`rows` count in the tables as they were at training."""
        return cls(
            tuple(alice.rows.table.ids[row] for row in rows),
            np.isin(rows, alice.rows.training),
            {"alice": alice.rows.table.values[rows], "bob": bob.rows.table.values[rows]},
            alice.rows.outcomes[rows],
        )

    @classmethod
    def as_of_now(cls, twin: Twin, rows: Ints) -> Self:
        """With the values that answers are about, which `refresh` may have changed."""
        then = cls.of(twin.alice, twin.bob, rows)
        places = [twin.alice.people.row_of[person] for person in then.ids]
        return replace(then, values={side: own.people.values[places] for side, own in twin.models.items()})

    @property
    def whole(self) -> Floats:
        return np.hstack([self.values["alice"], self.values["bob"]])

    def truth(self, owner: Owner, secret: Secret) -> Floats:
        return secret.encode(self.outcomes if secret.at is None else self.values[owner][:, secret.at])

    def inputs(self, side: Owner, model: Model) -> Floats:
        """All that one side holds of them. `model` is that side's."""
        values = self.values[side]
        return model.synthetic_schema.encode(
            np.column_stack([values, self.outcomes]) if side == "alice" else values
        )


def balanced_rows(model: Model, each: int, among: Collection[str] | None = None) -> Ints:
    """Held-out and training rows in random order. More of the latter make up for too few of the former."""
    rng, ids = np.random.default_rng(0), model.rows.table.ids
    groups = [
        np.array([row for row in rng.permutation(rows) if among is None or ids[row] in among], np.int64)
        for rows in (model.rows.training, model.rows.held_out)
    ]
    held_out = groups[1][:each]
    return rng.permutation(np.concatenate([groups[0][: 2 * each - len(held_out)], held_out]))


def secrets_of(twin: Twin) -> dict[Owner, list[Secret]]:
    """Each party's columns. Of many, those that move the prediction most, since answers expose those."""
    values = twin.rows.values[twin.alice.rows.training[:_INFLUENCE_ROWS]]
    present = twin.numbers(values)

    def influence(at: int) -> float:
        shuffled = values.copy()
        shuffled[:, at] = np.roll(values[:, at], 1)
        return float(np.abs(twin.numbers(shuffled) - present).mean())

    secrets: dict[Owner, list[Secret]] = {}
    for owner, model in twin.models.items():
        first, columns = twin.setup.columns_of(owner).start, model.schema.columns
        influences = [influence(first + at) for at in range(len(columns))]
        chosen = sorted(np.argsort(influences)[-_MOST_COLUMNS:].tolist())
        secrets[owner] = [Secret.of(columns[at], at, model.rows.table.values[:, at]) for at in chosen]
    secrets["alice"].append(outcome_secret(twin.alice))
    return secrets


def outcome_secret(model: Model) -> Secret:
    return Secret.of(model.outcome.column, None, model.rows.outcomes)


def scored_outcomes(model: Model) -> Floats:
    """Everyone's: a number in standard deviations, or an indicator for each of the commonest classes."""
    outcomes = model.rows.outcomes
    if model.outcome.classes:
        return outcome_secret(model).encode(outcomes)
    return model.outcome.labels(outcomes, clip=True)


def predicted_by_others(model: Model, schema: Schema, values: Floats, rows: Ints) -> Floats:
    """The outcome of `rows`, by trees that have not seen them. `values` are everyone's."""
    labelled = np.concatenate([model.rows.training, model.rows.held_out])[:_OWN_MODEL_ROWS]
    labels = scored_outcomes(model)
    predicted = np.zeros((len(rows), labels.shape[1]))
    for parity in (0, 1):
        fitted, is_asked = labelled[labelled % 2 != parity], rows % 2 == parity
        if len(fitted) >= _FEWEST_ROWS and is_asked.any():
            inputs, own = (schema.encode(values[part]) for part in (fitted, rows[is_asked]))
            predicted[is_asked] = guess("trees", inputs, labels[fitted], own)
    return predicted
