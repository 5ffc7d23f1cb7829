"""A notice's reasons: the columns on which a person falls furthest below the average applicant."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_COLUMNS
from scfe_core.type_aliases import Ints
from scfe_joint.families.shares.scorer_by_family import Shape, partial_scores_of
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal, blank_goal, is_any
from scfe_joint.search.shares.combine_changes import each_alone
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.oblivious_top_k import OnShares, leaders

REASONS = 4
QUARTERS = 4
LEAST_SHARE = 10
"""A reason weighs at least a tenth of the strongest, or any column of noise could be the fourth."""
_WIDENING = 2
"""Every member must find that a reason held the person back, with the members' spread widened so much."""
_NEVER = 1 << 57


class ReasonCodes(Task):
    shape: Shape
    alice: int = Field(ge=0, le=MAX_COLUMNS)
    bob: int = Field(ge=1, le=MAX_COLUMNS)
    """Each party's number of columns."""

    def blank_inputs(self) -> list[Ints]:
        counts = zip(BOTH, (self.alice, self.bob), strict=True)
        return [zeros(1 + QUARTERS * count, self.shape.inputs(owner)) for owner, count in counts]

    def deal(self, engine: Engine) -> None:
        weights, goal = zeros(*self.shape.stored_shape), blank_goal(self.shape.classes)
        self.run(engine, weights, self.blank_inputs(), zeros(self.alice + self.bob), goal)

    def run(
        self, engine: Engine, weights: Ints, inputs: list[Ints], is_passed_over: Ints, goal: EncodedGoal
    ) -> tuple[Ints, Ints]:
        """Whether each reason exists, and its column. The first always exists.

        Each party's `inputs` are the model's for the person, and then for each column and each quarter of
        the applicants, the mean for the person with those applicants' values in that column. A column that
        `is_passed_over` is never named.

        Someone who is declined may be at the average or above it in everything that matters. Their one
        reason is then the column on which they fall furthest below the best quarter.
        """
        engine.announce(self)
        model, one = partial_scores_of(engine, self.shape, weights), engine.constant(1)
        logits = each_alone(engine, model, *map(model.weigh, BOTH, inputs))
        changes = np.delete(logits, [0, len(inputs[0])], axis=0) - logits[0]
        members = logits.shape[1]
        gains = engine.matmul(changes.reshape(-1, logits.shape[2]), goal.direction).reshape(
            -1, QUARTERS, members
        )
        by_member, gains = gains.sum(axis=1), gains.sum(axis=2)
        widened = _WIDENING * members * by_member - (_WIDENING - 1) * by_member.sum(axis=1, keepdims=True)
        # One round of comparisons serves the members' doubts, and the order of each column's quarters.
        leads = gains[:, :, None] - gains[:, None] - engine.constant(np.tri(QUARTERS, k=-1))
        is_behind = (
            one - engine.at_least_zero(np.hstack([widened - one, leads.reshape(len(gains), -1)])).share
        )
        counts = np.add.reduceat(is_behind, [0, *range(members, is_behind.shape[1], QUARTERS)], axis=1)
        is_doubted, *is_beaten = is_any(engine, counts, max(members, QUARTERS)).T
        best = QUARTERS * engine.keep(one - np.transpose(is_beaten), gains).sum(axis=1)
        losses = np.stack([gains.sum(axis=1) - _NEVER * is_doubted, best]) - _NEVER * is_passed_over
        losses = np.hstack([losses, engine.constant(np.full((2, max(0, REASONS - len(gains))), -_NEVER))])

        arithmetic = OnShares(engine, 63)
        ranks, by_best = engine.together(
            lambda: leaders(arithmetic, -losses[0], REASONS), lambda: leaders(arithmetic, -losses[1], 1)
        )
        heaviest = engine.keep(np.vstack([ranks, by_best]), losses[[0] * REASONS + [1]]).sum(axis=1)
        margins = [heaviest[:-1] - one, LEAST_SHARE * heaviest[:-1] - heaviest[[-1] + [0] * (REASONS - 1)]]
        faults = (one - engine.at_least_zero(np.stack(margins)).share).sum(axis=0)
        exists = one - is_any(engine, faults + faults[0], 4)
        columns, fall_back = np.split(np.vstack([ranks, by_best]) @ np.arange(losses.shape[1]), [REASONS])
        columns = engine.multiply(np.append(exists, one - exists[0]), np.append(columns, fall_back))
        columns[:1] += columns[-1:]
        return np.append(one, exists[1:]), columns[:-1]
