"""What a model report says about each column, on shares. The results are fresh shares, fit to be sealed."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES, MAX_COLUMNS
from scfe_core.type_aliases import Ints
from scfe_joint.families.shares.scorer_by_family import Shape, partial_scores_of
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS
from scfe_joint.model.shares.logits_to_outputs import logit_count
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, zeros

BACKGROUND_ROWS = 32
TREND_ROWS = 5000


class EffectCurve(Task):
    """The logit of each background row, with one column set to each point of its curve in turn."""

    shape: Shape
    owner: Owner
    points: int = Field(ge=1, le=MAX_CATEGORIES + 2)

    def blank_inputs(self) -> dict[Owner, Ints]:
        rows = {side: BACKGROUND_ROWS * (self.points if side == self.owner else 1) for side in BOTH}
        return {side: zeros(count, self.shape.inputs(side)) for side, count in rows.items()}

    def deal(self, engine: Engine) -> None:
        weights, contrast = zeros(*self.shape.stored_shape), zeros(logit_count(self.shape.classes))
        self.run(engine, weights, self.blank_inputs(), contrast)

    def run(self, engine: Engine, weights: Ints, inputs: dict[Owner, Ints], contrast: Ints) -> Ints:
        """By (row, point, member), with twice the usual fraction bits. `contrast` is Alice's weight on each
        logit, which says what class the curve is about."""
        engine.announce(self)
        model = partial_scores_of(engine, self.shape, weights)
        pairs = np.arange(BACKGROUND_ROWS * self.points)
        hers, his = (model.weigh(side, inputs[side])[None] for side in BOTH)
        first, second = (pairs if side == self.owner else pairs // self.points for side in BOTH)
        logits = engine.truncate(model.join(hers, his, first, second), LOGIT_BITS - FRACTION_BITS)
        of_class: Ints = engine.multiply(logits, contrast).sum(axis=-1)
        return of_class.reshape(BACKGROUND_ROWS, self.points, -1)


class TrendCheck(Task):
    """Whether the outcomes contradict a column's `effect`, which the model obeys even so."""

    rows: int = Field(ge=1, le=TREND_ROWS)
    columns: int = Field(ge=1, le=2 * MAX_COLUMNS)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.columns, self.rows), zeros(self.rows))

    def run(self, engine: Engine, ranks: Ints, outcomes: Ints) -> Ints:
        """A bit for each column. Its owner gives standardised `ranks` in the declared direction, or zeros.
        Alice scales the centred `outcomes` so that a product below -1 is a contradiction."""
        engine.announce(self)
        trends = engine.matmul(ranks, outcomes[:, None])[:, 0]
        is_contradicted = engine.at_least_zero(-trends - engine.constant(ONE * ONE)).share
        return engine.multiply(is_contradicted, engine.constant(np.ones(self.columns)))
