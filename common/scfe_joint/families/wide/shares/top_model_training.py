"""Trains the wide model's top under shares, and opens nothing."""

import numpy as np
from pydantic import Field

from scfe_core.type_aliases import Ints, Tick
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS, MemberTraining, Prior, no_prior
from scfe_joint.families.wide.shares.top_model import FACTORS, TopInputs, TopShape, blank_top_inputs
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine, Masked
from scfe_mpc.fixed_point import zeros

_STRENGTHS_FOR_NUMBERS = (64, 16, 8, 4, 1, 0.25)
_STRENGTHS_FOR_CLASSES = (128, 48, 20, 8, 3, 1)


def strengths(classes: int) -> tuple[float, ...]:
    """Each stage's penalty. All are whole multiples of the last."""
    return _STRENGTHS_FOR_CLASSES if classes else _STRENGTHS_FOR_NUMBERS


class TopTraining(Task):
    shape: TopShape
    rows: int = Field(ge=MEMBERS, le=MAX_TOP_ROWS)

    def deal(self, engine: Engine) -> None:
        shape, rows = self.shape, self.rows
        prior = no_prior(shape.width, shape.logits)
        inputs = blank_top_inputs(rows, shape.alice), blank_top_inputs(rows, shape.bob)
        self.run(engine, *inputs, zeros(rows, shape.logits), zeros(rows), prior)

    def run(
        self,
        engine: Engine,
        hers: TopInputs,
        his: TopInputs,
        labels: Ints,
        has_outcome: Ints,
        prior: Prior,
        tick: Tick = lambda _: None,
    ) -> Ints:
        """Each member's weights, divided by the number of members. Row i is in fold i mod 5.

        `has_outcome` is Alice's zero or one for each row. She enters zeros for a row without an outcome, and
        Bob's features of it are zeroed here, so it adds nothing to any sum.
        """
        engine.announce(self)

        def design(rows: slice) -> Masked:
            masked = engine.mask_own("alice", np.hstack([part[rows] for part in hers]))
            b = engine.mask_own("bob", his.factors[rows])
            alice, a, (first, second) = masked[:, :-FACTORS], masked[:, -FACTORS:], self.shape.pairs
            (bob,) = engine.mask(engine.keep(has_outcome[rows, None], his.features[rows]))
            (products,) = engine.mask(engine.product(np.multiply, a[:, first], b[:, second]))
            return Masked.side_by_side(alice, bob, products)

        classes = self.shape.classes
        return MemberTraining(self.rows, classes, strengths(classes)).run(engine, design, labels, prior, tick)
