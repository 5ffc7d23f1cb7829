"""The validation's sums, in the clear and on shares, against scikit-learn and the truth of a simulation."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import ks_2samp
from sklearn.metrics import r2_score, roc_auc_score

from scfe_alice.goal.parsing import parse_goal
from scfe_alice.validation.alice_inputs import Sample
from scfe_alice.validation.assign_subgroups import group_names
from scfe_alice.validation.metrics import Metrics
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Column
from scfe_core.tables.table import Field
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.validation.shares.metric_sums import MetricSums
from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.fixed_point import from_fixed, to_fixed


def simulated(rng, rows, classes, bobs_weight=1.0):
    """The outcomes, and the joint and Alice's own outputs, as a model would give them."""
    hers, his = rng.normal(size=(2, rows, classes or 1))
    if not classes:
        outcomes = (hers + bobs_weight * his)[:, 0] + rng.normal(size=rows)
        return outcomes, to_fixed(hers + max(bobs_weight, 0.2) * his), to_fixed(hers)
    outcomes = (hers + bobs_weight * his + rng.gumbel(size=hers.shape)).argmax(axis=1).astype(float)
    joint, alone = (softmax(own, axis=1) for own in (hers + max(bobs_weight, 0.2) * his, hers))
    return outcomes, to_fixed(joint / joint.max(axis=1, keepdims=True)), to_fixed(alone)


def outcome_of(classes):
    labels = tuple("abcd"[:classes])
    return Outcome(column=Column(name="y", kind="category" if classes else "number", categories=labels))


def skill(classes, outcomes, outputs):
    numbers = outcome_of(classes).numbers(outputs)
    if not classes:
        return r2_score(outcomes, numbers)
    return roc_auc_score(
        outcomes, numbers[:, 1] if classes == 2 else numbers, multi_class="ovr", average="weighted"
    )


def validated(classes, outcomes, joint, alone, groups=None, cohorts=1):
    rows, outcome = len(outcomes), outcome_of(classes)
    groups = np.ones((1, rows), bool) if groups is None else groups
    task = MetricSums(rows=rows, classes=classes, cohorts=cohorts, has_groups=len(groups) > cohorts)
    target = parse_goal("b:0.6.." if classes else "0..", outcome).target()
    sample = Sample(task, outcome, outcomes, alone, groups, target)
    return Metrics(sample.counts(), task.sums_in(task.run(ClearEngine(), joint, sample.known())))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_every_figure_is_scikit_learns(classes):
    rng, rows = np.random.default_rng(classes), 1500
    everyone = simulated(rng, rows, classes)
    has_outcome, is_small = rng.random((2, rows)) < [[0.9], [0.1]]
    groups = np.array([np.ones(rows, bool), is_small, ~is_small]) & has_outcome
    metrics = validated(classes, *everyone, groups)
    for at, members in reversed(list(enumerate(groups))):
        outcomes, joint, alone = (own[members] for own in everyone)
        figures, numbers = metrics.figures(at), outcome_of(classes).numbers(joint)
        is_met, is_bad = (
            (numbers[:, 1] >= 0.6, outcomes != 1) if classes else (numbers[:, 0] >= 0, outcomes < 0)
        )
        assert figures.people == members.sum()
        expected = skill(classes, outcomes, joint), skill(classes, outcomes, alone)
        assert (figures.joint, figures.alice_alone) == pytest.approx(expected, abs=1e-4)
        rates = is_met.mean(), is_bad.mean(), is_bad[is_met].mean(), is_bad[~is_met].mean()
        assert tuple(dict(figures.approvals).values()) == pytest.approx(rates)
    overall = metrics.overall({})
    for code, bins in enumerate(overall["calibration"].values(), classes == 2):
        order, sizes = np.argsort(numbers[:, code]), [own.people for own in bins]
        assert len(bins) > 10 and min(sizes) >= 30 and sum(sizes) == len(order)
        truth = outcomes == code if classes else outcomes
        for own, part in zip(bins, np.split(order, np.cumsum(sizes)[:-1]), strict=True):
            assert own.predicted == pytest.approx(numbers[part, code].mean(), abs=1e-3)
            assert own.observed == pytest.approx(
                truth[part].mean(), abs=1.01 / len(part) if classes else 1e-3
            )
    if classes == 2:
        exact = ks_2samp(numbers[outcomes == 1, 1], numbers[outcomes == 0, 1]).statistic
        assert overall["ks"] == pytest.approx(exact, abs=0.002)
        assert overall["gini"] == pytest.approx(2 * expected[0] - 1, abs=2e-4)


@pytest.mark.parametrize(
    ("classes", "bobs_weight"),
    [
        (0, 1),
        (2, 1),
        pytest.param(2, 0, marks=pytest.mark.slow),
        pytest.param(3, 0.5, marks=pytest.mark.slow),
    ],
)
def test_the_interval_covers_the_true_gain_about_95_times_in_100(classes, bobs_weight):
    rng = np.random.default_rng(1)
    outcomes, joint, alone = simulated(rng, 300_000, classes, bobs_weight)
    gain, intervals = skill(classes, outcomes, joint) - skill(classes, outcomes, alone), []
    for _ in range(200):
        intervals.append(
            validated(classes, *simulated(rng, 250, classes, bobs_weight)).overall({})["gain_interval"]
        )
    low, high = np.transpose(intervals)
    assert 0.91 <= np.mean((low <= gain) & (gain <= high)) <= 0.99
    assert np.mean(low > 0) > 0.5 if bobs_weight else np.mean(low > 0) < 0.03


def with_rare_outcome(rng, rows, positives, bobs_weight):
    outcomes = np.arange(rows) < positives
    hers, his = rng.normal(size=(2, rows)) + np.outer([1.5, bobs_weight], outcomes)
    chances = expit(np.array([1.5 * hers + bobs_weight * his, 1.5 * hers]) - 5)
    return outcomes * 1.0, *to_fixed(np.stack([np.ones_like(chances), chances / (1 + chances)], axis=2))


def test_identical_scores_show_no_difference_and_ks_is_exact_for_a_rare_outcome():
    outcomes, joint, alone = with_rare_outcome(np.random.default_rng(0), 5000, 100, 0)
    overall = validated(2, outcomes, joint, alone).overall({})
    low, high = overall["gain_interval"]
    assert -5e-4 < low < 0 < high < 5e-4
    assert overall["ks"] == pytest.approx(ks_2samp(joint[:100, 1], joint[100:, 1]).statistic, abs=0.002)


def test_the_interval_covers_the_gain_of_a_strong_model_with_few_positives():
    rng = np.random.default_rng(1)
    outcomes, joint, alone = with_rare_outcome(rng, 100_000, 50_000, 2)
    gain = skill(2, outcomes, joint) - skill(2, outcomes, alone)
    found = [validated(2, *with_rare_outcome(rng, 500, 5, 2)).overall({})["gain_interval"] for _ in range(60)]
    assert np.mean([low <= gain <= high for low, high in found]) >= 0.92


def test_tied_scores_count_one_half():
    outcomes, joint, alone = simulated(np.random.default_rng(3), 333, 2)
    joint = joint >> 14 << 14
    figures = validated(2, outcomes, joint, alone).figures(0)
    assert figures.joint == pytest.approx(skill(2, outcomes, joint), abs=1e-9)


@pytest.mark.parametrize("size", [1, 29])
def test_a_small_group_opens_nothing_at_all(size):
    everyone, is_small = simulated(np.random.default_rng(0), 200, 2), np.arange(200) < size
    sums = validated(2, *everyone, np.array([np.ones(200, bool), is_small, ~is_small])).sums
    assert not any(own.any() for own in sums)


@pytest.mark.parametrize("shift", [0, 1])
def test_the_scores_drift_is_seen_in_bins_that_are_large_in_both_cohorts(shift):
    outcomes, joint, alone = simulated(np.random.default_rng(2), 2000, 0)
    joint[:600] += to_fixed(shift)
    is_newer = np.arange(2000) < 600
    metrics = validated(0, outcomes, joint, alone, np.array([is_newer, ~is_newer]), cohorts=2)
    drift, (above,) = metrics.overall({})["score_drift"], metrics.sums.above
    above = above[:, above[0] > 0]
    assert drift == pytest.approx(shift / from_fixed(joint[600:]).var(), abs=0.1)
    assert (-np.diff(above[[0, 3]], append=0)).min() >= 30


def test_groups_leave_no_small_remainder():
    field = Field(name="race", kind="category", labels=("a", "b", "c", "d"))
    names = group_names(field, np.repeat([0, 1, 2, 3, np.nan], [100, 50, 40, 3, 2]))
    assert {name: names.count(name) for name in names} == {"a": 100, "b": 50, "(others)": 45}
    assert len(set(group_names(Field(name="age", kind="integer"), np.arange(200.0)))) == 4
    with pytest.raises(InputError, match="no two groups"):
        group_names(field, np.repeat([0.0, 1], [100, 5]))
