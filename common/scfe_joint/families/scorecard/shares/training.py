"""Trains a scorecard under shares, and opens nothing.

The solver needs uncorrelated features, so each party mixes its columns' inputs, alone. The mixing is linear,
and the trained weights are mapped back through it, so the stored model is exactly additive.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.type_aliases import Ints, Tick
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS, MemberTraining, Prior, no_prior
from scfe_joint.families.scorecard.shares.score_points import ScorecardShape
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS, STORED_BITS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine, Masked, Owner
from scfe_mpc.fixed_point import matmul, zeros

STRENGTHS = (256, 128, 64, 32, 16, 8, 4, 1)
"""Each stage's penalty. All are whole multiples of the last."""
UNMIXING_BITS = 20
_MOST_FEATURES = 256
_LARGEST_WEIGHT = 8
"""Of a member. It keeps every logit below 2^19, whatever the data."""


class Mixed(NamedTuple):
    """One party's inputs to the training. Its peer and the helper give zeros."""

    features: Ints
    unmixing: Ints
    """Turns the features' weights into a part of the base, and the weights of this party's inputs."""


def feature_count(shape: ScorecardShape, owner: Owner) -> int:
    """Alice's begin with a constant."""
    return min(shape.inputs(owner), _MOST_FEATURES) + (owner == "alice")


class ScorecardTraining(Task):
    shape: ScorecardShape
    rows: int = Field(ge=MEMBERS, le=MAX_TOP_ROWS)

    def nothing(self, owner: Owner) -> Mixed:
        count = feature_count(self.shape, owner)
        return Mixed(zeros(self.rows, count), zeros(1 + self.shape.inputs(owner), count))

    def no_prior(self) -> Prior:
        return no_prior(sum(feature_count(self.shape, owner) for owner in BOTH), 1)

    def deal(self, engine: Engine) -> None:
        hers, his = map(self.nothing, BOTH)
        self.run(engine, hers, his, zeros(self.rows, 1), zeros(self.rows), self.no_prior())

    def run(
        self,
        engine: Engine,
        hers: Mixed,
        his: Mixed,
        labels: Ints,
        has_outcome: Ints,
        prior: Prior,
        tick: Tick = lambda _: None,
    ) -> Ints:
        """Shares of the stored weights. Alice enters zeros for a row without an outcome, as for `wide`."""
        engine.announce(self)

        def design(rows: slice) -> Masked:
            alice = engine.mask_own("alice", hers.features[rows])
            return Masked.side_by_side(
                alice, *engine.mask(engine.keep(has_outcome[rows, None], his.features[rows]))
            )

        mixed = MemberTraining(self.rows, self.shape.classes, STRENGTHS).run(
            engine, design, labels, prior, tick
        )
        parts = engine.mask(*np.split(mixed[..., 0].T, [hers.features.shape[1]]))
        of_alice, of_bob = (
            engine.product(matmul, engine.mask_own(owner, own.unmixing), part)
            for owner, own, part in zip(BOTH, (hers, his), parts, strict=True)
        )
        weights = engine.truncate(
            np.vstack([of_alice[:1] + of_bob[:1], of_alice[1:], of_bob[1:]]), UNMIXING_BITS
        )
        return engine.clip(weights, _LARGEST_WEIGHT << STORED_BITS)
