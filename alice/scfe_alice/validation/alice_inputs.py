"""What Alice knows of the people in a validation: her inputs to the sums, and her own figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from scfe_alice.goal.parsing import Target
from scfe_core.statistics.auc import weighted_auc
from scfe_core.type_aliases import Bools, Floats, Ints, Record
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.validation.shares.metric_sums import EDGES, INFLUENCE_SHIFT, LARGEST_ERROR, Known, MetricSums
from scfe_mpc.fixed_point import FRACTION_BITS, from_fixed, to_fixed

AUC_INFLUENCE_BITS, R2_INFLUENCE_BITS = 14, 10
_LEAST_VARIANCE = 2**-12


class GroupCounts(Record):
    people: int
    good: int
    """Those whose outcome is the one that the goal is after."""
    classes: tuple[int, ...]
    variance: float
    """Of a standardised number."""
    baselines: tuple[float | None, ...]
    """The scores of Alice's own model and of the benchmark. None where all have the same outcome."""


class Counts(Record):
    """With the sums from the shares, these give every figure. They hold nothing about one person."""

    task: MetricSums
    names: tuple[str, ...]
    """What each score is about: a class, or the outcome."""
    centre: float
    scale: float
    has_goal: bool
    has_benchmark: bool
    groups: tuple[GroupCounts, ...]
    kurtosis: float
    """Of a number, in the first cohort."""


@dataclass(frozen=True)
class Sample:
    """A row for each person. Whoever has no outcome is in no group."""

    task: MetricSums
    outcome: Outcome
    outcomes: Floats
    alone: Ints
    """Her own model's outputs."""
    groups: Bools
    target: Target | None
    benchmark: Floats | None = None
    """A score that she has already, in any unit and direction. Without one, her own model stands in."""

    def counts(self) -> Counts:
        outcome, first = self.outcome, self.groups[0]
        return Counts(
            task=self.task,
            names=outcome.classes[-self.task.scores :] or (outcome.column.name,),
            centre=outcome.centre,
            scale=outcome.scale,
            has_goal=self.target is not None,
            has_benchmark=self.benchmark is not None,
            groups=tuple(map(self._group_counts, self.groups)),
            kurtosis=np.mean(self._deviations[first] ** 2),
        )

    def known(self) -> Known:
        blank, first = self.task.nothing_known(), self.groups[0]
        blank.groups[: len(self.groups)] = self.groups
        people = self.groups[: self.task.cohorts].sum()
        places = self.task.rows - people + np.arange(1, EDGES + 1) * people // (EDGES + 1)
        blank.edges[places - 1, np.arange(EDGES)] = 1
        known = blank._replace(
            is_good=self._is_good.astype(np.int64),
            margins=self.target.margins if self.target else blank.margins,
        )
        if self.outcome.classes:
            (weights, _), offsets = zip(*map(self._auc_influence, self._baselines), strict=True)
            return known._replace(
                truth=self._is_of_class[-self.task.scores :].astype(np.int64),
                weights=to_fixed(weights, INFLUENCE_SHIFT + AUC_INFLUENCE_BITS),
                offsets=to_fixed(offsets, INFLUENCE_SHIFT + AUC_INFLUENCE_BITS),
                strata=(self._is_of_class & first).astype(np.int64),
            )
        weights = first / max(self._standardised[first].var(), _LEAST_VARIANCE)
        return known._replace(
            truth=to_fixed(self._standardised[None]),
            weights=to_fixed(-weights[None], INFLUENCE_SHIFT + R2_INFLUENCE_BITS - FRACTION_BITS),
            offsets=to_fixed(weights * self._squared_errors, INFLUENCE_SHIFT + R2_INFLUENCE_BITS),
            strata=first[None].astype(np.int64),
            deviations=to_fixed(self._deviations, R2_INFLUENCE_BITS),
        )

    def _auc_influence(self, baseline: Floats) -> tuple[Floats, Floats]:
        """A person's placement is twice the number of the other class below them. Their influence on an AUC
        is in proportion to it, up to a constant for each class, which the variance does not see."""
        first, scores = np.flatnonzero(self.groups[0]), self.task.scores
        weights, offsets = np.zeros((scores, self.task.rows)), np.zeros(self.task.rows)
        chances = baseline[first].T[-scores:]
        for at, is_positive in enumerate(self._is_of_class[-scores:, first]):
            if (positives := is_positive.sum()) in (0, len(first)):
                continue
            share = positives / len(first) if scores > 1 else 1
            weight = share * len(first) / (2 * positives * (len(first) - positives))
            weights[at, first] = np.where(is_positive, weight, -weight)
            placements = 2 * rankdata(chances[at])
            for side in (is_positive, ~is_positive):
                placements[side] -= 2 * rankdata(chances[at, side])
            offsets[first] -= weights[at, first] * placements
        return weights, offsets

    def _group_counts(self, members: Bools) -> GroupCounts:
        variance, scores = self._standardised[members].var(), list[float | None]((None, None))
        if self.outcome.classes:
            scores = [weighted_auc(self.outcomes[members], own[members]) for own in self._baselines]
        elif variance > _LEAST_VARIANCE:
            scores = (1 - self._squared_errors[:, members].mean(axis=1) / variance).tolist()
        return GroupCounts(
            people=members.sum(),
            good=self._is_good[members].sum(),
            classes=self._is_of_class[:, members].sum(axis=1).tolist(),
            variance=variance,
            baselines=scores,
        )

    @cached_property
    def _is_of_class(self) -> Bools:
        return np.asarray(self.outcomes == np.arange(len(self.outcome.classes))[:, None])

    @cached_property
    def _standardised(self) -> Floats:
        values = np.nan_to_num((self.outcomes - self.outcome.centre) / self.outcome.scale)
        return np.asarray(np.clip(values, -LARGEST_ERROR, LARGEST_ERROR))

    @cached_property
    def _deviations(self) -> Floats:
        own = self._standardised[self.groups[0]]
        return np.asarray(
            self.groups[0] * (self._standardised - own.mean()) ** 2 / max(own.var(), _LEAST_VARIANCE)
        )

    @cached_property
    def _baselines(self) -> list[Floats]:
        """Each has a column for each class, or one for a standardised number."""
        alone = self.outcome.numbers(self.alone) if self.outcome.classes else from_fixed(self.alone)
        if self.benchmark is None:
            return [alone, alone]
        # The best straight line through the benchmark gives it a direction, and the outcome's unit.
        first, is_classes = self.groups[0], bool(self.outcome.classes)
        score, truth = (
            (rankdata(self.benchmark), self._is_of_class.T)
            if is_classes
            else (self.benchmark, self._standardised[:, None])
        )
        line = np.column_stack([np.ones(len(score)), (score - score[first].mean()) / score[first].std()])
        return [alone, line @ np.linalg.lstsq(line[first], truth[first])[0]]

    @cached_property
    def _squared_errors(self) -> Floats:
        errors = np.hstack(self._baselines).T - self._standardised
        return np.clip(errors, -LARGEST_ERROR, LARGEST_ERROR) ** 2

    @cached_property
    def _is_good(self) -> Bools:
        target = self.target
        if target is None:
            return np.zeros(self.task.rows, bool)
        if target.code is None:
            return target.promising(self.outcomes, must_fall=True) & target.promising(
                self.outcomes, must_fall=False
            )
        return target.promising(self.outcomes, must_fall=target.only_falls)
