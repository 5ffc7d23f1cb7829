"""The goal as the search sees it: linear inequalities on the logits, and how well a candidate meets them.

A candidate is sure when it meets them even under every member, with the members' spread widened. They
share most of their rows, so they differ less than models trained anew do, as in a jackknife.
"""

from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.model.shares.logits_to_outputs import logit_count
from scfe_mpc.engine_interface import Engine, Masked
from scfe_mpc.fixed_point import matmul, zeros

WIDENING_UNIT = 4
"""The widening is counted in quarters."""
_SCRUTINY = 1.6
"""With less, columns of noise get into options. With more, real but small effects stay out."""
SURE, CENTRAL, MET = range(3)


class EncodedGoal(NamedTuple):
    """Shares of Alice's goal. An inequality is met where `logits @ normals + offsets` is not negative."""

    normals: Ints
    offsets: Ints
    """A row each for sure, for central, and for just met. A central candidate leaves the room of a sure one
    by the members' mean, and lies in the middle half of a two-sided goal."""
    near_normals: Ints
    """Those on the side where the person stands. Their sum is the direction of progress."""
    near_offsets: Ints
    """For sure."""
    is_relative: Ints
    """Whether the goal moves with the prediction. Doubt that the two have in common then cancels."""
    shown: Ints
    """Picks the output that the goal is about, with the sign of progress."""
    margins: Margins
    """The goal exactly, on the outputs. The inequalities only guide the search."""

    @property
    def direction(self) -> Ints:
        """A column of weights on the logits, whose sum grows towards the goal."""
        return np.asarray(self.near_normals.sum(axis=1, keepdims=True))

    @property
    def words(self) -> Ints:
        return np.concatenate([*self[:-1], *self.margins], axis=None)

    def filled(self, words: Ints) -> "EncodedGoal":
        """A goal of the same sizes, from its `words`."""
        blanks = [*self[:-1], *self.margins]
        pieces = np.split(words, np.cumsum([np.size(blank) for blank in blanks[:-1]]))
        parts = [piece.reshape(np.shape(blank)) for piece, blank in zip(pieces, blanks, strict=True)]
        return EncodedGoal._make([*parts[:-2], Margins(*parts[-2:])])


def blank_goal(classes: int) -> EncodedGoal:
    """The sizes depend on the model alone, so they do not tell the form of the goal."""
    logits, outputs = logit_count(classes), classes or 1
    count = max(2, logits)
    return EncodedGoal(
        normals=zeros(logits, count),
        offsets=zeros(3, count),
        near_normals=zeros(logits, count - 1),
        near_offsets=zeros(count - 1),
        is_relative=zeros(1),
        shown=zeros(outputs),
        margins=no_margins(outputs),
    )


class GoalDistance:
    """Logits are by (..., member, logit). A margin is missed if it is negative."""

    def __init__(self, engine: Engine, goal: EncodedGoal, widening: int, person: Ints) -> None:
        self._engine, self._goal, self._widening = engine, goal, widening
        self._normals, self._near_normals, self._direction, is_relative, doubt = engine.mask(
            goal.normals,
            goal.near_normals,
            goal.direction,
            goal.is_relative,
            self._widened(person) - self._mean(person),
        )
        self._common_doubt = engine.product(np.multiply, is_relative, doubt)

    def near_margins(self, logits: Ints) -> Ints:
        """By which the inequalities on the person's side are surely met."""
        margins = self._leads(self._widened(logits) - self._common_doubt, self._near_normals)
        return np.asarray(margins + WIDENING_UNIT * self._goal.near_offsets).reshape(*logits.shape[:-2], -1)

    def mean_margins(self, logits: Ints) -> Ints:
        """`near_margins` for the model as a whole."""
        margins = self._leads(self._mean(logits), self._near_normals)[..., 0, :]
        return np.asarray(margins + WIDENING_UNIT * self._goal.near_offsets)

    def progress(self, logits: Ints) -> Ints:
        """Grows towards the goal. It is linear, and needs no axis of members."""
        return self._leads(logits, self._direction)[..., 0]

    def member_progress(self, differences: Ints, times: float = 1) -> Ints:
        """How much a change helps by each member, with their spread widened."""
        return self.progress(self._widened(differences, times))

    def doubters(self, differences: Ints) -> Ints:
        """How many members deny that a change helps, with their spread widened further: a
        search tries many changes, so some agree by luck."""
        engine, helps = self._engine, self.member_progress(differences, _SCRUTINY)
        return np.asarray(engine.at_least_zero(-helps).share.sum(axis=-1))

    def misses(self, logits: Ints) -> Ints:
        """By (..., tier): how many margins are missed."""
        engine, members = self._engine, logits.shape[-2]
        points = np.concatenate([self._widened(logits) - self._common_doubt, self._mean(logits)], axis=-2)
        leads = self._leads(points, self._normals)
        tiers = [*[SURE] * members, CENTRAL, MET]
        margins = (
            leads[..., [*range(members), members, members], :] + WIDENING_UNIT * self._goal.offsets[tiers]
        )
        missed = (engine.constant(1) - engine.at_least_zero(margins).share).sum(axis=-1)
        return np.asarray(np.add.reduceat(missed, [0, members, members + 1], axis=-1))

    def _leads(self, logits: Ints, normals: Masked) -> Ints:
        (rows,) = self._engine.mask(logits.reshape(-1, logits.shape[-1]))
        return self._engine.product(matmul, rows, normals).reshape(*logits.shape[:-1], -1)

    def _mean(self, logits: Ints) -> Ints:
        return np.asarray(WIDENING_UNIT * logits.sum(axis=-2, keepdims=True))

    def _widened(self, logits: Ints, times: float = 1) -> Ints:
        total, widening = logits.sum(axis=-2, keepdims=True), round(times * self._widening)
        return np.asarray(WIDENING_UNIT * total + widening * (logits.shape[-2] * logits - total))


def is_any(engine: Engine, counts: Ints, most: int) -> Ints:
    """Ones where a count, which is `most` or less, is not zero."""
    return engine.at_least_zero(counts - engine.constant(1), most.bit_length()).share


def are_negative(engine: Engine, *values: Ints) -> list[Ints]:
    """Ones where they are, for arrays of any shapes, by one comparison."""
    flags = engine.constant(1) - engine.at_least_zero(np.concatenate(values, axis=None)).share
    parts = np.split(flags, np.cumsum([own.size for own in values[:-1]], dtype=np.int64))
    return [part.reshape(own.shape) for part, own in zip(parts, values, strict=True)]
