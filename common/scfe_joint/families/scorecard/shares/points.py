"""A scorecard's points, from each party's own inputs and the shared weights.

    logit = base + the sum over columns j of f_j(x_j) . w_j

The inputs f_j have mean zero over the training rows, so a column's points are measured against the average
applicant. Each of five members has weights of its own, divided by five, so the members add up to the model.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES, MAX_COLUMNS
from scfe_core.type_aliases import Ints, Record
from scfe_joint.model.shares.link_function import class_weights
from scfe_joint.model.shares.partial_scores import MEMBERS, STORED_BITS, PartialScores
from scfe_mpc.engine import BOTH, Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul, zeros
from scfe_mpc.task import Task

_Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_CATEGORIES + 2)], ...], Field(max_length=MAX_COLUMNS)
]


class ScorecardShape(Record):
    alice: _Widths
    bob: _Widths
    """The number of inputs of each column."""
    classes: Literal[0, 2]

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """The base comes first, then Alice's inputs, and then Bob's."""
        return 1 + sum(self.alice) + sum(self.bob), MEMBERS

    def widths(self, owner: Owner) -> tuple[int, ...]:
        return self.alice if owner == "alice" else self.bob

    def inputs(self, owner: Owner) -> int:
        return sum(self.widths(owner))

    def spans(self, owner: Owner) -> list[slice]:
        """Where each of that party's columns lies among its inputs."""
        return [slice(*ends) for ends in pairwise([0, *accumulate(self.widths(owner))])]


class Points(PartialScores):
    """Every result is a share with `LOGIT_BITS`. The `owner` gives its inputs, and the others give zeros."""

    def __init__(self, engine: Engine, shape: ScorecardShape, weights: Ints) -> None:
        self._engine, self._shape = engine, shape
        self._weights = dict(zip(BOTH, np.split(weights[1:], [shape.inputs("alice")]), strict=True))
        self.base: Ints = weights[0] << FRACTION_BITS
        """Each member's part of the average applicant's logit."""

    def of_members(self, owner: Owner, inputs: Ints, columns: Sequence[int] | None = None) -> Ints:
        """By row and member: the points of the owner's `columns` together, by default of all.

        `inputs` holds those columns' inputs only. The difference of two settings' inputs gives the gain.
        """
        weights, spans = self._weights[owner], self._shape.spans(owner)
        return self._times(
            owner, inputs, weights if columns is None else np.vstack([weights[spans[at]] for at in columns])
        )

    def logits(self, hers: Ints, his: Ints) -> Ints:
        """A column of the model's logits."""
        totals = (
            self._times(owner, inputs, self._weights[owner].sum(axis=1, keepdims=True))
            for owner, inputs in zip(BOTH, (hers, his), strict=True)
        )
        return np.asarray(sum(totals) + self.base.sum())

    def weigh(self, owner: Owner, inputs: Ints) -> Ints:
        return self.of_members(owner, inputs)

    def join(self, hers: Ints, his: Ints, first: Ints, second: Ints) -> Ints:
        return np.asarray(hers[:, first] + his[:, second] + self.base)[..., None]

    def _times(self, owner: Owner, inputs: Ints, weights: Ints) -> Ints:
        engine = self._engine
        return engine.product(matmul, engine.mask_own(owner, inputs), engine.mask(weights)[0])


class ScorecardInference(Task):
    shape: ScorecardShape
    rows: int = Field(ge=1, le=1 << 16)

    def deal(self, engine: Engine) -> None:
        halves = (zeros(self.rows, self.shape.inputs(owner)) for owner in BOTH)
        self.run(engine, zeros(*self.shape.stored_shape), *halves)

    def run(self, engine: Engine, weights: Ints, hers: Ints, his: Ints) -> Ints:
        engine.announce(self)
        logits = Points(engine, self.shape, weights).logits(hers, his)
        return class_weights(engine, engine.truncate(logits, STORED_BITS), self.shape.classes)
