"""All that a scorecard's notices need on shares, for many people at once: their reasons, and the gains.

A column's points are already measured against the average applicant, so the reasons are a ranking of them.
That is the first method in the commentary on Regulation B, 12 CFR 1002.9(b)(2), comment 5.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt

from scfe_core.limits import MAX_COLUMNS, MAX_NOTICES_PER_PASS
from scfe_core.type_aliases import Ints
from scfe_joint.families.scorecard.shares.points import ScorecardShape
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.model.shares.partial_scores import LOGIT_BITS
from scfe_joint.notice.shares.reason_codes import LEAST_SHARE, REASONS
from scfe_mpc.engine import BOTH, Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul, zeros
from scfe_mpc.task import Task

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


class ReasonGoal(NamedTuple):
    """Alice's input: in which direction the logit must move."""

    margins: Margins
    signs: Ints
    """For a person who is not above the goal, and for one who is."""


def blank_reason_goal(classes: int) -> ReasonGoal:
    return ReasonGoal(no_margins(classes or 1), zeros(2))


class ScorecardShares(NamedTuple):
    """By person."""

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
        classes, inputs = self.shape.classes, [*map(self.blank_inputs, BOTH)]
        outputs = zeros(self.rows, classes or 1)
        self.run(engine, zeros(*self.shape.stored_shape), inputs, outputs, blank_reason_goal(classes))

    def run(
        self, engine: Engine, weights: Ints, inputs: list[ScorecardInputs], outputs: Ints, goal: ReasonGoal
    ) -> ScorecardShares:
        """`inputs` are Alice's and then Bob's, and `outputs` are the model's for these people."""
        engine.announce(self)
        (masked,), first = engine.mask(weights), 1
        members, gains = np.tile(weights[0] << FRACTION_BITS, (self.rows, 1)), []
        by_column = [zeros(self.rows, 0)]
        for owner, own in zip(BOTH, inputs, strict=True):
            people, spans = engine.mask_own(owner, own.people), self.shape.spans(owner)
            own_weights, first = masked[first:], first + self.shape.inputs(owner)
            for span in spans:
                points = engine.product(matmul, people[:, span], own_weights[span])
                members += points
                by_column.append(points.sum(axis=1, keepdims=True))
            for at, changes in zip(self.changeable(owner), own.changes, strict=True):
                gains.append(engine.product(matmul, engine.mask_own(owner, changes), own_weights[spans[at]]))
        shape = len(gains), self.rows, SETTINGS, weights.shape[1]
        hers, his = (own.reason_weights for own in inputs)
        reason_weights = np.block(
            [[hers, zeros(len(hers), len(his) + 1)], [zeros(len(his), len(hers) + 1), his]]
        )
        by_reason, scores = engine.matmul(np.hstack(by_column), reason_weights), [len(hers), -1]
        by_reason = np.delete(by_reason, scores, axis=1) + engine.multiply(
            by_reason[:, scores].repeat([len(hers), len(his)], axis=1),
            np.hstack([own.score_weights for own in inputs]),
        )
        is_above = goal.margins.missed_by(engine, outputs)[:, 1:2]
        signs = goal.signs[0] + engine.keep(is_above, np.diff(goal.signs)[None])
        losses = engine.truncate(engine.multiply(-signs, by_reason), LOGIT_BITS - _LOSS_FRACTION_BITS)
        losses = losses - _NEVER * np.concatenate([own.is_passed_over for own in inputs])
        return ScorecardShares(
            members, np.array(gains, np.int64).reshape(shape).swapaxes(0, 1), *_heaviest(engine, losses)
        )


def _heaviest(engine: Engine, losses: Ints) -> tuple[Ints, Ints]:
    """By person: whether each reason exists, and its column. The first always does."""
    one, padding = engine.constant(1), max(0, REASONS - losses.shape[1])
    losses = np.hstack([losses, engine.constant(np.full((len(losses), padding), -_NEVER))])
    count = losses.shape[1]
    earlier, later = np.triu_indices(count, 1)
    leads = zeros(len(losses), count, count)
    leads[:, earlier, later] = engine.at_least_zero(losses[:, earlier] - losses[:, later], _LOSS_BITS).share
    places = leads.sum(axis=1) + engine.constant(np.arange(count)[::-1]) - leads.sum(axis=2)
    steps = engine.constant(1 + np.arange(REASONS)[:, None])
    is_within = one - engine.at_least_zero(places[:, None] - steps, count.bit_length()).share
    ranks = np.diff(is_within, axis=1, prepend=0)
    heaviest = engine.keep(ranks, np.broadcast_to(losses[:, None], ranks.shape)).sum(axis=2)
    is_heavy = engine.at_least_zero(LEAST_SHARE * heaviest[:, 1:] - heaviest[:, :1] - one, _LOSS_BITS + 4)
    columns = ranks @ np.arange(count)
    exists = np.column_stack([engine.constant(np.ones(len(losses), np.int64)), is_heavy.share])
    return exists, np.column_stack([columns[:, 0], engine.gate(is_heavy, columns[:, 1:])])
