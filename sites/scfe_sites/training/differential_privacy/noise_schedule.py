"""What a plan means for one site: the steps of each round, and the noise that fits its epsilon.

With an epsilon, `rows` is the site's noisy count throughout: the schedule shows in all that the site sends.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, sqrt

from scfe_sites.config import Plan
from scfe_sites.training.differential_privacy.accounting import Charge, calibrate
from scfe_sites.training.networks import STAGES, Stage


@dataclass(frozen=True)
class Pace:
    steps: int
    batch_size: int
    learning_rate: float


@dataclass(frozen=True)
class Privacy:
    noise_multiplier: float
    clip_norm: float
    sample_rate: float


@dataclass(frozen=True)
class _Stage:
    rounds: int
    steps: int
    batch_size: int
    learning_rate: float


_PLAIN: Mapping[Stage, _Stage] = {
    "model": _Stage(40, 20, 128, 0.005),
    "surrogate": _Stage(20, 10, 128, 0.003),
    "explainer": _Stage(15, 10, 48, 0.002),
}
# Noise is added once a step, so privacy favours few large batches.
_PRIVATE: Mapping[Stage, _Stage] = {
    "model": _Stage(20, 4, 256, 0.06),
    "surrogate": _Stage(15, 4, 256, 0.02),
    "explainer": _Stage(10, 3, 256, 0.004),
}
_CLIP_NORM: Mapping[Stage, float] = {"model": 5.0, "surrogate": 4.0, "explainer": 0.05}
_SHARE: Mapping[Stage, float] = {"model": 0.4, "surrogate": 0.2, "explainer": 0.15}
"""Each stage's part of the Rényi divergence that the row count leaves. The statistics have the rest."""
_STATISTICS_SHARE = 1 - sum(_SHARE.values())
_COUNT_SHARE = 0.02


def _settings(plan: Plan, stage: Stage) -> _Stage:
    defaults = _PLAIN if plan.epsilon is None else _PRIVATE
    return replace(defaults[stage], **getattr(plan, stage).model_dump(exclude_none=True))


def rounds_of(plan: Plan, stage: Stage) -> int:
    return _settings(plan, stage).rounds


def pace_of(plan: Plan, stage: Stage, round_number: int, rows: int) -> Pace:
    """The learning rate falls in a straight line over the rounds."""
    settings = _settings(plan, stage)
    steps, batch_size = settings.steps, min(settings.batch_size, rows)
    if stage == "model" and plan.epsilon is None and plan.model.steps is None:
        steps = min(steps, ceil(rows / batch_size))  # more than one pass a round overfits a small site
    return Pace(steps, batch_size, settings.learning_rate * (1 - round_number / settings.rounds))


@dataclass(frozen=True)
class Costs:
    """The charges of a private run at one site."""

    plan: Plan
    count: Charge
    per_round: Mapping[Stage, Charge]
    statistics: Charge

    @property
    def charges(self) -> list[Charge]:
        rounds = (c for stage, c in self.per_round.items() for _ in range(rounds_of(self.plan, stage)))
        return [self.count, *rounds, self.statistics]

    def privacy(self, stage: Stage) -> Privacy:
        charge = self.per_round[stage]
        return Privacy(charge.noise_multiplier, _CLIP_NORM[stage], charge.sample_rate)


def _on_all_rows(noise_multiplier: float) -> Charge:
    return Charge(noise_multiplier=noise_multiplier, sample_rate=1, steps=1)


def costs_of(plan: Plan, rows: int) -> Costs | None:
    """The least noise with which the count, all rounds and the statistics stay within the epsilon.

    The count comes first, so its charge depends on the plan alone.
    """
    if plan.epsilon is None:
        return None
    alone = calibrate(lambda scale: [_on_all_rows(scale)], plan.epsilon, plan.delta)
    count = _on_all_rows(alone / sqrt(_COUNT_SHARE))

    def costs_at(scale: float) -> Costs:
        per_round = {}
        for stage in STAGES:
            pace = pace_of(plan, stage, 0, rows)
            rate, steps = pace.batch_size / rows, pace.steps * rounds_of(plan, stage)
            # Rényi divergence is near steps * (rate / noise)^2, so this shares it out as wanted.
            noise = scale * rate * sqrt(steps / _SHARE[stage])
            per_round[stage] = Charge(noise_multiplier=noise, sample_rate=rate, steps=pace.steps)
        return Costs(plan, count, per_round, _on_all_rows(scale / sqrt(_STATISTICS_SHARE)))

    return costs_at(calibrate(lambda scale: costs_at(scale).charges, plan.epsilon, plan.delta))
