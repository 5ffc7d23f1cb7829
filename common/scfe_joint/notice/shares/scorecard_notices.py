"""All that a scorecard's notices need on shares, for many people at once: decisions, reasons and gains.

A column's points are already measured against the average applicant, so the reasons are a ranking of them.
That is the first method in the commentary on Regulation B, 12 CFR 1002.9(b)(2), comment 5.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt

from scfe_core.limits import MAX_COLUMNS, MAX_NOTICES_PER_PASS
from scfe_core.type_aliases import Ints
from scfe_joint.families.scorecard.shares.score_points import ScorecardShape
from scfe_joint.goal.shares.decision_check import meets_goal
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS, STORED_BITS
from scfe_joint.model.shares.logits_to_outputs import class_weights
from scfe_joint.notice.shares.reason_codes import LEAST_SHARE, REASONS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul, zeros
from scfe_mpc.ranking.oblivious_top_k import OnShares, leaders

SETTINGS = 12
"""Of each action."""
WHOLE = 12
"""The weight of a column's points in its own reason. A derived column's is parted among its inputs."""
_LOSS_FRACTION_BITS, _LOSS_BITS = 8, 20
"""A loss is `WHOLE` times a logit, so these resolve 0.0003 of one, and hold up to 85."""
_NEVER = 1 << (_LOSS_BITS - 1)


class ScorecardInputs(NamedTuple):
    """One party's. The others give zeros."""

    people: Ints
    """The model's inputs, by person."""
    changes: list[Ints]
    """For each changeable column, by person and setting: how the column's inputs change."""
    reason_weights: Ints
    """Entry (a, b) is the weight of column a's points in the reason that column b stands for. A last
    column picks the points of an existing model's score."""
    score_weights: Ints
    """By person: the weight of that score's points in each reason."""
    is_passed_over: Ints
    """Ones at the columns that stand for no reason."""


class ScorecardGoals(NamedTuple):
    """Alice's input. The others give zeros."""

    decision: Margins
    pivot: Ints
    """A logit. The notice's goal asks those at or below it for a higher one, and the others for a lower."""


class ScorecardShares(NamedTuple):
    """By person."""

    outputs: Ints
    is_met: Ints
    """As from `DecisionCheck`."""
    members: Ints
    gains: Ints
    """Also by changeable column, setting and member."""
    reason_exists: Ints
    reason_columns: Ints


class ScorecardNotices(Task):
    shape: ScorecardShape
    rows: int = Field(ge=1, le=MAX_NOTICES_PER_PASS)
    alice: tuple[NonNegativeInt, ...] = Field(max_length=MAX_COLUMNS)
    bob: tuple[NonNegativeInt, ...] = Field(max_length=MAX_COLUMNS)
    """Each party's changeable columns."""

    def changeable(self, owner: Owner) -> tuple[int, ...]:
        return self.alice if owner == "alice" else self.bob

    def blank_inputs(self, owner: Owner) -> ScorecardInputs:
        widths = self.shape.widths(owner)
        changes = [zeros(self.rows * SETTINGS, widths[at]) for at in self.changeable(owner)]
        count = len(widths)
        return ScorecardInputs(
            zeros(self.rows, sum(widths)),
            changes,
            zeros(count, count + 1),
            zeros(self.rows, count),
            zeros(count),
        )

    def deal(self, engine: Engine) -> None:
        goals = ScorecardGoals(no_margins(self.shape.classes or 1), zeros(1))
        inputs = [*map(self.blank_inputs, BOTH)]
        self.run(engine, zeros(*self.shape.stored_shape), inputs, goals, zeros(self.rows))

    def run(
        self,
        engine: Engine,
        weights: Ints,
        inputs: list[ScorecardInputs],
        goals: ScorecardGoals,
        is_knocked_out: Ints,
    ) -> ScorecardShares:
        """`inputs` are Alice's and then Bob's. `is_knocked_out` is as for `DecisionCheck`."""
        engine.announce(self)
        (masked,), first = engine.mask(weights), 1
        by_column, gains = [], []
        for owner, own in zip(BOTH, inputs, strict=True):
            people, spans = engine.mask_own(owner, own.people), self.shape.spans(owner)
            own_weights, first = masked[first:], first + self.shape.inputs(owner)
            by_column += [engine.product(matmul, people[:, span], own_weights[span]) for span in spans]
            for at, changes in zip(self.changeable(owner), own.changes, strict=True):
                gains.append(engine.product(matmul, engine.mask_own(owner, changes), own_weights[spans[at]]))
        members = (weights[0] << FRACTION_BITS) + np.sum(by_column, axis=0)
        logits = members.sum(axis=1, keepdims=True)

        def decision() -> tuple[Ints, Ints]:
            outputs = class_weights(engine, engine.truncate(logits, STORED_BITS), self.shape.classes)
            return outputs, meets_goal(engine, outputs, goals.decision, is_knocked_out)

        def reasons() -> tuple[Ints, Ints]:
            points, must_rise = engine.together(
                lambda: _by_reason(engine, np.sum(by_column, axis=2).T, *inputs),
                lambda: engine.at_least_zero(goals.pivot - logits).share,
            )
            losses = points - 2 * engine.keep(must_rise, points)
            return _heaviest(engine, losses - _NEVER * np.concatenate([own.is_passed_over for own in inputs]))

        (outputs, is_met), (exists, columns) = engine.together(decision, reasons)
        by_setting = np.array(gains, np.int64).reshape(len(gains), self.rows, SETTINGS, members.shape[1])
        return ScorecardShares(outputs, is_met, members, by_setting.swapaxes(0, 1), exists, columns)


def _by_reason(engine: Engine, points: Ints, hers: ScorecardInputs, his: ScorecardInputs) -> Ints:
    """From points by person and column to points by person and reason, with `_LOSS_FRACTION_BITS`."""
    counts = len(hers.reason_weights), len(his.reason_weights)
    weights = zeros(sum(counts), sum(counts) + 2)
    weights[: counts[0], : counts[0] + 1] = hers.reason_weights
    weights[counts[0] :, counts[0] + 1 :] = his.reason_weights
    weighed, scores = engine.matmul(points, weights), [counts[0], -1]
    of_scores = engine.multiply(
        weighed[:, scores].repeat(counts, axis=1), np.hstack([hers.score_weights, his.score_weights])
    )
    return engine.truncate(np.delete(weighed, scores, axis=1) + of_scores, LOGIT_BITS - _LOSS_FRACTION_BITS)


def _heaviest(engine: Engine, losses: Ints) -> tuple[Ints, Ints]:
    """By person: whether each reason exists, and its column. The first always does."""
    one, padding = engine.constant(1), max(0, REASONS - losses.shape[1])
    losses = np.hstack([losses, engine.constant(np.full((len(losses), padding), -_NEVER))])
    ranks = leaders(OnShares(engine, _LOSS_BITS), -losses, REASONS)
    heaviest = engine.keep(ranks, np.broadcast_to(losses[:, None], ranks.shape)).sum(axis=2)
    is_heavy = engine.at_least_zero(LEAST_SHARE * heaviest[:, 1:] - heaviest[:, :1] - one, _LOSS_BITS + 4)
    columns = ranks @ np.arange(losses.shape[1])
    exists = np.column_stack([engine.constant(np.ones(len(losses), np.int64)), is_heavy.share])
    return exists, np.column_stack([columns[:, 0], engine.gate(is_heavy, columns[:, 1:])])
