"""A scorecard's points, from each party's own inputs and the shared weights.

    logit = base + the sum over columns j of f_j(x_j) . w_j

The inputs f_j have mean zero over the training rows, so a column's points are measured against the average
applicant. Each of five members has weights of its own, divided by five, so the members add up to the model.
"""

from itertools import accumulate, pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES, MAX_COLUMNS
from scfe_core.type_aliases import Ints, Record
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS, STORED_BITS
from scfe_joint.model.shares.logits_to_outputs import class_weights
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul, zeros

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

    def points(self, engine: Engine, owner: Owner, inputs: Ints, weights: Ints) -> Ints:
        """Shares, with `LOGIT_BITS`, of that party's `inputs` times its rows of the `weights`."""
        own = np.split(weights[1:], [self.inputs("alice")])[BOTH.index(owner)]
        return engine.product(matmul, engine.mask_own(owner, inputs), engine.mask(own)[0])


class ScorecardInference(Task):
    shape: ScorecardShape
    rows: int = Field(ge=1, le=1 << 16)

    def deal(self, engine: Engine) -> None:
        inputs = (zeros(self.rows, self.shape.inputs(owner)) for owner in BOTH)
        self.run(engine, zeros(*self.shape.stored_shape), *inputs)

    def run(self, engine: Engine, weights: Ints, hers: Ints, his: Ints) -> Ints:
        engine.announce(self)
        totals = weights.sum(axis=1, keepdims=True)
        logits = np.tile(totals[0] << FRACTION_BITS, (self.rows, 1))
        for owner, own in zip(BOTH, (hers, his), strict=True):
            logits += self.shape.points(engine, owner, own, totals)
        return class_weights(engine, engine.truncate(logits, STORED_BITS), self.shape.classes)
