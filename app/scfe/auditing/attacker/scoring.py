"""Turns an attacker's guesses into scores with bootstrap intervals."""

from functools import lru_cache

import numpy as np
from scipy.stats import mannwhitneyu

from scfe.auditing.result_types import Attack, Estimate, Figure
from scfe_core.statistics.bootstrap import interval, resampled
from scfe_core.type_aliases import Bools, Floats, Ints

_RESAMPLES = 1000


def squared_errors(truth: Floats, guesses: Floats) -> Floats:
    return np.asarray(np.square(truth - guesses).sum(axis=1))


def figures_of(
    attack: Attack, truth: Floats, errors: Floats, baseline: Floats, is_member: Bools
) -> list[Figure]:
    """One figure, or none if the members or the held-out people leave nothing to guess.

    `errors` and `baseline` hold each person's squared error, which is NaN for someone who is not scored.
    """
    members, control = (group & ~np.isnan(errors) for group in (is_member, ~is_member))
    if not all(group.any() and np.ptp(truth[group], axis=0).any() for group in (members, control)):
        return []

    def r2(errors: Floats, group: Bools) -> Floats:
        people, spread = resamples(group.sum()), squared_errors(truth[group], truth[group].mean(axis=0))
        return np.asarray(1 - errors[group][people].sum(axis=1) / spread[people].sum(axis=1))

    score, without = r2(errors, members), r2(baseline, members)
    scores = {"score": score, "baseline": without, "gain": score - without, "control": r2(errors, control)}
    return [Figure(**dict(attack), **{name: estimate(values) for name, values in scores.items()})]


def membership_aucs(members: Floats, held_out: Floats) -> dict[str, Estimate]:
    """The fields of a `MembershipTest`, from numbers that should be smaller for the members."""
    return {"auc": _auc(members, held_out), "control": _auc(held_out[::2], held_out[1::2])}


@lru_cache(4)  # hundreds of figures concern the same two groups of people
def resamples(count: int, seed: int = 0) -> Ints:
    """The people as they are, and then bootstrap samples of them."""
    return np.array(list(resampled([np.arange(count)], _RESAMPLES, np.random.default_rng(seed))))


def estimate(values: Floats) -> Estimate:
    """`values` has a statistic for each of `resamples`."""
    low, high = interval(values)
    return Estimate(value=round(values[0], 4), low=round(low, 4), high=round(high, 4))


def _auc(these: Floats, those: Floats) -> Estimate:
    """The chance that one of these is smaller than one of those. A tie counts half."""
    pairs = these[resamples(len(these))], those[resamples(len(those), seed=1)]
    return estimate(1 - mannwhitneyu(*pairs, axis=1, method="asymptotic").statistic / len(these) / len(those))
