"""The yardstick for advice, on options whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.advice_quality import advice
from scfe.evaluation.measures.counterfactuals import Answer, Benchmark


@pytest.fixture(scope="module")
def subject(regression):
    """Its model is `100 + income + 4 * rooms`, exactly."""
    subject = JoinedModel.of(regression)
    income, rooms = map(subject.twin.people.position, ("income", "rooms"))
    subject.numbers = lambda rows: 100 + rows[:, [income]] + 4 * rows[:, [rooms]]
    return subject


def judged(subject, *options, is_sure=True, trees=None, again=None):
    """Each option has steps by column. The goal is eight more."""
    people = subject.twin.people
    (case,) = Benchmark(subject, 1, "+5%..").cases
    low = subject.numbers(case.values[None])[0, 0] + 8
    case = replace(case, target=replace(case.target, low=low, is_relative=False))
    rows = np.array([case.values + [steps.get(name, 0) for name in people.names] for steps in options])
    answer = Answer(rows, np.full(len(rows), is_sure))
    return advice(subject, [case], [answer], trees or subject.numbers, again)


@pytest.mark.parametrize(
    ("steps", "is_sure", "is_idle", "is_for_margin"),
    [
        ({"income": 5, "rooms": 1}, True, False, False),
        ({"income": 0.2, "rooms": 2}, True, True, False),
        ({"income": 9, "visits": 1}, True, True, False),
        ({"income": 9, "rooms": 1}, True, False, True),
        ({"income": 9, "rooms": 1}, False, True, False),
    ],
)
def test_an_idle_change_is_told_from_one_that_adds_margin(subject, steps, is_sure, is_idle, is_for_margin):
    found = judged(subject, steps, is_sure=is_sure)
    assert (found.has_idle_change, found.has_change_for_margin) == (is_idle, is_for_margin)


def test_only_the_later_option_contains_a_better_one(subject):
    small, large = {"income": 9}, {"income": 5, "rooms": 1}
    assert judged(subject, small, large).contains_better == 0.5
    assert judged(subject, large, small).contains_better == 0


def test_other_models_judge_the_gain_and_the_goal(subject):
    def of_income(slope):
        at = subject.twin.people.position("income")
        return lambda rows: subject.numbers(rows[:1]) + slope * (rows[:, [at]] - rows[0, at])

    options = {"income": 9}, {"income": 20}, {"income": -1, "rooms": 3}, {"rooms": 3}
    found = judged(subject, *options, trees=of_income(0.5), again=of_income(0.5))
    assert (found.half_gain_under_trees, found.wrong_way_under_trees) == (0.5, 0.25)
    assert (found.survives_retraining, found.keeps_rules, found.people_with_three) == (0.25, 0.75, 1)
