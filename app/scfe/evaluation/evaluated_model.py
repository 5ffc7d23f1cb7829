"""What is evaluated: a rehearsal's model, with both parties' rows and rules joined."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from scfe.clear_twin import Twin
from scfe.rehearsal import Rehearsal
from scfe_alice.training.synthesis.synthesizers import synthesize
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.search.candidates.changeable_columns import near_copies
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import FeasibleSet

_MOST_REAL_ROWS = 25_000

Group = tuple[int, ...]


class JoinedModel:
    """A row here holds Alice's columns, then Bob's, then the outcome."""

    def __init__(self, alice: AliceConfig, bob: BobConfig, model: str | None = None) -> None:
        self.alice, self.bob, self.twin = alice, bob, Twin(alice, bob, model)
        self.outcome, self.setup = self.twin.outcome, self.twin.setup
        relations = self.twin.alice.schema.relations + self.twin.bob.schema.relations
        self.schema = Schema(columns=(*self.twin.schema.columns, self.outcome.column), relations=relations)
        hers, his = Rules.of(alice, self.twin.alice.people), Rules.of(bob, self.twin.bob.people)

        def both(first: Iterable[Group], second: Iterable[Group]) -> tuple[Group, ...]:
            return (*first, *(tuple(at + len(hers.limits) for at in group) for group in second))

        copies = (near_copies(own, rules) for own, rules in zip(self.twin.stored, (hers, his), strict=True))
        self.rules = Rules(
            hers.limits + his.limits,
            both(hers.units, his.units),
            hers.relations + his.relations,
            copies=both(*copies),
            fields=hers.fields + his.fields,
        )

    @classmethod
    def of(cls, rehearsal: Rehearsal) -> Self:
        return cls(*rehearsal._configs(), rehearsal.model)

    @property
    def is_bobs(self) -> list[bool]:
        return [False] * len(self.setup.alice) + [True] * len(self.setup.bob) + [False]

    def numbers(self, rows: Floats) -> Floats:
        return self.twin.numbers(rows)

    def scaled(self, rows: Floats, *, indicator: float = 1.0) -> Floats:
        """As the paper measures them: numbers in [0, 1], an `indicator` for each category, and no outcome.

        A missing number becomes the median, beside an indicator.
        """
        parts = []
        for column, cells in zip(self.twin.schema.columns, rows.T, strict=False):
            encoded = indicator * column.encode(cells)
            if column.kind != "category":
                median = np.interp(0, column.scores, column.knots)
                encoded[:, 0] = (np.nan_to_num(cells, nan=median) - column.low) / column.span
            parts.append(encoded)
        return np.hstack(parts)

    def scope(self, person: Floats) -> FeasibleSet:
        """What the person may become, under both parties' rules."""
        schema = Schema(columns=self.twin.schema.columns, relations=self.schema.relations)
        return FeasibleSet(schema, self.rules, person)

    @cached_property
    def training(self) -> Floats:
        """In random order, as the held-out and the synthetic rows are, so a prefix is a sample."""
        return self._rows(self.twin.alice.rows.training)

    @cached_property
    def held_out(self) -> Floats:
        return self._rows(self.twin.alice.rows.held_out)

    def _rows(self, rows: Ints) -> Floats:
        return np.column_stack([self.twin.rows.values[rows], self.twin.alice.rows.outcomes[rows]])

    @property
    def real(self) -> Floats:
        """The training rows, or a sample of very many."""
        return self.training[:_MOST_REAL_ROWS]

    @cached_property
    def synthetic(self) -> Floats:
        return np.column_stack([self.twin.pool, self.twin.alice.synthetic[:, -1]])

    def central(self, tick: Tick) -> Floats:
        """What `chain` makes when one party holds all the columns. SDV's synthesizers could take hours."""
        preparation = self.setup.preparation
        return synthesize(
            self.schema,
            self.real,
            len(self.synthetic),
            method="chain",
            epochs=preparation.synthesizer_epochs if preparation.synthesizer == "chain" else None,
            device="cpu",
            rng=np.random.default_rng(preparation.seed),
            tick=tick,
        )
