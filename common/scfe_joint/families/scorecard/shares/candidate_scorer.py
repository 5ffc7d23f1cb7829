"""A scorecard's logits for many pairs of a row of Alice's and a row of Bob's."""

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.families.scorecard.shares.score_points import ScorecardShape
from scfe_joint.model.shares.candidate_scorer_interface import PartialScores
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS


class ScorecardPartialScores(PartialScores):
    shape_type = ScorecardShape

    def __init__(self, engine: Engine, shape: ScorecardShape, weights: Ints) -> None:
        self._engine, self._shape, self._weights = engine, shape, weights

    def weigh(self, owner: Owner, inputs: Ints) -> Ints:
        return self._shape.points(self._engine, owner, inputs, self._weights)

    def join(self, hers: Ints, his: Ints, first: Ints, second: Ints) -> Ints:
        return np.asarray(hers[:, first] + his[:, second] + (self._weights[0] << FRACTION_BITS))[..., None]
