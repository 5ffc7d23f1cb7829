"""Measures by simulation how often `validate` and `drift` are right. It runs the clear twin of the shares.

python scripts/simulate_statistics.py [RUNS]
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from scfe_alice.validation.metrics import measured_in_clear
from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.data.drift.stability_index import bin_counts, stability_index
from scfe_joint.model.outcome_encoding import Outcome
from scfe_mpc.fixed_point import to_fixed

OUTCOME = Outcome(column=Column(name="y", kind="category", categories=("no", "yes")))
MODELS = {
    "Bob helps": (1.0, 1.0),
    "Bob helps much": (3.0, 3.0),
    "Bob adds noise": (0.0, 0.3),
    "identical scores": (0.0, 0.0),
}
"""The weight of Bob's column in the truth, and in the joint model."""


def people(rng: np.random.Generator, count: int, rate: float, weights: tuple[float, float]) -> list[Floats]:
    """The outcomes, of which `rate` are positive, and the joint model's chances and Alice's own."""
    outcomes = np.arange(count) < round(rate * count)
    hers, his = rng.normal(size=(2, count)) + np.outer([1.2, weights[0]], outcomes - 0.5)
    logits = np.log(rate / (1 - rate)) + 1.2 * hers
    return [outcomes.astype(float), expit(logits + weights[1] * his), expit(logits)]


def validated(outcomes: Floats, joint: Floats, alone: Floats) -> dict[str, Any]:
    def outputs(chances: Floats) -> Ints:
        both = np.column_stack([1 - chances, chances])
        return to_fixed(both / both.max(axis=1, keepdims=True))

    return measured_in_clear(OUTCOME, outcomes, outputs(joint), outputs(alone))


def measure_validation(rng: np.random.Generator, runs: int) -> None:
    print(
        "| People | Outcome | Model | Coverage | Called worse | Largest KS error |\n|---|---|---|---|---|---|"
    )
    for count, rate in ((500, 0.01), (1000, 0.01), (1000, 0.05), (200, 0.2), (200, 0.5), (10_000, 0.02)):
        for name, weights in MODELS.items():
            outcomes, joint, alone = people(rng, 1_000_000, 0.5, weights)  # an AUC is the same at any rate
            gain, found = roc_auc_score(outcomes, joint) - roc_auc_score(outcomes, alone), []
            for _ in range(runs if count < 10_000 else runs // 5):
                outcomes, joint, alone = people(rng, count, rate, weights)
                done = validated(outcomes, joint, alone)
                exact = ks_2samp(joint[outcomes == 1], joint[outcomes == 0], method="asymp").statistic
                found.append([*done["gain_interval"], abs(done["ks"] - exact)])
            low, high, errors = np.transpose(found)
            covered = np.mean((low <= gain) & (gain <= high))
            print(
                f"| {count:,} | {rate:.0%} | {name} | {covered:.1%} "
                f"| {np.mean(high < 0):.1%} | {errors.max():.4f} |"
            )


def measure_drift(rng: np.random.Generator, runs: int) -> None:
    changes: dict[str, Callable[[int, bool], Floats]] = {
        "none, a number": lambda count, _: rng.normal(size=count),
        "none, a skewed count": lambda count, _: rng.poisson(0.4, count).astype(float),
        "half a standard deviation": lambda count, is_new: rng.normal(0.5 * is_new, size=count),
        "share at the cap, 97% to 28%": lambda count, is_new: np.minimum(
            rng.random(count), 0.72 if is_new else 0.03
        ),
    }
    print("\n| Change | Drift is reported for 30 people | 100 | 1,000 |\n|---|---|---|---|")
    column = Column(name="x", kind="number")
    for name, draw in changes.items():
        shares = [
            np.mean(
                [
                    stability_index(*bin_counts(column, draw(2000, False), draw(count, True))) >= 0.1
                    for _ in range(runs)
                ]
            )
            for count in (30, 100, 1000)
        ]
        print(f"| {name} | {' | '.join(f'{own:.1%}' for own in shares)} |")


if __name__ == "__main__":
    for measure in (measure_validation, measure_drift):
        measure(np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 250)
