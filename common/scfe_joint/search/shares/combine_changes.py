"""The search's second stage: every shortlisted move set of Alice's with every one of Bob's, step by step.

Each combination stops at the first step that is sure, or failing that, at the first that is central, or at
the last that meets the goal. One that holds the changes of another, which does as well, is out. One that
never meets the goal stops where it comes nearest. The best are the finalists. Nothing is opened, and no size
depends on a value.
"""

from functools import cached_property, partial

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CHANGES, MAX_K
from scfe_core.type_aliases import Ints
from scfe_joint.families.shares.scorer_by_family import Shape, partial_scores_of
from scfe_joint.goal.shares.goal_inequalities import (
    CENTRAL,
    MET,
    SURE,
    EncodedGoal,
    GoalDistance,
    blank_goal,
    is_any,
)
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS, PartialScores
from scfe_joint.search.shares.candidate_layout import (
    LOSS_BITS,
    STEPS,
    CandidateInputs,
    CandidateShape,
    MoveSets,
)
from scfe_joint.search.shares.finalists import (
    KEY_BITS,
    Finalists,
    Variants,
    idle_changes,
    score_variants,
    select_finalists,
)
from scfe_joint.search.shares.shortlist_changes import PROBES, Matches, shortlist
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine
from scfe_mpc.fixed_point import FRACTION_BITS, zeros

_TIER = 1 << (LOSS_BITS + 1)
_OUT = 4 * _TIER
_SPARE_FINALISTS = 8
_STEP_DISCOUNTS = np.array([23, 22, 21, 20])
"""By probed step. With a tenth or so off for each change, they keep effort that hardly helps out of the
nearest option."""
_NOWHERE = np.zeros(1, np.int64)


class CombinationSearch(Task):
    shape: Shape
    alice: CandidateShape
    bob: CandidateShape
    max_changes: int = Field(ge=1, le=MAX_CHANGES)
    widening: int = Field(ge=0, le=1024)
    k: int = Field(ge=1, le=MAX_K)

    @property
    def sets(self) -> tuple[MoveSets, MoveSets]:
        return self.alice.sets(self.max_changes), self.bob.sets(self.max_changes)

    @cached_property
    def matches(self) -> Matches:
        return Matches.of(*self.sets)

    def blank_inputs(self) -> list[CandidateInputs]:
        counts = (len(own.sizes) for own in self.sets)
        return [
            CandidateInputs(
                inputs=zeros(count, STEPS, self.shape.inputs(owner)),
                losses=zeros(count, STEPS),
                is_outlier=zeros(count, STEPS),
                is_usable=zeros(count),
                changes=zeros(count, own.columns),
                words=zeros(count, STEPS, own.columns),
                present=zeros(1, self.shape.inputs(owner)),
                is_knocked_out=zeros(1),
            )
            for owner, own, count in zip(BOTH, (self.alice, self.bob), counts, strict=True)
        ]

    def deal(self, engine: Engine) -> None:
        is_same, goal = zeros(self.matches.pairs.shape[1]), blank_goal(self.shape.classes)
        self.run(engine, zeros(*self.shape.stored_shape), self.blank_inputs(), is_same, goal)

    def run(
        self,
        engine: Engine,
        weights: Ints,
        candidates: list[CandidateInputs],
        is_same: Ints,
        goal: EncodedGoal,
    ) -> Finalists:
        engine.announce(self)
        model = partial_scores_of(engine, self.shape, weights)
        weighed = [
            model.weigh(owner, np.vstack([own.present, *own.inputs]))
            for owner, own in zip(BOTH, candidates, strict=True)
        ]
        as_they_are, weighed = [own[None, :1] for own in weighed], [own[1:] for own in weighed]
        (present,), alone = engine.together(
            lambda: model.join(as_they_are[0], as_they_are[1], _NOWHERE, _NOWHERE),
            lambda: each_alone(engine, model, *weighed),
        )
        alone = alone.reshape(-1, STEPS, *alone.shape[1:])
        distance = GoalDistance(engine, goal, self.widening, alone[0, 0])
        is_usable = np.concatenate([own.is_usable for own in candidates])
        is_outlier = np.vstack([own.is_outlier for own in candidates])
        chosen, is_usable = shortlist(engine, self.matches, distance, alone, is_usable, is_outlier, is_same)
        places, sets = sum(self.sets[0].quotas), len(self.sets[0].sizes)
        lists = (chosen[:places, :sets], chosen[places:, sets:])
        checked = (
            own._replace(is_usable=flags)
            for own, flags in zip(candidates, np.split(is_usable, [sets]), strict=True)
        )
        sides = zip(self.sets, checked, weighed, lists, strict=True)
        hers, his = engine.together(*(partial(_Side, engine, *parts) for parts in sides))

        sizes = np.add.outer(hers.sets.shortlisted_sizes, his.sets.shortlisted_sizes)
        first, second = np.nonzero((sizes > 0) & (sizes <= self.max_changes))
        rows = _combinations(engine, distance, model, hers, his, first, second, alone[0, 0])
        changes = np.hstack([hers.changes[first], his.changes[second]])
        winning, is_first = select_finalists(
            engine, rows[:, 0], changes, min(len(rows), self.k + _SPARE_FINALISTS)
        )
        picked = engine.pick(winning, np.column_stack([is_first, rows, changes]))
        is_first, keys, is_out, is_sure, is_central, helps, *at_step = picked[:, : 6 + STEPS].T
        variants = engine.together(
            lambda: hers.variants(winning, first, np.transpose(at_step)),
            lambda: his.variants(winning, second, np.transpose(at_step)),
        )
        logits, is_undone = score_variants(model, *variants)
        sums = np.vstack([logits.reshape(-1, *logits.shape[2:]), alone[0, :1], present]).sum(axis=1)
        idle, means, start_misses, is_last_resort = engine.together(
            lambda: idle_changes(engine, distance, logits, is_sure, is_undone),
            lambda: engine.truncate(sums, LOGIT_BITS - FRACTION_BITS),
            lambda: distance.misses(alone[0, :1]),
            lambda: engine.keep(is_first, helps + engine.constant(1) - is_out),
        )
        start_faults = np.sum(
            [(own.is_knocked_out[0], -own.is_usable[0], own.is_outlier[0, 0]) for own in candidates], axis=0
        )
        start_faults += engine.constant([0, 2, 0]) + np.pad(start_misses[:, SURE], (2, 0))
        return Finalists(
            keys=keys,
            faults=is_out + idle + engine.constant(1) - winning.sum(axis=1),
            is_sure=is_sure,
            is_central=is_central,
            is_last_resort=is_last_resort,
            changes=picked[:, 6 + STEPS :],
            words=np.hstack([variant.words for variant in variants]),
            logits=means[:-2].reshape(*logits.shape[:2], -1),
            is_undone=is_undone,
            person=means[-2],
            present=means[-1],
            start_faults=start_faults,
            start_words=np.concatenate([own.words[0, 0] for own in candidates]),
        )


class _Side:
    """One party's shortlist. A place that no set took is all zeros, and so unusable."""

    def __init__(
        self, engine: Engine, sets: MoveSets, own: CandidateInputs, weighed: Ints, chosen: Ints
    ) -> None:
        self._engine, self.sets, self.count = engine, sets, len(chosen)
        facts = np.column_stack(
            [
                own.is_usable,
                own.losses,
                own.is_outlier,
                own.changes,
                own.words.reshape(len(own.words), -1),
            ]
        )
        could_hold = sets.shortlisted_sizes[:, None] == sets.sizes
        with_parents, could_be_parent = _with_parents(sets, chosen), _with_parents(sets, could_hold) > 0
        picked, parts = engine.together(
            lambda: engine.pick(chosen, facts, could_hold),
            lambda: engine.pick(with_parents, weighed.reshape(len(sets.sizes), -1), could_be_parent),
        )
        ends = np.cumsum([1, STEPS, STEPS, own.changes.shape[1]])
        is_usable, self.losses, self.is_outlier, changes, words = np.hsplit(picked, ends)
        parts = parts.reshape(self.count, -1, STEPS, weighed.shape[1]).transpose(0, 2, 1, 3)
        self.parts_by_step = parts[:, :, 0].transpose(1, 0, 2)
        self._grids = np.dstack([own.reshape(self.count, STEPS, -1) for own in (parts, words)])
        """By (place, step): the partial scores whole and with each change undone, and the values."""
        self.is_unusable = engine.constant(1) - is_usable[:, 0]
        self.changes = changes

    def subsets(self) -> Ints:
        """Entry (i, j) is one if set j changes every column that set i does."""
        engine, one = self._engine, self._engine.constant(1)
        beyond = engine.pick(self.changes, (one - self.changes).T)
        return one - is_any(engine, beyond, max(1, self.changes.shape[1]))

    def variants(self, winning: Ints, place_of: Ints, at_step: Ints) -> Variants:
        """`winning` and `at_step` have a single one for each finalist. `place_of` is by combination."""
        places = winning @ np.eye(self.count, dtype=np.int64)[place_of]
        chosen = self._engine.keep(places[:, :, None], at_step[:, None]).reshape(len(places), -1)
        own = self._engine.pick(chosen, self._grids.reshape(self.count * STEPS, -1))
        largest, width = self.sets.parents.shape[1], self.parts_by_step.shape[-1]
        parts, words = np.hsplit(own, [(1 + largest) * width])
        is_undone = places @ (np.arange(largest) < self.sets.shortlisted_sizes[:, None])
        return Variants(parts.reshape(len(places), -1, width), is_undone, words)


def _with_parents(sets: MoveSets, chosen: Ints) -> Ints:
    """For each row, a row with its one at the same set, and a row for each of that set's parents."""
    sources = np.column_stack([np.arange(len(sets.sizes)), sets.parents])
    spread = zeros(len(chosen), sources.shape[1], len(sources))
    np.add.at(spread.T, (sources, np.arange(sources.shape[1])), chosen.T[:, None])
    return spread.reshape(-1, len(sources))


def each_alone(engine: Engine, model: PartialScores, hers: Ints, his: Ints) -> Ints:
    """The logits of each of a party's rows with the other's first row, which is the person as they are.

    They are by (row, member, logit), and Alice's rows come first.
    """
    of_hers, of_his = engine.together(
        lambda: model.join(hers[None], his[None, :1], np.arange(len(hers)), _NOWHERE.repeat(len(hers))),
        lambda: model.join(hers[None, :1], his[None], _NOWHERE.repeat(len(his)), np.arange(len(his))),
    )
    return np.vstack([of_hers[0], of_his[0]])


def _combinations(
    engine: Engine,
    distance: GoalDistance,
    model: PartialScores,
    hers: _Side,
    his: _Side,
    first: Ints,
    second: Ints,
    person: Ints,
) -> Ints:
    """For each: its key; whether it is out, is sure, is central, and helps though it falls short; and then a
    one at its step. `person` has the logits of the person as they are."""
    one = engine.constant(1)
    logits = model.join(hers.parts_by_step, his.parts_by_step, first, second)
    is_unusable = (hers.is_unusable[first] + his.is_unusable[second])[:, None]
    is_outlier = hers.is_outlier[first] + his.is_outlier[second]
    misses = distance.misses(logits).transpose(1, 2, 0) + is_unusable[:, None]
    # In the order of preference. An outlier is the last resort, and then the first one that meets the goal.
    usual = misses + is_outlier[:, None]
    misses = np.stack([usual[:, SURE], usual[:, CENTRAL], usual[:, MET, ::-1], misses[:, MET]], axis=1)
    is_missed = is_any(engine, misses, 255)
    is_reached = is_any(engine, np.cumsum(one - is_missed.reshape(len(first), -1), axis=1), 4 * STEPS)
    chosen = np.diff(is_reached, axis=1, prepend=0).reshape(misses.shape)
    at_step = chosen[:, 0] + chosen[:, 1] + chosen[:, 2, ::-1] + chosen[:, 3]
    tiers = is_reached.reshape(misses.shape)[:, [0, 1, 3], -1]

    sizes = hers.sets.shortlisted_sizes[first] + his.sets.shortlisted_sizes[second]
    faults = (is_unusable + is_outlier)[:, PROBES] + tiers[:, [MET]]
    is_out, losses, (gains, at_probe) = engine.together(
        lambda: _is_out(engine, hers, his, first, second, tiers),
        lambda: engine.keep(at_step, hers.losses[first] + his.losses[second]).sum(axis=1),
        lambda: _nearest(engine, distance, logits[PROBES].swapaxes(0, 1), person, faults, sizes),
    )
    at_step[:, PROBES] += at_probe
    keys = _OUT * is_out + _TIER * (one - tiers).sum(axis=1) + losses
    keys += (_TIER - 1) * (one - tiers[:, MET]) - gains  # so it follows all that meet the goal
    return np.column_stack([keys, is_out, tiers[:, SURE], tiers[:, CENTRAL], at_probe.sum(axis=1), at_step])


def _is_out(engine: Engine, hers: _Side, his: _Side, first: Ints, second: Ints, tiers: Ints) -> Ints:
    """Whether each combination misses the goal, or holds the changes of another that does as well."""
    one, grid = engine.constant(1), zeros(2, hers.count, his.count)
    grid[:, first, second] = tiers[:, [SURE, MET]].T
    her_subsets, his_subsets = engine.together(hers.subsets, his.subsets)
    across = engine.pick(grid.reshape(-1, his.count), his_subsets).reshape(grid.shape)
    within = engine.pick(her_subsets.T, np.hstack([*across])).reshape(hers.count, 2, his.count)
    sure_within, met_within = (within[first, :, second] - tiers[:, [SURE, MET]]).T
    as_good = sure_within + engine.keep(one - tiers[:, SURE], met_within)
    return is_any(engine, as_good + one - tiers[:, MET], 2 * len(first) + 1)


def _nearest(
    engine: Engine, distance: GoalDistance, logits: Ints, person: Ints, faults: Ints, sizes: Ints
) -> tuple[Ints, Ints]:
    """Each combination's greatest progress, discounted for its effort, and a one at that probed step.

    Both are zeros unless some step has no `faults`, helps by every member, and does not pass over the goal.
    `logits` is by (combination, step, member, logit).
    """
    one, members = engine.constant(1), logits.shape[-2]
    discounts = (MAX_CHANGES + 3 - sizes[:, None]) * _STEP_DISCOUNTS

    def open_steps() -> Ints:
        helps, margins = engine.together(
            lambda: distance.member_progress(logits - person), lambda: distance.mean_margins(logits)
        )
        is_wrong = engine.at_least_zero(np.dstack([-helps, margins])).share
        to_cross = (one - is_wrong[..., members:]).sum(axis=-1)
        counts = np.stack([faults + is_wrong[..., :members].sum(axis=-1), to_cross])
        is_faulty, is_short = is_any(engine, counts, 63)
        return engine.keep(one - is_faulty, is_short)

    def discounted_gains() -> Ints:
        return engine.truncate(distance.progress((logits - person).sum(axis=-2)) * discounts, LOGIT_BITS - 2)

    is_open, gains = engine.together(open_steps, discounted_gains)
    gains = engine.keep(is_open, gains)
    earlier = np.tri(len(PROBES), k=-1, dtype=np.int64)  # of equal steps, the first wins
    leads = gains[:, :, None] - gains[:, None] - engine.constant(earlier)
    losses = (one - engine.at_least_zero(leads, KEY_BITS).share).sum(axis=-1)
    at_probe = one - is_any(engine, losses + one - is_open, len(PROBES) + 1)
    return engine.keep(at_probe, gains).sum(axis=1), at_probe
