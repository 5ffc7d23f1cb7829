"""The sums from which a model is validated. Each is over at least 30 people.

The people are sorted by their scores on shares, so AUC and KS are exact, ties included. For calibration,
neighbouring bins are merged on shares until each is large enough. Nothing is opened here.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES, MAX_IDS_PER_REQUEST
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.goal.shares.goal_inequalities import is_any
from scfe_joint.model.shares.softmax import maxima, reciprocals
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, zeros
from scfe_mpc.ranking.sorting import Sorted

FEWEST = 30
MOST_GROUPS = 12
MOST_PEOPLE = MAX_IDS_PER_REQUEST
"""In each cohort: those who are validated on, and for the drift, the held-out people beside them."""
LARGEST_ERROR = 2**7
"""In the outcome's standard deviations. Larger ones are clipped, so that sums of squares stay in range."""
EDGES = 20
"""Between the bins of the calibration."""
BASELINES = 2
"""The gain is over Alice's own model, and over any score that she has already."""
INFLUENCE_SHIFT = 22
_COUNT_BITS = (2 * MOST_PEOPLE).bit_length()


class Known(NamedTuple):
    """Alice's inputs. A model has one score, or with more than two classes, one for each."""

    groups: Ints
    """By (group, row): zeros and ones. The cohorts come first, and the other groups divide the first."""
    truth: Ints
    """By (score, row): whether the person is of that class, or their standardised number in fixed point."""
    is_good: Ints
    """Whether the true outcome is the one that her goal is after."""
    margins: Margins
    edges: Ints
    """By (place in the sorted order, edge): a one where a bin ends. People in no cohort sort first."""
    weights: Ints
    offsets: Ints
    """A person's influence on the gain is the sum of their placements among the other class (DeLong 1988),
    or their squared error, times `weights`, plus a baseline's offset, shifted right by `INFLUENCE_SHIFT`."""
    strata: Ints
    """By (class, row), for the first cohort. A number has one stratum."""
    deviations: Ints
    """For a number, the outcome's squared distance from its mean."""


class Sums(NamedTuple):
    """All zeros, if any group has some people but too few."""

    approved: Ints
    approved_and_good: Ints
    scores: Ints
    """Of the first score."""
    errors: Ints
    """For a number, the squared errors. These four are by group."""
    concordant: Ints
    """By (group, score): twice the pairs of a positive above a negative, plus the ties."""
    separation: Ints
    """For two classes, the first cohort's KS statistic times its pairs of a positive and a negative."""
    above: Ints
    """By (score, sum, edge): the count, score and truth in the first cohort, and the count in the last, of
    those above each edge, from the lowest up. It is zero where bins were merged."""
    influence: Ints
    """By (power, baseline, stratum): the sums of the influences, and of their squares."""
    influence_by_deviation: Ints


class MetricSums(Task):
    rows: int = Field(ge=FEWEST, le=2 * MOST_PEOPLE)
    classes: int = Field(ge=0, le=MAX_CLASSES)
    cohorts: int = Field(ge=1, le=2)
    has_groups: bool

    @property
    def scores(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def groups(self) -> int:
        return self.cohorts + MOST_GROUPS * self.has_groups

    def nothing_known(self) -> Known:
        """Bob's and the helper's shares of Alice's inputs."""
        rows = self.rows
        return Known(
            groups=zeros(self.groups, rows),
            truth=zeros(self.scores, rows),
            is_good=zeros(rows),
            margins=no_margins(self.classes or 1),
            edges=zeros(rows, EDGES),
            weights=zeros(self.scores, rows),
            offsets=zeros(BASELINES, rows),
            strata=zeros(self.classes or 1, rows),
            deviations=zeros(rows),
        )

    def sums_in(self, vector: Ints) -> Sums:
        """Takes apart the sum of both parties' results of `run`."""
        shapes = [*[(self.groups,)] * 4, (self.groups, self.scores), (1,), (self.scores, 4, 1 + EDGES)]
        shapes += [(2, BASELINES, self.classes or 1), (BASELINES,)]
        pieces = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
        return Sums._make(piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True))

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.classes or 1), self.nothing_known())

    def run(self, engine: Engine, outputs: Ints, known: Known) -> Ints:
        """From shares of the model's `outputs`, fresh shares of all the `Sums`, in one vector."""
        engine.announce(self)
        one, scores = engine.constant(1), self._scores(engine, outputs)
        is_missed = known.margins.missed_by(engine, outputs)
        is_met = one - is_any(engine, is_missed.sum(axis=1), is_missed.shape[1])
        errors = zeros(self.rows) if self.classes else _squares(engine, scores[0] - known.truth[0])
        facts = np.column_stack([is_met, engine.keep(is_met, known.is_good), scores[0], errors])

        order, negatives, positives = self._sorted(engine, scores, known)
        first, last = (negatives[at] + positives[at] for at in (0, self.cohorts - 1))
        truth = positives[0] * ONE if self.classes else order.words[2]
        binned = np.stack([first, *engine.keep(first, np.stack([order.words[0], truth])), last])
        ranked = np.concatenate([binned, positives[:1], negatives]) if self.classes else binned
        below, up_to = order.running_sums(ranked)
        concordant, separation, terms = zeros(self.groups, self.scores), zeros(1), errors[None]
        if self.classes:
            twice_below = (below + up_to)[len(binned) :]
            over_negatives = engine.keep(positives, twice_below[1:])
            concordant = over_negatives.sum(axis=2)
            terms = order.unsorted(over_negatives[0] + engine.keep(negatives[0], twice_below[0]))
        if self.classes == 2:
            separation = _separation(engine, up_to[len(binned) :, 0][:2])
        parts = (  # as in `Sums`
            *engine.matmul(known.groups, facts).T,
            concordant,
            separation,
            _merged_bins(engine, up_to[: len(binned)], known.edges),
            *_influence(engine, terms, known),
        )

        counts = known.groups.sum(axis=1) - engine.constant([[FEWEST], [1]])
        is_enough, is_some = engine.at_least_zero(counts, _COUNT_BITS).share
        is_some[: self.cohorts] = one
        is_allowed = one - is_any(engine, (is_some - is_enough).sum(keepdims=True), self.groups)
        return engine.multiply(np.concatenate(parts, axis=None), is_allowed)

    def _scores(self, engine: Engine, outputs: Ints) -> Ints:
        """By (score, row). Of two classes, it is the second's chance."""
        if not self.classes:
            return engine.clip(outputs.T, LARGEST_ERROR * ONE)
        scales = reciprocals(engine, outputs.sum(axis=1), self.classes)
        return engine.truncate(engine.multiply(outputs.T[-self.scores :], scales))

    def _sorted(self, engine: Engine, scores: Ints, known: Known) -> tuple[Sorted, Ints, Ints]:
        """The order, and in it, by (group, score, place), who is a negative and who a positive of a group.

        A person's group and class travel through the sorting as one number, which is far cheaper.
        """
        bits = FRACTION_BITS + (1 if self.classes else LARGEST_ERROR.bit_length() + 1)
        is_out = engine.constant(1) - known.groups[: self.cohorts].sum(axis=0)
        group = np.arange(self.groups) @ known.groups + self.groups * is_out
        tags = 2 * group + known.truth * bool(self.classes)
        words = np.stack([scores - (is_out << bits), tags, known.truth][: 2 if self.classes else 3])
        order = Sorted(engine, words, bits + 1)
        steps = engine.constant(np.arange(2 * self.groups + 1)[:, None, None])
        is_past = engine.at_least_zero(order.words[1] - steps, len(steps).bit_length()).share
        members = -np.diff(is_past, axis=0).reshape(self.groups, 2, self.scores, self.rows)
        members[0] += members[self.cohorts :].sum(axis=0)
        return order, members[:, 0], members[:, 1]


def _squares(engine: Engine, errors: Ints) -> Ints:
    (clipped,) = engine.mask(engine.clip(errors, LARGEST_ERROR * ONE))
    return engine.truncate(engine.product(np.multiply, clipped, clipped))


def _separation(engine: Engine, up_to: Ints) -> Ints:
    """`up_to` counts the positives and the negatives at or below each score."""
    of_positives, of_negatives = engine.multiply(up_to, up_to[::-1, -1:])
    gaps = np.append(of_positives - of_negatives, of_negatives - of_positives)
    return maxima(engine, gaps[None], [len(gaps)], 2 * _COUNT_BITS).reshape(1)


def _merged_bins(engine: Engine, up_to: Ints, edges: Ints) -> Ints:
    """From the top down, an edge is kept if it leaves enough of each cohort on both of its sides."""
    by_score = up_to.transpose(1, 0, 2)
    totals = by_score[..., -1]
    sums = totals[..., None] - engine.matmul(np.concatenate(by_score), edges).reshape(*totals.shape, EDGES)
    counts, kept, are_kept = sums[:, [0, 3]], zeros(len(totals), 2), []
    for edge in reversed(range(EDGES)):
        sides = np.hstack([counts[..., edge] - kept, totals[:, [0, 3]] - counts[..., edge]])
        is_enough = engine.at_least_zero(sides - engine.constant(FEWEST), _COUNT_BITS).share
        are_kept.append(engine.at_least_zero(is_enough.sum(axis=1) - engine.constant(4), 3).share)
        kept = kept + engine.keep(are_kept[-1][:, None], counts[..., edge] - kept)
    return np.dstack([totals, engine.keep(np.transpose(are_kept[::-1])[:, None], sums)])


def _influence(engine: Engine, terms: Ints, known: Known) -> tuple[Ints, Ints]:
    own = engine.truncate(engine.multiply(terms, known.weights).sum(axis=0) + known.offsets, INFLUENCE_SHIFT)
    squares, by_deviation = engine.multiply(own, own), engine.multiply(own, known.deviations)
    return engine.matmul(np.vstack([own, squares]), known.strata.T), by_deviation.sum(axis=1)
