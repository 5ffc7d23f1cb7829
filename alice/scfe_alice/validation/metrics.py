"""A validation's figures, from Alice's own counts and the sums that were computed on shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest
from scipy.stats import t as student

from scfe_alice.validation.alice_inputs import AUC_INFLUENCE_BITS, R2_INFLUENCE_BITS, Counts, Sample
from scfe_alice.validation.result_types import Approvals, Bin, Figures, Group
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.data.drift.stability_index import stability_index
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.validation.shares.metric_sums import MetricSums, Sums
from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.fixed_point import ONE, from_fixed

_ROUNDING = 1e-4
"""Scores in fixed point can move a gain by about this much, and that must not count as a difference."""


@dataclass(frozen=True)
class Metrics:
    counts: Counts
    sums: Sums

    def overall(self, group_names: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
        """The fields of a `Validation` that are measured. `group_names` maps each group to its members."""
        task, own, sizes = self.counts.task, self.figures(0), self.counts.groups[0].classes
        if own.joint is None:
            raise ValueError("the first cohort has only one outcome")
        gains: dict[str, object] = {}
        for at, name in enumerate(["gain", "benchmark_gain"][: 1 + self.counts.has_benchmark]):
            gain = own.joint - (self.counts.groups[0].baselines[at] or 0)
            reach = _ROUNDING + (self._auc_margin(at) if task.classes else self._r2_margin(at, gain))
            gains |= {name: gain, f"{name}_interval": (gain - reach, gain + reach)}
        bins = [-np.diff(above[:, above[0] > 0], append=0) for above in self.sums.above]
        groups = self._groups(group_names)
        return dict(own) | {
            "metric": "auc" if task.classes else "r2",
            **gains,
            "gini": 2 * own.joint - 1 if task.classes == 2 else None,
            "ks": self.sums.separation[0] / (sizes[0] * sizes[1]) if task.classes == 2 else None,
            "calibration": dict(zip(self.counts.names, map(self._calibration, bins), strict=True)),
            "groups": groups,
            "approval_ratio": min((own.ratio for own in groups if own.ratio is not None), default=None),
            "held_out": self.figures(1) if task.cohorts > 1 else None,
            "score_drift": max(stability_index(b[3], b[0]) for b in bins) if task.cohorts > 1 else None,
        }

    def figures(self, group: int) -> Figures:
        own, sums = self.counts.groups[group], self.sums
        approved, count = int(sums.approved[group]), own.people
        bad_approved = approved - int(sums.approved_and_good[group])
        approvals = Approvals(
            rate=approved / count,
            bad_rate=1 - own.good / count,
            bad_among_approved=bad_approved / approved if approved else None,
            bad_among_declined=(count - own.good - bad_approved) / (count - approved)
            if approved < count
            else None,
        )
        return Figures(
            people=count,
            joint=None if own.baselines[0] is None else self._joint_score(group),
            alice_alone=own.baselines[0],
            benchmark=own.baselines[1] if self.counts.has_benchmark else None,
            mean_prediction=self._in_units(sums.scores[group] / count)
            if self.counts.task.scores == 1
            else None,
            approvals=approvals if self.counts.has_goal else None,
        )

    def _joint_score(self, group: int) -> float:
        """R², or each class's AUC against the rest, weighted by the classes' sizes."""
        own, task = self.counts.groups[group], self.counts.task
        if not task.classes:
            return float(1 - self.sums.errors[group] / ONE / own.people / own.variance)
        positives = np.array(own.classes[-task.scores :])
        aucs = self.sums.concordant[group] / (2 * positives * (own.people - positives)).clip(1)
        return float(np.average(aucs, weights=positives))

    def _groups(self, names: Mapping[str, tuple[str, ...]]) -> list[Group]:
        figures = {name: self.figures(at) for at, name in enumerate(names, self.counts.task.cohorts)}
        highest = max((own.approvals.rate for own in figures.values() if own.approvals), default=0)
        return [
            Group(
                name=name,
                members=names[name],
                ratio=own.approvals.rate / highest if own.approvals and highest else None,
                **dict(own),
            )
            for name, own in figures.items()
        ]

    def _auc_margin(self, baseline: int) -> float:
        """By DeLong's variance, to which each class adds its part."""
        sizes = np.array(self.counts.groups[0].classes)
        sums, squares = (
            self.sums.influence[:, baseline, sizes > 0].T / 2.0 ** (AUC_INFLUENCE_BITS * np.array([1, 2]))
        ).T
        sizes = sizes[sizes > 0]
        parts = np.maximum(squares - sums**2 / sizes, 0) * sizes / np.maximum(sizes - 1, 1) / sizes.sum() ** 2
        if len(sizes) == 2:
            # The few people of a rare class can agree by luck, and the plain interval then covers only four
            # times in five. So they count as no less varied than the people of the other class.
            parts = np.maximum(parts, parts[sizes.argmax()] * sizes.max() / sizes)
        return float(student.ppf(0.975, sizes.sum() - len(sizes)) * np.sqrt(parts.sum()))

    def _r2_margin(self, baseline: int, gain: float) -> float:
        """By the delta method."""
        count, unit = self.counts.groups[0].people, 2 * R2_INFLUENCE_BITS
        squares, by_deviation = from_fixed(
            np.append(self.sums.influence[1, baseline], self.sums.influence_by_deviation[baseline]), unit
        )
        spread = max(squares - 2 * gain * by_deviation + gain**2 * count * self.counts.kurtosis, 0)
        return float(student.ppf(0.975, count - 1) * np.sqrt(spread / (count * (count - 1))))

    def _calibration(self, bins: Ints) -> list[Bin]:
        """The interval is Wilson's for a share. For a number, it assumes the same error in every bin."""
        found, error = (
            [],
            np.sqrt(self.sums.errors[0] / ONE / self.counts.groups[0].people) * self.counts.scale,
        )
        for size, score, truth, _ in bins.T.tolist():
            observed, reach = self._in_units(truth / size), 1.96 * error / np.sqrt(size)
            interval = observed - reach, observed + reach
            if self.counts.task.classes:
                interval = tuple(binomtest(truth // ONE, size).proportion_ci(method="wilson"))
            found.append(
                Bin(people=size, predicted=self._in_units(score / size), observed=observed, interval=interval)
            )
        return found

    def _in_units(self, score: float) -> float:
        return self.counts.centre + self.counts.scale * score / ONE


def measured_in_clear(outcome: Outcome, outcomes: Floats, joint: Ints, alone: Ints) -> dict[str, Any]:
    """What `validate` would find for these outputs of the joint model and of Alice's own."""
    task = MetricSums(rows=len(outcomes), classes=len(outcome.classes), cohorts=1, has_groups=False)
    sample = Sample(task, outcome, outcomes, alone, np.ones((1, task.rows), bool), None)
    return Metrics(sample.counts(), task.sums_in(task.run(ClearEngine(), joint, sample.known()))).overall({})
